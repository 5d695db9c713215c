"""Loading of selected table columns into the database, and reading of text and attribute columns."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from hogwild_w2v.config.schema import Config
from hogwild_w2v.corpus.encoders import get_reader_thread_count
from hogwild_w2v.errors import InputError
from hogwild_w2v.readers.input_summary import log_input_summary
from hogwild_w2v.readers.tables.database import Database, open_database
from hogwild_w2v.readers.tables.table_parts import TablePart, TableRequest, TableSource, describe_parts, is_nested

type Conversion = Callable[[str, str], str]  # (SQL expression, SQL type) -> SQL of the value, NULL if missing

_FLOAT_TYPES = ("FLOAT", "DOUBLE")
_MISSING_VALUE_LITERALS = r"'', 'NA', 'N/A', '#N/A', 'NaN', 'nan', 'NaT', 'NULL', 'null', 'None', '\N'"


@dataclass(frozen=True)
class ColumnSpec:
    """A column to load, and the conversion of its values."""

    name: str  # as the user specified it
    conversion: Conversion
    accepts_lists: bool = False


@dataclass(frozen=True)
class LoadedColumns:
    """The result of `load_columns`. The dictionaries are keyed by the column names of `input_rows`."""

    types: dict[str, str]  # SQL
    names: dict[str, str]  # as the first part spells them
    source_description: str  # such as "plays.tsv (tab-separated, no header)"


def build_text_sql(expression: str, sql_type: str) -> str:
    """Return SQL that converts `expression`, of `sql_type`, to text. NaN becomes NULL."""
    return f"nullif({expression}, 'NaN')::VARCHAR" if sql_type in _FLOAT_TYPES else f"{expression}::VARCHAR"


def build_id_sql(expression: str, sql_type: str) -> str:
    """Return SQL that converts `expression`, of `sql_type`, to an id.

    Integers stay integers, even if pandas stored them as floats because of a missing value.
    """
    if sql_type in _FLOAT_TYPES:
        max_exact_integer = 2**24 if sql_type == "FLOAT" else 2**53
        return f"""CASE WHEN {expression} IS NULL OR isnan({expression}) THEN NULL
            WHEN {expression} = trunc({expression}) AND abs({expression}) <= {max_exact_integer}
                THEN {expression}::BIGINT
            ELSE error('The id ' || {expression} || ' is a fraction or has been rounded. Store the ids as text.') END"""
    return expression if is_integer(sql_type) else f"nullif({build_trim_sql(expression)}, '')"


def _build_text_or_tokens_sql(expression: str, sql_type: str) -> str:
    """Return SQL that converts `expression`, of `sql_type`, to text, or to a list of ids if it is a list."""
    if not is_nested(sql_type):
        return build_text_sql(expression, sql_type)
    id_sql = build_id_sql("element", sql_type.rpartition("[")[0])
    return f"list_filter(list_transform({expression}, lambda element: {id_sql}), lambda token: token IS NOT NULL)"


def build_order_sql(expression: str, sql_type: str) -> str:
    """Return SQL that converts `expression`, of `sql_type`, to a sortable value or NULL."""
    if sql_type in _FLOAT_TYPES:
        return f"nullif({expression}, 'NaN')"
    if is_integer(sql_type) or sql_type.startswith(("DECIMAL", "DATE", "TIME", "INTERVAL")):
        return expression
    trimmed = build_trim_sql(expression)
    return f"CASE WHEN {trimmed} NOT IN ({_MISSING_VALUE_LITERALS}) THEN {trimmed} END"


def is_integer(sql_type: str) -> bool:
    """Return whether `sql_type` is one of DuckDB's integer types."""
    return sql_type.endswith(("INT", "INTEGER"))


def build_trim_sql(expression: str) -> str:
    """Return SQL that trims `expression` as text. It calls `trim`, which is slow, only on values that need it."""
    text = f"{expression}::VARCHAR"
    return f"CASE WHEN prefix({text}, ' ') OR suffix({text}, ' ') THEN trim({text}) ELSE {text} END"


def load_columns(database: Database, table: TableSource, columns: dict[str, ColumnSpec]) -> LoadedColumns:
    """Create the database table `input_rows`, whose `rowid` is the row index in input order.

    Args:
        database: The database to load into.
        table: The files or data frame to read.
        columns: The columns to load, keyed by their names in `input_rows`.

    Returns:
        The types and names of the columns, and a description of the input.

    Raises:
        InputError: The table is empty or malformed, or lacks a column.
    """
    types: dict[str, str] = {}
    parts: list[tuple[str, str]] = []
    for part in table(database, TableRequest([column.name for column in columns.values()])):
        indices = [part.find_column(column.name) for column in columns.values()]
        with part.translate_errors():
            query = _build_select_sql(part, indices, columns)
            if not types:
                database.execute(f"CREATE TABLE input_rows AS {query}")
                names = {key: part.columns[index] for key, index in zip(columns, indices, strict=True)}
            else:
                for key, sql_type in database.get_column_types(f"({query})").items():
                    if sql_type != types[key]:
                        common_type = _find_common_type(sql_type, types[key], columns[key].name)
                        database.execute(f"ALTER TABLE input_rows ALTER {key} TYPE {common_type}")
                database.execute(f"INSERT INTO input_rows {query}")
        types = database.get_column_types("input_rows")
        parts.append((part.name, part.layout_description))
    if not types:
        raise InputError("The table is empty: it has no header and no rows.")
    return LoadedColumns(types, names, describe_parts(parts))


def _find_common_type(first: str, second: str, column: str) -> str:
    if is_nested(first) != is_nested(second):
        raise InputError(f"The column {column!r} holds lists in one file, and single values in another.")
    if is_nested(first):
        return _find_common_type(first.removesuffix("[]"), second.removesuffix("[]"), column) + "[]"
    return "HUGEINT" if is_integer(first) and is_integer(second) else "VARCHAR"


def _build_select_sql(part: TablePart, indices: list[int], columns: dict[str, ColumnSpec]) -> str:
    specs = list(zip(indices, columns.values(), strict=True))
    spelled_indices = {index for index, column in specs if column.conversion is not build_order_sql}
    relation = part.select_columns(indices, set(indices) - spelled_indices)
    types, expressions = part.database.get_column_types(relation), []
    for (key, column), (alias, sql_type) in zip(columns.items(), types.items(), strict=True):
        is_flat_list = sql_type.endswith("]") and not is_nested(sql_type.rpartition("[")[0])
        if is_nested(sql_type) and not (is_flat_list and column.accepts_lists):
            raise InputError(
                f"The column {column.name!r} of {part.name} must hold one value in each row."
                + (" To train on each row's list, select only this column, with --text COLUMN." if is_flat_list else "")
            )
        expressions.append(f"{column.conversion(alias, sql_type)} AS {key}")
    return f"SELECT {', '.join(expressions)} FROM {relation}"


def iter_row_texts(table: TableSource, config: Config, *, is_corpus: bool = False) -> Iterator[Any]:
    """Read the `config.text` columns.

    Args:
        table: The files or data frame to read.
        config: Supplies `text`, `split` and `workers`.
        is_corpus: Whether to log the input summary, and to reject a table without any text.

    Yields:
        For each row, its cells joined by spaces. If all columns hold lists, and `config.split` does not split further,
        their concatenation as a list of tokens instead. Either may be empty.
    """
    columns = {
        f"text{index}": ColumnSpec(name, _build_text_or_tokens_sql, accepts_lists=True)
        for index, name in enumerate(config.text)
    }
    with open_database(get_reader_thread_count(config)) as database:
        loaded = load_columns(database, table, columns)
        has_tokens = all(map(is_nested, loaded.types.values())) and config.split in (None, "whitespace")
        if has_tokens:
            cast = "::VARCHAR[]" if len(set(loaded.types.values())) > 1 else ""
            row_sql = f"flatten([{', '.join(key + cast for key in columns)}])"
        else:
            cells = (f"array_to_string({key}, ' ')" if is_nested(loaded.types[key]) else key for key in columns)
            row_sql = f"concat_ws(' ', {', '.join(cells)})"
        row_count = empty_count = 0
        for value in database.iter_column(f"SELECT {row_sql} FROM input_rows"):
            row = value if has_tokens else value.replace("\n", " ").replace("\r", " ").strip()
            row_count, empty_count = row_count + 1, empty_count + (not row)
            yield row
    if is_corpus:
        names = " and ".join(map(repr, loaded.names.values()))
        if empty_count == row_count:
            raise InputError(f"No row of the table has any text in {names}.")
        log_input_summary(
            f"Read {row_count - empty_count:,} rows of {loaded.source_description}: "
            f"{'token lists' if has_tokens else 'text'} in {names}.",
            empty_count and f"{empty_count:,} of {row_count:,} rows, which have no text",
        )
