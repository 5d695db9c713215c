"""Removal of the tag lines that WikiExtractor writes around each article."""

import re
from collections.abc import Iterable, Iterator

MARKUP_PRESERVING_SPLITS = ("whitespace", "prose-0.1")  # splits that take every line as text
_MAX_TAG_LENGTH = 4000  # characters
# The pattern starts with a literal, which `re` searches for much faster than a line-start anchor.
_TAG_LINE = re.compile(rf'<(?<![^\r\n]<)(?:doc id="[^\r\n]{{0,{_MAX_TAG_LENGTH}}}>|/doc>)[ \t]{{0,80}}(?=[\r\n])')


def strip_markup(texts: Iterable[str]) -> Iterator[str]:
    """Yield the chunks of `texts` with tag lines emptied. Chunks have any size; the last must end with a newline."""
    pending, starts_line = "", True
    for text in texts:
        text, pending = pending + text, ""
        if "<" in text:
            text = _TAG_LINE.sub("", text) if starts_line else _TAG_LINE.sub("", f" {text}")[1:]
            last_line_start = max(text.rfind("\n"), text.rfind("\r")) + 1
            if (
                (last_line_start or starts_line)
                and text.startswith("<", last_line_start)
                and len(text) - last_line_start < 2 * _MAX_TAG_LENGTH
            ):
                text, pending = text[:last_line_start], text[last_line_start:]
        if text:
            starts_line = text[-1] in "\r\n"
            yield text
