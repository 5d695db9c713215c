"""Selecting the Ray cluster of a run, and reserving machines in it."""

import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from hogwild_w2v.cluster.ray_adapter import connect_driver, start_local_cluster
from hogwild_w2v.errors import HogwildError, InputError
from hogwild_w2v.system import signals
from hogwild_w2v.system.host import get_available_cpu_count

PLACEMENT_TIMEOUT_SECONDS = 20


@contextmanager
def reserve_placement_group(
    address: str | None, machine_count: int, worker_count: int | None
) -> Iterator[tuple[Any, int]]:
    """Connect to Ray if necessary, and reserve one bundle of cores per machine.

    Args:
        address: The cluster's address, or None to start a cluster on loopback.
        machine_count: The number of bundles.
        worker_count: The cores per bundle, or None for as many as fit.

    Yields:
        The placement group, and the number of workers per machine.

    Raises:
        HogwildError: The connection failed, or the bundles were not placed within PLACEMENT_TIMEOUT_SECONDS.
    """
    with ExitStack() as stack:
        is_connected = "ray" in sys.modules and sys.modules["ray"].is_initialized()
        if address is None:
            if is_connected:
                raise InputError("This process is connected to Ray already. To train there, pass ray_address='auto'.")
            worker_count = worker_count or max(1, get_available_cpu_count() // machine_count)
            local_address, token = stack.enter_context(start_local_cluster(machine_count * worker_count))
            stack.enter_context(connect_driver(local_address, token))
        elif not is_connected:
            stack.enter_context(connect_driver(address))
        import ray

        core_counts = sorted(
            (int(node["Resources"].get("CPU", 0)) for node in ray.nodes() if node["Alive"]), reverse=True
        )
        worker_count = worker_count or min(filter(None, core_counts[:machine_count]), default=1)
        placement_group = ray.util.placement_group(
            [{"CPU": worker_count}] * machine_count, "STRICT_SPREAD" if address else "PACK"
        )
        stack.callback(ray.util.remove_placement_group, placement_group)
        deadline = time.monotonic() + PLACEMENT_TIMEOUT_SECONDS
        while not _wait_for_placement(placement_group):
            if time.monotonic() > deadline:
                raise HogwildError(
                    f"Ray found no {machine_count} machines with {worker_count} free "
                    f"core{'s' * (worker_count > 1)} each in "
                    f"{PLACEMENT_TIMEOUT_SECONDS} s. The cluster's nodes have {', '.join(map(str, core_counts))} "
                    "cores, and other jobs may be using some. Lower --machines or --workers."
                )
        yield placement_group, worker_count


def _wait_for_placement(placement_group: Any) -> bool:
    with signals.defer_stop_signals():
        return bool(placement_group.wait(1))
