"""Reading word2vec binary and text, fastText .bin and .vec, and GloVe files. The content determines the format."""

import codecs
import logging
import re
from collections.abc import Iterator
from contextlib import closing, suppress
from functools import partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hogwild_w2v.config.limits import MAX_DIM
from hogwild_w2v.errors import InputError
from hogwild_w2v.readers.vector_layout import detect_vector_layout
from hogwild_w2v.system.filesystem import iter_decompressed_streams, translate_read_errors
from hogwild_w2v.vectors.formats.binary_rows import parse_binary_rows
from hogwild_w2v.vectors.formats.file_rows import MalformedFileError, VectorFileContents, format_excerpt
from hogwild_w2v.vectors.formats.text_rows import parse_text_rows, strip_word_padding
from hogwild_w2v.vectors.lazy_rows import LazyMatrix
from hogwild_w2v.vectors.subwords import Subwords

log = logging.getLogger(__name__)

BLOCK_BYTES = 1 << 21
_GLOVE_UNKNOWN_WORD = b"<unk>"  # GloVe appends this row, and does not count it in its header.
_UNSUPPORTED_FORMATS = {
    rb"\x80[\x02-\x05]|\(+[dl]p\d+\n|c[\w.]+\n\w+\n[pq][01\x00\x01]|[]}]q[\x00\x01]": (
        "a pickle of protocol 0 or 1, or one in a pipe. A gensim model must be a regular file of protocol 2 or later"
    ),
    rb"(?s)(?:..\x00\x00){6}(?:[\x01-\x03]\x00{3}){2}": (
        "a fastText model in the early format that has no version number. Use the .vec file beside it"
    ),
    rb"\x93NUMPY": "a NumPy array without words. Name the run directory instead",
    rb"\xff\xfe|\xfe\xff": "UTF-16. Save it as UTF-8",
    rb"PK\x03\x04": "a zip archive. Unpack it, or end its name in .zip",
    rb"(?s)[^\x00]{1,99}\x00.{157,255}(?<=^.{257})ustar": "a tar archive. Unpack it first",
}


class DecodedVectors(NamedTuple):
    """The contents of a vector file, with distinct, decoded words."""

    words: list[str]
    w_in: np.ndarray | LazyMatrix
    w_out: np.ndarray | None
    counts: np.ndarray | None
    subwords: Subwords | None


def read_vector_file(path: Path, limit: int | None, encoding: str, errors: str) -> DecodedVectors:
    """Read a vector file of any supported format.

    Args:
        path: The file, which may be compressed.
        limit: The maximum row count, or None for all rows.
        encoding: The encoding of the words.
        errors: The error handler for decoding them, as for `bytes.decode`.

    Returns:
        The words and matrices. A repeated word keeps its first vector.

    Raises:
        InputError: The file is unreadable, malformed, or of an unsupported format.
    """
    with (
        translate_read_errors(path),
        path.open("rb") as file,
        closing(iter_decompressed_streams(file, str(path))) as members,
    ):
        try:
            for name, stream in members:
                try:
                    contents = _parse_contents(path, iter(partial(stream.read, BLOCK_BYTES), b""), limit)
                except MalformedFileError:  # The first of several files may be a README.
                    _check_single_member(name, members)
                    raise
                _check_single_member(name, members)
                return _decode_contents(path, contents, encoding, errors)
            raise MalformedFileError("holds no file")
        except MalformedFileError as error:
            raise InputError(f"{path} {error}.") from None


def _check_single_member(name: str, remaining_members: Iterator[tuple[str, object]]) -> None:
    if other_member := next(remaining_members, None):
        raise MalformedFileError(f"holds several files, such as {name} and {other_member[0]}. Unpack the one you want")


def _parse_contents(path: Path, blocks: Iterator[bytes], limit: int | None) -> VectorFileContents:
    layout = detect_vector_layout(head := next(blocks, b""))
    if layout and layout.format == "fasttext":
        from hogwild_w2v.vectors.formats.fasttext_reader import read_fasttext

        return read_fasttext(path, head, blocks, limit)
    if not (head := head.removeprefix(codecs.BOM_UTF8)):
        raise MalformedFileError("is empty")
    for magic, description in _UNSUPPORTED_FORMATS.items():
        if re.match(magic, head):
            raise MalformedFileError(f"is {description}")
    if not layout:
        raise MalformedFileError(
            f"is not a vector file of 1 to {MAX_DIM:,} dimensions: it starts with {format_excerpt(head)}"
        )
    file_format, dim, declared_row_count, body = layout
    if file_format == "matrix":
        raise MalformedFileError(
            f"has numbers but no words, as the projector format does: it starts with {format_excerpt(head)}. Export "
            "the vectors as .bin or .txt, or put each word before its row. If the first column does hold the words, "
            f"add the header line 'ROW_COUNT {dim - 1}'"
        )
    parse_rows = parse_binary_rows if file_format == "binary" else parse_text_rows

    # The allocation grows with the rows that were parsed, so a wrong header cannot exhaust the memory.
    words: list[bytes] = []
    matrix = np.empty((0, dim), np.float32)
    for new_words, rows in parse_rows(chain([body], blocks), dim, limit):
        start = len(words)
        words += new_words
        if not np.isfinite(rows).all():
            raise MalformedFileError(
                f"holds NaN or infinity in row {start + np.isfinite(rows).all(axis=1).argmin() + 1:,}"
            )
        if len(words) > len(matrix):
            expected_row_count = declared_row_count + 1 if declared_row_count else 2 * len(words)
            capacity = min(16 * len(words), expected_row_count, limit or expected_row_count)
            previous_rows, matrix = matrix[:start], np.empty((max(capacity, len(words)), dim), np.float32)
            matrix[:start] = previous_rows
        matrix[start : len(words)] = rows
        if len(words) == limit:
            break
    has_glove_row = words[-1:] == [_GLOVE_UNKNOWN_WORD] and len(words) - 1 == declared_row_count
    if declared_row_count is not None and len(words) not in (declared_row_count, limit) and not has_glove_row:
        cause = "it is cut off, or its header is wrong" if len(words) < declared_row_count else "its header is wrong"
        raise MalformedFileError(f"promises {declared_row_count:,} rows and holds {len(words):,}: {cause}")
    if not words:
        raise MalformedFileError("holds no vectors")
    return VectorFileContents(
        strip_word_padding(words) if parse_rows is parse_text_rows else words, matrix[: len(words)]
    )


def _decode_words(raw_words: list[bytes], encoding: str, errors: str) -> list[str]:
    words: list[str] = []
    try:
        with suppress(UnicodeError):  # One call is faster, but fails if a word is invalid or contains a newline.
            if len(split_words := b"\n".join(raw_words).decode(encoding, errors).split("\n")) == len(raw_words):
                return split_words
        for word in raw_words:
            words.append(word.decode(encoding, errors))
    except LookupError as error:
        raise InputError(f"Bad encoding or encoding_errors: {error}.") from None
    except UnicodeError:
        raise MalformedFileError(
            f"has a word that is not {encoding} in row {len(words) + 1:,}: {raw_words[len(words)][-40:]!r}. If it was "
            "cut inside a character, load with --encoding-errors ignore (encoding_errors='ignore'); or else name its "
            "--encoding"
        ) from None
    return words


def _decode_contents(path: Path, contents: VectorFileContents, encoding: str, errors: str) -> DecodedVectors:
    raw_words, w_in, w_out, counts, subwords = contents
    words = _decode_words(raw_words, encoding, errors)
    is_utf8 = codecs.lookup(encoding).name.startswith("utf-8")
    if isinstance(w_in, LazyMatrix) and is_utf8 and errors == "strict":  # fastText's words are distinct.
        raw_words[:] = words  # type: ignore[assignment]  # `w_in` accepts these too, which frees the bytes.
        return DecodedVectors(words, w_in, w_out, counts, subwords)
    if subwords and not is_utf8:
        log.warning(f"{path} gives no vectors for unknown words, because its n-grams are not UTF-8.")
        subwords = None
    if len(set(words)) < len(words):
        first_rows = sorted({word: row for row, word in reversed(list(enumerate(words)))}.values())
        log.warning(
            f"{path} repeats a word in {len(words) - len(first_rows):,} rows. Each word's first vector is used."
        )
        words, w_in = [words[row] for row in first_rows], w_in[first_rows]
        w_out, counts = (None if array is None else array[first_rows] for array in (w_out, counts))
    return DecodedVectors(words, w_in, w_out, counts, subwords)
