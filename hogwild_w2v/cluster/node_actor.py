"""The Ray actor of one machine: it reads a corpus partition, and trains on it with a local worker pool."""

import logging
import os
import socket
import threading
import time
from contextlib import ExitStack
from dataclasses import replace
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hogwild_w2v.cluster.delta_merge import ModelReplica, QuantizedDelta
from hogwild_w2v.cluster.partition_reader import PartitionReader, ReadTask
from hogwild_w2v.cluster.partitioning import PartitionSummary
from hogwild_w2v.config.schema import Config, ResolvedConfig
from hogwild_w2v.corpus import corpus_cache
from hogwild_w2v.corpus.corpus_store import write_corpus
from hogwild_w2v.errors import EmptyCorpusError, HogwildError, InputError
from hogwild_w2v.hogwild.coordinator import train_shard_range
from hogwild_w2v.hogwild.shared_memory import compute_segment_size
from hogwild_w2v.hogwild.shared_model import build_shared_layout, create_shared_model
from hogwild_w2v.hogwild.worker import ShardBatchReport
from hogwild_w2v.hogwild.worker_pool import WorkerPool
from hogwild_w2v.progress import Progress
from hogwild_w2v.sgns.sampling import SamplingTables
from hogwild_w2v.sgns.shards import Sharding
from hogwild_w2v.sgns.training_setup import TrainingSetup
from hogwild_w2v.system.host import get_available_memory, raise_malloc_thresholds
from hogwild_w2v.version import __version__

_MAX_LOG_RECORDS = 1000


class Heartbeat(NamedTuple):
    """An actor's reading and training progress."""

    read_progress: Progress
    report_totals: np.ndarray  # Sums of the first four ShardBatchReport fields, over all local workers.
    worker_tokens: list[int]


class _ReportAccumulator:
    """Sums the workers' reports, from which the driver computes the metrics."""

    def __init__(self) -> None:
        self.totals = np.zeros(4)

    def record_report(self, report: ShardBatchReport) -> None:
        """Add `report` to the totals. The array is replaced, because heartbeats read it from another thread."""
        self.totals = self.totals + report[:4]


class NodeActor:
    """Machine `index` of a run with the settings `config`.

    `get_heartbeat`, `freeze_model`, `read_rows` and `close` may run concurrently with another call.
    """

    def __init__(self, index: int, config: Config) -> None:
        raise_malloc_thresholds()
        self.index, self.config, self.machine_count = index, config, config.machines or 1
        self.resources = ExitStack()
        self.report_accumulator = _ReportAccumulator()
        self.read_progress = Progress("reading", 0, None)
        self.token_counters = np.zeros(0, np.int64)
        self.merged_round_count: int | None = 0  # None while a merge is being applied.
        self.is_frozen, self.model_lock = False, threading.Lock()

    def get_heartbeat(self) -> Heartbeat:
        """Return the current progress."""
        return Heartbeat(self.read_progress, self.report_accumulator.totals, self.token_counters.tolist())

    def validate_inputs(self, tasks: list[ReadTask], driver_version: str) -> None:
        """Raise HogwildError unless this machine has `driver_version` and the same files for `tasks` as the driver."""
        name = f"Machine {self.index + 1} ({socket.gethostname()})"
        if driver_version != __version__:
            raise HogwildError(f"{name} has hogwild-w2v {__version__}, but the driver has {driver_version}.")
        for path, size in {task.source.content: task.file_size for task in tasks}.items():
            if isinstance(path, Path) and not (os.access(path, os.R_OK) and path.stat().st_size == size):
                raise InputError(
                    f"{name} {'has a different file at' if os.access(path, os.R_OK) else 'cannot read'} {path}. "
                    "Every machine needs the corpus at the same path, on shared storage or as a copy."
                )

    def read_partition(self, tasks: list[ReadTask]) -> tuple[PartitionSummary | None, list[tuple[int, str]]]:
        """Encode this machine's partition into a scratch directory.

        Args:
            tasks: The files and byte ranges to read.

        Returns:
            The partition's summary, or None if it is empty, and the level and text of each message that was logged.
        """
        self.pool = self.resources.enter_context(WorkerPool(self.config.engine, self.config.model_kind))
        self.pool.resize(1)  # This worker compiles the kernel while the partition is read.
        logger = logging.getLogger("hogwild_w2v")
        logger.setLevel(logging.INFO)
        logger.addHandler(log_handler := BufferingHandler(_MAX_LOG_RECORDS))
        directory = self.resources.enter_context(corpus_cache.open_scratch_directory())
        reader = PartitionReader(tasks, self.config, self.index, self.machine_count, self._record_read_progress)
        try:
            self.corpus = write_corpus(directory, reader, None, {})
        except EmptyCorpusError:
            return None, []
        messages = [(record.levelno, record.getMessage()) for record in log_handler.buffer]
        return PartitionSummary.from_corpus(self.corpus, reader), messages

    def _record_read_progress(self, progress: Progress) -> None:
        self.read_progress = progress

    def get_token_sample(self, token_count: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the first `token_count` local token ids, and the start offsets of their lines."""
        stream = self.corpus.stream
        token_ids = np.array(stream.token_ids[:token_count])
        return token_ids, np.array(stream.line_starts[: np.searchsorted(stream.line_starts, len(token_ids))])

    def create_model(
        self,
        setup: TrainingSetup,
        config: ResolvedConfig,
        tables: SamplingTables,
        sharding: Sharding,
        completed_fraction: float,
    ) -> None:
        """Start the workers, and allocate and initialize the shared model.

        Args:
            setup: The driver's setup, without its token stream and sampling tables.
            config: The run's settings, with the learning rate for this machine.
            tables: The sampling tables, indexed by local token id.
            sharding: The sharding of this partition.
            completed_fraction: The fraction of the run that was trained before it was resumed.

        Raises:
            HogwildError: The model does not fit in this machine's memory.
        """
        setup = replace(setup, planner=replace(setup.planner, sharding=sharding, tables=tables))
        replica_bytes = 6 * config.dim * len(setup.max_learning_rates)
        required_bytes = compute_segment_size(build_shared_layout(setup, config)) + replica_bytes
        if required_bytes * (1 if config.ray_address else self.machine_count) > get_available_memory():
            raise HogwildError(
                f"Each of {self.machine_count} machines needs {required_bytes / 1e9:,.1f} GB of memory, and "
                f"{socket.gethostname()} has {get_available_memory() / 1e9:,.1f} GB free. "
                "Lower --dim or --max-vocab."
            )
        self.pool.resize(setup.worker_count)
        self.pool.wait_until_ready()
        initial_token_count = round(completed_fraction * sharding.tokens * config.epochs)
        self.shared_model = self.resources.enter_context(
            create_shared_model(self.pool, setup, config, self.corpus.directory, initial_token_count)
        )
        self.shared_model.model.initialize_weights(config.seed)
        self.token_counters = self.shared_model.token_counters

    def write_rows(self, name: str, start_row: int, rows: np.ndarray) -> None:
        """Copy `rows` into the shared array `name`, from `start_row` on."""
        self.shared_model.arrays[name][start_row : start_row + len(rows)] = rows

    def start_training(self) -> None:
        """Take the current weights as the baseline of the first round."""
        self.shared_model.initialize_subword_state()
        self.replica = ModelReplica(
            self.shared_model.model.weights, self.config.dim, self.machine_count, len(self.pool)
        )

    def train_shards(self, shards: range) -> tuple[Any, ...]:
        """Train on the local part of `shards`.

        Returns:
            The pair (heartbeat, training seconds), followed by one list of deltas per owner.
        """
        started = time.perf_counter()
        train_shard_range(self.pool, shards, self.report_accumulator.record_report)
        seconds = time.perf_counter() - started
        deltas = list(map(self.replica.compute_deltas, range(self.machine_count)))
        return (self.get_heartbeat(), seconds), *deltas

    def merge_deltas(self, *deltas_by_machine: list[QuantizedDelta]) -> tuple[int, list[QuantizedDelta]]:
        """Merge `deltas_by_machine` for the blocks that this machine owns.

        Returns:
            The bytes that this merge transfers to and from this machine, and the merged deltas.
        """
        merged = self.replica.merge_deltas(deltas_by_machine)
        sizes = [sum(array.nbytes for block in deltas for array in block) for deltas in (*deltas_by_machine, merged)]
        return sum(sizes[:-1]) - sizes[self.index] + sizes[-1] * (self.machine_count - 1), merged

    def apply_deltas(self, *deltas_by_owner: list[QuantizedDelta]) -> None:
        """Complete the round by applying the merged `deltas_by_owner`, unless the model is frozen."""
        with self.model_lock:
            if self.is_frozen or self.merged_round_count is None:
                return
            round_count, self.merged_round_count = self.merged_round_count, None
            self.replica.apply_deltas(deltas_by_owner)
            if self.shared_model.setup.ngram_index:  # The merge is deterministic, so the replicas stay identical.
                self.shared_model.merge_subwords()
                self.replica.synced_weights[:] = self.replica.weights
            self.merged_round_count = round_count + 1

    def freeze_model(self) -> int | None:
        """Stop applying merges, so that successive `read_rows` calls are consistent.

        Returns:
            The number of rounds merged, or None if a merge failed partway.
        """
        with self.model_lock:
            self.is_frozen = True
            return self.merged_round_count

    def read_rows(self, name: str, rows: slice) -> np.ndarray:
        """Return `rows` of the shared array `name`, as of the last merge."""
        return (self.replica.synced_weights if name == "weights" else self.shared_model.arrays[name])[rows]

    def close(self) -> None:
        """Release the shared model, the scratch directory and the workers."""
        self.resources.close()
