"""Detection of a finished run that learned nothing, from its loss and its most frequent words' vectors."""

import math

import numpy as np

from hogwild_w2v.config.schema import ResolvedConfig
from hogwild_w2v.hogwild.metrics import compute_final_loss, get_initial_loss
from hogwild_w2v.sgns.model import INITIAL_NORM
from hogwild_w2v.sgns.training_state import TrainingState
from hogwild_w2v.training.resolution import get_default_lr
from hogwild_w2v.vectors.search import normalize_rows

MIN_NORM = 1.5 * INITIAL_NORM
MAX_LOSS_RATIO = 1.1  # Final loss / baseline loss. The loss is sampled, and on a hub graph the ratio is near 1.
MAX_MEAN_COSINE = 0.7
_MAX_ROW_COUNT = 10_000  # The rare words of a large vocabulary are undertrained in a good model too.
_MIN_COSINE_ROW_COUNT = 100  # In a smaller vocabulary, all words can have similar contexts.


def find_learning_failure(
    config: ResolvedConfig, state: TrainingState, w_in: np.ndarray, is_random_init: bool
) -> str | None:
    """Check whether a finished run learned nothing.

    Args:
        config: The run's settings.
        state: The run's totals and loss metrics.
        w_in: The trained word vectors, in order of descending frequency.
        is_random_init: False if `init_from` supplied the initial vectors, whose norms and loss are arbitrary.

    Returns:
        The first failed measure with its value and threshold, or None if all checks pass.
    """
    rows = w_in[:_MAX_ROW_COUNT]
    failure = (_check_norm(rows, config.graph) or _check_final_loss(config, state)) if is_random_init else None
    # Nodes around one hub have the same contexts, so their correct vectors are nearly parallel.
    return failure or (None if config.graph else _check_mean_cosine(rows))


def suggest_remedy(config: ResolvedConfig, state: TrainingState) -> str:
    """Choose the setting most likely to have caused a learning failure.

    Args:
        config: The run's settings.
        state: The run's totals.

    Returns:
        A sentence that names the flag to change.
    """
    if (kept_fraction := state.kept / state.tokens) < 0.2:
        return f"Raise --subsample or leave it out: only {kept_fraction:.1%} of the tokens were kept."
    default_lr = get_default_lr(config)
    if not default_lr / 5 <= config.lr <= default_lr * 5:
        return f"{'Raise' if config.lr < default_lr else 'Lower'} --lr from {config.lr:g}, or leave it out."
    return f"Raise --epochs from {config.epochs}, or {'raise --walks' if config.graph else 'use a larger corpus'}."


def _check_norm(rows: np.ndarray, is_graph: bool) -> str | None:
    norms = np.linalg.norm(rows, axis=1)
    # Most nodes can be leaves of a hub, whose vectors correctly stay short under hierarchical softmax.
    statistic, norm = ("maximum", norms.max()) if is_graph else ("median", np.median(norms))
    if norm >= MIN_NORM:
        return None
    return (
        f"the {statistic} vector length is {norm:.3f}, below the threshold of {MIN_NORM:.3f} "
        f"(random initial vectors have {INITIAL_NORM})"
    )


def _check_final_loss(config: ResolvedConfig, state: TrainingState) -> str | None:
    baseline_loss, loss = get_initial_loss(state), compute_final_loss(state)
    if baseline_loss is None or loss is None or len(state.metrics) == 1:  # The first row precedes all updates.
        return None
    if (kind := config.model_kind).has_negatives:
        # The tree's term is what the initial loss has beyond log 2 for each sample.
        tree_loss = baseline_loss - (config.neg + 1) * math.log(2) if kind.has_tree else 0
        # The best constant prediction is 1 / (neg + 1), for positive and negative samples.
        baseline_loss = tree_loss + math.log1p(config.neg) + config.neg * math.log1p(1 / config.neg)
    if loss <= (threshold := MAX_LOSS_RATIO * baseline_loss):
        return None
    return (
        f"the final loss is {loss:.2f}, above the threshold of {threshold:.2f} "
        f"(a model that ignores the context has {baseline_loss:.2f})"
    )


def _check_mean_cosine(rows: np.ndarray) -> str | None:
    row_count, dim = rows.shape
    mean_vector = normalize_rows(rows).mean(axis=0)
    mean_cosine = mean_vector @ mean_vector
    if row_count < _MIN_COSINE_ROW_COUNT or dim <= 2 or mean_cosine <= MAX_MEAN_COSINE:
        return None
    return (
        f"the mean cosine between the {row_count:,} most frequent words is {mean_cosine:.2f}, "
        f"above the threshold of {MAX_MEAN_COSINE}"
    )
