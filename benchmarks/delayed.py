"""Simulation of many workers on one core, by delaying every update."""

from collections import deque
from collections.abc import Iterator
from typing import Any

import numpy as np

from hogwild_w2v import Embeddings
from hogwild_w2v.config.schema import make_config
from hogwild_w2v.progress import ignore_progress
from hogwild_w2v.readers.corpus_loader import open_corpus
from hogwild_w2v.readers.registry import select_reader
from hogwild_w2v.sgns.model import Model
from hogwild_w2v.sgns.numpy_engine import NumpyEngine
from hogwild_w2v.sgns.rates import compute_scheduled_rate
from hogwild_w2v.sgns.tiles import TileBatch, TileViews
from hogwild_w2v.sgns.training_setup import PretrainedState, TrainingSetup, build_training_setup
from hogwild_w2v.training import resolution
from hogwild_w2v.training.initializers import RandomInitializer


class DelayedEngine(NumpyEngine):
    """Applies each step only after every other worker has computed one, which is the worst-case staleness."""

    def __init__(self, model: Model, setup: TrainingSetup) -> None:
        super().__init__(model, setup.planner.recipe)
        self.workers = setup.worker_count
        self.in_flight: deque[tuple[Any, ...]] = deque()

    def apply_deltas(
        self, rows: np.ndarray, deltas: np.ndarray, gradient_l1_norms: np.ndarray, rate: np.float32
    ) -> None:
        self.in_flight.append((rows, deltas.copy(), gradient_l1_norms, rate))
        if len(self.in_flight) >= self.workers:
            super().apply_deltas(*self.in_flight.popleft())


def train_delayed(data: Any = None, **settings: Any) -> Embeddings:
    """Train on `data` with `settings`, simulating `workers` workers. Return the vectors."""
    reader = select_reader(data)
    config = resolution.resolve_static_settings(make_config(engine="numpy", **settings), reader)
    with open_corpus(config, reader, ignore_progress) as corpus:
        vocabulary = RandomInitializer().build_vocabulary(corpus, config)
        config = resolution.resolve_corpus_settings(config, corpus, vocabulary)
        assert config.epochs and config.lr
        setup = build_training_setup(config, corpus, vocabulary, PretrainedState())
        planner, step = setup.planner, setup.planner.recipe.step_tiles
        weights = np.zeros((len(setup.max_learning_rates), config.dim), np.float32)
        model = Model(weights, setup.max_learning_rates, config.dim, rate_factors=setup.rate_factors)
        model.initialize_weights(config.seed)
        shards = iter(range(planner.sharding.shards_per_epoch * config.epochs))

        def iter_steps() -> Iterator[tuple[TileBatch, float]]:
            for plan in map(planner.build_plan, shards):
                views = TileViews(plan, planner.recipe)
                for first_tile in plan.compute_step_order(step).tolist():
                    yield (
                        views[first_tile : first_tile + step],
                        plan.tokens * min(step, plan.tile_count - first_tile) / plan.tile_count,
                    )

        engine, workers, token_count = (
            DelayedEngine(model, setup),
            deque(iter_steps() for _ in range(setup.worker_count)),
            0.0,
        )
        while workers:
            if next_step := next(worker := workers.popleft(), None):
                rate = compute_scheduled_rate(
                    config.lr, config.min_lr, token_count / (corpus.token_count * config.epochs)
                )
                engine.train_step(next_step[0], np.float32(rate))
                token_count += next_step[1]
                workers.append(worker)
    return Embeddings(vocabulary.words, model.w_in, model.w_out)
