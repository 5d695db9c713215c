"""The command that runs each trainer on a workload, and the path of its output."""

import shlex
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.gensim_client import find_gensim_python
from benchmarks.processes import CLI, format_flags
from benchmarks.workloads import Workload


class TrainerCommand(NamedTuple):
    command: list[Any]
    output: str


type Trainer = Callable[[Workload, int, int], TrainerCommand]  # arguments: workload, worker count, seed

TUNED_PEER_SETTINGS = {"lr": 0.04, "epochs": 4}  # the fastest found that keep pSGNScc's standard scores
_CONFIGS = Path(__file__).parent.parent / "configs"
_FROM_ARRAY = "import numpy, hogwild_w2v; hogwild_w2v.train(numpy.load({path!r}), out='run', **{settings!r})"
_GENSIM = """
from gensim.models import Word2Vec
Word2Vec(corpus_file={path!r}, sg={sg}, hs={hs}, vector_size={dim}, window={window}, negative={neg}, sample={subsample},
         min_count={min_count}, alpha={lr}, epochs={epochs}, workers={workers}, seed={seed},
).wv.save_word2vec_format("vectors.bin", binary=True)
"""


def make_hogwild_trainer(
    engine: str, from_array: bool = False, config: str | None = None, cli: Sequence[Any] = CLI
) -> Trainer:
    """Return a Trainer that runs `cli` with `engine` and any `config` file, or the API if `from_array`."""

    def build_command(workload: Workload, workers: int, seed: int) -> TrainerCommand:
        settings: dict[str, Any] = {"config": _CONFIGS / config} if config else dict(workload.settings)
        settings |= {"engine": engine, "workers": workers, "seed": seed}
        if "objective" in settings:
            del settings["neg"]
        if from_array:
            return TrainerCommand(
                [sys.executable, "-c", _FROM_ARRAY.format(path=str(workload.array_path), settings=settings)], "run"
            )
        return TrainerCommand([*cli, "train", workload.corpus_path, "--out", "run", *format_flags(settings)], "run")

    return build_command


def build_gensim_command(workload: Workload, workers: int, seed: int) -> TrainerCommand:
    """Return the command that trains gensim on `workload` with `workers` and `seed`."""
    has_tree = workload.settings.get("objective") == "hierarchical"
    model = {"sg": int(workload.settings.get("architecture") != "cbow"), "hs": int(has_tree)}
    settings = workload.settings | model | ({"neg": 0} if has_tree else {})
    script = _GENSIM.format(path=str(workload.peer_corpus_path), workers=workers, seed=seed, **settings)
    return TrainerCommand([find_gensim_python(), "-c", script], "vectors.bin")


def _format_single_dash_flags(flag_names: dict[str, str], settings: dict[str, Any]) -> list[Any]:
    return [part for setting, name in flag_names.items() for part in (f"-{name}", settings[setting])]


def make_word2vec_trainer(program: str, **overrides: Any) -> Trainer:
    """Return a Trainer for a `program` with word2vec.c's flags and no seed. `overrides` replace workload settings."""
    flag_names = {"dim": "size", "window": "window", "neg": "negative", "subsample": "sample", "min_count": "min-count"}
    flag_names |= {"lr": "alpha", "epochs": "iter"}

    def build_command(workload: Workload, workers: int, seed: int) -> TrainerCommand:
        fixed_flags = f"-output vectors.bin -binary 1 -cbow 0 -debug 0 -threads {workers}".split()
        batch = ["-batch-size", 2 * workload.settings["window"] + 1]  # as pWord2Vec's authors advise
        return TrainerCommand(
            [
                *shlex.split(program),
                "-train",
                workload.peer_corpus_path,
                *_format_single_dash_flags(flag_names, workload.settings | overrides),
                *fixed_flags,
                *batch,
            ],
            "vectors.bin",
        )

    return build_command


def make_fasttext_trainer(program: str) -> Trainer:
    """Return a Trainer for the fastText executable `program`."""
    flag_names = {"dim": "dim", "window": "ws", "neg": "neg", "subsample": "t", "min_count": "minCount"}
    flag_names |= {"lr": "lr", "epochs": "epoch"}

    def build_command(workload: Workload, workers: int, seed: int) -> TrainerCommand:
        fixed_flags = f"-output vectors -verbose 0 -thread {workers} -seed {seed}".split()
        if "subwords" not in workload.settings:  # Its default is 3 to 6.
            fixed_flags += ["-maxn", "0", "-bucket", "0"]
        return TrainerCommand(
            [
                *shlex.split(program),
                "skipgram",
                "-input",
                workload.peer_corpus_path,
                *_format_single_dash_flags(flag_names, workload.settings),
                *fixed_flags,
            ],
            "vectors.vec",
        )

    return build_command


BUILT_IN: dict[str, Trainer] = {
    "numba": make_hogwild_trainer("numba"),
    "numpy": make_hogwild_trainer("numpy"),
    "numba-warm": make_hogwild_trainer("numba"),  # the corpus is in the cache
    "numba-first": make_hogwild_trainer("numba"),  # the kernel is not compiled yet
    "numba-array": make_hogwild_trainer("numba", from_array=True),
    "numpy-array": make_hogwild_trainer("numpy", from_array=True),
    "numba-fast": make_hogwild_trainer("numba", config="text8-fast.yaml"),
    "numpy-fast": make_hogwild_trainer("numpy", config="text8-fast.yaml"),
    "numba-best": make_hogwild_trainer("numba", config="text8-best.yaml"),
    "numba-semantic": make_hogwild_trainer("numba", config="text8-semantic.yaml"),
    "gensim": build_gensim_command,
}
