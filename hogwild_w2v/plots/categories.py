"""Selection of the words on a map, and of the group that colours each."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from hogwild_w2v.config.yaml_file import read_yaml_mapping
from hogwild_w2v.corpus import demo_corpus
from hogwild_w2v.errors import InputError
from hogwild_w2v.plots.canvas import BASE_COLORS
from hogwild_w2v.vectors import Embeddings, search
from hogwild_w2v.vectors.display_names import ItemNames
from hogwild_w2v.vectors.label_evaluation import read_labels

log = logging.getLogger(__name__)

ENGLISH_CATEGORIES_PATH = Path(__file__).with_name("english.yaml")
MIN_ENGLISH_WORDS = 20
MIN_CUSTOM_WORDS = 2
MAX_CLUSTERS = 12
MAX_GROUPS = 40
NO_GROUP = -1


@dataclass(frozen=True)
class WordSelection:
    row_indices: np.ndarray  # into the vectors, ascending, so the most frequent come first
    group_indices: np.ndarray  # for each row, an index into `group_names`, or NO_GROUP
    group_names: list[str]
    legend_title: str
    is_clustered: bool = False


@dataclass(frozen=True)
class Categories:
    title: str
    row_to_category: dict[int, str]  # For a word list, its order is that of the legend.
    is_word_list: bool = False  # Its words take priority over more frequent ones.


def read_categories(path: Path) -> dict[str, list[str]]:
    """Return the words of each category in the YAML file `path`: a list, or text separated by spaces or commas."""
    categories = {}
    for name, words in read_yaml_mapping(path).items():
        words = words.replace(",", " ").split() if isinstance(words, str) else words or []
        if not isinstance(words, list) or not all(isinstance(word, str) for word in words):
            raise InputError(f"In {path}, the category {name!r} should be a list of words.")
        categories[name] = words
    return categories


def load_word_categories(vectors: Embeddings, path: Path | None) -> Categories | None:
    """Return the categories in `path`, or else the built-in ones. Return None if `vectors` has too few of the words."""
    is_custom = path is not None or vectors.is_demo
    categories = (
        demo_corpus.build_categories()
        if is_custom and path is None
        else read_categories(path or ENGLISH_CATEGORIES_PATH)
    )
    row_to_category: dict[int, str] = {}
    for name, words in categories.items():
        for word in words:
            spellings = (vectors.parse_key(word), word.capitalize(), word.lower())
            if rows := [vectors.get_index(spelling) for spelling in spellings if spelling in vectors]:
                row_to_category.setdefault(min(rows), name)
    if len(row_to_category) < (MIN_CUSTOM_WORDS if is_custom else MIN_ENGLISH_WORDS):
        return None
    return Categories("Categories", row_to_category, is_word_list=True)


def load_label_categories(vectors: Embeddings, path: Path, **table_settings: Any) -> Categories:
    """Return the first label in the file `path` of each node of `vectors`, as its category.

    `table_settings` are those of `read_labels`.
    """
    first_labels = dict(reversed(read_labels(path, **table_settings)[1]))
    if not (word_to_category := {word: first_labels[str(word)] for word in vectors.words if str(word) in first_labels}):
        raise InputError(f"{path} labels no word of the vectors, such as {vectors.words[0]!r:.40}.")
    return index_categories(vectors, word_to_category, "Labels")


def index_categories(vectors: Embeddings, word_to_category: dict[Any, str], title: str) -> Categories:
    """Convert `word_to_category`, whose keys are words of `vectors`, to categories by row with the legend `title`."""
    return Categories(title, {vectors.get_index(word): name for word, name in word_to_category.items()})


def select_words(
    names: ItemNames, word_count: int, categories: Categories | None, seed: int, included_rows: Sequence[int] = ()
) -> WordSelection:
    """Select the words to map, and assign them to groups.

    Args:
        names: The vectors and their display names.
        word_count: How many words to select: those of a word list in `categories` first, then the most frequent.
        categories: The groups, or None to cluster the words.
        seed: The seed of the clustering.
        included_rows: Rows to select in addition.

    Returns:
        The rows, their groups and the legend.
    """
    row_to_category = categories.row_to_category if categories else {}
    candidate_rows = [
        *(sorted(row_to_category) if categories and categories.is_word_list else ()),
        *range(min(word_count, len(names.vectors))),
    ]
    rows = np.unique([*list(dict.fromkeys(candidate_rows))[:word_count], *included_rows])
    if categories is None:
        return _cluster_words(names, rows, seed)
    legend = _build_legend(categories, rows.tolist())
    group_index_by_name: dict[str | None, int] = {name: index for index, name in enumerate(legend)}
    groups = np.array([group_index_by_name.get(row_to_category.get(row), NO_GROUP) for row in rows.tolist()])
    return WordSelection(rows, groups, legend, categories.title)


def _build_legend(categories: Categories, rows: list[int]) -> list[str]:
    """Return the categories that get a colour. Only the mapped `rows` count, so nothing leaks about other rows."""
    sizes = Counter(categories.row_to_category[row] for row in rows if row in categories.row_to_category)
    if categories.is_word_list:
        return [name for name in dict.fromkeys(categories.row_to_category.values()) if name in sizes]
    if len(sizes) > MAX_GROUPS:
        log.warning(f"Only the {MAX_GROUPS} largest of {len(sizes):,} categories have a colour.")
    return sorted(sizes, key=lambda name: (-sizes[name], name))[:MAX_GROUPS]


def _cluster_words(names: ItemNames, rows: np.ndarray, seed: int) -> WordSelection:
    """Group `rows` by k-means. Name each cluster after its three most central words, or one display name."""
    from sklearn.cluster import KMeans

    unit_vectors = search.normalize_rows(names.vectors.get_matrix()[rows])
    cluster_count = max(1, min(MAX_CLUSTERS, len(BASE_COLORS), len(np.unique(unit_vectors, axis=0)) // 4))
    kmeans = KMeans(cluster_count, n_init=3, random_state=seed).fit(unit_vectors)
    legend = []
    for index, centroid in enumerate(kmeans.cluster_centers_):
        members = np.flatnonzero(kmeans.labels_ == index)
        central_rows = rows[
            members[search.select_top_k(unit_vectors[members] @ centroid, 1 if names.display_names else 3)]
        ]
        legend.append(", ".join(names.get_display_name(names.vectors.words[row]) for row in central_rows))
    return WordSelection(rows, kmeans.labels_, legend, "Clusters", is_clustered=True)
