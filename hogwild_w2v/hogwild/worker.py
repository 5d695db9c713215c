"""A worker process: it plans the shards that it receives, and trains on them without locks."""

import time
from dataclasses import dataclass, replace
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hogwild_w2v.corpus.token_stream import TokenStream
from hogwild_w2v.hogwild.shared_memory import SegmentHandle, SharedArrays, receive_descriptor
from hogwild_w2v.sgns.engine import Engine, sample_total_loss, train_interleaved
from hogwild_w2v.sgns.engine_registry import get_engine_class
from hogwild_w2v.sgns.model import Model
from hogwild_w2v.sgns.plan import Planner, Recipe
from hogwild_w2v.sgns.rates import compute_scheduled_rate
from hogwild_w2v.sgns.sampling import SamplingTables
from hogwild_w2v.sgns.shards import Sharding
from hogwild_w2v.sgns.subword_rounds import SubwordMerger
from hogwild_w2v.sgns.tree import TreePaths
from hogwild_w2v.system import signals
from hogwild_w2v.system.host import raise_malloc_thresholds

READY, BUSY, COLLAPSE_PAGES = "ready", "busy", "collapse pages"


@dataclass(frozen=True)
class WorkerConfig:
    """What a worker needs to attach to a run."""

    segment_handle: SegmentHandle
    corpus_directory: Path
    sharding: Sharding
    recipes: tuple[Recipe, ...]  # see `TrainingSetup`
    dim: int
    lr: float
    min_lr: float
    initial_token_count: int  # Tokens trained before the run was resumed.
    total_tokens: int


class ShardBatchReport(NamedTuple):
    """A worker's result for one batch of shards."""

    token_count: int
    kept_token_count: int
    loss: float  # Summed over a sample of the pairs.
    loss_weight: float
    seconds: float
    stop_signal: int | None = None  # The first stop signal that this worker received.


def create_model_view(arrays: dict[str, np.ndarray], dim: int) -> Model:
    """Return a Model that views the shared `arrays`, whose rows have `dim` values before the padding."""
    paths = TreePaths(arrays["starts"], arrays["steps"]) if "steps" in arrays else None
    return Model(arrays["weights"], arrays["ceilings"], dim, paths, arrays["rate_factors"])


class Worker:
    """Worker `index` of the run that `worker_config` describes, with one `engine_class` instance per objective."""

    def __init__(self, index: int, worker_config: WorkerConfig, engine_class: type[Engine]) -> None:
        self.index, self.worker_config = index, worker_config
        self.shared_arrays = SharedArrays(worker_config.segment_handle)
        arrays = self.shared_arrays.arrays
        self.token_counters = arrays["counters"][:, 0]  # Each counter has one writer and its own cache line.
        tables = SamplingTables(arrays["rows"], arrays["keep"], arrays["alias"])
        self.planner = Planner(
            TokenStream.open(worker_config.corpus_directory),
            worker_config.sharding,
            tables,
            worker_config.recipes[-1],
        )
        model = create_model_view(arrays, worker_config.dim)
        self.engines = [engine_class(model, recipe) for recipe in worker_config.recipes]
        if "ngrams" in arrays:
            w_in = model.weights[: model.vocabulary_size]
            self.subword_merger = SubwordMerger(
                w_in, arrays, engine_class.get_row_sum_function(), index, len(self.token_counters)
            )

    def train(self, shards: range) -> ShardBatchReport:
        """Train on `shards` in order, and return their token counts, sampled loss and duration."""
        worker_config, start_time = self.worker_config, time.perf_counter()
        token_count = kept_token_count = 0
        losses = np.zeros(2)
        for shard in shards:
            plan = self.planner.build_plan(shard)
            if plan.has_pairs:
                losses += sample_total_loss(self.engines, plan)
                # Estimate the global progress at each tile, assuming that all workers advance at the same speed.
                tile_offsets = np.arange(plan.tile_count) * (len(self.token_counters) * plan.tokens / plan.tile_count)
                completed_fraction = (
                    worker_config.initial_token_count + self.token_counters.sum() + tile_offsets
                ) / worker_config.total_tokens
                tile_rates = compute_scheduled_rate(worker_config.lr, worker_config.min_lr, completed_fraction)
                train_interleaved(self.engines, plan, tile_rates.astype(np.float32))
            self.token_counters[self.index] += plan.tokens
            token_count, kept_token_count = token_count + plan.tokens, kept_token_count + plan.kept
        return ShardBatchReport(
            token_count, kept_token_count, float(losses[0]), float(losses[1]), time.perf_counter() - start_time
        )


def serve(pipe: Connection) -> None:
    """Handle messages from `pipe` until the process is killed.

    The reply to a range of shards is a ShardBatchReport, and to any other message READY. BUSY precedes a slow step.
    """
    index, engine_name, model_kind = pipe.recv()
    raise_malloc_thresholds()
    received_signals: list[int] = []
    # A signal to the whole group must not interrupt a shard: the coordinator decides when to stop.
    with signals.handle_stop_signals(lambda number, _: received_signals.append(number)), np.errstate(all="ignore"):
        signals.unblock_stop_signals()
        engine_class = get_engine_class(engine_name)
        pipe.send(BUSY)
        engine_class.warm_up(model_kind)
        pipe.send(READY)
        while True:
            message = pipe.recv()
            if isinstance(message, WorkerConfig):
                worker_config = replace(message, segment_handle=receive_descriptor(pipe, message.segment_handle))
                pipe.send(BUSY)  # Its step parameters may require another kernel.
                worker = Worker(index, worker_config, engine_class)
                pipe.send(READY)
            elif message == COLLAPSE_PAGES:
                pipe.send(BUSY)
                worker.shared_arrays.collapse_huge_pages(index, len(worker.token_counters))
                pipe.send(READY)
            elif message in (*SubwordMerger.INIT_PHASES, *SubwordMerger.MERGE_PHASES):
                pipe.send(BUSY)
                getattr(worker.subword_merger, message)()
                pipe.send(READY)
            else:
                pipe.send(worker.train(message)._replace(stop_signal=received_signals[0] if received_signals else None))
