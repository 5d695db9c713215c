"""The host's cores, memory and software versions, and glibc allocator tuning."""

import ctypes
import os
import platform
import re
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from hogwild_w2v.errors import HogwildError
from hogwild_w2v.system import cgroups
from hogwild_w2v.version import __version__

_M_ARENA_MAX = -8


def get_available_cpu_count() -> int:
    """Return the number of cores allowed by CPU affinity and cgroup quotas."""
    return min([os.process_cpu_count() or 1, *cgroups.read_cpu_limits()])


def get_available_memory() -> int:
    """Return the bytes available both on the host and within the cgroup limits."""
    import psutil  # Imported late, because workers import this module.

    return min([psutil.virtual_memory().available, *cgroups.read_memory_limits()])


def check_available_memory(required_bytes: int, purpose: str, hint: str) -> None:
    """Raise HogwildError if too little memory is available.

    Args:
        required_bytes: The memory required.
        purpose: What requires it, for the error message.
        hint: Advice appended to the error message.
    """
    if required_bytes > (free_bytes := get_available_memory()):
        raise HogwildError(
            f"{purpose} needs {required_bytes / 1e9:,.1f} GB of memory, and {free_bytes / 1e9:,.1f} GB is free. {hint}"
        )


def describe_machine() -> dict[str, Any]:
    """Return the CPU model, core count, memory size and platform, for a run's manifest."""
    import psutil

    cpu = None
    with suppress(OSError):
        cpu = re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text())
    return {
        "cpu": cpu[1] if cpu else platform.processor() or platform.machine(),
        "cores": get_available_cpu_count(),
        "memory_gib": round(psutil.virtual_memory().total / 2**30, 1),
        "system": f"{platform.system()} {platform.machine()}",
    }


def describe_versions(with_numba: bool) -> dict[str, str]:
    """Return the versions of this package, Python, NumPy and, if `with_numba`, Numba."""
    from importlib.metadata import version  # Imported late, because workers import this module.

    versions = {"hogwild-w2v": __version__, "python": platform.python_version(), "numpy": np.__version__}
    return versions | ({"numba": version("numba")} if with_numba else {})


def raise_malloc_thresholds() -> None:
    """Stop glibc from returning each mid-sized array to the system, only to fault it in again.

    Freeing one large block raises its thresholds permanently (see M_MMAP_THRESHOLD in mallopt(3)).
    """
    np.empty(30 << 20, np.uint8)


def limit_malloc_arenas() -> None:
    """Make glibc use one arena, because `trim_heap` cannot release the top of a per-thread arena.

    This affects the whole process, so only the CLI may call it.
    """
    _call_glibc("mallopt", _M_ARENA_MAX, 1)


def trim_heap() -> None:
    """Return freed heap memory to the operating system, if the C library is glibc."""
    _call_glibc("malloc_trim", 0)


def _call_glibc(function_name: str, *arguments: int) -> None:
    if sys.platform == "linux":
        with suppress(AttributeError):  # Another C library may lack it.
            getattr(ctypes.CDLL(None), function_name)(*arguments)
