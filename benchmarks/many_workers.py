"""The cost of many workers: vector quality, real and simulated, and the coordinator's CPU time."""

import io
import os
import time
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from statistics import mean
from typing import Any
from unittest.mock import patch

import typer

import hogwild_w2v
from benchmarks import sleeping_worker
from benchmarks.delayed import train_delayed
from benchmarks.workloads import evaluate_text_vectors
from hogwild_w2v.cli.dashboard import display_progress
from hogwild_w2v.hogwild import worker_pool

app = typer.Typer()


@app.command("quality")
def measure_quality(
    text: Path, workers: str = "1,8,32", engines: str = "numba,numpy,simulated", seeds: int = 3
) -> None:
    """Print the standard job's mean scores on TEXT at each worker count."""
    for engine in engines.split(","):
        train: Callable[..., Any] = (
            train_delayed if engine == "simulated" else partial(hogwild_w2v.train, engine=engine)
        )
        for count in workers.split(","):
            runs = [evaluate_text_vectors(train(corpus=text, workers=count, seed=seed)) for seed in range(1, seeds + 1)]
            print(engine, count, {name: round(mean(run[name] for run in runs), 4) for name in runs[0]}, flush=True)


@app.command("coordinator")
def measure_coordinator(text: Path, workers: int = 64, words_per_second: float = 15e6, epochs: int = 1000) -> None:
    """Print the fraction of a core that shard dispatch and the live dashboard use."""
    timestamps = []
    os.environ |= {"FORCE_COLOR": "1", "TERM": "xterm-256color", "COLUMNS": "80", "LINES": "24"}
    os.environ[sleeping_worker.SPEED_VARIABLE] = str(words_per_second)
    worker_patch = patch.object(worker_pool, "WORKER_MODULE", sleeping_worker.__name__)
    with worker_patch, redirect_stdout(io.StringIO()), display_progress(quiet=False) as update_dashboard:

        def record_progress(progress: hogwild_w2v.Progress) -> None:
            update_dashboard(progress)
            if progress.phase == "training":
                timestamps.append((time.perf_counter(), time.process_time()))

        summary = hogwild_w2v.train(
            text, workers=workers, epochs=epochs, engine="numpy", progress=record_progress
        ).manifest["training"]
    cpu_fraction = (timestamps[-1][1] - timestamps[0][1]) / (timestamps[-1][0] - timestamps[0][0])
    million_words = summary["words_per_second"] / 1e6
    print(f"{cpu_fraction:.1%} of a core, dispatching {million_words:.0f}M words/s to {summary['workers']} workers")


if __name__ == "__main__":
    app()
