"""Exact candidate counts by external sort: sorted runs are written to disk, then merged one key range at a time."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hogwild_w2v.corpus.corpus_store import Corpus, append_bytes
from hogwild_w2v.corpus.phrases.candidates import CandidateScanner
from hogwild_w2v.system.thread_pool import map_with_prefetch

BLOCKS_PER_RUN = 8
_ENTRY_DTYPE = np.dtype([("key", "u8"), ("count", "u4")])


@dataclass(frozen=True)
class CandidateCounts:
    """Words and candidates with the same joined spelling share one count."""

    keys: np.ndarray  # sorted; only keys with a count of at least `min_count`
    counts: np.ndarray  # by key
    word_counts: np.ndarray  # indexed by token id
    distinct_count: int  # words and candidates, including those below `min_count`


def count_candidates(
    corpus: Corpus, scanner: CandidateScanner, min_count: int, directory: Path, thread_count: int
) -> CandidateCounts:
    """Count the phrase candidates of a corpus.

    Args:
        corpus: The encoded corpus.
        scanner: The candidate scanner of `corpus`.
        min_count: The minimum count of a returned key.
        directory: The location of the temporary file.
        thread_count: The number of sorting and merging threads.

    Returns:
        The counts of the frequent candidates and of all words.
    """
    runs = [
        scanner.block_ranges[start : start + BLOCKS_PER_RUN]
        for start in range(0, len(scanner.block_ranges), BLOCKS_PER_RUN)
    ]
    # The keys are hashes, so equal ranges contain about equally many.
    bounds = np.arange(len(runs), dtype=np.uint64) * np.uint64((2**64 - 1) // len(runs))

    def find_range_offsets(keys: np.ndarray) -> np.ndarray:
        return np.append(np.searchsorted(keys, bounds), len(keys))

    def sort_run(blocks: list[tuple[int, int]]) -> tuple[np.ndarray, np.ndarray]:
        keys, counts = np.unique(
            np.concatenate([scanner.scan_block(block).keys for block in blocks]), return_counts=True
        )
        entries = np.empty(len(keys), _ENTRY_DTYPE)
        entries["key"], entries["count"] = keys, counts
        return entries, find_range_offsets(keys)

    path, offsets, entry_count = directory / "candidates", np.empty((len(runs), len(runs) + 1), np.int64), 0
    for run, (entries, run_offsets) in enumerate(map_with_prefetch(sort_run, runs, thread_count)):
        append_bytes(path, entries.view(np.uint8).data)
        offsets[run], entry_count = run_offsets + entry_count, entry_count + len(entries)

    word_ids = np.flatnonzero(scanner.is_word)
    word_ids = word_ids[np.argsort(scanner.word_keys[word_ids])]
    word_offsets, word_counts = find_range_offsets(scanner.word_keys[word_ids]), corpus.counts.astype(np.float64)

    def merge_range(range_index: int) -> tuple[np.ndarray, np.ndarray, int]:
        chunks = []
        with path.open("rb") as file:
            for start, stop in offsets[:, range_index : range_index + 2].tolist():
                file.seek(start * _ENTRY_DTYPE.itemsize)
                chunks.append(file.read((stop - start) * _ENTRY_DTYPE.itemsize))
        entries, range_words = (
            np.frombuffer(b"".join(chunks), _ENTRY_DTYPE),
            word_ids[word_offsets[range_index] : word_offsets[range_index + 1]],
        )
        # Sorting keys alone is far faster than sorting them with their counts, most of which are 1.
        keys, counts = np.unique(np.concatenate([entries["key"], scanner.word_keys[range_words]]), return_counts=True)
        repeated = entries.take(np.flatnonzero(entries["count"] > 1))
        np.add.at(counts, np.searchsorted(keys, repeated["key"]), repeated["count"].astype(np.int64) - 1)
        counts[indices := np.searchsorted(keys, scanner.word_keys[range_words])] += corpus.counts[range_words] - 1
        word_counts[range_words] = counts[indices]
        frequent = np.flatnonzero(counts >= min_count)
        return keys[frequent], counts[frequent], len(keys)

    keys, counts, distinct_counts = zip(*map_with_prefetch(merge_range, range(len(runs)), thread_count), strict=True)
    path.unlink()
    return CandidateCounts(np.concatenate(keys), np.concatenate(counts), word_counts, sum(distinct_counts))
