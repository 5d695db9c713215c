"""The `walks` command."""

from pathlib import Path
from typing import Annotated, Any

import typer

from hogwild_w2v.analysis.walk_export import write_walks
from hogwild_w2v.cli.dashboard import display_progress
from hogwild_w2v.cli.options import OverwriteOption, QuietOption
from hogwild_w2v.cli.setting_options import ConfigOption, CorpusArgument, add_setting_options, collect_cli_settings
from hogwild_w2v.cli.terminal import print_message

_RUNTIME_SETTINGS = ("corpus", "cache", "workers")


@add_setting_options(
    "walks", lambda field: "graph" in field.properties.cache_key_for or field.name in _RUNTIME_SETTINGS
)
def run_walks(
    out: Annotated[Path, typer.Option(help="The file to write: text, or .jsonl. Add .gz to compress it.")],
    files: CorpusArgument = None,
    config: ConfigOption = None,
    overwrite: OverwriteOption = False,
    quiet: QuietOption = False,
    **settings: Any,
) -> None:
    """Write a graph's random walks, one per line."""
    settings = collect_cli_settings(settings, files)
    settings.pop("graph", None)  # It is implied, but accepted so that the flags of `train` can be reused.
    with display_progress(quiet) as progress_callback:
        walk_count = write_walks(None, out, config=config, progress=progress_callback, overwrite=overwrite, **settings)
    if not quiet:
        print_message(f"Wrote {walk_count:,} walks to {out}")
