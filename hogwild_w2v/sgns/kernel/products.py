"""A step's matrix products. Each processes four rows at once, so that every loaded value is used four times."""

from typing import Any

import numpy as np

from hogwild_w2v.sgns.kernel import operands
from hogwild_w2v.sgns.kernel.arguments import StepArguments
from hogwild_w2v.sgns.kernel.numba_adapter import stage
from hogwild_w2v.sgns.kernel.operands import VALUES_PER_LANE
from hogwild_w2v.sgns.kernel.rows import prefetch_next_row, resolve_offsets
from hogwild_w2v.sgns.kernel.simd import (
    LANE_COUNT,
    REGISTER_COUNT,
    Pointer,
    Scalar,
    Vector,
    add_lane_sums,
    advance,
    compute_abs,
    load,
    store,
    zeros,
)
from hogwild_w2v.sgns.plan import TILE

SCORED_CENTERS = 8 if LANE_COUNT == 16 else 4  # enough independent sums to hide the latency of a multiply-add
OPERAND_FLOATS = VALUES_PER_LANE * LANE_COUNT  # the floats that make one register of an operand
_HAS_WIDE_STRIPS = REGISTER_COUNT == 32
STRIP_WIDTH = LANE_COUNT * (4 if _HAS_WIDE_STRIPS else 2)  # the columns of four rows whose sums fit in the registers
_SCORE_SUMS = 16 * SCORED_CENTERS
_SUMS_1, _SUMS_2, _SUMS_3, _SUMS_4 = (4 * min(LANE_COUNT * registers, STRIP_WIDTH) for registers in (1, 2, 3, 4))

type FactorLayout = tuple[Pointer, int | np.int64, int | np.int64]  # first factor, source stride, target stride
type SlotRanges = tuple[int, int, Any, Any]  # two (start, stop) pairs


@stage
def get_operand_stride(args: StepArguments) -> int:
    """Return the number of lanes in a row of `args.operands`."""
    return (args.dim + OPERAND_FLOATS - 1 & -OPERAND_FLOATS) // VALUES_PER_LANE


@stage
def get_factors(args: StepArguments, slot: int, center: int) -> Pointer:
    """Return a pointer to the factor of `slot` and `center` in `args.factors`."""
    return advance(args.factors, (center & -TILE) * args.slot_capacity + slot * TILE + (center & TILE - 1))


@stage
def quantize_rows(args: StepArguments, start: int, stop: int) -> None:
    """Copy the vectors of slots [`start`, `stop`) from `weights` to `operands`, which updates do not change."""
    for slot in range(start, stop):
        source, target = (
            advance(args.weights, args.slot_offsets[slot]),
            advance(args.operands, slot * get_operand_stride(args)),
        )
        remaining = args.dim
        while remaining > OPERAND_FLOATS - LANE_COUNT:
            store(target, operands.to_operand(load(source, OPERAND_FLOATS)))
            source, target, remaining = (
                advance(source, OPERAND_FLOATS),
                advance(target, LANE_COUNT),
                remaining - OPERAND_FLOATS,
            )
        if remaining > 0:
            store(target, operands.to_operand(load(source, LANE_COUNT)))


@stage
def gather_rows(args: StepArguments, start: int, stop: int) -> None:
    """Read `slot_rows` for slots [`start`, `stop`); write their `slot_offsets` and `operands`."""
    resolve_offsets(args, start, stop)
    quantize_rows(args, start, stop)


@stage
def pack_inputs(args: StepArguments, tile: int) -> None:
    """Copy the `operands` of `tile` to `packed_inputs`, a layout that needs few horizontal sums per score."""
    stride = get_operand_stride(args)
    for center in range(0, TILE, 4):
        for lane in range(0, stride, LANE_COUNT):
            operands.store_by_quads(
                advance(args.packed_inputs, lane * TILE + 4 * center),
                advance(args.operands, (tile + center) * stride + lane),
                stride,
            )


@stage
def compute_scores(args: StepArguments, center: int, start: int, stop: int) -> None:
    """Write to `factors` the scores of slots [`start`, `stop`) for `SCORED_CENTERS` centers from `center`.

    Reads `packed_inputs` and `operands`.
    """
    stride, remainder = get_operand_stride(args), args.dim & OPERAND_FLOATS - 1
    lanes = (args.dim - remainder) // VALUES_PER_LANE + min(remainder, LANE_COUNT)  # excluding padding
    packed = advance(args.packed_inputs, 4 * (center & TILE - 1))
    for slot in range(start, stop, 4):
        if LANE_COUNT == 16:  # A strip would prefetch 16 cache lines at once, which stalls the core.
            prefetch_next_row(args)
        sums, rows = zeros(_SCORE_SUMS), advance(args.operands, slot * stride)
        for lane in range(0, lanes, 4):
            sums = operands.add_quad_products(sums, advance(packed, lane * TILE), advance(rows, lane), stride)
        operands.store_quad_sums(get_factors(args, slot, center), sums)


@stage
def clear_gradient_norms(args: StepArguments, start: int, stop: int) -> None:
    """Zero `gradient_norms` for slots [`start`, `stop`), and for at least one tile beyond."""
    for slot in range(start, stop + TILE, TILE):
        store(advance(args.gradient_norms, slot), zeros(TILE))


@stage
def add_gradient_norms(args: StepArguments, tile: int, start: int, stop: int, weights: Vector) -> None:
    """Add sum(abs(factors) * `weights`) over `tile` to `gradient_norms`, for slots [`start`, `stop`)."""
    for slot in range(start, stop, 4):
        row = get_factors(args, slot, tile)
        first, second = compute_abs(load(row, TILE)), compute_abs(load(advance(row, TILE), TILE))
        third, fourth = compute_abs(load(advance(row, 2 * TILE), TILE)), compute_abs(load(advance(row, 3 * TILE), TILE))
        add_lane_sums(
            advance(args.gradient_norms, slot), (first * weights, second * weights, third * weights, fourth * weights)
        )


@stage
def quantize_factors(args: StepArguments, tile: int, start: int, stop: int, scale: Scalar) -> None:
    """Quantize the `factors` of `tile` and slots [`start`, `stop`) with `scale`.

    Writes `factors_by_slot` and `factors_by_center`.
    """
    for slot in range(start, stop, VALUES_PER_LANE):
        offset = slot * (args.step_size // VALUES_PER_LANE)
        by_slots, by_centers = (
            advance(args.factors_by_slot, offset + tile),
            advance(args.factors_by_center, offset + tile // VALUES_PER_LANE),
        )
        operands.store_factors(
            by_slots, by_centers, args.step_size // VALUES_PER_LANE, get_factors(args, slot, tile), scale
        )


@stage
def _add_strip(
    args: StepArguments, sums: Vector, column: int, target: int, factors: FactorLayout, ranges: SlotRanges
) -> None:
    """Do `_add_to_four_rows` for the strip of columns at `column`, accumulating in `sums`."""
    base, queue_length = advance(args.weights, column), args.prefetch_queue[0]
    if queue_length >= 4:
        operands.prefetch_rows(base, advance(args.prefetch_queue, queue_length - 3), sums)
    # Prefetch again: if another core has written these rows, their cache misses would be serial.
    operands.prefetch_rows(base, advance(args.slot_offsets, target + 4), sums)
    first_factor, source_step, target_step = factors
    start, stop, next_start, next_stop = ranges
    stride = get_operand_stride(args)
    while start < stop:
        source, factor = (
            advance(args.operands, start * stride + column // VALUES_PER_LANE),
            advance(first_factor, start // VALUES_PER_LANE * source_step),
        )
        while start < stop:
            sums = operands.add_row_products(sums, source, stride, factor, target_step)
            source, factor, start = (
                advance(source, VALUES_PER_LANE * stride),
                advance(factor, source_step),
                start + VALUES_PER_LANE,
            )
        start, stop, next_stop = next_start, next_stop, 0
    operands.add_to_rows(base, advance(args.slot_offsets, target), advance(args.slot_rates, target), sums)


@stage
def _add_to_four_rows(args: StepArguments, target: int, factors: FactorLayout, ranges: SlotRanges) -> None:
    """Add rate * sum(factor * operand) over the source `ranges` to the vectors of four slots from `target`.

    Also prefetches and removes four rows of `prefetch_queue`, strip by strip.
    """
    for column in range(0, args.dim, STRIP_WIDTH):
        remaining = args.dim - column
        if _HAS_WIDE_STRIPS and remaining > 3 * LANE_COUNT:
            _add_strip(args, zeros(_SUMS_4), column, target, factors, ranges)
        elif _HAS_WIDE_STRIPS and remaining > 2 * LANE_COUNT:
            _add_strip(args, zeros(_SUMS_3), column, target, factors, ranges)
        elif remaining > LANE_COUNT:
            _add_strip(args, zeros(_SUMS_2), column, target, factors, ranges)
        else:
            _add_strip(args, zeros(_SUMS_1), column, target, factors, ranges)
    if args.prefetch_queue[0] >= 4:
        args.prefetch_queue[0] -= 4


@stage
def add_to_centers(args: StepArguments, center: int, start: int, stop: int, next_start: int, next_stop: int) -> None:
    """Add rate * factors.T @ operands to four centers from `center`.

    The sum covers slots [`start`, `stop`) and [`next_start`, `next_stop`).
    """
    factors = advance(args.factors_by_slot, center), args.step_size, np.int64(1)
    _add_to_four_rows(args, center, factors, (start & -VALUES_PER_LANE, stop, next_start & -VALUES_PER_LANE, next_stop))


@stage
def add_to_slots(args: StepArguments, slot: int, range_start: int, range_stop: int) -> None:
    """Add rate * factors @ operands to four slots from `slot`, over centers [`range_start`, `range_stop`)."""
    factors = (
        advance(args.factors_by_center, slot * (args.step_size // VALUES_PER_LANE)),
        np.int64(1),
        args.step_size // VALUES_PER_LANE,
    )
    _add_to_four_rows(args, slot, factors, (range_start & -VALUES_PER_LANE, range_stop, np.int64(0), np.int64(0)))


@stage
def find_pair_span(line_ids: Pointer, first: int, last: int, max_distance: int) -> tuple[int, int]:
    """Return the (start, stop) positions within `max_distance` of `first` to `last`, on the same lines."""
    start, stop = first - max_distance, last + max_distance
    while line_ids[start] != line_ids[first]:
        start += 1
    while line_ids[stop] != line_ids[last]:
        stop -= 1
    return start, stop + 1


@stage
def find_step_span(args: StepArguments, start: int, center_count: int, max_distance: int) -> tuple[int, int]:
    """Return `find_pair_span` for `center_count` centers, beginning at the plan's token `start`."""
    return find_pair_span(advance(args.line_ids, start), 0, center_count - 1, max_distance)
