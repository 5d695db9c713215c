"""Text embedding: the mean of a text's word vectors, with frequent words down-weighted."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from itertools import chain, count, repeat
from pathlib import Path
from typing import Any, Literal

import numpy as np

from hogwild_w2v.config.limits import MAX_LINE_LENGTH, MAX_TOKEN_BYTES
from hogwild_w2v.corpus.encoders import encode_text
from hogwild_w2v.errors import InputError
from hogwild_w2v.storage import file_names, integrity
from hogwild_w2v.text.markup import MARKUP_PRESERVING_SPLITS, strip_markup
from hogwild_w2v.text.prose import PROSE_NORMALIZERS
from hogwild_w2v.text.splitting import BYTE_ORDER_MARK, DELIMITERS
from hogwild_w2v.text.tokenizer import Tokenizer
from hogwild_w2v.vectors import lookups, matrices
from hogwild_w2v.vectors.search import normalize_rows
from hogwild_w2v.vectors.validation import WORD_TYPES, Word
from hogwild_w2v.vectors.vector_data import VectorData

type Text = str | Iterable[Word] | None
Weighting = Literal["sif", "mean"]

SMOOTHING = 1e-3  # the frequency of a word whose weight is 0.5 (Arora, Liang and Ma 2017)
_CHARACTERS_PER_BATCH, _CHARACTERS_PER_TOKEN = 1 << 22, 6
_TEXTS_PER_BATCH, _TEXTS_PER_CHUNK = 1 << 15, 1 << 8
_FLOATS_PER_BATCH = 1 << 17
_MAX_BYTES_PER_CHARACTER = 12  # after normalization


def is_missing(text: object) -> bool:
    """Return whether `text` is None, NaN or pandas' NA."""
    return text is None or (not isinstance(text, Iterable) and str(text) in ("nan", "<NA>"))


def validate_texts(texts: Any) -> Iterable[Any]:
    """Return `texts` as an iterable. Raise `InputError` for a string, or a table, which would yield column names."""
    is_table = hasattr(type(texts), "columns") or hasattr(type(texts), "column_names")
    if is_table or isinstance(texts, str | bytes | Mapping) or not np.iterable(texts):
        raise InputError(f"Give a list of texts or token lists, or one column of a table, not {type(texts).__name__}.")
    return texts.to_pylist() if hasattr(texts, "to_pylist") else texts  # Iterating would yield Arrow scalars.


class TextEmbedder:
    """Embeds texts with `vectors`. `weighting` is sif (smooth inverse frequency) or mean."""

    def __init__(self, vectors: VectorData, weighting: Weighting = "sif") -> None:
        if weighting not in ("sif", "mean"):
            raise InputError(f"weighting is sif or mean, not {weighting!r}.")
        self.vectors, self.weighting = vectors, weighting
        # Without counts, Zipf's law estimates them from the order of the words.
        counts = 1 / np.arange(1, len(vectors) + 1) if vectors.counts is None else vectors.counts
        weights = SMOOTHING / (SMOOTHING + counts / (counts.sum() or 1)) if weighting == "sif" else np.ones(len(counts))
        self._weights = weights.astype(np.float32)

    def embed_texts(self, texts: Iterable[Text]) -> np.ndarray:
        """Return a matrix with one row for each of `texts`."""
        return np.concatenate(list(self.iter_embedding_blocks(texts)))

    def iter_embedding_blocks(self, texts: Iterable[Text]) -> Iterator[np.ndarray]:
        """Yield the rows for `texts` in order, in blocks of bounded size."""
        batch: list[Any] = []
        size = 0
        for row, text in enumerate(validate_texts(texts)):
            if not isinstance(text, str | list):
                text = _convert_to_tokens(text, row)
            if len(text) > MAX_LINE_LENGTH:
                raise InputError(
                    f"The text in row {row:,} is past the limit of {MAX_LINE_LENGTH:,} characters or tokens."
                )
            batch.append(text or "")
            size += len(text) if isinstance(text, str) else _CHARACTERS_PER_TOKEN * len(text)
            if size >= _CHARACTERS_PER_BATCH or len(batch) >= _TEXTS_PER_BATCH:
                yield self._compute_means(*_encode_texts(batch, self.vectors.tokenizer))
                batch, size = [], 0
        yield self._compute_means(*_encode_texts(batch, self.vectors.tokenizer))

    def _compute_means(self, tokens: list[Any], token_ids: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        table, lengths = self._build_token_table(tokens), np.diff(offsets)
        sums, step = np.zeros((len(lengths), table.shape[1]), np.float32), _FLOATS_PER_BATCH // table.shape[1] + 1
        order = lengths.argsort()
        # Texts of one length are summed as one array, in an order that does not depend on the batch.
        for group in np.split(order, np.flatnonzero(np.diff(lengths[order])) + 1):
            size = lengths[group].max(initial=0)
            batch_size = step // max(size, 1) + 1
            for first in range(0, len(group), batch_size):
                batch = group[first : first + batch_size]
                for start_position in range(0, size, step):
                    positions = np.arange(start_position, min(start_position + step, size))[:, None] + offsets[batch]
                    sums[batch] += table.take(token_ids[positions], axis=0).sum(axis=0)
        means = sums[:, :-1] / np.maximum(sums[:, -1:], np.float32(1e-30))
        # A longer text has a shorter mean, which carries no information about its topic.
        return normalize_rows(means) if self.weighting == "sif" else means

    def _build_token_table(self, tokens: list[Any]) -> np.ndarray:
        """Return a row for each of `tokens`: its weighted vector, followed by its weight."""
        vectors, find_row = self.vectors, self.vectors.key_to_index.get
        rows = np.fromiter(map(find_row, tokens, repeat(-1)), np.intp, len(tokens))
        table = np.zeros((len(tokens), vectors.dim + 1), np.float32)
        table[rows >= 0] = self._read_weighted_rows(rows[rows >= 0])
        unknown = np.flatnonzero(rows < 0).tolist()
        if not (vectors.subwords or lookups.has_integer_keys(vectors)):
            unknown = [index for index in unknown if not _is_normalized(tokens[index])]
        parts = [(index, word) for index in unknown for word in self._expand_token(tokens[index])]
        if known := [(index, find_row(word)) for index, word in parts if word in vectors]:
            token_indices, rows = np.array(known).T
            np.add.at(table, token_indices, self._read_weighted_rows(rows))
        if vectors.subwords:
            oov_parts = [(index, word) for index, word in parts if word not in vectors and word not in self._stopwords]
            composed, has_vector = lookups.lookup_vectors(vectors, [word for _, word in oov_parts])
            np.add.at(
                table, np.array([index for index, _ in oov_parts], np.intp), np.column_stack([composed, has_vector])
            )
        return table

    def _read_weighted_rows(self, rows: np.ndarray) -> np.ndarray:
        weights = self._weights[rows, None]
        return np.hstack([matrices.read_rows(self.vectors, rows) * weights, weights])

    def _expand_token(self, token: Any) -> list[Any]:
        """Return the keys for an out-of-vocabulary `token`: an id, its normalized form, or a rare phrase's words."""
        vectors = self.vectors
        if not isinstance(token, WORD_TYPES):
            raise InputError(f"A token is a string or an integer id, not {token!r:.60}.")
        if lookups.has_integer_keys(vectors) or not isinstance(token, str):
            return [lookups.parse_key(vectors, str(token))]
        if _is_normalized(token) or (vectors.tokenizer.custom_tokenizer and not vectors.tokenizer.load_phrases):
            return [token]
        words = vectors.tokenizer.tokenize_word(token)
        if vectors.tokenizer.split is None and not vectors.tokenizer.custom_tokenizer:
            # The corpus may have been cleaned beforehand, as text8 was, while this text is raw.
            words = [part for word in words for part in self._normalize_prose(word)]
        if phrases := vectors.tokenizer.load_phrases:
            words = [part for word in words for part in phrases().split_unknown_phrase(word, vectors)]
        return words

    def _normalize_prose(self, word: str) -> list[str]:
        if word not in self.vectors:
            for split in ("prose-0.2", "prose"):  # Most cleaned corpora are split inside `3.5` and `u.s`.
                parts = PROSE_NORMALIZERS[split](word).split()
                if all(part in self.vectors for part in parts):
                    return parts
        return [word]

    @cached_property
    def _stopwords(self) -> frozenset[str]:
        """The run's stop words. They were excluded on purpose, so they must not get subword vectors."""
        if not (run_metadata := self.vectors.run_metadata):
            return frozenset()
        with integrity.translate_parse_errors(Path(run_metadata.directory or "", file_names.STOPWORDS)):
            return integrity.decode_json(run_metadata.attachments.get(file_names.STOPWORDS, b"[]"), frozenset[str])


def _is_normalized(token: object) -> bool:
    """Return whether every tokenizer leaves `token` unchanged."""
    return isinstance(token, str) and token.isascii() and token.isalnum() and token == token.lower()


def _is_valid_corpus_text(text: object) -> bool:
    """Return whether the corpus encoder accepts `text`. It rejects NUL and oversized tokens; embedding does not."""
    return isinstance(text, str) and "\0" not in text and len(text) < MAX_TOKEN_BYTES // _MAX_BYTES_PER_CHARACTER


def _convert_to_tokens(text: Any, row: int) -> list[Any]:
    if is_missing(text):
        return []
    if isinstance(text, bytes | Mapping) or not isinstance(text, Iterable):
        raise InputError(f"A text is a string or a list of tokens, but row {row:,} is {text!r:.60}.")
    return text.tolist() if isinstance(text, np.ndarray) else list(text)


def _encode_texts(texts: list[Any], tokenizer: Tokenizer) -> tuple[list[Any], np.ndarray, np.ndarray]:
    """Return the distinct tokens, the id of each token occurrence, and the offsets of the texts."""
    is_simple = not (tokenizer.custom_tokenizer or tokenizer.load_phrases or tokenizer.split in DELIMITERS)
    if is_simple and texts and all(map(_is_valid_corpus_text, texts)):
        return _encode_as_corpus(texts, tokenizer.split)
    join_phrases = tokenizer.load_phrases().join_tokens if tokenizer.load_phrases else None
    token_to_id: defaultdict[Any, int] = defaultdict(count().__next__)
    token_lists = [tokenizer(text) if isinstance(text, str) else text for text in texts]
    try:
        if join_phrases:
            token_lists = [
                join_phrases(tokens) if tokens is text else tokens
                for tokens, text in zip(token_lists, texts, strict=True)
            ]
        offsets = np.cumsum([0, *map(len, token_lists)])
        token_ids = np.fromiter(map(token_to_id.__getitem__, chain.from_iterable(token_lists)), np.intp, offsets[-1])
    except TypeError as error:
        raise InputError(f"A token is a string or an integer id: {error}.") from None
    return list(token_to_id), token_ids, offsets


def _encode_as_corpus(texts: list[str], split: str | None) -> tuple[list[Any], np.ndarray, np.ndarray]:
    """Return `_encode_texts` by the corpus encoder, which creates no string per token and is several times faster."""
    groups = (texts[start : start + _TEXTS_PER_CHUNK] for start in range(0, len(texts), _TEXTS_PER_CHUNK))
    chunks = ("\n".join([*group, ""]).replace(BYTE_ORDER_MARK, "") for group in groups)
    encoded = encode_text(chunks if split in MARKUP_PRESERVING_SPLITS else strip_markup(chunks), split, 1)
    token_ids, line_ends = zip(*encoded.blocks, strict=True)
    starts = np.cumsum([0, *map(len, token_ids)])
    offsets = np.concatenate([[0], *map(np.add, line_ends, starts[:-1], strict=True)])
    if len(offsets) > len(texts) + 1:
        offsets = offsets[np.cumsum([0, *(text.count("\n") + text.count("\r") + 1 for text in texts)])]
    return encoded.get_words(), np.concatenate(token_ids), offsets
