"""Timing whole processes, and finding what they leak."""

import os
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from hogwild_w2v.hogwild.shared_memory import SHM_DIRECTORY

CLI = (sys.executable, Path(__file__).parent.parent / "cli.py")


def format_flags(settings: dict[str, object]) -> list[str]:
    """Return `settings` as command-line flags and values."""
    return [part for name, value in settings.items() for part in (f"--{name.replace('_', '-')}", str(value))]


def start_process(command: Sequence[object], directory: Path) -> subprocess.Popen[str]:
    """Start and return `command` in a new session in `directory`, with an isolated cache in that directory."""
    excluded_prefixes = ("OPENBLAS_", "PYTHONDONTWRITEBYTECODE")
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(excluded_prefixes)}
    return subprocess.Popen(
        list(map(str, command)),
        cwd=directory,
        env=inherited | {"HOGWILD_W2V_CACHE": str(directory / "cache")},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )


def wait_for_success(process: subprocess.Popen[str]) -> None:
    """Wait for `process`, and exit with its stderr if it fails."""
    stderr = process.communicate()[1]
    if process.returncode:
        sys.exit(f"{process.args!r} failed:\n{stderr[-2000:]}")


def time_command(command: Sequence[object], directory: Path) -> float:
    """Return the wall-clock seconds of `command`, run in `directory`."""
    start_time = time.perf_counter()
    wait_for_success(start_process(command, directory))
    return time.perf_counter() - start_time


def measure_peak_memory(command: Sequence[object], directory: Path) -> dict[str, float]:
    """Run `command` in `directory` and poll its process tree, on Linux. Polling is too slow for a timed run.

    Returns:
        Peak MB: `all` counts each shared page once, and `private` excludes reclaimable file mappings.
    """
    process, peaks = start_process(command, directory), {"all": 0.0, "private": 0.0}
    while process.poll() is None:
        sizes = dict.fromkeys(("Pss:", "Pss_Anon:", "Pss_Shmem:"), 0.0)
        with suppress(OSError, psutil.Error):
            for member in [parent := psutil.Process(process.pid), *parent.children(recursive=True)]:
                for name, kib, *_ in map(str.split, Path(f"/proc/{member.pid}/smaps_rollup").read_text().splitlines()):
                    if name in sizes:
                        sizes[name] += int(kib) * 1024 / 1e6
        peaks["all"] = max(peaks["all"], sizes["Pss:"])
        peaks["private"] = max(peaks["private"], sizes["Pss_Anon:"] + sizes["Pss_Shmem:"])
        time.sleep(0.05)
    wait_for_success(process)
    return {name: round(peak) for name, peak in peaks.items()}


def list_session_processes(session_id: int) -> list[psutil.Process]:
    """Return the non-zombie processes of the POSIX session `session_id`."""
    members = []
    for process in psutil.process_iter():
        with suppress(OSError, psutil.Error):
            if os.getsid(process.pid) == session_id and process.status() != psutil.STATUS_ZOMBIE:
                members.append(process)
    return members


def list_shared_segments() -> set[Path]:
    """Return the paths of Python's shared memory segments."""
    return set(SHM_DIRECTORY.glob("psm_*"))
