"""`gensim.models.keyedvectors`."""

from hogwild_w2v.compat.keyed_vectors import KeyedVectors

__all__ = ["KeyedVectors", "Word2VecKeyedVectors"]

Word2VecKeyedVectors = KeyedVectors
