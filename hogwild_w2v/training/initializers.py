"""The `Initializer` protocol, and its implementations for random weights, a pretrained model and a checkpoint."""

import logging
import os
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Literal, Protocol

import msgspec
import numpy as np

from hogwild_w2v.config.schema import Config, ResolvedConfig, make_config, parse_subword_lengths
from hogwild_w2v.corpus.corpus_store import Corpus
from hogwild_w2v.corpus.item_trends import ItemTrends
from hogwild_w2v.corpus.vocabulary import Vocabulary, select_vocabulary
from hogwild_w2v.errors import InputError
from hogwild_w2v.hogwild.shared_model import SharedModel
from hogwild_w2v.readers.text_sources import read_stopwords
from hogwild_w2v.sgns.kernel.variant import MAX_INT16_SCORE, MAX_INT16_VALUE
from hogwild_w2v.sgns.model import MAX_INIT_FROM_NORM, compute_max_norm
from hogwild_w2v.sgns.rates import MAX_STEP_L1_NORM
from hogwild_w2v.sgns.training_setup import PretrainedState, TrainingSetup
from hogwild_w2v.sgns.tree import extend_tree
from hogwild_w2v.storage import file_names, run_reader
from hogwild_w2v.storage.checkpoint import Checkpoint, CheckpointState
from hogwild_w2v.storage.integrity import decode_json, translate_parse_errors
from hogwild_w2v.storage.run_metadata import RunMetadata
from hogwild_w2v.text.phrase_table import PhraseTable
from hogwild_w2v.training.inheritance import build_layered_config
from hogwild_w2v.vectors import Embeddings, load
from hogwild_w2v.vectors.matrices import get_node_outputs, get_word_outputs

log = logging.getLogger(__name__)

_ASSUMED_MIN_COUNT = 20  # The count assumed for the last word of a vector file.

type InitializerKind = Literal["random", "pretrained", "checkpoint"]


class Initializer(Protocol):
    """The source of a run's vocabulary and initial weights.

    It is created before the corpus is read, so that a bad file fails early. A session calls the methods in the order
    of their definition.
    """

    kind: ClassVar[InitializerKind]

    @property
    def stopwords(self) -> frozenset[str]:
        """The words to exclude from the vocabulary."""

    @property
    def phrases(self) -> PhraseTable | None:
        """The phrases to join regardless of their score."""

    def build_vocabulary(self, corpus: Corpus, config: Config) -> Vocabulary:
        """Return the words to train on `corpus` under `config`."""

    def get_pretrained_state(self, vocabulary: Vocabulary, config: ResolvedConfig) -> PretrainedState:
        """Return what the training setup for `vocabulary` and `config` must reuse from earlier training."""

    def get_initial_state(self, config: ResolvedConfig, setup: TrainingSetup) -> CheckpointState:
        """Return the sharding and progress with which the run of `config` and `setup` starts."""

    def initialize_model(self, shared: SharedModel, vocabulary: Vocabulary, config: ResolvedConfig) -> None:
        """Write the initial weights for `vocabulary` and `config` into the zeroed model `shared`."""

    def get_trends(self, corpus: Corpus) -> ItemTrends | None:
        """Return the item trends to store with a run on `corpus`, if any."""


def create_initial_state(config: ResolvedConfig, setup: TrainingSetup, kind: InitializerKind) -> CheckpointState:
    """Return the state of a new run of `config` and `setup`, whose initializer is of the given `kind`."""
    state = CheckpointState.from_config(config, setup.planner.sharding, is_random_init=kind == "random")
    return msgspec.structs.replace(
        state,
        has_long_vectors=setup.planner.recipe.has_long_vectors,
        samples_total_counts=kind == "pretrained" and bool(config.item),
    )


@dataclass(frozen=True, kw_only=True)
class RandomInitializer:
    """The `Initializer` that draws the weights from the seed."""

    kind: ClassVar[InitializerKind] = "random"
    stopwords: frozenset[str] = frozenset()
    phrases: PhraseTable | None = None

    def build_vocabulary(self, corpus: Corpus, config: Config) -> Vocabulary:
        return select_vocabulary(corpus, config, self.stopwords)

    def get_trends(self, corpus: Corpus) -> ItemTrends | None:
        return corpus.trends

    def get_pretrained_state(self, vocabulary: Vocabulary, config: ResolvedConfig) -> PretrainedState:
        return PretrainedState()

    def get_initial_state(self, config: ResolvedConfig, setup: TrainingSetup) -> CheckpointState:
        return create_initial_state(config, setup, self.kind)

    def initialize_model(self, shared: SharedModel, vocabulary: Vocabulary, config: ResolvedConfig) -> None:
        shared.model.initialize_weights(config.seed)
        shared.initialize_subword_state()


@dataclass(frozen=True, kw_only=True)
class PretrainedInitializer:
    """The `Initializer` for `init_from`: it keeps the words and weights of `pretrained`, and adds the new words."""

    kind: ClassVar[InitializerKind] = "pretrained"
    pretrained: Embeddings
    stopwords: frozenset[str]
    phrases: PhraseTable | None

    def build_vocabulary(self, corpus: Corpus, config: Config) -> Vocabulary:
        counts = np.zeros(len(self.pretrained), np.int64) if self.pretrained.counts is None else self.pretrained.counts
        return select_vocabulary(corpus, config, self.stopwords, (self.pretrained.words, np.asarray(counts)))

    def get_trends(self, corpus: Corpus) -> ItemTrends | None:
        earlier_trends = self.pretrained.run_metadata and self.pretrained.run_metadata.trends
        if earlier_trends and corpus.trends:
            return earlier_trends.add_events(corpus.trends)
        if earlier_trends or corpus.trends:
            log.info("Only one of init_from and this corpus has event times, so current items are not favoured.")
        return None

    def get_pretrained_state(self, vocabulary: Vocabulary, config: ResolvedConfig) -> PretrainedState:
        pretrained, rows, word_counts = self.pretrained, vocabulary.pretrained_rows, np.zeros(len(vocabulary.words))
        # A vector file has no counts, but lists its words by descending frequency, so Zipf's law gives an estimate.
        estimated_counts = _ASSUMED_MIN_COUNT * len(rows) / np.arange(1, len(rows) + 1)
        word_counts[rows] = estimated_counts if pretrained.counts is None else pretrained.counts
        word_outputs, node_outputs = self._get_reusable_outputs(config)
        state = PretrainedState(
            word_counts,
            frequencies=vocabulary.counts if config.item else None,
            has_output_weights=word_outputs is not None,
            has_node_weights=node_outputs is not None,
            buckets=self._get_reusable_buckets(config),
            has_long_vectors=_exceeds_int16_range(pretrained.w_in, word_outputs, node_outputs),
        )
        if node_outputs is not None:
            return replace(state, build_tree=partial(extend_tree, np.asarray(pretrained.tree), rows))
        return state

    def get_initial_state(self, config: ResolvedConfig, setup: TrainingSetup) -> CheckpointState:
        return create_initial_state(config, setup, self.kind)

    def initialize_model(self, shared: SharedModel, vocabulary: Vocabulary, config: ResolvedConfig) -> None:
        pretrained, rows, model = self.pretrained, vocabulary.pretrained_rows, shared.model
        model.initialize_weights(config.seed)
        if (buckets := self._get_reusable_buckets(config)) is not None:
            ngrams = shared.get_model_arrays().ngrams
            assert pretrained.subwords and shared.setup.ngram_index and ngrams is not None
            ngrams[np.searchsorted(shared.setup.ngram_index.buckets, buckets)] = pretrained.subwords.matrix
            new_rows = np.setdiff1d(np.arange(model.vocabulary_size), rows)
            new_words = [vocabulary.words[row] for row in new_rows.tolist()]
            model.w_in[new_rows] += pretrained.subwords.compose_vectors(new_words)
        model.w_in[rows] = pretrained.w_in
        # Outputs that cannot be reused start at zero, and adapt to the pretrained W_in.
        word_outputs, node_outputs = self._get_reusable_outputs(config)
        if word_outputs is not None:
            model.w_out[rows] = word_outputs
        if node_outputs is not None:
            has_new_root = len(rows) < model.vocabulary_size
            nodes = model.w_out if model.w_nodes is None else model.w_nodes
            nodes[has_new_root:][: len(node_outputs)] = node_outputs
        shared.initialize_subword_state()

    def _get_reusable_outputs(self, config: Config) -> tuple[np.ndarray | None, np.ndarray | None]:
        """Return the pretrained outputs of the words and of the tree's nodes; None for those `config` cannot use."""
        pretrained = self.pretrained
        if pretrained.counts is None:
            return None, None
        words = None if config.objective == "hierarchical" else get_word_outputs(pretrained)
        nodes = get_node_outputs(pretrained) if config.model_kind.has_tree else None
        return (
            words if words is not None and len(words) == len(pretrained) else None,
            nodes if nodes is not None and len(nodes) == len(pretrained) - 1 else None,
        )

    def _get_reusable_buckets(self, config: Config) -> np.ndarray | None:
        """Return the buckets that have pretrained rows, or None unless `config` hashes n-grams in the same way."""
        if not ((subwords := self.pretrained.subwords) and config.subwords):
            return None
        if (subwords.ngram_lengths, subwords.bucket_count) != (parse_subword_lengths(config.subwords), config.buckets):
            return None
        if subwords.used_buckets is None:
            return np.arange(subwords.bucket_count, dtype=np.int32)
        return np.asarray(subwords.used_buckets)


@dataclass(frozen=True, kw_only=True)
class CheckpointInitializer:
    """The `Initializer` of a resumed run: it restores `checkpoint`, whose scalar part is `state`."""

    kind: ClassVar[InitializerKind] = "checkpoint"
    checkpoint: Checkpoint
    state: CheckpointState
    trends: ItemTrends | None = None
    stopwords: frozenset[str]
    phrases: PhraseTable | None

    def build_vocabulary(self, corpus: Corpus, config: Config) -> Vocabulary:
        return self.checkpoint.read_vocabulary(corpus)

    def get_trends(self, corpus: Corpus) -> ItemTrends | None:
        return self.trends

    def get_pretrained_state(self, vocabulary: Vocabulary, config: ResolvedConfig) -> PretrainedState:
        state = self.checkpoint.read_pretrained_state(self.state, vocabulary, config)
        return replace(state, frequencies=vocabulary.counts) if self.state.samples_total_counts else state

    def get_initial_state(self, config: ResolvedConfig, setup: TrainingSetup) -> CheckpointState:
        self.checkpoint.validate_progress(self.state, setup.planner.sharding.tokens, config)
        return self.state

    def initialize_model(self, shared: SharedModel, vocabulary: Vocabulary, config: ResolvedConfig) -> None:
        self.checkpoint.restore_arrays(shared.get_model_arrays())


def build_config_and_initializer(settings: dict[str, Any]) -> tuple[Config, Initializer]:
    """Load and validate the model that `init_from` names, if any, and inherit its settings.

    Args:
        settings: The values that the user requested. `init_from` may be a path or an `Embeddings`.

    Returns:
        The config of a new run, and its initializer.
    """
    pretrained = settings.get("init_from")
    if isinstance(pretrained, Embeddings):
        settings = settings | {"init_from": None}
    elif pretrained is not None:
        pretrained = load(make_config(init_from=pretrained).init_from or "")
    config = build_layered_config(settings, pretrained)
    if pretrained is None:
        return config, RandomInitializer(stopwords=read_stopwords(config))
    pretrained.verify()
    _validate_pretrained_model(pretrained, config)
    metadata = pretrained.run_metadata
    return config, PretrainedInitializer(
        pretrained=pretrained,
        stopwords=read_stopwords(config) or (_decode_stopwords(metadata) if metadata else frozenset()),
        phrases=metadata.phrases if metadata else None,
    )


def create_resume_initializer(directory: Path, config: Config) -> Initializer:
    """Return the initializer for the checkpoint in `directory`, or that of a new run of `config` if there is none."""
    if not (checkpoint := Checkpoint(directory / file_names.CHECKPOINT)).path.exists():
        return build_config_and_initializer(msgspec.structs.asdict(config))[1]
    (state := checkpoint.read_state()).validate_settings_unchanged(config)
    metadata = run_reader.read_run_metadata(directory)
    return CheckpointInitializer(
        checkpoint=checkpoint,
        state=state,
        stopwords=_decode_stopwords(metadata),
        phrases=metadata.phrases,
        trends=metadata.trends,
    )


def _decode_stopwords(metadata: RunMetadata) -> frozenset[str]:
    with translate_parse_errors(Path(metadata.directory or "", file_names.STOPWORDS)):
        return decode_json(metadata.attachments.get(file_names.STOPWORDS, b"[]"), frozenset[str])


def _exceeds_int16_range(w_in: np.ndarray, *outputs: np.ndarray | None) -> bool:
    """Return whether training from these matrices can saturate or overflow the kernel's 16-bit operands."""
    matrices = [w_in, *(matrix for matrix in outputs if matrix is not None)]
    norms = [compute_max_norm(matrix) for matrix in matrices]
    max_output_norm = max([MAX_STEP_L1_NORM * norms[0], *norms[1:]])  # The largest output after one step.
    return norms[0] * max_output_norm > MAX_INT16_SCORE or any(
        max(matrix.max(initial=0), -matrix.min(initial=0)) > MAX_INT16_VALUE for matrix in matrices
    )


def _validate_pretrained_model(pretrained: Embeddings, config: Config) -> None:
    name = config.init_from or "init_from"
    if pretrained.dim != config.dim:
        raise InputError(f"{name} has dim {pretrained.dim}, not {config.dim}. Omit --dim.")
    if not compute_max_norm(pretrained.w_in) <= MAX_INIT_FROM_NORM:
        raise InputError(
            f"{name} holds NaN, or a vector longer than {MAX_INIT_FROM_NORM}. Scale its vectors down first."
        )
    if config.init_from and config.out:
        source, target = (os.path.realpath(Path(path).expanduser()) for path in (config.init_from, config.out))
        if source == target:
            raise InputError(f"--out and --init-from are both {target}. Choose another --out to preserve that model.")
