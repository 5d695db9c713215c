"""Time hogwild-w2v and other trainers as interleaved processes, and evaluate all vectors identically."""

import json
import shutil
import tempfile
from pathlib import Path
from statistics import mean, median
from typing import Annotated, Any

import typer

import hogwild_w2v
from benchmarks import trainers
from benchmarks.processes import CLI, time_command
from benchmarks.workloads import WORKLOADS, Workload
from hogwild_w2v.cli.dashboard import format_quantity
from hogwild_w2v.cli.result_tables import build_table, format_number
from hogwild_w2v.cli.terminal import create_console
from hogwild_w2v.system.host import describe_machine, describe_versions, get_available_cpu_count


def measure_trainer(
    name: str, trainer_command: trainers.TrainerCommand, workload: Workload, directory: Path
) -> dict[str, Any]:
    """Run `trainer_command` on `workload` in `directory`, with the cache state that `name` implies.

    Returns:
        The elapsed time, throughput, scores and phase times.
    """
    if name.endswith("-warm"):
        time_command(trainer_command.command, directory)
    else:
        shutil.rmtree(directory / "cache" / "corpora", ignore_errors=True)
    if name.endswith("-first"):
        shutil.rmtree(directory / "cache" / "kernels", ignore_errors=True)
    elif name.startswith("numba"):
        warmup_command = (
            [*trainer_command.command, "--tokens", 100_000]
            if "--out" in trainer_command.command
            else [*CLI, "train", "demo"]
        )
        time_command(warmup_command, directory)
        shutil.rmtree(directory / "cache" / "corpora", ignore_errors=True)
    shutil.rmtree(directory / "run", ignore_errors=True)
    elapsed_seconds = time_command(trainer_command.command, directory)
    vectors = hogwild_w2v.load(directory / trainer_command.output)
    tokens = (
        vectors.manifest["training"]["tokens"]
        if vectors.manifest
        else workload.token_count * workload.settings["epochs"]
    )
    result = {
        "seconds": elapsed_seconds,
        "words_per_second": tokens / elapsed_seconds,
        "scores": workload.score(vectors),
    }
    result["phases"] = vectors.manifest.get("seconds")
    shutil.rmtree(directory / "run", ignore_errors=True)
    return result


def print_results(job: str, runs: dict[str, list[dict[str, Any]]]) -> None:
    """Print a table titled `job` of `runs`, the measurements of each trainer."""
    medians = {name: median(run["seconds"] for run in results) for name, results in runs.items()}
    peers = [name for name in runs if not name.startswith(("numba", "numpy"))]
    scores = list(next(iter(runs.values()))[0]["scores"])
    rows = [
        [
            name,
            f"{medians[name]:.2f}",
            f"{min(run['seconds'] for run in results):.2f}-{max(run['seconds'] for run in results):.2f}",
            format_quantity(median(run["words_per_second"] for run in results)),
            *(f"{medians[peer] / medians[name]:.2f}x" for peer in peers),
            *(format_number(mean(run["scores"][score] or 0 for run in results), ".3f") for score in scores),
        ]
        for name, results in runs.items()
    ]
    create_console().print(
        build_table(job, ["Trainer", "Seconds", "Range", "Words/s", *(f"vs {peer}" for peer in peers), *scores], rows)
    )


def main(
    text: Annotated[Path, typer.Argument(exists=True, help="Plain text, such as text8.")],
    jobs: Annotated[str, typer.Option(help=f"Any of {', '.join(WORKLOADS)}.")] = "standard",
    run: Annotated[str, typer.Option(help=f"Any of {', '.join(trainers.BUILT_IN)}.")] = "numba,numpy,gensim",
    peer: Annotated[list[str] | None, typer.Option(help="NAME=PATH of a program with word2vec.c's flags.")] = None,
    tuned: Annotated[bool, typer.Option(help="Also run each peer at rate 0.04 for 4 epochs, as NAME-tuned.")] = False,
    fasttext: Annotated[str | None, typer.Option(help="The path of fastText.")] = None,
    against: Annotated[Path | None, typer.Option(help="A checkout of another version, to run on Numba.")] = None,
    repeats: int = 3,
    workers: int = get_available_cpu_count(),
    out: Annotated[Path | None, typer.Option(help="Write every measurement to this JSON file.")] = None,
) -> None:
    selected = {name: trainers.BUILT_IN[name] for name in run.split(",")}
    for name, _, path in (entry.partition("=") for entry in peer or []):
        selected[name] = trainers.make_word2vec_trainer(path)
        if tuned:
            selected[f"{name}-tuned"] = trainers.make_word2vec_trainer(path, **trainers.TUNED_PEER_SETTINGS)
    selected |= {"fastText": trainers.make_fasttext_trainer(fasttext)} if fasttext else {}
    selected |= (
        {"numba-other": trainers.make_hogwild_trainer("numba", cli=(CLI[0], against / "cli.py"))} if against else {}
    )
    report: dict[str, Any] = {"machine": describe_machine(), "versions": describe_versions("numba" in run), "jobs": {}}
    for job in jobs.split(","):
        with tempfile.TemporaryDirectory() as scratch:
            workload = WORKLOADS[job](text, Path(scratch))
            runs: dict[str, list[Any]] = {
                name: [] for name in selected if workload.array_path or not name.endswith("-array")
            }
            report["jobs"][job] = runs
            for seed in range(1, repeats + 1):
                for name, results in runs.items():
                    results.append(
                        measure_trainer(name, selected[name](workload, workers, seed), workload, Path(scratch))
                    )
        print_results(job, runs)
        if out:
            out.write_text(json.dumps(report, indent=2))


if __name__ == "__main__":
    typer.run(main)
