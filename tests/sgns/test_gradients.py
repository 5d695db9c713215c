"""Compares the engines' updates with independently computed gradients of the objectives."""

import os
import platform
import subprocess
import sys
from dataclasses import replace
from itertools import groupby

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hogwild_w2v.sgns.duplicate_rows import DuplicateRowIndex
from hogwild_w2v.sgns.engine import sample_total_loss
from hogwild_w2v.sgns.engine_registry import get_engine_class
from tests.support.gradients import RATE, TOLERANCE, build_first_plan, compute_update, create_random_model
from tests.support.helpers import ENGINES, MODEL_VARIANTS, open_training_setup, parametrize_model_variants

# One tile, with repeated words and a line end.
LINES = [list("abcabdeafg"), list("gbhaac")]


def iterate_reference_pairs(lines, words, window):
    for number, line in enumerate(lines):
        for i, center in enumerate(line):
            for j, context in enumerate(line):
                if 0 < abs(i - j) <= window:
                    yield (number, i), words.index(center), words.index(context), (window + 1 - abs(i - j)) / window


def compute_log_sigmoid(x):
    return -np.logaddexp(0, -x)


def compute_numerical_gradient(compute_objective, weights):
    gradient = np.zeros_like(weights)
    for cell in np.ndindex(weights.shape):
        perturbation = np.zeros_like(weights)
        perturbation[cell] = 1e-5
        gradient[cell] = (compute_objective(weights + perturbation) - compute_objective(weights - perturbation)) / 2e-5
    return gradient


def compute_tree_log_probability(tree, scores, word):
    size, total, step = len(scores) + 1, 0, tree[word]
    while step >= 0:
        node, branch = divmod(step, 2)
        total, step = total + compute_log_sigmoid(scores[node] if branch else -scores[node]), tree[size + node]
    return total


@parametrize_model_variants
@pytest.mark.parametrize(
    "lines", [LINES, [list("abcdefghijklmnop"), *map(list, "qrstuvwxyz")]], ids=["repeats", "deep"]
)
def test_update_is_the_gradient_by_finite_differences(model, lines):
    plan, _, setup, words = build_first_plan(lines, window=3, **model)
    size, matrices = len(words), create_random_model(len(words), 3, setup=setup)
    # A second objective starts from the first one's update, so the error grows with the rate.
    rate, pairs = RATE / 5 / len(setup.recipes), list(iterate_reference_pairs(lines, words, 3))

    def compute_log_likelihood(h, w_out, target, noise):
        scores = w_out @ h
        if model["objective"] == "softmax":
            return scores[target] - np.logaddexp.reduce(scores)
        total, objectives = 0, model["objective"].split("+")
        if "hierarchical" in objectives:
            total += compute_tree_log_probability(setup.tree, scores[: size - 1], target)
        if "sgns" in objectives:
            word_scores = scores[-size:]
            total += compute_log_sigmoid(word_scores[target]) + 5 * compute_log_sigmoid(-word_scores[noise]).mean()
        return total

    plan = replace(plan, noise=plan.noise[:1].repeat(plan.tile_count, axis=0))
    if plan.windows is not None:
        assert set(plan.windows.ravel()) == {1, 2, 3}
        plan.windows[:] = 2

    def compute_objective(weights, by_count=False):
        w_in, w_out, total = weights[:size], weights[size:], 0
        for _, center_pairs in groupby(pairs, key=lambda pair: pair[0]):
            _, centers, contexts, expected_weights = map(list, zip(*center_pairs, strict=True))
            if model["architecture"] == "cbow":
                window_words = [
                    word for word, weight in zip(contexts, expected_weights, strict=True) if weight > 0.5
                ]  # a window of 2
                multiplier = len(window_words) if by_count else 1
                total += multiplier * compute_log_likelihood(
                    w_in[window_words].mean(axis=0), w_out, centers[0], plan.noise[0]
                )
            else:
                total += np.dot(
                    expected_weights,
                    [compute_log_likelihood(w_in[centers[0]], w_out, o, plan.noise[0]) for o in contexts],
                )
        return total

    weights = matrices.weights[:, :3].astype(float)
    expected = compute_numerical_gradient(compute_objective, weights)
    actual = compute_update(model["engine"], matrices, list(setup.recipes), plan, rate) / rate
    # In CBOW each word of a mean gets the mean's whole gradient, which is its own times the number of words.
    expected[:size] = compute_numerical_gradient(lambda weights: compute_objective(weights, by_count=True), weights)[
        :size
    ]
    # Later tiles and float32's own rounding add a little to the tolerance.
    np.testing.assert_allclose(actual, expected, atol=3 * TOLERANCE[model["engine"]] * np.abs(expected).max())
    engines = [get_engine_class(model["engine"])(matrices, recipe) for recipe in setup.recipes]
    reported, _ = sample_total_loss(engines, plan)
    assert reported == pytest.approx(-compute_objective(weights), rel=1e-5)


@pytest.mark.parametrize("engine", ENGINES)
def test_expected_update_is_that_of_pair_by_pair_sgns(engine):
    with open_training_setup(LINES, window=3, neg=4, engine=engine) as (setup, vocabulary):
        plan, recipe, size = setup.planner.build_plan(0), setup.planner.recipe, len(vocabulary.words)
    model, noise = create_random_model(size, 6), vocabulary.counts**0.75 / (vocabulary.counts**0.75).sum()
    expected = np.zeros((2 * size, 6))
    for _, center, context, weight in iterate_reference_pairs(LINES, vocabulary.words, 3):
        for output, label, multiplier in [(context, 1, 1), *((word, 0, 4 * noise[word]) for word in range(size))]:
            g = weight * multiplier * (label - np.exp(compute_log_sigmoid(model.w_in[center] @ model.w_out[output])))
            expected[center] += g * model.w_out[output]
            expected[size + output] += g * model.w_in[center]
    # The update is linear in the noise words, so this sum over them is its exact expectation.
    mean = sum(
        noise[word] * compute_update(engine, model, recipe, replace(plan, noise=np.full_like(plan.noise, word)))
        for word in range(size)
    )
    np.testing.assert_allclose(mean / RATE, expected, atol=TOLERANCE[engine] * np.abs(expected).max())


@pytest.mark.parametrize("kind", [kind for kind in MODEL_VARIANTS if kind.id.startswith("numba")])
@given(
    lengths=st.lists(st.integers(2, 60), min_size=1, max_size=6),
    size=st.integers(2, 90),
    dim=st.sampled_from([1, 7, 16, 33, 48, 70, 100, 130]),
    window=st.integers(1, 40),
    shape=st.sampled_from(["weighted", "fixed", "line"]),
    neg=st.integers(1, 30),
    rate=st.sampled_from([0.001, 0.25]),
    tiles=st.integers(1, 4),
)
def test_engines_agree_at_equal_step_size(kind, lengths, size, dim, window, shape, neg, rate, tiles):
    lines = [np.random.default_rng(length).integers(size, size=length).tolist() for length in lengths]
    plan, _, setup, words = build_first_plan([*lines, [0, 1]], window=window, window_shape=shape, neg=neg, **kind)
    recipes = [replace(recipe, step_tiles=tiles, noise_tiles=tiles) for recipe in setup.recipes]
    plan = replace(plan, noise=plan.noise[::tiles].repeat(tiles, axis=0)[: plan.tile_count])
    model = create_random_model(len(words), dim, max_learning_rate=0.02, setup=setup)
    model.ceilings[::3] = 0.0005
    # On the kernel's 16-bit grid: its rounding error is absolute, and would dominate an update whose terms cancel.
    model.weights[:] = np.round(model.weights * 0.3 * 2048) / 2048
    # Each step starts from the last one's rounding errors, and a high rate magnifies them.
    numpy, numba = (compute_update(engine, model, recipes, plan, rate) for engine in ENGINES)
    # Later steps, and CBOW's means, are off the grid. With very few words, each row sums the errors of all tokens.
    rounding_error = 5e-6 + (2 * rate if len(words) > 4 else 1) / 2048
    tolerance = (5 + 40 * rate) * TOLERANCE["numba"] * np.abs(numpy).max() + rounding_error
    np.testing.assert_allclose(numba, numpy, atol=tolerance)


@pytest.mark.parametrize("kind", [kind for kind in MODEL_VARIANTS if kind.id.startswith("numba")])
def test_specialized_kernel_matches_generic_kernel(kind):
    plan, recipe, setup, words = build_first_plan(np.random.default_rng(0).integers(90, size=(4, 200)), **kind)
    model = create_random_model(len(words), 100, setup=setup)
    generic, specialized = (
        compute_update("numba", model, [replace(part, specialize_kernel=specialize) for part in setup.recipes], plan)
        for specialize in (False, True)
    )
    np.testing.assert_allclose(specialized, generic, atol=TOLERANCE["numba"] * np.abs(generic).max())
    kernels = {
        get_engine_class("numba")(model, replace(recipe, specialize_kernel=specialize)).step_address
        for specialize in (False, True)
    }
    assert len(kernels) == 2


@pytest.mark.slow
def test_a_very_wide_window_is_not_rounded_away():
    plan, recipe, _, words = build_first_plan(np.arange(2000)[None] % 500, window_shape="line", engine="numba")
    numpy, numba = (
        compute_update(engine, create_random_model(len(words), 8), recipe, plan, 1e-5) for engine in ENGINES
    )
    np.testing.assert_allclose(numba, numpy, atol=TOLERANCE["numba"] * np.abs(numpy).max())


def test_private_rows_are_trained_apart_and_then_merged():
    plan, recipe, _, _ = build_first_plan(np.random.default_rng(0).integers(30, size=(4, 200)), engine="numba")
    model, rates = create_random_model(30, 20), np.full(plan.tile_count, RATE, np.float32)
    before, shared = model.weights.copy(), compute_update("numba", model, recipe, plan)
    engine = get_engine_class("numba")(model, replace(recipe, private_row_count=7))
    engine.train(plan, rates)
    np.testing.assert_allclose((model.weights - before)[:, :20], shared, atol=2e-5)
    assert (engine.private_copy != engine.merge_base).any()  # The last changes were made to the copies.


def test_kernel_rejects_wrong_dtype():
    plan, recipe, _, words = build_first_plan(LINES, engine="numba")
    with pytest.raises(TypeError, match="negative_samples"):
        compute_update(
            "numba", create_random_model(len(words), 5), recipe, replace(plan, noise=plan.noise.astype(np.int64))
        )


def sum_deltas_by_row(model, recipe, plan):
    """Return the deltas and gradient norms that the NumPy engine computes over `plan` with frozen weights."""
    engine, totals = get_engine_class("numpy")(model, recipe), np.zeros((len(model.weights), model.dim + 1))
    engine.apply_deltas = lambda rows, deltas, norms, _: np.add.at(totals, rows, np.c_[deltas[:, : model.dim], norms])
    engine.train(plan, np.ones(plan.tile_count, np.float32))
    return totals


@given(
    lengths=st.lists(st.integers(2, 200), min_size=1, max_size=5),
    window=st.integers(1, 12) | st.integers(13, 60),
    noise_tiles=st.sampled_from([1, 2, 4]),
    step_tiles=st.integers(2, 50),
    architecture=st.sampled_from(["skipgram", "cbow"]),
)
def test_a_long_step_is_the_sum_of_its_tiles(lengths, window, noise_tiles, step_tiles, architecture):
    lines = [(np.random.default_rng(length).zipf(1.5, length) % 50).tolist() for length in lengths]
    with open_training_setup(lines, window=window, architecture=architecture) as (setup, vocabulary):
        recipe = replace(setup.planner.recipe, noise_tiles=noise_tiles)
        whole = replace(setup.planner.sharding, segments_per_shard=setup.planner.sharding.segment_count)
        plan = replace(setup.planner, recipe=recipe, sharding=whole).build_plan(0)
    model = create_random_model(len(vocabulary.words), 8)
    per_tile, per_step = (
        sum_deltas_by_row(model, replace(recipe, step_tiles=tiles), plan) for tiles in (1, step_tiles)
    )
    np.testing.assert_allclose(per_step, per_tile, rtol=1e-4, atol=1e-5 * np.abs(per_tile).max())


@given(count=st.integers(1, 1000), skew=st.sampled_from([1.01, 1.5, 9]), spacing=st.sampled_from([1, 2**24]))
def test_duplicate_rows_are_summed(count, skew, spacing):
    random = np.random.default_rng(0)
    rows, deltas = random.zipf(skew, count) % 100, random.normal(size=(count + 1, 16)).astype(np.float32)
    expected = np.zeros((100, 16))
    np.add.at(expected, rows, deltas[:count])
    repeats = DuplicateRowIndex(rows * spacing, 100 * spacing)
    assert sorted(repeats.unique_rows) == sorted(set(rows * spacing))
    expected = expected[repeats.unique_rows // spacing]
    np.testing.assert_allclose(repeats.sum_scalars(deltas[:, 0]), expected[:, 0], atol=1e-4)
    np.testing.assert_allclose(repeats.sum_vectors(deltas, np.empty_like(deltas)), expected, atol=1e-4)


@pytest.mark.slow
@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="platform: x86 instruction sets")
@pytest.mark.parametrize("cpu, features, register", [("haswell", "+avx,+avx2,+fma", 8), ("generic", "", 4)])
def test_kernel_is_right_with_narrower_vectors(cpu, features, register):
    script = (
        f"from hogwild_w2v.sgns.kernel.simd import LANE_COUNT; assert LANE_COUNT == {register}, LANE_COUNT\n"
        "import pytest\n"
        f"raise SystemExit(pytest.main(['-q', {__file__!r}, '-k', 'agree and (gram-sgns] or cbow-hier)']))"
    )
    environment = {**os.environ, "NUMBA_CPU_NAME": cpu, "NUMBA_CPU_FEATURES": features}
    result = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)
    assert result.returncode == 0 and "2 passed" in result.stdout, result.stdout + result.stderr
