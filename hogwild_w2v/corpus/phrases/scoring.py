"""Scoring and selection of phrase candidates."""

from typing import Any

import numpy as np

from hogwild_w2v.config.schema import Config
from hogwild_w2v.corpus.phrases.counting import CandidateCounts
from hogwild_w2v.errors import InputError

DEFAULT_THRESHOLDS = {"mikolov": 50.0, "npmi": 0.5}  # At gensim's 10, `it_is` and `said_it` are phrases.


def resolve_phrase_threshold(config: Config) -> float:
    """Return `config.phrase_threshold` or its score's default. Raise InputError if it is out of range."""
    threshold = DEFAULT_THRESHOLDS[config.phrase_score] if config.phrase_threshold is None else config.phrase_threshold
    if threshold >= 1 if config.phrase_score == "npmi" else threshold < 0:
        expected = "below 1" if config.phrase_score == "npmi" else "0 or more"
        raise InputError(
            f"With --phrase-score {config.phrase_score}, --phrase-threshold is {expected}, not {threshold:g}."
        )
    return threshold


def compute_mikolov_score(
    first_count: Any, last_count: Any, pair_count: Any, distinct_count: int, min_count: float
) -> Any:
    """Return equation 6 of Mikolov et al. 2013, scaled by `distinct_count` as in gensim. Counts may be arrays."""
    return (pair_count - min_count) / (first_count * last_count) * distinct_count


def compute_npmi_score(first_count: Any, last_count: Any, pair_count: Any, token_count: int) -> Any:
    """Return the normalized PMI (Bouma 2009) in a corpus of `token_count` tokens. Counts may be arrays."""
    probability = np.maximum(pair_count, 1e-9) / token_count
    independent_probability = first_count / token_count * (last_count / token_count)
    return np.log(probability / independent_probability) / -np.log(np.minimum(probability, 1 - 1e-9))


class PhraseScorer:
    """Scores candidates by `config.phrase_score`, from the `counts` of a corpus with `token_count` tokens."""

    def __init__(self, counts: CandidateCounts, config: Config, token_count: int) -> None:
        self._counts, self._config, self._token_count = counts, config, token_count
        self._threshold = resolve_phrase_threshold(config)
        # The maximum count per key prefix is an upper bound that rejects most candidates in one lookup.
        bits = len(counts.keys).bit_length() + 2
        self._shift, self._max_counts = np.uint64(64 - bits), np.zeros(1 << bits, np.float32)
        rounded_up = np.nextafter(counts.counts.astype(np.float32), np.float32(np.inf))
        np.maximum.at(self._max_counts, self._compute_slots(counts.keys), rounded_up)

    def _compute_slots(self, keys: np.ndarray) -> np.ndarray:
        return (keys >> self._shift).view(np.int64)

    def prefilter_candidates(self, keys: np.ndarray, first_ids: np.ndarray, last_ids: np.ndarray) -> np.ndarray:
        """Return a mask of `keys` that includes every phrase and few false positives.

        `first_ids` and `last_ids` are the token ids at the ends of each candidate.
        """
        return ~(
            self._compute_scores(self._max_counts.take(self._compute_slots(keys)), first_ids, last_ids)
            <= self._threshold
        )

    def select_phrases(self, keys: np.ndarray, first_ids: np.ndarray, last_ids: np.ndarray) -> tuple[np.ndarray, ...]:
        """Return the indices, counts and scores of the phrases. The arguments are those of `prefilter_candidates`."""
        table = self._counts
        entries = np.searchsorted(table.keys, keys)
        indices = np.flatnonzero(entries < len(table.keys))
        indices = indices[table.keys[entries[indices]] == keys[indices]]
        counts = table.counts[entries[indices]]
        scores = self._compute_scores(counts, first_ids[indices], last_ids[indices])
        passed = scores > self._threshold
        return indices[passed], counts[passed], scores[passed]

    def _compute_scores(self, counts: np.ndarray, first_ids: np.ndarray, last_ids: np.ndarray) -> np.ndarray:
        pair_counts, first_counts, last_counts = (
            counts.astype(np.float64),
            *(self._counts.word_counts.take(end) for end in (first_ids, last_ids)),
        )
        if self._config.phrase_score == "mikolov":
            min_count = self._config.min_count or 1
            return compute_mikolov_score(first_counts, last_counts, pair_counts, self._counts.distinct_count, min_count)
        return compute_npmi_score(first_counts, last_counts, pair_counts, self._token_count)
