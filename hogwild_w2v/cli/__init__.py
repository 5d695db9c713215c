"""The `hogwild-w2v` entry point. A command's docstring is its help text, and its options document its parameters."""

import io
import os
import sys
from functools import wraps
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from hogwild_w2v.cli.options import Command
from hogwild_w2v.cli.terminal import print_diagnostic
from hogwild_w2v.errors import HogwildError, SignalInterrupt
from hogwild_w2v.system.signals import unwind_on_termination
from hogwild_w2v.version import __version__

# The module that defines each command, as the function `run_<command>`.
COMMANDS = {
    "train": "train_commands",
    "resume": "train_commands",
    "similar": "query_commands",
    "analogy": "query_commands",
    "neighbours": "query_commands",
    "embed": "embed_command",
    "phrases": "phrases_command",
    "walks": "walks_command",
    "recommend": "recommend_commands",
    "holdout": "recommend_commands",
    "evaluate": "evaluate_command",
    "compare": "compare_command",
    "info": "model_commands",
    "export": "model_commands",
    "plot": "plot_commands",
    "explore": "plot_commands",
    "scale": "scale_command",
    "node": "node_command",
    "cache": "cache_command",
}


class _SwitchMetavarMixin:
    """Removes the `<bool>` that Typer's help prints beside a switch, as if it took a value."""

    def get_params(self, ctx: Any) -> list[Any]:
        """Return the parameters for the context `ctx`, with an empty metavar on each switch."""
        parameters: list[Any] = super().get_params(ctx)  # type: ignore[misc]
        for parameter in parameters:
            if getattr(parameter, "is_flag", False):
                parameter.metavar = ""
        return parameters


class _Command(_SwitchMetavarMixin, TyperCommand):
    pass


class _Group(_SwitchMetavarMixin, TyperGroup):
    pass


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print(f"hogwild-w2v {__version__}")
        raise typer.Exit


def _declare_global_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Train word2vec vectors on a CPU, fast, and use them."""


def build_app(command: str | None = None) -> typer.Typer:
    """Return the application. If `command` is a command name, only that command is imported and registered."""
    app = typer.Typer(
        cls=_Group,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        callback=_declare_global_options,
        context_settings={"help_option_names": ["--help", "-h"]},
    )
    for name in [command] if command in COMMANDS else COMMANDS:
        function = getattr(import_module(f"{__name__}.{COMMANDS[name]}"), f"run_{name}")
        app.command(name, cls=_Command)(_wrap_with_interrupt_handler(function))
    return app


def _wrap_with_interrupt_handler(command: Command) -> Command:
    """Return `command`, made to print a SignalInterrupt's message. Typer discards that of any KeyboardInterrupt."""

    @wraps(command)
    def run_command(**arguments: Any) -> None:
        try:
            with unwind_on_termination(redeliver=False):
                command(**arguments)
        except SignalInterrupt as interrupt:
            print_diagnostic(str(interrupt), "yellow")
            raise typer.Exit(128 + interrupt.signal_number) from None

    return run_command


def _replace_closed_streams() -> None:
    """Open the null device for each standard stream that was closed at startup, which Python sets to None."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):  # in file descriptor order
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode, errors="backslashreplace"))  # noqa: PTH123, SIM115


def main() -> None:
    """Run the command in `sys.argv`. An expected error is printed without a traceback, and exits with status 1."""
    # After NumPy's import, OpenBLAS's idle threads would spin for 0.1 s on the cores that workers need.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")
    _replace_closed_streams()
    if isinstance(sys.stdout, io.TextIOWrapper):  # The terminal's encoding may not cover every word.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        build_app(sys.argv[1] if len(sys.argv) > 1 else None)()
    except (HogwildError, OSError) as error:
        print_diagnostic(f"Error: {error}")
        sys.exit(1)
    except MemoryError as error:
        print_diagnostic(f"Error: Out of memory. {error}")
        sys.exit(1)
