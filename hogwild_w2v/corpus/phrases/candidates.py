"""Phrase candidates: two words on one line with only connectors between them."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from xxhash import xxh3_64_intdigest

from hogwild_w2v.corpus.corpus_store import Corpus
from hogwild_w2v.text.phrase_table import PHRASE_DELIMITER

BLOCK_TOKENS = 1 << 17
_BASE = 0x9E3779B97F4A7C15  # odd, so that it has an inverse
_MODULUS = 1 << 64


class CandidateSpans(NamedTuple):
    """A block's candidates, in order."""

    token_ids: np.ndarray  # the block plus the next block's first token, at which a candidate may end
    line_starts: np.ndarray  # positions in `token_ids`, after the first
    first_positions: np.ndarray  # positions in `token_ids`
    last_positions: np.ndarray
    keys: np.ndarray


def hash_phrase(text: str, delimiter: str = PHRASE_DELIMITER) -> int:
    """Return a polynomial hash of the parts of `text`, so that `a_b c`, `a b_c` and `a_b_c` have the same key."""
    key = 0
    for part in reversed(text.encode("utf-8", "surrogatepass").split(delimiter.encode())):
        key = (key * _BASE + xxh3_64_intdigest(part)) % _MODULUS
    return key


class CandidateScanner:
    """Finds the candidates of `corpus` block by block. Tokens in `connectors` cannot start or end one.

    A word that contains `delimiter` has the key of the candidate with the same joined spelling.
    """

    def __init__(self, corpus: Corpus, connectors: tuple[str, ...], delimiter: str = PHRASE_DELIMITER) -> None:
        words, self._stream = corpus.words, corpus.stream
        encoded_words = "\0".join(words).encode("utf-8", "surrogatepass").split(b"\0")
        self.word_keys = np.fromiter(map(xxh3_64_intdigest, encoded_words), np.uint64, len(words))
        part_counts = np.ones(len(words), np.uint64)
        for token_id in [token_id for token_id, word in enumerate(words) if delimiter in word]:
            self.word_keys[token_id], part_counts[token_id] = (
                hash_phrase(words[token_id], delimiter),
                words[token_id].count(delimiter) + 1,
            )
        self._shifts, self._inverse_shifts = (
            np.uint64(base) ** part_counts for base in (_BASE, pow(_BASE, -1, _MODULUS))
        )
        self.is_word = ~np.fromiter(map(frozenset(connectors).__contains__, words), bool, len(words))
        self._has_connectors = not self.is_word.all()
        self.block_ranges = list(pairwise(self._find_block_boundaries()))

    def _find_block_boundaries(self) -> list[int]:
        """Return offsets of non-connectors, so that a candidate extends at most one token into the next block."""
        token_ids, boundaries, position = self._stream.token_ids, [0], BLOCK_TOKENS
        while position < len(token_ids):
            if (words := np.flatnonzero(self.is_word[token_ids[position : position + 1024]])).size:
                boundaries.append(position + int(words[0]))
                position = boundaries[-1] + BLOCK_TOKENS
            else:
                position += 1024
        return [*boundaries, len(token_ids)]

    def scan_block(self, block: tuple[int, int]) -> CandidateSpans:
        """Return the candidates that start in `block`, an element of `block_ranges`."""
        (start, stop), starts = block, self._stream.line_starts
        token_ids = self._stream.token_ids[start : stop + 1].astype(np.intp)
        line_starts = starts[slice(*np.searchsorted(starts, block, "right"))] - start
        hashes, shifts = self.word_keys.take(token_ids), self._shifts.take(token_ids)
        if self._has_connectors:  # Prefix hashes make the cost independent of the number of connectors.
            word_positions = np.flatnonzero(self.is_word.take(token_ids))
            first_positions, last_positions = word_positions[:-1], word_positions[1:]
            inverse_shifts = self._inverse_shifts.take(token_ids)
            terms = hashes * np.cumprod(shifts) * inverse_shifts
            sums = np.cumsum(terms)
            keys = (sums.take(last_positions) - (sums - terms).take(first_positions)) * (
                np.cumprod(inverse_shifts) * shifts
            ).take(first_positions)
            crossing = np.searchsorted(word_positions, line_starts) - 1
        else:
            word_positions = np.arange(len(token_ids))
            first_positions, last_positions = word_positions[:-1], word_positions[1:]
            keys, crossing = hashes[:-1] + shifts[:-1] * hashes[1:], line_starts - 1
        if (crossing := crossing[(crossing >= 0) & (crossing < len(keys))]).size:
            is_within_line = np.ones(len(keys), bool)
            is_within_line[crossing] = False
            first_positions, last_positions, keys = (
                first_positions[is_within_line],
                last_positions[is_within_line],
                keys[is_within_line],
            )
        return CandidateSpans(token_ids, line_starts, first_positions, last_positions, keys)
