"""Holdout evaluation: train on part of a table or graph, and predict the rest beside simple baselines."""

from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import chain
from statistics import fmean
from typing import Any

import numpy as np

from hogwild_w2v import api
from hogwild_w2v.analysis import event_splits
from hogwild_w2v.analysis.baselines import Baselines
from hogwild_w2v.analysis.link_prediction import evaluate_links
from hogwild_w2v.config.applicability import validate_applicability
from hogwild_w2v.config.requested_settings import ConfigSource, collect_requested_settings
from hogwild_w2v.config.schema import Config, make_config
from hogwild_w2v.corpus.encoders import BlockEncoder
from hogwild_w2v.errors import InputError
from hogwild_w2v.progress import ProgressCallback, ignore_progress
from hogwild_w2v.readers import table_reader
from hogwild_w2v.readers.corpus_loader import load_edge_list
from hogwild_w2v.readers.registry import CorpusReader, InMemoryReader, select_reader
from hogwild_w2v.readers.tables.columns import TableSource
from hogwild_w2v.readers.tables.events import EventTable, open_events
from hogwild_w2v.readers.text_sources import find_sources
from hogwild_w2v.training.resolution import resolve_static_settings
from hogwild_w2v.vectors import Embeddings
from hogwild_w2v.vectors.recommendation import ItemFilter, Recommender
from hogwild_w2v.vectors.validation import validate_bulk_topn, validate_positive_int


@dataclass(frozen=True)
class _TrainingEvents(InMemoryReader):
    """Supplies the `events` that a split has left."""

    events: EventTable
    kind = "table"

    def encode_corpus(self, config: Config) -> BlockEncoder:
        return table_reader.encode_events(nullcontext(self.events), config)


def holdout(
    corpus: api.CorpusInput | CorpusReader = None,
    *,
    topn: int = 10,
    cutoff: event_splits.Cutoff | None = None,
    test: api.CorpusInput = None,
    config: ConfigSource = None,
    progress: ProgressCallback | None = None,
    **settings: Any,
) -> dict[str, Any]:
    """Measure `recommend` on held-out events, or link prediction on hidden edges, against baselines.

    A table with times is split by time. One without is split into random groups.

    Args:
        corpus: A table of events, as paths or a data frame, or a graph.
        topn: The length of each recommendation list.
        cutoff: The first time that is tested. Default: the start of the last tenth of the events.
        test: A table of test events with the same columns. All of `corpus` is then trained on.
        config: As for `train`.
        progress: As for `train`.
        **settings: As for `train`. `item` and `group` name the columns.

    Returns:
        For a table: `topn`, `split` (time, groups or test), `cutoff`, and `tasks`, the result of each task by name.
        The first task's result is also at the top level: the numbers of `groups` and `questions`, the `hit_rate` and
        `ndcg` of `recommend` and of each baseline, the `coverage` of each, `unseen_share` and the `winner`.
        For a graph: the number of hidden `edges`, the `auc` of `vectors` and `adamic_adar`, and the `winner`.
    """
    reader, topn = select_reader(corpus), validate_positive_int(topn, "topn") or 10
    paths = {} if corpus is None else {"corpus": reader.paths}
    settings = reader.implied_settings | collect_requested_settings(config, **settings) | paths
    requested_config = make_config(**settings)
    if not requested_config.graph and (requested_config.item is None or reader.kind not in ("paths", "table")):
        raise InputError("holdout needs a table of events with --item COLUMN --group COLUMN, or a graph with --graph.")
    if (cutoff is not None) + (test is not None) + requested_config.graph > 1:
        raise InputError("--cutoff, --test and --graph are different ways to split the data. Give one of them.")
    validate_applicability(resolve_static_settings(requested_config), settings)
    settings.pop("corpus", None)
    progress_callback, generator = progress or ignore_progress, np.random.default_rng(requested_config.seed)

    def train_model(training_reader: CorpusReader) -> Embeddings:
        return api.train(training_reader, progress=progress, **settings)  # type: ignore[arg-type]

    if requested_config.graph:
        edges = load_edge_list(requested_config, reader, progress_callback)
        return evaluate_links(edges, train_model, generator)
    with open_events(_make_table(reader, requested_config, progress_callback), requested_config) as events:
        validate_bulk_topn(topn, len(events.items))
        split, cutoff_text = "test", None
        if test is not None:
            test_groups = _read_test_groups(select_reader(test), requested_config, progress_callback)
        elif cutoff is not None or events.time_axis:
            split, (test_groups, cutoff_text) = "time", event_splits.hold_out_period(events, cutoff)
        else:
            split, test_groups = "groups", event_splits.hold_out_groups(events, generator)
        tasks, baselines = event_splits.build_tasks(events, test_groups, generator), Baselines(events)
        vectors = train_model(_TrainingEvents(events))
    results = {
        name: _evaluate_task(queries, Recommender(vectors), baselines, topn, include_seen=name == "all_items")
        for name, queries in tasks.items()
    }
    return {"topn": topn, "split": split, "cutoff": cutoff_text, **next(iter(results.values())), "tasks": results}


def _make_table(reader: CorpusReader, config: Config, progress_callback: ProgressCallback) -> TableSource:
    if isinstance(reader, table_reader.DataFrameReader):
        return reader.table
    return table_reader.make_file_table(find_sources(config, progress_callback), config, progress_callback)


def _read_test_groups(reader: CorpusReader, config: Config, progress_callback: ProgressCallback) -> event_splits.Groups:
    if reader.kind not in ("paths", "table"):
        raise InputError(f"test must be the path of a table or a data frame, not {reader.kind}.")
    config = make_config(config, corpus=reader.paths, time=None, half_life=None, trend=None)
    with open_events(_make_table(reader, config, progress_callback), config) as events:
        return event_splits.fetch_groups(events)


def _evaluate_task(
    queries: list[event_splits.Query], recommender: Recommender, baselines: Baselines, topn: int, include_seen: bool
) -> dict[str, Any]:
    _, histories, relevant_sets = zip(*queries, strict=True)
    rankings = {
        method: [baselines.rank_items(method, history, topn, include_seen) for history in histories]
        for method in baselines.scorers
        if include_seen or method != "own"
    }
    recommendations = recommender.recommend_many(histories, topn, ItemFilter(include_seen=include_seen))
    rankings["recommend"] = [[str(item) for item, _ in ranking] for ranking in recommendations]
    metrics = {method: compute_ranking_metrics(lists, relevant_sets) for method, lists in rankings.items()}
    known_items = baselines.training_items
    return {
        "groups": len({query.group_id for query in queries}),
        "questions": len(queries),
        **metrics,
        "coverage": {method: len(set(chain(*lists))) / len(known_items) for method, lists in rankings.items()},
        "unseen_share": fmean(item not in known_items for item in chain(*relevant_sets)),
        "winner": max(metrics, key=lambda method: metrics[method]["hit_rate"]),  # A baseline wins a tie.
    }


def compute_ranking_metrics(rankings: Iterable[Sequence[Any]], relevant_sets: Iterable[set[Any]]) -> dict[str, float]:
    """Return the mean `hit_rate` and `ndcg` of `rankings`, lists of items that each have a set in `relevant_sets`.

    A relevant item gains 1 / log2(1 + its rank). NDCG divides the sum by that of the best list of the same length.
    """
    ndcgs = []
    for ranking, relevant_items in zip(rankings, relevant_sets, strict=True):
        gains = 1 / np.log2(2 + np.arange(len(ranking)))
        is_relevant = np.array([item in relevant_items for item in ranking], bool)
        ndcgs.append(gains[is_relevant].sum() / (gains[: len(relevant_items)].sum() or 1))
    return {"hit_rate": float(np.mean(np.greater(ndcgs, 0))), "ndcg": float(np.mean(ndcgs))}
