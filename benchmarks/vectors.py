"""Loading, saving, querying and scoring, beside gensim."""

import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import typer

import hogwild_w2v
from benchmarks.gensim_client import create_keyed_vectors, evaluate_expression, time_expression
from benchmarks.processes import CLI, time_command
from hogwild_w2v.system.downloads import fetch_download
from hogwild_w2v.vectors.evaluation_sets import NAMED_EVALUATION_SETS

type Measurement = Callable[[], tuple[Any, float]]  # returns a result and the seconds that it took


def time_locally(function: Callable[..., Any], *arguments: Any) -> Measurement:
    """Return a measurement of `function(*arguments)` in this process."""

    def measure_call() -> tuple[Any, float]:
        start_time = time.perf_counter()
        return function(*arguments), time.perf_counter() - start_time

    return measure_call


def time_in_gensim(expression: str, **variables: Any) -> Measurement:
    """Return a measurement of `expression` with `variables` in gensim's process, excluding data transfer."""
    return partial(time_expression, expression, **variables)


def compare_times(
    task: str, measurement: Measurement, baseline: Measurement, repeats: int = 1, fraction: float = 1
) -> list[Any]:
    """Print the median times of `repeats` interleaved measurements, and return the last result of each side.

    `baseline` does only `fraction` of the work, and its time is scaled up.
    """
    times: list[list[float]] = [[], []]
    results: list[Any] = [None, None]
    for _ in range(repeats):
        for side, measure in enumerate((measurement, baseline)):
            results[side] = None
            results[side], duration = measure()
            times[side].append(duration)
    median_seconds, baseline_seconds = median(times[0]), median(times[1]) / fraction
    print(
        f"{task}: {median_seconds:.4g} s against {baseline_seconds:.4g} s, {baseline_seconds / median_seconds:.2f}x",
        flush=True,
    )
    return results


def main(run: Path, rows: int = 1_000_000) -> None:
    """RUN is the standard job's run directory."""
    with tempfile.TemporaryDirectory() as scratch:
        directory, vectors = Path(scratch), hogwild_w2v.load(run)
        load_in_gensim = evaluate_expression("gensim.models.KeyedVectors.load_word2vec_format")
        gensim_vectors = load_in_gensim(vectors.export(directory / "run.bin")[0], binary=True)
        questions = str(fetch_download(NAMED_EVALUATION_SETS["google"]))
        result, gensim_result = compare_times(
            "Google analogies",
            time_locally(vectors.evaluate, "google"),
            time_in_gensim("vectors.evaluate_word_analogies(path)", vectors=gensim_vectors, path=questions),
            3,
        )
        print(f"  accuracy {result['accuracy']:.5f} and {gensim_result[0]:.5f}")
        for name in ("wordsim353", "simlex999"):
            result, gensim_result = (
                vectors.evaluate(name),
                gensim_vectors.evaluate_word_pairs(str(fetch_download(NAMED_EVALUATION_SETS[name]))),
            )
            print(
                f"  {name}: Spearman {result['spearman']:.5f} and {gensim_result[1][0]:.5f}, "
                f"Pearson {result['pearson']:.5f} and {gensim_result[0][0]:.5f}"
            )
        compare_times(
            "one query",
            time_locally(vectors.most_similar, "king"),
            time_in_gensim("vectors.most_similar('king')", vectors=gensim_vectors),
            500,
        )
        imports = "import numpy, typer, rich.console, rich.table"
        similar = [*CLI, "similar", run.resolve(), "king"]
        # Recent versions of typer put off most of their own imports until a command runs.
        for name, code in (("imports", imports), ("an empty command", f"{imports}; typer.run(lambda word='': None)")):
            baseline = time_locally(time_command, [sys.executable, "-c", code], directory)
            compare_times(
                f"cli.py similar, against {name}", time_locally(time_command, similar, directory), baseline, 30
            )

        words, matrix = [f"word{row}" for row in range(rows)], np.random.default_rng(0).normal(0, 0.3, (rows, 100))
        vectors = hogwild_w2v.Embeddings(words, matrix)
        gensim_vectors = create_keyed_vectors(words, vectors.w_in)
        gensim_vectors.allocate_vecattrs(["count"], [np.int64])
        for kind, repeats in (("bin", 5), ("txt", 1)):
            path, gensim_path, binary = directory / f"hogwild.{kind}", directory / f"gensim.{kind}", kind == "bin"
            save = time_in_gensim(
                "save(path, binary=binary)",
                save=gensim_vectors.save_word2vec_format,
                path=str(gensim_path),
                binary=binary,
            )
            compare_times(f"save .{kind}", time_locally(vectors.export, path), save, repeats)
            load = time_in_gensim("load(path, binary=binary)", load=load_in_gensim, path=gensim_path, binary=binary)
            compare_times(f"load .{kind}", time_locally(hogwild_w2v.load, gensim_path), load, repeats)
    compare_neighbour_search()


def compare_neighbour_search(rows: int = 100_000, sample_size: int = 2000) -> None:
    """Time top-10 search for all `rows` words. gensim's time is linear, so it is scaled from `sample_size` words."""
    words, matrix = [f"word{row}" for row in range(rows)], np.random.default_rng(0).normal(0, 0.3, (rows, 100))
    vectors = hogwild_w2v.Embeddings(words, matrix)
    gensim_vectors = create_keyed_vectors(words, vectors.w_in)
    rankings, gensim_rankings = compare_times(
        f"neighbours of all {rows:,} words (gensim's time is scaled from {sample_size:,})",
        time_locally(vectors.neighbours, words),
        time_in_gensim("list(map(vectors.most_similar, words))", vectors=gensim_vectors, words=words[:sample_size]),
        repeats=3,
        fraction=sample_size / rows,
    )
    is_equal = [dict(a).keys() == dict(b).keys() for a, b in zip(rankings, gensim_rankings, strict=False)]
    print(f"  the same ten for {np.mean(is_equal):.2%}")


if __name__ == "__main__":
    typer.run(main)
