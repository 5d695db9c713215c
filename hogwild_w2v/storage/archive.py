"""The model file: a run's files in one uncompressed zip archive, aligned so that its arrays can be memory-mapped."""

import os
import struct
import zipfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import IO, BinaryIO

import numpy as np

from hogwild_w2v.storage.array_files import map_array
from hogwild_w2v.storage.integrity import translate_parse_errors
from hogwild_w2v.system.filesystem import translate_read_errors
from hogwild_w2v.system.signals import defer_stop_signals

_MARKER_NAME = "hogwild-w2v-model"  # an empty first member, which distinguishes a model file from other archives
_ALIGNMENT = 64  # A `.npy` header is a multiple of this too.
_LOCAL_HEADER = struct.Struct("<26xHH")  # the lengths of the name and of the extra fields, which follow it
_ALIGNMENT_FIELD, _ALIGNMENT_FIELD_ID = struct.Struct("<HHH"), 0xD935  # the zip format's extra field for padding
_ZIP64_FIELD_SIZE = 20


def is_model_file(path: Path) -> bool:
    """Return whether `path` is a regular file that starts as a model file does."""
    with translate_read_errors(path):
        if not path.is_file():
            return False
        with path.open("rb") as file:
            head = file.read(_LOCAL_HEADER.size + len(_MARKER_NAME))
    return head.startswith(b"PK\x03\x04") and head.endswith(_MARKER_NAME.encode())


class ArchiveWriter:
    """Writes the members of a model file. `open_archive_writer` creates it."""

    def __init__(self, file: BinaryIO, archive: zipfile.ZipFile) -> None:
        self._file, self._archive = file, archive

    def open_member(self, name: str) -> AbstractContextManager[IO[bytes]]:
        """Return a context manager for a stream that writes the member `name`, at an aligned offset."""
        header_size = _LOCAL_HEADER.size + len(name) + _ALIGNMENT_FIELD.size + _ZIP64_FIELD_SIZE
        padding = bytes(-(self._file.tell() + header_size) % _ALIGNMENT)
        member = zipfile.ZipInfo(name)
        member.extra = _ALIGNMENT_FIELD.pack(_ALIGNMENT_FIELD_ID, 2 + len(padding), _ALIGNMENT) + padding
        return self._archive.open(member, "w", force_zip64=True)


@contextmanager
def open_archive_writer(file: BinaryIO) -> Iterator[ArchiveWriter]:
    """Yield a writer of a model file to the seekable `file`. Stop signals are deferred until the block exits."""
    # An exception inside `zipfile` leaves half-built objects, whose finalizers print tracebacks.
    with defer_stop_signals(), zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_MARKER_NAME), b"")
        yield ArchiveWriter(file, archive)


class ArchiveSnapshot:
    """The `Snapshot` of the model file `path`. The open `file` stays readable when a writer replaces it."""

    def __init__(self, path: Path, file: BinaryIO) -> None:
        self.path, self._file = path, file
        with translate_parse_errors(path), _translate_zip_errors():
            self._archive, file_size = zipfile.ZipFile(file), os.fstat(file.fileno()).st_size
            for member in self._archive.infolist():
                is_stored = member.compress_type == zipfile.ZIP_STORED and member.compress_size == member.file_size
                if not is_stored or not 0 <= member.header_offset <= file_size - member.file_size:
                    raise ValueError(f"its member {member.filename!r} is compressed, or extends past its end")

    def __contains__(self, name: str) -> bool:
        return name in self._archive.namelist()

    def read_bytes(self, name: str) -> bytes:
        with _translate_zip_errors():
            return self._archive.read(name)

    def read_array(self, name: str) -> np.ndarray:
        self._file.seek(self._archive.getinfo(name).header_offset)
        with _translate_zip_errors():
            self._file.seek(sum(_LOCAL_HEADER.unpack(self._file.read(_LOCAL_HEADER.size))), os.SEEK_CUR)
        return map_array(self._file)


@contextmanager
def _translate_zip_errors() -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, struct.error) as error:
        raise ValueError(f"its zip structure is truncated or corrupt ({error})") from error
