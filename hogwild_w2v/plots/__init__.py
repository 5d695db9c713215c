"""Plots of vectors and runs. They need the `plot` extra, and import it only when they draw."""
