"""The progress reports that a run passes to its callback."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Progress:
    """`done` of `total`: bytes to download or read, tokens to train on, files to save, or t-SNE steps."""

    phase: Literal["downloading", "reading", "training", "saving", "mapping"]
    done: int
    total: int | None
    # The remaining fields are set only in the training phase.
    epoch: int = 0
    epochs: int = 0
    words_per_second: float = 0.0
    rate: float = 0.0
    loss: float | None = None
    worker_tokens: tuple[int, ...] = ()


type ProgressCallback = Callable[[Progress], None]


def ignore_progress(progress: Progress) -> None:
    """Discard `progress`. This is the default callback."""
