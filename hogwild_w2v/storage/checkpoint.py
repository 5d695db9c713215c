"""The checkpoint of an unfinished run: its keys, validation and migration.

A checkpoint is a single `.npz` file, so that replacing it is atomic. No other module knows its keys.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain, compress
from pathlib import Path
from typing import Any, BinaryIO
from zipfile import BadZipFile

import msgspec
import numpy as np
from numpy.lib.npyio import NpzFile
from numpy.typing import DTypeLike

from hogwild_w2v.config.schema import Config, ResolvedConfig, make_config, select_settings
from hogwild_w2v.corpus.corpus_store import Corpus
from hogwild_w2v.corpus.vocabulary import DROPPED_ROW, Vocabulary, compute_row_counts
from hogwild_w2v.errors import InputError
from hogwild_w2v.sgns.shards import Sharding
from hogwild_w2v.sgns.training_setup import PretrainedState, TrainingSetup
from hogwild_w2v.sgns.training_state import TrainingState
from hogwild_w2v.sgns.tree import validate_tree
from hogwild_w2v.storage import file_names
from hogwild_w2v.storage.integrity import check_dtype_and_shape, decode_json, translate_parse_errors
from hogwild_w2v.storage.manifest import FORMAT_VERSION
from hogwild_w2v.storage.migrations import migrate_settings
from hogwild_w2v.storage.run_reader import read_checkpointed_vocabulary
from hogwild_w2v.system.filesystem import encode_json, translate_read_errors
from hogwild_w2v.text.ngrams import validate_buckets

_MAX_ABS_WEIGHT = 1e12  # Large, because a row of `word_rows` is its word's vector times the word's n-gram count.

_STATE_KEY, _ROW_MAP_KEY, _TREE_KEY, _BUCKETS_KEY = "state", "rows", "tree", "buckets"
# The stored key of each field of `ModelArrays`.
_WEIGHT_KEYS = {
    "w_in": "w_in",
    "w_out": "w_out",
    "w_nodes": "w_nodes",
    "word_rows": "own",
    "round_start_w_in": "anchor",
    "ngrams": "ngrams",
}
_RATE_LIMIT_KEYS = {"max_learning_rates": "ceilings", "ngram_gains": "gains"}


@dataclass(frozen=True, kw_only=True)
class ModelArrays:
    """Views, without padding, of the arrays that a checkpoint saves and restores. The last four are for subwords."""

    w_in: np.ndarray
    w_out: np.ndarray
    w_nodes: np.ndarray | None = None
    max_learning_rates: np.ndarray
    word_rows: np.ndarray | None = None
    round_start_w_in: np.ndarray | None = None
    ngrams: np.ndarray | None = None
    ngram_gains: np.ndarray | None = None


class CheckpointState(msgspec.Struct):
    """The scalar part of a checkpoint. It is stored as JSON, so its nested field names are part of the format."""

    sharding: Sharding  # The shard numbers in `training_state` are valid only for this sharding.
    training_state: TrainingState = msgspec.field(name="ledger")
    settings: dict[str, Any]  # that must not change on resume
    format_version: int = 1
    is_random_init: bool = msgspec.field(name="from_nothing", default=False)  # A pretrained model's loss need not fall.
    has_long_vectors: bool = False  # Stored so that a resumed run selects the same kernel. See `Recipe`.
    samples_total_counts: bool = False  # Sampling uses the counts that include the pretrained model's.

    @classmethod
    def from_config(cls, config: ResolvedConfig, sharding: Sharding, is_random_init: bool) -> CheckpointState:
        """Return the state of a new run of `config` and `sharding`. `is_random_init` is False with `init_from`."""
        settings = select_settings(config, lambda setting: setting.fixed_on_resume)
        training_state = TrainingState([(0, sharding.shards_per_epoch * config.epochs)])
        return cls(sharding, training_state, settings, FORMAT_VERSION, is_random_init)

    def validate_settings_unchanged(self, config: Config) -> None:
        """Raise InputError if `config` differs from the run's initial config in a setting that must not change."""
        initial_config = make_config(**self.settings)
        for name in self.settings:
            if (value := getattr(config, name)) != (initial_value := getattr(initial_config, name)):
                raise InputError(
                    f"The run's config.yaml now has {name}: {value}, but the run began with {initial_value}. "
                    "Restore that value to resume. To train longer, finish the run and then use --init-from."
                )


def write_checkpoint(
    file: BinaryIO, state: CheckpointState, arrays: ModelArrays, vocabulary: Vocabulary, setup: TrainingSetup
) -> None:
    """Write a checkpoint in the format that `Checkpoint` reads.

    Args:
        file: The destination.
        state: The run's progress and settings.
        arrays: The weights and rate limits.
        vocabulary: Supplies the mapping from token ids to rows.
        setup: Supplies the Huffman tree and the n-gram buckets, if the model has them.
    """
    stored: dict[str, Any] = {
        _STATE_KEY: np.frombuffer(encode_json(msgspec.to_builtins(state)), np.uint8),
        **_select_arrays(arrays, _WEIGHT_KEYS | _RATE_LIMIT_KEYS),
        _ROW_MAP_KEY: vocabulary.token_id_to_row,
    }
    if setup.tree is not None:
        stored[_TREE_KEY] = setup.tree
    if setup.ngram_index:
        stored[_BUCKETS_KEY] = setup.ngram_index.buckets
    np.savez(file, **stored)


@dataclass(frozen=True)
class Checkpoint:
    """A checkpoint of any format version. Each method reads only what it needs, and raises InputError on damage."""

    path: Path

    def read_state(self) -> CheckpointState:
        """Return the stored state, migrated to the current format."""
        with self._open_archive() as archive:
            state = decode_json(archive[_STATE_KEY].tobytes(), CheckpointState)
            state.settings = migrate_settings(state.settings, state.format_version)
            try:
                make_config(**state.settings)
            except InputError as error:
                raise ValueError(error) from None
        return msgspec.structs.replace(state, format_version=FORMAT_VERSION)

    def validate_progress(self, state: CheckpointState, token_count: int, config: ResolvedConfig) -> None:
        """Check that a run of `config` on a corpus of `token_count` tokens can have reached `state`."""
        sharding, progress, epochs = state.sharding, state.training_state, config.epochs
        sizes = (sharding.segment_tokens, sharding.segments_per_shard, sharding.cut_spacing)
        with self._translate_errors():
            if (sharding.tokens, sharding.seed) != (token_count, config.seed) or not all(0 < n < 2**31 for n in sizes):
                raise ValueError(f"its sharding is invalid for {token_count:,} tokens and seed {config.seed}")
            bounds = [0, *chain(*progress.pending), sharding.shards_per_epoch * epochs]
            if not (
                bounds == sorted(bounds)
                and all(start < stop for start, stop in progress.pending)
                and 0 <= progress.kept <= progress.tokens <= token_count * epochs
                and (progress.pending or progress.tokens == token_count * epochs)
                and all(len(row) == len(file_names.METRIC_COLUMNS) for row in progress.metrics)
                and np.isfinite([progress.seconds, *chain(*progress.metrics)]).all()
            ):
                raise ValueError(f"its progress is invalid for {epochs} epochs of {token_count:,} tokens")

    def read_vocabulary(self, corpus: Corpus) -> Vocabulary:
        """Return the run's vocabulary, after checking that it matches the stored row mapping and `corpus`."""
        words, counts = read_checkpointed_vocabulary(self.path.parent)
        with self._open_archive() as archive:
            rows = archive[_ROW_MAP_KEY]
            is_consistent = rows.shape == (len(corpus.words),) and DROPPED_ROW < rows.max() < len(words)
            if is_consistent:
                _read_array(archive, _ROW_MAP_KEY, "int32", rows.shape, DROPPED_ROW, len(words))
                is_kept = rows != DROPPED_ROW
                mapped_words = list(map(words.__getitem__, rows[is_kept].tolist()))
                is_consistent = mapped_words == list(compress(corpus.words, is_kept))
        if is_consistent and counts is not None:
            corpus_counts = compute_row_counts(corpus, rows, len(words))
            if (counts >= corpus_counts).all():
                return Vocabulary(words, counts, rows, corpus_counts)
        raise InputError(
            f"The vocabulary, phrases and checkpoint in {self.path.parent} do not fit each other: one is damaged, or "
            f"of another run. Delete {file_names.CHECKPOINT} to resume from the start."
        )

    def read_pretrained_state(
        self, state: CheckpointState, vocabulary: Vocabulary, config: ResolvedConfig
    ) -> PretrainedState:
        """Return what the training setup must reuse on resume, for the run of `state`, `vocabulary` and `config`."""
        with self._open_archive() as archive:
            if _RATE_LIMIT_KEYS["max_learning_rates"] not in archive:  # Format 1: recompute the limits from counts.
                return PretrainedState(vocabulary.counts - vocabulary.corpus_counts, has_output_weights=True)
            buckets = None
            if config.subwords:
                validate_buckets(buckets := archive[_BUCKETS_KEY], config.buckets)
            pretrained_state = PretrainedState(buckets=buckets, has_long_vectors=state.has_long_vectors)
            if config.model_kind.has_tree:
                validate_tree(tree := archive[_TREE_KEY], len(vocabulary.words))
                return replace(pretrained_state, build_tree=lambda _: tree)
            return pretrained_state

    def restore_arrays(self, arrays: ModelArrays) -> None:
        """Overwrite the weights in `arrays` with the stored ones, and lower its rate limits to the stored ones."""
        with self._open_archive() as archive:
            for key, matrix in _select_arrays(arrays, _WEIGHT_KEYS).items():
                matrix[:] = _read_array(archive, key, "float32", matrix.shape, -_MAX_ABS_WEIGHT, _MAX_ABS_WEIGHT)
            for key, limits in _select_arrays(arrays, _RATE_LIMIT_KEYS).items():
                if key in archive:  # Format 1 has none.
                    np.minimum(limits, _read_array(archive, key, limits.dtype, limits.shape, 0, np.inf), out=limits)

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        with translate_parse_errors(self.path, "Delete it to resume from the start."), translate_read_errors(self.path):
            try:
                yield
            except BadZipFile as error:
                raise ValueError(error) from error

    @contextmanager
    def _open_archive(self) -> Iterator[NpzFile]:
        with self._translate_errors(), self.path.open("rb") as file:
            yield NpzFile(file, allow_pickle=False)


def _select_arrays(arrays: ModelArrays, keys: dict[str, str]) -> dict[str, np.ndarray]:
    """Return the fields of `arrays` that `keys` lists and that are not None, by stored key."""
    return {key: array for name, key in keys.items() if (array := getattr(arrays, name)) is not None}


def _read_array(
    archive: NpzFile, key: str, dtype: DTypeLike, shape: tuple[int, ...], minimum: float, maximum: float
) -> np.ndarray:
    """Return `archive[key]` after validation: the kernel checks no bounds, and NumPy would broadcast a wrong shape."""
    check_dtype_and_shape(array := archive[key], dtype, shape, key)
    if array.size and not minimum <= array.min() <= array.max() <= maximum:
        raise ValueError(f"{key} holds a value outside the range [{minimum:g}, {maximum:g}]")
    return array
