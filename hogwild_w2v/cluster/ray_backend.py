"""The `TrainingBackend` for several machines. Each reads and trains one partition of the corpus.

Ray reads its environment variables on import, so modules that import it are imported after the connection is set up.
"""

import logging
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
import numpy as np

from hogwild_w2v.cluster.partition_reader import ReadTask, assign_read_tasks, is_plain_text
from hogwild_w2v.cluster.partitioning import GlobalCorpusIndex
from hogwild_w2v.cluster.ray_connection import reserve_placement_group
from hogwild_w2v.config.schema import Config, ResolvedConfig
from hogwild_w2v.corpus import corpus_cache
from hogwild_w2v.corpus.corpus_store import Corpus, append_bytes, compute_vocabulary_checksum, write_words_and_counts
from hogwild_w2v.corpus.token_stream import LINE_STARTS_FILE, TOKEN_IDS_FILE
from hogwild_w2v.errors import InputError
from hogwild_w2v.hogwild.coordinator import RunMonitor, ShardBarrier, ShardExecutor
from hogwild_w2v.hogwild.metrics import MetricsRecorder
from hogwild_w2v.hogwild.shared_model import SharedModel, create_shared_model
from hogwild_w2v.hogwild.worker_pool import WorkerPool
from hogwild_w2v.progress import Progress, ProgressCallback
from hogwild_w2v.readers.path_reader import PathReader
from hogwild_w2v.readers.registry import CorpusReader, select_reader
from hogwild_w2v.readers.text_sources import find_sources
from hogwild_w2v.sgns.bursts import compute_sample_size
from hogwild_w2v.sgns.training_setup import TrainingSetup
from hogwild_w2v.sgns.training_state import TrainingState
from hogwild_w2v.version import __version__

if TYPE_CHECKING:
    from hogwild_w2v.cluster.actor_group import ActorGroup

log = logging.getLogger(__name__)


class RayBackend:
    """Trains on Ray actors, which exist while the corpus is open. `TrainingBackend` documents the methods."""

    _actor_group: ActorGroup
    _corpus_index: GlobalCorpusIndex

    def __init__(self, config: Config) -> None:
        self.requested_worker_count = config.workers

    @contextmanager
    def open_corpus(
        self, config: Config, reader: CorpusReader | None, progress_callback: ProgressCallback, *, resuming: bool
    ) -> Iterator[Corpus]:
        """Start the actors on the files of `config`, and yield the global words and counts with a token sample."""
        assert config.machines
        sources = find_sources(config, progress_callback)
        if stream_names := [source.name for source in sources if not source.is_rereadable]:
            raise InputError(
                f"--machines cannot read {stream_names[0]}: each machine reads a partition of a file. Save it first."
            )
        if is_plain_text(config) and not resuming:
            select_reader(PathReader(sources=sources, resuming=resuming), config).emit_warnings(config)
        tasks_by_actor = assign_read_tasks(sources, config, config.machines)
        with reserve_placement_group(config.ray_address, config.machines, config.workers) as (placement, worker_count):
            from hogwild_w2v.cluster.actor_group import start_actor_group

            self.requested_worker_count = worker_count
            with (
                start_actor_group(msgspec.structs.replace(config, workers=worker_count), placement) as actor_group,
                corpus_cache.open_scratch_directory() as directory,
            ):
                self._actor_group = actor_group
                index = self._corpus_index = self._read_partitions(tasks_by_actor, progress_callback)
                write_words_and_counts(directory, index.words, index.counts)
                self._write_token_sample(directory, compute_sample_size(index.token_count, config))
                yield Corpus(
                    directory,
                    index.words,
                    index.counts,
                    index.max_line_length,
                    checksum=compute_vocabulary_checksum(directory),
                    source_digests={source.name: f"{source.size_bytes} bytes" for source in sources},
                    distributed_size=(index.token_count, index.line_count),
                )

    def open_model(
        self, setup: TrainingSetup, config: ResolvedConfig, corpus: Corpus, initial_token_count: int
    ) -> AbstractContextManager[SharedModel]:
        """Allocate the driver's copy of the model, to which no workers attach."""
        empty_pool = WorkerPool(config.engine, config.model_kind)
        return create_shared_model(empty_pool, setup, config, corpus.directory, initial_token_count)

    def publish_model(self, shared: SharedModel, config: ResolvedConfig, *, is_random_init: bool) -> None:
        """Replicate `shared` on every machine."""
        from hogwild_w2v.cluster.rounds import initialize_actors

        initialize_actors(self._actor_group, self._corpus_index, shared, config, is_random_init)

    def create_merge_barriers(self, shared: SharedModel, shard_count: int) -> list[ShardBarrier]:
        """Return no barriers, because the actors merge subwords after every round."""
        return []

    def create_executor(
        self, shared: SharedModel, state: TrainingState, recorder: MetricsRecorder, monitor: RunMonitor
    ) -> ShardExecutor:
        """Return an executor that trains the pending shards of `state` in rounds."""
        from hogwild_w2v.cluster.rounds import RoundExecutor

        return RoundExecutor(self._actor_group, shared, state, recorder, monitor)

    def close(self) -> None:
        """Do nothing: the actors stop when the corpus is closed."""

    def _read_partitions(
        self, tasks_by_actor: list[list[ReadTask]], progress_callback: ProgressCallback
    ) -> GlobalCorpusIndex:
        group = self._actor_group

        def report_progress() -> None:
            reports = [heartbeat.read_progress for heartbeat in group.heartbeats.values()]
            total_bytes = sum(report.total or 0 for report in reports) or None
            progress_callback(Progress("reading", sum(report.done for report in reports), total_bytes))

        assignments = list(zip(group.actors, tasks_by_actor, strict=True))
        calls = [actor.validate_inputs.remote(tasks, __version__) for actor, tasks in assignments]
        group.gather_results(calls, report_progress)
        calls = [actor.read_partition.remote(tasks) for actor, tasks in assignments]
        summaries, log_records = zip(*group.gather_results(calls, report_progress), strict=True)
        if empty_count := summaries.count(None):
            raise InputError(
                f"The corpus is too small for {len(group)} machines: {empty_count} got no tokens. Lower --machines."
            )
        for level, message in log_records[0]:
            log.log(level, message)
        return GlobalCorpusIndex(list(summaries))

    def _write_token_sample(self, directory: Path, sample_size: int) -> None:
        """Write a stream of about `sample_size` tokens to `directory`, from the start of every partition."""
        samples = self._actor_group.call_all("get_token_sample", -(-sample_size // len(self._actor_group)))
        offset = 0
        for global_ids, (local_ids, line_starts) in zip(self._corpus_index.global_token_ids, samples, strict=True):
            append_bytes(directory / TOKEN_IDS_FILE, global_ids[local_ids].astype("<i4").tobytes())
            append_bytes(directory / LINE_STARTS_FILE, (line_starts + offset).astype("<i8").tobytes())
            offset += len(local_ids)
        append_bytes(directory / LINE_STARTS_FILE, np.array([offset], "<i8").tobytes())
