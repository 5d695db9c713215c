"""Kill processes that overwrite a run directory or a model file, while another loads both in a loop. Linux only.

Writers are forked from this process, so a kill costs no imports. An audit hook counts their file system operations,
which lets a signal be aimed at any step of the write without depending on how the package stores a model.
"""

import logging
import multiprocessing
import os
import random
import shutil
import signal
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from functools import partial
from importlib import import_module
from itertools import cycle, takewhile
from multiprocessing.connection import wait
from pathlib import Path
from typing import Any

import xxhash

from benchmarks.processes import list_session_processes, list_shared_segments
from hogwild_w2v import Word2Vec, load, train
from hogwild_w2v.storage import file_names

TIMEOUT_SECONDS = 60
SIGNALS = (signal.SIGKILL, signal.SIGTERM, signal.SIGINT)
MODEL_COUNT = 3  # per writer. With three, a stale model differs from both the old and the new one.
WORD_COUNT, DIM = 2000, 128  # the same in every model, so that no shape check can detect a mixture
MODEL_FILES = {
    file_names.MANIFEST,
    file_names.VOCABULARY,
    file_names.SCORES,
    *file_names.ARRAY_FILES,
    *file_names.ATTACHMENTS,
}
_WRITE_EVENTS = {"os.rename", "os.remove", "os.link", "os.symlink", "os.mkdir", "os.rmdir", "os.chmod"}
_FORK = multiprocessing.get_context("fork")


class Phase(IntEnum):
    STARTING = 0  # includes reading the corpus, recording the unfinished run, and training
    WRITING = 1  # from the first file that a save opens, or a training run's first matrix file
    COMMITTING = 2  # from the next rename into the output path, or removal of a model file from it
    FINISHED = 3


@dataclass(frozen=True)
class Write:
    """A call that replaces the output path's model with the one whose digest is `digest`."""

    writer: str
    call: Callable[[], object]
    digest: str

    @property
    def is_training(self) -> bool:
        return self.writer == "train --overwrite"


@dataclass(frozen=True)
class Kill:
    """A signal that is sent `delay` seconds after operation `operation_index`. Index 0 is the writer's start."""

    signal_number: signal.Signals
    operation_index: int
    delay: float  # With 0, the writer waits for the signal just before the operation.


class WriterProcess:
    """Runs a `Write` to its end or to a `Kill`, and records the outcome."""

    def __init__(self, write: Write, output_path: Path, kill: Kill | None = None) -> None:
        self._write, self._output_path, self._kill = write, output_path, kill
        self._phase, self._operation_count = _FORK.RawValue("i", Phase.STARTING), _FORK.RawValue("i", 0)
        self._starting_operation_count = _FORK.RawValue("i", 0)
        self._parent_pipe, self._child_pipe = _FORK.Pipe()

    def run(self) -> None:
        """Set `killed_phase`, which is FINISHED if no signal came in time, and the other results."""
        previous_segments, start_time = list_shared_segments(), time.perf_counter()
        self.killed_phase = Phase.FINISHED
        with self._parent_pipe, self._child_pipe, tempfile.TemporaryFile("w+") as log:
            process = _FORK.Process(target=self._run_child, args=[log.fileno()])
            process.start()
            assert process.pid
            if self._kill and self._parent_pipe in wait([self._parent_pipe, process.sentinel], TIMEOUT_SECONDS):
                time.sleep(self._kill.delay)
                self.killed_phase = Phase(self._phase.value)
                os.kill(process.pid, self._kill.signal_number)
                self._parent_pipe.send(None)
            process.join(TIMEOUT_SECONDS)
            self.exit_code, self.operation_count = process.exitcode, self._operation_count.value
            self.first_writing_index = self._starting_operation_count.value + 1
            self.seconds = time.perf_counter() - start_time
            deadline = time.monotonic() + 5
            while (orphans := list_session_processes(process.pid)) and time.monotonic() < deadline:
                time.sleep(0.005)
            for orphan in orphans:
                orphan.kill()
            log.seek(0)
            self.output = log.read()
        checks = {
            "hang": self.exit_code is None,
            "orphan": orphans,
            "leaked segment": list_shared_segments() - previous_segments,
            "traceback": "Traceback" in self.output,
        }
        self.faults = [fault for fault, is_found in checks.items() if is_found]

    def _run_child(self, log_descriptor: int) -> None:
        os.setsid()
        for descriptor in (1, 2):
            os.dup2(log_descriptor, descriptor)
        sys.addaudithook(self._record_operation)
        try:
            try:
                self._request_signal_if_due()
                self._write.call()
            finally:
                self._phase.value = Phase.FINISHED
                signal.signal(signal.SIGINT, signal.SIG_IGN)
        except KeyboardInterrupt:
            sys.exit(130)

    def _record_operation(self, event: str, arguments: tuple[Any, ...]) -> None:
        is_open = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        if not (is_open or event in _WRITE_EVENTS) or self._phase.value == Phase.FINISHED:
            return
        path = Path(os.path.normpath(str(arguments[event in ("os.rename", "os.link", "os.symlink")])))
        if path.is_absolute() and not path.is_relative_to(self._output_path.parent):  # rmtree's are relative.
            return
        is_replacement = event == "os.rename" or (event == "os.remove" and path.name in MODEL_FILES)
        if is_open and (file_names.W_IN in path.name or not self._write.is_training):
            self._phase.value = Phase.WRITING
        elif is_replacement and self._output_path in (path, path.parent) and self._phase.value == Phase.WRITING:
            self._phase.value = Phase.COMMITTING
        self._operation_count.value += 1
        self._starting_operation_count.value += self._phase.value == Phase.STARTING
        self._request_signal_if_due()

    def _request_signal_if_due(self) -> None:
        if (kill := self._kill) and self._operation_count.value == kill.operation_index:
            self._kill = None
            self._child_pipe.send(None)
            if not kill.delay:
                self._child_pipe.recv()


def compute_model_digest(path: Path) -> str:
    """Load a model, and hash its words, counts, matrices and the settings that differ between the test models."""
    (model := load(path)).verify()
    assert model.run_metadata
    small_files = (
        model.words,
        model.run_metadata.parse_settings()["seed"],
        model.run_metadata.attachments.get(file_names.WORD2VEC),
    )
    digest = xxhash.xxh3_128(repr(small_files).encode())
    for array in (model.counts, model.w_in, model.w_out):
        assert array is not None
        digest.update(array.tobytes())
    return digest.hexdigest()


def run_command(*arguments: object) -> None:
    """Run the CLI with `arguments` in this process."""
    sys.argv = ["hogwild-w2v", *map(str, arguments)]
    import_module("hogwild_w2v.__main__").main()


def prepare_writes(directory: Path, run_directory: Path, model_file: Path) -> dict[Path, list[Write]]:
    """Train the test models. With one worker, a killed and resumed run must reproduce its model byte for byte."""
    writes, file_writes, reference = [], [], directory / "reference"
    for seed in range(MODEL_COUNT):
        words = [f"model{seed}word{index}" for index in range(WORD_COUNT)] * 2
        random.Random(seed).shuffle(words)
        lines = [words[start : start + 20] for start in range(0, len(words), 20)]
        (corpus := directory / f"corpus{seed}.txt").write_text("".join(" ".join(line) + "\n" for line in lines))
        shared: dict[str, Any] = {"epochs": 1, "min_count": 1, "workers": 1, "seed": seed}
        settings: dict[str, Any] = shared | {"dim": DIM, "engine": "numpy"}
        vectors = train(corpus, out=reference, overwrite=True, **settings)
        flags = [f"--{name.replace('_', '-')}={value}" for name, value in settings.items()]
        command = partial(run_command, "train", corpus, *flags, "--out", run_directory, "--overwrite", "--quiet")
        digest = compute_model_digest(reference)
        writes.append(Write("train --overwrite", command, digest))
        writes.append(Write("Embeddings.save", partial(vectors.save, run_directory, overwrite=True), digest))
        (model := Word2Vec(lines, vector_size=DIM, **shared)).save(reference)
        digest = compute_model_digest(reference)
        writes.append(Write("Word2Vec.save to a directory", partial(model.save, run_directory), digest))
        file_writes.append(Write("Word2Vec.save to a file", partial(model.save, model_file), digest))
    return {run_directory: writes, model_file: file_writes}


def load_until_stopped(paths: list[Path], digests: set[str], stop_flag: Any, pipe: Any) -> None:
    """The concurrent reader. It sends its counts through `pipe` at the end."""
    counts = Counter[str]()
    for path in takewhile(lambda _: not stop_flag.value, cycle(paths)):
        try:
            counts["consistent" if compute_model_digest(path) in digests else "mixed"] += 1
        except Exception as error:
            counts["failed"] += 1
            if counts["failed"] <= 5:
                print(f"The reader failed: {error!r}", flush=True)
    pipe.send(counts)


class OverwriteTrials:
    """Successive kills on one output path, so that a writer also meets what an earlier kill left."""

    def __init__(self, writes: list[Write], output_path: Path, seed: int) -> None:
        self.writes, self.output_path, self.random = writes, output_path, random.Random(seed)
        self.baselines: dict[str, WriterProcess] = {}  # an uninterrupted run of each writer
        for write in writes[
            : len(writes) // MODEL_COUNT + 1
        ]:  # The first has no model to replace, so its writer runs twice.
            self.baselines[write.writer] = process = WriterProcess(write, output_path)
            process.run()
            if process.exit_code != 0:
                sys.exit(f"{write.writer} failed:\n{process.output}")

    def run_trial(self, writer: str, signal_number: signal.Signals) -> tuple[Phase, list[str]]:
        """Kill one write, and check the directory. Return the phase of the kill, and the faults."""
        old_digest, old_leftovers = self._read_digest(), self._list_leftovers()
        write = self._choose_write(writer, old_digest)
        process = WriterProcess(write, self.output_path, kill := self._choose_kill(writer, signal_number))
        process.run()
        faults, digest = process.faults, self._read_digest()
        if digest not in (old_digest, write.digest):
            faults.append("lost model")
        elif process.exit_code == 0 and digest != write.digest:
            faults.append("false success")
        if write.is_training:
            faults += self._check_resume(write, process.killed_phase)
        elif signal_number != signal.SIGKILL and self._list_leftovers() - old_leftovers:
            faults.append("leftover after signal")
        if faults:
            print(f"{writer}, {kill}, {process.killed_phase.name}: {faults}\n{digest}", self._list_leftovers())
            print(process.output, flush=True)
        if faults or self.random.random() < 0.5:
            faults += self.check_next_save()
        return process.killed_phase, faults

    def check_next_save(self) -> list[str]:
        """An uninterrupted save must succeed, and remove all that the kills left."""
        write = self._choose_write(self.writes[-1].writer, self._read_digest())
        (process := WriterProcess(write, self.output_path)).run()
        if process.exit_code == 0 and self._read_digest() == write.digest and not self._list_leftovers():
            return []
        print(f"After the next save: {self._list_leftovers()}\n{process.output}", flush=True)
        shutil.rmtree(self.output_path.parent)  # so that one fault is not counted again in later trials
        WriterProcess(self.writes[0], self.output_path).run()
        return ["next save"]

    def _check_resume(self, write: Write, killed_phase: Phase) -> list[str]:
        resume = Write(write.writer, partial(run_command, "resume", self.output_path, "--quiet"), write.digest)
        old_digest = self._read_digest()
        (process := WriterProcess(resume, self.output_path)).run()
        # A run that was killed before it recorded its settings has nothing to resume.
        may_refuse = killed_phase == Phase.STARTING and process.exit_code != 0
        if self._read_digest() not in (write.digest, old_digest if may_refuse else None):
            print(process.output)
            return [*process.faults, "not resumed"]
        return process.faults + ["leftover after resume"] * bool(self._list_leftovers())

    def _choose_write(self, writer: str, old_digest: str) -> Write:
        return self.random.choice([w for w in self.writes if w.writer == writer and w.digest != old_digest])

    def _choose_kill(self, writer: str, signal_number: signal.Signals) -> Kill:
        baseline = self.baselines[writer]
        if self.random.random() < 0.15:
            return Kill(signal_number, 0, self.random.uniform(0, baseline.seconds))
        delay = self.random.choice((0, self.random.uniform(0, 0.001)))
        first_index = 1 if self.random.random() < 0.3 else baseline.first_writing_index
        return Kill(signal_number, self.random.randint(first_index, baseline.operation_count), delay)

    def _read_digest(self) -> str:
        """The digest of the model in the output path, or the error from loading it."""
        try:
            return compute_model_digest(self.output_path)
        except Exception as error:
            return repr(error)

    def _list_leftovers(self) -> set[Path]:
        """Undocumented entries in or beside the output path, and temporary files."""
        expected = {self.output_path, *(self.output_path / name for name in (*MODEL_FILES, file_names.LOCK))}
        return {*self.output_path.parent.rglob("*"), *Path(tempfile.gettempdir()).iterdir()} - expected


def kill_overwrites(kills: int = 500, seed: int = 0, directory: Path | None = None) -> None:
    """Kill `train --overwrite`, `Embeddings.save` and `Word2Vec.save` in turn, `kills` times in all.

    Args:
        kills: The number of signals that must reach a writer before it finishes.
        seed: The seed of the choice of models and moments.
        directory: Where to create the scratch directory, which selects the file system under test.
    """
    logging.disable(logging.WARNING)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # In a background job, the writers would ignore it.
    for module in ("train_commands", "dashboard"):  # The command would import these after each fork.
        import_module(f"hogwild_w2v.cli.{module}")
    with tempfile.TemporaryDirectory(dir=directory) as scratch:
        root = Path(scratch).resolve()
        (root / "tmp").mkdir()
        tempfile.tempdir = os.environ["TMPDIR"] = str(root / "tmp")
        os.environ["HOGWILD_W2V_CACHE"] = str(root / "cache")
        writes_by_path = prepare_writes(root, root / "directory" / "model", root / "file" / "model")
        all_trials = [OverwriteTrials(writes, path, seed) for path, writes in writes_by_path.items()]
        trials_by_writer = {writer: trials for trials in all_trials for writer in trials.baselines}
        stop_flag, (receiver, sender) = _FORK.RawValue("b", False), _FORK.Pipe(duplex=False)
        digests = {write.digest for writes in writes_by_path.values() for write in writes}
        arguments = list(writes_by_path), digests, stop_flag, sender
        _FORK.Process(target=load_until_stopped, args=arguments, daemon=True).start()
        sender.close()
        phases, faults = {writer: Counter[str]() for writer in trials_by_writer}, Counter[str]()
        for index in range(kills):
            signal_index, writer_index = divmod(index, len(phases))
            writer, phase = list(phases)[writer_index], Phase.FINISHED
            while phase == Phase.FINISHED:
                phase, trial_faults = trials_by_writer[writer].run_trial(writer, SIGNALS[signal_index % len(SIGNALS)])
                faults.update(trial_faults)
            phases[writer][phase.name.lower()] += 1
        faults.update(fault for trials in all_trials for fault in trials.check_next_save())
        stop_flag.value = True
        loads = receiver.recv()
    for writer, counts in (phases | {"all writers": sum(phases.values(), Counter[str]())}).items():
        print(f"{writer}: {counts.total()} kills, by phase {dict(counts)}")
    print(f"Concurrent loads: {dict(loads)}\nFaults: {dict(faults)}")
    sys.exit(bool(faults) or set(loads) != {"consistent"})
