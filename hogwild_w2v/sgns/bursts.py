"""Measures bursts: words that repeat within one step far more often than their frequency predicts.

A random walk that is trapped on an isolated edge or a star fills steps with a few nodes. Each receives the same update
many times at once and diverges, unless its learning rate is limited.
"""

import numpy as np

from hogwild_w2v.config.schema import Config
from hogwild_w2v.corpus.vocabulary import DROPPED_ROW

MIN_SAMPLE_TOKENS = 1 << 18
MAX_SPAN_TOKENS = 80  # A burst is seldom longer than one random walk.


def compute_sample_size(token_count: int, config: Config) -> int:
    """Return how many leading tokens of `token_count` to measure: for a graph `config`, a walk from every node."""
    return max(token_count // config.walks * config.graph, MIN_SAMPLE_TOKENS)


def estimate_mean_repeats(
    token_ids: np.ndarray, token_id_to_row: np.ndarray, vocabulary_size: int, span: int
) -> np.ndarray:
    """Estimate how often each word occurs in a span that contains it.

    Args:
        token_ids: A sample of the corpus.
        token_id_to_row: Each token id's row, or `DROPPED_ROW`.
        vocabulary_size: The number of rows.
        span: The span length, in tokens.

    Returns:
        Each word's count in its span, averaged over its occurrences; at least 1.
    """
    spans = token_ids[: len(token_ids) // span * span].reshape(-1, span)
    occurrences, squared_run_lengths = np.zeros((2, vocabulary_size))
    for chunk in np.array_split(spans, spans.size // MIN_SAMPLE_TOKENS + 1):
        sorted_rows = np.sort(token_id_to_row.take(chunk), axis=1).ravel()
        is_new = np.diff(sorted_rows, prepend=0) != 0
        is_new[::span] = True
        first_indices = np.flatnonzero(is_new)
        run_lengths = np.diff(first_indices, append=len(sorted_rows)) * (
            sorted_rows[first_indices] != DROPPED_ROW
        ).astype(float)
        np.add.at(occurrences, sorted_rows[first_indices], run_lengths)
        np.add.at(squared_run_lengths, sorted_rows[first_indices], run_lengths**2)
    return np.maximum(squared_run_lengths / np.maximum(occurrences, 1), 1)
