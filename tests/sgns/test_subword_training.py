import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hogwild_w2v import HogwildError, load, train
from hogwild_w2v.sgns.damping import compute_damping_factors
from hogwild_w2v.sgns.engine_registry import get_engine_class
from tests.support.helpers import ENGINES, generate_community_walks

STEMS = ["walk", "jump", "read", "sing", "кошк", "cook"]


def format_node_word(node):
    """The 10 nodes of a community share a stem."""
    return STEMS[node // 10] + "abcdefghij"[node % 10] * 2


TEXT = [
    list(map(format_node_word, walk))
    for walk in generate_community_walks(300, 20, node_count=60, community_size=10).tolist()
]


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("architecture", ["skipgram", "cbow"])
@pytest.mark.slow
def test_an_unseen_word_is_nearest_to_words_with_its_stem(engine, architecture, tmp_path):
    train(TEXT, subwords="3-6", dim=16, engine=engine, architecture=architecture, workers=2, out=tmp_path)
    vectors = load(tmp_path)
    for stem in STEMS:
        assert stem + "xyz" not in vectors
        assert all(word.startswith(stem) for word, _ in vectors.most_similar(stem + "xyz", topn=5))


def test_ngrams_survive_save_export_and_fine_tuning(tmp_path):
    pretrained = train(TEXT, subwords="3-5", buckets=5000, dim=16)
    pretrained.save(tmp_path / "run")
    (model,) = pretrained.export(tmp_path / "model.bin", "fasttext")
    load(model).save(tmp_path / "from-bin")
    for source in (tmp_path / "run", model, tmp_path / "from-bin"):
        np.testing.assert_allclose(load(source)["walking"], pretrained["walking"], atol=1e-5)
        vectors = train([["cookie", *line] for line in TEXT[5::6][:10]], init_from=source)
        assert vectors.subwords.ngram_lengths == (3, 5) and vectors.most_similar("cookie", topn=1)[0][0].startswith(
            "cook"
        )
        assert np.linalg.norm(vectors["walking"] - pretrained["walking"]) < 0.1 * np.linalg.norm(pretrained["walking"])


def test_ids_have_no_subwords():
    with pytest.raises(HogwildError, match="integer ids"):
        train(generate_community_walks(50, 10), subwords="3-6")


@pytest.mark.parametrize("engine", ENGINES)
@given(sizes=st.lists(st.integers(0, 70), min_size=1, max_size=20))
def test_row_segment_sums_match_reference(engine, sizes):
    random, starts = np.random.default_rng(0), np.cumsum([3, *sizes])
    matrix, members = (
        random.normal(size=(9, 32)).astype(np.float32),
        random.integers(9, size=starts[-1], dtype=np.int32),
    )
    expected = [matrix[part].sum(axis=0) for part in np.split(members, starts)[1:-1]]
    np.testing.assert_allclose(
        get_engine_class(engine).get_row_sum_function()(matrix, starts, members), expected, atol=1e-4
    )


def test_equal_changes_are_averaged_and_unrelated_ones_summed():
    assert compute_damping_factors(np.array([[3.0, 0], [1, 1], [0, 0]]), np.array([3, 2, 2])) == pytest.approx(
        [1 / 3, 1, 1]
    )
