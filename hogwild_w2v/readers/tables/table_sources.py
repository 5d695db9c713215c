"""Files as the parts of one table. The content of each document determines its format."""

import shutil
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import BinaryIO

from hogwild_w2v.config.schema import Config
from hogwild_w2v.progress import Progress, ProgressCallback
from hogwild_w2v.readers.tables.database import Database
from hogwild_w2v.readers.tables.delimited_text import read_delimited_part
from hogwild_w2v.readers.tables.json_records import read_json_part
from hogwild_w2v.readers.tables.layout_detection import JSON_START_PATTERN
from hogwild_w2v.readers.tables.table_parts import TablePart, TableRequest
from hogwild_w2v.readers.tables.typed_columns import read_parquet_part
from hogwild_w2v.readers.text_sources import PARQUET_MAGIC, CorpusSource, decode_stream, get_total_bytes
from hogwild_w2v.system.filesystem import iter_decompressed_streams, translate_read_errors, translate_write_errors

_METADATA_FILE_NAMES = ("_SUCCESS", "_metadata", "_common_metadata")  # written by Spark and Dask
_COPY_FILE_NAME = "table"


def iter_file_parts(
    database: Database,
    sources: Sequence[CorpusSource],
    request: TableRequest,
    config: Config,
    progress_callback: ProgressCallback,
) -> Iterator[TablePart]:
    """Expose each delimited, JSON or Parquet document as a table part.

    Args:
        database: The database that queries the parts. Decoded copies are written to its directory.
        sources: The files to read, in order.
        request: The requested columns, and whether text is an edge list.
        config: Supplies the encoding and the settings that override layout detection.
        progress_callback: Called before each source and at the end.

    Yields:
        One part per non-empty document.
    """
    completed_bytes, total_bytes = 0, get_total_bytes(sources)
    for source in sources:
        if Path(source.name).name in _METADATA_FILE_NAMES:
            continue
        progress_callback(Progress("reading", completed_bytes, total_bytes))
        with translate_read_errors(source.name), source.open() as file:
            if isinstance(source.content, Path) and source.is_rereadable and _is_parquet(file):
                yield read_parquet_part(database, source.name, source.content, is_legacy=config.legacy_tables)
            else:
                for name, stream in iter_decompressed_streams(file, source.name):
                    if part := _read_stream_part(database, name, stream, request, config):
                        yield part
        (database.directory / _COPY_FILE_NAME).unlink(missing_ok=True)
        completed_bytes += source.size_bytes
    progress_callback(Progress("reading", completed_bytes, total_bytes))


def _is_parquet(stream: BinaryIO) -> bool:
    return stream.peek(8).startswith(PARQUET_MAGIC)  # type: ignore[attr-defined]


def _read_stream_part(
    database: Database, name: str, stream: BinaryIO, request: TableRequest, config: Config
) -> TablePart | None:
    """Copy `stream` to a file that DuckDB can read, and return its part, or None if it is empty."""
    copy_path = database.directory / _COPY_FILE_NAME
    if _is_parquet(stream):
        with copy_path.open("wb") as file:
            shutil.copyfileobj(stream, file)
        return read_parquet_part(database, name, copy_path, is_legacy=config.legacy_tables)
    texts = decode_stream(stream, name, config)
    texts = chain([first_text := next(texts)], texts)
    if not JSON_START_PATTERN.match(first_text):
        return read_delimited_part(database, name, texts, copy_path, request, config)
    with copy_path.open("wb") as file:
        for text in texts:
            with translate_write_errors(copy_path.parent.parent):
                file.write(text.encode("utf-8", "replace"))
    return read_json_part(database, name, copy_path, request, is_legacy=config.legacy_tables)
