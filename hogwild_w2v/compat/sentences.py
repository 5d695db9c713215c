"""gensim's two ways to give a corpus: an iterable of sentences, or `corpus_file`."""

import logging
import os
from collections.abc import Iterable, Iterator, Sized
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import numpy as np

from hogwild_w2v.compat.unsupported import CorpusArgumentError, MissingVocabularyError
from hogwild_w2v.config.schema import Config, make_config
from hogwild_w2v.corpus.corpus_store import Corpus
from hogwild_w2v.corpus.encoders import BlockEncoder, encode_array, encode_token_lists, get_reader_thread_count
from hogwild_w2v.progress import ignore_progress
from hogwild_w2v.readers.corpus_loader import open_corpus
from hogwild_w2v.readers.sequence_readers import ArrayReader, IterableReader

log = logging.getLogger(__name__)

type Sentences = Iterable[Any] | None
type CorpusFile = str | os.PathLike[str] | None


class _UnpaddedArrayReader(ArrayReader):
    """In gensim, a negative id is a token and not padding."""

    def encode_corpus(self, config: Config) -> BlockEncoder:
        return encode_array(self.array, get_reader_thread_count(config), has_padding=False)


class _UnpaddedListReader(IterableReader):
    def encode_corpus(self, config: Config) -> BlockEncoder:
        return encode_token_lists(self.iter_rows(), get_reader_thread_count(config), reject_padding=False)


class GensimCorpusSource:
    """A corpus from exactly one of `sentences` and `corpus_file`."""

    def __init__(self, sentences: Sentences, corpus_file: CorpusFile) -> None:
        if (sentences is None) == (corpus_file is None):
            raise CorpusArgumentError("Give either sentences or corpus_file.")
        if sentences is None and not (isinstance(corpus_file, str | os.PathLike) and Path(corpus_file).is_file()):
            raise CorpusArgumentError(f"corpus_file must be the path of a file, not {corpus_file!r:.200}.")
        if corpus_file is None and (isinstance(sentences, str) or not isinstance(sentences, Iterable)):
            raise CorpusArgumentError(
                f"The sentences are an iterable of token lists, not {type(sentences).__name__}. "
                "Give a file as corpus_file."
            )
        self._sentences, self._file = sentences, corpus_file
        self._sentence_count = 0

    def open(self, config: Config) -> AbstractContextManager[Corpus]:
        """Return a context manager for the corpus, encoded under `config`."""
        if self._file is not None:
            return open_corpus(make_config(config, corpus=Path(self._file).absolute()), None, ignore_progress)
        if isinstance(array := self._sentences, np.ndarray) and array.dtype.kind in "iu":
            return open_corpus(config, _UnpaddedArrayReader.from_input(array), ignore_progress)
        return open_corpus(config, _UnpaddedListReader(self._iter_token_lists()), ignore_progress)

    def get_sentence_count(self, corpus: Corpus) -> int:
        """Return the number of sentences in `corpus` as gensim counts them, including empty ones."""
        return self._sentence_count or corpus.line_count

    def _iter_token_lists(self) -> Iterator[Any]:
        assert self._sentences is not None
        has_tokens = has_warned = False
        for sentence in self._sentences:
            self._sentence_count += 1
            if isinstance(sentence, str):
                if not has_warned:
                    log.warning(f"The sentence {sentence[:40]!r} is a string, so its tokens are its characters.")
                sentence, has_warned = list(sentence), True
            has_tokens = has_tokens or not isinstance(sentence, Sized) or len(sentence) > 0
            yield sentence
        if not has_tokens:
            raise MissingVocabularyError(
                "The sentences hold no tokens. If they are a generator, an earlier call has exhausted it."
            )
