"""Export of walks to a file."""

import gzip
import json

import networkx as nx
import pytest

from hogwild_w2v import write_walks
from hogwild_w2v.errors import InputError
from tests.support.helpers import read_token_lines

SETTINGS = {"walks": 3, "walk_length": 7, "q": 2, "directed": True}


def test_cli_writes_the_walks_of_training(cli, tmp_path):
    (tmp_path / "edges.txt").write_text("a b\nb c\nc a\nc end\n")
    cli("walks", "edges.txt", "--walks", "3", "--walk-length", "7", "--q", "2", "--directed", "--out", "walks.txt.gz")
    lines = gzip.decompress((tmp_path / "walks.txt.gz").read_bytes()).decode().splitlines()
    assert list(map(str.split, lines)) == read_token_lines(corpus=tmp_path / "edges.txt", graph=True, **SETTINGS)


@pytest.mark.parametrize("graph", [nx.path_graph(4), [("New York", 'the "Hub"'), ('the "Hub"', "São Paulo")]])
def test_json_lines_preserve_node_names_and_types(tmp_path, monkeypatch, graph):
    monkeypatch.setattr("hogwild_w2v.analysis.walk_export.BLOCK_TOKENS", 10)
    walk_count = write_walks(graph, tmp_path / "walks.jsonl", **SETTINGS)
    walks = [json.loads(line)["walk"] for line in (tmp_path / "walks.jsonl").read_bytes().splitlines()]
    assert walks == read_token_lines(graph, graph=True, **SETTINGS) and len(walks) == walk_count


def test_unsafe_outputs_are_rejected(tmp_path):
    (path := tmp_path / "edges.csv").write_text("New York,Boston\nBoston,Salem\n")
    with pytest.raises(InputError, match=r"'New York' contains whitespace.*\.jsonl"):
        write_walks(path, tmp_path / "walks.txt")
    with pytest.raises(InputError, match="is the input"):
        write_walks(tmp_path, path, overwrite=True)
    assert not (tmp_path / "walks.txt").exists() and path.read_text().startswith("New York")
