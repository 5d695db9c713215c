"""Atomic changes to a run directory: files are staged, committed by one rename, and rolled forward to their names."""

import errno
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from filelock import FileLock, Timeout

from hogwild_w2v.corpus.corpus_store import CORPUS_FILES
from hogwild_w2v.errors import HogwildError, InputError
from hogwild_w2v.storage import file_names
from hogwild_w2v.system.filesystem import copy_permissions, translate_write_errors

CORPUS_COPY_FILES = tuple(f"{file_names.CORPUS_COPY_DIRECTORY}/{name}" for name in CORPUS_FILES)
RESUME_FILES = (file_names.CHECKPOINT, *CORPUS_COPY_FILES)
# In the order of publication. The first and the last mark the phases of a roll-forward.
RUN_FILES = (
    file_names.VOCABULARY,
    *file_names.ARRAY_FILES,
    *file_names.ATTACHMENTS,
    file_names.SCORES,
    *RESUME_FILES,
    file_names.MANIFEST,
)

_SCRATCH_PREFIX = ".run-writer-"


class LockedDirectory:
    """A run directory whose lock this process holds.

    Attributes:
        path: The directory as the user named it.
        pinned_path: The same directory, reached through this writer's scratch subdirectory. It stops resolving if
            `path` is deleted or replaced, so no operation can reach another run that has taken the name.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._scratch_path = path.absolute() / f"{_SCRATCH_PREFIX}{os.urandom(8).hex()}"
        self._discarded_path = path.absolute() / f"{_SCRATCH_PREFIX}{os.urandom(8).hex()}"
        self._staging_path = self._scratch_path / "staging"
        self.pinned_path = self._scratch_path / os.pardir

    @contextmanager
    def stage_file(self, name: str) -> Iterator[BinaryIO]:
        """Open the file `name` for writing in the staging directory, with the permissions of the file it replaces."""
        path = self._staging_path / name
        with self._translate_errors(name):
            self._staging_path.mkdir(exist_ok=True)
            path.parent.mkdir(exist_ok=True)
            previous_path = self._find_previous_file(name)
            creation_mode = 0o600 if previous_path else 0o666
            try:
                with open(path, "wb", opener=lambda target, flags: os.open(target, flags, creation_mode)) as file:
                    if previous_path:
                        copy_permissions(previous_path, path)
                    yield file
                    file.flush()
                    os.fsync(file.fileno())
            except BaseException:
                path.unlink(missing_ok=True)
                raise

    def commit(self) -> None:
        """Replace the directory's run, and any pending run, with the staged one."""
        with self._translate_errors():
            self._rename_staging(file_names.COMMITTED_RUN)
            self._roll_forward()

    def commit_as_pending(self) -> None:
        """Make the staged run the pending run, and leave the directory's model as it is."""
        with self._translate_errors():
            self._remove_pending_run()
            self._rename_staging(file_names.PENDING_RUN)

    def update_files(self) -> None:
        """Move the staged files one by one into the latest run, which is the pending run if there is one."""
        with self._translate_errors():
            _move_files(self._staging_path, file_names.find_latest_generation(self.pinned_path))

    def remove_resume_files(self) -> None:
        """Remove the checkpoint and the corpus copy."""
        for name in RESUME_FILES:
            with suppress(FileNotFoundError, NotADirectoryError):
                (self.pinned_path / name).unlink()
        with suppress(OSError):  # It stays if the user has put files in it.
            (self.pinned_path / file_names.CORPUS_COPY_DIRECTORY).rmdir()

    def _recover(self) -> None:
        """Create the scratch directory, remove those of killed writers, and complete their roll-forward."""
        for name in (
            file_names.PENDING_RUN,
            file_names.COMMITTED_RUN,
            f"{file_names.COMMITTED_RUN}/{file_names.CORPUS_COPY_DIRECTORY}",
        ):
            if (self.path / name).is_symlink():  # Following it would move or replace files outside the directory.
                raise InputError(f"{self.path / name} is a symbolic link. Remove it, or replace it with a copy.")
        for abandoned_path in self.path.glob(_SCRATCH_PREFIX + "[0-9a-f]" * 16):
            shutil.rmtree(abandoned_path, ignore_errors=True)
        self._scratch_path.mkdir()
        self._roll_forward()

    def _clean_up(self) -> None:
        """Complete a roll-forward and remove the scratch directory. It can be repeated after an interruption."""
        if self._scratch_path.exists():
            with suppress(OSError):  # Readers do not depend on it, and the next writer retries it.
                self._roll_forward()
            with suppress(OSError):  # From here on, a thread that outlived an interrupted save cannot create files.
                self._scratch_path.rename(self._discarded_path)
        for path in (self._discarded_path, self._scratch_path):
            shutil.rmtree(path, ignore_errors=True)

    def _rename_staging(self, name: str) -> None:
        if (self._staging_path / file_names.CORPUS_COPY_DIRECTORY).exists():
            _sync_directory(self._staging_path / file_names.CORPUS_COPY_DIRECTORY)
        _sync_directory(self._staging_path)
        self._staging_path.rename(self.pinned_path / name)
        _sync_directory(self.pinned_path)

    def _roll_forward(self) -> None:
        """Move a committed run's files to their documented names. It can be repeated after a kill at any point."""
        if not (committed_path := self.pinned_path / file_names.COMMITTED_RUN).exists():
            return
        # The vocabulary moves first. Until then, all run files in the directory belong to the old run.
        if (committed_path / file_names.VOCABULARY).exists():
            self._remove_old_run()
        _move_files(committed_path, self.pinned_path)
        shutil.rmtree(committed_path)

    def _remove_old_run(self) -> None:
        root = self.pinned_path
        (root / file_names.MANIFEST).unlink(missing_ok=True)
        if (root / file_names.W_IN).exists():
            # Renamed and not deleted, because a file of that name may be the user's.
            for name in file_names.DERIVED_FILES:
                if (root / name).is_file():
                    (root / name).replace(root / f"{file_names.OLD_MODEL_PREFIX}{name}")
        for name in file_names.MODEL_FILES:
            (root / name).unlink(missing_ok=True)
        self.remove_resume_files()
        self._remove_pending_run()
        _sync_directory(root)

    def _remove_pending_run(self) -> None:
        if (pending_path := self.pinned_path / file_names.PENDING_RUN).exists():
            shutil.rmtree(pending_path.rename(self._scratch_path / file_names.PENDING_RUN))

    def _find_previous_file(self, name: str) -> Path | None:
        """Return the file whose permissions `name` inherits: its predecessor, or else the old run's vocabulary."""
        return next(filter(Path.is_file, (self.pinned_path / name, self.pinned_path / file_names.VOCABULARY)), None)

    @contextmanager
    def _translate_errors(self, name: str = "") -> Iterator[None]:
        with translate_write_errors(self.path / name):
            try:
                yield
            except FileNotFoundError as error:
                if self._scratch_path.exists():
                    raise
                raise HogwildError(
                    f"Cannot write to {self.path}: it was deleted, moved or replaced after this process locked it."
                ) from error


@contextmanager
def lock_directory(path: Path) -> Iterator[LockedDirectory]:
    """Lock a run directory against other writers, and complete any interrupted commit.

    Args:
        path: The directory. If it is created here and nothing is committed to it, it is removed again.

    Yields:
        The locked directory. Files that are still staged at the end are discarded.

    Raises:
        InputError: Another writer holds the lock.
    """
    is_new, directory = not path.exists(), LockedDirectory(path)
    lock = FileLock(path / file_names.LOCK, timeout=0)

    def release_directory() -> None:
        directory._clean_up()
        lock.release()

    try:
        with translate_write_errors(path):
            path.mkdir(parents=True, exist_ok=True)
            try:
                lock.acquire()
            except Timeout:
                raise InputError(f"Another process is writing to {path}.") from None
            directory._recover()
        yield directory
    finally:
        try:
            is_pinned = directory._scratch_path.exists()
            release_directory()
        except BaseException:  # A signal must not leave the lock held by a process that goes on, such as a notebook.
            release_directory()
            raise
        if is_new and is_pinned:
            remove_if_unused(path)


def remove_if_unused(directory: Path) -> None:
    """Remove `directory` if it holds nothing but a lock file."""
    with suppress(OSError):
        if {path.name for path in directory.iterdir()} <= {file_names.LOCK}:
            (directory / file_names.LOCK).unlink(missing_ok=True)
            directory.rmdir()


def _move_files(source: Path, destination: Path) -> None:
    for name in RUN_FILES:
        if (source / name).exists():
            if name in CORPUS_COPY_FILES:
                (destination / file_names.CORPUS_COPY_DIRECTORY).mkdir(exist_ok=True)
            if name == file_names.MANIFEST:  # After a power failure too, it must not precede the files that it lists.
                _sync_directory(destination)
            (source / name).replace(destination / name)
            if name == file_names.VOCABULARY:  # Otherwise a recovery could take the new files for the old run's.
                _sync_directory(destination)
                _sync_directory(source)
    _sync_directory(destination)


def _sync_directory(path: Path) -> None:
    if sys.platform != "win32":  # Windows cannot open a directory.
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        except OSError as error:
            if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # Some network file systems do not support it.
                raise
        finally:
            os.close(descriptor)
