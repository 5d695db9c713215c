"""The progress of a training run."""

from dataclasses import dataclass, field
from typing import Protocol


class TokenCounts(Protocol):
    """The tokens that a worker has processed, before and after subsampling."""

    @property
    def token_count(self) -> int: ...
    @property
    def kept_token_count(self) -> int: ...


@dataclass
class TrainingState:
    """Pending shards, totals and metrics. The field names are stored in checkpoints."""

    pending: list[tuple[int, int]]  # sorted (start, stop) ranges of unfinished shards
    tokens: int = 0
    kept: int = 0
    seconds: float = 0.0
    metrics: list[list[float]] = field(default_factory=list)  # rows of `METRIC_COLUMNS`

    def count_pending_before(self, end: float) -> int:
        """Return the number of pending shards whose index is below `end`."""
        return sum(int(min(stop, end)) - start for start, stop in self.pending if start < end)

    def pop_shards(self, max_count: int) -> range:
        """Remove and return up to `max_count` consecutive shards from the start of `pending`."""
        start, stop = self.pending.pop(0)
        if start + max_count < stop:
            self.pending.insert(0, (start + max_count, stop))
        return range(start, min(start + max_count, stop))

    def requeue_shards(self, shard_batches: list[range]) -> None:
        """Return the unfinished `shard_batches` to `pending`."""
        self.pending = sorted([*self.pending, *((batch.start, batch.stop) for batch in shard_batches)])

    def add_report(self, report: TokenCounts) -> None:
        """Add the token counts of `report` to the totals."""
        self.tokens += report.token_count
        self.kept += report.kept_token_count
