"""Aligning and comparing two models. Each run has an arbitrary rotation, so raw coordinates are not comparable."""

import logging
from typing import Any

import numpy as np

from hogwild_w2v.errors import InputError
from hogwild_w2v.system.host import check_available_memory
from hogwild_w2v.vectors import matrices, search
from hogwild_w2v.vectors.validation import validate_bulk_topn, validate_positive_int
from hogwild_w2v.vectors.vector_data import VectorData

log = logging.getLogger(__name__)

_MAX_ANCHOR_WORDS = 20_000  # The vectors of rarer words are mostly noise.
_BYTES_PER_NEIGHBOR = 100  # for both models together


def compute_alignment(source: VectorData, target: VectorData) -> np.ndarray:
    """Return the [dim, dim] rotation that best maps the most frequent common words of `source` onto `target`."""
    common_rows = _find_common_rows(source, target)
    if source.dim != target.dim:
        raise InputError(f"Vectors of dim {source.dim} cannot be rotated onto vectors of dim {target.dim}.")
    source.verify()
    return _solve_procrustes(*_read_unit_rows(source, target, common_rows[:, :_MAX_ANCHOR_WORDS]))


def compare_embeddings(first: VectorData, second: VectorData, topn: int, max_word_count: int) -> dict[str, Any]:
    """Return the result of `Embeddings.compare`: the `topn` neighbour overlap of up to `max_word_count` words."""
    common_rows = _find_common_rows(first, second)
    row_count = max(_MAX_ANCHOR_WORDS, validate_positive_int(max_word_count, "words") or 0)
    unit_matrices = _read_unit_rows(first, second, common_rows[:, :row_count])
    rotation = _solve_procrustes(*(matrix[:_MAX_ANCHOR_WORDS] for matrix in unit_matrices))
    unit_matrices = [matrix[: max(max_word_count, 2)] for matrix in unit_matrices]
    words = [first.words[row] for row in common_rows[0][: len(unit_matrices[0])].tolist()]
    cosines = np.einsum("wd,wd->w", unit_matrices[0] @ rotation, unit_matrices[1])
    validate_bulk_topn(topn := validate_positive_int(topn, "topn") or 1, len(words))
    topn = min(topn, len(words) - 1)
    check_available_memory(
        _BYTES_PER_NEIGHBOR * len(words) * topn, f"Comparing {len(words):,} words", "Lower --words or --topn."
    )
    neighbor_tables = [search.find_row_neighbors(matrix, np.arange(len(words)), topn)[0] for matrix in unit_matrices]
    overlaps = (np.diff(np.sort(np.hstack(neighbor_tables)), axis=1) == 0).sum(axis=1) / topn
    return {
        "words": [len(first), len(second)],
        "common": len(common_rows[0]),
        "compared": len(words),
        "topn": topn,
        "overlap": float(overlaps.mean()),
        "cosine": float(cosines.mean()),
        "moved": [
            {
                "word": words[index],
                "cosine": float(cosines[index]),
                "overlap": float(overlaps[index]),
                "neighbours": [[words[row] for row in table[index].tolist()] for table in neighbor_tables],
            }
            for index in cosines.argsort(kind="stable").tolist()
        ],
    }


def _find_common_rows(first: VectorData, second: object) -> np.ndarray:
    """Return the [2, words] row indices of the common words, most frequent in both first. An id matches its digits."""
    if not isinstance(second, VectorData):
        raise InputError(f"other is vectors, such as load(path) gives, not {type(second).__name__}.")
    second_rows = {str(word): row for row, word in enumerate(second.words)}
    rows = np.array([(row, second_rows[word]) for row, word in enumerate(map(str, first.words)) if word in second_rows])
    if len(rows) < 2:
        raise InputError(
            f"The models have {len(rows)} words in common, and need at least 2. One starts with "
            f"{first.words[:3]!r:.80}, and the other with {second.words[:3]!r:.80}."
        )
    return rows[np.lexsort((rows.min(axis=1), rows.max(axis=1)))].T


def _read_unit_rows(first: VectorData, second: VectorData, row_indices: np.ndarray) -> list[np.ndarray]:
    pairs = zip((first, second), row_indices, strict=True)
    return [search.normalize_rows(matrices.read_rows(vectors, indices)) for vectors, indices in pairs]


def _solve_procrustes(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Return the orthogonal map that brings the rows of `source` nearest to those of `target` (Schönemann 1966)."""
    if len(source) < (dim := min(source.shape[1], target.shape[1])):
        log.warning(f"{len(source):,} common words cannot fix a rotation in {dim:,} dimensions: it is underdetermined.")
    left, _, right = np.linalg.svd((source.T @ target).astype(np.float64), full_matrices=False)
    return (left @ right).astype(np.float32)
