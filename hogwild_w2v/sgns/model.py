"""The model's matrices, stacked so that one gather and one scatter serve them all."""

from dataclasses import dataclass

import numpy as np

from hogwild_w2v.config.model_kind import Objective
from hogwild_w2v.errors import DivergenceError
from hogwild_w2v.sgns.tree import TreePaths
from hogwild_w2v.system.host import get_available_cpu_count
from hogwild_w2v.system.thread_pool import map_with_prefetch

CACHE_LINE_FLOATS = 16
MAX_INIT_FROM_NORM = 100  # Trained vectors stay under about 40.
MAX_NORM = 2 * MAX_INIT_FROM_NORM  # A longer vector means divergence. The factor lets any accepted vector grow.
# The expected norm of a row of W_in. word2vec's is an eighth of this at dim 100, which slows early training.
INITIAL_NORM = 0.23
_BLOCK_ROWS = 2048


def compute_padded_dim(dim: int, engine: str) -> int:
    """Return the floats per row for `dim` and `engine`: whole cache lines for Numba, half lines for NumPy.

    NumPy multiplies the padding too, so it uses less.
    """
    alignment = CACHE_LINE_FLOATS if engine == "numba" else CACHE_LINE_FLOATS // 2
    return -(-dim // alignment) * alignment


def allocate_aligned_zeros(count: int) -> np.ndarray:
    """Return `count` float32 zeros, aligned to a cache line."""
    buffer = np.zeros(count + CACHE_LINE_FLOATS, np.float32)
    return buffer[-buffer.ctypes.data // 4 % CACHE_LINE_FLOATS :][:count]


@dataclass(frozen=True)
class Model:
    """The trainable weights and their per-row learning rate limits."""

    weights: np.ndarray  # [rows, dim or more]: W_in, any W_nodes, then W_out. The padding stays zero.
    ceilings: np.ndarray  # [rows]: each row's maximum learning rate
    dim: int
    tree_paths: TreePaths | None = None  # if the rows after W_in are the nodes of a tree
    rate_factors: np.ndarray | None = None  # [rows]: multipliers of the scheduled learning rate. None means 1.

    @property
    def vocabulary_size(self) -> int:
        """The number of words. A tree has one node fewer."""
        return len(self.tree_paths.starts) - 1 if self.tree_paths else (len(self.weights) + 1) // 2

    @property
    def w_in(self) -> np.ndarray:
        return self.weights[: self.vocabulary_size, : self.dim]

    @property
    def w_out(self) -> np.ndarray:
        return self.weights[self.get_first_output_row("sgns") :, : self.dim]

    @property
    def w_nodes(self) -> np.ndarray | None:
        """The tree's nodes if the model also has output rows for words. Otherwise None: a tree alone is W_out."""
        nodes = self.weights[self.vocabulary_size : self.get_first_output_row("sgns"), : self.dim]
        return nodes if len(nodes) else None

    def get_first_output_row(self, objective: Objective) -> int:
        """Return the index in `weights` of the first output row that the single `objective` trains."""
        word_count = self.vocabulary_size
        return word_count if objective == "hierarchical" else max(word_count, len(self.weights) - word_count)

    def get_rate_factors(self) -> np.ndarray:
        """Return `rate_factors`, or float32 ones if it is None."""
        return np.ones(len(self.weights), np.float32) if self.rate_factors is None else self.rate_factors

    def initialize_weights(self, seed: int) -> None:
        """Fill W_in with uniform random values from `seed`, on all cores. W_out stays zero."""

        def initialize_block(start: int) -> None:
            rows = self.w_in[start : start + _BLOCK_ROWS]
            draws = np.random.Generator(np.random.SFC64([seed, start])).random(rows.shape, np.float32)
            draws -= 0.5
            np.multiply(draws, 2 * INITIAL_NORM * (3 / self.dim) ** 0.5, out=rows)

        list(
            map_with_prefetch(initialize_block, range(0, self.vocabulary_size, _BLOCK_ROWS), get_available_cpu_count())
        )


def compute_max_norm(rows: np.ndarray) -> float:
    """Find the length of the longest vector.

    Args:
        rows: Vectors along the last axis.

    Returns:
        The largest Euclidean norm: 0 for no rows, and NaN if any value is NaN.
    """
    return float(np.sqrt(np.einsum("...d,...d->...", rows, rows).max(initial=0)))


def validate_norms(rows: np.ndarray) -> None:
    """Raise `DivergenceError` if any vector in `rows` is not finite or is longer than `MAX_NORM`."""
    max_norm = compute_max_norm(rows)
    if not max_norm <= MAX_NORM:
        description = "NaN or infinity" if not np.isfinite(max_norm) else f"a vector of length {max_norm:.3g}"
        raise DivergenceError(f"Training diverged: the matrices contain {description}. Lower --lr.")
