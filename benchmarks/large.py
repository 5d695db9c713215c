"""Time and memory as the corpus and the vocabulary grow."""

import shutil
import tempfile
from pathlib import Path
from statistics import median

import numpy as np
import typer

from benchmarks.processes import CLI, format_flags, measure_peak_memory, time_command


def main(text: Path, copies: int = 10, types: int = 5_000_000, repeats: int = 3) -> None:
    """The standard job, the same on `copies` of the text with the same vocabulary, and `types` distinct tokens."""
    with tempfile.TemporaryDirectory() as scratch:
        directory = Path(scratch)
        with (directory / "copies.txt").open("wb") as file:
            file.writelines([text.read_bytes() + b"\n"] * copies)
        ids = np.random.default_rng(0).permutation(4 * types).reshape(-1, 20) % types
        with (directory / "types.txt").open("w") as lines:
            lines.writelines(f"item{' item'.join(map(str, line.tolist()))}\n" for line in ids)
        jobs: dict[str, list[object]] = {
            "standard": [text.resolve()],
            "standard, numpy": [text.resolve(), "--engine", "numpy"],
            f"{copies} copies": ["copies.txt", "--min-count", 5 * copies],
            f"{copies} copies, min count 5": ["copies.txt"],
            f"{types:,} types": ["types.txt", *format_flags({"min_count": 1, "epochs": 1})],
        }
        commands = {name: [*CLI, "train", *job, "--no-cache", "--out", "run"] for name, job in jobs.items()}
        time_command([*CLI, "train", "demo"], directory)  # compiles
        times: dict[str, list[float]] = {name: [] for name in jobs}
        for _ in range(repeats):
            for name, command in commands.items():
                times[name].append(time_command(command, directory))
                shutil.rmtree(directory / "run")
        for name, command in commands.items():
            print(f"{name}: {median(times[name]):.1f} s, MB {measure_peak_memory(command, directory)}", flush=True)
            shutil.rmtree(directory / "run")


if __name__ == "__main__":
    typer.run(main)
