"""The rules that split text, alone and as the corpus reader applies them."""

import pickle
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hogwild_w2v import HogwildError
from hogwild_w2v.config.schema import Config
from hogwild_w2v.readers.text_sources import encode_text_blocks, iter_line_blocks
from hogwild_w2v.text.markup import strip_markup
from hogwild_w2v.text.tokenizer import Tokenizer, tokenize_lines

FRAGMENTS = [*"aBΣİé1漢'’_+#.,;\" \t\r\n\x1c\x85\xa0\xad\u200b\u200d\u200e\ufeff\u0301\ud800", "word " * 50]


def capture_result(function, *arguments):
    try:
        return function(*arguments)
    except HogwildError:
        return "error"


def read_tokens(text, split):
    encoded = encode_text_blocks(iter_line_blocks([text], split), Config(split=split, workers=1))
    token_ids = [token_id for block in encoded.blocks for token_id in block.token_ids.tolist()]
    return list(map(encoded.get_words().__getitem__, token_ids)) if token_ids else []


@pytest.mark.parametrize("split", [None, "whitespace", "prose", "prose-0.2", "prose-0.1", "comma", "semicolon", "tab"])
@given(text=st.lists(st.sampled_from(FRAGMENTS), max_size=30).map("".join))
def test_tokenizer_matches_the_corpus_reader(split, text):
    assert capture_result(Tokenizer(split), text) == capture_result(read_tokens, text, split)


@pytest.mark.parametrize("copies", [1, 50])
@pytest.mark.parametrize(
    "text, expected, expected_legacy",
    [
        ("New_York, (C++) C#. İstanbul’s", "new_york c++ c# istanbul's", "new york c c i\u0307stanbul's"),
        ("_it_ a+b 18+ #tag page#top ++i C++11", "it a b 18 tag page top i c++11", "it a b 18 tag page top i c 11"),
        ("ΟΔΟΣ ÉTÉ", "οδος été", "οδος été"),
        ("ÉTÉ Ⓐ", "été", "été"),
        ("'Tis rock''n co\xadop", "tis rock n coop", "tis rock n coop"),
    ],
)
def test_current_and_legacy_prose_normalization(text, expected, expected_legacy, copies):
    assert Tokenizer("prose")(f"{text} " * copies) == expected.split() * copies
    assert Tokenizer("prose-0.2")(f"{text} " * copies) == expected.split() * copies
    assert Tokenizer("prose-0.1")(f"{text} " * copies) == expected_legacy.split() * copies


def test_a_tokenizer_pickles_and_needs_no_numpy():
    assert pickle.loads(pickle.dumps(Tokenizer("prose"))) == Tokenizer("prose")
    code = "import sys, hogwild_w2v.text.tokenizer; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


TAGS = ['<doc id="12" url="https://example.org/?curid=12" title="New York">', "</doc>"]
NON_TAG_LINES = ["<doc> is a tag", f"see {TAGS[0]}", "</doc> ends it", "<b>bold</b>", "plain words", ""]


@given(st.lists(st.sampled_from(TAGS + NON_TAG_LINES)), st.sampled_from(["\n", "\r\n"]), st.integers(1, 200))
def test_wikiextractor_tags_are_removed_at_any_chunk_size(lines, newline, chunk_size):
    text = "".join(line + newline for line in lines)
    chunks = [text[start : start + chunk_size] for start in range(0, len(text), chunk_size)]
    expected = " ".join(line for line in lines if line not in TAGS).split()
    assert "".join(strip_markup(chunks)).split() == read_tokens(text, None) == Tokenizer()(text) == expected
    assert [token for line in tokenize_lines(chunks, str.split) for token in line] == expected
    assert read_tokens(text, "whitespace") == text.split()


def test_custom_tokenizer_receives_lines_and_whitespace_tokens_are_dropped():
    assert Tokenizer(custom_tokenizer=iter)("北 京\r\n人") == ["北", "京", "人"]


@pytest.mark.parametrize("tokenizer", [str.lower, len, lambda line: None, lambda line: [("a", 0, 1)]])
def test_custom_tokenizer_must_return_strings(tokenizer):
    with pytest.raises(HogwildError, match="list of strings"):
        Tokenizer(custom_tokenizer=tokenizer)("a b")
