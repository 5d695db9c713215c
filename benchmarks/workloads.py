"""The jobs that trainers are compared on: their data, settings and scores."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from hogwild_w2v import Embeddings
from hogwild_w2v.vectors.evaluation import get_primary_metric

STANDARD = {"dim": 100, "window": 5, "neg": 5, "subsample": 1e-4, "min_count": 5, "lr": 0.025, "epochs": 5}
GROUP_SIZE = 100  # Ids in the same hundred form a community.


@dataclass(frozen=True)
class Workload:
    corpus_path: Path  # the unmodified text
    peer_corpus_path: Path  # the same tokens in the best layout for the other trainers
    token_count: int
    settings: dict[str, Any]
    score: Callable[[Embeddings], dict[str, Any]]
    array_path: Path | None = field(default=None)


def evaluate_text_vectors(vectors: Embeddings) -> dict[str, Any]:
    """Return the analogy and word similarity scores of `vectors`."""
    analogies = vectors.evaluate("google", restrict_vocab=30_000)
    return {
        "analogy": get_primary_metric(analogies),
        **{part: analogies[part]["accuracy"] for part in ("semantic", "syntactic")},
        **{name: get_primary_metric(vectors.evaluate(name)) for name in ("wordsim353", "simlex999")},
    }


def evaluate_community_recovery(vectors: Embeddings) -> dict[str, Any]:
    """Return the fraction of top-10 neighbours in the query's community, for 2,000 ids of `vectors`."""
    ids = sorted((word for word in vectors if str(word).isdecimal()), key=int)
    sample = ids[:: max(1, len(ids) // 2000)]
    is_same_community = [
        str(other).isdecimal() and int(other) // GROUP_SIZE == int(word) // GROUP_SIZE
        for word, ranking in zip(sample, vectors.neighbours(sample), strict=True)
        for other, _ in ranking
    ]
    return {"recovery": float(np.mean(is_same_community))}


def _write_lines(path: Path, lines: Iterable[Iterable[object]]) -> Path:
    with path.open("w", encoding="utf-8") as file:
        file.writelines(" ".join(map(str, line)) + "\n" for line in lines)
    return path


def _build_text_workload(text: Path, directory: Path, characters: int | None = None, **settings: Any) -> Workload:
    content = text.read_text("utf-8")[:characters]
    (corpus_path := directory / "text.txt").write_text(content, "utf-8")
    # The other trainers truncate or skip lines over 1,000 tokens, and gensim distributes work by line.
    lines = [
        tokens[start : start + 1000]
        for tokens in map(str.split, content.splitlines())
        for start in range(0, len(tokens), 1000)
    ]
    return Workload(
        corpus_path,
        _write_lines(directory / "lines.txt", lines),
        sum(map(len, lines)),
        STANDARD | settings,
        evaluate_text_vectors,
    )


def _sample_group_members(
    groups: np.ndarray, size: int, random: np.random.Generator, ranks: np.ndarray, outlier_fraction: float
) -> np.ndarray:
    """Return the member at each of `ranks` in its row's group or, for `outlier_fraction`, in a random group."""
    is_outlier = random.random(ranks.shape) < outlier_fraction
    return (
        np.where(is_outlier, random.integers(size // GROUP_SIZE, size=ranks.shape), groups[:, None]) * GROUP_SIZE
        + ranks
    )


def _build_walk_workload(text: Path, directory: Path, nodes: int = 1_000_000) -> Workload:
    random = np.random.default_rng(0)
    edges = _sample_group_members(
        np.arange(nodes) // GROUP_SIZE, nodes, random, random.integers(GROUP_SIZE, size=(nodes, 10)), 0.02
    )
    walks = np.empty((nodes, 40), np.int32)
    walks[:, 0] = random.permutation(nodes)
    for step in range(1, walks.shape[1]):
        walks[:, step] = edges[walks[:, step - 1], random.integers(edges.shape[1], size=nodes)]
    np.save(array := directory / "walks.npy", walks)
    path = _write_lines(directory / "walks.txt", (walk.tolist() for walk in walks))
    settings = STANDARD | {"dim": 128, "window": 10, "min_count": 1, "epochs": 1}
    return Workload(path, path, walks.size, settings, evaluate_community_recovery, array)


def _build_basket_workload(text: Path, directory: Path, items: int = 100_000, count: int = 4_000_000) -> Workload:
    random = np.random.default_rng(0)
    popularity_ranks = (GROUP_SIZE * random.random((count, 8)) ** 2).astype(int)
    baskets = _sample_group_members(
        random.integers(items // GROUP_SIZE, size=count), items, random, popularity_ranks, 0.3
    )
    sizes = random.integers(2, 9, size=count)
    path = _write_lines(
        directory / "baskets.txt", (basket[:size].tolist() for basket, size in zip(baskets, sizes, strict=True))
    )
    return Workload(path, path, int(sizes.sum()), STANDARD | {"epochs": 1}, evaluate_community_recovery)


WORKLOADS: dict[str, Callable[[Path, Path], Workload]] = {
    "standard": _build_text_workload,
    "cbow": partial(_build_text_workload, architecture="cbow", lr=0.05),
    "tree": partial(_build_text_workload, objective="hierarchical"),
    "cbow-tree": partial(_build_text_workload, architecture="cbow", objective="hierarchical", lr=0.05),
    "subwords": partial(_build_text_workload, subwords="3-6", lr=0.06),
    "subwords-once": partial(_build_text_workload, subwords="3-6", lr=0.06, epochs=1),
    "wide": lambda text, directory: _build_text_workload(text, directory, dim=300, window=10, neg=15, epochs=1),
    "walks": _build_walk_workload,
    "baskets": _build_basket_workload,
    "small": lambda text, directory: _build_text_workload(text, directory, 1_000_000, epochs=1),
}
