"""Detection of run directories and exported vectors in a corpus directory. Exports are recognized by content."""

import re
from contextlib import closing
from itertools import islice
from pathlib import Path

import numpy as np

from hogwild_w2v.readers.vector_layout import NUMBER, detect_vector_layout
from hogwild_w2v.system.filesystem import iter_decompressed_streams, translate_read_errors

HEAD_BYTES = 4096
RUN_DIRECTORY_MARKERS = frozenset({"manifest.json", "config.yaml", "vocab.json"})  # in every run format
_COMPRESSED_SUFFIXES = (".gz", ".bz2", ".xz", ".zst", ".zip")


def is_run_directory(file_names: list[str]) -> bool:
    """Return whether a directory that contains `file_names` is a stored run."""
    return RUN_DIRECTORY_MARKERS.issubset(file_names)


def find_vector_files(files: list[Path]) -> list[Path]:
    """Return those of `files` that are word2vec, GloVe, fastText or projector files."""
    matrix_files = {file for file in files if _is_vector_file(_read_head(file))}
    # The projector's words are in `name.metadata.tsv`, beside `name.tsv`.
    return [
        file
        for file in files
        if file in matrix_files or (matrix_files and _get_projector_matrix_path(file) in matrix_files)
    ]


def _get_projector_matrix_path(file: Path) -> Path:
    return file.parent / "".join(file.name.rsplit(".metadata", 1))


def _read_head(path: Path) -> bytes:
    if not path.is_file():  # Reading a pipe would consume it.
        return b""
    with translate_read_errors(path), path.open("rb") as file:
        if not path.name.lower().endswith(_COMPRESSED_SUFFIXES):
            return file.read(HEAD_BYTES)
        with closing(iter_decompressed_streams(file, str(path))) as documents:
            # An archive of several documents is not an export.
            heads = [stream.read(HEAD_BYTES) for _, stream in islice(documents, 2)]
            return heads[0] if len(heads) == 1 else b""


def _is_vector_file(head: bytes) -> bool:
    """Return whether `head` has a vector file's layout, and values that a corpus of codes or prices would not have."""
    if len(head) == HEAD_BYTES:  # It may end in the middle of a number.
        head = head.rstrip(b"0123456789.e+-")
    if not (layout := detect_vector_layout(head)) or layout.format == "fasttext":
        return layout is not None
    if layout.format == "binary":
        vector_bytes = layout.body.partition(b" ")[2]
        vector = np.frombuffer(vector_bytes, "<f4", min(layout.dim, len(vector_bytes) // 4))
        # Text in another encoding is not valid UTF-8 either, but has no control bytes.
        return bool(re.search(rb"[\0-\x08\x0e-\x1b]", layout.body)) and bool((np.abs(vector) < 1e4).all())
    body = layout.body.rsplit(b"\n", 1)[0]  # The last row may be incomplete.
    rows = [row.split() for row in body.splitlines()]
    is_rectangular = len({len(row) for row in rows}) == 1
    has_only_floats = all(NUMBER.fullmatch(field) and not field.isdigit() for row in rows for field in row[1:])
    return is_rectangular and has_only_floats and bool(re.search(rb"\.\d{5}", body))
