"""The stored phrases of a run, and their application to short token lists."""

from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from functools import cached_property, partial
from itertools import compress, count, pairwise
from typing import Annotated

import msgspec

PHRASE_DELIMITER = "_"


type CandidateMatcher = Callable[[Iterable[tuple[str, ...]]], Iterable[object]]  # a truth value for each candidate


def find_phrase_spans(
    tokens: list[str], connectors: Container[str], match_candidates: CandidateMatcher
) -> Iterator[slice]:
    """Yield the slice of each phrase in one line's `tokens`. Of two overlapping phrases, the leftmost is taken.

    `match_candidates` selects the phrases among the pairs of words that have only `connectors` between them.
    """
    positions: Sequence[int] = range(len(tokens))
    candidates: Iterable[tuple[str, ...]] = pairwise(tokens)
    if connectors:
        positions, line = [position for position, token in enumerate(tokens) if token not in connectors], tuple(tokens)
        candidates = (line[first : last + 1] for first, last in pairwise(positions))
    stop = 0
    for index in compress(count(), match_candidates(candidates)):
        if positions[index] >= stop:
            yield slice(positions[index], stop := positions[index + 1] + 1)


def join_spans(tokens: list[str], spans: Iterable[slice], delimiter: str = PHRASE_DELIMITER) -> list[str]:
    """Return `tokens` with each of the ascending `spans` joined by `delimiter`."""
    joined, position = [], 0
    for span in spans:
        joined += tokens[position : span.start]
        joined.append(delimiter.join(tokens[span]))
        position = span.stop
    return joined + tokens[position:]


class Phrase(msgspec.Struct, array_like=True, gc=False):
    words: Annotated[tuple[str, ...], msgspec.Meta(min_length=2)]  # the first, any connectors, and the last
    count: int
    score: float


class PhraseTable(msgspec.Struct, dict=True):
    connectors: tuple[str, ...] = ()
    passes: list[list[Phrase]] = []  # Each pass joins the output tokens of the previous pass.

    @cached_property
    def _phrase_sets(self) -> list[set[tuple[str, ...]]]:
        return [{phrase.words for phrase in pass_phrases} for pass_phrases in self.passes]

    @cached_property
    def _words_by_phrase(self) -> dict[str, tuple[str, ...]]:
        return {
            PHRASE_DELIMITER.join(phrase.words): phrase.words for pass_phrases in self.passes for phrase in pass_phrases
        }

    def split_unknown_phrase(self, token: str, vocabulary: Container[str]) -> list[str]:
        """Return the component words of `token` if it is a phrase missing from `vocabulary`, else `[token]`."""
        if token in vocabulary or PHRASE_DELIMITER not in token or token not in self._words_by_phrase:
            return [token]
        return [part for word in self._words_by_phrase[token] for part in self.split_unknown_phrase(word, vocabulary)]

    def join_tokens(self, tokens: list[str]) -> list[str]:
        """Return one line's `tokens` with phrases joined. Of two overlapping phrases, the leftmost is joined."""
        for phrase_set in self._phrase_sets:
            spans = find_phrase_spans(tokens, self.connectors, partial(map, phrase_set.__contains__))
            tokens = join_spans(tokens, spans)
        return tokens
