"""Recommenders that need no training, for `holdout` to compare with."""

from collections.abc import Callable
from functools import cache

import numpy as np

from hogwild_w2v.readers.tables.event_times import find_last_tenth_start
from hogwild_w2v.readers.tables.events import EventTable
from hogwild_w2v.vectors.search import select_top_k

_NEIGHBOUR_COUNT = 200  # of an item, in the cosine baseline
_MAX_COSINE_EVENTS = 5_000_000  # A larger table's cosines come from a sample of its groups.


class Baselines:
    """Ranks items by counts in the training `events`. Items are given and returned as text."""

    def __init__(self, events: EventTable) -> None:
        self._events, self._items = events, list(map(str, events.items))
        self._index_by_item = {item: index for index, item in enumerate(self._items)}
        self._counts = self._count_events("true")
        self.training_items = {self._items[index] for index in np.flatnonzero(self._counts).tolist()}
        self.scorers: dict[str, Callable[[list[int]], np.ndarray]] = {"popular": lambda _: self._counts.copy()}
        if events.time_axis:
            recent_counts = self._count_events(f"event_time >= '{find_last_tenth_start(events.database)!r}'::DOUBLE")
            self.scorers["recent"] = lambda _: recent_counts.copy()
        self.scorers |= {"own": self._score_own_items, "cosine": self._score_cosines}
        pairs = events.database.execute(
            f"""SELECT DISTINCT group_hash, item_index FROM sorted
            WHERE group_hash % {events.row_count // _MAX_COSINE_EVENTS + 1} = 0 ORDER BY ALL"""
        ).fetchnumpy()
        item_indices = np.asarray(pairs["item_index"])
        _, starts, group_indices = np.unique(pairs["group_hash"], return_index=True, return_inverse=True)
        self._group_counts = np.bincount(item_indices, minlength=len(self._items))
        self._items_by_group = np.split(item_indices, starts[1:])
        self._groups_by_item = np.split(group_indices[item_indices.argsort()], self._group_counts.cumsum()[:-1])
        self._get_neighbours = cache(self._compute_neighbours)

    def rank_items(self, method: str, history: list[str], topn: int, include_seen: bool) -> list[str]:
        """Return the `topn` items for `history` by the scorer `method`. They include its own if `include_seen`."""
        indices = [self._index_by_item[item] for item in history if item in self._index_by_item]
        scores = self.scorers[method](indices) + 1e-6 * self._counts / self._counts.max()  # Popularity breaks ties.
        if not include_seen:
            scores[indices] = 0
        return [self._items[index] for index in select_top_k(scores, topn).tolist() if scores[index] > 0]

    def _count_events(self, condition: str) -> np.ndarray:
        counts = np.zeros(len(self._items))
        query = f"SELECT item_index, count(*) AS total FROM sorted WHERE {condition} GROUP BY ALL"
        columns = self._events.database.execute(query).fetchnumpy()
        counts[columns["item_index"]] = columns["total"]
        return counts

    def _score_own_items(self, indices: list[int]) -> np.ndarray:
        return np.bincount(np.array(indices, np.intp), minlength=len(self._items))

    def _score_cosines(self, indices: list[int]) -> np.ndarray:
        scores = np.zeros(len(self._items))
        for index in set(indices):
            if self._group_counts[index]:
                neighbours, cosines = self._get_neighbours(index)
                scores[neighbours] += cosines
        return scores

    def _compute_neighbours(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the items whose sets of groups have the highest cosines with that of `index`, and the cosines."""
        groups = [self._items_by_group[group] for group in self._groups_by_item[index].tolist()]
        neighbours, shared_counts = np.unique(np.concatenate(groups), return_counts=True)
        cosines = shared_counts / np.sqrt(self._group_counts[neighbours] * len(groups))
        top_indices = select_top_k(cosines, _NEIGHBOUR_COUNT)
        return neighbours[top_indices], cosines[top_indices]
