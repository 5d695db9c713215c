"""Computing a run's metrics and progress from the workers' reports."""

import time
from collections import deque

import numpy as np

from hogwild_w2v.hogwild.worker import ShardBatchReport, WorkerConfig
from hogwild_w2v.progress import Progress, ProgressCallback
from hogwild_w2v.sgns.rates import compute_scheduled_rate
from hogwild_w2v.sgns.training_state import TrainingState
from hogwild_w2v.storage.file_names import METRIC_COLUMNS

METRIC_INTERVAL_COUNT = 100  # Metric rows per run. There are more if an interval exceeds MAX_INTERVAL_SECONDS.
MAX_INTERVAL_SECONDS = 10
PROGRESS_INTERVAL_SECONDS = 0.1
_LOSS_COLUMN = METRIC_COLUMNS.index("loss")


class MetricsRecorder:
    """Appends metric rows to a training state, and reports progress.

    Args:
        worker_config: The run's token totals and learning rate schedule.
        state: The training state to update.
        token_counters: The live count of tokens trained by each worker.
        progress_callback: Receives the progress reports.
    """

    def __init__(
        self,
        worker_config: WorkerConfig,
        state: TrainingState,
        token_counters: np.ndarray,
        progress_callback: ProgressCallback,
    ) -> None:
        self.worker_config, self.training_state = worker_config, state
        self.token_counters, self.progress_callback = token_counters, progress_callback
        self.start_time = time.perf_counter() - state.seconds
        self.epoch_count = worker_config.total_tokens // worker_config.sharding.tokens
        self.interval_start = (state.seconds, state.tokens)
        self.loss = self.loss_weight = 0.0
        self.recent_samples = deque([self.interval_start], maxlen=20)

    def _compute_epoch(self, token_count: int) -> int:
        return max(1, -(-token_count // self.worker_config.sharding.tokens))

    def _compute_rate(self, token_count: int) -> float:
        return float(
            compute_scheduled_rate(
                self.worker_config.lr, self.worker_config.min_lr, token_count / self.worker_config.total_tokens
            )
        )

    def record_report(self, report: ShardBatchReport) -> None:
        """Add `report` to the totals, and append a metric row if an interval has ended.

        Each row covers only its own interval. The first gives the loss before any learning.
        """
        state, (start_seconds, start_tokens) = self.training_state, self.interval_start
        state.add_report(report)
        state.seconds = time.perf_counter() - self.start_time
        self.loss, self.loss_weight = self.loss + report.loss, self.loss_weight + report.loss_weight
        interval, previous_interval = (
            token_count * METRIC_INTERVAL_COUNT // self.worker_config.total_tokens
            for token_count in (state.tokens, start_tokens)
        )
        if self.loss_weight and (
            interval > previous_interval or not state.metrics or state.seconds > start_seconds + MAX_INTERVAL_SECONDS
        ):
            speed = (state.tokens - start_tokens) / max(state.seconds - start_seconds, 1e-6)
            epoch, rate = self._compute_epoch(state.tokens), self._compute_rate(state.tokens)
            state.metrics.append([state.seconds, state.tokens, epoch, rate, self.loss / self.loss_weight, speed])
            self.interval_start, self.loss, self.loss_weight = (state.seconds, state.tokens), 0.0, 0.0

    def report_progress(self, force: bool = False) -> None:
        """Call the progress callback if PROGRESS_INTERVAL_SECONDS have passed, or if `force` is set."""
        now = self.training_state.seconds = time.perf_counter() - self.start_time
        if force or now - self.recent_samples[-1][0] >= PROGRESS_INTERVAL_SECONDS:
            worker_tokens = tuple(self.token_counters.tolist())
            token_count, (sample_seconds, sample_tokens) = (
                self.worker_config.initial_token_count + sum(worker_tokens),
                self.recent_samples[0],
            )
            self.recent_samples.append((now, token_count))
            speed = (token_count - sample_tokens) / max(now - sample_seconds, 1e-6)
            loss = self.training_state.metrics[-1][_LOSS_COLUMN] if self.training_state.metrics else None
            position = (
                token_count,
                self.worker_config.total_tokens,
                self._compute_epoch(token_count),
                self.epoch_count,
            )
            self.progress_callback(
                Progress("training", *position, speed, self._compute_rate(token_count), loss, worker_tokens)
            )


def get_initial_loss(state: TrainingState) -> float | None:
    """Return the loss in the first metric row of `state`, or None if there is no row."""
    return state.metrics[0][_LOSS_COLUMN] if state.metrics else None


def compute_final_loss(state: TrainingState) -> float | None:
    """Return the mean loss of the last 5% of the metric rows of `state`, or None. One row is a noisy sample."""
    rows = state.metrics[-max(1, len(state.metrics) // 20) :]
    return sum(row[_LOSS_COLUMN] for row in rows) / len(rows) if rows else None
