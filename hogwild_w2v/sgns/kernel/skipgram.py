"""Input stages for skip-gram: the input is the center word's row, and the targets are its context words."""

from hogwild_w2v.sgns.kernel.arguments import StepArguments
from hogwild_w2v.sgns.kernel.numba_adapter import stage
from hogwild_w2v.sgns.kernel.products import gather_rows
from hogwild_w2v.sgns.kernel.rows import enqueue_rows, set_slot_rates
from hogwild_w2v.sgns.kernel.simd import Pointer, Scalar, Vector, advance, load, select_where_equal
from hogwild_w2v.sgns.plan import TILE


@stage
def compute_hidden(args: StepArguments, start: int, center_count: int) -> None:
    """Load H for `center_count` centers from token `start`: write `slot_rows`, `slot_offsets` and `operands`."""
    for center in range(center_count):
        args.slot_rows[center] = args.words[start + center]
    gather_rows(args, 0, center_count)


@stage
def enqueue_step_rows(args: StepArguments, start: int) -> None:
    """Append to `prefetch_queue` the W_in rows of the step that begins at token `start`."""
    enqueue_rows(args, 0, advance(args.words, start), args.step_size)


@stage
def compute_target_weights(args: StepArguments, line_ids: Pointer, position: int, tile: int) -> Vector:
    """Return the weight of the target at `position` for each center of `tile`. Reads `pair_weights`."""
    return select_where_equal(
        advance(line_ids, tile), line_ids[position], load(advance(args.pair_weights, tile - position), TILE)
    )


@stage
def set_input_rates(args: StepArguments, center_count: int, rate: float, unit: Scalar) -> None:
    """Write the centers' `slot_rates`: `rate`, limited for each row, times `unit`."""
    set_slot_rates(args, 0, center_count, rate, unit)


@stage
def backpropagate(args: StepArguments, line_ids: Pointer, center_count: int, rate: float) -> None:
    """Do nothing: the centers' slots are the rows of W_in, which are already updated."""
