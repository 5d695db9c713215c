"""Readers of graphs in files or in memory. The corpus of a graph is a set of random walks."""

from collections.abc import Mapping
from copy import replace
from dataclasses import dataclass
from typing import Any

import numpy as np

from hogwild_w2v.config.schema import Config
from hogwild_w2v.corpus.encoders import BlockEncoder, get_reader_thread_count
from hogwild_w2v.errors import InputError
from hogwild_w2v.progress import ignore_progress
from hogwild_w2v.readers.graphs import graph_objects
from hogwild_w2v.readers.graphs.adjacency_lists import read_adjacency_table
from hogwild_w2v.readers.graphs.edge_columns import make_header_error
from hogwild_w2v.readers.graphs.edge_lists import read_edge_table
from hogwild_w2v.readers.graphs.graph import EdgeList, Graph, separate_sides
from hogwild_w2v.readers.graphs.walks import WalkGenerator
from hogwild_w2v.readers.input_summary import log_input_summary
from hogwild_w2v.readers.path_reader import PathReader
from hogwild_w2v.readers.protocol import CorpusDefaults, CorpusReader, InMemoryReader
from hogwild_w2v.readers.sequence_readers import ArrayReader, IterableReader
from hogwild_w2v.readers.table_reader import DataFrameReader, make_file_table
from hogwild_w2v.readers.tables.table_parts import TableSource
from hogwild_w2v.readers.text_sources import CorpusSource, iter_line_blocks
from hogwild_w2v.text.node_sides import parse_side
from hogwild_w2v.text.splitting import DELIMITERS

_BASKETS_HINT = "For baskets, give token lists, such as [row.nonzero()[-1] for row in matrix]."


@dataclass(frozen=True)
class GraphReader(CorpusReader):
    """Reads the input of `input_reader` as a graph, and encodes random walks on it."""

    input_reader: CorpusReader
    kind = "graph"
    file_kind = "graph"

    @classmethod
    def accepts_input(cls, corpus: Any, config: Config | None) -> bool:
        """Return whether `config.graph` is set and `corpus` is a reader whose input can describe edges."""
        edge_readers = (PathReader, DataFrameReader, GraphObjectReader, ArrayReader, IterableReader)
        return config is not None and config.graph and isinstance(corpus, edge_readers)

    def get_defaults(self, config: Config) -> CorpusDefaults:
        """Return the defaults for walks, which depend on the architecture, objective and epochs of `config`."""
        # Every node needs a vector, and hubs carry structure, so nothing is filtered or subsampled.
        settings: dict[str, float] = {"min_count": 1, "subsample": 0, "window": 10, "neg": 10}
        if (config.architecture, config.objective, config.epochs) == ("skipgram", "sgns", 1):
            settings["lr"] = 0.035  # At the default rate, a single epoch leaves rare nodes untrained.
        # CBOW applies a window's whole gradient to each of its nodes, so it overfits the walks in fewer epochs.
        visit_count = 800 if config.architecture == "cbow" else 3200
        # The walks already repeat a large graph often enough for one epoch.
        return CorpusDefaults(settings, min_epochs=1, target_tokens_per_word=visit_count, max_total_tokens=40_000_000)

    def encode_corpus(self, config: Config) -> BlockEncoder:
        """Return a generator of the random walks that `config` specifies."""
        reader = self.input_reader
        progress_callback = reader.progress_callback if isinstance(reader, PathReader) else ignore_progress
        graph = Graph(self.read_edges(config), config.directed)
        return WalkGenerator(graph, config, get_reader_thread_count(config), progress_callback)

    def read_edges(self, config: Config) -> EdgeList:
        """Return the edges under the graph settings of `config`, with sides separated, and log how they were read."""
        edges = self._read_edge_list(config)
        if (edges.declares_sides if config.bipartite is None else config.bipartite) and not edges.is_bipartite:
            edges = separate_sides(edges)
        if edges.is_bipartite and config.directed:
            raise InputError(
                "In a directed bipartite graph, every walk would end after one step. Omit --directed, or in Python "
                "pass directed=False."
            )
        if len(edges.endpoints):  # Otherwise `Graph` raises.
            _log_summary(edges, config)
        return edges

    def _get_table(self, config: Config) -> TableSource | None:
        match self.input_reader:
            case PathReader() as reader:
                return make_file_table(reader.sources, config, reader.progress_callback)
            case DataFrameReader() as reader:
                return reader.table
            case IterableReader(rows=Mapping()):
                raise InputError("A dict is not an edge list. Give networkx.Graph(mapping), or pairs of nodes.")
            case IterableReader(kind="lines") as reader:
                blocks = iter_line_blocks(reader.iter_rows(), config.split)
                source = CorpusSource("the corpus", b"".join(text.encode("utf-8", "replace") for _, text in blocks))
                return make_file_table([source], replace(config, encoding="utf-8"), ignore_progress)
        return None

    def _read_edge_list(self, config: Config) -> EdgeList:
        if table := self._get_table(config):
            return _read_table_edges(table, config)
        if (config.source, config.weight) != (None, None):
            raise InputError("source, target and weight name columns, so they require a file or a data frame.")
        match self.input_reader:
            case IterableReader() as reader:
                return graph_objects.read_row_edges(
                    reader.iter_rows(), config.adjacency, get_reader_thread_count(config)
                )
            case ArrayReader(array=array) | GraphObjectReader(graph=np.ndarray() as array):
                return _read_dense_edges(array, config)
            case GraphObjectReader(graph=graph) if hasattr(graph, "tocsr"):
                return graph_objects.read_matrix_edges(graph, config.bipartite)
            case GraphObjectReader(graph=graph):
                return graph_objects.read_networkx_edges(graph, bool(config.bipartite), get_reader_thread_count(config))
        raise TypeError(f"input_reader is a {type(self.input_reader).__name__}, which cannot describe edges.")


@dataclass(frozen=True)
class GraphObjectReader(InMemoryReader):
    """Holds a networkx graph, or a sparse or dense adjacency matrix, for `GraphReader`."""

    graph: Any
    kind = "graph"

    @classmethod
    def accepts_input(cls, corpus: Any, config: Config | None) -> bool:
        """Return whether `corpus` is a networkx graph, a SciPy matrix, or an array resembling an adjacency matrix."""
        if _is_networkx_graph(corpus) or hasattr(corpus, "tocsr"):
            return True
        return hasattr(corpus, "__array__") and _is_adjacency_like(np.asarray(corpus))

    @classmethod
    def from_input(cls, corpus: Any) -> CorpusReader:
        """Return a reader of `corpus`."""
        if _is_networkx_graph(corpus):
            return cls(corpus)
        if not hasattr(corpus, "tocsr"):
            return cls(np.asarray(corpus))
        if len(corpus.shape) != 2:
            raise InputError(
                f"An adjacency matrix has two axes, but this one has shape {corpus.shape}. {_BASKETS_HINT}"
            )
        return cls(corpus)

    @property
    def implied_settings(self) -> dict[str, Any]:
        """`graph`, and `directed` for a directed networkx graph. Empty for a dense matrix, which may be baskets."""
        if isinstance(self.graph, np.ndarray):
            return {}
        is_directed = _is_networkx_graph(self.graph) and self.graph.is_directed()
        return {"graph": True, "directed": True} if is_directed else {"graph": True}

    def encode_corpus(self, config: Config) -> BlockEncoder:
        """Raise `InputError`: if `config.graph` were set, the registry would have selected `GraphReader`."""
        raise InputError(
            "The corpus looks like a graph, or an adjacency or indicator matrix, whose entries are not ids. "
            f"To train on walks on a graph, pass graph=True. {_BASKETS_HINT}"
        )


def _is_networkx_graph(corpus: object) -> bool:
    return hasattr(corpus, "adjacency") and hasattr(corpus, "is_directed")


def _read_dense_edges(array: np.ndarray, config: Config) -> EdgeList:
    is_square = array.ndim == 2 and len(array) == array.shape[1]
    has_matrix_shape = (is_square or (config.bipartite and array.ndim == 2)) and array.shape[1] > 3
    if (is_square and _is_adjacency_like(array)) or (has_matrix_shape and not config.adjacency):
        return graph_objects.read_matrix_edges(array, config.bipartite)
    if is_square and len(array) == 3 and not config.adjacency:
        raise InputError("A 3 x 3 array may be three edges or a matrix. Give array.tolist(), or a SciPy matrix.")
    return graph_objects.read_array_edges(array, config.adjacency, get_reader_thread_count(config))


def _read_table_edges(table: TableSource, config: Config) -> EdgeList:
    if config.split not in (None, "whitespace", *DELIMITERS):
        raise InputError(f"--split {config.split} is for text. For a graph, name the separator with --delimiter.")
    if not config.adjacency:
        return read_edge_table(table, config)
    edges, has_suspected_header = read_adjacency_table(table, config)
    if has_suspected_header and not config.legacy_edges:
        raise make_header_error(f"The first row of {edges.origin}, which starts with {edges.nodes[:2]!r:.100},")
    return edges


def _log_summary(edges: EdgeList, config: Config) -> None:
    """Log in one line how `edges` were read. It is a warning if rows were left out."""
    zero_count = 0 if edges.weights is None else int((edges.weights == 0).sum())
    omissions = {**edges.omissions, "with weight 0": zero_count}
    omitted = ", ".join(f"{count:,} rows {reason}" for reason, count in omissions.items() if count)
    nodes = f"{len(edges.nodes):,} nodes"
    if edges.is_bipartite:
        source_count = sum(parse_side(node) == "source" for node in edges.nodes)
        nodes = f"{source_count:,} source:ID nodes and {len(edges.nodes) - source_count:,} target:ID nodes"
    log_input_summary(
        f"Read {len(edges.endpoints) - zero_count:,} {'directed' if config.directed else 'undirected'} edges between "
        f"{nodes}{edges.origin and f' from {edges.origin}'}.",
        omitted,
    )


def _is_adjacency_like(array: np.ndarray) -> bool:
    """Return whether `array` contains only 0 and 1, or is symmetric with a zero diagonal."""
    if array.ndim != 2 or array.dtype.kind not in "biuf" or min(array.shape) < 2 or not array.any():
        return False
    if len(array) == array.shape[1] > 2 and not array.diagonal().any() and np.array_equal(array, array.T):
        return True
    return all(((rows == 0) | (rows == 1)).all() for rows in np.array_split(array, array.size // 100_000 + 1))
