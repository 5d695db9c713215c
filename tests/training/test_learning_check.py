"""Detection and reporting of runs that learned nothing."""

import json
import logging

import numpy as np
import pytest

from hogwild_w2v import load, train
from hogwild_w2v.config.schema import make_config
from hogwild_w2v.sgns.training_state import TrainingState
from hogwild_w2v.training.learning_check import find_learning_failure, suggest_remedy
from tests.support.helpers import compute_neighbor_purity, generate_grouped_baskets

SETTINGS = {"engine": "numpy", "workers": 1, "dim": 32}
RANDOM_TEXT = np.random.default_rng(0).zipf(1.2, (100, 400)) % 5000


def make_training_state(losses):
    return TrainingState([], tokens=100, kept=100, metrics=[[0, 0, 1, 0, loss, 0] for loss in losses])


def make_vectors(mean_cosine, row_count=1000):
    vectors = np.random.default_rng(0).normal(0, ((1 - mean_cosine) / 100) ** 0.5, (row_count, 100))
    vectors[:, 0] += mean_cosine**0.5
    return vectors.astype(np.float32)


@pytest.mark.parametrize(
    "settings, measure, flag",
    [
        ({"subsample": 1e-6, "epochs": 5}, "median vector length", "--subsample"),
        ({"lr": 1e-4, "epochs": 1}, "median vector length", "Raise --lr"),
        ({"lr": 1e-4, "epochs": 1, "objective": "hierarchical"}, "median vector length", "Raise --lr"),
        ({"epochs": 5, "subsample": 0}, "mean cosine", "--epochs"),
    ],
)
def test_failure_names_measure_threshold_and_flag(settings, measure, flag, caplog):
    training_metadata = train(RANDOM_TEXT, **SETTINGS, **settings).manifest["training"]
    reason = training_metadata["learning_failure"]
    assert not training_metadata["learned"] and measure in reason and "threshold" in reason
    assert f"Nothing was learned: {reason}" in caplog.text and flag in caplog.text


@pytest.mark.parametrize("model", [{}, {"architecture": "cbow"}, {"objective": "hierarchical"}], ids=str)
def test_good_baskets_pass(model):
    vectors = train(generate_grouped_baskets(3000, items=200), **SETTINGS, **model)
    assert compute_neighbor_purity(vectors, 20) > 0.9
    assert vectors.manifest["training"]["learned"] and not vectors.manifest["training"]["learning_failure"]


@pytest.mark.parametrize("objective", ["sgns", "hierarchical"])
def test_good_hub_graph_passes(objective):
    cliques = [(left, right) for left in range(30) for right in range(left) if left // 10 == right // 10]
    edges = cliques + [(30, leaf) for leaf in range(31, 2000)]
    vectors = train(edges, graph=True, walks=3, walk_length=40, epochs=1, objective=objective, **SETTINGS)
    assert all(vectors.most_similar(node, topn=1)[0][0] // 10 == node // 10 for node in range(30))
    if objective == "sgns":
        assert np.linalg.norm(vectors.get_normed_vectors().mean(axis=0)) ** 2 > 0.8
    assert vectors.manifest["training"]["learned"]


def test_untrained_graph_fails():
    edges = [(node, (node + 1) % 200) for node in range(200)]
    vectors = train(edges, graph=True, walks=1, epochs=1, lr=1e-4, objective="hierarchical", **SETTINGS)
    assert "maximum vector length" in vectors.manifest["training"]["learning_failure"]


@pytest.mark.parametrize("is_random_init", [True, False])
def test_mean_cosine_excludes_rare_words(is_random_init):
    config, state = make_config(), make_training_state([4.16, 2.4])
    assert "above the threshold of 0.7" in find_learning_failure(config, state, make_vectors(0.75), is_random_init)
    w_in = np.concatenate([make_vectors(0.4, 10_000), make_vectors(0.99, 30_000)])
    assert find_learning_failure(config, state, w_in, is_random_init) is None


def test_loss_is_compared_with_the_context_free_baseline():
    config, w_in = make_config(graph=True, neg=10, lr=1), make_vectors(0.1)
    assert find_learning_failure(config, make_training_state([7.62, 3.3]), w_in, True) is None
    state = make_training_state([7.62, 5.12])
    assert "loss is 5.12, above the threshold of 3.69" in find_learning_failure(config, state, w_in, True)
    assert "Lower --lr" in suggest_remedy(config, state)


def test_load_info_and_queries_repeat_the_failure(tmp_path, cli, caplog):
    run_directory = tmp_path / "run"
    vectors = train(RANDOM_TEXT, out=run_directory, lr=1e-4, epochs=1, **SETTINGS)
    expected = f"Nothing was learned in {run_directory}: {vectors.manifest['training']['learning_failure']}."
    caplog.clear()
    load(run_directory)
    assert [(record.levelno, record.message) for record in caplog.records] == [(logging.WARNING, expected)]
    for arguments in (["info", run_directory], ["similar", run_directory, 1]):
        result = cli(*arguments, "--json")
        assert result.stderr.count(expected) == 1 and json.loads(result.stdout)

    manifest_path = run_directory / "manifest.json"
    manifest = json.loads(manifest_path.read_text())
    manifest["training"]["learning_failure"] = "\x1b[2J"
    manifest_path.write_text(json.dumps(manifest))
    load(run_directory)
    assert "\\x1b[2J" in caplog.records[-1].message
