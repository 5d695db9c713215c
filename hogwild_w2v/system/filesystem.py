"""Reading possibly compressed files, writing files atomically, and the cache directory."""

import glob
import json
import os
import shutil
import stat
import sys
from collections.abc import Generator, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import BinaryIO, cast

from hogwild_w2v.errors import HogwildError, InputError
from hogwild_w2v.system.signals import unwind_on_termination

if sys.platform != "win32":
    import fcntl

PARTIAL_SUFFIX = ".partial"
# Matched by name: they share no base class, and xopen's decompressors depend on the platform.
_DECOMPRESSION_ERROR_NAMES = ("EOFError", "BadZipFile", "IsalError", "LZMAError", "ZstdError")


def get_cache_directory(name: str) -> Path:
    """Return the cache subdirectory `name`, creating it with access for the current user only."""
    import platformdirs

    root = Path(os.environ.get("HOGWILD_W2V_CACHE") or platformdirs.user_cache_dir("hogwild-w2v", False))
    directory = root.expanduser().absolute() / name
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    return directory


def is_hidden(relative_path: str) -> bool:
    """Return whether `relative_path`, in a directory or archive, is hidden or system metadata such as `.DS_Store`."""
    parts = PurePosixPath(relative_path).parts
    return any(part.startswith(".") or part in ("__MACOSX", "Thumbs.db", "desktop.ini") for part in parts)


@contextmanager
def translate_read_errors(name: object) -> Iterator[None]:
    """Convert I/O and decompression errors in the block to an InputError that names the file `name`."""
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror or error}") from error
    except Exception as error:
        if type(error).__name__ not in _DECOMPRESSION_ERROR_NAMES and not type(error).__module__.startswith("zlib"):
            raise
        raise InputError(f"Cannot read {name}: the archive is cut off or damaged ({error})") from error


def iter_decompressed_streams(file: BinaryIO, name: str) -> Generator[tuple[str, BinaryIO]]:
    """Open each document in a possibly compressed file.

    Args:
        file: The file, opened in binary mode.
        name: Its name. The suffix `.zip` selects the zip format.

    Yields:
        The name and decompressed stream of each zip member, or of the file itself.
    """
    import zipfile

    from xopen import xopen

    if name.lower().endswith(".zip"):
        with _translate_zip_errors(name):
            archive = zipfile.ZipFile(file)
        with archive:
            for member in sorted(archive.infolist(), key=lambda member: member.filename):
                if not member.filename.endswith("/") and not is_hidden(member.filename):
                    with _translate_zip_errors(name):
                        member_file = archive.open(member)
                    with member_file as stream:
                        yield f"{name}/{member.filename}", cast(BinaryIO, stream)
    else:
        with xopen(file, "rb", threads=0) as stream:
            yield name, stream


@contextmanager
def _translate_zip_errors(name: str) -> Iterator[None]:
    try:
        yield
    except (RuntimeError, ValueError, OverflowError) as error:  # Encryption, Deflate64, or a corrupt directory.
        raise InputError(f"Cannot read {name}: {error}. Unpack it first.") from error


@contextmanager
def translate_write_errors(path: Path) -> Iterator[None]:
    """Convert an OSError in the block to a HogwildError that names `path`."""
    try:
        yield
    except OSError as error:
        raise HogwildError(f"Cannot write to {path}: {error.strerror or error}") from error


@contextmanager
def atomic_write(path: Path, *, permissions_from: Path | None = None) -> Iterator[BinaryIO]:
    """Write a file that appears at `path` complete or not at all, also on SIGTERM and SIGHUP.

    Args:
        path: The file to create or replace.
        permissions_from: The file whose permissions the new one gets, if it exists. By default, `path`.

    Yields:
        A temporary file in the same directory, which is renamed to `path` when the block succeeds.

    Raises:
        HogwildError: The file cannot be written.
    """
    # The suffix is random, because threads share a process id and containers may too.
    partial_path = path.with_name(f".{path.name}.{os.urandom(6).hex()}{PARTIAL_SUFFIX}")
    with unwind_on_termination(), translate_write_errors(path):
        permissions_source = permissions_from or path
        is_replacement = permissions_source.is_file()
        # A descriptor that another user opened before chmod would stay readable after it.
        initial_mode = 0o600 if is_replacement else 0o666
        try:
            with _create_locked_file(partial_path, initial_mode) as file:
                with file:
                    if is_replacement:
                        copy_permissions(permissions_source, partial_path)
                    yield file
                    file.flush()
                    os.fsync(file.fileno())
                partial_path.replace(path)
        finally:
            if partial_path.exists():
                partial_path.unlink()


def remove_abandoned_partials(path: Path) -> None:
    """Remove the temporary files that killed `atomic_write` calls left beside `path`, but not those in use."""
    for partial_path in path.parent.glob(f".{glob.escape(path.name)}.{'[0-9a-f]' * 12}{PARTIAL_SUFFIX}"):
        with suppress(OSError), ExitStack() as stack:
            if sys.platform != "win32":  # Windows refuses to remove an open file.
                fcntl.flock(stack.enter_context(partial_path.open("r+b")), fcntl.LOCK_EX | fcntl.LOCK_NB)
            partial_path.unlink()


@contextmanager
def _create_locked_file(path: Path, mode: int) -> Iterator[BinaryIO]:
    """Yield the new file `path`. Its lock outlasts `close`, and protects it from `remove_abandoned_partials`."""
    while True:
        with open(path, "wb", opener=lambda name, flags: os.open(name, flags, mode)) as file, ExitStack() as stack:
            if sys.platform != "win32":
                stack.callback(os.close, lock_descriptor := os.dup(file.fileno()))
                with suppress(OSError):  # Some network file systems have no locks.
                    fcntl.flock(lock_descriptor, fcntl.LOCK_EX)
            if path.exists():  # It can be removed before it is locked.
                yield file
                return


def copy_permissions(source: Path, target: Path) -> None:
    """Give `target` the mode of `source`, and its group and owner as far as this process may.

    Args:
        source: An existing file or directory.
        target: The file or directory that replaces it.
    """
    status = source.stat()
    mode = stat.S_IMODE(status.st_mode)
    if sys.platform != "win32":
        for owner, group in ((-1, status.st_gid), (status.st_uid, -1)):
            with suppress(OSError):
                os.chown(target, owner, group)
        if target.stat().st_gid != status.st_gid:  # Another group gets no more access than other users had.
            mode &= ~stat.S_IRWXG | (mode & stat.S_IRWXO) << 3
    with suppress(OSError):  # FAT and some network file systems have no modes.
        target.chmod(mode)


def compute_file_digest(path: Path) -> str:
    """Return the hexadecimal XXH3-128 digest of the file at `path`."""
    import hashlib

    import xxhash

    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()  # type: ignore[arg-type]


def encode_json(content: object, indent: int | None = None) -> bytes:
    """Return `content` as UTF-8 JSON, indented by `indent` or compact.

    Non-ASCII text is not escaped, except for lone surrogates, which UTF-8 cannot encode.
    """
    text = json.dumps(content, ensure_ascii=False, indent=indent, separators=None if indent else (",", ":"))
    return text.encode("utf-8", "backslashreplace")


def write_bytes(path: Path, content: bytes) -> None:
    """Write `content` to `path` atomically."""
    with atomic_write(path) as file:
        file.write(content)


def check_disk_space(directory: Path, required_bytes: int, purpose: str, hint: str = "") -> None:
    """Raise HogwildError if a file system has too little free space.

    Args:
        directory: An existing directory on that file system.
        required_bytes: The space required.
        purpose: What requires it, for the error message.
        hint: Advice appended to the error message.
    """
    if (free_bytes := shutil.disk_usage(directory).free) < required_bytes:
        raise HogwildError(
            f"{directory} has {free_bytes / 1e6:,.0f} MB free, "
            f"but {purpose} needs {required_bytes / 1e6:,.0f} MB. {hint}".rstrip()
        )
