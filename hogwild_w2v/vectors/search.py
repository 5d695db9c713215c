"""Normalization, top-k selection and exact nearest-neighbour search on arrays."""

import numpy as np


def compute_inverse_norms(rows: np.ndarray) -> np.ndarray:
    """Return 1 / norm for each of `rows`, and 0 for a zero vector, whose cosine with any vector is then 0."""
    norms = np.sqrt(np.einsum("...d,...d->...", rows, rows))
    return np.divide(1, norms, out=np.zeros_like(norms), where=norms > 0)


def normalize_rows(rows: np.ndarray) -> np.ndarray:
    """Return `rows` scaled to unit length. A zero row stays zero."""
    return rows * compute_inverse_norms(rows)[..., None]


def select_top_k(scores: np.ndarray, count: int) -> np.ndarray:
    """Return the indices of the `count` highest `scores`, in descending order. Ties keep their order."""
    # The count-th best of any subset is a threshold that the top scores all reach, and few others do.
    sample = scores[:: max(1, len(scores) // (500 * count))]
    threshold = np.partition(sample, -count)[-count] if count <= len(sample) else -np.inf
    candidates = np.flatnonzero(scores >= threshold)
    return candidates[np.argsort(-scores[candidates], kind="stable")[:count]]


def find_nearest_neighbors(queries: np.ndarray, matrix: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return, for each of `queries`, the indices and cosines of the `count` nearest rows of `matrix`.

    It uses all cores and bounded memory, and takes half as long if `queries` is `matrix` itself.
    """
    from hogwild_w2v.vectors import top_k

    if not (count := min(count, len(matrix))) or not len(queries):
        return np.empty((len(queries), count), np.intp), np.empty((len(queries), count), np.float32)
    if queries is matrix:
        return top_k.compute_pairwise_top_k(normalize_rows(matrix), count)
    return top_k.compute_top_k(normalize_rows(queries), matrix, compute_inverse_norms(matrix)[:, None], count)


def find_row_neighbors(
    matrix: np.ndarray, query_rows: np.ndarray, count: int, candidates: int | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Return `find_nearest_neighbors` for the `query_rows` of `matrix`, among its first `candidates` rows.

    Each result has `count` entries, and excludes the query's own row.
    """
    candidate_rows = matrix[:candidates]
    queries = candidate_rows if np.array_equal(query_rows, np.arange(len(candidate_rows))) else matrix[query_rows]
    rows, cosines = find_nearest_neighbors(queries, candidate_rows, count + 1)
    positions = np.argsort(rows == query_rows[:, None], axis=1, kind="stable")[:, : min(count, len(matrix) - 1)]
    return np.take_along_axis(rows, positions, axis=1), np.take_along_axis(cosines, positions, axis=1)


def compute_softmax(scores: np.ndarray) -> np.ndarray:
    """Return the softmax of the vector `scores`."""
    exponentials = np.exp(scores - scores.max())
    return exponentials / exponentials.sum()
