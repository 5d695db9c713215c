"""Synthetic corpora with known structure, and helpers that inspect training."""

from collections import Counter
from contextlib import contextmanager
from itertools import pairwise, product
from typing import get_args

import numpy as np
import pytest

from hogwild_w2v.config.model_kind import Architecture, Objective
from hogwild_w2v.config.schema import make_config
from hogwild_w2v.progress import ignore_progress
from hogwild_w2v.readers.corpus_loader import open_corpus
from hogwild_w2v.readers.registry import select_reader
from hogwild_w2v.sgns.tiles import TileViews
from hogwild_w2v.sgns.training_setup import PretrainedState, build_training_setup
from hogwild_w2v.training import resolution
from hogwild_w2v.training.initializers import build_config_and_initializer

ENGINES = ["numpy", "numba"]
# Every model on every engine that trains it.
MODEL_VARIANTS = [
    pytest.param(
        {"engine": engine, "architecture": architecture, "objective": objective},
        id=f"{engine}-{architecture}-{objective}",
        # Each of these kernels takes seconds to compile.
        marks=[pytest.mark.slow] if engine == "numba" and "hierarchical" in objective else [],
    )
    for engine, architecture, objective in product(ENGINES, get_args(Architecture), get_args(Objective))
    if (engine, objective) != ("numba", "softmax")
]
parametrize_model_variants = pytest.mark.parametrize("model", MODEL_VARIANTS)


def open_encoded_corpus(data=None, **settings):
    return open_corpus(make_config(**{"cache": False, **settings}), select_reader(data), ignore_progress)


def read_token_lines(data=None, **settings):
    """Return the token lines of `data`, encoded with `settings`, and check the stored counts."""
    with open_encoded_corpus(data, **settings) as corpus:
        words = [corpus.words[token_id] for token_id in corpus.stream.token_ids.tolist()]
        assert Counter(words) == dict(zip(corpus.words, corpus.counts.tolist(), strict=True))
        starts = corpus.stream.line_starts.tolist()
    return [words[start:stop] for start, stop in pairwise(starts)]


@contextmanager
def open_training_setup(data, **settings):
    config, initializer = build_config_and_initializer(
        {"min_count": 1, "subsample": 0, "epochs": 5, "engine": "numpy", "workers": 1} | settings
    )
    config = resolution.resolve_static_settings(config)
    with open_corpus(config, select_reader(data), ignore_progress) as corpus:
        vocabulary = initializer.build_vocabulary(corpus, config)
        yield (
            build_training_setup(
                resolution.resolve_corpus_settings(config, corpus, vocabulary), corpus, vocabulary, PretrainedState()
            ),
            vocabulary,
        )


def compute_pair_weights(data, epoch=0, **settings):
    """Return the total weight of each (centre, context) pair of `data` in `epoch`."""
    pairs = Counter()
    with open_training_setup(data, **settings) as (setup, vocabulary):
        planner, words = setup.planner, vocabulary.words
        shards = planner.sharding.shards_per_epoch
        for plan in map(planner.build_plan, range(epoch * shards, (epoch + 1) * shards)):
            if plan.tile_count:
                tiles = TileViews(plan, planner.recipe)[:]
                for tile, context, centre in zip(*np.nonzero(tiles.pair_weights), strict=True):
                    pair = words[tiles.centers[tile, centre]], words[tiles.contexts[tile, context]]
                    pairs[pair] += float(tiles.pair_weights[tile, context, centre])
    return pairs


def generate_community_walks(walks, length, node_count=36, community_size=9, jump_probability=0.03, seed=0):
    """Return walks that start at each node in turn. Nodes with equal `node // community_size` are a community."""
    rng = np.random.default_rng(seed)
    steps = [np.arange(walks) % node_count]
    for _ in range(length - 1):
        community_steps = (
            steps[-1] // community_size * community_size
            + (steps[-1] + rng.integers(1, community_size, walks)) % community_size
        )
        steps.append(
            np.where(rng.random(walks) < jump_probability, rng.integers(node_count, size=walks), community_steps)
        )
    return np.column_stack(steps)


def generate_grouped_baskets(count=10_000, items=1000, size=20, seed=0):
    rng = np.random.default_rng(seed)
    return [
        (group * size + rng.choice(size, rng.integers(2, 9), replace=False)).tolist()
        for group in rng.integers(items // size, size=count)
    ]


def compute_neighbor_purity(vectors, size, topn=5):
    """Return the fraction of the `topn` nearest neighbours in the query's community of `size` ids."""
    rankings = vectors.neighbours(vectors.words, topn)
    pairs = [(word, other) for word, ranking in zip(vectors.words, rankings, strict=True) for other, _ in ranking]
    return np.mean([int(word) // size == int(other) // size for word, other in pairs])


def compute_max_norm(vectors):
    return max(np.linalg.norm(matrix, axis=1).max() for matrix in (vectors.w_in, vectors.w_out))
