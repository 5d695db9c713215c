"""Scoring vectors by how well they predict labels, with the protocol of the DeepWalk and node2vec papers."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from hogwild_w2v.config.limits import MAX_LABELS
from hogwild_w2v.errors import EncodingError, InputError, require_extra
from hogwild_w2v.vectors.lookups import get_vectors
from hogwild_w2v.vectors.validation import validate_path, validate_positive_int
from hogwild_w2v.vectors.vector_data import VectorData

type Labels = str | os.PathLike[str] | Mapping[Any, Any] | Any  # or a data frame


def score_labels(
    vectors: VectorData,
    labels: Labels,
    *,
    train_share: float = 0.5,
    splits: int = 3,
    seed: int = 1,
    **table_settings: Any,
) -> dict[str, Any]:
    """Score one-vs-rest logistic regression. Each test node is predicted as many labels as it has.

    Args:
        vectors: The features.
        labels: A table for `read_labels`, or a mapping from a node to one or more labels.
        train_share: The fraction of the labelled nodes to train on.
        splits: The number of random splits to average over.
        seed: The seed of the splits.
        **table_settings: As for `read_labels`.

    Returns:
        The mean micro- and macro-F1, those of a most-frequent-label baseline, and the coverage.
    """
    require_extra("sklearn", "Scoring against labels", "sklearn")
    if not (isinstance(train_share, float) and 0 < train_share < 1):
        raise InputError(f"train_share is a number between 0 and 1, not {train_share!r}.")
    name, pairs = (
        ("labels", _flatten_labels(labels)) if isinstance(labels, Mapping) else read_labels(labels, **table_settings)
    )
    row_indices = {str(word): row for row, word in enumerate(vectors.words)}
    known_pairs = sorted({(node, label) for node, label in pairs if node in row_indices})
    node_count = len({node for node, _ in pairs})
    nodes, classes = (sorted({pair[column] for pair in known_pairs}) for column in (0, 1))
    train_count = round(train_share * len(nodes))
    if not 0 < train_count < len(nodes) or len(classes) < 2:
        raise InputError(
            f"Cannot score on {name}: {len(nodes):,} of its {node_count:,} nodes have vectors, with {len(classes):,} "
            f"different labels. Each line is a node, such as {vectors.words[0]!r:.40}, and then its labels."
        )
    if len(classes) > max(len(nodes) // 2, 10):
        raise InputError(f"{name} has {len(classes):,} different labels for {len(nodes):,} nodes: too many to learn.")
    if len(classes) > MAX_LABELS:
        raise InputError(f"{name} has {len(classes):,} different labels, past the limit of {MAX_LABELS:,}.")
    label_matrix = np.zeros((len(nodes), len(classes)), bool)
    label_matrix[
        tuple(np.unique(np.array(column, object), return_inverse=True)[1] for column in zip(*known_pairs, strict=True))
    ] = True
    if label_matrix.all():
        raise InputError(f"In {name}, all nodes have the same labels. List each node's own labels, not 0s and 1s.")
    features = get_vectors(vectors, [vectors.words[row_indices[node]] for node in nodes])
    rng = np.random.default_rng(seed)
    permutations = (rng.permutation(len(nodes)) for _ in range(validate_positive_int(splits, "splits") or 1))
    scores = np.mean(
        [
            _compute_f1_scores(features, label_matrix, permutation[:train_count], permutation[train_count:])
            for permutation in permutations
        ],
        axis=0,
    ).tolist()
    return {
        "name": name,
        "kind": "labels",
        **dict(zip(("micro_f1", "macro_f1", "baseline_micro_f1", "baseline_macro_f1"), scores, strict=True)),
        "labels": len(classes),
        "covered": len(nodes),
        "total": node_count,
        "train_share": train_share,
    }


def _flatten_labels(labels: Mapping[Any, Any]) -> list[tuple[str, str]]:
    return [
        (str(node), str(label))
        for node, node_labels in labels.items()
        for label in (
            node_labels if isinstance(node_labels, Iterable) and not isinstance(node_labels, str) else [node_labels]
        )
        if label is not None and label == label  # NaN is a missing label.
    ]


def read_labels(
    labels: object, fallback_encoding: str | None = None, **table_settings: Any
) -> tuple[str, list[tuple[str, str]]]:
    """Read a table in which each row is a node and its labels.

    Args:
        labels: A file, a directory, "-" for standard input, or a data frame.
        fallback_encoding: The encoding of a file that cannot be read as UTF-8, such as that of the vector file.
        **table_settings: `delimiter`, `header`, `quoting`, `encoding` and `encoding_errors`, as in `Config`.

    Returns:
        The table's name and its (node, label) pairs.
    """
    from hogwild_w2v.config.schema import STANDARD_INPUT, make_config
    from hogwild_w2v.progress import ignore_progress
    from hogwild_w2v.readers.graphs.adjacency_lists import read_adjacency_table
    from hogwild_w2v.readers.table_reader import DataFrameReader, make_file_table
    from hogwild_w2v.readers.text_sources import find_sources

    # A commented-out row is harmless as data, because its first cell is not a node of the vectors.
    config = make_config(graph=True, adjacency=True, comments=False, **table_settings)
    if fallback_encoding and str(labels) == STANDARD_INPUT:  # It cannot be read twice.
        config = make_config(config, encoding=fallback_encoding)
    if DataFrameReader.accepts_input(labels, config):
        name, table = "labels", DataFrameReader(labels).table
    else:
        path = validate_path(labels, "labels")
        if str(path) != STANDARD_INPUT and not path.exists():
            raise InputError(f"The label file {path} does not exist.")
        sources = find_sources(make_config(corpus=path), ignore_progress)
        name, table = path.name, make_file_table(sources, config, ignore_progress)
    try:
        edges, has_header = read_adjacency_table(table, config)
    except EncodingError:
        if fallback_encoding in (None, config.encoding):
            raise
        return read_labels(labels, **table_settings | {"encoding": fallback_encoding})
    endpoints = edges.endpoints[edges.endpoints[:, 0] != 0] if has_header else edges.endpoints
    return name, [(edges.nodes[node], edges.nodes[label]) for node, label in endpoints.tolist()]


def _compute_f1_scores(
    features: np.ndarray, label_matrix: np.ndarray, train_indices: np.ndarray, test_indices: np.ndarray
) -> list[float]:
    """Return the micro- and macro-F1 of the classifier, and then of predicting the most frequent labels."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.metrics import f1_score

    def compute_logits(has_label: np.ndarray) -> np.ndarray:
        if has_label.all() or not has_label.any():
            return np.full(len(test_indices), np.inf if has_label.any() else -np.inf)
        model = LogisticRegression(solver="newton-cholesky").fit(features[train_indices], has_label)
        return model.decision_function(features[test_indices])

    expected, scores = label_matrix[test_indices], []
    for label_scores in (
        np.column_stack(list(map(compute_logits, label_matrix[train_indices].T))),
        label_matrix[train_indices].mean(axis=0, keepdims=True),
    ):
        ranks = np.argsort(-label_scores, axis=1, kind="stable").argsort(axis=1)
        predicted = ranks < expected.sum(axis=1, keepdims=True)
        scores += [f1_score(expected, predicted, average=average, zero_division=0) for average in ("micro", "macro")]
    return scores
