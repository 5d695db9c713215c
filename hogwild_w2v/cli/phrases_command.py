"""The `phrases` command."""

from collections.abc import Sequence
from itertools import chain
from operator import itemgetter
from pathlib import Path
from typing import Annotated, Any

import typer

from hogwild_w2v.cli.options import JsonOption
from hogwild_w2v.cli.result_tables import build_table, print_json
from hogwild_w2v.cli.terminal import create_console
from hogwild_w2v.errors import InputError
from hogwild_w2v.storage import run_reader
from hogwild_w2v.storage.snapshot import is_stored_run
from hogwild_w2v.text.phrase_table import PHRASE_DELIMITER


def run_phrases(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="A run, or a saved Phrases model.")],
    topn: Annotated[int, typer.Option("--topn", "-n", min=0, help="How many to show of each pass; 0 for all.")] = 20,
    as_json: JsonOption = False,
) -> None:
    """List the phrases that a run joins, best score first."""
    run = run.expanduser()
    passes = [_read_phrase_model(run)] if run.is_file() and not is_stored_run(run) else _read_run_phrases(run)
    top_phrases_by_pass = [
        sorted(pass_phrases, key=itemgetter("score"), reverse=True)[: topn or None] for pass_phrases in passes
    ]
    if as_json:
        print_json(list(chain.from_iterable(top_phrases_by_pass)))
        return
    for pass_number, (top_phrases, pass_phrases) in enumerate(zip(top_phrases_by_pass, passes, strict=True), 1):
        rows = (
            [phrase["phrase"], "" if phrase["count"] is None else f"{phrase['count']:,}", f"{phrase['score']:,.3f}"]
            for phrase in top_phrases
        )
        create_console().print(
            build_table(
                f"Pass {pass_number}: {len(top_phrases):,} of {len(pass_phrases):,} phrases",
                ["Phrase", "Count", "Score"],
                rows,
            )
        )


def _read_run_phrases(run: Path) -> list[list[dict[str, Any]]]:
    if not (passes := run_reader.read_run_metadata(run).phrases.passes):
        raise InputError(f"{run} was trained without phrases. Train it with --phrases 1.")
    return [
        [
            _describe_phrase(PHRASE_DELIMITER.join(phrase.words), phrase.words, pass_number, phrase.count, phrase.score)
            for phrase in pass_phrases
        ]
        for pass_number, pass_phrases in enumerate(passes, 1)
    ]


def _read_phrase_model(path: Path) -> list[dict[str, Any]]:
    from hogwild_w2v.compat.phrases import Phrases

    model = Phrases.load(path)
    scores, counts = (model.export_phrases(), model.vocab) if isinstance(model, Phrases) else (model.phrasegrams, {})
    return [_describe_phrase(text, text.split(model.delimiter), 1, counts.get(text), scores[text]) for text in scores]


def _describe_phrase(
    text: str, words: Sequence[str], pass_number: int, count: int | None, score: float
) -> dict[str, Any]:
    return {"phrase": text, "words": words, "pass": pass_number, "count": count, "score": score}
