"""The learning rate schedule, and the per-row limits that keep summed updates from diverging.

A row's gradient L1 norm is the sum of |G| over its pairs in one step. Its expected update weight is the pair weight
that all workers together are expected to apply to it during that step. Its learning rate is

min(scheduled rate, MAX_STEP_L1_NORM / gradient L1 norm, 1 / expected update weight)
"""

from dataclasses import replace

import numpy as np

from hogwild_w2v.config.model_kind import ModelKind
from hogwild_w2v.sgns.plan import MAX_KERNEL_TILES, TILE, Plan, Recipe

MAX_STEP_L1_NORM = 0.7
_EARLY_NOISE_ERROR = 0.3  # sigmoid(u . v) for a negative sample: it starts at 0.5, and falls to about 0.1
_FINE_TUNING_BUDGET = 12  # the limit on rate * pretrained pair weight for a pretrained word
_MATURE_ITEM_WEIGHT, _MAX_YOUNG_ITEM_FACTOR = 40_000, 10  # That pair weight is about 100 baskets.
_MIN_STEP_COUNT = 4000  # enough steps for a word that is rate-limited in each
_MAX_SCALED_CENTERS = 1024  # centers


def compute_scheduled_rate[Value: (float, np.ndarray)](lr: float, min_lr: float, progress_fraction: Value) -> Value:
    """Return the learning rate, which falls linearly from `lr` to `min_lr` as `progress_fraction` goes to 1."""
    return lr + (min_lr - lr) * np.minimum(progress_fraction, 1.0)


def compute_rate_limit[Value: (float, np.ndarray)](gradient_l1_norm: Value) -> Value:
    """Return each row's maximum learning rate for one step, given its `gradient_l1_norm`.

    This prevents overshooting on an untrained word, a burst of one token, or a trapped random walk.
    """
    return MAX_STEP_L1_NORM / (gradient_l1_norm + 1e-9)


def compute_mean_context_weight(plan: Plan, recipe: Recipe) -> float:
    """Return the mean summed pair weight of a center in `plan` under `recipe`; at least 1."""
    lengths = np.bincount(plan.line_ids)
    distances = np.arange(1, recipe.reach + 1)
    sizes, line_counts = np.unique(lengths, return_counts=True)
    pair_counts = line_counts @ np.maximum(sizes[:, None] - distances, 0)
    return max(
        2 * float(pair_counts @ replace(recipe, kind=ModelKind()).compute_pair_weights(distances)) / max(plan.kept, 1),
        1.0,
    )


def choose_noise_tile_count(lr: float, context_weight: float, recipe: Recipe) -> int:
    """Choose how many tiles share their negative samples, which saves sampling and memory traffic.

    A sample must stay below its rate limit. Otherwise negative gradients would be weaker than positive ones.

    Args:
        lr: The initial learning rate.
        context_weight: The result of `compute_mean_context_weight`.
        recipe: The step parameters.

    Returns:
        A tile count from 1 to `MAX_KERNEL_TILES`.
    """
    gradient_l1_norm = (
        TILE * get_token_weights(context_weight, recipe)[1] * recipe.negatives / recipe.noise_words * _EARLY_NOISE_ERROR
    )
    return max(1, int(min(compute_rate_limit(gradient_l1_norm) / lr, MAX_KERNEL_TILES)))


def compute_max_learning_rates(
    token_probabilities: np.ndarray,
    output_frequencies: np.ndarray,
    repeats: np.ndarray,
    context_weight: float,
    recipe: Recipe,
    worker_count: int,
) -> np.ndarray:
    """Compute each row's static rate limit. It counts all workers, since none sees the others' gradients.

    Args:
        token_probabilities: Each word's probability among the kept tokens.
        output_frequencies: Each output row's expected uses per target.
        repeats: Each word's mean count in a step that contains it.
        context_weight: The result of `compute_mean_context_weight`.
        recipe: The step parameters.
        worker_count: The number of concurrent workers.

    Returns:
        float32 1 / expected update weight, for the rows of W_in and then of W_out.
    """
    concurrent_centers = np.full(len(output_frequencies), center_count := TILE * recipe.step_tiles * worker_count)
    concurrent_centers[: recipe.private_row_count] += (
        TILE * recipe.private_row_count // 2 * (worker_count - 1)
    )  # not merged yet
    input_weight, output_weight = get_token_weights(context_weight, recipe)
    output_repeats = 1 if recipe.kind.objective == "hierarchical" else repeats
    input_update_weights = input_weight * (
        2 * repeats + center_count * (1 + get_effective_negative_count(recipe)) * token_probabilities
    )
    return (
        1
        / np.concatenate(
            [input_update_weights, output_weight * (2 * output_repeats + concurrent_centers * output_frequencies)]
        )
    ).astype(np.float32)


def get_effective_negative_count(recipe: Recipe) -> int:
    """Return `recipe.negatives`, at most 3: after early training, more negatives each have a smaller gradient."""
    return min(recipe.negatives, 3)


def get_token_weights(context_weight: float, recipe: Recipe) -> tuple[float, float]:
    """Return one kept token's weight on its W_in row and on each W_out row, for `context_weight` and `recipe`."""
    return context_weight, context_weight if recipe.kind.architecture == "skipgram" else 1.0


def compute_fine_tuning_rate_limits(pretrained_weights: np.ndarray, new_weights: np.ndarray, lr: float) -> np.ndarray:
    """Compute rate limits under which a row moves in proportion to the new corpus's fraction of its weight.

    For a rare row, that fraction of `lr` suffices. A frequent row would still converge to the new corpus, so its limit
    also falls with its pretrained weight.

    Args:
        pretrained_weights: Each row's total pair weight in the pretrained model.
        new_weights: Each row's total pair weight in this run.
        lr: The initial learning rate.

    Returns:
        float32 limits; infinite for rows without pretrained weight.
    """
    rate_limits = np.minimum(
        lr * new_weights / np.maximum(pretrained_weights + new_weights, 1e-9),
        _FINE_TUNING_BUDGET / np.maximum(pretrained_weights, 1),
    )
    return np.where(pretrained_weights > 0, rate_limits, np.inf).astype(np.float32)


def compute_refresh_rate_limits(pretrained_weights: np.ndarray, new_weights: np.ndarray, lr: float) -> np.ndarray:
    """Compute the rate limits for adding events to a model of items, whose new events do not change its domain.

    A row moves in proportion to the new events' fraction of its weight. A young item's W_out row started at zero and
    is far from converged after a day, so its limit is higher.

    Args:
        pretrained_weights: The total pair weight in the pretrained model, for the rows of W_in and then of W_out.
        new_weights: Each row's total pair weight in this run.
        lr: The initial learning rate.

    Returns:
        float32 limits; infinite for rows without pretrained weight.
    """
    factors = np.clip(_MATURE_ITEM_WEIGHT / np.maximum(pretrained_weights, 1), 1, _MAX_YOUNG_ITEM_FACTOR)
    factors[: len(factors) // 2] = 1
    rate_limits = factors * lr * new_weights / np.maximum(pretrained_weights + new_weights, 1e-9)
    return np.where(pretrained_weights > 0, rate_limits, np.inf).astype(np.float32)


def compute_max_concurrent_centers(token_probabilities: np.ndarray) -> int:
    """Return how many centers all workers may update at once before the rate limits stall ordinary words.

    The result is half the perplexity of `token_probabilities`, and at least two tiles.
    """
    nonzero_probabilities = token_probabilities[token_probabilities > 0]
    return max(int(np.exp(-nonzero_probabilities @ np.log(nonzero_probabilities)) / 2), 2 * TILE)


def scale_concurrency_limit(concurrent_centers: int, center_count: float) -> int:
    """Return the limit `concurrent_centers`, raised for a long NumPy job of `center_count` centers.

    In NumPy a short step costs as much as a long one, and a long job has enough steps despite the rate limits.
    """
    return max(concurrent_centers, min(int(center_count / _MIN_STEP_COUNT), _MAX_SCALED_CENTERS))
