"""Output stages for negative sampling: the negative samples are shared, and each target has one slot."""

from hogwild_w2v.sgns.kernel.arguments import StepArguments
from hogwild_w2v.sgns.kernel.numba_adapter import stage
from hogwild_w2v.sgns.kernel.products import find_step_span
from hogwild_w2v.sgns.kernel.rows import enqueue_rows
from hogwild_w2v.sgns.kernel.simd import Vector, advance
from hogwild_w2v.sgns.plan import TILE


@stage
def assign_output_slots(args: StepArguments, start: int, first: int, stop: int) -> int:
    """Assign the output slots of the step at token `start`, for target positions in [`first`, `stop`).

    Writes `slot_rows`, `target_positions`, `first_target_slots` and, for a tree, `labels`. Returns the stop of the
    output slots.
    """
    negative_samples = advance(args.negative_samples, start // TILE * args.shared_output_count)
    for index in range(args.shared_output_count):
        args.slot_rows[args.step_size + index] = args.first_output_row + negative_samples[index]
    slot = args.step_size + args.shared_output_count
    for position in range(first, stop):
        args.first_target_slots[position], args.target_positions[slot] = slot, position
        args.slot_rows[slot] = args.first_output_row + args.words[start + position]
        slot += 1
    return slot


@stage
def enqueue_step_rows(args: StepArguments, start: int, next_start: int) -> None:
    """Append to `prefetch_queue` the targets and negative samples of the step at token `start`."""
    first, stop = find_step_span(args, start, args.step_size, args.max_target_distance)
    enqueue_rows(args, args.first_output_row, advance(args.words, start + first), stop - first)
    enqueue_rows(
        args,
        args.first_output_row,
        advance(args.negative_samples, start // TILE * args.shared_output_count),
        args.shared_output_count,
    )


@stage
def compute_shared_weights(args: StepArguments, start: int, tile: int, weight_sums: Vector) -> Vector:
    """Return each center's signed weight of one negative sample, from its target `weight_sums`."""
    return weight_sums * (-args.negative_count / args.shared_output_count)


@stage
def compute_shared_gradient(args: StepArguments, index: int, weights: Vector, predicted: Vector) -> Vector:
    """Return G of one negative sample for one tile, from its `weights` and `predicted` probabilities."""
    return weights * predicted
