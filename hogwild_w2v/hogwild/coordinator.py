"""The training loop: shard dispatch to workers, barriers, periodic checkpoints and orderly stops."""

import math
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from hogwild_w2v.errors import TrainingError
from hogwild_w2v.hogwild.metrics import METRIC_INTERVAL_COUNT
from hogwild_w2v.hogwild.worker import ShardBatchReport
from hogwild_w2v.hogwild.worker_pool import POLL_INTERVAL_SECONDS, WorkerPool
from hogwild_w2v.sgns.training_state import TrainingState
from hogwild_w2v.system.signals import StopRequest, create_interrupt

QUEUED_BATCHES_PER_WORKER = 2  # A worker never waits for its next batch of shards.
TARGET_BATCH_SECONDS = 0.03
MAX_BATCHES_PER_SECOND = 400  # Over all workers. It bounds the dispatcher's CPU time.
MIN_CHECKPOINT_INTERVAL_SECONDS = 60  # Applies if `checkpoint_seconds` is not set.
MAX_CHECKPOINT_TIME_FRACTION = 0.015
ASSUMED_DISK_BYTES_PER_SECOND = 100e6  # Used until a checkpoint has been timed.
HANG_TIMEOUT_SECONDS = 20
STOPPING_HANG_TIMEOUT_SECONDS = 5  # Docker allows 10 s between SIGTERM and SIGKILL.


class ShardBarrier(NamedTuple):
    """An action that runs when all shards before `shard_index` are trained, and no later shard has started."""

    shard_index: int
    action: Callable[[], None]
    is_callback: bool = False  # A callback leaves the model consistent, so a checkpoint is written if it raises.


@dataclass
class RunMonitor:
    """Reports progress, and holds a stop signal or an error until the loop has written a checkpoint."""

    stop_request: StopRequest = field(default_factory=StopRequest)
    progress_reporter: Callable[[bool], None] = lambda force: None
    deferred_error: Exception | None = None

    @property
    def should_stop(self) -> bool:
        """Whether a stop signal or an error is pending."""
        return bool(self.stop_request.signal_number or self.deferred_error)

    def report_progress(self, force: bool = False) -> None:
        """Call `progress_reporter`, which may skip the report unless `force` is set."""
        self.run_callback(lambda: self.progress_reporter(force))

    def run_callback(self, callback: Callable[[], None]) -> None:
        """Call `callback` unless an error is pending, and defer any exception that it raises."""
        try:
            if not self.deferred_error:
                callback()
        except Exception as error:
            self.deferred_error = error

    def raise_if_stopped(self) -> None:
        """Raise the deferred error, or else the interrupt for a pending stop signal."""
        if self.deferred_error:
            raise self.deferred_error
        if self.stop_request.signal_number:
            raise create_interrupt(self.stop_request.signal_number)


class ShardExecutor(Protocol):
    """Trains a run's pending shards, on local workers or on a cluster."""

    max_batch_seconds: float  # The longest observed wait for work in flight, which each checkpoint also costs.

    def train_shards(self, end_shard: float, deadline: float) -> bool:
        """Train pending shards. On return none is in flight, and the shared model matches the training state.

        Args:
            end_shard: The exclusive upper bound of the shard indices, or `math.inf`.
            deadline: The `time.perf_counter()` value after which no more work starts.

        Returns:
            False if work was aborted, so that no barrier may run. The run's monitor then holds the reason.
        """


def run_training_loop(
    executor: ShardExecutor,
    state: TrainingState,
    monitor: RunMonitor,
    *,
    barriers: list[ShardBarrier],
    write_checkpoint: Callable[[], None] | None,
    checkpoint_seconds: float | None,
    model_bytes: int,
) -> None:
    """Train all pending shards. A stop signal, a hang or a failed callback is raised after a checkpoint.

    Args:
        executor: Trains the shards.
        state: The run's progress, which `executor` updates.
        monitor: Shared with `executor`.
        barriers: In any order. Those that `state` has already passed are skipped.
        write_checkpoint: None if the run has no output directory.
        checkpoint_seconds: The checkpoint interval, or None to derive it from the cost of a checkpoint.
        model_bytes: The size of the weights, for the first estimate of that cost.
    """
    remaining = (barrier for barrier in barriers if state.count_pending_before(barrier.shard_index))
    queue = deque(sorted(remaining, key=lambda barrier: (barrier.shard_index, barrier.is_callback)))

    def is_at_barrier() -> bool:
        return bool(queue) and not state.count_pending_before(queue[0].shard_index)

    cost_seconds = model_bytes / ASSUMED_DISK_BYTES_PER_SECOND
    monitor.report_progress(force=True)
    while True:
        default_interval = max(MIN_CHECKPOINT_INTERVAL_SECONDS, cost_seconds / MAX_CHECKPOINT_TIME_FRACTION)
        deadline = time.perf_counter() + (checkpoint_seconds or default_interval) if write_checkpoint else math.inf
        while executor.train_shards(queue[0].shard_index if queue else math.inf, deadline) and is_at_barrier():
            while is_at_barrier():
                if (barrier := queue.popleft()).is_callback:
                    monitor.run_callback(barrier.action)
                else:
                    barrier.action()
        monitor.report_progress(force=not state.pending)
        if not state.pending and not monitor.deferred_error:
            return
        start_time = time.perf_counter()
        if write_checkpoint:
            write_checkpoint()
        cost_seconds = time.perf_counter() - start_time + executor.max_batch_seconds
        monitor.raise_if_stopped()


class ShardDispatcher:
    """The `ShardExecutor` of one machine: it sends a worker a batch of shards whenever that worker finishes one."""

    def __init__(
        self,
        pool: WorkerPool,
        state: TrainingState,
        record_report: Callable[[ShardBatchReport], None],
        monitor: RunMonitor,
    ) -> None:
        self.max_batch_seconds = 0.0
        self._pool, self._state, self._record_report, self._monitor = pool, state, record_report, monitor
        self._batches_in_flight: list[deque[range]] = [deque() for _ in range(len(pool))]
        self._max_batch_size = max(1, state.count_pending_before(math.inf) // (2 * METRIC_INTERVAL_COUNT))
        self._seconds_per_shard = math.inf

    def train_shards(self, end_shard: float, deadline: float) -> bool:
        """Dispatch shards before `end_shard` until `deadline`, and wait for them. Return False if a worker hangs."""
        stop_request, idle_seconds = self._monitor.stop_request, 0.0
        for _ in range(QUEUED_BATCHES_PER_WORKER):
            for worker_index in range(len(self._pool)):
                self._dispatch_batch(worker_index, end_shard, math.inf)
        while any(self._batches_in_flight):
            # Count polls instead of reading the clock, so that a suspended process does not appear to hang.
            idle_seconds += POLL_INTERVAL_SECONDS
            for worker_index, report in self._pool.receive():
                idle_seconds = 0
                self._seconds_per_shard = report.seconds / len(self._batches_in_flight[worker_index].popleft())
                self.max_batch_seconds = max(self.max_batch_seconds, report.seconds)
                stop_request.signal_number = stop_request.signal_number or report.stop_signal
                self._record_report(report)
                self._dispatch_batch(worker_index, end_shard, deadline)
            self._monitor.report_progress()
            timeout_seconds = STOPPING_HANG_TIMEOUT_SECONDS if stop_request.signal_number else HANG_TIMEOUT_SECONDS
            if idle_seconds > timeout_seconds * (1 + self.max_batch_seconds):
                self._abort_batches()
                return False
        return True

    def _dispatch_batch(self, worker_index: int, end_shard: float, deadline: float) -> None:
        pending_count = self._state.count_pending_before(end_shard)
        if not pending_count or self._monitor.should_stop or time.perf_counter() > deadline:
            return
        worker_count = len(self._batches_in_flight)
        batch_seconds = max(TARGET_BATCH_SECONDS, worker_count / MAX_BATCHES_PER_SECOND)
        target_size = int(batch_seconds / max(self._seconds_per_shard, 1e-6))
        # Batches shrink towards `end_shard`, so that all workers finish together.
        batch_size = max(1, min(target_size, self._max_batch_size, pending_count // (4 * worker_count)))
        self._batches_in_flight[worker_index].append(shards := self._state.pop_shards(batch_size))
        self._pool.send(worker_index, shards)

    def _abort_batches(self) -> None:
        """Kill the workers, requeue their batches, and defer an error that names the first hung worker."""
        self._pool.resize(0)
        self._state.requeue_shards([batch for batches in self._batches_in_flight for batch in batches])
        hung_index = next(index for index, batches in enumerate(self._batches_in_flight) if batches)
        error = TrainingError(f"Worker {hung_index + 1} stopped answering.")
        self._monitor.deferred_error = self._monitor.deferred_error or error


def train_shard_range(pool: WorkerPool, shards: range, record_report: Callable[[ShardBatchReport], None]) -> None:
    """Train `shards` on `pool`, passing each worker report to `record_report`. Raise on a hang or a stop signal."""
    state, monitor = TrainingState([(shards.start, shards.stop)]), RunMonitor()
    ShardDispatcher(pool, state, record_report, monitor).train_shards(math.inf, math.inf)
    if state.pending:
        monitor.raise_if_stopped()
