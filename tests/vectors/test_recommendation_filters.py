"""The candidates, exclude, include_seen and exclude_neighbours filters."""

import json

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hogwild_w2v import Embeddings, HogwildError

VECTORS = Embeddings(list(range(60)), np.random.default_rng(0).normal(size=(60, 8)), counts=np.arange(60, 0, -1))
ITEMS = st.integers(0, 59)


@given(st.lists(ITEMS, max_size=5), st.sets(ITEMS), st.sets(ITEMS), st.booleans())
def test_filters_apply_before_the_top_items_are_taken(history, candidates, exclude, include_seen):
    full_ranking = VECTORS.recommend(history, 60, include_seen=include_seen)
    assert len(full_ranking) == 60 - (0 if include_seen else len(set(history)))
    expected = [entry for entry in full_ranking if entry[0] in candidates - exclude][:10]
    filters = {"exclude": exclude, "include_seen": include_seen}
    assert VECTORS.recommend(history, candidates=candidates, **filters) == expected
    assert list(VECTORS.recommend_many([history] * 2, candidates=iter(candidates), **filters)) == [expected] * 2


def test_include_seen_ranks_repeats_by_count_and_omits_weight_zero():
    assert [item for item, _ in VECTORS.recommend([3, 7, 7, 7], 2, include_seen=True)] == [7, 3]
    assert 3 not in dict(VECTORS.recommend({3: 0, 7: 1}, 60, include_seen=True))


@pytest.mark.parametrize("convert", [nx.Graph, nx.to_dict_of_lists])
def test_neighbours_are_excluded_for_each_history(convert):
    rankings = VECTORS.recommend_many([1, 5], 60, exclude_neighbours=convert(nx.path_graph(60)))
    assert [set(range(60)) - set(dict(ranking)) for ranking in rankings] == [{0, 1, 2}, {4, 5, 6}]


@pytest.mark.parametrize(
    "filters", [{"candidates": ["x"]}, {"exclude": 1.5}, {"include_seen": "no"}, {"exclude_neighbours": [1]}]
)
def test_invalid_filter_is_refused_by_name(filters):
    with pytest.raises(HogwildError, match=next(iter(filters))):
        VECTORS.recommend([1], **filters)


def test_command_reads_filters_from_files(cli, tmp_path):
    VECTORS.save(tmp_path / "run")
    (tmp_path / "stock.txt").write_text("1\r\n 2\n\n3\nunknown\n")
    (tmp_path / "banned.txt").write_text("3\n")
    flags = ["--candidates", "stock.txt", "--exclude", "banned.txt"]
    output = cli("recommend", "run", 1, *flags, "--include-seen", "--json").stdout
    assert [entry["item"] for entry in json.loads(output)] == [1, 2]
    cli("recommend", "run", *flags, "--out", "lists.csv")
    assert set(pd.read_csv(tmp_path / "lists.csv")["recommended"]) == {1, 2}
