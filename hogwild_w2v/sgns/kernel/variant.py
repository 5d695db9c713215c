"""Identifies a kernel. Each variant is compiled separately, so that no model pays for another's branches."""

from dataclasses import dataclass
from typing import Literal

from hogwild_w2v.config.model_kind import ModelKind

KernelModule = Literal["step", "gradient", "row_sum_kernel"]

VECTOR_SCALE = 2048.0  # Without `float32`, a vector's values are rounded to int16 multiples of 1 / VECTOR_SCALE.
MAX_INT16_VALUE = 2**15 / VECTOR_SCALE  # A larger value saturates.
MAX_INT16_SCORE = 2**31 / VECTOR_SCALE**2  # A larger dot product overflows its int32 sum.


@dataclass(frozen=True)
class Variant:
    module: KernelModule  # the module whose `entry` is compiled
    kind: ModelKind = ModelKind()  # noqa: RUF009 (it is frozen)
    float32: bool = False  # Multiply in float32, even if the CPU has faster 16-bit products.


current_variant = Variant("step")  # The compiler sets this before it imports the kernel's stages.
