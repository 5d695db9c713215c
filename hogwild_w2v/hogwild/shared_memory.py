"""Shared memory. No other module creates, attaches or unlinks a segment.

On POSIX systems a segment is unlinked as soon as it is created, and workers receive an open descriptor. It is therefore
freed with the last process that holds it, even after SIGKILL. Windows frees named segments that way.
"""

import math
import mmap
import os
import shutil
import socket
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from multiprocessing import shared_memory
from multiprocessing.connection import Connection
from pathlib import Path

import numpy as np

from hogwild_w2v.system import signals

SHM_DIRECTORY = Path("/dev/shm")  # Where Linux stores segments.
_HUGE_PAGE_BYTES = 2 << 20
_MADV_COLLAPSE = 25
_ALIGNMENT_BYTES = 128  # Two cache lines, which some CPUs fetch as a pair.

type ArrayLayout = dict[str, tuple[str, tuple[int, ...]]]  # Each array's dtype and shape, by name.


def _compute_offsets(layout: ArrayLayout) -> tuple[dict[str, int], int]:
    """Return each array's byte offset, and the total size."""
    offsets, size = {}, 0
    for name, (dtype, shape) in layout.items():
        offsets[name] = size
        size += -(-np.dtype(dtype).itemsize * math.prod(shape) // _ALIGNMENT_BYTES) * _ALIGNMENT_BYTES
    return offsets, size


def compute_segment_size(layout: ArrayLayout) -> int:
    """Return the size in bytes of a segment for `layout`.

    Args:
        large segment is rounded up to whole huge pages, which also makes Linux align its mappings to them.
    """
    size = _compute_offsets(layout)[1]
    return -(-size // _HUGE_PAGE_BYTES) * _HUGE_PAGE_BYTES if size > 4 * _HUGE_PAGE_BYTES else size


@dataclass(frozen=True)
class SegmentHandle:
    """What a process needs to attach to a segment."""

    name: str  # The name of a segment, or the path of a file.
    is_file: bool
    layout: ArrayLayout
    descriptor: int | None  # Valid in this process. None on Windows, which attaches by name.


def send_descriptor(pipe: Connection, handle: SegmentHandle) -> None:
    """Send the descriptor of `handle` over `pipe`, directly after the message that contains `handle`."""
    if handle.descriptor is not None:
        with suppress(ConnectionError), _duplicate_as_socket(pipe) as channel:  # The pool reports a dead worker.
            socket.send_fds(channel, [b"."], [handle.descriptor])


def receive_descriptor(pipe: Connection, handle: SegmentHandle) -> SegmentHandle:
    """Receive a descriptor from `pipe`, and return `handle` with it in place of the sender's."""
    if handle.descriptor is None:
        return handle
    with _duplicate_as_socket(pipe) as channel:
        return replace(handle, descriptor=socket.recv_fds(channel, 1, 1)[1][0])


def _duplicate_as_socket(pipe: Connection) -> socket.socket:
    channel = socket.socket(fileno=os.dup(pipe.fileno()))
    channel.setblocking(True)  # A default timeout for sockets would otherwise make the pipe itself non-blocking.
    return channel


def _map_segment(handle: SegmentHandle) -> mmap.mmap:
    """Return a mapping that stays valid as long as any array references it."""
    size = compute_segment_size(handle.layout)
    if handle.descriptor is not None:
        return mmap.mmap(handle.descriptor, size)
    if sys.platform == "win32" and not handle.is_file:
        return mmap.mmap(-1, size, tagname=handle.name)
    with Path(handle.name).open("r+b") as file:
        return mmap.mmap(file.fileno(), size)


class SharedArrays:
    """Arrays in the segment or memory-mapped file that `handle` identifies."""

    def __init__(self, handle: SegmentHandle) -> None:
        self.handle, self._size, self._mapping = handle, compute_segment_size(handle.layout), _map_segment(handle)
        offsets = _compute_offsets(handle.layout)[0]
        self.arrays = {
            name: np.frombuffer(self._mapping, dtype, math.prod(shape), offsets[name]).reshape(shape)
            for name, (dtype, shape) in handle.layout.items()
        }
        self._resources = ExitStack()

    @classmethod
    def create(cls, layout: ArrayLayout, file: Path | None = None) -> SharedArrays:
        """Allocate zeroed arrays.

        Args:
            layout: The dtype and shape of each array.
            file: The path of a file to map, or None for a shared memory segment.

        Returns:
            The arrays, whose `handle` lets other processes attach.

        Raises:
            OSError: The file system has too little free space.
        """
        size, is_posix = compute_segment_size(layout), os.name == "posix"
        directory = file.parent if file else SHM_DIRECTORY
        if directory.is_dir() and shutil.disk_usage(directory).free < size:
            raise OSError(f"{directory} has less than {size / 1e6:,.0f} MB free")
        with ExitStack() as resources:
            if file:
                backing_file = resources.enter_context(file.open("w+b"))
                if is_posix:  # Windows keeps a mapped file until its directory is removed.
                    file.unlink()
                backing_file.truncate(size)
                name, descriptor = str(file), backing_file.fileno()
            else:
                with signals.defer_stop_signals():
                    # The resource tracker would be one more interpreter to start, for a segment that is unlinked here.
                    segment = shared_memory.SharedMemory(create=True, size=size, track=False)
                    segment.unlink()
                    resources.callback(segment.close)
                name, descriptor = segment.name, segment._fd  # type: ignore[attr-defined]
            shared_arrays = cls(SegmentHandle(name, bool(file), layout, descriptor if is_posix else None))
            shared_arrays._resources = resources.pop_all()
        return shared_arrays

    def reserve_pages(self, collapse_pages: Callable[[], None]) -> None:
        """Allocate all pages now, because a full file system would otherwise raise SIGBUS at first access.

        Call it after every worker has attached.

        Args:
            collapse_pages: Makes every worker call `collapse_huge_pages`. It is called before the allocation.

        Raises:
            OSError: The free space has been used up since `create`.
        """
        descriptor = self.handle.descriptor
        if descriptor is None or not hasattr(os, "posix_fallocate"):
            return
        if not self.handle.is_file and self._size % _HUGE_PAGE_BYTES == 0:
            for start in range(0, self._size, _HUGE_PAGE_BYTES):  # Collapsing needs one resident small page.
                os.pwrite(descriptor, b"\0", start)
            collapse_pages()
        os.posix_fallocate(descriptor, 0, self._size)

    def collapse_huge_pages(self, part_index: int, part_count: int) -> None:
        """Move part `part_index` of `part_count` equal parts to huge pages, avoiding most of a large model's TLB
        misses.

        Linux 6.1 and later honor the request even where shared memory gets no huge pages by default.
        """
        start, stop = (
            self._size // _HUGE_PAGE_BYTES * edge // part_count * _HUGE_PAGE_BYTES
            for edge in (part_index, part_index + 1)
        )
        with suppress(OSError, ValueError):
            self._mapping.madvise(_MADV_COLLAPSE, start, stop - start)

    def close(self) -> None:
        """Release this object's references to the segment."""
        self.arrays.clear()
        del self._mapping  # It is unmapped when the last array that uses it is freed.
        self._resources.close()
