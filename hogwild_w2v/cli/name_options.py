"""Display names for ids: the options that select the name table, and the printing of rankings with names."""

from functools import partial, wraps
from inspect import signature
from pathlib import Path
from typing import Any

from hogwild_w2v.cli.options import Command, add_options, make_dialect_options, make_option, pop_dialect
from hogwild_w2v.cli.result_tables import build_table, print_json
from hogwild_w2v.cli.terminal import create_console
from hogwild_w2v.config.limits import MAX_DISPLAYED_ROWS
from hogwild_w2v.errors import InputError
from hogwild_w2v.text.node_sides import Side
from hogwild_w2v.vectors.display_names import ItemNames, NameTable
from hogwild_w2v.vectors.similarity import Ranking

_make_name_option = partial(make_option, default=None, rich_help_panel="Names for ids")
_NAME_OPTIONS = [
    _make_name_option("names", Path | None, metavar="TABLE", help="A table that gives each id a name."),
    _make_name_option(
        "id_column", str | None, metavar="COLUMN", help="Its ids. Default: the run's --item column, or id."
    ),
    _make_name_option("name_column", str | None, metavar="COLUMN", help="Its names. Default: name."),
    _make_name_option("names_encoding", str | None, metavar="NAME", help="Its encoding, if not that of the vectors."),
    _make_name_option("names_side", Side | None, help="The side of a bipartite graph that its ids belong to."),
]
_DIALECT_OPTIONS = make_dialect_options("Reading a table")


def add_name_options(command: Command) -> Command:
    """Return `command` with its `name_table` parameter built from --names and the options that describe that table."""

    @wraps(command)
    def run_command(**arguments: Any) -> None:
        path, id_column, name_column, names_encoding, side = (arguments.pop(option.name) for option in _NAME_OPTIONS)
        name_table = NameTable(
            path,
            id_column,
            name_column,
            arguments.get("colour_column"),
            dialect=pop_dialect(arguments),
            encoding=names_encoding,
            fallback_encoding=arguments.get("encoding"),
            encoding_errors=arguments.get("encoding_errors") or "strict",
            side=side,
        )
        command(name_table=name_table, **arguments)

    command_signature = signature(command)
    parameters = [parameter for parameter in command_signature.parameters.values() if parameter.name != "name_table"]
    run_command.__signature__ = command_signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    return add_options(run_command, [*_NAME_OPTIONS, *_DIALECT_OPTIONS])


def print_ranking(
    title: str, key_header: str, score_header: str, ranking: Ranking, names: ItemNames, as_json: bool
) -> None:
    """Print a ranking as a table or as JSON.

    Args:
        title: The table's title.
        key_header: The header of the first column.
        score_header: The header of the last column.
        ranking: The keys and their scores.
        names: If it has display names, they form a middle column.
        as_json: Whether to print a list of objects keyed by the headers.

    Raises:
        InputError: A table would exceed MAX_DISPLAYED_ROWS.
    """
    names.load_names(word for word, _ in ranking)
    headers = [key_header, *(["name"] if names.display_names else []), score_header]
    rows = [[word, *([names.display_names.get(word)] if names.display_names else []), value] for word, value in ranking]
    if as_json:
        return print_json([dict(zip(headers, row, strict=True)) for row in rows])
    if len(rows) > MAX_DISPLAYED_ROWS:
        raise InputError(f"A table shows at most {MAX_DISPLAYED_ROWS:,} rows. Lower --topn, or give --json.")
    cells = ([word, *(name or "" for name in name_cells), f"{value:.4f}"] for word, *name_cells, value in rows)
    create_console().print(
        build_table(title, list(map(str.capitalize, headers)), cells, text_column_count=len(headers) - 1)
    )
