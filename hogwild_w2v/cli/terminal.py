"""Terminal output in which user text is never interpreted as markup or escape sequences."""

import re
from contextlib import suppress

from rich.console import Console

_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def create_console(stderr: bool = False) -> Console:
    """Return a console on stdout, or on stderr if `stderr`, that ignores markup. Style with `rich.text.Text`."""
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def escape_control_characters(text: object) -> str:
    """Return `str(text)` with control, bidirectional and surrogate characters replaced by backslash escapes."""
    return _CONTROL_CHARACTER.sub(lambda match: match[0].encode("unicode_escape").decode(), str(text))


def print_message(message: object) -> None:
    """Print `message` to stdout, escaped and without line wrapping."""
    create_console().print(escape_control_characters(message), soft_wrap=True)


def print_diagnostic(message: str, style: str = "red") -> None:
    """Print `message` to stderr in the Rich `style`, escaped and without line wrapping."""
    with suppress(OSError):  # The terminal may have been closed.
        create_console(stderr=True).print(escape_control_characters(message), style=style, soft_wrap=True)
