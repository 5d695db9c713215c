"""Divides the corpus into shards: short segments from all parts of it, independent of the worker count."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

MAX_SEGMENT_TOKENS = 1024
MAX_SHARD_TOKENS = 262_144  # Planning a shard has a fixed cost, and a longer one would delay a stop.
MIN_SHARDS_PER_EPOCH = 64  # if the corpus is large enough
_MAX_SHARD_SCALE = 16  # for machines that split each shard; bounded, as one machine may resume the run
_INVERSE_GOLDEN_RATIO = (math.sqrt(5) - 1) / 2


@dataclass(frozen=True)
class Sharding:
    """The shard layout of a corpus. Its field names are stored in checkpoints."""

    tokens: int
    segment_tokens: int
    segments_per_shard: int
    cut_spacing: int  # between the cuts inside a long line, each of which loses the pairs across it
    seed: int

    @classmethod
    def from_corpus_size(
        cls,
        tokens: int,
        line_count: int,
        reach: int,
        cost: float,
        seed: int,
        min_shard_count: int = 0,
        machine_count: int = 1,
    ) -> Sharding:
        """Choose the segment and shard sizes.

        Args:
            tokens: The corpus's token count.
            line_count: Its line count.
            reach: The maximum pair distance.
            cost: The arithmetic per token, relative to the default settings. A higher cost gives shorter shards.
            seed: The run's random seed.
            min_shard_count: The minimum shards per epoch, if the corpus is large enough.
            machine_count: The number of machines that split each shard.

        Returns:
            The layout.
        """
        segment = min(MAX_SEGMENT_TOKENS, max(tokens // 4096, tokens // line_count, 16))
        max_shard_tokens = int(MAX_SHARD_TOKENS * min(1, 5 / cost)) * min(machine_count, _MAX_SHARD_SCALE)
        shard = max(MAX_SEGMENT_TOKENS, min(tokens // max(MIN_SHARDS_PER_EPOCH, min_shard_count), max_shard_tokens))
        return cls(tokens, segment, shard // segment, max(MAX_SEGMENT_TOKENS, 32 * reach), seed)

    @property
    def segment_count(self) -> int:
        return -(-self.tokens // self.segment_tokens)

    @property
    def shards_per_epoch(self) -> int:
        return -(-self.segment_count // self.segments_per_shard)

    def compute_segment_bounds(self, shard: int, line_starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the (starts, stops) of the non-empty segments of `shard`, given the corpus's `line_starts`.

        Shard indices continue across epochs.
        """
        starts, stops = self.compute_cut_positions(shard, lambda positions: find_line_bounds(line_starts, positions))
        return starts[starts < stops], stops[starts < stops]

    def compute_cut_positions(
        self, shard: int, get_line_bounds: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
    ) -> np.ndarray:
        """Return [2, segments]: the starts and stops of all segments of `shard`, including empty ones.

        `get_line_bounds` maps token positions to the starts and stops of their lines.
        """
        epoch, index = divmod(shard, self.shards_per_epoch)
        rotation, phase = map(int, np.random.SeedSequence([self.seed, epoch]).generate_state(2))
        # A stride replaces a permutation, which every worker would have to store.
        stride = find_coprime_stride(self.segment_count)
        first = index * self.segments_per_shard
        visits = np.arange(first, min(first + self.segments_per_shard, self.segment_count), dtype=np.int64)
        segments = (visits * stride + rotation) % self.segment_count
        positions = np.array([segments, segments + 1]) * self.segment_tokens
        return self._find_cuts(positions, *get_line_bounds(np.minimum(positions, self.tokens - 1)), phase)

    def _find_cuts(self, positions: np.ndarray, start: np.ndarray, stop: np.ndarray, phase: int) -> np.ndarray:
        """The last cut at or before each position: a line's start, or a point well inside a long line."""
        spacing, clearance = self.cut_spacing, self.cut_spacing // 4
        first = start + clearance + phase % spacing  # It changes each epoch, so no pair is always lost.
        inner_cuts = first + (np.minimum(positions, stop - clearance) - first) // spacing * spacing
        cuts = np.where((inner_cuts >= first) & (stop - start > 2 * spacing), inner_cuts, start)
        return np.where(positions >= self.tokens, self.tokens, cuts)


def find_coprime_stride(count: int) -> int:
    """Return a stride coprime to `count`, near `count` / golden ratio, so that its multiples spread evenly."""
    stride = round(count * _INVERSE_GOLDEN_RATIO)
    while math.gcd(stride, count) != 1:
        stride += 1
    return stride


def find_line_bounds(line_starts: np.ndarray, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the (starts, stops) of the lines that contain `positions`, given `line_starts`."""
    line = np.searchsorted(line_starts, positions, "right") - 1
    return line_starts[line], line_starts[line + 1]
