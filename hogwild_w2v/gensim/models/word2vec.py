"""`gensim.models.word2vec`."""

from hogwild_w2v.compat.keyed_vectors import KeyedVectors
from hogwild_w2v.compat.sentence_readers import MAX_WORDS_IN_BATCH, LineSentence, PathLineSentences, Text8Corpus
from hogwild_w2v.compat.word2vec import Word2Vec

__all__ = [
    "FAST_VERSION",
    "MAX_WORDS_IN_BATCH",
    "KeyedVectors",
    "LineSentence",
    "PathLineSentences",
    "Text8Corpus",
    "Word2Vec",
]

FAST_VERSION = 1  # Scripts assert that it is not -1, which meant an uncompiled trainer.
