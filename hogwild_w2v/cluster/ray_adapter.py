"""The only module that uses Ray's private interfaces: it starts isolated nodes and connects the driver.

An isolated node requires a token and contacts only its cluster. `ray start` and `ray.init` cannot start one: even with
the dashboard and usage reporting off, they start a process that queries the cloud providers' metadata addresses, and
Ray has no option to disable it. `pyproject.toml` pins the release whose source was reviewed for such requests, and
tests/cluster/test_ray_adapter.py checks the private interfaces used here.

Ray is imported late, because it reads environment variables at import time.
"""

import logging
import os
import re
import secrets
import shutil
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from multiprocessing.connection import Connection
from typing import Any

from hogwild_w2v.errors import HogwildError, format_command
from hogwild_w2v.system import signals
from hogwild_w2v.system.child_process import ChildProcess, get_import_path

LOOPBACK_ADDRESS = "127.0.0.1"
RAY_ISOLATION_ENV = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # Despite its name, this stops Ray's processes on every platform from finding their address by a route to 8.8.8.8.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # Under `uv run`, Ray would upload the project and install packages.
    "RAY_enable_metrics_collection": "0",
    "RAY_task_events_report_interval_ms": "0",
    "RAY_enable_worker_prestart": "0",  # Ray would start one idle interpreter per core.
    "RAY_prestart_worker_first_driver": "0",
}
# Ray's default timeouts for an unresponsive address add up to several minutes.
RAY_TIMEOUT_ENV = {
    "RAY_NUM_REDIS_GET_RETRIES": "2",
    "RAY_py_gcs_connect_timeout_s": "3",
    "RAY_gcs_server_request_timeout_seconds": "15",
}
# The values that `ray_constants` derives from RAY_ISOLATION_ENV and RAY_TIMEOUT_ENV at import time.
_IMPORT_TIME_CONSTANTS: dict[str, object] = {
    "ENABLE_RAY_CLUSTER": False,
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": False,
    "NUM_REDIS_GET_RETRIES": int(RAY_TIMEOUT_ENV["RAY_NUM_REDIS_GET_RETRIES"]),
    "GCS_SERVER_REQUEST_TIMEOUT_SECONDS": int(RAY_TIMEOUT_ENV["RAY_gcs_server_request_timeout_seconds"]),
}
_SHUTDOWN_TIMEOUT_SECONDS = 10


class RayNode:
    """A running node. `address` is the IP:PORT of its cluster's head."""

    def __init__(self, node: Any) -> None:
        self._node = node
        self.address: str = node.gcs_address

    def check_processes(self) -> None:
        """Raise HogwildError if one of the node's processes has exited."""
        if dead_processes := self._node.dead_processes():
            name, log_directory = dead_processes[0][0], self._node.get_logs_dir_path()
            raise HogwildError(f"Ray's {name} process has exited. Its log is in {log_directory}.")


@contextmanager
def run_ray_node(
    ip: str, port: int, head_address: str | None, cpu_count: int, temp_directory: str | None = None
) -> Iterator[RayNode]:
    """Run an isolated Ray node.

    Call it in a dedicated process: it changes `os.environ`, and on exit kills all descendants of that process.

    Args:
        ip: The address to listen on.
        port: The port of a head node, or 0 for any free port.
        head_address: The IP:PORT of the head to join, or None to become the head of a new cluster.
        cpu_count: The number of cores that the node offers.
        temp_directory: The directory for Ray's sockets and logs, or None for Ray's default.

    Yields:
        The running node.

    Raises:
        HogwildError: There is no token, or the node cannot start.
    """
    os.environ.update(
        RAY_ISOLATION_ENV | (RAY_TIMEOUT_ENV if head_address else {}),
        RAY_AUTH_MODE="token",
        PYTHONPATH=os.pathsep.join(get_import_path()),
    )
    import psutil
    from ray._private.parameter import RayParams

    parameters = RayParams(
        node_ip_address=ip,
        gcs_address=head_address,
        gcs_server_port=None if head_address else port,
        num_cpus=cpu_count,
        num_gpus=0,
        resources={"TPU": 0},  # Ray would look up a detected TPU at Google's metadata address.
        temp_dir=temp_directory,
        include_dashboard=False,
        include_log_monitor=False,  # type: ignore[arg-type]
        no_monitor=True,  # The monitor is the autoscaler, which exports metrics.
        dashboard_agent_listen_port=0,
    )
    try:
        yield _start_node(parameters, head_address)
    finally:
        # Ray's cleanup leaves an agent running, which spends a minute trying to report the other processes' exit.
        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                process.kill()


def _start_node(parameters: Any, head_address: str | None) -> RayNode:
    from ray._private.authentication.authentication_token_setup import ensure_token_if_auth_enabled
    from ray._private.node import Node

    class IsolatedNode(Node):
        def start_api_server(self, **_: Any) -> None:
            """Skip the process that probes the metadata addresses, and sends a report even if reporting is off."""

    try:
        ensure_token_if_auth_enabled(create_token_if_missing=False)
    except Exception as error:
        raise HogwildError("A node needs a secret token in RAY_AUTH_TOKEN, or in ~/.ray/auth_token.") from error
    try:
        return RayNode(IsolatedNode(parameters, head=not head_address, shutdown_at_exit=False))
    except Exception as error:  # Ray also raises bare Exception instances.
        hint = f"Is {head_address} running, with the same token?" if head_address else "Is its port free?"
        raise HogwildError(f"Cannot start a Ray node: {_get_first_sentence(error)}. {hint}") from error


@contextmanager
def start_local_cluster(cpu_count: int) -> Iterator[tuple[str, str]]:
    """Run one node on loopback, in a child process that exits with this one even after SIGKILL.

    Args:
        cpu_count: The number of cores that the node offers.

    Yields:
        The cluster's address and its random token.
    """
    token = secrets.token_hex(32)
    # TMPDIR may be too long for the path of a Unix socket.
    temp_directory = tempfile.mkdtemp(prefix="hogwild-ray-", dir="/tmp" if os.name == "posix" else None)
    try:
        with signals.defer_stop_signals():
            child = ChildProcess("Ray", __name__, os.environ | {"RAY_AUTH_TOKEN": token}, discard_stderr=True)
        with closing(child):
            child.send((cpu_count, temp_directory))
            address = child.receive()
            try:
                yield address, token
            finally:
                child.send(None)
                child.pipe.poll(_SHUTDOWN_TIMEOUT_SECONDS)
    finally:
        shutil.rmtree(temp_directory, ignore_errors=True)


def serve(pipe: Connection) -> None:
    """Run the child process of `start_local_cluster`: send the node's address on `pipe`, and await a stop message."""
    if sys.platform != "win32":
        os.setsid()  # A signal to the driver's process group must leave the actors alive for the checkpoint.
    signals.unblock_stop_signals()
    cpu_count, temp_directory = pipe.recv()
    with run_ray_node(LOOPBACK_ADDRESS, 0, None, cpu_count, temp_directory) as node, suppress(EOFError):
        from ray._private.services import start_reaper

        # The reaper kills this process group when its stdin closes, even if this process is killed.
        with start_reaper(fate_share=False).process.stdin:
            pipe.send(node.address)
            pipe.recv()


@contextmanager
def connect_driver(address: str, token: str | None = None) -> Iterator[None]:
    """Connect this process to Ray with the isolation settings. On exit, disconnect and restore the previous settings.

    Args:
        address: The IP:PORT of the cluster's head, or "auto".
        token: The cluster's token, or None to use the authentication settings of the environment.

    Raises:
        HogwildError: The connection failed.
    """
    credentials = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": token} if token else {}
    with ExitStack() as stack:
        stack.enter_context(_override_environment(RAY_ISOLATION_ENV | RAY_TIMEOUT_ENV | credentials))
        with signals.defer_stop_signals():  # On exit, this also removes the SIGTERM handler that Ray installs.
            import ray
            from ray._private import ray_constants, worker
            from ray._private.authentication_test_utils import reset_auth_token_state

            # Ray caches the token and these constants, and the caller or an earlier run may have imported it.
            reset_auth_token_state()
            for name, value in _IMPORT_TIME_CONSTANTS.items():
                stack.enter_context(_override_attribute(ray_constants, name, value))
            # Ray's notices would corrupt the progress display.
            stack.enter_context(_override_attribute(worker, "print_to_stdstream", lambda *_, **__: None))
            stack.callback(ray.shutdown)
            # Without _client_job, the actors would import from the driver's working directory.
            job_config = ray.job_config.JobConfig(_client_job=True)
            try:
                ray.init(
                    address,
                    job_config=job_config,
                    log_to_driver=False,
                    logging_level=logging.CRITICAL,
                    _skip_env_hook=True,
                )
            except (OSError, ValueError, RuntimeError, ray.exceptions.RayError) as error:
                raise HogwildError(
                    f"Cannot connect to Ray at {address}: {_get_first_sentence(error)}. This machine must run a "
                    f"node of the cluster, and have its token: see {format_command('node', '--help')}"
                ) from error
        yield


@contextmanager
def _override_environment(variables: Mapping[str, str]) -> Iterator[None]:
    """Set `variables`. On exit, restore the whole environment, including variables that Ray has set."""
    original = os.environ.copy()
    try:
        os.environ.update(variables)
        yield
    finally:
        for name in os.environ.keys() - original.keys():
            del os.environ[name]
        os.environ.update(original)


@contextmanager
def _override_attribute(target: object, name: str, value: object) -> Iterator[None]:
    """Replace an existing attribute. A missing one raises AttributeError, so an override cannot silently lapse."""
    original = getattr(target, name)
    try:
        setattr(target, name, value)
        yield
    finally:
        setattr(target, name, original)


def _get_first_sentence(error: Exception) -> str:
    return re.split(r"\.?\n|\. |\.$", str(error).strip())[0]
