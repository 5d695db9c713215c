"""Reader selection, and the readers of paths and in-memory sequences."""

import csv
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from hogwild_w2v import Config, HogwildError, train
from hogwild_w2v.readers.graph_reader import GraphReader
from hogwild_w2v.readers.registry import get_corpus_defaults, select_reader
from hogwild_w2v.readers.table_reader import TableReader
from tests.support.helpers import read_token_lines

ADJACENCY_MATRIX = 1 - np.eye(4, dtype=int)


@pytest.fixture(autouse=True)
def use_temporary_home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    Path("data").mkdir()
    Path("my corpus.txt").write_text("a b\n")


@pytest.mark.parametrize(
    "corpus, kind",
    [
        (["~/my corpus.txt"], "paths"),
        (["-"], "paths"),
        (["data", "typo"], "paths"),
        (["gone/a", "my other.txt.gz"], "paths"),
        (("demo", Path("x")), "paths"),
        (["data", "is the new oil", "they say"], "lines"),
        (["/home /about", "/home /shop/a.html"], "lines"),
        (["a.txt b.txt", "b.txt c.txt"], "lines"),
        (["", ".", "x " * 9999], "lines"),
        ([["data"]], "token lists"),
        (np.array([["a", "b"]]), "token lists"),
        (np.array([[0, 1], [1, 2]]), "array"),
    ],
)
def test_input_type_selects_the_reader(corpus, kind):
    reader = select_reader(corpus)
    assert (reader.kind, reader.default_min_count) == (kind, 1 if kind == "array" else 5)
    assert reader.paths == (tuple(corpus) if kind == "paths" else ())


def test_path_lists_are_expanded_and_validated():
    assert read_token_lines(corpus=select_reader(["~/my corpus.txt"]).paths) == [["a", "b"]]
    with pytest.raises(HogwildError, match=r"gone/a\.txt, gone/b\.txt do not exist"):
        train(["gone/a.txt", "my corpus.txt", "gone/b.txt"], workers=1, engine="numpy")
    with pytest.raises(HogwildError, match=r"paths or lines.*iter\(lines\)"):
        train(["data", "is the new oil"])


def test_invalid_setting_does_not_consume_a_generator():
    lines = iter(["a b", "c d"])
    with pytest.raises(HogwildError, match="dim"):
        train(lines, dim=0)
    assert read_token_lines(lines) == [["a", "b"], ["c", "d"]]


@pytest.mark.parametrize("error_type", [ConnectionResetError, TimeoutError, EOFError, TypeError, csv.Error])
@pytest.mark.parametrize("row, split", [("a b", None), ("a,b", "comma"), (["a"], None), (None, None)])
def test_generator_exception_propagates_unchanged(error_type, row, split):
    error = error_type("raised by the generator")

    def yield_then_raise(item):
        yield item
        raise error

    with pytest.raises(error_type) as caught:
        read_token_lines(yield_then_raise(row) if row else [yield_then_raise("token")], split=split)
    assert caught.value is error


@pytest.mark.parametrize(
    "data, row",
    [
        (["a b"] * 200_000 + [None], "200,000"),
        (np.array(["a b", np.nan], object), "1"),
        ([None, "a b"], "0"),
        ([["a"], [], np.nan], "2"),
        ([[], *[["a", "b"]] * 40_000, [None]], "40,001"),
        ([[1, 2], [3, np.nan]], "1"),
        (np.array([[2, 3], [4, np.nan]]), "1"),
    ],
)
def test_a_missing_value_names_its_row(data, row):
    with pytest.raises(HogwildError, match=f"missing value .* row {row}, counting"):
        read_token_lines(data)


@pytest.mark.parametrize(
    "data", [ADJACENCY_MATRIX, ADJACENCY_MATRIX > 0, ADJACENCY_MATRIX * 3, ADJACENCY_MATRIX[:3] * 1.0]
)
def test_matrix_error_suggests_token_lists(data):
    with pytest.raises(HogwildError, match="token lists"):
        train(data)


@pytest.mark.parametrize(
    "data, message",
    [
        (np.zeros((2, 2)), "2-D and of integers"),
        (np.arange(4), "2-D and of integers"),
        ([["a", 1]], "int and str"),
        ([[1] * 70_000, ["a"]], "int and str"),
        ([[1.5, 2.5]], "holds float"),
        ([["a\0b", "c"]], "NUL"),
        ([["x" * 1_000_001, "y"]], "limit of 1,000,000 bytes"),
        ([["a"], "b c"], "mixes"),
        (["a b", ["c"]], "mixes"),
        ([1, 2], "list of tokens"),
        (5, "not int"),
        ([[1, 2, -1]], "padding"),
        (np.ma.masked_equal([[1, 2]], 2), "filled"),
        ([{"text": "a b"}], "dict"),
    ],
)
def test_invalid_in_memory_data_is_rejected(data, message):
    with pytest.raises(HogwildError, match=message):
        read_token_lines(data)


@pytest.mark.parametrize(
    "corpus, settings, expected_class",
    [
        *((corpus, {"graph": True}, GraphReader) for corpus in ("t.csv", ["a b"], [(1, 2)], ADJACENCY_MATRIX)),
        *((corpus, {"item": "a", "group": "b"}, TableReader) for corpus in ("edges.txt", pd.DataFrame())),
    ],
)
def test_explicit_settings_select_the_same_reader_for_files_and_memory(corpus, settings, expected_class):
    config = Config(**settings)
    reader = select_reader(corpus, config)
    assert type(reader) is expected_class
    assert select_reader(reader, config) is reader
    assert reader.get_defaults(config) == get_corpus_defaults(config) != get_corpus_defaults(Config())
