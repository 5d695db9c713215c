"""Edge extraction from in-memory graphs: networkx objects, matrices, arrays and rows."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from typing import Any

import numpy as np

from hogwild_w2v.corpus.encoders import BlockEncoder, encode_array, encode_token_lists
from hogwild_w2v.corpus.input_errors import make_row_error
from hogwild_w2v.errors import InputError
from hogwild_w2v.readers.graphs.graph import WEIGHT_HINT, EdgeList, find_invalid_weight, parse_weights
from hogwild_w2v.system.host import check_available_memory
from hogwild_w2v.text.node_sides import SIDES, format_node_key

_BYTES_PER_NODE = 200  # while the nodes are sorted by name


def read_networkx_edges(graph: Any, bipartite: bool, thread_count: int) -> EdgeList:
    """Extract the nodes and weighted edges of a networkx graph.

    Args:
        graph: The graph.
        bipartite: Whether the node attribute "bipartite", 0 or 1, gives each node's side.
        thread_count: The number of encoding threads.

    Returns:
        The edges.
    """
    if not any(all(isinstance(node, node_type) for node in graph) for node_type in (str, int | np.integer)):
        raise InputError("Nodes are all strings or all integers. Try networkx.relabel_nodes(graph, str).")
    edges = read_row_edges(chain(zip(graph), graph.edges(data="weight")), False, thread_count)
    if not bipartite:
        return edges
    side_indices = [graph.nodes[node].get("bipartite") for node in edges.nodes]
    if not set(side_indices) <= {0, 1} or (np.array(side_indices, int)[edges.endpoints].sum(axis=1) != 1).any():
        raise InputError("bipartite=True requires that each edge joins nodes whose 'bipartite' attributes are 0 and 1.")
    nodes = [format_node_key(SIDES[int(index)], node) for index, node in zip(side_indices, edges.nodes, strict=True)]
    return edges._replace(nodes=nodes, is_bipartite=True)


def read_matrix_edges(matrix: Any, bipartite: bool | None) -> EdgeList:
    """Extract the edges of a dense or SciPy adjacency matrix.

    Args:
        matrix: The weights. The nodes are its indices.
        bipartite: Whether rows and columns are different nodes. None means that they are if it is not square.

    Returns:
        The edges.
    """
    row_count, column_count = matrix.shape
    if bipartite is False and row_count != column_count:
        raise InputError(f"bipartite=False requires a square matrix, but this one has shape {matrix.shape}.")
    bipartite = bool(bipartite or row_count != column_count)
    node_count = row_count + bipartite * column_count  # A sparse matrix's shape is not bounded by its memory use.
    check_available_memory(
        _BYTES_PER_NODE * node_count, f"A graph of {node_count:,} nodes", "Number its nodes from 0, without gaps."
    )
    if hasattr(matrix, "tocsr"):
        entries = matrix.tocoo(copy=True)
        entries.sum_duplicates()
        endpoints, weights = np.column_stack([entries.row, entries.col]), entries.data
        is_symmetric = not bipartite and not (entries.tocsr() != entries.T).nnz
    else:
        endpoints, weights, is_symmetric = np.argwhere(matrix), matrix[matrix != 0], np.array_equal(matrix, matrix.T)
    if weights.dtype.kind not in "biuf":
        raise InputError(f"The matrix holds {weights.dtype}. {WEIGHT_HINT}")
    if bipartite:
        nodes = [
            format_node_key(side, index)
            for side, size in zip(SIDES, matrix.shape, strict=True)
            for index in range(size)
        ]
        edges = EdgeList(nodes, endpoints + np.array([0, row_count]), weights.astype(float), is_bipartite=True)
    else:
        edges = EdgeList(list(range(node_count)), endpoints, weights.astype(float), is_symmetric)
    return _validate_weights(edges, weights)


def read_array_edges(array: np.ndarray, adjacency: bool, thread_count: int) -> EdgeList:
    """Extract the edges of a numeric array.

    Args:
        array: One (source, target) or (source, target, weight) per row.
        adjacency: Whether each row is instead a node and its neighbours, padded with negative values.
        thread_count: The number of encoding threads.

    Returns:
        The edges in row order.
    """
    if adjacency:
        return EdgeList(*_collect_edges(encode_array(array, thread_count)))
    if array.ndim != 2 or array.shape[1] not in (2, 3):
        raise InputError(
            f"An array of shape {array.shape} is no graph. Give a square adjacency matrix, or an edge in each row: "
            "two nodes and perhaps a weight. If the edges are in its columns, give array.T."
        )
    with np.errstate(invalid="ignore"):
        endpoints = array[:, :2].astype(np.int64) if array.dtype.kind == "f" else array[:, :2]
    if (invalid_index := np.argwhere((endpoints != array[:, :2]) | (endpoints < 0))).size:
        node = array[tuple(invalid_index[0])]
        raise make_row_error(
            int(invalid_index[0, 0]), node, f"has the node {node}, which is not a whole number from 0 up"
        )
    weights = array[:, 2].astype(float) if array.shape[1] == 3 else None
    return _validate_weights(EdgeList(*_collect_edges(encode_array(endpoints, thread_count)), weights), weights)


def read_row_edges(rows: Iterable[Any], adjacency: bool, thread_count: int) -> EdgeList:
    """Extract the edges of a sequence of rows.

    Args:
        rows: (source, target), (source, target, weight) or (node,). A weight may be a networkx attribute dict.
        adjacency: Whether each row is instead a node and its neighbours.
        thread_count: The number of encoding threads.

    Returns:
        The edges in row order.
    """
    if adjacency:
        return EdgeList(*_collect_edges(encode_token_lists(rows, thread_count)))
    weights: list[Any] = []

    def iter_endpoints() -> Iterator[Any]:
        for row_index, row in enumerate(rows):
            if isinstance(row, str | bytes | Mapping) or not hasattr(row, "__getitem__") or len(row) > 3:
                raise make_row_error(row_index, row, f"has {row!r:.60} in place of two nodes and perhaps a weight")
            if len(row) > 1:
                weight = row[2] if len(row) == 3 else None
                weights.append(weight.get("weight") if isinstance(weight, dict) else weight)
            yield row[:2]

    nodes, endpoints = _collect_edges(encode_token_lists(iter_endpoints(), thread_count))
    if all(weight is None for weight in weights):
        return EdgeList(nodes, endpoints)
    return _validate_weights(
        EdgeList(nodes, endpoints, parse_weights([1 if weight is None else weight for weight in weights])), weights
    )


def _collect_edges(rows: BlockEncoder) -> tuple[list[Any], np.ndarray]:
    """Return the nodes of the encoded `rows`, and the endpoints from each row's first node to its others."""
    endpoints, pending_source = [np.zeros((0, 2), np.int32)], np.zeros(0, np.int32)
    has_tokens = False
    for token_ids, line_ends in rows.blocks:
        token_ids, line_ends = np.concatenate([pending_source, token_ids]), line_ends + len(pending_source)
        is_row_start = np.zeros(len(token_ids) + 1, bool)
        is_row_start[0] = is_row_start[line_ends] = True
        row_starts = np.flatnonzero(is_row_start[:-1])
        sources = token_ids[row_starts].repeat(np.diff(row_starts, append=len(token_ids)) - 1)
        endpoints.append(np.column_stack([sources, token_ids[~is_row_start[:-1]]]))
        pending_source = token_ids[:0] if is_row_start[-1] else token_ids[row_starts[-1:]]  # if the row continues
        has_tokens = has_tokens or bool(len(token_ids))
    return rows.get_words() if has_tokens else [], np.concatenate(endpoints)


def _validate_weights(edges: EdgeList, raw_weights: Any) -> EdgeList:
    if edges.weights is not None and (invalid_index := find_invalid_weight(edges.weights)) is not None:
        source, target = (edges.nodes[end] for end in edges.endpoints[invalid_index])
        raise InputError(
            f"The edge from {source!r} to {target!r} has the weight {raw_weights[invalid_index]!s:.40}. {WEIGHT_HINT}"
        )
    return edges
