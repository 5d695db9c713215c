"""Kill training runs (`runs`) or overwrites (`overwrites`) at random moments, and check what is left. Linux only."""

import logging
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from itertools import product
from pathlib import Path
from typing import Any

import psutil
import typer
import yaml

from benchmarks.overwrites import kill_overwrites
from benchmarks.processes import CLI, list_session_processes, list_shared_segments, start_process, wait_for_success
from hogwild_w2v import HogwildError, load, resume, train
from hogwild_w2v.corpus import demo_corpus
from hogwild_w2v.hogwild.worker_pool import WORKER_MODULE
from hogwild_w2v.storage import file_names, run_reader
from hogwild_w2v.storage.checkpoint import Checkpoint

TIMEOUT_SECONDS = 5
STARTUP_SECONDS = 0.7
SIGNALS = ("SIGKILL", "SIGTERM", "SIGINT", "SIGHUP")
TARGETS = ("coordinator", "group", "worker")
MODELS: dict[str, dict[str, Any]] = {
    "skipgram": {},
    "cbow": {"architecture": "cbow"},
    "tree": {"objective": "hierarchical"},
    "cbow tree": {"architecture": "cbow", "objective": "hierarchical"},
    "subwords": {"subwords": "3-4"},
    "phrases": {"phrases": 1, "phrase_threshold": 1},
    "init_from": {"init_from": "earlier"},
}
INPUTS: dict[str, dict[str, Any]] = {
    "text": {"corpus": "text.txt"},
    "table": {"corpus": "table.csv", "item": "word", "group": "line"},
    "graph": {"corpus": "graph.edges", "graph": True, "walks": 4, "walk_length": 20},
    "memory": {},
}
_UNSUPPORTED = (("phrases", "table"), ("phrases", "graph"))
JOBS = [job for job in product(MODELS, INPUTS, ("numba", "numpy")) if job[:2] not in _UNSUPPORTED]
_COMMON_SETTINGS = {
    "dim": 16,
    "epochs": 20,
    "min_count": 1,
    "checkpoint_seconds": 0.02,
    "out": "run",
    "overwrite": True,
}
_FROM_MEMORY = """
import sys
try:
    import hogwild_w2v
    hogwild_w2v.train(map(str.split, open("text.txt")), config="job.yaml", workers=sys.argv[-1])
except KeyboardInterrupt:
    sys.exit(130)
except hogwild_w2v.HogwildError as error:
    sys.exit(str(error))
"""


def list_worker_pids(session_id: int) -> list[int]:
    """Return the pids of the workers in the POSIX session `session_id`."""
    with suppress(psutil.Error):
        return [member.pid for member in list_session_processes(session_id) if WORKER_MODULE in member.cmdline()]
    return []


def check_process_exit(process: subprocess.Popen[str], segments_before: set[Path]) -> tuple[str, list[str]]:
    """Wait for the signalled `process`. Return its stderr and faults, such as segments not in `segments_before`."""
    try:
        stderr = process.communicate(timeout=TIMEOUT_SECONDS)[1]  # Every process of the run holds this pipe.
    except subprocess.TimeoutExpired:
        os.killpg(process.pid, signal.SIGKILL)
        return process.communicate()[1], ["hang"]
    psutil.wait_procs(list_session_processes(process.pid), timeout=0.3)
    checks = {
        "orphan": list_session_processes(process.pid),
        "leaked segment": list_shared_segments() - segments_before,
        "traceback": "Traceback" in stderr,
        "tracker warning": "resource_tracker" in stderr,
    }
    return stderr, [fault for fault, is_found in checks.items() if is_found]


def write_inputs(directory: Path) -> None:
    """Write every kind of corpus, and a pretrained model, to `directory`."""
    lines = [line.split() for line in demo_corpus.generate_text().splitlines()[:2000]]
    rows = [f"{line_index},{word}\n" for line_index, line in enumerate(lines) for word in line]
    (directory / "text.txt").write_text("".join(" ".join(line) + "\n" for line in lines))
    (directory / "table.csv").write_text("".join(["line,word\n", *rows]))
    (directory / "graph.edges").write_text("".join(f"{line[0]} {line[-1]}\n" for line in lines))
    train(lines[:1000], dim=16, epochs=2, workers=1, engine="numpy", out=directory / "earlier", overwrite=True)


class Job:
    """One model, input and engine. Its run is repeatedly killed and resumed, and restarted once it finishes."""

    def __init__(self, directory: Path, model: str, kind: str, engine: str) -> None:
        self.directory, self.run, self.workers = directory, directory / "run", 1
        (directory / "job.yaml").write_text(
            yaml.safe_dump(_COMMON_SETTINGS | MODELS[model] | INPUTS[kind] | {"engine": engine})
        )
        cli_command = (*CLI, "train", "--config", "job.yaml", "--workers")
        self.command = (sys.executable, "-c", _FROM_MEMORY) if kind == "memory" else cli_command
        shutil.rmtree(self.run, ignore_errors=True)
        process = start_process([*self.command, 1], directory)
        config_write_time, matrix_write_time = (
            self._wait_for_write(name, process) for name in (file_names.CONFIG, file_names.W_IN)
        )
        wait_for_success(process)
        self.training_seconds, self.reference_manifest = matrix_write_time - config_write_time, load(self.run).manifest
        shutil.rmtree(self.run)

    def kill(self, rng: random.Random) -> list[str]:
        """Signal a run at a time drawn from `rng`. Return its state, if the signal was sent, and any faults."""
        if is_new := self.get_state() == "not started":
            self.workers = rng.choice((1, 1, 2, 3))
        signal_number, target = signal.Signals[rng.choice(SIGNALS)], rng.choice(TARGETS)
        previous_segments, previous_token_count = list_shared_segments(), self.read_saved_token_count()
        process = start_process([*self.command, self.workers] if is_new else [*CLI, "resume", self.run], self.directory)
        if is_early := rng.random() < 0.3:  # while it imports, reads, and starts its workers
            time.sleep(rng.uniform(0.1, STARTUP_SECONDS))
        else:
            self._wait_for_write(file_names.CONFIG, process)
            time.sleep(rng.uniform(0, self.training_seconds / 5))
        targets = {"coordinator": [process.pid], "group": [-process.pid], "worker": []}[target]
        while process.poll() is None and not (targets := targets or list_worker_pids(process.pid)):
            time.sleep(0.01)
        has_started, outcome = self.get_state() != "not started", list[str]()
        with suppress(ProcessLookupError):
            if process.poll() is None:
                os.kill(rng.choice(targets), signal_number)
                outcome = ["signalled"]
        if not outcome:
            wait_for_success(process)
        stderr, faults = check_process_exit(process, previous_segments)
        if (state := self.get_state()) == "finished":
            faults += self.finish_and_verify()
        else:
            must_save = has_started and not is_early and signal_number != signal.SIGKILL
            is_lost = self.read_saved_token_count() < previous_token_count or (has_started and state == "not started")
            faults += ["lost work"] * (is_lost or (must_save and state != "checkpoint"))
            faults += ["false success"] * (process.returncode == 0)
        if faults:
            print(f"{signal_number.name} to the {target}, {self.workers} workers, {state}: {faults}\n{stderr}")
        return [*outcome, *[state] * len(outcome), *faults, *["FAULTY"] * bool(faults)]

    def finish_and_verify(self) -> list[str]:
        """Finish the run, and remove it. Returns the faults of its result."""
        # A user would resume any killed run. For a finished run, that only removes temporary files.
        with suppress(*[HogwildError] * (self.get_state() == "finished")):
            resume(self.run)
        (vectors := load(self.run)).verify()
        manifest, files = vectors.manifest, {path.name for path in self.run.iterdir()}
        shutil.rmtree(self.run)
        checks = {
            "checksum mismatch": self.workers == 1 and manifest["checksums"] != self.reference_manifest["checksums"],
            "token count mismatch": manifest["training"]["tokens"] != self.reference_manifest["training"]["tokens"],
            "leftover file": files
            - {
                file_names.LOCK,
                file_names.MANIFEST,
                file_names.VOCABULARY,
                *file_names.ARRAY_FILES,
                *file_names.ATTACHMENTS,
            },
        }
        return [fault for fault, is_found in checks.items() if is_found]

    def get_state(self) -> str:
        if not any(
            (parent / file_names.MANIFEST).exists() for parent in (self.run, self.run / file_names.COMMITTED_RUN)
        ):
            return "not started"
        if run_reader.read_manifest(self.run).finished:
            return "finished"
        return "checkpoint" if (self.run / file_names.CHECKPOINT).exists() else "started"

    def read_saved_token_count(self) -> int:
        return (
            Checkpoint(self.run / file_names.CHECKPOINT).read_state().training_state.tokens
            if self.get_state() == "checkpoint"
            else 0
        )

    def _wait_for_write(self, name: str, process: subprocess.Popen[str]) -> float:
        """Wait until the process has written this file, or has ended. Returns the time."""

        def read_mtime() -> int:
            with suppress(FileNotFoundError):
                return (self.run / name).stat().st_mtime_ns
            return 0

        previous_mtime = read_mtime()
        while process.poll() is None and read_mtime() == previous_mtime:
            time.sleep(0.003)
        return time.perf_counter()


def kill_runs(
    each: int = 20, first: int = 0, jobs: int = len(JOBS), seed: int = 0, directory: Path | None = None
) -> None:
    """Signal each job's runs `each` times. With one worker, the result must equal an uninterrupted run's bytes.

    `first` and `jobs` select a range of the jobs. `directory` keeps the compiled kernels between invocations.
    """
    logging.disable(logging.WARNING)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # Under nohup or `&`, the runs would ignore these.
    signal.signal(signal.SIGHUP, signal.SIG_DFL)
    total_counts = Counter[str]()
    with tempfile.TemporaryDirectory() as scratch:
        (directory := Path(directory or scratch).resolve()).mkdir(exist_ok=True)
        os.environ["HOGWILD_W2V_CACHE"] = str(directory / "cache")
        write_inputs(directory)
        for job_key in JOBS[first:][:jobs]:
            rng, job, job_counts = random.Random(f"{seed} {job_key}"), Job(directory, *job_key), Counter[str]()
            while job_counts["signalled"] < each:
                job_counts.update(job.kill(rng))
            if job.get_state() != "not started" and (faults := job.finish_and_verify()):
                job_counts.update([*faults, "FAULTY"])
            print(*job_key, dict(job_counts), flush=True)
            total_counts += job_counts
    print(dict(total_counts))
    sys.exit(bool(total_counts["FAULTY"]))


if __name__ == "__main__":
    app = typer.Typer(add_completion=False)
    app.command("runs")(kill_runs)
    app.command("overwrites")(kill_overwrites)
    app()
