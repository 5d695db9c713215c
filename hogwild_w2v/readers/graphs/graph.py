"""A graph in compressed sparse row form, with constant-time edge sampling and lookup."""

import logging
from collections.abc import Mapping
from contextlib import suppress
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from hogwild_w2v.errors import InputError
from hogwild_w2v.text.node_sides import SIDES, format_node_key

log = logging.getLogger(__name__)

MAX_EDGES = 1_000_000_000  # The indices of both directions must fit in int32.
WEIGHT_HINT = "A weight is a number such as 2 or 0.5, and is not negative."
NO_EDGE = -1
_COLLISION = -2
_SLOTS_PER_EDGE = 4
_EDGE_BATCH_SIZE = 1 << 18
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_HASH_SHIFT = np.uint64(32)


class EdgeList(NamedTuple):
    """Edges in input order, possibly with duplicates."""

    nodes: list[Any]
    endpoints: np.ndarray  # [edges, 2]: positions in `nodes`
    weights: np.ndarray | None = None  # float64 [edges]
    is_symmetric: bool = False  # whether each edge's reverse is listed already
    is_bipartite: bool = False  # whether `nodes` have side prefixes
    declares_sides: bool = False  # whether the file says that sources and targets are numbered separately
    origin: str = ""  # the files and how they were read
    omissions: Mapping[str, int] = {}  # the number of rows left out for each reason


def find_side_members(edges: EdgeList) -> np.ndarray:
    """Return a [2, nodes] mask of the nodes that are a source, and of those that are a target, among `edges`."""
    is_on_side = np.zeros((2, len(edges.nodes)), bool)
    is_on_side[0, edges.endpoints[:, 0]] = is_on_side[1, edges.endpoints[:, 1]] = True
    return is_on_side


def separate_sides(edges: EdgeList) -> EdgeList:
    """Return `edges` with distinct nodes for an id as a source and as a target. A node without edges is a source."""
    is_on_side = find_side_members(edges)
    is_on_side[0] |= ~is_on_side[1]
    nodes = [
        format_node_key(side, node)
        for side, mask in zip(SIDES, is_on_side.tolist(), strict=True)
        for node in compress(edges.nodes, mask)
    ]
    node_indices = (is_on_side.cumsum(dtype=np.int32) - 1).reshape(2, -1)
    return edges._replace(nodes=nodes, endpoints=node_indices[(0, 1), edges.endpoints], is_bipartite=True)


def parse_weights(values: list[Any]) -> np.ndarray:
    """Return `values` as a float array, with NaN from the first non-numeric value onward."""
    weights: list[float] = []
    with suppress(TypeError, ValueError, OverflowError):
        weights.extend(map(float, values))
    return np.pad(np.array(weights), (0, len(values) - len(weights)), constant_values=np.nan)


def find_invalid_weight(weights: np.ndarray) -> int | None:
    """Return the index of the first negative or non-finite value in `weights`, or None."""
    invalid_indices = np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))
    return int(invalid_indices[0]) if invalid_indices.size else None


def _argsort_names(names: list[str]) -> list[int]:
    """Return the indices that sort `names` stably by code point."""
    # NumPy sorts by the first 8 characters, which leaves few comparisons to `sorted`.
    code_points = np.array(names, "U8").view(np.uint32)
    prefixes = np.minimum(code_points, 255, out=code_points).astype(np.uint8).view(">u8").astype(np.uint64)
    return sorted(prefixes.argsort(kind="stable").tolist(), key=names.__getitem__)


def _pack_keys(sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
    return sources.astype(np.int64) << 32 | targets


class Graph:
    """Edges sorted by source and then target. An undirected edge is stored in both directions.

    Each edge has an interval on a sampling axis. A node's intervals partition [edge_offset, edge_offset + degree) in
    proportion to their weights, so a uniform point in that range samples an edge.

    Args:
        edges: The input edges. Duplicates are merged.
        directed: Whether each edge leads only from its source to its target.
    """

    def __init__(self, edges: EdgeList, directed: bool) -> None:
        if len(edges.endpoints) > MAX_EDGES:
            raise InputError(f"The graph has {len(edges.endpoints):,} edges, above the limit of {MAX_EDGES:,}.")
        # Sorting by name makes the walks independent of the input's order and format.
        order = _argsort_names(list(map(str, edges.nodes)))
        self.nodes = list(map(edges.nodes.__getitem__, order))
        ranks = np.empty(len(order), np.int32)
        ranks[order] = np.arange(len(order))
        endpoints = ranks[edges.endpoints]
        self.keys, weights = _merge_duplicate_edges(endpoints, edges.weights, directed or edges.is_symmetric)
        del endpoints
        self.targets = self.keys.astype(np.int32)
        offsets = np.searchsorted(self.keys, np.arange(len(order) + 1) << 32)
        self.edge_offsets, self.degrees = offsets[:-1], np.diff(offsets)
        self.is_unweighted_undirected = weights is None and not directed
        self.has_sinks = directed and not self.degrees.all()
        self._bounds = None if weights is None else self._compute_interval_bounds(weights)
        if self._bounds is not None:  # The guide table holds the edge at each integer point.
            self._guide_table = np.arange(len(self.keys), dtype=np.int32).repeat(
                np.diff(np.ceil(self._bounds)).astype(int)
            )
        self._warn_about_isolated_nodes()

    def _compute_interval_bounds(self, weights: np.ndarray) -> np.ndarray:
        """Return the start of each edge's interval, followed by the end of the last interval."""
        offsets, degrees = self.edge_offsets[self.degrees > 0], self.degrees[self.degrees > 0]
        lengths = weights / np.add.reduceat(weights, offsets).repeat(degrees) * degrees.repeat(degrees)
        bounds = np.concatenate([[0], np.cumsum(lengths)])
        bounds[:-1] -= bounds[offsets].repeat(degrees)  # Keeps rounding errors within each node's range.
        bounds[:-1] = np.minimum(bounds[:-1], degrees.repeat(degrees)) + offsets.repeat(degrees)
        bounds[-1] = len(weights)
        return bounds

    def _warn_about_isolated_nodes(self) -> None:
        is_connected = self.degrees > 0
        if not is_connected.all():
            is_connected[self.targets] = True
        if (isolated := np.flatnonzero(~is_connected)).size:
            log.warning(
                f"Nodes without an edge keep their random initial vectors: {len(isolated):,} of {len(is_connected):,}, "
                f"such as {self.nodes[isolated[0]]!r:.60}."
            )

    def get_interval_starts(self, edges: np.ndarray) -> np.ndarray:
        """Return the position on the sampling axis of each edge index in `edges`."""
        return edges if self._bounds is None else self._bounds.take(edges)

    def get_interval_lengths(self, edges: np.ndarray) -> np.ndarray:
        """Return the interval length of each of `edges`. A node's mean is 1, and `NO_EDGE` has length 0."""
        return (self.get_interval_starts(edges + 1) - self.get_interval_starts(edges)) * (edges != NO_EDGE)

    def find_targets(self, points: np.ndarray, last_edges: np.ndarray) -> np.ndarray:
        """Return the target node of the edge whose interval contains each of `points`.

        Args:
            points: Positions on the sampling axis.
            last_edges: The last edge index of each point's source node. It bounds a point that was rounded up to the
                end of the node's range.
        """
        edges = np.minimum(points.astype(np.intp), last_edges)
        if self._bounds is not None:
            edges = self._guide_table.take(edges)
            for _ in range(2):
                edges += (self._bounds.take(edges + 1) <= points) & (edges < last_edges)
            unresolved = np.flatnonzero(self._bounds.take(edges + 1) <= points)
            edges[unresolved] = np.minimum(
                np.searchsorted(self._bounds, points[unresolved], "right") - 1, last_edges[unresolved]
            )
        return self.targets.take(edges)


def _merge_duplicate_edges(
    endpoints: np.ndarray, weights: np.ndarray | None, directed: bool
) -> tuple[np.ndarray, np.ndarray | None]:
    """Return the sorted keys of the distinct edges, and their summed weights (None if all are equal)."""
    if weights is not None:
        weights = weights / (weights.max(initial=0) or 1)  # so that no sum overflows
        endpoints, weights = endpoints[weights > 0], weights[weights > 0]
    if not len(endpoints):
        raise InputError("The graph has no edges. An edge is two nodes, and a weight above 0 if it has one.")
    # Each key is two int32 halves, so filling them in place needs no temporary arrays.
    halves = np.empty((1 if directed else 2, len(endpoints), 2), "<i4")
    halves[0, :, 1], halves[0, :, 0] = endpoints.T
    if not directed:
        halves[1, :, 0], halves[1, :, 1] = endpoints.T
        if weights is not None:  # A self-loop counts once.
            weights = np.concatenate([weights, weights * (endpoints[:, 0] != endpoints[:, 1])])
    keys = halves.view("<i8").ravel()
    if weights is None:
        keys.sort()
        is_distinct = np.concatenate([[True], keys[1:] != keys[:-1]])
        return keys if is_distinct.all() else keys[is_distinct], None
    keys, key_indices = np.unique(keys, return_inverse=True)
    weights = np.bincount(key_indices, weights)
    return keys, weights if np.ptp(weights) else None


class EdgeIndex:
    """A single-probe hash table of the edges of `graph`. Colliding keys are resolved by binary search."""

    def __init__(self, graph: Graph) -> None:
        self._keys = graph.keys
        self._slots = np.full(min(_SLOTS_PER_EDGE * len(self._keys), 2**32), NO_EDGE, np.int32)
        for start in range(0, len(self._keys), _EDGE_BATCH_SIZE):
            slot_indices = self._hash_keys(self._keys[start : start + _EDGE_BATCH_SIZE])
            edges = np.arange(start, start + len(slot_indices), dtype=np.int32)
            is_occupied = self._slots.take(slot_indices) != NO_EDGE
            self._slots[slot_indices] = edges
            self._slots[slot_indices[is_occupied | (self._slots.take(slot_indices) != edges)]] = _COLLISION

    def _hash_keys(self, keys: np.ndarray) -> np.ndarray:
        hashes = keys.view(np.uint64) * _HASH_MULTIPLIER
        hashes ^= hashes >> _HASH_SHIFT
        hashes *= _HASH_MULTIPLIER
        hashes >>= _HASH_SHIFT
        hashes *= np.uint64(len(self._slots))
        hashes >>= _HASH_SHIFT
        return hashes.view(np.int64)

    def find_edges(self, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Return the index of the edge from each of `sources` to each of `targets`, or `NO_EDGE`."""
        keys = _pack_keys(sources, targets)
        edges = self._slots.take(self._hash_keys(keys))
        collisions = np.flatnonzero(edges == _COLLISION)
        edges[collisions] = np.searchsorted(self._keys, keys[collisions])
        return (edges + 1) * (self._keys.take(edges, mode="clip") == keys) - 1
