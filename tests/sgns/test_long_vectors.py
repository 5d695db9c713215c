"""`init_from` with vectors outside the range of the kernel's 16-bit operands."""

import numpy as np
import pytest

from hogwild_w2v import Embeddings, HogwildError, resume, train
from hogwild_w2v.sgns.model import validate_norms
from hogwild_w2v.training.initializers import _exceeds_int16_range
from tests.support.helpers import ENGINES, compute_neighbor_purity, generate_grouped_baskets

BASKETS = generate_grouped_baskets(3000, items=200)


def create_model(norm):
    random = np.random.default_rng(0)
    w_in = random.normal(size=(10, 32)).repeat(20, axis=0) + random.normal(size=(200, 32)) / 2
    return Embeddings(list(range(200)), (w_in * norm / np.linalg.norm(w_in, axis=1, keepdims=True)).astype(np.float32))


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("norm", [76, 99.9])
def test_both_engines_train_from_long_vectors(engine, norm):
    initial = create_model(norm)
    vectors = train(BASKETS, init_from=initial, engine=engine, workers=1, epochs=3)
    assert compute_neighbor_purity(vectors, 20) > 0.95
    assert not np.array_equal(vectors[initial.words], initial.w_in)


def test_resume_selects_the_same_kernel(tmp_path):
    def fail_after_epoch(epoch, vectors):
        raise RuntimeError("stop")

    settings = {"init_from": create_model(90), "engine": "numba", "workers": 1, "epochs": 3}
    with pytest.raises(RuntimeError, match="stop"):
        train(BASKETS, out=tmp_path, on_epoch=fail_after_epoch, **settings)
    assert np.array_equal(resume(tmp_path).w_in, train(BASKETS, **settings).w_in)


@pytest.mark.parametrize(
    "input_value, output_value, dim, expected",
    [(2, 1, 100, False), (3, 0, 100, True), (2, 3, 100, True), (-17, 0, 1, True), (0.1, 17, 1, True)],
)
def test_float32_is_selected_only_outside_the_int16_range(input_value, output_value, dim, expected):
    assert _exceeds_int16_range(np.full((2, dim), input_value), np.full((2, dim), output_value)) == expected


def test_divergence_error_names_only_a_flag_that_both_engines_accept():
    with pytest.raises(HogwildError, match=r"length 1e\+03\. Lower --lr\.$"):
        validate_norms(np.full((1, 1), 1000.0))
