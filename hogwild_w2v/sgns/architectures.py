"""The NumPy input layers: they compute each center's hidden vector H, and backpropagate its gradient to W_in.

Shapes use T tiles, B centers per tile, C tokens per tile and D dimensions.
"""

import numpy as np

from hogwild_w2v.sgns.tiles import Targets, TileBatch, matmul_overlap_add, overlap_add


class SkipGramInputLayer:
    """Skip-gram: the input is the center word's row, and its targets are the words around it."""

    def get_input_rows(self, tiles: TileBatch) -> np.ndarray:
        """Return the rows of W_in that each of `tiles` uses, as [T, C]."""
        return tiles.centers

    def build_targets(self, tiles: TileBatch) -> Targets:
        """Return the words that each center of `tiles` must predict, with their weights."""
        return Targets(tiles.contexts, tiles.pair_weights, tiles.weight_sums, tiles.noise)

    def compute_hidden(self, tiles: TileBatch, vectors: np.ndarray) -> np.ndarray:
        """Return H [T, B, D] for `tiles`, from the `vectors` of `get_input_rows`."""
        return vectors

    def get_gradient_buffer(self, tiles: TileBatch, deltas: np.ndarray) -> np.ndarray:
        """Return the [T, B, D] array for the gradient of H: a view of the input rows' `deltas`, if possible."""
        return deltas.reshape(-1, tiles.tile_size, deltas.shape[1])

    def backpropagate(
        self, tiles: TileBatch, hidden_deltas: np.ndarray, hidden_norms: np.ndarray, deltas: np.ndarray
    ) -> np.ndarray:
        """Propagate the gradient of H to the input rows.

        Args:
            tiles: The step's tiles.
            hidden_deltas: The gradient of H, times the learning rate.
            hidden_norms: The L1 norm of each center's score gradients.
            deltas: The output: one row for each entry of the flattened input rows.

        Returns:
            The gradient L1 norm of each row of `deltas`.
        """
        return hidden_norms.ravel()


class CbowInputLayer(SkipGramInputLayer):
    """CBOW: the input is the mean of the rows around a center, and its target is the center word."""

    def get_input_rows(self, tiles: TileBatch) -> np.ndarray:
        return tiles.contexts

    def build_targets(self, tiles: TileBatch) -> Targets:
        has_context = np.sign(tiles.weight_sums)
        weight = np.eye(tiles.tile_size, dtype=np.float32) * has_context[:, None]
        return Targets(tiles.centers, weight, has_context, tiles.noise)

    def compute_hidden(self, tiles: TileBatch, vectors: np.ndarray) -> np.ndarray:
        """H = A.T @ V / counts, where A [T, C, B] is 1 for each word in a center's window."""
        return (tiles.pair_weights * (1 / np.maximum(tiles.weight_sums, 1))[:, None]).transpose(0, 2, 1) @ vectors

    def get_gradient_buffer(self, tiles: TileBatch, deltas: np.ndarray) -> np.ndarray:
        return np.empty((*tiles.centers.shape, deltas.shape[1]), np.float32)

    def backpropagate(
        self, tiles: TileBatch, hidden_deltas: np.ndarray, hidden_norms: np.ndarray, deltas: np.ndarray
    ) -> np.ndarray:
        """Write A @ `hidden_deltas` to `deltas`. As in word2vec, it is not divided by the context count."""
        matmul_overlap_add(tiles.pair_weights, hidden_deltas, deltas)
        gradient_norms, tile_norms = (
            np.zeros(len(deltas), np.float32),
            tiles.pair_weights @ hidden_norms.reshape(-1, tiles.tile_size, 1),
        )
        overlap_add(gradient_norms, tile_norms[..., 0], tiles.tile_size)
        return gradient_norms


INPUT_LAYERS = {"skipgram": SkipGramInputLayer, "cbow": CbowInputLayer}
