"""Writing rankings of recommendations or neighbours as a CSV or Parquet file, with a row for each entry."""

import csv
import io
import re
import shutil
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, BinaryIO, cast

from hogwild_w2v.errors import InputError
from hogwild_w2v.system.filesystem import atomic_write
from hogwild_w2v.vectors.recommendation import Recommendations
from hogwild_w2v.vectors.similarity import Ranking

type KeyedRankings = Iterable[tuple[Any, Ranking]]  # (key, ranking) pairs

_FALLBACK_COLUMN = "fallback"
_FORMULA = re.compile(r"(?!-\d+\Z)(\s*[=+\-@＝＋－＠]|[\t\r\n])")


def validate_rankings_path(path: Path) -> None:
    """Raise an error unless `path` ends in .csv or .parquet."""
    if path.suffix.lower() not in (".csv", ".parquet"):
        raise InputError(f"Lists are written to a .csv or .parquet file, not to {path.name}.")


def write_rankings(
    path: Path,
    key_column: str,
    rankings: KeyedRankings,
    entry_column: str = "recommended",
    score_column: str = "score",
    *,
    mark_fallbacks: bool = False,
) -> int:
    """Write rankings, with a row for each entry.

    Args:
        path: A .csv or .parquet file.
        key_column: The name of the column of keys.
        rankings: (key, ranking) pairs.
        entry_column: The name of the column of entries.
        score_column: The name of the column of scores.
        mark_fallbacks: Add the column `fallback`, from each ranking's `is_fallback`.

    Returns:
        The number of rankings.
    """
    validate_rankings_path(path)
    header = [key_column, "rank", entry_column, score_column, *([_FALLBACK_COLUMN] if mark_fallbacks else [])]
    with atomic_write(path) as file:
        if path.suffix.lower() == ".csv":
            return _write_csv(file, header, rankings, escape_formula)[0]
        return _write_parquet(file, header, rankings)


def escape_formula(cell: Any) -> Any:
    """Prefix an apostrophe if a spreadsheet would evaluate `cell` as a formula."""
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def _write_csv(
    file: BinaryIO, header: list[str], rankings: KeyedRankings, escape_cell: Callable[[Any], Any]
) -> tuple[int, list[Any]]:
    """Write `rankings` to `file`. Return their count, and the last row."""
    text_file = io.TextIOWrapper(file, "utf-8", "backslashreplace", newline="")
    writer = csv.writer(text_file, quoting=csv.QUOTE_NONNUMERIC)  # Some spreadsheets would split at a bare semicolon.
    csv.writer(text_file).writerow(header)
    ranking_count, last_row = 0, list[Any]()
    for key, ranking in rankings:
        key_cell = escape_cell(key)
        flags = [int(cast(Recommendations, ranking).is_fallback)] if _FALLBACK_COLUMN in header else []
        rows = [
            [key_cell, rank, escape_cell(item), float(f"{score:.6g}"), *flags]
            for rank, (item, score) in enumerate(ranking, 1)
        ]
        writer.writerows(rows)
        ranking_count, last_row = ranking_count + 1, rows[-1] if rows else last_row
    text_file.detach()
    return ranking_count, last_row


def _write_parquet(file: BinaryIO, header: list[str], rankings: KeyedRankings) -> int:
    from hogwild_w2v.readers.tables.database import escape_glob_path, open_database

    with open_database(thread_count=1) as database:
        csv_path, parquet_path = database.directory / "lists.csv", database.directory / "lists.parquet"
        with csv_path.open("wb") as csv_file:
            ranking_count, last_row = _write_csv(csv_file, header, rankings, lambda cell: cell)
        sql_types = {str: "VARCHAR", int: "BIGINT", float: "FLOAT"}
        sample_row = last_row or ["", 0, "", 0.0, 0][: len(header)]
        columns = {
            name: "BOOLEAN" if name == _FALLBACK_COLUMN else sql_types[type(cell)]
            for name, cell in zip(header, sample_row, strict=True)
        }
        database.execute(
            """CREATE TABLE lists AS
            FROM read_csv(?, auto_detect = false, header = true, quote = '"', escape = '"', columns = ?)""",
            escape_glob_path(csv_path),
            columns,
        )
        database.connection.table("lists").write_parquet(str(parquet_path))
        with parquet_path.open("rb") as parquet_file:
            shutil.copyfileobj(parquet_file, file)
    return ranking_count
