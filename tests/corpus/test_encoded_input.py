"""Interning, block sizes and vocabulary limits of encoded input."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hogwild_w2v import HogwildError
from hogwild_w2v.corpus import corpus_store, encoders
from hogwild_w2v.corpus.interner import Interner
from hogwild_w2v.readers import text_sources
from tests.support.helpers import open_training_setup, read_token_lines


def build_token_list_strategy(tokens):
    return st.lists(st.lists(tokens, max_size=6), min_size=1, max_size=12).filter(any)


@given(
    lines=build_token_list_strategy(
        st.builds(str.__add__, st.sampled_from(["x" * n for n in (0, 15, 31, 63)]), st.text("a é\n"))
    )
    | build_token_list_strategy(st.integers(-(2**130), 2**130).filter((-1).__ne__)),
    block_tokens=st.integers(1, 8),
)
def test_token_lists_round_trip_at_any_key_width(lines, block_tokens):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(encoders, "BLOCK_TOKENS", block_tokens)
        assert read_token_lines(lines * 2, workers=2) == list(filter(None, lines * 2))


def test_one_long_line_is_read_in_blocks():
    tokens = ["a", "b"] * 2 * encoders.BLOCK_TOKENS
    for encoded_line in (
        encoders.encode_token_lists([tokens], 1),
        encoders.encode_text(
            (text for _, text in text_sources.iter_line_blocks([" ".join(tokens * 2)], None)), None, 1
        ),
    ):
        sizes = [len(block.token_ids) for block in encoded_line.blocks]
        assert max(sizes) <= sum(sizes) / 2


def test_interner_assigns_ids_by_first_appearance_across_resizes():
    keys = np.random.default_rng(0).integers(600, size=(400_000, 2)).astype(np.uint64) << np.uint64(40)
    interner, expected_ids = Interner(2), {}
    for block in np.split(keys, 8):
        token_ids = interner.find_ids(block)
        interner.assign_missing_ids(block, token_ids)
        assert token_ids.tolist() == [expected_ids.setdefault(tuple(key), len(expected_ids)) for key in block.tolist()]


def test_distinct_token_limit_is_enforced(monkeypatch):
    monkeypatch.setattr(corpus_store, "MAX_DISTINCT_TOKENS", 3)
    with pytest.raises(HogwildError, match="limit of 3 types"):
        read_token_lines(["a b c d"])


def test_max_vocab_keeps_the_most_frequent_words():
    lines = [[f"w{rank}"] * (1 + rank) for rank in range(1000)]
    with open_training_setup(lines, max_vocab=100) as (_, vocabulary):
        assert vocabulary.words == [f"w{rank}" for rank in range(999, 899, -1)]
        assert vocabulary.counts.tolist() == list(range(1000, 900, -1))
