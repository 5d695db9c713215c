"""Arguments and options that several commands share."""

from collections.abc import Callable, Iterable
from functools import partial
from inspect import Parameter, signature
from pathlib import Path
from typing import Annotated, Any

import typer

VectorsArgument = Annotated[Path, typer.Argument(metavar="VECTORS", help="A run directory or a vector file.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]
OverwriteOption = Annotated[bool, typer.Option("--overwrite", help="Replace the file if it exists.")]
QuietOption = Annotated[bool, typer.Option("--quiet", "-q", help="Print only warnings and errors.")]

type Command = Callable[..., None]


def make_option(name: str, option_type: Any, default: Any, *declarations: str, **option_keywords: Any) -> Parameter:
    """Build a command parameter that Typer parses as an option.

    Args:
        name: The parameter's name.
        option_type: Its type.
        default: Its value if the option is absent.
        *declarations: Its flags. The default derives from `name`.
        **option_keywords: Passed to `typer.Option`.

    Returns:
        A keyword-only parameter for `add_options`.
    """
    annotation = Annotated[option_type, typer.Option(*declarations, **option_keywords)]
    return Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def add_options(command: Command, options: Iterable[Parameter]) -> Command:
    """Return `command` with `options` in place of `**kwargs` in its signature. Its own parameters take precedence."""
    command_signature = signature(command)
    parameters = [
        parameter for parameter in command_signature.parameters.values() if parameter.kind != parameter.VAR_KEYWORD
    ]
    parameters += [parameter for parameter in options if parameter.name not in command_signature.parameters]
    command.__signature__ = command_signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return command


def add_loading_options(command: Command) -> Command:
    """Return `command` with an option for each keyword of `load`, passed in its `**load_options`."""
    make_load_option = partial(make_option, rich_help_panel="Reading a vector file")
    return add_options(
        command,
        [
            make_load_option("limit", int | None, None, min=1, help="Read only the first N rows."),
            make_load_option("encoding", str, "utf-8", help="The encoding of its words."),
            make_load_option("encoding_errors", str, "strict", help="strict, replace or ignore."),
        ],
    )


def make_dialect_options(help_panel: str) -> list[Parameter]:
    """Return the options, listed in `help_panel`, for the table settings `delimiter`, `header` and `quoting`."""
    make_table_option = partial(make_option, rich_help_panel=help_panel, show_default=False)
    return [
        make_table_option(
            "delimiter", str | None, None, metavar="TEXT", help="Its column separator, such as :: or tab."
        ),
        make_table_option(
            "header", bool | None, None, "--header/--no-header", help="Without one, columns are 1, 2, ..."
        ),
        make_table_option("quoting", str | None, None, metavar="NAME", help="double, backslash or none."),
    ]


def pop_dialect(arguments: dict[str, Any]) -> dict[str, Any]:
    """Remove the options of `make_dialect_options` from `arguments`, and return those that the user gave."""
    values = {name: arguments.pop(name) for name in ("delimiter", "header", "quoting")}
    return {name: value for name, value in values.items() if value is not None}
