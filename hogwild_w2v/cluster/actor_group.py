"""The driver's handle on the node actors: remote calls, and detection of dead or hung actors."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import ray

from hogwild_w2v.cluster.node_actor import Heartbeat, NodeActor
from hogwild_w2v.config.schema import Config
from hogwild_w2v.errors import HogwildError, TrainingError
from hogwild_w2v.system import signals

POLL_INTERVAL_SECONDS = 0.25
HEARTBEAT_TIMEOUT_SECONDS = 20
STARTUP_TIMEOUT_SECONDS = 300  # An actor holds the GIL while it starts and while it serializes its words.
_CLOSE_TIMEOUT_SECONDS = 2


class ActorGroup:
    """One NodeActor per bundle of `placement_group`, each with `config.workers` cores."""

    def __init__(self, config: Config, placement_group: Any) -> None:
        self.config, self.timeout_seconds = config, STARTUP_TIMEOUT_SECONDS
        actor_class = ray.remote(NodeActor)
        strategy = ray.util.scheduling_strategies.PlacementGroupSchedulingStrategy
        self.actors: list[Any] = [
            actor_class.options(
                num_cpus=config.workers, max_concurrency=4, scheduling_strategy=strategy(placement_group, index)
            ).remote(index, config)
            for index in range(placement_group.bundle_count)
        ]
        self.heartbeats: dict[int, Heartbeat] = {}  # The latest heartbeat, by actor index.
        self._heartbeat_refs = [actor.get_heartbeat.remote() for actor in self.actors]
        self._idle_seconds, self._last_poll_time = [0.0] * len(self.actors), 0.0

    def __len__(self) -> int:
        return len(self.actors)

    def call_all(self, method_name: str, *arguments: Any) -> list[Any]:
        """Call `method_name(*arguments)` on every actor, and return the results in actor order."""
        return self.gather_results([getattr(actor, method_name).remote(*arguments) for actor in self.actors])

    def gather_results(self, refs: list[Any], on_poll: Callable[[], None] = lambda: None) -> list[Any]:
        """Wait for one call on each actor, while monitoring the heartbeats.

        Args:
            refs: The object reference of each call, in actor order.
            on_poll: Called after each poll of the heartbeats.

        Returns:
            The results, in actor order.

        Raises:
            HogwildError: An actor raised, died or timed out. The other calls are not awaited.
        """
        results: dict[int, Any] = {}
        while len(results) < len(refs):
            pending = {ref: index for index, ref in enumerate(refs) if index not in results}
            for ref in _wait_for_refs(pending, len(pending), POLL_INTERVAL_SECONDS):
                results[pending[ref]] = self._get_result(pending[ref], ref)
            if time.monotonic() > self._last_poll_time + POLL_INTERVAL_SECONDS:
                self._poll_heartbeats()
                on_poll()
        return [results[index] for index in range(len(refs))]

    def call_actor(self, index: int, method_name: str, *arguments: Any) -> Any:
        """Return the result of `method_name(*arguments)` on actor `index`, even if other actors have failed."""
        ref = getattr(self.actors[index], method_name).remote(*arguments)
        if not any(
            _wait_for_refs([ref], 1, POLL_INTERVAL_SECONDS)
            for _ in range(int(STARTUP_TIMEOUT_SECONDS / POLL_INTERVAL_SECONDS))
        ):
            raise TrainingError(f"Machine {index + 1} stopped answering: no result in {STARTUP_TIMEOUT_SECONDS} s.")
        return self._get_result(index, ref)

    def iter_recoverable_actors(self) -> Iterator[tuple[int, int]]:
        """Freeze the model on all actors, and find those that still hold a consistent copy.

        Yields:
            The index of each such actor and its number of merged rounds, in order of response.
        """
        pending = {actor.freeze_model.remote(): index for index, actor in enumerate(self.actors)}
        while pending and (ready := _wait_for_refs(pending, 1, HEARTBEAT_TIMEOUT_SECONDS)):
            index = pending.pop(ready[0])
            try:
                round_count = self._get_result(index, ready[0])
            except TrainingError:
                continue
            if round_count is not None:
                yield index, round_count

    def record_heartbeat(self, index: int, heartbeat: Heartbeat) -> None:
        """Store `heartbeat` for actor `index`, unless a newer one arrived first."""
        if index not in self.heartbeats or heartbeat.report_totals[0] >= self.heartbeats[index].report_totals[0]:
            self.heartbeats[index] = heartbeat

    def _poll_heartbeats(self) -> None:
        """Time out frozen actors. Ray itself detects only dead or disconnected ones."""
        self._last_poll_time, completed = time.monotonic(), set(_wait_for_refs(self._heartbeat_refs, len(self), 0))
        for index, ref in enumerate(self._heartbeat_refs):
            # Counted in polls, not wall-clock time, so that a suspended driver does not time out its actors.
            self._idle_seconds[index] += POLL_INTERVAL_SECONDS
            if ref in completed:
                self.record_heartbeat(index, self._get_result(index, ref))
                self._heartbeat_refs[index] = self.actors[index].get_heartbeat.remote()
                self._idle_seconds[index] = 0
            elif self._idle_seconds[index] > self.timeout_seconds:
                raise TrainingError(
                    f"Machine {index + 1} stopped answering: no heartbeat for {self.timeout_seconds} s."
                )

    def _get_result(self, index: int, ref: Any) -> Any:
        try:
            with signals.defer_stop_signals():
                return ray.get(ref, timeout=STARTUP_TIMEOUT_SECONDS)
        except ray.exceptions.RayError as error:
            cause = getattr(error, "cause", None) or error
            if isinstance(cause, HogwildError) and type(cause) is not TrainingError:
                raise cause from None
            lines = str(cause).strip().splitlines() or [type(cause).__name__]
            if isinstance(error, ray.exceptions.RayActorError) and not error.actor_init_failed:
                raise TrainingError(f"Machine {index + 1} died or lost its connection.") from error
            raise TrainingError(f"Machine {index + 1} failed: {lines[-1]}") from error


def _wait_for_refs(refs: Iterable[Any], ref_count: int, timeout_seconds: float) -> list[Any]:
    with signals.defer_stop_signals():  # Ray would replace SignalInterrupt with a bare KeyboardInterrupt.
        return ray.wait(list(refs), num_returns=ref_count, timeout=timeout_seconds)[0]


@contextmanager
def start_actor_group(config: Config, placement_group: Any) -> Iterator[ActorGroup]:
    """Yield an ActorGroup for `config` in `placement_group`, and close and kill its actors on exit."""
    actor_group = ActorGroup(config, placement_group)
    try:
        yield actor_group
    finally:
        _wait_for_refs([actor.close.remote() for actor in actor_group.actors], len(actor_group), _CLOSE_TIMEOUT_SECONDS)
        for actor in actor_group.actors:
            ray.kill(actor)
