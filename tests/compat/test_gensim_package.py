"""`hogwild_w2v.gensim`: module paths, registration, sentence readers and utilities."""

import gzip
import io
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hogwild_w2v
from benchmarks.gensim_client import evaluate_expression
from hogwild_w2v.gensim import matutils, models, register_as_gensim, utils
from hogwild_w2v.gensim.models.word2vec import LineSentence

TEXT = "one two three four five\r\n\r\ncafé\u00a0au lait\rx\n  \nlast line"
_REGISTRATION_SCRIPT = """
import importlib.metadata, sys
import hogwild_w2v.gensim
assert "gensim" not in sys.modules
hogwild_w2v.gensim.register_as_gensim()
hogwild_w2v.gensim.register_as_gensim()
import gensim.downloader
from gensim.models.doc2vec import TaggedDocument
from gensim.models.word2vec import Word2Vec
assert gensim is hogwild_w2v.gensim and Word2Vec is hogwild_w2v.Word2Vec
assert importlib.metadata.version("gensim") == gensim.__version__
model = Word2Vec(min_count=1)
model.build_vocab([["a", "b", "b"]])
assert model.wv.to_gensim().get_vecattr("b", "count") == 2
assert "gensim.models.word2vec" in str(type(model)) and "gensim.models.keyedvectors" in str(type(model.wv))
"""


def test_the_top_level_classes_are_the_same():
    assert (models.Word2Vec, models.keyedvectors.KeyedVectors) == (hogwild_w2v.Word2Vec, hogwild_w2v.KeyedVectors)


def test_register_as_gensim(pytestconfig):
    subprocess.run([sys.executable, "-c", _REGISTRATION_SCRIPT], check=True, cwd=pytestconfig.rootpath)


def test_registration_refuses_to_replace_an_imported_gensim(monkeypatch):
    monkeypatch.setitem(sys.modules, "gensim", io)
    with pytest.raises(hogwild_w2v.HogwildError, match="already imported"):
        register_as_gensim()


def test_a_do_train_job_override_rewrites_the_training_sentences():
    class RepeatingWord2Vec(models.Word2Vec):
        def _do_train_job(self, sentences, alpha, inits):
            return super()._do_train_job([[word, "c"] * 3 for word, *_ in sentences], alpha, inits)

    sentences = [["a"], ["b"], ["c"]] * 50
    keywords = {"vector_size": 8, "sample": 0, "workers": 1, "epochs": 1}
    expected = models.Word2Vec(**keywords)
    expected.build_vocab(sentences)
    initial_vectors = expected.wv.vectors.copy()
    expected.train([[word, "c"] * 3 for (word,) in sentences], total_examples=len(sentences), epochs=1)
    assert not np.array_equal(expected.wv.vectors, initial_vectors)
    np.testing.assert_array_equal(RepeatingWord2Vec(sentences, **keywords).wv.vectors, expected.wv.vectors)


def test_unsupported_names_raise_only_when_used():
    from hogwild_w2v.gensim.corpora import Dictionary
    from hogwild_w2v.gensim.models.doc2vec import Doc2Vec
    from hogwild_w2v.gensim.test.utils import common_texts

    class Subclass(Doc2Vec):
        pass

    for use in (Subclass, Dictionary, lambda: models.LdaModel.load("model"), lambda: list(common_texts)):
        with pytest.raises(NotImplementedError, match=r"gensim\.\S+ is not supported"):
            use()


@pytest.mark.parametrize(
    ("class_name", "name", "keywords"),
    [
        ("LineSentence", "a.txt", {}),
        ("LineSentence", "b.gz", {"max_sentence_length": 2, "limit": 3}),
        ("Text8Corpus", "a.txt", {"max_sentence_length": 4}),
        ("PathLineSentences", "", {"limit": 1}),
        ("PathLineSentences", "b.gz", {}),
    ],
)
def test_sentence_readers_equal_gensims(gensim, tmp_path, class_name, name, keywords):
    (tmp_path / "a.txt").write_bytes(TEXT.encode())
    (tmp_path / "b.gz").write_bytes(gzip.compress(TEXT.upper().encode()))
    reader, reference = (
        getattr(module.word2vec, class_name)(str(tmp_path / name), **keywords) for module in (models, gensim.models)
    )
    assert list(reader) == list(reader) == evaluate_expression("list(reader)", reader=reference)


@pytest.mark.parametrize(("name", "decompress"), [("corpus.txt", bytes), ("corpus.gz", gzip.decompress)])
def test_save_as_line_sentence_round_trips_through_open(tmp_path, name, decompress):
    utils.save_as_line_sentence([["café", "noir"], ["thé"]], path := tmp_path / name)
    assert decompress(path.read_bytes()) == "café noir\nthé\n".encode()
    with utils.open(path) as file:
        assert list(file) == ["café noir\n", "thé\n"]


def test_line_sentence_rereads_a_file_object():
    reader = LineSentence(io.BytesIO(b"a b\n\nc"))
    assert list(reader) == list(reader) == [["a", "b"], ["c"]]


@settings(max_examples=60, deadline=None, derandomize=True)
@given(text=st.text("aBZ _-'1²٣éİßñ\u0301\u093f\u0915한\n", max_size=40), deacc=st.booleans())
def test_text_utilities_equal_gensims(gensim, text, deacc):
    expression = "[u.deaccent(text), list(u.tokenize(text, deacc=deacc)), u.simple_preprocess(text.encode(), deacc)]"
    actual = [
        utils.deaccent(text),
        list(utils.tokenize(text, deacc=deacc)),
        utils.simple_preprocess(text.encode(), deacc),
    ]
    assert actual == evaluate_expression(expression, u=gensim.utils, text=text, deacc=deacc)


def test_matutils_equal_gensims(gensim):
    vector = np.array([3, -4, 1], np.float32)
    for norm in ("l1", "l2"):
        np.testing.assert_allclose(matutils.unitvec(vector, norm), gensim.matutils.unitvec(vector, norm), rtol=1e-6)
    np.testing.assert_array_equal(matutils.argsort(vector, 2, True), gensim.matutils.argsort(vector, 2, True))
