"""Array views of a plan, for code that processes many tiles at once."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from hogwild_w2v.sgns.plan import TILE, Plan, Recipe

MAX_STEP_FLOATS = 1 << 20  # so that a step's rows stay in the core's caches
_MAX_FUSED_TILES = 5  # preceding tiles in one product. Wider windows are added tile by tile.


class TileBatch(NamedTuple):
    """T tiles, each of which scores B centers against C surrounding tokens and K negative samples."""

    centers: np.ndarray  # [T, B]: words
    contexts: np.ndarray  # [T, C]: words
    noise: np.ndarray  # [the plan's tiles, K]: words
    pair_weights: np.ndarray  # [T, C, B]: of each pair of a context and a center
    weight_sums: np.ndarray  # [T, B]: each center's context weights

    @property
    def tile_size(self) -> int:
        return self.centers.shape[1]


class Targets(NamedTuple):
    """What the input of each center should predict."""

    words: np.ndarray  # [T, C]
    pair_weights: np.ndarray  # [T, C, B]: of each word for each center
    weight_sums: np.ndarray  # [T, B]: each center's weights
    noise: np.ndarray  # [the plan's tiles, K]: words


def compute_max_step_tiles(recipe: Recipe, width: int) -> int:
    """Return how many tiles of `recipe` fit in `MAX_STEP_FLOATS`, with `width` floats per row."""
    return max(1, MAX_STEP_FLOATS // (recipe.max_rows_per_tile * width))


def view_sliding_windows(array: np.ndarray, tile_count: int, length: int, tile_size: int) -> np.ndarray:
    """Return a view [`tile_count`, `length`, ...] of `array`, with windows that start `tile_size` apart."""
    strides = (tile_size * array.strides[0], *array.strides)
    return np.ndarray((tile_count, length, *array.shape[1:]), array.dtype, array, strides=strides)


def flatten_windows(words: np.ndarray, tile_size: int) -> np.ndarray:
    """Invert `view_sliding_windows`: return each entry of `words`, whose windows are `tile_size` apart, once."""
    return np.concatenate([words[:, :tile_size], words[-1, tile_size:]], axis=None)


def overlap_add(array: np.ndarray, parts: np.ndarray, tile_size: int) -> None:
    """Add each of `parts` to its window of `array`. The windows start `tile_size` apart and may overlap."""
    count, length = parts.shape[:2]
    phase_count = -(-length // tile_size)
    for first in range(min(phase_count, count)):
        view_sliding_windows(array, count, length, tile_size)[first::phase_count] += parts[first::phase_count]


def matmul_overlap_add(factors: np.ndarray, vectors: np.ndarray, array: np.ndarray) -> None:
    """Fill `array` with each tile's `factors` [C, B] @ `vectors` [B, D], summed where windows overlap.

    `factors` must be banded: zero beyond each center's maximum pair distance.
    """
    count, length, tile_size = factors.shape
    overlap, blocks = length - tile_size, array[: count * tile_size].reshape(vectors.shape)
    overlapping_tiles = -(-overlap // tile_size)  # the earlier tiles whose windows reach a tile's block of `array`
    if not 0 < overlapping_tiles <= min(_MAX_FUSED_TILES, count - 1):
        np.matmul(factors[:, :tile_size], vectors, out=blocks)
        if overlap:
            array[count * tile_size :] = 0
            overlap_add(array[tile_size:], factors[:, tile_size:] @ vectors, tile_size)
        return
    # Each block is one product, with its own tile's centers and the `overlap` before them.
    fused_factors, centers = (
        np.zeros((count + overlapping_tiles, tile_size, length), np.float32),
        vectors.reshape(count * tile_size, -1),
    )
    for lag in range(overlapping_tiles + 1):
        stop = length - lag * tile_size
        part = factors[:, lag * tile_size :][:, :tile_size, -stop:]
        fused_factors[lag:][:count, : part.shape[1], max(stop - tile_size, 0) : stop] = part
    inner = view_sliding_windows(
        centers[overlapping_tiles * tile_size - overlap :], count - overlapping_tiles, length, tile_size
    )
    np.matmul(fused_factors[overlapping_tiles:count], inner, out=blocks[overlapping_tiles:])
    for block in (*range(overlapping_tiles), *range(count, count + overlapping_tiles)):
        rows, first = array[block * tile_size :][:tile_size], block * tile_size - overlap
        nearby_centers = centers[max(first, 0) : first + length]
        np.matmul(
            fused_factors[block, : len(rows), max(-first, 0) :][:, : len(nearby_centers)], nearby_centers, out=rows
        )


@lru_cache(maxsize=64)
def get_ones_vector(count: int) -> np.ndarray:
    """Return `count` float32 ones. A product with them sums a short axis much faster than `sum`."""
    return np.ones(count, np.float32)


@lru_cache(maxsize=64)
def _get_distance_matrix(reach: int, tile_size: int) -> np.ndarray:
    return np.abs(np.arange(-reach, tile_size + reach)[:, None] - np.arange(tile_size)).astype(np.float32)


@lru_cache(maxsize=64)
def _get_band_weights(recipe: Recipe, reach: int, tile_size: int) -> np.ndarray:
    """[C, B]: the weights of a tile's pairs inside one line."""
    return recipe.compute_pair_weights(_get_distance_matrix(reach, tile_size))


class TileViews:
    """Slices `plan` into `TileBatch` objects. Each tile of a contiguous slice is split into `subtile_count` tiles."""

    def __init__(self, plan: Plan, recipe: Recipe, subtile_count: int = 1) -> None:
        self.recipe, self.subtile_count, self.tile_size, self.noise = (
            recipe,
            subtile_count,
            TILE // subtile_count,
            plan.noise,
        )
        self.windows = None if plan.windows is None else plan.windows.reshape(-1, self.tile_size)
        self.words, self.line_ids = (
            view_sliding_windows(
                array[recipe.margin - recipe.reach :],
                plan.tile_count * subtile_count,
                self.tile_size + 2 * recipe.reach,
                self.tile_size,
            )
            for array in (plan.words, plan.line_ids)
        )
        self.line_lengths = np.diff(plan.line_ids.searchsorted(np.arange(plan.line_ids[-1] + 2, dtype=np.int32)))

    def __getitem__(self, plan_tiles: slice) -> TileBatch:
        start, stop, step = plan_tiles.indices(len(self.noise))
        tiles = slice(start * self.subtile_count, stop * self.subtile_count, step)
        recipe, words, line_ids = self.recipe, self.words[tiles], self.line_ids[tiles]
        centers = slice(recipe.reach, recipe.reach + self.tile_size)
        # Narrow the tiles to their own longest line, regardless of longer lines elsewhere.
        max_line_length = self.line_lengths[line_ids[0, centers.start] : line_ids[-1, centers.stop - 1] + 1].max()
        reach = min(recipe.reach, int(max_line_length) - 1)
        contexts = slice(centers.start - reach, centers.stop + reach)

        band = _get_band_weights(recipe, reach, self.tile_size)
        weight = band[None].repeat(len(line_ids), axis=0)
        multiline_tiles = (line_ids[:, contexts.start] != line_ids[:, contexts.stop - 1]).nonzero()[
            0
        ]  # tiles in which a line ends
        line_ids = line_ids.take(multiline_tiles, axis=0)
        weight[multiline_tiles] = (line_ids[:, contexts, None] == line_ids[:, None, centers]) * band
        if self.windows is not None:
            weight *= _get_distance_matrix(reach, self.tile_size) <= self.windows[tiles, None]
        weight_sums = get_ones_vector(len(band)) @ weight
        return TileBatch(words[:, centers], words[:, contexts], self.noise[plan_tiles], weight, weight_sums)
