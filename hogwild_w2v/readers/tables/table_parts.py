"""The interface between the table formats and the code that selects columns."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path

from hogwild_w2v.corpus.input_errors import format_column_names
from hogwild_w2v.errors import MissingColumnError
from hogwild_w2v.readers.tables.database import Database, translate_duckdb_errors


@dataclass(frozen=True)
class TableRequest:
    """What a caller reads from a table.

    Attributes:
        columns: The names or numbers that the user specified. They identify the header row.
        is_edge_list: Whether text may have comments and rows of different widths, and by default has no header.
        rewrite_lines: Transforms each block of complete lines of an edge list, and preserves the line count.
    """

    columns: Sequence[str] = ()
    is_edge_list: bool = False
    rewrite_lines: Callable[[str], str] = str


type TableSource = Callable[[Database, TableRequest], Iterator[TablePart]]


@dataclass(kw_only=True)
class TablePart(ABC):
    """One file or data frame of a table. It is valid until the next part is requested."""

    database: Database
    name: str
    columns: list[str]  # "1", "2" and so on without a header
    layout_description: str  # such as "comma-separated, with a header"
    path: Path | None = None  # the file that DuckDB reads, which may be a decoded copy
    has_header: bool = True
    # Only delimited text sets these.
    delimiter: str | None = None
    first_data_line: int = 0  # the number of lines of `path` to skip
    sample_rows: list[list[str]] = field(default_factory=list)
    leading_comments: list[str] = field(default_factory=list)

    @abstractmethod
    def select_columns(self, indices: Sequence[int], numeric_indices: Container[int] = ()) -> str:
        """Select columns by index.

        Args:
            indices: Indices into `columns`. In an edge list, an index past the end of a row gives NULL.
            numeric_indices: The columns whose numbers need not keep their spelling, which is faster in JSON.

        Returns:
            An SQL relation with the columns c0, c1 and so on. It is valid until the next call.
        """

    def find_column(self, column: str) -> int:
        """Return the index of `column`: an exact name, a name in another case, or a number from 1.

        Raises:
            MissingColumnError: There is no such column.
        """
        if column in self.columns:
            return self.columns.index(column)
        if (name := normalize_column_name(column)) in (names := list(map(normalize_column_name, self.columns))):
            return names.index(name)
        if is_column_number(column) and 1 <= int(column) <= len(self.columns):
            return int(column) - 1
        raise MissingColumnError(f"There is no column {column!r} in {self.name}. {self._describe_columns()}")

    def locate_row(self, row_index: int) -> tuple[int, str]:
        """Return the line number and text of row `row_index`. Without lines, return its number and an empty text."""
        return row_index + 1, ""

    def translate_errors(self) -> AbstractContextManager[None]:
        """Return a context in which DuckDB's errors are raised as an `InputError` that names this part."""
        return translate_duckdb_errors(self.name, self.path)

    def _describe_columns(self) -> str:
        if self.has_header:
            return f"Its columns are {format_column_names(self.columns) or 'unnamed'}."
        return (
            f"It is read as {self.layout_description}, so its columns are numbered from 1 to {len(self.columns)}. "
            f"Its first row is {format_column_names(next(iter(self.sample_rows), []))}."
        )


def is_column_number(column: str) -> bool:
    """Return whether `column`, as the user specified it, can be a position."""
    return column.isascii() and column.isdigit() and len(column) < 10


def normalize_column_name(column: str) -> str:
    """Return `column` without case and padding."""
    return column.strip().casefold()


def build_projection_sql(expressions: Sequence[str], relation: str) -> str:
    """Return an SQL relation whose columns c0, c1 and so on are `expressions` over `relation`."""
    aliases = ", ".join(f"{expression} AS c{index}" for index, expression in enumerate(expressions))
    return f"(SELECT {aliases} FROM {relation})"


def is_nested(sql_type: str) -> bool:
    """Return whether `sql_type` is a list, struct or map."""
    return sql_type.endswith("]") or sql_type.startswith(("STRUCT", "MAP"))


def describe_parts(parts: Sequence[tuple[str, str]]) -> str:
    """Return a phrase for the input summary, given the `name` and `layout_description` of each of `parts`."""
    layouts = "; ".join(dict.fromkeys(layout for _, layout in parts))
    return f"{f'{len(parts):,} files' if parts[1:] else Path(parts[0][0]).name} ({layouts})"
