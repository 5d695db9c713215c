"""Character n-grams, hashed into buckets exactly as in fastText.

Each word is wrapped in < and >. Its n-grams are ordered by position, then by length, and may repeat.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

END_OF_LINE = "</s>"  # fastText's end-of-line token, which has no n-grams

_FNV_OFFSET, _FNV_PRIME = 2166136261, 16777619
_BLOCK_WORDS = 1 << 12
_BLOCK_BYTES = 1 << 17
_MAX_UTF8_BYTES = 4  # in bytes


def compute_ngram_buckets(
    words: Sequence[Any], lengths: tuple[int, int], buckets: int
) -> tuple[np.ndarray, np.ndarray]:
    """Hash the n-grams of all `words`.

    Args:
        words: Strings or bytes.
        lengths: The minimum and maximum n-gram length, in characters.
        buckets: The number of hash buckets.

    Returns:
        `starts` (int64) and `bucket_ids` (int32). Word i has `bucket_ids[starts[i] : starts[i + 1]]`.
    """
    starts, bucket_ids = np.zeros(len(words) + 1, np.int64), np.empty(0, np.int32)
    for block, block_starts, block_bucket_ids in iter_ngram_blocks(words, lengths, buckets):
        starts[block.start + 1 : block.stop + 1] = len(bucket_ids) + block_starts[1:]
        bucket_ids.resize(
            len(bucket_ids) + len(block_bucket_ids), refcheck=False
        )  # in place, so the result is never held twice
        bucket_ids[starts[block.start] :] = block_bucket_ids
    return starts, bucket_ids


def iter_ngram_blocks(
    words: Sequence[Any], lengths: tuple[int, int], buckets: int
) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
    """Run `compute_ngram_buckets`, with the same arguments, block by block in bounded memory.

    Yields:
        A slice of `words`, and the `starts` and `bucket_ids` of that slice.
    """
    start = 0
    while start < len(words):
        block = words[start : start + _BLOCK_WORDS]
        encoded_words = [word if type(word) is bytes else _encode_word(word) for word in block]
        ends = np.cumsum(np.fromiter(map(len, encoded_words), np.int64, len(encoded_words)) + 2)
        word_index = 0
        while word_index < len(encoded_words):
            byte_offset = ends[word_index - 1] if word_index else 0
            stop = max(word_index + 1, int(np.searchsorted(ends, byte_offset + _BLOCK_BYTES)))
            hashed = _hash_ngrams(encoded_words[word_index:stop], ends[word_index:stop] - byte_offset, lengths, buckets)
            yield slice(start + word_index, start + stop), *hashed
            word_index = stop
        start += len(block)


def compute_end_of_line_buckets(lengths: tuple[int, int], buckets: int) -> np.ndarray:
    """Return the bucket ids of `END_OF_LINE` as an ordinary word. The arguments are `compute_ngram_buckets`'s."""
    ends = np.array([len(END_OF_LINE) + 2])
    return _hash_ngrams([END_OF_LINE.encode()], ends, lengths, buckets, skip_end_of_line=False)[1]


def validate_buckets(bucket_ids: np.ndarray, buckets: int) -> None:
    """Raise ValueError unless `bucket_ids` is a strictly increasing int32 vector in the range [0, `buckets`)."""
    if (
        bucket_ids.dtype != np.int32
        or bucket_ids.ndim != 1
        or (np.diff(bucket_ids, prepend=-1, append=buckets) <= 0).any()
    ):
        raise ValueError(f"its bucket ids are not strictly increasing int32 values below {buckets:,}")


def _encode_word(word: object) -> bytes:
    """Return the UTF-8 bytes of `word`, which are the hash input."""
    try:
        return str(word).encode("utf-8", "surrogateescape")
    except UnicodeEncodeError:
        return str(word).encode("utf-8", "surrogatepass")


def _hash_ngrams(
    words: list[bytes], ends: np.ndarray, lengths: tuple[int, int], buckets: int, skip_end_of_line: bool = True
) -> tuple[np.ndarray, np.ndarray]:
    """Extend the n-grams at all positions one character at a time. `ends` are byte offsets, brackets included."""
    min_length, max_length = lengths
    text = np.frombuffer(b"<" + b"><".join(words) + b">", np.int8)  # signed, as fastText's hash takes them
    offsets = np.flatnonzero(text >= -64)  # character starts: all bytes except 10xxxxxx
    widths = np.diff(offsets, append=len(text))
    ends = np.searchsorted(offsets, ends)
    sizes = np.diff(ends, prepend=0)
    remaining_characters = (ends.repeat(sizes) - np.arange(len(offsets))).astype(np.int32)  # in the same word
    counts = np.maximum(sizes[:, None] - np.arange(min_length - 1, max_length), 0).sum(axis=1) - 2 * (min_length == 1)
    if skip_end_of_line and (end_of_line := END_OF_LINE.encode()) in words:
        is_end = np.array([word == end_of_line for word in words])
        counts[is_end] = remaining_characters[is_end.repeat(sizes)] = 0

    first_bytes = text[offsets].astype(np.uint32)
    multibyte_indices = [np.flatnonzero(widths > byte) for byte in range(1, _MAX_UTF8_BYTES + 1)]
    later_bytes = [
        (indices, text[offsets[indices] + byte].astype(np.uint32))
        for byte, indices in enumerate(multibyte_indices[:-1], 1)
        if len(indices)
    ]
    hashes = np.full(max_length + len(offsets), _FNV_OFFSET, np.uint32)  # the first `max_length` are padding
    table = np.empty((len(offsets), max_length - min_length + 1), np.int32)
    is_ngram = np.empty(table.shape, bool)
    for length in range(1, max_length + 1):
        hashes_by_end = hashes[max_length + 1 - length :][: len(offsets)]  # a view indexed by last character
        hashes_by_end ^= first_bytes
        hashes_by_end *= np.uint32(_FNV_PRIME)
        for indices, values in later_bytes:
            hashes_by_end[indices] = (hashes_by_end[indices] ^ values) * np.uint32(_FNV_PRIME)
        for invalid_index in multibyte_indices[-1].tolist():  # only in bytes that are not UTF-8
            extra_bytes = text[offsets[invalid_index] :][_MAX_UTF8_BYTES : widths[invalid_index]]
            hashes_by_end[invalid_index] = _update_fnv_hash(int(hashes_by_end[invalid_index]), extra_bytes)
        if length >= min_length:
            ngram_hashes = hashes[max_length:]
            table[:, length - min_length] = ngram_hashes - ngram_hashes // np.uint32(buckets) * np.uint32(
                buckets
            )  # % is slower
            is_ngram[:, length - min_length] = remaining_characters >= length
    if min_length == 1:  # A bracket alone is no n-gram.
        is_ngram[ends - 1, 0] = is_ngram[ends - sizes, 0] = False
    return np.concatenate([[0], np.cumsum(counts)]), table.ravel()[is_ngram.ravel()]


def _update_fnv_hash(state: int, text: np.ndarray) -> int:
    for byte in text.tolist():
        state = (state ^ byte) * _FNV_PRIME & 0xFFFFFFFF
    return state
