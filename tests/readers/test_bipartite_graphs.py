"""The sides of a bipartite graph, from input to queries."""

import csv
import json

import networkx as nx
import numpy as np
import pytest
from scipy import sparse

from hogwild_w2v import Embeddings, load, train
from hogwild_w2v.errors import InputError
from tests.support.helpers import read_token_lines

PAIRS = [(0, 0), (1, 0), (1, 1), (2, 1), (2, 2), (0, 3)]
SETTINGS = {"graph": True, "walks": 2, "walk_length": 6}


def test_all_bipartite_inputs_yield_identical_walks():
    expected = read_token_lines([(f"source:{a}", f"target:{b}") for a, b in PAIRS], **SETTINGS)
    matrix = sparse.coo_array((np.ones(len(PAIRS)), tuple(zip(*PAIRS, strict=True))))
    assert read_token_lines(matrix, **SETTINGS) == expected
    for graph in (PAIRS, np.array(PAIRS), matrix.toarray()):
        assert read_token_lines(graph, bipartite=True, **SETTINGS) == expected
    adjacency_rows = [[source, *(b for a, b in PAIRS if a == source)] for source in range(3)]
    assert read_token_lines(adjacency_rows, bipartite=True, adjacency=True, **SETTINGS) == expected


def test_networkx_sides_come_from_the_node_attribute():
    walks = read_token_lines(nx.complete_bipartite_graph(2, 3), bipartite=True, **SETTINGS)
    assert {walk[0] for walk in walks} == {"source:0", "source:1", "target:2", "target:3", "target:4"}


@pytest.mark.parametrize(
    "graph, settings, message",
    [
        (sparse.eye(3, 4), {"bipartite": False}, "square"),
        (sparse.eye(3, 4), {"directed": True}, "Omit --directed"),
        (nx.path_graph(3), {"bipartite": True}, "attributes are 0 and 1"),
    ],
)
def test_contradictory_settings_are_rejected(graph, settings, message):
    with pytest.raises(InputError, match=message):
        train(graph, **settings)


@pytest.fixture
def vectors():
    words = [f"{side}:{index}" for index in range(6) for side in ("source", "target")]
    return Embeddings(words, np.random.default_rng(0).normal(size=(12, 4)))


@pytest.mark.parametrize("side", ["source", "target"])
@pytest.mark.parametrize("options", [{"topn": 3}, {"topn": 50}, {"topn": 50, "restrict_vocab": 5}])
def test_side_filters_the_full_ranking(vectors, side, options):
    for word, batched in zip(vectors.words, vectors.neighbours(vectors.words, side=side, **options), strict=True):
        ranking = vectors.most_similar(word, **options | {"topn": 50})
        expected = [node for node, _ in ranking if vectors.get_side(node) == side][: options["topn"]]
        assert expected and list(dict(batched)) == expected
        assert list(dict(vectors.most_similar(word, side=side, **options))) == expected


def test_invalid_side_queries_are_rejected(vectors):
    with pytest.raises(InputError, match="source or target, not 'left'"):
        vectors.most_similar("source:1", side="left")
    with pytest.raises(InputError, match="--bipartite"):
        Embeddings(["a", "b"], np.eye(2)).most_similar("a", side="source")


def test_cli_queries_one_side_of_an_exported_file(cli, tmp_path, vectors):
    vectors.export(tmp_path / "nodes.txt")
    expected = list(dict(load(tmp_path / "nodes.txt").most_similar("source:1", side="target")))
    printed = json.dumps(json.loads(cli("similar", "nodes.txt", "source:1", "--side", "target", "--json").stdout))
    assert printed.count("target:") == len(expected) == 6 and "source:2" not in printed
    cli("neighbours", "nodes.txt", "--side", "target", "--out", "lists.csv")
    with (tmp_path / "lists.csv").open(encoding="utf-8-sig") as file:
        assert [row["neighbour"] for row in csv.DictReader(file) if row["word"] == "source:1"] == expected
