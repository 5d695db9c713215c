"""A small input that requests excessive resources is rejected before the work starts."""

import itertools
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import coo_array

from hogwild_w2v import Embeddings, HogwildError, train
from hogwild_w2v.text import splitting

EDGES = [(node, node + 1) for node in range(100)]


@pytest.fixture
def vectors():
    return Embeddings(list(map(str, range(12_000))), np.random.default_rng(0).random((12_000, 2), np.float32))


@pytest.fixture
def limit_host_resources(monkeypatch):
    monkeypatch.setattr("hogwild_w2v.system.host.get_available_memory", lambda: 200_000_000)
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=100_000_000))


@pytest.mark.parametrize(
    "corpus, settings, message",
    [
        (EDGES, {"graph": True, "walks": 10_000, "walk_length": 101}, "steps per node"),
        (EDGES, {"graph": True, "walks": 10_000}, "walks needs 323 MB"),
        (coo_array(([1], ([0], [1])), (2 * 10**9,) * 2), {}, "2,000,000,000 nodes needs"),
        ([["a", "b"]], {"subwords": "3", "buckets": 10**9}, "buckets"),
        ([["a" * 900_000, "b"]], {"subwords": "1-20", "min_count": 1}, "n-grams needs"),
        (iter(["a b " * 5_000_000]), {"graph": True}, "line of .* past the limit"),
    ],
)
def test_oversized_training_is_rejected(corpus, settings, message, limit_host_resources):
    with pytest.raises(HogwildError, match=message):
        train(corpus, engine="numpy", **settings)


@pytest.mark.parametrize(
    "query, message",
    [
        (lambda model: model.neighbours(model.words, 10**9), "144,000,000 neighbours needs"),
        (lambda model: model.compare(model, 1001), "limit of 1,000"),
        (lambda model: model.compare(model, 1000), "Comparing 5,000 words needs"),
        (lambda model: model.embed(["1", "1 " * 8_000_001]), "row 1 is past"),
        (lambda model: model.recommend(itertools.repeat("1")), "1,000,000 events"),
        (lambda model: model.evaluate_labels({word: int(word) % 1001 for word in model}), "limit of 1,000"),
    ],
)
def test_oversized_query_is_rejected(query, message, vectors, limit_host_resources):
    with pytest.raises(HogwildError, match=message):
        query(vectors)


def test_oversized_last_row_is_rejected(tmp_path):
    (table := tmp_path / "events.csv").write_text("order,item\n1,a\n1,b\n1," + "c" * 40_000_000)
    with pytest.raises(HogwildError, match="past the limit"):
        train(table, item="item", group="order", min_count=1, engine="numpy")


def test_large_topn_is_accepted_if_the_result_is_small(vectors, limit_host_resources):
    assert len(vectors.neighbours(["1"], 10**9)[0]) == len(vectors) - 1
    assert vectors.compare(vectors, 10**9, words=20)["topn"] == 19


def test_fasttext_export_exceeding_free_disk_space_is_rejected(limit_host_resources, tmp_path):
    vectors = train([["ab", "cd"]], subwords="3", min_count=1, epochs=1, engine="numpy")
    with pytest.raises(HogwildError, match="fastText model needs 800 MB"):
        vectors.export(tmp_path / "model.bin", "fasttext")
    assert not list(tmp_path.glob("*model.bin*"))


@given(st.lists(st.text("a\r\n", max_size=4)))
def test_only_an_oversized_line_is_rejected(chunks):
    max_length = max(map(len, "".join(chunks).split()), default=0)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(splitting, "MAX_LINE_LENGTH", 5)
        try:
            assert list(splitting.validate_line_lengths(chunks, "text")) == chunks
        except HogwildError:
            assert max_length > 5
        else:
            assert max_length <= 5 + 3  # The chunk that ends a line is not counted.
