"""Detection of tables, unsegmented text, exported vectors and unreadable sources."""

import io
import os
import sys
from pathlib import Path

import numpy as np
import pytest
from xopen import xopen

from hogwild_w2v import HogwildError
from hogwild_w2v.readers.export_detection import RUN_DIRECTORY_MARKERS
from hogwild_w2v.storage import file_names
from hogwild_w2v.vectors.formats.file_writer import write_vector_file
from tests.support.helpers import read_token_lines


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("data").mkdir()


def test_run_directory_markers_match_the_stored_file_names():
    assert {file_names.MANIFEST, file_names.CONFIG, file_names.VOCABULARY} == RUN_DIRECTORY_MARKERS


@pytest.mark.parametrize("split", [None, "comma", "prose"])
@pytest.mark.parametrize(
    "header, row",
    [
        ("who,what,when", "ann,tea,2020-01-0{}"),
        ("Sales in May\n \nwho,price", "ann,{}.50"),
        ("who,price,", "ann,{}.50,"),
        ("label;text", "sport;goal {}"),
        ("user\titem", "ann\ttea"),
        (",topic,story", '{},sport,"They won, at last, after a long and cold night."'),
    ],
)
def test_table_with_a_header_is_rejected(header, row, split):
    Path("t.csv").write_text("\n".join([header, *map(row.format, range(9))]))
    with pytest.raises(HogwildError, match=r"t\.csv is a table with the columns"):
        read_token_lines(corpus="t.csv", split=split)
    assert len(read_token_lines(corpus="t.csv", split="whitespace")) >= 10


def test_table_of_plain_words_is_not_detected_as_baskets():
    rows = [f"{user},{item}" for user in ("ann", "bo", "cy") for item in ("tea", "jam", "rye")]
    with pytest.raises(HogwildError, match="table with the columns 'who', 'what'"):
        read_token_lines(["who,what", *rows], split="comma")


def test_delimiter_mismatch_suggests_the_detected_split():
    with pytest.raises(HogwildError, match="--split semicolon"):
        read_token_lines(["milk;tea, green", *["milk;bread"] * 9], split="comma")


@pytest.mark.parametrize("first, row", [("jam,rye", "milk,tea"), ("p1,p2", "p3,p4"), ("jam,rye", "7up,tea,egg")])
def test_baskets_are_not_detected_as_a_table(first, row):
    assert len(read_token_lines([first, *[row] * 9], split="comma")) == 10


@pytest.mark.parametrize(
    "segmented",
    [
        "我们 今天 下午 一起 去 图书馆 看 书 。",
        "私 は 毎朝 コンピューター で 新聞 を 読み ます 。",
        "วันนี้ เรา จะ ไป อ่าน หนังสือ ที่ ห้องสมุด ด้วยกัน",
    ],
)
def test_text_without_spaces_needs_a_segmenter(segmented):
    joined = segmented.replace(" ", "")
    for split in (None, "prose"):
        with pytest.raises(HogwildError, match="segmenter"):
            read_token_lines([joined] * 9, split=split)
    assert read_token_lines([joined], split="whitespace") == [[joined]]
    assert read_token_lines([segmented]) == [segmented.split()]
    assert len(read_token_lines([joined, *["and then it goes on in plain english"] * 9])) == 10


@pytest.mark.parametrize("dim", [2, 700])
def test_exported_vectors_are_excluded_from_a_directory(dim, caplog):
    lines = {"a.txt": "3 2\n1 2 3\n4 5 6", "b.txt": "x 250.00 401.9\ny 250.01 272.4", "c.gz": "3 2\nsome words"}
    for name, text in lines.items():
        with xopen(Path("data", name), "w", threads=0) as file:
            file.write(text)
    expected, exports = read_token_lines(corpus="data"), []
    assert len(expected) == 7
    matrix = np.random.default_rng(0).normal(size=(300, dim)).astype(np.float32)[: 6000 // dim]
    for file_format in ("binary", "text", "glove", "projector"):
        for suffix in (".txt", ".gz", ".dat.bz2", ".tsv.xz"):
            exports += write_vector_file(
                Path("data", file_format + suffix), list(range(len(matrix))), matrix, file_format, None
            )
    assert read_token_lines(corpus="data") == expected
    assert "binary.gz" in caplog.text and f"{len(exports) - 10} more" in caplog.text


@pytest.mark.parametrize("suffix", ["gz", "zst", "xz", "bz2"])
def test_corrupt_archive_error_names_the_file(suffix):
    with xopen(path := Path(f"c.{suffix}"), "w", threads=0) as file:
        file.write(" ".join(map(str, range(3000))))
    intact_bytes = path.read_bytes()
    for offset in (6, 9):
        path.write_bytes(intact_bytes[:offset] + b"\xff" * 30 + intact_bytes[offset + 30 :])
        with pytest.raises(HogwildError, match=rf"Cannot read .*c\.{suffix}"):
            read_token_lines(corpus=path)


def test_closed_standard_input_is_rejected(monkeypatch):
    (closed := io.TextIOWrapper(io.BytesIO())).close()
    with Path(os.devnull).open() as replaced:
        for stdin in (None, closed, replaced):
            monkeypatch.setattr(sys, "stdin", stdin)
            with pytest.raises(HogwildError, match="standard input, which is closed"):
                read_token_lines(corpus="-")
