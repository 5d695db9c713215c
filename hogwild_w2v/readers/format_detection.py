"""Checks on a sample of a text for formats that the configured split would tokenize incorrectly."""

import logging
import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import chain, islice

from hogwild_w2v.corpus.input_errors import make_unselected_columns_error
from hogwild_w2v.errors import InputError
from hogwild_w2v.readers.tables.header_rule import NUMBER, RowKind, find_header_row
from hogwild_w2v.readers.tables.layout_detection import (
    JSON_START_PATTERN,
    PUNCTUATION_DELIMITERS,
    WHITESPACE,
    find_uniform_width,
    split_rows,
)
from hogwild_w2v.text.splitting import DELIMITERS

log = logging.getLogger(__name__)

SAMPLE_CHARACTERS = 20_000
SAMPLE_DOCUMENT_COUNT = 20
HEAD_CHARACTERS = 400_000

_MAX_EVENT_COLUMNS = 8  # Wider rows of numbers are more likely walks.
# A date, or a Unix time from 1995 to 2033 in seconds or milliseconds.
_TIME = re.compile(r"([89]\d{8}|1\d{9})(\d{3})?(\.\d+)?|(\d{4}-\d\d-\d\d|\d\d?/\d\d?/\d{4})([ T]\d\d?:\d\d\S*)?")
_HAN_AND_KANA = "\u3001-\u30ff\u3400-\u9fff\uf900-\ufaff\uff01-\uff9f"  # with their punctuation
_SOUTHEAST_ASIAN = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"  # Thai, Lao, Burmese and Khmer
_CLAUSE = f"[{_HAN_AND_KANA}]{{8,}}|[{_SOUTHEAST_ASIAN}]{{18,}}"  # longer than nearly every word
_EDGE = re.compile(r"\S+\s+\S+(\s+[\d.]+)?")

type Blocks = Iterator[tuple[str, str]]  # (document name, text)


def validate_text_blocks(blocks: Blocks, split: str | None) -> Blocks:
    """Pass blocks through, checking a sample of each of the first documents.

    Args:
        blocks: (document name, text) pairs.
        split: The `split` setting. "whitespace" disables all checks.

    Yields:
        The unchanged blocks.

    Raises:
        InputError: The text is a table, is unsegmented, or has a delimiter other than that of `split`.
    """
    if split == "whitespace":
        yield from blocks
        return
    head = _read_head_blocks(blocks)
    if split not in DELIMITERS:
        _validate_segmentation(head)
    checked_documents: set[str] = set()
    warned = False
    for name, text in chain(head, blocks):
        if name not in checked_documents and len(checked_documents) < SAMPLE_DOCUMENT_COUNT:
            checked_documents.add(name)
            _validate_not_table(name, sample := text[:SAMPLE_CHARACTERS])
            if split in DELIMITERS:
                _validate_delimiter(name, sample, split)
            elif split is None:
                _validate_not_headerless_events(name, sample)
                _validate_not_baskets(name, sample)
                warned = warned or any(
                    warn(name, sample) for warn in (_warn_if_raw_prose, _warn_if_tab_delimited, _warn_if_edge_list)
                )
        yield name, text


def _read_head_blocks(blocks: Blocks) -> list[tuple[str, str]]:
    head, character_count = [], 0
    for block in islice(blocks, SAMPLE_DOCUMENT_COUNT):
        head.append(block)
        if (character_count := character_count + len(block[1])) >= HEAD_CHARACTERS:
            break
    return head


def _validate_segmentation(head: list[tuple[str, str]]) -> None:
    """Reject text without word spaces. The sample spans all of `head`, so a quotation or a single page passes."""
    text = "".join(text for _, text in head)
    if text.isascii():
        return
    step = max(200, 200 * len(text) // SAMPLE_CHARACTERS)
    sample = " ".join(text[start : start + 200] for start in range(0, len(text), step))
    clauses = re.findall(_CLAUSE, sample)
    if len(clauses) > 2 and sum(map(len, clauses)) > len("".join(sample.split())) / 3:
        name = next((name for name, text in head if clauses[0] in text), head[0][0])
        raise InputError(
            f"{name} has no spaces between its words, so a clause such as {clauses[0][:20]!r} would be one word. "
            "Put spaces in with a segmenter first, such as jieba for Chinese, fugashi for Japanese or PyThaiNLP "
            "for Thai; in Python, give it to train() as tokenizer. Or insist on --split whitespace."
        )


def is_table(text: str) -> bool:
    """Return whether `text` starts with JSON records or with delimited rows under a header."""
    sample = text[:SAMPLE_CHARACTERS]
    return bool(JSON_START_PATTERN.match(sample)) or bool(_find_header(sample))


def _validate_not_table(name: str, sample: str) -> None:
    """Reject a table: its timestamps, amounts and labels are neither text nor basket items."""
    override_hint = "--split whitespace insists on reading it as text."
    if JSON_START_PATTERN.match(sample):
        raise make_unselected_columns_error(
            name, list(dict.fromkeys(re.findall(r'[{,]\s*"([^"]*)"\s*:', sample))), override_hint
        )
    if names := _find_header(sample):
        raise make_unselected_columns_error(
            name, names, f"If each row is a basket, remove the header row. {override_hint}"
        )


def _iter_uniform_tables(sample: str, delimiters: Sequence[str]) -> Iterator[tuple[str, int, list[list[str]]]]:
    """Yield each of `delimiters` that gives the rows of `sample` a uniform width, with that width and the rows."""
    lines = re.split(r"\r\n?|\n", sample)[:-1]  # The last is partial or empty.
    for delimiter in filter(sample.__contains__, delimiters):
        if width := find_uniform_width(rows := [cells for _, cells in split_rows(lines, delimiter)]):
            yield delimiter, width, rows


def _find_header(sample: str) -> list[str] | None:
    """Return the column names if `sample` has a uniform width, and a header above at least three rows."""
    for _, width, rows in _iter_uniform_tables(sample, PUNCTUATION_DELIMITERS):
        index, kind = find_header_row(rows)
        body = [row for row in rows[index + 1 :] if len(row) == width]
        covers_all_columns = not any(any(row[len(rows[index]) :]) for row in body)
        if kind in (RowKind.HEADER, RowKind.PROBABLE_HEADER) and len(body) > 2 and covers_all_columns:
            return rows[index]
    return None


def _validate_not_headerless_events(name: str, sample: str) -> None:
    """Reject rows with a column of times beside other columns. As text, every time would be a word."""
    for delimiter, width, rows in _iter_uniform_tables(sample, (*PUNCTUATION_DELIMITERS, WHITESPACE)):
        body = [row for row in rows[1:] or rows if len(row) == width]  # The first row may be a header.
        is_time_column = [all(map(_TIME.fullmatch, cells)) for cells in zip(*body, strict=True)]
        is_prose = delimiter == WHITESPACE and not all(map(NUMBER.fullmatch, chain(*body)))
        if 2 < width <= _MAX_EVENT_COLUMNS and is_time_column.count(False) > 1 and any(is_time_column) and not is_prose:
            time_column = is_time_column.index(True) + 1
            raise InputError(
                f"{name} is a table with times in column {time_column}, as in {delimiter.join(body[0])!r:.120}. "
                f"For events, number its columns from 1: --item COLUMN --group COLUMN --order {time_column}. "
                "--split whitespace insists on reading it as text."
            )


def _get_nonempty_lines(sample: str) -> list[str]:
    return [line for line in map(str.strip, sample.splitlines()) if line]


def _validate_delimiter(name: str, sample: str, split: str) -> None:
    lines = _get_nonempty_lines(sample)
    line_counts = {other: sum(delimiter in line for line in lines) for other, delimiter in DELIMITERS.items()}
    detected_split = max(line_counts, key=line_counts.__getitem__)
    if line_counts[detected_split] > max(2, len(lines) / 2, 4 * line_counts[split]):
        raise InputError(
            f"{name} separates its items by {detected_split}s, not by {split}s. Use --split {detected_split}."
        )


def _validate_not_baskets(name: str, sample: str) -> None:
    """Reject lines such as `milk,bread,eggs`, which whitespace splitting would silently read as one token."""
    sentence_ends = tuple(".!?\"'”’。")
    lines = _get_nonempty_lines(sample)
    if 2 * sum(line.endswith(sentence_ends) and not line.startswith('"') for line in lines) > len(lines):
        return
    for split in ("comma", "semicolon"):
        delimiter = DELIMITERS[split]
        separators = re.findall(rf"[\s{delimiter}]+", "\0".join(lines))
        delimiter_count = sum(delimiter in separator for separator in separators)
        delimited_line_count = sum(delimiter in line for line in lines)
        # About 1 in 12 separators of prose has a comma, and 1 in 3 or 4 in baskets of three-word items.
        if delimiter_count > len(separators) / 5 and delimited_line_count > len(lines) / 3:
            raise InputError(
                f"{name} looks like items separated by {split}s. Train on it with --split {split}, "
                "or insist on --split whitespace. For a table, use --item and --group, or --text; for edges, --graph."
            )


def _warn_if_tab_delimited(name: str, sample: str) -> bool:
    """Warn and return True if most lines contain both tabs and spaces, as baskets of multi-word items do."""
    lines = _get_nonempty_lines(sample)
    if 2 * sum("\t" in line and " " in line for line in lines) <= len(lines):
        return False
    log.warning(f"{name} is split at spaces as well as tabs. If its items hold spaces, use --split tab.")
    return True


def _warn_if_edge_list(name: str, sample: str) -> bool:
    """Warn and return True if every line is an edge. Read as text, most nodes would fall below `min_count`."""
    lines = {
        line for line in _get_nonempty_lines(sample)[:-1] if not line.startswith(("#", "%"))
    }  # The last is partial.
    if len(lines) < 20 or not all(map(_EDGE.fullmatch, lines)):
        return False
    log.warning(f"{name} looks like an edge list, but is read as text. For vectors of its nodes, add --graph.")
    return True


def _warn_if_raw_prose(name: str, sample: str) -> bool:
    """Warn and return True if words in `sample` often end in punctuation."""
    tokens = sample.split()
    punctuated_count = sum(token[:-1].isalpha() and unicodedata.category(token[-1])[0] == "P" for token in tokens)
    if punctuated_count < max(3, len(tokens) / 40):
        return False
    log.warning(
        f"{name} looks like raw prose, so `King`, `king` and `king,` are three different words. "
        "--split prose lower-cases it and splits off punctuation."
    )
    return True
