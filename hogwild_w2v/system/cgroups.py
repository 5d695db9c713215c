"""The limits that Linux control groups put on this process, as containers, Slurm and systemd set them."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

PROC_SELF_DIRECTORY = Path("/proc/self")
# For versions 2 and 1: the limit files, the usage file, and the prefix of the statistics that include descendants.
# Above memory.high, the kernel throttles a process almost to a halt.
_MEMORY_FILES = (
    (("memory.max", "memory.high"), "memory.current", ""),
    (("memory.limit_in_bytes",), "memory.usage_in_bytes", "total_"),
)
_QUOTA_FILES = (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"])
_RECLAIMABLE_STATISTICS = ("active_file", "inactive_file", "slab_reclaimable")  # Shared memory is in none of these.


def read_cpu_limits() -> Iterator[int]:
    """Yield the number of cores that each group's CPU quota allows."""
    for group in _iter_group_directories("cpu"):
        for names in _QUOTA_FILES:
            with suppress(OSError, ValueError):  # A group without a quota has no file, an empty file, "max" or -1.
                quota, period = map(int, " ".join((group / name).read_text() for name in names).split())
                if quota > 0:
                    yield math.ceil(quota / period)


def read_memory_limits() -> Iterator[int]:
    """Yield the bytes available under each memory limit, counting reclaimable page cache as available."""
    for group in _iter_group_directories("memory"):
        statistics: dict[str, int] = {}
        with suppress(OSError, ValueError):  # Some sandboxes show only the limit.
            lines = (group / "memory.stat").read_text().splitlines()
            statistics = {name: int(value) for name, value in map(str.split, lines)}
        # In version 1, this statistic also covers ancestors that are not mounted, as in a container.
        inherited_limit = statistics.get("hierarchical_memory_limit")
        for limit_files, usage_file, prefix in _MEMORY_FILES:
            limits = [_read_integer(group / name) for name in limit_files]
            reclaimable = sum(statistics.get(prefix + name, 0) for name in _RECLAIMABLE_STATISTICS)
            usage = (_read_integer(group / usage_file) or 0) if statistics else 0
            for limit in (*limits, inherited_limit):
                if limit is not None:
                    yield max(0, limit - max(0, usage - reclaimable))


def _read_integer(path: Path) -> int | None:
    """Return None if the file is missing, is empty or holds "max"."""
    with suppress(OSError, ValueError):
        return int(path.read_text())
    return None


def _iter_group_directories(controller: str) -> Iterator[Path]:
    """Yield the directories of this process's groups for `controller`, and of their visible ancestors."""
    with suppress(OSError):
        memberships, mounts = (
            (PROC_SELF_DIRECTORY / name).read_text(errors="surrogateescape") for name in ("cgroup", "mountinfo")
        )
        group_paths = {
            name: Path(path)
            for names, path in re.findall(r"^\d+:(.*?):(.*)", memberships, re.M)
            for name in names.split(",")
        }
        for root, mount, filesystem_type, options in re.findall(
            r"^\S+ \S+ \S+ (\S+) (\S+) .* - (cgroup2?) \S* (\S+)", mounts, re.M
        ):
            if filesystem_type == "cgroup2":
                path = group_paths.get("")
            else:
                path = group_paths.get(controller) if controller in options.split(",") else None
            if path:
                # A container may have only its own group mounted, under a path that it cannot see.
                relative_path = path.relative_to(root) if path.is_relative_to(root) else Path()
                yield from (Path(mount, group) for group in (relative_path, *relative_path.parents))
