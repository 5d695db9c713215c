"""Word Mover's Distance (Kusner et al. 2015), as a transportation problem for SciPy's HiGHS solver."""

import math
from collections import Counter
from collections.abc import Iterable

import numpy as np

from hogwild_w2v.errors import HogwildError, require_extra
from hogwild_w2v.vectors import Embeddings
from hogwild_w2v.vectors.search import normalize_rows
from hogwild_w2v.vectors.validation import Word


def compute_word_movers_distance(
    vectors: Embeddings, first_document: Iterable[Word], second_document: Iterable[Word], normalize: bool
) -> float:
    """Return the result of `KeyedVectors.wmdistance`, which describes the parameters."""
    require_extra("gensim", "wmdistance", "scipy")
    from scipy import optimize, sparse, spatial

    documents = [Counter(filter(vectors.__contains__, tokens)) for tokens in (first_document, second_document)]
    if not all(documents):
        return math.inf
    rows = [vectors[list(counts)].astype(np.float64) for counts in documents]
    costs = spatial.distance.cdist(*(map(normalize_rows, rows) if normalize else rows))
    masses = np.array([count / counts.total() for counts in documents for count in counts.values()])
    # Each flow occurs in two constraints: its source word's, and its target word's.
    sources, targets = np.indices(costs.shape).reshape(2, -1)
    constraint_indices = np.column_stack([sources, len(costs) + targets]).ravel()
    flow_matrix = sparse.csc_array((np.ones(2 * costs.size), constraint_indices, 2 * np.arange(costs.size + 1)))
    constraints = optimize.LinearConstraint(flow_matrix, masses, masses)
    result = optimize.milp(costs.ravel(), constraints=constraints, options={"presolve": False})
    if not result.success:
        raise HogwildError(f"wmdistance found no solution: {result.message}")
    return float(result.fun)
