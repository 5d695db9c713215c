"""The NumPy engine, which vectorizes each step over several tiles."""

import numpy as np

from hogwild_w2v.sgns.duplicate_rows import DuplicateRowIndex
from hogwild_w2v.sgns.engine import Engine
from hogwild_w2v.sgns.model import Model, allocate_aligned_zeros
from hogwild_w2v.sgns.plan import Plan, Recipe
from hogwild_w2v.sgns.rates import compute_rate_limit
from hogwild_w2v.sgns.tiles import TileBatch, TileViews, flatten_windows, view_sliding_windows


class NumpyEngine(Engine):
    def __init__(self, model: Model, recipe: Recipe) -> None:
        super().__init__(model, recipe)
        self.rate_factors = model.get_rate_factors()
        rows, width = recipe.step_tiles * recipe.max_rows_per_tile + 1, model.weights.shape[1]
        self.gathered, self.deltas = (allocate_aligned_zeros(rows * width).reshape(rows, width) for _ in range(2))
        # Half tiles multiply fewer pairs that lie outside the window, but need twice as many products.
        self.subtile_count = 2 if recipe.noise_words and recipe.reach <= 12 and recipe.step_tiles >= 32 else 1

    def train(self, plan: Plan, tile_rates: np.ndarray, part_index: int = 0, part_count: int = 1) -> None:
        views, step_tiles = TileViews(plan, self.recipe, self.subtile_count), self.recipe.step_tiles
        first_tiles, step_rates = self.select_steps(plan, tile_rates, part_index, part_count)
        for first_tile, rate in zip(first_tiles.tolist(), step_rates, strict=True):
            self.train_step(views[first_tile : first_tile + step_tiles], rate)

    def train_step(self, tiles: TileBatch, rate: np.float32) -> None:
        """Train the consecutive `tiles` at the learning `rate`, computing all gradients from the current weights."""
        input_layer, output_layer = self.input_layer, self.build_output_layer(tiles)
        words = input_layer.get_input_rows(tiles)
        rows = np.concatenate(
            [input_rows := flatten_windows(words, tiles.tile_size), output_layer.get_output_rows()], dtype=np.intp
        )
        rows[(input_count := len(input_rows)) :] += self.first_output_row
        gathered = self.model.weights.take(rows, axis=0, out=self.gathered[: len(rows)], mode="clip")
        deltas = self.deltas[: len(rows)]

        hidden = input_layer.compute_hidden(
            tiles, view_sliding_windows(gathered, len(words), words.shape[1], tiles.tile_size)
        )
        hidden_deltas = input_layer.get_gradient_buffer(tiles, deltas[:input_count])
        hidden_norms, output_norms = output_layer.compute_deltas(
            hidden, gathered[input_count:], rate, hidden_deltas, deltas[input_count:]
        )
        input_norms = input_layer.backpropagate(tiles, hidden_deltas, hidden_norms, deltas[:input_count])

        duplicates = DuplicateRowIndex(rows, len(self.model.weights))
        gradient_norms = duplicates.sum_scalars(np.concatenate([input_norms, output_norms])) / rate
        self.apply_deltas(
            duplicates.unique_rows, duplicates.sum_vectors(self.deltas, self.gathered), gradient_norms, rate
        )

    def apply_deltas(self, rows: np.ndarray, deltas: np.ndarray, gradient_norms: np.ndarray, rate: np.float32) -> None:
        """Add deltas to the weights, each rescaled from `rate` to its row's learning rate.

        Args:
            rows: Distinct row indices.
            deltas: Each row's gradient times `rate`. Overwritten.
            gradient_norms: The L1 norm of each row's score gradients.
            rate: The scheduled learning rate.
        """
        rate_limits = np.minimum(compute_rate_limit(gradient_norms), self.model.ceilings.take(rows))
        deltas *= np.minimum(rate_limits / rate, self.rate_factors.take(rows))[:, None]

        # Reload the rows: other workers have written since the gather.
        deltas += self.model.weights.take(rows, axis=0, out=self.deltas[: len(rows)], mode="clip")
        _scatter_rows(self.model.weights, rows, deltas)


def _scatter_rows(matrix: np.ndarray, rows: np.ndarray, values: np.ndarray) -> None:
    """Set matrix[rows] = values, copying whole rows instead of single floats."""
    row_dtype = np.dtype((np.void, matrix.strides[0]))
    matrix.view(row_dtype).put(rows, values.view(row_dtype), mode="clip")
