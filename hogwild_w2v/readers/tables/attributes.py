"""Attributes of ids, such as display names, which are looked up in a loaded table."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from hogwild_w2v.readers.tables.columns import ColumnSpec, build_id_sql, build_text_sql, build_trim_sql, load_columns
from hogwild_w2v.readers.tables.database import Database, open_database, quote_literal
from hogwild_w2v.readers.tables.table_parts import TableSource

_THREAD_COUNT = 2


@dataclass(frozen=True)
class AttributeTable:
    """The loaded ids and attribute columns."""

    database: Database

    def read_values(self, column_index: int, ids: Iterable[str]) -> dict[str, str]:
        """Return the non-empty values of `ids` in attribute `column_index`: the most frequent, first among ties."""
        # One JSON string in each direction is much faster than a Python object for each id.
        query = f"""SELECT json_group_object(id, text) FROM (SELECT id, arg_max(text, (uses, -first_row)) AS text FROM (
            SELECT id, {build_trim_sql("cell")} AS text, sum(uses) AS uses, min(first_row) AS first_row FROM (
                SELECT id::VARCHAR AS id, value{column_index} AS cell, count(*) AS uses, min(rowid) AS first_row
                FROM input_rows WHERE id::VARCHAR IN (SELECT unnest(from_json(?, '["VARCHAR"]'))) GROUP BY 1, 2
            ) GROUP BY 1, 2
        ) WHERE text <> '' GROUP BY id)"""
        values = json.loads(self.database.fetch_scalar(query, json.dumps(list(ids))) or "{}")
        return {key: " ".join(text.split()) for key, text in values.items()}

    def has_id_prefix(self, prefix: str) -> bool:
        """Return whether any id starts with `prefix`."""
        return bool(self.database.fetch_scalar("SELECT bool_or(prefix(id::VARCHAR, ?)) FROM input_rows", prefix))

    def add_id_prefix(self, prefix: str) -> None:
        """Prepend `prefix` to every id."""
        expression = f"{quote_literal(prefix)} || id::VARCHAR"
        self.database.execute(f"ALTER TABLE input_rows ALTER id TYPE VARCHAR USING {expression}")

    def find_candidate_ids(self, text: str) -> list[str]:
        """Return the ids that have a row whose first attribute contains every word of `text`, ignoring case."""
        words = text.lower().split() or [""]
        condition = " AND ".join(["contains(lower(value0), ?)"] * len(words))
        query = f"SELECT DISTINCT id::VARCHAR FROM input_rows WHERE id IS NOT NULL AND {condition}"
        return [key for (key,) in self.database.execute(query, *words).fetchall()]


@contextmanager
def open_attributes(table: TableSource, id_column: str, columns: Sequence[str]) -> Iterator[AttributeTable]:
    """Load `id_column` and the attribute `columns` of `table`, and yield them for lookups."""
    values = {f"value{index}": ColumnSpec(name, build_text_sql) for index, name in enumerate(columns)}
    with open_database(_THREAD_COUNT) as database:
        load_columns(database, table, {"id": ColumnSpec(id_column, build_id_sql), **values})
        yield AttributeTable(database)
