"""A run's arrays in shared memory, as seen by the main process."""

import logging
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from hogwild_w2v.config.schema import ResolvedConfig
from hogwild_w2v.errors import HogwildError
from hogwild_w2v.hogwild.shared_memory import ArrayLayout, SharedArrays
from hogwild_w2v.hogwild.worker import COLLAPSE_PAGES, WorkerConfig, create_model_view
from hogwild_w2v.hogwild.worker_pool import WorkerPool
from hogwild_w2v.sgns.model import Model, compute_padded_dim
from hogwild_w2v.sgns.subword_rounds import SUBWORD_STATE_KEYS, SubwordMerger
from hogwild_w2v.sgns.training_setup import TrainingSetup
from hogwild_w2v.storage import file_names
from hogwild_w2v.storage.checkpoint import ModelArrays

log = logging.getLogger(__name__)

RATE_LIMIT_ARRAYS = ("ceilings", "gains")  # the keys of the shared arrays that limit learning rates when fine-tuning


@dataclass(frozen=True)
class SharedModel:
    """The shared arrays of a run, and the worker pool that trains them."""

    pool: WorkerPool  # All its workers have attached.
    worker_config: WorkerConfig
    setup: TrainingSetup
    arrays: dict[str, np.ndarray]

    @property
    def model(self) -> Model:
        """A view of the weights."""
        return create_model_view(self.arrays, self.worker_config.dim)

    @property
    def token_counters(self) -> np.ndarray:
        """A view of the number of tokens that each worker has trained on."""
        return self.arrays["counters"][:, 0]

    def get_model_arrays(self) -> ModelArrays:
        """Return views, without padding, of the weights and rate limits."""
        model = self.model
        arrays = ModelArrays(
            w_in=model.w_in, w_out=model.w_out, w_nodes=model.w_nodes, max_learning_rates=self.arrays["ceilings"]
        )
        if not self.setup.ngram_index:
            return arrays
        word_rows, round_start_w_in, ngrams = (self.arrays[key][:, : model.dim] for key in SUBWORD_STATE_KEYS)
        return replace(
            arrays,
            word_rows=word_rows,
            round_start_w_in=round_start_w_in,
            ngrams=ngrams,
            ngram_gains=self.arrays["gains"],
        )

    def get_output_arrays(self) -> dict[str, np.ndarray]:
        """Return the arrays that a run directory stores, by file name."""
        outputs = {file_names.W_IN: self.model.w_in, file_names.W_OUT: self.model.w_out}
        if (w_nodes := self.model.w_nodes) is not None:
            outputs[file_names.W_NODES] = w_nodes
        if self.setup.tree is not None:
            outputs[file_names.TREE] = self.setup.tree
        if self.setup.ngram_index:
            outputs |= {
                file_names.NGRAMS: self.arrays["ngrams"][:, : self.model.dim],
                file_names.BUCKETS: self.setup.ngram_index.buckets,
            }
        return outputs

    def initialize_subword_state(self) -> None:
        """Derive the subword state, if any. Call it after `w_in` and the n-grams are initialized."""
        for phase in SubwordMerger.INIT_PHASES if self.setup.ngram_index else ():
            self.pool.broadcast_and_wait(phase)

    def merge_subwords(self) -> None:
        """End a subword round: merge the changes of the words' rows into their n-grams."""
        for phase in SubwordMerger.MERGE_PHASES:
            self.pool.broadcast_and_wait(phase)


def _get_constant_arrays(setup: TrainingSetup) -> dict[str, np.ndarray]:
    tables = setup.planner.tables
    constants = {
        "ceilings": setup.max_learning_rates,
        "rate_factors": setup.rate_factors,
        "rows": tables.token_id_to_row,
        "keep": tables.keep_thresholds,
        "alias": tables.alias_table,
    }
    return (
        constants
        | (setup.tree_paths._asdict() if setup.tree_paths else {})
        | (setup.ngram_index.arrays if setup.ngram_index else {})
    )


def build_shared_layout(setup: TrainingSetup, config: ResolvedConfig) -> ArrayLayout:
    """Return the dtype and shape of each shared array that a run with `setup` and `config` needs."""
    stride = compute_padded_dim(config.dim, config.engine)
    matrices = {"weights": (len(setup.max_learning_rates), stride)}
    subword_shapes = setup.ngram_index.get_state_shapes(stride) if setup.ngram_index else {}
    return {
        **{name: ("float32", shape) for name, shape in {**matrices, **subword_shapes}.items()},
        "counters": ("int64", (setup.worker_count, 16)),
        **{name: (array.dtype.name, array.shape) for name, array in _get_constant_arrays(setup).items()},
    }


@contextmanager
def create_shared_model(
    pool: WorkerPool, setup: TrainingSetup, config: ResolvedConfig, corpus_directory: Path, initial_token_count: int
) -> Iterator[SharedModel]:
    """Allocate the shared arrays, in a mapped file if shared memory is too small, and attach the workers.

    Args:
        pool: The workers, which must be ready.
        setup: The sampling tables and other constants to copy into shared memory.
        config: The run's settings.
        corpus_directory: The directory of the encoded corpus, which also holds the mapped file.
        initial_token_count: The tokens trained before the run was resumed.

    Yields:
        The model, with zeroed weights and token counters.

    Raises:
        HogwildError: Neither shared memory nor the directory has enough space.
    """
    planner = setup.planner
    schedule = (config.lr, config.min_lr, initial_token_count, planner.sharding.tokens * config.epochs)
    for file in (None, corpus_directory / "matrices"):
        shared_arrays = None
        try:
            shared_arrays = SharedArrays.create(build_shared_layout(setup, config), file)
            worker_config = WorkerConfig(
                shared_arrays.handle, corpus_directory, planner.sharding, setup.recipes, config.dim, *schedule
            )
            pool.broadcast_and_wait(worker_config)
            shared_arrays.reserve_pages(lambda: pool.broadcast_and_wait(COLLAPSE_PAGES))
            break
        except BaseException as error:
            if shared_arrays:
                shared_arrays.close()
            if not isinstance(error, OSError):
                raise
            if file:
                raise HogwildError(f"Cannot allocate the matrices in shared memory or in a file: {error}.") from error
            log.warning(f"Not enough shared memory ({error}), so the matrices are in a mapped file.")
    assert shared_arrays
    with closing(shared_arrays):
        for name, constant in _get_constant_arrays(setup).items():
            shared_arrays.arrays[name][:] = constant
        yield SharedModel(pool, worker_config, setup, shared_arrays.arrays)
