"""Classification scores of vectors against node labels."""

import numpy as np
import pytest

from hogwild_w2v import Embeddings
from hogwild_w2v.errors import InputError
from hogwild_w2v.vectors.label_evaluation import score_labels


def test_label_scores_separate_informative_vectors_from_noise():
    random = np.random.default_rng(0)
    truth = random.random((200, 4)) < 0.3
    labels = {node: np.flatnonzero(row) for node, row in enumerate(truth) if row.any()}
    informative = Embeddings(range(200), 10.0 * truth + 1).evaluate_labels(labels | {"unknown": 1})
    assert (informative["micro_f1"], informative["macro_f1"], informative["total"] - informative["covered"]) == (
        1,
        1,
        1,
    )
    noise = score_labels(Embeddings(range(200), random.normal(size=(200, 150))), labels)
    assert noise["micro_f1"] < 0.55 and noise["baseline_micro_f1"] == informative["baseline_micro_f1"] < 0.55
    with pytest.raises(InputError, match="0 of its 2 nodes have vectors"):
        score_labels(Embeddings(range(200), truth), {"a": 1, "b": 2})
    with pytest.raises(InputError, match="not 0s and 1s"):
        score_labels(Embeddings(range(200), truth), dict(enumerate(np.eye(9, dtype=int))))
