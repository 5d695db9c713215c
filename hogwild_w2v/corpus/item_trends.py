"""Each item's total and time-decayed event count, from which recommendations favour current items."""

from typing import Annotated, Self

import msgspec
import numpy as np

_PRIOR_EVENTS = 2  # Every item has this many pseudo-events, so that one event does not make a trend.
_PRIOR_TREND = 0.1  # of those events

type _Count = Annotated[float, msgspec.Meta(ge=0, le=1e18)]


class ItemTrends(msgspec.Struct, frozen=True, kw_only=True):
    """The content of `trends.json`. Times are in days for dates, and otherwise in the column's own unit."""

    end_time: float  # of the latest event
    half_life: Annotated[float, msgspec.Meta(gt=0)]
    strength: Annotated[float, msgspec.Meta(ge=0, le=3)]  # the exponent of the trend
    visit_size: Annotated[float, msgspec.Meta(ge=1)]  # the mean number of a group's events that share a time
    has_long_lived_groups: bool  # as customers are, and baskets or sessions are not
    items: list[str | int]
    counts: list[_Count]
    recent_counts: list[_Count]  # An event's weight halves for each `half_life` before `end_time`.

    def __post_init__(self) -> None:
        if not len(self.items) == len(self.counts) == len(self.recent_counts):
            raise ValueError("`items`, `counts` and `recent_counts` differ in length")

    def select_items(self, items: list[str | int], end_time: float | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Return the counts and recent counts of `items`, decayed to `end_time`. Both are 0 for an unknown item."""
        index_by_item = {item: index for index, item in enumerate(self.items)}
        indices = [index_by_item.get(item, -1) for item in items]
        decay = 1.0 if end_time is None else 0.5 ** ((end_time - self.end_time) / self.half_life)
        return np.array([*self.counts, 0.0])[indices], decay * np.array([*self.recent_counts, 0.0])[indices]

    def add_events(self, update: Self) -> Self:
        """Return the sum with `update`, whose `half_life` and `strength` apply. The group statistics are kept."""
        items, end_time = list(dict.fromkeys(self.items + update.items)), max(self.end_time, update.end_time)
        counts, recent_counts = np.add(self.select_items(items, end_time), update.select_items(items, end_time))
        return msgspec.structs.replace(
            update,
            end_time=end_time,
            visit_size=self.visit_size,
            has_long_lived_groups=self.has_long_lived_groups,
            items=items,
            counts=counts.tolist(),
            recent_counts=recent_counts.tolist(),
        )

    def restrict_items(self, items: list[str | int]) -> Self:
        """Return the trends of `items` alone, so that a run stores no item that its vocabulary omits."""
        counts, recent_counts = self.select_items(items)
        return msgspec.structs.replace(self, items=items, counts=counts.tolist(), recent_counts=recent_counts.tolist())


def compute_trends(counts: np.ndarray, recent_counts: np.ndarray) -> np.ndarray:
    """Return each item's ratio of `recent_counts` to `counts`, relative to the ratio of their sums."""
    overall_ratio = max(recent_counts.sum(), 1e-30) / max(counts.sum(), 1)
    return (recent_counts / overall_ratio + _PRIOR_EVENTS * _PRIOR_TREND) / (counts + _PRIOR_EVENTS)
