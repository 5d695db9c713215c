"""Writing a model file, or a run directory, which holds a resumable or a finished run at every moment."""

import os
import re
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from hogwild_w2v.config.schema import Config
from hogwild_w2v.errors import InputError, format_command
from hogwild_w2v.progress import Progress, ProgressCallback
from hogwild_w2v.storage import file_names, run_reader
from hogwild_w2v.storage.archive import is_model_file, open_archive_writer
from hogwild_w2v.storage.array_files import write_array
from hogwild_w2v.storage.integrity import compute_array_checksum, hash_bytes, hash_json, hash_manifest
from hogwild_w2v.storage.manifest import Manifest
from hogwild_w2v.storage.output_paths import check_output_path
from hogwild_w2v.storage.run_metadata import RunMetadata
from hogwild_w2v.storage.snapshot import MemorySnapshot
from hogwild_w2v.storage.transaction import RUN_FILES, LockedDirectory, lock_directory, remove_if_unused
from hogwild_w2v.system.filesystem import (
    PARTIAL_SUFFIX,
    atomic_write,
    check_disk_space,
    encode_json,
    translate_write_errors,
)


@contextmanager
def create_output_directory(config: Config, prefix: str = "") -> Iterator[Path]:
    """Yield `config.out`, or a new directory under `outputs/` that starts with `prefix` and is removed if unused."""
    if config.out is not None:
        yield Path(config.out).expanduser()
        return
    label = re.sub(r"[^\w-]+", "-", Path(config.corpus[0]).name.split(".")[0] if config.corpus else "")
    stem = f"{prefix}{time.strftime('%Y%m%d-%H%M%S')}-{label[:40]}".rstrip("-")
    with translate_write_errors(file_names.OUTPUTS_DIRECTORY):
        file_names.OUTPUTS_DIRECTORY.mkdir(exist_ok=True)
        for attempt in count(1):
            directory = file_names.OUTPUTS_DIRECTORY / (stem if attempt == 1 else f"{stem}-{attempt}")
            with suppress(FileExistsError):
                directory.mkdir()
                break
    try:
        yield directory
    finally:
        remove_if_unused(directory)


@contextmanager
def lock_run_directory(path: Path) -> Iterator[LockedDirectory]:
    """Yield `lock_directory(path)`, after removing the files that a killed writer of format 1 or 2 left."""
    check_output_path(path)
    if is_model_file(path):
        raise InputError(f"{path} is a model file, not a run directory. To train it further, use --init-from.")
    with lock_directory(path) as directory:
        with translate_write_errors(path), suppress(InputError):
            for file_path in map(directory.pinned_path.joinpath, RUN_FILES):
                for partial_path in file_path.parent.glob(f".{file_path.name}.*{PARTIAL_SUFFIX}"):
                    partial_path.unlink()
            if run_reader.read_manifest(path).finished:
                directory.remove_resume_files()
        yield directory


def validate_output_directory(directory: Path, overwrite: bool) -> None:
    """Raise InputError if a new run in `directory` would replace unrelated files, or a run without `overwrite`."""
    if not (conflicts := [name for name in RUN_FILES if (directory / name).exists()]):
        return
    manifest = None
    with suppress(InputError):
        manifest = run_reader.read_manifest(directory)
    config_path = directory / file_names.CONFIG  # identifies a run whose manifest is missing or damaged
    if not manifest and not (config_path.is_file() and b"\ncorpus_checksum: xxh3:" in config_path.read_bytes()):
        raise InputError(
            f"{directory} holds no run, but a {conflicts[0]} that one would replace. Choose another directory."
        )
    if not overwrite:
        description = "already holds a run" if manifest else "holds part of a run"
        is_resumable = manifest and (not manifest.finished or file_names.find_latest_generation(directory) != directory)
        hint = f", or finish it: {format_command('resume', directory)}" if is_resumable else "."
        raise InputError(f"{directory} {description}. Choose another directory, or replace it with --overwrite{hint}")


def check_run_disk_space(directory: Path, required_bytes: int) -> None:
    """Raise an error unless the disk of `directory` has `required_bytes`, counting the run's checkpoint as free."""
    checkpoint_path = file_names.find_latest_generation(directory) / file_names.CHECKPOINT
    required_bytes -= checkpoint_path.stat().st_size if checkpoint_path.exists() else 0
    check_disk_space(directory, required_bytes, "the run")


def encode_vocabulary(words: list[Any], counts: np.ndarray | None) -> bytes:
    """Return the content of `vocab.json` for `words` and their `counts`."""
    return encode_json({"words": words, "counts": None if counts is None else np.asarray(counts).tolist()})


def begin_generation(metadata: RunMetadata, vocabulary_json: bytes) -> dict[str, bytes]:
    """Give the manifest of `metadata` a new `generation`, and the checksums of the small files.

    Args:
        metadata: The run to be written. Its manifest is modified.
        vocabulary_json: The result of `encode_vocabulary`.

    Returns:
        The content of the small files, by name.
    """
    contents = metadata.attachments | {file_names.VOCABULARY: vocabulary_json}
    metadata.manifest.generation = os.urandom(16).hex()
    metadata.manifest.checksums = {name: hash_bytes(content) for name, content in contents.items()}
    return contents


def encode_manifest(manifest: Manifest) -> dict[str, bytes]:
    """Add its own checksum to `manifest`, and return its file's content, by name."""
    manifest.checksums = manifest.checksums | {file_names.MANIFEST: hash_manifest(msgspec.to_builtins(manifest))}
    return {file_names.MANIFEST: encode_json(msgspec.to_builtins(manifest), indent=2) + b"\n"}


def encode_scores(manifest: Manifest, scores: list[dict[str, Any]]) -> dict[str, bytes]:
    """Return the file of the `scores` of the model of `manifest`, by name, or no file if `scores` is empty."""
    content = {"generation": manifest.generation, "checksum": hash_json(scores), "scores": scores}
    return {file_names.SCORES: encode_json(content, indent=2) + b"\n"} if scores else {}


def check_loadable(path: Path, manifest: Manifest, contents: dict[str, bytes], arrays: dict[str, np.ndarray]) -> None:
    """Run the reader's validation on a model in memory.

    Args:
        path: The destination, for error messages.
        manifest: The manifest after `begin_generation`.
        contents: The small files, by name.
        arrays: The arrays, by file name.

    Raises:
        DamagedFileError: `load` would refuse the model.
    """
    index_checksums = {name: compute_array_checksum(array) for name, array in arrays.items() if array.dtype == np.int32}
    manifest = msgspec.structs.replace(manifest, checksums=manifest.checksums | index_checksums)
    run_reader.parse_model(MemorySnapshot(path, contents | encode_manifest(manifest), arrays))


def stage_files(directory: LockedDirectory, contents: dict[str, bytes]) -> None:
    """Stage `contents`, which maps file names to bytes, in `directory`."""
    for name, content in contents.items():
        with directory.stage_file(name) as file:
            file.write(content)


def commit_unfinished(directory: LockedDirectory) -> None:
    """Commit the unfinished run that is staged in `directory`, as the pending run if a model would be lost."""
    has_model = (directory.path / file_names.MANIFEST).exists()
    with suppress(InputError):
        has_model = run_reader.read_manifest(directory.path).finished
    if has_model:
        directory.commit_as_pending()
    else:
        directory.commit()


def commit_model(
    directory: LockedDirectory,
    manifest: Manifest,
    contents: dict[str, bytes],
    arrays: dict[str, np.ndarray],
    progress_callback: ProgressCallback,
) -> None:
    """Atomically replace the run in a directory with a finished one.

    Args:
        directory: The destination.
        manifest: The manifest after `begin_generation`. It receives the arrays' checksums and the saving time.
        contents: The small files, by name.
        arrays: The arrays, by file name.
        progress_callback: Receives the progress. If it raises, the model is still committed.
    """
    start_time = time.perf_counter()
    stage_files(directory, contents)
    with ThreadPoolExecutor(len(arrays)) as pool:  # Most of the time goes to waiting for the disk.
        futures = {name: pool.submit(_stage_array, directory, name, array) for name, array in arrays.items()}
        try:
            for done_count, future in enumerate(futures.values()):
                progress_callback(Progress("saving", done_count, len(futures)))
                future.result()
        finally:
            if not any(future.exception() for future in futures.values()):
                manifest.checksums = manifest.checksums | {name: future.result() for name, future in futures.items()}
                manifest.seconds = manifest.seconds | {"saving": time.perf_counter() - start_time}
                stage_files(directory, encode_manifest(manifest))
                directory.commit()
    progress_callback(Progress("saving", len(futures), len(futures)))


def write_model_file(path: Path, manifest: Manifest, contents: dict[str, bytes], arrays: dict[str, np.ndarray]) -> None:
    """Atomically create or replace the model file `path`. The other parameters are those of `commit_model`."""
    with atomic_write(path) as file, open_archive_writer(file) as archive:
        for name, array in arrays.items():
            with archive.open_member(name) as member:
                manifest.checksums = manifest.checksums | {name: write_array(member, array)}
        for name, content in (contents | encode_manifest(manifest)).items():
            with archive.open_member(name) as member:
                member.write(content)


def _stage_array(directory: LockedDirectory, name: str, array: np.ndarray) -> str:
    """Stage `array` as the `.npy` file `name`, and return its checksum."""
    with directory.stage_file(name) as file:
        return write_array(file, array)
