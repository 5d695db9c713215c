"""Evaluation scores compared with gensim's, and the parsing of evaluation sets."""

import hashlib
from dataclasses import replace

import numpy as np
import pytest

from hogwild_w2v import Embeddings, HogwildError
from hogwild_w2v.errors import InputError
from hogwild_w2v.vectors import evaluation_sets
from tests.support.random_vectors import MATRIX, VECTORS, WORDS


@pytest.mark.parametrize("options", [{}, {"restrict_vocab": 250}, {"case_insensitive": False}])
def test_scores_equal_gensims(tmp_path, options, gensim_vectors):
    rng, lines = np.random.default_rng(1), []
    for section in ("family", "gram1"):
        lines.append(f": {section}")
        for a, b, c in rng.choice(WORDS, (150, 3)):
            lines.append(f"{a} {b} {c} {VECTORS.analogy(a, b, c, 2)[rng.integers(2)][0]}")
    (questions := tmp_path / "q.txt").write_text("\n".join([*lines, "w1 w2 w3 unknown"]))
    rows = [
        f"{a}\t{b}\t{rng.integers(5)}"
        for a, b in rng.choice([*WORDS[:300], "unknown"], (200, 2), replace=True)
        if a != b
    ]
    (pairs := tmp_path / "p.tsv").write_text("\n".join(rows))

    result, (accuracy, sections) = (
        VECTORS.evaluate(questions, **options),
        gensim_vectors.evaluate_word_analogies(questions, **options),
    )
    assert 0.1 < result["accuracy"] == pytest.approx(accuracy)
    assert result["syntactic"]["correct"] == len(sections[1]["correct"]) and result["total"] == 301
    result, (pearson, spearman, unknown) = (
        VECTORS.evaluate(pairs, **options),
        gensim_vectors.evaluate_word_pairs(pairs, **options),
    )
    expected = pytest.approx([pearson[0], spearman[0], 1 - unknown / 100], abs=1e-4)
    assert [result["pearson"], result["spearman"], result["coverage"]] == expected


def test_evaluate_word_pairs_returns_correlations_and_the_unknown_percentage(tmp_path):
    vectors = Embeddings(list("abcd"), [[1, 0], [4, 3], [3, 4], [0, 1]])
    (path := tmp_path / "pairs").write_text("a\tb\t3\na\tc\t1\na\td\t2\na\tunknown\t9\n")
    pearson, spearman, unknown_percentage = vectors.evaluate_word_pairs(path)
    assert pearson.statistic == pytest.approx(np.corrcoef([3, 1, 2], [0.8, 0.6, 0])[0, 1], abs=1e-6)
    assert (spearman.statistic, unknown_percentage) == pytest.approx((0.5, 25))


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff# comment\r\nWord 1\tWord 2\tHuman (mean)\r\nw1\tw2\t1.5\r\n\r\nw3\tw4\t2\r\n",
        'Word 1,Word 2,Human (mean),1,2\n"w1", "w2",1.5,9,9\nw3,w4,2,9,9\n,,,,',
        "My ratings\nw1;w2;1,5\nw3;w4;2",
        "w1  w2 1.5\nw3 w4 2",
        ",a,b,score\n0,w1,w2,1.5\n1,w3,w4,2",
        "word1\tword2\tPOS\tSimLex999\tconc\nw1\tw2\tA\t1.5\t9\nw3\tw4\tN\t2\t9",
    ],
)
def test_word_pair_file_variants_are_parsed(tmp_path, text):
    (tmp_path / "pairs").write_bytes(text.encode())
    assert evaluation_sets.load_evaluation_set(tmp_path / "pairs").pairs == [("w1", "w2", 1.5), ("w3", "w4", 2)]


@pytest.mark.parametrize(
    "text, message",
    [
        ("a b 1\nc d\n", "Line 2"),
        ("x,y,z\na,b,n/a\nc,d,1", "Line 2"),
        (": s\na b c d\na b c", "Line 3"),
        ("", "no analogy"),
    ],
)
def test_malformed_evaluation_file_is_rejected(tmp_path, text, message):
    (tmp_path / "set").write_text(text)
    with pytest.raises(HogwildError, match=message):
        VECTORS.evaluate(tmp_path / "set")


def test_accuracy_is_none_at_zero_coverage():
    result = VECTORS.evaluate("demo")
    assert (result["accuracy"], result["coverage"]) == (None, 0)


def test_named_sets_are_downloaded_and_checked(server, monkeypatch):
    (server.directory / "wordsim353.tsv").write_bytes(content := b"w1\tw2\t1\nw3\tw4\t2\n")
    with pytest.raises(HogwildError, match="SHA-256"):
        VECTORS.evaluate("wordsim353")
    download_spec = replace(
        evaluation_sets.NAMED_EVALUATION_SETS["wordsim353"], sha256=hashlib.sha256(content).hexdigest()
    )
    monkeypatch.setitem(evaluation_sets.NAMED_EVALUATION_SETS, "wordsim353", download_spec)
    assert VECTORS.evaluate("wordsim353")["covered"] == 2


@pytest.mark.parametrize("first, second", [("Masse", "Maße"), ("sik", "s\u0131k"), ("fin", "ﬁn")])
def test_folding_case_keeps_different_words_apart(tmp_path, first, second):
    vectors = Embeddings(["x", first, second, "y"], [[1, 0], [1, 0.1], [0, 1], [1, 1]])
    (tmp_path / "pairs").write_text(f"X {first} 3\nX Y 2\nX {second} 1\n", "utf-8")
    assert vectors.evaluate(tmp_path / "pairs")["spearman"] == pytest.approx(1)


def test_folding_case_finds_other_spellings_of_a_word(tmp_path):
    (tmp_path / "pairs").write_text("İstanbul ΟΔΟΣ 1\nCAFE\u0301 MAẞE 2\n", "utf-8")
    assert Embeddings(["istanbul", "οδος", "café", "maße"], MATRIX[:4]).evaluate(tmp_path / "pairs")["coverage"] == 1


@pytest.mark.parametrize("source", [None, 3, b"google", ["google"], np.zeros(3)])
def test_a_source_of_the_wrong_type_is_named(source):
    with pytest.raises(InputError, match="source must be"):
        evaluation_sets.load_evaluation_set(source)


@pytest.mark.parametrize("source", ["a b c d " * 999, "a\0", "~no one/pairs"], ids=["long", "NUL", "home"])
def test_invalid_path_raises_input_error(source):
    with pytest.raises(InputError, match="neither a file"):
        evaluation_sets.load_evaluation_set(source)
