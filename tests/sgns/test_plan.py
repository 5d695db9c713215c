from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hogwild_w2v.corpus.token_stream import TokenStream
from hogwild_w2v.sgns import sampling
from hogwild_w2v.sgns.shards import Sharding
from tests.support.helpers import compute_pair_weights, open_training_setup


def compute_alias_probabilities(table):
    acceptance = table[:, 0] / 2**32
    return (acceptance + np.bincount(table[:, 1], 1 - acceptance, len(table))) / len(table)


@given(st.lists(st.integers(1, 10**6), min_size=1, max_size=60), st.sampled_from([0.75, 0, -0.5, 1]))
def test_alias_table_holds_the_distribution(counts, exponent):
    expected = sampling.compute_noise_probabilities(np.array(counts), exponent)
    np.testing.assert_allclose(compute_alias_probabilities(sampling.build_alias_table(expected)), expected, atol=1e-9)


@pytest.mark.parametrize("exponent, ratio", [(0.75, 8), (0, 1), (-0.5, 1 / 4)])
def test_noise_ratio(exponent, ratio):
    with open_training_setup([["a"] * 16 + ["b"]], noise_exponent=exponent) as (setup, _):
        drawn = np.bincount(setup.planner.tables.sample_negatives(400_000, np.random.SFC64(0)))
    assert drawn[0] / drawn[1] == pytest.approx(ratio, rel=0.02)


def test_the_rarest_of_millions_can_be_drawn():
    expected = sampling.compute_noise_probabilities(np.maximum(10**9 // np.arange(1, 3_000_001) ** 2, 1), 0.75)
    np.testing.assert_allclose(compute_alias_probabilities(sampling.build_alias_table(expected)), expected, rtol=1e-3)


@pytest.mark.parametrize("rule, expected", [("paper", 0.1), ("word2vec", 0.11)])
def test_subsampling_keeps_the_expected_fraction_and_differs_by_epoch(rule, expected):
    line = np.arange(60_000) % 2
    with open_training_setup(line[None], subsample=0.005, subsample_rule=rule) as (setup, _):
        shards = setup.planner.sharding.shards_per_epoch
        epochs = [
            [setup.planner.build_plan(epoch * shards + shard).kept for shard in range(shards)] for epoch in (0, 1)
        ]
    assert setup.kept_fraction == pytest.approx(expected)
    assert sum(epochs[0]) / len(line) == pytest.approx(expected, rel=0.04)
    assert sum(epochs[0]) != sum(epochs[1])


def test_default_threshold_keeps_all_tokens_of_a_small_vocabulary():
    with open_training_setup(np.arange(50_000).reshape(-1, 5) % 1000, subsample=None) as (setup, _):
        assert setup.kept_fraction == 1


def test_windows_close_over_dropped_words():
    assert compute_pair_weights([["a", "rare", "b"], ["a"], ["b"]], window=1, min_count=2) == {
        ("a", "b"): 1,
        ("b", "a"): 1,
    }


@given(st.lists(st.integers(1, 9000), min_size=1, max_size=12), st.integers(0, 3), st.integers(0, 5))
def test_every_token_is_visited_once_per_epoch_with_its_line(lengths, epoch, seed):
    line_starts = np.cumsum([0, *lengths])
    stream = TokenStream(np.arange(line_starts[-1], dtype=np.int32), line_starts)
    sharding, visited = Sharding.from_corpus_size(len(stream.token_ids), len(lengths), 5, 1, seed), []
    for index in range(sharding.shards_per_epoch):
        positions, starts = stream.gather_segments(
            *sharding.compute_segment_bounds(epoch * sharding.shards_per_epoch + index, line_starts)
        )
        for segment in np.split(positions, starts[1:-1]) if len(positions) else []:
            line = np.searchsorted(line_starts, segment[0], "right") - 1
            assert (np.diff(segment) == 1).all() and segment[-1] < line_starts[line + 1]
            assert len(segment) == lengths[line] or lengths[line] > 2048
            visited += segment.tolist()
    assert sorted(visited) == stream.token_ids.tolist()


def test_positions_past_2_to_the_31():
    line_starts = np.array([0, 3 * 2**31, 3 * 2**31 + 10, 2**34])
    sharding = Sharding.from_corpus_size(2**34, 3, 5, 1, 0)
    starts, stops = sharding.compute_segment_bounds(5 * sharding.shards_per_epoch - 1, line_starts)
    assert starts.min() >= 0 and 2**33 < stops.max() <= 2**34
    assert 0 < (stops - starts).min() <= (stops - starts).max() <= 2048


def test_a_shard_spans_a_sorted_corpus():
    with open_training_setup(np.arange(200_000).reshape(-1, 4) // 20_000) as (setup, _):
        assert len(np.unique(setup.planner.build_plan(0).words)) == 10


@pytest.mark.parametrize("epoch", range(3))
def test_the_end_of_a_long_line_is_trained(epoch):
    line = [f"w{position % 7}" for position in range(24_998)] + ["x", "y"]
    assert compute_pair_weights([line], epoch, window=1)["x", "y"] == 1


def test_no_pair_crosses_a_line():
    pairs = compute_pair_weights(np.arange(8000).reshape(-1, 4))
    assert len(pairs) == 2000 * 12
    assert all(center // 4 == context // 4 for center, context in pairs)


@pytest.mark.parametrize("settings", [{"window": 5, "window_shape": "fixed"}, {"window": 1, "window_shape": "line"}])
def test_five_items_give_twenty_pairs(settings):
    assert Counter(compute_pair_weights([list("abcde")], **settings).values()) == {1: 20}


def test_weights_fall_with_distance():
    pairs = compute_pair_weights([list("abcdefg")], window=4)
    assert [pairs["a", other] for other in "bcdefg"] == [1, 0.75, 0.5, 0.25, 0, 0]


def test_samples_do_not_depend_on_workers_or_engine():
    data, plans = np.random.default_rng(0).zipf(1.3, (500, 40)) % 3000, []
    for workers, engine in ((1, "numpy"), (2, "numba"), (7, "numpy")):
        with open_training_setup(data, workers=workers, engine=engine, subsample=1e-3) as (setup, _):
            plans.append(
                [(plan.words.tolist(), plan.noise.tolist()) for plan in map(setup.planner.build_plan, range(30))]
            )
    assert plans[0] == plans[1] == plans[2]


@pytest.mark.parametrize(
    "settings, noise_tiles, step_tiles",
    [({"epochs": 1}, 1, 32), ({"epochs": 50}, 3, 126), ({"epochs": 50, "lr": 0.1}, 1, 128)],
)
def test_only_long_jobs_below_the_rate_limit_share_negative_samples(settings, noise_tiles, step_tiles):
    with open_training_setup(np.arange(100_000).reshape(10, -1) % 10_000, **settings) as (setup, _):
        recipe, noise = setup.planner.recipe, setup.planner.build_plan(0).noise
    assert (recipe.noise_tiles, recipe.step_tiles) == (noise_tiles, step_tiles)
    assert (noise[:noise_tiles] == noise[0]).all() and (noise[noise_tiles] != noise[0]).any()
