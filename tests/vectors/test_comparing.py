"""Alignment and comparison of models, and all-pairs neighbour search."""

import csv
import json
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hogwild_w2v import Embeddings, HogwildError, load, train
from hogwild_w2v.vectors import search, top_k

WORDS = [f"w{number}" for number in range(300)]
MATRIX = np.random.default_rng(0).normal(size=(300, 8))


def rotate_matrix(matrix, seed=1):
    return matrix @ np.linalg.qr(np.random.default_rng(seed).normal(size=[matrix.shape[1]] * 2))[0]


@given(st.integers(0, 1000), st.integers(20, 300))
def test_aligning_undoes_a_rotation_even_for_words_that_are_not_shared(seed, common_count):
    other = Embeddings(WORDS[:common_count][::-1], MATRIX[:common_count][::-1])
    np.testing.assert_allclose(Embeddings(WORDS, rotate_matrix(MATRIX, seed)).align_to(other).w_in, MATRIX, atol=1e-4)


def test_align_to_rotates_all_matrices_and_the_result_can_be_saved(tmp_path):
    run = train("demo", tokens=20_000, dim=8, epochs=1, subwords="3-4", workers=1, engine="numpy", out=tmp_path / "run")
    run.align_to(Embeddings(run.words, rotate_matrix(run.w_in))).save(tmp_path / "aligned")
    (aligned := load(tmp_path / "aligned")).verify()
    np.testing.assert_allclose(aligned[["king", "kingly"]], rotate_matrix(run[["king", "kingly"]]), atol=1e-4)
    np.testing.assert_allclose(aligned.w_out, rotate_matrix(run.w_out), atol=1e-4)


def test_align_to_rejects_incompatible_models():
    for other, cause in ((Embeddings(WORDS, MATRIX[:, :4]), "dim"), (Embeddings("ab", MATRIX[:2]), "in common")):
        with pytest.raises(HogwildError, match=cause):
            Embeddings(WORDS, MATRIX).align_to(other)


def test_compare_finds_the_word_that_moved(cli, tmp_path):
    first, changed = Embeddings(WORDS, MATRIX), rotate_matrix(MATRIX)
    assert first.compare(Embeddings(WORDS, np.hstack([changed, changed])))["overlap"] == pytest.approx(1, abs=1e-3)
    changed[17] *= -1
    first.export(tmp_path / "a.bin")
    Embeddings(WORDS, changed).export(tmp_path / "b.bin")
    result = json.loads(cli("compare", "a.bin", "b.bin", "--json").stdout)
    assert (result["moved"][0]["word"], result["moved"][0]["overlap"]) == ("w17", 0)
    assert 0.98 < result["overlap"] < 1 and result["moved"][1]["cosine"] > 0.99
    assert "w17" in cli("compare", "a.bin", "b.bin", "--show", 1).stdout


def test_evaluate_puts_several_runs_in_one_table(cli, demo_run, tmp_path):
    run = load(demo_run)
    (shuffled := Embeddings(run.words, run.w_in[::-1])).export(tmp_path / "shuffled.bin")
    lines = cli("evaluate", demo_run, "shuffled.bin").stdout.splitlines()
    for line, vectors in zip(lines[-2:], (run, shuffled), strict=True):
        assert f" {vectors.evaluate('demo')['accuracy']:.1%} " in line


@settings(max_examples=20)
@given(st.integers(1, 700), st.sampled_from([1, 11, 200, 1000]), st.booleans())
def test_nearest_is_a_stable_sort_of_all_cosines(size, count, is_itself):
    # Rows of no, one or four entries of 1 or -1 have exact cosines, and many equal ones.
    rng = np.random.default_rng(size)
    is_nonzero = rng.permuted(np.arange(12) < rng.choice([0, 1, 4, 4], (size, 1)), axis=1)
    matrix = (is_nonzero * rng.choice([-1, 1], is_nonzero.shape)).astype(np.float32)
    cosines = search.normalize_rows(matrix) @ search.normalize_rows(matrix).T
    expected = np.argsort(-cosines, axis=1, kind="stable")[:, :count]
    with patch.object(top_k, "_SCORES_PER_TILE", 1 << 13):
        rows, actual_cosines = search.find_nearest_neighbors(matrix if is_itself else matrix.copy(), matrix, count)
    assert (rows == expected).all() and (actual_cosines == np.take_along_axis(cosines, expected, axis=1)).all()


def test_neighbours_command_writes_every_ranking(cli, tmp_path):
    (vectors := Embeddings(WORDS, MATRIX)).export(tmp_path / "a.bin")
    cli("neighbours", "a.bin", "--out", "all.csv", "-n", 3)
    rows = csv.DictReader((tmp_path / "all.csv").read_text("utf-8").splitlines())
    expected = [(word, other) for word in WORDS for other, _ in vectors.most_similar(word, topn=3)]
    assert [(row["word"], row["neighbour"]) for row in rows] == expected


def test_csv_output_escapes_formulas(cli, tmp_path):
    Embeddings(["=1+1", "@x"], MATRIX[:2]).export(tmp_path / "a.bin")
    cli("neighbours", "a.bin", "--out", "all.csv")
    rows = csv.DictReader((tmp_path / "all.csv").read_text("utf-8").splitlines())
    assert [(row["word"], row["neighbour"]) for row in rows] == [("'=1+1", "'@x"), ("'@x", "'=1+1")]
