"""Target stages for CBOW, with the same interface as `band`. A target pairs with one center only.

The factor matrix would be almost all zeros, so targets are processed row by row, in float32.
"""

import numpy as np

from hogwild_w2v.sgns.kernel.arguments import StepArguments
from hogwild_w2v.sgns.kernel.cbow import GRADIENT_SCALE, get_hidden_gradient_row, get_hidden_row
from hogwild_w2v.sgns.kernel.numba_adapter import stage
from hogwild_w2v.sgns.kernel.rows import add_row, prefetch_next_row, resolve_offsets
from hogwild_w2v.sgns.kernel.sigmoid import compute_sigmoid
from hogwild_w2v.sgns.kernel.simd import LANE_COUNT, Pointer, Scalar, Vector, add_lane_sums, advance, load, store, zeros
from hogwild_w2v.sgns.model import CACHE_LINE_FLOATS
from hogwild_w2v.sgns.plan import TILE


@stage
def gather_rows(args: StepArguments, slot_stop: int) -> None:
    """Read the target slots' `slot_rows`, up to `slot_stop`; write their `slot_offsets`."""
    resolve_offsets(args, args.step_size + args.shared_output_count, slot_stop)


@stage
def find_target_slots(args: StepArguments, line_ids: Pointer, first: int, last: int) -> tuple[int, int]:
    """Return an empty range: no target slot takes part in the matrix products."""
    return 0, 0


@stage
def _multiply_rows(args: StepArguments, slot: int) -> Vector:
    """Return partial sums whose lanes add up to the score of `slot`."""
    u, h, sums = (
        advance(args.weights, args.slot_offsets[slot]),
        get_hidden_row(args, args.target_positions[slot]),
        zeros(CACHE_LINE_FLOATS),
    )
    for column in range(0, args.stride, CACHE_LINE_FLOATS):
        sums = sums + load(advance(u, column), CACHE_LINE_FLOATS) * load(advance(h, column), CACHE_LINE_FLOATS)
    return sums


@stage
def compute_tile_gradient(args: StepArguments, line_ids: Pointer, tile: int) -> Vector:
    """Score the targets of the tile at position `tile`, and return `has_context` for its centers.

    Reads `weights` and `labels`. Writes `target_factors` and `gradient_norms`, and adds G.T @ U to the gradient of H
    while the rows are cached.
    """
    range_start, range_stop = args.first_target_slots[tile], args.first_target_slots[tile + TILE]
    for slot in range(range_start, range_stop, LANE_COUNT):
        store(advance(args.target_factors, slot), zeros(LANE_COUNT))
    for slot in range(range_start, range_stop, 4):
        slot_3 = min(slot + 3, range_stop - 1)  # Slots past the end are scored, but unused.
        slot_1, slot_2 = min(slot + 1, slot_3), min(slot + 2, slot_3)
        partial_sums = (
            _multiply_rows(args, slot),
            _multiply_rows(args, slot_1),
            _multiply_rows(args, slot_2),
            _multiply_rows(args, slot_3),
        )
        add_lane_sums(advance(args.target_factors, slot), partial_sums)
    for slot in range(range_start, range_stop, LANE_COUNT):
        predicted = compute_sigmoid(load(advance(args.target_factors, slot), LANE_COUNT))
        store(advance(args.target_factors, slot), load(advance(args.labels, slot), LANE_COUNT) - predicted)
    for slot in range(range_start, range_stop):
        center = args.target_positions[slot]
        args.target_factors[slot] = gradient = args.target_factors[slot] * args.has_context[center]
        args.gradient_norms[slot] = abs(gradient)
        args.gradient_norms[center] += abs(gradient)
        add_row(
            args,
            get_hidden_gradient_row(args, center),
            advance(args.weights, args.slot_offsets[slot]),
            gradient * np.float32(GRADIENT_SCALE),
        )
        if slot & 1:
            prefetch_next_row(args)
    return load(advance(args.has_context, tile), TILE)


@stage
def quantize_gradient(args: StepArguments, line_ids: Pointer, tile: int, scale: Scalar) -> None:
    """Do nothing: `target_factors` stay float32."""
    pass


@stage
def update_targets(args: StepArguments, line_ids: Pointer, center_count: int, slot_stop: int, unit: Scalar) -> None:
    """Add rate * G * H to the targets' rows of `weights`. Reads `target_factors` and `slot_rates` / `unit`."""
    for slot in range(args.first_target_slots[0], args.first_target_slots[center_count]):
        factor = args.target_factors[slot] * args.slot_rates[slot] / unit
        add_row(
            args,
            advance(args.weights, args.slot_offsets[slot]),
            get_hidden_row(args, args.target_positions[slot]),
            factor,
        )
        if slot & 1:
            prefetch_next_row(args)
