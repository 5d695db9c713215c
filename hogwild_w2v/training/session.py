"""`TrainingSession`: the owner of one run, from locking its directory to returning its vectors."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

import msgspec
import numpy as np

from hogwild_w2v.config.schema import Config, ResolvedConfig, make_config
from hogwild_w2v.corpus.corpus_store import Corpus, compute_vocabulary_checksum
from hogwild_w2v.corpus.phrases.detection import open_phrase_corpus
from hogwild_w2v.corpus.vocabulary import Vocabulary
from hogwild_w2v.errors import DivergenceError, InputError, SignalInterrupt, TrainingError, format_command
from hogwild_w2v.hogwild.coordinator import RunMonitor, ShardBarrier, run_training_loop
from hogwild_w2v.hogwild.metrics import MetricsRecorder
from hogwild_w2v.hogwild.shared_memory import compute_segment_size
from hogwild_w2v.hogwild.shared_model import SharedModel, build_shared_layout
from hogwild_w2v.progress import ProgressCallback, ignore_progress
from hogwild_w2v.readers.corpus_loader import open_saved_corpus
from hogwild_w2v.readers.registry import CorpusReader
from hogwild_w2v.sgns.model import validate_norms
from hogwild_w2v.sgns.training_setup import TrainingSetup, build_training_setup
from hogwild_w2v.storage import file_names, run_reader, run_writer
from hogwild_w2v.storage.checkpoint import CheckpointState
from hogwild_w2v.storage.manifest import Manifest
from hogwild_w2v.storage.run_metadata import RunMetadata
from hogwild_w2v.storage.transaction import LockedDirectory
from hogwild_w2v.system.host import check_available_memory, trim_heap
from hogwild_w2v.system.signals import StopRequest, create_interrupt, handle_stop_signals
from hogwild_w2v.text.phrase_table import PhraseTable
from hogwild_w2v.text.tokenizer import CustomTokenizer, raise_missing_tokenizer
from hogwild_w2v.training import resolution, run_summary
from hogwild_w2v.training.backend import TrainingBackend, open_backend
from hogwild_w2v.training.initializers import Initializer, RandomInitializer, create_resume_initializer
from hogwild_w2v.training.run_directory_writer import RunDirectoryWriter
from hogwild_w2v.vectors import Embeddings
from hogwild_w2v.vectors.evaluation_sets import EvaluationSet
from hogwild_w2v.vectors.loading import build_embeddings

MIN_WORKER_BYTES = 30_000_000  # Private memory of one worker process.

type EpochCallback = Callable[[int, Embeddings], None]


@dataclass(frozen=True)
class _PreparedRun:
    """Everything that is derived from the corpus before the model is allocated."""

    config: ResolvedConfig
    vocabulary: Vocabulary
    setup: TrainingSetup
    checkpoint_state: CheckpointState
    metadata: RunMetadata


@dataclass(kw_only=True)
class TrainingSession:
    """A context manager that owns a run's directory lock, signal handlers, back end and corpus.

    Call one of `read_corpus`, `attach_corpus` and `reopen_corpus`, then `train`, then optionally `evaluate`.

    Attributes:
        config: The result of `resolve_static_settings`. Its engine, model kind and machines select the back end on
            entry. Its other settings, `initializer` and `on_epoch` may be replaced until `train` is called.
        initializer: Supplies the vocabulary and the initial weights.
        progress_callback: Receives the progress of reading, training and saving.
        output_directory: The run directory. If None, nothing is written.
        custom_tokenizer: The user's function that tokenized the corpus, for the result's queries.
        on_epoch: Called after each epoch with its number and a copy of the vectors.
    """

    config: Config
    initializer: Initializer = field(default_factory=RandomInitializer)
    progress_callback: ProgressCallback = ignore_progress
    output_directory: Path | None = None
    custom_tokenizer: CustomTokenizer | None = None
    on_epoch: EpochCallback | None = None

    def __post_init__(self) -> None:
        self._resources = ExitStack()
        self._training_resources = ExitStack()  # All but the lock. `evaluate` releases them early.
        self._stop_request = StopRequest()
        self._directory: LockedDirectory | None = None
        self._resumed_manifest: Manifest | None = None
        self._phase_seconds: dict[str, float] = {}
        self._backend: TrainingBackend
        self._corpus: Corpus  # Before phrases are joined. The run's checksum and corpus copy are of this one.

    @classmethod
    @contextmanager
    def open_unfinished_run(
        cls, *, run_directory: Path, overrides: dict[str, Any], progress_callback: ProgressCallback
    ) -> Iterator[Self]:
        """Lock an unfinished run, and enter a session with its stored settings and checkpoint.

        Args:
            run_directory: The directory of the run.
            overrides: Settings that replace the stored ones.
            progress_callback: As for the constructor.

        Yields:
            The entered session.

        Raises:
            InputError: The directory holds no run, or a finished one.
        """
        run_reader.read_manifest(run_directory)  # Do not create a lock file in a directory that holds no run.
        with run_writer.lock_run_directory(run_directory) as directory:
            metadata = run_reader.read_run_metadata(generation := file_names.find_latest_generation(run_directory))
            if (manifest := metadata.manifest).finished or not manifest.corpus:
                raise InputError(f"{run_directory} is finished already. To train it further, use --init-from.")
            config = resolution.resolve_static_settings(make_config(**metadata.parse_settings() | overrides))
            session = cls(
                config=config,
                initializer=create_resume_initializer(generation, config),
                progress_callback=progress_callback,
                output_directory=run_directory,
                custom_tokenizer=raise_missing_tokenizer if manifest.tokenizer.is_custom else None,
            )
            session._directory, session._resumed_manifest = directory, manifest
            with session:
                yield session

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            new_directory = None if self._resumed_manifest else self.output_directory
            if new_directory:
                self._directory = stack.enter_context(run_writer.lock_run_directory(new_directory))
            stack.enter_context(self._training_resources)
            self._training_resources.enter_context(self._handle_interruptions())
            if new_directory:
                run_writer.validate_output_directory(new_directory, self.config.overwrite)
            self._backend = self._training_resources.enter_context(open_backend(self.config))
            self._resources = stack.pop_all()
        return self

    def __exit__(self, *exception_info: Any) -> None:
        self._resources.__exit__(*exception_info)

    def read_corpus(self, reader: CorpusReader | None = None, reading_config: Config | None = None) -> Corpus:
        """Encode the corpus through the back end.

        Args:
            reader: The input. None means the files of `config.corpus`.
            reading_config: The settings for reading, if they differ from `config`.

        Returns:
            The corpus, which stays open for the session.
        """
        config, is_resumed = reading_config or self.config, self._resumed_manifest is not None
        return self.attach_corpus(
            self._backend.open_corpus(config, reader, self.progress_callback, resuming=is_resumed)
        )

    def attach_corpus(self, corpus_context: AbstractContextManager[Corpus]) -> Corpus:
        """Enter `corpus_context` for the rest of the session, and return its corpus. Ray requires `read_corpus`."""
        start_time = time.perf_counter()
        self._corpus = self._training_resources.enter_context(corpus_context)
        self._phase_seconds["reading"] = time.perf_counter() - start_time
        return self._corpus

    def reopen_corpus(self) -> None:
        """Open a resumed run's source files, or else its corpus copy. Raise InputError if the corpus has changed."""
        assert self.output_directory and self._resumed_manifest and self._resumed_manifest.corpus
        run_directory, expected = self.output_directory, self._resumed_manifest.corpus
        if self.config.is_distributed and not (expected.sources and expected.vocabulary_checksum):
            raise InputError(
                f"{run_directory} can be resumed on one machine only: it is from 0.1.0, or its corpus was not files."
            )
        if not expected.sources:
            copy_directory = file_names.find_latest_generation(run_directory) / file_names.CORPUS_COPY_DIRECTORY
            corpus = self.attach_corpus(open_saved_corpus(copy_directory))
        elif missing := [path for path in map(Path, self.config.corpus) if path.is_absolute() and not path.exists()]:
            raise InputError(
                f"The run's corpus {missing[0]} does not exist. Specify its new path: "
                f"{format_command('resume', run_directory, '--corpus', 'PATH')}"
            )
        else:
            corpus = self.read_corpus()
        # A distributed run has only a vocabulary checksum, and either kind of run can resume as the other.
        if (
            expected.checksum not in (corpus.checksum, compute_vocabulary_checksum(corpus.directory))
            and corpus.checksum != expected.vocabulary_checksum
        ):
            digests = corpus.source_digests
            changed = [name for name in expected.sources | digests if expected.sources.get(name) != digests.get(name)]
            names = ", ".join((changed or list(digests))[:5])
            raise InputError(f"Cannot resume {run_directory}: its corpus has changed: {names}")

    def train(self) -> Embeddings:
        """Train on the session's corpus, save the model if there is an `output_directory`, and return its vectors."""
        initializer, backend = self.initializer, self._backend
        with open_phrase_corpus(
            self._corpus, self.config, initializer.phrases, detect_phrases=initializer.kind != "checkpoint"
        ) as (corpus, phrases):
            run = self._prepare_run(corpus, phrases)
            trim_heap()  # Release the memory of reading before the matrices are allocated.
            initial_token_count = run.checkpoint_state.training_state.tokens
            with backend.open_model(run.setup, run.config, corpus, initial_token_count) as shared:
                initializer.initialize_model(shared, run.vocabulary, run.config)
                backend.publish_model(shared, run.config, is_random_init=initializer.kind == "random")
                return self._train_model(run, shared)

    def evaluate(self, vectors: Embeddings, evaluation_sets: list[EvaluationSet]) -> None:
        """Release all but the lock, then set `vectors.scores` from `evaluation_sets` and store them with the run."""
        self._training_resources.close()
        vectors.scores = list(map(vectors.evaluate, evaluation_sets))
        if self._directory and vectors.run_metadata and vectors.scores:
            contents = run_writer.encode_scores(vectors.run_metadata.manifest, vectors.scores)
            run_writer.stage_files(self._directory, contents)
            self._directory.update_files()

    @contextmanager
    def _handle_interruptions(self) -> Iterator[None]:
        """Install the signal handlers, and add the resume command to an error that leaves a resumable run."""
        directory, stop_request = self.output_directory, self._stop_request
        with handle_stop_signals(stop_request):
            try:
                yield
            except (SignalInterrupt, TrainingError) as error:
                is_stored = stop_request.is_deferred or self._resumed_manifest
                if directory and is_stored and not isinstance(error, DivergenceError):
                    has_checkpoint = (file_names.find_latest_generation(directory) / file_names.CHECKPOINT).exists()
                    note = "Its checkpoint is kept. " if has_checkpoint else ""
                    command = format_command("resume", directory)
                    error.args = (f"{error}\nThe run is unfinished. {note}To go on: {command}",)
                raise
            if stop_request.signal_number:
                detail = f"The run had just finished, and is saved in {directory}."
                raise create_interrupt(stop_request.signal_number, detail)

    def _prepare_run(self, corpus: Corpus, phrases: PhraseTable) -> _PreparedRun:
        """Resolve the remaining settings and validate the run, before anything is written."""
        initializer, requested = self.initializer, self.config
        if worker_count := self._backend.requested_worker_count:
            requested = msgspec.structs.replace(requested, workers=worker_count)
        vocabulary = initializer.build_vocabulary(corpus, requested)
        config = resolution.resolve_corpus_settings(requested, corpus, vocabulary)
        setup = build_training_setup(config, corpus, vocabulary, initializer.get_pretrained_state(vocabulary, config))
        checkpoint_state = initializer.get_initial_state(config, setup)
        setup = replace(setup, planner=replace(setup.planner, sharding=checkpoint_state.sharding))
        self._check_memory_and_disk_space(config, setup)
        run_summary.log_run_summary(config, corpus, vocabulary, setup)
        config = msgspec.structs.replace(config, workers=setup.worker_count, corpus_checksum=corpus.checksum)
        metadata = run_summary.create_run_metadata(config, corpus, vocabulary, setup, initializer.stopwords, phrases)
        if trends := initializer.get_trends(corpus):
            metadata.attachments[file_names.TRENDS] = msgspec.json.encode(trends.restrict_items(vocabulary.words))
        metadata.manifest.seconds = self._phase_seconds
        metadata.manifest.tokenizer.is_custom = self.custom_tokenizer is not None
        if self._resumed_manifest:
            metadata.manifest.created = self._resumed_manifest.created
        return _PreparedRun(config, vocabulary, setup, checkpoint_state, metadata)

    def _check_memory_and_disk_space(self, config: ResolvedConfig, setup: TrainingSetup) -> None:
        row_count = len(setup.max_learning_rates)  # of all the stacked matrices
        model_bytes = 4 * config.dim * (row_count + (len(setup.ngram_index.buckets) if setup.ngram_index else 0))
        if not (self._directory and file_names.USE_MMAP):
            copy_bytes = model_bytes  # The result is a copy, not a mapping of the saved files.
        else:  # A checkpoint is read one matrix at a time.
            copy_bytes = model_bytes // 2 if self.initializer.kind == "checkpoint" else 0
        shared_bytes = compute_segment_size(build_shared_layout(setup, config))
        check_available_memory(
            shared_bytes + copy_bytes + setup.worker_count * MIN_WORKER_BYTES,
            f"A model of {setup.vocabulary_size:,} words at dim {config.dim}",
            "Lower --dim, --max-vocab or --workers, or raise --min-count.",
        )
        if self._directory:
            run_writer.check_run_disk_space(self._directory.path, 2 * model_bytes)  # The vectors and a checkpoint.

    def _train_model(self, run: _PreparedRun, shared: SharedModel) -> Embeddings:
        state, writer = run.checkpoint_state.training_state, None
        if self._directory:
            writer = RunDirectoryWriter(self._directory, run.metadata, run.vocabulary, run.checkpoint_state, shared)
            self._stop_request.is_deferred = True
            # An initial checkpoint makes the run independent of the pretrained model's files.
            writer.write_unfinished_run(
                self._corpus, is_new=not self._resumed_manifest, with_checkpoint=self.initializer.kind == "pretrained"
            )
        recorder = MetricsRecorder(shared.worker_config, state, shared.token_counters, self.progress_callback)
        monitor = RunMonitor(self._stop_request, recorder.report_progress)
        run_training_loop(
            self._backend.create_executor(shared, state, recorder, monitor),
            state,
            monitor,
            barriers=self._create_barriers(run, shared),
            write_checkpoint=writer.write_checkpoint if writer else None,
            checkpoint_seconds=run.config.checkpoint_seconds,
            model_bytes=shared.model.weights.nbytes,
        )
        self._backend.close()  # Free the workers' memory before the model is copied or saved.
        validate_norms(shared.model.weights)
        is_random_init = run.checkpoint_state.is_random_init
        run_summary.finalize_run_metadata(run.metadata, run.config, state, shared.model.w_in, is_random_init)
        arrays = writer.write_finished_run(self.progress_callback) if writer else _copy_output_arrays(shared)
        return self._build_embeddings(run, arrays)

    def _create_barriers(self, run: _PreparedRun, shared: SharedModel) -> list[ShardBarrier]:
        shards_per_epoch, epoch_count = run.checkpoint_state.sharding.shards_per_epoch, run.config.epochs
        barriers = self._backend.create_merge_barriers(shared, shards_per_epoch * epoch_count)
        if not (on_epoch := self.on_epoch):
            return barriers

        def report_epoch(epoch: int) -> None:
            on_epoch(epoch, self._build_embeddings(run, _copy_output_arrays(shared)))

        return barriers + [
            ShardBarrier(shards_per_epoch * epoch, partial(report_epoch, epoch), is_callback=True)
            for epoch in range(1, epoch_count + 1)
        ]

    def _build_embeddings(self, run: _PreparedRun, arrays: dict[str, np.ndarray]) -> Embeddings:
        return build_embeddings(
            run.metadata, run.vocabulary.words, run.vocabulary.counts, arrays, self.custom_tokenizer
        )


def _copy_output_arrays(shared: SharedModel) -> dict[str, np.ndarray]:
    return {name: array.copy() for name, array in shared.get_output_arrays().items()}
