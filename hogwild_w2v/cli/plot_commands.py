"""The `plot` and `explore` commands."""

import os
import sys
import webbrowser
from pathlib import Path
from typing import Annotated, Any

import typer

from hogwild_w2v.cli.dashboard import display_progress
from hogwild_w2v.cli.name_options import add_name_options
from hogwild_w2v.cli.options import OverwriteOption, QuietOption, VectorsArgument, add_loading_options
from hogwild_w2v.cli.terminal import print_message
from hogwild_w2v.errors import InputError, require_extra
from hogwild_w2v.plots.canvas import get_image_format
from hogwild_w2v.plots.categories import (
    WordSelection,
    index_categories,
    load_label_categories,
    load_word_categories,
    select_words,
)
from hogwild_w2v.plots.charts import draw_history
from hogwild_w2v.plots.explorer import write_explorer
from hogwild_w2v.plots.projection import MAX_MAP_WORDS, Layout, compute_tsne_layout
from hogwild_w2v.plots.word_map import draw_map
from hogwild_w2v.progress import ProgressCallback
from hogwild_w2v.storage.output_paths import prepare_output_file
from hogwild_w2v.vectors import load
from hogwild_w2v.vectors.display_names import ItemNames, NameTable

WordCountOption = Annotated[int, typer.Option(min=3, max=MAX_MAP_WORDS, help="How many words to map.")]
CategoriesOption = Annotated[
    Path | None, typer.Option(metavar="FILE.yaml", help="Words by category. Default: English ones.")
]
LabelsOption = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Colour by labels: a node and its label on each line.")
]
ColorColumnOption = Annotated[
    str | None,
    typer.Option(
        "--colour-column",
        "--color-column",
        metavar="COLUMN",
        help="Colour by this column of --names.",
        rich_help_panel="Names for ids",
    ),
]
IncludeOption = Annotated[list[str] | None, typer.Option(metavar="WORD", help="Map this word too. Repeatable.")]
SeedOption = Annotated[int, typer.Option(min=0, max=2**32 - 1, help="Seed of the layout.")]


@add_loading_options
@add_name_options
def run_plot(
    path: VectorsArgument,
    name_table: NameTable,
    out: Annotated[
        Path | None, typer.Option(help="FILE.png or FILE.svg. Default: map.png in the run directory.")
    ] = None,
    history: Annotated[bool, typer.Option("--history", help="Draw the run's loss and rate instead.")] = False,
    words: WordCountOption = 500,
    include: IncludeOption = None,
    categories: CategoriesOption = None,
    labels: LabelsOption = None,
    colour_column: ColorColumnOption = None,
    seed: SeedOption = 1,
    overwrite: OverwriteOption = False,
    quiet: QuietOption = False,
    **load_options: Any,
) -> None:
    """Draw a t-SNE map of the words, or a run's history."""
    out = out.expanduser() if out else _get_default_output_path(path, "history.png" if history else "map.png")
    if history and (include or categories or labels or name_table.path):
        raise InputError("--history draws no words, so it takes no --include, --categories, --labels or --names.")
    get_image_format(out)
    prepare_output_file(out, overwrite, [path, name_table.path, categories, labels])
    with display_progress(quiet) as progress_callback:
        if history:
            draw_history(path, out)
        else:
            _validate_map_options(categories, labels, colour_column)
            names = name_table.read_names(load(path, **load_options))
            selection = _select_map_words(names, words, include, categories, labels, name_table, seed)
            draw_map(names, selection, _compute_layout(names, selection, seed, progress_callback).points, out)
    _print_output_path(out, quiet)


@add_loading_options
@add_name_options
def run_explore(
    path: VectorsArgument,
    name_table: NameTable,
    out: Annotated[Path | None, typer.Option(help="FILE.html. Default: explorer.html in the run directory.")] = None,
    words: WordCountOption = 5000,
    include: IncludeOption = None,
    categories: CategoriesOption = None,
    labels: LabelsOption = None,
    colour_column: ColorColumnOption = None,
    seed: SeedOption = 1,
    browser: Annotated[bool, typer.Option(help="At a terminal, open the page.")] = True,
    overwrite: OverwriteOption = False,
    quiet: QuietOption = False,
    **load_options: Any,
) -> None:
    """Write a page to search and zoom, which works offline."""
    out = out.expanduser() if out else _get_default_output_path(path, "explorer.html")
    _validate_map_options(categories, labels, colour_column)
    if out.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"End the page's name in .html, not {out.name}. For a picture, use the command plot.")
    prepare_output_file(out, overwrite, [path, name_table.path, categories, labels])
    with display_progress(quiet) as progress_callback:
        names = name_table.read_names(load(path, **load_options))
        selection = _select_map_words(names, words, include, categories, labels, name_table, seed)
        title = "The synthetic demo corpus" if names.vectors.is_demo else path.resolve().name
        write_explorer(names, selection, _compute_layout(names, selection, seed, progress_callback), title, out)
    _print_output_path(out, quiet)
    # Without a display, Python would start a text browser inside the terminal.
    has_display = sys.platform != "linux" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")))
    if browser and has_display and sys.stdin.isatty() and sys.stdout.isatty():
        webbrowser.open(out.resolve().as_uri())


def _get_default_output_path(path: Path, name: str) -> Path:
    return path / name if path.is_dir() else Path(f"{path.name.split('.')[0]}-{name}")


def _validate_map_options(*color_options: object) -> None:
    """Check the extras and `color_options`. Call it before loading the vectors, which is slow for a large file."""
    require_extra("plot", "A map", "openTSNE", "sklearn")
    if sum(map(bool, color_options)) > 1:
        raise InputError("Give only one of --categories, --labels and --colour-column.")


def _select_map_words(
    names: ItemNames,
    word_count: int,
    include: list[str] | None,
    categories_path: Path | None,
    labels_path: Path | None,
    name_table: NameTable,
    seed: int,
) -> WordSelection:
    color_column = name_table.colour_column
    included_rows = [row for text in include or [] for row in names.find_row_indices(text)]
    if color_column:
        return select_words(
            names, word_count, index_categories(names.vectors, names.categories, color_column), seed, included_rows
        )
    categories = (
        load_label_categories(
            names.vectors,
            labels_path,
            fallback_encoding=name_table.fallback_encoding,
            encoding_errors=name_table.encoding_errors,
            **name_table.dialect,
        )
        if labels_path
        else load_word_categories(names.vectors, categories_path)
    )
    return select_words(names, word_count, categories, seed, included_rows)


def _compute_layout(
    names: ItemNames, selection: WordSelection, seed: int, progress_callback: ProgressCallback
) -> Layout:
    return compute_tsne_layout(names.vectors.get_matrix()[selection.row_indices], seed, progress_callback)


def _print_output_path(out: Path, quiet: bool) -> None:
    if not quiet:
        print_message(f"Wrote {out}")
