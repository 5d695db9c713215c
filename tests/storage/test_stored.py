"""Run directories as each format version wrote them. They are never regenerated: every release must open them."""

import json
import shutil

import numpy as np
import pytest

from hogwild_w2v import Word2Vec, load, resume, train
from hogwild_w2v.config.requested_settings import load_config
from hogwild_w2v.storage import file_names, run_reader
from hogwild_w2v.storage.manifest import FORMAT_VERSION
from tests.support.helpers import compute_neighbor_purity
from tests.support.paths import STORED


def test_current_format_has_a_sample_of_every_file():
    files = {value for name, value in vars(file_names).items() if name.isupper() and isinstance(value, str)}
    files -= {file_names.LOCK, file_names.OLD_MODEL_PREFIX}
    assert {path.name for path in (STORED / f"v{FORMAT_VERSION}").glob("*/*")} >= files


def test_finished_format_1_run_loads():
    vectors = load(run_path := STORED / "v1" / "finished")
    assert (len(vectors), vectors.words[:3], vectors.counts[:3].tolist()) == (36, ["é31", "é15", "é35"], [31, 28, 28])
    assert [*vectors["é31"][:2], *vectors.w_out[-1, -2:]] == pytest.approx(
        [-1.3119885, 0.8264267, -1.2686182, 1.4430757]
    )
    assert vectors.scores[0]["spearman"] == 1 and vectors.manifest["training"]["epochs"] == 20
    assert run_reader.read_metrics(run_path)["tokens"][-1] == 14_400
    assert load_config(run_path / file_names.CONFIG).dim == 8
    assert len(train(["é0 new"] * 5, init_from=run_path, dim=8, workers=1)) == 37


@pytest.mark.parametrize("version", ["v1", "v2", "v3"])
def test_unfinished_run_resumes(tmp_path, version):
    run_path = shutil.copytree(STORED / version / "unfinished", tmp_path / "run")
    created, progress_events = json.loads((run_path / file_names.MANIFEST).read_bytes())["created"], []
    vectors = resume(run_path, progress=progress_events.append)
    assert next(progress.done for progress in progress_events if progress.phase == "training") > 7_200
    assert (vectors.manifest["training"]["tokens"], vectors.manifest["created"]) == (14_400, created)
    assert compute_neighbor_purity(vectors, 9) > 0.95
    assert run_reader.verify_run(run_path).format_version == FORMAT_VERSION


def test_format_1_prose_run_keeps_its_tokenizer(tmp_path):
    run_path = shutil.copytree(STORED / "v1" / "unfinished-prose", tmp_path / "run")
    resume(run_path, corpus=run_path / "text.txt").save(tmp_path / "copy")
    for vectors in (load(run_path), train(["C++ new_york"] * 5, init_from=tmp_path / "copy")):
        assert vectors.tokenize("C++ new_york") == ["c", "new", "york"] and "new_york" not in vectors


def test_finished_format_2_run_loads():
    (vectors := load(run_path := STORED / "v2" / "finished")).verify()
    assert (len(vectors), vectors.words[:3], vectors.counts[:3].tolist()) == (36, ["é31", "é15", "é35"], [31, 28, 28])
    assert vectors.scores[0]["spearman"] == pytest.approx(1)
    assert (
        run_reader.read_metrics(run_path)["tokens"][-1] == 14_400 and load_config(run_path / file_names.CONFIG).dim == 8
    )


def test_format_2_run_keeps_tree_subwords_phrases_and_stopwords():
    (vectors := load(run_path := STORED / "v2" / "finished-tree")).verify()
    assert vectors.tokenize("São Paulo!") == ["são_paulo"] and "parks" not in vectors and vectors["parks"].any()
    assert vectors.context_probabilities("port").sum() == pytest.approx(1)
    fine_tuned = train(
        ["New York: the port, the quay, the park."] * 9, init_from=run_path, phrases=0, engine="numpy", workers=1
    )
    assert set(fine_tuned.words) - set(vectors.words) == {"quay"}


def test_format_2_checkpoint_with_every_array_resumes(tmp_path):
    run_path, progress_events = shutil.copytree(STORED / "v2" / "unfinished-tree", tmp_path / "run"), []
    checkpoint_arrays = dict(np.load(run_path / file_names.CHECKPOINT))
    assert set(checkpoint_arrays) == {
        *("state", "rows", "w_in", "w_out", "tree", "buckets", "own", "anchor", "ngrams", "ceilings", "gains")
    }
    vectors = resume(run_path, corpus=run_path / "text.txt", progress=progress_events.append)
    first_event = next(progress for progress in progress_events if progress.phase == "training")
    assert first_event.total / 2 < first_event.done < first_event.total == vectors.manifest["training"]["tokens"]
    assert np.array_equal(vectors.tree, checkpoint_arrays["tree"]) and np.array_equal(
        vectors.subwords.used_buckets, checkpoint_arrays["buckets"]
    )
    assert {"park", "mall", "new_york"} <= set(load(run_path).words) and "the" not in vectors


@pytest.mark.parametrize("version", ["v2", "v3"])
def test_word2vec_class_loads(version):
    model = Word2Vec.load(STORED / version / "word2vec-class")
    assert (model.comment, model.corpus_count, model.train_count, model.syn1neg.shape) == ("kept", 72, 1, (36, 4))


def assert_same_model(actual, expected):
    assert (actual.words, actual.counts.tolist()) == (expected.words, expected.counts.tolist())
    assert np.array_equal(actual.w_in, expected.w_in) and np.array_equal(actual.w_out, expected.w_out)
    assert actual.tokenize("São Paulo!") == expected.tokenize("São Paulo!") and actual.scores == expected.scores


@pytest.mark.parametrize("sample", ["v1/finished", "v2/finished", "v2/finished-tree", "v2/word2vec-class"])
def test_save_migrates_a_run_in_place(tmp_path, sample):
    run_path = shutil.copytree(STORED / sample, tmp_path / "run")
    load(run_path).save(run_path, overwrite=True)
    manifest = run_reader.verify_run(run_path)
    assert manifest.format_version == FORMAT_VERSION
    assert set(manifest.checksums) == {path.name for path in (STORED / sample).iterdir()} - {file_names.SCORES}
    assert_same_model(load(run_path), load(STORED / sample))


@pytest.mark.parametrize(
    "sample, expected_sample",
    [("finished-tree", "finished-tree"), ("with-pending-run", "finished"), ("mid-commit", "finished")],
)
def test_format_3_holds_the_saved_model(sample, expected_sample):
    assert run_reader.verify_run(STORED / "v3" / sample).format_version == 3
    assert_same_model(load(STORED / "v3" / sample), load(STORED / "v2" / expected_sample))


def test_format_3_holds_both_output_matrices(tmp_path):
    run_path = shutil.copytree(STORED / "v3" / "unfinished-combined", tmp_path / "run")
    for vectors in (load(STORED / "v3" / "finished-combined"), resume(run_path)):
        assert (vectors.w_out.shape, vectors.w_nodes.shape, vectors.tree.shape) == ((36, 8), (35, 8), (71,))
        assert vectors.w_nodes.any(axis=1).all() and compute_neighbor_purity(vectors, 9) > 0.95


def test_format_3_pending_run_resumes(tmp_path):
    run_path = shutil.copytree(STORED / "v3" / "with-pending-run", tmp_path / "run")
    assert np.array_equal(resume(run_path).w_in, load(run_path).w_in)
    assert not (run_path / file_names.PENDING_RUN).exists() and not load(run_path).scores
