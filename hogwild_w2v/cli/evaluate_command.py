"""The `evaluate` command."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.table import Table

from hogwild_w2v.cli.dashboard import display_progress
from hogwild_w2v.cli.options import JsonOption, add_loading_options, add_options, make_dialect_options, pop_dialect
from hogwild_w2v.cli.result_tables import build_score_table, build_table, format_number, print_json
from hogwild_w2v.cli.terminal import create_console, print_message
from hogwild_w2v.config.schema import get_setting_fields
from hogwild_w2v.errors import InputError, require_extra
from hogwild_w2v.storage.run_reader import find_latest_run
from hogwild_w2v.vectors import Embeddings, load
from hogwild_w2v.vectors.embeddings import DEFAULT_RESTRICT_VOCAB
from hogwild_w2v.vectors.evaluation_sets import NAMED_EVALUATION_SETS, load_evaluation_set
from hogwild_w2v.vectors.label_evaluation import score_labels

# For each kind of result: the column label, the result key and the format.
_PRIMARY_METRICS = {
    "analogies": ("accuracy", "accuracy", ".1%"),
    "pairs": ("Spearman", "spearman", ".3f"),
    "labels": ("micro-F1", "micro_f1", ".3f"),
}


@partial(add_options, options=make_dialect_options("Reading --labels"))
@add_loading_options
def run_evaluate(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(metavar="VECTORS", help="Run directories or vector files. Default: the latest run."),
    ] = None,
    sets: Annotated[
        list[str] | None,
        typer.Option(
            "--set",
            help="google, wordsim353, simlex999, demo or a file. Repeatable. Default: the first three.",
        ),
    ] = None,
    labels: Annotated[
        Path | None, typer.Option(help="Score on predicting labels. Each line of the file is a node and its labels.")
    ] = None,
    restrict_vocab: Annotated[
        int, typer.Option(min=1, help="Use the N most frequent words only.")
    ] = DEFAULT_RESTRICT_VOCAB,
    case_sensitive: Annotated[bool, typer.Option("--case-sensitive", help="Do not fold case.")] = False,
    as_json: JsonOption = False,
    **load_options: Any,
) -> None:
    """Score vectors on analogies, word pairs or labels. Several runs share one table."""
    if labels:
        require_extra("sklearn", "--labels", "sklearn")
    label_settings = pop_dialect(load_options) | {
        "fallback_encoding": load_options["encoding"],
        "encoding_errors": load_options["encoding_errors"],
    }
    runs: list[dict[str, Any]] = []
    for path in paths or [find_latest_run()]:
        vectors = load(path, **load_options)
        if not runs:
            set_names = sets or ([] if labels else _get_default_set_names(vectors, path))
            with display_progress(quiet=as_json) as report:
                evaluation_sets = [load_evaluation_set(name, report) for name in set_names]
        results = [
            vectors.evaluate(evaluation_set, restrict_vocab=restrict_vocab, case_insensitive=not case_sensitive)
            for evaluation_set in evaluation_sets
        ]
        runs.append(
            {
                "vectors": str(path),
                "scores": results + ([score_labels(vectors, labels, **label_settings)] if labels else []),
            }
        )
    if as_json:
        return print_json(runs if runs[1:] else runs[0])
    if runs[1:]:
        return create_console().print(_build_comparison_table(runs))
    print_message(path)
    for result in runs[0]["scores"]:
        create_console().print(
            "", _build_label_table(result) if result["kind"] == "labels" else build_score_table(result)
        )


def _get_default_set_names(vectors: Embeddings, path: Path) -> list[str]:
    """Return the sets to use without --set. They contain English words, so nodes and items raise InputError."""
    settings = vectors.run_metadata.parse_settings() if vectors.run_metadata else {}
    is_graph = get_setting_fields()["graph"].convert_value(settings.get("graph", False))
    has_items = bool(settings.get("item"))
    if is_graph or has_items:
        raise InputError(
            f"{path} holds {'nodes' if is_graph else 'items'}, and the default sets contain English words. "
            "Give --labels FILE or --set FILE." + " The command holdout measures recommendations." * has_items
        )
    return ["demo"] if vectors.is_demo else list(NAMED_EVALUATION_SETS)


def _build_comparison_table(runs: list[dict[str, Any]]) -> Table:
    def format_cell(result: dict[str, Any]) -> str:
        _, key, format_spec = _PRIMARY_METRICS[result["kind"]]
        return f"{format_number(result[key], format_spec)} ({result['covered'] / result['total']:.0%})"

    headers = [f"{result['name']} {_PRIMARY_METRICS[result['kind']][0]}" for result in runs[0]["scores"]]
    rows = ([run["vectors"], *map(format_cell, run["scores"])] for run in runs)
    return build_table("Scores, and the fraction of each set that they cover", ["Vectors", *headers], rows)


def _build_label_table(result: dict[str, Any]) -> Table:
    title = (
        f"{result['name']}: {result['labels']:,} labels, on {result['covered']:,} of its {result['total']:,} nodes. "
        f"{result['train_share']:.0%} of them train the classifier."
    )
    rows = [
        [name, *(f"{result[prefix + score]:.3f}" for score in ("micro_f1", "macro_f1"))]
        for name, prefix in (("Vectors", ""), ("Commonest labels", "baseline_"))
    ]
    return build_table(title, ["Predicted from", "Micro-F1", "Macro-F1"], rows)
