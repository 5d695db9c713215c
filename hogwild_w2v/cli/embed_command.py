"""The `embed` command."""

import io
import logging
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from itertools import chain, groupby
from operator import itemgetter
from pathlib import Path
from typing import Annotated, Any, BinaryIO, cast

import numpy as np
import typer

from hogwild_w2v.cli.dashboard import display_progress
from hogwild_w2v.cli.options import (
    OverwriteOption,
    VectorsArgument,
    add_loading_options,
    add_options,
    make_dialect_options,
    pop_dialect,
)
from hogwild_w2v.cli.terminal import print_message
from hogwild_w2v.config.schema import Config, make_config
from hogwild_w2v.errors import InputError
from hogwild_w2v.progress import ignore_progress
from hogwild_w2v.readers.format_detection import is_table
from hogwild_w2v.readers.text_sources import CorpusSource, find_sources, read_text_blocks
from hogwild_w2v.storage.output_paths import prepare_output_file
from hogwild_w2v.system.filesystem import atomic_write
from hogwild_w2v.text.splitting import iter_lines, validate_line_lengths
from hogwild_w2v.vectors import load
from hogwild_w2v.vectors.formats.float_text import format_float_rows
from hogwild_w2v.vectors.formats.ranking_files import escape_formula
from hogwild_w2v.vectors.text_embedding import TextEmbedder, Weighting

log = logging.getLogger(__name__)

_LOCATION_HEADER = b"file,line"
_TABLE_SUFFIXES = {".csv", ".tsv", ".jsonl", ".ndjson", ".parquet"}


@add_loading_options
@partial(add_options, options=make_dialect_options("Reading a table"))
def run_embed(
    path: VectorsArgument,
    files: Annotated[list[str], typer.Argument(metavar="FILE", help="A text on each line, or a table. - is stdin.")],
    out: Annotated[Path, typer.Option(help="The .npy or .csv file to write.")],
    text: Annotated[list[str] | None, typer.Option(metavar="COLUMN", help="A column of text. Repeatable.")] = None,
    lines: Annotated[bool, typer.Option("--lines", help="Take each line as a text, even of a table.")] = False,
    weighting: Annotated[str, typer.Option(help="sif, where common words count for less, or mean.")] = "sif",
    encoding: Annotated[str, typer.Option(help="The encoding of FILE.")] = "utf-8",
    vectors_encoding: Annotated[str, typer.Option(help="The encoding of a vector file's words.")] = "utf-8",
    overwrite: OverwriteOption = False,
    **load_options: Any,
) -> None:
    """Write a vector for each line of a file, or each row of a table."""
    if (suffix := (out := out.expanduser()).suffix.lower()) not in (".npy", ".csv"):
        raise InputError(f"Vectors of texts are written to a .npy or .csv file, not to {out.name}.")
    if text and lines:
        raise InputError("Give either --text or --lines.")
    settings = pop_dialect(load_options) | {"encoding": encoding, "encoding_errors": load_options["encoding_errors"]}
    config = make_config(corpus=files, text=text, **settings)
    sources = find_sources(config, ignore_progress)
    has_locations = not text and (len(sources) > 1 or any(Path(name).expanduser().is_dir() for name in files))
    locations_path = out.with_suffix(".rows.csv") if has_locations and suffix == ".npy" else None
    for output_path in filter(None, [out, locations_path]):
        prepare_output_file(output_path, overwrite, [path, *(source.path for source in sources)])
    vectors = load(path, encoding=vectors_encoding, **load_options)
    embedder = TextEmbedder(vectors, cast(Weighting, weighting))
    row_count = zero_row_count = 0
    pending_locations: deque[tuple[str, int]] = deque(maxlen=None if has_locations else 0)
    with display_progress(quiet=True), ExitStack() as stack:
        locations_file = stack.enter_context(atomic_write(locations_path)) if locations_path else None
        file = stack.enter_context(atomic_write(out))
        for block in embedder.iter_embedding_blocks(_iter_texts(sources, config, lines, pending_locations)):
            locations = [_format_location(*pending_locations.popleft()) for _ in block] if has_locations else []
            if suffix == ".csv":
                _write_csv(file, block, row_count, locations)
            else:
                _write_npy(file, block, row_count)
            if locations_file:
                locations_file.write(b"\n".join([*([] if row_count else [_LOCATION_HEADER]), *locations, b""]))
            row_count, zero_row_count = row_count + len(block), zero_row_count + int((~block.any(axis=1)).sum())
        if not row_count:
            raise InputError(f"There is no text in {', '.join(files)}.")
        if zero_row_count == row_count:
            raise InputError(f"None of the {row_count:,} texts has a word that the vectors know.")
        if zero_row_count:
            log.warning(f"{zero_row_count:,} of {row_count:,} texts have no known word, so their rows are zero.")
    print_message(f"Wrote {row_count:,} x {vectors.dim} to {out}")
    if locations_path:
        print_message(f"Wrote each row's file and line to {locations_path}")


def _iter_texts(
    sources: list[CorpusSource], config: Config, force_lines: bool, locations: deque[tuple[str, int]]
) -> Iterator[Any]:
    """Yield the texts of `sources`. For each line of a document, append its name and line number to `locations`."""
    if config.text:
        from hogwild_w2v.readers.table_reader import make_file_table
        from hogwild_w2v.readers.tables.columns import iter_row_texts

        yield from iter_row_texts(make_file_table(sources, config, ignore_progress), config)
        return
    for source in sources:
        if not force_lines and _TABLE_SUFFIXES.intersection(Path(source.name.lower()).suffixes[-2:]):
            raise _make_table_input_error(source.name)
    for name, document in groupby(read_text_blocks(sources, config, ignore_progress), key=itemgetter(0)):
        chunks = map(itemgetter(1), document)
        if is_table(first_chunk := next(chunks)) and not force_lines:
            raise _make_table_input_error(name)
        for line_number, line in enumerate(_iter_document_lines(chain([first_chunk], chunks), name), 1):
            locations.append((name, line_number))
            yield line


def _make_table_input_error(name: str) -> InputError:
    """Return the error for a table read as lines, whose header would shift every output row by one."""
    return InputError(f"{name} looks like a table. Name a column with --text COLUMN, or give --lines if it has none.")


def _iter_document_lines(chunks: Iterator[str], name: str) -> Iterator[str]:
    """Yield the lines of `chunks`, without the empty one caused by the newline that the reader appends."""
    newline_decoder, previous_line = io.IncrementalNewlineDecoder(None, translate=True), None
    for line in iter_lines(map(newline_decoder.decode, validate_line_lengths(chunks, name))):
        if previous_line is not None:
            yield previous_line
        previous_line = line
    if previous_line:
        yield previous_line


def _write_npy(file: BinaryIO, block: np.ndarray, written_row_count: int) -> None:
    """Append `block` and update the header in place. NumPy pads the header, so the row count can grow."""
    header = {"descr": "<f4", "fortran_order": False, "shape": (written_row_count + len(block), block.shape[1])}
    file.seek(0)
    np.lib.format.write_array_header_1_0(file, header)
    file.seek(0, io.SEEK_END)
    file.write(block.astype("<f4").tobytes())


def _format_location(name: str, line_number: int) -> bytes:
    quoted_name = escape_formula(name).replace('"', '""')
    return f'"{quoted_name}",{line_number}'.encode("utf-8", "backslashreplace")


def _write_csv(file: BinaryIO, block: np.ndarray, written_row_count: int, locations: list[bytes]) -> None:
    """Append `block`. Each row starts with its entry of `locations`, unless that is empty."""
    if not written_row_count:
        columns = [b"v%d" % index for index in range(block.shape[1])]
        file.write(b",".join([_LOCATION_HEADER, *columns] if locations else columns) + b"\n")
    rows = (line.replace(b" ", b",") for line in format_float_rows(block))
    file.writelines(map(bytes.__add__, locations, rows, strict=True) if locations else (row[1:] for row in rows))
