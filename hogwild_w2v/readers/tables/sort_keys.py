"""Sort keys for a text column that contains numbers or timestamps."""

from typing import NamedTuple

from hogwild_w2v.corpus.input_errors import make_ambiguity_error
from hogwild_w2v.errors import InputError
from hogwild_w2v.readers.tables.database import Database

_TIME_FORMATS = ("%H:%M", "%H:%M:%S", "%H:%M:%S %f", "%I:%M %p", "%I:%M:%S %p")
_ZONE_PATTERN = r"(:\d\d(?:[.,]\d+)?(?: [AP]M)?) ?(?:([+-]\d\d(?::?\d\d)?)|Z|UTC|GMT)$"
_DATE_ORDERS = {
    "ymd": ("the year is first", ["%Y %m %d"]),
    "dmy": ("the day is first", ["%d %m %y", "%d %m %Y"]),
    "mdy": ("the month is first", ["%m %d %y", "%m %d %Y"]),
}
_NAMED_MONTH_LAYOUTS = [
    *(f"{day} {year}" for day in ("%d %b", "%b %d", "%d %B", "%B %d") for year in ("%y", "%Y")),
    "%a %d %b %Y",  # email and HTTP
]
_YEAR_LAST_FORMATS = ["%a %b %d %H:%M:%S %z %Y", "%a %b %d %H:%M:%S UTC %Y", "%a %b %d %H:%M:%S %Y"]  # Twitter, ctime


class SortKey(NamedTuple):
    """A numeric SQL expression that orders the rows."""

    sql: str
    is_time: bool  # whether it is in microseconds since 1970, rather than the column's own number


def _build_date_key(cell: str, layouts: list[str]) -> SortKey:
    """Return a key for the dates in `cell` in `layouts`, with any separator, and an optional time and zone."""
    timed_formats = [f"{layout} {time_format}" for layout in layouts for time_format in _TIME_FORMATS]
    zoneless_cell = rf"regexp_replace({cell}, '{_ZONE_PATTERN}', '\1')"
    offset = f"coalesce(nullif(regexp_extract({cell}, '{_ZONE_PATTERN}', 2), ''), '+00')"
    formats = [f"{layout} {time_format}".strip() for layout in layouts for time_format in ("", *_TIME_FORMATS)]
    return SortKey(
        f"""CASE WHEN regexp_matches({cell}, '{_ZONE_PATTERN}') THEN epoch_us(try_strptime(
            translate({zoneless_cell}, '/.-,', '    ') || ' ' || {offset}, {[f"{item} %z" for item in timed_formats]}
        )) ELSE epoch_us(try_strptime(translate({cell}, '/.-,', '    '), {formats})) END""",
        is_time=True,
    )


def _build_unambiguous_keys(cell: str) -> list[SortKey]:
    """Return the keys for `cell` in order of precedence. A cast to TIMESTAMP is fast, but ignores a time zone."""
    integer_sql = (
        f"CASE WHEN NOT contains({cell}, '.') AND NOT contains({cell}, 'e') THEN try_cast({cell} AS BIGINT) END"
    )
    iso_sql = f"""CASE WHEN {cell} LIKE '____-__-_____:__:__' OR {cell} LIKE '____-__-__' OR {cell} LIKE '____-__-__%Z'
        THEN epoch_us(try_cast({cell} AS TIMESTAMP))
        WHEN {cell} LIKE '____-%' THEN epoch_us(try_cast({cell} AS TIMESTAMPTZ)) END"""
    return [
        SortKey(integer_sql, is_time=False),
        SortKey(f"try_cast({cell} AS DOUBLE)", is_time=False),
        SortKey(iso_sql, is_time=True),
        SortKey(f"epoch_us(try_strptime(translate({cell}, '.', ' '), {list(_TIME_FORMATS)}))", is_time=True),
        _build_date_key(cell, _NAMED_MONTH_LAYOUTS),
        SortKey(f"epoch_us(try_strptime({cell}, {_YEAR_LAST_FORMATS}))", is_time=True),
    ]


def detect_sort_key(database: Database, column: str, date_order: str | None, cell: str = "order_value") -> SortKey:
    """Detect the format of a text column of `input_rows`.

    Args:
        database: The database that contains `input_rows`.
        column: The user's name of the column, for messages.
        date_order: The `date_order` setting.
        cell: The column's name in `input_rows`.

    Returns:
        The first key that parses every row.

    Raises:
        InputError: No format parses every row, or two date formats do with different results.
    """
    failures: list[tuple[int, str]] = []

    def find_first_row(condition: str) -> tuple[int, str] | None:
        query = f"SELECT rowid, {cell} FROM input_rows WHERE {cell} IS NOT NULL AND {condition} LIMIT 1"
        return next(iter(database.execute(query).fetchall()), None)

    def parses_all_rows(key: SortKey) -> bool:
        if failure := find_first_row(f"({key.sql}) IS NULL"):
            failures.append(failure)
        return not failure

    if unambiguous_key := next(filter(parses_all_rows, _build_unambiguous_keys(cell)), None):
        return unambiguous_key
    keys = {
        order: _build_date_key(cell, ["%y %m %d", *layouts] if date_order == "ymd" else layouts)
        for order, (_, layouts) in _DATE_ORDERS.items()
        if date_order in (None, order)
    }
    if not (orders := [order for order, key in keys.items() if parses_all_rows(key)]):
        row_index, text = max(failures)  # the failure of the key that accepted the most rows
        raise InputError(
            f"Cannot sort by the column {column!r}: row {row_index + 1:,} holds {text[:80]!r}"
            f"{f', and the date order is {date_order}' if date_order else ''}. "
            "Write the column as numbers, or as times such as 2024-01-31 18:30."
        )
    for other in orders[1:]:
        if conflict := find_first_row(f"{keys[orders[0]].sql} != {keys[other].sql}"):
            raise make_ambiguity_error(
                f"The date {conflict[1]!r} in row {conflict[0] + 1:,} of the column {column!r}",
                {f"--date-order {order}": _DATE_ORDERS[order][0] for order in orders},
            )
    return keys[orders[0]]
