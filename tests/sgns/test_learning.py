"""One contract that both engines meet, on data with a known answer."""

import math
from collections import Counter

import numpy as np
import pytest

from benchmarks.delayed import train_delayed
from hogwild_w2v import Embeddings, load, train
from hogwild_w2v.corpus import demo_corpus
from hogwild_w2v.storage.run_reader import read_metrics
from tests.support.helpers import (
    ENGINES,
    compute_max_norm,
    compute_neighbor_purity,
    generate_community_walks,
    generate_grouped_baskets,
    open_training_setup,
    parametrize_model_variants,
)
from tests.support.paths import CONFIGS

parametrize_engines = pytest.mark.parametrize("engine", ENGINES)


def compute_accuracy(vectors):
    return vectors.evaluate("demo")["accuracy"]


@parametrize_engines
@pytest.mark.slow
def test_one_and_four_workers_reach_the_same_loss(engine, tmp_path):
    losses = []
    for workers in (1, 4):
        vectors = train("demo", engine=engine, workers=workers, dim=32, epochs=3, out=tmp_path / str(workers))
        summary, metrics = vectors.manifest["training"], read_metrics(tmp_path / str(workers))
        assert compute_accuracy(vectors) > 0.95
        assert (summary["engine"], summary["workers"], summary["tokens"]) == (
            engine,
            workers,
            3 * 6 * demo_corpus.LINE_COUNT,
        )
        if workers == 1:  # Of several, the first to report may have begun after another.
            assert metrics["loss"][0] == pytest.approx(6 * math.log(2), rel=1e-3)
        np.testing.assert_allclose(metrics["rate"], 0.025 - 0.0249 * metrics["tokens"] / summary["tokens"], atol=1e-6)
        losses.append(metrics["loss"][-20:].mean())
    assert losses[1] == pytest.approx(losses[0], rel=0.05)
    assert losses[0] < 2.5


def test_demo_is_not_answered_without_learning(demo_text):
    tokens = np.random.default_rng(0).permutation(demo_text.read_text().split())
    assert compute_accuracy(train(tokens.reshape(-1, 6).tolist(), dim=32, workers=1)) < 0.1


def test_initial_matrices_have_expected_norms():
    vectors = train([list("abcdefgh")], min_count=1, subsample=0, lr=1e-12, min_lr=0, dim=200)
    assert np.linalg.norm(vectors.w_in, axis=1) == pytest.approx(0.23, rel=0.15)
    assert np.abs(vectors.w_out).max() < 1e-10


@pytest.mark.parametrize("workers", [1, 2, 7])
def test_every_token_is_counted_with_any_workers(workers):
    lines = [list(range(3000)), [1, 2], [3, 4, 5], [6, 7]]
    summary = train(lines, min_count=1, subsample=0, workers=workers, epochs=2, dim=8).manifest["training"]
    assert (summary["tokens"], summary["kept_share"], summary["workers"]) == (2 * 3007, 1, workers)


@parametrize_engines
def test_small_vocabulary_reduces_worker_count(engine, caplog):
    lines = np.random.default_rng(0).integers(10, size=(200, 10))
    assert compute_max_norm(train(lines, engine=engine, workers=8, epochs=50, subsample=0)) < 5
    assert "of 8 workers" in caplog.text


@pytest.mark.slow
@pytest.mark.parametrize("kind", [{}, {"architecture": "cbow"}, {"objective": "hierarchical"}], ids=str)
def test_a_long_numpy_job_on_few_words_learns_as_much_in_wide_steps(kind):
    walks, settings = (
        generate_community_walks(10_000, 40),
        {"subsample": 0, "epochs": 5, "dim": 16, "workers": 1} | kind,
    )
    with open_training_setup(walks, **settings) as (setup, _):
        assert setup.planner.recipe.step_tiles > 20
    wide, narrow = (train(walks, engine=engine, **settings) for engine in ENGINES)
    assert compute_neighbor_purity(wide, 9) == 1 and compute_max_norm(wide) < 10
    losses = [vectors.manifest["training"]["final_loss"] for vectors in (wide, narrow)]
    assert losses[0] == pytest.approx(losses[1], rel=0.03)


@parametrize_engines
@pytest.mark.parametrize("walks, length", [(72, 10), pytest.param(5000, 40, marks=pytest.mark.slow)])
def test_small_graph_with_default_settings(engine, walks, length):
    assert compute_neighbor_purity(train(generate_community_walks(walks, length), engine=engine), 9) > 0.95


@parametrize_engines
@pytest.mark.parametrize("order", [list, sorted])
@pytest.mark.slow
def test_baskets_with_default_settings(engine, order):
    assert compute_neighbor_purity(train(order(generate_grouped_baskets()), engine=engine), 20) > 0.97


@parametrize_engines
def test_two_node_components_do_not_inflate_norms(engine):
    walks = generate_community_walks(4000, 40, node_count=2000, community_size=20)
    trapped = 2000 + (np.arange(80)[:, None] % 40 ^ np.arange(40) % 2)
    plain, mixed = (train(data, engine=engine, dim=32, epochs=3) for data in (walks, np.vstack([walks, trapped])))
    assert compute_max_norm(mixed) < 1.5 * compute_max_norm(plain)


@parametrize_engines
@pytest.mark.parametrize(
    "settings",
    [{"window": 30, "neg": 25}, {"lr": 0.25}, {"dim": 1}, {"dim": 7}, {"dim": 300}, {"dim": 1000}, {"window": 10**6}],
    ids=str,
)
@pytest.mark.slow
def test_extreme_settings_converge(engine, settings):
    vectors = train(
        generate_community_walks(500, 40, node_count=200, community_size=20, jump_probability=0.01),
        engine=engine,
        **settings,
    )
    assert compute_max_norm(vectors) < 15
    if vectors.dim == 1:
        assert vectors.manifest["training"]["final_loss"] < 0.75 * 6 * math.log(2)
    else:
        assert compute_neighbor_purity(vectors, 20) > 0.9


@pytest.mark.slow
@parametrize_engines
@pytest.mark.parametrize("burst, subsample", [(2000, 0), (100_000, 0), (100_000, None)])
def test_token_burst_does_not_diverge(engine, burst, subsample, demo_text):
    lines = demo_text.read_text().splitlines()[:15_000]
    lines[7000] += " again" * burst
    vectors = train(lines, engine=engine, dim=32, subsample=subsample)
    assert compute_max_norm(vectors) < 10
    assert compute_accuracy(vectors) > 0.9


@pytest.mark.parametrize("workers", [8, 32])
@pytest.mark.parametrize("nodes, size", [(36, 9), (2000, 20)])
@pytest.mark.slow
def test_delayed_updates_of_many_workers(workers, nodes, size):
    vectors = train_delayed(generate_community_walks(2000, 20, nodes, size), workers=workers, dim=24)
    assert compute_max_norm(vectors) < 10
    assert compute_neighbor_purity(vectors, size) > 0.95


def test_fine_tuning_places_new_word_near_its_synonym(demo_run, demo_text):
    lines = [line.replace("france", "gaul") for line in demo_text.read_text().splitlines()[:8000] if "king" not in line]
    vectors, pretrained = train(lines, init_from=demo_run, dim=32), Counter(demo_text.read_text().split())
    assert dict(zip(vectors.words, vectors.counts, strict=True)) == pretrained + Counter(" ".join(lines).split())
    assert (np.diff(vectors.counts) <= 0).all()
    assert vectors.most_similar("gaul", topn=1)[0][0] == "france"
    assert compute_accuracy(vectors) > 0.95


def test_fine_tuning_on_little_text_preserves_vectors(demo_run, demo_text):
    shuffled_lines = np.random.default_rng(0).permutation(demo_text.read_text().split())[:3000].reshape(-1, 6)
    pretrained, vectors = load(demo_run), train(shuffled_lines.tolist(), init_from=demo_run, dim=32)
    assert np.linalg.norm(vectors[pretrained.words] - pretrained.w_in) < 0.15 * np.linalg.norm(pretrained.w_in)


def test_softmax_approaches_the_context_frequencies():
    vectors = train(config=CONFIGS / "toy-softmax.yaml")
    assert isinstance(vectors, Embeddings) and "the" not in vectors
    text = (CONFIGS / "toy-corpus.txt").read_text().lower().replace(".", "")
    lines = [[word for word in line.split() if word in vectors] for line in text.splitlines()]
    for center in vectors:
        context_counts = Counter(other for line in lines if center in line for other in line if other != center)
        frequencies = [context_counts[word] / context_counts.total() for word in vectors]
        np.testing.assert_allclose(vectors.context_probabilities(center), frequencies, atol=0.02)


def test_sgns_probabilities_approach_the_context_frequencies():
    frequencies = np.array([0.6, 0.3, 0.1])
    lines = np.column_stack([np.full(20_000, 9), np.random.default_rng(0).choice(3, 20_000, p=frequencies)])
    vectors = train(lines, subsample=0, dim=8, workers=1)
    np.testing.assert_allclose(vectors.context_probabilities(9), [0, *frequencies], atol=0.03)


def add_small_settings(model):
    return model | {"dim": 16, "workers": 2}


@parametrize_model_variants
def test_every_model_learns_and_reports_a_falling_loss(model, tmp_path):
    vectors = train(
        generate_community_walks(400, 20, node_count=200, community_size=20), out=tmp_path, **add_small_settings(model)
    )
    loss = read_metrics(tmp_path)["loss"]
    assert compute_neighbor_purity(vectors, 20) > 0.95 and loss[-5:].mean() < 0.8 * loss[0]
    probabilities = load(tmp_path).context_probabilities(0)
    assert probabilities.sum() == pytest.approx(1, abs=1e-4)
    assert probabilities[[vectors.get_index(node) for node in range(20)]].sum() > 0.5


@parametrize_model_variants
@pytest.mark.parametrize("words, burst", [(2, 0), (10, 0), (200, 3000)])
@pytest.mark.slow
def test_every_model_is_stable_on_tiny_and_bursty_vocabularies(model, words, burst):
    lines = [*np.random.default_rng(0).integers(words, size=(200, 10)).tolist(), [0] * burst]
    assert compute_max_norm(train(lines, epochs=10, subsample=0, **add_small_settings(model))) < 10


@parametrize_model_variants
@pytest.mark.slow
def test_every_model_fine_tunes_with_new_words(model):
    walks = generate_community_walks(600, 20, node_count=200, community_size=20)
    pretrained = train(walks[:400], **add_small_settings(model))
    vectors = train(np.where(walks[400:] % 20, walks[400:], 399 - walks[400:]), init_from=pretrained)
    assert vectors.manifest["model"]["architecture"] == model["architecture"]
    assert (
        compute_neighbor_purity(Embeddings([word if word < 200 else 399 - word for word in vectors], vectors.w_in), 20)
        > 0.9
    )
