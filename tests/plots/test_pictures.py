"""Word selection, t-SNE layout, static images and the data of the explorer page."""

import json
import re
from xml.etree import ElementTree

import numpy as np
import pytest

from hogwild_w2v import Embeddings, load
from hogwild_w2v.corpus import demo_corpus
from hogwild_w2v.plots.canvas import make_palette
from hogwild_w2v.plots.categories import (
    MAX_GROUPS,
    index_categories,
    load_label_categories,
    load_word_categories,
    select_words,
)
from hogwild_w2v.plots.explorer import write_explorer
from hogwild_w2v.plots.projection import compute_tsne_layout
from hogwild_w2v.progress import ignore_progress
from hogwild_w2v.vectors import search
from hogwild_w2v.vectors.display_names import ItemNames

MARKUP_WORDS = ["</script>", "<img/src=x/onerror=alert(1)>", "$x^$", "<!--", "{{script}}", "_under", "&amp;"]


@pytest.fixture(scope="module")
def vectors(demo_run):
    trained = load(demo_run)
    return Embeddings(
        MARKUP_WORDS + trained.words[len(MARKUP_WORDS) :], trained.w_in, run_metadata=trained.run_metadata
    )


@pytest.fixture(scope="module")
def layout(vectors):
    selection = select_categorized_words(vectors, 200)
    return selection, compute_tsne_layout(vectors.get_matrix()[selection.row_indices], 1, ignore_progress).points


def select_categorized_words(vectors, word_count, categories_path=None):
    return select_words(ItemNames(vectors), word_count, load_word_categories(vectors, categories_path), 1)


def read_svg_texts(path):
    return {element.text for element in ElementTree.parse(path).iter("{http://www.w3.org/2000/svg}text")}


def test_layout_is_deterministic_and_preserves_neighbors(vectors, layout):
    selection, points = layout
    assert (points == compute_tsne_layout(vectors.get_matrix()[selection.row_indices], 1, ignore_progress).points).all()
    assert selection.group_names == list(demo_corpus.build_categories())
    nearest = search.find_row_neighbors(vectors.get_matrix()[selection.row_indices], np.arange(200), 1)[0][:, 0]
    distances = np.linalg.norm(points[:, None] - points, axis=2)
    assert np.median(distances[np.arange(200), nearest]) < 0.1 * np.median(distances)


def test_builtin_and_custom_categories(vectors, tmp_path):
    assert "royalty" in select_categorized_words(Embeddings(vectors.words, vectors.w_in), 100).group_names
    (tmp_path / "mine.yaml").write_text("pets: [dog, cat]\nnone: zzz")
    selection = select_categorized_words(vectors, 10, tmp_path / "mine.yaml")
    assert selection.group_names == ["pets"] and len(selection.row_indices) == 10
    assert {vectors.words[row] for row in selection.row_indices[selection.group_indices == 0]} == {"dog", "cat"}


def test_plot_falls_back_to_clusters_and_escapes_markup(cli, tmp_path):
    Embeddings(MARKUP_WORDS, np.random.default_rng(0).normal(size=(7, 4))).export(tmp_path / "odd.bin")
    cli("plot", "odd.bin", "--out", "map.svg")
    assert read_svg_texts(tmp_path / "map.svg") >= {*MARKUP_WORDS, "Clusters"}


def test_history_and_explore_commands(cli, tmp_path, demo_run):
    cli("plot", demo_run, "--history", "--out", "history.svg")
    assert {"loss a pair", "rate"} <= read_svg_texts(tmp_path / "history.svg")
    assert ".png or .svg" in cli("plot", demo_run, "--out", "map.gif", fails=True).stderr
    cli("explore", demo_run, "--words", 240, "--out", "site/index.html", env={"BROWSER": "touch opened %s"})
    assert '"france"' in (tmp_path / "site" / "index.html").read_text() and not (tmp_path / "opened").exists()


def read_page_data(path):
    return json.loads(re.search(r'type="application/json">(.*?)</script>', path.read_text())[1])


@pytest.mark.slow
def test_table_supplies_display_names_and_categories(cli, tmp_path):
    Embeddings(range(30), np.random.default_rng(0).normal(size=(30, 4))).save(tmp_path / "run")
    rows = [f"{number},<i>Item {number}</i>,{'odd' if number % 2 else 'even'}" for number in range(1, 30)]
    (tmp_path / "items.csv").write_text("\n".join(["id,name,kind", *rows]))
    flags = ["--names", "items.csv", "--colour-column", "kind", "--words", 10, "--include", "<I>item 25</i>"]
    cli("explore", "run", *flags)
    data = read_page_data(tmp_path / "run" / "explorer.html")
    assert data["names"] == ["0", *(f"<i>Item {number}</i>" for number in [*range(1, 10), 25])]
    assert data["groupNames"] == ["odd", "even"] and data["groups"] == [-1, 0, 1, 0, 1, 0, 1, 0, 1, 0, 0]
    assert "Item 26" not in (tmp_path / "run" / "explorer.html").read_text()
    cli("plot", "run", *flags, "--out", "map.svg")
    assert read_svg_texts(tmp_path / "map.svg") == {*data["names"], "kind", "odd", "even"}
    assert "only one of" in cli("plot", "run", *flags, "--labels", "items.csv", fails=True).stderr
    assert "not in the vocabulary" in cli("plot", "run", "--include", "99", fails=True).stderr


def test_only_the_largest_label_categories_get_colors(tmp_path, caplog):
    nodes = Embeddings([f"n{number}" for number in range(100)], np.eye(100))
    (tmp_path / "labels").write_text("".join(f"n{number} c{min(number, 59)} other\n" for number in range(100)))
    selection = select_words(ItemNames(nodes), 100, load_label_categories(nodes, tmp_path / "labels"), 1)
    assert (
        selection.group_names[0] == "c59"
        and (selection.group_indices[59:] == 0).all()
        and "40 largest of 60" in caplog.text
    )
    assert len(set(make_palette(len(selection.group_names)))) == MAX_GROUPS


@pytest.mark.parametrize("has_categories", [False, True])
def test_page_does_not_depend_on_unmapped_words(tmp_path, has_categories):
    words = [first + second for first in "abcdefghij" for second in "klmnop"]
    matrix = np.random.default_rng(0).normal(size=(len(words), 8))
    mapped_count, pages = 20, []
    for word_count in (mapped_count, len(words)):
        vectors = Embeddings(words[:word_count], matrix[:word_count])
        names = ItemNames(vectors, {word: f"Name{word}" for word in vectors.words})
        # The larger category among the mapped words is the smaller one in the whole vocabulary.
        word_to_category = {word: "common" if row < 15 else "rare" for row, word in enumerate(vectors.words)}
        categories = index_categories(vectors, word_to_category, "kind") if has_categories else None
        selection = select_words(names, mapped_count, categories, 1)
        layout = compute_tsne_layout(vectors.get_matrix()[selection.row_indices], 1, ignore_progress)
        write_explorer(names, selection, layout, "title", tmp_path / "page.html")
        pages.append((tmp_path / "page.html").read_bytes())
    assert pages[0] == pages[1]
