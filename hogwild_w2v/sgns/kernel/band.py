"""Target stages for skip-gram. A target pairs with many centers, so its factors form a banded matrix."""

from hogwild_w2v.sgns.kernel import products
from hogwild_w2v.sgns.kernel.arguments import StepArguments
from hogwild_w2v.sgns.kernel.numba_adapter import stage
from hogwild_w2v.sgns.kernel.products import SCORED_CENTERS, find_pair_span, get_factors
from hogwild_w2v.sgns.kernel.sigmoid import compute_predictions
from hogwild_w2v.sgns.kernel.simd import Pointer, Scalar, Vector, advance, compute_abs, store, zeros
from hogwild_w2v.sgns.kernel.skipgram import compute_target_weights
from hogwild_w2v.sgns.plan import TILE


@stage
def gather_rows(args: StepArguments, slot_stop: int) -> None:
    """Read the target slots' `slot_rows`, up to `slot_stop`; write their `slot_offsets` and `operands`."""
    products.gather_rows(args, args.step_size + args.shared_output_count, slot_stop)


@stage
def find_target_slots(args: StepArguments, line_ids: Pointer, first: int, last: int) -> tuple[int, int]:
    """Return the (start, stop) target slots that the products include for centers `first` to `last`."""
    range_start, range_stop = find_pair_span(line_ids, first, last, args.max_target_distance)
    return args.first_target_slots[range_start], args.first_target_slots[range_stop]


@stage
def _find_tile_slots(args: StepArguments, line_ids: Pointer, tile: int) -> tuple[int, int]:
    """Return the target slots of the tile at position `tile`, aligned outward to multiples of four."""
    range_start, range_stop = find_target_slots(args, line_ids, tile, tile + TILE - 1)
    return range_start & -4, range_stop + 3 & -4


@stage
def compute_tile_gradient(args: StepArguments, line_ids: Pointer, tile: int) -> Vector:
    """Score the targets of the tile at position `tile`, and return each center's sum of target weights.

    Reads `operands`, `packed_inputs` and `labels`. Writes `factors` and `gradient_norms`. Blocks without a pair are not
    scored: their values are stale, but have weight 0.
    """
    for center in range(tile, tile + TILE, SCORED_CENTERS):
        range_start, range_stop = find_target_slots(args, line_ids, center, center + SCORED_CENTERS - 1)
        products.compute_scores(args, center, range_start & -4, range_stop)
    weight_sums, norms = zeros(TILE), zeros(TILE)
    range_start, range_stop = _find_tile_slots(args, line_ids, tile)
    for slot in range(range_start, range_stop):
        weights, scores = (
            compute_target_weights(args, line_ids, args.target_positions[slot], tile),
            get_factors(args, slot, tile),
        )
        gradient = weights * (args.labels[slot] - compute_predictions(scores))
        store(scores, gradient)
        weight_sums, norms = weight_sums + weights, norms + compute_abs(gradient)
    store(advance(args.gradient_norms, tile), norms)
    products.add_gradient_norms(args, tile, range_start, range_stop, zeros(TILE) + 1.0)
    return weight_sums


@stage
def quantize_gradient(args: StepArguments, line_ids: Pointer, tile: int, scale: Scalar) -> None:
    """Multiply the targets' `factors` in `tile` by `scale`; write `factors_by_slot` and `factors_by_center`."""
    range_start, range_stop = _find_tile_slots(args, line_ids, tile)
    products.quantize_factors(args, tile, range_start, range_stop, scale)


@stage
def update_targets(args: StepArguments, line_ids: Pointer, center_count: int, slot_stop: int, unit: Scalar) -> None:
    """Add rate * G @ H to the targets' rows of `weights`, for the slots before `slot_stop`.

    Reads `factors_by_center`, `operands` and `slot_rates`, which already include `unit`.
    """
    for slot in range(args.step_size + args.shared_output_count, slot_stop, 4):
        range_start, range_stop = find_pair_span(
            line_ids, args.target_positions[slot], args.target_positions[slot + 3], args.max_target_distance
        )
        products.add_to_slots(args, slot, max(range_start, 0), min(range_stop, center_count))
