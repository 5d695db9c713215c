"""Input stages for CBOW: the input is the mean of the context rows, and the target is the center word.

Context words have separate slots, whose factors are the mask A: 1 where a word is in a center's window. The centers'
slots point to scratch rows: first H = A.T @ V / counts, then the gradient of H.
"""

import numpy as np

from hogwild_w2v.sgns.kernel import products
from hogwild_w2v.sgns.kernel.arguments import StepArguments
from hogwild_w2v.sgns.kernel.numba_adapter import stage
from hogwild_w2v.sgns.kernel.operands import VECTOR_SCALE
from hogwild_w2v.sgns.kernel.products import find_pair_span, find_step_span
from hogwild_w2v.sgns.kernel.rows import enqueue_rows, set_slot_rates
from hogwild_w2v.sgns.kernel.simd import Pointer, Scalar, Vector, advance, load, select_where_equal, store, zeros
from hogwild_w2v.sgns.model import CACHE_LINE_FLOATS
from hogwild_w2v.sgns.plan import TILE

GRADIENT_SCALE = 4  # The gradient of H is smaller than a vector, so it is quantized more finely.


@stage
def _find_context_slots(
    args: StepArguments, line_ids: Pointer, center_count: int, first: int, last: int
) -> tuple[int, int, int]:
    """Return (slot - position, start slot, stop slot) for the contexts of centers `first` to `last`.

    The slot range is aligned outward to multiples of four.
    """
    shift = args.first_context_slot - find_pair_span(line_ids, 0, center_count - 1, args.max_pair_distance)[0]
    range_start, range_stop = find_pair_span(line_ids, first, last, args.max_pair_distance)
    return shift, range_start + shift & -4, range_stop + shift + 3 & -4


@stage
def _get_hidden_offset(args: StepArguments, center: int) -> int:
    return args.hidden_offset + 2 * center * args.stride


@stage
def get_hidden_row(args: StepArguments, center: int) -> Pointer:
    """Return a pointer to the row of H for `center`."""
    return advance(args.weights, _get_hidden_offset(args, center))


@stage
def get_hidden_gradient_row(args: StepArguments, center: int) -> Pointer:
    """Return a pointer to the gradient of the row of H for `center`."""
    return advance(get_hidden_row(args, center), args.stride)


@stage
def compute_hidden(args: StepArguments, start: int, center_count: int) -> None:
    """Compute H for `center_count` centers, beginning at the plan's token `start`.

    Reads `words`, `line_ids`, `windows` and `weights`. Writes the hidden buffer, `has_context`, and the rows, offsets,
    rates, factors and operands of the center and context slots.
    """
    line_ids = advance(args.line_ids, start)
    shift, _, slot_stop = _find_context_slots(args, line_ids, center_count, 0, center_count - 1)
    for slot in range(args.first_context_slot, slot_stop):
        args.slot_rows[slot] = args.words[start + slot - shift]
    products.gather_rows(args, args.first_context_slot, slot_stop)

    for center in range(center_count):
        args.slot_offsets[center] = _get_hidden_offset(args, center)
    for column in range(0, 2 * center_count * args.stride, CACHE_LINE_FLOATS):
        store(advance(args.weights, args.hidden_offset + column), zeros(CACHE_LINE_FLOATS))
    for tile in range(0, center_count, TILE):
        _, range_start, range_stop = _find_context_slots(args, line_ids, center_count, tile, tile + TILE - 1)
        counts, windows = zeros(TILE), load(advance(args.windows, start + tile), TILE)
        for slot in range(range_start, range_stop):
            offset = tile + shift - slot
            in_window = max(windows + 1.0 - load(advance(args.distances, offset), TILE), 0.0)
            in_window = min(
                in_window,
                select_where_equal(
                    advance(line_ids, tile), line_ids[slot - shift], load(advance(args.pair_weights, offset), TILE)
                ),
            )
            store(products.get_factors(args, slot, tile), in_window)
            counts = counts + in_window
        store(advance(args.has_context, tile), min(counts, 1.0))
        store(advance(args.slot_rates, tile), (1 / VECTOR_SCALE) / max(counts, 1.0))
        products.quantize_factors(args, tile, range_start, range_stop, np.float32(1))
    for center in range(0, center_count, 4):
        range_start, range_stop = find_pair_span(line_ids, center, center + 3, args.max_pair_distance)
        products.add_to_centers(args, center, range_start + shift, range_stop + shift, 0, 0)
    products.quantize_rows(args, 0, center_count)


@stage
def enqueue_step_rows(args: StepArguments, start: int) -> None:
    """Append to `prefetch_queue` the W_in rows of the step that begins at token `start`."""
    first, stop = find_step_span(args, start, args.step_size, args.max_pair_distance)
    enqueue_rows(args, 0, advance(args.words, start + first), stop - first)


@stage
def compute_target_weights(args: StepArguments, line_ids: Pointer, position: int, tile: int) -> Vector:
    """Return the weight of the target at `position` for each center of `tile`. Reads `has_context`."""
    return select_where_equal(args.lane_indices, position - tile, load(advance(args.has_context, tile), TILE))


@stage
def set_input_rates(args: StepArguments, center_count: int, rate: float, unit: Scalar) -> None:
    """Point the centers' `slot_offsets` at the gradient of H, and set their `slot_rates` from `unit`."""
    for center in range(center_count):
        args.slot_offsets[center] += args.stride
    for tile in range(0, center_count, TILE):
        store(advance(args.slot_rates, tile), zeros(TILE) + unit * GRADIENT_SCALE)


@stage
def backpropagate(args: StepArguments, line_ids: Pointer, center_count: int, rate: float) -> None:
    """Add rate * A @ (gradient of H) to the context rows of `weights`.

    Reads the mask in `factors`. Writes the centers' `operands`, and the contexts' `gradient_norms` and `slot_rates`.
    """
    shift, _, slot_stop = _find_context_slots(args, line_ids, center_count, 0, center_count - 1)
    products.quantize_rows(args, 0, center_count)
    products.clear_gradient_norms(args, args.first_context_slot, slot_stop)
    for tile in range(0, center_count, TILE):
        _, range_start, range_stop = _find_context_slots(args, line_ids, center_count, tile, tile + TILE - 1)
        products.add_gradient_norms(args, tile, range_start, range_stop, load(advance(args.gradient_norms, tile), TILE))
    set_slot_rates(args, args.first_context_slot, slot_stop, rate, np.float32(1 / VECTOR_SCALE / GRADIENT_SCALE))
    for slot in range(args.first_context_slot, slot_stop, 4):
        range_start, range_stop = find_pair_span(line_ids, slot - shift, slot - shift + 3, args.max_pair_distance)
        products.add_to_slots(args, slot, max(range_start, 0), min(range_stop, center_count))
