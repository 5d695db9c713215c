"""The objective sgns+hierarchical outside the engines: its two output matrices in storage, fine-tuning and classes."""

import numpy as np
import pytest

from hogwild_w2v import HogwildError, Word2Vec, load, train
from tests.support.helpers import compute_neighbor_purity, generate_community_walks

COMBINED = "sgns+hierarchical"
LINES = generate_community_walks(200, 20).astype(str).tolist()
SETTINGS = {"dim": 8, "engine": "numpy", "workers": 1, "subsample": 0, "min_count": 1}


@pytest.fixture(scope="module")
def run_path(tmp_path_factory):
    train(LINES, objective=COMBINED, epochs=3, out=(path := tmp_path_factory.mktemp("combined") / "run"), **SETTINGS)
    return path


def test_save_keeps_both_output_matrices(run_path, tmp_path):
    (vectors := load(run_path)).save(tmp_path / "copy")
    saved = load(tmp_path / "copy")
    assert saved.manifest["training"]["learned"] and saved.manifest["model"]["objective"] == COMBINED
    assert saved.w_out.any(axis=1).all() and saved.w_nodes.any(axis=1).all()
    assert all(np.array_equal(getattr(saved, name), getattr(vectors, name)) for name in ("w_out", "w_nodes", "tree"))
    assert np.array_equal(saved.get_matrix("sum"), vectors.w_in + vectors.w_out)


def test_a_vocabulary_prefix_drops_the_tree(run_path, tmp_path):
    load(run_path, limit=10).save(tmp_path / "copy")
    saved = load(tmp_path / "copy")
    assert saved.tree is None and saved.w_nodes is None and np.array_equal(saved.w_out, load(run_path).w_out[:10])


def test_alignment_preserves_the_node_scores(run_path):
    vectors, other = load(run_path), load(run_path)
    other.w_in = other.w_in[:, ::-1]
    aligned = vectors.align_to(other)
    np.testing.assert_allclose(aligned.w_nodes @ aligned.w_in.T, vectors.w_nodes @ vectors.w_in.T, atol=1e-4)


@pytest.mark.parametrize("objective", ["sgns", "hierarchical", COMBINED])
def test_init_from_reuses_the_outputs_that_the_objective_has(run_path, objective):
    pretrained, settings = load(run_path), SETTINGS | {"epochs": 1, "lr": 1e-7, "min_lr": 0}
    vectors = train([["0", "new"]] * 9, init_from=run_path, objective=objective, **settings)
    if objective != "hierarchical":
        rows = [vectors.get_index(word) for word in pretrained.words]
        np.testing.assert_allclose(vectors.w_out[rows], pretrained.w_out, atol=1e-4)
    if objective != "sgns":
        nodes = vectors.w_nodes if objective == COMBINED else vectors.w_out
        np.testing.assert_allclose(nodes[1:], pretrained.w_nodes, atol=1e-4)  # Row 0 is the new root.


def test_subwords_train_with_both_objectives():
    lines = [[f"node{word}" for word in line] for line in LINES]
    vectors = train(lines, objective=COMBINED, subwords="5-6", epochs=3, **SETTINGS)
    assert vectors["node12x"].any() and vectors.w_nodes.any()
    vectors.words = [word.removeprefix("node") for word in vectors.words]
    assert compute_neighbor_purity(vectors, 9) > 0.9


@pytest.mark.slow
def test_word2vec_class_trains_saves_and_extends_syn1_and_syn1neg(tmp_path):
    model = Word2Vec(LINES, hs=1, vector_size=8, sample=0, workers=1)
    assert model.syn1.shape == model.syn1neg.shape == (36, 8) and model.syn1[:-1].any(axis=1).all()
    model.save(tmp_path / "x.model")
    loaded = Word2Vec.load(tmp_path / "x.model")
    loaded.build_vocab([["new", "newer"]] * 5, update=True)
    assert loaded.syn1.shape == loaded.syn1neg.shape == (38, 8)
    assert np.array_equal(loaded.syn1[1:36], model.syn1[:-1]) and np.array_equal(loaded.syn1neg[:36], model.syn1neg)
    loaded.negative = 0
    with pytest.raises(HogwildError, match="negative has changed"):
        loaded.train(LINES, total_examples=len(LINES), epochs=1)
