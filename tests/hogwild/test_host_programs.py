"""Training inside host programs with unusual process state."""

import os
import pickle
import signal
import subprocess
import sys

import pytest

from benchmarks.processes import CLI
from hogwild_w2v import errors, load, train

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs a shell and signal masks")
TRAIN_EXPRESSION = "hogwild_w2v.train(['a b c'] * 9, workers=1)"


def run_script(directory, text, cwd=None):
    """Run `text` as a script in `directory`, assert that it succeeds with empty stderr, and return its stdout."""
    (directory / "script.py").write_text(f"import sys, hogwild_w2v\n{text}\n")
    command = [sys.executable, directory / "script.py"]
    result = subprocess.run(command, cwd=cwd or directory, capture_output=True, text=True, timeout=60)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def test_script_needs_no_main_guard_and_imports_no_heavy_modules(tmp_path):
    (tmp_path / "instrumented_worker.py").write_text(
        "import sys\n"
        "from hogwild_w2v.hogwild import worker\n"
        "def serve(pipe, train=worker.Worker.train):\n"
        "    def train_and_list_modules(self, shards):\n"
        "        report = train(self, shards)\n"
        "        with open('imported.txt', 'w') as file:\n"
        "            print(*sys.modules, file=file)\n"
        "        return report\n"
        "    worker.Worker.train = train_and_list_modules\n"
        "    worker.serve(pipe)\n"
    )
    script = (
        "from hogwild_w2v.hogwild import worker_pool\n"
        f"worker_pool.WORKER_MODULE = 'instrumented_worker'\n{TRAIN_EXPRESSION}\nprint(*sys.modules)"
    )
    main_modules = run_script(tmp_path, script).split()
    worker_modules = set((tmp_path / "imported.txt").read_text().split())
    heavy_modules = {"numba", "matplotlib", "sklearn", "rich", "typer"}
    assert main_modules.count("hogwild_w2v.api") == 1 and not heavy_modules.intersection(main_modules)
    assert "numpy" in worker_modules and not worker_modules & (
        heavy_modules | {"hogwild_w2v.api", "psutil", "requests", "yaml"}
    )


def test_modules_in_the_working_directory_are_not_imported(tmp_path):
    (tmp_path / "work").mkdir()
    for name in ("tokenize", "random", "signal", "linecache", "numpy"):
        (tmp_path / "work" / f"{name}.py").write_text("open('was-run', 'w').close()")
    assert run_script(tmp_path, f"print(len({TRAIN_EXPRESSION}))", cwd=tmp_path / "work") == "3\n"
    assert not (tmp_path / "work/was-run").exists()


def test_training_inside_a_multiprocessing_pool(tmp_path):
    script = (
        "import multiprocessing\n"
        f"def count_words(_): return len({TRAIN_EXPRESSION})\n"
        "if __name__ == '__main__':\n"
        "    with multiprocessing.Pool(2) as pool: print(pool.map(count_words, range(2)))"
    )
    assert run_script(tmp_path, script) == "[3, 3]\n"


def test_training_works_without_standard_streams_and_with_a_socket_timeout(tmp_path):
    script = (
        "import os, socket\n"
        "socket.setdefaulttimeout(5)\n"
        "sys.stdin = sys.stdout = sys.stderr = None\n"
        "os.closerange(0, 3)\n"
        f"assert len({TRAIN_EXPRESSION}) == 3"
    )
    run_script(tmp_path, script)


@posix_only
def test_the_command_trains_with_its_streams_closed(tmp_path):
    command = [*CLI, "train", "demo", "--epochs", "1", "--dim", "8", "--out", tmp_path / "run"]
    result = subprocess.run(["sh", "-c", '"$@" <&- >&-', "sh", *command], capture_output=True, text=True, timeout=60)
    assert result.returncode == 0 and "Traceback" not in result.stderr
    assert load(tmp_path / "run").dim == 8


@posix_only
def test_training_preserves_the_signal_mask():
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
    try:
        train(["a b c"] * 9, workers=1)
    finally:
        after = signal.pthread_sigmask(signal.SIG_SETMASK, before)
    assert after == before | {signal.SIGTERM}


def test_every_error_survives_pickling():
    special = {errors.SignalInterrupt: ("Stopped.", 15), errors.UnknownWordError: ("kng", ["king"])}
    kinds = [kind for kind in vars(errors).values() if isinstance(kind, type) and issubclass(kind, BaseException)]
    assert set(special) < set(kinds)
    for error in (kind(*special.get(kind, ["Failed."])) for kind in kinds):
        copy = pickle.loads(pickle.dumps(error))
        assert (type(copy), str(copy), vars(copy)) == (type(error), str(error), vars(error))
