"""Grouping of an event table, which has one row per purchase, play or other event."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from hogwild_w2v.config.limits import MAX_DISTINCT_TOKENS
from hogwild_w2v.config.schema import Config
from hogwild_w2v.corpus.encoders import get_reader_thread_count
from hogwild_w2v.errors import InputError
from hogwild_w2v.readers.input_summary import log_input_summary
from hogwild_w2v.readers.tables.columns import ColumnSpec, LoadedColumns, build_id_sql, build_order_sql, load_columns
from hogwild_w2v.readers.tables.database import Database, open_database
from hogwild_w2v.readers.tables.event_times import TimeAxis, detect_time_axis
from hogwild_w2v.readers.tables.sort_keys import detect_sort_key
from hogwild_w2v.readers.tables.table_parts import TableSource, is_column_number

FETCH_ROW_COUNT = 1 << 18


class GroupBatch(NamedTuple):
    """Complete groups, concatenated."""

    items: np.ndarray  # indices into `EventTable.items`
    sizes: np.ndarray

    def filter_groups(self, mask: np.ndarray) -> GroupBatch:
        """Return the groups where `mask` is true."""
        return GroupBatch(self.items[mask.repeat(self.sizes)], self.sizes[mask])

    def iter_groups(self) -> Iterator[np.ndarray]:
        """Return an iterator over the item indices of each group."""
        stops = self.sizes.cumsum().tolist()
        return (self.items[start:stop] for start, stop in zip([0, *stops], stops, strict=False))


@dataclass(frozen=True)
class EventTable:
    """Events sorted by group id. An unordered group contains each item once, in the order of `items`."""

    database: Database
    items: list[Any]
    row_count: int
    is_ordered: bool
    complete_row_sql: str  # true for a row of `input_rows` without a missing cell
    time_axis: TimeAxis | None  # if the table `sorted` has the column `event_time`

    def decode_items(self, item_indices: np.ndarray) -> list[Any]:
        """Return the items at `item_indices`."""
        return list(map(self.items.__getitem__, item_indices.tolist()))

    def iter_group_ids(self) -> Iterator[Any]:
        """Return an iterator over the group ids, in the order of `iter_batches`."""
        return self.database.iter_column(
            f"SELECT DISTINCT group_id FROM input_rows WHERE {self.complete_row_sql} ORDER BY group_id"
        )

    def iter_batches(self, max_events: int, keep_repeats: bool = False) -> Iterator[GroupBatch]:
        """Yield all groups in batches. An ordered group, or any with `keep_repeats`, keeps its last `max_events`."""
        items, group_hashes = np.zeros(0, np.int32), np.zeros(0, np.uint64)
        for start in range(0, self.row_count, FETCH_ROW_COUNT):
            query = f"FROM sorted WHERE rowid >= {start} AND rowid < {start + FETCH_ROW_COUNT}"
            fetched = self.database.execute(query).fetchnumpy()
            items, group_hashes = (
                np.concatenate([items, fetched["item_index"]]),
                np.concatenate([group_hashes, fetched["group_hash"]]),
            )
            mask = np.ones(len(items), bool)
            if self.is_ordered or keep_repeats:
                mask[:-max_events] = group_hashes[:-max_events] != group_hashes[max_events:]
            else:
                mask[1:] = (group_hashes[1:] != group_hashes[:-1]) | (items[1:] != items[:-1])
            items, group_hashes = items[mask], group_hashes[mask]
            if len(stops := np.flatnonzero(group_hashes[1:] != group_hashes[:-1]) + 1):
                yield GroupBatch(items[: stops[-1]], np.diff(stops, prepend=0))
                items, group_hashes = items[stops[-1] :], group_hashes[stops[-1] :]  # The last group may continue.
        yield GroupBatch(items, np.array([len(items)]))


@contextmanager
def open_events(table: TableSource, config: Config) -> Iterator[EventTable]:
    """Yield the events of `table`, grouped and sorted by `config.item`, `config.group` and `config.order`."""
    if config.item is None or config.group is None:
        raise InputError("Name the column of items with --item, and that of orders, users or sessions with --group.")
    columns = {"item": ColumnSpec(config.item, build_id_sql), "group_id": ColumnSpec(config.group, build_id_sql)}
    if config.order is not None:
        columns["order_value"] = ColumnSpec(config.order, build_order_sql)
    if config.time is not None:
        columns["time_value"] = ColumnSpec(config.time, build_order_sql)
    with open_database(get_reader_thread_count(config)) as database:
        loaded = load_columns(database, table, columns)
        types = loaded.types
        header = (
            (config.item, config.group) if config.legacy_tables else (loaded.names["item"], loaded.names["group_id"])
        )
        # Concatenated files repeat the header. Column numbers, however, are also valid ids.
        if types["item"] == types["group_id"] == "VARCHAR" and not all(map(is_column_number, header)):
            database.execute("DELETE FROM input_rows WHERE item = ? AND group_id = ?", *header)
        complete_row_sql = " AND ".join(f"{key} IS NOT NULL" for key in columns)
        row_count = _count_complete_rows(database, loaded, complete_row_sql)
        database.execute(
            f"""CREATE TABLE items AS SELECT item, (row_number() OVER (ORDER BY item) - 1)::INTEGER AS item_index
            FROM (SELECT DISTINCT item FROM input_rows WHERE {complete_row_sql})"""
        )
        if database.fetch_scalar("SELECT count(*) FROM items") > MAX_DISTINCT_TOKENS:
            raise InputError(f"The column {config.item!r} exceeds the limit of {MAX_DISTINCT_TOKENS:,} distinct items.")
        # No two different rows tie, so the result is the same with any number of threads.
        row_order_sql = "item_index"
        if config.order is not None:
            sort_key = "order_value"
            if types["order_value"] == "VARCHAR":
                sort_key = detect_sort_key(database, config.order, config.date_order).sql
            row_order_sql = f"{sort_key}, input_rows.rowid"
        time_axis = detect_time_axis(database, types, config)
        time_sql = f", {time_axis.sql} AS event_time" if time_axis else ""
        database.execute(
            f"""CREATE TABLE sorted AS SELECT item_index, hash(group_id) AS group_hash{time_sql}
            FROM input_rows JOIN items USING (item)
            WHERE {complete_row_sql} ORDER BY group_id, {row_order_sql}"""
        )
        items = list(database.iter_column("SELECT item FROM items ORDER BY item_index"))
        yield EventTable(database, items, row_count, config.order is not None, complete_row_sql, time_axis)


def _count_complete_rows(database: Database, loaded: LoadedColumns, complete_row_sql: str) -> int:
    """Return the number of rows without a missing cell, and log the input summary. Raise if there is none."""
    counts = ", ".join(f"count({key})" for key in loaded.names)
    row_count, complete_count, *non_null_counts = database.execute(
        f"SELECT count(*), count(*) FILTER ({complete_row_sql}), {counts} FROM input_rows"
    ).fetchone()
    missing_summary = ", ".join(
        f"{row_count - count:,} without {name!r}"
        for name, count in zip(loaded.names.values(), non_null_counts, strict=True)
        if count < row_count
    )
    if not complete_count:
        raise InputError(
            f"No row of the table has all its cells: {missing_summary}." if row_count else "The table has no rows."
        )
    roles = ", ".join(f"{key.partition('_')[0]} {name!r}" for key, name in loaded.names.items())
    log_input_summary(
        f"Read {complete_count:,} rows of {loaded.source_description}: {roles}.",
        missing_summary
        and f"{row_count - complete_count:,} of {row_count:,} rows for a missing cell: {missing_summary}",
    )
    return int(complete_count)
