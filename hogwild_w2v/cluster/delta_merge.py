"""Quantized weight deltas of one round, and their merge into one update for all machines."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from hogwild_w2v.sgns.damping import compute_damping_factors

_FLOATS_PER_BLOCK = 1 << 17


class QuantizedDelta(NamedTuple):
    """The changed rows of one block, at one byte per value. The rounding error is far below the training noise."""

    rows: np.ndarray  # int32, within the block
    scales: np.ndarray  # float32 [rows, 1]
    values: np.ndarray  # int8 [rows, dim]

    @classmethod
    def from_block(cls, block: np.ndarray, dim: int) -> QuantizedDelta:
        """Return the quantized non-zero rows of the float32 `block`, without the padding after column `dim`."""
        # Non-negative floats sort like their bit patterns, and this is three times as fast as `max(axis=1)`.
        max_magnitudes = np.maximum.reduceat(
            np.abs(block).view(np.int32).ravel(), np.arange(0, block.size, block.shape[1])
        )
        scales = max_magnitudes.view(np.float32)[:, None] / np.float32(127)
        rows = np.flatnonzero(~(scales < 1e-30)).astype(np.int32)  # Keep NaN rows, to expose divergence.
        block, scales = block.take(rows, axis=0), scales[rows]
        block *= 1 / scales
        return cls(rows, scales, np.rint(block, out=block)[:, :dim].astype(np.int8))

    def add_to(self, block: np.ndarray) -> np.ndarray:
        """Add this delta to `block` in place, and return the dequantized rows."""
        values = self.values.astype(np.float32)
        values *= self.scales
        block[self.rows, : values.shape[1]] += values
        return values


class ModelReplica:
    """One machine's copy of the weights. Blocks of rows are assigned round-robin to owners, which merge them.

    Args:
        weights: The matrix that the local workers train.
        dim: The number of columns, without padding.
        machine_count: The number of owners.
        thread_count: The number of threads that process blocks.
    """

    def __init__(self, weights: np.ndarray, dim: int, machine_count: int, thread_count: int) -> None:
        self.weights, self.dim, self.thread_count = weights, dim, thread_count
        self.synced_weights = weights.copy()  # As of the last merge; identical on all machines.
        self.block_rows = max(1, _FLOATS_PER_BLOCK // weights.shape[1])
        blocks = [slice(start, start + self.block_rows) for start in range(0, len(weights), self.block_rows)]
        self.blocks_by_owner = [blocks[owner::machine_count] for owner in range(machine_count)]

    def compute_deltas(self, owner: int) -> list[QuantizedDelta]:
        """Return the local change since the last merge, for each block of machine `owner`."""

        def compute_block_delta(block: slice) -> QuantizedDelta:
            return QuantizedDelta.from_block(self.weights[block] - self.synced_weights[block], self.dim)

        return self._map_in_threads(compute_block_delta, self.blocks_by_owner[owner])

    def merge_deltas(self, deltas_by_machine: Sequence[list[QuantizedDelta]]) -> list[QuantizedDelta]:
        """Return the damped sum of `deltas_by_machine`, for each block that this machine owns."""

        def merge_block(*block_deltas: QuantizedDelta) -> QuantizedDelta:
            row_count = 1 + max(int(delta.rows.max(initial=0)) for delta in block_deltas)
            sums, squared_norms = np.zeros((row_count, self.dim), np.float32), np.zeros(row_count, np.float32)
            for delta in block_deltas:
                dequantized = delta.add_to(sums)
                squared_norms[delta.rows] += np.einsum("rd,rd->r", dequantized, dequantized)
            sums *= compute_damping_factors(sums, squared_norms)[:, None]
            return QuantizedDelta.from_block(sums, self.dim)

        return self._map_in_threads(merge_block, *deltas_by_machine)

    def apply_deltas(self, deltas_by_owner: Sequence[list[QuantizedDelta]]) -> None:
        """Replace the local changes with the merged `deltas_by_owner`."""

        def apply_block_delta(block: slice, delta: QuantizedDelta) -> None:
            delta.add_to(self.synced_weights[block])
            self.weights[block] = self.synced_weights[block]

        for blocks, merged in zip(self.blocks_by_owner, deltas_by_owner, strict=True):
            self._map_in_threads(apply_block_delta, blocks, merged)

    def _map_in_threads(self, function: Callable[..., Any], *arguments: Iterable[Any]) -> list[Any]:
        with ThreadPoolExecutor(self.thread_count) as executor:
            return list(executor.map(function, *arguments))
