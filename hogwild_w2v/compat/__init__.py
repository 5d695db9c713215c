"""gensim's `Word2Vec` and `KeyedVectors`, for scripts that change only their import."""
