"""The plan of a shard: every random choice in training on it. All engines execute the same plan."""

from dataclasses import dataclass

import numpy as np

from hogwild_w2v.config.model_kind import ModelKind
from hogwild_w2v.corpus.token_stream import TokenStream
from hogwild_w2v.sgns.sampling import SamplingTables
from hogwild_w2v.sgns.shards import Sharding, find_coprime_stride
from hogwild_w2v.sgns.tree import TOP_NODE_COUNT

TILE = 16  # consecutive centers that are trained together
MAX_KERNEL_TILES = 4  # per step of the Numba engine, whose rows should fit in the L1 cache


@dataclass(frozen=True)
class Recipe:
    """The step parameters: window, negative sampling, step size and kernel options."""

    reach: int  # the longest distance at which two tokens pair
    taper: int | None  # the window size for linearly decreasing pair weights; None for equal weights
    negatives: int
    noise_tiles: int = 1  # consecutive tiles that have the same negative samples
    step_tiles: int = 1  # tiles whose updates are computed from the same matrices
    # Cores that write the same row stall each other. So each Numba worker has its own copy of this many of the
    # most used rows of W_out, and merges one row per tile into the shared matrix.
    private_row_count: int = 0
    kind: ModelKind = ModelKind()  # noqa: RUF009 (it is frozen)
    max_path_length: int = 1  # the maximum number of rows of W_out per target
    specialize_kernel: bool = False  # whether the job is long enough to justify a kernel specialized for its sizes
    has_long_vectors: bool = False  # whether the initial vectors exceed the range of 16-bit operands
    tile_negatives: int | None = None  # overrides the default of `noise_words`

    @property
    def max_target_distance(self) -> int:
        """The maximum distance from a center to its targets."""
        return self.reach if self.kind.architecture == "skipgram" else 0

    @property
    def has_random_windows(self) -> bool:
        """Whether window sizes are sampled. Skip-gram's loss is a sum over pairs, so it uses weights instead."""
        return self.taper is not None and self.kind.architecture == "cbow"

    @property
    def needs_float32(self) -> bool:
        """Whether 16-bit operands would overflow, or would round the many small pair weights of a wide window to 0."""
        return self.has_long_vectors or self.reach > 128

    @property
    def noise_words(self) -> int:
        """The negative samples per tile, which determine quality. The kernel requires a multiple of four."""
        if self.kind.objective != "sgns":
            return 0
        # Adjacent CBOW inputs are similar, so their gradients on a shared sample correlate: use more samples.
        sample_count = self.negatives * (3 if self.kind.architecture == "skipgram" else 6)
        return self.tile_negatives or min(max(-(-sample_count // 4) * 4, 16), 64)

    @property
    def max_rows_per_tile(self) -> int:
        """The maximum number of rows of W_in and W_out that one tile uses."""
        target_count = (TILE + 2 * self.max_target_distance) * self.max_path_length
        shared_count = TOP_NODE_COUNT if self.kind.objective == "hierarchical" else self.noise_words
        return TILE + 2 * (self.reach - self.max_target_distance) + shared_count + target_count

    @property
    def margin(self) -> int:
        """Padding on each side of a plan's tokens, so that no engine tests for the ends."""
        return 2 * self.reach + (2 * MAX_KERNEL_TILES + 1) * TILE

    def compute_pair_weights(self, offsets: np.ndarray) -> np.ndarray:
        """Return the float32 weight of a pair at each of the signed `offsets`.

        With `taper` it is (taper + 1 - distance) / taper: the probability that word2vec's random window contains the
        pair.
        """
        distance = np.abs(offsets)
        weights = 1 if self.taper is None or self.has_random_windows else (self.taper + 1 - distance) / self.taper
        return (weights * ((distance > 0) & (distance <= self.reach))).astype(np.float32)


@dataclass(frozen=True)
class Plan:
    """The subsampled tokens, negative samples and window sizes of one shard."""

    words: np.ndarray  # int32 [margin + tiles x TILE + margin]: the kept tokens' rows, padded with row 0
    line_ids: np.ndarray  # int32, the same shape: equal where tokens may pair. Each padding token is alone.
    noise: np.ndarray  # int32 [tiles, noise_words]
    tokens: int  # before subsampling
    kept: int  # tokens after subsampling
    windows: np.ndarray | None = None  # float32 [tiles, TILE]: each center's window size, if windows are random

    @property
    def tile_count(self) -> int:
        return len(self.noise)

    def compute_step_order(self, step_tiles: int) -> np.ndarray:
        """Return the first tile of each step of `step_tiles` tiles, in training order.

        The order is scattered, because consecutive steps on one topic learn less.
        """
        count = -(-self.tile_count // step_tiles)
        return np.arange(count, dtype=np.int64) * find_coprime_stride(count) % count * step_tiles

    @property
    def has_pairs(self) -> bool:
        """Whether any line kept two tokens."""
        return bool((self.line_ids[1:] == self.line_ids[:-1]).any())


@dataclass(frozen=True)
class Planner:
    """Builds the plans for the shards of `stream`."""

    stream: TokenStream
    sharding: Sharding
    tables: SamplingTables
    recipe: Recipe

    def build_plan(self, shard: int) -> Plan:
        """Return the plan for the index `shard`. It depends only on that and the seed, not on the worker."""
        bit_generator = np.random.SFC64([self.sharding.seed, *divmod(shard, self.sharding.shards_per_epoch), 1])
        token_ids, line_starts = self.stream.gather_segments(
            *self.sharding.compute_segment_bounds(shard, self.stream.line_starts)
        )
        positions = self.tables.subsample(token_ids, bit_generator)
        kept, margin = len(positions), self.recipe.margin
        tile_count = -(-kept // TILE)

        words = np.zeros(tile_count * TILE + 2 * margin, np.int32)
        self.tables.token_id_to_row.take(token_ids.take(positions, mode="clip"), out=words[margin:][:kept], mode="clip")
        lengths = np.ones(len(words) - kept + len(line_starts) - 1, np.intp)
        lengths[margin:][: len(line_starts) - 1] = np.diff(np.searchsorted(positions, line_starts))
        line_ids = np.arange(len(lengths), dtype=np.int32).repeat(lengths)
        noise_words, noise_tiles = self.recipe.noise_words, self.recipe.noise_tiles
        group_count = -(-tile_count // noise_tiles)
        noise = self.tables.sample_negatives(group_count * noise_words, bit_generator).reshape(group_count, noise_words)
        windows = None
        if self.recipe.has_random_windows and self.recipe.taper:
            windows = np.floor(
                np.random.Generator(bit_generator).random((tile_count, TILE), np.float32) * self.recipe.taper + 1
            )
        return Plan(words, line_ids, noise.repeat(noise_tiles, axis=0)[:tile_count], len(token_ids), kept, windows)
