"""Finding and joining phrases, against gensim and against the rule for a single line."""

from itertools import pairwise
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from hogwild_w2v import HogwildError
from hogwild_w2v.config.schema import make_config
from hogwild_w2v.corpus.phrases import candidates, counting
from hogwild_w2v.corpus.phrases.detection import ENGLISH_CONNECTORS, open_phrase_corpus
from tests.support.helpers import open_encoded_corpus

WORDS = ["a", "b", "c", "é", "a_b", "b_c", "of", "the"]
LINES = st.lists(st.lists(st.sampled_from(WORDS), min_size=1, max_size=30), min_size=1, max_size=8)
SETTINGS = st.fixed_dictionaries(
    {"phrases": st.integers(1, 2), "min_count": st.integers(1, 3), "connectors": st.sampled_from([(), ("of", "the")])}
)
SCORES = st.sampled_from([("mikolov", 0.01), ("mikolov", 0.77), ("npmi", -0.31), ("npmi", 0.21)])


def join_phrases(lines, known_table=None, detect_phrases=True, block_tokens=5, **settings):
    """Return the joined lines and the phrase table. Small blocks and runs make phrases cross their boundaries."""
    with (
        patch.object(candidates, "BLOCK_TOKENS", block_tokens),
        patch.object(counting, "BLOCKS_PER_RUN", 3),
        open_encoded_corpus(lines) as input_corpus,
        open_phrase_corpus(input_corpus, make_config(**settings), known_table, detect_phrases=detect_phrases) as (
            corpus,
            phrases,
        ),
    ):
        words = [corpus.words[token_id] for token_id in corpus.stream.token_ids.tolist()]
        assert corpus.words == list(dict.fromkeys(words))
        return [words[start:stop] for start, stop in pairwise(corpus.stream.line_starts.tolist())], phrases


@given(LINES, SETTINGS, SCORES)
@example([["of", "the"], ["a"]], {"phrases": 1, "min_count": 3, "connectors": ("of", "the")}, ("npmi", 0.21))
def test_phrases_and_scores_match_gensim(gensim, lines, settings, score):
    joined_lines, phrases = join_phrases(lines, phrase_score=score[0], phrase_threshold=score[1], **settings)
    for pass_phrases in phrases.passes:
        scoring = "npmi" if score[0] == "npmi" else "default"
        model = gensim.models.Phrases(
            lines, settings["min_count"], score[1], scoring=scoring, connector_words=settings["connectors"]
        )
        for phrase in pass_phrases:
            first, *between, last = phrase.words
            assert phrase.score == pytest.approx(model.score_candidate(first, last, between)[1])
        lines = [model[line] for line in lines]
    assert joined_lines == lines and set(ENGLISH_CONNECTORS) == gensim.models.phrases.ENGLISH_CONNECTOR_WORDS


@given(LINES, LINES, SETTINGS)
def test_corpus_joining_matches_phrase_table_joining(lines, other_lines, settings):
    joined_lines, phrases = join_phrases(lines, phrase_threshold=0.3, **settings)
    assert joined_lines == list(map(phrases.join_tokens, lines))
    assert join_phrases(other_lines, phrases, detect_phrases=False) == (
        list(map(phrases.join_tokens, other_lines)),
        phrases,
    )
    other_joined, extended_table = join_phrases(other_lines, phrases, phrase_threshold=0.3, **settings)
    assert other_joined == list(map(extended_table.join_tokens, other_lines))
    assert all(new[: len(old)] == old for old, new in zip(phrases.passes, extended_table.passes, strict=True))


def test_planted_phrases_are_found_by_default_and_none_crosses_a_line():
    lines = np.random.default_rng(0).integers(300, size=(2000, 10)).astype(str).tolist()
    for line in lines[:20]:
        line[2:5], line[7:9] = ["bank", "of", "america"], ["new", "york"]
    lines += [["1", "ends"], ["begins", "2"]] * 20 + [["new_york"]]
    joined_lines, phrases = join_phrases(lines, block_tokens=1000, phrases=1, min_count=5, connectors=["english"])
    assert {"bank_of_america", "new_york"} <= set(joined_lines[0]) and joined_lines[-1] == ["new_york"]
    assert ("ends", "begins") not in [phrase.words for phrase in phrases.passes[0]]


@pytest.mark.parametrize(
    "lines, settings, message",
    [
        ([[1, 2, 3]], {}, "integer ids"),
        ([["a", "b"]], {"phrase_score": "npmi", "phrase_threshold": 10}, "below 1"),
        ([["a", "b"]], {"phrase_threshold": -1}, "0 or more"),
    ],
)
def test_invalid_input_and_thresholds_raise(lines, settings, message):
    with pytest.raises(HogwildError, match=message):
        join_phrases(lines, phrases=1, **settings)
