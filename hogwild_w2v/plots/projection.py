"""Projection of vectors to two dimensions by t-SNE."""

from dataclasses import dataclass

import numpy as np

from hogwild_w2v.errors import InputError
from hogwild_w2v.progress import Progress, ProgressCallback
from hogwild_w2v.system.host import get_available_cpu_count
from hogwild_w2v.vectors import search

MAX_MAP_WORDS = 100_000
# With a larger perplexity, more steps or a finer grid, a map takes far longer and keeps no more neighbours near.
PERPLEXITY = 15
ITERATIONS = 300
_EARLY_ITERATIONS = 100
_GRID_STEP = 1.5
_WORDS_PER_THREAD = 2000  # With fewer, the threads of a busy machine mostly wait for each other.
_PROGRESS_INTERVAL = 10  # iterations


@dataclass(frozen=True)
class Layout:
    points: np.ndarray  # [words, 2], in the unit square
    neighbor_indices: np.ndarray  # of each word, by the full vectors and nearest first
    cosines: np.ndarray  # to each of those neighbours


def compute_tsne_layout(matrix: np.ndarray, seed: int, progress_callback: ProgressCallback) -> Layout:
    """Lay out vectors so that those with a high cosine similarity are close.

    Args:
        matrix: The vectors, at least 3.
        seed: The random seed.
        progress_callback: Receives the number of completed iterations.

    Returns:
        The points, and the exact nearest neighbours of each row.
    """
    if len(matrix) < 3:
        raise InputError(f"A map needs at least 3 words, and there are {len(matrix)}.")
    progress_callback(Progress("mapping", 0, iteration_count := _EARLY_ITERATIONS + ITERATIONS))
    from openTSNE import TSNE
    from openTSNE.affinity import PerplexityBasedNN
    from openTSNE.nearest_neighbors import PrecomputedNeighbors

    # Exact neighbours by matrix products are quicker here than the library's own search.
    perplexity = min(PERPLEXITY, (len(matrix) - 1) / 3)
    rows, cosines = search.find_row_neighbors(matrix, np.arange(len(matrix)), round(3 * perplexity))
    neighbor_index = PrecomputedNeighbors(rows, np.sqrt(np.maximum(2 - 2 * cosines.astype(float), 0)))
    steps = iter(range(_PROGRESS_INTERVAL, iteration_count + 1, _PROGRESS_INTERVAL))
    tsne = TSNE(
        n_iter=ITERATIONS,
        early_exaggeration_iter=_EARLY_ITERATIONS,
        ints_in_interval=_GRID_STEP,
        min_num_intervals=20,
        n_jobs=min(get_available_cpu_count(), 1 + len(matrix) // _WORDS_PER_THREAD),
        random_state=seed,
        callbacks=lambda *_: progress_callback(Progress("mapping", next(steps), iteration_count)),
        callbacks_every_iters=_PROGRESS_INTERVAL,
    )
    affinities = PerplexityBasedNN(perplexity=perplexity, knn_index=neighbor_index, random_state=seed)
    points = np.array(
        tsne.fit(affinities=affinities, initialization=_initialize_points(search.normalize_rows(matrix), seed))
    )
    points -= points.min(axis=0)
    return Layout(points / np.maximum(points.max(axis=0), 1e-12), rows, cosines)


def _initialize_points(unit_vectors: np.ndarray, seed: int) -> np.ndarray:
    """Return the first two principal components, for global structure, plus noise, for data of rank below two."""
    centered = np.pad(unit_vectors - unit_vectors.mean(axis=0), ((0, 0), (0, 1))).astype(float)
    points = centered @ np.linalg.eigh(centered.T @ centered)[1][:, -2:]
    return 1e-4 * (points / (points.std() or 1) + np.random.default_rng(seed).normal(0, 0.01, points.shape))
