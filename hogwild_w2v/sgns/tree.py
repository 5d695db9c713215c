"""The binary tree of hierarchical softmax. Words are its leaves, and each inner node has a row of W_out.

A step is a node with the branch taken there, as `2 * node + branch`. Nodes are numbered from the root, the
most used first. A tree is stored as the step that leads to each word and then to each node; the root has -1.
"""

from typing import NamedTuple

import numpy as np

TOP_NODE_COUNT = 16  # Most paths contain these nodes, so a tile lists each once for all its words.


def build_huffman_tree(weights: np.ndarray) -> np.ndarray:
    """Return the Huffman tree for the words' `weights`, which minimizes the mean path length.

    Huffman's algorithm repeatedly merges the two lightest subtrees. All pairs that are lighter than the first merged
    subtree are independent, so one vectorized iteration merges them all.
    """
    word_count = len(weights)
    tree, subtrees = np.full(2 * word_count - 1, -1, np.int32), np.arange(word_count)[::-1]
    weights, remaining_node_count = weights[::-1].astype(float), word_count - 1
    while remaining_node_count:
        order = np.argsort(weights, kind="stable")
        subtrees, weights = subtrees[order], weights[order]
        merge_count = int(np.searchsorted(weights, weights[0] + weights[1], "right")) & -2
        tree[subtrees[:merge_count]] = 2 * remaining_node_count - 1 - np.arange(merge_count)
        subtrees = np.concatenate(
            [subtrees[merge_count:], word_count + remaining_node_count - 1 - np.arange(merge_count // 2)]
        )
        weights = np.concatenate([weights[merge_count:], weights[:merge_count:2] + weights[1:merge_count:2]])
        remaining_node_count -= merge_count // 2
    return tree


def extend_tree(pretrained_tree: np.ndarray, pretrained_rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Join a pretrained tree and a tree of the new words under a new root.

    Args:
        pretrained_tree: The existing tree.
        pretrained_rows: The new row of each of its words.
        weights: The weight of every word, by new row.

    Returns:
        The tree. Pretrained nodes keep their order and meaning. They follow the new root, if there are new words.
    """
    word_count, pretrained_count = len(weights), len(pretrained_rows)
    new_rows = np.setdiff1d(np.arange(word_count), pretrained_rows)
    tree = np.full(2 * word_count - 1, -1, np.int32)
    if not len(new_rows):
        tree[pretrained_rows], tree[word_count:] = (
            pretrained_tree[:pretrained_count],
            pretrained_tree[pretrained_count:],
        )
        return tree
    for branch, (subtree, rows, first_node) in enumerate(
        [(pretrained_tree, pretrained_rows, 1), (build_huffman_tree(weights[new_rows]), new_rows, pretrained_count)]
    ):
        indices = np.concatenate([rows, word_count + first_node + np.arange(len(rows) - 1)])
        tree[indices] = np.where(subtree < 0, branch, subtree + 2 * first_node)
    return tree


def validate_tree(tree: np.ndarray, word_count: int) -> None:
    """Raise ValueError unless `tree` has `word_count` leaves, uses each step once, and has no cycle."""
    has_each_step = tree.dtype == np.int32 and np.array_equal(np.sort(tree), np.arange(-1, 2 * word_count - 2))
    if not has_each_step or (tree[word_count:] >> 1 >= np.arange(word_count - 1)).any():
        raise ValueError(f"it is not a tree of {word_count:,} words")


class TreePaths(NamedTuple):
    """Each word's steps, from the root down."""

    starts: np.ndarray  # int64 [words + 1]
    steps: np.ndarray  # int32

    @classmethod
    def from_tree(cls, tree: np.ndarray) -> TreePaths:
        """Return the path of every word in `tree`."""
        word_count = (len(tree) + 1) // 2
        levels, words, steps = [], np.arange(word_count, dtype=np.int32), tree[:word_count]
        lengths = np.zeros(word_count, np.int64)
        while len(words):
            levels.append((words, steps))
            lengths[words] += 1
            parent_steps = tree[word_count + (steps >> 1)]
            words, steps = words[parent_steps >= 0], parent_steps[parent_steps >= 0]
        paths = cls(np.concatenate([[0], np.cumsum(lengths)]), np.empty(lengths.sum(), np.int32))
        for height, (words, steps) in enumerate(levels, 1):
            paths.steps[paths.starts[1:][words] - height] = steps
        return paths

    def sum_by_node(self, word_values: np.ndarray) -> np.ndarray:
        """Return, for each node, the sum of `word_values` over the words below it."""
        return np.bincount(self.steps >> 1, word_values.repeat(np.diff(self.starts)))

    def compute_log_probabilities(self, node_scores: np.ndarray) -> np.ndarray:
        """Return each word's log probability, where `node_scores` are the log odds of branch 1."""
        opposing_scores = node_scores[self.steps >> 1] * (1 - 2 * (self.steps & 1))
        return -np.add.reduceat(np.logaddexp(0, opposing_scores), self.starts[:-1])
