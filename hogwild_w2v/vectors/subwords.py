"""Character n-gram vectors, and the word vectors composed from them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from hogwild_w2v.text.ngrams import compute_ngram_buckets, iter_ngram_blocks

_FLOATS_PER_BATCH = 1 << 17
_MAX_INDEXED_BUCKETS = 1 << 24  # buckets


@dataclass(frozen=True, eq=False)
class Subwords:
    """As in fastText, a word's vector is the mean of its n-grams' rows and, for a known word, its word row."""

    ngram_lengths: tuple[int, int]  # of the shortest and the longest n-gram
    bucket_count: int
    used_buckets: np.ndarray | None  # the buckets that have rows, sorted, or None for all. The others count as zero.
    unverified_matrix: np.ndarray  # which may be memory-mapped
    verify_matrix: Callable[[], None] | None = None  # raises if a stored matrix is damaged

    @classmethod
    def create_untrained(cls, ngram_lengths: tuple[int, int], bucket_count: int, dim: int) -> Subwords:
        """Return `bucket_count` zero vectors of length `dim`, for n-grams of `ngram_lengths`."""
        return cls(ngram_lengths, bucket_count, np.zeros(0, np.int32), np.zeros((0, dim), np.float32))

    @property
    def matrix(self) -> np.ndarray:
        """The row of each used bucket."""
        if self.verify_matrix:
            self.verify_matrix()
        return self.unverified_matrix

    @np.errstate(over="ignore", invalid="ignore")  # Callers check the result, since a mapped file may be damaged.
    def compose_vectors(self, words: Sequence[Any], word_rows: np.ndarray | None = None) -> np.ndarray:
        """Return the vectors of `words`: with their `word_rows`, or as out-of-vocabulary words if that is None."""
        sums, counts = self._sum_ngram_rows(words, word_rows)
        if word_rows is not None:
            counts += 1
        sums /= np.maximum(counts, 1)
        return sums

    def recover_word_rows(self, words: Sequence[Any], composed: np.ndarray) -> np.ndarray:
        """Return the word rows from which `compose_vectors` gives the `composed` vectors of `words`."""
        sums, counts = self._sum_ngram_rows(words)
        return np.subtract(composed * (counts + 1), sums, out=sums)

    def list_buckets(self) -> np.ndarray:
        """Return the bucket of each row of `matrix`."""
        is_dense = self.used_buckets is None
        return np.arange(self.bucket_count, dtype=np.int32) if is_dense else np.asarray(self.used_buckets)

    def get_bucket_rows(self, buckets: np.ndarray) -> np.ndarray:
        """Return a copy of the row of each of `buckets`, an array of any shape."""
        if self.used_buckets is None:
            return _gather_rows(self.matrix, buckets)
        if not len(self.used_buckets):
            return np.zeros((*buckets.shape, self.matrix.shape[1]), np.float32)
        indices = (
            self._bucket_to_row[buckets]
            if self.bucket_count <= _MAX_INDEXED_BUCKETS
            else np.searchsorted(self.used_buckets[:-1], buckets)
        )
        rows = _gather_rows(self.matrix, indices)
        rows[self.used_buckets[indices] != buckets] = 0
        return rows

    def hash_shortest_ngrams(self, words: Sequence[Any]) -> np.ndarray:
        """Return the sorted hashes of the shortest n-grams of `words`. Any shared n-gram implies a shared hash."""
        hashes = np.sort(self._hash_min_length_ngrams(words)[1])
        return hashes[np.diff(hashes, prepend=np.int32(-1)) != 0]

    def has_known_ngram(self, words: Sequence[Any], known_hashes: np.ndarray) -> np.ndarray:
        """Return whether each of `words` has an n-gram among the sorted `known_hashes`."""
        starts, hashes = self._hash_min_length_ngrams(words)
        hits = np.searchsorted(known_hashes, hashes, "right") - np.searchsorted(known_hashes, hashes, "left")
        return np.diff(np.concatenate([[0], np.cumsum(hits)])[starts]) > 0

    @cached_property
    def _bucket_to_row(self) -> np.ndarray:
        """The row index of each used bucket. A lookup is several times faster than a binary search."""
        assert self.used_buckets is not None
        indices = np.zeros(self.bucket_count, np.int32)
        indices[self.used_buckets] = np.arange(len(self.used_buckets), dtype=np.int32)
        return indices

    def _hash_min_length_ngrams(self, words: Sequence[Any]) -> tuple[np.ndarray, np.ndarray]:
        min_length, bucket_count = self.ngram_lengths[0], 2**31 - 1  # enough buckets to make collisions rare
        return compute_ngram_buckets(words, (min_length, min_length), bucket_count)

    def _sum_ngram_rows(
        self, words: Sequence[Any], word_rows: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the sum of each word's n-gram rows and any `word_rows`, and the n-gram counts as a column."""
        dim = self.matrix.shape[1]
        sums, counts = np.zeros((len(words), dim), np.float32), np.empty((len(words), 1), np.float32)
        if word_rows is not None:
            sums[:] = word_rows
        step = max(1, _FLOATS_PER_BATCH // dim)
        for block, starts, buckets in iter_ngram_blocks(words, self.ngram_lengths, self.bucket_count):
            counts[block, 0] = sizes = np.diff(starts)
            for size in set(sizes.tolist()) - {0}:  # Words with equally many n-grams are summed as one array.
                group, batch_size = np.flatnonzero(sizes == size), max(1, step // size)
                for first in range(0, len(group), batch_size):
                    batch = group[first : first + batch_size]
                    for start_position in range(0, size, step):
                        indices = np.arange(start_position, min(start_position + step, size))[:, None] + starts[batch]
                        rows = self.get_bucket_rows(buckets[indices])
                        rows[0] += sums[block.start + batch]  # In gensim's order of addition, for equal rounding.
                        sums[block.start + batch] = rows.sum(axis=0)
        return sums, counts


def _gather_rows(matrix: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return `matrix[rows]`, copying each row as one item. That is faster, especially for unaligned floats."""
    items = np.asarray(matrix).view(f"V{matrix.shape[1] * matrix.itemsize}")[:, 0]
    return items[rows][..., None].view(matrix.dtype)
