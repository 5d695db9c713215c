"""Line charts: a run's loss and rate, and a scaling experiment."""

from itertools import cycle
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np

from hogwild_w2v.errors import InputError
from hogwild_w2v.plots.canvas import BASE_COLORS, format_label, open_figure
from hogwild_w2v.storage.run_reader import read_metrics
from hogwild_w2v.storage.snapshot import is_stored_run

_get_series_key = itemgetter("engine", "machines")


def draw_history(run_directory: Path, path: Path) -> None:
    """Plot the loss and learning rate of the run in `run_directory` over time, to the image `path`."""
    if not is_stored_run(run_directory):
        raise InputError(f"{run_directory} is not a run directory, and only a run directory holds a history.")
    metrics = read_metrics(run_directory)
    with open_figure(path, 8, 5.5) as figure:
        loss_axes, rate_axes = figure.subplots(2, sharex=True)
        for axes, column, title, color in (
            (loss_axes, "loss", "loss a pair", BASE_COLORS[0]),
            (rate_axes, "rate", "rate", BASE_COLORS[1]),
        ):
            axes.plot(metrics["seconds"], metrics[column], ".-", color=color, markersize=3)
            axes.set_ylabel(title)
            axes.grid(alpha=0.25)
        loss_axes.set_title(format_label(run_directory.resolve().name))
        rate_axes.set_xlabel("seconds of training")


def draw_scaling(summary: list[dict[str, Any]], machine: dict[str, Any], path: Path) -> None:
    """Plot speed, speed-up, and the first score or else the loss, against the worker count.

    Args:
        summary: The `summary` rows of `scaling.json`.
        machine: The description of the machine, with `cpu` and `cores`.
        path: The output image.
    """
    score_name = next(iter(summary[0]["scores"]), None)
    summary = [row | {"workers": row["machines"] * row["workers"]} for row in summary]
    worker_counts = sorted({row["workers"] for row in summary})
    # A cluster's cores are not this machine's.
    core_count = machine["cores"] if any(row["above_cores"] for row in summary) else worker_counts[-1]
    with open_figure(path, 11, 3.8) as figure:
        speed_axes, speedup_axes, quality_axes = figure.subplots(1, 3, sharex=True)
        for (engine, machines), color in zip(dict.fromkeys(map(_get_series_key, summary)), cycle(BASE_COLORS)):
            rows = [row for row in summary if _get_series_key(row) == (engine, machines)]
            name = engine + f", {machines} machines" * (machines > 1)
            workers, speeds, min_speeds, max_speeds, speedups = (
                np.array([row[key] for row in rows])
                for key in ("workers", "words_per_second", "slowest", "fastest", "speed_up")
            )
            error_ranges = np.array([speeds - min_speeds, max_speeds - speeds]) / 1e6
            speed_axes.errorbar(workers, speeds / 1e6, error_ranges, fmt="o-", color=color, capsize=3, label=name)
            speedup_axes.plot(workers, speedups, "o-", color=color)
            values = [row["scores"][score_name] if score_name else row["final_loss"] for row in rows]
            quality_axes.plot(workers, np.array(values, float), "o-", color=color)
        speedup_axes.plot(
            worker_counts,
            [max(1, min(worker_count, core_count) / worker_counts[0]) for worker_count in worker_counts],
            ":",
            color="grey",
            label="ideal",
        )
        titles = ("million words/s", "speed-up", format_label(score_name) if score_name else "final loss")
        for axes, title in zip((speed_axes, speedup_axes, quality_axes), titles, strict=True):
            axes.set_xscale("log", base=2)
            axes.set_xticks(worker_counts, list(map(str, worker_counts)))
            axes.set(xlabel="workers", title=title, ylim=(0, 1.1 * axes.get_ylim()[1]))
            axes.grid(alpha=0.25)
            if worker_counts[-1] > core_count:
                axes.axvspan(core_count, worker_counts[-1], color="grey", alpha=0.1, lw=0, label="above the cores")
        speed_axes.legend(frameon=False)
        speedup_axes.legend(frameon=False)
        figure.suptitle(f"{machine['cpu']}, {machine['cores']} usable cores")
