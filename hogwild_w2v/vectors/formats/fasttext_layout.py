"""The layout of fastText's .bin files.

After the header comes the dictionary: for each word, and then each label, its bytes, a NUL and a `DICTIONARY_ENTRY`.
Two float32 matrices follow, each after a `MATRIX_HEADER`: the word rows followed by all bucket rows, and W_out.
"""

import struct
from typing import NamedTuple

import numpy as np

from hogwild_w2v.readers.vector_layout import FASTTEXT_MAGIC

MAGIC = FASTTEXT_MAGIC
VERSION = 12
NEGATIVE_SAMPLING, SOFTMAX = 2, 3  # values of `loss`
CBOW, SKIP_GRAM, SUPERVISED = 1, 2, 3  # values of `model`

HEADER = struct.Struct("<4s13id3i2q")
DICTIONARY_ENTRY = np.dtype([("count", "<i8"), ("is_label", "u1")])
MATRIX_HEADER = struct.Struct("<B2q")  # whether it is quantised, rows, columns


class FastTextHeader(NamedTuple):
    magic: bytes
    version: int
    dim: int
    window: int
    epochs: int
    min_count: int
    negative_count: int
    word_ngrams: int
    loss: int
    model: int
    bucket_count: int
    min_ngram_length: int
    max_ngram_length: int
    lr_update_interval: int
    subsample: float
    entry_count: int
    word_count: int
    label_count: int
    token_count: int
    prune_index_size: int  # -1 unless quantising dropped some buckets
