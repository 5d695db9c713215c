"""Adjacency lists and label files from the table reader. Each row is a node followed by any number of values."""

from collections.abc import Iterator
from typing import Any

from hogwild_w2v.config.schema import Config
from hogwild_w2v.corpus.encoders import get_reader_thread_count
from hogwild_w2v.errors import InputError
from hogwild_w2v.readers.graphs.edge_columns import is_header_like
from hogwild_w2v.readers.graphs.edge_lists import iter_graph_parts
from hogwild_w2v.readers.graphs.graph import EdgeList
from hogwild_w2v.readers.graphs.graph_objects import read_row_edges
from hogwild_w2v.readers.tables.columns import build_id_sql
from hogwild_w2v.readers.tables.database import Database, open_database
from hogwild_w2v.readers.tables.delimited_text import DelimitedPart
from hogwild_w2v.readers.tables.layout_detection import WHITESPACE, split_rows
from hogwild_w2v.readers.tables.table_parts import TablePart, TableSource, describe_parts, is_nested


def read_adjacency_table(table: TableSource, config: Config) -> tuple[EdgeList, bool]:
    """Read the edges from each row's first node to its other nodes.

    Args:
        table: The files or data frame. A column may hold lists.
        config: Supplies the dialect. `source` and `target` select two columns instead of all.

    Returns:
        The edges in input order, whose nodes are strings indexed by first appearance, and whether the first row may be
        a header that the table reader did not recognize.
    """
    thread_count, layouts = get_reader_thread_count(config), list[tuple[str, str]]()
    incomplete_count, has_header = 0, False

    def iter_rows(database: Database) -> Iterator[list[str]]:
        nonlocal incomplete_count, has_header
        for part in iter_graph_parts(database, table, config):
            has_header = has_header if layouts else part.has_header
            layouts.append((part.name, f"{part.layout_description}; a node and its neighbours in each row"))
            if isinstance(part, DelimitedPart) and config.source is None:
                rows = _iter_text_rows(part)
            else:
                rows = _iter_column_rows(database, part, config)
            for row in rows:
                if row and row[0]:
                    yield list(filter(None, row))
                else:
                    incomplete_count += any(row)

    with open_database(thread_count) as database:
        edges = read_row_edges(iter_rows(database), True, thread_count)
    origin = describe_parts(layouts) if layouts else ""
    edges = edges._replace(origin=origin, omissions={"with a missing node": incomplete_count})
    return edges, config.header is None and not has_header and _has_suspected_header(edges)


def _has_suspected_header(edges: EdgeList) -> bool:
    """Return whether the first of `edges` joins two digit-free names that occur in no other edge."""
    endpoints = edges.endpoints
    return is_header_like(edges.nodes[:2]) and len(endpoints) > 1 and endpoints[0, 1] == 1 and endpoints[1:].min() > 1


def _iter_text_rows(part: DelimitedPart) -> Iterator[list[str]]:
    """Yield the cells of each line. DuckDB's CSV reader needs a bound on the row width, which hubs do not have."""
    with part.path.open(encoding="utf-8", newline="\n") as file:
        for line in file:
            if '"' in line:
                yield from (cells for _, cells in split_rows([line.rstrip("\n")], part.delimiter, part.quoting))
            else:
                yield line.split() if part.delimiter == WHITESPACE else list(map(str.strip, line.split(part.delimiter)))


def _iter_column_rows(database: Database, part: TablePart, config: Config) -> Iterator[list[Any]]:
    """Yield each row's cells as text or None, with lists flattened."""
    indices = list(range(len(part.columns)))
    if config.source is not None and config.target is not None:
        indices = [part.find_column(config.source), part.find_column(config.target)]
    relation, lists = part.select_columns(indices), list[str]()
    with part.translate_errors():
        for index, (column, sql_type) in zip(indices, database.get_column_types(relation).items(), strict=True):
            value_type = sql_type.removesuffix("[]") if lists else sql_type
            if is_nested(value_type):
                raise InputError(f"The column {part.columns[index]!r} of {part.name} holds {sql_type}, not nodes.")
            values = f"[{column}]" if value_type == sql_type else column
            lists.append(f"list_transform({values}, lambda node: ({build_id_sql('node', value_type)})::VARCHAR)")
        database.execute(f"CREATE OR REPLACE TABLE adjacency AS SELECT flatten([{', '.join(lists)}]) FROM {relation}")
    yield from database.iter_column("FROM adjacency")
