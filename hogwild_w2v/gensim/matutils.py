"""The dense-vector functions of `gensim.matutils`."""

from typing import Any

import numpy as np

from hogwild_w2v.errors import InputError, UnsupportedFeatureError


def unitvec(vec: np.ndarray, norm: str = "l2", return_norm: bool = False) -> Any:
    """Return the array `vec` scaled to a `norm` ("l1" or "l2") of 1, and with `return_norm` its former norm too.

    A zero vector is unchanged, and its norm is given as 1.
    """
    if not isinstance(vec, np.ndarray):
        raise UnsupportedFeatureError(f"unitvec supports only NumPy arrays, not {type(vec).__name__}.")
    if norm not in ("l1", "l2"):
        raise InputError(f"norm must be 'l1' or 'l2', not {norm!r}.")
    length = float(np.linalg.norm(vec.ravel(), int(norm[1]))) or 1.0
    return (vec / length, length) if return_norm else vec / length


def argsort(x: Any, topn: int | None = None, reverse: bool = False) -> np.ndarray:
    """Return the indices of the `topn` smallest values of `x` in order, or of the largest if `reverse` is set."""
    values = np.asarray(x)
    return np.argsort(-values if reverse else values)[: None if topn is None else max(topn, 0)]
