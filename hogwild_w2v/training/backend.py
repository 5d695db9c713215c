"""The `TrainingBackend` protocol, and its implementation for one machine, which imports nothing from `cluster`."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from typing import Protocol

from hogwild_w2v.config.schema import Config, ResolvedConfig
from hogwild_w2v.corpus.corpus_store import Corpus
from hogwild_w2v.errors import InputError, require_extra
from hogwild_w2v.hogwild.coordinator import RunMonitor, ShardBarrier, ShardDispatcher, ShardExecutor
from hogwild_w2v.hogwild.metrics import MetricsRecorder
from hogwild_w2v.hogwild.shared_model import SharedModel, create_shared_model
from hogwild_w2v.hogwild.worker_pool import WorkerPool
from hogwild_w2v.progress import Progress, ProgressCallback
from hogwild_w2v.readers.corpus_loader import open_corpus
from hogwild_w2v.readers.registry import CorpusDefaults, CorpusReader
from hogwild_w2v.readers.sequence_readers import CustomTokenizerReader
from hogwild_w2v.sgns.training_setup import TrainingSetup
from hogwild_w2v.sgns.training_state import TrainingState
from hogwild_w2v.system.host import get_available_cpu_count
from hogwild_w2v.training.initializers import Initializer
from hogwild_w2v.training.resolution import resolve_worker_count

_ESTIMATED_BYTES_PER_TOKEN = 6


class TrainingBackend(Protocol):
    """Where a run reads its corpus and trains. A session calls the methods in the order of their definition."""

    # The workers per machine, once the corpus is open. None leaves the count to `resolve_corpus_settings`.
    @property
    def requested_worker_count(self) -> int | None: ...

    def open_corpus(
        self, config: Config, reader: CorpusReader | None, progress_callback: ProgressCallback, *, resuming: bool
    ) -> AbstractContextManager[Corpus]:
        """Encode the data of `reader`, or else the files of `config`. If `resuming`, skip format detection."""

    def open_model(
        self, setup: TrainingSetup, config: ResolvedConfig, corpus: Corpus, initial_token_count: int
    ) -> AbstractContextManager[SharedModel]:
        """Allocate a zeroed model for `setup`. The learning rate schedule starts at `initial_token_count`."""

    def publish_model(self, shared: SharedModel, config: ResolvedConfig, *, is_random_init: bool) -> None:
        """Make the initialized `shared` visible to all workers. With `is_random_init`, the seed determines it."""

    def create_merge_barriers(self, shared: SharedModel, shard_count: int) -> list[ShardBarrier]:
        """Return the barriers at which the subwords of `shared` are merged, in a run of `shard_count` shards."""

    def create_executor(
        self, shared: SharedModel, state: TrainingState, recorder: MetricsRecorder, monitor: RunMonitor
    ) -> ShardExecutor:
        """Return the executor that trains the pending shards of `state`, and reports to `recorder` and `monitor`."""

    def close(self) -> None:
        """Stop any remaining worker processes."""


class LocalBackend:
    """Trains on this machine, with workers that start while the corpus is read. See `TrainingBackend`."""

    requested_worker_count = None

    def __init__(self, config: Config) -> None:
        self._config, self._pool = config, WorkerPool(config.engine, config.model_kind)

    def start_workers(self, token_count: float = 0) -> None:
        """Start, without waiting, the workers that a corpus of at least `token_count` tokens will use."""
        worker_count = resolve_worker_count(
            self._config, token_count * (self._config.epochs or CorpusDefaults.min_epochs)
        )
        if worker_count > len(self._pool):  # More workers than CPUs would only slow down reading.
            self._pool.resize(max(len(self._pool), min(worker_count, get_available_cpu_count())))

    def open_corpus(
        self, config: Config, reader: CorpusReader | None, progress_callback: ProgressCallback, *, resuming: bool
    ) -> AbstractContextManager[Corpus]:
        """Encode the corpus, and start more workers as the reading progress reveals its size."""

        def handle_progress(progress: Progress) -> None:
            if progress.phase == "reading":
                token_count = (progress.total or progress.done) / _ESTIMATED_BYTES_PER_TOKEN
                self.start_workers(min(token_count, config.tokens or token_count))
            progress_callback(progress)

        return open_corpus(config, reader, handle_progress, resuming=resuming)

    def open_model(
        self, setup: TrainingSetup, config: ResolvedConfig, corpus: Corpus, initial_token_count: int
    ) -> AbstractContextManager[SharedModel]:
        """Wait for `setup.worker_count` workers, and allocate the model in memory that they share."""
        self._pool.resize(setup.worker_count)
        self._pool.wait_until_ready()
        return create_shared_model(self._pool, setup, config, corpus.directory, initial_token_count)

    def publish_model(self, shared: SharedModel, config: ResolvedConfig, *, is_random_init: bool) -> None:
        """Do nothing: the workers have mapped the memory of `shared`."""

    def create_merge_barriers(self, shared: SharedModel, shard_count: int) -> list[ShardBarrier]:
        """Return one barrier per subword round, evenly spaced over `shard_count` shards."""
        round_count = shared.setup.subword_round_count
        end_shards = {-(-shard_count * number // round_count) for number in range(1, round_count + 1)}
        return [ShardBarrier(shard_index, shared.merge_subwords) for shard_index in end_shards]

    def create_executor(
        self, shared: SharedModel, state: TrainingState, recorder: MetricsRecorder, monitor: RunMonitor
    ) -> ShardExecutor:
        """Return an executor that dispatches the pending shards of `state` to the workers."""
        return ShardDispatcher(self._pool, state, recorder.record_report, monitor)

    def close(self) -> None:
        """Stop the workers."""
        self._pool.resize(0)


@contextmanager
def open_backend(config: Config) -> Iterator[TrainingBackend]:
    """Yield the back end that `config.machines` selects, and close it on exit. Local workers start at once."""
    if config.is_distributed:
        from hogwild_w2v.cluster.ray_backend import RayBackend

        with closing(RayBackend(config)) as ray_backend:
            yield ray_backend
    else:
        with closing(LocalBackend(config)) as local_backend:
            local_backend.start_workers()
            yield local_backend


def validate_distributed_run(config: Config, reader: CorpusReader, initializer: Initializer) -> None:
    """Raise InputError if `config` is distributed, and it, `reader` or `initializer` requires a single machine."""
    if not config.is_distributed:
        return
    if isinstance(reader, CustomTokenizerReader):
        raise InputError("--machines cannot use a custom tokenizer. Write its tokens to files, and train on those.")
    if reader.kind != "paths" or not config.corpus:
        raise InputError(
            "--machines cannot train on a corpus in memory. Write it to files that every machine can read."
        )
    if config.phrases or (initializer.phrases and initializer.phrases.passes):
        raise InputError("--machines cannot join phrases. Train on one machine, or on text whose phrases are joined.")
    require_extra("cluster", "--machines", "ray")
