"""gensim's `Phrases` and `FrozenPhrases`, on the package's candidate counts, scores and matching."""

import inspect
import math
import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, repeat
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
import numpy as np

from hogwild_w2v.compat.gensim_vocabulary import compute_effective_min_count
from hogwild_w2v.compat.keyed_vectors import PathLike
from hogwild_w2v.compat.phrase_counts import CorpusPhraseCounts
from hogwild_w2v.compat.unsupported import MissingVocabularyError
from hogwild_w2v.corpus.phrases.detection import ENGLISH_CONNECTORS
from hogwild_w2v.corpus.phrases.scoring import compute_mikolov_score, compute_npmi_score
from hogwild_w2v.errors import InputError, UnsupportedFeatureError
from hogwild_w2v.storage import integrity
from hogwild_w2v.storage.output_paths import check_output_path
from hogwild_w2v.system.filesystem import encode_json, translate_read_errors
from hogwild_w2v.text.phrase_table import PHRASE_DELIMITER, find_phrase_spans, join_spans
from hogwild_w2v.vectors.formats.file_writer import open_compressed_output
from hogwild_w2v.vectors.formats.gensim_phrases import read_gensim_phrases
from hogwild_w2v.vectors.formats.gensim_pickle import is_pickle
from hogwild_w2v.vectors.validation import validate_path

ENGLISH_CONNECTOR_WORDS = frozenset(ENGLISH_CONNECTORS)
DEFAULT_MAX_VOCAB_SIZE = 40_000_000

type Candidate = tuple[str, ...]  # the first word, any connectors, and the last word


def original_scorer(
    worda_count: Any, wordb_count: Any, bigram_count: Any, len_vocab: int, min_count: float, corpus_word_count: int
) -> Any:
    """Return `(bigram_count - min_count) * len_vocab / (worda_count * wordb_count)`. Counts may be arrays."""
    return compute_mikolov_score(worda_count, wordb_count, bigram_count, len_vocab, min_count)


def npmi_scorer(
    worda_count: Any, wordb_count: Any, bigram_count: Any, len_vocab: int, min_count: float, corpus_word_count: int
) -> Any:
    """Return the normalized PMI, or -inf if `bigram_count` is below `min_count`. Counts may be arrays."""
    scores = compute_npmi_score(worda_count, wordb_count, bigram_count, corpus_word_count)
    return np.where(bigram_count >= min_count, scores, -math.inf)[()]


_SCORERS: dict[str, Callable[..., Any]] = {"default": original_scorer, "npmi": npmi_scorer}
_SCORER_NAMES = {scorer: name for name, scorer in _SCORERS.items()}
_SCORER_PARAMETERS = tuple(inspect.signature(original_scorer).parameters)


class PhraseState(msgspec.Struct, kw_only=True):
    """A saved model: `Phrases` if it has `vocab`, and otherwise `FrozenPhrases`."""

    format_version: Literal[1] = 1
    min_count: int | float
    threshold: float
    delimiter: str
    scoring: Literal["default", "npmi"]
    connector_words: list[str]
    max_vocab_size: int | None = DEFAULT_MAX_VOCAB_SIZE
    corpus_word_count: int = 0
    vocab: dict[str, Annotated[int, msgspec.Meta(ge=0)]] | None = None
    phrasegrams: dict[str, float | None] | None = None  # None is infinity, which JSON lacks


@dataclass(frozen=True)
class TransformedCorpus:
    """A view of `corpus` in which `obj` joins the phrases of each sentence on access."""

    obj: PhraseModel
    corpus: Any

    def __iter__(self) -> Iterator[list[str]]:
        return map(self.obj.join_phrases, self.corpus)

    def __len__(self) -> int:
        return len(self.corpus)

    def __getitem__(self, index: int | slice) -> Any:
        return self.obj[self.corpus[index]]


class PhraseModel(ABC):
    """The application and storage of phrases, which `Phrases` and `FrozenPhrases` share."""

    min_count: float
    threshold: float
    delimiter: str
    scoring: Callable[..., Any]
    connector_words: frozenset[str]

    @abstractmethod
    def score_candidate(self, word_a: str, word_b: str, in_between: Sequence[str]) -> tuple[Any, Any]:
        """Return the phrase from `word_a` over `in_between` to `word_b` and its score, or (None, None)."""

    @abstractmethod
    def _match_candidates(self, candidates: Iterable[Candidate]) -> Iterable[object]:
        """Return whether each of `candidates` is a phrase, much faster than `score_candidate` would."""

    @abstractmethod
    def _build_state(self, **settings: Any) -> PhraseState: ...

    def __getitem__(self, sentence: Iterable[Any]) -> Any:
        """Return the tokens of `sentence` with phrases joined. For an iterable of sentences, return a lazy view."""
        iterator = iter(sentence)
        if (first_item := next(iterator, None)) is None:
            return []
        items = chain([first_item], iterator) if iterator is sentence else sentence
        return self.join_phrases(items) if isinstance(first_item, str) else TransformedCorpus(self, items)

    def join_phrases(self, sentence: Iterable[str]) -> list[str]:
        """Return the tokens of `sentence` with phrases joined."""
        tokens = list(sentence)
        return join_spans(
            tokens, find_phrase_spans(tokens, self.connector_words, self._match_candidates), self.delimiter
        )

    def analyze_sentence(self, sentence: Iterable[str]) -> Iterator[tuple[str, float | None]]:
        """Yield (phrase, score) for each phrase of `sentence`, and (token, None) for each other token, in order."""
        tokens, position = list(sentence), 0
        for span in find_phrase_spans(tokens, self.connector_words, self._match_candidates):
            yield from zip(tokens[position : span.start], repeat(None))
            first_word, *connectors, last_word = tokens[span]
            yield self.score_candidate(first_word, last_word, connectors)
            position = span.stop
        yield from zip(tokens[position:], repeat(None))

    def find_phrases(self, sentences: Iterable[Iterable[str]]) -> dict[str, float]:
        """Return the score of each phrase that occurs in `sentences`."""
        pairs = chain.from_iterable(map(self.analyze_sentence, sentences))
        return {phrase: score for phrase, score in pairs if score is not None}

    def save(self, fname_or_handle: PathLike) -> None:
        """Write the model to `fname_or_handle` as JSON, compressed according to its suffix."""
        check_output_path(path := validate_path(fname_or_handle, "fname_or_handle"))
        state = self._build_state(
            min_count=self.min_count,
            threshold=float(self.threshold),
            delimiter=self.delimiter,
            scoring=_SCORER_NAMES.get(self.scoring, "default"),
            connector_words=sorted(self.connector_words),
        )
        with open_compressed_output(path) as file:
            file.write(encode_json(msgspec.structs.asdict(state)))

    @classmethod
    def load(cls, fname: PathLike, mmap: str | None = None) -> Any:
        """Return the `Phrases` or `FrozenPhrases` that was saved to `fname`. `mmap` is ignored."""
        return build_phrase_model(_read_state(validate_path(fname, "fname")))


class Phrases(PhraseModel):
    """Detects phrases in `sentences` from the counts of words and of word pairs.

    Args:
        sentences: Token lists, or None to pass them to `add_vocab` later.
        min_count: The minimum count of a phrase.
        threshold: The score that a phrase must exceed.
        max_vocab_size: The maximum size of `vocab`, which drops its rarest entries. Counting itself is exact.
        delimiter: Joins the tokens of a phrase.
        progress_per: Ignored.
        scoring: "default", "npmi", or a function with the parameters of `original_scorer`.
        connector_words: Words that may occur inside a phrase, but not at its ends.
    """

    def __init__(
        self,
        sentences: Iterable[Iterable[str]] | None = None,
        min_count: float = 5,
        threshold: float = 10.0,
        max_vocab_size: int | None = DEFAULT_MAX_VOCAB_SIZE,
        delimiter: str = PHRASE_DELIMITER,
        progress_per: int = 10_000,
        scoring: str | Callable[..., Any] = "default",
        connector_words: Iterable[str] = frozenset(),
    ) -> None:
        self.scoring = _resolve_scorer(scoring)
        if not min_count > 0:
            raise InputError(f"min_count must be positive, not {min_count}.")
        if self.scoring is original_scorer and not threshold > 0:
            raise InputError(f"With the default scoring, threshold must be positive, not {threshold}.")
        if self.scoring is npmi_scorer and not -1 <= threshold <= 1:
            raise InputError(f"With npmi scoring, threshold must be from -1 to 1, not {threshold}.")
        if not isinstance(delimiter, str) or not delimiter:
            raise InputError(f"delimiter must be a non-empty string, not {delimiter!r}.")
        self.min_count, self.threshold, self.max_vocab_size = min_count, threshold, max_vocab_size
        self.delimiter, self.progress_per, self.connector_words = delimiter, progress_per, frozenset(connector_words)
        self.corpus_word_count = 0
        self._counts: dict[str, int] | CorpusPhraseCounts = {}
        self._cached_phrases: tuple[object, set[Candidate]] = None, set()  # with the settings that they depend on
        if sentences is not None:
            self.add_vocab(sentences)

    def __repr__(self) -> str:
        return (
            f"Phrases<{self._get_scoring_counts()[1]} vocab, min_count={self.min_count}, threshold={self.threshold}, "
            f"max_vocab_size={self.max_vocab_size}>"
        )

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_counts": self.vocab}  # A copy cannot share the temporary files.

    @property
    def vocab(self) -> dict[str, int]:
        """The count of every word and candidate. The first access builds it, which is slower than counting."""
        if isinstance(self._counts, CorpusPhraseCounts):
            self.vocab = self._counts.get_all_counts()
        assert isinstance(self._counts, dict)
        return self._counts

    @vocab.setter
    def vocab(self, counts: dict[str, int]) -> None:
        if self.max_vocab_size and len(counts) > self.max_vocab_size:
            min_count = compute_effective_min_count(np.fromiter(counts.values(), np.int64), 1, self.max_vocab_size)
            counts = {text: count for text, count in counts.items() if count >= min_count}
        self._counts, self._cached_phrases = counts, (None, set())

    def add_vocab(self, sentences: Iterable[Iterable[str]]) -> None:
        """Add the counts of `sentences` to the model."""
        is_first_corpus = not self._counts
        try:
            counts = CorpusPhraseCounts(
                sentences, self.connector_words, self.delimiter, self.min_count if is_first_corpus else 1
            )
        except MissingVocabularyError:  # `sentences` has no tokens.
            return
        self.corpus_word_count += counts.token_count
        if is_first_corpus and counts.distinct_count <= (self.max_vocab_size or math.inf):
            self._counts, self._cached_phrases = counts, (None, set())
            return
        totals = self.vocab
        for text, count in counts.get_all_counts().items():
            totals[text] = totals.get(text, 0) + count
        self.vocab = totals

    def score_candidate(self, word_a: str, word_b: str, in_between: Sequence[str]) -> tuple[Any, Any]:
        phrase = self.delimiter.join([word_a, *in_between, word_b])
        return next(((phrase, score) for _, score in self._select_phrases([phrase], [word_a], [word_b])), (None, None))

    def export_phrases(self) -> dict[str, float]:
        """Return the score of every phrase. As in gensim, its end words are its first and last delimited parts."""
        texts = [text for text in self._get_scoring_counts()[0] if self.delimiter in text]
        first_words = [text.partition(self.delimiter)[0] for text in texts]
        last_words = [text.rpartition(self.delimiter)[2] for text in texts]
        return {texts[index]: score for index, score in self._select_phrases(texts, first_words, last_words)}

    def freeze(self) -> FrozenPhrases:
        """Return a small model with the current phrases and without the counts."""
        return FrozenPhrases(self)

    def _get_scoring_counts(self) -> tuple[dict[str, int], int]:
        """Return counts that cover every possible phrase, and the size of `vocab`."""
        counts = self._counts
        ignores_rare_candidates = self.scoring is npmi_scorer or (
            self.scoring is original_scorer and self.threshold >= 0
        )
        if isinstance(counts, CorpusPhraseCounts) and ignores_rare_candidates and self.min_count >= counts.min_count:
            return counts.frequent, counts.distinct_count
        return self.vocab, len(self.vocab)

    def _select_phrases(
        self, texts: list[str], first_words: list[str], last_words: list[str]
    ) -> Iterator[tuple[int, float]]:
        """Yield the index and score of each of the joined candidates `texts` that is a phrase."""
        counts, distinct_count = self._get_scoring_counts()
        columns = np.array([list(map(counts.get, keys, repeat(0))) for keys in (first_words, last_words, texts)], float)
        indices = np.flatnonzero(columns.all(axis=0))
        constants = distinct_count, self.min_count, self.corpus_word_count
        if self.scoring in _SCORER_NAMES:
            scores = self.scoring(*columns[:, indices], *constants)
        else:
            rows = ([*row, *constants] for row in columns[:, indices].T.astype(int).tolist())
            scores = np.array([self.scoring(**dict(zip(_SCORER_PARAMETERS, row, strict=True))) for row in rows], float)
        is_phrase = scores > self.threshold
        return zip(indices[is_phrase].tolist(), scores[is_phrase].tolist(), strict=True)

    def _match_candidates(self, candidates: Iterable[Candidate]) -> Iterable[object]:
        settings = self.min_count, self.threshold, self.scoring, self.connector_words
        if self._cached_phrases[0] != settings:
            texts = [text for text in self._get_scoring_counts()[0] if self.delimiter in text]
            splits = list(chain.from_iterable(map(self._split_candidate, texts)))
            first_words, last_words = ([split[index] for split in splits] for index in (0, -1))
            columns = list(map(self.delimiter.join, splits)), first_words, last_words
            self._cached_phrases = settings, {splits[index] for index, _ in self._select_phrases(*columns)}
        return map(self._cached_phrases[1].__contains__, candidates)

    def _split_candidate(self, text: str) -> list[Candidate]:
        """Return the candidates that are spelled `text`. `a_b c` and `a b_c` have one count but different scores."""
        parts, join = text.split(self.delimiter), self.delimiter.join
        if len(parts) == 2:
            return [tuple(parts)]
        splits: list[Candidate] = []
        for start in range(1, len(parts)):
            for stop in range(start, len(parts)):
                splits.append((join(parts[:start]), *parts[start:stop], join(parts[stop:])))
                if parts[stop] not in self.connector_words:
                    break
        return splits

    def _build_state(self, **settings: Any) -> PhraseState:
        if self.scoring not in _SCORER_NAMES:
            raise UnsupportedFeatureError("A custom scoring function cannot be saved. Save model.freeze() instead.")
        return PhraseState(
            **settings, max_vocab_size=self.max_vocab_size, corpus_word_count=self.corpus_word_count, vocab=self.vocab
        )


class FrozenPhrases(PhraseModel):
    """The phrases of `phrases_model` without its counts. `phrasegrams` maps each to its score, and may be edited."""

    def __init__(self, phrases_model: Phrases) -> None:
        self.min_count, self.threshold = phrases_model.min_count, phrases_model.threshold
        self.delimiter, self.connector_words = phrases_model.delimiter, phrases_model.connector_words
        self.scoring, self.phrasegrams = phrases_model.scoring, phrases_model.export_phrases()

    def __repr__(self) -> str:
        return f"FrozenPhrases<{len(self.phrasegrams)} phrases, min_count={self.min_count}, threshold={self.threshold}>"

    def score_candidate(self, word_a: str, word_b: str, in_between: Sequence[str]) -> tuple[Any, Any]:
        score = self.phrasegrams.get(phrase := self.delimiter.join([word_a, *in_between, word_b]), -math.inf)
        return (phrase, score) if score > self.threshold else (None, None)

    def _match_candidates(self, candidates: Iterable[Candidate]) -> Iterable[object]:
        scores = map(self.phrasegrams.get, map(self.delimiter.join, candidates), repeat(-math.inf))
        return map(operator.gt, scores, repeat(self.threshold))

    def _build_state(self, **settings: Any) -> PhraseState:
        scores = {phrase: float(score) for phrase, score in self.phrasegrams.items() if score > -math.inf}
        return PhraseState(
            **settings, phrasegrams={phrase: None if score == math.inf else score for phrase, score in scores.items()}
        )


def build_phrase_model(state: PhraseState) -> Phrases | FrozenPhrases:
    """Return the model that `state` describes."""
    model = Phrases(
        max_vocab_size=state.max_vocab_size, delimiter=state.delimiter, connector_words=state.connector_words
    )
    model.min_count, model.threshold, model.scoring = state.min_count, state.threshold, _SCORERS[state.scoring]
    if state.vocab is not None:
        model.vocab, model.corpus_word_count = state.vocab, state.corpus_word_count
        return model
    frozen = model.freeze()
    frozen.phrasegrams = {
        text: math.inf if score is None else score for text, score in (state.phrasegrams or {}).items()
    }
    return frozen


def _read_state(path: Path) -> PhraseState:
    from xopen import xopen

    if is_pickle(path):
        return read_gensim_phrases(path, PhraseState)
    with translate_read_errors(path), xopen(path, "rb", threads=0) as file:
        content = file.read()
    with integrity.translate_parse_errors(path):
        return integrity.decode_json(content, PhraseState)


def _resolve_scorer(scoring: str | Callable[..., Any]) -> Callable[..., Any]:
    if not callable(scoring):
        if scoring not in _SCORERS:
            raise InputError(f"scoring must be 'default', 'npmi' or a function, not {scoring!r:.60}.")
        return _SCORERS[scoring]
    try:
        inspect.signature(scoring).bind(**dict.fromkeys(_SCORER_PARAMETERS))
    except TypeError as error:
        raise InputError(f"scoring must accept the keywords {', '.join(_SCORER_PARAMETERS)}: {error}.") from None
    return scoring
