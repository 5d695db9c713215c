"""One pass over a corpus that replaces each phrase with one token."""

from collections.abc import Generator
from typing import Any, NamedTuple

import numpy as np

from hogwild_w2v.corpus.encoders import TokenBlock
from hogwild_w2v.corpus.interner import Interner
from hogwild_w2v.corpus.phrases.candidates import CandidateScanner, CandidateSpans, hash_phrase
from hogwild_w2v.corpus.phrases.scoring import PhraseScorer
from hogwild_w2v.system.thread_pool import map_with_prefetch
from hogwild_w2v.text.phrase_table import PHRASE_DELIMITER, Phrase


class _BlockMatches(NamedTuple):
    """The phrases of a block, overlapping or not."""

    spans: CandidateSpans
    phrase_keys: np.ndarray
    phrase_ids: np.ndarray  # -1 for a phrase that has no id yet
    counts: np.ndarray  # set only where `phrase_ids` is -1
    scores: np.ndarray


class PhraseJoiner:
    """A TokenBlockSource for the corpus with its phrases joined.

    Args:
        words: The word of each input token id.
        scanner: The candidate scanner of the input corpus.
        scorer: Selects new phrases; None to join only `known_phrases`.
        known_phrases: Phrases that are joined regardless of their score.
        thread_count: The number of scanning threads.
    """

    def __init__(
        self,
        words: list[str],
        scanner: CandidateScanner,
        scorer: PhraseScorer | None,
        known_phrases: list[Phrase],
        thread_count: int,
    ) -> None:
        self.phrases = list(known_phrases)  # complete once the blocks have been read
        self._scanner, self._scorer = scanner, scorer
        self._words = list(words)  # by input id. Joined words are added.
        self._id_by_word = dict(zip(words, range(len(words)), strict=True))
        self._interner = Interner(2)  # assigns ids to the phrases that can occur in this corpus
        self._joined_ids = np.zeros(0, np.intp)  # the input id of each phrase id's joined word
        self._output_ids = np.full(len(words), -1, np.int32)  # by input id
        self._input_ids: list[int] = []  # by output id
        applicable_phrases = [
            phrase.words for phrase in known_phrases if all(word in self._id_by_word for word in phrase.words)
        ]
        self._has_known_phrases = bool(applicable_phrases)
        keys = np.array([hash_phrase(PHRASE_DELIMITER.join(parts)) for parts in applicable_phrases], np.uint64)
        first_ids, last_ids = (
            np.array([self._id_by_word[parts[end]] for parts in applicable_phrases], np.int64) for end in (0, -1)
        )
        self._interner.assign_missing_ids(
            _build_phrase_keys(keys, first_ids, last_ids), phrase_ids := np.full(len(keys), -1, np.int32)
        )
        self._add_words([applicable_phrases[index] for index in np.unique(phrase_ids, return_index=True)[1].tolist()])
        self.blocks = self._iter_blocks(thread_count)

    def get_words(self) -> list[Any]:
        """Return the word of each output token id."""
        return list(map(self._words.__getitem__, self._input_ids))

    def _add_words(self, phrases: list[tuple[str, ...]]) -> None:
        joined = list(map(PHRASE_DELIMITER.join, phrases))
        for word in joined:
            if self._id_by_word.setdefault(word, len(self._words)) == len(self._words):
                self._words.append(word)
        self._joined_ids = np.append(self._joined_ids, np.fromiter(map(self._id_by_word.get, joined), np.intp))
        if len(self._words) > len(self._output_ids):
            self._output_ids = np.append(self._output_ids, np.full(len(self._words), -1, np.int32))

    def _match_block(self, block: tuple[int, int]) -> _BlockMatches:
        spans, scorer = self._scanner.scan_block(block), self._scorer
        keys, first_ids, last_ids = (
            spans.keys,
            spans.token_ids.take(spans.first_positions),
            spans.token_ids.take(spans.last_positions),
        )
        may_match = scorer.prefilter_candidates(keys, first_ids, last_ids) if scorer else np.zeros(len(keys), bool)
        if self._has_known_phrases:
            may_match |= self._interner.find_ids(_build_phrase_keys(keys, first_ids, last_ids)) >= 0
        indices = np.flatnonzero(may_match)
        phrase_keys = _build_phrase_keys(keys[indices], first_ids[indices], last_ids[indices])
        phrase_ids, counts, scores = (
            self._interner.find_ids(phrase_keys),
            np.zeros(len(indices), np.int64),
            np.zeros(len(indices)),
        )
        if scorer:
            unknown = np.flatnonzero(phrase_ids < 0)
            passed, *counts_and_scores = scorer.select_phrases(
                keys[indices[unknown]], first_ids[indices[unknown]], last_ids[indices[unknown]]
            )
            counts[unknown[passed]], scores[unknown[passed]] = counts_and_scores
        confirmed = np.flatnonzero((phrase_ids >= 0) | (counts > 0))
        spans = spans._replace(
            first_positions=spans.first_positions[indices[confirmed]],
            last_positions=spans.last_positions[indices[confirmed]],
            keys=keys[indices[confirmed]],
        )
        return _BlockMatches(
            spans, phrase_keys.take(confirmed, axis=0), phrase_ids[confirmed], counts[confirmed], scores[confirmed]
        )

    def _register_phrases(self, matches: _BlockMatches) -> None:
        """Assign ids and joined words to the phrases that occur for the first time."""
        spans, phrase_keys, phrase_ids, counts, scores = matches
        self._interner.assign_missing_ids(phrase_keys, phrase_ids)
        new_indices = np.flatnonzero(phrase_ids >= len(self._joined_ids))
        new_indices = new_indices[np.unique(phrase_ids[new_indices], return_index=True)[1]]
        first_positions, sizes = (
            spans.first_positions[new_indices],
            spans.last_positions[new_indices] - spans.first_positions[new_indices] + 1,
        )
        stops = np.cumsum(sizes)
        token_ids = spans.token_ids[_concatenate_ranges(first_positions, sizes)]
        tokens = tuple(map(self._words.__getitem__, token_ids.tolist()))
        phrases = list(map(tokens.__getitem__, map(slice, (stops - sizes).tolist(), stops.tolist(), strict=True)))
        self._add_words(phrases)
        self.phrases += map(Phrase, phrases, counts[new_indices].tolist(), scores[new_indices].tolist(), strict=True)

    def _iter_blocks(self, thread_count: int) -> Generator[TokenBlock]:
        blocks = self._scanner.block_ranges
        consumed_count = 0  # 1 if a phrase of the previous block includes this block's first token
        for (start, stop), matches in zip(
            blocks, map_with_prefetch(self._match_block, blocks, thread_count), strict=True
        ):
            self._register_phrases(matches)
            spans, phrase_ids = matches.spans, matches.phrase_ids
            indices = np.flatnonzero(spans.first_positions >= consumed_count)
            indices = indices[_select_leftmost(spans.first_positions[indices], spans.last_positions[indices])]
            first_positions, gaps = (
                spans.first_positions[indices],
                spans.last_positions[indices] - spans.first_positions[indices],
            )
            spans.token_ids[first_positions] = self._joined_ids[phrase_ids[indices]]
            removed = np.append(np.arange(consumed_count), _concatenate_ranges(first_positions + 1, gaps))
            kept = np.ones(stop - start + 1, bool)
            kept[removed] = False
            consumed_count = int(not kept[-1])
            token_ids = self._renumber_tokens(spans.token_ids[: stop - start][kept[:-1]])
            yield TokenBlock(token_ids, spans.line_starts - np.searchsorted(removed, spans.line_starts))

    def _renumber_tokens(self, input_ids: np.ndarray) -> np.ndarray:
        """Return output ids in order of first appearance. A word that occurs only inside phrases gets no id."""
        token_ids = self._output_ids.take(input_ids)
        missed = np.flatnonzero(token_ids < 0)
        unseen_ids = list(dict.fromkeys(input_ids[missed].tolist()))
        self._output_ids[unseen_ids] = len(self._input_ids) + np.arange(len(unseen_ids))
        self._input_ids += unseen_ids
        token_ids[missed] = self._output_ids[input_ids[missed]]
        return token_ids


def _concatenate_ranges(starts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    return np.arange(sizes.sum()) + (starts - np.cumsum(sizes) + sizes).repeat(sizes)


def _build_phrase_keys(keys: np.ndarray, first_ids: np.ndarray, last_ids: np.ndarray) -> np.ndarray:
    """Append the end ids to `keys`, because `a_b c` and `a b_c` have the same hash but different scores."""
    return np.column_stack([keys, (first_ids << 32 | last_ids).view(np.uint64)])


def _select_leftmost(first_positions: np.ndarray, last_positions: np.ndarray) -> np.ndarray:
    """Return a mask of the phrases to join: every second one in a chain of phrases that overlap by one word."""
    indices = np.arange(len(first_positions))
    chain_starts = indices.copy()
    chain_starts[1:][first_positions[1:] == last_positions[:-1]] = 0
    return (indices - np.maximum.accumulate(chain_starts)) & 1 == 0
