"""Access to a model's matrices. A stored matrix is verified against its checksum on first use."""

import numpy as np

from hogwild_w2v.errors import InputError
from hogwild_w2v.storage import file_names
from hogwild_w2v.vectors import search
from hogwild_w2v.vectors.lazy_rows import LazyMatrix
from hogwild_w2v.vectors.validation import validate_positive_int
from hogwild_w2v.vectors.vector_data import MatrixName as MatrixName
from hogwild_w2v.vectors.vector_data import VectorData


def verify_matrix(vectors: VectorData, file_name: str) -> None:
    """Raise `InputError` if the matrix of `vectors` that is stored as `file_name` does not match its checksum."""
    if vectors.run_metadata and vectors.run_metadata.unverified_arrays:
        vectors.run_metadata.verify_arrays(file_name)


def get_w_in(vectors: VectorData) -> np.ndarray:
    """Return the verified W_in of `vectors`, materializing it if it is lazy."""
    verify_matrix(vectors, file_names.W_IN)
    w_in = vectors.unverified_w_in
    return w_in.get_first_rows(w_in.shape[0]) if isinstance(w_in, LazyMatrix) else w_in


def require_w_out(vectors: VectorData) -> np.ndarray:
    """Return the W_out of `vectors`, or raise `InputError` if there is none."""
    if vectors.w_out is None:
        raise InputError("This needs W_out, which a run directory holds and a vector file does not.")
    return np.asarray(vectors.w_out)


def has_tree_only(vectors: VectorData) -> bool:
    """Return whether the rows of W_out of `vectors` are the nodes of a tree, instead of words."""
    return vectors.tree is not None and vectors.w_nodes is None


def get_word_outputs(vectors: VectorData) -> np.ndarray | None:
    """Return the output vectors of the words of `vectors`, or None if it has none."""
    return None if has_tree_only(vectors) else vectors.w_out


def get_node_outputs(vectors: VectorData) -> np.ndarray | None:
    """Return the output vectors of the tree's nodes of `vectors`, or None if it has no tree."""
    return vectors.w_out if has_tree_only(vectors) else vectors.w_nodes


def select_matrix(vectors: VectorData, name: MatrixName) -> np.ndarray:
    """Return W_in, W_out or the sum of both, for the `name` in, out or sum."""
    if name not in ("in", "out", "sum"):
        raise InputError(f"matrix is in, out or sum, not {name!r}.")
    if name != "in" and has_tree_only(vectors):
        raise InputError("With hierarchical softmax, the rows of W_out are the nodes of a tree, not words.")
    if name == "out":
        return require_w_out(vectors)
    w_in, _ = get_candidates(vectors, None)
    return w_in if name == "in" else w_in + require_w_out(vectors)


def read_rows(vectors: VectorData, row_indices: np.ndarray) -> np.ndarray:
    """Return a copy of the rows of W_in at `row_indices`. A lazy matrix computes only those."""
    verify_matrix(vectors, file_names.W_IN)
    rows = np.asarray(vectors.unverified_w_in[row_indices])
    compute_checked_inverse_norms(vectors, rows)
    return rows


def get_candidates(vectors: VectorData, restrict_vocab: int | None) -> tuple[np.ndarray, np.ndarray]:
    """Return the first `restrict_vocab` rows of W_in, or all rows for None, and their inverse norms."""
    verify_matrix(vectors, file_names.W_IN)
    w_in = vectors.unverified_w_in
    row_count = min(w_in.shape[0], validate_positive_int(restrict_vocab, "restrict_vocab") or w_in.shape[0])
    rows = w_in.get_first_rows(row_count) if isinstance(w_in, LazyMatrix) else np.asarray(w_in)[:row_count]
    if row_count > len(inverse_norms := vectors.inverse_norm_cache):
        vectors.inverse_norm_cache = inverse_norms = compute_checked_inverse_norms(vectors, rows)
    return rows, inverse_norms[:row_count]


def compute_checked_inverse_norms(vectors: VectorData, rows: np.ndarray) -> np.ndarray:
    """Return the inverse norms of `rows`. A mapped fastText model has no checksums, so its rows are checked for NaN."""
    inverse_norms, w_in = search.compute_inverse_norms(np.asarray(rows)), vectors.unverified_w_in
    if isinstance(w_in, LazyMatrix) and not np.isfinite(rows[inverse_norms == 0]).all():
        raise InputError(f"{w_in.path} is damaged: it holds NaN or infinity.")
    return inverse_norms
