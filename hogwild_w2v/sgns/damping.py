"""Merges deltas that were computed independently for the same row."""

import numpy as np


def compute_damping_factors(sums: np.ndarray, summed_squares: np.ndarray) -> np.ndarray:
    """Compute factors that keep the sum of orthogonal deltas, and shrink that of equal deltas to their mean.

    Args:
        sums: [rows, dim]: each row's summed deltas.
        summed_squares: [rows]: the sum of those deltas' squared norms.

    Returns:
        The factor in [0, 1] for each row of `sums`.
    """
    return np.minimum(summed_squares / np.maximum(np.einsum("rd,rd->r", sums, sums), 1e-30), 1)
