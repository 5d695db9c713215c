"""The driver's side of distributed training: rounds of shards, each followed by a merge of the machines' updates."""

import logging
import math
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import msgspec
import numpy as np
import ray

from hogwild_w2v.cluster.actor_group import HEARTBEAT_TIMEOUT_SECONDS, ActorGroup
from hogwild_w2v.cluster.partitioning import GlobalCorpusIndex
from hogwild_w2v.config.cluster_policy import compute_min_sync_rounds, compute_rate_multiplier
from hogwild_w2v.config.schema import ResolvedConfig
from hogwild_w2v.corpus.token_stream import TokenStream
from hogwild_w2v.errors import DivergenceError, TrainingError
from hogwild_w2v.hogwild.coordinator import RunMonitor
from hogwild_w2v.hogwild.metrics import MetricsRecorder
from hogwild_w2v.hogwild.shared_model import RATE_LIMIT_ARRAYS, SharedModel
from hogwild_w2v.hogwild.worker import ShardBatchReport
from hogwild_w2v.sgns.subword_rounds import SUBWORD_STATE_KEYS
from hogwild_w2v.sgns.training_state import TrainingState

log = logging.getLogger(__name__)

MAX_MERGE_TIME_FRACTION = 0.05  # Rounds beyond the minimum count are added while merging costs less than this.
_SCHEDULE_EXPONENT = 1.5  # Round n of N ends at the fraction (n / N) ** _SCHEDULE_EXPONENT of the run.
_MAX_TRANSFER_BYTES = 1 << 26
_PRETRAINED_ARRAY_KEYS = ("weights", "ngrams", *RATE_LIMIT_ARRAYS)  # The shared arrays that an initializer sets.


def initialize_actors(
    actor_group: ActorGroup,
    corpus_index: GlobalCorpusIndex,
    shared: SharedModel,
    config: ResolvedConfig,
    is_random_init: bool,
) -> None:
    """Create a replica of the driver's model on every machine.

    Args:
        actor_group: The machines, each of which has read its partition.
        corpus_index: Maps each partition's token ids and shards to the global ones.
        shared: The driver's initialized model.
        config: The run's settings.
        is_random_init: If set, each machine draws the weights from the seed, and none are transferred.
    """
    planner, tables, empty = shared.setup.planner, shared.setup.planner.tables, np.zeros(0)
    # The stream and the tables differ between partitions, so they are not part of the broadcast setup.
    common_planner = replace(planner, stream=TokenStream(empty, empty), tables=None)  # type: ignore[arg-type]
    setup_reference = ray.put(replace(shared.setup, planner=common_planner))
    actor_config = msgspec.structs.replace(config, lr=config.lr * compute_rate_multiplier(len(actor_group)))
    completed_fraction = shared.worker_config.initial_token_count / shared.worker_config.total_tokens
    calls = []
    for index, (actor, token_ids) in enumerate(zip(actor_group.actors, corpus_index.global_token_ids, strict=True)):
        partition_tables = replace(
            tables, token_id_to_row=tables.token_id_to_row[token_ids], keep_thresholds=tables.keep_thresholds[token_ids]
        )
        sharding = corpus_index.create_partition_sharding(index, planner.sharding)
        calls.append(
            actor.create_model.remote(setup_reference, actor_config, partition_tables, sharding, completed_fraction)
        )
    actor_group.gather_results(calls)
    for key, rows in _iter_row_slices(shared, () if is_random_init else _PRETRAINED_ARRAY_KEYS):
        actor_group.call_all("write_rows", key, rows.start, ray.put(shared.arrays[key][rows]))
    actor_group.call_all("start_training")
    if shared.setup.ngram_index:  # The driver has no workers, so only the machines have derived the subword state.
        _fetch_model(actor_group, 0, shared)
    actor_group.timeout_seconds = HEARTBEAT_TIMEOUT_SECONDS


def _fetch_model(actor_group: ActorGroup, actor_index: int, shared: SharedModel) -> None:
    for key, rows in _iter_row_slices(shared, ("weights", *SUBWORD_STATE_KEYS)):
        shared.arrays[key][rows] = actor_group.call_actor(actor_index, "read_rows", key, rows)


def _iter_row_slices(shared: SharedModel, keys: tuple[str, ...]) -> Iterator[tuple[str, slice]]:
    """Split each existing array of `keys` into slices of at most _MAX_TRANSFER_BYTES."""
    for key in keys:
        if len(array := shared.arrays.get(key, np.zeros(0))):
            row_count = max(1, _MAX_TRANSFER_BYTES // array[:1].nbytes)
            yield from ((key, slice(start, start + row_count)) for start in range(0, len(array), row_count))


class _RoundCancelledError(Exception):
    """A stop signal or an error in the progress callback cancelled the round."""


class RoundExecutor:
    """The `ShardExecutor` of a cluster. After `train_shards`, the driver's matrices are those of the last merge."""

    max_batch_seconds = 0.0  # A checkpoint is written between rounds, when no work is in flight.

    def __init__(
        self,
        actor_group: ActorGroup,
        shared: SharedModel,
        state: TrainingState,
        recorder: MetricsRecorder,
        monitor: RunMonitor,
    ) -> None:
        self._actor_group, self._shared, self._state = actor_group, shared, state
        self._recorder, self._monitor = recorder, monitor
        recorder.token_counters = np.zeros(len(actor_group) * shared.setup.worker_count, np.int64)
        self._target_round_size = 1  # In shards. The first round is minimal, so that it measures the initial loss.
        self._round_count, self._merge_seconds, self._bytes_sent = 0, 0.0, 0
        self._recorded_totals = np.zeros(4)

    def train_shards(self, end_shard: float, deadline: float) -> bool:
        """Run rounds up to `end_shard` or `deadline`. Return False if one is cancelled or a machine fails."""
        state, is_complete = self._state, True
        round_start_state: TrainingState | None = None  # Set while a round is in flight.
        try:
            while pending_count := state.count_pending_before(end_shard):
                round_start_state = replace(state, pending=state.pending.copy(), metrics=state.metrics.copy())
                round_size = min(self._target_round_size, self._compute_max_round_size(), pending_count)
                self._run_round(state.pop_shards(round_size))
                round_start_state = None
                if time.perf_counter() > deadline:
                    break
            _fetch_model(self._actor_group, 0, self._shared)
        except DivergenceError:
            raise
        except (_RoundCancelledError, TrainingError) as error:
            is_complete = False
            if self._recover_model(error) == self._round_count and round_start_state:  # The round was not merged.
                vars(state).update(vars(round_start_state), seconds=state.seconds)
            if isinstance(error, TrainingError):
                self._monitor.deferred_error = error
        if not state.pending:
            machine_count = len(self._actor_group)
            log.info(
                f"{self._round_count} rounds on {machine_count} machines. Merging took {self._merge_seconds:.2f} s, "
                f"and each machine sent {self._bytes_sent / machine_count / 1e6:,.1f} MB."
            )
        return is_complete

    def _run_round(self, shards: range) -> None:
        """Train `shards` and merge. Only object references pass through the driver; Ray moves the rows directly."""
        group, start_time = self._actor_group, time.perf_counter()
        self._poll_progress()
        calls = [actor.train_shards.options(num_returns=1 + len(group)).remote(shards) for actor in group.actors]
        summaries, *deltas_by_owner = zip(*calls, strict=True)
        heartbeats, training_seconds = zip(*group.gather_results(list(summaries), self._poll_progress), strict=True)
        for index, heartbeat in enumerate(heartbeats):
            group.record_heartbeat(index, heartbeat)
        self._poll_progress()
        calls = [
            owner.merge_deltas.options(num_returns=2).remote(*deltas)
            for owner, deltas in zip(group.actors, deltas_by_owner, strict=True)
        ]
        byte_counts, merged_deltas = zip(*calls, strict=True)
        self._bytes_sent += sum(group.gather_results(list(byte_counts), self._poll_progress))
        group.gather_results([actor.apply_deltas.remote(*merged_deltas) for actor in group.actors], self._poll_progress)
        merge_seconds = time.perf_counter() - start_time - max(training_seconds)
        self._round_count += 1
        self._merge_seconds += merge_seconds
        target_seconds = merge_seconds * (1 - MAX_MERGE_TIME_FRACTION) / MAX_MERGE_TIME_FRACTION
        self._target_round_size = math.ceil(len(shards) / max(training_seconds) * target_seconds)

    def _compute_max_round_size(self) -> int:
        """Return the largest round, in shards, that preserves quality.

        Early rounds are shorter: the machines' early updates are the most correlated, so damping reduces them most.
        """
        shard_count = self._shared.worker_config.sharding.shards_per_epoch * self._recorder.epoch_count
        completed_count = shard_count - self._state.count_pending_before(math.inf)
        min_round_count = max(compute_min_sync_rounds(len(self._actor_group)), self._shared.setup.subword_round_count)
        position = (completed_count / shard_count) ** (1 / _SCHEDULE_EXPONENT) + 1 / min_round_count
        return math.ceil(shard_count * position**_SCHEDULE_EXPONENT - completed_count)

    def _poll_progress(self) -> None:
        """Record the latest heartbeats and report progress. Raise _RoundCancelledError if the run must stop."""
        heartbeats = [heartbeat for _, heartbeat in sorted(self._actor_group.heartbeats.items())]
        worker_tokens = [count for heartbeat in heartbeats for count in heartbeat.worker_tokens]
        if len(worker_tokens) == len(self._recorder.token_counters):
            self._recorder.token_counters[:] = worker_tokens
        totals = sum((heartbeat.report_totals for heartbeat in heartbeats), np.zeros(4))
        token_count, kept_count, loss, loss_weight = (totals - self._recorded_totals).tolist()
        self._recorded_totals = totals
        if token_count:
            self._recorder.record_report(ShardBatchReport(int(token_count), int(kept_count), loss, loss_weight, 0))
        self._monitor.report_progress()
        if self._monitor.should_stop:
            raise _RoundCancelledError

    def _recover_model(self, error: Exception) -> int:
        """Fetch the model from any machine that has a consistent one, and return its number of merged rounds."""
        for actor_index, round_count in self._actor_group.iter_recoverable_actors():
            with suppress(TrainingError):
                _fetch_model(self._actor_group, actor_index, self._shared)
                return round_count
        raise error if isinstance(error, TrainingError) else TrainingError("No machine answers.")
