"""The table reader returns each cell as it was written, in every format and layout."""

import csv
import gzip
import io
import json
import logging
import subprocess
import sys
from pathlib import Path

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hogwild_w2v import HogwildError
from hogwild_w2v.storage.migrations import migrate_settings
from tests.support.helpers import read_token_lines

COLUMNS = ["g", "i", "t"]
SETTINGS = {"group": "g", "item": "i", "order": "t"}
NUMBERED_SETTINGS = {"group": "1", "item": "2", "order": "3"}
CELLS = st.one_of(
    st.text("ab07.é,;|:\t\n \"'\\#%-[{", min_size=1, max_size=6).filter(lambda cell: cell == cell.strip()),
    st.sampled_from(["007", "1.10", "1e3", "NaN", "NULL", "true", "2024-01-01"]),
)


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_table(content, name="table"):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return {"corpus": name}


def format_rows(rows, delimiter=",", **dialect):
    csv.writer(text := io.StringIO(), delimiter="\0", **{"quoting": csv.QUOTE_ALL} | dialect).writerows(rows)
    return text.getvalue().replace("\0", delimiter)


def build_frame(rows):
    return pd.DataFrame(rows, columns=COLUMNS)


def write_mixed_directory(rows):
    write_table(build_frame(rows[:1]).to_parquet(), "parts/1")
    write_table(build_frame(rows[1:]).to_json(orient="records"), "parts/2")
    return {"corpus": "parts"}


WRITERS = {
    "csv": lambda rows: write_table(build_frame(rows).to_csv(index=False)) | {"quoting": "double"},
    "tsv": lambda rows: write_table(format_rows([COLUMNS, *rows], "\t")),
    "semicolons": lambda rows: write_table(gzip.compress(format_rows([COLUMNS, *rows], ";").encode())),
    "spaces": lambda rows: write_table(format_rows([COLUMNS, *rows], " ")),
    "utf-16": lambda rows: write_table(format_rows([COLUMNS, *rows], "|").encode("utf-16")) | {"encoding": "utf-16"},
    "headerless": lambda rows: (
        write_table(format_rows(rows, "::")) | {"delimiter": "::", "header": False, **NUMBERED_SETTINGS}
    ),
    "backslash": lambda rows: (
        write_table(format_rows([COLUMNS, *rows], doublequote=False, escapechar="\\")) | {"quoting": "backslash"}
    ),
    "jsonl": lambda rows: write_table(build_frame(rows).to_json(orient="records", lines=True)),
    "parquet": lambda rows: write_table(build_frame(rows).to_parquet()),
    "directory": write_mixed_directory,
    "pandas": lambda rows: {"data": build_frame(rows).astype(object)},
    "polars": lambda rows: {"data": pl.DataFrame(rows, COLUMNS, orient="row")},
    "arrow": lambda rows: {"data": pa.table(build_frame(rows))},
}


@pytest.mark.parametrize("form", WRITERS)
@settings(max_examples=3)
@given(histories=st.dictionaries(CELLS, st.lists(CELLS, min_size=2, max_size=8), min_size=1, max_size=8))
def test_random_table_round_trips(form, histories):
    if form == "spaces":  # Its cells cannot span lines.
        histories = {
            group.replace("\n", "_"): [item.replace("\n", "_") for item in items] for group, items in histories.items()
        }
    rows = [[group, item, time] for group, items in histories.items() for time, item in enumerate(items)]
    expected = [histories[group] for group in sorted(histories)]
    assert read_token_lines(**SETTINGS | WRITERS[form](rows[::-1])) == expected


@pytest.mark.parametrize(
    "text, columns",
    [
        ("g::i::rating::t\n1::2::5::8\n1::3::4::9\n", SETTINGS),
        ("g   i  t\n1\t2  8\n 1 3 9 \n", SETTINGS),
        ("g\ti\tt\tname, first, last, x\n1\t2\t8\ta\n1\t3\t9\tb\n", SETTINGS),
        ("1\t2\t881250949\n1\t3\t881250950", NUMBERED_SETTINGS),
        ("1,2,8\n1,3,9\n", NUMBERED_SETTINGS),  # The first row contains the column numbers.
        ("1;2;8;1,5\n1;3;9;2,5\n", NUMBERED_SETTINGS),
        ("g,i,t\n1,2,8\n1,3,9\n", NUMBERED_SETTINGS),
        ("0,1,2\n1,2,8\n1,3,9\n", {"group": "0", "item": "1", "order": "2"}),  # pandas' default labels
        (",i,t\n1,2,8\n1,3,9\n", SETTINGS | {"group": "column0"}),
    ],
)
def test_unambiguous_layout_needs_no_flag(text, columns):
    assert read_token_lines(**write_table(text), **columns) == [["2", "3"]]


def test_standard_input_is_a_table(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(b"1|2|8\n1|3|9\n"))))
    assert read_token_lines(corpus="-", **NUMBERED_SETTINGS) == [["2", "3"]]


def test_whitespace_separated_cell_cannot_span_lines():
    with pytest.raises(HogwildError, match="not closed on its line"):
        read_token_lines(**write_table('g i t\nu "a \nb" 1\nu c 2\n'), **SETTINGS)


def test_backslash_escapes_are_detected():
    source = write_table('g,i,t\nu,"TV 40\\" black",1\nu,C:\\x,2\n')
    assert read_token_lines(**source, **SETTINGS) == [['TV 40" black', "C:\\x"]]


@pytest.mark.parametrize("late_id", ["007", 2.5, "85123A"])
def test_late_value_in_an_object_column_keeps_its_spelling(late_id):
    items = pd.Series([1] * 3001 + [late_id] + [7] * 3000, dtype=object)
    lines = read_token_lines(pd.DataFrame({"g": items.index // 2, "i": items, "t": items.index}), **SETTINGS)
    assert lines[1500] == ["1", str(late_id)] and lines[-1] == ["7", "7"]


def test_json_values_keep_their_spelling():
    values = ["1.10", "1.1", "NaN", '"NaN"', "1e3", '"[1]"', "12345678901234567890123"]
    text = "".join(f'{{"I": "a \\" 1", "x": {{"i": -2.0}}, "g": 1, "i": {value}, "t": 0.5}}\n' for value in values)
    assert read_token_lines(**write_table(text), **SETTINGS) == [["1.10", "1.1", "NaN", "1e3", "[1]", values[-1]]]


def test_json_key_may_first_appear_late():
    source = write_table('{"g": 1, "t": 1}\n' * 25_000 + '{"g": 1, "i": "a", "t": 1}\n{"g": 1, "i": "b", "t": 1}\n')
    assert read_token_lines(**source, **SETTINGS) == [["a", "b"]]


def test_names_that_differ_only_in_case_are_distinct_columns():
    table = pa.table({"I": ["x", "y"], "i": ["a", "b"], "g": [1, 1], "t": [1, 2]})
    pq.write_table(table, "table")
    for source in ({"corpus": "table"}, {"data": table}, {"data": table.to_pandas()}):
        assert read_token_lines(**source, **SETTINGS) == [["a", "b"]]


def test_parquet_column_takes_precedence_over_its_partition_directory():
    frame = pd.DataFrame({"g": list("uuvv"), "i": list("abcd"), "t": range(4)})
    source = write_table(frame.to_parquet(), "g=alice/plays.parquet")
    assert read_token_lines(**source, **SETTINGS) == [["a", "b"], ["c", "d"]]
    assert read_token_lines(**source, **migrate_settings(SETTINGS, 2)) == [["a", "b", "c", "d"]]


def test_renamed_partition_directory_invalidates_the_cache():
    for time, item in enumerate(["a%20a", "b"]):
        write_table(pd.DataFrame({"g": [1], "t": [time]}).to_parquet(), f"parts/i={item}/0.parquet")
    assert read_token_lines(corpus="parts", cache=True, **SETTINGS) == [["a a", "b"]]
    Path("parts/i=b").rename("parts/i=c")
    assert read_token_lines(corpus="parts", cache=True, **SETTINGS) == [["a a", "c"]]


def test_binary_strings_are_decoded_unless_they_are_not_text():
    pq.write_table(pa.table({"g": [1] * 3, "i": ["café".encode(), b"\xff", b"\0\1"], "t": [1, 2, 3]}), "table")
    assert read_token_lines(corpus="table", **SETTINGS) == [["café", r"\xFF", r"\x00\x01"]]
    assert read_token_lines(corpus="table", **migrate_settings(SETTINGS, 2))[0][0] == r"caf\xC3\xA9"


@pytest.mark.parametrize(
    "text, expected",
    [
        ('g\ti\tt\nu\t"a\t1\nu\tb"\t2\nu\tc\t3\n', ["a\t1\nu\tb", "c"]),
        ('{"g": 1, "i": 1.10, "t": 1}\n{"g": 1, "i": NaN, "t": 2}\n', ["1.1", "NaN"]),
    ],
)
def test_run_of_format_2_reads_the_tokens_that_it_was_trained_on(text, expected):
    assert read_token_lines(**write_table(text), **migrate_settings(SETTINGS, 2)) == [expected]


@pytest.mark.slow
def test_polars_frame_is_read_without_pyarrow():
    program = """import sys; sys.modules["pyarrow"] = None
import polars, hogwild_w2v
frame = polars.DataFrame({"g": [1, 1, 2, 2], "i": list("abab")})
assert sorted(hogwild_w2v.train(frame, item="i", group="g", engine="numpy", epochs=1)) == ["a", "b"]"""
    subprocess.run([sys.executable, "-c", program], check=True, cwd=Path(__file__).parents[2])


def test_column_of_lists_gives_one_line_for_each_row():
    rows = [["new york", "Is", None, "big"], [], None, ["7", "b"]]
    expected = [["new york", "Is", "big"], ["7", "b"]]
    frame = pd.DataFrame({"words": rows})
    assert read_token_lines(frame, text="words") == expected
    assert read_token_lines(**write_table(frame.to_parquet()), text="words") == expected
    source = write_table("\n".join(json.dumps({"words": row}) for row in rows))
    assert read_token_lines(**source, text="words") == expected
    assert read_token_lines(**source, text="words", split="prose")[0] == ["new", "york", "is", "big"]
    assert read_token_lines(pl.DataFrame({"ids": [[1, 2], [3, 1]]}), text="ids") == [[1, 2], [3, 1]]
    assert read_token_lines(**write_table('{"ids": [1.10, NaN, 2, "x"]}'), text="ids") == [["1.10", "2", "x"]]


@pytest.mark.parametrize("values", [('"a"', '["b"]'), ('["b"]', '"a"'), ('[["a"]]',), ('{"a": 1}',)])
def test_nested_json_and_mixed_shapes_are_rejected(values):
    with pytest.raises(HogwildError, match="one value in each row, or a flat list"):
        read_token_lines(**write_table("".join(f'{{"words": {value}}}\n' for value in values)), text="words")


def test_input_summary_is_logged_once_also_from_the_cache(caplog):
    caplog.set_level(logging.INFO)
    source = write_table("1|2|8\n1|3|9\n1||9\n", "plays.txt")
    for _ in range(2):
        caplog.clear()
        read_token_lines(**source, cache=True, **NUMBERED_SETTINGS)
        assert [message for message in caplog.messages if message.startswith("Read ")] == [
            "Read 2 rows of plays.txt ('|'-separated, no header): item '2', group '1', order '3'. "
            "Left out 1 of 3 rows for a missing cell: 1 without '2'."
        ]


@pytest.mark.parametrize("row", ["1500000001 1500000002 1500000003", "1 2 3", "2024-01-01 it rained"])
def test_uniform_text_without_an_event_layout_is_accepted(row):
    assert read_token_lines(**write_table(f"{row}\n" * 5)) == [row.split()] * 5
