"""`gensim.models.fasttext`."""

from hogwild_w2v.compat.fasttext import FastText, load_facebook_model, load_facebook_vectors, save_facebook_model
from hogwild_w2v.compat.fasttext_vectors import FastTextKeyedVectors, ft_ngram_hashes

__all__ = [
    "FastText",
    "FastTextKeyedVectors",
    "ft_ngram_hashes",
    "load_facebook_model",
    "load_facebook_vectors",
    "save_facebook_model",
]
