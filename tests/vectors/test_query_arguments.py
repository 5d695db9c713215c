"""Arguments of the wrong shape or type in queries, and weights."""

import numpy as np
import pytest

from hogwild_w2v import Embeddings, HogwildError

MATRIX = np.random.default_rng(0).normal(size=(6, 4)).astype(np.float32)
VECTORS = Embeddings(list("abcdef"), MATRIX, MATRIX[::-1])


@pytest.mark.parametrize(
    ("method", "arguments", "message"),
    [
        ("similarity", (["a", "b"], ["c", "d"]), "w1 .* n_similarity"),
        ("similarity", ("a", ["b"]), "w2"),
        ("relative_cosine_similarity", ("a", ["b", "c"]), "one word"),
        ("distance", (["a"], ["b"]), "A word is"),
        ("context_probabilities", (["a", "b"],), "word must be"),
        ("cosine_similarities", (np.ones(3), MATRIX), r"\(3,\) and \(6, 4\)"),
        ("cosine_similarities", (MATRIX[:4], MATRIX), "shape"),
        ("cosine_similarities", (["a"], MATRIX), "numbers"),
        ("get_mean_vector", (["a", "b"], 2), "weights"),
        ("get_mean_vector", (["a", "b"], [1, np.nan]), "weight of 'b'"),
        ("most_similar", ([("a", "b")],), "weight of 'a'"),
        ("most_similar", ([("a", np.inf)],), "weight of 'a'"),
        ("most_similar", (np.array(1.0),), "ndarray"),
    ],
)
def test_invalid_argument_gets_an_error_that_names_it(method, arguments, message):
    with pytest.raises(HogwildError, match=message):
        getattr(VECTORS, method)(*arguments)


def test_most_similar_uses_the_weights_of_a_mapping():
    expected = VECTORS.most_similar([("a", 100), ("b", 0.001), ("c", -2)])
    assert VECTORS.most_similar({"a": 100, "b": 0.001}, {"c": 2}) == expected != VECTORS.most_similar(["a", "b"], "c")
