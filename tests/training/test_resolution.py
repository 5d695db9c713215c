"""Resolution of the settings that the user leaves unset."""

import logging

import numpy as np

from hogwild_w2v import train
from hogwild_w2v.config.requested_settings import load_config
from hogwild_w2v.config.schema import make_config
from hogwild_w2v.training import resolution
from tests.support.helpers import compute_neighbor_purity


def generate_grouped_pairs(lines, items=2000, size=20):
    random = np.random.default_rng(0)
    return random.integers(items // size, size=(lines, 1)) * size + random.integers(size, size=(lines, 2))


def test_two_token_lines_are_learned_and_resolved_settings_are_recorded(tmp_path, caplog):
    caplog.set_level(logging.INFO)
    assert compute_neighbor_purity(train(generate_grouped_pairs(20_000), dim=32, out=tmp_path), 20) > 0.97
    recorded = load_config(tmp_path / "config.yaml")
    assert recorded.epochs > 5 and f"epochs {recorded.epochs}, subsample {recorded.subsample:g}" in caplog.text


def test_a_large_corpus_keeps_the_standard_settings():
    counts = (1_450_000 / np.arange(1, 70_001)).astype(int)  # 17M tokens, as in text8
    subsample = resolution.compute_default_subsample(len(counts), 17e6)
    assert (subsample, resolution.compute_default_epochs(counts, subsample, make_config(), 17e6)) == (1e-4, 5)


def test_worker_count_scales_with_the_token_count(monkeypatch):
    monkeypatch.setattr(resolution, "get_available_cpu_count", lambda: 64)
    assert train(["a b c d"] * 9).manifest["training"]["workers"] == 1
    assert resolution.resolve_worker_count(make_config(engine="numba"), 1e10) == 64
    assert resolution.resolve_worker_count(make_config(engine="numba", workers=7), 10) == 7


def test_cbow_trains_a_graph_for_fewer_epochs_than_skipgram():
    counts = np.full(2708, 120)  # 3 walks of 40 from each node of Cora, where 27 epochs overfit CBOW
    configs = [make_config(graph=True, architecture=architecture) for architecture in ("skipgram", "cbow")]
    assert [resolution.compute_default_epochs(counts, 0, config, 40) for config in configs] == [27, 7]
