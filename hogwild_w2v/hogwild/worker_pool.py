"""The worker processes, with one pipe each. They share no lock or queue that a killed process could leave held."""

import os
from collections.abc import Iterator
from multiprocessing.connection import wait
from typing import Any

from hogwild_w2v.config.model_kind import ModelKind
from hogwild_w2v.errors import TrainingError
from hogwild_w2v.hogwild.shared_memory import send_descriptor
from hogwild_w2v.hogwild.worker import BUSY, WorkerConfig
from hogwild_w2v.system import signals
from hogwild_w2v.system.child_process import ChildProcess

WORKER_MODULE = "hogwild_w2v.hogwild.worker"
POLL_INTERVAL_SECONDS = 0.1
STARTUP_TIMEOUT_SECONDS = 60  # Without a message from any starting worker.
BUSY_TIMEOUT_SECONDS = 900  # For a step announced with BUSY, such as the first compilation.
_BLAS_THREAD_VARIABLES = ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OMP_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
_WORKER_ENVIRONMENT = dict.fromkeys(_BLAS_THREAD_VARIABLES, "1")


class WorkerPool:
    """An initially empty pool of workers that train models of `model_kind` with the engine named `engine`."""

    def __init__(self, engine: str, model_kind: ModelKind) -> None:
        self.engine, self.kind = engine, model_kind
        self.workers: list[ChildProcess] = []
        self._ready_timeouts: dict[int, float] = {}  # The timeout of each worker whose READY is pending.

    def __len__(self) -> int:
        return len(self.workers)

    def __enter__(self) -> WorkerPool:
        return self

    def __exit__(self, *_: object) -> None:
        self.resize(0)

    def resize(self, worker_count: int) -> None:
        """Start or kill workers until there are `worker_count`, without waiting for new ones to be ready.

        Workers hold nothing that needs cleanup.
        """
        while len(self) < worker_count:
            self._start_worker()
        for worker in self.workers[worker_count:]:  # Kill all first, so that they free memory in parallel.
            worker.process.kill()
        while len(self) > worker_count:
            self.workers.pop().close()
            self._ready_timeouts.pop(len(self), None)

    def _start_worker(self) -> None:
        index = len(self)
        # An early Ctrl-C must neither print a traceback of the worker's imports, nor leave it out of `workers`.
        with signals.defer_stop_signals():
            try:
                self.workers.append(
                    ChildProcess(f"Worker {index + 1}", WORKER_MODULE, os.environ | _WORKER_ENVIRONMENT)
                )
            except OSError as error:
                raise TrainingError(f"Cannot start worker {index + 1}: {error}. Use fewer --workers.") from error
        self._ready_timeouts[index] = STARTUP_TIMEOUT_SECONDS
        self.send(index, (index, self.engine, self.kind))

    def wait_until_ready(self) -> None:
        """Wait for every pending READY. Raise TrainingError if a worker fails, dies or times out."""
        idle_seconds = 0.0
        while self._ready_timeouts:
            # Counted in polls, not wall-clock time, so that a suspended run does not time out.
            idle_seconds += POLL_INTERVAL_SECONDS
            for index, message in self.receive():
                idle_seconds = 0
                if message == BUSY:
                    self._ready_timeouts[index] = BUSY_TIMEOUT_SECONDS
                else:
                    del self._ready_timeouts[index]
            for index, timeout in self._ready_timeouts.items():
                if idle_seconds > timeout:
                    raise TrainingError(f"Worker {index + 1} timed out: no response for {timeout:g} s.")

    def broadcast_and_wait(self, message: object) -> None:
        """Send `message` to every worker, and wait until all are ready."""
        for index in range(len(self)):
            self.send(index, message)
        self._ready_timeouts = dict.fromkeys(range(len(self)), STARTUP_TIMEOUT_SECONDS)
        self.wait_until_ready()

    def send(self, index: int, message: object) -> None:
        """Send `message` to worker `index`. A WorkerConfig is followed by its segment's descriptor."""
        self.workers[index].send(message)
        if isinstance(message, WorkerConfig):
            send_descriptor(self.workers[index].pipe, message.segment_handle)

    def receive(self) -> Iterator[tuple[int, Any]]:
        """Yield (worker index, message) for the messages that arrive within POLL_INTERVAL_SECONDS."""
        pipes: list[Any] = [worker.pipe for worker in self.workers]
        try:
            ready = wait(pipes, POLL_INTERVAL_SECONDS)
        except InterruptedError:  # On Windows, Ctrl-C ends the wait even if its handler raises nothing.
            return
        for index in map(pipes.index, ready):
            yield index, self.workers[index].receive()
