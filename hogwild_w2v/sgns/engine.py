"""The engine interface, and the loss computation that all engines share."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from hogwild_w2v.config.model_kind import ModelKind
from hogwild_w2v.sgns.architectures import INPUT_LAYERS
from hogwild_w2v.sgns.model import Model, validate_norms
from hogwild_w2v.sgns.objectives import OUTPUT_LAYERS, OutputLayer
from hogwild_w2v.sgns.plan import Plan, Recipe
from hogwild_w2v.sgns.row_sums import RowSumFunction, sum_row_segments
from hogwild_w2v.sgns.tiles import TileBatch, TileViews, compute_max_step_tiles

SAMPLED_TILES = 16
# Objectives alternate this often. Over a whole shard, W_in would drift from the other objective's outputs.
_INTERLEAVED_TILES = 64


class Engine(ABC):
    """Trains `model` in place with the step parameters in `recipe`, which name a single objective."""

    def __init__(self, model: Model, recipe: Recipe) -> None:
        self.model, self.recipe = model, recipe
        self.first_output_row = model.get_first_output_row(recipe.kind.objective)
        self.input_layer = INPUT_LAYERS[recipe.kind.architecture]()

    @staticmethod  # noqa: B027
    def warm_up(kind: ModelKind) -> None:
        """Do the preparation for the model `kind` that does not depend on the corpus."""

    @abstractmethod
    def train(self, plan: Plan, tile_rates: np.ndarray, part_index: int = 0, part_count: int = 1) -> None:
        """Update the model's matrices in place.

        Args:
            plan: The tokens and samples of one shard.
            tile_rates: float32 [tiles]: the scheduled learning rate after that many tiles, before per-row limits.
            part_index: The part of the plan's steps to train.
            part_count: The number of equal parts into which the steps are split.
        """

    def select_steps(
        self, plan: Plan, tile_rates: np.ndarray, part_index: int, part_count: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the first tile and the learning rate of each step to train. The arguments are those of `train`."""
        first_tiles = plan.compute_step_order(self.recipe.step_tiles)
        steps = slice(len(first_tiles) * part_index // part_count, len(first_tiles) * (part_index + 1) // part_count)
        return first_tiles[steps], tile_rates[:: self.recipe.step_tiles][steps].copy()

    @staticmethod
    def get_row_sum_function() -> RowSumFunction:
        """Return this engine's implementation of `sum_row_segments`."""
        return sum_row_segments

    def build_output_layer(self, tiles: TileBatch) -> OutputLayer:
        """Return the objective's output layer for `tiles`."""
        return OUTPUT_LAYERS[self.recipe.kind.objective](self.model, self.recipe, self.input_layer.build_targets(tiles))

    def compute_loss(self, tiles: TileBatch) -> tuple[float, float]:
        """Return the summed loss of `tiles` and their total target weight. Raises `DivergenceError` on divergence."""
        validate_norms(vectors := self.model.weights[self.input_layer.get_input_rows(tiles)])
        output_layer = self.build_output_layer(tiles)
        return output_layer.compute_loss(self.input_layer.compute_hidden(tiles, vectors)), float(
            output_layer.targets.weight_sums.sum()
        )

    def sample_loss(self, plan: Plan) -> tuple[float, float]:
        """Return `compute_loss` for at most `SAMPLED_TILES` evenly spaced tiles of `plan`."""
        max_tile_count = min(SAMPLED_TILES, compute_max_step_tiles(self.recipe, self.model.dim))
        return self.compute_loss(TileViews(plan, self.recipe)[:: -(-plan.tile_count // max_tile_count)])


def train_interleaved(engines: Sequence[Engine], plan: Plan, tile_rates: np.ndarray) -> None:
    """Train all of `plan` at `tile_rates` with each of `engines`, which alternate after every few steps."""
    part_tiles = max(_INTERLEAVED_TILES, *(engine.recipe.step_tiles for engine in engines))
    part_count = -(-plan.tile_count // part_tiles) if len(engines) > 1 else 1
    for part_index in range(part_count):
        for engine in engines:
            engine.train(plan, tile_rates, part_index, part_count)


def sample_total_loss(engines: Sequence[Engine], plan: Plan) -> tuple[float, float]:
    """Return the sum of the sampled losses of `engines` on `plan`, and the target weight to divide it by.

    The engines may sample different tiles, so each loss is rescaled to the first engine's weight.
    """
    (loss, weight), *other_samples = (engine.sample_loss(plan) for engine in engines)
    for other_loss, other_weight in other_samples:
        if not other_weight:
            return 0.0, 0.0
        loss += other_loss * weight / other_weight
    return loss, weight
