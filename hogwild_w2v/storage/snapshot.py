"""Access to one generation of a run's files, without a lock or write permission. `run_reader` parses them."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Protocol

import numpy as np

from hogwild_w2v.errors import InputError
from hogwild_w2v.storage import file_names
from hogwild_w2v.storage.archive import ArchiveSnapshot, is_model_file
from hogwild_w2v.storage.array_files import map_array
from hogwild_w2v.system.filesystem import translate_read_errors

# A lookup misses an existing manifest only if a writer commits between its two `open` calls.
_MANIFEST_LOOKUP_ATTEMPTS = 50


class Snapshot(Protocol):
    """The files of a run, by name. A read raises KeyError if the file is absent."""

    path: Path  # for error messages

    def __contains__(self, name: str) -> bool: ...

    def read_bytes(self, name: str) -> bytes: ...

    def read_array(self, name: str) -> np.ndarray: ...


@dataclass
class MemorySnapshot:
    """A run that is about to be written."""

    path: Path
    contents: Mapping[str, bytes]
    arrays: Mapping[str, np.ndarray]

    def __contains__(self, name: str) -> bool:
        return name in self.contents or name in self.arrays

    def read_bytes(self, name: str) -> bytes:
        return self.contents[name]

    def read_array(self, name: str) -> np.ndarray:
        return self.arrays[name]


@dataclass
class DirectorySnapshot:
    """Open files, which stay readable when a writer replaces them."""

    path: Path
    files: Mapping[str, BinaryIO]

    def __contains__(self, name: str) -> bool:
        return name in self.files

    def read_bytes(self, name: str) -> bytes:
        (file := self.files[name]).seek(0)
        return file.read()

    def read_array(self, name: str) -> np.ndarray:
        (file := self.files[name]).seek(0)
        return map_array(file)


def is_stored_run(path: Path) -> bool:
    """Return whether `path` is for `open_snapshot`: a directory or a model file, not a file of another format."""
    return path.is_dir() or is_model_file(path)


@contextmanager
def open_snapshot(path: Path, requested_names: tuple[str, ...] = file_names.MODEL_FILES) -> Iterator[Snapshot]:
    """Open a model file, or the current generation of a run directory. Retry if a writer commits meanwhile.

    Args:
        path: The run directory or model file.
        requested_names: The files to open besides the manifest, if they exist.

    Yields:
        The open files. During a roll-forward they can include old files that the manifest does not list.

    Raises:
        InputError: `path` has no manifest, or a file cannot be opened.
    """
    if is_model_file(path):
        with translate_read_errors(path):
            archive_file = path.open("rb")
        with archive_file:
            yield ArchiveSnapshot(path, archive_file)
        return
    while True:
        with ExitStack() as stack:
            manifest_file, search_path = _open_manifest(path)
            files = {file_names.MANIFEST: stack.enter_context(manifest_file)}
            for name in requested_names:
                for parent in search_path:
                    if file := _open_if_exists(parent / name):
                        files[name] = stack.enter_context(file)
                        break
            # A writer removes the manifest before it changes a file, and each manifest has a random `generation`.
            with _open_manifest(path)[0] as current_file, translate_read_errors(path / file_names.MANIFEST):
                is_consistent = current_file.read() == manifest_file.read()
            if is_consistent:
                yield DirectorySnapshot(path, files)
                return


def _open_manifest(directory: Path) -> tuple[BinaryIO, list[Path]]:
    """Return the current manifest, and the directories to search for its files, in order."""
    for _ in range(_MANIFEST_LOOKUP_ATTEMPTS):
        for search_path in ([directory / file_names.COMMITTED_RUN, directory], [directory]):
            if file := _open_if_exists(search_path[0] / file_names.MANIFEST):
                return file, search_path
    raise InputError(f"{directory} is not a run directory: it has no {file_names.MANIFEST}")


def _open_if_exists(path: Path) -> BinaryIO | None:
    with translate_read_errors(path), suppress(FileNotFoundError, NotADirectoryError):
        return path.open("rb")
    return None
