"""Time node vectors from an edge list as whole processes, beside PecanPy and fastnode2vec, and score them alike."""

import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from statistics import mean, median
from typing import Annotated, Any, NamedTuple

import numpy as np
import typer
from xopen import xopen

import hogwild_w2v
from benchmarks.processes import CLI, format_flags, time_command
from hogwild_w2v.cli.result_tables import build_table
from hogwild_w2v.cli.terminal import create_console
from hogwild_w2v.system.host import get_available_cpu_count
from hogwild_w2v.vectors.label_evaluation import score_labels

PAPER = {"dim": 128, "walks": 10, "walk_length": 80, "window": 10, "p": 0.25, "q": 0.25, "epochs": 1}
ENGINES = ("numba", "numpy")
PEERS = {
    "pecanpy": """
from pecanpy.cli import main
import sys
sys.argv[1:] = ("--input edges.tsv --output vectors.txt --mode SparseOTF --dimensions {dim} --num-walks {walks} "
    "--walk-length {walk_length} --window-size {window} --p {p} --q {q} --epochs {epochs} --workers {workers}").split()
main()
""",
    "fastnode2vec": """
from fastnode2vec import Graph, Node2Vec
graph = Graph([line.split() for line in open("edges.tsv")], directed=False, weighted=False)
model = Node2Vec(graph, dim={dim}, walk_length={walk_length}, window={window}, p={p}, q={q}, workers={workers})
model.train(epochs={walks} * {epochs})  # Its epoch is one walk from each node.
model.wv.save_word2vec_format("vectors.txt")
""",
}

type GraphPreparer = Callable[[Path, Path], Any]  # writes edges.tsv into the second directory, and returns the labels


class Job(NamedTuple):
    prepare: GraphPreparer
    settings: dict[str, Any]


def _make_dataset_preparer(name: str) -> GraphPreparer:
    def prepare_dataset(data: Path, directory: Path) -> Path:
        with xopen(next(data.glob(f"{name}.edges*"))) as lines:
            (directory / "edges.tsv").write_text("".join("\t".join(line.split()) + "\n" for line in lines))
        return data / f"{name}.labels"

    return prepare_dataset


def _write_planted_partition(
    data: Path, directory: Path, nodes: int = 500_000, edges: int = 10_000_000, groups: int = 20
) -> Any:
    """Degrees follow a power law, and four edges in five stay inside a group."""
    random = np.random.default_rng(1)
    with (directory / "edges.tsv").open("w") as file:
        for _ in range(edges // 1_000_000):
            sources, targets = (nodes * random.random((2, 1_000_000)) ** 2).astype(int)
            targets += (sources % groups - targets % groups) * (random.random(len(sources)) < 0.8)
            file.write("".join(map("{}\t{}\n".format, sources.tolist(), targets.tolist(), strict=True)))
    return {node: node % groups for node in random.choice(nodes, 4000, replace=False).tolist()}


JOBS = {
    "blogcatalog-paper": Job(_make_dataset_preparer("blogcatalog"), PAPER),
    "blogcatalog-defaults": Job(_make_dataset_preparer("blogcatalog"), {}),
    "cora-paper": Job(_make_dataset_preparer("cora"), PAPER),
    "cora-defaults": Job(_make_dataset_preparer("cora"), {}),
    "10m-edges": Job(_write_planted_partition, PAPER | {"walks": 1}),
}


def measure_trainer(command: list[Any], output: str, directory: Path, labels: Any) -> list[float]:
    """Run `command` in `directory`, and evaluate the vectors in `output` against `labels`.

    Returns:
        Total seconds, seconds of reading and walking, micro-F1 and macro-F1.
    """
    for stale_path in ("run", "cache/corpora"):
        shutil.rmtree(directory / stale_path, ignore_errors=True)
    elapsed_seconds = time_command(command, directory)
    vectors = hogwild_w2v.load(directory / output)
    score = score_labels(vectors, labels)
    return [
        elapsed_seconds,
        vectors.manifest.get("seconds", {}).get("reading", np.nan),
        score["micro_f1"],
        score["macro_f1"],
    ]


def main(
    data: Annotated[Path, typer.Argument(exists=True, help="Holds blogcatalog and cora, as .edges and .labels.")],
    peer_python: Annotated[Path | None, typer.Option(help="A Python that has pecanpy and fastnode2vec.")] = None,
    jobs: Annotated[str, typer.Option(help=f"Any of {', '.join(JOBS)}.")] = ",".join(JOBS),
    run: Annotated[str, typer.Option(help=f"Any of {', '.join([*ENGINES, *PEERS])}.")] = ",".join(["numba", *PEERS]),
    repeats: Annotated[int, typer.Option(help="Runs of hogwild-w2v per real graph. Others run once.")] = 3,
    workers: int = get_available_cpu_count(),
) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        directory = Path(scratch)
        if "numba" in run:
            time_command([*CLI, "train", "demo", "--epochs", 1, "--engine", "numba"], directory)  # compiles the kernel
        for name in jobs.split(","):
            job, results = JOBS[name], {}
            labels = job.prepare(data, directory)
            for trainer in run.split(","):
                if trainer in ENGINES:
                    settings = job.settings | {"engine": trainer, "workers": workers, "out": "run"}
                    command = [*CLI, "train", "edges.tsv", "--graph", *format_flags(settings), "--seed"]
                    seeds = range(1, (1 if job.prepare is _write_planted_partition else repeats) + 1)
                    results[trainer] = [measure_trainer([*command, seed], "run", directory, labels) for seed in seeds]
                elif peer_python and job.settings == PAPER:
                    command = [peer_python.absolute(), "-c", PEERS[trainer].format(workers=workers, **PAPER)]
                    results[trainer] = [measure_trainer(command, "vectors.txt", directory, labels)]
            print_results(name, results)


def print_results(job: str, results: dict[str, list[list[float]]]) -> None:
    """Print a table titled `job` of `results`, the measurements of each trainer."""
    fastest_peer = min((runs[0][0] for name, runs in results.items() if name in PEERS), default=np.nan)
    rows = []
    for name, runs in results.items():
        elapsed_seconds, reading, micro, macro = zip(*runs, strict=True)
        times = (
            f"{value:.2f}"
            for value in (median(elapsed_seconds), median(reading), fastest_peer / median(elapsed_seconds))
        )
        rows.append([name, *(time.replace("nan", "") for time in times), f"{mean(micro):.3f}", f"{mean(macro):.3f}"])
    create_console().print(
        build_table(job, ["Trainer", "Seconds", "To walks", "x faster peer", "Micro-F1", "Macro-F1"], rows)
    )


if __name__ == "__main__":
    typer.run(main)
