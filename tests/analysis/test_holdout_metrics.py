"""Ranking metrics on held-out groups."""

import numpy as np
import pandas as pd
import pytest

from hogwild_w2v.analysis.holdout import compute_ranking_metrics, holdout
from tests.support.helpers import generate_grouped_baskets

BASKETS = pd.DataFrame(
    [(user, item) for user, items in enumerate(generate_grouped_baskets(600, 100, 10)) for item in items],
    columns=["user", "item"],
)
SETTINGS = {"item": "item", "group": "user", "dim": 16, "workers": 1}


def test_ranking_metrics_match_hand_computed_values():
    assert compute_ranking_metrics(["abc"] * 4, map(set, "aczz")) == {"hit_rate": 0.5, "ndcg": (1 + 1 / 2) / 4}
    assert compute_ranking_metrics(["abc"], [set("ac")])["ndcg"] == pytest.approx(1.5 / (1 + 1 / np.log2(3)))


@pytest.mark.parametrize("order", [None, "item"])
def test_holdout_beats_popularity_where_there_is_a_pattern(order):
    result = holdout(BASKETS, order=order, **SETTINGS)
    assert result["groups"] == 120 and result["recommend"]["hit_rate"] > 0.9 > 0.25 > result["popular"]["hit_rate"]


def test_held_out_groups_are_not_trained_on():
    disjoint_baskets = pd.DataFrame({"user": np.arange(300) // 3, "item": np.arange(300)})
    assert holdout(disjoint_baskets, min_count=1, epochs=3, **SETTINGS)["recommend"] == {"hit_rate": 0, "ndcg": 0}
