"""Errors that identify the invalid row or the columns of an input."""

from collections.abc import Mapping, Sequence

from hogwild_w2v.errors import InputError

_MAX_LISTED_COLUMNS = 40


def make_row_error(row: int, value: object, problem: str) -> InputError:
    """Return the error for `value` in `row`: "The corpus `problem`", or a missing-value message for null values."""
    location = f"row {row:,}, counting from 0"
    if value is None or str(value) in ("nan", "<NA>", "NaT"):
        return InputError(f"The corpus has a missing value ({value}) in {location}. Drop it, as dropna() does.")
    return InputError(f"The corpus {problem}, in {location}.")


def format_column_names(columns: Sequence[str]) -> str:
    """Return `columns` as a quoted, comma-separated list, truncated for an error message."""
    suffix = f" and {len(columns) - _MAX_LISTED_COLUMNS:,} more" if columns[_MAX_LISTED_COLUMNS:] else ""
    return ", ".join(repr(column[:80]) for column in columns[:_MAX_LISTED_COLUMNS]) + suffix


def make_unselected_columns_error(name: str, columns: Sequence[str], hint: str = "") -> InputError:
    """Return the error for the table `name` when none of its `columns` is selected, followed by `hint`."""
    column_list = f" with the columns {format_column_names(columns)}" if columns else ""
    return InputError(
        f"{name} is a table{column_list}. For events, name its "
        "columns with --item COLUMN --group COLUMN, and --order COLUMN if their order matters. For text, use "
        f"--text COLUMN, and for an edge list, --graph. {hint}".strip()
    )


def make_ambiguity_error(subject: str, readings: Mapping[str, str]) -> InputError:
    """Return the error for `subject`, such as a quoted line, with the condition of each reading keyed by its flag."""
    advice = ", or ".join(f"{flag} if {condition}" for flag, condition in readings.items())
    return InputError(f"{subject} is ambiguous. Add {advice}.")
