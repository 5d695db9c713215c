"""A run directory holds one whole model at every file-system operation of a writer, for every reader."""

import errno
import os
import shutil
import signal
import stat
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress
from itertools import count
from random import Random

import numpy as np
import pytest
from filelock import FileLock

from hogwild_w2v import HogwildError, Word2Vec, load, resume, train
from hogwild_w2v.cli.model_commands import run_info
from hogwild_w2v.hogwild import metrics
from hogwild_w2v.storage import file_names, run_reader, snapshot
from tests.support.paths import STORED

SETTINGS = {"dim": 4, "epochs": 2, "workers": 1, "engine": "numpy", "min_count": 1, "subsample": 0}
LINES = [list("abcd"), list("dcba")] * 20
OPERATIONS = ("open", "mkdir", "rename", "replace", "unlink", "rmdir", "chmod", "fsync")

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="platform: needs POSIX file semantics")
# The two models of each pair have different sets of files.
each_replacement = pytest.mark.parametrize(
    "old_sample, new_sample", [("v2/finished-tree", "v1/finished"), ("v3/with-pending-run", "v3/finished-tree")]
)


class StopTraining(Exception):
    pass


@pytest.fixture(autouse=True)
def skip_fsync(monkeypatch):
    """It is slow, and only a power failure would show the difference."""
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)


@contextmanager
def intercept_operations(callback):
    """Call `callback()` before each of `OPERATIONS`, one thread at a time, except for the callback's own."""
    lock, is_nested = threading.RLock(), False

    def wrap_operation(operation):
        def run_operation(*arguments, **keywords):
            nonlocal is_nested
            with lock:
                if not is_nested:
                    is_nested = True
                    try:
                        callback()
                    finally:
                        is_nested = False
                return operation(*arguments, **keywords)

        return run_operation

    with pytest.MonkeyPatch.context() as patch:
        for name in OPERATIONS:
            patch.setattr(os, name, wrap_operation(getattr(os, name)))
        yield


def capture_kill_states(run_path, write):
    """Call `write()`, and return a copy of `run_path` for each distinct state in which a kill could leave it."""
    copies = {}

    def copy_state():
        # Readers ignore what a scratch directory holds, and writers delete it.
        paths = [path.relative_to(run_path) for path in sorted(run_path.rglob("*"))]
        state = tuple(
            (path, (run_path / path).stat().st_ino) for path in paths if not str(path.parent).startswith(".run-writer-")
        )
        if state not in copies:
            copies[state] = shutil.copytree(run_path, run_path.with_name(f"{run_path.name}-{len(copies)}"))

    with intercept_operations(copy_state):
        write()
        os.fsync(0)  # Captures the final state.
    return list(copies.values())


def get_contents(vectors):
    ngrams = vectors.subwords and vectors.subwords.matrix.tobytes()
    phrases = vectors.run_metadata.attachments.get(file_names.PHRASES)
    return vectors.words, vectors.w_in.tobytes(), vectors.w_out.tobytes(), ngrams, phrases, vectors.scores


def list_entries(directory):
    return {path.name for path in directory.iterdir()} - {file_names.LOCK}


def stop_training(progress):
    if progress.phase == "training":
        raise StopTraining


def assert_recovers(run_path, expected):
    """Any writer, even one that is then refused, completes a roll-forward and removes the scratch directories."""
    with pytest.raises(HogwildError, match="already holds a run"):
        expected.save(run_path)
    assert {name for name in list_entries(run_path) if name.startswith(".")} <= {file_names.PENDING_RUN}
    assert get_contents(load(run_path)) == get_contents(expected)


@each_replacement
def test_killed_save_leaves_old_or_new_model(tmp_path, caplog, old_sample, new_sample):
    run_path = shutil.copytree(STORED / old_sample, tmp_path / "run")
    models = load(STORED / old_sample), load(STORED / new_sample)
    (run_path / "notes.txt").write_text("user file")
    model_indices = []
    for state_path in capture_kill_states(run_path, lambda: models[1].save(run_path, overwrite=True)):
        run_reader.verify_run(state_path)
        model_indices.append(list(map(get_contents, models)).index(get_contents(load(state_path))))
        if (state_path / file_names.MANIFEST).exists():  # A program that reads the documented names sees one model too.
            visible_path = shutil.copytree(state_path, f"{state_path}-visible", ignore=shutil.ignore_patterns(".*"))
            assert get_contents(load(visible_path)) in map(get_contents, models)
        assert_recovers(state_path, models[model_indices[-1]])
        assert (state_path / "notes.txt").read_text() == "user file"
        if model_indices[-1]:
            assert list_entries(state_path) == list_entries(STORED / new_sample) | {"notes.txt"}
    assert model_indices == sorted(model_indices) and model_indices.count(0) > 1 and model_indices.count(1) > 10
    assert not caplog.records


def test_killed_first_save_can_be_repeated(tmp_path):
    model, run_path = Word2Vec.load(STORED / "v3" / "word2vec-class"), tmp_path / "run"
    run_path.mkdir()
    for state_path in capture_kill_states(run_path, lambda: model.save(run_path)):
        try:
            Word2Vec.load(state_path)
        except HogwildError as error:
            assert "has no manifest.json" in str(error)
            model.save(state_path, overwrite=False)
        assert np.array_equal(Word2Vec.load(state_path).syn1neg, model.syn1neg)


@each_replacement
@pytest.mark.parametrize("is_persistent", [False, True])
@pytest.mark.slow
def test_full_disk_leaves_old_or_new_model(tmp_path, old_sample, new_sample, is_persistent):
    old, new = load(STORED / old_sample), load(STORED / new_sample)
    failed_outcomes = set()
    for failing_index in count():
        run_path, indices = shutil.copytree(STORED / old_sample, tmp_path / str(failing_index)), count()

        def fail_operation(indices=indices, failing_index=failing_index):
            if (index := next(indices)) == failing_index or (is_persistent and index > failing_index):
                raise OSError(errno.ENOSPC, "No space left on device")

        try:
            with intercept_operations(fail_operation):
                new.save(run_path, overwrite=True)
        except HogwildError as error:
            assert "No space left" in str(error)
            failed_outcomes.add(is_new := load(run_path).words == new.words)
            assert_recovers(run_path, new if is_new else old)
        else:
            assert_recovers(run_path, new)
        if next(indices) <= failing_index:
            break
    assert failed_outcomes == {False, True}


@pytest.mark.slow
def test_interrupted_save_leaves_no_hidden_files(tmp_path):
    old, new = load(STORED / "v2" / "finished"), load(STORED / "v3" / "word2vec-class")
    for failing_index in count():
        run_path, indices = shutil.copytree(STORED / "v2" / "finished", tmp_path / str(failing_index)), count()

        def interrupt_operation(indices=indices, failing_index=failing_index):
            if next(indices) == failing_index:
                raise KeyboardInterrupt

        with intercept_operations(interrupt_operation), suppress(KeyboardInterrupt):
            new.save(run_path, overwrite=True)
        assert get_contents(load(run_path)) in (get_contents(old), get_contents(new))
        assert not any(name.startswith(".") for name in list_entries(run_path))
        if next(indices) <= failing_index:
            break
    assert failing_index > 50


@posix_only
@pytest.mark.parametrize("name", [file_names.PENDING_RUN, file_names.COMMITTED_RUN])
def test_writer_refuses_a_symlinked_subdirectory(tmp_path, name):
    run_path, target_path = (shutil.copytree(STORED / "v2" / "finished", tmp_path / part) for part in ("run", "target"))
    (run_path / name).symlink_to(target_path)
    with pytest.raises(HogwildError, match="is a symbolic link"):
        load(target_path).save(run_path, overwrite=True)
    assert list_entries(target_path) == list_entries(STORED / "v2" / "finished")


@pytest.mark.parametrize("method_name", ["acquire", "release"])
def test_interruption_while_locking_releases_the_lock(tmp_path, monkeypatch, method_name):
    model, method = load(STORED / "v2" / "finished"), getattr(FileLock, method_name)

    def interrupt_once(lock):
        monkeypatch.setattr(FileLock, method_name, method)
        if method_name == "acquire":
            method(lock)
        raise KeyboardInterrupt

    monkeypatch.setattr(FileLock, method_name, interrupt_once)
    with pytest.raises(KeyboardInterrupt) as interruption:
        model.save(tmp_path)
    assert interruption.traceback, "It keeps the lock object alive, as a notebook does."
    model.save(tmp_path, overwrite=True)
    assert load(tmp_path).words == model.words


@posix_only
def test_sigterm_during_save_leaves_no_staged_files(tmp_path):
    run_path = shutil.copytree(STORED / "v3" / "finished-tree", tmp_path / "run")
    script = (
        "import os, signal, sys; from hogwild_w2v import load\n"
        "os.fsync = lambda descriptor: signal.raise_signal(signal.SIGTERM)\n"
        "load(sys.argv[1], limit=3).save(sys.argv[1], overwrite=True)"
    )
    result = subprocess.run([sys.executable, "-c", script, run_path], cwd=STORED.parent.parent, timeout=120)
    assert result.returncode == -signal.SIGTERM
    assert list_entries(run_path) == list_entries(STORED / "v3" / "finished-tree") and len(load(run_path)) > 3


@pytest.mark.slow
@pytest.mark.parametrize("old_sample", ["v2/finished-tree", "v3/with-pending-run"])
def test_killed_overwrite_keeps_old_model_and_resumes(tmp_path, old_sample):
    run_path = shutil.copytree(STORED / old_sample, tmp_path / "run")
    old = get_contents(load(STORED / old_sample))
    state_paths = capture_kill_states(
        run_path, lambda: train(LINES, out=run_path, overwrite=True, checkpoint_seconds=1e-6, **SETTINGS)
    )
    new, resumed_count = get_contents(load(run_path)), 0
    for state_path in state_paths:
        assert (contents := get_contents(load(state_path))) in (old, new)
        pending_path = file_names.find_latest_generation(state_path)
        if pending_path != state_path and run_reader.read_manifest(pending_path).model.word_count == 4:
            assert contents == old and get_contents(resume(state_path)) == new
            assert_recovers(state_path, load(run_path))
            assert list_entries(state_path) == list_entries(run_path)
            resumed_count += 1
    assert resumed_count


@pytest.mark.slow
def test_killed_resume_of_format_2_resumes_again(tmp_path):
    run_path = shutil.copytree(STORED / "v2" / "unfinished", tmp_path / "run")
    for state_path in capture_kill_states(run_path, lambda: resume(run_path)):
        if not run_reader.read_manifest(state_path).finished:
            resume(state_path)
        assert get_contents(load(state_path)) == get_contents(load(run_path))


def test_interrupted_overwrite_is_reported_and_resumes(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(metrics, "PROGRESS_INTERVAL_SECONDS", 0)
    run_path = shutil.copytree(STORED / "v3" / "finished-tree", tmp_path / "run")
    with pytest.raises(StopTraining):
        train(LINES, out=run_path, overwrite=True, progress=stop_training, **SETTINGS)
    assert get_contents(load(run_path)) == get_contents(load(STORED / "v3" / "finished-tree"))
    run_info(run_path, as_json=True)
    assert "pending_run" in capsys.readouterr().out
    with pytest.raises(HogwildError, match=r"finish it.*resume"):
        train(LINES, out=run_path, **SETTINGS)
    resume(run_path)
    assert get_contents(load(run_path)) == get_contents(train(LINES, **SETTINGS))
    assert not {file_names.PENDING_RUN, file_names.TREE, file_names.PHRASES} & list_entries(run_path)


@posix_only
@pytest.mark.parametrize("max_step_count", [10, 30, 60])
def test_load_gives_one_model_under_any_interleaving(tmp_path, monkeypatch, caplog, max_step_count):
    """Before each `open` of the reader, the writer advances by a seeded number of file-system operations."""
    models = [load(STORED / sample) for sample in ("v3/finished-tree", "v2/finished")]
    models.append(load(STORED / "v2" / "finished"))  # the same shapes, so that only checksums could tell a mixture
    models[2].words, models[2].w_in, models[2].scores = models[2].words[::-1], models[2].w_in[::-1], []
    models[0].save(run_path := tmp_path / "run")
    step_permits, completed_steps, is_done = threading.Semaphore(0), threading.Semaphore(0), threading.Event()
    random, open_if_exists, seen_indices = Random(max_step_count), snapshot._open_if_exists, set()

    def wait_for_permit():
        if not is_done.is_set():
            completed_steps.release()
            step_permits.acquire()

    def save_models():
        try:
            for model in models[1:] + models * 3:
                model.save(run_path, overwrite=True)
        finally:
            is_done.set()
            completed_steps.release()

    def open_after_writer_steps(path):
        if threading.current_thread() is threading.main_thread() and random.random() < 0.07:
            for _ in range(random.randint(1, max_step_count)):
                if not is_done.is_set():
                    step_permits.release()
                    assert completed_steps.acquire(timeout=60)
        return open_if_exists(path)

    monkeypatch.setattr(snapshot, "_open_if_exists", open_after_writer_steps)
    with intercept_operations(wait_for_permit):
        (writer_thread := threading.Thread(target=save_models)).start()
        try:
            assert completed_steps.acquire(timeout=60)
            while not is_done.is_set():
                seen_indices.add(list(map(get_contents, models)).index(get_contents(load(run_path))))
        finally:
            is_done.set()
            step_permits.release()
            writer_thread.join()
    assert len(seen_indices) > 1 and not caplog.records


def test_readers_write_nothing():
    with intercept_operations(lambda: pytest.fail("A reader modified the file system.")):
        assert run_reader.verify_run(STORED / "v3" / "mid-commit").finished


def test_latest_run_includes_one_in_mid_commit(tmp_path, monkeypatch):
    shutil.copytree(STORED / "v3" / "mid-commit", tmp_path / file_names.OUTPUTS_DIRECTORY / "run")
    monkeypatch.chdir(tmp_path)
    assert run_reader.find_latest_run() == file_names.OUTPUTS_DIRECTORY / "run"


@posix_only
@pytest.mark.parametrize("remove_directory", [shutil.rmtree, lambda path: path.rename(path.with_name("moved"))])
def test_run_fails_if_its_directory_is_replaced(tmp_path, remove_directory):
    run_path, other = tmp_path / "run", load(STORED / "v2" / "finished")

    def replace_directory(epoch, vectors):
        if epoch == 1:
            remove_directory(run_path)
            other.save(run_path)

    with pytest.raises(HogwildError, match="deleted, moved or replaced"):
        train(LINES, out=run_path, on_epoch=replace_directory, **SETTINGS)
    assert get_contents(load(run_path)) == get_contents(other)
    assert list_entries(run_path) == list_entries(STORED / "v2" / "finished")


@posix_only
def test_save_never_modifies_a_replacement_directory(tmp_path):
    model, other_path = load(STORED / "v3" / "finished-tree"), STORED / "v2" / "finished"
    expected, checked_count = {path.name: path.read_bytes() for path in other_path.iterdir()}, 0
    for replacing_index in count():
        run_path, indices, was_replaced = tmp_path / str(replacing_index), count(), []

        def replace_directory(run_path=run_path, indices=indices, index=replacing_index, was_replaced=was_replaced):
            if any(run_path.glob(".run-writer-*")) and next(indices) == index:
                shutil.rmtree(run_path)
                was_replaced.append(shutil.copytree(other_path, run_path))

        with intercept_operations(replace_directory), suppress(HogwildError):
            model.save(run_path)
        if not was_replaced:
            break
        assert {path.name: path.read_bytes() for path in run_path.iterdir()} == expected
        checked_count += 1
    assert checked_count > 50


def test_overwrite_keeps_the_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(STORED / "v2" / "finished", tmp_path / "run"))
    load(".", limit=5).save(".", overwrite=True)
    assert len(load(".")) == len(load(tmp_path / "run")) == 5


@posix_only
def test_overwrite_keeps_permissions(tmp_path, monkeypatch):
    monkeypatch.setattr(metrics, "PROGRESS_INTERVAL_SECONDS", 0)
    run_path = shutil.copytree(STORED / "v2" / "finished", tmp_path / "run")
    for path in run_path.iterdir():
        path.chmod(0o640 if path.name == file_names.CONFIG else 0o600)

    def assert_modes():
        for path in run_path.rglob("*"):
            if path.is_file() and path.name != file_names.LOCK:
                assert stat.S_IMODE(path.stat().st_mode) == (0o640 if path.name == file_names.CONFIG else 0o600), path

    load(STORED / "v3" / "finished-tree").save(run_path, overwrite=True)
    assert_modes()
    with pytest.raises(StopTraining):
        train(LINES, out=run_path, overwrite=True, progress=stop_training, **SETTINGS)
    assert_modes()
    resume(run_path)
    assert_modes()


def test_overwrite_renames_derived_files(tmp_path):
    model = load(STORED / "v2" / "finished")
    for name in file_names.DERIVED_FILES:
        (tmp_path / name).write_text(name)
    model.save(tmp_path)
    assert set(file_names.DERIVED_FILES) <= list_entries(tmp_path), "No model was replaced."
    model.save(tmp_path, overwrite=True)
    for name in file_names.DERIVED_FILES:
        assert not (tmp_path / name).exists() and (tmp_path / f"old-model-{name}").read_text() == name
