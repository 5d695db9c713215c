"""`--split prose` against uniseg, an independent implementation of Unicode's word boundaries (UAX 29)."""

import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from uniseg.wordbreak import words as segment_words

from hogwild_w2v.text.tokenizer import Tokenizer

tokenize = Tokenizer("prose")

# The alphabets omit the tailored characters, which the examples below cover.
LETTERS_AND_DIGITS = ["a", "Z", "é", "я", "ب", "한", "कि", "q\u0301", "צ", "ה", "שָ", "1", "7", "٣"]
PUNCTUATION = [*' .,:;"-!(/$·״‧\u2018\u2024،٬⁄，．：❤']
INVISIBLE = [*"\xad\u034f\u061c\u200e\u200f\u202b\u202c\u2060\u2066\ufe0f\ufeff\U000e0067"]


def generate_texts(*alphabets):
    return st.lists(st.one_of(*map(st.sampled_from, alphabets)), max_size=25).map("".join)


def segment_with_uniseg(text):
    segments = segment_words(unicodedata.normalize("NFC", text))
    return [segment.lower() for segment in segments if any(map(str.isalnum, segment))]


@settings(max_examples=300)
@given(generate_texts(LETTERS_AND_DIGITS, PUNCTUATION) | generate_texts("aZ17", ' .,:;"-') | generate_texts("צ", "' ."))
def test_tokens_match_uniseg(text):
    assert tokenize(text) == segment_with_uniseg(text)


@pytest.mark.parametrize("context", ["a{}b", "1{}2", "צ{}ה", "漢{}字", "ก{}ข", "か{}な"])
def test_every_punctuation_mark_matches_uniseg(context):
    tailored = "'’_‿⁀⁔︳︴﹍﹎﹏＿՚՛՜՞֊׳٫゠"
    for mark in map(chr, range(0x10000)):
        if unicodedata.category(mark)[0] == "P" and mark not in tailored:
            assert tokenize(text := context.format(mark)) == segment_with_uniseg(text)


@given(generate_texts(LETTERS_AND_DIGITS, PUNCTUATION, "'_+#\u200c\u200d\u0301\n"), st.data())
def test_invisible_marks_never_change_the_tokens(text, data):
    marked = "".join(character + data.draw(st.sampled_from(["", *INVISIBLE])) for character in text)
    assert tokenize(marked) == tokenize(text)


@pytest.mark.parametrize(
    "text, expected",
    [
        ("I love ❤️ this 👨\u200d👩\u200d👧 shop 1\ufe0f\u20e3 \u200c \u0301\u0301", "i love this shop 1"),
        ('צה״ל צה"ל ג׳ורג׳ col·lecció 3.5 10,000 ٣٫٥', 'צה״ל צה"ל ג׳ורג׳ col·lecció 3.5 10,000 ٣٫٥'),
        ("The U.S. paid $1,200.50, in the 1990's.", "the u.s paid 1,200.50 in the 1990's"),
        ("می\u200cخواهم\u200c ශ්\u200dරී അവന്\u200d", "می\u200cخواهم ශ්\u200dරී അവന്\u200d"),
        ("می\u200c\u200cخواهم Auf\u200clage e\u200e\u0301", "می\u200cخواهم auflage é"),
        ("你好，世界.再见 ก\u200bข ինչպե՞ս", "你好 世界 再见 ก ข ինչպե՞ս"),
        ("a " + "\u0301\u200d" * 5000 + " b" + "\u200c" * 5000, "a b"),
    ],
    ids=range(7),
)
def test_tailored_examples(text, expected):
    assert tokenize(text) == expected.split()
