import json
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hogwild_w2v import Embeddings, train
from hogwild_w2v.errors import InputError, UnknownWordError
from hogwild_w2v.readers.table_reader import DataFrameReader
from hogwild_w2v.readers.tables.attributes import open_attributes
from hogwild_w2v.vectors.display_names import ItemNames, NameTable

ITEMS = Embeddings([7, 8, 9], np.eye(3))


@settings(max_examples=8)
@given(st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from(["x", "y", " y", "", None])), min_size=1))
def test_id_gets_its_most_frequent_value_and_the_first_of_ties(rows):
    values = {key: Counter(text.strip() for row_key, text in rows if row_key == key and text) for key in "ab"}
    table = DataFrameReader(pd.DataFrame(rows, columns=["id", "name"], dtype="string")).table
    expected = {key: counts.most_common(1)[0][0] for key, counts in values.items() if counts}
    with open_attributes(table, "id", ["name"]) as attributes:
        assert attributes.read_values(0, {"a", "b"}) == expected


def test_query_fetches_only_the_names_that_it_needs(tmp_path):
    (path := tmp_path / "items.csv").write_text("id,name\n7,Tea  cup\n8,Jam\n9,Rye\n5,Tea cup\n")
    with NameTable(path).open_names(ITEMS, ["tea CUP"]) as names:
        assert names.resolve_known_key("tea CUP") == 7
        names.load_names([9])
        assert names.display_names == {7: "Tea cup", 9: "Rye"}
    with NameTable(path).open_names(ITEMS, ["8", "ryes"]) as names, pytest.raises(UnknownWordError, match="'Rye'"):
        names.resolve_known_key("ryes")


@pytest.mark.parametrize("encoding", ["utf-8", "latin-1"])
def test_vector_file_encoding_applies_only_to_a_table_that_is_not_utf_8(tmp_path, encoding):
    (path := tmp_path / "items").write_text("7|Café\n8|Jam\n", encoding)
    table = NameTable(path, dialect={"header": False}, fallback_encoding="latin-1")
    assert table.read_names(ITEMS).display_names == {7: "Café", 8: "Jam"}


def test_table_may_omit_names_but_must_match_the_ids(tmp_path):
    (path := tmp_path / "items.csv").write_text("ID;Kind;Code\n7;tool;a\n8;;b\n")
    assert NameTable(path, colour_column="kind").read_names(ITEMS) == ItemNames(ITEMS, {}, {7: "tool"})
    with pytest.raises(InputError, match=r"no column 'name'.*'Kind'.*--name-column"):
        NameTable(path).read_names(ITEMS)
    with pytest.raises(InputError, match="look like 7"):
        NameTable(path, "code", "kind").read_names(ITEMS)
    with pytest.raises(InputError, match="--names"):
        NameTable(None, "code")


def test_ids_without_a_side_prefix_name_one_side_of_a_bipartite_graph(tmp_path):
    vectors, path = Embeddings(["source:1", "target:1", "target:2"], np.eye(3)), tmp_path / "movies.csv"
    path.write_text("id,name\n1,Heat\n2,Up\n")
    with pytest.raises(InputError, match=r"(?s)--names-side source.*--names-side target"):
        NameTable(path).read_names(vectors)
    assert NameTable(path, side="source").read_names(vectors).display_names == {"source:1": "Heat"}
    with NameTable(path, side="target").open_names(vectors, ["heat"]) as names:
        assert names.resolve_known_key("heat") == "target:1"
    with pytest.raises(InputError, match="Omit --names-side"):
        NameTable(path, side="target").read_names(ITEMS)
    for node_id in ("2", "target:2"):
        path.write_text(f"id,name\n{node_id},Up\n")
        assert NameTable(path).read_names(vectors).display_names == {"target:2": "Up"}


def test_bipartite_run_columns_determine_the_id_column_and_its_side(tmp_path):
    ratings, path = pd.DataFrame({"userId": [1, 2], "movieId": [1, 1]}), tmp_path / "names.csv"
    settings = {"source": "userId", "target": "movieId", "walks": 1, "epochs": 1, "workers": 1, "engine": "numpy"}
    vectors = train(ratings, graph=True, bipartite=True, **settings)
    for id_column, key in [("movieId", "target:1"), ("userId", "source:1")]:
        path.write_text(f"{id_column},name\n1,Heat\n")
        assert NameTable(path).read_names(vectors).display_names == {key: "Heat"}


def test_id_takes_precedence_over_name_and_ambiguous_name_is_rejected():
    names = ItemNames(ITEMS, {7: "Cup", 8: "cup", 9: "7"})
    assert names.resolve_key("7") == 7 and names.find_row_indices("CUP") == [0, 1]
    with pytest.raises(InputError, match="7, 8"):
        names.resolve_key("cup")
    with pytest.raises(UnknownWordError, match="Did you mean 'Cup'"):
        names.resolve_known_key("cups")


@pytest.mark.slow
def test_queries_take_and_show_names(cli, tmp_path):
    titles = {"t": "Green tea", "s": "[red]Scones", "n": "Nails", "h": None}
    orders = pd.DataFrame({"order": range(100), "sku": [["t", "s"], ["n", "h"]] * 50}).explode("sku")
    orders.assign(name=orders.sku.map(titles)).to_csv(tmp_path / "orders.csv")
    train(orders, item="sku", group="order", workers=1, out=tmp_path / "shop")
    for query in (["similar", "shop", "t"], ["analogy", "shop", "t", "s", "n"], ["recommend", "shop", "t"]):
        plain = json.loads(cli(*query, "--json").stdout)
        named = json.loads(cli(*query[:2], "green tea", *query[3:], "--json", "--names", "orders.csv").stdout)
        assert plain and named == [entry | {"name": titles[entry.get("word") or entry["item"]]} for entry in plain]
    output = cli("recommend", "shop", "t", "--names", "orders.csv").stdout
    assert "For Green tea" in output and "[red]Scones" in output and "None" not in output
    assert "holds ids" in cli("recommend", "shop", "--out", "all.csv", "--names", "orders.csv", fails=True).stderr
