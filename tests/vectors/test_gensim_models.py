"""What gensim's `save` wrote opens as data. `tests/stored/gensim/make_samples.py` wrote the samples."""

import bz2
import collections
import gzip
import json
import pickle
import re
import shutil
import tracemalloc
from io import BytesIO
from random import Random
from zipfile import ZipFile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from hogwild_w2v import KeyedVectors, Word2Vec, load, train
from hogwild_w2v.cli.phrases_command import run_phrases
from hogwild_w2v.compat.fasttext import FastText
from hogwild_w2v.compat.phrases import FrozenPhrases, Phrases
from hogwild_w2v.errors import InputError
from hogwild_w2v.sgns.tree import TreePaths
from hogwild_w2v.vectors.formats.pickle_data import decode_array, parse_pickle
from tests.support.paths import STORED

VERSIONS = ("3.8.3", "4.4.0")
MODEL_NAMES = ("word2vec.model", "separate.model", "separate.model.gz", "tree.model", "dual.model", "fasttext.model")
SENTENCES = [["the", "cat", "sat", "in", "new", "york"]] * 30


@pytest.fixture(params=VERSIONS)
def samples(request):
    return STORED / "gensim" / request.param


def read_expected(samples, name):
    return json.loads((samples / "expected.json").read_bytes())[name]


def parse_bytes(content):
    return parse_pickle(BytesIO(content), (), 1 << 24)


@pytest.mark.parametrize("name", [*MODEL_NAMES, "vectors.kv.bz2", "fasttext.kv"])
def test_vectors_and_counts_are_identical(samples, name, tmp_path):
    expected = read_expected(samples, name)
    KeyedVectors.load(samples / name).save(tmp_path / "converted")
    for vectors in (load(samples / name), load(tmp_path / "converted")):
        assert (vectors.words, vectors.counts.tolist()) == (expected["words"], expected["counts"])
        assert vectors.w_in.tolist() == expected["vectors"]
        if "unknown" in expected:
            assert vectors["cafés"].tolist() == expected["unknown"]
        if "syn1neg" in expected:
            assert vectors.w_out.tolist() == expected["syn1neg"]
    assert load(samples / name, limit=3).w_in.tolist() == expected["vectors"][:3]


@pytest.mark.parametrize("name", ["tree.model", "dual.model"])
def test_converted_tree_gives_the_same_probabilities(samples, name):
    expected, vectors = read_expected(samples, name), load(samples / name)
    hidden = np.random.default_rng(0).normal(size=4) * 100
    scores = np.array(expected["syn1"]) @ hidden
    log_probabilities = [
        -np.logaddexp(0, scores[point] * (2 * np.array(code) - 1)).sum()
        for point, code in zip(expected["point"], expected["code"], strict=True)
    ]
    nodes = vectors.w_out if vectors.w_nodes is None else vectors.w_nodes
    assert TreePaths.from_tree(vectors.tree).compute_log_probabilities(nodes @ hidden) == pytest.approx(
        log_probabilities
    )


@pytest.mark.parametrize("name", MODEL_NAMES)
def test_class_restores_keywords_and_counters(samples, name):
    model = (FastText if name == "fasttext.model" else Word2Vec).load(samples / name)
    assert (model.vector_size, model.window, model.seed, model.epochs, model.sample) == (4, 3, 7, 3, 0)
    assert (model.corpus_count, model.corpus_total_words, model.train_count) == (60, 597, 1)
    assert (model.hs, model.negative) == (name in ("tree.model", "dual.model"), 0 if name == "tree.model" else 5)


@pytest.mark.slow
@pytest.mark.parametrize("name", MODEL_NAMES[2:])
def test_model_trains_further(samples, name, tmp_path):
    model = (FastText if name == "fasttext.model" else Word2Vec).load(samples / name, mmap="r")
    previous_vector = model.wv["cat"]
    model.build_vocab(SENTENCES, update=True)
    model.train(SENTENCES, total_examples=30, epochs=2)
    assert "in" in model.wv and not np.array_equal(model.wv["cat"], previous_vector)
    model.save(tmp_path / name)
    assert np.array_equal(type(model).load(tmp_path / name).wv.vectors, model.wv.vectors)
    fine_tuned = train(SENTENCES, init_from=samples / name, engine="numpy", workers=1, epochs=1)
    assert "in" in fine_tuned and fine_tuned.run_metadata.parse_settings()["window"] == "3"


@pytest.mark.parametrize("name", ["phrases.model", "frozen-phrases.model"])
def test_phrases_join_the_same_tokens(samples, name):
    expected, model = (
        read_expected(samples, name),
        (FrozenPhrases if "frozen" in name else Phrases).load(samples / name),
    )
    assert [model[sentence] for sentence in expected["input"]] == expected["output"] != expected["input"]
    with pytest.raises(InputError, match=r"Phrases\.load"):
        load(samples / name)


@pytest.mark.parametrize("name, has_count", [("phrases.model", True), ("frozen-phrases.model", False)])
def test_phrases_command_lists_a_phrase_model(samples, name, has_count, capsys):
    run_phrases(samples / name, as_json=True)
    row = next(row for row in json.loads(capsys.readouterr().out) if row["phrase"] == "bank_of_england")
    assert row["words"] == ["bank", "of", "england"] and bool(row["count"]) == has_count


def test_missing_array_file_is_named(samples, tmp_path):
    with pytest.raises(InputError, match=r"separate\.model\.wv\.vectors\.npy, which is missing"):
        load(shutil.copy(samples / "separate.model", tmp_path))


@pytest.mark.parametrize("protocol", [2, 4])
def test_unlisted_name_is_refused(tmp_path, protocol):
    (path := tmp_path / "model").write_bytes(pickle.dumps([collections.OrderedDict()], protocol))
    with pytest.raises(InputError, match=r"'collections\.OrderedDict', which is not an allowed name"):
        load(path)


@pytest.mark.parametrize(
    "content, message",
    [
        (b"\x80\x04\x8e" + (2**40).to_bytes(8, "little"), "would take more than"),
        (b"\x80\x04B" + (10**8).to_bytes(4, "little"), "truncated"),
        (b"\x80\x02Nr\xff\xff\xff\x7f.", "not a gensim object"),
        (b"\x80\x02})" + b"\x85" * 1000 + b"Ns.", "unsupported key"),
        (b"\x80\x02\x82\x01.", "unsupported opcode 0x82"),
    ],
    ids=["length", "length within the limit", "memo index", "nested key", "extension code"],
)
def test_declared_sizes_allocate_nothing(tmp_path, content, message):
    (path := tmp_path / "model").write_bytes(content)
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=message):
            load(path)
        assert tracemalloc.get_traced_memory()[1] < 10**7
    finally:
        tracemalloc.stop()


def test_opcodes_count_towards_the_memory_limit():
    with pytest.raises(ValueError, match="would take more than"):
        parse_pickle(BytesIO(b"]" * 1000 + b"."), (), 10_000)


def test_compressed_array_with_a_false_shape_is_refused(samples, tmp_path):
    directory = shutil.copytree(samples, tmp_path / "copy")
    with ZipFile(directory / "separate.model.gz.wv.vectors.npz", "w") as archive, archive.open("val.npy", "w") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": (10**9, 4)})
    with pytest.raises(InputError, match="too small for the shape"):
        load(directory / "separate.model.gz")


@settings(max_examples=40)
@given(
    arrays(st.sampled_from(["<f4", ">f8", "u1", "<i8"]), array_shapes(max_dims=2, min_side=0)),
    st.sampled_from("CF"),
    st.integers(2, 5),
)
def test_arrays_round_trip(array, order, protocol):
    decoded = decode_array(parse_bytes(pickle.dumps(np.asarray(array, order=order), protocol)))
    assert np.array_equal(decoded, array, equal_nan=True)


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_numpy_scalars_become_python_values(protocol):
    values = [np.str_("café"), np.int64(-3), np.float32(0.5), b"\xff", 2**70, {"a": (None, True)}]
    assert parse_bytes(pickle.dumps(values, protocol)) == values


@pytest.mark.parametrize("mutation_count", [4, pytest.param(100, marks=pytest.mark.slow)])
def test_mutated_file_loads_or_raises_input_error(samples, tmp_path, mutation_count):
    random, directory, error_count = Random(mutation_count), shutil.copytree(samples, tmp_path / "copy"), 0
    for path in sorted(set(directory.iterdir()) - {directory / "expected.json"}):
        model_path = path.with_name(re.sub(r"\.(wv|trainables|syn1neg)\..*", "", path.name))
        codec = {".gz": gzip, ".bz2": bz2}.get(path.suffix)
        original = path.read_bytes()
        for index in range(mutation_count):
            is_recompressed = codec and index % 2
            content = bytearray(codec.decompress(original) if is_recompressed else original)
            start = random.randrange(len(content))
            content[start : start + random.choice([0, 1, 1, 1, 4, len(content)])] = random.randbytes(1)
            path.write_bytes(codec.compress(content) if is_recompressed else content)
            try:
                Phrases.load(model_path) if "phrases" in path.name else load(model_path)
            except InputError:
                error_count += 1
        path.write_bytes(original)
    assert error_count > 5 * mutation_count
