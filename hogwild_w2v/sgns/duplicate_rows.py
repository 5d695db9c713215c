"""Sums the deltas of a step's duplicate rows in NumPy, where `np.add.at` would be 20 times slower."""

from functools import cache

import numpy as np

from hogwild_w2v.sgns.tiles import get_ones_vector


class DuplicateRowIndex:
    """Groups the equal values of `entries`, which are row indices below `row_count`."""

    def __init__(self, entries: np.ndarray, row_count: int) -> None:
        count, index_bits = len(entries), len(entries).bit_length()
        keys: np.ndarray = entries.astype(
            np.uint32 if row_count << index_bits < 1 << 32 else np.uint64
        )  # quicker to sort
        keys <<= index_bits
        keys |= np.arange(count, dtype=keys.dtype)
        keys.sort()
        indices, rows = np.full(count + 1, count), keys >> index_bits
        np.bitwise_and(keys, (1 << index_bits) - 1, out=indices[:count], casting="unsafe")
        boundaries = np.concatenate([[True], rows[1:] != rows[:-1], [True]]).nonzero()[0]
        # With the most repeated first, the rows that have an n-th entry are a prefix.
        ranks = _get_negative_log2_table(index_bits).take(boundaries[1:] - boundaries[:-1])
        order = ranks.argsort(kind="stable")
        starts, stops = boundaries.take(order), boundaries[1:].take(order)
        self.unique_rows = rows.take(starts).astype(np.intp)  # without duplicates
        self._sorted_indices, self._boundaries, self._order = indices[:count], boundaries[:-1], order

        # Each layer doubles the entries summed for the leading rows. Missing entries index the padding row.
        self._first_indices, self._layers = indices.take(starts), []
        sizes = ranks.searchsorted(np.arange(0, ranks[order[0]], -1, dtype=np.int8), sorter=order)
        for layer, size in enumerate(sizes.tolist()):
            entry = starts[:size] + np.arange(1 << layer, 2 << layer)[:, None]
            self._layers.append(indices.take(np.where(entry < stops[:size], entry, count)))

    def sum_scalars(self, values: np.ndarray) -> np.ndarray:
        """Return the sum of `values`, one per entry, for each of `unique_rows`."""
        return np.add.reduceat(values.take(self._sorted_indices), self._boundaries).take(self._order)

    def sum_vectors(self, vectors: np.ndarray, buffer: np.ndarray) -> np.ndarray:
        """Return the sum of `vectors` for each of `unique_rows`, as a view of the start of `buffer`.

        `vectors` has one row per entry, followed by a padding row that is overwritten with zeros.
        """
        vectors[len(self._sorted_indices)] = 0
        totals = vectors.take(self._first_indices, axis=0, out=buffer[: len(self.unique_rows)], mode="clip")
        for layer in self._layers:
            (depth, size), addends = layer.shape, vectors.take(layer, axis=0, mode="clip")
            totals[:size] += (
                addends[0] if depth == 1 else (get_ones_vector(depth) @ addends.reshape(depth, -1)).reshape(size, -1)
            )
        return totals


@cache
def _get_negative_log2_table(index_bits: int) -> np.ndarray:
    """Return -ceil(log2(n)) for each n up to 2 ** `index_bits`."""
    return -np.frexp(np.arange(-1, 1 << index_bits))[1].astype(np.int8)
