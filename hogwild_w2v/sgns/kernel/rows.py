"""Stages for the rows that a step uses: addressing, prefetching, private copies and rate limits."""

import numpy as np

from hogwild_w2v.sgns import rates
from hogwild_w2v.sgns.kernel.arguments import RowSumArguments, StepArguments
from hogwild_w2v.sgns.kernel.numba_adapter import stage
from hogwild_w2v.sgns.kernel.simd import (
    LANE_COUNT,
    Pointer,
    Scalar,
    advance,
    load,
    prefetch_to_read,
    prefetch_to_write,
    store,
)
from hogwild_w2v.sgns.model import CACHE_LINE_FLOATS
from hogwild_w2v.sgns.plan import TILE

compute_rate_limit = stage(rates.compute_rate_limit)


@stage
def get_row_offset(args: StepArguments, row: int) -> int | np.integer:
    """Return the offset in floats from `weights` to `row`, or to its private copy if it has one."""
    return row * args.stride + args.private_copy_offset * (
        np.uint64(row - args.first_output_row) < np.uint64(args.private_row_count)
    )


@stage
def resolve_offsets(args: StepArguments, start: int, stop: int) -> None:
    """Write `slot_offsets` from `slot_rows` for slots [`start`, `stop`)."""
    for slot in range(start, stop):
        args.slot_offsets[slot] = get_row_offset(args, args.slot_rows[slot])


@stage
def merge_private_row(args: StepArguments, tile: int) -> None:
    """Merge private row `tile % private_row_count`: add its delta to `weights`, then refresh the copy."""
    shared = advance(args.weights, (args.first_output_row + tile % args.private_row_count) * args.stride)
    private = advance(shared, args.private_copy_offset)
    merged = advance(private, args.private_row_count * args.stride)
    for column in range(0, args.stride, LANE_COUNT):
        row = load(advance(shared, column), LANE_COUNT) + (
            load(advance(private, column), LANE_COUNT) - load(advance(merged, column), LANE_COUNT)
        )
        store(advance(shared, column), row)
        store(advance(private, column), row)
        store(advance(merged, column), row)
        prefetch_to_write(advance(shared, column + args.step_size // TILE * args.stride))  # for the next step


@stage
def start_prefetch(args: StepArguments) -> None:
    """Prefetch the first cache line of each row in `prefetch_queue`, and replace its index by its offset.

    The first access to a row waits for a page table walk. Issued together, the walks overlap.
    """
    for index in range(1, args.prefetch_queue[0] + 1):
        row = args.prefetch_queue[index]
        args.prefetch_queue[index] = offset = get_row_offset(args, row)
        prefetch_to_write(advance(args.weights, offset))
        prefetch_to_read(advance(args.max_learning_rates, row))
        prefetch_to_read(advance(args.rate_factors, row))


@stage
def prefetch_next_row(args: StepArguments) -> None:
    """Pop a row from `prefetch_queue` and prefetch its other cache lines. The products hide the latency."""
    queue_length = args.prefetch_queue[0]
    if queue_length > 0:
        args.prefetch_queue[0] = queue_length - 1
        row, line = advance(args.weights, args.prefetch_queue[queue_length]), CACHE_LINE_FLOATS
        while line < args.stride:
            prefetch_to_write(advance(row, line))
            line += CACHE_LINE_FLOATS


@stage
def enqueue_rows(args: StepArguments, first_row: int, words: Pointer, count: int) -> None:
    """Append `first_row + words[i]` to `prefetch_queue`, for each i below `count`."""
    queue_length = args.prefetch_queue[0]
    for index in range(count):
        args.prefetch_queue[queue_length + 1 + index] = first_row + words[index]
    args.prefetch_queue[0] = queue_length + count


@stage
def set_slot_rates(args: StepArguments, start: int, stop: int, rate: float, unit: Scalar) -> None:
    """Write `slot_rates` for slots [`start`, `stop`): `rate` times each row's factor, limited, times `unit`.

    Reads `rate_factors` and `max_learning_rates`, and sums `gradient_norms` by row, in place, through `norm_table`. A
    hash collision only lowers a rate.
    """
    for slot in range(start, stop):
        row = args.slot_rows[slot]
        args.norm_table[row & args.norm_table_mask] += args.gradient_norms[slot]
        row_rate, max_rate = rate * args.rate_factors[row], args.max_learning_rates[row]
        args.slot_rates[slot] = row_rate if row_rate < max_rate else max_rate
    for slot in range(start, stop):
        args.gradient_norms[slot] = args.norm_table[args.slot_rows[slot] & args.norm_table_mask]
    for slot in range(start, stop):
        args.norm_table[args.slot_rows[slot] & args.norm_table_mask] = 0
    for slot in range(start, stop, LANE_COUNT):
        capped = min(
            compute_rate_limit(load(advance(args.gradient_norms, slot), LANE_COUNT)),
            load(advance(args.slot_rates, slot), LANE_COUNT),
        )
        store(advance(args.slot_rates, slot), capped * unit)


@stage
def add_row(args: StepArguments | RowSumArguments, target: Pointer, source: Pointer, factor: float) -> None:
    """Add `factor` times the row at `source` to the row at `target`."""
    for column in range(0, args.stride, CACHE_LINE_FLOATS):
        store(
            advance(target, column),
            load(advance(target, column), CACHE_LINE_FLOATS)
            + load(advance(source, column), CACHE_LINE_FLOATS) * factor,
        )
