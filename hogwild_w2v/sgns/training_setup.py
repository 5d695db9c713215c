"""Derives the constants of a training run from its config and corpus statistics."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from hogwild_w2v.config import cluster_policy
from hogwild_w2v.config.limits import MAX_SOFTMAX_WORDS, MAX_WINDOW
from hogwild_w2v.config.model_kind import ModelKind
from hogwild_w2v.config.schema import ResolvedConfig, parse_subword_lengths
from hogwild_w2v.corpus.corpus_store import Corpus
from hogwild_w2v.corpus.vocabulary import DROPPED_ROW, Vocabulary
from hogwild_w2v.errors import InputError, NoTrainingPairsError
from hogwild_w2v.sgns import bursts, optimizer, rates, sampling
from hogwild_w2v.sgns.model import compute_padded_dim
from hogwild_w2v.sgns.plan import TILE, Plan, Planner, Recipe
from hogwild_w2v.sgns.shards import Sharding
from hogwild_w2v.sgns.subword_rounds import NgramIndex
from hogwild_w2v.sgns.tiles import compute_max_step_tiles
from hogwild_w2v.sgns.tree import TreePaths, build_huffman_tree

MAX_PRIVATE_ROWS = 256  # 512 cost a point on analogies
# A shorter job ends while its gradients are large, so long steps and shared negative samples lower its quality.
LONG_JOB_CENTERS = 4_000_000
_SHORT_JOB_BATCH = 512
_SPECIALIZATION_MIN_CENTERS = 12_000_000  # for each worker, at the default cost: about three seconds
_TREE_TILES = 2  # per kernel step. The paths of more tiles would not fit in the L1 cache.
_SHARDS_PER_WORKER = 8  # in a round
_MAX_SEARCHED_SHARDS = 1000  # for a training pair, before raising an error
_DEFAULT_COST = 100 * (2 * 5 + 16)  # dim * outputs per center


@dataclass(frozen=True)
class PretrainedState:
    """The properties of a pretrained model that affect the setup. The defaults mean training from scratch."""

    word_counts: np.ndarray | None = None  # each word's count
    has_output_weights: bool = False  # for the words
    has_node_weights: bool = False  # for the nodes of the tree
    build_tree: Callable[[np.ndarray], np.ndarray] = build_huffman_tree  # from the words' weights
    buckets: np.ndarray | None = None  # the hash buckets that have n-gram rows
    frequencies: np.ndarray | None = None  # replace the corpus counts in subsampling and negative sampling
    has_long_vectors: bool = False  # see `Recipe`


@dataclass(frozen=True)
class TrainingSetup:
    """The constants of one training run."""

    planner: Planner  # It has the last of `recipes`, which is the one that draws any negative samples.
    recipes: tuple[Recipe, ...]  # one per objective. Every plan is trained once with each, in this order.
    max_learning_rates: np.ndarray  # by row of the stacked matrices
    rate_factors: np.ndarray  # by row of the stacked matrices
    tree: np.ndarray | None
    tree_paths: TreePaths | None
    ngram_index: NgramIndex | None
    subword_round_count: int  # after each of which the subwords are merged
    kept_fraction: float  # expected, of all tokens
    worker_count: int  # the maximum number of concurrent workers
    context_weight: float  # the summed pair weights of an average center

    @property
    def vocabulary_size(self) -> int:
        """The number of words."""
        return (len(self.max_learning_rates if self.tree is None else self.tree) + 1) // 2


@dataclass(frozen=True)
class _TokenStatistics:
    """The expected use of each word, which all objectives of a run share."""

    keep_probabilities: np.ndarray
    token_probabilities: np.ndarray  # among the kept tokens
    noise_probabilities: np.ndarray
    center_count: float  # over all epochs
    context_weight: float


class _ObjectiveSetup(NamedTuple):
    """The constants of one objective. Its arrays cover W_in and then its own output rows."""

    recipe: Recipe
    worker_count: int
    max_learning_rates: np.ndarray
    rate_factors: np.ndarray


def build_training_setup(
    config: ResolvedConfig, corpus: Corpus, vocabulary: Vocabulary, pretrained: PretrainedState
) -> TrainingSetup:
    """Derive the sampling tables, step parameters, shard layout and rate limits of a run.

    Args:
        config: The resolved settings.
        corpus: The encoded corpus.
        vocabulary: The words to train.
        pretrained: The properties of the initial model.

    Returns:
        The setup.

    Raises:
        InputError: The vocabulary or window is outside the limits of the configured model.
        NoTrainingPairsError: No line keeps two tokens.
    """
    _validate_vocabulary_size(config, vocabulary_size := len(vocabulary.words))
    counts = vocabulary.corpus_counts
    frequencies = counts if pretrained.frequencies is None else pretrained.frequencies
    keep_probabilities = sampling.compute_keep_probabilities(frequencies, config.subsample, config.subsample_rule)
    kept_counts = counts * keep_probabilities
    token_probabilities = kept_counts / kept_counts.sum()
    noise_probabilities = (
        sampling.compute_noise_probabilities(frequencies, config.noise_exponent)
        if config.model_kind.has_negatives
        else token_probabilities
    )
    keep_thresholds = np.where(
        vocabulary.token_id_to_row == DROPPED_ROW,
        np.uint32(0),
        sampling.compute_thresholds(keep_probabilities)[vocabulary.token_id_to_row],
    )
    tables = sampling.SamplingTables(
        vocabulary.token_id_to_row, keep_thresholds, sampling.build_alias_table(noise_probabilities)
    )
    tree = pretrained.build_tree(np.maximum(kept_counts, 1)) if config.model_kind.has_tree else None
    paths = None if tree is None else TreePaths.from_tree(tree)

    recipes = [
        replace(_build_recipe(config, kind, corpus, paths), has_long_vectors=pretrained.has_long_vectors)
        for kind in config.model_kind.split_objectives()
    ]
    recipe, cost = recipes[-1], sum(_estimate_cost(config, recipe, vocabulary_size) for recipe in recipes)
    ngram_index = _build_ngram_index(config, vocabulary, pretrained)
    round_count = ngram_index.compute_round_count(corpus.token_count * config.epochs) if ngram_index else 0
    # All workers wait for the last shard of a round, so a round needs many.
    machine_count = config.machines or 1
    min_shard_count = -(
        -max(round_count, cluster_policy.compute_min_sync_rounds(machine_count))
        * _SHARDS_PER_WORKER
        * config.workers
        // config.epochs
    )
    sharding = Sharding.from_corpus_size(
        corpus.token_count, corpus.line_count, recipe.reach, cost, config.seed, min_shard_count, machine_count
    )
    planner = Planner(corpus.stream, sharding, tables, recipe)
    context_weight = rates.compute_mean_context_weight(
        _find_plan_with_pairs(planner, config.epochs, kept_counts.sum()), recipe
    )
    statistics = _TokenStatistics(
        keep_probabilities,
        token_probabilities,
        noise_probabilities,
        kept_counts.sum() * config.epochs,
        context_weight,
    )
    objectives = [
        _build_objective_setup(
            config, corpus, vocabulary, pretrained, statistics, recipe, paths if recipe.kind.has_tree else None
        )
        for recipe in recipes
    ]
    max_learning_rates = _stack_row_values([objective.max_learning_rates for objective in objectives], vocabulary_size)
    max_learning_rates[:vocabulary_size] /= len(objectives)  # Each updates W_in, which diverges at the full limit.
    return TrainingSetup(
        replace(planner, recipe=objectives[-1].recipe),
        tuple(objective.recipe for objective in objectives),
        max_learning_rates,
        _stack_row_values([objective.rate_factors for objective in objectives], vocabulary_size),
        tree,
        paths,
        ngram_index,
        round_count,
        float(kept_counts.sum() / corpus.token_count),
        min(objective.worker_count for objective in objectives),
        context_weight,
    )


def _build_objective_setup(
    config: ResolvedConfig,
    corpus: Corpus,
    vocabulary: Vocabulary,
    pretrained: PretrainedState,
    statistics: _TokenStatistics,
    recipe: Recipe,
    paths: TreePaths | None,
) -> _ObjectiveSetup:
    """Choose the step size and the rates for the objective of `recipe`. `paths` is None unless it is a tree."""
    vocabulary_size, machine_count = len(vocabulary.words), config.machines or 1
    counts, keep_probabilities = vocabulary.corpus_counts, statistics.keep_probabilities
    token_probabilities, noise_probabilities = statistics.token_probabilities, statistics.noise_probabilities
    center_count, context_weight = statistics.center_count, statistics.context_weight
    cost = _estimate_cost(config, recipe, vocabulary_size)
    if center_count >= LONG_JOB_CENTERS and recipe.noise_words:
        # Shared negative samples tolerate the raised rate of two machines; with more, analogy accuracy drops.
        rate = config.lr * max(
            1, cluster_policy.compute_rate_multiplier(machine_count) / cluster_policy.compute_rate_multiplier(2)
        )
        recipe = replace(recipe, noise_tiles=rates.choose_noise_tile_count(rate, context_weight, recipe))
    output_frequencies = (
        paths.sum_by_node(token_probabilities)
        if paths
        else token_probabilities + rates.get_effective_negative_count(recipe) * noise_probabilities
    )
    recipe, worker_count = _choose_concurrency(config, recipe, center_count, token_probabilities, output_frequencies)
    recipe = replace(
        recipe,
        specialize_kernel=bool(center_count * cost >= _SPECIALIZATION_MIN_CENTERS * worker_count * machine_count),
    )

    sample = corpus.stream.token_ids[: bursts.compute_sample_size(corpus.token_count, config)]
    span = min(TILE * recipe.step_tiles, bursts.MAX_SPAN_TOKENS)
    repeats = 1 + keep_probabilities * (
        bursts.estimate_mean_repeats(sample, vocabulary.token_id_to_row, vocabulary_size, span) - 1
    )
    max_learning_rates = rates.compute_max_learning_rates(
        token_probabilities, output_frequencies, repeats, context_weight, recipe, worker_count
    )
    if pretrained.word_counts is not None:
        input_weights, output_weights = (
            keep_probabilities * token_weight * config.epochs
            for token_weight in rates.get_token_weights(context_weight, recipe)
        )
        sum_by_output = paths.sum_by_node if paths else np.asarray
        has_outputs = pretrained.has_node_weights if paths else pretrained.has_output_weights
        pretrained_output_weights = sum_by_output(pretrained.word_counts * output_weights) * has_outputs
        pretrained_weights = np.concatenate([pretrained.word_counts * input_weights, pretrained_output_weights])
        new_weights = np.concatenate([counts * input_weights, sum_by_output(counts * output_weights)])
        if paths and has_outputs and not pretrained.word_counts.all():
            pretrained_weights[vocabulary_size] = (
                0  # The root that joins the new words to the earlier tree is itself new.
            )
        is_refresh = config.item is not None and not paths
        compute_limits = rates.compute_refresh_rate_limits if is_refresh else rates.compute_fine_tuning_rate_limits
        max_learning_rates = np.minimum(max_learning_rates, compute_limits(pretrained_weights, new_weights, config.lr))
    rate_factors = optimizer.compute_rate_factors(config, vocabulary.counts * keep_probabilities, paths)
    return _ObjectiveSetup(recipe, worker_count, max_learning_rates, rate_factors)


def _stack_row_values(values_by_objective: list[np.ndarray], vocabulary_size: int) -> np.ndarray:
    """Return the minimum over the objectives for each row of W_in, followed by each one's output rows."""
    input_values = np.minimum.reduce([values[:vocabulary_size] for values in values_by_objective])
    return np.concatenate([input_values, *(values[vocabulary_size:] for values in values_by_objective)])


def _estimate_cost(config: ResolvedConfig, recipe: Recipe, vocabulary_size: int) -> float:
    """Return the work per center of `recipe`, relative to the default model's."""
    output_count = vocabulary_size if config.objective == "softmax" else recipe.max_rows_per_tile - 2 * TILE
    return config.dim * output_count / _DEFAULT_COST


def _build_ngram_index(
    config: ResolvedConfig, vocabulary: Vocabulary, pretrained: PretrainedState
) -> NgramIndex | None:
    if not config.subwords:
        return None
    if not isinstance(vocabulary.words[0], str):
        raise InputError("--subwords are parts of words, but this corpus is of integer ids.")
    counts = vocabulary.corpus_counts
    fine_tuning_counts = (
        None
        if pretrained.word_counts is None or pretrained.buckets is None
        else (counts, counts + pretrained.word_counts)
    )
    return NgramIndex.from_words(
        vocabulary.words, parse_subword_lengths(config.subwords), config.buckets, pretrained.buckets, fine_tuning_counts
    )


def _validate_vocabulary_size(config: ResolvedConfig, vocabulary_size: int) -> None:
    if config.objective == "softmax" and vocabulary_size > MAX_SOFTMAX_WORDS:
        raise InputError(
            f"The exact softmax takes at most {MAX_SOFTMAX_WORDS:,} words, and this vocabulary has "
            f"{vocabulary_size:,}. Use negative sampling (--objective sgns), or --max-vocab."
        )
    if config.model_kind.has_tree and vocabulary_size < 2:
        raise InputError("Hierarchical softmax needs two words, and this vocabulary has one. Lower --min-count.")


def _build_recipe(config: ResolvedConfig, kind: ModelKind, corpus: Corpus, paths: TreePaths | None) -> Recipe:
    reach = corpus.max_line_length - 1
    if config.window_shape != "line":
        reach = min(reach, config.window)
    if reach > MAX_WINDOW:
        raise InputError(
            f"The window would reach {reach:,} tokens, past the limit of {MAX_WINDOW:,}. The longest line has "
            f"{corpus.max_line_length:,}. Use a smaller --window, with --window-shape weighted or fixed."
        )
    taper = config.window if config.window_shape == "weighted" else None
    negatives = {"sgns": config.neg, "hierarchical": 3, "softmax": 1}[kind.objective]  # or their equal in gradient norm
    max_path_length = int(np.diff(paths.starts).max()) if paths and kind.has_tree else 1
    return Recipe(
        reach,
        taper,
        negatives,
        kind=kind,
        max_path_length=max_path_length,
        tile_negatives=config.tile_negatives,
    )


def _find_plan_with_pairs(planner: Planner, epochs: int, kept_count: float) -> Plan:
    # The stream of a corpus that lies on several machines is only a sample.
    planner = replace(planner, sharding=replace(planner.sharding, tokens=len(planner.stream.token_ids)))
    plans = map(planner.build_plan, range(min(planner.sharding.shards_per_epoch * epochs, _MAX_SEARCHED_SHARDS)))
    if not (plan := next((plan for plan in plans if plan.has_pairs), None)):
        raise NoTrainingPairsError(
            f"No line kept two tokens, so there is nothing to learn: {kept_count:,.0f} of "
            f"{planner.sharding.tokens:,} tokens are kept. Lower --min-count, or set --subsample 0."
        )
    return plan


def _choose_concurrency(
    config: ResolvedConfig,
    recipe: Recipe,
    center_count: float,
    token_probabilities: np.ndarray,
    output_frequencies: np.ndarray,
) -> tuple[Recipe, int]:
    """Return `recipe` with the step size and private row count that the vocabulary allows, and the worker count."""
    concurrent_centers, is_long = (
        rates.compute_max_concurrent_centers(token_probabilities),
        center_count >= LONG_JOB_CENTERS,
    )
    worker_count = min(config.workers, concurrent_centers // TILE)
    if config.engine == "numpy":
        concurrent_centers = rates.scale_concurrency_limit(concurrent_centers, center_count / (config.machines or 1))
        batch = config.batch if is_long else min(config.batch, _SHORT_JOB_BATCH)
        max_step_tiles = compute_max_step_tiles(recipe, compute_padded_dim(config.dim, config.engine))
        tiles = min(min(batch, concurrent_centers // worker_count) // TILE, max_step_tiles)
        aligned_tiles = tiles - tiles % recipe.noise_tiles
        return replace(recipe, step_tiles=aligned_tiles or tiles), worker_count
    if is_long:
        tiles = min(
            recipe.noise_tiles if recipe.noise_words else _TREE_TILES, concurrent_centers // (TILE * worker_count)
        )
        recipe = replace(recipe, step_tiles=math.gcd(tiles, recipe.noise_tiles) if recipe.noise_words else tiles)
    max_private_rows = (
        min(MAX_PRIVATE_ROWS, concurrent_centers // (TILE * (worker_count - 1))) if worker_count > 1 else 0
    )
    # A copy pays only if its row is used more often than it is merged.
    return replace(
        recipe,
        private_row_count=int(np.count_nonzero(TILE * max_private_rows * output_frequencies[:max_private_rows] > 2)),
    ), worker_count
