"""One call of `Word2Vec.train`, as a training session that starts from the model's current matrices."""

import logging
from collections.abc import Callable
from typing import ClassVar

import numpy as np

from hogwild_w2v.compat.keyed_vectors import KeyedVectors
from hogwild_w2v.config.schema import Config, ResolvedConfig, make_config
from hogwild_w2v.corpus.corpus_store import Corpus
from hogwild_w2v.corpus.vocabulary import DROPPED_ROW, Vocabulary, compute_row_counts
from hogwild_w2v.errors import InputError, NoTrainingPairsError, UnsupportedFeatureError
from hogwild_w2v.hogwild.shared_model import SharedModel
from hogwild_w2v.sgns import rates
from hogwild_w2v.sgns.training_setup import PretrainedState, TrainingSetup
from hogwild_w2v.sgns.training_state import TrainingState
from hogwild_w2v.storage.checkpoint import CheckpointState
from hogwild_w2v.storage.file_names import METRIC_COLUMNS
from hogwild_w2v.training.initializers import InitializerKind, create_initial_state
from hogwild_w2v.training.resolution import resolve_worker_count
from hogwild_w2v.training.session import TrainingSession
from hogwild_w2v.vectors import Embeddings

log = logging.getLogger(__name__)

_TOKENS_COLUMN, _LOSS_COLUMN = map(METRIC_COLUMNS.index, ("tokens", "loss"))


class KeyedVectorsInitializer:
    """The `Initializer` for `wv`. Unlike `init_from`, it adds no words, moves no rows and limits no learning rates."""

    kind: ClassVar[InitializerKind] = "pretrained"
    stopwords: frozenset[str] = frozenset()
    phrases = None

    def __init__(self, wv: KeyedVectors) -> None:
        self.wv = wv
        # The session's calls set the rest.
        self.training_state = TrainingState([])
        self._targets_per_kept_token = 1.0
        self._shared: SharedModel

    def build_vocabulary(self, corpus: Corpus, config: Config) -> Vocabulary:
        key_to_index = self.wv.key_to_index
        rows = np.array([key_to_index.get(word, DROPPED_ROW) for word in corpus.words], np.int32)
        if (rows == DROPPED_ROW).all() or corpus.max_line_length == 1:
            raise NoTrainingPairsError
        corpus_counts = compute_row_counts(corpus, rows, len(self.wv))
        return Vocabulary(self.wv.words, self.wv.expandos["count"], rows, corpus_counts)

    def get_trends(self, corpus: Corpus) -> None:
        return None

    def get_pretrained_state(self, vocabulary: Vocabulary, config: ResolvedConfig) -> PretrainedState:
        buckets = self.wv.subwords.list_buckets() if config.subwords and self.wv.subwords else None
        return PretrainedState(
            buckets=buckets, build_tree=lambda _: np.asarray(self.wv.tree), frequencies=vocabulary.counts
        )

    def get_initial_state(self, config: ResolvedConfig, setup: TrainingSetup) -> CheckpointState:
        state = create_initial_state(config, setup, self.kind)
        self.training_state = state.training_state
        _, self._targets_per_kept_token = rates.get_token_weights(setup.context_weight, setup.planner.recipe)
        return state

    def initialize_model(self, shared: SharedModel, vocabulary: Vocabulary, config: ResolvedConfig) -> None:
        self._shared = shared
        self.copy_weights_to_model()
        if (ngram_index := shared.setup.ngram_index) and (subwords := self.wv.subwords):
            ngram_rows = np.searchsorted(ngram_index.buckets, subwords.list_buckets())
            np.asarray(shared.get_model_arrays().ngrams)[ngram_rows] = subwords.matrix
        shared.initialize_subword_state()

    def copy_weights_to_model(self) -> None:
        """Copy the current matrices of `wv` to the shared model, and freeze the rows whose `vectors_lockf` is 0."""
        model, lock_factors = self._shared.model, np.asarray(self.wv.vectors_lockf)
        word_count = model.vocabulary_size
        pairs = (model.w_in, self.wv.w_in), (model.w_out, self.wv.w_out), (model.w_nodes, self.wv.w_nodes)
        if any(np.asarray(target).shape != np.asarray(source).shape for target, source in pairs):
            raise InputError(f"The model's matrices no longer fit its {word_count:,} words and its vector_size.")
        if not np.isin(lock_factors, (0, 1)).all() or lock_factors.shape not in ((1,), (word_count,)):
            raise UnsupportedFeatureError(
                "vectors_lockf must hold a 0 or a 1 for each word. Other values are not supported."
            )
        for target, source in pairs:
            if target is not None:
                target[:] = source
        model.ceilings[:word_count] = self._shared.setup.max_learning_rates[:word_count] * lock_factors

    def estimate_total_loss(self) -> float:
        """Return the loss summed over all targets so far, as gensim defines it, from the sampled mean losses."""
        state = self.training_state
        if not state.metrics:
            return 0.0
        metrics = np.array(state.metrics)
        interval_tokens = np.diff(metrics[:-1, _TOKENS_COLUMN], prepend=0, append=state.tokens)
        weighted_loss = float(interval_tokens @ metrics[:, _LOSS_COLUMN])
        return weighted_loss * state.kept / state.tokens * self._targets_per_kept_token


def train_in_place(
    wv: KeyedVectors,
    corpus: Corpus,
    config: Config,
    session: TrainingSession,
    on_epoch_end: Callable[[int, float], None],
    report_every_epoch: bool,
) -> int:
    """Train `wv` further, and replace its matrices.

    Args:
        wv: The model's vectors.
        corpus: The corpus that is attached to `session`.
        config: The settings, with `epochs` and `workers` set. `workers` is an upper bound.
        session: An entered session.
        on_epoch_end: Called with the epoch's number and the loss summed since the previous call.
        report_every_epoch: If False, `on_epoch_end` is called only after the last epoch.

    Returns:
        The number of tokens that were trained on, after subsampling.
    """
    epoch_count, max_worker_count = config.epochs or 1, config.workers or 1
    initializer, reported_loss = KeyedVectorsInitializer(wv), 0.0
    default_worker_count = resolve_worker_count(make_config(config, workers=None), corpus.token_count * epoch_count)

    def publish_epoch(epoch: int, trained: Embeddings) -> None:
        nonlocal reported_loss
        wv.replace_matrices(trained.w_in, trained.w_out)
        wv.run_metadata, wv.subwords, wv.w_nodes = trained.run_metadata, trained.subwords, trained.w_nodes
        previous_loss, reported_loss = reported_loss, initializer.estimate_total_loss()
        on_epoch_end(epoch, reported_loss - previous_loss)

    def publish_intermediate_epoch(epoch: int, trained: Embeddings) -> None:
        if epoch != epoch_count:
            publish_epoch(epoch, trained)
            initializer.copy_weights_to_model()  # A callback may have edited the vectors.

    session.config = make_config(config, workers=min(max_worker_count, default_worker_count))
    session.initializer = initializer
    session.on_epoch = publish_intermediate_epoch if report_every_epoch else None
    try:
        trained = session.train()
    except NoTrainingPairsError:  # Not an error in a script that trains on a sequence of small batches.
        log.warning("Nothing was trained: no sentence kept two words of the vocabulary. On little text, try sample=0.")
        for epoch in range(1 if report_every_epoch else epoch_count, epoch_count + 1):
            on_epoch_end(epoch, 0.0)
        return 0
    publish_epoch(epoch_count, trained)
    return initializer.training_state.kept
