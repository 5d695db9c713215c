"""Delimited text as a table part. DuckDB parses a normalized copy, with explicit options and every cell as text."""

import io
import re
from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice, takewhile
from pathlib import Path

from hogwild_w2v.config.limits import MAX_ROW_BYTES
from hogwild_w2v.config.schema import Config
from hogwild_w2v.corpus.input_errors import make_ambiguity_error
from hogwild_w2v.errors import InputError
from hogwild_w2v.readers.tables.comments import blank_comments, resolve_tag_lines
from hogwild_w2v.readers.tables.database import Database, quote_literal, quote_path, translate_duckdb_errors
from hogwild_w2v.readers.tables.layout_detection import SAMPLE_ROW_COUNT, WHITESPACE, detect_layout, format_delimiter
from hogwild_w2v.readers.tables.table_parts import TablePart, TableRequest, build_projection_sql
from hogwild_w2v.system.filesystem import translate_write_errors
from hogwild_w2v.text.splitting import normalize_text, validate_line_lengths

_QUOTING_OPTIONS = {
    "double": """quote = '"', escape = '"'""",
    "backslash": """quote = '"', escape = '\\'""",
    "none": "quote = '', escape = ''",
}
_CSV_DELIMITERS = (",", ";")  # Files with another delimiter often have no quoting.
_MAX_HEAD_BLOCKS, _MAX_HEAD_LINES = 32, 20_000
_BLANK_LINE = re.compile(r"\n +(?=\n)")
_QUOTED_CELL_OR_SPACES = re.compile(r'(?<!\S)("(?:[^"\n]|"")*+")|[ \t]+')
_BYTES_EXCEPT_QUOTE_AND_NEWLINE = bytes(set(range(256)) - set(b'"\n'))


@dataclass(kw_only=True)
class DelimitedPart(TablePart):
    """A CSV file, TSV file or edge list, whose header and comments are blank lines in `path`."""

    path: Path
    delimiter: str
    is_ragged: bool
    quoting: str = "double"

    def select_columns(self, indices: Sequence[int], numeric_indices: Container[int] = ()) -> str:
        """Return the columns at `indices` as text, so `numeric_indices` has no effect."""
        width = max(len(self.columns), max(indices) + 1, 2 if self.is_ragged else 1)
        return build_projection_sql([f"column{index}" for index in indices], self._build_scan_sql(self.quoting, width))

    def locate_row(self, row_index: int) -> tuple[int, str]:
        """Return the line number and text of row `row_index`, provided that no cell spans lines."""
        with self.path.open(encoding="utf-8", newline="\n") as file:
            rows = ((line_number, line.strip()) for line_number, line in enumerate(file, 1) if line != "\n")
            return next(islice(rows, row_index, None))

    @contextmanager
    def translate_errors(self) -> Iterator[None]:
        """Raise DuckDB's errors as `InputError`, and advise `--quoting none` if the file parses with it."""
        try:
            with translate_duckdb_errors(self.name, self.path):
                yield
        except InputError as error:
            if "CSV Error" in str(error) and self.quoting != "none" and self.count_rows("none") is not None:
                raise InputError(f"{error} If quotes are plain characters, add --quoting none.") from error
            raise

    def count_rows(self, quoting: str) -> int | None:
        """Return the number of rows when parsed with `quoting`, or None if that fails."""
        scan_sql = self._build_scan_sql(quoting, len(self.columns))
        try:
            with translate_duckdb_errors(self.name):
                return int(self.database.fetch_scalar(f"SELECT count(*) FROM {scan_sql}"))
        except InputError:
            return None

    def _build_scan_sql(self, quoting: str, width: int) -> str:
        types = {f"column{index}": "VARCHAR" for index in range(width)}
        return f"""read_csv({quote_path(self.path)}, auto_detect = false, header = false, comment = '',
            delim = {quote_literal(self.delimiter)}, {_QUOTING_OPTIONS[quoting]}, skip = {self.first_data_line},
            columns = {types}, null_padding = {self.is_ragged}, strict_mode = {not self.is_ragged},
            hive_partitioning = false, max_line_size = {MAX_ROW_BYTES}, buffer_size = {2 * MAX_ROW_BYTES})"""


@dataclass
class _QuoteUsage:
    """The evidence for a document's quoting, collected while it is copied."""

    has_quotes: bool = False
    has_backslash_quotes: bool = False
    unbalanced_line: str | None = None  # the first line with a quoted cell that does not close on it

    def scan_block(self, data: bytes, delimiter: str) -> None:
        """Update the evidence with `data`, which is complete lines of cells separated by `delimiter`."""
        if b'"' not in data:
            return
        self.has_quotes = True
        self.has_backslash_quotes = self.has_backslash_quotes or (b"\\" in data and b'\\"' in data)
        if self.unbalanced_line is None and b'"' in data.translate(None, _BYTES_EXCEPT_QUOTE_AND_NEWLINE).replace(
            b'""', b""
        ):
            open_cell = re.compile(rf'(?:^|{re.escape(delimiter)}) ?"(?:[^"]|"")*+$')
            lines = (line for line in data.decode().split("\n") if line.count('"') % 2)
            self.unbalanced_line = next(filter(open_cell.search, lines), None)


def read_delimited_part(
    database: Database, name: str, texts: Iterable[str], copy_path: Path, request: TableRequest, config: Config
) -> DelimitedPart | None:
    """Detect the layout of a document, and write its normalized copy.

    Args:
        database: The database that queries the part.
        name: The document name, for messages.
        texts: The decoded document.
        copy_path: The file to write.
        request: The requested columns, and whether the document is an edge list.
        config: The settings that override detection.

    Returns:
        The part, or None if the document has no header and no rows.

    Raises:
        InputError: The document has two valid readings, or an overlong line, which DuckDB could drop silently.
    """
    blocks = _iter_complete_lines(validate_line_lengths(texts, name))
    if request.is_edge_list:
        blocks = map(request.rewrite_lines, blocks)
    head = _read_head(blocks, request)
    sample, leading_comments = head, []
    if request.is_edge_list:
        preamble = takewhile(lambda line: line.lstrip()[:1] in "#%", io.StringIO(head))
        leading_comments = list(filter(None, map(str.strip, preamble)))
        sample = blank_comments(head, keep_tag_lines=config.comments is False)
    layout = detect_layout(sample.split("\n", _MAX_HEAD_LINES)[:_MAX_HEAD_LINES], name, request, config)
    head = "\n" * layout.first_data_line + "".join(head.split("\n", layout.first_data_line)[layout.first_data_line :])
    quote_usage = _QuoteUsage()
    with copy_path.open("wb") as file:
        for text in chain([head], blocks):
            if request.is_edge_list:
                text = resolve_tag_lines(blank_comments(text, keep_tag_lines=True), name, layout, config)
            data = _normalize_spaces(text, layout.delimiter, request, config)
            quote_usage.scan_block(data, layout.delimiter)
            with translate_write_errors(copy_path.parent.parent):
                file.write(data)
    if not layout.header and not layout.sample_rows:
        return None
    widths = list(map(len, layout.sample_rows))
    header_description = "with a header" if layout.header else "no header"
    part = DelimitedPart(
        database=database,
        name=name,
        columns=_get_column_names(layout.header, request)
        if layout.header
        else [str(index + 1) for index in range(max(widths) if request.is_edge_list else widths[0])],
        layout_description=f"{format_delimiter(layout.delimiter)}-separated, {header_description}",
        path=copy_path,
        has_header=bool(layout.header),
        delimiter=layout.delimiter,
        first_data_line=layout.first_data_line,
        sample_rows=layout.sample_rows,
        leading_comments=leading_comments,
        is_ragged=request.is_edge_list,
    )
    part.quoting = config.quoting or _detect_quoting(part, quote_usage, config)
    if part.quoting != "double":
        part.layout_description += f", quoting {part.quoting}"
    return part


def _iter_complete_lines(texts: Iterable[str]) -> Iterator[str]:
    """Yield `texts` in blocks that end with a newline, with LF line ends."""
    newlines, pending = io.IncrementalNewlineDecoder(None, translate=True), list[str]()
    for text in texts:
        lines, newline, remainder = newlines.decode(text).rpartition("\n")
        if newline:
            yield "".join([*pending, lines, newline])
            pending = []
        pending.append(remainder)
    if last_line := "".join(pending):
        yield last_line + "\n"


def _read_head(blocks: Iterator[str], request: TableRequest) -> str:
    """Consume and return enough of `blocks` to detect the layout."""
    head, row_count = [], 0
    for block in islice(blocks, _MAX_HEAD_BLOCKS):
        head.append(block)
        lines = (blank_comments(block, keep_tag_lines=False) if request.is_edge_list else block).splitlines()
        if (row_count := row_count + len(lines) - lines.count("")) > SAMPLE_ROW_COUNT:
            break
    return "".join(head)


def _normalize_spaces(text: str, delimiter: str, request: TableRequest, config: Config) -> bytes:
    """Return `text` as UTF-8, without lines of spaces, and with one space between whitespace-separated cells."""
    if delimiter != WHITESPACE:
        if " " in text:
            text = _BLANK_LINE.sub("\n" if request.is_edge_list else "", "\n" + text)[1:]
        if request.is_edge_list and '"' in text:  # DuckDB skips at most one space before a quote.
            text = re.sub(rf'{re.escape(delimiter)}  +"', lambda _: f'{delimiter}"', text)
        return text.encode("utf-8", "replace")
    if '"' in text and config.quoting != "none":
        data = _QUOTED_CELL_OR_SPACES.sub(lambda match: match[1] or " ", text).encode("utf-8", "replace")
    else:
        data = normalize_text(text, None)
        while b"  " in data:
            data = data.replace(b"  ", b" ")
    return data.replace(b" \n", b"\n").replace(b"\n ", b"\n").lstrip(b" ")


def _get_column_names(header: list[str], request: TableRequest) -> list[str]:
    """Return `header`, with DuckDB's names for the empty and repeated cells of a table, so that each is selectable."""
    if request.is_edge_list:
        return header
    digit_count = len(str(len(header) - 1))
    return [
        f"column{index:0{digit_count}}"
        if not name
        else f"{name}_{count}"
        if (count := header[:index].count(name))
        else name
        for index, name in enumerate(header)
    ]


def _detect_quoting(part: DelimitedPart, usage: _QuoteUsage, config: Config) -> str:
    """Return the quoting with which the whole file parses. Without one, return "double", whose error names the line."""
    if not usage.has_quotes:
        return "double"
    # In these layouts, a cell cannot span lines: any ragged row parses, and spaces are normalized line by line.
    if part.is_ragged or part.delimiter == WHITESPACE:
        if usage.unbalanced_line is None:
            return "double"
        if usage.has_backslash_quotes and '\\"' in usage.unbalanced_line:
            return "backslash"
        raise InputError(
            f"{part.name} has a quote that is not closed on its line, {usage.unbalanced_line!r:.120}. "
            "If quotes are plain characters, add --quoting none."
        )
    if config.legacy_tables:
        return "none" if part.delimiter == "\t" and part.count_rows("double") is None else "double"
    is_csv = part.delimiter in _CSV_DELIMITERS
    if is_csv and not usage.has_backslash_quotes and usage.unbalanced_line is None:
        return "double"
    if (row_count := part.count_rows("double")) is not None:
        if usage.unbalanced_line and part.columns[1:] and part.count_rows("none") not in (None, row_count):
            raise make_ambiguity_error(
                f"The quote in the line {usage.unbalanced_line!r:.120} of {part.name}",
                {"--quoting none": "it is a plain character", "--quoting double": "it opens a cell of several lines"},
            )
        return "double"
    is_unquoted = not is_csv and part.count_rows("none") is not None
    if usage.has_backslash_quotes and part.count_rows("backslash") is not None:
        if is_unquoted:
            raise make_ambiguity_error(
                f'The sequence \\" in {part.name}',
                {"--quoting backslash": "the backslash escapes a quote", "--quoting none": "both are plain characters"},
            )
        return "backslash"
    return "none" if is_unquoted else "double"
