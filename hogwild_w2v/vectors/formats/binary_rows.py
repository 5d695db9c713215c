"""Parsing the rows of a word2vec binary file: a word, a space, the floats, and from most tools a newline."""

import re
from collections.abc import Iterator
from itertools import chain

import numpy as np

from hogwild_w2v.vectors.formats.file_rows import MalformedFileError, RowBlocks, check_row_length, format_excerpt

_LOOKAHEAD_BYTES = 512  # bytes after a row that are needed to validate it
_SAMPLED_FLOAT_COUNT = 12
_CONTROL_BYTES = bytes(range(32))
_WORD_CONTINUATION = re.compile(rb"[^\x00-\x1f]{0,200} ")
_ROW_START = re.compile(rb"\n?([^\x00- ]*) |\s*\Z")


def parse_binary_rows(blocks: Iterator[bytes], dim: int, limit: int | None) -> RowBlocks:
    """Parse binary rows incrementally.

    Args:
        blocks: The bytes after the header.
        dim: The number of floats in a row.
        limit: The maximum row count, or None for all rows.

    Yields:
        The words and vectors of each block.

    Raises:
        MalformedFileError: A row is truncated or too long, or its word contains a space.
    """
    # Each match is a word with its space, and skips the floats whatever bytes they hold. The remainder matches last.
    row_pattern = re.compile(rb"([^ ]* ).{%d}|.+" % (4 * dim), re.DOTALL)
    remainder, row_count = b"", 0
    for block in chain(filter(None, blocks), [b""]):
        data = remainder + block
        prefixes = list(filter(None, row_pattern.findall(data, 0, len(data) - (_LOOKAHEAD_BYTES if block else 0))))
        prefixes = prefixes[: limit and limit - row_count]
        end_offsets = np.cumsum(np.fromiter(map(len, prefixes), np.intp, len(prefixes)) + 4 * dim)
        if prefixes:
            windows = np.ndarray(len(data) - 4 * dim + 1, f"V{4 * dim}", data, strides=(1,))
            rows = windows[end_offsets - 4 * dim].view("<f4").reshape(-1, dim)
            joined_words = b"".join(prefixes).replace(b" \n", b" ").removeprefix(b"\n")
            words = joined_words.split(b" ")[:-1]
            for row in _find_suspect_rows(words, joined_words, rows):
                if continuation := _find_word_continuation(
                    data, int(end_offsets[row]), rows[row], row_count + row == 0 or prefixes[row].startswith(b"\n")
                ):
                    raise MalformedFileError(
                        f"has a space inside the word {format_excerpt(words[row] + continuation)} in row "
                        f"{row_count + row + 1:,}, and in a binary file a space ends the word. Save the vectors "
                        "as text (binary=False) instead"
                    )
            yield words, rows
        remainder, row_count = data[end_offsets[-1] :] if prefixes else data, row_count + len(prefixes)
        check_row_length(remainder, row_count)
    if remainder.strip():
        raise MalformedFileError(f"is cut off in row {row_count + 1:,}")


def _find_suspect_rows(words: list[bytes], joined_words: bytes, rows: np.ndarray) -> list[int]:
    """Return the rows that may be misaligned: text is then read as floats, and floats as part of the next word."""
    is_outlier = _is_outlier(rows[:, :_SAMPLED_FLOAT_COUNT])
    suspect_rows = {len(rows) - 1, *(np.flatnonzero(is_outlier) // is_outlier.shape[1]).tolist()}
    if not _is_text(joined_words):
        suspect_rows.update(row for row, word in enumerate(words[1:]) if not _is_text(word))
    return sorted(suspect_rows)


def _find_word_continuation(data: bytes, end: int, vector: np.ndarray, is_after_newline: bool) -> bytes:
    """Return the text after a word's first space if the row is plausible only with that longer word, else b''."""
    start = end - vector.nbytes
    if not (continuation := _WORD_CONTINUATION.match(data, start)):
        return b""
    is_between_newlines = is_after_newline and data.startswith(b"\n", end)
    if _is_row_start(data, end) and (is_between_newlines or not _is_outlier(vector).any()):
        return b""
    for space in re.finditer(b" ", continuation[0]):
        shifted_end = end + space.end()
        if (
            shifted_end <= len(data)
            and _is_text(continuation[0][: space.start()])
            and _is_row_start(data, shifted_end)
            and not _is_outlier(np.frombuffer(data[start + space.end() : shifted_end], "<f4")).any()
        ):
            return b" " + continuation[0][: space.start()]
    return b""


def _is_row_start(data: bytes, position: int) -> bool:
    match = _ROW_START.match(data, position, position + _LOOKAHEAD_BYTES)
    return match is not None and _is_text(match[1] or b"")


def _is_text(content: bytes) -> bool:
    return len(content.translate(None, _CONTROL_BYTES).decode(errors="ignore").encode()) == len(content)


def _is_outlier(floats: np.ndarray) -> np.ndarray:
    """Return a mask of the magnitudes that trained vectors lack, but three in four random bit patterns have."""
    magnitudes = np.abs(floats)
    return ~(magnitudes < 1e6) | ((magnitudes < 1e-12) & (magnitudes > 0))
