"""Recommendation scores, ranking files and the recommend command."""

import csv
import json
from itertools import count, islice

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hogwild_w2v import Embeddings, HogwildError, train
from hogwild_w2v.vectors import recommendation
from hogwild_w2v.vectors.formats.ranking_files import write_rankings
from hogwild_w2v.vectors.recommendation import Recommender
from tests.support.helpers import generate_grouped_baskets

BASKETS = pd.DataFrame(
    [(user, item) for user, items in enumerate(generate_grouped_baskets(600, 100, 10)) for item in items],
    columns=["user", "item"],
)
SETTINGS = {"item": "item", "group": "user", "dim": 16, "workers": 1}


@pytest.fixture(scope="module")
def item_vectors():
    return train(BASKETS, **SETTINGS)


@given(st.lists(st.lists(st.integers(0, 99), min_size=1, max_size=6), min_size=1, max_size=5))
def test_scores_are_the_mean_of_the_votes_in_any_batch(item_vectors, histories):
    w_in, w_out = item_vectors.w_in.astype(float), item_vectors.w_out.astype(float)
    unit_rows = item_vectors.get_normed_vectors()
    votes = (
        item_vectors.counts
        * np.exp(0.75 * (w_in @ w_out.T + w_out @ w_in.T) + 5 * unit_rows @ unit_rows.T)
        * (1 - np.eye(100))
    )
    votes /= votes.sum(axis=1, keepdims=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(recommendation, "_FLOATS_PER_BATCH", 300)
        rankings = list(Recommender(item_vectors).recommend_many(histories, 1000))
    for history, ranking in zip(histories, rankings, strict=True):
        scores = votes[[item_vectors.get_index(item) for item in set(history)]].mean(axis=0)
        expected = {item: score for item, score in zip(item_vectors.words, scores, strict=True) if item not in history}
        assert dict(ranking) == pytest.approx(expected, rel=1e-3)
        assert ranking == sorted(ranking, key=lambda entry: -entry[1])


def test_recommendations_cover_each_cluster_of_the_history(item_vectors):
    for vectors in (item_vectors, Embeddings(item_vectors.words, item_vectors.w_in)):
        assert {item // 10 for item, _ in Recommender(vectors).recommend_items([3, "47", "unknown"], 12)} == {0, 4}


def test_unknown_items_fall_back_and_invalid_arguments_are_rejected(item_vectors):
    recommender = Recommender(item_vectors)
    assert [item for item, _ in recommender.recommend_items([], 3)] == item_vectors.words[:3]
    assert list(recommender.recommend_many([["new"]], 3)) == [recommender.recommend_items([], 3)]
    for history, topn, message in [
        ("new", 3, "vocabulary"),
        (None, 3, "history"),
        ([1.5], 3, "item"),
        (1, "3", "topn"),
    ]:
        with pytest.raises(HogwildError, match=message):
            recommender.recommend_items(history, topn)


@pytest.mark.parametrize("is_ordered", [False, True])
@given(st.dictionaries(st.integers(0, 99), st.floats(1e-3, 1e6), min_size=1, max_size=40))
def test_weights_of_a_mapping_weigh_the_votes(item_vectors, is_ordered, weights):
    recommender = Recommender(item_vectors)
    recommender.is_ordered = is_ordered
    votes = [dict(ranking) for ranking in recommender.recommend_many(list(weights), 100)]
    expected = {
        item: np.average([vote[item] for vote in votes], weights=list(weights.values()))
        for item in item_vectors.words
        if item not in weights
    }
    assert dict(recommender.recommend_items(weights | {"unknown": 5}, 100)) == pytest.approx(expected, rel=1e-3)
    assert dict(next(recommender.recommend_many([weights], 100))) == pytest.approx(expected, rel=1e-3)


def test_item_with_weight_zero_is_excluded_and_does_not_vote(item_vectors):
    (best, _), *others = item_vectors.recommend([3], 5)
    assert dict(item_vectors.recommend({3: 2, best: 0}, 4)) == pytest.approx(dict(others))
    with pytest.raises(HogwildError, match="weight 0"):
        item_vectors.recommend({3: 0, "unknown": 1})


@pytest.mark.parametrize("weight", [-1, float("nan"), float("inf"), 10**400, "2", None, [1]], ids=lambda x: str(x)[:5])
def test_invalid_weight_is_refused(item_vectors, weight):
    with pytest.raises(HogwildError, match="weight of 47"):
        item_vectors.recommend({3: 1, 47: weight})
    with pytest.raises(HogwildError, match="weight of 'unknown'"):
        list(item_vectors.recommend_many([{3: 1, "unknown": weight}]))


@pytest.mark.parametrize("histories", [{7: [3, 47]}, BASKETS])
def test_keys_and_column_names_are_not_taken_for_histories(item_vectors, histories):
    with pytest.raises(HogwildError, match="histories is an iterable"):
        item_vectors.recommend_many(histories)


def test_fallback_lists_are_marked_and_counted(item_vectors, caplog):
    rankings = list(item_vectors.recommend_many([[3, "new"], ["new"], [], {3: 0}]))
    assert [ranking.is_fallback for ranking in rankings] == [False, True, True, True]
    assert "3 of 4 histories" in caplog.text


@pytest.mark.parametrize(("name", "read"), [("lists.csv", pd.read_csv), ("lists.parquet", pd.read_parquet)])
def test_table_marks_and_counts_fallback_lists(cli, tmp_path, item_vectors, name, read):
    item_vectors.save(tmp_path / "run")
    (tmp_path / "carts.csv").write_text("user,item\nann,3\nann,new\nbob,new\n")
    assert "1 of 2 histories" in cli("recommend", "run", "--table", "carts.csv", "--out", name, "-n", 1).stderr
    assert read(tmp_path / name).set_index("group")["fallback"].to_dict() == {"ann": False, "bob": True}


@pytest.mark.parametrize(("known_rows", "is_refused"), [(0, True), (1, True), (100, False)])
def test_table_of_unknown_items_is_refused(cli, tmp_path, item_vectors, known_rows, is_refused):
    item_vectors.save(tmp_path / "run")
    items = ["3"] * known_rows + [f"title {number}" for number in range(200)]
    pd.DataFrame({"user": range(len(items)), "item": items}).to_csv(tmp_path / "carts.csv")
    result = cli("recommend", "run", "--table", "carts.csv", "--out", "lists.csv", fails=is_refused)
    assert ("--item" in result.stderr) == is_refused != (tmp_path / "lists.csv").exists()


def test_recommend_many_is_lazy(item_vectors):
    assert len(list(islice(Recommender(item_vectors).recommend_many(([item % 100] for item in count()), 1), 3))) == 3


def test_the_latest_event_counts_most_in_an_ordered_model():
    recommender = Recommender(train(BASKETS.assign(time=0), order="time", **SETTINGS))
    assert [recommender.recommend_items(history, 1)[0][0] // 10 for history in ([3, 47, 47], [47, 47, 3, 3])] == [4, 0]


def test_ranking_files_escape_formulas_only_in_csv(tmp_path):
    names = ["=1+1", "@a", "-x", "\t=b", "007", "-5", 'é;"x"\n']
    lists = [(name, [(name, 0.5)]) for name in names]
    assert (
        write_rankings(tmp_path / "l.csv", "item", lists) == write_rankings(tmp_path / "l.parquet", "item", lists) == 7
    )
    with (tmp_path / "l.csv").open(encoding="utf-8", newline="") as file:
        header, *rows = csv.reader(file)
    assert rows == [[cell, "1", cell, "0.5"] for cell in [f"'{name}" for name in names[:4]] + names[4:]]
    stored = pd.read_parquet(tmp_path / "l.parquet")
    assert list(stored) == header and stored.to_numpy().tolist() == [[name, 1, name, 0.5] for name in names]


def test_recommend_and_holdout_commands_match_the_api(cli, tmp_path, item_vectors):
    item_vectors.save(tmp_path / "run")
    BASKETS.to_csv(tmp_path / "t.csv", index=False)
    entries = json.loads(cli("recommend", "run", 3, 47, "--json").stdout)
    assert [entry["item"] for entry in entries] == [item for item, _ in item_vectors.recommend([3, 47])]

    cli("recommend", "run", "--out", "items.parquet", "-n", 1)
    lists = pd.read_parquet(tmp_path / "items.parquet")
    assert lists["item"].tolist() == item_vectors.words and (lists["item"] // 10 == lists["recommended"] // 10).all()

    cli("recommend", "run", "--table", "t.csv", "--out", "groups.csv", "-n", 1)
    expected = [ranking[0][0] for ranking in item_vectors.recommend_many(BASKETS.groupby("user")["item"].agg(list), 1)]
    assert pd.read_csv(tmp_path / "groups.csv").sort_values("group")["recommended"].tolist() == expected

    output = cli("holdout", "t.csv", "--item", "item", "--group", "user", "--epochs", 2, "--workers", 1).stdout
    assert "120 held-out groups" in output and "Most popular" in output


def test_explicit_encoding_overrides_that_of_training(cli, tmp_path):
    events = pd.DataFrame({"user": np.arange(200) // 2, "item": ["café", "thé"] * 100})
    events.to_csv(tmp_path / "old.csv", encoding="latin-1")
    events.to_csv(tmp_path / "new.csv", encoding="utf-8")
    train(tmp_path / "old.csv", encoding="latin-1", epochs=1, out=tmp_path / "run", **SETTINGS)
    assert "100 lists" in cli("recommend", "run", "--table", "new.csv", "--encoding", "utf-8", "--out", "l.csv").stdout
