"""The first half of a step: gather and score its rows, and compute the gradient. `step` defines the terms."""

from numba import cfunc, types

from hogwild_w2v.sgns.kernel import products
from hogwild_w2v.sgns.kernel.argument_type import StructType
from hogwild_w2v.sgns.kernel.arguments import StepArguments
from hogwild_w2v.sgns.kernel.model_stages import input_stages, output_stages, target_stages
from hogwild_w2v.sgns.kernel.numba_adapter import stage
from hogwild_w2v.sgns.kernel.products import SCORED_CENTERS, find_step_span, get_factors
from hogwild_w2v.sgns.kernel.sigmoid import compute_predictions
from hogwild_w2v.sgns.kernel.simd import advance, compute_abs, load, store, zeros
from hogwild_w2v.sgns.plan import TILE


@stage
def pad_slots(args: StepArguments, slot_stop: int, stop: int) -> int:
    """Pad the slots from `slot_stop` to a multiple of four, as the products require; return the new stop.

    A padding slot repeats the last of `slot_rows` at position `stop`, whose weights are zero. Also writes
    `first_target_slots[stop]`.
    """
    args.first_target_slots[stop] = slot_stop
    while slot_stop & 3:
        args.slot_rows[slot_stop], args.target_positions[slot_stop] = args.slot_rows[slot_stop - 1], stop
        slot_stop += 1
    return slot_stop


@stage
def compute_tile_gradient(args: StepArguments, start: int, tile: int) -> None:
    """Compute G = weight * (label - sigmoid(U @ H.T)) for `tile` of the step that begins at token `start`.

    Reads `operands`. Writes `packed_inputs`, `factors` and `gradient_norms`.
    """
    products.pack_inputs(args, tile)
    for center in range(tile, tile + TILE, SCORED_CENTERS):
        products.compute_scores(args, center, args.step_size, args.step_size + args.shared_output_count)
    weights = output_stages.compute_shared_weights(
        args, start, tile, target_stages.compute_tile_gradient(args, advance(args.line_ids, start), tile)
    )
    norms = load(advance(args.gradient_norms, tile), TILE)
    for index in range(args.shared_output_count):
        scores = get_factors(args, args.step_size + index, tile)
        gradient = output_stages.compute_shared_gradient(args, index, weights, compute_predictions(scores))
        store(scores, gradient)
        norms = norms + compute_abs(gradient)
    store(advance(args.gradient_norms, tile), norms)
    products.add_gradient_norms(
        args, tile, args.step_size, args.step_size + args.shared_output_count, zeros(TILE) + 1.0
    )


@cfunc(types.int64(StructType(StepArguments), types.int64, types.int64), error_model="numpy", no_rewrites=True)
def entry(args: StepArguments, start: int, center_count: int) -> int:
    """Compute G for `center_count` centers from token `start`. Return the stop of the output slots."""
    first, stop = find_step_span(args, start, center_count, args.max_target_distance)
    input_stages.compute_hidden(args, start, center_count)
    slot_stop = pad_slots(args, output_stages.assign_output_slots(args, start, first, stop), stop)
    products.gather_rows(args, args.step_size, args.step_size + args.shared_output_count)
    target_stages.gather_rows(args, slot_stop)
    products.clear_gradient_norms(args, 0, slot_stop)
    for tile in range(0, center_count, TILE):
        compute_tile_gradient(args, start, tile)
    return slot_stop
