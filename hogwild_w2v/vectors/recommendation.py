"""Item recommendation: each item of a history distributes one vote, a softmax, over all other items.

The mean of a history's vectors is not used: for unrelated items, such as tea and nails, it is near neither.
"""

import logging
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import batched, chain, compress, islice, pairwise
from typing import Any

import numpy as np

from hogwild_w2v.config.limits import MAX_HISTORY_LENGTH
from hogwild_w2v.corpus.item_trends import ItemTrends, compute_trends
from hogwild_w2v.errors import InputError, UnknownWordError
from hogwild_w2v.vectors import lookups, matrices, search
from hogwild_w2v.vectors.similarity import Ranking
from hogwild_w2v.vectors.validation import WORD_TYPES, Word, check_weight, validate_integer
from hogwild_w2v.vectors.vector_data import VectorData

log = logging.getLogger(__name__)

type History = Word | Iterable[Word] | Mapping[Word, float]
type Items = Word | Iterable[Word]
type Adjacency = Mapping[Any, Iterable[Word]]  # or a networkx graph

# A vote is the softmax of: a x the score that training gives the pair + b x their cosine + log count.
_SET_WEIGHTS, _ORDERED_WEIGHTS, _COSINE_ONLY_WEIGHTS = (1.5, 5.0), (1.0, 3.0), (0.0, 16.0)
_TIMED_SET_WEIGHTS = (1.25, 7.0)
DECAY = 0.8  # In an ordered history, a visit has this fraction of the next visit's weight.
_MIN_BASKET_VISIT_SIZE = 4  # With fewer events at one time, the order is informative, and each event is a visit.
_MAX_VOTING_VISITS = 30  # Earlier visits would have weights of about 0.001.
# With `include_seen`, this fraction of the score goes to the history's items, by count x popularity ^ the exponent.
_REPEAT_FRACTION, _REPEAT_POPULARITY_EXPONENT = 0.8, 0.25
_FLOATS_PER_BATCH = 1 << 24
_HISTORIES_PER_BATCH = 1 << 13


class Recommendations(list[tuple[Any, float]]):
    """(item, score) pairs, best first. `is_fallback` marks a list of the most popular items."""

    is_fallback = False


@dataclass(frozen=True, slots=True)
class ItemFilter:
    """The rows that a list may contain. `Recommender.build_filter` creates one."""

    is_allowed: np.ndarray | None = None  # by row; None allows all
    include_seen: bool = False
    adjacency: Adjacency | None = None  # The neighbours of a history's items are excluded.


_DEFAULT_FILTER = ItemFilter()


@dataclass(frozen=True, slots=True)
class _HistoryQuery:
    known_rows: list[int]  # of each event, even if it does not vote
    repeat_weights: np.ndarray  # of the known_rows
    source_rows: np.ndarray  # rows, ascending
    weights: np.ndarray  # of the source_rows; they sum to one


class Recommender:
    """Ranks the items of `vectors` for histories."""

    def __init__(self, vectors: VectorData) -> None:
        self.vectors = vectors
        settings = vectors.run_metadata.parse_settings() if vectors.run_metadata else {}
        self.is_ordered = settings.get("order") is not None
        # Only skip-gram with negative sampling makes W_in . W_out estimate how often two items co-occur.
        model = settings.get("architecture", "skipgram"), settings.get("objective")
        self._weights = _ORDERED_WEIGHTS if self.is_ordered else _SET_WEIGHTS
        counts = np.ones(len(vectors)) if vectors.counts is None else np.maximum(vectors.counts, 1)
        self._visit_size = 1.0
        self._score_factors: np.ndarray | None = None  # by row; they multiply the summed votes
        if trends := vectors.run_metadata and vectors.run_metadata.trends:
            counts = self._apply_trends(trends)
        if vectors.w_out is None or model != ("skipgram", "sgns"):
            self._weights = _COSINE_ONLY_WEIGHTS
        self._popularity = (counts / counts.sum()).astype(np.float32)
        self._log_popularity = np.log(self._popularity)

    def _apply_trends(self, trends: ItemTrends) -> np.ndarray:
        """Set the scoring parameters that depend on `trends`, and return each row's current event rate."""
        counts, recent_counts = trends.select_items(self.vectors.words)
        factors = compute_trends(counts, recent_counts) ** trends.strength
        if self.is_ordered and trends.visit_size < _MIN_BASKET_VISIT_SIZE:
            return np.maximum(counts, 1) * factors
        self._visit_size = trends.visit_size
        if trends.has_long_lived_groups:
            # A later visit is less tied to the history than the rest of a basket is, and more to what is current.
            self._weights = (0.5 + 0.5 / trends.visit_size, _ORDERED_WEIGHTS[1])
            self._score_factors = np.sqrt(factors).astype(np.float32)
        elif not self.is_ordered:
            self._weights = _TIMED_SET_WEIGHTS
        return np.maximum(counts, 1) * factors

    def build_filter(
        self,
        candidates: Items | None = None,
        exclude: Items | None = None,
        include_seen: bool = False,
        exclude_neighbours: Adjacency | None = None,
    ) -> ItemFilter:
        """Validate the filter arguments of `Embeddings.recommend`, and return them with items converted to rows."""
        if not isinstance(include_seen, bool | np.bool):
            raise InputError(f"include_seen is True or False, not {include_seen!r:.60}.")
        adjacency = getattr(exclude_neighbours, "adj", exclude_neighbours)
        if not isinstance(adjacency, Mapping | None):
            raise InputError(
                "exclude_neighbours is a networkx graph or a dict from each node to its neighbours, "
                f"not {type(exclude_neighbours).__name__}."
            )
        if candidates is None and exclude is None:
            return ItemFilter(None, bool(include_seen), adjacency)
        is_allowed = np.full(len(self.vectors), candidates is None)
        if candidates is not None:
            items = _list_filter_items(candidates, "candidates")
            is_allowed[self._find_rows(items)] = True
            if items and not is_allowed.any():
                raise InputError(
                    f"None of the {len(items):,} candidates is in the vocabulary. They are values such as "
                    f"{items[0]!r:.60}, and the vectors have values such as {self.vectors.words[0]!r:.60}."
                )
        if exclude is not None:
            is_allowed[self._find_rows(_list_filter_items(exclude, "exclude"))] = False
        return ItemFilter(is_allowed, bool(include_seen), adjacency)

    def recommend_items(self, history: History, topn: int, item_filter: ItemFilter = _DEFAULT_FILTER) -> Ranking:
        """Return the `topn` items for `history` that pass `item_filter`, as `Embeddings.recommend` describes."""
        items = _list_items(history)
        query = self._build_query(history if isinstance(history, Mapping) else items)
        if items and not query.known_rows:
            raise UnknownWordError(items[0], self.vectors.words)
        if items and not len(query.source_rows):
            raise InputError("Every known item of history has the weight 0. At least one must be positive.")
        return next(self._iter_rankings([query], validate_integer(topn, "topn"), item_filter))

    def recommend_many(
        self, histories: Iterable[History], topn: int, item_filter: ItemFilter = _DEFAULT_FILTER
    ) -> Iterator[Recommendations]:
        """Yield the `topn` items that pass `item_filter` for each of `histories`.

        A history without a known, weighted item gets the most popular items.
        """
        if not _is_item_iterable(histories) or isinstance(histories, Mapping):
            raise InputError(f"histories is an iterable of lists of items, not {type(histories).__name__}.")
        topn, queries = validate_integer(topn, "topn"), map(self._build_query, histories)
        batch_size = min(_HISTORIES_PER_BATCH, self._rows_per_batch)
        batches = map(list, batched(queries, batch_size, strict=False))
        return chain.from_iterable(self._iter_rankings(batch, topn, item_filter) for batch in batches)

    @property
    def _rows_per_batch(self) -> int:
        return max(1, _FLOATS_PER_BATCH // max(len(self.vectors), 1))

    def find_row_indices(self, history: History) -> list[int]:
        """Return the rows of the known items of `history`. An id also matches its digits, since CSV has only text."""
        return self._find_rows(_list_items(history))

    def _find_rows(self, items: Iterable[Any]) -> list[int]:
        vectors, rows = self.vectors, []
        for item in items:
            if not isinstance(item, WORD_TYPES):
                raise InputError(f"An item is a string or an integer id, not {item!r:.60}.")
            if (row := vectors.key_to_index.get(item)) is None:
                row = lookups.find_row_index(vectors, lookups.parse_key(vectors, str(item)))
            if row is not None:
                rows.append(row)
        return rows

    def _build_query(self, history: History) -> _HistoryQuery:
        """A mapping's weights replace the default ones, which are equal or decay with age."""
        if isinstance(history, Mapping):
            weighted_rows = [
                (row, weight)
                for item in _list_items(history)
                for weight in [_check_item_weight(history[item], item)]
                for row in self.find_row_indices([item])
            ]
            rows = [row for row, _ in weighted_rows]
            repeat_weights = np.array([weight for _, weight in weighted_rows])
            source_rows = np.array([row for row, weight in weighted_rows if weight], np.intp)
            weights = np.array([weight for _, weight in weighted_rows if weight])
        else:
            rows = self.find_row_indices(history)
            repeat_weights = np.ones(len(rows))
            voting_count, decay = round(_MAX_VOTING_VISITS * self._visit_size), DECAY ** (1 / self._visit_size)
            source_rows = np.array(rows[-voting_count:] if self.is_ordered else list(set(rows)), np.intp)
            weights = (decay if self.is_ordered else 1.0) ** np.arange(len(source_rows))[::-1]
        order = source_rows.argsort()
        weights = (weights[order] / weights.sum()).astype(np.float32)
        return _HistoryQuery(rows, repeat_weights, source_rows[order], weights)

    def _iter_rankings(
        self, queries: list[_HistoryQuery], topn: int, item_filter: ItemFilter
    ) -> Iterator[Recommendations]:
        """Yield a ranking for each of `queries`. The vote of an item in several of them is computed once."""
        all_source_rows = np.unique(np.concatenate([query.source_rows for query in queries]))
        scores = np.zeros((len(queries), len(self.vectors)), np.float32)
        for start, stop in pairwise([*range(0, len(all_source_rows), self._rows_per_batch), len(all_source_rows)]):
            batch_rows = all_source_rows[start:stop]
            votes, bounds = self._compute_votes(batch_rows), np.array([batch_rows[0], batch_rows[-1] + 1])
            for history_scores, query in zip(scores, queries, strict=True):
                first, last = query.source_rows.searchsorted(bounds)
                if first < last:
                    history_scores += (
                        query.weights[first:last] @ votes[batch_rows.searchsorted(query.source_rows[first:last])]
                    )
        for history_scores, query in zip(scores, queries, strict=True):
            is_fallback = not len(query.source_rows)
            if self._score_factors is not None and not is_fallback:
                history_scores *= self._score_factors
                history_scores /= history_scores.sum()
            if is_fallback:
                history_scores[:] = self._popularity
            elif item_filter.include_seen:
                self._add_repeat_scores(history_scores, query)
            ranking = self._build_ranking(history_scores, query, topn, item_filter)
            ranking.is_fallback = is_fallback
            yield ranking

    def _compute_votes(self, source_rows: np.ndarray) -> np.ndarray:
        """Return the [source_rows, items] vote matrix. Each row sums to 1."""
        (pair_weight, cosine_weight), (w_in, inverse_norms) = self._weights, matrices.get_candidates(self.vectors, None)
        votes = cosine_weight * search.normalize_rows(w_in[source_rows]) @ w_in.T
        votes *= inverse_norms
        if pair_weight:
            w_out = self.vectors.get_matrix("out")
            votes += pair_weight / 2 * w_in[source_rows] @ w_out.T
            votes += pair_weight / 2 * w_out[source_rows] @ w_in.T
        votes += self._log_popularity
        votes[np.arange(len(source_rows)), source_rows] = -1e30
        votes -= votes.max(axis=1, keepdims=True)
        np.exp(votes, out=votes)
        votes /= votes.sum(axis=1, keepdims=True)
        return votes

    def _add_repeat_scores(self, scores: np.ndarray, query: _HistoryQuery) -> None:
        """Move `_REPEAT_FRACTION` of `scores` to the items of `query`. An item never votes for itself."""
        repeat_scores = query.repeat_weights * self._popularity[query.known_rows] ** _REPEAT_POPULARITY_EXPONENT
        scores *= 1 - _REPEAT_FRACTION
        np.add.at(scores, query.known_rows, _REPEAT_FRACTION * (repeat_scores / repeat_scores.sum()))

    def _find_excluded_rows(self, query: _HistoryQuery, item_filter: ItemFilter) -> list[int]:
        """Return the rows that `item_filter` excludes for `query` alone. A weight of 0 always excludes its item."""
        rows = query.known_rows
        if item_filter.include_seen:
            rows = list(compress(rows, query.repeat_weights == 0))
        if (adjacency := item_filter.adjacency) is None:
            return rows
        neighbours = (adjacency.get(self.vectors.words[row], ()) for row in query.source_rows.tolist())
        return rows + [
            row for items in neighbours for row in self._find_rows(_list_filter_items(items, "A neighbour list"))
        ]

    def _build_ranking(
        self, scores: np.ndarray, query: _HistoryQuery, topn: int, item_filter: ItemFilter
    ) -> Recommendations:
        """Return the `topn` items that pass `item_filter` for `query`. `scores` is overwritten."""
        scores[self._find_excluded_rows(query, item_filter)] = -1
        if item_filter.is_allowed is not None:
            scores[~item_filter.is_allowed] = -1
        rows = search.select_top_k(scores, topn) if topn > 0 else np.zeros(0, np.intp)
        ranked = zip(rows.tolist(), scores[rows].tolist(), strict=True)
        return Recommendations([(self.vectors.words[row], score) for row, score in ranked if score >= 0])


def report_fallbacks(rankings: Iterable[Recommendations]) -> Iterator[Recommendations]:
    """Yield `rankings`, and after the last one log how many are fallback lists, if any are."""
    list_count = fallback_count = 0
    for ranking in rankings:
        list_count += 1
        fallback_count += ranking.is_fallback
        yield ranking
    if fallback_count:
        log.warning(
            f"{fallback_count:,} of {list_count:,} histories have no known item. "
            "Their lists hold the most popular items, and are marked as fallback."
        )


def _check_item_weight(weight: object, item: object) -> float:
    if (value := check_weight(weight, item)) < 0:
        raise InputError(f"The weight of {item!r:.60} must not be negative, but is {value}.")
    return value


def _is_item_iterable(value: object) -> bool:
    """Iterating over a string would give characters, and over a data frame its column names."""
    is_excluded = isinstance(value, str | bytes) or hasattr(type(value), "columns") or getattr(value, "ndim", 1) == 0
    return isinstance(value, Iterable) and not is_excluded


def _list_filter_items(items: Items, name: str) -> list[Any]:
    if isinstance(items, WORD_TYPES):
        return [items]
    if not _is_item_iterable(items):
        raise InputError(f"{name} is an item or an iterable of items, not {type(items).__name__}.")
    return list(items)


def _list_items(history: History) -> list[Any]:
    if isinstance(history, WORD_TYPES):
        return [history]
    if not _is_item_iterable(history):
        raise InputError(f"A history is an item, a list of items or a dict of weights, not {type(history).__name__}.")
    if len(items := list(islice(history, MAX_HISTORY_LENGTH + 1))) > MAX_HISTORY_LENGTH:
        raise InputError(f"A history is past the limit of {MAX_HISTORY_LENGTH:,} events. Give its latest ones.")
    return items
