"""The NumPy output layers, one per objective: they score the inputs H against the outputs U and compute gradients.

A step has T tiles of B centers, in D dimensions. B is 16, or 8 with negative sampling. G is the gradient of the
objective with respect to the scores, times the learning rate.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from hogwild_w2v.sgns.model import Model, validate_norms
from hogwild_w2v.sgns.plan import TILE, Recipe
from hogwild_w2v.sgns.rates import compute_rate_limit
from hogwild_w2v.sgns.tiles import (
    Targets,
    flatten_windows,
    get_ones_vector,
    matmul_overlap_add,
    overlap_add,
    view_sliding_windows,
)
from hogwild_w2v.sgns.tree import TOP_NODE_COUNT


@dataclass
class OutputLayer(ABC):
    """The outputs of one step."""

    model: Model
    recipe: Recipe
    targets: Targets

    def gather_vectors(self, rows: np.ndarray) -> np.ndarray:
        """Return these `rows` of W_out. Raises `DivergenceError` if they have diverged."""
        first_row = self.model.get_first_output_row(self.recipe.kind.objective)
        validate_norms(vectors := self.model.weights[first_row:][rows])
        return vectors

    @abstractmethod
    def get_output_rows(self) -> np.ndarray:
        """Return the rows of W_out that the step uses, with duplicates."""

    @abstractmethod
    def compute_loss(self, hidden: np.ndarray) -> float:
        """Return the summed weighted loss of `hidden` [T, B, D]. The tiles need not be consecutive."""

    @abstractmethod
    def compute_deltas(
        self,
        hidden: np.ndarray,
        output_vectors: np.ndarray,
        rate: np.float32,
        hidden_deltas: np.ndarray,
        output_deltas: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Compute the gradients of one step, times the learning rate.

        Args:
            hidden: H [T, B, D].
            output_vectors: U, the vectors of `get_output_rows`.
            rate: The learning rate.
            hidden_deltas: Receives the deltas of H.
            output_deltas: Receives the deltas of U.

        Returns:
            The sum of |G| for each row of H, and for each row of U.
        """


@dataclass
class NegativeSamplingLayer(OutputLayer):
    """Negative sampling. The tiles form N groups of M centers, which share K negative samples."""

    def __post_init__(self) -> None:
        recipe, targets = self.recipe, self.targets
        # A step that is cut short, or that starts inside a group, splits the groups evenly.
        self.noise = targets.noise[:: math.gcd(len(targets.noise), recipe.step_tiles, recipe.noise_tiles)]
        # Together the negative samples weigh `negatives` times the targets, as in the textbook objective.
        self.noise_weight = targets.weight_sums * (recipe.negatives / recipe.noise_words)

    def get_output_rows(self) -> np.ndarray:
        return np.concatenate(
            [self.noise, flatten_windows(self.targets.words, self.targets.weight_sums.shape[1])], axis=None
        )

    def compute_loss(self, hidden: np.ndarray) -> float:
        target_scores, noise_scores = (
            self.gather_vectors(words) @ hidden.transpose(0, 2, 1) for words in (self.targets.words, self.targets.noise)
        )
        target_loss, noise_loss = (
            self.targets.pair_weights * _compute_softplus(-target_scores),
            self.noise_weight[:, None] * _compute_softplus(noise_scores),
        )
        return float(target_loss.sum(dtype=np.float64) + noise_loss.sum(dtype=np.float64))

    def compute_deltas(
        self,
        hidden: np.ndarray,
        output_vectors: np.ndarray,
        rate: np.float32,
        hidden_deltas: np.ndarray,
        output_deltas: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray]:
        tile_count, targets, size = self.targets.pair_weights.shape
        grouped_hidden = hidden.reshape(len(self.noise), -1, hidden.shape[2])  # [N, M, D]
        noise_vectors = output_vectors[: self.noise.size].reshape(*self.noise.shape, -1)  # [N, K, D]
        target_vectors = view_sliding_windows(output_vectors[self.noise.size :], tile_count, targets, size)  # [T, C, D]
        noise_deltas, target_deltas = (
            output_deltas[: self.noise.size].reshape(noise_vectors.shape),
            output_deltas[self.noise.size :],
        )

        # G = rate * weight * (label - sigmoid(U @ H.T))
        target_gradient = _compute_score_gradient(
            target_vectors @ hidden.transpose(0, 2, 1), 1, self.targets.pair_weights, rate
        )  # [T, C, B]
        noise_weight = self.noise_weight.reshape(len(noise_vectors), 1, -1)
        noise_gradient = _compute_score_gradient(
            noise_vectors @ grouped_hidden.transpose(0, 2, 1), 0, noise_weight, rate
        )  # [N, K, M]

        # H += G.T @ U
        np.matmul(noise_gradient.transpose(0, 2, 1), noise_vectors, out=hidden_deltas.reshape(grouped_hidden.shape))
        hidden_deltas += np.matmul(
            target_gradient.transpose(0, 2, 1),
            target_vectors,
            out=target_deltas[: tile_count * size].reshape(hidden.shape),
        )

        # U += G @ H
        np.matmul(noise_gradient, grouped_hidden, out=noise_deltas)
        matmul_overlap_add(target_gradient, hidden, target_deltas)

        # G is positive for targets, and negative for negative samples.
        _, noise_words, centers = noise_gradient.shape
        hidden_norms = (get_ones_vector(targets) @ target_gradient).ravel() - (
            get_ones_vector(noise_words) @ noise_gradient
        ).ravel()
        target_norms = np.zeros(len(target_deltas), np.float32)
        overlap_add(
            target_norms, (target_gradient.reshape(-1, size) @ get_ones_vector(size)).reshape(tile_count, targets), size
        )
        return hidden_norms, np.concatenate(
            [-(noise_gradient.reshape(-1, centers) @ get_ones_vector(centers)), target_norms]
        )


@dataclass
class HierarchicalSoftmaxLayer(OutputLayer):
    """Hierarchical softmax. A tile has S rows: the top of the tree once, and the rest of each target's path."""

    def __post_init__(self) -> None:
        assert self.model.tree_paths
        (starts, steps), (words, weight, *_) = self.model.tree_paths, self.targets
        tile_count, width = words.shape
        lengths = ((starts[words + 1] - starts[words]) * (weight @ get_ones_vector(TILE) > 0)).ravel()
        target = np.arange(words.size).repeat(lengths)
        steps = steps[np.arange(len(target)) + (starts[words.ravel()] + lengths - lengths.cumsum())[target]]
        is_top = steps < 2 * TOP_NODE_COUNT

        # Whether each target's path contains each branch of the top nodes.
        branch_mask = np.zeros((tile_count, 2 * TOP_NODE_COUNT, width), np.float32)
        branch_mask[target[is_top] // width, steps[is_top], target[is_top] % width] = 1
        branches = (branch_mask @ weight).reshape(tile_count, TOP_NODE_COUNT, 2, TILE)

        target, steps = target[~is_top], steps[~is_top]
        tile = target // width
        slot = TOP_NODE_COUNT + np.arange(len(tile)) - np.searchsorted(tile, np.arange(tile_count))[tile]
        # [T, S]. Padding slots have weight 0.
        self.nodes = np.zeros((tile_count, slot.max(initial=TOP_NODE_COUNT - 1) + 1), np.intp)
        self.nodes[:, :TOP_NODE_COUNT] = np.minimum(np.arange(TOP_NODE_COUNT), self.model.vocabulary_size - 2)
        self.nodes[tile, slot] = steps >> 1
        self.weight = np.zeros((*self.nodes.shape, TILE), np.float32)  # [T, S, 16]: both branches
        self.weight[:, :TOP_NODE_COUNT], self.weight[tile, slot] = (
            branches.sum(axis=2),
            weight.reshape(-1, TILE)[target],
        )
        labels = np.zeros((*self.nodes.shape, 1), np.float32)
        labels[tile, slot, 0] = steps & 1
        self.positive_weight = self.weight * labels  # branch 1 only
        self.positive_weight[:, :TOP_NODE_COUNT] = branches[:, :, 1]

    def get_output_rows(self) -> np.ndarray:
        return self.nodes.ravel()

    def compute_loss(self, hidden: np.ndarray) -> float:
        scores = self.gather_vectors(self.nodes) @ hidden.transpose(0, 2, 1)
        return float((self.weight * _compute_softplus(scores) - self.positive_weight * scores).sum(dtype=np.float64))

    def compute_deltas(
        self,
        hidden: np.ndarray,
        output_vectors: np.ndarray,
        rate: np.float32,
        hidden_deltas: np.ndarray,
        output_deltas: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray]:
        output_vectors = output_vectors.reshape(*self.nodes.shape, -1)
        gradient = _compute_score_gradient(output_vectors @ hidden.transpose(0, 2, 1), 0, self.weight, rate)
        gradient += rate * self.positive_weight
        np.matmul(gradient.transpose(0, 2, 1), output_vectors, out=hidden_deltas)
        np.matmul(gradient, hidden, out=output_deltas.reshape(output_vectors.shape))
        np.abs(gradient, out=gradient)
        return get_ones_vector(gradient.shape[1]) @ gradient, gradient.reshape(-1, TILE) @ get_ones_vector(TILE)


class SoftmaxLayer(OutputLayer):
    """The exact softmax, P(o | h) = exp(u_o . h) / sum over w of exp(u_w . h), over all W words."""

    def get_output_rows(self) -> np.ndarray:
        """Return no rows: the step uses all of W_out, so `compute_deltas` updates it in place."""
        return np.zeros(0, np.intp)

    def _count_observed_targets(self) -> np.ndarray:
        """[T x 16, W]: the weight with which each word is a target of each center."""
        targets, size = self.targets, self.model.vocabulary_size
        centers = np.arange(targets.weight_sums.size).reshape(-1, 1, TILE)
        cells = centers * size + targets.words[:, :, None]
        counts = np.bincount(cells.ravel(), targets.pair_weights.ravel(), centers.size * size)
        return counts.reshape(centers.size, -1).astype(np.float32)

    def compute_loss(self, hidden: np.ndarray) -> float:
        scores = hidden.reshape(-1, hidden.shape[2]) @ self.gather_vectors(np.arange(self.model.vocabulary_size)).T
        return -float((self._count_observed_targets() * _compute_log_softmax(scores)).sum(dtype=np.float64))

    def compute_deltas(
        self,
        hidden: np.ndarray,
        output_vectors: np.ndarray,
        rate: np.float32,
        hidden_deltas: np.ndarray,
        output_deltas: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray]:
        hidden, output_vectors = hidden.reshape(-1, hidden.shape[2]), self.model.weights[self.model.vocabulary_size :]
        gradient = self._count_observed_targets() - self.targets.weight_sums.reshape(-1, 1) * np.exp(
            _compute_log_softmax(hidden @ output_vectors.T)
        )
        np.matmul(rate * gradient, output_vectors, out=hidden_deltas.reshape(hidden.shape))
        rate_limits = np.minimum(
            compute_rate_limit(np.abs(gradient).sum(axis=0)), self.model.ceilings[self.model.vocabulary_size :]
        )
        row_rates = rate * self.model.get_rate_factors()[self.model.vocabulary_size :]
        output_vectors += np.minimum(rate_limits, row_rates)[:, None] * (gradient.T @ hidden)
        return rate * np.abs(gradient).sum(axis=1), np.zeros(0, np.float32)


OUTPUT_LAYERS: dict[str, type[OutputLayer]] = {
    "sgns": NegativeSamplingLayer,
    "hierarchical": HierarchicalSoftmaxLayer,
    "softmax": SoftmaxLayer,
}


def _compute_log_softmax(scores: np.ndarray) -> np.ndarray:
    shifted = scores - scores.max(axis=-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))


def _compute_softplus(x: np.ndarray) -> np.ndarray:
    """-log sigmoid(-x), without overflow."""
    return np.maximum(x, 0) + np.log(1 + np.exp(-np.abs(x)))  # `log1p` is far slower


def _compute_score_gradient(scores: np.ndarray, label: int, weight: np.ndarray, rate: np.float32) -> np.ndarray:
    """rate * weight * (label - sigmoid(scores)), in place. 1 - sigmoid(s) is sigmoid(-s)."""
    if not label:
        np.negative(scores, out=scores)
    with np.errstate(over="ignore"):  # Infinity gives the right answer, 0.
        np.exp(scores, out=scores)
    scores += 1
    return np.divide(weight * (rate if label else -rate), scores, out=scores)
