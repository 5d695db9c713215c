"""Prose normalization: lowercase the text and remove punctuation, except for marks that are part of a word."""

import re
import sys
import unicodedata
from collections.abc import Callable
from functools import cached_property
from typing import Any

from hogwild_w2v.text.word_boundaries import separate_words

_MIN_VECTORIZED_LENGTH = 200  # characters; below this, NumPy's call overhead exceeds its gain


def _normalize_letters(text: str, strip_dotted_i: bool) -> str:
    """Return `text` in NFC and without soft hyphens, such that each letter lowers to one fixed character."""
    text = unicodedata.normalize("NFC", text)
    if "Σ" in text or "İ" in text:  # The only letters that do not lower to one fixed character.
        text = text.lower()
    text = text.replace("\xad", "")
    if strip_dotted_i and "\u0307" in text:  # `İ` lowers to `i` and a second dot.
        text = text.replace("i\u0307", "i")
    return text


def _normalize_prose(text: str) -> str:
    return separate_words(_normalize_letters(text, strip_dotted_i=True))


class _TranslationTable(dict[int, int]):
    """Maps a code point to its lowercase form, or to a space for punctuation and symbols. Filled lazily."""

    def __init__(self, marks: str) -> None:
        super().__init__({ord(mark): ord(mark) for mark in marks} | {ord("’"): ord("'"), 0x200B: ord(" ")})

    def __missing__(self, code_point: int) -> int:
        self[code_point] = (
            ord(" ") if unicodedata.category(chr(code_point))[0] in "PS" else ord(chr(code_point).lower())
        )
        return self[code_point]

    @cached_property
    def _lookup_array(self) -> Any:
        import numpy as np

        return np.zeros(sys.maxunicode + 1, "<u4")

    def translate_text(self, text: str) -> str:
        if text.isascii() or len(text) < _MIN_VECTORIZED_LENGTH:
            return text.translate(self)
        import numpy as np

        code_points = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4")
        replaced = self._lookup_array.take(code_points)
        if not replaced.all():
            unseen = np.unique(code_points[replaced == 0])
            self._lookup_array[unseen] = [self[code_point] for code_point in unseen.tolist()]
            replaced = self._lookup_array.take(code_points)
        return str(replaced.data, "utf-32-le", "surrogatepass")


class _LegacyNormalizer:
    """The rule of an earlier release, which its stored runs keep. Every mark outside `mark_contexts` separates.

    Args:
        mark_contexts: For each mark allowed in a word, a regex that matches right after the mark where it is kept.
        strip_dotted_i: Whether to remove the combining dot that lowercasing `İ` produces.
    """

    def __init__(self, mark_contexts: dict[str, str], strip_dotted_i: bool) -> None:
        marks = "".join(mark_contexts)
        classes = {"word": rf"[^\s{marks}]", "letter": rf"[^\s\d{marks}]"}
        # One pattern per mark, because `re` searches for a literal much faster than for a character class.
        self._separator_patterns = {
            mark: re.compile(f"{re.escape(mark)}(?!{context.format(**classes)})")
            for mark, context in mark_contexts.items()
        }
        self._translation_table, self._strip_dotted_i = _TranslationTable(marks), strip_dotted_i

    def __call__(self, text: str) -> str:
        text = self._translation_table.translate_text(_normalize_letters(text, self._strip_dotted_i))
        for mark, pattern in self._separator_patterns.items():
            if mark in text:
                text = pattern.sub(" ", text)
        return text


_INSIDE = "(?<={word}.){word}"  # don't, new_york
_ENDING = "(?<={letter}.)(?!{word})"  # c#, na+; but not a+b or 18+
_DOUBLED = r"(?<={letter}.)\+|(?<={letter}\+.)"  # c++, c++11

# Each returns its text with whitespace between the tokens.
PROSE_NORMALIZERS: dict[str, Callable[[str], str]] = {
    "prose": _normalize_prose,
    "prose-0.2": _LegacyNormalizer(
        {"'": _INSIDE, "_": _INSIDE, "#": _ENDING, "+": f"{_ENDING}|{_DOUBLED}"}, strip_dotted_i=True
    ),
    "prose-0.1": _LegacyNormalizer({"'": _INSIDE}, strip_dotted_i=False),
}
