"""Removal of the comments of an edge list. A line such as `#cats,anna` can be either a comment or a row."""

import re

from hogwild_w2v.config.schema import Config
from hogwild_w2v.corpus.input_errors import make_ambiguity_error
from hogwild_w2v.readers.tables.header_rule import NUMBER, has_endpoint_names
from hogwild_w2v.readers.tables.layout_detection import WHITESPACE, TextLayout, split_rows

_COMMENT = re.compile(r"^[ \t]*[#%](?!\w).*|[ \t]#(?: .*)?$", re.MULTILINE)
_TAG_LINE = re.compile(r"^[ \t]*[#%]\w.*", re.MULTILINE)


def blank_comments(text: str, *, keep_tag_lines: bool) -> str:
    """Return `text` with empty lines for comments. With `keep_tag_lines`, lines such as `#cats,anna` are kept."""
    if "#" not in text and "%" not in text:
        return text
    return _COMMENT.sub("", text if keep_tag_lines else _TAG_LINE.sub("", text))


def resolve_tag_lines(text: str, name: str, layout: TextLayout, config: Config) -> str:
    """Blank the lines that start like `#cats` and cannot be rows.

    Args:
        text: Complete lines below the header, without other comments.
        name: The document name, for messages.
        layout: The layout of the lines that do not start with `#` or `%`.
        config: `comments` decides without detection.

    Returns:
        The text, with the same number of lines.

    Raises:
        InputError: A line can be either a comment or a row.
    """
    if config.comments is False or ("#" not in text and "%" not in text):
        return text
    rows = layout.sample_rows
    widths = set(map(len, [*rows, layout.header or []]))
    has_numeric_ids = bool(rows) and all(NUMBER.fullmatch(row[0]) for row in rows)
    if config.comments or config.legacy_edges or has_numeric_ids:
        return _TAG_LINE.sub("", text)

    def resolve_line(match: re.Match[str]) -> str:
        cells = match[0].split() if layout.delimiter == WHITESPACE else match[0].split(layout.delimiter)
        if '"' in match[0]:
            cells = split_rows([match[0]], layout.delimiter, config.quoting)[0][1]
        is_edge = len(cells) == 2 or (len(cells) == 3 and NUMBER.fullmatch(cells[2].strip()))
        if len(cells) < 2 or not (is_edge or len(cells) in widths or not rows) or has_endpoint_names(cells):
            return ""
        if layout.header and layout.delimiter != WHITESPACE:
            return match[0]
        raise make_ambiguity_error(
            f"The line {match[0]!r:.120} of {name}", {"--comments": "it is a comment", "--no-comments": "it is data"}
        )

    return _TAG_LINE.sub(resolve_line, text)
