"""Subword training at the cost of plain word training.

A word's vector is the mean of its word row and its n-grams' rows. The engine ignores this and trains W_in as usual.
Between rounds, each word's delta is applied to those rows, and W_in is recomputed from them.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from hogwild_w2v.sgns.damping import compute_damping_factors
from hogwild_w2v.sgns.row_sums import RowSumFunction
from hogwild_w2v.system.host import check_available_memory
from hogwild_w2v.text.ngrams import compute_ngram_buckets

SUBWORD_STATE_KEYS = ("own", "anchor", "ngrams")  # the arrays that change, besides W_in
NGRAM_GAIN = 0.45  # of the damped sum. An n-gram serves many words, so it gains from averaging over more rounds.
MIN_ROUNDS, MAX_ROUNDS = 8, 100
_TOKENS_PER_LINK = 3  # tokens that a round trains for each n-gram of a word, so that merging costs less than training
_BLOCK_FLOATS = 1 << 16
_BYTES_PER_LINK = 40  # while the index is built


@dataclass(frozen=True)
class NgramIndex:
    """The links from words to n-grams and back. An n-gram is identified by its row index."""

    buckets: np.ndarray  # each row's hash bucket, ascending
    arrays: dict[str, np.ndarray]  # for `SubwordMerger`

    @classmethod
    def from_words(
        cls,
        words: list[Any],
        lengths: tuple[int, int],
        buckets: int,
        pretrained_buckets: np.ndarray | None,
        counts: tuple[np.ndarray, np.ndarray] | None,
    ) -> NgramIndex:
        """Index the character n-grams of a vocabulary.

        Args:
            words: The vocabulary.
            lengths: The minimum and maximum n-gram length.
            buckets: The number of hash buckets.
            pretrained_buckets: Buckets that must have a row even if no word uses them.
            counts: When fine-tuning, the words' counts in this corpus, and including the pretrained counts.

        Returns:
            The index.
        """
        sizes = np.fromiter(map(len, words), np.int64, len(words)) + 2  # with the brackets
        max_link_count = sum(
            int(np.maximum(sizes + 1 - length, 0).sum()) for length in range(lengths[0], lengths[1] + 1)
        )
        check_available_memory(
            _BYTES_PER_LINK * max_link_count,
            f"An index of {max_link_count:,} n-grams",
            "Narrow --subwords or raise --min-count.",
        )
        word_starts, word_ngrams = compute_ngram_buckets(words, lengths, buckets)
        # One sort of bucket and position together is several times as fast as `argsort`.
        links = word_ngrams.astype(np.int64) << 32
        links |= np.arange(len(word_ngrams))
        links.sort()
        sorted_buckets, positions = (links >> 32).astype(np.int32), links & 0xFFFFFFFF
        first_indices = np.flatnonzero(np.diff(sorted_buckets, prepend=np.int32(-1)))
        used_buckets = (
            sorted_buckets[first_indices]
            if pretrained_buckets is None
            else np.union1d(sorted_buckets[first_indices], pretrained_buckets).astype(np.int32)
        )
        ngram_starts = np.append(
            first_indices if pretrained_buckets is None else np.searchsorted(sorted_buckets, used_buckets),
            len(word_ngrams),
        )
        word_ngrams[positions] = np.arange(len(used_buckets), dtype=np.int32).repeat(np.diff(ngram_starts))
        ngram_words = np.arange(len(words), dtype=np.int32).repeat(np.diff(word_starts))[positions]
        gains = np.full(len(used_buckets), NGRAM_GAIN, np.float32)
        if counts:  # Scale a pretrained n-gram's update by the new corpus's fraction of its count.
            new_counts, total_counts = (_sum_segments(word_counts[ngram_words], ngram_starts) for word_counts in counts)
            gains *= new_counts / np.maximum(total_counts, 1)
        links_by_name = {"word_starts": word_starts, "word_ngrams": word_ngrams}
        return cls(
            used_buckets, links_by_name | {"ngram_starts": ngram_starts, "ngram_words": ngram_words, "gains": gains}
        )

    def compute_round_count(self, token_count: int) -> int:
        """Return the number of merge rounds for a run of `token_count` tokens over all epochs."""
        return int(
            np.clip(token_count / (_TOKENS_PER_LINK * len(self.arrays["word_ngrams"]) + 1), MIN_ROUNDS, MAX_ROUNDS)
        )

    def get_state_shapes(self, stride: int) -> dict[str, tuple[int, ...]]:
        """Return the shape of each mutable array by key, for rows of `stride` floats."""
        words = len(self.arrays["word_starts"]) - 1
        return {
            "own": (words, stride),
            "anchor": (words, stride),
            "ngrams": (len(self.buckets), stride),
            "squares": (words,),
        }


class SubwordMerger:
    """Runs one worker's blocks of each phase between rounds. All workers must finish a phase before the next."""

    INIT_PHASES = ("derive_word_rows",)
    MERGE_PHASES = ("compute_word_deltas", "update_ngrams", "compose_vectors")

    def __init__(
        self,
        w_in: np.ndarray,
        arrays: dict[str, np.ndarray],
        row_sums: RowSumFunction,
        worker_index: int,
        worker_count: int,
    ) -> None:
        self.w_in, self.arrays, self.row_sums, self.worker_index, self.worker_count = (
            w_in,
            arrays,
            row_sums,
            worker_index,
            worker_count,
        )
        self.word_rows, self.round_start_w_in, self.ngrams = (arrays[name] for name in SUBWORD_STATE_KEYS)

    def derive_word_rows(self) -> None:
        """Set `word_rows` so that composing reproduces the current W_in."""
        for words, sums, component_counts in self._iterate_ngram_sums():
            self.round_start_w_in[words] = self.w_in[words]
            self.word_rows[words] = self.w_in[words] * component_counts - sums

    def compute_word_deltas(self) -> None:
        """Add each word's delta to `word_rows`, and keep it in `round_start_w_in` until `compose_vectors`."""
        for words, _ in self._iterate_blocks(self.arrays["word_starts"]):
            deltas = np.subtract(self.w_in[words], self.round_start_w_in[words], out=self.round_start_w_in[words])
            self.arrays["squares"][words] = np.einsum("rd,rd->r", deltas, deltas)
            self.word_rows[words] += deltas

    def update_ngrams(self) -> None:
        """Add to each n-gram's row the damped sum of its words' deltas, times its gain."""
        members = self.arrays["ngram_words"]
        for ngrams, starts in self._iterate_blocks(self.arrays["ngram_starts"]):
            sums = self.row_sums(self.round_start_w_in, starts, members)
            squares = _sum_segments(self.arrays["squares"][members[starts[0] : starts[-1]]], starts - starts[0])
            sums *= (compute_damping_factors(sums, squares) * self.arrays["gains"][ngrams]).astype(np.float32)[:, None]
            self.ngrams[ngrams] += sums

    def compose_vectors(self) -> None:
        """Set W_in and `round_start_w_in` to the mean of each word's row and its n-grams' rows."""
        for words, sums, component_counts in self._iterate_ngram_sums():
            sums += self.word_rows[words]
            sums *= 1 / component_counts
            self.w_in[words] = self.round_start_w_in[words] = sums

    def _iterate_ngram_sums(self) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
        """Yield (word slice, summed n-gram rows, column of component counts) for this worker's blocks."""
        for words, starts in self._iterate_blocks(self.arrays["word_starts"]):
            sums = self.row_sums(self.ngrams, starts, self.arrays["word_ngrams"])
            yield words, sums, np.diff(starts).astype(np.float32)[:, None] + 1

    def _iterate_blocks(self, starts: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
        """Yield (segment slice, its part of `starts`) for this worker's blocks."""
        step = max(1, _BLOCK_FLOATS // self.w_in.shape[1])
        for first in range(self.worker_index * step, len(starts) - 1, self.worker_count * step):
            yield slice(first, min(first + step, len(starts) - 1)), starts[first : first + step + 1]


def _sum_segments(values: np.ndarray, starts: np.ndarray) -> np.ndarray:
    return np.bincount(np.arange(len(starts) - 1).repeat(np.diff(starts)), values, len(starts) - 1)
