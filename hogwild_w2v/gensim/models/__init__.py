"""`gensim.models`."""

from hogwild_w2v.compat.fasttext import FastText
from hogwild_w2v.compat.keyed_vectors import KeyedVectors
from hogwild_w2v.compat.phrases import Phrases
from hogwild_w2v.gensim.models import callbacks, fasttext, keyedvectors, phrases, word2vec
from hogwild_w2v.gensim.models.word2vec import FAST_VERSION, Word2Vec

__all__ = [
    "FAST_VERSION",
    "FastText",
    "KeyedVectors",
    "Phrases",
    "Word2Vec",
    "callbacks",
    "fasttext",
    "keyedvectors",
    "phrases",
    "word2vec",
]
