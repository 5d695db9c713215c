"""The errors that users can act on. The CLI prints them without a traceback."""

import re
import shlex
import shutil
import sys
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path


class HogwildError(Exception):
    """An error whose message names the cause and, if there is one, the remedy."""


class InputError(HogwildError, ValueError):
    """A setting, corpus or file that cannot be used."""


class NoTrainingPairsError(InputError):
    """A corpus in which no token has a context."""


class UnsupportedFeatureError(InputError, NotImplementedError):
    """A gensim feature that this package does not implement."""


class EmptyCorpusError(InputError):
    """A corpus, or one machine's partition of it, that has no tokens."""


class EncodingError(InputError):
    """A file is not text in the configured encoding."""


class MissingColumnError(InputError):
    """A table lacks a requested column."""


class UnknownWordError(HogwildError, KeyError):
    """`word` is not in `vocabulary`. Spelling suggestions are computed only when the message is formatted."""

    MAX_SUGGESTION_CANDIDATES = 200_000

    def __init__(self, word: object, vocabulary: Sequence[object] = ()) -> None:
        super().__init__(word)
        self.word, self._vocabulary = word, vocabulary

    def __str__(self) -> str:
        import difflib

        query = str(self.word).casefold()
        # Similar numeric ids are unrelated, so an id matches only the same digits in another type.
        spellings = {
            str(word).casefold(): word
            for word in reversed(self._vocabulary[: self.MAX_SUGGESTION_CANDIDATES])
            if (isinstance(word, str) and isinstance(self.word, str)) or str(word) == query
        }
        suggestions = [repr(spellings[match]) for match in difflib.get_close_matches(query[:100], spellings, 3, 0.75)]
        return f"{self.word!r} is not in the vocabulary." + (
            f" Did you mean {' or '.join(suggestions)}?" if suggestions else ""
        )


class TrainingError(HogwildError, RuntimeError):
    """A run that started and could not finish."""


class DivergenceError(TrainingError):
    """Training diverged, so the matrices must not be saved."""


class SignalInterrupt(KeyboardInterrupt):
    """The signal `signal_number` stopped the run. The message says what was saved."""

    def __init__(self, message: str, signal_number: int) -> None:
        super().__init__(message)
        self.signal_number = signal_number

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (str(self), self.signal_number), vars(self)


def format_command(*arguments: object) -> str:
    """Return a shell-quoted command line with `arguments`, which invokes the CLI as the user did."""
    program = ["hogwild-w2v"]
    if Path(sys.argv[0]).name == "cli.py":
        program = ["python" if shutil.which("python") == sys.executable else sys.executable, sys.argv[0]]
    words = [*program, *map(str, arguments)]
    if sys.platform == "win32":  # cmd.exe has no single quoting, and Windows paths contain no double quotes.
        return " ".join(word if re.fullmatch(r"[\w\\/:.-]+", word) else f'"{word}"' for word in words)
    return shlex.join(words)


def require_extra(extra: str, purpose: str, *modules: str) -> None:
    """Raise HogwildError with the install command unless an extra is installed.

    Args:
        extra: The name of the extra.
        purpose: The feature that requires it, for the error message.
        *modules: The top-level modules that must be importable.
    """
    if not all(map(find_spec, modules)):
        raise HogwildError(
            f"{purpose} needs the {extra} extra. To install it:\n"
            f'  in a checkout:            pip install ".[{extra}]"\n'
            f'  from a git URL or wheel:  pip install "hogwild-w2v[{extra}] @ URL"'
        )
