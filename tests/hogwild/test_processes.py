"""Worker and coordinator failures, with real processes and signals."""

import gc
import os
import signal
import subprocess
import sys
import time
from contextlib import closing, suppress
from pathlib import Path

import psutil
import pytest

from benchmarks.kills import list_session_processes, list_worker_pids
from benchmarks.processes import CLI
from hogwild_w2v import HogwildError, load, resume, train
from hogwild_w2v.config.model_kind import ModelKind
from hogwild_w2v.errors import SignalInterrupt
from hogwild_w2v.hogwild import coordinator, shared_memory, worker_pool
from hogwild_w2v.hogwild.worker_pool import WorkerPool
from hogwild_w2v.storage.checkpoint import Checkpoint
from hogwild_w2v.system import signals

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc and /dev/shm")


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


class TrainingProcess:
    def __init__(self, text, out, *flags):
        self.out, self.checkpoint = out, out / "checkpoint.npz"
        command = [*CLI, "train", text, "--out", out, "--dim", 16, *flags]
        self.process = subprocess.Popen(
            list(map(str, command)),
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        self.pid = self.process.pid

    def wait_until_training(self):
        wait_until((self.out / "vocab.json").exists)
        self.workers = list_worker_pids(self.pid)
        self.segments = [
            mapping.path
            for mapping in psutil.Process(self.pid).memory_maps()
            if mapping.path.startswith(str(shared_memory.SHM_DIRECTORY))
        ]
        return self

    def wait_for_exit(self):
        """Wait until every process of the run has exited, and return the exit code and stderr."""
        stderr = self.process.communicate(timeout=60)[1]
        wait_until(lambda: not list_session_processes(self.pid))
        assert "Traceback" not in stderr and "resource_tracker" not in stderr
        return self.process.returncode, stderr


@pytest.fixture
def start_long_run(tmp_path, demo_text):
    runs = []

    def start_run(*flags):
        runs.append(TrainingProcess(demo_text, tmp_path / "run", "--workers", 2, "--epochs", 100_000, *flags))
        return runs[-1]

    yield start_run
    for run in runs:
        with suppress(ProcessLookupError):
            os.killpg(run.pid, signal.SIGKILL)


@pytest.mark.parametrize(
    "name, target",
    [
        ("SIGINT", "coordinator"),
        ("SIGINT", "group"),
        ("SIGTERM", "coordinator"),
        ("SIGTERM", "group"),
        ("SIGHUP", "group"),
        ("SIGTERM", "worker"),
    ],
)
def test_stop_signal_writes_a_checkpoint_and_prints_the_resume_command(start_long_run, name, target):
    run, number = start_long_run().wait_until_training(), getattr(signal, name)
    os.kill({"coordinator": run.pid, "group": -run.pid, "worker": run.workers[0]}[target], number)
    exit_code, stderr = run.wait_for_exit()
    assert exit_code == 128 + number and name in stderr and f"resume {run.out}" in stderr
    assert Checkpoint(run.checkpoint).read_state().training_state.pending


def test_sigint_during_worker_startup_exits_with_130(start_long_run):
    run = start_long_run()
    wait_until(lambda: list_worker_pids(run.pid))
    os.killpg(run.pid, signal.SIGINT)
    assert run.wait_for_exit()[0] == 130


def test_a_killed_worker_is_named_and_the_checkpoint_kept(start_long_run):
    run = start_long_run("--checkpoint-seconds", 0.05).wait_until_training()
    wait_until(run.checkpoint.exists)
    os.kill(run.workers[1], signal.SIGKILL)
    exit_code, stderr = run.wait_for_exit()
    assert exit_code == 1 and "Worker 2 was killed by SIGKILL" in stderr and "resume" in stderr
    assert Checkpoint(run.checkpoint).read_state().training_state.tokens > 0


@pytest.mark.parametrize("sign", [1, -1], ids=["coordinator", "group"])
def test_sigkill_leaves_no_worker_and_no_segment(start_long_run, sign):
    run = start_long_run().wait_until_training()
    assert run.segments and not any(map(os.path.exists, run.segments))
    os.kill(sign * run.pid, signal.SIGKILL)
    assert run.wait_for_exit() == (-signal.SIGKILL, "")


def test_hung_worker_times_out_and_its_shards_are_trained_on_resume(tmp_path, demo_text, monkeypatch):
    settings, send, batches = {"dim": 16, "workers": 1, "epochs": 8}, WorkerPool.send, []

    def drop_later_batches(self, index, message):
        if isinstance(message, range):
            batches.append(message)
        if len(batches) <= 3:
            send(self, index, message)

    with monkeypatch.context() as patch, pytest.raises(HogwildError, match="Worker 1 stopped answering"):
        patch.setattr(WorkerPool, "send", drop_later_batches)
        patch.setattr(coordinator, "HANG_TIMEOUT_SECONDS", 0.5)
        train(demo_text, out=tmp_path / "run", **settings)
    assert Checkpoint(tmp_path / "run/checkpoint.npz").read_state().training_state.tokens > 0
    assert (resume(tmp_path / "run").w_in == train(demo_text, **settings).w_in).all()


@pytest.mark.slow
def test_frozen_worker_does_not_block_shutdown(start_long_run):
    run = start_long_run().wait_until_training()
    os.kill(run.workers[0], signal.SIGSTOP)
    time.sleep(0.1)
    os.kill(run.pid, signal.SIGTERM)
    assert "Worker 1 stopped answering" in run.wait_for_exit()[1]
    assert run.checkpoint.exists()


def test_second_sigint_exits_without_a_checkpoint(start_long_run):
    run = start_long_run().wait_until_training()
    os.kill(run.workers[0], signal.SIGSTOP)
    for _ in range(2):
        time.sleep(0.3)
        os.kill(run.pid, signal.SIGINT)
    assert run.wait_for_exit()[0] == 130
    assert not run.checkpoint.exists()


def test_two_processes_cannot_write_one_run_directory(start_long_run):
    run = start_long_run().wait_until_training()
    for attempt in (lambda: resume(run.out), lambda: train("demo", out=run.out, overwrite=True)):
        with pytest.raises(HogwildError, match="Another process"):
            attempt()


@pytest.mark.slow
def test_a_killed_run_resumes_to_the_same_bytes(tmp_path, demo_text, cli):
    run = TrainingProcess(demo_text, tmp_path / "run", "--workers", 1, "--epochs", 20, "--checkpoint-seconds", 0.05)
    wait_until(run.checkpoint.exists)
    os.killpg(run.pid, signal.SIGKILL)
    run.wait_for_exit()
    cli("resume", run.out)
    assert (load(run.out).w_in == train(demo_text, dim=16, workers=1, epochs=20).w_in).all()


def test_two_runs_share_a_cold_cache(tmp_path, demo_text, monkeypatch):
    monkeypatch.setenv("HOGWILD_W2V_CACHE", str(tmp_path / "cache"))
    runs = [
        TrainingProcess(demo_text, tmp_path / name, "--workers", 1, "--epochs", 1, "--engine", "numpy") for name in "ab"
    ]
    assert [run.wait_for_exit()[0] for run in runs] == [0, 0]
    assert (load(runs[0].out).w_in == load(runs[1].out).w_in).all()


def test_repeated_training_leaks_no_descriptors_or_mappings():
    def get_open_resources():
        process = psutil.Process()
        return process.num_fds(), [
            mapping.path
            for mapping in process.memory_maps()
            if "psm_" in mapping.path or "hogwild-w2v-" in mapping.path
        ]

    train(["a b c"] * 9, workers=2)
    gc.collect()  # Free other tests' tracebacks.
    before = get_open_resources()
    train(["a b c"] * 9, workers=2)
    descriptor_count, mappings = get_open_resources()
    assert descriptor_count <= before[0] and mappings == before[1]  # Another test's thread may close a descriptor.


def test_a_worker_that_raises_is_named_and_its_traceback_kept():
    with (
        WorkerPool("numpy", ModelKind()) as workers,
        pytest.raises(HogwildError, match="Worker 1 failed: UnboundLocalError") as raised,
    ):
        workers.resize(1)
        workers.wait_until_ready()
        workers.broadcast_and_wait(range(3))  # before it has a WorkerConfig
    assert "in serve" in str(raised.value.__cause__)


def test_unnamed_signal_is_reported_by_number():
    number = signal.SIGRTMIN + 1
    with (
        WorkerPool("numpy", ModelKind()) as workers,
        pytest.raises(HogwildError, match=f"Worker 1 was killed by signal {number}"),
    ):
        workers.resize(1)
        workers.workers[0].process.send_signal(number)
        workers.wait_until_ready()


def test_worker_that_hangs_during_startup_times_out(monkeypatch):
    monkeypatch.setattr(worker_pool, "STARTUP_TIMEOUT_SECONDS", 0.2)
    with (
        WorkerPool("numpy", ModelKind()) as workers,
        pytest.raises(HogwildError, match="Worker 1 timed out"),
    ):
        workers.resize(1)
        workers.workers[0].process.send_signal(signal.SIGSTOP)
        workers.wait_until_ready()


def test_slow_compilation_does_not_time_out(tmp_path, monkeypatch):
    (tmp_path / "slow_worker.py").write_text(
        "import time\nfrom hogwild_w2v.hogwild.worker import Engine, serve\n"
        "Engine.warm_up = lambda _: time.sleep(0.5)\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(worker_pool, "WORKER_MODULE", "slow_worker")
    monkeypatch.setattr(worker_pool, "STARTUP_TIMEOUT_SECONDS", 0.2)
    with WorkerPool("numpy", ModelKind()) as workers:
        workers.resize(1)
        assert workers.workers[0].pipe.poll(60)  # Its imports are done, and the warm-up begins.
        workers.wait_until_ready()


def test_sigint_during_spawn_leaves_no_process(monkeypatch):
    spawn, spawned = subprocess.Popen, []

    def spawn_and_interrupt(*arguments, **options):
        spawned.append(spawn(*arguments, **options))
        signal.getsignal(signal.SIGINT)(signal.SIGINT, None)  # as when another thread has taken the signal
        return spawned[0]

    monkeypatch.setattr(subprocess, "Popen", spawn_and_interrupt)
    with (
        pytest.raises(SignalInterrupt),
        signals.handle_stop_signals(signals.StopRequest()),
        WorkerPool("numpy", ModelKind()) as workers,
    ):
        workers.resize(1)
    assert spawned[0].returncode == -signal.SIGKILL


def test_shared_memory_has_no_name_even_before_workers_attach():
    with closing(shared_memory.SharedArrays.create({"weights": ("float32", (4,))})) as memory:
        assert Path(f"/proc/self/fd/{memory.handle.descriptor}").readlink().name == f"{memory.handle.name} (deleted)"
