"""The Numba engine: allocates the kernel's buffers, and calls it with each plan."""

import ctypes
from functools import partial
from typing import Any

import numpy as np

from hogwild_w2v.config.model_kind import ModelKind
from hogwild_w2v.sgns.engine import Engine
from hogwild_w2v.sgns.kernel.arguments import RowSumArguments, StepArguments, get_field_dtypes, pack_struct
from hogwild_w2v.sgns.kernel.kernel_cache import compile_variants, load_kernels
from hogwild_w2v.sgns.kernel.variant import KernelModule, Variant
from hogwild_w2v.sgns.model import Model, allocate_aligned_zeros
from hogwild_w2v.sgns.plan import MAX_KERNEL_TILES, TILE, Plan, Recipe
from hogwild_w2v.sgns.row_sums import RowSumFunction
from hogwild_w2v.sgns.tree import TOP_NODE_COUNT, TreePaths

_KERNEL_SIGNATURE = ctypes.CFUNCTYPE(None, ctypes.c_void_p)
_STEP_MODULES: tuple[KernelModule, KernelModule] = ("step", "gradient")
_PER_SLOT_FIELDS = ("slot_rows", "slot_offsets", "target_positions", "target_factors", "gradient_norms", "slot_rates")
_FACTOR_FIELDS = ("factors", "factors_by_slot", "factors_by_center")
_SPECIALIZED_FIELDS = (
    "dim",
    "stride",
    "max_pair_distance",
    "max_target_distance",
    "step_size",
    "shared_output_count",
    "negative_count",
    "slot_capacity",
    "norm_table_mask",
)


class NumbaEngine(Engine):
    @staticmethod
    def warm_up(kind: ModelKind) -> None:
        compile_variants([Variant(module, part) for part in kind.split_objectives() for module in _STEP_MODULES])

    def __init__(self, model: Model, recipe: Recipe) -> None:
        super().__init__(model, recipe)
        if recipe.step_tiles > MAX_KERNEL_TILES or (recipe.noise_words and recipe.noise_tiles % recipe.step_tiles):
            raise ValueError(
                f"recipe.step_tiles is {recipe.step_tiles}, but must be at most {MAX_KERNEL_TILES} "
                f"and divide recipe.noise_tiles ({recipe.noise_tiles})."
            )
        stride, margin, step_size = model.weights.shape[1], recipe.margin, recipe.step_tiles * TILE
        self.hot_rows = model.weights[self.first_output_row :][: recipe.private_row_count]
        self.private_copy, self.merge_base = allocate_aligned_zeros(2 * recipe.private_row_count * stride).reshape(
            2, -1, stride
        )
        self.hidden = allocate_aligned_zeros(2 * step_size * stride)
        paths = model.tree_paths or TreePaths(np.zeros(0, np.int64), np.zeros(0, np.int32))
        shared_output_count = TOP_NODE_COUNT if recipe.kind.has_tree else recipe.noise_words
        # Each slot range is padded, so that full SIMD vectors can be written at its end.
        first_context_slot = (
            step_size
            + 3 * TILE
            + shared_output_count
            + (step_size + 2 * recipe.max_target_distance) * recipe.max_path_length
            & -TILE
        )
        slot_capacity = first_context_slot + step_size + 3 * TILE + 2 * recipe.reach
        norm_table = allocate_aligned_zeros(1 << (32 * slot_capacity).bit_length())
        slot_buffers: dict[str, Any] = {
            name: np.zeros(slot_capacity, get_field_dtypes(StepArguments)[name]) for name in _PER_SLOT_FIELDS
        }
        slot_buffers |= {name: allocate_aligned_zeros(slot_capacity * step_size) for name in _FACTOR_FIELDS}
        self.arguments = partial(
            StepArguments,
            weights=model.weights,
            max_learning_rates=model.ceilings,
            rate_factors=model.get_rate_factors(),
            first_output_row=self.first_output_row,
            dim=model.dim,
            stride=stride,
            path_starts=paths.starts,
            path_steps=paths.steps,
            pair_weights=recipe.compute_pair_weights(np.arange(-margin, margin + 1))[margin:],
            distances=np.abs(np.arange(-margin, margin + 1, dtype=np.float32))[margin:],
            max_pair_distance=recipe.reach,
            max_target_distance=recipe.max_target_distance,
            step_size=step_size,
            shared_output_count=shared_output_count,
            negative_count=recipe.negatives,
            private_row_count=recipe.private_row_count,
            private_copy_offset=_compute_float_offset(self.hot_rows, self.private_copy),
            **slot_buffers,
            labels=np.ones(slot_capacity, np.float32),
            operands=allocate_aligned_zeros(slot_capacity * stride),
            first_target_slots=np.zeros(2 * margin, np.int32)[margin:],
            slot_capacity=slot_capacity,
            branch_weights=allocate_aligned_zeros(shared_output_count * 2 * TILE),
            packed_inputs=allocate_aligned_zeros(TILE * stride),
            prefetch_queue=np.zeros(slot_capacity, np.int64),
            norm_table=norm_table,
            norm_table_mask=len(norm_table) - 1,
            first_context_slot=first_context_slot,
            hidden_offset=_compute_float_offset(model.weights, self.hidden),
            has_context=allocate_aligned_zeros(step_size),
            lane_indices=np.arange(TILE, dtype=np.int32),
        )
        constants = tuple(
            (name, self.arguments.keywords[name]) for name in _SPECIALIZED_FIELDS if recipe.specialize_kernel
        )
        variants = tuple(Variant(module, recipe.kind, recipe.needs_float32) for module in _STEP_MODULES)
        self.step_address, self.gradient_address = load_kernels(variants, constants)

    @staticmethod
    def get_row_sum_function() -> RowSumFunction:
        kernel = _KERNEL_SIGNATURE(*load_kernels((Variant("row_sum_kernel"),)))

        def sum_row_segments(matrix: np.ndarray, starts: np.ndarray, members: np.ndarray) -> np.ndarray:
            segment_count, stride = len(starts) - 1, matrix.shape[1]
            sums = allocate_aligned_zeros(segment_count * stride).reshape(segment_count, stride)
            kernel(pack_struct(RowSumArguments(matrix, stride, segment_count, starts, members, sums)))
            return sums

        return sum_row_segments

    def train(self, plan: Plan, tile_rates: np.ndarray, part_index: int = 0, part_count: int = 1) -> None:
        margin = self.recipe.margin
        padded_length = plan.tile_count * TILE + 2 * margin
        actual_lengths = (len(plan.words), len(plan.line_ids), len(tile_rates))
        expected_lengths = (padded_length, padded_length, plan.tile_count)
        if actual_lengths != expected_lengths:
            raise ValueError(
                f"plan.words, plan.line_ids and tile_rates have lengths {actual_lengths}, expected {expected_lengths}."
            )
        first_tiles, step_rates = self.select_steps(plan, tile_rates, part_index, part_count)
        windows = plan.windows
        if windows is None:
            windows = np.full(
                plan.tile_count * TILE * (self.recipe.kind.architecture == "cbow"), self.recipe.reach, np.float32
            )
        arguments = self.arguments(
            gradient_kernel_address=self.gradient_address,
            tile_count=plan.tile_count,
            step_count=len(first_tiles),
            step_starts=np.append(TILE * first_tiles, [0, 0]),
            step_rates=step_rates,
            words=plan.words[margin:],
            line_ids=plan.line_ids[margin:],
            negative_samples=plan.noise,
            windows=windows,
        )
        self.merge_base[:] = self.hot_rows
        self.private_copy[:] = self.merge_base
        _KERNEL_SIGNATURE(self.step_address)(pack_struct(arguments))
        self.hot_rows += self.private_copy - self.merge_base


def _compute_float_offset(start: np.ndarray, end: np.ndarray) -> int:
    return (end.ctypes.data - start.ctypes.data) // 4
