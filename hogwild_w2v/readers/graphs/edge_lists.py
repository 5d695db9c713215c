"""Edge lists from the table reader. The database converts and checks the cells, and nodes are interned like words."""

import shlex
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from enum import IntEnum
from functools import partial
from itertools import chain

import numpy as np

from hogwild_w2v.config.schema import Config
from hogwild_w2v.corpus.encoders import BlockEncoder, ScanResult, get_reader_thread_count
from hogwild_w2v.corpus.input_errors import make_ambiguity_error
from hogwild_w2v.corpus.token_keys import TokenKeyCodec
from hogwild_w2v.errors import InputError
from hogwild_w2v.readers.graphs import edge_columns
from hogwild_w2v.readers.graphs.edge_columns import EdgeColumns
from hogwild_w2v.readers.graphs.graph import WEIGHT_HINT, EdgeList
from hogwild_w2v.readers.graphs.graph_formats import rewrite_annotations
from hogwild_w2v.readers.tables.columns import build_id_sql, is_integer
from hogwild_w2v.readers.tables.database import Database, open_database, quote_literal
from hogwild_w2v.readers.tables.header_rule import NUMBER
from hogwild_w2v.readers.tables.table_parts import TablePart, TableRequest, TableSource, describe_parts, is_nested
from hogwild_w2v.system.thread_pool import map_with_prefetch

FETCH_ROW_COUNT = 122_880  # one of DuckDB's row groups
_MIN_TIMESTAMP = 10**8  # Unix time in 1973

type _Chunk = tuple[bytes, int, int]  # NUL-terminated names (source and target pairs, or nodes), edge count, name count


class _RowStatus(IntEnum):
    EDGE = 0
    NODE = 1  # a source alone
    BLANK = 2
    INCOMPLETE = 3
    REPEATED_HEADER = 4
    OVERLONG = 5
    INVALID_WEIGHT = 6


_OMISSION_REASONS = {_RowStatus.INCOMPLETE: "with a missing node", _RowStatus.REPEATED_HEADER: "repeating the header"}


def iter_graph_parts(database: Database, table: TableSource, config: Config) -> Iterator[TablePart]:
    """Return the parts of `table` in `database`, with the columns and the text conventions of graphs in `config`."""
    request = TableRequest(
        columns=edge_columns.get_requested_columns(config),
        is_edge_list=True,
        rewrite_lines=partial(rewrite_annotations, config=config),
    )
    return table(database, request)


def read_edge_table(table: TableSource, config: Config) -> EdgeList:
    """Read one edge per row.

    Args:
        table: The files or data frame.
        config: Supplies the column and dialect settings.

    Returns:
        The edges. The nodes are integers if both columns have a numeric type in every part.

    Raises:
        InputError: A row is invalid, or the table has two readings.
    """
    thread_count, codec = get_reader_thread_count(config), TokenKeyCodec()

    def scan_chunk(chunk: _Chunk) -> ScanResult:
        data, edge_count, name_count = chunk
        stops = np.flatnonzero(np.frombuffer(data, np.uint8) == 0)
        if len(stops) != name_count:
            raise InputError("A node's name contains a NUL character, so it is not text.")
        lengths = np.diff(stops, prepend=-1) - 1
        return codec.encode_tokens(data, stops - lengths, lengths), np.array([2 * edge_count])

    with open_database(thread_count) as database:
        loader = _EdgeLoader(database, config)
        chunks = chain.from_iterable(map(loader.iter_chunks, iter_graph_parts(database, table, config)))
        encoder = BlockEncoder(chunks, scan_chunk, codec.decode_keys, thread_count)
        endpoints = [token_ids[: line_ends[0]].reshape(-1, 2) for token_ids, line_ends in encoder.blocks]
    if not endpoints:
        return EdgeList([], np.zeros((0, 2), np.int32))
    return loader.build_edge_list(encoder.get_words(), np.concatenate(endpoints))


class _EdgeLoader:
    """Loads one part at a time into the database table `edge_rows`, and accumulates everything but the endpoints."""

    def __init__(self, database: Database, config: Config) -> None:
        self._database, self._config = database, config
        self._weights: list[np.ndarray] = []  # A broadcast 1 stands for the weights of an unweighted part.
        self._has_weights, self._has_integer_ids = False, True
        self._status_counts = Counter[int]()
        self._parts: dict[str, EdgeColumns] = {}
        self._first_rows: list[tuple[str, tuple[str, ...]]] = []
        self._layouts: list[tuple[str, str]] = []

    def iter_chunks(self, part: TablePart) -> Iterator[_Chunk]:
        """Load and validate `part`, and yield the names of its nodes."""
        database, columns = self._database, edge_columns.select_edge_columns(part, self._config)
        with part.translate_errors():
            database.execute(f"CREATE OR REPLACE TABLE edge_rows AS {self._build_select_sql(part, columns)}")
        counts = dict(database.execute("SELECT status, count(*) FROM edge_rows GROUP BY status").fetchall())
        self._validate_rows(part, columns, counts)
        has_weights = bool(
            database.fetch_scalar(f"SELECT count(weight) FROM edge_rows WHERE status = {_RowStatus.EDGE}")
        )
        if has_weights and columns.is_inferred and not self._config.legacy_edges:
            self._validate_not_timestamps(part, columns)
        if has_weights and part.delimiter == ";":
            self._validate_decimal_mark(part)
        self._has_weights |= has_weights
        self._status_counts.update(counts)
        self._parts[part.name] = columns
        self._layouts.append((part.name, f"{part.layout_description}; {columns.describe(has_weights)}"))
        if not part.has_header and part.sample_rows and columns.is_inferred:
            self._first_rows.append((_locate_row(part, 0), _get_first_row(part)))
        fetch_chunks = partial(self._fetch_chunks, has_weights=has_weights, has_nodes=_RowStatus.NODE in counts)
        starts = range(0, sum(counts.values()), FETCH_ROW_COUNT)
        with closing(map_with_prefetch(fetch_chunks, starts, get_reader_thread_count(self._config))) as results:
            for chunks, weights in results:
                self._weights.append(weights)
                yield from chunks

    def _fetch_chunks(self, start: int, has_weights: bool, has_nodes: bool) -> tuple[list[_Chunk], np.ndarray]:
        """Return the non-empty chunks and the edge weights of the row group at row `start`. Thread-safe."""
        names_sql = "encode(string_agg(names, chr(0)) || chr(0))"
        rows = f"FROM edge_rows WHERE rowid >= {start} AND rowid < {start + FETCH_ROW_COUNT} AND status"
        weight_sql = "list(coalesce(weight, 1))" if has_weights else "NULL"
        chunks: list[_Chunk] = []
        with self._database.connection.cursor() as cursor:
            # One query reads the names and the weights, so that their order agrees.
            result = cursor.execute(
                f"SELECT count(*) AS edge_count, {weight_sql} AS weights, {names_sql} AS names "
                f"{rows} = {_RowStatus.EDGE}"
            ).fetchnumpy()
            if edge_count := int(result["edge_count"][0]):
                chunks.append((bytes(result["names"][0]), edge_count, 2 * edge_count))
            if has_nodes:
                query = f"SELECT count(*), {names_sql} {rows} = {_RowStatus.NODE}"
                node_count, names = cursor.execute(query).fetchone()
                if node_count:
                    chunks.append((names, 0, node_count))
        return chunks, result["weights"][0] if has_weights and edge_count else np.broadcast_to(1.0, edge_count)

    def build_edge_list(self, names: list[str], endpoints: np.ndarray) -> EdgeList:
        """Return the edges with the interned `names` and `endpoints`. Raise `InputError` if they are ambiguous."""
        config, first_name = self._config, next(iter(self._parts))
        omissions = {reason: self._status_counts[status] for status, reason in _OMISSION_REASONS.items()}
        edges = EdgeList(
            list(map(int, names)) if self._has_integer_ids else names,
            endpoints,
            np.concatenate(self._weights) if self._has_weights else None,
            declares_sides=any(columns.is_bipartite for columns in self._parts.values()),
            origin=describe_parts(self._layouts),
            omissions=omissions,
        )
        if config.header is None and not config.legacy_edges:
            edge_columns.validate_first_rows(edges, self._first_rows)
        if config.bipartite is None and not (config.legacy_edges or edges.declares_sides):
            edge_columns.validate_node_kinds(edges, self._parts[first_name], first_name)
        return edges

    def _build_select_sql(self, part: TablePart, columns: EdgeColumns) -> str:
        is_text, config = part.delimiter is not None, self._config
        if columns.has_header and config.source is None and not config.legacy_edges:
            edge_columns.validate_endpoint_choice(part.name, columns, _find_text_columns(part))
        indices = {"source": columns.source, "target": columns.target}
        if columns.weight is not None:
            indices["weight"] = columns.weight
        if is_text and (columns.has_header or columns.is_inferred):
            indices["extra"] = len(columns.names) if columns.has_header else 3
        relation = part.select_columns(list(indices.values()), [] if columns.weight is None else [columns.weight])
        is_trimmed = is_text and not _contains_space(part)  # Trimming is slow.
        cells = dict.fromkeys(("weight", "extra"), "NULL::VARCHAR")
        for role, (column, sql_type) in zip(indices, self._database.get_column_types(relation).items(), strict=True):
            if is_nested(sql_type):
                raise InputError(
                    f"The column {columns.format_column(indices[role])} of {part.name} must hold one value in each "
                    "row. If it lists each node's neighbours, add --adjacency."
                )
            is_number = is_integer(sql_type) or sql_type in ("FLOAT", "DOUBLE")
            if role in ("source", "target"):
                self._has_integer_ids &= is_number
                cells[role] = column if is_trimmed else f"({build_id_sql(column, sql_type)})::VARCHAR"
            elif is_number or sql_type == "BOOLEAN":
                cells[role] = f"nullif({column}::DOUBLE, 'NaN')"
            else:
                cells[role] = column if is_trimmed else build_id_sql(column, "VARCHAR")
        # Where semicolons separate the cells, the comma is the decimal mark.
        number_sql = "replace(raw_weight, ',', '.')" if part.delimiter == ";" else "raw_weight"
        weight_text_sql = "raw_weight, " if part.delimiter == ";" else ""  # for `_validate_decimal_mark`
        header_sql = "false"
        if is_text and columns.has_header and not config.legacy_edges:
            source_name, target_name = (quote_literal(columns.names[index]) for index in list(indices.values())[:2])
            header_sql = f"source = {source_name} AND target = {target_name}"
        # One column for both names is faster to store and to fetch than two.
        return f"""SELECT coalesce(source || chr(0) || target, source) AS names, weight, {weight_text_sql}CASE
                WHEN {header_sql} THEN {_RowStatus.REPEATED_HEADER}
                WHEN extra IS NOT NULL THEN {_RowStatus.OVERLONG}
                WHEN source IS NULL OR target IS NULL THEN CASE
                    WHEN target IS NOT NULL OR raw_weight IS NOT NULL THEN {_RowStatus.INCOMPLETE}
                    WHEN source IS NULL THEN {_RowStatus.BLANK} ELSE {_RowStatus.NODE} END
                WHEN raw_weight IS NULL OR (isfinite(weight) AND weight >= 0) THEN {_RowStatus.EDGE}
                ELSE {_RowStatus.INVALID_WEIGHT} END::UTINYINT AS status
            FROM (SELECT *, try_cast({number_sql} AS DOUBLE) AS weight FROM (
                SELECT {cells["source"]} AS source, {cells["target"]} AS target, {cells["weight"]} AS raw_weight,
                    {cells["extra"]} AS extra FROM {relation}))"""

    def _validate_rows(self, part: TablePart, columns: EdgeColumns, counts: dict[int, int]) -> None:
        # Without a header, a missing node more likely means a wrong delimiter than a missing value.
        invalid = {_RowStatus.OVERLONG, _RowStatus.INVALID_WEIGHT, *[_RowStatus.INCOMPLETE] * (not part.has_header)}
        if invalid.isdisjoint(counts):
            return
        row_index, status, weight = self._database.execute(
            "SELECT rowid, status, weight FROM edge_rows WHERE list_contains(?, status) ORDER BY rowid LIMIT 1",
            list(map(int, invalid)),
        ).fetchone()
        if status == _RowStatus.INCOMPLETE:
            problem = "lacks one of its two nodes."
        elif status == _RowStatus.OVERLONG and columns.has_header:
            problem = (
                f"has more than the header's {len(columns.names)} columns. Quote names that contain the delimiter."
            )
        elif status == _RowStatus.OVERLONG:
            problem = (
                "has more than 3 columns. If it starts with an edge, add --weight 3 or --weight none; other columns "
                "can be chosen by number. If it is a node and its neighbours, add --adjacency."
            )
        else:
            assert columns.weight is not None
            problem = f"has an invalid weight in {columns.format_column(columns.weight)}. {WEIGHT_HINT} "
            problem += _advise_on_weight(part, row_index, is_text=weight is None and columns.is_inferred)
        raise InputError(f"{_locate_row(part, row_index)} {problem}")

    def _validate_decimal_mark(self, part: TablePart) -> None:
        row_index = self._database.fetch_scalar(
            f"""SELECT min(rowid) FILTER (regexp_full_match(raw_weight, ?)) FROM edge_rows
            WHERE status = {_RowStatus.EDGE} HAVING bool_or(contains(raw_weight, ','))""",
            r"[1-9]\d{0,2}\.\d{3}",
        )
        if row_index is not None:
            raise InputError(
                f"{_locate_row(part, row_index)} has a weight with a point, but other weights have a decimal comma. "
                "Write the weights with one decimal mark and without thousands separators."
            )

    def _validate_not_timestamps(self, part: TablePart, columns: EdgeColumns) -> None:
        query = f"SELECT bool_and(weight >= {_MIN_TIMESTAMP} AND weight = trunc(weight)) FROM edge_rows"
        if self._database.fetch_scalar(query):
            row_index = self._database.fetch_scalar("SELECT min(rowid) FROM edge_rows WHERE weight IS NOT NULL")
            raise make_ambiguity_error(
                _locate_row(part, row_index),
                {"--weight none": "the third column is a Unix time", f"--weight {columns.names[2]}": "it is a weight"},
            )


def _advise_on_weight(part: TablePart, row_index: int, is_text: bool) -> str:
    """Return the flags for an invalid weight. `is_text` means that an unnamed third column is not a number."""
    advice = "To read no weights, add --weight none."
    if not is_text:
        return advice
    if row_index == 0 and edge_columns.is_header_like(cells := _get_first_row(part)):
        return (
            f"If the line is a header, name the nodes, as in --source {shlex.quote(cells[0])} --target "
            f"{shlex.quote(cells[-1])}. If it is an edge, number them, as in --source 1 --target 3 --no-header. "
            "If it is a node and its neighbours, add --adjacency --no-header."
        )
    return (
        f"{advice} If that column holds the targets, add --source 1 --target 3. "
        "If the line is a node and its neighbours, add --adjacency."
    )


def _find_text_columns(part: TablePart) -> list[bool]:
    """Return whether each column of `part` holds text, by its type or else by the sampled rows."""
    if part.delimiter is None:
        with part.translate_errors():
            types = part.database.get_column_types(part.select_columns(indices := range(len(part.columns)), indices))
        return [sql_type == "VARCHAR" for sql_type in types.values()]
    return [not all(map(NUMBER.fullmatch, cells)) for cells in zip(*part.sample_rows, strict=False)]


def _contains_space(part: TablePart) -> bool:
    """Return whether a cell of the text `part` can contain a space."""
    assert part.path
    marker = b'"' if part.delimiter == " " else b" "
    with part.path.open("rb") as file:
        return any(marker in block for block in iter(partial(file.read, 1 << 20), b""))


def _get_first_row(part: TablePart) -> tuple[str, ...]:
    return tuple(filter(None, map(str.strip, part.sample_rows[0]))) if part.sample_rows else ()


def _locate_row(part: TablePart, row_index: int) -> str:
    """Return the subject of an error about the row at `row_index`: its line and text, or else its number."""
    if part.delimiter is None:
        return f"Row {row_index + 1:,} of {part.name}"
    line_number, line = part.locate_row(row_index)
    return f"Line {line_number:,} of {part.name}, {line.strip()!r:.80},"
