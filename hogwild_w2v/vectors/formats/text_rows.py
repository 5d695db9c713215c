"""Parsing the rows of a text vector file. A row's last fields are its numbers, and all before them is its word."""

import io
from collections.abc import Iterator
from itertools import chain

import numpy as np

from hogwild_w2v.readers.vector_layout import NUMBER
from hogwild_w2v.system.host import get_available_cpu_count
from hogwild_w2v.system.thread_pool import map_with_prefetch
from hogwild_w2v.vectors.formats.decimal_rows import parse_floats, parse_regular_rows
from hogwild_w2v.vectors.formats.file_rows import MalformedFileError, RowBlocks, check_row_length, format_excerpt

_SAMPLED_NUMBER_COUNT = 200
_MAX_THREAD_COUNT = 4


def parse_text_rows(blocks: Iterator[bytes], dim: int, limit: int | None) -> RowBlocks:
    """Parse text rows incrementally.

    Args:
        blocks: The bytes after any header.
        dim: The number of floats in a row.
        limit: The maximum row count, or None for all rows.

    Yields:
        The words, with any padding, and the vectors of each block.

    Raises:
        MalformedFileError: A row is truncated or too long, or is not a word and `dim` numbers.
    """

    def parse_chunk(item: tuple[bytes, bytes]) -> tuple[bytes, bytes, tuple[list[bytes], np.ndarray] | None]:
        return *item, parse_regular_rows(item[0], dim)

    chunks, thread_count = _iter_line_chunks(blocks), min(get_available_cpu_count(), _MAX_THREAD_COUNT)
    # Prefetching past `limit` would report damage in rows that were not requested.
    results = map(parse_chunk, chunks) if limit else map_with_prefetch(parse_chunk, chunks, thread_count)
    row_count, separator, tail, tail_size = 0, b"", b"", (1 << 16) + 100 * dim
    for chunk, remainder, parsed in results:
        if chunk and not chunk.isspace():
            tail, max_row_count = (tail + chunk[-tail_size:])[-tail_size:], limit and limit - row_count
            if not chunk.endswith(b"\n") and _is_truncated(_split_lines(tail), dim):
                raise MalformedFileError(
                    f"is cut off inside the last number of row {row_count + 1:,}. If it is whole, end it with a newline"
                )
            if not separator:
                first_line = _split_lines(chunk)[0]
                separator = first_line[len(_split_row(first_line, dim)[0]) :][:1] or b" "
            words, rows = parsed or _parse_lines(_split_lines(chunk)[:max_row_count], separator, dim, row_count)
            yield words[:max_row_count], rows[:max_row_count]
            row_count += len(words)
        check_row_length(remainder, row_count)


def _iter_line_chunks(blocks: Iterator[bytes]) -> Iterator[tuple[bytes, bytes]]:
    """Yield the complete lines of each block with the incomplete one after them, and last an unterminated line."""
    head, remainder = next(blocks), b""
    has_cr_line_endings = b"\r" in head.rstrip() and b"\n" not in head.rstrip()
    for block in chain([head], blocks):
        block = block.replace(b"\r", b"\n") if has_cr_line_endings else block
        if end := block.rfind(b"\n") + 1:
            chunk, remainder = remainder + memoryview(block)[:end], block[end:]
        else:
            chunk, remainder = b"", remainder + block
        yield chunk, remainder
    yield remainder, b""


def _split_lines(chunk: bytes) -> list[bytes]:
    return [line for line in io.BytesIO(chunk).readlines() if not line.isspace()]


def _parse_lines(
    lines: list[bytes], separator: bytes, dim: int, first_row_index: int
) -> tuple[list[bytes], np.ndarray]:
    fields = [line.partition(separator) for line in lines]
    # Splitting at the first separator is fast, and correct unless a word contains one.
    if (rows := parse_floats([parts[2] for parts in fields], dim)) is not None:
        return [
            _extract_word(prefix, delimiter + suffix) if suffix[:1].isspace() else prefix
            for prefix, delimiter, suffix in fields
        ], rows
    words, numbers = map(list, zip(*(_split_row(line, dim) for line in lines), strict=True))
    if (rows := parse_floats(numbers, dim)) is not None:
        return words, rows
    invalid_index = next(row for row, text in enumerate(numbers) if parse_floats([text], dim) is None)
    raise MalformedFileError(
        f"should hold a word and {dim} numbers in row {first_row_index + invalid_index + 1:,}, but that has "
        f"{len(lines[invalid_index].split())} fields and starts with {format_excerpt(lines[invalid_index].rstrip())}"
    )


def _split_row(line: bytes, dim: int) -> tuple[bytes, bytes]:
    """Return the word of `line` as written, and its numbers, which are empty if there are not `dim` of them."""
    fields = line.rsplit(None, dim)
    prefix = fields[0] if len(fields) > dim else b""
    suffix, numbers = line[len(prefix) :], b" ".join(fields[-dim:])
    # "apollo 11" is a word if the vector is written with decimal points. Any other number is an extra field.
    has_extra_number = any(
        NUMBER.fullmatch(part) and not (part.isdigit() and b"." in numbers) for part in prefix.split()[1:]
    )
    return _extract_word(prefix, suffix), numbers if suffix[:1].isspace() and not has_extra_number else b""


def _extract_word(prefix: bytes, suffix: bytes) -> bytes:
    """Return `prefix` plus the leading whitespace of `suffix`, whose last character alone is the separator."""
    return prefix + suffix[: len(suffix) - len(suffix.lstrip())][:-1]


def strip_word_padding(words: list[bytes]) -> list[bytes]:
    """Return `words` without column padding, unless spaces distinguish two words, as in a tokenizer's vocabulary."""
    joined = b"".join(words)
    if b" " not in joined and b"\t" not in joined:
        return words
    stripped_words = [word.lstrip(b" ").rstrip(b" \t") or word for word in words]
    return stripped_words if len(set(stripped_words)) == len(set(words)) else words


def _is_truncated(lines: list[bytes], dim: int) -> bool:
    """Return whether the last number has no newline after it and clearly fewer decimals than those before it."""
    numbers = [number for line in lines[-1 - _SAMPLED_NUMBER_COUNT // dim :] for number in line.split()[-dim:]]
    *decimal_counts, last_count = (len(number.partition(b".")[2]) for number in numbers)
    if lines[-1][-1:].isspace() or not decimal_counts or not NUMBER.fullmatch(numbers[-1] + b"0"):
        return False
    min_count, is_large_sample = min(decimal_counts), len(decimal_counts) >= 20
    if min_count < 4 and not is_large_sample:  # perhaps typed by hand
        return False
    # Most tools print a fixed count of decimals. The others print up to nine digits, and by chance a few less.
    is_fixed = min_count == max(decimal_counts) and (is_large_sample or min_count <= 6)
    return (
        last_count < min_count
        if is_fixed
        else last_count <= min(4, min_count - (2 if len(decimal_counts) >= _SAMPLED_NUMBER_COUNT else 3))
    )
