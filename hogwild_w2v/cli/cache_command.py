"""The `cache` command."""

import time
from typing import Annotated

import typer

from hogwild_w2v.cli.options import JsonOption
from hogwild_w2v.cli.result_tables import build_table, print_json
from hogwild_w2v.cli.terminal import create_console, print_message
from hogwild_w2v.corpus import corpus_cache
from hogwild_w2v.system.filesystem import get_cache_directory


def run_cache(
    clear: Annotated[
        bool, typer.Option("--clear", help="Remove them and the compiled kernels. Downloads and running jobs stay.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Show or clear the encoded corpora that are kept between runs."""
    if clear:
        corpus_cache.clear_cache()
    entries, limit_bytes, cache_directory = (
        corpus_cache.list_entries(),
        corpus_cache.get_size_limit(),
        get_cache_directory("corpora"),
    )
    if as_json:
        corpora = [
            {"sources": entry.sources, "bytes": entry.size_bytes, "last_used": entry.last_used} for entry in entries
        ]
        return print_json({"folder": str(cache_directory), "limit_bytes": limit_bytes, "corpora": corpora})
    used_bytes = sum(entry.size_bytes for entry in entries)
    print_message(f"{cache_directory}: {used_bytes / 1e6:,.1f} of {limit_bytes / 1e6:,.0f} MB")
    if entries:
        rows = [
            [
                entry.sources,
                time.strftime("%Y-%m-%d %H:%M", time.localtime(entry.last_used)),
                f"{entry.size_bytes / 1e6:,.1f}",
            ]
            for entry in entries
        ]
        create_console().print(build_table(None, ["Corpus", "Last used", "MB"], rows, text_column_count=2))
