"""Segmented sums of matrix rows: the innermost loop of subword training."""

from collections.abc import Callable

import numpy as np

# The signature of `sum_row_segments`.
type RowSumFunction = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]

_MAX_VECTORIZED_MEMBERS = 32  # More members than this are summed segment by segment.
_BLOCK_ROWS = 4096


def sum_row_segments(matrix: np.ndarray, starts: np.ndarray, members: np.ndarray) -> np.ndarray:
    """Sum segments of the rows of a matrix.

    Segments are sorted by descending size, so those with an n-th member form a prefix and add it in one operation.

    Args:
        matrix: float32 [rows, stride].
        starts: [segments + 1]: offsets into `members`.
        members: Row indices in `matrix`.

    Returns:
        An array whose row i is the sum of matrix[members[starts[i] : starts[i + 1]]].
    """
    order = np.argsort(-np.diff(starts), kind="stable")
    first_indices, sizes = starts[order], np.diff(starts)[order]
    sums = np.zeros((len(order), matrix.shape[1]), np.float32)
    for member_index, count in enumerate(
        np.searchsorted(-sizes, -np.arange(min(sizes[0], _MAX_VECTORIZED_MEMBERS))).tolist()
    ):
        sums[:count] += matrix.take(members.take(first_indices[:count] + member_index), axis=0, mode="clip")
    for segment in range(np.count_nonzero(sizes > _MAX_VECTORIZED_MEMBERS)):
        remaining_members = members[
            first_indices[segment] + _MAX_VECTORIZED_MEMBERS : first_indices[segment] + sizes[segment]
        ]
        for start in range(0, len(remaining_members), _BLOCK_ROWS):
            sums[segment] += matrix.take(remaining_members[start : start + _BLOCK_ROWS], axis=0, mode="clip").sum(
                axis=0
            )
    return sums.take(np.argsort(order), axis=0)
