"""The training step of `numpy_engine` in SIMD instructions. Every stage takes the same `StepArguments`.

A step has a few tiles. A *position* is a token's index relative to the step's first center, and `line_ids` parameters
point at position 0. A *slot* is an index into the step's list of rows: first the inputs H, then the outputs U that all
centers share, then the targets' outputs in order of position. A *factor* is the coefficient of one slot and one center
in a matrix product, usually an entry of the score gradient G. A `unit` converts a sum of quantized products back to a
real value.

The first half of the step is in `gradient`, a separate kernel, so that a first run compiles on two cores.
"""

import numpy as np
from numba import cfunc, types

from hogwild_w2v.sgns.kernel import products, rows
from hogwild_w2v.sgns.kernel.argument_type import StructType, call_kernel
from hogwild_w2v.sgns.kernel.arguments import StepArguments
from hogwild_w2v.sgns.kernel.model_stages import input_stages, output_stages, target_stages
from hogwild_w2v.sgns.kernel.numba_adapter import stage
from hogwild_w2v.sgns.kernel.operands import FACTOR_RANGE, VECTOR_SCALE
from hogwild_w2v.sgns.kernel.simd import Pointer, Scalar, advance, load, reduce_max, zeros
from hogwild_w2v.sgns.plan import TILE


@stage
def quantize_gradient(args: StepArguments, line_ids: Pointer, center_count: int, slot_stop: int) -> Scalar:
    """Quantize `factors` as finely as the largest of `gradient_norms` allows; return the products' unit.

    Writes `factors_by_slot` and `factors_by_center` for the slots before `slot_stop`.
    """
    norms = zeros(TILE)
    for slot in range(0, slot_stop, TILE):
        norms = max(norms, load(advance(args.gradient_norms, slot), TILE))
    scale = np.float32(FACTOR_RANGE) / max(reduce_max(norms), np.float32(1e-3))
    for tile in range(0, center_count, TILE):
        products.quantize_factors(args, tile, args.step_size, args.step_size + args.shared_output_count, scale)
        target_stages.quantize_gradient(args, line_ids, tile, scale)
    return np.float32(1 / VECTOR_SCALE) / scale


@stage
def update_outputs(args: StepArguments, line_ids: Pointer, center_count: int, slot_stop: int, unit: Scalar) -> None:
    """Add rate * G @ H to the output rows of `weights`. Reads `factors_by_center`, `operands`, `slot_rates`."""
    for slot in range(args.step_size, args.step_size + args.shared_output_count, 4):
        products.add_to_slots(args, slot, 0, center_count)
    target_stages.update_targets(args, line_ids, center_count, slot_stop, unit)


@stage
def update_inputs(args: StepArguments, line_ids: Pointer, center_count: int) -> None:
    """Add rate * G.T @ U to the centers' vectors. Reads `factors_by_slot`, `operands` and `slot_rates`."""
    for center in range(0, center_count, 4):
        range_start, range_stop = target_stages.find_target_slots(args, line_ids, center, center + 3)
        products.add_to_centers(
            args, center, args.step_size, args.step_size + args.shared_output_count, range_start, range_stop
        )


@cfunc(types.void(StructType(StepArguments)), error_model="numpy", no_rewrites=True)
def entry(args: StepArguments) -> None:
    """Train every step of the plan in `args`, updating `weights` in place."""
    for step in range(args.step_count):
        start, next_start = args.step_starts[step], args.step_starts[step + 1]
        line_ids, center_count, rate = (
            advance(args.line_ids, start),
            min(args.step_size, args.tile_count * TILE - start),
            args.step_rates[step],
        )
        input_stages.enqueue_step_rows(args, next_start)
        output_stages.enqueue_step_rows(args, next_start, args.step_starts[step + 2])
        rows.start_prefetch(args)
        slot_stop = call_kernel(args.gradient_kernel_address, args, start, center_count)
        unit = quantize_gradient(args, line_ids, center_count, slot_stop)
        rows.set_slot_rates(args, args.step_size, slot_stop, rate, unit)
        update_outputs(args, line_ids, center_count, slot_stop, unit)
        input_stages.set_input_rates(args, center_count, rate, unit)
        update_inputs(args, line_ids, center_count)
        input_stages.backpropagate(args, line_ids, center_count, rate)
        while args.prefetch_queue[0] > 0:
            rows.prefetch_next_row(args)
        if args.private_row_count:
            for tile in range(args.step_size // TILE):
                rows.merge_private_row(args, step * (args.step_size // TILE) + tile)
