"""Writing word2vec binary and text, GloVe text, and the TensorBoard projector's pair of files."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, repeat
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from hogwild_w2v.errors import InputError
from hogwild_w2v.system.filesystem import atomic_write
from hogwild_w2v.vectors.formats.float_text import format_float_rows

_FORMATS_BY_SUFFIX = {".bin": "binary", ".txt": "text", ".vec": "text", ".tsv": "projector"}
_COMPRESSIONS: dict[str, Any] = {".gz": "gz", ".bz2": "bz2", ".xz": "xz"}
_BLOCK_FLOAT_COUNT = 1 << 13


def resolve_export_paths(path: Path, format: str | None) -> tuple[str, list[Path]]:
    """Return `format`, or the one that `path`'s suffix implies, and the files that an export to `path` writes."""
    uncompressed_path = path.with_suffix("") if path.suffix.lower() in _COMPRESSIONS else path
    if path.suffix.lower() in (".zip", ".zst"):
        raise InputError(f"Cannot write {path.suffix} files. Use .gz, .bz2 or .xz.")
    format = format or _FORMATS_BY_SUFFIX.get(uncompressed_path.suffix.lower())
    if format not in ("binary", "text", "glove", "projector", "fasttext"):
        raise InputError(
            f"Which format is {path.name}? End it in .bin, .txt, .vec or .tsv, "
            "or give --format binary, text, glove, projector or fasttext."
        )
    metadata_path = path.with_name(f"{uncompressed_path.stem}.metadata{path.name[len(uncompressed_path.stem) :]}")
    return format, [path, metadata_path] if format == "projector" else [path]


def write_vector_file(
    path: Path, words: list[Any], matrix: np.ndarray, format: str | None, spaces: str | None
) -> list[Path]:
    """Write word vectors in any format but `fasttext`.

    Args:
        path: The output file. Its suffix selects the compression.
        words: The word of each row.
        matrix: The vectors.
        format: `binary`, `text`, `glove` or `projector`. None infers it from `path`.
        spaces: As for `encode_words`.

    Returns:
        The files that were written.
    """
    format, paths = resolve_export_paths(path, format)
    raw_words = encode_words(words, format, spaces)
    with open_compressed_output(path) as file:
        if format in ("binary", "text"):
            file.write(b"%d %d\n" % matrix.shape)
        block_row_count = max(1, _BLOCK_FLOAT_COUNT // matrix.shape[1])
        for start in range(0, len(matrix), block_row_count):
            rows = np.ascontiguousarray(matrix[start : start + block_row_count], "<f4")
            file.write(_format_rows(raw_words[start : start + block_row_count], rows, format))
        if format == "projector":  # With one column, the projector expects no header.
            with open_compressed_output(paths[1]) as metadata_file:
                metadata_file.write(b"\n".join([*raw_words, b""]))
    return paths


def _format_rows(raw_words: list[bytes], rows: np.ndarray, format: str) -> bytes:
    if format == "binary":
        floats = rows.view(f"V{rows.strides[0]}")[:, 0].tolist()
        return b"".join(chain.from_iterable(zip(raw_words, repeat(b" "), floats, repeat(b"\n"))))
    if not np.isfinite(rows).all():
        raise InputError("The vectors hold NaN or infinity.")
    if format == "projector":
        return b"".join(line[1:] for line in format_float_rows(rows)).replace(b" ", b"\t")
    return b"".join(chain.from_iterable(zip(raw_words, format_float_rows(rows), strict=True)))


def encode_words(words: list[Any], format: str, spaces: str | None) -> list[bytes]:
    """Encode words for a vector file. Call it before opening the file, so that a failure writes nothing.

    Args:
        words: The words or integer ids.
        format: The file format, which determines the delimiters that a word must not contain.
        spaces: The replacement for whitespace characters and for an empty word, or None for no replacement.

    Returns:
        The words in UTF-8.

    Raises:
        InputError: `format` cannot hold a word, or `spaces` makes two words equal.
    """
    texts = list(map(str, words))
    delimiters = {"projector": "\t\n\r", "fasttext": "\0\n"}.get(format, " \t\n\r\x0b\x0c")
    if spaces is not None:
        if not isinstance(spaces, str) or re.search(f"[{delimiters}]", spaces):
            raise InputError(f"--spaces (spaces=) must be text that the format can hold, such as '_', not {spaces!r}.")
        translation_table = dict.fromkeys(map(ord, " \t\n\r\x0b\x0c"), spaces)
        texts = [text.translate(translation_table) or spaces for text in texts]
        if len(set(texts)) < len(texts):
            raise InputError(f"With {spaces!r} for spaces, two words would be the same. Choose another --spaces.")
    joined = "".join(texts)
    if not all(texts):
        raise InputError(
            f"The word in row {texts.index('') + 1:,} is empty, which the {format} format cannot hold. "
            "Write _ in its place with --spaces _ (spaces='_')."
        )
    if any(character in joined for character in delimiters):
        invalid_word = next(text for text in texts if re.search(f"[{delimiters}]", text))
        raise InputError(
            f"The {format} format cannot hold the word {invalid_word!r}. Replace spaces with --spaces _ (spaces='_')."
        )
    try:
        return "\n".join(texts).encode("utf-8", "surrogateescape").split(b"\n")
    except UnicodeEncodeError as error:
        raise InputError(f"A word is not valid Unicode: {error}") from None


@contextmanager
def open_compressed_output(path: Path) -> Iterator[BinaryIO]:
    """Yield a file that atomically replaces `path`, compressed according to its suffix."""
    from xopen import xopen

    with atomic_write(path) as file:
        if compression := _COMPRESSIONS.get(path.suffix.lower()):
            with xopen(file, "wb", threads=0, format=compression) as compressed_file:
                yield compressed_file
        else:
            yield file
