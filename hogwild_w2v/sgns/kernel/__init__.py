"""The Numba engine's kernels: their arguments and stages, and how they are compiled, cached and loaded."""
