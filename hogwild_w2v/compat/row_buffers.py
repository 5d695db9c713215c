"""Appending rows to arrays in amortized constant time."""

from typing import Any

import numpy as np


class RowBuffers:
    """Named buffers with spare capacity. The arrays that callers hold are views of their first rows."""

    def __init__(self) -> None:
        self._buffers_and_views: dict[str, tuple[np.ndarray, np.ndarray]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), ()  # A copied view no longer shares its buffer's memory.

    def append_rows(self, name: str, array: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Return `array` followed by `rows`. `array` is not copied if it is the last result for `name`, and fits."""
        buffer, view = self._buffers_and_views.get(name, (array, None))
        row_count = len(array) + len(rows)
        if array is not view or row_count > len(buffer):
            buffer = np.empty((max(row_count, len(array) * 3 // 2), *array.shape[1:]), array.dtype)
            buffer[: len(array)] = array
        view = buffer[:row_count]
        view[len(array) :] = rows
        self._buffers_and_views[name] = buffer, view
        return view
