"""Vectorized sampling of walk transitions by the node2vec rule (Grover and Leskovec 2016).

A walker that moved from `previous` to `current` takes an edge in proportion to its weight times a bias: 1/p back to
`previous`, 1 to a neighbour of `previous`, and 1/q to any other node.
"""

import numpy as np

from hogwild_w2v.readers.graphs.graph import NO_EDGE, EdgeIndex, Graph

_NEIGHBOR_BATCH_SIZE = 1 << 18


def sample_neighbors(graph: Graph, current: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return a neighbour in `graph` of each `current` node, drawn from `rng` by edge weight alone.

    This is every step of DeepWalk and the first step of node2vec.
    """
    offsets, degrees = graph.edge_offsets.take(current), graph.degrees.take(current)
    return graph.find_targets(offsets + rng.random(len(current)) * degrees, offsets + degrees - 1)


class Node2VecSampler:
    """Second-order transitions on `graph`, with return parameter `p` and in-out parameter `q`."""

    def __init__(self, graph: Graph, p: float, q: float) -> None:
        self._graph, self._index = graph, EdgeIndex(graph)
        self._return_bias, self._outward_bias = 1 / p, 1 / q

    def propose_steps(
        self, previous: np.ndarray, current: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Run one round of rejection sampling.

        An edge is sampled by weight and accepted if a uniform threshold is below its bias. The excess of the return
        bias over all other biases is a separate region that is always accepted, so a small p causes no rejections.

        Args:
            previous: Each walker's previous node.
            current: Each walker's current node.
            rng: The random generator.

        Returns:
            Each walker's proposed node, and whether it is accepted.
        """
        graph, min_bias, max_bias = self._graph, min(1, self._outward_bias), max(1, self._outward_bias)
        nodes, thresholds = sample_neighbors(graph, current, rng), rng.random(len(current))
        if self._return_bias > max_bias:
            return_length = (
                1
                if graph.is_unweighted_undirected
                else graph.get_interval_lengths(self._index.find_edges(current, previous))
            )
            thresholds *= max_bias + (self._return_bias - max_bias) * return_length / graph.degrees.take(current)
            np.copyto(nodes, previous, where=thresholds >= max_bias)
        else:
            thresholds *= max_bias
        is_return = nodes == previous
        accepted = thresholds < min_bias
        undecided = np.flatnonzero(~(accepted | is_return))
        is_common_neighbor = self._index.find_edges(previous.take(undecided), nodes.take(undecided)) != NO_EDGE
        accepted[undecided] = is_common_neighbor if self._outward_bias < 1 else ~is_common_neighbor
        accepted[is_return] = (thresholds[is_return] < self._return_bias) | (self._return_bias > max_bias)
        return nodes, accepted

    def sample_exact_steps(self, previous: np.ndarray, current: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Return each walker's next node without rejection, from `previous`, `current` and `rng` as in `propose_steps`.

        The cost per walker is the smaller of the two nodes' degrees.
        """
        degrees = self._graph.degrees
        low_degree_nodes = np.where(degrees[previous] < degrees[current], previous, current)
        boundaries = np.flatnonzero(np.diff(np.cumsum(degrees[low_degree_nodes]) // _NEIGHBOR_BATCH_SIZE)) + 1
        batches = np.split(np.stack([previous, current, low_degree_nodes]), boundaries, axis=1)
        return np.concatenate([self._sample_segments(batch[0], batch[1], batch[2], rng) for batch in batches])

    def _sample_segments(
        self, previous: np.ndarray, current: np.ndarray, low_degree_nodes: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Split each node's range at its return and common-neighbour edges, and sample a constant-bias segment."""
        graph = self._graph
        walkers, edges = self._find_return_and_common_edges(previous, current, low_degree_nodes)
        offsets, stop = graph.edge_offsets[current], graph.edge_offsets[current] + graph.degrees[current]
        walker_ids = np.concatenate([walkers, walkers, np.arange(len(current)), np.arange(len(current))])
        boundaries = np.sort(walker_ids << 32 | np.concatenate([edges, edges + 1, offsets, stop]))
        walker_ids, edges = boundaries[:-1] >> 32, boundaries & 0xFFFFFFFF
        points = graph.get_interval_starts(edges)
        lengths = np.diff(points) * (walker_ids == boundaries[1:] >> 32)
        # Each walker has an even number of boundaries, so the single-edge segments have odd indices.
        biases = np.full(len(lengths), self._outward_bias)
        biases[1::2] = np.where(
            graph.targets.take(edges[1:-1:2], mode="clip") == previous[walker_ids[1::2]], self._return_bias, 1
        )
        # The argmax of rate / Exp(1) selects each segment in proportion to its rate.
        scores = lengths * biases / (rng.standard_exponential(len(lengths)) + 1e-100)
        walker_starts = np.searchsorted(walker_ids, np.arange(len(current)))
        maxima = np.flatnonzero(scores == np.maximum.reduceat(scores, walker_starts)[walker_ids])
        segments = maxima[np.searchsorted(maxima, walker_starts)]
        return graph.find_targets(
            points[segments] + rng.random(len(segments)) * lengths[segments], edges[segments + 1] - 1
        )

    def _find_return_and_common_edges(
        self, previous: np.ndarray, current: np.ndarray, low_degree_nodes: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return (walkers, edges) for the edges from `current` to `previous` or to a neighbour of `previous`."""
        graph, all_walkers = self._graph, np.arange(len(current))
        counts = graph.degrees[low_degree_nodes] * (self._outward_bias != 1)  # At q = 1 both biases are 1.
        walkers = all_walkers.repeat(counts)
        nodes = graph.targets[
            np.arange(len(walkers)) + (graph.edge_offsets[low_degree_nodes] - np.cumsum(counts) + counts)[walkers]
        ]
        high_degree_nodes = previous + current - low_degree_nodes
        is_common = (self._index.find_edges(high_degree_nodes[walkers], nodes) != NO_EDGE) & (
            nodes != previous[walkers]
        )
        walkers = np.concatenate([walkers[is_common], all_walkers])
        edges = self._index.find_edges(current[walkers], np.concatenate([nodes[is_common], previous]))
        return walkers[edges != NO_EDGE], edges[edges != NO_EDGE]
