"""Writing vectors as a run directory, a model file or a vector file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec
import numpy as np

from hogwild_w2v.errors import InputError
from hogwild_w2v.progress import ignore_progress
from hogwild_w2v.storage import file_names, integrity, run_writer
from hogwild_w2v.storage.manifest import (
    FORMAT_VERSION,
    Manifest,
    ModelMetadata,
    SubwordMetadata,
    TokenizerMetadata,
    create_manifest,
)
from hogwild_w2v.storage.output_paths import check_output_path
from hogwild_w2v.storage.run_metadata import RunMetadata
from hogwild_w2v.system.filesystem import check_disk_space, remove_abandoned_partials, translate_write_errors
from hogwild_w2v.system.signals import unwind_on_termination
from hogwild_w2v.vectors.vector_data import MatrixName, VectorData


def export_vectors(
    vectors: VectorData,
    path: Path,
    format: str | None,
    matrix: MatrixName,
    spaces: str | None,
    source_file: Path | None,
) -> list[Path]:
    """Write the files of `Embeddings.export` and return their paths. None of them may replace `source_file`."""
    from hogwild_w2v.vectors.formats.fasttext_writer import write_fasttext
    from hogwild_w2v.vectors.formats.file_writer import resolve_export_paths, write_vector_file

    for output_path in resolve_export_paths(path, format)[1]:
        check_output_path(output_path, [source_file, vectors.run_metadata.directory if vectors.run_metadata else None])
    vectors.verify()
    if format != "fasttext":
        return write_vector_file(path, vectors.words, vectors.get_matrix(matrix), format, spaces)
    if matrix != "in":
        raise InputError("A fastText model holds both matrices, so it takes no --matrix (matrix=).")
    return write_fasttext(path, vectors, spaces)


def save_run(vectors: VectorData, output_directory: Path, overwrite: bool) -> None:
    """Atomically write `vectors` to `output_directory`, if they would load. `overwrite` replaces an existing run."""
    manifest, contents, matrices = _encode_model(vectors, output_directory)
    with unwind_on_termination(), run_writer.lock_run_directory(output_directory) as directory:
        run_writer.validate_output_directory(output_directory, overwrite)
        check_disk_space(output_directory, sum(matrix.nbytes for matrix in matrices.values()), "the model")
        run_writer.commit_model(directory, manifest, contents, matrices, ignore_progress)


def save_model_file(vectors: VectorData, path: Path, overwrite: bool) -> None:
    """Atomically write `vectors` as one file, if they would load.

    Args:
        vectors: The model.
        path: The model file. A directory there is written as a run directory: no rename can replace it with a file.
        overwrite: Whether to replace an existing file or run.
    """
    if path.is_dir():
        return save_run(vectors, path, overwrite)
    check_output_path(path)
    if path.exists() and not (overwrite and path.is_file()):
        raise InputError(f"{path} exists. Choose another path" + (", or overwrite=True." if path.is_file() else "."))
    manifest, contents, matrices = _encode_model(vectors, path)
    with translate_write_errors(path):
        path.parent.mkdir(parents=True, exist_ok=True)
    remove_abandoned_partials(path)
    check_disk_space(path.parent, sum(matrix.nbytes for matrix in matrices.values()), "the model")
    run_writer.write_model_file(path, manifest, contents, matrices)


def _encode_model(vectors: VectorData, destination: Path) -> tuple[Manifest, dict[str, bytes], dict[str, np.ndarray]]:
    """Return the manifest, small files and arrays of `vectors`, after the validation that `load` would apply."""
    vectors.verify()
    if vectors.w_in.ndim != 2 or not vectors.w_in.size:
        raise InputError(f"Cannot save to {destination}: the vectors have shape {vectors.w_in.shape}.")
    run_metadata, matrices = _build_run_metadata(vectors), {file_names.W_IN: vectors.w_in}
    array_specs = run_metadata.manifest.model.get_array_specs()
    if file_names.W_OUT in array_specs:
        matrices[file_names.W_OUT] = np.asarray(vectors.w_out, np.float32)
    if file_names.W_NODES in array_specs:
        matrices[file_names.W_NODES] = np.asarray(vectors.w_nodes, np.float32)
    if file_names.TREE in array_specs:
        matrices[file_names.TREE] = np.asarray(vectors.tree)
    if subwords := vectors.subwords:
        used_buckets = (
            np.arange(subwords.bucket_count, dtype=np.int32) if subwords.used_buckets is None else subwords.used_buckets
        )
        matrices |= {file_names.NGRAMS: subwords.matrix, file_names.BUCKETS: used_buckets}
    with refuse_unloadable(destination):
        with integrity.translate_parse_errors(destination / file_names.VOCABULARY):
            words = [int(word) if isinstance(word, np.integer) else word for word in vectors.words]
            contents = run_writer.begin_generation(run_metadata, run_writer.encode_vocabulary(words, vectors.counts))
        with integrity.translate_parse_errors(destination / file_names.SCORES):
            contents |= run_writer.encode_scores(run_metadata.manifest, vectors.scores)
        run_writer.check_loadable(destination, run_metadata.manifest, contents, matrices)
    return run_metadata.manifest, contents, matrices


@contextmanager
def refuse_unloadable(destination: Path) -> Iterator[None]:
    """Report the reader's validation errors as a refusal to save to `destination`."""
    try:
        yield
    except InputError as error:
        reason = f"{error.path.name}: {error.reason}." if isinstance(error, integrity.DamagedFileError) else error
        raise InputError(f"Nothing was saved to {destination}, because the model would not load. {reason}") from error


def _build_run_metadata(vectors: VectorData) -> RunMetadata:
    """Return metadata in the current format for the words of `vectors`, which may be fewer than were trained."""
    if not (run_metadata := vectors.run_metadata):
        model = ModelMetadata(0, vectors.dim, objective="sgns")
        run_metadata = RunMetadata(
            create_manifest(tokenizer=TokenizerMetadata(), model=model), {file_names.CONFIG: b"dim: %d\n" % vectors.dim}
        )
    attachments = dict(run_metadata.attachments)
    is_config_outdated = (
        run_metadata.manifest.format_version < FORMAT_VERSION or run_metadata.manifest.model.dim != vectors.dim
    )
    if is_config_outdated and file_names.CONFIG in attachments:
        from hogwild_w2v.config.schema import make_config
        from hogwild_w2v.config.yaml_file import dump_reproducible_yaml

        attachments[file_names.CONFIG] = dump_reproducible_yaml(
            make_config(**run_metadata.parse_settings() | {"dim": vectors.dim})
        )
    model = msgspec.structs.replace(run_metadata.manifest.model, word_count=len(vectors), dim=vectors.dim)
    if model.objective == "sgns+hierarchical" and vectors.w_nodes is None:
        model.objective = "sgns"  # A prefix of the vocabulary was loaded, without the tree.
    if vectors.w_out is None or np.shape(vectors.w_out) != model.get_array_specs().get(file_names.W_OUT, ("", ()))[1]:
        model.objective = None  # A tree cannot be truncated to a prefix of the vocabulary.
    if subwords := vectors.subwords:
        model.subwords = SubwordMetadata(*subwords.ngram_lengths, subwords.bucket_count, len(subwords.matrix))
    manifest = msgspec.structs.replace(run_metadata.manifest, format_version=FORMAT_VERSION, finished=True, model=model)
    return RunMetadata(manifest, attachments)
