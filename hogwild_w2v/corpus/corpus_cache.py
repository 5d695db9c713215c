"""The cache of encoded corpora.

Each run has a private scratch directory and shares files with the cache through hard links. An entry can therefore be
evicted at any time, and is published atomically by one rename.

The cache directory may contain user files, so a path is removed only if its name and its contents match ours.
"""

import os
import re
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout

from hogwild_w2v.corpus.corpus_store import CORPUS_FILES, Corpus, read_corpus
from hogwild_w2v.corpus.token_stream import TOKEN_IDS_FILE
from hogwild_w2v.errors import InputError
from hogwild_w2v.system.filesystem import get_cache_directory

DEFAULT_SIZE_LIMIT_GB = 10
_SCRATCH_PREFIX = "hogwild-w2v-"
_LOCK_FILE = "in-use.lock"
_SOURCES_FILE = "sources.txt"
_INPUT_SUMMARY_FILE = "input-summary.txt"
_KEY_PATTERN = "[0-9a-f]{32}"


class CacheEntry(NamedTuple):
    directory: Path
    size_bytes: int
    last_used: float
    sources: str


def get_size_limit() -> int:
    """Return the cache size limit in bytes, from HOGWILD_W2V_CACHE_GB."""
    text = os.environ.get("HOGWILD_W2V_CACHE_GB", DEFAULT_SIZE_LIMIT_GB)
    try:
        return int(float(text) * 1e9)
    except ValueError, OverflowError:
        raise InputError(f"HOGWILD_W2V_CACHE_GB should be a number, not {text!r}.") from None


@contextmanager
def open_scratch_directory() -> Iterator[Path]:
    """Yield a private directory that is removed on exit. Also remove the directories of killed runs."""
    try:
        directory = Path(tempfile.mkdtemp(prefix=_SCRATCH_PREFIX, dir=get_cache_directory("scratch")))
        _remove_stale_scratch()
    except OSError:  # a read-only home
        directory = Path(tempfile.mkdtemp(prefix=_SCRATCH_PREFIX))
    try:
        with ExitStack() as stack:
            with suppress(OSError):  # Without lock support, other runs cannot remove the directory either.
                stack.enter_context(FileLock(directory / _LOCK_FILE))
            yield directory
    finally:
        shutil.rmtree(directory, ignore_errors=True)


def _list_matching_paths(section: str, pattern: str) -> list[Path]:
    """Return the paths in the cache's `section` whose names match `pattern`. Symlinks are never cache files."""
    return [
        path
        for path in get_cache_directory(section).iterdir()
        if re.fullmatch(pattern, path.name) and not path.is_symlink()
    ]


def _remove_stale_scratch() -> None:
    for directory in _list_matching_paths("scratch", _SCRATCH_PREFIX + r"\w{8}"):
        with suppress(OSError, Timeout):
            has_data = (directory / TOKEN_IDS_FILE).exists() or (directory / "fetched" / TOKEN_IDS_FILE).exists()
            # A new directory is briefly unlocked.
            if has_data or time.time() - (directory / _LOCK_FILE).stat().st_mtime > 60:
                with FileLock(directory / _LOCK_FILE, timeout=0):
                    pass
                shutil.rmtree(directory, ignore_errors=True)


def _remove_entry(entry: Path) -> None:
    with suppress(OSError):  # An unrecognized file is kept, and so is its directory.
        for name in (_SOURCES_FILE, _INPUT_SUMMARY_FILE, *reversed(CORPUS_FILES)):
            (entry / name).unlink(missing_ok=True)
        entry.rmdir()


def load_corpus(key: str, scratch: Path, sources: dict[str, str]) -> Corpus | None:
    """Load a cache entry. A corrupt entry is removed.

    Args:
        key: The cache key.
        scratch: The run's scratch directory, which receives hard links to the files.
        sources: The digest of each source file.

    Returns:
        The corpus, or None if there is no valid entry.
    """
    with suppress(OSError):
        entry = get_cache_directory("corpora") / key
        with suppress(OSError, ValueError):
            os.utime(entry)
            return read_corpus(_link_corpus_files(entry, scratch / "fetched"), sources)
        _remove_entry(entry)
    return None


def _link_corpus_files(source: Path, target: Path) -> Path:
    target.mkdir()
    for name in CORPUS_FILES:
        os.link(source / name, target / name)
    return target


def read_input_summary(key: str) -> str:
    """Return the `input_summary` that was stored under `key`, or an empty string."""
    with suppress(OSError):
        return (get_cache_directory("corpora") / key / _INPUT_SUMMARY_FILE).read_text("utf-8", "replace")
    return ""


def store_corpus(key: str, corpus: Corpus, input_summary: str = "") -> None:
    """Cache `corpus` and its `input_summary` under `key` if it fits, and evict the least recently used entries."""
    remaining_bytes = get_size_limit()
    with suppress(OSError):  # Another run stored this key first, or the file system has no hard links.
        staged = _link_corpus_files(corpus.directory, corpus.directory / "staged")
        first, *others = corpus.source_digests
        label = f"{first} and {len(others):,} more" if others else first
        (staged / _SOURCES_FILE).write_text(label, "utf-8", "backslashreplace")
        if input_summary:
            (staged / _INPUT_SUMMARY_FILE).write_text(input_summary, "utf-8", "backslashreplace")
        if _compute_entry_size(staged) <= remaining_bytes:
            staged.rename(get_cache_directory("corpora") / key)
        for entry in list_entries():
            remaining_bytes -= entry.size_bytes
            if remaining_bytes < 0:
                _remove_entry(entry.directory)


def _compute_entry_size(directory: Path) -> int:
    return sum(file.stat().st_size for file in directory.iterdir() if file.name in (*CORPUS_FILES, _SOURCES_FILE))


def list_entries() -> list[CacheEntry]:
    """Return the cache entries, most recently used first."""
    entries = []
    for directory in _list_matching_paths("corpora", _KEY_PATTERN):
        with suppress(OSError):  # evicted meanwhile
            if (directory / TOKEN_IDS_FILE).exists():
                label = (
                    (directory / _SOURCES_FILE).read_text("utf-8", "replace")
                    if (directory / _SOURCES_FILE).exists()
                    else ""
                )
                entries.append(CacheEntry(directory, _compute_entry_size(directory), directory.stat().st_mtime, label))
    return sorted(entries, key=lambda entry: -entry.last_used)


def clear_cache() -> None:
    """Remove the encoded corpora, stale scratch directories and compiled kernels."""
    for entry in list_entries():
        _remove_entry(entry.directory)
    _remove_stale_scratch()
    for file in _list_matching_paths("kernels", _KEY_PATTERN + r"(\.bc|\.o|\.lock|\.o\.lock)"):
        with suppress(OSError):  # Windows cannot delete a lock file that is in use.
            file.unlink()
