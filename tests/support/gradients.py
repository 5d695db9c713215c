"""Helpers that run one engine on one plan."""

from dataclasses import replace

import numpy as np

from hogwild_w2v.sgns.engine_registry import get_engine_class
from hogwild_w2v.sgns.model import Model, compute_padded_dim
from tests.support.helpers import open_training_setup

RATE = 0.002
# Relative to the largest gradient entry. On x86 the Numba engine multiplies operands quantized to 16 bits.
TOLERANCE = {"numpy": 3e-4, "numba": 1e-3}


def create_random_model(size, dim, max_learning_rate=np.inf, setup=None):
    rows, paths = (len(setup.max_learning_rates), setup.tree_paths) if setup else (2 * size, None)
    model = Model(
        np.zeros((rows, compute_padded_dim(dim, "numba")), np.float32),
        np.full(rows, max_learning_rate, np.float32),
        dim,
        paths,
    )
    model.weights[:, :dim] = np.random.default_rng(0).normal(0, dim**-0.25, (rows, dim))
    return model


def build_first_plan(lines, **settings):
    with open_training_setup(lines, **settings) as (setup, vocabulary):
        return setup.planner.build_plan(0), setup.planner.recipe, setup, vocabulary.words


def compute_update(engine, model, recipes, plan, rate=RATE):
    """Return the delta of the stacked matrices after `engine` trains `plan` with one recipe, or each of a list."""
    trained = replace(model, weights=model.weights[:, : compute_padded_dim(model.dim, engine)].copy())
    for recipe in recipes if isinstance(recipes, list) else [recipes]:
        get_engine_class(engine)(trained, recipe).train(plan, np.full(plan.tile_count, rate, np.float32))
    assert not trained.weights[:, model.dim :].any()
    return trained.weights[:, : model.dim] - model.weights[:, : model.dim]
