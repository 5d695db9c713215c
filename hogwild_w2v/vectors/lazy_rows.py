"""A matrix whose rows are computed on demand."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

_ROWS_PER_BLOCK = 1 << 12
_THREAD_COUNT = 4


class LazyMatrix:
    """A matrix of `shape` backed by the file `path`. `compute_rows` maps row indices to rows. A prefix is cached."""

    def __init__(self, shape: tuple[int, int], compute_rows: Callable[[np.ndarray], np.ndarray], path: Path) -> None:
        self.shape, self.path, self._compute_rows = shape, path, compute_rows
        self._cached_prefix = np.empty((0, shape[1]), np.float32)

    def get_first_rows(self, row_count: int) -> np.ndarray:
        """Return the first `row_count` rows, computing and caching those that are missing."""
        if row_count > len(cached_rows := self._cached_prefix):
            from hogwild_w2v.system.thread_pool import map_with_prefetch

            rows = np.empty((row_count, self.shape[1]), np.float32)
            rows[: len(cached_rows)] = cached_rows
            starts = range(len(cached_rows), row_count, _ROWS_PER_BLOCK)
            blocks = (np.arange(start, min(start + _ROWS_PER_BLOCK, row_count)) for start in starts)
            for start, block_rows in zip(
                starts, map_with_prefetch(self._compute_rows, blocks, _THREAD_COUNT), strict=True
            ):
                rows[start : start + len(block_rows)] = block_rows
            self._cached_prefix = cached_rows = rows
        return cached_rows[:row_count]

    def __getitem__(self, rows: Any) -> np.ndarray:
        rows = np.asarray(rows, np.intp)
        return self._cached_prefix[rows] if (rows < len(self._cached_prefix)).all() else self._compute_rows(rows)
