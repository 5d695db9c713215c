"""The rule that tells a header from a data row. Tables, edge lists and the checks on plain text all use it."""

import re
from collections.abc import Sequence
from enum import Enum, auto
from itertools import chain

MAX_PREAMBLE_ROWS = 5  # above a header
NUMBER = re.compile(r"[-+]?[\d.]+([eE][-+]?\d+)?")
SOURCE_NAME = re.compile(r"(source|src|from|start|head)(node)?(id)?|(node|vertex)?(id)?(?<=[a-z])[1a]")
TARGET_NAME = re.compile(r"(target|tgt|dst|dest|destination|to|end|tail)(node)?(id)?|(node|vertex)?(id)?(?<=[a-z])[2b]")
_COLUMN_NAME = re.compile(
    r"(user|item|product|customer|order|session|label|class|category|text|title|body|source|target|subject|predicate"
    r"|object)([ _]?(id|name))?",
    re.IGNORECASE,
)

type Row = Sequence[str]


class RowKind(Enum):
    """The classification of a row by its cells and the rows below it."""

    HEADER = auto()
    PROBABLE_HEADER = auto()
    UNKNOWN = auto()
    DATA = auto()


def find_named_column(cells: Row, name_pattern: re.Pattern[str]) -> int | None:
    """Return the index of the first of `cells` that matches `name_pattern`, ignoring case and punctuation, or None."""
    matches = (name_pattern.fullmatch(re.sub(r"[\W_]", "", cell.lower())) for cell in cells)
    return next((index for index, match in enumerate(matches) if match), None)


def has_endpoint_names(cells: Row) -> bool:
    """Return whether `cells` include conventional names of both a source and a target column."""
    return all(find_named_column(cells, pattern) is not None for pattern in (SOURCE_NAME, TARGET_NAME))


def find_header_row(rows: Sequence[Row], *, is_legacy: bool = False) -> tuple[int, RowKind]:
    """Find the header among the first rows of a document.

    Args:
        rows: A sample of the non-empty rows, with stripped cells.
        is_legacy: Whether to apply only the criteria that release 0.2 had for edge lists.

    Returns:
        The index and kind of the header or probable header. Without one, 0 and the kind of the first row.
    """
    kinds = []
    for index, row in enumerate(rows[: MAX_PREAMBLE_ROWS + 1]):
        if has_endpoint_names(row):
            return index, RowKind.HEADER
        if any(len(above) == len(row) and all(above) for above in rows[:index]):
            continue  # Below a complete row, text in a numeric column is invalid data.
        # Concatenated files repeat the header.
        body = [below for below in rows[index + 1 :] if len(below) > 1 and (is_legacy or below != row)]
        kinds.append((index, _classify_row(row, body, is_legacy)))
        if kinds[-1][1] is RowKind.HEADER:
            return kinds[-1]
    probable_headers = (entry for entry in kinds if entry[1] is RowKind.PROBABLE_HEADER)
    return next(probable_headers, kinds[0] if kinds else (0, RowKind.UNKNOWN))


def _classify_row(row: Row, body: list[Row], is_legacy: bool) -> RowKind:
    names, columns = list(filter(None, row)), list(zip(*body, strict=False))[: len(row)]
    above_numbers = [cell for cell, cells in zip(row, columns, strict=False) if all(map(NUMBER.fullmatch, cells))]
    if any(map(NUMBER.fullmatch, row)):
        is_data = all(map(NUMBER.fullmatch, above_numbers)) and above_numbers
        return RowKind.DATA if is_data else RowKind.UNKNOWN
    if len(names) < 2 or not body:
        return RowKind.UNKNOWN
    if above_numbers:
        return RowKind.HEADER
    are_identifiers = all(
        re.fullmatch(r"[^\W\d][\w\s.()/%#-]{0,40}", name) and len(name.split()) <= 4 for name in names
    )
    # One column may be unnamed, as pandas leaves its index.
    if is_legacy or not are_identifiers or len(names) < len(body[0]) - 1 or not set(names).isdisjoint(chain(*body)):
        return RowKind.UNKNOWN
    if all(map(_COLUMN_NAME.fullmatch, names)) or _are_numbered_names(names, body):
        return RowKind.HEADER
    if _are_disjoint_categories(columns) or any(map(_has_data_values, row, columns, strict=False)):
        return RowKind.PROBABLE_HEADER
    return RowKind.UNKNOWN


def _are_numbered_names(names: Row, body: list[Row]) -> bool:
    """Return whether `names` start like `protein1, protein2`, and no cell of `body` has that stem."""
    stem = names[0][:-1]
    has_suffixes = names[0][-1] + names[1].removeprefix(stem) in ("12", "ab", "AB") and names[1].startswith(stem)
    return has_suffixes and len(stem) > 2 and not any(cell.startswith(stem) for cell in chain(*body))


def _has_data_values(name: str, cells: Row) -> bool:
    """Return whether `name` has no digit, while nearly all `cells` have one or are sentences."""
    values = list(filter(None, cells))
    match_count = sum(bool(re.search(r"\d", value)) or len(value.split()) > 5 for value in values)
    return bool(re.fullmatch(r"\D+", name)) and match_count > 0.9 * len(values) > 0.45 * len(cells)


def _are_disjoint_categories(columns: Sequence[Row]) -> bool:
    """Return whether values repeat, but only within their column. In baskets, an item occurs in any column."""
    value_sets = [set(filter(None, cells)) for cells in columns]
    return sum(map(len, value_sets)) == len(set().union(*value_sets)) and any(
        2 < len(values) <= len(columns[0]) / 2 for values in value_sets
    )
