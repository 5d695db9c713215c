"""Link prediction: train on a graph without some edges, and tell those from node pairs that have no edge."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from hogwild_w2v.config.schema import Config
from hogwild_w2v.corpus.encoders import BlockEncoder, get_reader_thread_count
from hogwild_w2v.errors import InputError
from hogwild_w2v.progress import ignore_progress
from hogwild_w2v.readers.graphs.graph import EdgeList, Graph
from hogwild_w2v.readers.graphs.walks import WalkGenerator
from hogwild_w2v.readers.protocol import CorpusReader, InMemoryReader
from hogwild_w2v.vectors import Embeddings

HOLDOUT_DIVISOR = 10  # One in this many edges is hidden.
MAX_HIDDEN_EDGES = 10_000
_NEGATIVES_PER_EDGE = 5


@dataclass(frozen=True)
class _TrainingEdges(InMemoryReader):
    """Supplies walks on the `edges` that are not hidden."""

    edges: EdgeList
    kind = "graph"

    def encode_corpus(self, config: Config) -> BlockEncoder:
        graph = Graph(self.edges, config.directed)
        return WalkGenerator(graph, config, get_reader_thread_count(config), ignore_progress)


def evaluate_links(
    edges: EdgeList, train_model: Callable[[CorpusReader], Embeddings], generator: np.random.Generator
) -> dict[str, Any]:
    """Measure how well the cosine of two nodes, and their Adamic-Adar index, predict a hidden edge between them.

    Args:
        edges: The graph. A pair of nodes is hidden in both directions, and every node keeps an edge.
        train_model: Trains on the corpus of a reader.
        generator: Draws the hidden edges, and the targets that replace theirs in the negative pairs.

    Returns:
        The number of hidden `edges`, the `auc` of `vectors` and of `adamic_adar`, and the `winner` of the two.

    Raises:
        InputError: No edge can be hidden, or all nodes are adjacent.
    """
    weights, node_count = edges.weights, len(edges.nodes)
    endpoints = edges.endpoints.astype(np.int64)
    if weights is not None:
        endpoints, weights = endpoints[weights > 0], weights[weights > 0]

    def pack_pairs(pairs: np.ndarray) -> np.ndarray:
        return pairs.min(axis=1) * node_count + pairs.max(axis=1)

    keys, first_indices, pair_indices = np.unique(pack_pairs(endpoints), return_index=True, return_inverse=True)
    pairs = endpoints[first_indices]
    is_hidden = _select_hidden_pairs(pairs, generator)
    positives, is_kept = pairs[is_hidden], ~is_hidden[pair_indices]
    negatives = positives.repeat(_NEGATIVES_PER_EDGE, axis=0)
    negatives[:, 1] = generator.choice(np.unique(pairs[:, 1] if edges.is_bipartite else pairs), len(negatives))
    negatives = negatives[~np.isin(pack_pairs(negatives), keys) & (negatives[:, 0] != negatives[:, 1])]
    if not len(negatives):
        raise InputError(
            f"The graph's {len(pairs):,} edges are too few or too dense for holdout, which needs {HOLDOUT_DIVISOR} "
            "edges, one that can be hidden without isolating a node, and nodes that are not adjacent."
        )
    kept_edges = edges._replace(endpoints=endpoints[is_kept], weights=None if weights is None else weights[is_kept])
    vectors = train_model(_TrainingEdges(kept_edges))
    rows = [vectors.key_to_index.get(node, -1) for node in edges.nodes]  # A node below min_count gets the zero row.
    unit_rows = np.pad(vectors.get_normed_vectors(), ((0, 1), (0, 0)))[rows]
    test_pairs = np.concatenate([positives, negatives])
    scores = {
        "adamic_adar": compute_adamic_adar(pairs[~is_hidden], test_pairs, node_count),
        "vectors": np.einsum("pd,pd->p", *unit_rows[test_pairs.T]),
    }
    aucs = {name: compute_auc(*np.split(values, [len(positives)])) for name, values in scores.items()}
    return {"edges": len(positives), "auc": aucs, "winner": max(aucs, key=aucs.__getitem__)}


def _select_hidden_pairs(pairs: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    """Return a mask of random `pairs`. The first pair of each node in a random order stays, as do self-loops."""
    order = generator.permutation(np.flatnonzero(pairs[:, 0] != pairs[:, 1]))
    candidates = np.delete(order, np.unique(pairs[order], return_index=True)[1] // 2)
    is_hidden = np.zeros(len(pairs), bool)
    is_hidden[generator.permutation(candidates)[: min(len(pairs) // HOLDOUT_DIVISOR, MAX_HIDDEN_EDGES)]] = True
    return is_hidden


def compute_adamic_adar(edges: np.ndarray, pairs: np.ndarray, node_count: int) -> np.ndarray:
    """Return the sum of 1 / log(degree) over the common neighbours of each of `pairs`, in the undirected `edges`."""
    edges = edges[edges[:, 0] != edges[:, 1]]
    sources, targets = np.concatenate([edges, edges[:, ::-1]]).T
    degrees = np.bincount(sources, minlength=node_count)
    neighbours = np.split(targets[sources.argsort()], degrees.cumsum()[:-1])
    weights = 1 / np.log(np.maximum(degrees, 2))
    return np.array(
        [weights[np.intersect1d(neighbours[a], neighbours[b], assume_unique=True)].sum() for a, b in pairs.tolist()]
    ).round(9)


def compute_auc(positive_scores: np.ndarray, negative_scores: np.ndarray) -> float:
    """Return the probability that one of `positive_scores` exceeds one of `negative_scores`. A tie counts half."""
    sorted_scores = np.sort(negative_scores)
    ranks = sorted_scores.searchsorted(positive_scores, "left") + sorted_scores.searchsorted(positive_scores, "right")
    return float(ranks.mean() / (2 * len(sorted_scores)))
