"""Random walks as an encoded corpus, one walk per line."""

from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count, islice
from typing import Any

import numpy as np

from hogwild_w2v.config.limits import MAX_TOKENS
from hogwild_w2v.config.schema import Config
from hogwild_w2v.corpus.encoders import BlockEncoder, TokenBlock
from hogwild_w2v.errors import InputError
from hogwild_w2v.progress import Progress, ProgressCallback
from hogwild_w2v.readers.graphs import transitions
from hogwild_w2v.readers.graphs.graph import Graph
from hogwild_w2v.system.filesystem import check_disk_space, get_cache_directory

BLOCK_STEPS = 1 << 20
_MIN_BLOCK_WALKERS = 256  # amortizes the NumPy call overhead when walks are very long
_MAX_REJECTION_ROUNDS = 12  # before a stalled walker's step is sampled exactly
_UNVISITED = -1
_STEP_BYTES = 4


class WalkGenerator(BlockEncoder):
    """Generates walks in blocks. A block depends only on the graph, the seed and its index, not on the thread.

    Args:
        graph: The graph to walk on.
        config: Supplies `walks`, `walk_length`, `p`, `q` and `seed`.
        thread_count: The number of blocks generated concurrently.
        progress_callback: Called after each block.
    """

    def __init__(self, graph: Graph, config: Config, thread_count: int, progress_callback: ProgressCallback) -> None:
        step_count, hint = len(graph.nodes) * config.walks * config.walk_length, "Lower --walks or --walk-length."
        if step_count > MAX_TOKENS:
            raise InputError(f"The walks have {step_count:,} steps, above the limit of {MAX_TOKENS:,} steps. {hint}")
        required_bytes = min(step_count, config.tokens or step_count) * _STEP_BYTES // (config.machines or 1)
        with suppress(OSError):  # With a read-only home directory, the walks are stored elsewhere.
            check_disk_space(get_cache_directory("scratch"), required_bytes, "storing the walks", hint)
        self._graph, self._config = graph, config
        self._sampler = None if config.p == config.q == 1 else transitions.Node2VecSampler(graph, config.p, config.q)
        self.blocks = self._generate_blocks(thread_count, progress_callback)

    def get_words(self) -> list[Any]:
        """Return the node names, indexed by token id."""
        return self._graph.nodes

    def _create_rng(self, stream_index: int) -> np.random.Generator:
        return np.random.Generator(np.random.SFC64([self._config.seed, stream_index]))

    def _iter_start_nodes(self) -> Iterator[np.ndarray]:
        """Yield the start nodes of each block. Every round of walks permutes the nodes anew."""
        nodes, round_count, rng = np.arange(len(self._graph.nodes)), self._config.walks, self._create_rng(0)
        walker_count = max(BLOCK_STEPS // self._config.walk_length, _MIN_BLOCK_WALKERS)
        rounds_per_batch = max(walker_count // len(nodes), 1)
        for first_round in range(0, round_count, rounds_per_batch):
            starts = rng.permuted(np.tile(nodes, (min(rounds_per_batch, round_count - first_round), 1)), axis=1).ravel()
            yield from np.array_split(starts, -(-len(starts) // walker_count))

    def _generate_blocks(self, thread_count: int, progress_callback: ProgressCallback) -> Generator[TokenBlock]:
        completed_count, walk_count = 0, len(self._graph.nodes) * self._config.walks
        walk_bytes = self._config.walk_length * _STEP_BYTES
        with ThreadPoolExecutor(thread_count) as pool:
            futures = (
                pool.submit(self._generate_block, starts, self._create_rng(index))
                for index, starts in enumerate(self._iter_start_nodes(), 1)
            )
            pending = deque(islice(futures, thread_count))
            while pending:
                pending.extend(islice(futures, 1))
                block = pending.popleft().result()
                completed_count += len(block.line_ends)
                progress_callback(Progress("reading", completed_count * walk_bytes, walk_count * walk_bytes))
                yield block

    def _generate_block(self, starts: np.ndarray, rng: np.random.Generator) -> TokenBlock:
        """Generate a walk from each of `starts`. Walkers advance independently, so a rejection delays only one."""
        graph, sampler, length = self._graph, self._sampler, self._config.walk_length
        walks = np.full(len(starts) * length, _UNVISITED, np.int32)
        walks[::length] = starts
        positions = np.flatnonzero(graph.degrees[starts]) * length
        last_positions, checked_positions = positions + length - 1, positions
        for iteration in count():
            current = walks.take(positions)
            is_active = positions < last_positions
            if graph.has_sinks:
                is_active &= graph.degrees.take(current) > 0
            if not is_active.all():
                positions, last_positions, checked_positions, current = (
                    positions[is_active],
                    last_positions[is_active],
                    checked_positions[is_active],
                    current[is_active],
                )
            if not len(positions):
                break
            if not (sampler and iteration):
                positions = positions + 1
                walks[positions] = transitions.sample_neighbors(graph, current, rng)
                continue
            previous = walks.take(positions - 1)
            nodes, accepted = sampler.propose_steps(previous, current, rng)
            if iteration % _MAX_REJECTION_ROUNDS == 0:
                if (stalled := np.flatnonzero((positions == checked_positions) & ~accepted)).size:
                    nodes[stalled] = sampler.sample_exact_steps(previous[stalled], current[stalled], rng)
                    accepted[stalled] = True
                checked_positions = positions + accepted
            walks[positions + 1] = nodes  # The next iteration overwrites a rejected node.
            positions = positions + accepted
        visited = walks != _UNVISITED
        return TokenBlock(walks[visited], np.cumsum(visited.reshape(-1, length).sum(axis=1)))
