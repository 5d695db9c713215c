"""`Word2Vec` and `KeyedVectors` as gensim scripts use them, with gensim as the reference."""

import copy
import inspect
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hogwild_w2v
from benchmarks.gensim_client import create_keyed_vectors, evaluate_expression
from hogwild_w2v import HogwildError, KeyedVectors, Word2Vec
from tests.support.helpers import compute_neighbor_purity, generate_community_walks

WALKS = generate_community_walks(400, 20).tolist()
SENTENCES = [list(map(str, walk)) for walk in WALKS]
SMALL_MODEL_OPTIONS = {"vector_size": 16, "min_count": 1, "sample": 0, "workers": 1, "sg": 1}
TRIM_RULES = {"a": 1, "b": 2}  # gensim's RULE_DISCARD and RULE_KEEP
HIERARCHICAL_OPTIONS = {"hs": 1, "negative": 0}


def build_untrained_model(sentences=SENTENCES, **keywords):
    model = Word2Vec(**SMALL_MODEL_OPTIONS | keywords)
    model.build_vocab(sentences)
    return model


def train_model(model, sentences=SENTENCES, epochs=1, **arguments):
    return model.train(sentences, total_examples=len(sentences), epochs=epochs, **arguments)


class RecordingCallback:
    def __init__(self, action=lambda model: None):
        self.action, self.vectors, self.losses = action, [], []

    def on_train_begin(self, model):
        pass

    on_epoch_begin = on_train_end = on_train_begin

    def on_epoch_end(self, model):
        self.vectors.append(model.wv.vectors.copy())
        self.losses.append(model.get_latest_training_loss())
        self.action(model)


@pytest.fixture(scope="module")
def trained_model_and_callback():
    return Word2Vec(
        SENTENCES, **SMALL_MODEL_OPTIONS, callbacks=[callback := RecordingCallback()], compute_loss=True
    ), callback


@pytest.fixture
def model(trained_model_and_callback):
    return copy.deepcopy(trained_model_and_callback[0])


def test_keywords_and_defaults_are_gensims(gensim):
    def list_defaults(signature):
        return [(item.name, item.default) for item in signature.parameters.values() if item.kind != item.KEYWORD_ONLY]

    names = ("most_similar_cosmul", "distances", "evaluate_word_pairs", "add_vectors", "save_word2vec_format")
    methods = [(getattr(KeyedVectors, name), getattr(gensim.models.KeyedVectors, name)) for name in names]
    for function, reference in [(Word2Vec, gensim.models.Word2Vec), *methods]:
        expected = evaluate_expression("signature(reference)", signature=inspect.signature, reference=reference)
        assert list_defaults(inspect.signature(function)) == list_defaults(expected)


_COUNTS = st.dictionaries(st.text("abc", min_size=1, max_size=2), st.integers(1, 6))


@given(_COUNTS, _COUNTS, st.integers(0, 4), st.none() | st.integers(1, 8), st.booleans())
def test_the_same_words_get_the_same_rows_and_counts(gensim, first, second, min_count, max_final_vocab, sorted_vocab):
    keywords = {"min_count": min_count, "max_final_vocab": max_final_vocab, "sorted_vocab": sorted_vocab}
    actual, gensim_result = (
        model_class(vector_size=2, **keywords) for model_class in (Word2Vec, gensim.models.Word2Vec)
    )
    for counts, update in ((first | {"common": 9}, False), (second, True)):
        actual.build_vocab_from_freq(counts, update=update, trim_rule=lambda word, *_: TRIM_RULES.get(word, 0))
        evaluate_expression(
            "model.build_vocab_from_freq(counts, update=update, trim_rule=lambda word, *_: rules.get(word, 0))",
            model=gensim_result,
            counts=counts,
            update=update,
            rules=TRIM_RULES,
        )
        assert actual.wv.key_to_index == gensim_result.wv.key_to_index
        assert actual.wv.counts.tolist() == gensim_result.wv.expandos["count"].tolist()
        assert actual.syn1neg.shape == actual.wv.vectors.shape == gensim_result.wv.vectors.shape


def test_callbacks_see_every_epoch_and_a_decreasing_loss(trained_model_and_callback):
    model, callback = trained_model_and_callback
    assert compute_neighbor_purity(model.wv, 9) > 0.95
    assert len({vectors.tobytes() for vectors in callback.vectors}) == 5
    assert np.array_equal(callback.vectors[-1], model.wv.vectors)
    epoch_losses = np.diff(callback.losses, prepend=0)
    assert 0 < epoch_losses[-1] < epoch_losses[0]


def test_the_loss_is_close_to_gensims(model, gensim):
    expected = gensim.models.Word2Vec(SENTENCES, **SMALL_MODEL_OPTIONS, compute_loss=True).get_latest_training_loss()
    assert model.get_latest_training_loss() == pytest.approx(expected, rel=0.2)


def test_build_vocab_and_train_from_a_file_equal_the_constructor(trained_model_and_callback, tmp_path):
    (path := tmp_path / "walks.txt").write_text("\n".join(map(" ".join, SENTENCES)))
    model = Word2Vec(**SMALL_MODEL_OPTIONS)
    original_wv = model.wv
    model.build_vocab(corpus_file=path)
    assert (model.corpus_count, model.corpus_total_words) == (400, 8000)
    assert model.train(corpus_file=str(path), total_words=8000, epochs=5) == (40_000, 40_000)
    assert np.array_equal(original_wv.vectors, trained_model_and_callback[0].wv.vectors)


@pytest.mark.slow
@pytest.mark.parametrize(
    "keywords",
    [{}, {"sg": 0}, HIERARCHICAL_OPTIONS, HIERARCHICAL_OPTIONS | {"sg": 0}, {"hs": 1}, {"hs": 1, "sg": 0}],
    ids=str,
)
def test_a_loop_of_single_epochs_learns_and_so_do_words_added_later(keywords, tmp_path):
    model = build_untrained_model(WALKS, **keywords)
    for alpha in (0.05, 0.03, 0.01):
        model.alpha = model.min_alpha = alpha
        train_model(model, WALKS)
    assert compute_neighbor_purity(model.wv, 9) > 0.95
    words, before, new_walks = list(model.wv.index_to_key), model.wv.vectors.copy(), np.array(WALKS) + 36
    model.save(tmp_path / "x.model")
    model = Word2Vec.load(tmp_path / "x.model", mmap="r")
    model.build_vocab(new_walks, update=True)
    train_model(model, new_walks, epochs=5, start_alpha=0.05)
    assert model.wv.index_to_key[:36] == words and np.array_equal(model.wv.vectors[:36], before)
    assert len(model.wv) == 72 and compute_neighbor_purity(model.wv, 9) > 0.9
    model.save(tmp_path / "x.model")
    assert np.array_equal(hogwild_w2v.load(tmp_path / "x.model").w_in, model.wv.vectors)


@pytest.mark.slow
def test_each_train_call_reseeds_and_subsamples_by_vocabulary_counts():
    model = build_untrained_model(sample=0.005)
    assert len({train_model(model)[0] for _ in range(3)}) > 1
    short_sentences = [["0", "1", "unknown"]] * 500
    assert train_model(model, short_sentences)[0] / 1000 == pytest.approx(0.6, abs=0.1)
    assert "unknown" not in model.wv and model.wv.counts.sum() == 8000


@pytest.mark.slow
def test_a_sample_of_one_or_more_is_a_count(gensim):
    actual, gensim_result = (
        model_class(**SMALL_MODEL_OPTIONS | {"sample": 20}) for model_class in (Word2Vec, gensim.models.Word2Vec)
    )
    for item in (actual, gensim_result):
        item.build_vocab(SENTENCES)
    assert train_model(actual, epochs=3)[0] == pytest.approx(train_model(gensim_result, epochs=3)[0], rel=0.03)


@pytest.mark.slow
@pytest.mark.parametrize("sg", [0, 1])
def test_locked_vector_changes_only_through_callback_edits(sg, tmp_path):
    (path := tmp_path / "given.txt").write_text(f"2 16\n3{' 0.25' * 16}\nother{' 1' * 16}\n")
    model = build_untrained_model(sg=sg)
    model.wv.intersect_word2vec_format(path)
    callback = RecordingCallback(lambda model: model.wv.add_vectors(["3"], [2 * model.wv["3"]], replace=True))
    train_model(model, epochs=2, callbacks=[callback])
    assert model.wv["3"].tolist() == [1] * 16 and not np.array_equal(*(vectors[0] for vectors in callback.vectors))


@pytest.mark.slow
def test_a_callback_can_stop_training_but_not_change_its_rate(model):
    with pytest.raises(ZeroDivisionError):
        train_model(model, epochs=3, callbacks=[callback := RecordingCallback(lambda _: 1 / 0)])
    assert np.array_equal(model.wv.vectors, *callback.vectors)
    with pytest.raises(NotImplementedError, match="changed alpha"):
        train_model(model, epochs=2, callbacks=[RecordingCallback(lambda model: setattr(model, "alpha", 0.001))])


def test_batch_without_training_pairs_only_logs_a_warning(model, caplog):
    assert train_model(model, [["hello", "world"]], epochs=2, callbacks=[callback := RecordingCallback()]) == (0, 4)
    assert len(callback.losses) == 2 and "Nothing was trained" in caplog.text


def test_saving_keeps_everything_and_replaces_a_file(model, tmp_path):
    (path := tmp_path / "x.model").write_bytes(b"an earlier model")
    model.comment, model.alpha = "mine", np.float32(0.5)
    model.save(path)
    loaded = Word2Vec.load(path)
    assert vars(loaded) | {"wv": None} == vars(model) | {"wv": None}
    assert np.array_equal(loaded.syn1neg, model.syn1neg) and loaded.wv.key_to_index == model.wv.key_to_index
    loaded.wv.vectors[0] = 1
    loaded.wv.save(path)
    assert KeyedVectors.load(path)[0].tolist() == [1] * 16
    with pytest.raises(HogwildError, match="not written by Word2Vec"):
        Word2Vec.load(path)


@pytest.mark.parametrize("reader", ["hogwild_w2v", "gensim"])
def test_vectors_and_counts_round_trip_through_word2vec_format(reader, model, tmp_path, request):
    reader_class = request.getfixturevalue("gensim").models.KeyedVectors if reader == "gensim" else KeyedVectors
    model.wv.save_word2vec_format(tmp_path / "v", tmp_path / "counts", True)
    loaded = reader_class.load_word2vec_format(tmp_path / "v", tmp_path / "counts", binary=True)
    assert np.array_equal(loaded.vectors, model.wv.vectors)
    assert loaded.get_vecattr("7", "count") == model.wv.get_vecattr("7", "count")


def test_an_incomplete_counts_file_is_rejected(model, tmp_path):
    model.wv.save_word2vec_format(tmp_path / "v")
    (tmp_path / "counts").write_text("7 1\n\n")
    with pytest.raises(HogwildError, match="no count for"):
        KeyedVectors.load_word2vec_format(tmp_path / "v", tmp_path / "counts")


def assert_approximately_equal(actual, gensim_result):
    if isinstance(gensim_result, list | tuple):
        for pair in zip(actual, gensim_result, strict=True):
            assert_approximately_equal(*pair)
    else:
        assert actual == (
            gensim_result if isinstance(gensim_result, str | dict) else pytest.approx(gensim_result, abs=1e-4)
        )


@pytest.mark.parametrize(
    "run_query",
    [
        lambda wv: (wv.distance("1", "20"), wv.distances("1"), wv.distances(wv["1"], ["2", "30"])),
        lambda wv: (wv.rank("1", "20"), wv.closer_than("1", "20"), wv.most_similar_to_given("1", ["30", "2", "20"])),
        lambda wv: (wv.most_similar("1", topn=None), wv.most_similar_cosmul(["1", "2"], "30", topn=None)),
        lambda wv: (wv.most_similar("1", None, 30, 5, 20), wv.most_similar("1", topn=None, clip_start=30)),
        lambda wv: (wv.similar_by_word(word="1", restrict_vocab=9), wv.similar_by_key(key=3), wv[[0, "0"]]),
        lambda wv: (wv.get_index("no", default=-1), wv.get_index(key="1"), wv.get_vector(key="1", norm=True)),
        lambda wv: [key in wv for key in ("1", " 1", "no", 35, 36, None)],
        lambda wv: (wv.rank_by_centrality(["1", "2", "3", "30", "no"]), wv.relative_cosine_similarity("1", "2")),
        lambda wv: (wv.vectors_for_all(["2", "no", "1", "2"]).vectors, wv.get_vecattr("1", "count")),
        lambda wv: wv.evaluate_word_analogies("questions"),
        lambda wv: wv.evaluate_word_analogies("questions", 30, dummy4unknown=True),
        lambda wv: wv.evaluate_word_pairs("pairs"),
        lambda wv: wv.evaluate_word_pairs("pairs", restrict_vocab=30, dummy4unknown=True),
    ],
)
def test_query_results_equal_gensims(run_query, model, tmp_path, monkeypatch, gensim):
    monkeypatch.chdir(tmp_path)
    entries = np.random.default_rng(0).permuted(np.tile(np.arange(38), (300, 1)), axis=1)[:, :4]
    lines = [" ".join(map(str, entry)) for entry in entries]
    (tmp_path / "questions").write_text("\n".join([": one", *lines[:100], ": two", *lines[100:]]))
    np.savetxt("pairs", entries[:, :3], "%d", "\t")
    reference = create_keyed_vectors(model.wv.index_to_key, model.wv.vectors)
    reference.expandos = {"count": model.wv.counts}
    assert_approximately_equal(run_query(model.wv), run_query(reference))


def test_to_gensim_copies_words_vectors_and_counts(model, gensim, monkeypatch):
    monkeypatch.setitem(sys.modules, "gensim.models", SimpleNamespace(KeyedVectors=gensim.models.KeyedVectors))
    converted = model.wv.to_gensim()
    assert converted.index_to_key == model.wv.index_to_key and np.array_equal(converted.vectors, model.wv.vectors)
    assert converted.get_vecattr("7", "count") == model.wv.get_vecattr("7", "count")
    assert_approximately_equal(model.wv.most_similar("1"), converted.most_similar("1"))


def test_to_gensim_without_gensim_names_the_alternative(model, monkeypatch):
    monkeypatch.setitem(sys.modules, "gensim.models", None)
    with pytest.raises(HogwildError, match="register_as_gensim"):
        model.wv.to_gensim()


@given(st.lists(st.tuples(st.lists(st.sampled_from("abcde"), min_size=1, unique=True), st.booleans()), min_size=1))
def test_queries_follow_added_vectors(edits):
    wv, expected, rng = KeyedVectors(3), {}, np.random.default_rng(0)
    for keys, replace in edits:
        added = dict(zip(keys, rng.standard_normal((len(keys), 3), np.float32), strict=True))
        wv.add_vectors(keys, list(added.values()), replace=replace)
        expected |= added if replace else added | expected
        assert wv.index_to_key == list(expected) and np.array_equal(wv.vectors, list(expected.values()))
        assert wv.most_similar(keys[0], topn=None)[wv.get_index(keys[0])] == pytest.approx(1, abs=1e-5)


def test_wv_has_the_methods_of_embeddings(model, tmp_path):
    mirrored = copy.deepcopy(model.wv)
    mirrored.vectors = -mirrored.vectors
    assert mirrored.align_to(model.wv).vectors == pytest.approx(model.wv.vectors, abs=1e-4)
    assert np.array_equal(model.wv.embed(["1 2"]), model.wv.embed([["1", "2"]]))
    model.wv["new york"] = model.wv["1"]
    model.wv.save_word2vec_format(tmp_path / "v", spaces="_")
    assert "new_york" in KeyedVectors.load_word2vec_format(tmp_path / "v")


def test_an_unknown_id_is_not_taken_for_a_row():
    wv = build_untrained_model([[10, 20, 30]]).wv
    assert 10 in wv and 0 not in wv
    with pytest.raises(KeyError):
        wv[0]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda _: Word2Vec(negative=0), "nothing would be trained"),
        (lambda _: Word2Vec(cbow_mean=0), "cbow_mean=0 is not supported"),
        (lambda _: Word2Vec(vector_size=0), "for vector_size"),
        (lambda _: Word2Vec("corpus.txt"), "corpus_file"),
        (lambda _: Word2Vec(corpus_file="text8"), "path of a file"),
        (lambda _: build_untrained_model(max_vocab_size=10), "max_final_vocab"),
        (lambda _: build_untrained_model(iter([])), "generator"),
        (lambda _: build_untrained_model(min_count=1000), "Lower min_count"),
        (lambda _: train_model(Word2Vec()), "build_vocab"),
        (lambda model: model.train(SENTENCES, epochs=1), "total_examples"),
        (lambda model: model.build_vocab(WALKS, update=True), "all strings or all integers"),
        (lambda model: model.score, "not supported"),
        (lambda model: model.wv.most_similar("1", indexer=object()), "not supported"),
        (lambda model: model.wv.add_vectors(["new"], [[1.0]]), "shape"),
    ],
)
def test_errors_name_the_cause(call, message, model):
    with pytest.raises((HogwildError, AttributeError), match=message):
        call(model)
