"""The per-row learning rate factors, and the settings `optimizer` and `tile_negatives`."""

from dataclasses import replace

import numpy as np
import pytest

from hogwild_w2v.config.schema import make_config
from hogwild_w2v.errors import InputError
from hogwild_w2v.storage.migrations import migrate_settings
from tests.support.gradients import TOLERANCE, build_first_plan, compute_update, create_random_model
from tests.support.helpers import MODEL_VARIANTS

WORD_COUNTS = [4000, 400, 40]
LINES = [np.repeat(np.arange(len(WORD_COUNTS)), WORD_COUNTS).tolist()]


def compute_factors(**settings):
    return build_first_plan(LINES, **settings)[2].rate_factors


@pytest.mark.parametrize("settings", MODEL_VARIANTS)
def test_engines_scale_each_row_update_by_its_factor(settings):
    plan, _, setup, words = build_first_plan([list(range(12))], **settings)  # One tile, so one step.
    model = create_random_model(len(words), 20, setup=setup)
    factors = np.random.default_rng(0).uniform(0.2, 3, len(model.weights)).astype(np.float32)
    plain, scaled = (
        compute_update(settings["engine"], replace(model, rate_factors=rate_factors), setup.recipes[0], plan)
        for rate_factors in (None, factors)
    )
    assert np.abs(plain).max() > 1e-4
    np.testing.assert_allclose(scaled, plain * factors[:, None], atol=TOLERANCE["numba"] * np.abs(scaled).max())


@pytest.mark.parametrize("settings", [{}, {"architecture": "cbow"}, {"objective": "hierarchical"}])
def test_rarer_words_get_higher_rates_unless_optimizer_is_sgd(settings):
    assert (np.diff(compute_factors(**settings)[: len(WORD_COUNTS)]) > 0).all()
    assert (compute_factors(optimizer="sgd", **settings) == 1).all()


def test_epochs_above_five_lower_the_rate_twice_as_fast():
    rare_word_factors = {epochs: compute_factors(epochs=epochs)[2] for epochs in (2, 4, 10, 20)}
    expected_ratio = (rare_word_factors[4] / rare_word_factors[2]) ** 2
    assert rare_word_factors[20] / rare_word_factors[10] == pytest.approx(expected_ratio, rel=1e-5)


def test_stored_settings_without_optimizer_use_sgd():
    assert make_config(**migrate_settings({}, 2)).optimizer == "sgd"
    assert make_config(**migrate_settings({"optimizer": "rowwise"}, 3)).optimizer == "rowwise"


def test_tile_negatives_sets_the_samples_of_each_tile():
    assert build_first_plan(LINES, tile_negatives=24)[0].noise.shape[1] == 24
    with pytest.raises(InputError, match=r"tile.negatives"):
        make_config(tile_negatives=10)
