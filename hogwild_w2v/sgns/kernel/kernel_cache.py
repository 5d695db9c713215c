"""A kernel is compiled in two cached steps: Numba makes a variant's bitcode, and LLVM makes machine code of it.

A cached file has three parts, with a line break between them: a digest, the names of the sources that the compiler
imported, and the code. The digest covers the code and those sources, so damage and edits both show.
"""

import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, closing, suppress
from functools import cache, partial
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple

import llvmlite
import xxhash
from llvmlite import binding as llvm

from hogwild_w2v.errors import HogwildError, TrainingError
from hogwild_w2v.sgns.kernel import machine_code
from hogwild_w2v.sgns.kernel.machine_code import Constants
from hogwild_w2v.sgns.kernel.variant import Variant
from hogwild_w2v.system.child_process import PACKAGE_DIRECTORY, ChildProcess
from hogwild_w2v.system.filesystem import get_cache_directory, write_bytes
from hogwild_w2v.system.thread_pool import map_with_prefetch
from hogwild_w2v.version import __version__

LOCK_TIMEOUT_SECONDS = 120  # to wait for another process that is compiling


class Artifact(NamedTuple):
    code: bytes
    sources: list[str]
    source_digest: bytes  # a digest of the sources as they were compiled


def compile_variants(variants: Sequence[Variant]) -> None:
    """Compile the bitcode of `variants` in parallel, unless it is cached."""
    _build_in_parallel(get_bitcode, variants)


@cache
def load_kernels(variants: tuple[Variant, ...], constants: Constants = ()) -> list[int]:
    """Load `variants`, specialized for `constants`, and return the addresses of their entry points."""
    build = partial(get_object_code, constants=constants)
    return [machine_code.load_object_code(artifact.code) for artifact in _build_in_parallel(build, variants)]


def _build_in_parallel(build: Callable[[Variant], Artifact], variants: Sequence[Variant]) -> list[Artifact]:
    return list(map_with_prefetch(build, variants, len(variants)))


def get_object_code(variant: Variant, constants: Constants) -> Artifact:
    """Return the object code of `variant`, specialized for `constants`. Compiles it on a cache miss."""

    def build() -> Artifact:
        artifact = get_bitcode(variant)
        return artifact._replace(code=_run_compiler("machine_code", (artifact.code, constants)))

    return _get_or_build((variant, constants), ".o", build)


@cache
def get_bitcode(variant: Variant) -> Artifact:
    """Return the LLVM bitcode of `variant`. Compiles it on a cache miss."""

    def build() -> Artifact:
        # Read before compiling, so that an edit during the compilation invalidates the result.
        contents = {file: file.read_bytes() for file in PACKAGE_DIRECTORY.rglob("*.py") if file.is_file()}
        code, sources = _run_compiler("compiler", variant)
        return Artifact(code, sources, _compute_digest(contents.get(PACKAGE_DIRECTORY / name, b"") for name in sources))

    return _get_or_build(variant, ".bc", build)


def _run_compiler(module: str, job: object) -> Any:
    """Run `job` in a child process of `module`, which isolates Numba settings and frees its memory on exit."""
    environment = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("NUMBA_") or name.startswith("NUMBA_CPU_")
    }
    environment["NUMBA_OPT"] = "0"
    try:
        with closing(
            ChildProcess("Numba's compiler", f"{__package__}.{module}", environment, discard_stderr=True)
        ) as compiler:
            compiler.send(job)
            return compiler.receive()
    except TrainingError as error:
        raise TrainingError(f"{error}\nUse --engine numpy.") from error


def _get_or_build(key: object, suffix: str, build: Callable[[], Artifact]) -> Artifact:
    try:
        path = _get_cache_path(key, suffix)
    except OSError, HogwildError:  # Without a cache, each worker compiles for itself.
        return build()
    return _read_artifact(path) or _build_and_store(path, build)


def _get_cache_path(key: object, suffix: str) -> Path:
    # The metadata gives Numba's version without the cost of importing it.
    versions = (__version__, llvmlite.__version__, metadata.version("numba"))
    full_key = repr((PACKAGE_DIRECTORY, key, versions, llvm.get_process_triple(), machine_code.get_target_cpu()))
    return get_cache_directory("kernels") / f"{xxhash.xxh3_128_hexdigest(full_key.encode())}{suffix}"


def _compute_digest(parts: Iterable[bytes]) -> bytes:
    return xxhash.xxh3_128_hexdigest(b"\0".join(parts)).encode()


def _read_artifact(path: Path) -> Artifact | None:
    """Return the artifact at `path`, or None if it is missing, corrupt or built from other sources."""
    with suppress(OSError, ValueError):
        digest, names, code = path.read_bytes().split(b"\n", 2)
        sources = names.decode().split(",")
        source_digest = _compute_digest((PACKAGE_DIRECTORY / name).read_bytes() for name in sources)
        if digest == _compute_digest([code, source_digest]):
            return Artifact(code, sources, source_digest)
    return None


def _build_and_store(path: Path, build: Callable[[], Artifact]) -> Artifact:
    from filelock import FileLock

    with ExitStack() as stack:
        # The lock only saves work, so go on without it if the file system has none or its holder is stuck.
        with suppress(OSError, NotImplementedError):
            stack.enter_context(FileLock(path.with_suffix(".lock"), timeout=LOCK_TIMEOUT_SECONDS))
        if artifact := _read_artifact(path):
            return artifact
        code, sources, source_digest = artifact = build()
        with suppress(HogwildError):  # The cache is full.
            write_bytes(path, b"\n".join([_compute_digest([code, source_digest]), ",".join(sources).encode(), code]))
        return artifact
