"""Tables of events and of text, in files and frames."""

import gzip
import json
import signal
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hogwild_w2v import HogwildError, resume, train
from hogwild_w2v.config.schema import make_config
from hogwild_w2v.readers import table_reader
from hogwild_w2v.readers.tables import event_lines, events
from hogwild_w2v.readers.tables.columns import iter_row_texts
from hogwild_w2v.readers.tables.database import open_database
from tests.support.helpers import (
    ENGINES,
    compute_neighbor_purity,
    generate_grouped_baskets,
    open_encoded_corpus,
    read_token_lines,
)

SET_SETTINGS = {"item": "item", "group": "user"}
HISTORY_SETTINGS = SET_SETTINGS | {"order": "time"}
FRAME = pd.DataFrame(
    {
        "user": ["b", "a", "b", "a", "b", "a"],
        "item": ["007", "7", 'café, 12" #1', "'tis", "NA", "7.0"],
        "time": [10, 9, 9, 100, 10, 8],
    }
)
EXPECTED_LINES = [["7.0", "7", "'tis"], ['café, 12" #1', "007", "NA"]]
CSV = FRAME.to_csv(index=False, lineterminator="\n")


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read_csv_text(text, /, **settings):
    Path("t.csv").write_bytes(text.encode())
    return read_token_lines(corpus="t.csv", **settings)


def build_event_frame(groups):
    return pd.DataFrame([(user, item) for user, items in enumerate(groups) for item in items], columns=["user", "item"])


@pytest.mark.parametrize(
    "name, content",
    [
        ("it's [a].csv", CSV.encode()),
        ("t.csv.gz", gzip.compress((CSV + CSV.splitlines()[0]).encode())),
        ("excel.csv", ("\ufeffSales;;\r\n;;\r\n" + FRAME.to_csv(sep=";", index=False) + "  \n").encode()),
        ("wide.csv", ("\nSales\n\n\n" + FRAME.assign(**{"unit\nprice": 1}).to_csv(sep="|")).encode()),
        ("t.tsv", FRAME.rename(columns=str.upper).to_csv(sep="\t").encode()),
        ("t.jsonl", FRAME.to_json(orient="records", lines=True).encode()),
        ("t.parquet", FRAME.to_parquet()),
        ("t.parquet.gz", gzip.compress(FRAME.to_parquet())),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_every_format_gives_the_same_lines_and_needs_its_columns(name, content):
    Path(name).write_bytes(content)
    assert read_token_lines(corpus=name, **HISTORY_SETTINGS) == EXPECTED_LINES
    with pytest.raises(HogwildError, match=r"is a table.*--item COLUMN --group COLUMN.*--text"):
        read_token_lines(corpus=name)


@pytest.mark.parametrize("frame", [FRAME, pl.from_pandas(FRAME), pa.table(FRAME)], ids=["pandas", "polars", "arrow"])
def test_data_frames_are_read_by_column_name(frame):
    assert read_token_lines(frame, **HISTORY_SETTINGS) == EXPECTED_LINES
    with pytest.raises(HogwildError, match=r"'user', 'item', 'time'.*--item"):
        read_token_lines(frame)
    with pytest.raises(HogwildError, match=r"no column 'sku'.*'user', 'item', 'time'"):
        read_token_lines(frame, item="sku", group="user")


def test_directory_of_mixed_formats_is_one_table():
    Path("parts").mkdir()
    FRAME[:2].to_parquet("parts/1.parquet")
    FRAME[2:][["time", "item", "user"]].to_csv("parts/2.csv", index=False)
    Path("parts/_SUCCESS").write_text("done")
    assert read_token_lines(corpus="parts", **HISTORY_SETTINGS) == EXPECTED_LINES


def test_plain_tsv_has_no_quoting():
    assert read_csv_text('user\titem\ttime\na\t"Heroes" live\t1\na\tx\t2\n', **HISTORY_SETTINGS) == [
        ['"Heroes" live', "x"]
    ]


def test_column_names_are_quoted_and_extension_downloads_are_disabled():
    special_names = {"user": "rowid", "item": "x\" FROM t; -- ?'", "time": "$1"}
    columns = {setting: special_names[name] for setting, name in HISTORY_SETTINGS.items()}
    assert read_csv_text(FRAME.rename(columns=special_names).to_csv(index=False), **columns) == EXPECTED_LINES
    with open_database(1) as database:
        for setting in ("autoinstall_known_extensions", "autoload_known_extensions"):
            assert database.fetch_scalar("SELECT current_setting(?)", setting) is False


def test_integer_ids_with_missing_values_remain_integers(caplog):
    frame = pd.DataFrame({"user": [1, 1, 1, None, 1], "item": [7, None, 8, 9, 10], "time": [2, 3, 1, 4, None]})
    (line,) = read_token_lines(frame, **HISTORY_SETTINGS)
    assert list(map(repr, line)) == ["8", "7"]
    assert "3 of 5 rows for a missing cell: 1 without 'item', 1 without 'user', 1 without 'time'" in caplog.text


@pytest.mark.parametrize(
    "early, late",
    [
        ("9.5", "10"),
        ("9007199254740992", "9007199254740993"),
        ("2024-01-01T12:00:00+05:00", "2024-01-01T08:00:00Z"),
        ("2024-01-01 11:00 AM", "2024-01-01 1:00 PM"),
        ("13.1.2024", "2.2.2024 8:26"),
        ("12/31/23 23:59", "1/1/24 0:00"),
        ("Jan 5, 2024", "1-Feb-24"),
        ("9:30", "10:15:00"),
        ("26/02/2019 08:31:33 +00:00", "26/02/2019 07:31:33 -05:00"),
        ("26/02/2019 08:31:33", "26/02/2019 07:31:33-0500"),
        ("Tue Feb 26 08:31:33 +0000 2019", "Fri Mar 01 00:00:00 +0100 2019"),
        ("Tue, 26 Feb 2019 08:31:33 GMT", "Tue, 26 Feb 2019 04:00:00 -0500"),
    ],
)
def test_timestamps_sort_chronologically(early, late):
    text = f'user,item,time\na,late,"{late}"\na,none,NA\na,early,"{early}"\n'
    assert read_csv_text(text, **HISTORY_SETTINGS) == [["early", "late"]]


@pytest.mark.parametrize(
    "text, message",
    [
        ("user,item,time\na,x,01/02/2024\na,y,02/01/2024\n", "'01/02/2024' in row 1.*ambiguous.*dmy.*mdy"),
        ("user,item,time\na,x,2024-01-01\na,y,soon\n", "'time': row 2 holds 'soon'"),
        ("user,item,time\na,x,1\na,y,2,3\na,z,3\n", r"Cannot read .*t\.csv: .*Line: 3"),
        ('user,item,time\na,x,1\na,"y,2\na,z,3\n', "Line: 3.*unterminated quote"),
        ("user,item,time\na,x,1\nb,y,2\n", "No group of 'user' holds two"),
        ("user,item,time\na,,1\n", "1 without 'item'"),
        ("user,item,time\n", "no rows"),
        ("", "empty"),
        ('{"user": 1, "item": [1, 2], "time": 1}', "one value in each row"),
        ('{"user": 1, "item": 1, "time": 1}\n{"user": 1, "it', r"Cannot read .*t\.csv"),
        ("PAR1\x15 cut off", r"Cannot read .*t\.csv"),
    ],
)
def test_invalid_table_error_names_the_cause(text, message):
    with pytest.raises(HogwildError, match=message):
        read_csv_text(text, **HISTORY_SETTINGS)


@pytest.mark.parametrize(
    "data, settings, message",
    [
        (FRAME, {"item": "item"}, "needs --group"),
        (FRAME, SET_SETTINGS | {"text": "item"}, "--item and --text"),
        (FRAME, {"graph": True, "text": "item"}, "--graph and --text"),
        (FRAME.assign(item=0.5), SET_SETTINGS, "0.5 is a fraction"),
        ([["a", "b"]], SET_SETTINGS, "this corpus is token lists"),
    ],
)
def test_invalid_column_settings_are_rejected(data, settings, message):
    with pytest.raises(HogwildError, match=message):
        read_token_lines(data, **settings)


@settings(max_examples=8)
@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 5), st.integers(0, 2)), max_size=30), st.randoms())
def test_groups_match_reference_across_fetch_batches(rows, random):
    rows += [(0, 0, 0), (0, 1, 0)]
    histories = [
        [item for row_user, item, _ in sorted(rows, key=lambda row: row[2]) if row_user == user] for user in range(4)
    ]
    sets = Counter(tuple(sorted(set(items))) for items in histories if len(set(items)) > 1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(events, "FETCH_ROW_COUNT", 7)
        frame = pd.DataFrame(rows, columns=FRAME.columns)
        assert read_token_lines(frame, **HISTORY_SETTINGS) == [items for items in histories if len(items) > 1]
        shuffles = read_token_lines(frame, **SET_SETTINGS)
        assert read_token_lines(frame.iloc[random.sample(range(len(rows)), len(rows))], **SET_SETTINGS) == shuffles
    assert Counter(tuple(sorted(line)) for line in shuffles) == {
        key: n * event_lines.MAX_SHUFFLES for key, n in sets.items()
    }


def test_threads_do_not_change_the_stream():
    pd.DataFrame(np.random.default_rng(0).integers(0, [9000, 500, 3], (300_000, 3)), columns=FRAME.columns).to_parquet(
        "t.parquet", row_group_size=10_000
    )
    with (
        open_encoded_corpus(corpus="t.parquet", workers=1, **HISTORY_SETTINGS) as single_threaded,
        open_encoded_corpus(corpus="t.parquet", **HISTORY_SETTINGS) as multithreaded,
    ):
        assert single_threaded.checksum == multithreaded.checksum
        first_line = [
            multithreaded.words[token_id]
            for token_id in multithreaded.stream.token_ids[: multithreaded.stream.line_starts[1]]
        ]
    assert (
        first_line
        == pd.read_parquet("t.parquet").query("user == 0").sort_values("time", kind="stable")["item"].tolist()
    )


def test_oversized_group_is_truncated():
    frame = build_event_frame([[0, 1]] * 20 + [range(5000)]).assign(time=lambda frame: frame.index)
    assert read_token_lines(frame, **HISTORY_SETTINGS)[-1] == list(range(5000 - event_lines.MIN_GROUP_SIZE_LIMIT, 5000))
    sample = max(read_token_lines(frame, **SET_SETTINGS), key=len)
    assert len(set(sample)) == event_lines.MIN_GROUP_SIZE_LIMIT and 2000 < np.mean(sample) < 3000


def test_min_count_counts_groups_not_shuffles():
    frame, training_settings = (
        build_event_frame([["a", "b", "rare", "rare"], ["a", "b"]]),
        {"epochs": 1, "engine": "numpy", **SET_SETTINGS},
    )
    assert sorted(train(frame, **training_settings)) == ["a", "b"]
    assert sorted(train(frame, min_count=1, **training_settings)) == ["a", "b", "rare"]


def test_cache_key_includes_column_settings():
    assert read_csv_text(CSV, cache=True, **HISTORY_SETTINGS) == EXPECTED_LINES
    assert read_csv_text(CSV, cache=True, text="user") == [[user] for user in FRAME["user"]]
    assert read_csv_text(CSV, cache=True, text="time") == [[str(time)] for time in FRAME["time"]]


def test_every_row_has_a_text(caplog):
    rows = [{"title": "Oil", "body": "Up,\nagain."}, {"title": None}, {"body": "Down"}]
    table = table_reader.DataFrameReader(pd.DataFrame(rows)).table
    assert list(iter_row_texts(table, make_config(text=["title", "body"]))) == ["Oil Up, again.", "", "Down"]
    text = "\n".join(map(json.dumps, rows))
    assert read_csv_text(text, text=["title", "body"], split="prose") == [["oil", "up", "again"], ["down"]]
    assert "1 of 3 rows" in caplog.text


@pytest.mark.parametrize("engine", ENGINES)
def test_default_settings_learn_baskets(engine):
    assert (
        compute_neighbor_purity(
            train(build_event_frame(generate_grouped_baskets(600, 100)), engine=engine, dim=16, **SET_SETTINGS), 20
        )
        > 0.95
    )


@pytest.mark.parametrize("from_file", [True, False])
def test_interrupted_run_resumes_to_identical_vectors(from_file):
    (frame := build_event_frame(generate_grouped_baskets(300, 100))).to_csv("t.csv")
    data, training_settings = (
        "t.csv" if from_file else frame,
        SET_SETTINGS | {"workers": 1, "epochs": 2, "dim": 8, "cache": False},
    )

    def interrupt_training(progress):
        if progress.phase == "training":
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        train(data, out="run", progress=interrupt_training, **training_settings)
    np.testing.assert_array_equal(resume("run").w_in, train(data, **training_settings).w_in)
