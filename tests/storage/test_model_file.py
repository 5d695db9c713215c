"""The gensim classes' `save` writes one file, with the guarantees of a run directory."""

import errno
import os
import shutil
import stat
import sys
import zipfile
from random import Random

import numpy as np
import pytest

from hogwild_w2v import HogwildError, KeyedVectors, Word2Vec, load, resume, train
from hogwild_w2v.cli.model_commands import run_info
from hogwild_w2v.storage import file_names, run_reader
from hogwild_w2v.system.filesystem import atomic_write
from tests.support.paths import STORED

SAMPLE = STORED / "v3" / "word2vec.model"
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="platform: needs POSIX file semantics")


@pytest.fixture
def model_path(tmp_path):
    return SAMPLE.copy(tmp_path / "x.model")


@pytest.fixture
def new_vectors():
    return KeyedVectors.load(STORED / "v3" / "finished-tree")


def get_contents(vectors):
    vectors.verify()
    ngrams = vectors.subwords and vectors.subwords.matrix.tobytes()
    return vectors.words, vectors.counts.tolist(), vectors.w_in.tobytes(), vectors.w_out.tobytes(), ngrams


def test_stored_sample_holds_the_same_model_as_the_directory(capsys):
    assert get_contents(load(SAMPLE)) == get_contents(load(STORED / "v3" / "word2vec-class"))
    assert Word2Vec.load(SAMPLE).comment == "kept" and len(run_reader.read_metrics(SAMPLE))
    run_info(SAMPLE, as_json=True)
    assert '"format_version": 3' in capsys.readouterr().out


def test_file_is_mappable_and_unpacks_to_a_run_directory(new_vectors, tmp_path):
    new_vectors.save(path := tmp_path / "new" / "x.model.gz")
    assert list(path.parent.iterdir()) == [path]
    if file_names.USE_MMAP:
        assert isinstance(w_in := load(path).w_in, np.memmap) and w_in.ctypes.data % 64 == 0
    with zipfile.ZipFile(path) as archive:
        archive.extractall(tmp_path / "run")
    assert get_contents(load(path)) == get_contents(load(tmp_path / "run")) == get_contents(new_vectors)


def test_vectors_loaded_without_mmap_do_not_depend_on_the_file(new_vectors, model_path):
    new_vectors.save(model_path)
    loaded = KeyedVectors.load(model_path)
    with model_path.open("r+b") as file:
        file.write(bytes(model_path.stat().st_size))
    assert get_contents(loaded) == get_contents(new_vectors) and np.array_equal(loaded.tree, new_vectors.tree)
    assert np.array_equal(loaded["parks"], new_vectors["parks"])


def test_existing_directory_stays_a_directory(new_vectors, tmp_path):
    new_vectors.save(path := shutil.copytree(STORED / "v2" / "word2vec-class", tmp_path / "x.model"))
    assert path.is_dir() and get_contents(load(path)) == get_contents(new_vectors)


@posix_only
def test_replacement_keeps_permissions_and_open_models(model_path, new_vectors):
    model_path.chmod(0o640)
    old_vectors = load(model_path)
    new_vectors.save(model_path)
    assert stat.S_IMODE(model_path.stat().st_mode) == 0o640
    assert get_contents(old_vectors) == get_contents(load(SAMPLE))
    assert get_contents(load(model_path)) == get_contents(new_vectors)


def test_failed_save_changes_nothing(model_path, new_vectors, monkeypatch):
    def raise_disk_full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.raises(HogwildError, match="exists"):
        new_vectors.save(model_path, overwrite=False)
    monkeypatch.setattr(os, "fsync", raise_disk_full)
    with pytest.raises(HogwildError, match="No space left"):
        new_vectors.save(model_path)
    new_vectors.counts = -new_vectors.counts
    with pytest.raises(HogwildError, match="would not load"):
        new_vectors.save(model_path)
    assert list(model_path.parent.iterdir()) == [model_path] and model_path.read_bytes() == SAMPLE.read_bytes()


@posix_only
def test_special_file_is_not_replaced(new_vectors, tmp_path):
    os.mkfifo(path := tmp_path / "pipe")
    with pytest.raises(HogwildError, match="exists"):
        new_vectors.save(path)


def test_save_removes_a_killed_writers_file_but_not_a_running_writers(model_path, new_vectors):
    model_path.with_name(f".{model_path.name}.0123456789ab.partial").write_bytes(b"PK")
    with atomic_write(model_path) as file:
        new_vectors.save(model_path)
        file.write(b"last")
    assert list(model_path.parent.iterdir()) == [model_path] and model_path.read_bytes() == b"last"


def test_model_file_is_not_an_output_or_a_resumable_run(model_path):
    for call in (lambda: resume(model_path), lambda: load(SAMPLE).save(model_path, overwrite=True)):
        with pytest.raises(HogwildError, match="is a model file"):
            call()
    with pytest.raises(HogwildError, match="is the input"):
        load(model_path).export(model_path, "text")
    assert model_path.read_bytes() == SAMPLE.read_bytes()


@pytest.mark.slow
def test_init_from_opens_a_model_file():
    assert len(train(["é31 a new"] * 5, init_from=SAMPLE, min_count=1, engine="numpy", workers=1)) == 38


def test_damage_never_changes_the_model(model_path):
    random, original, expected, error_count = Random(0), SAMPLE.read_bytes(), get_contents(load(SAMPLE)), 0
    for _ in range(200):
        content, start = bytearray(original), random.randrange(len(original))
        content[start : start + random.choice([0, 1, 1, 1, len(content)])] = random.randbytes(1)
        model_path.unlink()
        model_path.write_bytes(content)
        try:
            assert get_contents(load(model_path)) == expected
        except HogwildError:
            error_count += 1
    assert error_count > 100
