"""Types and checks that the vector file parsers share."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hogwild_w2v.config.limits import MAX_DIM, MAX_TOKEN_BYTES
from hogwild_w2v.vectors.lazy_rows import LazyMatrix
from hogwild_w2v.vectors.subwords import Subwords

type RowBlocks = Iterator[tuple[list[bytes], np.ndarray]]  # words and their vectors, a block at a time

_MAX_ROW_BYTES = MAX_TOKEN_BYTES + 40 * MAX_DIM


class VectorFileContents(NamedTuple):
    raw_words: list[bytes]
    w_in: np.ndarray | LazyMatrix
    w_out: np.ndarray | None = None
    counts: np.ndarray | None = None
    subwords: Subwords | None = None


class MalformedFileError(Exception):
    """A parsing error. Its message completes a sentence whose subject is the file's name."""


def check_row_length(partial_row: bytes, row_index: int) -> None:
    """Raise MalformedFileError if `partial_row`, the start of the row `row_index`, exceeds the maximum row size."""
    if len(partial_row) > _MAX_ROW_BYTES:
        raise MalformedFileError(f"is not a vector file: row {row_index + 1:,} does not end")


def format_excerpt(content: bytes) -> str:
    """Return the first 60 bytes of `content`, quoted for an error message."""
    return "binary data" if min(content[:60], default=32) < 9 else repr(content[:60].decode(errors="replace"))
