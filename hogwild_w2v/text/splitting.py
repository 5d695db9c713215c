"""The rules that split text into tokens and lines."""

import csv
import io
from collections.abc import Iterable, Iterator
from itertools import groupby

from hogwild_w2v.config.limits import MAX_LINE_LENGTH
from hogwild_w2v.errors import InputError
from hogwild_w2v.text.prose import PROSE_NORMALIZERS

BYTE_ORDER_MARK = "\ufeff"  # Concatenated files can contain it at any position.
DELIMITERS = {"comma": ",", "semicolon": ";", "tab": "\t"}
# What `str.split` splits on, besides space and the line ends.
_ASCII_SPACES = "\t\x0b\x0c\x1c\x1d\x1e\x1f"
_UNICODE_SPACES = "\x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))


def normalize_text(text: str, split: str | None) -> bytes:
    """Apply the `split` rule to `text`. Return UTF-8 with only spaces between tokens and newlines between lines."""
    if split in PROSE_NORMALIZERS:
        text = PROSE_NORMALIZERS[split](text)
    for space in _ASCII_SPACES + ("" if text.isascii() else _UNICODE_SPACES):
        if space in text:
            text = text.replace(space, " ")
    return (text.replace("\r", "\n") if "\r" in text else text).encode("utf-8", "surrogatepass")


def parse_delimited_lines(blocks: Iterable[tuple[str, str]], split: str) -> Iterator[list[str]]:
    """Parse delimited text. Items may be quoted and may contain spaces.

    Args:
        blocks: Pairs of a source name and a chunk of complete lines.
        split: A key of DELIMITERS.

    Yields:
        The non-empty items of each row.

    Raises:
        InputError: The text is not valid CSV.
    """
    for name, document in groupby(blocks, key=lambda block: block[0]):
        lines = (line for _, text in document for line in io.StringIO(text, newline=None))
        try:
            for row in csv.reader(lines, delimiter=DELIMITERS[split], skipinitialspace=True, strict=True):
                yield list(filter(None, map(str.strip, row)))
        except csv.Error as error:
            if error.__traceback__ and error.__traceback__.tb_next:
                raise  # from the caller's own generator
            raise InputError(f"Cannot split {name} by {split}: {error}. Look for an unclosed quote.") from None


def validate_line_lengths(texts: Iterable[str], name: str) -> Iterator[str]:
    """Yield `texts` unchanged, but raise InputError, naming the source `name`, at a line over MAX_LINE_LENGTH.

    This bounds the memory of readers that buffer complete lines.
    """
    line_length = 0
    for text in texts:
        end = max(text.rfind("\n"), text.rfind("\r"))
        if (line_length := len(text) - end - 1 + (line_length if end < 0 else 0)) > MAX_LINE_LENGTH:
            raise InputError(
                f"A line of {name} is past the limit of {MAX_LINE_LENGTH:,} characters. Split it into shorter lines."
            )
        yield text


def iter_lines(texts: Iterable[str]) -> Iterator[str]:
    """Yield the lines of the chunks `texts`, which must end with a newline. CRLF also yields an empty line."""
    pending: list[str] = []
    for text in texts:
        *complete_lines, remainder = text.replace("\r", "\n").split("\n")
        if complete_lines:
            complete_lines[0], pending = "".join([*pending, complete_lines[0]]), []
        yield from complete_lines
        pending.append(remainder)
