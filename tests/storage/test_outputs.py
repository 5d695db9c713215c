"""Output files: permissions, termination signals, and paths that must not be replaced."""

import os
import signal
import stat
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from hogwild_w2v import Embeddings, HogwildError, load
from hogwild_w2v.cli import build_app
from hogwild_w2v.compat.keyed_vectors import KeyedVectors
from hogwild_w2v.system.filesystem import atomic_write, write_bytes
from tests.support.paths import REPOSITORY

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="platform: needs POSIX modes, links and signals")


def get_mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def run_python(code, *arguments):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.run(command, cwd=REPOSITORY, capture_output=True, text=True, timeout=120, check=False)


@posix_only
@pytest.mark.parametrize("mode", [0o600, 0o640, 0o666, 0o400])
def test_replaced_file_keeps_its_mode(tmp_path, mode):
    (path := tmp_path / "file").write_bytes(b"old")
    path.chmod(mode)
    with atomic_write(path) as file:
        assert stat.S_IMODE(os.fstat(file.fileno()).st_mode) == mode
        file.write(b"new")
    assert (path.read_bytes(), get_mode(path)) == (b"new", mode)


@posix_only
def test_new_file_follows_the_umask_or_permissions_from(tmp_path):
    (reference := tmp_path / "reference").touch()
    write_bytes(tmp_path / "new", b"")
    assert get_mode(tmp_path / "new") == get_mode(reference)
    reference.chmod(0o604)
    with atomic_write(tmp_path / "staged", permissions_from=reference):
        pass
    assert get_mode(tmp_path / "staged") == 0o604


@posix_only
@pytest.mark.parametrize("signal_name", ["SIGTERM", "SIGHUP"])
def test_signal_during_nested_writes_removes_both_and_terminates(tmp_path, signal_name):
    (path := tmp_path / "file").write_bytes(b"old")
    code = f"""
import signal, sys, pathlib
from hogwild_w2v.system.filesystem import atomic_write
signal.signal(signal.{signal_name}, signal.SIG_DFL)
path = pathlib.Path(sys.argv[1])
with atomic_write(path), atomic_write(path.with_name("second")):
    signal.raise_signal(signal.{signal_name})
"""
    result = run_python(code, path)
    assert (result.returncode, result.stderr) == (-getattr(signal, signal_name), "")
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], b"old")


def test_write_keeps_the_signal_handler_of_the_caller(tmp_path):
    received = []
    previous_handler = signal.signal(signal.SIGTERM, lambda number, _: received.append(number))
    try:
        with atomic_write(tmp_path / "file"):
            signal.raise_signal(signal.SIGTERM)
    finally:
        signal.signal(signal.SIGTERM, previous_handler)
    assert received == [signal.SIGTERM]
    assert (tmp_path / "file").exists()


def read_tree(directory):
    return {path: path.read_bytes() if path.is_file() else None for path in directory.rglob("*")}


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    """The working directory, with two runs, a table, and vector files whose names each command accepts as output."""
    monkeypatch.chdir(tmp_path)
    vectors = Embeddings(list("abcdef"), np.random.default_rng(0).normal(size=(6, 4)))
    for name in ("run", "other"):
        vectors.save(name)
    for name in ("v.txt", "v.csv", "v.svg", "v.html", "v.metadata.tsv"):
        vectors.export(name, "text")
    Path("tables").mkdir()
    Path("tables/t.csv").write_text("user,item\n1,a\n1,b\n")
    Path("symlink.txt").symlink_to("v.txt")
    Path("hardlink.txt").hardlink_to("v.txt")
    Path("matrix.bin").symlink_to("other/w_in.npy")
    Path("hard-matrix.bin").hardlink_to("run/w_in.npy")
    Path("linked-run").symlink_to("other")
    return tmp_path


@posix_only
@pytest.mark.parametrize(
    "command",
    [
        "export run run/w_in.npy --format binary",
        "export run other/vocab.json --format text",
        "export run linked-run/w_in.npy --format binary",
        "export run matrix.bin",
        "export run run/.pending-run/x.txt",
        "train v.txt --out other/.committed-run",
        "export run hard-matrix.bin",
        "export v.txt v.txt --limit 2",
        "export v.txt symlink.txt",
        "export symlink.txt v.txt",
        "export v.txt hardlink.txt",
        "export v.metadata.tsv v.tsv",
        "neighbours v.csv --out v.csv",
        "neighbours run --out other/metrics.csv",
        "embed run v.txt --out other/w_in.npy",
        "embed run tables --text item --out tables/t.csv",
        "recommend v.csv --out v.csv",
        "recommend run --out run/metrics.csv",
        "recommend run --table tables --item item --group user --out tables/t.csv",
        "plot v.svg --out v.svg",
        "plot run --labels v.svg --out v.svg",
        "explore v.html --out v.html",
        "explore run --names v.html --out v.html",
    ],
)
def test_command_refuses_an_input_or_run_file_as_output(workspace, command):
    before, arguments = read_tree(workspace), [*command.split(), "--overwrite"]
    with pytest.raises(HogwildError, match=r"is the input|is a file of the run directory"):
        build_app(arguments[0])(arguments, standalone_mode=False)
    assert read_tree(workspace) == before


@posix_only
@pytest.mark.parametrize(
    "write",
    [
        lambda: load("run").export("run/w_in.npy", "binary"),
        lambda: load("run").export("other/manifest.json", "fasttext"),
        lambda: load("run").save("other/kept-corpus"),
        lambda: load("run").export("run/kept-corpus/x.txt"),
        lambda: KeyedVectors.load("v.txt").save("run/w_in.npy"),
        lambda: load("v.txt", limit=2).export("symlink.txt"),
        lambda: load("v.txt", limit=2).save_word2vec_format("v.txt"),
        lambda: KeyedVectors.load("v.txt").save_word2vec_format("matrix.bin"),
        lambda: KeyedVectors.load("v.txt").save_word2vec_format("new.txt", fvocab="run/vocab.json"),
        lambda: KeyedVectors.load("v.txt").save_word2vec_format("new.txt", fvocab="new.txt"),
    ],
)
def test_method_refuses_an_input_or_run_file_as_output(workspace, write):
    before = read_tree(workspace)
    with pytest.raises(HogwildError, match=r"is the input|is a file of the run directory|the same file"):
        write()
    assert read_tree(workspace) == before


@posix_only
def test_other_outputs_are_allowed(workspace):
    load("run").export("run/vectors.txt")
    load("run").export("tables/metrics.csv", "text")
    edited = KeyedVectors.load_word2vec_format("v.txt")
    edited["g"] = np.ones(4)
    edited.save_word2vec_format("v.txt")
    assert [len(load(name)) for name in ("run/vectors.txt", "tables/metrics.csv", "v.txt")] == [6, 6, 7]


@posix_only
@pytest.mark.parametrize(
    ("command", "signal_name"),
    [
        ("export run new.tsv.gz", "SIGTERM"),
        ("recommend run --table tables --item item --group user --out new.parquet", "SIGHUP"),
    ],
)
def test_signal_during_a_command_leaves_nothing(workspace, monkeypatch, tmp_path_factory, command, signal_name):
    monkeypatch.setenv("HOGWILD_W2V_CACHE", str(cache := tmp_path_factory.mktemp("cache")))
    code = f"""
import os, signal, sys
sys.path.insert(0, os.getcwd())
from hogwild_w2v.__main__ import main
signal.signal(signal.{signal_name}, signal.SIG_DFL)
os.chdir({str(workspace)!r})
os.fsync = lambda descriptor: signal.raise_signal(signal.{signal_name})
main()
"""
    before, result = read_tree(workspace), run_python(code, *command.split())
    assert (result.returncode, result.stderr) == (128 + getattr(signal, signal_name), f"Stopped by {signal_name}.\n")
    assert read_tree(workspace) == before
    assert not list(cache.glob("scratch/*"))


@posix_only
def test_signal_during_a_save_over_a_file_leaves_nothing(workspace):
    code = """
import os, signal, sys
from hogwild_w2v.compat.keyed_vectors import KeyedVectors
os.fsync = lambda descriptor: signal.raise_signal(signal.SIGTERM)
KeyedVectors.load(sys.argv[1]).save(sys.argv[1])
"""
    before = read_tree(workspace)
    assert run_python(code, workspace / "v.txt").returncode == -signal.SIGTERM
    assert read_tree(workspace) == before
