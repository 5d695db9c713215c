"""Command-line options generated from the fields of `Config`, so that a new setting needs no code here."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Annotated, Any

import typer

from hogwild_w2v.cli.options import Command, add_options, make_option
from hogwild_w2v.config.schema import get_setting_fields
from hogwild_w2v.config.setting_fields import SettingField

ConfigOption = Annotated[
    str | None, typer.Option("--config", metavar="FILE.yaml", help="Settings, which flags override.")
]
CorpusArgument = Annotated[
    list[str] | None,
    typer.Argument(metavar="CORPUS", help="Files or directories, as for --corpus.", show_default=False),
]


def add_setting_options(
    command_name: str, predicate: Callable[[SettingField], bool] = lambda field: True
) -> Callable[[Command], Command]:
    """Return a decorator that adds an option for each setting that applies to `command_name` and meets `predicate`."""
    fields = [
        field
        for field in get_setting_fields().values()
        if command_name not in field.properties.excluded_commands and predicate(field)
    ]
    return partial(add_options, options=list(map(_make_setting_option, fields)))


def collect_cli_settings(options: dict[str, Any], files: list[str] | None) -> dict[str, Any]:
    """Collect the settings present on the command line.

    Args:
        options: The value of every setting option, None or empty if it is absent.
        files: Positional arguments. They are appended to `corpus`, since `--corpus *.txt` expands to them.

    Returns:
        The unvalidated values by setting name.
    """
    options = options | {"corpus": [*(options["corpus"] or []), *(files or [])]}
    return {name: value for name, value in options.items() if value is not None and value != []}


def _make_setting_option(field: SettingField) -> inspect.Parameter:
    properties, declaration = field.properties, field.flag
    option_type: Any
    if field.is_boolean:
        option_type = bool | None
        if field.default is not False:
            declaration += f"/--no-{field.flag.removeprefix('--')}"
    else:  # `make_config` converts the strings, so that a flag and a YAML key give the same error.
        option_type = list[str] | None if field.is_repeatable else str | None
    help_text = properties.description
    if field.default and not field.is_boolean:
        label = "Default for text" if properties.default_depends_on_input else "Default"
        help_text += f" {label}: {field.default[0] if field.is_repeatable else field.default}."
    return make_option(
        field.name,
        option_type,
        None,
        declaration,
        help=help_text,
        metavar=properties.metavar or ("N" if field.is_numeric else "NAME"),
        hidden=properties.help_group is None,
        rich_help_panel=properties.help_group,
        show_default=False,
    )
