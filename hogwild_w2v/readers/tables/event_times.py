"""The time of each event, and the item trends that are fitted to those times."""

import logging
import math
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from hogwild_w2v.config.schema import Config
from hogwild_w2v.corpus.item_trends import ItemTrends, compute_trends
from hogwild_w2v.errors import InputError
from hogwild_w2v.readers.tables.database import Database
from hogwild_w2v.readers.tables.sort_keys import detect_sort_key

log = logging.getLogger(__name__)

SECONDS_PER_DAY = 86_400
_UNIX_SECONDS_RANGE = (1e8, 1e10)  # the years 1973 to 2286
_SAMPLE_ROW_COUNT = 2_000_000
_HALF_LIFE_FRACTIONS = tuple(0.5**power for power in range(2, 8))  # of the table's time span
_STRENGTHS = (0.0, 0.25, 0.5, 0.75, 1.0)
_LONG_LIVED_FRACTION = 0.02  # the mean duration of a group, over the table's time span


class TimeAxis(NamedTuple):
    """The conversion of a column of `input_rows` to `event_time`."""

    sql: str  # in days since 1970 if `is_calendar`
    is_calendar: bool
    divisor: float = 1.0  # from a number in the column to `event_time`


def detect_time_axis(database: Database, types: dict[str, str], config: Config) -> TimeAxis | None:
    """Find the times of the events in `input_rows`.

    Args:
        database: The database that contains `input_rows`.
        types: The SQL type of each of its columns.
        config: The settings. Without `time`, `order` is used if it holds dates or Unix times, rather than positions.

    Returns:
        The axis, or None if the table has no times.
    """
    cell, column = ("order_value", config.order) if config.time is None else ("time_value", config.time)
    axis = None if column is None else _build_time_axis(database, cell, types[cell], column, config)
    if axis and (axis.is_calendar or config.time is not None):
        return axis
    if config.half_life is not None or config.trend:
        raise InputError("--half-life and --trend need the time of each event. Name its column with --time.")
    return None


def _build_time_axis(database: Database, cell: str, sql_type: str, column: str, config: Config) -> TimeAxis:
    sql, is_time = cell, sql_type.startswith(("DATE", "TIME", "INTERVAL"))
    if sql_type == "VARCHAR":
        sql, is_time = detect_sort_key(database, column, config.date_order, cell)
    elif is_time:
        sql = f"epoch_us({cell})"
    sql = f"({sql})::DOUBLE"
    start, end = database.execute(f"SELECT min({sql}), max({sql}) FROM input_rows").fetchone()
    if start is None or end is None or not math.isfinite(end - start):
        if config.time is None:
            return TimeAxis(sql, is_calendar=False)
        raise InputError(f"The times of the column {column!r} must be finite, but range from {start} to {end}.")
    if is_time:  # A time of day alone is parsed as a time in 1900 or on the first day of 1970.
        return TimeAxis(f"{sql} / {SECONDS_PER_DAY * 1e6}", is_calendar=end > SECONDS_PER_DAY * 1e6)
    for ticks_per_second in (1, 1e3, 1e6, 1e9):
        if _UNIX_SECONDS_RANGE[0] <= start / ticks_per_second <= end / ticks_per_second < _UNIX_SECONDS_RANGE[1]:
            return TimeAxis(f"{sql} / {SECONDS_PER_DAY * ticks_per_second}", True, SECONDS_PER_DAY * ticks_per_second)
    return TimeAxis(sql, is_calendar=False)


def find_last_tenth_start(database: Database) -> float:
    """Return the `event_time` at which the last tenth of the table `sorted` starts, from a systematic sample."""
    query = f"SELECT quantile_disc(event_time, 0.9) FROM sorted WHERE rowid % {_get_sample_step(database)} = 0"
    return float(database.fetch_scalar(query))


def _get_sample_step(database: Database) -> int:
    return int(database.fetch_scalar("SELECT count(*) FROM sorted")) // _SAMPLE_ROW_COUNT + 1


def fit_item_trends(database: Database, items: list[Any], config: Config) -> ItemTrends:
    """Count each item's events, with the half-life and strength that best predict the last tenth from the rest.

    Args:
        database: The database whose table `sorted` has `event_time`.
        items: The item of each `item_index`.
        config: Its `half_life` and `trend`, if set, are used rather than fitted.

    Returns:
        The trends at the time of the latest event.
    """
    start, end = database.execute("SELECT min(event_time), max(event_time) FROM sorted").fetchone()
    span, half_life, strength = (end - start) or 1.0, config.half_life, config.trend
    if half_life is None or strength is None:
        half_lives = [span * fraction for fraction in _HALF_LIFE_FRACTIONS] if half_life is None else [half_life]
        half_life, strength = _choose_decay(database, half_lives, _STRENGTHS if strength is None else (strength,))
        log.info(f"Chosen for these event times: half_life {half_life:.3g}, trend {strength:g}.")
    columns = database.execute(
        """SELECT item_index, count(*) AS total, sum(pow(0.5, (? - event_time) / ?)) AS recent
        FROM sorted GROUP BY item_index ORDER BY item_index""",
        end,
        half_life,
    ).fetchnumpy()
    visit_size, mean_duration = database.execute(
        f"""SELECT sum(event_count) / sum(visit_count), avg(duration) FROM (
            SELECT count(*) AS event_count, count(DISTINCT event_time) AS visit_count,
                max(event_time) - min(event_time) AS duration
            FROM sorted WHERE group_hash % {_get_sample_step(database)} = 0 GROUP BY group_hash)"""
    ).fetchone()
    return ItemTrends(
        end_time=end,
        half_life=half_life,
        strength=strength,
        visit_size=visit_size or 1.0,
        has_long_lived_groups=(mean_duration or 0) > _LONG_LIVED_FRACTION * span,
        items=[items[index] for index in columns["item_index"].tolist()],
        counts=columns["total"].astype(float).tolist(),
        recent_counts=columns["recent"].round(5).tolist(),  # The last digits depend on the order of summation.
    )


def _choose_decay(database: Database, half_lives: list[float], strengths: tuple[float, ...]) -> tuple[float, float]:
    """Return the pair for which count x trend ^ strength gives the last tenth of the events the highest likelihood."""
    cutoff = f"'{find_last_tenth_start(database)!r}'::DOUBLE"
    sums = ", ".join(
        f"sum(pow(0.5, ({cutoff} - event_time) / {half_life!r})) FILTER (event_time < {cutoff}) AS recent_{index}"
        for index, half_life in enumerate(half_lives)
    )
    columns = database.execute(
        f"""SELECT count(*) FILTER (event_time < {cutoff}) AS earlier, count(*) - earlier AS later, {sums}
        FROM sorted GROUP BY item_index HAVING earlier > 0 ORDER BY item_index"""
    ).fetchnumpy()

    def compute_log_likelihood(candidate: tuple[int, float]) -> float:
        index, strength = candidate
        rates = columns["earlier"] * compute_trends(columns["earlier"], columns[f"recent_{index}"]) ** strength
        return float(columns["later"] @ np.log(rates / rates.sum()))

    index, strength = max(product(range(len(half_lives)), strengths), key=compute_log_likelihood)
    return half_lives[index], strength
