"""Output stages for hierarchical softmax: the top nodes are shared, and the rest of each path has target slots."""

from hogwild_w2v.sgns.kernel import cbow, skipgram, variant
from hogwild_w2v.sgns.kernel.arguments import StepArguments
from hogwild_w2v.sgns.kernel.numba_adapter import stage
from hogwild_w2v.sgns.kernel.products import find_pair_span, find_step_span
from hogwild_w2v.sgns.kernel.simd import Vector, advance, load, prefetch_to_read, store, zeros
from hogwild_w2v.sgns.plan import TILE
from hogwild_w2v.sgns.tree import TOP_NODE_COUNT

_FIRST_COLD_STEP = 2 * 64  # Nodes nearer the root are used often enough to stay cached.
# `model_stages` imports this module, so it cannot supply this stage.
compute_target_weights = (
    cbow if variant.current_variant.kind.architecture == "cbow" else skipgram
).compute_target_weights


@stage
def assign_output_slots(args: StepArguments, start: int, first: int, stop: int) -> int:
    """Assign the output slots of the step at token `start`, for target positions in [`first`, `stop`).

    Writes `slot_rows`, `target_positions`, `first_target_slots` and, for a tree, `labels`. Returns the stop of the
    output slots.
    """
    words, slot = advance(args.words, start), args.step_size + TOP_NODE_COUNT
    for node in range(TOP_NODE_COUNT):  # A small tree's unused slots get weight 0.
        args.slot_rows[args.step_size + node] = args.first_output_row + min(node, args.first_output_row - 2)
    for position in range(first, stop):
        args.first_target_slots[position] = slot
        for index in range(args.path_starts[words[position]], args.path_starts[words[position] + 1]):
            step = args.path_steps[index]
            args.slot_rows[slot], args.target_positions[slot], args.labels[slot] = (
                args.first_output_row + (step >> 1),
                position,
                step & 1,
            )
            slot += step >= 2 * TOP_NODE_COUNT
    return slot


@stage
def enqueue_step_rows(args: StepArguments, start: int, next_start: int) -> None:
    """Append to `prefetch_queue` the uncached nodes of the step at token `start`.

    Also prefetches the `path_steps` of the following step, at token `next_start`.
    """
    words, queue_length = advance(args.words, start), args.prefetch_queue[0]
    first, stop = find_step_span(args, start, args.step_size, args.max_target_distance)
    for position in range(first, stop):
        for index in range(args.path_starts[words[position]], args.path_starts[words[position] + 1]):
            args.prefetch_queue[queue_length + 1] = args.first_output_row + (args.path_steps[index] >> 1)
            queue_length += args.path_steps[index] >= _FIRST_COLD_STEP
        prefetch_to_read(advance(args.path_steps, args.path_starts[args.words[next_start + position]]))
    args.prefetch_queue[0] = queue_length


@stage
def compute_shared_weights(args: StepArguments, start: int, tile: int, weight_sums: Vector) -> Vector:
    """Write to `branch_weights` each center's weight for each branch of the top nodes, for `tile`.

    Reads the paths of the step that begins at token `start`. Returns `weight_sums` unchanged.
    """
    words, line_ids = advance(args.words, start), advance(args.line_ids, start)
    for step in range(2 * TOP_NODE_COUNT):
        store(advance(args.branch_weights, step * TILE), zeros(TILE))
    range_start, range_stop = find_pair_span(line_ids, tile, tile + TILE - 1, args.max_target_distance)
    for position in range(range_start, range_stop):
        weights, path = compute_target_weights(args, line_ids, position, tile), args.path_starts[words[position]]
        target_slot_count = args.first_target_slots[position + 1] - args.first_target_slots[position]
        for index in range(path, args.path_starts[words[position] + 1] - target_slot_count):
            total = advance(args.branch_weights, args.path_steps[index] * TILE)
            store(total, load(total, TILE) + weights)
    return weight_sums


@stage
def compute_shared_gradient(args: StepArguments, index: int, weights: Vector, predicted: Vector) -> Vector:
    """Return G of top node `index` for one tile, from `branch_weights` and the `predicted` probabilities."""
    branches = advance(args.branch_weights, 2 * index * TILE)
    return load(advance(branches, TILE), TILE) * (1.0 - predicted) - load(branches, TILE) * predicted
