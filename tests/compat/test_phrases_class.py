"""`Phrases` and `FrozenPhrases`, compared with gensim's."""

import copy
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.gensim_client import evaluate_expression
from hogwild_w2v import HogwildError
from hogwild_w2v.gensim.models.phrases import ENGLISH_CONNECTOR_WORDS, FrozenPhrases, Phraser, Phrases, original_scorer

SENTENCES = [["bank", "of", "america", "in", "new", "york"], ["new", "york", "times"], [], ["old", "times"]] * 5
TOKEN_LISTS = st.lists(st.lists(st.sampled_from(["a", "b", "c", "a_b", "b_c", "of", "the", "é"]), max_size=12))


def build_model(**keywords):
    return Phrases(
        SENTENCES, **{"min_count": 2, "threshold": 0.3, "connector_words": ENGLISH_CONNECTOR_WORDS} | keywords
    )


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    batches=st.lists(TOKEN_LISTS, min_size=1, max_size=2),
    keywords=st.fixed_dictionaries(
        {
            "min_count": st.integers(1, 3),
            "threshold": st.sampled_from([0.0123, 0.2123]),
            "scoring": st.sampled_from(["default", "npmi"]),
            "delimiter": st.sampled_from(["_", " "]),
            "connector_words": st.sampled_from([frozenset(), ENGLISH_CONNECTOR_WORDS]),
        }
    ),
)
def test_counts_scores_and_joined_sentences_equal_gensims(gensim, batches, keywords):
    model, reference = Phrases(**keywords), gensim.models.Phrases(**keywords)
    for batch in batches:
        model.add_vocab(batch)
        reference.add_vocab(batch)
    sentences = [*batches[0], ["a", "of", "the", "b", "c", "unknown"]]
    assert model.export_phrases() == pytest.approx(reference.export_phrases())
    for actual, expected in [(model, reference), (model.freeze(), reference.freeze())]:
        assert list(actual[sentences]) == evaluate_expression("list(m[s])", m=expected, s=sentences)
        assert actual.find_phrases(sentences) == pytest.approx(expected.find_phrases(sentences))
    assert repr(model) == evaluate_expression("str(model)", model=reference)
    assert (model.vocab, model.corpus_word_count) == (reference.vocab, reference.corpus_word_count)


def test_counts_are_exact_across_blocks(monkeypatch):
    monkeypatch.setattr("hogwild_w2v.corpus.phrases.candidates.BLOCK_TOKENS", 64)
    tokens = list(map(str, np.random.default_rng(1).integers(40, size=3000)))
    vocab = Phrases([tokens]).vocab
    assert sum(vocab.values()) == 2 * len(tokens) - 1
    assert vocab["_".join(tokens[:2])] == sum(tokens[index : index + 2] == tokens[:2] for index in range(len(tokens)))


def test_indexing_accepts_a_sentence_a_corpus_and_generators():
    model, expected = build_model(), ["bank_of_america", "in", "new_york"]
    assert model[SENTENCES[0]] == model[iter(SENTENCES[0])] == model[SENTENCES][0] == expected
    assert list(model[iter(SENTENCES)]) == list(model[SENTENCES])
    assert (len(model[SENTENCES]), model[[]]) == (len(SENTENCES), [])
    assert [score is None for _, score in model.analyze_sentence(SENTENCES[0])] == [False, True, False]


def test_changed_settings_apply_to_later_calls():
    model = build_model(min_count=50)
    assert model[["old", "times"]] == ["old", "times"]
    model.min_count = 1
    assert model[["old", "times"]] == ["old_times"]
    model.threshold = 100
    assert model[["old", "times"]] == ["old", "times"]


def test_a_custom_scorer_gives_the_same_phrases():
    assert (
        build_model(scoring=lambda **counts: original_scorer(**counts)).export_phrases()
        == build_model().export_phrases()
    )


def test_max_vocab_size_drops_the_rarest_entries():
    assert build_model(max_vocab_size=5).vocab == dict.fromkeys(["new", "york", "times", "new_york"], 10)


@pytest.mark.parametrize("name", ["phrases.model", "phrases.gz"])
def test_save_and_copy_keep_the_model(tmp_path, name):
    model = build_model(scoring="npmi")
    duplicate = copy.deepcopy(model)
    model.save(tmp_path / name)
    for restored in (Phrases.load(tmp_path / name), duplicate):
        assert (restored.vocab, restored.export_phrases()) == (model.vocab, model.export_phrases())
    frozen = Phraser(model)
    frozen.phrasegrams["x_y"] = math.inf
    frozen.save(tmp_path / name)
    assert FrozenPhrases.load(tmp_path / name)[["x", "y", "new", "york"]] == ["x_y", "new_york"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda _: Phrases(min_count=0), "min_count"),
        (lambda _: Phrases(threshold=-1), "threshold"),
        (lambda _: Phrases(scoring="npmi"), "from -1 to 1"),
        (lambda _: Phrases(scoring="pmi"), "scoring must be"),
        (lambda _: Phrases(scoring=lambda count: 1), "worda_count"),
        (lambda _: Phrases(delimiter=b"_"), "delimiter"),
        (lambda _: Phrases([[1, 2]]), "integers"),
        (lambda path: Phrases(scoring=lambda **_: 1).save(path), "freeze"),
        (lambda path: Phrases.load(path), "Cannot read"),
        (lambda _: Phrases.load(__file__), "test_phrases_class"),
    ],
)
def test_errors_name_the_cause(call, message, tmp_path):
    with pytest.raises(HogwildError, match=message):
        call(tmp_path / "model")
