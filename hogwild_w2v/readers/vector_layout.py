"""Detection of a vector file's format from its first bytes, for both the vector reader and the corpus reader."""

import codecs
import re
from itertools import takewhile
from typing import Literal, NamedTuple

from hogwild_w2v.config.limits import MAX_DIM

FASTTEXT_MAGIC = b"\xba\x16\x4f\x2f"
NUMBER = re.compile(rb"[-+]?(?:(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?|nan|inf)", re.IGNORECASE)
_HEADER = re.compile(rb"\s*(\d{1,30})[ \t]+(\d{1,30})[ \t]*(?:\r*\n|\r)")
_NUMERIC_TEXT = re.compile(rb"\d[-+.,\deE \t\r]*|[-+.]\d[-+.,\deE \t\r]*")
_SAMPLE_BYTES = 1 << 19
_SAMPLED_ROW_COUNT = 100


class VectorLayout(NamedTuple):
    """The format of a vector file. `matrix` is text rows of numbers without words."""

    format: Literal["fasttext", "binary", "text", "matrix"]
    dim: int = 0  # 0 for `fasttext`, whose own header has it
    declared_row_count: int | None = None
    body: bytes = b""  # the given bytes after the header


def detect_vector_layout(head: bytes) -> VectorLayout | None:
    """Return the layout of the file that starts with `head`, or None if it has no vectors of a supported size."""
    if head.startswith(FASTTEXT_MAGIC):
        return VectorLayout("fasttext")
    head = head.removeprefix(codecs.BOM_UTF8)
    if header := _HEADER.match(head):
        row_count, dim, body = int(header[1]), int(header[2]), head[header.end() :]
        if not 1 <= dim <= MAX_DIM:
            return None
        return VectorLayout("binary" if _is_binary(body, dim, row_count) else "text", dim, row_count, body)
    lines = _get_first_lines(head, _SAMPLED_ROW_COUNT)
    # After leading space, a number may be the word, or the word may be empty. Prefer a row without it.
    first_line = min(lines[:3], key=lambda line: line[:1].isspace(), default=b"")
    dim = count_trailing_numbers(first_line.lstrip())
    if _is_matrix(lines[:-1] if lines[3:] else lines, dim + 1):  # `head` may end inside its last line.
        return VectorLayout("matrix", dim + 1, None, head)
    return VectorLayout("text", dim, None, head) if 1 <= dim <= MAX_DIM else None


def count_trailing_numbers(line: bytes) -> int:
    """Return the number of numeric fields at the end of `line`, excluding a first field, which is the word."""
    fields = line.split()[0 if line[:1].isspace() else 1 :]
    return len(list(takewhile(NUMBER.fullmatch, reversed(fields))))


def _get_first_lines(head: bytes, line_count: int) -> list[bytes]:
    return [line for line in head[:_SAMPLE_BYTES].splitlines() if line.strip()][:line_count]


def _is_matrix(lines: list[bytes], column_count: int) -> bool:
    """Return whether the first column of `lines` holds coordinates, and not integer ids or codes such as `250.01`."""
    if not lines or not all(NUMBER.fullmatch(line.split(None, 1)[0]) for line in lines):
        return False
    rows = [fields for fields in map(bytes.split, lines) if all(map(NUMBER.fullmatch, fields))]
    if not any(b"." in row[0] or b"e-" in row[0].lower() for row in rows):
        return False
    other_magnitudes = [abs(float(field)) for row in rows for field in row[1:]]
    return column_count == 1 or max(abs(float(row[0])) for row in rows) <= 10 * max([1, *other_magnitudes])


def _is_binary(body: bytes, dim: int, row_count: int) -> bool:
    if all(count_trailing_numbers(line) >= dim for line in _get_first_lines(body, 3)):
        return False
    sample = body[: _SAMPLE_BYTES // 2]
    if re.search(rb"[\x00-\x08]", sample) or "\ufffd" in sample.decode(errors="replace")[: 4 * dim + 100]:
        return True
    # A few floats can spell valid text. They then fill the declared shape exactly, unlike a damaged text file.
    row_pattern = rb"[^ \n]*+ (.{%d})" % (4 * dim)
    for terminator in (b"\n", b""):
        if re.fullmatch(rb"(?s)(?:%b%b)++" % (row_pattern, terminator), body):
            vectors = re.findall(rb"(?s)%b%b" % (row_pattern, terminator), body)
            return len(vectors) == row_count and not any(
                _NUMERIC_TEXT.fullmatch(vector.removesuffix(b"\n")) and b"." in vector for vector in vectors
            )
    return False
