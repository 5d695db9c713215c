"""The line that says how a table or graph was read. It is cached with the corpus, so every run shows it."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

log = logging.getLogger(__name__)

_OMISSION_PREFIX = " Left out "
_recording: ContextVar[list[str]] = ContextVar("recording")


def log_input_summary(summary: str, omissions: object = None) -> None:
    """Log `summary`, a sentence. With `omissions`, a phrase such as "3 rows without 'item'", it is a warning."""
    summary += f"{_OMISSION_PREFIX}{omissions}." if omissions else ""
    _recording.get([]).append(summary)
    log.log(logging.WARNING if _OMISSION_PREFIX in summary else logging.INFO, summary)


@contextmanager
def record_input_summaries() -> Iterator[list[str]]:
    """Yield a list that receives the summaries logged in this context."""
    with _recording.set(summaries := list[str]()):
        yield summaries
