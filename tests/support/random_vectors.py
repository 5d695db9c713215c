"""Seeded random vectors, on which queries and scores are compared with gensim's."""

import numpy as np

from hogwild_w2v import Embeddings

WORDS = [f"w{number}" for number in range(300)] + [f"W{number}" for number in range(60)]
MATRIX = np.random.default_rng(0).normal(size=(len(WORDS), 6)).astype(np.float32)
VECTORS = Embeddings(WORDS, MATRIX)
