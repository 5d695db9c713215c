"""In-memory graphs, random walks, and training on them."""

import gzip
import json
from collections import Counter, defaultdict

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from hogwild_w2v import Config, resume, train
from hogwild_w2v.errors import InputError
from hogwild_w2v.readers.graphs import graph_objects, transitions, walks
from hogwild_w2v.readers.graphs.graph import NO_EDGE, EdgeIndex, EdgeList, Graph
from hogwild_w2v.readers.registry import select_reader
from tests.support.helpers import ENGINES, compute_neighbor_purity, read_token_lines
from tests.support.runs import (
    SMALL_SETTINGS,
    are_models_equal,
    create_unfinished_run,
)

# Triangles, a hub, a leaf, a self-loop, an edge both ways and, if directed, a dead end.
WEIGHTED_EDGES = [(0, 1, 1), (1, 2, 3), (2, 0, 0.5), (0, 3, 2), (3, 2, 0.1), (0, 4, 1), (3, 3, 1), (1, 0, 4), (0, 5, 9)]
WEIGHTED_EDGES += [(5, 1, 0.01), (0, 2, 0.02), (0, 6, 0.02), (6, 0, 1)]
UNWEIGHTED_EDGES = [edge[:2] for edge in WEIGHTED_EDGES]
CAVEMAN_GRAPH = nx.connected_caveman_graph(4, 9)


def encode_graph(rows, **settings):
    config = Config(**{"graph": True} | settings)
    return select_reader(rows, config).encode_corpus(config)


def decode_walks(encoded):
    words = np.array(encoded.get_words(), object)
    return [
        words[token_ids].tolist()
        for block in encoded.blocks
        for token_ids in np.split(block.token_ids, block.line_ends[:-1])
    ]


def generate_walks(edges, **settings):
    return decode_walks(encode_graph(edges, **settings))


def build_adjacency(edges, directed):
    adjacency = defaultdict(Counter)
    for a, b, *weight in edges:
        for source, target in {(a, b)} if directed else {(a, b), (b, a)}:
            adjacency[source][target] = adjacency[source][target] + weight[0] if weight else 1
    return adjacency


def compute_transition_probabilities(adjacency, previous, current, p, q):
    """The definition of node2vec."""
    biased = {
        node: weight
        * (1 if previous is None else 1 / p if node == previous else 1 if node in adjacency[previous] else 1 / q)
        for node, weight in adjacency[current].items()
    }
    return {node: weight / sum(biased.values()) for node, weight in biased.items()}


def assert_matches_distribution(observed, expected):
    assert observed.keys() <= expected.keys()
    total = sum(observed.values())
    for node, probability in expected.items():
        assert abs(observed[node] - total * probability) <= 4.5 * (total * probability * (1 - probability)) ** 0.5 + 2


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("edges", [UNWEIGHTED_EDGES, WEIGHTED_EDGES], ids=["plain", "weighted"])
@pytest.mark.parametrize("p, q", [(1, 1), (0.25, 0.25), (0.1, 4), (4, 0.5), (0.2, 1), (1e6, 1e6), (1e6, 1), (1, 1e-6)])
def test_transitions_match_node2vec_probabilities(edges, directed, p, q):
    adjacency, observed = build_adjacency(edges, directed), defaultdict(Counter)
    for nodes in generate_walks(edges, directed=directed, p=p, q=q, walks=300, walk_length=16):
        assert len(nodes) == 16 or not adjacency[nodes[-1]]
        for previous, current, next_node in zip([None, *nodes], nodes, nodes[1:], strict=False):
            observed[previous, current][next_node] += 1
    assert len(observed) > 10
    for (previous, current), counts in observed.items():
        assert_matches_distribution(counts, compute_transition_probabilities(adjacency, previous, current, p, q))


@given(
    st.lists(st.tuples(st.integers(0, 6), st.integers(0, 6), st.sampled_from([1e-4, 1, 3])), min_size=1, max_size=25),
    st.booleans(),
    st.sampled_from([1e-6, 0.3, 1, 1e6]),
    st.sampled_from([1e-6, 0.3, 1, 5]),
)
def test_exact_sampling_matches_node2vec_probabilities(edges, directed, p, q):
    graph, adjacency = Graph(graph_objects.read_row_edges(edges, False, 1), directed), build_adjacency(edges, directed)
    pairs = [edge[:2] for edge in edges if adjacency[edge[1]]][:4]
    if pairs:
        previous, current = np.tile([[graph.nodes.index(node) for node in pair] for pair in pairs], (1000, 1)).T
        samples = np.array(graph.nodes)[
            transitions.Node2VecSampler(graph, p, q).sample_exact_steps(previous, current, np.random.default_rng(0))
        ]
        for index, pair in enumerate(pairs):
            assert_matches_distribution(
                Counter(samples[index :: len(pairs)].tolist()), compute_transition_probabilities(adjacency, *pair, p, q)
            )


def test_the_index_finds_all_edges_and_no_others(monkeypatch):
    monkeypatch.setattr("hogwild_w2v.readers.graphs.graph._EDGE_BATCH_SIZE", 100)
    graph = Graph(graph_objects.read_array_edges(np.random.default_rng(0).integers(80, size=(900, 2)), False, 1), True)
    expected = np.full((80, 80), NO_EDGE)
    expected[graph.keys >> 32, graph.targets] = np.arange(len(graph.keys))
    assert (EdgeIndex(graph).find_edges(*np.indices((80, 80)).reshape(2, -1)) == expected.ravel()).all()


def test_hub_transitions_do_not_enumerate_neighbors(monkeypatch):
    find, query_sizes = EdgeIndex.find_edges, []
    monkeypatch.setattr(EdgeIndex, "find_edges", lambda self, a, b: query_sizes.append(len(a)) or find(self, a, b))
    lines = generate_walks([(0, leaf) for leaf in range(1, 5000)], p=1e6, q=1e6, walks=1, walk_length=6)
    assert {len(line) for line in lines} == {6} and sum(query_sizes) < 50 * 6 * 5000


def test_walks_depend_on_the_seed_and_the_graph_alone(monkeypatch):
    monkeypatch.setattr(walks, "BLOCK_STEPS", 1)
    settings = {"p": 0.5, "q": 2, "walks": 40, "walk_length": 8}
    lines = generate_walks(list(CAVEMAN_GRAPH.edges), workers=1, **settings)
    assert lines == generate_walks([(b, a) for a, b in CAVEMAN_GRAPH.edges][::-1] * 2, workers=2, **settings)
    assert lines != generate_walks(list(CAVEMAN_GRAPH.edges), seed=2, **settings)
    assert Counter(line[0] for line in lines) == dict.fromkeys(CAVEMAN_GRAPH, 40)
    assert len(set(map(tuple, lines))) > 0.95 * len(lines)


def test_all_graph_representations_yield_identical_walks(tmp_path):
    graph = nx.Graph([(a, b, {"weight": weight}) for a, b, weight in WEIGHTED_EDGES])
    triples, settings = list(graph.edges(data="weight")), {"graph": True, "walks": 3, "walk_length": 9}
    expected = generate_walks(triples, **settings)
    matrix = nx.to_scipy_sparse_array(graph, nodelist=range(7))
    for graph_input in (graph, nx.MultiGraph(graph), matrix, sparse.triu(matrix), sparse.lil_matrix(matrix)):
        assert read_token_lines(graph_input, **settings) == expected
    for graph_input in (matrix.toarray(), np.array(triples), triples, graph.edges(data=True)):
        assert read_token_lines(graph_input, **settings) == expected
    assert (
        read_token_lines(np.array(UNWEIGHTED_EDGES), **settings)
        == read_token_lines(UNWEIGHTED_EDGES, **settings)
        == generate_walks(UNWEIGHTED_EDGES, **settings)
    )
    nx.write_edgelist(graph, tmp_path / "edges.gz")
    assert read_token_lines(corpus=tmp_path / "edges.gz", **settings) == [list(map(str, line)) for line in expected]


@pytest.mark.parametrize(
    "data, message",
    [
        (nx.Graph([("a", "b", {"weight": -2})]), "from 'a' to 'b' has the weight -2"),
        (sparse.csr_array([[0, -1], [1, 0]]), "from 0 to 1 has the weight -1"),
        (nx.grid_2d_graph(2, 2), "relabel_nodes"),
        (nx.empty_graph(3), "no edges"),
        (nx.to_numpy_array(CAVEMAN_GRAPH), "graph=True"),
    ],
)
def test_invalid_in_memory_graphs_are_rejected(data, message):
    with pytest.raises(InputError, match=message):
        train(data)


def test_every_node_gets_a_vector(caplog):
    graph = nx.DiGraph([("a", "b"), ("b", "end"), ("a", "faint", {"weight": 0})])
    graph.add_node("alone")
    vectors = train(graph, walks=2, engine="numpy", **SMALL_SETTINGS)
    counts = dict(zip(vectors.words, vectors.counts.tolist(), strict=True))
    assert counts == {"a": 2, "b": 4, "end": 6, "faint": 2, "alone": 2}
    assert "2 of 5, such as 'alone'" in caplog.text


@pytest.mark.parametrize("engine", ENGINES)
def test_default_settings_find_communities(engine):
    assert compute_neighbor_purity(train(CAVEMAN_GRAPH, engine=engine), 9) > 0.95


@pytest.mark.parametrize("engine", ["numba", pytest.param("numpy", marks=pytest.mark.slow)])
def test_training_on_small_components_does_not_diverge(engine):
    graph = nx.disjoint_union_all([nx.path_graph(2)] * 300 + [nx.star_graph(5)] * 30 + [nx.star_graph(300)])
    assert np.linalg.norm(train(graph, engine=engine, workers=1).w_in, axis=1).max() < 15


@pytest.mark.parametrize("engine, from_file", [("numpy", True), ("numba", False)])
def test_resume_is_exact(tmp_path, engine, from_file):
    (path := tmp_path / "edges.gz").write_bytes(gzip.compress("\n".join(nx.generate_edgelist(CAVEMAN_GRAPH)).encode()))
    data, settings = path if from_file else CAVEMAN_GRAPH, {"graph": True, "q": 2, "engine": engine, "cache": False}
    assert are_models_equal(
        resume(create_unfinished_run(data, tmp_path / "run", **settings)), train(data, **SMALL_SETTINGS | settings)
    )


def test_cli_trains_and_evaluates_an_adjacency_list(cli, tmp_path):
    nx.write_adjlist(CAVEMAN_GRAPH, tmp_path / "caves.txt")
    (tmp_path / "labels.csv").write_text(
        "node,cave\n" + "".join(f"{node},cave {node // 9}\n" for node in CAVEMAN_GRAPH)
    )
    cli("train", "caves.txt", "--graph", "--adjacency", "--engine", "numpy", "--out", "run")
    [score] = json.loads(cli("evaluate", "run", "--labels", "labels.csv", "--json").stdout)["scores"]
    assert score["macro_f1"] > 0.9 and (score["covered"], score["total"], score["labels"]) == (36, 36, 4)


@given(st.lists(st.builds(str.__add__, st.sampled_from(["", "source:1"]), st.text()), min_size=1, unique=True))
def test_nodes_are_sorted_by_code_point(nodes):
    endpoints = np.arange(len(nodes)).repeat(2).reshape(-1, 2)
    assert Graph(EdgeList(nodes, endpoints), directed=False).nodes == sorted(nodes)
