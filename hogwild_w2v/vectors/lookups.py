"""Resolving keys, texts and query terms to row indices and vectors."""

from collections.abc import Iterable, Sequence
from itertools import compress
from typing import Any

import numpy as np

from hogwild_w2v.errors import InputError, UnknownWordError
from hogwild_w2v.vectors import matrices, search
from hogwild_w2v.vectors.validation import WORD_TYPES, Term, Word, normalize_terms
from hogwild_w2v.vectors.vector_data import VectorData


class UnknownNgramsError(UnknownWordError):
    """A model with subwords has neither the word nor any of its n-grams."""

    def __str__(self) -> str:
        return f"{self.word!r:.100} is not in the vocabulary, and none of its character n-grams is known."


def make_unknown_word_error(vectors: VectorData, word: object) -> UnknownWordError:
    """Return the error for a `word` that has no vector in `vectors`."""
    has_ngrams = vectors.subwords and isinstance(word, str)
    return UnknownNgramsError(word) if has_ngrams else UnknownWordError(word, vectors.words)


def has_integer_keys(vectors: VectorData) -> bool:
    """Return whether the keys of `vectors` are integer ids."""
    return bool(vectors.words) and not isinstance(vectors.words[0], str)


def parse_key(vectors: VectorData, text: str) -> Word:
    """Return `text` as an integer if it is one and `vectors` has integer keys, and otherwise unchanged."""
    return int(text) if has_integer_keys(vectors) and text.removeprefix("-").isdecimal() else text


def tokenize_text(vectors: VectorData, text: str) -> list[Any]:
    """Return the tokens of `text` under the tokenizer of `vectors`, as keys."""
    if not isinstance(text, str):
        raise InputError(f"text is a string, not {type(text).__name__}.")
    tokens = vectors.tokenizer(text)
    return [parse_key(vectors, token) for token in tokens] if has_integer_keys(vectors) else tokens


def tokenize_term(vectors: VectorData, term: Term) -> list[Any]:
    """Return the tokens of `term` if it is a string outside the vocabulary, and otherwise `[term]`."""
    if vectors.has_exact_keys or not isinstance(term, str) or find_row_index(vectors, term) is not None:
        return [term]
    return [parse_key(vectors, token) for token in vectors.tokenizer.tokenize_query(term, vectors)] or [term]


def find_row_index(vectors: VectorData, word: object) -> int | None:
    """Return the row index of `word`, or else of its normalized form, or else None."""
    if not isinstance(word, WORD_TYPES):
        raise InputError(f"A word is a string or an integer id, not {word!r:.60}.")
    row_index = vectors.key_to_index.get(word)
    if not isinstance(word, str):
        is_row_index = vectors.has_exact_keys and not has_integer_keys(vectors) and 0 <= word < len(vectors)
        return int(word) if is_row_index else row_index
    if row_index is not None or vectors.has_exact_keys:
        return row_index
    tokens = vectors.tokenizer.tokenize_word(word)
    return vectors.key_to_index.get(tokens[0]) if len(tokens) == 1 else None


def get_row_index(vectors: VectorData, word: object) -> int:
    """Return `find_row_index(vectors, word)`, but raise `UnknownWordError` instead of returning None."""
    if (row_index := find_row_index(vectors, word)) is None:
        raise UnknownWordError(word, vectors.words)
    return row_index


def get_vectors(vectors: VectorData, words: Word | Iterable[Word]) -> np.ndarray:
    """Return a copy of one word's vector, or a matrix for several `words`. Raise `UnknownWordError` if one has none."""
    is_single_word = isinstance(words, WORD_TYPES)
    keys = [words] if is_single_word else normalize_terms(words)
    rows, has_vector = lookup_vectors(vectors, keys)
    if not has_vector.all():
        raise make_unknown_word_error(vectors, keys[has_vector.argmin()])
    return rows[0] if is_single_word else rows


def lookup_vectors(vectors: VectorData, words: Sequence[Any]) -> tuple[np.ndarray, np.ndarray]:
    """Return a row for each of `words`, and a mask of those that have a vector. The other rows are zero."""
    optional_indices = (find_row_index(vectors, word) for word in words)
    row_indices = np.array([-1 if index is None else index for index in optional_indices], np.intp)
    if (has_vector := row_indices >= 0).all():
        return matrices.read_rows(vectors, row_indices), has_vector
    rows = np.zeros((len(words), vectors.dim), np.float32)
    rows[has_vector] = matrices.read_rows(vectors, row_indices[has_vector])
    oov_indices = [index for index in np.flatnonzero(~has_vector).tolist() if isinstance(words[index], str)]
    if (subwords := vectors.subwords) and oov_indices:
        oov_words = [_normalize_word(vectors, words[index]) for index in oov_indices]
        # An untrained n-gram must not take the row that its hash collides with.
        if subwords.used_buckets is not None and not vectors.composes_any_string:
            if vectors.ngram_hash_cache is None:
                vectors.ngram_hash_cache = subwords.hash_shortest_ngrams(vectors.words)
            is_known = subwords.has_known_ngram(oov_words, vectors.ngram_hash_cache)
            oov_indices, oov_words = list(compress(oov_indices, is_known)), list(compress(oov_words, is_known))
        rows[oov_indices] = composed_rows = subwords.compose_vectors(oov_words)
        has_vector[oov_indices] = matrices.compute_checked_inverse_norms(vectors, composed_rows) > 0
        has_vector[oov_indices] |= vectors.composes_any_string
    return rows, has_vector


def lookup_term_vectors(
    vectors: VectorData, terms: Sequence[Term], normalize: bool = True, ignore_missing: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """Return `lookup_vectors` for `terms`, which are words or vectors. `normalize` applies only to the words.

    A word without a vector raises `UnknownWordError`, unless `ignore_missing` is set.
    """
    rows, has_vector = np.empty((len(terms), vectors.dim), np.float32), np.ones(len(terms), bool)
    is_word = np.array([not isinstance(term, np.ndarray) for term in terms])
    word_rows, has_vector[is_word] = lookup_vectors(vectors, list(compress(terms, is_word)))
    if not (ignore_missing or has_vector.all()):
        raise make_unknown_word_error(vectors, terms[int(has_vector.argmin())])
    rows[is_word] = search.normalize_rows(word_rows) if normalize else word_rows
    for index in np.flatnonzero(~is_word).tolist():
        if (shape := np.shape(terms[index])) != (vectors.dim,) or not np.isfinite(terms[index]).all():
            raise InputError(f"A query vector must be {vectors.dim} finite numbers. This one has shape {shape}.")
        rows[index] = terms[index]
    return rows, has_vector


def _normalize_word(vectors: VectorData, word: str) -> str:
    """Apply the run's tokenizer to `word`. A vector file's tokenizer is unknown, so `word` is then unchanged."""
    return (vectors.run_metadata and " ".join(vectors.tokenizer.tokenize_word(word))) or word
