"""The `train` and `resume` commands."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer

from hogwild_w2v import api
from hogwild_w2v.cli.dashboard import display_progress, format_quantity
from hogwild_w2v.cli.options import QuietOption
from hogwild_w2v.cli.result_tables import build_score_table, build_table, format_number
from hogwild_w2v.cli.setting_options import ConfigOption, CorpusArgument, add_setting_options, collect_cli_settings
from hogwild_w2v.cli.terminal import create_console, print_message
from hogwild_w2v.config.requested_settings import collect_requested_settings, load_config
from hogwild_w2v.config.schema import make_config
from hogwild_w2v.errors import UnknownWordError, format_command
from hogwild_w2v.readers.path_reader import PathReader
from hogwild_w2v.storage import file_names
from hogwild_w2v.storage.run_writer import create_output_directory
from hogwild_w2v.system.host import limit_malloc_arenas
from hogwild_w2v.vectors import Embeddings

_PROBE_TOPN = 5


@add_setting_options("train")
def run_train(
    files: CorpusArgument = None, config: ConfigOption = None, quiet: QuietOption = False, **settings: Any
) -> None:
    """Train vectors, and write a run directory.

    \b
    Text:     hogwild-w2v train articles/ --split prose --out words
    A table:  hogwild-w2v train orders.csv --item product --group order_id
    A graph:  hogwild-w2v train edges.txt --graph
    """
    limit_malloc_arenas()
    settings = collect_requested_settings(config, **collect_cli_settings(settings, files))
    output_config = make_config(**{name: settings[name] for name in ("corpus", "out") if name in settings})
    with create_output_directory(output_config) as output_directory, display_progress(quiet) as progress_callback:
        vectors = api.train_from_settings(settings | {"out": output_directory}, PathReader(), progress_callback)
    if not quiet:
        _print_summary(vectors, output_directory)


def run_resume(
    run_directory: Annotated[Path, typer.Argument(metavar="RUN", help="An unfinished run.")],
    corpus: Annotated[list[str] | None, typer.Option(help="Where its corpus is now, if it moved. Repeatable.")] = None,
    workers: Annotated[int | None, typer.Option(help="Default: as many as before.")] = None,
    machines: Annotated[int | None, typer.Option(help="Default: as many as before.")] = None,
    ray_address: Annotated[str | None, typer.Option(help="Default: auto, if the run had one.")] = None,
    quiet: QuietOption = False,
) -> None:
    """Finish a run that was stopped."""
    limit_malloc_arenas()
    with display_progress(quiet) as progress_callback:
        vectors = api.resume(
            run_directory,
            corpus=list(map(Path, corpus)) if corpus else None,
            workers=workers,
            machines=machines,
            ray_address=ray_address,
            progress=progress_callback,
        )
    if not quiet:
        _print_summary(vectors, run_directory)


def _print_summary(vectors: Embeddings, run_directory: Path) -> None:
    config = load_config(run_directory / file_names.CONFIG)
    console, training, seconds = create_console(), vectors.manifest["training"], vectors.manifest["seconds"]
    lines = [
        f"{'Trained' if training['learned'] else 'Nothing was learned for'} {len(vectors):,} x {vectors.dim} "
        f"on {training['engine']}, {format_quantity(training['words_per_second'])} words/s.",
        f"Final loss {format_number(training['final_loss'], '.3f')}. "
        f"{training['kept_share']:.0%} of the tokens were kept.",
        ", ".join(f"{phase} {phase_seconds:.1f} s" for phase, phase_seconds in seconds.items()).capitalize() + ".",
    ]
    console.print("\n".join(lines), soft_wrap=True)
    for result in vectors.scores:
        console.print("", build_score_table(result))
    if config.probes:
        console.print(
            "",
            build_table(
                None, ["Probe", "Nearest"], ([probe, _run_probe(vectors, probe)] for probe in config.probes), 2
            ),
        )
    word = "king" if "king" in vectors.words else str(vectors.words[min(len(vectors) - 1, 100)])
    next_command = format_command(
        "recommend" if config.item else "similar", run_directory, *["--"] * word.startswith("-"), word
    )
    if run_directory.suffix in (".bin", ".vec", ".txt"):  # word2vec's own -output names a vector file.
        export_command = format_command("export", run_directory, f"FILE{run_directory.suffix}")
        print_message(f"\n{run_directory} is a run directory. For a vector file, run: {export_command}")
    print_message(f"\nSaved to {run_directory}\nNext: {next_command}")


def _run_probe(vectors: Embeddings, probe: str) -> str:
    """Return the formatted nearest words for `probe`, which is a word or an analogy such as man:king::woman."""
    analogy_match = re.fullmatch(r"(.+?):(.+?)::(.+?)(?::\??)?", probe)
    with suppress(UnknownWordError):
        if analogy_match:
            a, b, c = (vectors.parse_key(word.strip()) for word in analogy_match.groups())
            ranking = vectors.analogy(a, b, c, _PROBE_TOPN)
        else:
            ranking = vectors.most_similar(vectors.parse_key(probe), topn=_PROBE_TOPN)
        return ", ".join(f"{word} {cosine:.2f}" for word, cosine in ranking)
    return "(not in the vocabulary)"
