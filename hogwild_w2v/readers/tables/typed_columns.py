"""Parquet files and data frames as table parts. Their columns keep their types."""

import re
from collections.abc import Container, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from hogwild_w2v.readers.tables.database import (
    Database,
    quote_identifier,
    quote_literal,
    quote_path,
    translate_duckdb_errors,
)
from hogwild_w2v.readers.tables.table_parts import TablePart, build_projection_sql

_NULL_PARTITIONS = ("__HIVE_DEFAULT_PARTITION__", "NULL")


@dataclass(kw_only=True)
class ParquetPart(TablePart):
    """A Parquet file, with the partition values in its path as further columns."""

    relation: str
    expressions: list[str]  # the SQL of each of `columns`

    def select_columns(self, indices: Sequence[int], numeric_indices: Container[int] = ()) -> str:
        """Return the columns at `indices` with their stored types, so `numeric_indices` has no effect."""
        return build_projection_sql([self.expressions[index] for index in indices], self.relation)


def get_partition_values(name: str) -> dict[str, str]:
    """Return the values of the directories such as `user=alice` in the path `name`, by column."""
    pairs = (directory.split("=") for directory in Path(name).parts[:-1] if directory.count("=") == 1)
    return {unquote(column): unquote(value) for column, value in pairs}


def read_parquet_part(database: Database, name: str, path: Path, *, is_legacy: bool) -> ParquetPart:
    """Read the schema of a Parquet file.

    Args:
        database: The database that queries the part.
        name: The original path, which may have partition directories.
        path: The uncompressed file.
        is_legacy: Whether, as in release 0.2, partition values override columns and binary strings are escaped.

    Returns:
        The part.
    """
    relation = f"read_parquet({quote_path(path)}, hive_partitioning = false)"
    with translate_duckdb_errors(name, path):
        types = database.get_column_types(relation)
        stored_names = set(database.iter_column(f"SELECT name FROM parquet_schema({quote_path(path)})"))
    expressions = {}
    for column, sql_type in types.items():
        # DuckDB appends a suffix to the second of two names that differ only in case.
        stored_name = column if column in stored_names or is_legacy else re.sub(r"_\d+$", "", column)
        expression = quote_identifier(column)
        expressions[stored_name] = expression if is_legacy else _build_decoding_sql(expression, sql_type)
    for column, value in get_partition_values(name).items():
        if is_legacy or column.casefold() not in map(str.casefold, types):
            expressions[column] = "NULL::VARCHAR" if value in _NULL_PARTITIONS else quote_literal(value)
    return ParquetPart(
        database=database,
        name=name,
        columns=list(expressions),
        layout_description="Parquet",
        path=path,
        relation=relation,
        expressions=list(expressions.values()),
    )


def _build_decoding_sql(expression: str, sql_type: str) -> str:
    """Return SQL that decodes a binary `expression` if it is UTF-8 text. Others, such as hashes, are escaped."""
    if sql_type == "BLOB[]":
        return f"list_transform({expression}, lambda element: {_build_decoding_sql('element', 'BLOB')})"
    if sql_type != "BLOB":
        return expression
    text = f"try(decode({expression}))"
    return rf"CASE WHEN NOT regexp_matches({text}, '[\x00-\x08]') THEN {text} ELSE {expression}::VARCHAR END"


@dataclass(frozen=True)
class _ArrowStream:
    """Exposes only the Arrow C stream of `frame`. DuckDB would import pyarrow to read a Polars frame itself."""

    frame: Any

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.frame.__arrow_c_stream__(requested_schema)


@dataclass(kw_only=True)
class FramePart(TablePart):
    """A pandas, Polars or Arrow table."""

    frame: Any

    def select_columns(self, indices: Sequence[int], numeric_indices: Container[int] = ()) -> str:
        """Register only the columns at `indices`, since DuckDB may refuse others. `numeric_indices` has no effect."""
        distinct_indices = list(dict.fromkeys(indices))
        aliases = [f"column{index}" for index in distinct_indices]
        if hasattr(self.frame, "iloc"):
            selection = self._prepare_pandas_frame(self.frame.iloc[:, distinct_indices].set_axis(aliases, axis=1))
        else:
            selection = self.frame.select([self.columns[index] for index in distinct_indices])
            selection = _ArrowStream(selection.collect() if hasattr(selection, "collect") else selection)
        self.database.connection.register("frame", selection)
        relation = f"frame AS selection({', '.join(aliases)})"
        types = self.database.get_column_types(relation)
        expressions = [_build_decoding_sql(f"column{index}", types[f"column{index}"]) for index in indices]
        return build_projection_sql(expressions, relation)

    def _prepare_pandas_frame(self, frame: Any) -> Any:
        """Return `frame` with mixed object columns as text. DuckDB would cast them to the type of a sample."""
        from pandas.api.types import infer_dtype, is_scalar

        for label, column in list(frame.items()):
            if column.dtype != object or (inferred_type := infer_dtype(column)) == "string":
                continue
            self.database.execute(f"SET pandas_analyze_sample = {len(frame) + 1}")
            values = column.dropna()
            are_whole_numbers = inferred_type == "mixed-integer-float" and not (values % 1).any()
            if inferred_type.startswith("mixed") and not are_whole_numbers and all(map(is_scalar, values)):
                frame[label] = column.map(str, na_action="ignore")
        return frame


def make_frame_part(database: Database, frame: Any) -> FramePart:
    """Return `frame` as a part that `database` queries."""
    return FramePart(
        database=database,
        name=f"the {type(frame).__name__}",
        columns=get_column_labels(frame),
        layout_description="in memory",
        frame=frame,
    )


def get_column_labels(frame: Any) -> list[str]:
    """Return the column labels of `frame`, which in pandas need not be strings, as text."""
    return list(map(str, frame.column_names if hasattr(type(frame), "column_names") else frame.columns))
