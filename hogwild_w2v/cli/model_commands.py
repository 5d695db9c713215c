"""The `info` and `export` commands."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, cast

import msgspec
import typer

from hogwild_w2v.cli.options import JsonOption, OverwriteOption, VectorsArgument, add_loading_options
from hogwild_w2v.cli.result_tables import build_table, print_json
from hogwild_w2v.cli.terminal import create_console, print_message
from hogwild_w2v.errors import format_command
from hogwild_w2v.storage import file_names, run_reader
from hogwild_w2v.storage.output_paths import prepare_output_file
from hogwild_w2v.storage.snapshot import is_stored_run
from hogwild_w2v.vectors import load
from hogwild_w2v.vectors.embeddings import ExportFormat
from hogwild_w2v.vectors.formats.file_writer import resolve_export_paths
from hogwild_w2v.vectors.loading import warn_about_learning_failure
from hogwild_w2v.vectors.matrices import MatrixName


@add_loading_options
def run_info(
    path: VectorsArgument,
    as_json: JsonOption = False,
    **load_options: Any,
) -> None:
    """Describe a run, finished or not, or a vector file."""
    if is_stored_run(path):
        description = msgspec.to_builtins(manifest := run_reader.verify_run(path))
        warn_about_learning_failure(path, manifest)
        if has_pending_run := file_names.find_latest_generation(path) != path:
            description["pending_run"] = "An unfinished run will replace this model."
        if has_pending_run or not manifest.finished:
            description["to_go_on"] = format_command("resume", path)
    else:
        vectors = load(path, **load_options)
        description = {"model": {"words": len(vectors), "dim": vectors.dim}, "first_words": vectors.words[:10]}
        if subwords := vectors.subwords:
            description["model"] |= {
                "subwords": "{}-{}".format(*subwords.ngram_lengths),
                "buckets": subwords.bucket_count,
            }
    if as_json:
        print_json(description)
    else:
        create_console().print(
            build_table(str(path), ["", ""], _iter_description_rows(description), text_column_count=2)
        )


def _iter_description_rows(description: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, object]]:
    """Yield a label and a formatted value for each leaf of the nested `description`."""
    for key, value in description.items():
        name = f"{prefix}{key.replace('_', ' ')}"
        if key in ("checksums", "generation"):  # Printed only with --json.
            continue
        if key == "sources":
            yield (
                name,
                ", ".join(list(value)[:3]) + (f" and {len(value) - 3:,} more" if len(value) > 3 else ""),
            )
        elif isinstance(value, dict):
            yield from _iter_description_rows(value, f"{name}: ")
        elif isinstance(value, list):
            yield name, " ".join(map(str, value))
        elif type(value) in (int, float):
            yield name, f"{value:,.0f}" if value >= 1000 else f"{value:.3g}"
        else:
            yield name, value


@add_loading_options
def run_export(
    path: VectorsArgument,
    file: Annotated[Path, typer.Argument(help="FILE.bin, .txt, .vec or .tsv, and then .gz, .bz2 or .xz to compress.")],
    format: Annotated[
        str | None, typer.Option(help="binary, text, glove, projector or fasttext. Default: by the name.")
    ] = None,
    matrix: Annotated[str, typer.Option(help="in, out or sum.")] = "in",
    spaces: Annotated[str | None, typer.Option(help="Write this in place of spaces inside words.")] = None,
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
    **load_options: Any,
) -> None:
    """Write vectors for gensim, fastText, GloVe tools or the TensorBoard projector."""
    for output_path in resolve_export_paths(file := file.expanduser(), format)[1]:
        prepare_output_file(output_path, overwrite, [path])
    vectors = load(path, **load_options)
    written_paths = list(
        map(str, vectors.export(file, cast(ExportFormat, format), matrix=cast(MatrixName, matrix), spaces=spaces))
    )
    if as_json:
        print_json({"files": written_paths, "words": len(vectors), "dim": vectors.dim})
    else:
        print_message(f"Wrote {len(vectors):,} x {vectors.dim} to {' and '.join(written_paths)}")
