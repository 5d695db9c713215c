"""The `recommend` and `holdout` commands."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from statistics import fmean
from typing import Annotated, Any

import typer

import hogwild_w2v
from hogwild_w2v.cli.name_options import add_name_options, print_ranking
from hogwild_w2v.cli.options import JsonOption, OverwriteOption, QuietOption, VectorsArgument, add_loading_options
from hogwild_w2v.cli.result_tables import build_table, print_json
from hogwild_w2v.cli.setting_options import ConfigOption, CorpusArgument, add_setting_options, collect_cli_settings
from hogwild_w2v.cli.terminal import create_console, escape_control_characters, print_message
from hogwild_w2v.config.schema import Config, get_setting_fields, make_config
from hogwild_w2v.errors import InputError
from hogwild_w2v.progress import ignore_progress
from hogwild_w2v.storage.output_paths import prepare_output_file
from hogwild_w2v.vectors.display_names import ItemNames, NameTable
from hogwild_w2v.vectors.formats.ranking_files import validate_rankings_path, write_rankings
from hogwild_w2v.vectors.recommendation import ItemFilter, Recommender, report_fallbacks
from hogwild_w2v.vectors.validation import validate_bulk_topn

TopNOption = Annotated[int, typer.Option("--topn", "-n", min=1, help="The length of a list.")]
ColumnOption = Annotated[
    str | None, typer.Option(metavar="COLUMN", help="A column of --table. Default: as in training.")
]
_MIN_KNOWN_FRACTION = 0.01
_METHOD_LABELS = {
    "recommend": "These vectors",
    "vectors": "These vectors",
    "popular": "Most popular",
    "recent": "Recently popular",
    "own": "The group's most frequent",
    "cosine": "Item-to-item cosine",
    "adamic_adar": "Adamic-Adar",
}
_TASK_TITLES = {
    "completion": "{questions:,} items hidden from {groups:,} held-out groups",
    "new_items": "The new items of {groups:,} returning groups",
    "all_items": "All items of {groups:,} returning groups, with --include-seen",
}


@add_loading_options
@add_name_options
def run_recommend(
    path: VectorsArgument,
    name_table: NameTable,
    history: Annotated[list[str] | None, typer.Argument(metavar="ITEM", help="A history, the latest last.")] = None,
    topn: TopNOption = 10,
    out: Annotated[Path | None, typer.Option(help="Write every item's list to this .csv or .parquet file.")] = None,
    table_paths: Annotated[
        list[str] | None, typer.Option("--table", metavar="FILE", help="Write a list for each of its groups instead.")
    ] = None,
    item: ColumnOption = None,
    group: ColumnOption = None,
    order: ColumnOption = None,
    date_order: Annotated[str | None, typer.Option(help="dmy, mdy or ymd, for the dates of --table.")] = None,
    candidates: Annotated[
        str | None, typer.Option(metavar="FILE", help="Recommend only these items, one id per line.")
    ] = None,
    exclude: Annotated[
        str | None, typer.Option(metavar="FILE", help="Never recommend these items, one id per line.")
    ] = None,
    exclude_neighbours: Annotated[
        str | None, typer.Option(metavar="FILE", help="An edge list. Never recommend a node's neighbours in it.")
    ] = None,
    include_seen: Annotated[
        bool, typer.Option("--include-seen", help="Also recommend the history's own items.")
    ] = False,
    encoding: Annotated[
        str | None, typer.Option(help="The encoding of a vector file and --table. Default: as in training, or utf-8.")
    ] = None,
    encoding_errors: Annotated[str | None, typer.Option(help="strict, replace or ignore.")] = None,
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
    **load_options: Any,
) -> None:
    """Recommend items for a history, or write the lists of all items or groups."""
    table_flags = {"item": item, "group": group, "order": order, "date_order": date_order}
    columns = {name: value for name, value in table_flags.items() if value}
    if bool(history) == bool(out) or (table_paths and not out):
        raise InputError("Give the items of one history, or else --out FILE for the lists of all items or groups.")
    if columns and not table_paths:
        raise InputError("--item, --group, --order and --date-order apply only with --table.")
    if out and (name_table.path or as_json):
        raise InputError("--names and --json apply only to the list of one history. A file of lists holds ids.")
    if out:
        input_paths = [*(table_paths or []), *filter(None, [candidates, exclude, exclude_neighbours])]
        validate_rankings_path(out := out.expanduser())
        prepare_output_file(out, overwrite, [path, *_find_table_files(input_paths)])
    encoding_flags = {"encoding": encoding, "encoding_errors": encoding_errors}
    encoding_options: dict[str, Any] = {name: value for name, value in encoding_flags.items() if value}
    vectors = hogwild_w2v.load(path, **load_options | encoding_options)
    recommender = Recommender(vectors)
    adjacency = _read_adjacency(exclude_neighbours, recommender, encoding_options) if exclude_neighbours else None
    item_filter = recommender.build_filter(
        _read_item_ids(candidates, encoding_options),
        _read_item_ids(exclude, encoding_options),
        include_seen,
        adjacency,
    )
    if not out:
        with name_table.open_names(vectors, history or []) as names:
            return _print_recommendations(recommender, item_filter, names, history or [], topn, as_json)
    validate_bulk_topn(topn, len(vectors))
    if table_paths:
        from hogwild_w2v.cli.dashboard import display_progress

        saved_settings = vectors.run_metadata.parse_settings() if vectors.run_metadata else {}
        settings = {
            name: saved_settings[name]
            for name, field in get_setting_fields().items()
            if field.properties.parses_events and name in saved_settings
        }
        with display_progress(quiet=True):
            config = make_config(**settings | columns | name_table.dialect | encoding_options, corpus=table_paths)
            list_count = _write_group_lists(out, recommender, item_filter, config, topn)
    else:
        list_count = write_rankings(
            out, "item", zip(vectors.words, recommender.recommend_many(vectors.words, topn, item_filter), strict=True)
        )
    print_message(f"Wrote {list_count:,} lists to {out}")


def _read_item_ids(path: str | None, encoding_options: dict[str, Any]) -> list[str] | None:
    """Return the non-empty lines of the file `path`, without surrounding spaces. Return None if `path` is None."""
    if path is None:
        return None
    from hogwild_w2v.readers.text_sources import find_sources, read_text_blocks

    config = make_config(corpus=Path(path), **encoding_options)
    blocks = read_text_blocks(find_sources(config, ignore_progress), config, ignore_progress)
    return list(filter(None, map(str.strip, "".join(text for _, text in blocks).splitlines())))


def _read_adjacency(path: str, recommender: Recommender, encoding_options: dict[str, Any]) -> dict[Any, list[Any]]:
    """Return each known node's neighbours in the edge list `path`, which is parsed as in training."""
    from hogwild_w2v.readers.corpus_loader import load_edge_list

    vectors = recommender.vectors
    saved_settings = vectors.run_metadata.parse_settings() if vectors.run_metadata else {}
    settings = {
        name: saved_settings[name]
        for name, field in get_setting_fields().items()
        if "graph" in field.properties.cache_key_for and name in saved_settings and saved_settings.get("graph")
    }
    config = make_config(**settings | encoding_options | {"graph": True, "corpus": Path(path)})
    edges = load_edge_list(config, None, ignore_progress)
    keys = [[vectors.words[row] for row in recommender.find_row_indices([node])] for node in edges.nodes]
    adjacency: dict[Any, list[Any]] = {}
    for pair in edges.endpoints.tolist():
        for source, target in [pair] if config.directed else [pair, pair[::-1]]:
            for key in keys[source]:
                adjacency.setdefault(key, []).extend(keys[target])
    if not adjacency:
        raise InputError(f"No edge of {path} starts at a node in the vocabulary, such as {vectors.words[0]!r:.60}.")
    return adjacency


def _print_recommendations(
    recommender: Recommender, item_filter: ItemFilter, names: ItemNames, history: list[str], topn: int, as_json: bool
) -> None:
    if not recommender.find_row_indices(list(map(names.resolve_key, history))):
        names.resolve_known_key(history[0])  # Raises an error that suggests names as well as ids.
    ranking = recommender.recommend_items(list(map(names.resolve_key, history)), topn, item_filter)
    if unknown := [item for item in history if not recommender.find_row_indices([names.resolve_key(item)])]:
        create_console(stderr=True).print(
            escape_control_characters(f"Left out, as not in the vocabulary: {', '.join(unknown)}")
        )
    print_ranking(
        f"For {', '.join(map(names.resolve_display_name, history))}", "item", "score", ranking, names, as_json
    )


def _find_table_files(table_paths: list[str] | None) -> list[Path | None]:
    if not table_paths:
        return []
    from hogwild_w2v.readers.text_sources import find_sources

    return [source.path for source in find_sources(make_config(corpus=table_paths), ignore_progress)]


def _write_group_lists(path: Path, recommender: Recommender, item_filter: ItemFilter, config: Config, topn: int) -> int:
    from hogwild_w2v.config.limits import MAX_HISTORY_LENGTH
    from hogwild_w2v.readers.table_reader import make_file_table
    from hogwild_w2v.readers.tables.events import open_events
    from hogwild_w2v.readers.text_sources import find_sources

    with open_events(make_file_table(find_sources(config, ignore_progress), config, ignore_progress), config) as events:

        def iter_histories() -> Iterator[list[Any]]:
            return (
                events.decode_items(item_ids)
                for batch in events.iter_batches(MAX_HISTORY_LENGTH, keep_repeats=item_filter.include_seen)
                for item_ids in batch.iter_groups()
            )

        _validate_item_column(recommender, events.items, iter_histories(), config.item)
        rankings = report_fallbacks(recommender.recommend_many(iter_histories(), topn, item_filter))
        return write_rankings(path, "group", zip(events.iter_group_ids(), rankings, strict=True), mark_fallbacks=True)


def _validate_item_column(
    recommender: Recommender, items: Sequence[Any], histories: Iterable[list[Any]], column: str | None
) -> None:
    """Raise InputError unless `column` holds the model's ids. A few accidental matches do not suffice."""
    unknown_items = [item for item in items if not recommender.find_row_indices([item])]
    known_count = len(items) - len(unknown_items)
    if known_count >= _MIN_KNOWN_FRACTION * len(items):
        return
    # Few known items may still cover many groups, as with a model of bestsellers.
    if (
        known_count
        and fmean(bool(recommender.find_row_indices(history)) for history in histories) >= _MIN_KNOWN_FRACTION
    ):
        return
    raise InputError(
        f"The vectors know {known_count:,} of the {len(items):,} items in the column {column!r}. It holds values such "
        f"as {unknown_items[0]!r:.60}, and the vectors such as {recommender.vectors.words[0]!r:.60}. "
        "Name the column of ids with --item."
    )


@add_setting_options("holdout")
def run_holdout(
    files: CorpusArgument = None,
    config: ConfigOption = None,
    topn: TopNOption = 10,
    cutoff: Annotated[
        str | None, typer.Option(metavar="DATE", help="Test from this time on. Default: the last tenth of the events.")
    ] = None,
    test: Annotated[Path | None, typer.Option(metavar="TABLE", help="Test on this table instead.")] = None,
    as_json: JsonOption = False,
    quiet: QuietOption = False,
    **settings: Any,
) -> None:
    """Train on part of a table or graph, and predict the rest beside baselines."""
    from hogwild_w2v.analysis import holdout
    from hogwild_w2v.cli.dashboard import display_progress
    from hogwild_w2v.readers.path_reader import PathReader

    settings = collect_cli_settings(settings, files)
    corpus = PathReader(tuple(settings.pop("corpus"))) if "corpus" in settings else None  # always paths
    with display_progress(quiet or as_json) as progress_callback:
        result = holdout.holdout(
            corpus, topn=topn, cutoff=cutoff, test=test, config=config, progress=progress_callback, **settings
        )
    if as_json:
        return print_json(result)
    if "auc" in result:
        rows = [[_METHOD_LABELS[method], f"{auc:.3f}"] for method, auc in result["auc"].items()]
        create_console().print(build_table(f"{result['edges']:,} hidden edges", ["Method", "AUC"], rows))
        return _print_winner(result["winner"])
    if result["cutoff"]:
        create_console().print(f"Trained on the events before {result['cutoff']}, and tested on the rest.")
    for name, task in result["tasks"].items():
        rows = [
            [_METHOD_LABELS[method], f"{task[method]['hit_rate']:.1%}", f"{task[method]['ndcg']:.3f}", f"{share:.1%}"]
            for method, share in task["coverage"].items()
        ]
        header = ["Method", f"Hit rate at {topn}", f"NDCG at {topn}", "Coverage"]
        create_console().print(build_table(_TASK_TITLES[name].format_map(task), header, rows))
        create_console().print(f"Items to predict that training never saw: {task['unseen_share']:.1%}.")
        _print_winner(task["winner"])


def _print_winner(method: str) -> None:
    if method not in ("recommend", "vectors"):
        create_console().print(f"These vectors do not beat this baseline: {_METHOD_LABELS[method]}.")
