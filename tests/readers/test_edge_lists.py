"""Edge lists, adjacency lists and label files in every form of table."""

import csv
import io
import json
import logging
import re
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hogwild_w2v import Embeddings
from hogwild_w2v.config.schema import make_config
from hogwild_w2v.errors import InputError
from hogwild_w2v.progress import ignore_progress
from hogwild_w2v.readers import graph_reader, text_sources
from hogwild_w2v.readers.corpus_loader import open_corpus
from hogwild_w2v.readers.graphs import edge_lists
from hogwild_w2v.readers.graphs.graph import Graph
from hogwild_w2v.readers.registry import select_reader
from hogwild_w2v.storage.migrations import migrate_settings
from hogwild_w2v.vectors.label_evaluation import read_labels

FORMS = ["csv", "tsv", "headerless", "jsonl", "parquet", "directory", "stdin", "frame"]
NAMES = st.sampled_from(["7", "007", "1.10", "NA", "null"]) | st.text("ab1é中 ,;|\"'", min_size=1).map("n{}n".format)


def read_edges(corpus, **options):
    """Return the (source, target, weight) triples from which the reader builds its graph."""
    captured, reader = [], select_reader(corpus)
    config = make_config(graph=True, walks=1, walk_length=2, workers=1, cache=False, corpus=reader.paths, **options)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(graph_reader, "Graph", lambda edges, directed: captured.append(edges) or Graph(edges, directed))
        with open_corpus(config, reader, ignore_progress):
            [edges] = captured
    weights = [1] * len(edges.endpoints) if edges.weights is None else edges.weights
    return [(edges.nodes[a], edges.nodes[b], weight) for (a, b), weight in zip(edges.endpoints, weights, strict=True)]


@pytest.fixture
def parse_edges(tmp_path):
    def parse(text, **options):
        (tmp_path / "edges").write_bytes(text.encode(options.get("encoding", "utf-8")))
        return read_edges(tmp_path / "edges", **options)

    return parse


def write_table(form, directory, columns, rows, patch):
    """Return the corpus argument of a table in `form`."""
    path = Path(directory, "table")
    frame = pd.DataFrame(rows, columns=columns) if form in ("frame", "parquet", "directory") else None
    if form == "frame":
        return frame
    if form == "parquet":
        frame.to_parquet(path)
    elif form == "jsonl":
        path.write_text("".join(json.dumps(dict(zip(columns, row, strict=True))) + "\n" for row in rows))
    elif form == "directory":
        path.mkdir()
        frame[:1].to_parquet(path / "0.parquet")
        Path(write_table("jsonl", path, columns, rows[1:], patch)).rename(path / "1.jsonl")
    else:
        with path.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, delimiter="\t" if form == "tsv" else ",").writerows(
                [columns] * (form != "headerless") + rows
            )
    if form == "stdin":
        patch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(path.read_bytes()))))
        return "-"
    return path


@pytest.mark.parametrize("form", FORMS)
@settings(max_examples=5)
@given(st.lists(st.tuples(NAMES, NAMES, st.floats(1e-3, 1e12)), min_size=2, max_size=12), st.booleans())
def test_edge_tables_round_trip(form, edges, bipartite):
    options = {"source": "user", "target": "film", "weight": "stars", "bipartite": bipartite}
    if form == "headerless":
        options |= {"source": "3", "target": "1", "weight": "2", "header": False, "delimiter": ","}
    rows = [(target, weight, source) for source, target, weight in edges]
    with tempfile.TemporaryDirectory() as directory, pytest.MonkeyPatch.context() as patch:
        patch.setattr(edge_lists, "FETCH_ROW_COUNT", 5)
        actual = read_edges(write_table(form, directory, ["film", "stars", "user"], rows, patch), **options)
    assert (
        actual == [(f"source:{a}", f"target:{b}", weight) for a, b, weight in edges] if bipartite else actual == edges
    )


@pytest.mark.parametrize("form", ["headerless", "jsonl", "parquet", "directory", "frame"])
@settings(max_examples=4)
@given(st.lists(st.tuples(NAMES, st.lists(NAMES, min_size=1, max_size=4)), min_size=2, max_size=6))
def test_adjacency_lists_and_labels_round_trip(form, lists):
    options = {"header": False, "delimiter": ","} if form == "headerless" else {}
    rows = [(node, *others) for node, others in lists] if form == "headerless" else lists
    expected = [(node, other) for node, others in lists for other in others]
    with tempfile.TemporaryDirectory() as directory, pytest.MonkeyPatch.context() as patch:
        table = write_table(form, directory, ["node", "others"], rows, patch)
        assert [edge[:2] for edge in read_edges(table, adjacency=True, **options)] == expected
        assert read_labels(table, **options)[1] == expected


def test_adjacency_lists_across_blocks(parse_edges, monkeypatch):
    monkeypatch.setattr(text_sources, "BLOCK_BYTES", 97)
    monkeypatch.setattr("hogwild_w2v.corpus.encoders.BLOCK_TOKENS", 4)
    rows = [[str(10**20 + node) for node in range(start, 2 * start)] for start in range(1, 30)]
    text = "\r\n".join(f"{row[0]}: {' '.join(row[1:])}" for row in rows)
    assert parse_edges(text, adjacency=True) == [(row[0], node, 1) for row in rows for node in row[1:]]


@pytest.mark.parametrize(
    "text",
    [
        "007 7 2\n7 8 0.5",
        "\ufeff# a comment\r\n% another\r\n\r\n  007\t7   2 # why\r\n#1 2\r\n7 8 .5\r\n",
        "007,7,2,,\r7,8,5e-1,,\r,,,,\r",
        "who whom weight\n007 7 2\n7 8 0.5\n",
        'My graph\n\n"Source";"Target";"Weight"\n"007"; "7";2\n7;8;0.5\n',
        ",weight,type,to,from\n0,2,x,7,007\n1,0.5,,8,7\n",
        "007 7 {'weight': 2, 'kind': 'x'}\n7 8 {'kind': 'y', 'weight': np.float64(0.5)}\n",
        "%%MatrixMarket matrix coordinate real general\n% by hand\n8 8 2\n007 7 2\n7 8 0.5\n",
        "%MatrixMarket matrix coordinate real symmetric\n8 8 2\n007 7 2\n7 8 0.5\n",
        "% asym positive\n% 2 3 3\n007 7 2 1082040961\n7 8 0.5 1082155839\n",
        "007;7;2\n7;8;0,5\n",
        "007|7|2\n7|8|0.5\n",
        "007::7::2\n7::8::0.5\n",
        "source,target,weight\n007,7,2\nsource,target,weight\n7,8,0.5\n",
    ],
)
def test_edge_list_dialects_parse_identically(parse_edges, text):
    assert parse_edges(text) == [("007", "7", 2), ("7", "8", 0.5)]


@pytest.mark.parametrize(
    "text, options, expected",
    [
        ("New York\tSão Paulo\nC#\tNew York\n", {"encoding": "latin-1"}, "New York>São Paulo,C#>New York"),
        ("New York|Boston\nBoston|Salem\n", {}, "New York>Boston,Boston>Salem"),
        ("gi|1 gi|2\ngi|2 gi|3\n", {}, "gi|1>gi|2,gi|2>gi|3"),
        ('"#a","b, c"\nb,"#a"\n', {}, "#a>b, c,b>#a"),
        ("source,target\n#cats,anna\n#pets,anna\nanna,bob\n", {}, "#cats>anna,#pets>anna,anna>bob"),
        ("protein1\tprotein2\nTP53\tMDM2\nMDM2\tAKT1\n", {}, "TP53>MDM2,MDM2>AKT1"),
        ("% bip unweighted\n% 2 2 1\n1 1 \n2 1 \n", {}, "source:1>target:1,source:2>target:1"),
        ("% bip unweighted\n1 1\n2 1\n", {"bipartite": False}, "1>1,2>1"),
        ("%%MatrixMarket matrix coordinate pattern general\n2 1 1\n1 1\n", {}, "source:1>target:1"),
        ("follower_id,followee_id\n1,2\n2,3\n", {}, "1>2,2>3"),
        ("citingPaper,citedPaper\n1,2\n2,3\n", {}, "1>2,2>3"),
        ("user,item,time\n1,20,1700000000\n", {}, "1>20"),
        ("a b\nalone\nb c\n", {}, "a>b,b>c"),
    ],
)
def test_unambiguous_files_need_no_flags(parse_edges, text, options, expected):
    assert ",".join(f"{a}>{b}" for a, b, _ in parse_edges(text, **options)) == expected


def test_missing_weights_are_one(parse_edges):
    assert parse_edges("a b 2\nb c\n") == [("a", "b", 2), ("b", "c", 1)]


def test_numeric_frame_columns_give_integer_nodes():
    assert read_edges(pd.DataFrame({"u": [1, 2, 5], "v": [2, 3, None]})) == [(1, 2, 1), (2, 3, 1)]
    assert read_edges(pd.DataFrame([[1, 2, 0.5]])) == [(1, 2, 0.5)]


def parse_advised_settings(message):
    """Return, for each group of flags that `message` advises, the flags and the equivalent settings."""
    advice = {}
    for flags in re.findall(r"(?: (?:--(?:source|target|weight) \w+|--[\w-]+))+", message):
        options = re.findall(r"--(no-)?(\w+)(?: (\w+))?", flags)
        advice[flags.strip()] = {name: value or not negation for negation, name, value in options}
    return advice


@pytest.mark.parametrize(
    "table, location, first_edges",
    [
        (
            "userId,movieId,rating,timestamp\n1,2,4.0,964982703\n2,3,3.5,964981247\n",
            "'userId' and 'movieId'",
            {"--bipartite": ("source:1", "target:2", 1), "--no-bipartite": ("1", "2", 1)},
        ),
        (
            "# messages\n1 2 1082040961\n3 1 1082155839\n",
            "Line 2 .*'1 2 1082040961'",
            {"--weight none": ("1", "2", 1), "--weight 3": ("1", "2", 1082040961)},
        ),
        (
            "person,friend\nann,bob\nbob,cy\n",
            "Line 1 .*'person,friend'",
            {"--header": ("ann", "bob", 1), "--no-header": ("person", "friend", 1)},
        ),
        (
            "1 2 3 4\n2 5 1 7\n",
            "Line 1 .*'1 2 3 4'",
            {"--weight 3": ("1", "2", 3), "--weight none": ("1", "2", 1), "--adjacency": ("1", "2", 1)},
        ),
        ("1,2,5\n2,3,-1\n", "Line 2 .*'2,3,-1'", {"--weight none": ("1", "2", 1)}),
        (
            "s1\tknows\ts2\ns2\tknows\ts3\n",
            "Line 1 ",
            {
                "--weight none": ("s1", "knows", 1),
                "--source 1 --target 3": ("s1", "s2", 1),
                "--adjacency": ("s1", "knows", 1),
            },
        ),
        (
            "who\tdoes\twhat\nann\tknows\tbob\nbob\tknows\tcy\n",
            "Line 1 ",
            {
                "--source who --target what": ("ann", "bob", 1),
                "--source 1 --target 3 --no-header": ("who", "what", 1),
                "--adjacency --no-header": ("who", "does", 1),
            },
        ),
        *(
            (
                table,
                "The target column",
                {
                    "--source subject --target object": ("ann", "bob", 1),
                    "--source subject --target predicate": ("ann", "knows", 1),
                },
            )
            for table in (
                "subject\tpredicate\tobject\nann\tknows\tbob\n",
                pd.DataFrame({"subject": ["ann"], "predicate": ["knows"], "object": ["bob"]}),
            )
        ),
        (pd.DataFrame({"node": ["a"], "others": [["b"]]}), "'others'", {"--adjacency": ("a", "b", 1)}),
    ],
)
def test_each_advised_flag_cures_its_error(parse_edges, table, location, first_edges):
    read = parse_edges if isinstance(table, str) else read_edges
    with pytest.raises(InputError, match=location) as error:
        read(table)
    advice = parse_advised_settings(str(error.value))
    assert {flags: read(table, **options)[0] for flags, options in advice.items()} == first_edges


def test_suspected_header_of_an_adjacency_list_is_cured_by_either_flag(parse_edges):
    with pytest.raises(InputError, match=r"--header.*--no-header"):
        parse_edges(text := "node neighbours\na b c\n", adjacency=True)
    assert [len(parse_edges(text, adjacency=True, header=header)) for header in (True, False)] == [2, 3]


def test_suspected_header_is_found_in_each_file_of_a_directory(tmp_path):
    for index in range(2):
        (tmp_path / f"{index}.csv").write_text("person,friend\nann,bob\n")
    with pytest.raises(InputError, match="--no-header"):
        read_edges(tmp_path)


@pytest.mark.parametrize(
    "text, message",
    [
        ("# c\r\nfrom to w\r\n" + "1 2 1\r\n\r\n" * 25 + "2 3 -1\r\n", "Line 53 of .*'2 3 -1'"),
        ("a b nan\n", "Line 1 .*not negative"),
        ("a b 1\nb c x\nc d 2\n", "Line 2 .*'b c x'"),
        ("a b 0,5\nb c 1,5\n", "Line 1 .*invalid weight"),
        ("a,b,1\nc,,2\n", "Line 2 .*lacks one"),
        ("1\t2\t1\n3\t\t2\n", "Line 2 .*lacks one"),
        ("source,target\na,b\nb,Smith, John\n", "Line 3 .*more than the header's 2"),
        ('a,b\n"c,d\ne,f\n', "quote"),
        ("#a #b\nc #a\n", "comment"),
        ('Creator "x"\ngraph\n[\n  node\n  [\n    id 0\n  ]\n]\n', "GML.*read_gml"),
        ('<?xml version="1.0"?>\n<graphml>\n', "read_graphml"),
        ("*Vertices 2\n1 a\n2 b\n*Edges\n1 2\n", "Pajek"),
        ("digraph G {\na -> b\n}\n", "DOT"),
        ("%%MatrixMarket matrix array real general\n1 1\n1\n", "mmread"),
        ("a b 0\n", "no edges"),
        ("# nothing\n", "no edges"),
    ],
)
def test_invalid_edge_lists_are_rejected(parse_edges, monkeypatch, text, message):
    monkeypatch.setattr(text_sources, "BLOCK_BYTES", 64)
    with pytest.raises(InputError, match=message):
        parse_edges(text)


def test_one_line_says_how_the_input_was_read(parse_edges, caplog):
    caplog.set_level(logging.INFO, "hogwild_w2v")
    parse_edges("time,from,to,weight\n1,a,b,2\n2,b,c,1\n3,c,,1\n4,a,c,0\n")
    [line] = caplog.messages
    assert re.fullmatch(
        r"Read 2 undirected edges between 3 nodes from .*edges \(comma.*; source 'from', target 'to', weight 'weight'; "
        r"not used: 'time'\)\. Left out 1 rows with a missing node, 1 rows with weight 0\.",
        line,
    )


@pytest.mark.parametrize(
    "text, first_edge",
    [
        ("1 2 1082040961\n", ("1", "2", 1082040961)),
        ("userId,movieId\n1,2\n2,3\n", ("1", "2", 1)),
        ("% bip unweighted\n1 1\n2 1\n", ("1", "1", 1)),
        ("%MatrixMarket matrix coordinate pattern symmetric\n5 5 4\n2 1\n", ("5", "5", 4)),
        ("protein1\tprotein2\nTP53\tMDM2\n", ("protein1", "protein2", 1)),
        ("person,friend\nann,bob\n", ("person", "friend", 1)),
        ("source,target\n#cats,anna\nanna,bob\n", ("anna", "bob", 1)),
        ("New York|Boston\nSan Jose|Boston\n", ("New", "York|Boston", 1)),
    ],
)
def test_runs_of_format_2_resume_with_the_edges_that_they_read(parse_edges, text, first_edge):
    legacy_edges = migrate_settings({"graph": True}, 2)["legacy_edges"]
    assert parse_edges(text, legacy_edges=legacy_edges)[0] == first_edge


@pytest.mark.slow
def test_evaluate_reads_labels_with_the_table_flags(cli, tmp_path):
    Embeddings([f"café {index}" for index in range(8)], np.eye(8)).save(tmp_path / "run")
    rows = "".join(f"café {index}/class {index % 2}\n" for index in range(8))
    (tmp_path / "labels").write_text(f"node/label 1\n{rows}", encoding="latin-1")
    flags = ["--delimiter", "/", "--header", "--encoding", "latin-1", "--json"]
    [score] = json.loads(cli("evaluate", "run", "--labels", "labels", *flags).stdout)["scores"]
    assert (score["covered"], score["total"], score["labels"]) == (8, 8, 2)


def test_thousands_point_is_rejected_only_beside_a_decimal_comma(parse_edges):
    assert parse_edges("1;2;1.200\n2;3;0.5\n") == [("1", "2", 1.2), ("2", "3", 0.5)]
    with pytest.raises(InputError, match=r"Line 1 .*decimal comma"):
        parse_edges("1;2;1.200\n2;3;0,5\n")
