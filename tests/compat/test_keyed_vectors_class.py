"""Editing `KeyedVectors`, Word Mover's Distance, and unusual arguments that gensim accepts."""

import copy
import math
from itertools import permutations

import numpy as np
import pytest

from hogwild_w2v import HogwildError, KeyedVectors, Word2Vec

WORDS = list("abcdefgh")
ROWS = np.random.default_rng(1).normal(size=(8, 4)).astype(np.float32)


@pytest.fixture
def wv():
    vectors = KeyedVectors(4)
    vectors.add_vectors(WORDS, ROWS)
    return vectors


def test_add_vector_copies_a_linear_number_of_rows():
    wv, copied_row_count = KeyedVectors(2), 0
    for index in range(1000):
        previous_matrix = wv.vectors
        assert wv.add_vector(f"w{index}", [index, 1]) == index
        copied_row_count += 0 if np.shares_memory(previous_matrix, wv.vectors) else index
    assert copied_row_count < 4000
    assert wv.vectors[:, 0].tolist() == list(range(1000))


def test_add_vector_keeps_an_existing_vector(wv):
    assert wv.add_vector("b", np.ones(4)) == 1
    np.testing.assert_array_equal(wv.vectors, ROWS)


def test_edits_survive_appending_to_a_copy(wv):
    wv.add_vector("i", np.ones(4))
    duplicate = copy.deepcopy(wv)
    duplicate.vectors[0] = 7
    duplicate.add_vector("j", np.ones(4))
    assert (duplicate["a"][0], wv["a"][0], len(wv)) == (7, ROWS[0, 0], 9)


def test_preallocated_rows_are_filled_first(tmp_path):
    wv = KeyedVectors(4, 3)
    assert (wv.index_to_key, wv.key_to_index) == ([None] * 3, {})
    assert wv.add_vector("a", ROWS[0]) == 0
    for save in (wv.save_word2vec_format, wv.save):
        with pytest.raises(HogwildError):
            save(tmp_path / "vectors.txt")
    wv.add_vectors(WORDS, ROWS)
    assert (wv.index_to_key, wv.get_index("h")) == (WORDS, 7)
    np.testing.assert_array_equal(wv.vectors, ROWS)


def test_assigning_keys_vectors_and_norms(wv):
    assembled = KeyedVectors(4)
    assembled.index_to_key, assembled.vectors = WORDS, ROWS.copy()
    assert assembled.most_similar([["a", 2.0]]) == wv.most_similar("a")
    assembled.vectors[1] = 100 * ROWS[0]
    assembled.norms = None
    assert assembled.most_similar("a")[0] == ("b", pytest.approx(1))
    assert (wv.has_index_for(None), wv.get_index(None, -1)) == (False, -1)


def test_sort_by_descending_frequency(wv):
    for count, word in enumerate(WORDS):
        wv.set_vecattr(word, "count", count)
    wv.sort_by_descending_frequency()
    assert (wv.index_to_key, wv.get_vecattr("h", "count")) == (WORDS[::-1], 7)
    np.testing.assert_array_equal(wv[WORDS], ROWS)


@pytest.mark.parametrize("norm", [True, False])
def test_wmdistance_is_the_cheapest_assignment(wv, norm):
    def get_rows(words):
        return np.array([wv.get_vector(word, norm) for word in words])

    costs = (np.linalg.norm(get_rows("aabc") - get_rows(order), axis=1).mean() for order in permutations("ccdd"))
    assert wv.wmdistance([*"aabc", "unknown"], ["c", "d"], norm) == pytest.approx(min(costs))
    assert (wv.wmdistance(["a"], ["a"]), wv.wmdistance(["a"], ["unknown"])) == (0, math.inf)


@pytest.mark.parametrize("convert", [np.array, list])
def test_negative_ids_are_tokens(convert):
    model = Word2Vec()
    model.build_vocab(convert([[-1, -2, 0], [5, -1, 0]]), min_count=1)
    assert (sorted(model.wv.index_to_key), model.min_count) == ([-2, -1, 0, 5], 5)


def test_start_alpha_may_be_below_min_alpha():
    model = Word2Vec(vector_size=4, min_count=1, sample=0, workers=1)
    model.build_vocab([WORDS] * 20)
    model.train([WORDS] * 20, total_examples=20, epochs=1, start_alpha=5e-5)
    assert model.syn1neg.any()
