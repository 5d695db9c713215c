"""Character n-grams, and fastText's models, against the `fasttext` program and gensim."""

import gzip
import itertools
import shutil
import subprocess
import tracemalloc
from functools import cache

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from hogwild_w2v import Embeddings, HogwildError, load
from hogwild_w2v.storage.manifest import ModelMetadata, TokenizerMetadata, create_manifest
from hogwild_w2v.storage.run_metadata import RunMetadata
from hogwild_w2v.text.ngrams import compute_ngram_buckets
from hogwild_w2v.vectors.formats import file_reader
from hogwild_w2v.vectors.subwords import Subwords


def compute_reference_buckets(word, lengths, bucket_count):
    text = b"<" + (word if isinstance(word, bytes) else word.encode()) + b">"
    character_offsets = [offset for offset, byte in enumerate(text) if byte >> 6 != 2] + [len(text)]
    bucket_indices = []
    for first, start in enumerate(character_offsets[:-1] if text != b"<</s>>" else []):
        for length, stop in enumerate(character_offsets[first + 1 :][: lengths[1]], 1):
            if length >= lengths[0] and (length > 1 or 0 < start < stop < len(text)):
                state = 2166136261
                for byte in text[start:stop]:
                    state = (state ^ (byte if byte < 128 else byte + 0xFFFFFF00)) * 16777619 % 2**32
                bucket_indices.append(state % bucket_count)
    return bucket_indices


@given(
    st.lists(st.text(max_size=12) | st.binary(max_size=12) | st.just("</s>")),
    st.lists(st.integers(1, 8), min_size=2, max_size=2).map(sorted),
    st.integers(1, 2**31 - 1),
)
@example([b"a" + b"\x80" * 9 + b"bc", "", "</s>"], (1, 20), 1000)
@example([*map(str, range(5000)), "😀" * 33_000, "z"], (2, 2), 2_000_000)
def test_buckets_match_the_reference_implementation(words, lengths, bucket_count):
    starts, bucket_indices = compute_ngram_buckets(words, lengths, bucket_count)
    assert (starts.dtype, bucket_indices.dtype, starts[-1]) == (np.int64, np.int32, len(bucket_indices))
    actual = [bucket_indices[start:stop].tolist() for start, stop in itertools.pairwise(starts)]
    assert actual == [compute_reference_buckets(word, lengths, bucket_count) for word in words]


@pytest.mark.parametrize("max_indexed", [0, 100])
def test_vector_is_the_mean_of_its_rows_and_unused_buckets_are_zero(monkeypatch, max_indexed):
    monkeypatch.setattr("hogwild_w2v.vectors.subwords._MAX_INDEXED_BUCKETS", max_indexed)
    random = np.random.default_rng(0)
    words, used_buckets = ["cat", "dog", "</s>", "naïveté", "xy" * 900], np.arange(3, 90, 2, dtype=np.int32)
    table, word_rows = np.zeros((100, 64), np.float32), random.normal(size=(5, 64)).astype(np.float32)
    table[used_buckets] = random.normal(size=(len(used_buckets), 64))
    ngram_rows = [table[compute_reference_buckets(word, (3, 6), 100)].astype(float) for word in words]
    for subwords in (Subwords((3, 6), 100, used_buckets, table[used_buckets]), Subwords((3, 6), 100, None, table)):
        composed = subwords.compose_vectors(words, word_rows)
        expected = [np.vstack(rows).mean(axis=0) for rows in zip(word_rows, ngram_rows, strict=True)]
        np.testing.assert_allclose(composed, expected, atol=1e-4)
        np.testing.assert_allclose(
            subwords.compose_vectors(words[:2]), [rows.mean(axis=0) for rows in ngram_rows[:2]], atol=1e-6
        )
        np.testing.assert_allclose(subwords.recover_word_rows(words, composed), word_rows, atol=1e-3)


@pytest.fixture
def prose_vectors():
    """Vectors as from a run on prose: only the vocabulary's buckets have rows, and most buckets are in use."""
    random, words = np.random.default_rng(0), ["government", "governor", "moment", "cat", "привет", "naïve", "</s>"]
    used_buckets = np.unique(compute_ngram_buckets(words, (3, 6), 100)[1])
    subwords = Subwords((3, 6), 100, used_buckets, random.normal(size=(len(used_buckets), 50)).astype(np.float32))
    w_in, w_out = random.normal(size=(2, len(words), 50)).astype(np.float32)
    metadata = RunMetadata(
        create_manifest(tokenizer=TokenizerMetadata("prose"), model=ModelMetadata(len(words), 50, "sgns"))
    )
    return Embeddings(words, subwords.compose_vectors(words, w_in), w_out, np.arange(7, 0, -1), metadata, subwords)


def test_queries_tokenize_and_compose_unknown_words(prose_vectors):
    vector = prose_vectors.subwords.compose_vectors(["goverment"])[0]
    assert "goverment" not in prose_vectors
    np.testing.assert_array_equal(prose_vectors[["cat", "Goverment,"]], [prose_vectors.w_in[3], vector])
    np.testing.assert_allclose(prose_vectors.get_mean_vector("Goverment 東京都", pre_normalize=False), vector)
    assert prose_vectors.most_similar("Goverment")[0] == (
        "government",
        pytest.approx(prose_vectors.similarity("goverment", "government")),
    )
    assert [ranking[0][0] for ranking in prose_vectors.neighbours(["goverment", "ПРИВЕТЫ"], 1)] == [
        "government",
        "привет",
    ]
    assert prose_vectors.analogy("cat", "cats", "goverment", cosmul=True)[0][0] == "government"
    assert prose_vectors.doesnt_match(["goverment", "governments", "government", "приветы", "東京都"]) == "приветы"
    assert (
        prose_vectors.predict_output_word("goverment", 1)[0][0]
        == prose_vectors.words[(prose_vectors.w_out @ vector).argmax()]
    )


@pytest.mark.parametrize("word", ["東京都", "zzzz", "", "\ud800"])
def test_word_without_known_ngrams_is_rejected_despite_hash_collisions(prose_vectors, word):
    assert not word or prose_vectors.subwords.compose_vectors([word]).any()
    for query in (prose_vectors.__getitem__, prose_vectors.most_similar, prose_vectors.predict_output_word):
        with pytest.raises(KeyError, match="none of its character n-grams is known"):
            query(word)


def test_evaluation_reports_subword_coverage_separately(prose_vectors, tmp_path):
    pairs = [("cat", "moment"), ("cat", "governor"), ("naïve", "привет"), ("Goverment", "government"), ("cats", "cat")]
    rated_pairs = "".join(f"{a} {b} {prose_vectors.similarity(a, b)}\n" for a, b in pairs)
    (tmp_path / "pairs.txt").write_text(f"{rated_pairs}cat 東京都 1\n", "utf-8")
    result = prose_vectors.evaluate(tmp_path / "pairs.txt")
    assert (result["covered"], result["in_vocabulary"]["covered"], result["pearson"]) == (5, 3, pytest.approx(1))

    answers = [word for word, _ in prose_vectors.analogy("cat", "moment", "governor")]
    questions = [f"cat moment governor {answers[1]}", "cat cats goverment government", "cat moment governor goverment"]
    (tmp_path / "questions.txt").write_text("\n".join([": all", *questions]), "utf-8")
    result = prose_vectors.evaluate(tmp_path / "questions.txt")
    assert (
        Embeddings(prose_vectors.words, prose_vectors.w_in).evaluate(tmp_path / "questions.txt").items()
        < result.items()
    )
    assert [(part["correct"], part["covered"]) for part in (result, result["with_subwords"])] == [(0, 1), (1, 2)]


KNOWN_WORDS = ["government", "a", "naïve", "привет", "東京", "x😀y", "</s>", *(f"w{number}" for number in range(30))]
UNKNOWN_WORDS = ["goverment", "naïvely", "приветы", "東京都", "x😀", "w" * 300]


def run_fasttext(*arguments, stdin=""):
    if not shutil.which("fasttext"):
        pytest.skip("needs the fasttext program")
    command = ["fasttext", *map(str, arguments)]
    return subprocess.run(command, input=stdin, capture_output=True, encoding="utf-8", check=True, timeout=60).stdout


def assert_fasttext_prints(path, words, expected):
    lines = run_fasttext("print-word-vectors", path, stdin="\n".join(words)).splitlines()
    printed = np.array([line.split()[1:] for line in lines], float)
    np.testing.assert_allclose(printed, expected, atol=1e-6, rtol=5e-5)  # It prints five digits.


@pytest.fixture(scope="module")
def train_fasttext(tmp_path_factory):
    """A cached function that trains a tiny model with a fastText command and options, and returns its path."""
    directory, random = tmp_path_factory.mktemp("fasttext"), np.random.default_rng(0)
    lines = [
        f"__label__{line % 3} {' '.join(random.choice(KNOWN_WORDS[:6] + KNOWN_WORDS[7:], 9))}\n" for line in range(99)
    ]
    (directory / "text").write_text("".join(lines), "utf-8")

    @cache
    def train_model(command="skipgram", options=""):
        output = directory / f"{command}{options}"
        common_options = "-dim 6 -bucket 300 -thread 1 -epoch 2 -t 1 -minCount 1"
        run_fasttext(
            command, "-input", directory / "text", "-output", output, *common_options.split(), *options.split()
        )
        return directory / f"{output.name}.bin"

    return train_model


@pytest.mark.parametrize(
    "command, options",
    [
        ("skipgram", ""),
        ("cbow", "-minn 1 -maxn 2 -loss hs"),
        ("supervised", "-maxn 4"),
        ("supervised", "-wordNgrams 2"),
    ],
)
def test_loaded_model_matches_the_fasttext_program(train_fasttext, command, options):
    vectors = load(path := train_fasttext(command, options))
    words = KNOWN_WORDS + (UNKNOWN_WORDS if vectors.subwords else [])
    assert_fasttext_prints(path, words, vectors[words])
    assert_fasttext_prints(path, vectors.words, vectors.w_in)
    assert (vectors.subwords is None, vectors.w_out is None) == ("wordNgrams" in options, command != "skipgram")
    assert sorted(vectors) == sorted(KNOWN_WORDS) and vectors.counts[vectors.get_index("</s>")] == 99


@pytest.mark.parametrize("block_bytes", [101, 1 << 20])
def test_compressed_or_limited_model_gives_the_same_vectors(train_fasttext, tmp_path, monkeypatch, block_bytes):
    expected = load(train_fasttext())
    monkeypatch.setattr(file_reader, "BLOCK_BYTES", block_bytes)
    (compressed_path := tmp_path / "model.gz").write_bytes(gzip.compress(train_fasttext().read_bytes()))
    for vectors, size in [
        (load(compressed_path), len(KNOWN_WORDS)),
        (load(compressed_path, limit=20), 20),
        (load(train_fasttext(), limit=3), 3),
    ]:
        assert (vectors.words, vectors.counts.tolist()) == (expected.words[:size], expected.counts[:size].tolist())
        assert len(vectors.most_similar("goverment", restrict_vocab=2)) == 2
        np.testing.assert_array_equal(vectors[UNKNOWN_WORDS], expected[UNKNOWN_WORDS])
        np.testing.assert_array_equal(vectors.get_matrix("sum"), expected.get_matrix("sum")[:size])


def test_non_utf8_word_keeps_its_vector(train_fasttext, tmp_path):
    (path := tmp_path / "model.bin").write_bytes(
        train_fasttext().read_bytes().replace(b"government\0", b"governm\xe9nt\0")
    )
    with pytest.raises(HogwildError, match="not utf-8"):
        load(path)
    exact, latin = load(path, encoding_errors="surrogateescape"), load(path, encoding="latin-1")
    np.testing.assert_array_equal(load(path, encoding_errors="ignore")["governmnt"], exact["governm\udce9nt"])
    assert latin.subwords is None and (latin["governmént"] == exact["governm\udce9nt"]).all()


def test_unversioned_format_is_rejected(train_fasttext, tmp_path):
    (path := tmp_path / "early.bin").write_bytes(train_fasttext().read_bytes()[8:])
    with pytest.raises(HogwildError, match="fastText model in the early format"):
        load(path)


def test_quantized_model_is_rejected(train_fasttext):
    model = train_fasttext("supervised", "-maxn 4")
    run_fasttext("quantize", "-input", model.with_name("text"), "-output", model.with_suffix(""))
    with pytest.raises(HogwildError, match="quantised fastText model"):
        load(model.with_suffix(".ftz"))


@pytest.mark.filterwarnings("error")
@settings(max_examples=150)
@given(st.integers(4, 92) | st.integers(4, 10_000), st.none() | st.binary(min_size=1, max_size=4), st.booleans())
@example(2000, b"\xff" * 8, False)
def test_corrupted_model_is_rejected_or_finite_in_bounded_memory(train_fasttext, offset, patch, is_compressed):
    content = train_fasttext().read_bytes()
    offset %= len(content)
    content = content[:offset] if patch is None else content[:offset] + patch + content[offset + len(patch) :]
    (path := train_fasttext().with_name("damaged")).unlink(missing_ok=True)
    path.write_bytes(gzip.compress(content, 1) if is_compressed else content)
    tracemalloc.start()
    try:
        vectors = load(path)
        assert patch and np.isfinite(vectors.get_matrix()).all()
    except HogwildError as error:
        assert str(path) in str(error)
    finally:
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < 20e6


def test_export_matches_when_loaded_and_in_fasttext(prose_vectors, tmp_path):
    [path] = prose_vectors.export(tmp_path / "model.bin", "fasttext")
    words, loaded = [*prose_vectors.words[:-1], "goverment", "приветы", "naïvely"], load(path)
    np.testing.assert_allclose(loaded[words], prose_vectors[words], atol=1e-5)
    assert (loaded.counts == prose_vectors.counts).all() and (loaded.w_out == prose_vectors.w_out).all()
    assert_fasttext_prints(path, [*words, "</s>"], prose_vectors[[*words, "</s>"]])


def test_export_matches_in_gensim(prose_vectors, tmp_path, gensim):
    [path] = prose_vectors.export(tmp_path / "model.bin", "fasttext")
    words = [*prose_vectors.words[:-1], "goverment", "приветы", "naïvely"]
    model = gensim.models.fasttext.load_facebook_model(str(path))
    for vectors in (model.wv, gensim.models.fasttext.load_facebook_vectors(str(path))):
        np.testing.assert_allclose(vectors[words], prose_vectors[words], atol=1e-5)
    assert (model.syn1neg == prose_vectors.w_out).all()


def test_gensim_reads_an_export_without_buckets(demo_run, tmp_path, gensim):
    vectors = load(demo_run)
    [path] = vectors.export(tmp_path / "model.bin", "fasttext")
    np.testing.assert_array_equal(gensim.models.fasttext.load_facebook_model(str(path)).wv[vectors.words], vectors.w_in)


def test_command_reports_out_of_vocabulary_words(cli, prose_vectors, tmp_path):
    result = cli(
        "similar", *prose_vectors.export(tmp_path / "model.bin", "fasttext"), "goverment", "governor", "-n", 1, "--json"
    )
    assert '"government"' in result.stdout and "spelling alone: 'goverment'." in result.stderr


def test_run_without_subwords_exports_without_buckets(cli, demo_run, tmp_path):
    vectors = load(demo_run)
    cli("export", demo_run, path := tmp_path / "model.bin", "--format", "fasttext")
    assert_fasttext_prints(path, vectors.words, vectors.w_in)
    with pytest.raises(HogwildError, match="both matrices"):
        vectors.export(path, "fasttext", matrix="sum")
