"""Queries, against gensim on the same vectors."""

import copy
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hogwild_w2v import Embeddings, HogwildError, load
from hogwild_w2v.vectors import search
from tests.support.random_vectors import MATRIX, VECTORS, WORDS


def assert_same_ranking(first, second):
    assert [word for word, _ in first] == [word for word, _ in second]
    np.testing.assert_allclose([score for _, score in first], [score for _, score in second], rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize(
    "method, arguments, options",
    [
        ("most_similar", ["w1"], {}),
        ("most_similar", [["w1", "w2"], ["w3"]], {"topn": 1000}),
        ("most_similar", [], {"negative": "w3", "restrict_vocab": 50}),
        ("most_similar", [[("w1", 0.3), MATRIX[5]], [("w2", -2)]], {}),
        ("most_similar", [MATRIX[7]], {"topn": 3}),
        ("most_similar", ["w1"], {"topn": 0}),
        ("most_similar_cosmul", [["w1", "w2"], ["w3"]], {}),
        ("similar_by_vector", [MATRIX[9]], {}),
        ("similar_by_word", ["w9"], {"restrict_vocab": 5}),
    ],
)
def test_rankings_equal_gensims(method, arguments, options, gensim_vectors):
    assert_same_ranking(*(getattr(vectors, method)(*arguments, **options) for vectors in (VECTORS, gensim_vectors)))


@pytest.mark.parametrize(
    "method, arguments",
    [
        ("similarity", ["w1", "w2"]),
        ("n_similarity", [["w1", "w2"], ["w3", "w4", "w5"]]),
        ("get_mean_vector", [["w1", "unknown", "w2"]]),
        ("get_mean_vector", [["w1", "w2"], [1.0, -3.0], False, True]),
        ("get_vector", ["w1", True]),
        ("get_normed_vectors", []),
        ("__getitem__", [["w4", "W4"]]),
    ],
)
def test_values_equal_gensims(method, arguments, gensim_vectors):
    np.testing.assert_allclose(
        *(getattr(vectors, method)(*arguments) for vectors in (VECTORS, gensim_vectors)), atol=1e-6
    )


def test_analogy_doesnt_match_and_neighbours_equal_gensims(gensim_vectors):
    assert_same_ranking(VECTORS.analogy("w1", "w2", "w3"), gensim_vectors.most_similar(["w2", "w3"], ["w1"]))
    assert VECTORS.doesnt_match([*WORDS[:9], "unknown"]) == gensim_vectors.doesnt_match(WORDS[:9])
    for word, ranking in zip(WORDS, VECTORS.neighbours(WORDS, 4, restrict_vocab=200), strict=True):
        assert_same_ranking(ranking, gensim_vectors.most_similar(word, topn=4, restrict_vocab=200))


@given(st.integers(1, 9000), st.integers(1, 40), st.integers(0, 9))
def test_search_equals_a_full_sort(rows, count, seed):
    matrix = np.random.default_rng(seed).normal(size=(rows, 3)).astype(np.float32)
    cosines = search.normalize_rows(matrix[:3]) @ search.normalize_rows(matrix).T
    expected = -np.sort(-cosines, axis=1)[:, :count]
    np.testing.assert_allclose(search.find_nearest_neighbors(matrix[:3], matrix, count)[1], expected, atol=1e-6)
    assert (cosines[0, search.select_top_k(cosines[0], count)] == expected[0]).all()


def test_an_unknown_word_suggests_spellings(demo_run):
    with pytest.raises(KeyError, match="Did you mean 'king'"):
        load(demo_run).most_similar("Kingg")


def test_an_id_is_never_a_row():
    vectors = Embeddings([2**40, 7, 1], np.eye(3))
    assert vectors[7].tolist() == vectors[np.int32(7)].tolist() == [0, 1, 0]
    assert {word for word, _ in vectors.most_similar(np.array([7, 1]))} == {2**40}
    for query in (lambda: vectors[0], lambda: vectors.most_similar(0), lambda: VECTORS[0]):
        with pytest.raises(KeyError, match="0 is not in the vocabulary"):
            query()


@pytest.mark.parametrize("make_copy", [copy.copy, copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))])
def test_copy_answers_queries_and_has_independent_attributes(demo_run, make_copy):
    original = load(demo_run)
    expected = original.most_similar("king"), original.recommend("king")
    duplicate = make_copy(original)
    assert (duplicate.most_similar("king"), duplicate.recommend("king")) == expected
    duplicate.vectors = 3 * duplicate.w_in[::-1]
    assert duplicate.most_similar("king", topn=None).max() == pytest.approx(1, abs=1e-5)
    assert duplicate.most_similar("king") != expected[0]
    assert (original.most_similar("king"), original.recommend("king")) == expected


def test_a_zero_vector_gives_no_nan():
    vectors = Embeddings(list("abc"), [[0, 0], [1, 0], [1, 1]])
    rankings = [*map(vectors.most_similar, "ab"), vectors.most_similar_cosmul("a"), *vectors.neighbours(list("ab"))]
    assert all(len(ranking) == 2 and np.isfinite([score for _, score in ranking]).all() for ranking in rankings)


def test_predict_output_word_returns_contexts_and_needs_w_out(demo_run):
    assert {word for word, _ in load(demo_run).predict_output_word("france", 2)} == {"french", "seine"}
    with pytest.raises(HogwildError, match="W_out"):
        VECTORS.predict_output_word("w1")
