"""Reading a run directory of any format version. An error for a damaged file names that file."""

import json
import logging
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from hogwild_w2v.errors import InputError, format_command
from hogwild_w2v.sgns.tree import validate_tree
from hogwild_w2v.storage import file_names
from hogwild_w2v.storage.integrity import (
    check_dtype_and_shape,
    compute_array_checksum,
    decode_json,
    hash_bytes,
    hash_json,
    hash_manifest,
    translate_parse_errors,
)
from hogwild_w2v.storage.manifest import FORMAT_VERSION, Manifest
from hogwild_w2v.storage.migrations import migrate_manifest
from hogwild_w2v.storage.run_metadata import RunMetadata
from hogwild_w2v.storage.snapshot import Snapshot, open_snapshot
from hogwild_w2v.text.ngrams import validate_buckets

log = logging.getLogger(__name__)


class _VersionHeader(msgspec.Struct):
    format_version: int


class _StoredVocabulary(msgspec.Struct):
    words: list[Any]
    counts: list[int] | None


class _StoredScores(msgspec.Struct):
    scores: list[dict[str, Any]]
    generation: str = ""  # of the model that was scored
    checksum: str = ""


def read_manifest(directory: Path) -> Manifest:
    """Return the manifest of the finished or unfinished run in `directory`."""
    with open_snapshot(directory, (file_names.CONFIG,)) as snapshot:
        return parse_manifest(snapshot)


def read_run_metadata(directory: Path) -> RunMetadata:
    """Return the manifest and the attachments of the finished or unfinished run in `directory`."""
    with open_snapshot(directory, file_names.ATTACHMENTS) as snapshot:
        return parse_run_metadata(snapshot)


def read_metrics(directory: Path) -> np.ndarray:
    """Return the training history of the run in `directory`, as a record array with `METRIC_COLUMNS`."""
    with open_snapshot(directory, (file_names.CONFIG, file_names.METRICS)) as snapshot:
        return _parse_metrics(snapshot, parse_manifest(snapshot))


def read_checkpointed_vocabulary(directory: Path) -> tuple[list[Any], np.ndarray | None]:
    """Return the words and counts of the unfinished run in `directory`, and verify what its checkpoint depends on."""
    with open_snapshot(directory) as snapshot:
        manifest = parse_manifest(snapshot)
        for name in manifest.checksums.keys() & {file_names.STOPWORDS, file_names.PHRASES}:
            _read_verified(snapshot, manifest, name)
        return _parse_vocabulary(snapshot, manifest)


def verify_run(directory: Path) -> Manifest:
    """Return the manifest of the run in `directory`. If the run is finished, verify every file of it first."""
    with open_snapshot(directory) as snapshot:
        if (manifest := parse_manifest(snapshot)).finished:
            if file_names.METRICS in manifest.checksums or (manifest.training and manifest.format_version < 3):
                _parse_metrics(snapshot, manifest)
            parse_model(snapshot)[0].verify_arrays()
            parse_scores(snapshot, manifest)
        return manifest


def parse_manifest(snapshot: Snapshot) -> Manifest:
    """Return the manifest of `snapshot`, in the structure of the current format."""
    with translate_parse_errors(path := snapshot.path / file_names.MANIFEST):
        content = json.loads(snapshot.read_bytes(file_names.MANIFEST))
        if not 1 <= (version := msgspec.convert(content, _VersionHeader).format_version) <= FORMAT_VERSION:
            raise InputError(
                f"{path} has format version {version}, and this hogwild-w2v reads versions 1 to {FORMAT_VERSION}. "
                "Upgrade hogwild-w2v."
            )
        manifest = msgspec.convert(migrate_manifest(content, snapshot), Manifest)
        if version >= 3 and manifest.checksums[file_names.MANIFEST] != hash_manifest(content):
            raise ValueError("its `model` and `tokenizer` do not match their checksum")
        return manifest


def parse_run_metadata(snapshot: Snapshot) -> RunMetadata:
    """Return the manifest and the attachments of `snapshot`. A finished run's attachments are verified."""
    metadata = RunMetadata(manifest := parse_manifest(snapshot), directory=snapshot.path.absolute())
    for name in file_names.ATTACHMENTS:
        if name not in (manifest.checksums if manifest.format_version >= 3 else snapshot):
            continue
        if not manifest.finished:  # Its config may be edited, and `resume` rewrites its files one by one.
            with translate_parse_errors(snapshot.path / name), suppress(KeyError):
                metadata.attachments[name] = snapshot.read_bytes(name)
            continue
        try:
            metadata.attachments[name] = _read_verified(snapshot, manifest, name)
        except InputError as error:
            if name != file_names.METRICS:  # No query depends on the training history.
                raise
            log.warning(f"{error} The training history is left out.")
    return metadata


def parse_model(snapshot: Snapshot) -> tuple[RunMetadata, list[Any], np.ndarray | None]:
    """Validate a finished run. The checksums of its float matrices are left to `RunMetadata.verify_arrays`.

    Args:
        snapshot: The run's files.

    Returns:
        The metadata, which holds the arrays, then the words and their counts.

    Raises:
        InputError: The run is unfinished, or a file is missing or damaged.
    """
    metadata, path = parse_run_metadata(snapshot), snapshot.path
    if not metadata.manifest.finished:
        raise InputError(f"{path} is an unfinished run. Finish it with: {format_command('resume', path)}")
    metadata.unverified_arrays = parse_arrays(snapshot, metadata.manifest)
    return metadata, *_parse_vocabulary(snapshot, metadata.manifest)


def parse_arrays(snapshot: Snapshot, manifest: Manifest) -> dict[str, np.ndarray]:
    """Return the arrays of `snapshot` that `manifest` implies, by file name. Only the int32 ones are verified."""
    arrays = {}
    for name, (dtype, shape) in manifest.model.get_array_specs().items():
        _require_file(snapshot, name)
        with translate_parse_errors(snapshot.path / name):
            check_dtype_and_shape(array := snapshot.read_array(name), dtype, shape)
            if dtype == "int32" and compute_array_checksum(array) != manifest.checksums[name]:
                raise ValueError(f"it does not match its checksum in {file_names.MANIFEST}")
            if name == file_names.TREE:
                validate_tree(array, manifest.model.word_count)
            if name == file_names.BUCKETS and manifest.model.subwords:
                validate_buckets(array, manifest.model.subwords.bucket_count)
            arrays[name] = array
    return arrays


def parse_scores(snapshot: Snapshot, manifest: Manifest) -> list[dict[str, Any]]:
    """Return the scores in `snapshot` of the model of `manifest`. They can be recomputed, so damage only warns."""
    if file_names.SCORES not in snapshot:
        return []
    try:
        with translate_parse_errors(snapshot.path / file_names.SCORES, "Its scores are left out."):
            stored = decode_json(snapshot.read_bytes(file_names.SCORES), _StoredScores)
            if stored.generation != manifest.generation:
                return []
            if stored.generation and stored.checksum != hash_json(stored.scores):
                raise ValueError("`scores` does not match `checksum`")
            return stored.scores
    except InputError as error:
        log.warning(str(error))
        return []


def _parse_vocabulary(snapshot: Snapshot, manifest: Manifest) -> tuple[list[Any], np.ndarray | None]:
    """Return the words (all strings, or all integer ids) and their counts, in row order."""
    with translate_parse_errors(snapshot.path / file_names.VOCABULARY):
        vocabulary = decode_json(_read_verified(snapshot, manifest, file_names.VOCABULARY), _StoredVocabulary)
        words, row_count = vocabulary.words, manifest.model.word_count
        counts = None if vocabulary.counts is None else np.array(vocabulary.counts, np.int64)
        if set(map(type, words)) not in ({str}, {int}):
            raise ValueError("its words are not all strings or all integers")
        if len(words) != row_count or (counts is not None and len(counts) != row_count):
            raise ValueError(f"it should hold {row_count:,} words and their counts")
        if counts is not None and counts.min() < 0:
            raise ValueError(f"the count of {words[counts.argmin()]!r:.100} is {counts.min()}, which is negative")
        return words, counts


def _parse_metrics(snapshot: Snapshot, manifest: Manifest) -> np.ndarray:
    with translate_parse_errors(snapshot.path / file_names.METRICS):
        header, *rows = _read_verified(snapshot, manifest, file_names.METRICS).decode("utf-8-sig").split() or [""]
        if header != ",".join(file_names.METRIC_COLUMNS):
            raise ValueError("its header is missing")
        columns = [(name, float) for name in file_names.METRIC_COLUMNS]
        return np.array([tuple(map(float, row.split(","))) for row in rows], columns)


def _read_verified(snapshot: Snapshot, manifest: Manifest, name: str) -> bytes:
    _require_file(snapshot, name)
    with translate_parse_errors(snapshot.path / name):
        content = snapshot.read_bytes(name)
        if manifest.format_version >= 3 and hash_bytes(content) != manifest.checksums.get(name):
            raise ValueError(f"it does not match its checksum in {file_names.MANIFEST}")
        return content


def _require_file(snapshot: Snapshot, name: str) -> None:
    if name not in snapshot:
        raise InputError(f"Cannot read {snapshot.path / name}: No such file or directory.")


def find_latest_run() -> Path:
    """Return the most recently finished run under `outputs/`. Raise InputError if there is none."""
    finish_times = {}
    for directory in file_names.OUTPUTS_DIRECTORY.glob("*/"):
        for parent in (directory / file_names.COMMITTED_RUN, directory):
            with suppress(OSError):
                finish_times[directory] = (parent / file_names.MANIFEST).stat().st_mtime_ns
                break
    for directory in sorted(finish_times, key=finish_times.__getitem__, reverse=True):
        with suppress(InputError):
            if read_manifest(directory).finished:
                return directory
    raise InputError(
        f"There is no finished run under {file_names.OUTPUTS_DIRECTORY}/. Name a run directory or a vector file."
    )
