"""Validation of callers' arguments, with errors that name the parameter."""

import os
from collections.abc import Iterable
from decimal import Decimal
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from hogwild_w2v.config.limits import MAX_BATCH_TOPN
from hogwild_w2v.errors import InputError

type Word = str | int
type Term = Word | np.ndarray
type Terms = Term | Iterable[Term | tuple[Term, float]] | None

WORD_TYPES = (str, int, np.integer)
_MAX_WEIGHT = float(np.finfo(np.float32).max)


def validate_path(value: object, name: str) -> Path:
    """Return `value` as a path with `~` expanded, or raise `InputError` for the parameter `name`."""
    if not isinstance(value, str | os.PathLike):
        raise InputError(f"{name} is the name of a file or directory, not {type(value).__name__}.")
    return Path(value).expanduser()


def validate_integer(value: object, name: str) -> int:
    """Return `value` as an int, or raise `InputError` for the parameter `name`."""
    if not isinstance(value, int | np.integer):
        raise InputError(f"{name} is a whole number, not {value!r}.")
    return int(value)


def validate_positive_int(value: object, name: str) -> int | None:
    """Return `value` as a positive int or None (no limit), or raise `InputError` for the parameter `name`."""
    if value is not None and validate_integer(value, name) < 1:
        raise InputError(f"{name} must be at least 1, not {value}.")
    return None if value is None else validate_integer(value, name)


def check_weight(weight: Any, term: object) -> float:
    """Return `weight` as a float. Raises `InputError`, naming `term`, unless it is a number that float32 can hold."""
    if isinstance(weight, np.generic | np.ndarray) and weight.ndim == 0:
        weight = weight.item()
    if not isinstance(weight, Real | Decimal) or weight != weight or not abs(weight) <= _MAX_WEIGHT:  # type: ignore[operator]
        raise InputError(f"The weight of {term!r:.60} must be a finite number, not {weight!r:.60}.")
    return float(weight)


def check_word(value: Any, name: str, hint: str = "") -> None:
    """Raise `InputError`, naming the parameter `name` and ending in `hint`, unless `value` is a single word."""
    if not isinstance(value, WORD_TYPES):
        raise InputError(f"{name} must be one word or integer id, not {value!r:.60}. {hint}".rstrip())


def validate_bulk_topn(topn: int, candidate_count: int) -> None:
    """Limit `topn` for jobs that rank `candidate_count` rows for every word or group: their size is quadratic."""
    if min(topn, candidate_count - 1) > MAX_BATCH_TOPN:
        raise InputError(f"topn is {topn:,}, but a batch of lists has a limit of {MAX_BATCH_TOPN:,} entries each.")


def normalize_terms(terms: Any) -> list[Any]:
    """Return one or many `terms` as a list. A sequence of floats is one vector, and becomes an array."""
    if terms is None:
        return []
    if isinstance(terms, WORD_TYPES) or _is_vector(terms):
        terms = [terms]
    elif isinstance(terms, bytes) or not np.iterable(terms):
        raise InputError(f"Expected a word, a vector or a list of them, not {type(terms).__name__}.")
    return [np.asarray(term, np.float32) if _is_vector(term) else term for term in terms]


def _is_vector(term: object) -> bool:
    if isinstance(term, np.ndarray):
        return term.ndim == 1 and term.dtype.kind == "f"
    float_types, numbers = (float, np.floating), (float, np.floating, int)
    return (
        isinstance(term, list)
        and all(isinstance(item, numbers) for item in term)
        and any(isinstance(item, float_types) for item in term)
    )
