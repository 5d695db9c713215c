"""Run directories, checkpoints and resumption, through the Python API."""

import json
import re
import shutil
import signal
import sys
import time
from collections import namedtuple

import numpy as np
import pytest

from hogwild_w2v import HogwildError, load, resume, train
from hogwild_w2v.config.schema import make_config
from hogwild_w2v.corpus import corpus_cache
from hogwild_w2v.hogwild import metrics, shared_memory, worker_pool
from hogwild_w2v.training import initializers
from hogwild_w2v.training.resolution import resolve_static_settings
from hogwild_w2v.training.session import TrainingSession
from tests.support.helpers import ENGINES, MODEL_VARIANTS, generate_community_walks
from tests.support.runs import (
    SMALL_SETTINGS,
    CallbackInterrupt,
    are_models_equal,
    create_unfinished_run,
    make_interrupting_callback,
)

DiskUsage = namedtuple("DiskUsage", "free")


@pytest.fixture(autouse=True)
def disable_progress_throttling(monkeypatch):
    monkeypatch.setattr(metrics, "PROGRESS_INTERVAL_SECONDS", 0)


def test_a_run_opens_memory_mapped(demo_run):
    vectors = load(demo_run)
    assert {isinstance(matrix, np.memmap) for matrix in (vectors.w_in, vectors.w_out)} == {sys.platform != "win32"}
    assert vectors.scores[0]["accuracy"] > 0.9
    assert len(load(demo_run, limit=7).counts) == 7
    assert {"format_version", "corpus", "versions", "machine", "seconds"} <= vectors.manifest.keys()


def test_nothing_is_written_without_out(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    phases = []
    vectors = train(
        (line for line in [list("abab")] * 9), progress=lambda progress: phases.append(progress), **SMALL_SETTINGS
    )
    assert not any(tmp_path.iterdir())
    assert (phases[0].phase, phases[-1].done, phases[-1].total) == ("reading", 72, 72)
    assert vectors.counts.tolist() == [18, 18]


@pytest.mark.parametrize("words", [["new york", "", "a\nb", "\udc80", "007"], [0, 7, 2**63 + 1]])
def test_any_token_round_trips_through_the_run_directory(tmp_path, words):
    train([words] * 5, out=tmp_path / "run", **SMALL_SETTINGS)
    assert load(tmp_path / "run").words == words


def test_existing_run_is_replaced_only_with_overwrite(tmp_path, demo_run):
    out = shutil.copytree(demo_run, tmp_path / "run")
    (out / "notes.txt").write_text("user data")
    with pytest.raises(HogwildError, match="--overwrite"):
        train(["a b"] * 5, out=out)
    with pytest.raises(HogwildError, match="min-count"):
        train(["a b"], out=out, overwrite=True)
    with pytest.raises(HogwildError, match="nothing to learn"):
        train(["a b"] * 5, out=out, overwrite=True, subsample=1e-12)
    assert are_models_equal(load(out), load(demo_run))
    assert train(["a b"] * 5, out=out, overwrite=True).words == load(out).words == ["a", "b"]
    assert (out / "notes.txt").exists() and not load(out).scores


def test_a_run_is_replaced_while_its_vectors_are_in_use(tmp_path):
    first = train(["a b"] * 5, out=tmp_path, **SMALL_SETTINGS)
    opened, before = load(tmp_path), first.w_in.copy()
    assert train(["c d"] * 5, out=tmp_path, overwrite=True, seed=2, **SMALL_SETTINGS).words == ["c", "d"]
    assert (first.w_in == before).all() and (opened.w_in == before).all()


def test_unrelated_config_file_is_not_overwritten(tmp_path):
    (tmp_path / "config.yaml").write_text("dim: 3")
    (tmp_path / ".download.partial").touch()
    with pytest.raises(HogwildError, match=r"config\.yaml"):
        train(["a b"] * 5, out=tmp_path, overwrite=True)
    assert (tmp_path / ".download.partial").exists()


@pytest.mark.parametrize("engine", ENGINES)
def test_resumed_runs_give_the_same_bytes(tmp_path, demo_text, engine):
    out = create_unfinished_run(demo_text, tmp_path / "run", 0.2, engine=engine)
    with pytest.raises(HogwildError, match=r"unfinished.*resume"):
        load(out)
    corpus_cache.clear_cache()
    with pytest.raises(CallbackInterrupt):
        resume(out, progress=make_interrupting_callback(0.6))
    assert are_models_equal(resume(out), train(demo_text, engine=engine, **SMALL_SETTINGS))
    assert not (out / "checkpoint.npz").exists()
    with pytest.raises(HogwildError, match="finished already"):
        resume(out)


@pytest.mark.parametrize("model", [*MODEL_VARIANTS, *({"engine": engine, "subwords": "2-3"} for engine in ENGINES)])
@pytest.mark.slow
def test_every_model_resumes_to_the_same_bytes(tmp_path, model):
    lines = generate_community_walks(600, 20, node_count=200, community_size=20).astype(str).tolist()
    pretrained = train(lines[:20], min_count=3, **SMALL_SETTINGS | model)
    resumed = resume(create_unfinished_run(lines, tmp_path, init_from=pretrained, **model))
    expected = train(lines, init_from=pretrained, **SMALL_SETTINGS | model)
    assert (resumed.w_in == expected.w_in).all() and (resumed.w_out == expected.w_out).all()
    assert np.array_equal(resumed.w_nodes, expected.w_nodes)


def test_on_epoch_receives_the_vectors_of_each_epoch(tmp_path, demo_text):
    observed = {}
    vectors = train(demo_text, on_epoch=observed.__setitem__, **SMALL_SETTINGS)
    assert (
        list(observed) == [1, 2]
        and are_models_equal(observed[2], vectors)
        and not are_models_equal(observed[1], vectors)
    )
    with pytest.raises(ZeroDivisionError):
        train(demo_text, on_epoch=lambda *_: 1 / 0, out=tmp_path, **SMALL_SETTINGS)
    assert are_models_equal(resume(tmp_path), vectors)


def test_resume_with_more_workers_keeps_progress_and_schedule(tmp_path, demo_text):
    observed = []
    training_metadata = resume(
        create_unfinished_run(demo_text, tmp_path / "run"), workers=3, progress=observed.append
    ).manifest["training"]
    first = next(progress for progress in observed if progress.phase == "training")
    assert first.done >= 0.4 * first.total and first.rate < 0.6 * 0.025 + 1e-4
    assert (training_metadata["workers"], training_metadata["tokens"]) == (3, 480_000)
    assert training_metadata["kept_share"] == train(demo_text, **SMALL_SETTINGS).manifest["training"]["kept_share"]


@pytest.mark.parametrize("checkpoint", [True, False])
def test_unfinished_run_stores_a_copy_of_a_generator_corpus(tmp_path, checkpoint):
    walks = generate_community_walks(3000, 20).tolist()
    out = create_unfinished_run(iter(walks), tmp_path / "run")
    if not checkpoint:
        (out / "checkpoint.npz").unlink()
    assert are_models_equal(resume(out), train(walks, **SMALL_SETTINGS))
    assert not (out / "kept-corpus").exists()


def test_resume_rejects_a_changed_corpus_and_names_the_file(tmp_path, demo_text):
    files = [shutil.copy(demo_text, tmp_path / name) for name in ("kept.txt", "edited.txt")]
    out = create_unfinished_run(files, tmp_path / "run")
    files[1].write_text("a b")
    with pytest.raises(HogwildError, match=r"changed: \S*edited.txt$"):
        resume(out)


def test_resume_accepts_the_new_path_of_a_moved_corpus(tmp_path, demo_text):
    out = create_unfinished_run(file := shutil.copy(demo_text, tmp_path / "old.txt"), tmp_path / "run")
    file.rename(tmp_path / "new.txt")
    with pytest.raises(HogwildError, match=r"old\.txt does not exist.*--corpus"):
        resume(out)
    with pytest.raises(HogwildError, match="changed"):
        resume(out, corpus=out / "config.yaml")
    assert are_models_equal(resume(out, corpus=tmp_path / "new.txt"), train(demo_text, **SMALL_SETTINGS))


def test_resume_rejects_edited_settings(tmp_path, demo_text):
    config = create_unfinished_run(demo_text, tmp_path / "run") / "config.yaml"
    config.write_text(config.read_text().replace("epochs: 2", "epochs: 20"))
    with pytest.raises(HogwildError, match="epochs: 20, but the run began with 2"):
        resume(tmp_path / "run")


def test_callback_error_while_saving_keeps_the_model(tmp_path, demo_text):
    def fail_while_saving(progress):
        if progress.phase == "saving":
            raise CallbackInterrupt

    with pytest.raises(CallbackInterrupt):
        resume(create_unfinished_run(demo_text, tmp_path / "run", fraction=1), progress=fail_while_saving)
    assert are_models_equal(load(tmp_path / "run"), train(demo_text, **SMALL_SETTINGS))


def test_resume_needs_neither_the_pretrained_run_nor_the_stopwords_file(tmp_path, demo_text, demo_run):
    (stopwords := tmp_path / "stop.txt").write_text("the")
    settings = {"init_from": shutil.copytree(demo_run, tmp_path / "pretrained"), "dim": 32, "stopwords": stopwords}
    expected, out = (
        train(demo_text, **SMALL_SETTINGS | settings),
        create_unfinished_run(demo_text, tmp_path / "run", **settings),
    )
    shutil.rmtree(tmp_path / "pretrained")
    stopwords.unlink()
    assert are_models_equal(resume(out), expected)


def test_init_from_rejects_another_dim_and_the_output_directory(demo_run):
    with pytest.raises(HogwildError, match="dim 32, not 16"):
        train("demo", init_from=demo_run, dim=16)
    with pytest.raises(HogwildError, match="--init-from"):
        train("demo", init_from=demo_run, dim=32, out=demo_run, overwrite=True)


@pytest.mark.slow
def test_a_full_disk_leaves_the_previous_checkpoint(tmp_path, demo_text, monkeypatch):
    out = create_unfinished_run(demo_text, tmp_path / "run")
    before = {path.name: path.read_bytes() for path in out.iterdir() if path.name not in (".lock", "manifest.json")}

    def simulate_full_disk(file, **_):
        file.write(b"half")
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(HogwildError, match="No space left"):
        patch.setattr(np, "savez", simulate_full_disk)
        resume(out, progress=make_interrupting_callback(0.7))
    assert {
        path.name: path.read_bytes() for path in out.iterdir() if path.name not in (".lock", "manifest.json")
    } == before


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("value, message", [(np.nan, "NaN"), (1e3, "length")])
def test_a_diverged_run_writes_no_vectors(tmp_path, demo_run, engine, value, message):
    pretrained = shutil.copytree(demo_run, tmp_path / "pretrained")
    initialize_model = initializers.RandomInitializer.initialize_model

    def initialize_with_bad_value(self, shared, *arguments):
        initialize_model(self, shared, *arguments)
        shared.model.w_out[3, 0] = value

    with pytest.MonkeyPatch.context() as patch, pytest.raises(HogwildError, match=f"diverged.*{message}"):
        patch.setattr(initializers.RandomInitializer, "initialize_model", initialize_with_bad_value)
        train("demo", out=pretrained, overwrite=True, engine=engine, **SMALL_SETTINGS)
    assert are_models_equal(load(pretrained), load(demo_run)) and not list(pretrained.glob(".*/*.np[yz]"))


def test_resource_limits_are_checked_before_training(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    with pytest.raises(HogwildError, match="Cannot write"):
        train("demo", out=tmp_path / "file" / "run", progress=make_interrupting_callback(0))
    with pytest.raises(HogwildError, match=r"10,000 words.*negative sampling"):
        train(np.arange(10_002).reshape(-1, 2), objective="softmax", progress=make_interrupting_callback(0))
    with pytest.raises(HogwildError, match="limit of 10,000"):
        train(np.arange(20_000)[None], window_shape="line", progress=make_interrupting_callback(0))
    monkeypatch.setattr("shutil.disk_usage", lambda _: DiskUsage(1000))
    with pytest.raises(HogwildError, match="MB free"):
        train("demo", out=tmp_path / "run", progress=make_interrupting_callback(0))
    monkeypatch.setattr("hogwild_w2v.system.host.get_available_memory", lambda: 1000)
    with pytest.raises(HogwildError, match="GB of memory"):
        train("demo", progress=make_interrupting_callback(0))


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/shm")
@pytest.mark.parametrize("failure_stage", ["before", "on reserving"])
def test_insufficient_shared_memory_falls_back_to_a_file(demo_text, monkeypatch, caplog, failure_stage):
    expected, reserve, calls = train(demo_text, **SMALL_SETTINGS), shared_memory.os.posix_fallocate, []

    def fail_first_call(*arguments):
        calls.append(arguments)
        if len(calls) == 1:
            raise OSError(28, "No space left on device")
        reserve(*arguments)

    if failure_stage == "before":
        monkeypatch.setattr(
            shared_memory.shutil,
            "disk_usage",
            lambda path: DiskUsage(0 if path == shared_memory.SHM_DIRECTORY else 1e12),
        )
    else:
        monkeypatch.setattr(shared_memory.os, "posix_fallocate", fail_first_call)
    assert are_models_equal(train(demo_text, **SMALL_SETTINGS), expected)
    assert "mapped file" in caplog.text


def test_interrupted_error_from_wait_leaves_a_checkpoint(tmp_path, demo_text, monkeypatch):
    wait, scheduled = worker_pool.wait, []

    def interrupt_wait_once(*_):
        monkeypatch.setattr(worker_pool, "wait", wait)
        signal.raise_signal(signal.SIGINT)
        raise InterruptedError

    def schedule_sigint(progress):
        if progress.phase == "training" and not scheduled:
            scheduled.append(True)
            monkeypatch.setattr(worker_pool, "wait", interrupt_wait_once)

    with pytest.raises(KeyboardInterrupt, match="checkpoint is kept"):
        train(demo_text, out=tmp_path, progress=schedule_sigint, **SMALL_SETTINGS | {"epochs": 50})


def test_periodic_checkpoints_do_not_change_the_result(tmp_path, demo_text):
    observed = set()

    def record_checkpoint_presence(progress):
        observed.add((tmp_path / "checkpoint.npz").exists())
        time.sleep(0.001)

    assert are_models_equal(
        train(demo_text, out=tmp_path, checkpoint_seconds=0.02, progress=record_checkpoint_presence, **SMALL_SETTINGS),
        train(demo_text, **SMALL_SETTINGS),
    )
    assert observed == {False, True}


@pytest.mark.parametrize(
    "name, content, message",
    [
        ("manifest.json", json.dumps({"format_version": 99}).encode(), "version 99"),
        ("vocab.json", b"{", "vocab.json"),
        ("w_in.npy", b"\x80\x04K\x01.", "w_in.npy"),
    ],
)
def test_load_names_the_damaged_file(tmp_path, demo_run, name, content, message):
    (shutil.copytree(demo_run, tmp_path / "run") / name).write_bytes(content)
    with pytest.raises(HogwildError, match=message):
        load(tmp_path / "run")


def test_workers_start_while_the_corpus_is_read(monkeypatch):
    pool_sizes, resize = [0], worker_pool.WorkerPool.resize

    def record_resize(pool, worker_count):
        resize(pool, worker_count)
        pool_sizes.append(len(pool))

    def generate_lines():
        for _ in range(9):
            sizes_while_reading.append(pool_sizes[-1])
            yield ["a", "b", "c"]

    sizes_while_reading = []
    monkeypatch.setattr(worker_pool.WorkerPool, "resize", record_resize)
    train(generate_lines(), engine="numpy", **SMALL_SETTINGS)
    assert sizes_while_reading[-1] == 1 and pool_sizes[-1] == 0


def test_session_holds_the_lock_and_signal_handlers_until_exit(tmp_path):
    config = resolve_static_settings(make_config(engine="numpy", **SMALL_SETTINGS))
    previous_handler = signal.getsignal(signal.SIGTERM)
    with pytest.raises(ZeroDivisionError), TrainingSession(config=config, output_directory=tmp_path):
        assert signal.getsignal(signal.SIGTERM) != previous_handler
        with pytest.raises(HogwildError, match=re.escape(str(tmp_path))):
            train(["a b"] * 5, out=tmp_path, engine="numpy", **SMALL_SETTINGS)
        raise ZeroDivisionError
    assert signal.getsignal(signal.SIGTERM) == previous_handler
    assert train(["a b"] * 5, out=tmp_path, engine="numpy", **SMALL_SETTINGS).words == ["a", "b"]
