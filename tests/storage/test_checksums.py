"""No answer comes from a file that changed after it was written, and `save` writes nothing that `load` refuses."""

import json
import shutil

import numpy as np
import pytest

from hogwild_w2v import HogwildError, Word2Vec, load, resume
from hogwild_w2v.storage import file_names, run_metadata, run_reader
from tests.support.paths import STORED


def copy_sample(sample, tmp_path):
    return shutil.copytree(STORED / sample, tmp_path / "run")


def edit_json(path, edit):
    edit(content := json.loads(path.read_bytes()))
    path.write_text(json.dumps(content))


def overwrite_last_row(path):
    matrix = np.load(path)
    matrix[-1] += 1
    np.save(path, matrix)


@pytest.mark.parametrize("sample, open_run", [("v3/finished-tree", load), ("v3/unfinished", resume)])
def test_reordered_words_are_refused(tmp_path, sample, open_run):
    edit_json(copy_sample(sample, tmp_path) / file_names.VOCABULARY, lambda content: content["words"].reverse())
    with pytest.raises(HogwildError, match=r"vocab\.json is damaged.*checksum"):
        open_run(tmp_path / "run")


@pytest.mark.parametrize("is_deleted", [False, True])
@pytest.mark.parametrize("name", [file_names.CONFIG, file_names.STOPWORDS, file_names.PHRASES, file_names.WORD2VEC])
def test_changed_attachment_is_refused(tmp_path, name, is_deleted):
    path = copy_sample("v3/word2vec-class" if name == file_names.WORD2VEC else "v3/finished-tree", tmp_path) / name
    path.unlink() if is_deleted else path.write_bytes(path.read_bytes() + b"\n")
    with pytest.raises(HogwildError, match=name):
        load(path.parent)


def test_unlisted_attachment_is_ignored(tmp_path):
    shutil.copy(STORED / "v3" / "finished-tree" / file_names.PHRASES, copy_sample("v3/word2vec-class", tmp_path))
    assert not load(tmp_path / "run").run_metadata.phrases.passes


def test_edited_manifest_is_refused(tmp_path):
    path = copy_sample("v3/finished-tree", tmp_path) / file_names.MANIFEST
    edit_json(path, lambda content: None)
    assert load(path.parent).subwords.ngram_lengths == (3, 4), "Whitespace does not matter."
    edit_json(path, lambda content: content["model"]["subwords"].update(shortest=2))
    with pytest.raises(HogwildError, match=r"manifest\.json is damaged"):
        load(path.parent)


def test_changed_metrics_are_left_out(tmp_path, caplog):
    path = copy_sample("v3/finished-tree", tmp_path) / file_names.METRICS
    path.write_bytes(b"".join(path.read_bytes().splitlines(keepends=True)[:-1]))
    for read in (run_reader.read_metrics, run_reader.verify_run):
        with pytest.raises(HogwildError, match=r"metrics\.csv is damaged"):
            read(path.parent)
    load(path.parent).save(tmp_path / "copy")
    assert "metrics.csv is damaged" in caplog.text
    assert file_names.METRICS not in run_reader.verify_run(tmp_path / "copy").checksums


def test_scores_belong_to_one_model(tmp_path, caplog):
    path = copy_sample("v3/with-pending-run", tmp_path) / file_names.SCORES
    shutil.copy(path, other_path := shutil.copytree(STORED / "v3" / "finished-tree", tmp_path / "other"))
    assert load(path.parent).scores and not load(other_path).scores
    edit_json(path, lambda content: content["scores"][0].update(spearman=0.5))
    assert not load(path.parent).scores and "scores.json is damaged" in caplog.text


QUERIES = {
    "attribute": (file_names.W_IN, lambda vectors: vectors.w_in),
    "row": (file_names.W_IN, lambda vectors: vectors[vectors.words[0]]),
    "similarity": (file_names.W_IN, lambda vectors: vectors.similarity(*vectors.words[:2])),
    "most_similar": (file_names.W_IN, lambda vectors: vectors.most_similar(np.ones(vectors.dim), restrict_vocab=2)),
    "embed": (file_names.W_IN, lambda vectors: vectors.embed(["port"])),
    "output attribute": (file_names.W_OUT, lambda vectors: vectors.w_out),
    "context": (file_names.W_OUT, lambda vectors: vectors.context_probabilities("port")),
    "n-gram attribute": (file_names.NGRAMS, lambda vectors: vectors.subwords.matrix),
    "unknown word": (file_names.NGRAMS, lambda vectors: vectors["ports"]),
}


@pytest.mark.parametrize("version", ["v2", "v3"])
@pytest.mark.parametrize("name, query", QUERIES.values(), ids=QUERIES)
def test_no_query_answers_from_a_damaged_matrix(tmp_path, version, name, query):
    overwrite_last_row(copy_sample(f"{version}/finished-tree", tmp_path) / name)
    vectors = load(tmp_path / "run")
    for _ in range(2):
        with pytest.raises(HogwildError, match=f"{name} is damaged"):
            query(vectors)


def test_query_hashes_only_its_matrix_and_only_once(monkeypatch):
    vectors, hashed_shapes, compute_checksum = (
        load(STORED / "v3" / "finished-tree"),
        [],
        run_metadata.compute_array_checksum,
    )
    monkeypatch.setattr(
        run_metadata,
        "compute_array_checksum",
        lambda matrix: hashed_shapes.append(matrix.shape) or compute_checksum(matrix),
    )
    for word in vectors.words:
        vectors.most_similar(word)
    assert hashed_shapes == [vectors.w_in.shape]


INVALID_EDITS = {
    "wv.vectors has shape": lambda model: setattr(model.wv, "vectors", model.wv.vectors[:, :2]),
    "wv.w_out has shape": lambda model: setattr(model.wv, "w_out", model.wv.w_out[1:]),
    "wv.counts has shape": lambda model: setattr(model.wv, "counts", None),
    "is -1, which is negative": lambda model: model.wv.set_vecattr(model.wv.words[0], "count", -1),
    "not all strings or all integers": lambda model: model.wv.words.__setitem__(0, 0.5),
    "window": lambda model: setattr(model, "window", -1),
    "vectors_lockf": lambda model: setattr(model.wv, "vectors_lockf", np.ones((2, 2))),
}


@pytest.mark.parametrize("message", INVALID_EDITS)
def test_save_refuses_an_unloadable_model_before_writing(tmp_path, message):
    run_path = copy_sample("v3/word2vec-class", tmp_path)
    INVALID_EDITS[message](model := Word2Vec.load(run_path))
    expected = {path: path.read_bytes() for path in run_path.iterdir()}
    with pytest.raises(HogwildError, match=f"Nothing was saved.*{message}"):
        model.save(run_path)
    assert {path: path.read_bytes() for path in run_path.iterdir()} == expected


def test_alpha_below_min_alpha_survives_save(tmp_path):
    model = Word2Vec.load(STORED / "v3" / "word2vec-class")
    model.alpha = 5e-5
    model.save(tmp_path)
    assert (Word2Vec.load(tmp_path).alpha, Word2Vec.load(tmp_path).min_alpha) == (5e-5, model.min_alpha)


def test_truncated_vectors_save_without_output_weights(tmp_path):
    wv = Word2Vec.load(STORED / "v3" / "word2vec-class").wv
    wv.vectors = wv.vectors[:, :2]
    wv.save(tmp_path)
    saved = load(tmp_path)
    assert (
        np.array_equal(saved.w_in, wv.vectors)
        and saved.w_out is None
        and saved.run_metadata.parse_settings()["dim"] == "2"
    )


def test_save_refuses_ngrams_of_another_dim(tmp_path):
    vectors = load(STORED / "v3" / "finished-tree")
    vectors.w_in = vectors.w_in[:, :2]
    with pytest.raises(HogwildError, match=r"Nothing was saved.*ngrams\.npy"):
        vectors.save(tmp_path / "run")
    assert not (tmp_path / "run").exists()
