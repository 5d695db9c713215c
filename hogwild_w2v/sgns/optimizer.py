"""The per-row learning rate factors, which multiply the one global schedule. docs/algorithm.md explains them."""

import numpy as np

from hogwild_w2v.config.schema import ResolvedConfig
from hogwild_w2v.sgns.tree import TreePaths

_UNIT_FACTOR_UPDATES = 13_000  # A row with this many updates has the factor 1.
_EXPONENT = 0.35
_MAX_UNDAMPED_EPOCHS = 5  # Further epochs repeat the same gradients, so they lower the rate twice as fast.
_MIN_FACTOR, _MAX_FACTOR = 0.5, 16
_MATRIX_SCALES = {"skipgram": (1.0, 0.3), "cbow": (0.5, 0.75)}  # of W_in and W_out
_SUBWORD_SCALE = 0.7  # The default `lr` with subwords is already high.


def compute_rate_factors(config: ResolvedConfig, kept_counts: np.ndarray, paths: TreePaths | None) -> np.ndarray:
    """Compute the constant by which each row's scheduled learning rate is multiplied.

    Args:
        config: The resolved settings.
        kept_counts: Each word's expected tokens in one epoch, after subsampling.
        paths: The tree, if the rows of W_out are its nodes.

    Returns:
        float32 factors for the rows of W_in and then of W_out. With `optimizer` sgd, all are 1.
    """
    word_count = len(kept_counts)
    row_counts = np.concatenate([kept_counts, paths.sum_by_node(kept_counts) if paths else kept_counts])
    if config.optimizer == "sgd":
        return np.ones(len(row_counts), np.float32)
    update_counts = row_counts * config.epochs * max(config.epochs / _MAX_UNDAMPED_EPOCHS, 1)
    factors = np.clip((_UNIT_FACTOR_UPDATES / np.maximum(update_counts, 1)) ** _EXPONENT, _MIN_FACTOR, _MAX_FACTOR)
    # N-grams and tree nodes already share updates between rare and frequent words, so they take half the exponent.
    if config.subwords:
        return _SUBWORD_SCALE * np.sqrt(factors, dtype=np.float32)
    input_scale, output_scale = _MATRIX_SCALES[config.architecture]
    output_factors = np.sqrt(factors[word_count:]) if paths else output_scale * factors[word_count:]
    return np.concatenate([input_scale * factors[:word_count], output_factors], dtype=np.float32)
