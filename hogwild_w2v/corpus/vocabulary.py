"""Vocabulary selection: which token ids get vectors, and in which rows."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hogwild_w2v.config.schema import Config
from hogwild_w2v.corpus.corpus_store import Corpus
from hogwild_w2v.errors import InputError

DROPPED_ROW = -1


@dataclass(frozen=True)
class Vocabulary:
    words: list[Any]  # by row: descending count, with ties in order of first appearance
    counts: np.ndarray  # by row, including the counts of a pretrained model
    token_id_to_row: np.ndarray  # int32 by token id: its row, or DROPPED_ROW
    corpus_counts: np.ndarray  # by row, in this corpus alone
    pretrained_rows: np.ndarray = field(default_factory=lambda: np.zeros(0, np.intp))  # by pretrained row


def compute_row_counts(corpus: Corpus, rows: np.ndarray, row_count: int) -> np.ndarray:
    """Return the count in `corpus` of each of `row_count` rows. `rows` maps token ids to rows or DROPPED_ROW."""
    counts = np.zeros(row_count, np.int64)
    counts[rows[rows != DROPPED_ROW]] = corpus.counts[rows != DROPPED_ROW]
    return counts


def select_vocabulary(
    corpus: Corpus, config: Config, stopwords: frozenset[str], pretrained: tuple[list[Any], np.ndarray] | None = None
) -> Vocabulary:
    """Select the words to train.

    Args:
        corpus: The encoded corpus.
        config: Provides `min_count` and `max_vocab`.
        stopwords: Words whose tokens are dropped.
        pretrained: The words and counts of a pretrained model, all of which are kept.

    Returns:
        The vocabulary, sorted by descending count.

    Raises:
        InputError: No token has a context, no word passes the filters, or the corpus does not match `pretrained`.
    """
    if corpus.max_line_length == 1:
        raise InputError(
            f"Each of the corpus's {corpus.line_count:,} lines holds one token, so no token has a context. "
            "Put a sentence on each line, or name the separator of its items with --split."
        )
    pretrained_words, pretrained_counts = pretrained or ([], np.zeros(0, np.int64))
    rows = np.full(len(corpus.words), DROPPED_ROW, np.int32)
    if pretrained_words:
        if isinstance(pretrained_words[0], str) != isinstance(corpus.words[0], str):
            raise InputError(
                "One of init_from and this corpus has integer ids, and the other has strings: "
                f"the model has {pretrained_words[0]!r}, and the corpus has {corpus.words[0]!r}."
            )
        row_by_word = {word: row for row, word in enumerate(pretrained_words)}
        rows[:] = [row_by_word.get(word, DROPPED_ROW) for word in corpus.words]
        _validate_overlap(corpus, rows, row_by_word)
    is_new_word = (rows == DROPPED_ROW) & (corpus.counts >= (config.min_count or 0))
    if stopwords:
        is_stopword = np.array([str(word) in stopwords for word in corpus.words])
        rows[is_stopword], is_new_word[is_stopword] = DROPPED_ROW, False

    new_ids = np.flatnonzero(is_new_word)
    new_ids = new_ids[np.argsort(-corpus.counts[new_ids], kind="stable")]
    if config.max_vocab is not None:
        new_ids = new_ids[: max(config.max_vocab - len(pretrained_words), 0)]
    rows[new_ids] = len(pretrained_words) + np.arange(len(new_ids))
    kept = rows != DROPPED_ROW
    if not kept.any():
        raise InputError(
            f"No word is left to train on. The corpus has {corpus.token_count:,} tokens of {len(corpus.words):,} "
            f"types, and the most frequent occurs {corpus.counts.max():,} times, "
            f"with --min-count {config.min_count}. Lower --min-count{' or shorten --stopwords' if stopwords else ''}."
        )

    words = pretrained_words + list(map(corpus.words.__getitem__, new_ids.tolist()))
    counts = np.concatenate([pretrained_counts, np.zeros(len(new_ids), np.int64)])
    counts[rows[kept]] += corpus.counts[kept]
    sorted_rows = np.zeros(0, np.intp)
    if pretrained_words:
        order = np.argsort(-counts, kind="stable")
        words, counts, sorted_rows = [words[row] for row in order.tolist()], counts[order], np.argsort(order)
        rows[kept] = sorted_rows[rows[kept]]
    return Vocabulary(
        words, counts, rows, compute_row_counts(corpus, rows, len(words)), sorted_rows[: len(pretrained_words)]
    )


def _validate_overlap(corpus: Corpus, rows: np.ndarray, model_rows: dict[Any, int]) -> None:
    """Raise InputError if no item is in the model, or if more items match only after adding or removing `.0`."""
    unknown_words = [corpus.words[index] for index in np.flatnonzero(rows == DROPPED_ROW).tolist()]
    shared_count = len(rows) - len(unknown_words)
    # One missing value makes pandas write a column of integer ids as floats.
    respelled = [
        (word, variant)
        for word in map(str, unknown_words)
        if (variant := word.removesuffix(".0") if word.endswith(".0") else f"{word}.0") in model_rows
    ]
    if shared_count and shared_count >= len(respelled):
        return
    most_frequent = corpus.words[int(corpus.counts.argmax())], next(iter(model_rows))
    corpus_example, model_example = respelled[0] if respelled else most_frequent
    raise InputError(
        f"The corpus shares {f'only {shared_count:,}' if shared_count else 'none'} of its {len(rows):,} items with "
        f"init_from: the corpus has {corpus_example!r}, and the model has {model_example!r}. "
        "Spell the items as the model does, or omit init_from to train a new model."
    )
