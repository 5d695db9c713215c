"""The kernels' arguments. One declaration defines a struct's layout, its validation and its Numba type."""

import ctypes
from functools import cache
from typing import Annotated, Any, NamedTuple, get_args

import numpy as np

Float32Array = Annotated[np.ndarray, np.float32]
Int32Array = Annotated[np.ndarray, np.int32]
Int64Array = Annotated[np.ndarray, np.int64]


class StepArguments(NamedTuple):
    """The arguments and scratch buffers of a training step. `step` defines slot, position and factor."""

    gradient_kernel_address: int
    # The model
    weights: Float32Array  # [rows, stride]: W_in, then W_out
    max_learning_rates: Float32Array  # [rows]
    rate_factors: Float32Array  # [rows]
    first_output_row: int  # of this objective. For a tree it equals the vocabulary size.
    dim: int
    stride: int  # floats per row
    path_starts: Int64Array  # `TreePaths.starts`; empty without a tree
    path_steps: Int32Array  # `TreePaths.steps`
    # The recipe
    pair_weights: Float32Array  # indexed by signed distance
    distances: Float32Array  # abs(index), for a signed index
    max_pair_distance: int
    max_target_distance: int  # from a center to its targets
    step_size: int  # centers in a full step
    shared_output_count: int  # negative samples, or top nodes of the tree
    negative_count: int
    private_row_count: int  # leading rows of W_out of which this worker has private copies
    private_copy_offset: int  # floats from such a row to its copy. The merge bases follow the copies.
    # The plan
    tile_count: int
    step_count: int
    step_starts: Int64Array  # [step_count + 2]: each step's first center
    step_rates: Float32Array  # [step_count]
    words: Int32Array  # [tile_count * TILE], padded on both sides
    line_ids: Int32Array  # same layout as `words`
    windows: Float32Array  # [tile_count, TILE]: CBOW's window sizes
    negative_samples: Int32Array  # [tile_count, shared_output_count]
    # Scratch buffers indexed by slot
    slot_rows: Int32Array  # row indices in `weights`
    slot_offsets: Int64Array  # floats from `weights` to each slot's vector
    target_positions: Int32Array  # the position of each target slot's token
    labels: Float32Array  # a target slot's label: 1, or the branch at a tree node
    target_factors: Float32Array  # the factors of CBOW's target slots
    gradient_norms: Float32Array  # the L1 norm of each slot's score gradients
    slot_rates: Float32Array
    operands: Float32Array  # [slots, lanes]: quantized copies of the vectors
    factors: Float32Array  # [tiles per step, slots, TILE]: scores, overwritten by their gradients
    factors_by_slot: Float32Array  # [slots, step_size]: quantized for a sum over slots
    factors_by_center: Float32Array  # [slots, step_size]: quantized for a sum over centers
    slot_capacity: int
    # Other scratch buffers
    first_target_slots: Int32Array  # indexed by position, padded on both sides
    branch_weights: Float32Array  # [top nodes, 2, TILE]
    packed_inputs: Float32Array  # [lanes / 4, TILE, 4]
    prefetch_queue: Int64Array  # its length, then the next step's rows: indices, offsets after `start_prefetch`
    norm_table: Float32Array  # hash table that sums `gradient_norms` by row; zero between uses
    norm_table_mask: int  # len(norm_table) - 1
    first_context_slot: int  # CBOW's first slot for context words
    hidden_offset: int  # floats from `weights` to CBOW's [step_size, 2, stride] buffer of H and its gradient
    has_context: Float32Array  # [step_size]: 1 or 0
    lane_indices: Int32Array  # 0 to TILE - 1


class RowSumArguments(NamedTuple):
    """The arguments of `row_sum_kernel`."""

    matrix: Float32Array
    stride: int
    segment_count: int
    starts: Int64Array  # [segment_count + 1]: offsets into `members`
    members: Int32Array  # row indices in `matrix`
    sums: Float32Array  # [segment_count, stride]: the output, initially zero


@cache
def get_field_dtypes(declaration: type) -> dict[str, np.dtype | None]:
    """Map each field of `declaration` to its array dtype, or to None for an integer."""
    return {
        name: None if annotation is int else np.dtype(get_args(annotation)[1])
        for name, annotation in declaration.__annotations__.items()
    }


def pack_struct(arguments: StepArguments | RowSumArguments) -> ctypes.Array[ctypes.c_int64]:
    """Return `arguments` as a C struct with eight bytes per field: the integer, or the array's address.

    Raises:
        TypeError: An array has the wrong dtype or is not contiguous. The kernel itself validates nothing.
    """
    fields: list[Any] = []
    declaration: type = type(arguments)
    for (name, dtype), value in zip(get_field_dtypes(declaration).items(), arguments, strict=True):
        if dtype is not None and not (
            isinstance(value, np.ndarray) and value.dtype == dtype and value.flags.c_contiguous
        ):
            raise TypeError(f"The kernel's argument {name} must be a contiguous array of {dtype}.")
        fields.append(value.ctypes.data if isinstance(value, np.ndarray) else value)
    return (ctypes.c_int64 * len(fields))(*fields)
