"""Saving, querying and fine-tuning the result of `train`."""

import json
import shutil

import numpy as np
import pytest

from hogwild_w2v import Embeddings, HogwildError, load, train
from hogwild_w2v.config.requested_settings import load_config
from hogwild_w2v.storage.run_reader import read_metrics

PROSE = ["The King rules Paris, the capital.", '"The Queen" rules Berlin; however, the king sleeps.'] * 20


@pytest.fixture(scope="module")
def prose_model():
    return train(PROSE, split="prose", dim=8, window_shape="line")


def test_saved_result_is_a_complete_run(prose_model, tmp_path):
    prose_model.save(tmp_path)
    loaded = load(tmp_path)
    loaded.verify()
    assert loaded.words == prose_model.words and (loaded.counts == prose_model.counts).all()
    assert (loaded.w_in == prose_model.w_in).all() and (loaded.w_out == prose_model.w_out).all()
    assert loaded.tokenize("Paris!") == ["paris"] and load_config(tmp_path / "config.yaml").window_shape == "line"
    assert read_metrics(tmp_path)["tokens"][-1] == prose_model.manifest["training"]["tokens"]
    with pytest.raises(HogwildError, match="overwrite"):
        prose_model.save(tmp_path)
    load(tmp_path, limit=3).save(tmp_path, overwrite=True)
    assert (load(tmp_path).w_in == prose_model.w_in[:3]).all()


def test_external_vectors_can_be_saved(tmp_path):
    Embeddings(np.array([7, 3]), [[0, 0], [1, 2]]).save(tmp_path)
    loaded = load(tmp_path)
    assert (loaded.words, loaded[7].tolist(), loaded.w_out, loaded.counts) == ([7, 3], [0, 0], None, None)


def test_queries_are_split_as_the_corpus_was(prose_model, caplog):
    assert prose_model.analogy("Paris", "King", "Berlin") == prose_model.analogy("paris", "king", "berlin")
    assert (prose_model.get_mean_vector("The King!") == prose_model.get_mean_vector(["the", "king"])).all()
    assert prose_model.n_similarity("King, Queen", "queen king") == pytest.approx(1)
    assert prose_model.most_similar("King Queen") == prose_model.most_similar(["king", "queen"])
    assert prose_model.doesnt_match(["King", "Queen", "Paris", "Yankees"]) in ("King", "Queen", "Paris")
    assert "Yankees" in caplog.text and "Paris" not in caplog.text and "King" not in prose_model


def test_a_vector_may_be_a_list(prose_model):
    assert prose_model.most_similar(prose_model["king"].tolist()) == prose_model.most_similar(prose_model["king"])


@pytest.mark.parametrize(
    "call, expected_message",
    [
        (lambda v: load("x", limit="5"), "limit"),
        (lambda v: load(None), "path"),
        (lambda v: v.most_similar("king", restrict_vocab="5"), "restrict_vocab"),
        (lambda v: v.neighbours(["king"], "5"), "topn"),
        (lambda v: v.most_similar(1.5), "float"),
        (lambda v: v.similarity("king", [None]), "None"),
        (lambda v: v.tokenize(None), "text"),
        (lambda v: v.save(5), "folder"),
    ],
)
def test_error_names_the_invalid_argument(prose_model, call, expected_message):
    with pytest.raises(HogwildError, match=expected_message):
        call(prose_model)


@pytest.mark.parametrize("new_corpus", [['"The Prince" rules, However,'], [["the", "prince", "rules"]]])
def test_init_from_inherits_the_pretrained_settings(prose_model, new_corpus, tmp_path):
    vectors = train(new_corpus * 9, init_from=prose_model, neg=2, out=tmp_path)
    config = load_config(tmp_path / "config.yaml")
    assert (config.split, config.dim, config.window_shape, config.neg) == ("prose", 8, "line", 2)
    assert set(vectors) == {*prose_model, "prince"}


def test_stopwords_are_inherited_without_their_file(tmp_path):
    (stopwords_path := tmp_path / "stop.txt").write_text("the")
    train(PROSE, split="prose", dim=8, stopwords=stopwords_path, out=tmp_path / "run")
    stopwords_path.unlink()
    assert "the" not in train(PROSE, init_from=tmp_path / "run")


def test_init_from_accepts_a_vector_file(demo_run, demo_text, tmp_path):
    (path,) = load(demo_run).export(tmp_path / "v.bin")
    lines = [line.replace("france", "gaul") for line in demo_text.read_text().splitlines()[:10_000]]
    vectors = train(lines, init_from=path)
    assert vectors.evaluate("demo")["accuracy"] > 0.95 and vectors.most_similar("gaul", topn=1)[0][0] == "france"


def test_run_directory_named_text8_is_recorded_by_its_path(prose_model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    prose_model.save("text8")
    train(PROSE, init_from="text8", out="next")
    assert f"init_from: {tmp_path / 'text8'}" in (tmp_path / "next" / "config.yaml").read_text()


def edit_matrix(change):
    return lambda path: np.save(path, change(np.load(path)))


def edit_json(**changes):
    return lambda path: path.write_text(json.dumps(json.loads(path.read_bytes()) | changes))


def fill_rows(value):
    return edit_matrix(lambda m: np.vstack([m[:5], np.full_like(m[5:9], value), m[9:]]))


@pytest.mark.parametrize("stored", ["current", "v1"])
@pytest.mark.parametrize(
    "name, damage",
    [
        ("w_in.npy", fill_rows(np.nan)),
        ("w_in.npy", fill_rows(0)),
        ("w_in.npy", edit_matrix(lambda m: m[:, :4])),
        ("w_in.npy", lambda path: path.write_bytes(path.read_bytes()[:-9])),
        ("w_out.npy", lambda path: path.write_bytes(path.read_bytes().replace(b"(", b"[", 1))),
        ("vocab.json", edit_json(words="abc")),
        ("vocab.json", edit_json(counts=[1])),
        ("vocab.json", edit_json(counts=[])),
        ("manifest.json", edit_json(model=[])),
        ("manifest.json", edit_json(format_version="1")),
    ],
)
def test_a_query_names_the_damaged_file(demo_run, tmp_path, request, stored, name, damage):
    source = demo_run if stored == "current" else request.path.parents[1] / "stored" / "v1" / "finished"
    damage(shutil.copytree(source, tmp_path / "run") / name)
    with pytest.raises(HogwildError, match=name):
        (vectors := load(tmp_path / "run")).most_similar(vectors.words[0])


def test_info_export_and_init_from_detect_a_checksum_mismatch(demo_run, tmp_path, cli):
    edit_matrix(lambda m: m * np.float32(1.001))((run := shutil.copytree(demo_run, tmp_path / "run")) / "w_out.npy")
    assert "w_out.npy" in cli("info", run, fails=True).stderr
    for call in (lambda: load(run).export(tmp_path / "v.bin"), lambda: train("demo", init_from=run)):
        with pytest.raises(HogwildError, match=r"w_out\.npy"):
            call()


def test_damaged_scores_and_metrics_leave_the_vectors_usable(demo_run, tmp_path):
    run = shutil.copytree(demo_run, tmp_path / "run")
    (run / "scores.json").write_text("{")
    (run / "metrics.csv").write_text("")
    assert load(run).most_similar("king") == load(demo_run).most_similar("king")
    with pytest.raises(HogwildError, match=r"metrics\.csv"):
        read_metrics(run)
