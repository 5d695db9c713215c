"""Combining the machines' partitions into the corpus that a single machine would have read.

Shards are defined on the whole corpus, and each machine trains on its part of every shard. A checkpoint is therefore
independent of the number of machines.
"""

from collections.abc import Iterable
from dataclasses import astuple, dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from hogwild_w2v.cluster.partition_reader import PartitionReader
from hogwild_w2v.config.limits import MAX_DISTINCT_TOKENS
from hogwild_w2v.corpus.corpus_store import Corpus
from hogwild_w2v.errors import InputError
from hogwild_w2v.sgns.shards import Sharding, find_line_bounds

CHUNK_DTYPE = np.dtype(
    [
        ("sort_key", np.int64),
        ("token_count", np.int64),
        ("first_line_length", np.int64),
        ("last_line_length", np.int64),
        ("distinct_count", np.int64),  # The distinct tokens in the partition up to the end of this chunk.
        ("is_continued", np.int64),  # 1 if the last line continues in the corpus's next chunk.
    ]
)


class PartitionSummary(NamedTuple):
    """What a machine reports to the driver about its partition."""

    words: list[Any]
    counts: np.ndarray
    line_count: int
    max_line_length: int
    chunks: np.ndarray  # Of CHUNK_DTYPE.

    @classmethod
    def from_corpus(cls, corpus: Corpus, reader: PartitionReader) -> PartitionSummary:
        """Return the summary of the partition `corpus`, which was written from `reader`."""
        stream = corpus.stream
        edges = np.array([*reader.chunk_offsets, corpus.token_count])
        chunks = np.zeros(len(reader.chunk_sort_keys), CHUNK_DTYPE)
        chunks["sort_key"] = reader.chunk_sort_keys
        chunks["token_count"] = np.diff(edges)
        chunks["is_continued"] = reader.is_line_continued
        non_empty = np.flatnonzero(chunks["token_count"])
        starts, stops, line_starts = edges[non_empty], edges[non_empty + 1], stream.line_starts
        chunks["first_line_length"][non_empty] = line_starts[np.searchsorted(line_starts, starts) + 1] - starts
        chunks["last_line_length"][non_empty] = stops - line_starts[np.searchsorted(line_starts, stops) - 1]
        chunks["distinct_count"][non_empty] = np.maximum.reduceat(stream.token_ids, starts) + 1
        chunks["distinct_count"] = np.maximum.accumulate(chunks["distinct_count"])
        return cls(corpus.words, corpus.counts, corpus.line_count, corpus.max_line_length, chunks)


class GlobalCorpusIndex:
    """The words, counts and line statistics of the whole corpus, computed from the summaries `partitions`."""

    def __init__(self, partitions: list[PartitionSummary]) -> None:
        self.partitions = partitions
        chunks = np.concatenate([partition.chunks for partition in partitions])
        order = np.argsort(chunks["sort_key"])
        stops = np.zeros(len(chunks), np.int64)
        stops[order] = np.cumsum(chunks["token_count"][order])
        starts, self.token_count = stops - chunks["token_count"], int(stops.max())
        # For each machine, the offset of each of its chunks in the whole corpus.
        self.chunk_offsets = np.split(starts, np.cumsum([len(partition.chunks) for partition in partitions])[:-1])
        mid_line_boundaries = np.setdiff1d(stops[chunks["is_continued"] == 1], [0, *stops[chunks["is_continued"] == 0]])
        # The starts of the lines at and next to chunk boundaries. Every other line lies within one chunk.
        self.boundary_line_starts = np.setdiff1d(
            [starts, starts + chunks["first_line_length"], stops - chunks["last_line_length"], stops],
            mid_line_boundaries,
        )
        self.line_count = sum(partition.line_count for partition in partitions) - len(mid_line_boundaries)
        joined_lengths = np.diff(self.boundary_line_starts)[
            np.searchsorted(self.boundary_line_starts, mid_line_boundaries) - 1
        ]
        self.max_line_length = max(
            int(joined_lengths.max(initial=0)), *(partition.max_line_length for partition in partitions)
        )
        self._assign_token_ids(order.tolist())

    def _assign_token_ids(self, order: Iterable[int]) -> None:
        """Assign ids by first appearance, as a single machine does. That order breaks ties between equal counts."""
        new_word_ranges = [
            (partition.words, start, stop)
            for partition in self.partitions
            for start, stop in pairwise([0, *partition.chunks["distinct_count"].tolist()])
        ]
        self.words = list(
            dict.fromkeys(
                word for words, start, stop in map(new_word_ranges.__getitem__, order) for word in words[start:stop]
            )
        )
        if len(self.words) > MAX_DISTINCT_TOKENS:
            raise InputError(f"The corpus exceeds the limit of {MAX_DISTINCT_TOKENS:,} distinct tokens.")
        word_to_id = dict(zip(self.words, range(len(self.words)), strict=True))
        # For each machine, the global id of each local token id.
        self.global_token_ids = [
            np.fromiter(map(word_to_id.get, partition.words), np.int32, len(partition.words))
            for partition in self.partitions
        ]
        self.counts = np.zeros(len(self.words), np.int64)
        for partition, token_ids in zip(self.partitions, self.global_token_ids, strict=True):
            self.counts[token_ids] += partition.counts

    def create_partition_sharding(self, machine_index: int, global_sharding: Sharding) -> PartitionSharding:
        """Return the restriction of `global_sharding` to the partition of machine `machine_index`."""
        sizes = self.partitions[machine_index].chunks["token_count"]
        # Each machine draws different negative samples.
        seed = int(np.random.SeedSequence([global_sharding.seed, machine_index]).generate_state(1)[0])
        local_sharding = replace(global_sharding, tokens=int(sizes.sum()), seed=seed)
        edges = np.append(0, np.cumsum(sizes[sizes > 0]))
        starts = self.chunk_offsets[machine_index][sizes > 0]
        return PartitionSharding(*astuple(local_sharding), global_sharding, starts, edges, self.boundary_line_starts)  # type: ignore[call-arg]


@dataclass(frozen=True)
class PartitionSharding(Sharding):
    """Maps each shard of `global_sharding` to ranges of one machine's token stream."""

    global_sharding: Sharding
    chunk_starts: np.ndarray  # In the whole corpus.
    chunk_edges: np.ndarray  # In the local token stream.
    boundary_line_starts: np.ndarray

    @property
    def shards_per_epoch(self) -> int:
        """The number of shards in the whole corpus."""
        return self.global_sharding.shards_per_epoch

    def compute_segment_bounds(self, shard: int, line_starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the local start and stop offsets of the non-empty segments of `shard`, given local `line_starts`."""
        starts, stops = self._locate_positions(
            self.global_sharding.compute_cut_positions(
                shard, lambda positions: self._find_line_bounds(positions, line_starts)
            )
        )[1]
        return starts[starts < stops], stops[starts < stops]

    def _locate_positions(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return, for each global position, the last chunk that starts at or before it, and its local offset."""
        chunk = np.maximum(np.searchsorted(self.chunk_starts, positions, "right") - 1, 0)
        return chunk, self.chunk_edges[chunk] + np.clip(
            positions - self.chunk_starts[chunk], 0, self.chunk_edges[chunk + 1] - self.chunk_edges[chunk]
        )

    def _find_line_bounds(self, positions: np.ndarray, line_starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the global start and stop of the line at each of `positions`.

        Lines inside other machines' chunks count as one line, which moves no cut into or out of this partition.
        """
        starts, stops = find_line_bounds(self.boundary_line_starts, positions)
        chunk, local_offsets = self._locate_positions(positions)
        is_local = (
            (starts >= self.chunk_starts[chunk])
            & (stops - positions + local_offsets <= self.chunk_edges[chunk + 1])
            & (local_offsets < self.chunk_edges[chunk + 1])
        )
        for bounds, local_bounds in zip(
            (starts, stops), find_line_bounds(line_starts, local_offsets[is_local]), strict=True
        ):
            bounds[is_local] = local_bounds + (positions - local_offsets)[is_local]
        return starts, stops
