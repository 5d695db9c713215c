"""Train/test splits of an event table. A split deletes the test events from the table, and returns queries on them."""

from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from typing import NamedTuple

import numpy as np

from hogwild_w2v.config.limits import MAX_HISTORY_LENGTH
from hogwild_w2v.errors import InputError
from hogwild_w2v.readers.tables.event_times import SECONDS_PER_DAY, TimeAxis, find_last_tenth_start
from hogwild_w2v.readers.tables.events import EventTable

HOLDOUT_DIVISOR = 5  # One in this many eligible groups is held out.
MAX_HELD_GROUPS = 5_000
TARGET_QUERY_COUNT = 2_000  # With fewer held-out groups, each supplies several queries.
MAX_QUERIES_PER_GROUP = 10

type Cutoff = str | float | date
type Groups = dict[str, list[str]]  # the items of each group id. Ids are text, so that tables of any types match.


class Query(NamedTuple):
    """A history, and the items that count as a hit for it."""

    group_id: str
    history: list[str]
    relevant_items: set[str]


def hold_out_groups(events: EventTable, generator: np.random.Generator) -> Groups:
    """Delete random groups with two distinct items from `events`, drawn by `generator`, and return them."""
    query = "SELECT group_hash FROM sorted GROUP BY ALL HAVING min(item_index) < max(item_index) ORDER BY ALL"
    if len(hashes := events.database.execute(query).fetchnumpy()["group_hash"]) < HOLDOUT_DIVISOR:
        raise InputError(
            f"holdout needs at least {HOLDOUT_DIVISOR} groups with two different items. The table has {len(hashes)}."
        )
    held_hashes = generator.choice(hashes, min(len(hashes) // HOLDOUT_DIVISOR, MAX_HELD_GROUPS), replace=False)
    return _extract_groups(events, f"group_hash IN (SELECT unnest({held_hashes.tolist()}::UBIGINT[]))")


def hold_out_period(events: EventTable, cutoff: Cutoff | None) -> tuple[Groups, str]:
    """Delete the events from `cutoff` on, or else the last tenth. Return their groups, and the cutoff as text."""
    if (axis := events.time_axis) is None:
        raise InputError("--cutoff needs the time of each event. Name its column with --time.")
    start, end = events.database.execute("SELECT min(event_time), max(event_time) FROM sorted").fetchone()
    time = find_last_tenth_start(events.database) if cutoff is None else _parse_cutoff(cutoff, axis)
    if not start < time <= end:
        raise InputError(
            f"The cutoff {_format_time(time, axis) if cutoff is None else cutoff} must leave events on both sides, but "
            f"the times range from {_format_time(start, axis)} to {_format_time(end, axis)}. Give another --cutoff."
        )
    return _extract_groups(events, f"event_time >= '{time!r}'::DOUBLE"), _format_time(time, axis)


def _parse_cutoff(cutoff: Cutoff, axis: TimeAxis) -> float:
    if axis.divisor != 1 or not axis.is_calendar:
        with suppress(ValueError):
            return float(str(cutoff)) / axis.divisor
    if axis.is_calendar:
        with suppress(ValueError):
            moment = datetime.fromisoformat(str(cutoff))
            return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() / SECONDS_PER_DAY
    expected = "a date such as 2024-01-31" if axis.is_calendar else "a number, as in the time column"
    raise InputError(f"Bad value {cutoff!r} for cutoff. Expected {expected}.")


def _format_time(time: float, axis: TimeAxis) -> str:
    if axis.is_calendar:
        with suppress(OverflowError):
            return str(datetime(1970, 1, 1) + timedelta(seconds=round(time * SECONDS_PER_DAY)))
    return f"{time:.15g}"


def _extract_groups(events: EventTable, condition: str) -> Groups:
    groups = fetch_groups(events, condition)
    events.database.execute(f"DELETE FROM sorted WHERE {condition}")
    return groups


def fetch_groups(events: EventTable, condition: str = "true", *parameters: object) -> Groups:
    """Return the `events` that meet the SQL `condition` with `parameters`, for at most `MAX_HELD_GROUPS` groups."""
    rows = events.database.execute(
        f"""WITH matches AS (
            SELECT group_key, item_index, sorted.rowid AS row_index FROM sorted
            JOIN (SELECT DISTINCT group_id::VARCHAR AS group_key, hash(group_id) AS group_hash FROM input_rows)
            USING (group_hash) WHERE {condition})
        SELECT group_key, list(item_index ORDER BY row_index)[-{MAX_HISTORY_LENGTH}:] FROM matches
        WHERE group_key IN (SELECT group_key FROM matches GROUP BY 1 ORDER BY hash(group_key) LIMIT {MAX_HELD_GROUPS})
        GROUP BY group_key ORDER BY group_key""",
        *parameters,
    ).fetchall()
    return {group_id: [str(events.items[index]) for index in indices] for group_id, indices in rows}


def build_tasks(events: EventTable, test_groups: Groups, generator: np.random.Generator) -> dict[str, list[Query]]:
    """Build the queries of each task that has any.

    Args:
        events: The training events.
        test_groups: The test events.
        generator: Draws the hidden items.

    Returns:
        `new_items` for the groups that also have training events, `all_items` if they repeat items, and `completion`
        for the other groups. The first task is the main one.
    """
    histories = fetch_groups(events, "group_key IN (SELECT unnest(?::VARCHAR[]))", list(test_groups))
    all_items = [Query(group_id, history, set(test_groups[group_id])) for group_id, history in histories.items()]
    new_items = [
        query._replace(relevant_items=items)
        for query in all_items
        if (items := query.relevant_items.difference(query.history))
    ]
    new_groups = {key: items for key, items in test_groups.items() if key not in histories and len(set(items)) > 1}
    tasks = {"new_items": new_items, "all_items": all_items if all_items != new_items else []}  # if any repeat
    completion = {"completion": _build_completion_queries(new_groups, events.is_ordered, generator)}
    # A few baskets or sessions may span the cutoff.
    tasks = completion | tasks if len(new_groups) > 4 * len(histories) else tasks | completion
    if not any(tasks.values()):
        raise InputError("No test group has earlier events or two different items, so there is nothing to predict.")
    return {name: queries for name, queries in tasks.items() if queries}


def _build_completion_queries(groups: Groups, is_ordered: bool, generator: np.random.Generator) -> list[Query]:
    """Hide random items of unordered groups. In ordered ones, predict the last new items from earlier events."""
    queries, count = list[Query](), int(np.clip(TARGET_QUERY_COUNT // max(len(groups), 1), 1, MAX_QUERIES_PER_GROUP))
    for group_id, items in groups.items():
        distinct_items = list(dict.fromkeys(items))
        if is_ordered:
            queries += [Query(group_id, items[: items.index(item)], {item}) for item in distinct_items[1:][-count:]]
        else:
            queries += [
                Query(group_id, distinct_items[:index] + distinct_items[index + 1 :], {distinct_items[index]})
                for index in generator.permutation(len(distinct_items))[:count]
            ]
    return queries
