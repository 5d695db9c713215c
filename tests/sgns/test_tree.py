import heapq

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hogwild_w2v.sgns.tree import TreePaths, build_huffman_tree, extend_tree, validate_tree

weight_lists = st.lists(st.integers(1, 10**6) | st.integers(1, 3), min_size=2, max_size=80).map(np.array)


def compute_optimal_cost(weights):
    heap, cost = sorted(weights.tolist()), 0
    while len(heap) > 1:
        cost += (joined := heapq.heappop(heap) + heapq.heappop(heap))
        heapq.heappush(heap, joined)
    return cost


@given(weight_lists)
def test_the_tree_is_optimal_and_ordered_by_node_frequency(weights):
    validate_tree(tree := build_huffman_tree(weights), len(weights))
    paths = TreePaths.from_tree(tree)
    assert np.diff(paths.starts) @ weights == compute_optimal_cost(weights)
    assert (np.diff(paths.sum_by_node(weights)) <= 0).all()
    scores = np.random.default_rng(0).normal(size=len(weights) - 1)
    assert np.exp(paths.compute_log_probabilities(scores)).sum() == pytest.approx(1)


@given(weight_lists, st.integers(0, 9))
def test_extend_tree_preserves_odds_between_pretrained_words(weights, added):
    random, size = np.random.default_rng(0), len(weights) + added
    rows, scores = random.permutation(size)[added:], random.normal(size=size - 1)
    validate_tree(tree := extend_tree(pretrained := build_huffman_tree(weights), rows, np.ones(size)), size)
    before = TreePaths.from_tree(pretrained).compute_log_probabilities(scores[bool(added) :])
    assert np.ptp(TreePaths.from_tree(tree).compute_log_probabilities(scores)[rows] - before) < 1e-9
