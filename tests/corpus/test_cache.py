"""The cache of encoded corpora."""

import json
import os
import stat

import pytest

from hogwild_w2v import train
from hogwild_w2v.corpus import corpus_cache
from hogwild_w2v.readers import corpus_loader
from hogwild_w2v.system.filesystem import get_cache_directory
from tests.support.helpers import open_encoded_corpus, read_token_lines


@pytest.fixture
def cached_file(tmp_path, monkeypatch):
    monkeypatch.setenv("HOGWILD_W2V_CACHE", str(tmp_path / "cache"))
    (path := tmp_path / "text.txt").write_text("a b c\n")
    read_token_lines(corpus=path, cache=True)
    return path


def test_second_read_comes_from_the_cache(cached_file, monkeypatch):
    monkeypatch.setattr(corpus_loader, "write_corpus", None)
    assert read_token_lines(corpus=cached_file, cache=True) == [["a", "b", "c"]]


def test_key_depends_on_content_and_settings_not_size_or_mtime(cached_file):
    original_stat = cached_file.stat()
    cached_file.write_text("a b D\n")
    os.utime(cached_file, ns=(original_stat.st_atime_ns, original_stat.st_mtime_ns))
    assert read_token_lines(corpus=cached_file, cache=True) == [["a", "b", "D"]]
    assert read_token_lines(corpus=cached_file, cache=True, split="prose") == [["a", "b", "d"]]
    assert read_token_lines(corpus=cached_file, cache=True, tokens=2) == [["a", "b"]]


def test_corrupt_entry_is_rebuilt(cached_file):
    (corpus_cache.list_entries()[0].directory / "types.int32").write_bytes(bytes(12))
    assert read_token_lines(corpus=cached_file, cache=True) == [["a", "b", "c"]]


def test_least_recently_used_entry_is_evicted(cached_file, monkeypatch):
    monkeypatch.setenv("HOGWILD_W2V_CACHE_GB", str(1.5 * corpus_cache.list_entries()[0].size_bytes / 1e9))
    os.utime(corpus_cache.list_entries()[0].directory, (0, 0))
    (other := cached_file.with_name("next.txt")).write_text("x y z\n")
    read_token_lines(corpus=other, cache=True)
    assert [entry.sources for entry in corpus_cache.list_entries()] == [str(other)]


def test_clear_removes_stale_scratch_but_not_active_scratch(cached_file, cli):
    (stale_directory := get_cache_directory("scratch") / "hogwild-w2v-dead1234").mkdir()
    (stale_directory / "types.int32").touch()
    assert json.loads(cli("cache", "--json").stdout)["corpora"][0]["sources"] == str(cached_file)
    with open_encoded_corpus(corpus=cached_file, cache=True) as corpus:
        cli("cache", "--clear")
        assert corpus.stream.token_ids.tolist() == [0, 1, 2]
    assert not corpus_cache.list_entries() and not any(get_cache_directory("scratch").iterdir())


@pytest.mark.skipif(os.name != "posix", reason="platform: POSIX permissions")
def test_cache_is_private(cached_file):
    assert {stat.S_IMODE(directory.stat().st_mode) for directory in (cached_file.parent / "cache").iterdir()} == {0o700}


def test_a_run_leaves_no_copy_of_its_corpus(cached_file):
    train(cached_file, min_count=1, cache=False, workers=1, engine="numpy")
    assert not any(get_cache_directory("scratch").iterdir())


def test_reading_works_without_a_cache_directory(cached_file, monkeypatch):
    monkeypatch.setenv("HOGWILD_W2V_CACHE", str(cached_file / "impossible"))
    assert read_token_lines(corpus=cached_file, cache=True) == [["a", "b", "c"]]


def test_eviction_and_clear_keep_user_files(cached_file, monkeypatch):
    root, key = cached_file.parent / "cache", "0123456789abcdef" * 2
    names = ["scratch/work/a.int32", "scratch/hogwild-w2v-checkout/a.txt", "corpora/mine/types.int32"]
    names += [f"corpora/{key}/words.json", "corpora/notes.txt", "kernels/mine.o", "kernels/mine.lock"]
    user_files = [*(root / name for name in names), corpus_cache.list_entries()[0].directory / "notes.txt"]
    for file in [*user_files, *(root / f"kernels/{key}.{kind}" for kind in ("bc", "o", "lock"))]:
        file.parent.mkdir(exist_ok=True)
        file.write_text("x y\n")
        os.utime(file.parent, (0, 0))
    monkeypatch.setenv("HOGWILD_W2V_CACHE_GB", "0")
    assert read_token_lines(corpus=root / "corpora/mine", cache=True) == [["x", "y"]]
    corpus_cache.clear_cache()
    assert {file for file in root.rglob("*") if file.is_file()} == set(user_files)


@pytest.mark.parametrize("edit", [lambda _: "[]", lambda _: "", lambda summary: summary.replace(":3,", ":2,")])
def test_modified_summary_invalidates_the_entry(cached_file, edit):
    summary = corpus_cache.list_entries()[0].directory / "summary.json"
    summary.write_text(edit(original := summary.read_text()))
    assert summary.read_text() != original
    with open_encoded_corpus(corpus=cached_file, cache=True) as corpus:
        assert corpus.max_line_length == 3
    assert summary.read_text() == original
