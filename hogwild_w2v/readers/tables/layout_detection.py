"""Detection of the delimiter and header of delimited text from its first lines. Two valid readings are an error."""

import csv
import re
import shlex
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from hogwild_w2v.config.schema import DELIMITER_NAMES, Config, parse_delimiter
from hogwild_w2v.corpus.input_errors import make_ambiguity_error
from hogwild_w2v.readers.tables.header_rule import MAX_PREAMBLE_ROWS, RowKind, find_header_row
from hogwild_w2v.readers.tables.table_parts import TableRequest, is_column_number, normalize_column_name

SAMPLE_ROW_COUNT = 200
WHITESPACE = " "  # As a delimiter, it stands for any run of spaces and tabs.
PUNCTUATION_DELIMITERS = ("\t", "::", ",", ";", "|")  # in order of precedence
JSON_START_PATTERN = re.compile(r'\s*(\[\s*)?\{\s*"[^"]*"\s*:')
_SPACED_IDS = re.compile(r"\s*\d+\s+\d+(\s|$)|\S+ \S+ \d+,\d+$")  # or a weight with a decimal comma
_SINGLE_CHARACTER_DELIMITER = "\0"  # replaces the delimiter for `csv`. Decoded text never contains it.


@dataclass(frozen=True)
class TextLayout:
    """The structure of one delimited document."""

    delimiter: str
    header: list[str] | None
    first_data_line: int  # the number of lines above the first data row
    sample_rows: list[list[str]]  # the first data rows


def format_delimiter(delimiter: str) -> str:
    """Return `delimiter` as a shell argument of `--delimiter`."""
    return {value: name for name, value in DELIMITER_NAMES.items()}.get(delimiter) or shlex.quote(delimiter)


def split_rows(
    lines: Sequence[str], delimiter: str, quoting: str | None = None, max_rows: int = SAMPLE_ROW_COUNT
) -> list[tuple[int, list[str]]]:
    """Split a sample into cells, tolerating malformed rows. DuckDB reports those when it parses the document.

    Args:
        lines: The lines, without line ends.
        delimiter: The column separator.
        quoting: The `quoting` setting.
        max_rows: The maximum length of the result.

    Returns:
        For each row with a non-empty cell, the number of lines up to its end and its stripped cells.
    """
    if delimiter == WHITESPACE:
        cell_lines = (re.sub(r"\s+", _SINGLE_CHARACTER_DELIMITER, line.strip()) + "\n" for line in lines)
    else:
        cell_lines = (line.replace(delimiter, _SINGLE_CHARACTER_DELIMITER) + "\n" for line in lines)
    reader = csv.reader(
        cell_lines,
        delimiter=_SINGLE_CHARACTER_DELIMITER,
        skipinitialspace=True,
        quoting=csv.QUOTE_NONE if quoting == "none" else csv.QUOTE_MINIMAL,
        escapechar="\\" if quoting == "backslash" else None,
    )
    rows: list[tuple[int, list[str]]] = []
    with suppress(csv.Error):  # A cell above the module's size limit ends the sample.
        for row in reader:
            if any(cells := [cell.replace(_SINGLE_CHARACTER_DELIMITER, delimiter).strip() for cell in row]):
                rows.append((reader.line_num, cells))
            if len(rows) == max_rows:
                break
    return rows


def find_uniform_width(rows: Sequence[Sequence[str]]) -> int | None:
    """Return the cell count of over 80% of `rows`, or None if there is no such count above 1."""
    counts = Counter(map(len, rows)).most_common(1)
    return next((width for width, count in counts if width > 1 and count > 0.8 * len(rows)), None)


def detect_layout(lines: list[str], name: str, request: TableRequest, config: Config) -> TextLayout:
    """Detect whatever `config` does not specify of a document's layout.

    Args:
        lines: The first lines of the document, with comments blanked.
        name: The document name, for messages.
        request: The header is the row that contains `request.columns`, unless they are all numbers.
        config: Supplies `delimiter`, `header` and `quoting`, and for an edge list `split` and `adjacency`.

    Returns:
        The layout. It may lack the requested columns.

    Raises:
        InputError: Two delimiters fit, or the first row can be either a header or data.
    """
    delimiter = config.delimiter and parse_delimiter(config.delimiter)
    if request.is_edge_list and not delimiter and config.split:
        delimiter = DELIMITER_NAMES.get(config.split, WHITESPACE)
    has_names = config.legacy_tables or not all(map(is_column_number, request.columns))
    if has_names and config.header is not False and (layout := _find_named_header(lines, delimiter, request, config)):
        return layout
    sample = list(islice((line for line in lines if line.strip(" \t,;")), SAMPLE_ROW_COUNT))
    if not delimiter:
        delimiter = (_detect_edge_delimiter if request.is_edge_list else _detect_table_delimiter)(sample, name, config)
    entries = split_rows(lines, delimiter, config.quoting)
    rows = [cells for _, cells in entries]
    index, kind = find_header_row(rows, is_legacy=config.legacy_edges)
    if config.header is not None:
        has_header = config.header
    elif request.is_edge_list:
        has_header = kind is RowKind.HEADER and not config.adjacency
    elif kind in (RowKind.HEADER, RowKind.DATA) and not _has_default_pandas_labels(rows):
        has_header = kind is RowKind.HEADER
    elif has_names or _has_default_pandas_labels(rows, request.columns) or not rows:
        has_header = True
    else:
        raise make_ambiguity_error(
            f"The row {delimiter.join(rows[index])!r:.120} of {name}",
            {"--header": "it names the columns", "--no-header": "it is data"},
        )
    if has_header and rows:
        return TextLayout(delimiter, rows[index], entries[index][0], rows[index + 1 :])
    return TextLayout(delimiter, None, 0, rows)


def _has_default_pandas_labels(rows: list[list[str]], required_columns: Sequence[str] = ()) -> bool:
    """Return whether the first of `rows` is `0,1,2`, with `required_columns` among these labels."""
    labels = list(filter(None, rows[0])) if rows else []
    return bool(labels) and labels == list(map(str, range(len(labels)))) and set(required_columns) <= set(labels)


def _find_named_header(
    lines: list[str], delimiter: str | None, request: TableRequest, config: Config
) -> TextLayout | None:
    """Return the layout whose header has the requested names, or None."""
    names = {normalize_column_name(name) for name in request.columns if not is_column_number(name)}
    starts = list(islice((index for index, line in enumerate(lines) if line.strip(",; \t")), MAX_PREAMBLE_ROWS + 1))
    # A title above the header may contain the names as words, so whitespace is the last candidate.
    for candidates in [[delimiter]] if delimiter else [PUNCTUATION_DELIMITERS, [WHITESPACE]]:
        for start in starts:
            layouts = []
            for candidate in [candidate for candidate in candidates if candidate in lines[start]] or [delimiter or ","]:
                for line_count, header in split_rows(lines[start:], candidate, config.quoting, 1):
                    if names <= set(map(normalize_column_name, header)):
                        rows = [
                            cells for _, cells in split_rows(lines[start + line_count :], candidate, config.quoting)
                        ]
                        if candidate != WHITESPACE or delimiter or find_uniform_width([header, *rows]) == len(header):
                            layouts.append(TextLayout(candidate, header, start + line_count, rows))
            if layouts:
                return max(
                    layouts, key=lambda layout: list(map(len, layout.sample_rows)).count(len(layout.header or ()))
                )
    return None


def _detect_table_delimiter(lines: list[str], name: str, config: Config) -> str:
    """Return the delimiter that gives `lines` a uniform width."""

    def is_uniform(delimiter: str) -> bool:
        return bool(find_uniform_width([cells for _, cells in split_rows(lines, delimiter, config.quoting)]))

    candidates = list(filter(is_uniform, PUNCTUATION_DELIMITERS))
    if not candidates and is_uniform(WHITESPACE):
        return WHITESPACE
    if not candidates:  # Title rows, a malformed row or a single column.
        return max(PUNCTUATION_DELIMITERS, key=lambda delimiter: sum(delimiter in line for line in lines[:10]))
    if candidates[1:] and "," in candidates and not any(re.search(r"\D,|,\D", line) for line in lines):
        candidates.remove(",")  # decimal commas
    if candidates[1:] and candidates[0] not in ("\t", "::"):
        raise _make_delimiter_error(lines[0], name, candidates)
    return candidates[0]


def _detect_edge_delimiter(lines: list[str], name: str, config: Config) -> str:
    """Return the delimiter that most `lines` contain. The rows of an edge list need not have a uniform width."""
    if lines and all("\t" in line and " " not in line for line in lines):
        return "\t"  # Unlike whitespace, this preserves empty cells.
    if 2 * sum(bool(_SPACED_IDS.match(line)) for line in lines) > len(lines):
        return WHITESPACE
    for delimiter in ("\t", ";", ",") if config.legacy_edges else ("\t", "::", ";", "|", ","):
        delimited_lines = [line for line in lines if delimiter in line.strip()]
        if 2 * len(delimited_lines) <= len(lines):
            continue
        if delimiter not in ("::", "|"):
            return delimiter
        # Ids such as `Gene::7157` and `sp|P04637` contain these delimiters.
        rivals = [rival for rival in (";", ",", WHITESPACE) if all(rival in line.strip() for line in delimited_lines)]
        if not rivals:
            return delimiter
        if not all(delimiter in cell for _, row in split_rows(delimited_lines, rivals[0]) for cell in row[:2]):
            raise _make_delimiter_error(delimited_lines[0], name, [delimiter, rivals[0]])
    return WHITESPACE


def _make_delimiter_error(line: str, name: str, delimiters: Sequence[str]) -> Exception:
    return make_ambiguity_error(
        f"The line {line!r:.120} of {name}",
        {
            f"--delimiter {format_delimiter(delimiter)}": f"its cells are {cells!r:.120}"
            for delimiter in delimiters
            for _, cells in split_rows([line], delimiter)
        },
    )
