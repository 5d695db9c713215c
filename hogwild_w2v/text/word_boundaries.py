"""Word segmentation by Unicode's word boundaries (UAX 29), vectorized over the characters that depend on context.

The rules are tailored for vocabularies:
- Invisible characters are deleted, so that they cannot distinguish two spellings of a word.
- Letters and digits that touch are never separated, so a script without spaces is not segmented.
- Whitespace and symbols always separate, and a connector such as `_` stays only between two word characters.
- An apostrophe stays between any word characters (`1990's`), and `c++` and `c#` keep their suffixes.
"""

import re
import sys
import unicodedata
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import numpy as np

# Property bits of a word character. `_LETTER` is UAX 29's AHLetter, and `_DIGIT` its Numeric.
_WORD, _LETTER, _DIGIT, _HEBREW, _SHAPED, _NON_DIGIT, _VIRAMA, _COMBINING = (1 << bit for bit in range(8))
# Property bits of the other characters.
_SEPARATOR, _INVISIBLE, _JOINER, _SUFFIX, _PLUS, _AFTER_HEBREW, _AFTER_WORD = (1 << bit for bit in range(8, 15))
_BETWEEN_SHIFT = 16  # The bits from here on are the properties of which both neighbours must share one.

_PUNCTUATION_PROPERTIES = {
    character: properties
    for characters, properties in {
        ":\xb7\u055f\u05f4\u2027\ufe13\ufe55\uff1a": _LETTER << _BETWEEN_SHIFT,  # MidLetter
        ",;\u0589\u060c\u060d\u066b\u066c\u07f8\u2044\ufe50\ufe54\uff0c\uff1b": _DIGIT << _BETWEEN_SHIFT,  # MidNum
        ".\u2018\u2024\ufe52\uff07\uff0e": (_LETTER | _DIGIT) << _BETWEEN_SHIFT,  # MidNumLet
        "_\u203f\u2040\u2054\ufe33\ufe34\ufe4d\ufe4e\ufe4f\uff3f": _WORD << _BETWEEN_SHIFT,  # ExtendNumLet
        "\u055a\u055b\u055c\u055e\u058a": _WORD << _BETWEEN_SHIFT,  # Armenian marks, written inside the word
        "'": _WORD << _BETWEEN_SHIFT | _AFTER_HEBREW,
        "\u2019": _WORD << _BETWEEN_SHIFT,
        '"': _HEBREW << _BETWEEN_SHIFT,
        "\u05f3": _AFTER_WORD,  # geresh
        "#": _SUFFIX,
        "+": _SUFFIX | _PLUS,
        "\u200b": _SEPARATOR,  # The zero-width space is the word separator of Thai and Khmer.
        "\u200c\u200d": _JOINER,
    }.items()
    for character in characters
}
_ZERO_WIDTH_JOINER = 0x200D
# The default-ignorable code points outside the category Cf.
_IGNORABLE = re.compile("[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u3164\ufe00-\ufe0f\uffa0\U000e0000-\U000e0fff]")
# Scripts whose spelling depends on joiners: Arabic to Myanmar, Khmer and Mongolian.
_SHAPED_SCRIPT = re.compile("[\u0600-\u109f\u1780-\u18af\ufb50-\ufdff\ufe70-\ufefc]")
_UNSPACED_SCRIPT_NAME = re.compile(
    "CJK|IDEOGRAPHIC|HANGZHOU|HENTAIGANA|.*(?:HIRAGANA|KATAKANA)|THAI|LAO|MYANMAR|KHMER|(?:NEW )?TAI |AHOM|NUSHU|KHITAN"
    "|TANGUT"
)
_DELETED = 0xFEFF  # a placeholder, which is itself invisible
_SPAN_END = re.compile("[ \n]")
_MAX_SCALAR_LENGTH = 1000  # characters; below this, NumPy's call overhead exceeds a regex search
_ASCII_NEEDS_CONTEXT = re.compile(r"""[_#+]|[.,:;']\w""")


def _classify_character(character: str) -> tuple[int, int]:
    """Return the property bits of `character`, and the code point that represents it in a token."""
    category = unicodedata.category(character)
    if properties := _PUNCTUATION_PROPERTIES.get(character):
        return properties, ord({"\u2019": "'", "\u200b": " "}.get(character, character))
    if category == "Cf" or _IGNORABLE.match(character):
        return _INVISIBLE, ord(" ")
    if category[0] in "PSZ" or category in ("Cc", "Me"):  # An enclosing mark, such as a keycap, is a symbol.
        return _SEPARATOR, ord(character if character in "\r\n" else " ")
    if category == "Nd":
        return _WORD | _DIGIT, ord(character)
    properties, name = _WORD | _NON_DIGIT, unicodedata.name(character, "TANGUT")  # Tangut ideographs have no names.
    if (category[0] in "LM" or category == "Nl") and not _UNSPACED_SCRIPT_NAME.match(name):
        properties |= _LETTER
    properties |= _HEBREW * name.startswith("HEBREW") | _SHAPED * bool(_SHAPED_SCRIPT.match(character))
    properties |= _COMBINING * (category[0] == "M") | _VIRAMA * (unicodedata.combining(character) == 9)
    return properties, ord(character.lower()[0])


def _is_context_free(properties: int) -> bool:
    return properties == _SEPARATOR or properties & (_WORD | _COMBINING) == _WORD


_ASCII_CLASSES = [_classify_character(chr(code_point)) for code_point in range(128)]
_ASCII_TO_CONTEXT_FREE = bytes(form * _is_context_free(properties) for properties, form in _ASCII_CLASSES).ljust(256)
_ASCII_TO_UNPUNCTUATED = _ASCII_TO_CONTEXT_FREE.replace(b"\0", b" ")


class _CharacterTables:
    """Lookup arrays by code point, filled on demand. Zero marks an entry that is not filled."""

    def __init__(self) -> None:
        import numpy as np

        # `context_free_forms` stays zero for a character whose form depends on its neighbours.
        self.properties, self.forms, self.context_free_forms = np.zeros((3, sys.maxunicode + 1), "<u4")
        self.add_code_points(list(range(128)))

    def add_code_points(self, code_points: list[int]) -> None:
        for code_point in code_points:
            properties, form = _classify_character(chr(code_point))
            # Other threads read without a lock, so an entry is written before those that imply its presence.
            self.forms[code_point] = form
            self.properties[code_point] = properties
            self.context_free_forms[code_point] = form * _is_context_free(properties)


_get_tables = cache(_CharacterTables)


def separate_words(text: str) -> str:
    """Lowercase `text`, and replace everything but its words and line ends with spaces.

    Args:
        text: Text in NFC, without the letters whose lowercase form depends on context or has two characters.

    Returns:
        The words, separated by whitespace.
    """
    if text.isascii() and len(text) < _MAX_SCALAR_LENGTH and not _ASCII_NEEDS_CONTEXT.search(text):
        return text.encode().translate(_ASCII_TO_UNPUNCTUATED).decode()
    import numpy as np

    tables, encoding = _get_tables(), "ascii" if text.isascii() else "utf-32-le"
    encoded = f"  {text} ".encode(encoding, "surrogatepass")  # The padding gives every character its neighbours.
    code_points = np.frombuffer(encoded, "u1" if text.isascii() else "<u4")
    if text.isascii():
        result = np.frombuffer(bytearray(encoded).translate(_ASCII_TO_CONTEXT_FREE), "u1")
    else:
        result = tables.context_free_forms.take(code_points, mode="wrap")
    indices = np.flatnonzero(result == 0)
    characters = code_points.take(indices).astype(np.intp)
    if not (properties := tables.properties.take(characters)).all():
        tables.add_code_points(np.unique(characters[properties == 0]).tolist())
        properties = tables.properties.take(characters)
    result[indices] = tables.forms.take(characters)

    # A combining mark on a letter needs no more work, and is a third of some scripts' text.
    before = tables.properties.take(code_points.take(indices - 1))
    undecided = np.flatnonzero((properties & _COMBINING == 0) | (before & _NON_DIGIT == 0))
    indices, properties, before = indices[undecided], properties[undecided], before[undecided]
    stages = [stage for stage in _find_deletable_indices(code_points, indices, properties, before) if len(stage)]
    result[indices[~_is_in_word(code_points, indices, properties, before)]] = ord(" ")
    result_text = str(result[2:-1].data, encoding, "surrogatepass")
    if not stages:
        return result_text
    code_points = code_points.copy()
    code_points[stages[0]] = _DELETED  # Later stages depend on this one, so the recursion decides them again.
    marked_text = str(code_points[2:-1].data, encoding, "surrogatepass")
    return _reprocess_spans(marked_text, result_text, np.sort(np.concatenate(stages) - 2).tolist())


def _reprocess_spans(text: str, result_text: str, indices: list[int]) -> str:
    """Return `result_text` with the space-delimited spans around `indices` redone from `text` without `_DELETED`."""
    spans, end = [], 0
    for index in indices:
        if index >= end:
            start = max(text.rfind(" ", end, index), text.rfind("\n", end, index)) + 1
            end = match.start() if (match := _SPAN_END.search(text, index)) else len(text)
            spans.append((start, end))
    remaining = "\n".join(text[start:end] for start, end in spans).replace(chr(_DELETED), "")
    parts, end = list[str](), 0
    for span, words in zip(spans, separate_words(unicodedata.normalize("NFC", remaining)).split("\n"), strict=True):
        parts += result_text[end : span[0]], words
        end = span[1]
    return "".join([*parts, result_text[end:]])


def _find_deletable_indices(
    code_points: np.ndarray, indices: np.ndarray, properties: np.ndarray, before: np.ndarray
) -> list[np.ndarray]:
    """Return three subsets of `indices`: invisible characters, marks and joiners on no letter, and unused joiners."""
    import numpy as np

    if not len(selected := np.flatnonzero(properties & (_INVISIBLE | _JOINER | _COMBINING))):
        return []
    table = _get_tables().properties
    indices, properties, before = indices[selected], properties[selected], before[selected]
    is_invisible, is_joiner = properties & _INVISIBLE != 0, properties & _JOINER != 0
    orphans = indices[~is_invisible & (before & (_NON_DIGIT | _JOINER) == 0)].tolist()
    for index in orphans:  # The list grows by the rest of each run, which bounds the recursion.
        if table[code_points[index + 1]] & (_JOINER | _COMBINING):
            orphans.append(index + 1)
    # A joiner stays inside a word, and a final ZWJ after a virama, which spells a letter in Malayalam.
    is_inside = (before & _SHAPED != 0) & (table.take(code_points.take(indices + 1)) & (_SHAPED | _JOINER) != 0)
    is_final_letter = (before & _VIRAMA != 0) & (code_points.take(indices) == _ZERO_WIDTH_JOINER)
    return [indices[is_invisible], np.array(orphans, np.intp), indices[is_joiner & ~is_inside & ~is_final_letter]]


def _is_in_word(code_points: np.ndarray, indices: np.ndarray, properties: np.ndarray, before: np.ndarray) -> np.ndarray:
    """Return a mask of the `indices` whose characters are kept, given their `properties` and those `before` them."""
    table = _get_tables().properties
    after, second_before = table.take(code_points.take(indices + 1)), table.take(code_points.take(indices - 2))
    return (
        (properties & (_WORD | _JOINER | _SEPARATOR) != 0)
        | (properties >> _BETWEEN_SHIFT & before & after != 0)
        | (properties & _AFTER_HEBREW != 0) & (before & _HEBREW != 0)
        | (properties & _AFTER_WORD != 0) & (before & _WORD != 0)
        | (properties & _SUFFIX != 0) & (before & _NON_DIGIT != 0) & (after & _WORD == 0)  # c#, but not a+b or 18+
        | (properties & before & _PLUS != 0) & (second_before & _NON_DIGIT != 0)  # c++11
    )
