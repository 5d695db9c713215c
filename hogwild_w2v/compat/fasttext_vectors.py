"""gensim's `FastTextKeyedVectors`: `KeyedVectors` in which every string has a vector."""

from typing import Any

import numpy as np

from hogwild_w2v.compat.keyed_vectors import KeyedVectors
from hogwild_w2v.config.schema import make_config
from hogwild_w2v.text.ngrams import compute_ngram_buckets
from hogwild_w2v.vectors.subwords import Subwords


def build_subword_settings(min_n: int, max_n: int, bucket: int) -> dict[str, Any]:
    """Return the `Config` settings for n-grams of `min_n` to `max_n` characters in `bucket` buckets, if any."""
    return {"subwords": f"{max(min_n, 1)}-{max_n}", "buckets": bucket} if bucket and max_n >= max(min_n, 1) else {}


def ft_ngram_hashes(word: str, minn: int, maxn: int, num_buckets: int) -> list[int]:
    """Return the bucket, out of `num_buckets`, of each n-gram of `word` with `minn` to `maxn` characters."""
    if not build_subword_settings(minn, maxn, num_buckets):
        return []
    return compute_ngram_buckets([word], (max(minn, 1), maxn), num_buckets)[1].tolist()


class FastTextKeyedVectors(KeyedVectors):
    """Vectors with n-grams of `min_n` to `max_n` characters in `bucket` buckets. An untrained bucket is zero."""

    composes_any_string = True

    def __init__(
        self, vector_size: int, min_n: int, max_n: int, bucket: int, count: int = 0, dtype: Any = np.float32
    ) -> None:
        super().__init__(vector_size, count, dtype)
        if make_config(**build_subword_settings(min_n, max_n, bucket)).subwords:
            self.subwords = Subwords.create_untrained((max(min_n, 1), max_n), bucket, vector_size)

    def __contains__(self, word: object) -> bool:
        return (self.subwords is not None and isinstance(word, str)) or self.has_index_for(word)

    @property
    def min_n(self) -> int:
        """The length of the shortest n-gram, or 0 without n-grams."""
        return self.subwords.ngram_lengths[0] if self.subwords else 0

    @property
    def max_n(self) -> int:
        """The length of the longest n-gram, or 0 without n-grams."""
        return self.subwords.ngram_lengths[1] if self.subwords else 0

    @property
    def bucket(self) -> int:
        """The number of hash buckets, or 0 without n-grams."""
        return self.subwords.bucket_count if self.subwords else 0

    @property
    def vectors_vocab(self) -> np.ndarray:
        """A read-only copy of the words' own rows, without their n-grams."""
        rows = self.subwords.recover_word_rows(self.words, self.w_in) if self.subwords else self.w_in.copy()
        rows.flags.writeable = False
        return rows

    @property
    def vectors_ngrams(self) -> np.ndarray:
        """A read-only matrix with one row for each bucket."""
        if not self.subwords:
            return np.zeros((0, self.dim), np.float32)
        if self.subwords.used_buckets is None:
            rows = self.subwords.matrix.view()
        else:
            rows = self.subwords.get_bucket_rows(np.arange(self.bucket))
        rows.flags.writeable = False
        return rows

    def get_sentence_vector(self, sentence: list[str]) -> np.ndarray:
        """Return the mean of the unit vectors of the tokens in `sentence`."""
        return self.get_mean_vector(sentence)
