"""Top-k dot products of many queries with many rows, computed tile by tile on all cores."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from hogwild_w2v.system.host import get_available_cpu_count

_MIN_BATCH_SIZE, _MAX_BATCH_SIZE = 128, 1024  # in a batch
_SCORES_PER_TILE = 1 << 20  # A tile must still be in the CPU cache when it is compared with the thresholds.
_MAX_TILE_ROWS = 4096


class TopKAccumulator:
    """The `count` best rows so far for each of `query_count` queries. Tiles must arrive in row order, for stable ties.

    Only a score above a query's threshold, its k-th best so far, is buffered. Few are, and they are merged in bulk.
    """

    def __init__(self, query_count: int, count: int) -> None:
        self.rows, self.scores = (
            np.zeros((query_count, count), np.intp),
            np.full((query_count, count), -np.inf, np.float32),
        )
        self._thresholds = self.scores[:, -1].copy()
        self._pending: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []
        self._free_capacity = 0

    def add_tile(self, tile: np.ndarray, first_row: int, query_axis: int) -> None:
        """Buffer the scores of `tile` that exceed the thresholds.

        Its queries lie along `query_axis`, and its other axis starts at the matrix row `first_row`.
        """
        if first_row == 0:
            self._estimate_thresholds(tile if query_axis else tile.T)
        # With a larger ufunc buffer, NumPy first copies a threshold for every score.
        previous_buffer_size = np.setbufsize(_MIN_BATCH_SIZE)
        flat_indices = np.flatnonzero(tile > np.expand_dims(self._thresholds, 1 - query_axis))
        np.setbufsize(previous_buffer_size)
        coordinates = np.divmod(flat_indices, tile.shape[1])
        self._pending.append(
            (coordinates[query_axis], coordinates[1 - query_axis] + first_row, tile.take(flat_indices))
        )
        self._free_capacity -= len(flat_indices)
        if self._free_capacity < 0:
            self.merge()

    def merge(self) -> None:
        """Merge the buffered scores into `rows` and `scores`, and update the thresholds."""
        query_count, count = self.rows.shape
        current = (np.arange(query_count).repeat(count), self.rows, self.scores)
        query_indices, rows, scores = (
            np.concatenate(parts, axis=None) for parts in zip(current, *self._pending, strict=True)
        )
        order = np.lexsort((*_compute_descending_keys(scores), query_indices.astype(np.int16)))
        top_indices = order[np.searchsorted(query_indices[order], np.arange(query_count))[:, None] + np.arange(count)]
        self.rows, self.scores = rows[top_indices], scores[top_indices]
        self._thresholds, self._pending, self._free_capacity = self.scores[:, -1].copy(), [], self.rows.size

    def _estimate_thresholds(self, tile: np.ndarray) -> None:
        """Set each threshold just below the k-th largest maximum of 2k row groups, which the top k all reach."""
        query_count, count = self.rows.shape
        if size := len(tile) // (groups := 2 * count):
            group_maxima = tile[: size * groups].reshape(groups, size, query_count).max(axis=1)
            self._thresholds = np.nextafter(np.partition(group_maxima, -count, axis=0)[-count], np.float32(-np.inf))


def _compute_descending_keys(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the low and high 16 bits of integer keys that sort `scores` descending. 16-bit keys get radix sort."""
    bits = (0 - scores).view(np.int32)  # Unlike negating, this leaves no -0.
    bits ^= (bits >> 31) & 0x7FFFFFFF
    return bits.astype(np.uint16), (bits >> 16).astype(np.int16)


def compute_top_k(
    queries: np.ndarray, matrix: np.ndarray, scales: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return, for each of `queries`, the indices and scores of its `count` best rows of `matrix * scales`."""
    batches = _split_into_batches(queries, get_available_cpu_count())
    step = min(_SCORES_PER_TILE // len(batches[0]), _MAX_TILE_ROWS)

    def scan_matrix(batch: np.ndarray) -> TopKAccumulator:
        top_k = TopKAccumulator(len(batch), count)
        for start in range(0, len(matrix), step):
            top_k.add_tile(batch @ (matrix[start : start + step] * scales[start : start + step]).T, start, 0)
        top_k.merge()
        return top_k

    with _open_parallel_map(len(batches)) as parallel_map:
        return _concatenate_results(list(parallel_map(scan_matrix, batches)))


def compute_pairwise_top_k(matrix: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return `compute_top_k` of `matrix` with itself. Dot products are symmetric, so one tile serves two batches."""
    batches = _split_into_batches(matrix, 4 * get_available_cpu_count())
    top_k, size, last = [TopKAccumulator(len(batch), count) for batch in batches], len(batches[0]), len(batches) - 1

    def process_tile(first: int, second: int) -> None:
        tile = batches[first] @ batches[second].T
        top_k[first].add_tile(tile, second * size, 0)
        if first != second:
            top_k[second].add_tile(tile, first * size, 1)

    with _open_parallel_map(len(batches)) as parallel_map:
        # Pairs with the same sum share no batch, so they need no lock, and each batch receives its tiles in row order.
        for index_sum in range(2 * last + 1):
            first_indices = range(max(index_sum - last, 0), index_sum // 2 + 1)
            list(parallel_map(process_tile, first_indices, [index_sum - first for first in first_indices]))
        list(parallel_map(TopKAccumulator.merge, top_k))
    return _concatenate_results(top_k)


def _split_into_batches(queries: np.ndarray, target_batch_count: int) -> list[np.ndarray]:
    size = min(max(-(-len(queries) // target_batch_count), _MIN_BATCH_SIZE), _MAX_BATCH_SIZE)
    return np.split(queries, range(size, len(queries), size))


def _concatenate_results(batches: list[TopKAccumulator]) -> tuple[np.ndarray, np.ndarray]:
    return np.concatenate([batch.rows for batch in batches]), np.concatenate([batch.scores for batch in batches])


@contextmanager
def _open_parallel_map(job_count: int) -> Iterator[Callable[..., Iterator[Any]]]:
    """Yield a thread-pool `map`. BLAS's own threads would parallelize only the products, and idle during selection."""
    if job_count == 1:
        yield map
        return
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(get_available_cpu_count()) as pool:
        yield pool.map
