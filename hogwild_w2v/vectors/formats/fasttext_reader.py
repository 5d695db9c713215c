"""Reading fastText's .bin models. The matrices are memory-mapped, and nothing is sized by the header alone."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import closing
from itertools import chain
from pathlib import Path

import numpy as np

from hogwild_w2v.config.limits import MAX_DIM, MAX_DISTINCT_TOKENS, MAX_NGRAM_LENGTH
from hogwild_w2v.errors import InputError
from hogwild_w2v.system.filesystem import iter_decompressed_streams, translate_read_errors, translate_write_errors
from hogwild_w2v.vectors.formats import fasttext_layout as layout
from hogwild_w2v.vectors.formats.fasttext_layout import DICTIONARY_ENTRY, HEADER, MATRIX_HEADER, FastTextHeader
from hogwild_w2v.vectors.formats.file_rows import MalformedFileError, VectorFileContents, check_row_length
from hogwild_w2v.vectors.lazy_rows import LazyMatrix
from hogwild_w2v.vectors.subwords import Subwords

_END_OF_WORD = re.compile(rb"(?s)\x00.{%d}" % DICTIONARY_ENTRY.itemsize)
_QUANTIZED_MESSAGE = "is a quantised fastText model (.ftz), which cannot be read. Use the .bin that it was made from"
_TRUNCATED_MESSAGE = "is a fastText model that is cut off, or whose header is wrong"


def read_fasttext(path: Path, head: bytes, blocks: Iterator[bytes], limit: int | None) -> VectorFileContents:
    """Read a fastText model.

    Args:
        path: The file, which may be compressed.
        head: Its first decompressed block.
        blocks: Its remaining decompressed blocks.
        limit: The maximum word count, or None for all words.

    Returns:
        The model. Its word vectors are composed from their n-grams on demand.

    Raises:
        MalformedFileError: The model is damaged, quantised, or of an unsupported version.
    """
    header = _parse_header(head)
    word_count = min(header.word_count, limit or header.word_count)
    raw_words, counts, dictionary_size, remainder = _parse_dictionary(
        header, chain([head[HEADER.size :]], blocks), word_count
    )
    remainder += next(blocks, b"")
    if remainder[:1] == b"\x01":
        raise MalformedFileError(_QUANTIZED_MESSAGE)
    is_supervised = header.model == layout.SUPERVISED
    shapes = [
        (header.word_count + header.bucket_count, header.dim),
        (header.label_count if is_supervised else header.word_count, header.dim),
    ]
    _check_shape(remainder, shapes[0])
    matrix_sizes = [MATRIX_HEADER.size + 4 * rows * columns for rows, columns in shapes]
    content = _map_bytes(path, HEADER.size + dictionary_size, chain([remainder], blocks), sum(matrix_sizes))
    _check_shape(content[matrix_sizes[0] :][: MATRIX_HEADER.size].tobytes(), shapes[1])
    if len(content) != sum(matrix_sizes):
        raise MalformedFileError(
            _TRUNCATED_MESSAGE if len(content) < sum(matrix_sizes) else "has bytes after the end of its fastText model"
        )
    input_matrix, output_matrix = (
        part[MATRIX_HEADER.size :].view("<f4").reshape(shape)
        for part, shape in zip(np.split(content, matrix_sizes[:1]), shapes, strict=True)
    )

    # fastText itself ignores the lengths that version 11 stored for a classifier.
    ngram_lengths = (
        max(header.min_ngram_length, 1),
        0 if is_supervised and header.version == 11 else header.max_ngram_length,
    )
    has_ngrams = header.bucket_count and ngram_lengths[0] <= ngram_lengths[1]
    subwords = (
        Subwords(ngram_lengths, header.bucket_count, None, input_matrix[header.word_count :]) if has_ngrams else None
    )
    has_output_weights = not is_supervised and header.loss in (layout.NEGATIVE_SAMPLING, layout.SOFTMAX)

    def compose_rows(rows: np.ndarray) -> np.ndarray:
        if not subwords:
            return input_matrix[rows]
        return subwords.compose_vectors([raw_words[row] for row in rows.tolist()], input_matrix[rows])

    w_in = LazyMatrix((word_count, header.dim), compose_rows, path)
    return VectorFileContents(
        raw_words, w_in, output_matrix[:word_count] if has_output_weights else None, counts, subwords
    )


def read_fasttext_header(path: Path) -> FastTextHeader:
    """Return the header of the model at `path`, which may be compressed. Raise `InputError` for any other file."""
    with (
        translate_read_errors(path),
        path.open("rb") as file,
        closing(iter_decompressed_streams(file, str(path))) as members,
    ):
        head = next((stream.read(HEADER.size) for _, stream in members), b"")
    if not head.startswith(layout.MAGIC):
        raise InputError(f"{path} is not a fastText .bin model. Read a .vec file with load_word2vec_format.")
    try:
        return _parse_header(head)
    except MalformedFileError as error:
        raise InputError(f"{path} {error}.") from None


def _parse_header(head: bytes) -> FastTextHeader:
    if len(head) < HEADER.size:
        raise MalformedFileError(_TRUNCATED_MESSAGE)
    header = FastTextHeader(*HEADER.unpack_from(head))
    if header.version not in (11, layout.VERSION):
        raise MalformedFileError(
            f"is a fastText model of version {header.version}. Only versions 11 and 12 can be read"
        )
    for quantity, value, minimum, maximum in [
        ("dimensions", header.dim, 1, MAX_DIM),
        ("words", header.word_count, 1, MAX_DISTINCT_TOKENS),
        ("labels", header.label_count, 0, MAX_DISTINCT_TOKENS),
        ("buckets", header.bucket_count, 0, 2**31 - 1),
        ("characters in its longest n-gram", header.max_ngram_length, 0, MAX_NGRAM_LENGTH),
    ]:
        if not minimum <= value <= maximum:
            raise MalformedFileError(
                f"is a fastText model with {value:,} {quantity}. Only {minimum} to {maximum:,} can be read"
            )
    if header.entry_count != header.word_count + header.label_count:
        raise MalformedFileError(
            f"is a fastText model whose header is damaged: it has {header.entry_count:,} entries, but "
            f"{header.word_count:,} words and {header.label_count:,} labels"
        )
    if header.prune_index_size >= 0:
        raise MalformedFileError(_QUANTIZED_MESSAGE)
    return header


def _parse_dictionary(
    header: FastTextHeader, blocks: Iterator[bytes], max_word_count: int
) -> tuple[list[bytes], np.ndarray, int, bytes]:
    """Return the first `max_word_count` words, their counts, the dictionary's byte size, and the bytes after it."""
    raw_words: list[bytes] = []
    counts, entry_count, dictionary_size, remainder = [], 0, 0, b""
    for block in blocks:
        *words, remainder = _END_OF_WORD.split(buffer := remainder + block, header.entry_count - entry_count)
        end_offsets = np.cumsum(np.fromiter(map(len, words), np.int64, len(words)) + 1 + DICTIONARY_ENTRY.itemsize)
        entry_bytes = np.frombuffer(buffer, np.uint8)[end_offsets[:, None] + np.arange(-DICTIONARY_ENTRY.itemsize, 0)]
        entries = entry_bytes.view(DICTIONARY_ENTRY)[:, 0]
        expected_is_label = entry_count + np.arange(len(words)) >= header.word_count
        is_damaged = (entries["count"] < 0) | (entries["is_label"] != expected_is_label)
        if is_damaged.any():
            raise MalformedFileError(
                f"is a fastText model whose dictionary is damaged at word {entry_count + is_damaged.argmax() + 1:,}"
            )
        counts.append(entries["count"][: max_word_count - len(raw_words)].copy())
        raw_words += words[: max_word_count - len(raw_words)]
        entry_count, dictionary_size = entry_count + len(words), dictionary_size + len(buffer) - len(remainder)
        if entry_count == header.entry_count:
            return raw_words, np.concatenate(counts), dictionary_size, remainder
        check_row_length(remainder, entry_count)
    raise MalformedFileError(_TRUNCATED_MESSAGE)


def _check_shape(matrix_header: bytes, shape: tuple[int, int]) -> None:
    if len(matrix_header) < MATRIX_HEADER.size:
        raise MalformedFileError(_TRUNCATED_MESSAGE)
    if (stored_shape := MATRIX_HEADER.unpack_from(matrix_header)[1:]) != shape:
        raise MalformedFileError(
            f"is a damaged fastText model: a matrix has the shape {stored_shape} instead of {shape}"
        )


def _map_bytes(path: Path, offset: int, blocks: Iterator[bytes], expected_size: int) -> np.ndarray:
    """Memory-map `path` from `offset` on. For a compressed file or a pipe, map a temporary copy of `blocks`."""
    if path.is_file():
        with path.open("rb") as file:
            if file.read(len(layout.MAGIC)) == layout.MAGIC:
                return np.asarray(np.memmap(file, mode="r", offset=offset))
    with tempfile.TemporaryFile() as temporary_file:
        for block in blocks:
            with translate_write_errors(Path(tempfile.gettempdir())):
                temporary_file.write(block)
                temporary_file.flush()
            if temporary_file.tell() > expected_size:
                break
        return np.asarray(np.memmap(temporary_file, mode="r"))
