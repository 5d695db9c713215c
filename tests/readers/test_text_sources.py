"""Reading and splitting of text from files, directories and archives."""

import bz2
import gzip
import lzma
import re
import sys
import zipfile
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hogwild_w2v import HogwildError, train
from hogwild_w2v.corpus import encoders
from hogwild_w2v.readers import text_sources
from tests.support.helpers import open_encoded_corpus, open_training_setup, read_token_lines

TEXT = 'the café opens\nnaïve 007 7 </s> NaN null # "\n' + "漢" * 40 + " end\n"
LINES = [line.split() for line in TEXT.splitlines()]
SPACES = [chr(point) for point in range(sys.maxunicode) if chr(point).isspace()]


@pytest.fixture
def write_file(tmp_path):
    def write_content(content, name="corpus.txt"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write_content


@given(
    fragments=st.lists(st.sampled_from([*SPACES, "a", "b", "é", "漢", "😀", "\x01", "x" * 15, "y" * 8]), max_size=60),
    block_bytes=st.integers(1, 40),
    limit=st.none() | st.integers(1, 20),
)
def test_tokens_match_str_split_at_any_block_size(fragments, block_bytes, limit, tmp_path_factory):
    text, path = "".join(fragments) + " z", tmp_path_factory.getbasetemp() / "blocks.txt"
    path.write_bytes(text.encode())
    expected, remaining_count = [], limit or len(text)
    for line in re.split("[\r\n]", text):
        expected += filter(None, [line.split()[:remaining_count]])
        remaining_count -= len(line.split()[:remaining_count])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text_sources, "BLOCK_BYTES", block_bytes)
        patch.setattr(encoders, "MIN_BLOCK_CHARACTERS", 10)
        assert read_token_lines(corpus=path, tokens=limit, workers=2) == expected


def test_all_unicode_whitespace_separates_tokens(write_file):
    assert Counter(word for line in read_token_lines(corpus=write_file("a".join(SPACES))) for word in line) == {
        "a": len(SPACES) - 1
    }


@pytest.mark.parametrize(
    "content, name, settings",
    [
        (gzip.compress(TEXT.encode()), "c.gz", {}),
        (gzip.compress(TEXT.encode()), "no-suffix", {}),
        (bz2.compress(TEXT.encode()), "c.bz2", {}),
        (lzma.compress(TEXT.encode()), "c.xz", {}),
        ("\ufeff" + TEXT.replace("\n", "\r\n"), "windows.txt", {}),
        (TEXT.replace("\n", "\r").replace(" ", "\t"), "mac.txt", {}),
        (TEXT.replace("\n", "\n \n\n").replace(" ", "\xa0\u3000").rstrip(), "loose.txt", {}),
        (TEXT.encode("utf-16"), "wide.txt", {"encoding": "utf-16"}),
        (TEXT.encode() + b"\xff", "bad.txt", {"encoding_errors": "ignore"}),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_compression_encoding_and_line_ends_preserve_the_checksum(write_file, content, name, settings):
    with (
        open_encoded_corpus(LINES) as expected,
        open_encoded_corpus(corpus=write_file(content, name), **settings) as actual,
    ):
        assert actual.checksum == expected.checksum


def test_documents_are_separated_in_file_lists_directories_and_archives(write_file, tmp_path):
    files = [write_file("a b", "docs/1.txt"), write_file("c d", "docs/2.txt")]
    write_file(b"\0junk", "docs/.DS_Store")
    with zipfile.ZipFile(tmp_path / "docs.zip", "w") as archive:
        for name, text in {"2.txt": "c d", "__MACOSX/._1.txt": "\0", "1.txt": "a b"}.items():
            archive.writestr(name, text)
    for corpus in (files, tmp_path / "docs", tmp_path / "docs.zip"):
        assert read_token_lines(corpus=corpus) == [["a", "b"], ["c", "d"]]


@pytest.mark.parametrize(
    "content, name, message",
    [
        (gzip.compress(TEXT.encode() * 99)[:-20], "cut.gz", "cut.gz.*cut off"),
        (bz2.compress(TEXT.encode() * 99)[:-20], "cut.bz2", "cut.bz2.*cut off"),
        (lzma.compress(TEXT.encode() * 99)[:-20], "cut.xz", "cut.xz.*cut off"),
        (gzip.compress(TEXT.encode() * 99)[:30] + b"\xff" * 99, "bad.gz", "bad.gz"),
        (b"PK\x03\x04", "cut.zip", "cut.zip.*cut off"),
        ("ok\ncafé au".encode("latin-1"), "latin.txt", "latin.txt.*line 2.*--encoding"),
        (TEXT.encode("utf-16"), "wide.txt", "wide.txt.*line 1.*--encoding"),
        ("a b".encode("utf-16-le"), "zeros.txt", "zeros.txt.*NUL"),
        (" \n", "empty.txt", "0 tokens"),
        ("a b c a", "rare.txt", "4 tokens of 3 types.*--min-count"),
        ("a\nb\n" * 9, "column.txt", "18 lines.*one token.*--split"),
        ("".join(f"a {n}\n" for n in range(9)), "lonely.txt", "No line kept two tokens.*--min-count"),
        ("x" * 3_000_000, "long.txt", "limit of 1,000,000 bytes"),
        ("milk,bread\nwhole milk,brown eggs,tea\n" * 9, "b.csv", "b.csv.*--split comma"),
        ("milk; bread\nmilk; eggs; tea\n" * 9, "b.csv", "b.csv.*--split semicolon"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 12 else "",
)
def test_invalid_corpus_error_names_the_cause(write_file, content, name, message):
    with pytest.raises(HogwildError, match=message):
        train(write_file(content, name), engine="numpy", workers=1)


@pytest.mark.skipif(sys.platform == "win32", reason="links need privileges")
def test_symlinked_directories_are_read_once(write_file, tmp_path):
    write_file("a b", "docs/1.txt")
    (tmp_path / "docs" / "more").symlink_to(write_file("c d", "other/2.txt").parent)
    (tmp_path / "other" / "loop").symlink_to(tmp_path / "docs")
    assert train([str(tmp_path / "docs")], min_count=1).counts.tolist() == [1, 1, 1, 1]


def test_tab_delimited_items_log_a_warning(caplog):
    read_token_lines(["whole milk\tbread"] * 9)
    assert "--split tab" in caplog.text


def test_prose_split_normalizes_case_and_punctuation():
    text = "The King's men, «Привет!» — don’t… 'stop' नमस्ते। 你好，世界。 Cafe\u0301"
    expected = ["the", "king's", "men", "привет", "don't", "stop", "नमस्ते", "你好", "世界", "café"]
    assert read_token_lines([text], split="prose") == [expected]


def test_raw_prose_logs_a_warning(caplog):
    read_token_lines(["the king , he said , left ."] * 9)
    assert not caplog.text
    read_token_lines(["The king, he said, had left the hall before the queen came in."] * 9)
    assert "--split prose" in caplog.text


def test_delimited_items_preserve_spaces_and_quoted_delimiters(write_file):
    path = write_file('whole milk, "tea, green",,\r\n\r\nrolls ,tea')
    assert read_token_lines(corpus=path, split="comma") == [["whole milk", "tea, green"], ["rolls", "tea"]]


def test_stopwords_use_the_corpus_split(write_file):
    with open_training_setup(["The cat of THE town"], split="prose", stopwords=write_file("\ufeffThe\r\nOf\r\n")) as (
        _,
        vocabulary,
    ):
        assert vocabulary.words == ["cat", "town"]


def test_in_memory_sequences_round_trip():
    assert read_token_lines(iter(LINES)) == read_token_lines(TEXT.splitlines()) == LINES
    assert read_token_lines([["new york", ""], [], ("a\nb",)]) == [["new york", ""], ["a\nb"]]
    assert read_token_lines(np.array([[0, 2**62, -1], [-1, -1, -1], [7, -5, 0]])) == [[0, 2**62], [7, 0]]
    assert read_token_lines(np.array([[2**64 - 1, 0]], np.uint64)) == [[2**64 - 1, 0]]
    assert read_token_lines([np.array([1, 2]), [2, np.int8(3)]]) == [[1, 2], [2, 3]]
