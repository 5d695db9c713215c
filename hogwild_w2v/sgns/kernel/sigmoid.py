"""The logistic function on SIMD vectors."""

from typing import Any

from hogwild_w2v.sgns.kernel.numba_adapter import stage
from hogwild_w2v.sgns.kernel.operands import VECTOR_SCALE, to_floats
from hogwild_w2v.sgns.kernel.simd import Pointer, Vector, load
from hogwild_w2v.sgns.plan import TILE


@stage
def compute_sigmoid(scores: Vector) -> Vector:
    """Return sigmoid(`scores`) within 3e-5, by the best [5/4] rational function that saturates at ±10.5."""
    x: Any = min(max(scores, -10.5), 10.5)
    square = x * x
    numerator = (square + 639.8524) * square + 25368.98
    denominator = (square * 78.58047 + 11000.2) * square + 101501.0
    return x * numerator / denominator + 0.5


@stage
def compute_predictions(scores: Pointer) -> Vector:
    """Return the sigmoid of one slot's `scores` for a tile, as `products.compute_scores` wrote them."""
    return compute_sigmoid(to_floats(load(scores, TILE)) * (1 / VECTOR_SCALE / VECTOR_SCALE))
