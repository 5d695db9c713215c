"""`FastText`, its vectors, and fastText's .bin files."""

import numpy as np
import pytest

from hogwild_w2v import HogwildError
from hogwild_w2v.gensim.models import fasttext
from hogwild_w2v.gensim.models.callbacks import CallbackAny2Vec
from hogwild_w2v.gensim.models.fasttext import FastText

TOPICS = [["running", "runner", "sprint", "track"], ["cooking", "cooker", "kitchen", "meal"]]
SENTENCES = [np.random.default_rng(seed).choice(TOPICS[seed % 2], 6).tolist() for seed in range(300)]
KEYWORDS = {"vector_size": 8, "min_count": 1, "bucket": 5000, "sample": 0, "workers": 1, "sg": 1}
QUERIES = ["running", "meal", "runnings", "cooked"]


@pytest.fixture(scope="module")
def model():
    return FastText(SENTENCES, **KEYWORDS)


def test_an_unknown_word_gets_the_vector_of_its_ngrams(model):
    wv = model.wv
    assert "runnings" in wv
    assert not wv.has_index_for("runnings")
    assert wv.most_similar("runnings", topn=1)[0][0] in TOPICS[0]
    assert wv.similarity("cooked", "meal") > wv.similarity("cooked", "track")
    assert not wv["zz"].any()
    assert wv.vectors_for_all(QUERIES, allow_inference=False).index_to_key == QUERIES[:2]


def test_a_word_vector_is_the_mean_of_its_row_and_its_ngrams(model, gensim):
    wv, buckets = model.wv, fasttext.ft_ngram_hashes("meal", 3, 6, 5000)
    assert sorted(buckets) == sorted(gensim.models.fasttext.ft_ngram_hashes("meal", 3, 6, 5000))
    rows = [wv.vectors_vocab[wv.key_to_index["meal"]], *wv.vectors_ngrams[buckets]]
    np.testing.assert_allclose(np.mean(rows, axis=0), wv["meal"], atol=1e-5)


def test_a_loaded_model_trains_further_and_keeps_its_ngrams(model, tmp_path):
    model.save(tmp_path / "model")
    loaded = FastText.load(tmp_path / "model")
    assert (loaded.sg, loaded.wv.min_n, loaded.wv.max_n, loaded.wv.bucket) == (1, 3, 6, 5000)
    np.testing.assert_array_equal(loaded.wv[QUERIES], model.wv[QUERIES])
    sentences = [["jazz", "blues", "jazz", "funk"]] * 50
    loaded.build_vocab(sentences, update=True)
    loaded.train(sentences, total_examples=50, epochs=2, callbacks=[CallbackAny2Vec()])
    assert loaded.wv["jazzy"].any()
    np.testing.assert_allclose(loaded.wv["runnings"], model.wv["runnings"], atol=1e-5)


def test_bin_files_are_exchanged_with_gensim(model, gensim, tmp_path):
    fasttext.save_facebook_model(model, path := str(tmp_path / "model.bin"))
    reference = gensim.models.fasttext.load_facebook_model(path)
    np.testing.assert_allclose(reference.wv[QUERIES], model.wv[QUERIES], atol=1e-5)
    gensim.models.fasttext.save_facebook_model(reference, path := str(tmp_path / "gensim.bin"))
    loaded = fasttext.load_facebook_model(path)
    assert (loaded.sg, loaded.negative, loaded.window) == (1, 5, 5)
    np.testing.assert_array_equal(loaded.syn1neg, model.syn1neg)
    for wv in (loaded.wv, fasttext.load_facebook_vectors(path)):
        np.testing.assert_allclose(wv[QUERIES], model.wv[QUERIES], atol=1e-5)
    loaded.train(SENTENCES, total_examples=len(SENTENCES), epochs=1)
    assert loaded.wv.most_similar("runnings", topn=1)[0][0] in TOPICS[0]


def test_max_n_0_disables_ngrams():
    model = FastText(**KEYWORDS, max_n=0)
    model.build_vocab(SENTENCES)
    assert (model.wv.bucket, "runnings" in model.wv) == (0, False)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: FastText(word_ngrams=2), "word_ngrams"),
        (lambda: FastText(max_n="6"), "max_n"),
        (lambda: FastText(bucket=-1), "bucket"),
        (lambda: fasttext.load_facebook_vectors(__file__), "not a fastText"),
        (lambda: fasttext.save_facebook_model(FastText(), "unused.bin"), "build_vocab"),
    ],
)
def test_errors_name_the_cause(call, message):
    with pytest.raises(HogwildError, match=message):
        call()
