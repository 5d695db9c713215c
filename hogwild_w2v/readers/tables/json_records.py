"""JSON Lines, or an array of JSON objects, as a table part. Values are text, spelled as in the file."""

from collections.abc import Container, Sequence
from dataclasses import dataclass
from pathlib import Path

from hogwild_w2v.readers.tables.database import Database, quote_literal, quote_path, translate_duckdb_errors
from hogwild_w2v.readers.tables.layout_detection import SAMPLE_ROW_COUNT
from hogwild_w2v.readers.tables.table_parts import TablePart, TableRequest, build_projection_sql

# DuckDB rewrites 1.10 as 1.1, so a record with such a value is parsed again with every number in quotes. The appended
# 0 ends the last match, which keeps the pattern from restarting inside a string.
_QUOTED_RECORD_SQL = r"""regexp_replace('[' || json || ',0]',
    '((?:"(?:[^"\\]|\\.)*"|-I|[^"\d-])*)(-?\d[\d.eE+-]*)', '\1"\2"', 'g')"""
_FLOAT_OR_NESTED_PATTERN = r"(-?\d+[.e]|NaN|[\[{])"


@dataclass(kw_only=True)
class JsonPart(TablePart):
    """A document of JSON objects, whose keys are the columns."""

    path: Path
    is_legacy: bool  # whether floats and NaN are spelled as by release 0.2

    def select_columns(self, indices: Sequence[int], numeric_indices: Container[int] = ()) -> str:
        """Return the values at `indices` as text or lists of text, respelled only at `numeric_indices`."""
        keys = [self.columns[index] for index in indices]
        pointers = ["/" + key.replace("~", "~0").replace("/", "~1") for key in keys]
        expressions = [
            self._build_value_sql(f"cells[{position + 1}]", key, pointer, index in numeric_indices)
            for position, (index, key, pointer) in enumerate(zip(indices, keys, pointers, strict=True))
        ]
        cells_sql = f"json_extract_string(json, [{', '.join(map(quote_literal, pointers))}])"
        return build_projection_sql(
            expressions, f"(SELECT json, {cells_sql} AS cells FROM {_build_scan_sql(self.path)})"
        )

    def _build_value_sql(self, cell: str, key: str, pointer: str, is_numeric: bool) -> str:
        """Return SQL for the text `cell`. The first value decides between lists and scalars; a mix is an error."""
        type_sql = f"json_type(json, {quote_literal(pointer)})"
        first_type = self.database.fetch_scalar(
            f"SELECT {type_sql} FROM {_build_scan_sql(self.path)} WHERE {type_sql} <> 'NULL' LIMIT 1"
        )
        message = quote_literal(f"The key {key!r} must hold one value in each row, or a flat list in each row: ")
        error_sql = f"error({message} || left({cell}, 80))"
        value_sql = f"json_extract({_QUOTED_RECORD_SQL}, {quote_literal('/0' + pointer)})"

        def build_scalar_sql(value: str) -> str:  # The only unquoted numbers are NaN and infinity.
            return f"""CASE WHEN json_type({value}) IN ('ARRAY', 'OBJECT') THEN {error_sql}
                WHEN json_type({value}) <> 'DOUBLE' THEN json_extract_string({value}, '$') END"""

        if first_type == "ARRAY":
            return f"""CASE WHEN {cell} IS NULL OR {cell} = 'NaN' THEN NULL WHEN {type_sql} <> 'ARRAY' THEN {error_sql}
                WHEN regexp_matches({cell}, '[\\[,]{_FLOAT_OR_NESTED_PATTERN}')
                    THEN list_transform({value_sql}::JSON[], lambda element: {build_scalar_sql("element")})
                ELSE from_json({cell}, '["VARCHAR"]') END"""
        if is_numeric or self.is_legacy:
            return cell
        return f"""CASE WHEN NOT regexp_matches({cell}, '^{_FLOAT_OR_NESTED_PATTERN}') OR {cell} IS NULL THEN {cell}
            WHEN {type_sql} = 'VARCHAR' THEN {cell} ELSE {build_scalar_sql(value_sql)} END"""


def read_json_part(database: Database, name: str, path: Path, request: TableRequest, *, is_legacy: bool) -> JsonPart:
    """Find the keys of a JSON document.

    Args:
        database: The database that queries the part.
        name: The document name, for messages.
        path: The document in UTF-8.
        request: Every record is searched if the first ones lack a key in `request.columns`.
        is_legacy: The `legacy_tables` setting.

    Returns:
        The part, with the keys in order of first appearance.
    """
    query = f"SELECT json_keys(json) FROM {_build_scan_sql(path)}"
    with translate_duckdb_errors(name, path):
        records = database.execute(f"{query} LIMIT {SAMPLE_ROW_COUNT}").fetchall()
        keys = dict.fromkeys(key for (record_keys,) in records for key in record_keys or ())
        if request.is_edge_list or not keys.keys() >= set(request.columns):
            all_keys = database.execute(f"SELECT DISTINCT unnest(keys) FROM ({query}) AS records(keys) ORDER BY 1")
            keys |= dict.fromkeys(key for (key,) in all_keys.fetchall())
    return JsonPart(
        database=database, name=name, columns=list(keys), layout_description="JSON", path=path, is_legacy=is_legacy
    )


def _build_scan_sql(path: Path) -> str:
    return f"read_json_objects({quote_path(path)}, format = 'auto', hive_partitioning = false)"
