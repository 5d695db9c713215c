"""Event times: fitted trends, refreshes, and holdout's splits by time, by table and of edges."""

from datetime import date

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from hogwild_w2v import HogwildError, holdout, load, resume, train
from hogwild_w2v.analysis.link_prediction import compute_adamic_adar, compute_auc
from hogwild_w2v.sgns.rates import compute_refresh_rate_limits

SETTINGS = {"item": "item", "group": "user", "dim": 8, "epochs": 1, "workers": 1, "engine": "numpy"}


def generate_events(drift):
    """Return 100 days of events on 20 items, whose ids rise by `drift` over that period."""
    generator, days = np.random.default_rng(0), np.arange(2000) // 20
    items = generator.integers(20, size=2000) + days * drift // 100
    times = pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D")
    return pd.DataFrame({"user": generator.integers(300, size=2000), "item": items, "time": times, "day": days})


EVENTS = generate_events(drift=60)


def test_strength_is_fitted_and_favours_current_items():
    stationary = train(generate_events(drift=0), time="time", **SETTINGS).run_metadata.trends
    vectors, without_trend = (train(EVENTS, time="time", trend=trend, **SETTINGS) for trend in (None, 0))
    assert stationary.strength <= 0.5 < vectors.run_metadata.trends.strength
    assert min(dict(vectors.recommend([10], 5))) > 45 > min(dict(without_trend.recommend([10], 5)))


def test_every_time_format_gives_the_same_trends_through_cache_and_storage(tmp_path):
    events = EVENTS.assign(item=EVENTS["item"].astype(str), unix_ms=EVENTS["time"].astype("datetime64[ms]").astype(int))
    events.to_csv(tmp_path / "events.csv")
    expected = train(events, time="time", **SETTINGS).run_metadata.trends
    for settings in ({"time": "time"}, {"time": "time"}, {"order": "unix_ms"}):
        vectors = train(tmp_path / "events.csv", out=tmp_path / "run", overwrite=True, **settings, **SETTINGS)
        loaded = load(tmp_path / "run")
        assert loaded.recommend(["30"]) == vectors.recommend(["30"])
        np.testing.assert_allclose(
            loaded.run_metadata.trends.select_items(expected.items), expected.select_items(expected.items), atol=1e-4
        )
    assert train(events, order="day", **SETTINGS).run_metadata.trends is None


def test_refresh_adds_decayed_counts_and_admits_an_item_seen_once():
    update = pd.DataFrame({"user": 1, "item": [70, 71, 999], "time": pd.Timestamp("2024-04-20")})
    earlier = train(EVENTS, time="time", **SETTINGS)
    refreshed = train(update, time="time", init_from=earlier, **SETTINGS)
    half_life, events = earlier.run_metadata.trends.half_life, pd.concat([EVENTS, update])
    weights = 0.5 ** ((events["time"].max() - events["time"]).dt.days / half_life)
    expected = weights.groupby(events["item"].to_numpy()).sum()[[60, 70, 999]]
    assert refreshed.run_metadata.trends.select_items([60, 70, 999])[1] == pytest.approx(expected, abs=1e-4)
    assert 999 in refreshed and np.array_equal(refreshed[30], earlier[30])


def test_refresh_raises_only_the_output_limits_of_young_items():
    limits = compute_refresh_rate_limits(np.array([0, 100, 99_900] * 2), np.full(6, 100), lr=0.1)
    assert limits == pytest.approx([np.inf, 0.05, 1e-4, np.inf, 0.5, 1e-4])


def test_resumed_refresh_equals_an_uninterrupted_one(tmp_path):
    earlier = train(EVENTS[:1500], time="time", **SETTINGS)
    settings = SETTINGS | {"time": "time", "init_from": earlier, "epochs": 2}

    def interrupt(epoch, vectors):
        raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        train(EVENTS[1500:], out=tmp_path / "run", on_epoch=interrupt, **settings)
    resumed, expected = resume(tmp_path / "run"), train(EVENTS[1500:], **settings)
    assert resumed.run_metadata.trends == expected.run_metadata.trends
    np.testing.assert_array_equal(resumed.w_out, expected.w_out)


def test_time_split_equals_a_test_table():
    is_test = EVENTS["day"] >= 80
    result = holdout(EVENTS, time="time", cutoff=date(2024, 3, 21), **SETTINGS)
    expected = holdout(EVENTS[~is_test], time="time", test=EVENTS[is_test].astype({"user": str}), **SETTINGS)
    assert result["tasks"] == expected["tasks"] and result["cutoff"] == "2024-03-21 00:00:00"
    pairs = EVENTS[is_test & EVENTS["user"].isin(EVENTS["user"][~is_test])].drop_duplicates(["user", "item"])
    unseen_share = (~pairs["item"].isin(EVENTS["item"][~is_test])).mean()
    assert result["tasks"]["all_items"]["unseen_share"] == pytest.approx(unseen_share)
    assert result["recent"]["hit_rate"] > result["popular"]["hit_rate"]


def test_command_says_when_a_baseline_wins(cli, tmp_path):
    EVENTS.to_csv(tmp_path / "events.csv")
    flags = [text for name, value in SETTINGS.items() for text in (f"--{name}", value)]
    output = cli("holdout", "events.csv", "--time", "day", "--trend", 0, *flags).stdout
    assert "before 89" in output and "do not beat this baseline: Recently popular" in output


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"cutoff": "2024-02-01"}, "--time"),
        ({"trend": 1}, "--time"),
        ({"time": "time", "cutoff": "soon"}, "Expected a date"),
        ({"time": "time", "cutoff": "2025-01-01"}, "to 2024-04-09"),
        ({"time": "day", "cutoff": "nan"}, "both sides"),
        ({"time": "time", "cutoff": "2024-02-01", "test": EVENTS}, "one of them"),
    ],
)
def test_invalid_split_is_refused(settings, message):
    with pytest.raises(HogwildError, match=message):
        holdout(EVENTS, **settings, **SETTINGS)


def test_link_metrics_match_references():
    graph = nx.karate_club_graph()
    pairs = list(nx.non_edges(graph))
    expected = [score for *_, score in nx.adamic_adar_index(graph, pairs)]
    assert compute_adamic_adar(np.array(graph.edges), np.array(pairs), len(graph)) == pytest.approx(expected)
    assert compute_auc(np.array([1, 3]), np.array([1, 2])) == 2.5 / 4


def test_hidden_edges_are_predictable_only_in_a_graph_with_structure():
    settings = {"dim": 16, "epochs": 1, "walk_length": 20, "workers": 1, "engine": "numpy"}
    assert min(holdout(nx.connected_caveman_graph(20, 8), **settings)["auc"].values()) > 0.9
    assert max(holdout(nx.gnm_random_graph(300, 900, seed=0), **settings)["auc"].values()) < 0.62


def test_command_excludes_the_neighbours_in_an_edge_list(cli, tmp_path):
    (tmp_path / "edges.txt").write_text("a b\nc a\nc d\nd e\n")
    train(tmp_path / "edges.txt", graph=True, dim=4, epochs=1, workers=1, engine="numpy", out=tmp_path / "run")
    cli("recommend", "run", "--exclude-neighbours", "edges.txt", "--out", "lists.csv")
    assert set(pd.read_csv(tmp_path / "lists.csv").query("item == 'a'")["recommended"]) == {"d", "e"}
