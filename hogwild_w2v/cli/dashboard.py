"""Progress display: a live panel on a terminal, and plain lines otherwise."""

import logging
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.panel import Panel
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from hogwild_w2v.cli.terminal import create_console, escape_control_characters
from hogwild_w2v.progress import Progress, ProgressCallback, ignore_progress

_REFRESH_INTERVAL_SECONDS = 0.25
_PRINT_INTERVAL_SECONDS = 5
_SPARKLINE_WIDTH = 30
_MAX_WORKER_ROWS = 8  # With more workers, each gets a cell in a grid instead of a row.
_SPARKLINE_BLOCKS = "▁▂▃▄▅▆▇█"
_CELL_WIDTH = 12


def format_quantity(value: float) -> str:
    """Return `value` to three significant digits with an SI suffix, such as 1.25M."""
    for size, unit in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if value >= size * 0.9995:
            return f"{value / size:.3g}{unit}"
    return f"{value:.0f}"


def _format_duration(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}" if minutes >= 60 else f"{minutes}:{seconds:02}"


def _format_status(progress: Progress) -> str:
    completed = f"{progress.done / progress.total:.0%}" if progress.total else f"{format_quantity(progress.done)}B"
    if progress.phase != "training" or not progress.total:
        return completed
    speed = progress.words_per_second
    remaining = _format_duration((progress.total - progress.done) / speed) if speed else "?"
    return f"{completed}  epoch {progress.epoch}/{progress.epochs}  {remaining} left  {format_quantity(speed)} words/s"


def _format_rate_and_loss(progress: Progress) -> str:
    return f"rate {progress.rate:.5f}  loss {'?' if progress.loss is None else format(progress.loss, '.3f')}"


def _format_sparkline(values: list[float]) -> str:
    """Return a sparkline of `values`. The first bin, the untrained loss, is excluded from the maximum of the scale."""
    bin_count = min(len(values), _SPARKLINE_WIDTH)
    bins = [
        values[index * len(values) // bin_count : (index + 1) * len(values) // bin_count] for index in range(bin_count)
    ]
    means = [sum(bin_values) / len(bin_values) for bin_values in bins]
    low, high = min(means, default=0), max(means[1:] or means, default=0)
    return "".join(_SPARKLINE_BLOCKS[min(7, int(8 * (mean - low) / (high - low or 1)))] for mean in means)


class PlainProgressPrinter:
    """A progress callback that prints a line at each new phase, at intervals, and at the end of training."""

    def __init__(self, console: Console) -> None:
        self.console, self.phase, self.last_print_time = console, "", 0.0

    def __call__(self, progress: Progress) -> None:
        ends_training = progress.phase == "training" and progress.done == progress.total
        if (
            progress.phase != self.phase
            or time.perf_counter() - self.last_print_time > _PRINT_INTERVAL_SECONDS
            or ends_training
        ):
            self.phase, self.last_print_time = progress.phase, time.perf_counter()
            detail = f"  {_format_rate_and_loss(progress)}" if progress.phase == "training" else ""
            self.console.print(f"{progress.phase} {_format_status(progress)}{detail}", soft_wrap=True)


class Dashboard:
    """A progress callback that redraws a panel of the phases, the loss and each worker's speed."""

    def __init__(self, live: Live) -> None:
        self.live, self.last_refresh_time = live, 0.0
        self.phases: dict[str, Progress] = {}
        self.losses: list[float] = []
        self.token_samples: deque[tuple[float, tuple[int, ...]]] = deque(maxlen=20)

    def __call__(self, progress: Progress) -> None:
        now, is_new_phase = time.perf_counter(), progress.phase not in self.phases
        self.phases[progress.phase] = progress
        if progress.phase == "training":
            if (
                not self.token_samples
                or len(self.token_samples[0][1]) != len(progress.worker_tokens)
                or not progress.done
            ):
                self.token_samples.clear()
                self.losses.clear()
            self.token_samples.append((now, progress.worker_tokens))
            if progress.loss is not None and [progress.loss] != self.losses[-1:]:
                self.losses.append(progress.loss)
        if is_new_phase or now - self.last_refresh_time > _REFRESH_INTERVAL_SECONDS or progress.done == progress.total:
            self.last_refresh_time = now
            self.live.update(self.render_panel(), refresh=True)

    def render_panel(self) -> RenderableType:
        """Return the panel for the latest progress."""
        bars = Table.grid(padding=(0, 1), expand=True)
        bars.add_column(style="bold", no_wrap=True)
        bars.add_column(ratio=1)
        bars.add_column(no_wrap=True)
        for position, (phase, progress) in enumerate(self.phases.items(), 1):
            is_finished = position < len(self.phases) and phase != "training"
            bar = ProgressBar(1, 1) if is_finished else ProgressBar(progress.total, progress.done)
            bars.add_row(phase, bar, "done" if is_finished else _format_status(progress))
        renderables: list[RenderableType] = [bars]
        if training := self.phases.get("training"):
            renderables += [
                Text.assemble(_format_rate_and_loss(training), "  ", (_format_sparkline(self.losses), "cyan")),
                "",
                self._render_workers(),
            ]
        return Panel(
            Group(*renderables), title="hogwild-w2v", title_align="left", width=min(self.live.console.width, 100)
        )

    def _render_workers(self) -> RenderableType:
        (start_time, start_tokens), (now, tokens) = self.token_samples[0], self.token_samples[-1]
        speeds = [(end - start) / max(now - start_time, 1e-6) for end, start in zip(tokens, start_tokens, strict=True)]
        max_speed = max(speeds) or 1
        grid = Table.grid(padding=(0, 1))
        if len(speeds) <= _MAX_WORKER_ROWS:
            for worker_number, (speed, token_count) in enumerate(zip(speeds, tokens, strict=True), 1):
                bar = ProgressBar(1, speed / max_speed, width=20, complete_style="green", finished_style="green")
                grid.add_row(
                    f"worker {worker_number}",
                    bar,
                    f"{format_quantity(speed):>5} words/s",
                    f"{format_quantity(token_count):>6} done",
                )
            return grid
        column_count = max(1, (min(self.live.console.width, 100) - 4) // _CELL_WIDTH)
        displayed_count = min(len(speeds), column_count * max(1, self.live.console.height - 10))
        truncation_note = "" if displayed_count == len(speeds) else f" (the first {displayed_count} of {len(speeds)})"
        heading = Text(f"words/s by worker{truncation_note}", "dim")
        cells = Text(no_wrap=True)
        for index, speed in enumerate(speeds[:displayed_count]):
            cells.append("\n" * (index > 0 and index % column_count == 0) + f"{index + 1:>3} ", "dim")
            cells.append(_SPARKLINE_BLOCKS[int(7 * speed / max_speed)], "green" if speed > max_speed / 2 else "red")
            cells.append(f" {format_quantity(speed):<6}")
        return Group(heading, cells)


class _ConsoleLogHandler(logging.Handler):
    """Prints log records, with warnings on a separate console."""

    def __init__(self, console: Console, warning_console: Console) -> None:
        super().__init__()
        self.console, self.warning_console = console, warning_console

    def emit(self, record: logging.LogRecord) -> None:
        with suppress(OSError):
            if record.levelno >= logging.WARNING:
                self.warning_console.print(
                    f"Note: {escape_control_characters(record.getMessage())}", style="yellow", soft_wrap=True
                )
            else:
                self.console.print(escape_control_characters(record.getMessage()), soft_wrap=True)


@contextmanager
def display_progress(quiet: bool, logger_name: str = "hogwild_w2v") -> Iterator[ProgressCallback]:
    """Display progress and the package's log within the context.

    Args:
        quiet: Whether to display only warnings.
        logger_name: The logger whose level is set, and whose INFO records are therefore displayed.

    Yields:
        The progress callback to pass to the library.
    """
    console, logger = create_console(), logging.getLogger("hogwild_w2v")
    console.on_broken_pipe = lambda: setattr(console, "quiet", True)  # type: ignore[method-assign]
    is_live = console.is_terminal and not console.is_dumb_terminal and not quiet
    handler = _ConsoleLogHandler(console, console if is_live else create_console(stderr=True))
    logger.addHandler(handler)
    logging.getLogger(logger_name).setLevel(logging.WARNING if quiet else logging.INFO)
    live = Live(console=console, auto_refresh=False, redirect_stdout=False, redirect_stderr=False)
    display = ignore_progress if quiet else Dashboard(live) if is_live else PlainProgressPrinter(console)

    def report_progress(progress: Progress) -> None:
        with suppress(OSError):  # A closed terminal must not abort the run.
            if is_live:
                live.start()
            display(progress)

    try:
        yield report_progress
    finally:
        logger.removeHandler(handler)
        with suppress(OSError):
            live.stop()
