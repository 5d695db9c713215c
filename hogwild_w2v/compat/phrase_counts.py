"""The word and candidate counts of `Phrases`, by their joined spelling."""

import math
import weakref
from collections.abc import Iterable
from contextlib import ExitStack
from typing import Any

from hogwild_w2v.compat.sentences import GensimCorpusSource
from hogwild_w2v.config.schema import Config
from hogwild_w2v.corpus.corpus_cache import open_scratch_directory
from hogwild_w2v.corpus.encoders import get_reader_thread_count
from hogwild_w2v.corpus.phrases.candidates import CandidateScanner
from hogwild_w2v.corpus.phrases.counting import count_candidates
from hogwild_w2v.corpus.phrases.spelling import spell_candidates
from hogwild_w2v.errors import InputError


class CorpusPhraseCounts:
    """Counts `sentences`, and keeps them encoded in temporary files until this object is collected.

    Most candidates are too rare to be phrases, and building their strings takes longer than counting. So `frequent`
    has only the words, and the candidates that reach `min_count`. `connectors` and `delimiter` define a candidate.
    """

    def __init__(self, sentences: Iterable[Any], connectors: Iterable[str], delimiter: str, min_count: float) -> None:
        self._connectors, self._delimiter, self.min_count = tuple(connectors), delimiter, min_count
        resources = ExitStack()
        weakref.finalize(self, resources.close)
        self._corpus = resources.enter_context(GensimCorpusSource(sentences, None).open(Config()))
        if not isinstance(self._corpus.words[0], str):
            raise InputError("Phrases joins strings, but the sentences contain integers.")
        self.token_count = self._corpus.token_count
        self.frequent, self.distinct_count = self._count_candidates(math.ceil(min_count))

    def get_all_counts(self) -> dict[str, int]:
        """Return the count of every word and candidate."""
        return self.frequent if len(self.frequent) == self.distinct_count else self._count_candidates(1)[0]

    def _count_candidates(self, min_count: int) -> tuple[dict[str, int], int]:
        scanner = CandidateScanner(self._corpus, self._connectors, self._delimiter)
        with open_scratch_directory() as directory:
            counts = count_candidates(self._corpus, scanner, min_count, directory, get_reader_thread_count(Config()))
        return spell_candidates(self._corpus.words, scanner, counts, self._delimiter), counts.distinct_count
