"""The text functions of `gensim.utils`. Models depend on their tokens, which `--split prose` does not give."""

import re
import unicodedata
from collections.abc import Iterator

_LETTER_RUN = re.compile(r"[^\W\d]+")


def to_unicode(text: str | bytes, encoding: str = "utf8", errors: str = "strict") -> str:
    """Return `text` as a string. Bytes are decoded with `encoding` and `errors`."""
    return text if isinstance(text, str) else str(text, encoding, errors)


def to_utf8(text: str | bytes, errors: str = "strict", encoding: str = "utf8") -> bytes:
    """Return `text` in UTF-8. Bytes are first decoded with `encoding` and `errors`."""
    return to_unicode(text, encoding, errors).encode()


def deaccent(text: str | bytes) -> str:
    """Return `text` without nonspacing combining marks."""
    if (text := to_unicode(text)).isascii():
        return text
    characters = unicodedata.normalize("NFD", text)
    marks = [ord(character) for character in set(characters) if unicodedata.category(character) == "Mn"]
    return unicodedata.normalize("NFC", characters.translate(dict.fromkeys(marks)))


def tokenize(
    text: str | bytes,
    lowercase: bool = False,
    deacc: bool = False,
    encoding: str = "utf8",
    errors: str = "strict",
    to_lower: bool = False,
    lower: bool = False,
) -> Iterator[str]:
    """Return an iterator over the maximal runs of letters and underscores.

    Args:
        text: The document.
        lowercase: Convert to lower case first.
        deacc: Apply `deaccent` first.
        encoding: The encoding of bytes.
        errors: The error handler for decoding bytes.
        to_lower: An alias of `lowercase`.
        lower: An alias of `lowercase`.
    """
    text = to_unicode(text, encoding, errors)
    text = text.lower() if lowercase or to_lower or lower else text
    return iter(_LETTER_RUN.findall(deaccent(text) if deacc else text))


def simple_preprocess(doc: str | bytes, deacc: bool = False, min_len: int = 2, max_len: int = 15) -> list[str]:
    """Return the lower-case tokens of `doc` that have `min_len` to `max_len` characters and no leading underscore.

    `deacc` applies `deaccent` first.
    """
    tokens = tokenize(doc, lowercase=True, deacc=deacc, errors="ignore")
    return [token for token in tokens if min_len <= len(token) <= max_len and token[0] != "_"]
