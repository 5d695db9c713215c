"""The `compare` command."""

from pathlib import Path
from typing import Annotated, Any

import typer

from hogwild_w2v.cli.options import JsonOption, add_loading_options
from hogwild_w2v.cli.result_tables import build_table, print_json
from hogwild_w2v.cli.terminal import create_console
from hogwild_w2v.vectors import load
from hogwild_w2v.vectors.embeddings import DEFAULT_COMPARED_WORD_COUNT

_DISPLAYED_NEIGHBOR_COUNT = 4


@add_loading_options
def run_compare(
    a: Annotated[Path, typer.Argument(help="A run directory or a vector file.")],
    b: Annotated[Path, typer.Argument(help="The one to compare it with.")],
    topn: Annotated[int, typer.Option("--topn", "-n", min=1, help="The neighbours to compare for a word.")] = 10,
    words: Annotated[
        int, typer.Option(min=2, help="Compare the N most frequent words that both have.")
    ] = DEFAULT_COMPARED_WORD_COUNT,
    show: Annotated[int, typer.Option(min=0, help="How many of the words that moved most to show.")] = 20,
    as_json: JsonOption = False,
    **load_options: Any,
) -> None:
    """Show how far two runs agree on neighbours, and which words moved most."""
    result = load(a, **load_options).compare(load(b, **load_options), topn, words=words)
    result["moved"] = result["moved"][:show]
    if as_json:
        return print_json(result)
    summary_rows = [
        ["Words in A, in B and in both", ", ".join(f"{count:,}" for count in (*result["words"], result["common"]))],
        ["Words compared", f"{result['compared']:,}"],
        [f"Shared among a word's {result['topn']} neighbours", f"{result['overlap']:.1%}"],
        ["Mean cosine of a word with itself, once aligned", f"{result['cosine']:.3f}"],
    ]
    moved_rows = [
        [
            entry["word"],
            *(", ".join(map(str, neighbors[:_DISPLAYED_NEIGHBOR_COUNT])) for neighbors in entry["neighbours"]),
            f"{entry['cosine']:.3f}",
            f"{entry['overlap']:.0%}",
        ]
        for entry in result["moved"]
    ]
    create_console().print(build_table(f"A: {a}, B: {b}", ["", ""], summary_rows))
    create_console().print(
        "",
        build_table(
            "Moved most", ["Word", "Near in A", "Near in B", "Cosine", "Shared"], moved_rows, text_column_count=3
        ),
    )
