"""Subsampling of frequent tokens, and negative sampling."""

from dataclasses import dataclass

import numpy as np

_DRAW_RANGE = 2**32  # Every random choice compares one 32-bit draw with a threshold.


def compute_keep_probabilities(counts: np.ndarray, threshold: float, rule: str) -> np.ndarray:
    """Return the probability of keeping a token of each word, from the words' `counts`.

    With frequency f and `threshold` t, it is sqrt(t/f) + t/f if `rule` is "word2vec", and otherwise sqrt(t/f); at most
    1. A threshold of 0 keeps every token.
    """
    if threshold == 0:
        return np.ones(len(counts))
    ratio = threshold * counts.sum() / np.maximum(counts, 1)
    return np.minimum(np.sqrt(ratio) + (ratio if rule == "word2vec" else 0), 1)


def compute_noise_probabilities(counts: np.ndarray, exponent: float) -> np.ndarray:
    """Return `counts` ** `exponent`, normalized. A word with count 0 has probability 0."""
    weights = np.where(counts > 0, np.maximum(counts, 1) ** float(exponent), 0)
    return weights / weights.sum()


def compute_thresholds(probabilities: np.ndarray) -> np.ndarray:
    """Return uint32 thresholds that a uniform 32-bit draw is below with these `probabilities`."""
    return np.clip(np.ceil(probabilities * _DRAW_RANGE), 0, _DRAW_RANGE - 1).astype(np.uint32)


def build_alias_table(probabilities: np.ndarray) -> np.ndarray:
    """Return Walker's alias table for `probabilities` as [words, (threshold, alias)], without a loop over words.

    Each word has a bucket of size 1/words. The deficits of the underfull buckets and the surpluses of the others are
    accumulated. A deficit's alias is the word whose surplus covers its start. If that exceeds the surplus, the next
    overfull word covers the difference.
    """
    scaled = probabilities * len(probabilities)
    is_overfull = scaled >= min(1, scaled.max())
    underfull, overfull = np.flatnonzero(~is_overfull), np.flatnonzero(is_overfull)
    deficits = np.concatenate([[0], np.cumsum(1 - scaled[underfull])])
    surpluses = np.cumsum(scaled[overfull] - 1)
    alias = np.empty(len(scaled), np.uint32)
    alias[underfull] = overfull[np.minimum(np.searchsorted(surpluses, deficits[:-1], "right"), len(overfull) - 1)]
    alias[overfull] = np.append(overfull[1:], overfull[-1])
    scaled[overfull] = 1 - (deficits[np.minimum(np.searchsorted(deficits, surpluses), len(underfull))] - surpluses)
    return np.column_stack([compute_thresholds(scaled), alias])


@dataclass(frozen=True)
class SamplingTables:
    """The lookup tables for subsampling and negative sampling."""

    token_id_to_row: np.ndarray  # int32 [token ids]: each token id's row in the matrices
    keep_thresholds: np.ndarray  # uint32 [token ids]: 0 for a token id outside the vocabulary
    alias_table: np.ndarray  # uint32 [words, 2]

    def subsample(self, token_ids: np.ndarray, bit_generator: np.random.BitGenerator) -> np.ndarray:
        """Return the positions in `token_ids` that are kept, using `bit_generator`."""
        draws = bit_generator.random_raw((len(token_ids) + 1) // 2).view(np.uint32)[: len(token_ids)]
        return np.flatnonzero(draws < self.keep_thresholds.take(token_ids, mode="clip"))

    def sample_negatives(self, count: int, bit_generator: np.random.BitGenerator) -> np.ndarray:
        """Return `count` int32 rows drawn from the noise distribution with `bit_generator`."""
        draws = bit_generator.random_raw(count)
        threshold_draws = draws.astype(np.uint32)
        draws >>= np.uint64(32)
        draws *= np.uint64(len(self.alias_table))
        draws >>= np.uint64(32)
        entries = self.alias_table.take(draws.view(np.int64), axis=0, mode="clip")
        buckets = draws.astype(np.uint32)
        # Arithmetic, because np.where would mispredict every other branch.
        return (buckets + (entries[:, 1] - buckets) * (threshold_draws >= entries[:, 0])).view(np.int32)
