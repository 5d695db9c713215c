"""Text embedding through `Embeddings.embed`, the embed command and `TextVectorizer`."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.compose import ColumnTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from hogwild_w2v import Embeddings, HogwildError, load, train
from hogwild_w2v.config.limits import MAX_TOKEN_BYTES
from hogwild_w2v.text.tokenizer import Tokenizer
from hogwild_w2v.vectors.search import normalize_rows
from hogwild_w2v.vectors.sklearn import TextVectorizer

WORDS = ["the", "oil", "price", "rose"]
COUNTS = np.array([9000, 900, 90, 10])
VECTORS = Embeddings(WORDS, np.random.default_rng(0).normal(size=(4, 300)), counts=COUNTS)


@given(st.lists(st.lists(st.sampled_from([*WORDS, "unknown"]), max_size=6), max_size=8), st.sampled_from([1, 200]))
def test_row_is_the_weighted_mean_independent_of_the_batch(texts, repeats):
    texts = [text * repeats for text in texts]
    rows = VECTORS.embed(map(" ".join, texts))
    assert rows.shape == (len(texts), 300) and rows.dtype == np.float32
    for text, row in zip(texts, rows, strict=True):
        weights = np.array([text.count(word) for word in WORDS]) * 1e-3 / (1e-3 + COUNTS / 10_000)
        np.testing.assert_allclose(row, normalize_rows(weights @ VECTORS.w_in), atol=1e-5)
        assert (VECTORS.embed([text])[0] == row).all()


@given(
    st.lists(st.lists(st.sampled_from([*WORDS, "Oil", "</doc>", "Σ", *" \n\r\t\0,'\xa0\ufeff"])).map("".join)),
    st.sampled_from([None, "whitespace", "prose"]),
)
def test_raw_texts_give_the_rows_of_their_tokens(texts, split):
    run = Embeddings([*WORDS, "</doc>", "doc"], np.eye(6))
    run.tokenizer = Tokenizer(split)
    for text, row in zip(texts, run.embed(texts), strict=True):
        assert (row == run.embed([run.tokenize(text)])[0]).all()


def test_embed_handles_punctuation_missing_values_and_integer_ids():
    assert (VECTORS.embed(["The (oil) price."]) == VECTORS.embed([WORDS[:3]])).all()
    assert not VECTORS.embed([None, np.nan, pd.NA, "", [], "?!"]).any()
    assert (VECTORS.embed(pa.array(["oil", None])) == VECTORS.embed(["oil", ""])).all()
    assert (VECTORS.embed(["oil " + "x" * (MAX_TOKEN_BYTES + 1)]) == VECTORS.embed(["oil"])).all()
    rows = Embeddings([7, 3], np.eye(2)).embed([[7, 3], "3 9", np.array([7, -1])], "mean")
    assert rows.tolist() == [[0.5, 0.5], [0, 1], [1, 0]]


@pytest.mark.parametrize("texts", ["oil", pd.DataFrame({"oil": ["price"]}), [b"oil"], [3], [[["oil"]]], [[1.5]], None])
def test_invalid_texts_argument_is_rejected(texts):
    with pytest.raises(HogwildError, match=r"text|token"):
        VECTORS.embed(texts)


def test_embed_applies_phrases_subwords_and_stopwords(tmp_path):
    (tmp_path / "stop").write_text("yorker")
    lines = [f"w{n % 40} New York w{n % 37} yorker w{n % 31}" for n in range(400)]
    settings = {"phrases": 1, "phrase_threshold": 0.9, "phrase_score": "npmi", "stopwords": tmp_path / "stop"}
    run = train(lines, split="prose", subwords="3-4", dim=8, epochs=2, workers=1, engine="numpy", **settings)
    rows = run.embed(["New York!", ["new", "york"], "Yorks", "yorker"], "mean")
    np.testing.assert_allclose(rows, [*run[["new_york", "new_york", "yorks"]], np.zeros(8)], atol=1e-6)


def test_the_command_keeps_every_line_and_row(cli, demo_run, tmp_path):
    (tmp_path / "lines.txt").write_bytes(b"king queen\r\n\r\nparis\r\n")
    (tmp_path / "table.csv").write_text('id,body\n1,"king\nqueen"\n2,\n3,paris\n')
    expected = load(demo_run).embed(["king queen", "", "paris"])
    assert "1 of 3" in cli("embed", demo_run, "lines.txt", "--out", "a.npy").stderr
    assert (np.load(tmp_path / "a.npy") == expected).all()
    cli("embed", demo_run, "table.csv", "--text", "body", "--out", "b.csv")
    assert (pd.read_csv(tmp_path / "b.csv").to_numpy(np.float32) == expected).all()
    assert "is the input" in cli("embed", demo_run, "table.csv", "--out", "table.csv", "--overwrite", fails=True).stderr


def test_embed_command_writes_the_file_and_line_of_each_row(cli, tmp_path):
    Embeddings(["oil", "gas"], np.eye(2)).save(tmp_path / "run")
    (directory := tmp_path / "documents").mkdir()
    (directory / "a, b.txt").write_text("oil\n\ngas\n")
    (directory / "c.txt").write_text("gas")
    expected = [[str(directory.resolve() / "a, b.txt"), line] for line in (1, 2, 3)]
    expected.append([str(directory.resolve() / "c.txt"), 1])
    for name in ("v.csv", "v.npy"):
        cli("embed", "run", "documents", "--out", name)
    table = pd.read_csv(tmp_path / "v.csv")
    assert table[["file", "line"]].to_numpy().tolist() == expected
    assert pd.read_csv(tmp_path / "v.rows.csv").equals(table[["file", "line"]])
    assert (
        np.load(tmp_path / "v.npy").tolist()
        == table[["v0", "v1"]].to_numpy().tolist()
        == [[1, 0], [0, 0], [0, 1], [0, 1]]
    )


def test_embed_command_rejects_ambiguous_csv_input_and_run_file_output(cli, tmp_path):
    Embeddings(["café", "oil"], np.eye(2)).save(tmp_path / "run")
    (tmp_path / "one.csv").write_text("oil\ncafé\n", "latin-1")
    arguments = ("embed", "run", "one.csv", "--encoding", "latin-1", "--overwrite", "--out")
    assert "--text" in cli(*arguments, "a.npy", fails=True).stderr
    assert "file of the run" in cli(*arguments, "run/w_in.npy", "--lines", fails=True).stderr
    cli(*arguments, "a.npy", "--lines")
    assert np.load(tmp_path / "a.npy").tolist() == [[0, 1], [1, 0]]


def test_the_transformer_takes_columns_and_stored_vectors(demo_run):
    frame = pd.DataFrame({"title": ["King", None], "body": ["queen", "paris"]})
    rows = ColumnTransformer([("text", TextVectorizer(demo_run), ["title", "body"])]).fit_transform(frame)
    assert (rows == load(demo_run).embed(["king queen", "paris"])).all()
    with pytest.raises(HogwildError, match="dim"):
        TextVectorizer(demo_run, dim=5).fit(frame)


@pytest.mark.parametrize("columns", ["text", ["text"]])
def test_pandas_output_keeps_the_index(columns):
    frame = pd.DataFrame({"text": WORDS, "row": range(4)}).iloc[[2, 0, 3, 1]]
    steps = [("text", TextVectorizer(VECTORS), columns), ("row", "passthrough", ["row"])]
    transformer = ColumnTransformer(steps).set_output(transform="pandas")
    for result in (transformer.fit_transform(frame), transformer.transform(frame)):
        assert result.index.tolist() == result["row__row"].tolist() == [2, 0, 3, 1]
        assert (result.iloc[:, :-1].to_numpy() == VECTORS.embed(frame["text"])).all()


@pytest.mark.slow
def test_the_transformer_trains_in_a_parallel_search():
    rng, topics = np.random.default_rng(0), np.arange(400) % 2
    texts = [" ".join(f"W{word}," for word in 20 * topic + rng.integers(20, size=8)) for topic in topics]
    pipeline = make_pipeline(TextVectorizer(epochs=10, workers=2), LogisticRegression())
    search = GridSearchCV(pipeline, {"textvectorizer__dim": [8, 16]}, cv=2, n_jobs=2, error_score="raise")
    assert search.fit(texts, topics).best_score_ > 0.95
