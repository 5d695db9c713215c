"""Reading and writing word2vec, GloVe and projector files."""

import gzip
import pickle
import tarfile
import tracemalloc
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from benchmarks.gensim_client import create_keyed_vectors
from hogwild_w2v import Embeddings, HogwildError, load
from hogwild_w2v.errors import InputError
from hogwild_w2v.vectors.formats import file_reader, text_rows
from hogwild_w2v.vectors.formats.decimal_rows import parse_regular_rows

WORDS = ["007", "7", "</s>", "NaN", "null", "#", '"', "漢" * 40, "a\xa0b", "a\u2028b"]
MATRIX = np.random.default_rng(0).normal(size=(len(WORDS), 3)).astype("<f4")
MATRIX[0] = np.frombuffer(b"\n \n ?\n\n?  \n?", "<f4")


def encode_binary(end=b"\n", header=b"10 3\n"):
    return header + b"".join(
        word.encode() + b" " + row.tobytes() + end for word, row in zip(WORDS, MATRIX, strict=True)
    )


def encode_text(end="\n", header="10 3\n", separator=" "):
    rows = (separator.join([word, *map(str, row)]) + end for word, row in zip(WORDS, MATRIX, strict=True))
    return (header + "".join(rows)).encode()


FILES = {
    "binary": encode_binary(),
    "binary without newlines": encode_binary(b""),
    "binary, gzipped": gzip.compress(encode_binary()),
    "text": encode_text(),
    "trailing spaces, BOM and CRLF": encode_text(" \r\n", "\ufeff10 3\r\n"),
    "old Mac newlines": encode_text("\r", "10 3\r"),
    "indented columns": encode_text("\n  ", "10 3\n  ", separator="   "),
    "no header": encode_text(header=""),
    "tabs and no last newline": encode_text(header="", separator="\t").rstrip(),
}


@pytest.mark.parametrize("kind", FILES)
@pytest.mark.parametrize("limit", [None, 4, 99])
def test_format_variants_load(tmp_path, monkeypatch, kind, limit):
    monkeypatch.setattr(file_reader, "BLOCK_BYTES", 97)
    (tmp_path / "vectors").write_bytes(FILES[kind])
    vectors = load(tmp_path / "vectors", limit=limit)
    assert vectors.words == WORDS[:limit] and (vectors.w_in == MATRIX[:limit]).all()


@pytest.mark.parametrize(
    "name, format", [("v.bin", None), ("v.vec", None), ("v.txt.gz", "glove"), ("v.bin.bz2", None), ("v.txt.xz", None)]
)
def test_gensim_reads_exports(tmp_path, name, format, gensim):
    (path,) = Embeddings(WORDS, MATRIX).export(tmp_path / name, format)
    gensim_vectors = gensim.models.KeyedVectors.load_word2vec_format(
        path, binary=".bin" in name, no_header=format == "glove"
    )
    assert gensim_vectors.index_to_key == load(path).words == WORDS
    assert (gensim_vectors.vectors == MATRIX).all() and (load(path).w_in == MATRIX).all()


@given(
    arrays(
        np.float32,
        st.tuples(st.integers(1, 5), st.integers(1, 6)),
        elements=st.floats(width=32, allow_nan=False, allow_infinity=False),
    ),
    st.sampled_from(["binary", "text", "glove"]),
)
def test_export_round_trips_every_float(tmp_path_factory, matrix, format):
    path = tmp_path_factory.getbasetemp() / "round-trip"
    Embeddings(WORDS[2 : 2 + len(matrix)], matrix).export(path, format)
    assert (load(path).w_in == matrix).all()


@pytest.mark.parametrize("content", [b"fff?", b"333?fff?", "é漢abc".encode(), b"a\nb 1 x?"])
@pytest.mark.parametrize("row_count", [1, 3])
def test_binary_floats_that_are_valid_utf8_load(tmp_path, content, row_count):
    matrix = np.frombuffer(content * row_count, "<f4").reshape(row_count, -1)
    assert (load(Embeddings(WORDS[:row_count], matrix).export(tmp_path / "v.bin")[0]).w_in == matrix).all()


@pytest.mark.parametrize("matrix", [MATRIX, np.eye(10), MATRIX[:, :1]])
def test_projector_export_is_refused(tmp_path, matrix):
    with pytest.raises(InputError, match="no words"):
        load(Embeddings(WORDS, matrix).export(tmp_path / "v.tsv")[0])


@pytest.mark.parametrize("header, words", [("", ["1", "2"]), ("", ["250.01", "401.9"]), ("2 2\n", ["0.1", "0.2"])])
def test_numeric_words_load(tmp_path, header, words):
    (tmp_path / "v").write_text(header + "".join(f"{word} 0.5 0.25\n" for word in words))
    assert load(tmp_path / "v").words == words


def test_glove_header_omits_the_unknown_word(tmp_path):
    (tmp_path / "v").write_text("2 2\na 0.1 0.2\nb 0.3 0.4\n<unk> 0.2 0.3\n")
    assert load(tmp_path / "v").words == ["a", "b", "<unk>"]


DECIMALS = st.builds("{:.{}f}".format, st.floats(-9, 9), st.integers(1, 14))
IRREGULAR_FIELDS = st.text("-+.0189e:/x_ \t\r\xa0", max_size=6) | st.floats().map(str)


@given(st.lists(st.lists(DECIMALS, min_size=3, max_size=3), min_size=1, max_size=5), st.data())
@settings(max_examples=200)
def test_vectorized_parser_matches_the_general_parser(rows, data):
    if is_edited := data.draw(st.booleans()):
        data.draw(st.sampled_from(rows))[data.draw(st.integers(0, 2))] = data.draw(IRREGULAR_FIELDS)
    separator, end = data.draw(st.sampled_from(" \t")), data.draw(st.sampled_from(["\n", " \n", "\r\n"]))
    lines = [(separator.join([word, *row]) + end).encode() for word, row in zip(WORDS, rows, strict=False)]
    if (parsed := parse_regular_rows(b"".join(lines), 3)) or not is_edited:
        expected_words, expected_rows = text_rows._parse_lines(lines, separator.encode(), 3, 0)
        assert parsed[0] == expected_words and parsed[1].tobytes() == expected_rows.tobytes()


def test_projector_files_and_matrix_selection(tmp_path):
    vectors = Embeddings(["new york", "b"], MATRIX[1:3], MATRIX[3:5])
    numbers, labels = vectors.export(tmp_path / "v.tsv", matrix="sum")
    assert (np.loadtxt(numbers, np.float32, delimiter="\t") == MATRIX[1:3] + MATRIX[3:5]).all()
    assert (labels.name, labels.read_text()) == ("v.metadata.tsv", "new york\nb\n")
    exported = load(vectors.export(tmp_path / "v.bin", matrix="out", spaces="_")[0])
    assert exported.words == ["new_york", "b"] and (exported.w_in == MATRIX[3:5]).all()


def test_word_with_a_space_is_rejected_before_writing(tmp_path):
    with pytest.raises(HogwildError, match=r"'new york'.*--spaces"):
        Embeddings(["new york"], MATRIX[:1]).export(tmp_path / "v.bin")
    assert not any(tmp_path.iterdir())


def test_truncated_utf8_word_needs_an_error_handler(tmp_path):
    (path := tmp_path / "cut.bin").write_bytes(encode_binary().replace(("漢" * 40).encode(), ("漢" * 40).encode()[:98]))
    with pytest.raises(HogwildError, match=r"row 8.*--encoding-errors ignore"):
        load(path)
    assert load(path, encoding_errors="ignore").words[7] == "漢" * 32


def test_duplicate_word_keeps_its_first_vector(tmp_path, caplog):
    (tmp_path / "v").write_text("a 1 2\nb 3 4\na 5 6\n")
    assert load(tmp_path / "v").w_in.tolist() == [[1, 2], [3, 4]] and "repeats" in caplog.text


@pytest.mark.parametrize(
    "content, message",
    [
        (encode_binary()[:-5], "cut off in row 10"),
        (encode_binary(header=b"1000000000000 3\n"), "promises 1,000,000,000,000 rows"),
        (b"5 1000000000000\n", "dimensions"),
        (encode_text(header="9 3\n"), "header is wrong"),
        (encode_text().rsplit(b" ", 1)[0], "row 10"),
        (b"2 2\na 1 x\nb 1 2\n", "row 1"),
        (b"a 1 2\nb nan 2\n", "NaN.*row 2"),
        (gzip.compress(encode_binary())[:-30], "cut off"),
        (b"2 2\na 1 2 3\nb 4 5 6\n", "2 numbers in row 1"),
        (b"a 0.1 0.2\nb 0.3 0.4c 0.5 0.6\n", "2 numbers in row 2"),
        (b"a 1 2\nb\nc 1 2 3 4\n", "2 numbers in row 2"),
        *[
            (pickle.dumps(content, protocol), "is a pickle")
            for content in ({"a": [1.0]}, ["a"], Embeddings(WORDS, MATRIX), MATRIX)
            for protocol in (0, 1, 2, 5)
        ],
        (b"0.1\t0.2\t0.3\n0.2\t0.1\t0.4\n", "no words.*ROW_COUNT 2"),
        (b"2 2\na 0.123456\nb 0.654321\n", "2 numbers in row 1"),
        (b"1 1\na 1\nb 2\n<unk> 3\n", "header is wrong"),
        (b"PK\x03\x04", "end its name in .zip"),
        (tarfile.TarInfo("v.txt").tobuf() + encode_text(), "tar archive"),
        (bytes(range(256)), "starts with binary data"),
        (b"", "is empty"),
        (b"Some prose.\n", "not a vector file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_malformed_file_error_names_the_cause(tmp_path, content, message):
    (tmp_path / "bad").write_bytes(content)
    with pytest.raises(HogwildError, match=f"bad.*{message}"):
        load(tmp_path / "bad")


def save_with_gensim(path, words, matrix, **options):
    create_keyed_vectors(words, matrix).save_word2vec_format(path, **options)
    return path


@pytest.mark.parametrize(
    "word", ["sea salt", "vitamin c", "new car", "las vegas", "new york city", "東京 大学", " fig"]
)
@pytest.mark.parametrize("row", [0, 1, 2])
def test_binary_word_with_a_space_is_reported_and_loads_as_text(tmp_path, monkeypatch, word, row, gensim):
    monkeypatch.setattr(file_reader, "BLOCK_BYTES", 97)
    words = ["fig", "yam"]
    words.insert(row, word)
    for matrix in (np.eye(3, dtype="<f4"), *np.random.default_rng(row).normal(size=(3, 3, 200)).astype("<f4")):
        path = save_with_gensim(tmp_path / "v", words, matrix, binary=True)
        (with_newlines := tmp_path / "c").write_bytes(
            b"%d %d\n" % matrix.shape
            + b"".join(
                f"{name} ".encode() + vector.tobytes() + b"\n" for name, vector in zip(words, matrix, strict=True)
            )
        )
        for source, options in ((path, {}), (path, {"encoding_errors": "ignore"}), (with_newlines, {"limit": row + 1})):
            with pytest.raises(InputError, match=f"space inside the word '{word}' in row {row + 1}.*as text"):
                load(source, **options)
    assert load(save_with_gensim(path, words, matrix, binary=False)).words == words


@pytest.mark.parametrize("dim", [1, 2, 20])
def test_printable_float_bytes_are_not_parsed_as_a_word(tmp_path, dim, gensim):
    words = [*map(str, range(5000)), "a\nb", "\t", "\x01"]
    matrix = np.random.default_rng(0).normal(size=(len(words), dim)).astype("<f4")
    matrix.view("S2")[100:, 0] = b"a "
    vectors = load(save_with_gensim(tmp_path / "v", words, matrix, binary=True))
    assert vectors.words == words and (vectors.w_in == matrix).all()


@pytest.mark.parametrize(
    "word", ["\fThe", "The\v", " The", "The ", "\t", "", " ", "\r", "a\tb", "sea salt", ". . .", "apollo 11"]
)
@pytest.mark.parametrize("row, header", [(0, True), (1, True), (2, True), (1, False)])
def test_text_words_load_as_written(tmp_path, word, row, header, gensim):
    words = ["The", "yam"]
    words.insert(row, word)
    vectors = load(save_with_gensim(tmp_path / "v", words, MATRIX[1:4], write_header=header))
    assert vectors.words == words and (vectors.w_in == MATRIX[1:4]).all()


@pytest.mark.parametrize("word", ["sea salt", "", "\t"])
def test_dim_is_inferred_despite_whitespace_in_the_first_word(tmp_path, word):
    (tmp_path / "v").write_text(f"{word} 0.5 1\nyam 2 3\n")
    assert load(tmp_path / "v").words == [word, "yam"]


@pytest.mark.parametrize("number_format, min_removed_count", [("{:f}", 1), ("{:.18e}", 1), ("{!s}", 5)])
@pytest.mark.parametrize("shape", [(2, 2), (50, 30)])
def test_truncated_last_number_is_rejected_but_missing_newline_is_not(
    tmp_path, number_format, min_removed_count, shape
):
    matrix = np.random.default_rng(0).uniform(-1, -0.1, shape).astype(np.float32)
    content = "\n".join(" ".join([f"w{row}", *map(number_format.format, vector)]) for row, vector in enumerate(matrix))
    (path := tmp_path / "v").write_text(content)
    np.testing.assert_allclose(load(path).w_in, matrix, atol=1e-6)
    for removed_count in range(
        min_removed_count if shape[0] > 2 or number_format == "{:f}" else 20, len(content.split()[-1])
    ):
        path.write_text(content[:-removed_count])
        with pytest.raises(InputError, match=f"cut off inside the last number of row {shape[0]}"):
            load(path)
        assert len(load(path, limit=1)) == 1


def test_short_numbers_need_no_final_newline(tmp_path):
    (tmp_path / "v").write_text("a 0.125 0.375\nb 0.625 1")
    assert load(tmp_path / "v")["b"].tolist() == [0.625, 1]


@pytest.mark.parametrize("other", ["README", "zeta.txt"])
def test_zip_with_several_members_is_rejected(tmp_path, other):
    with zipfile.ZipFile(path := tmp_path / "v.zip", "w") as archive:
        archive.writestr("vectors.txt", encode_text())
    assert load(path).words == WORDS
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr(other, "Vectors of ten words.\n")
    with pytest.raises(InputError, match=f"several files.*{other}.*Unpack"):
        load(path)


@pytest.mark.parametrize("name", ["v.bin", "v.txt"])
def test_export_of_an_empty_word_needs_a_replacement(tmp_path, name):
    vectors = Embeddings(["a", ""], MATRIX[:2])
    for spaces, message in ((None, "row 2 is empty.*--spaces _"), ("", "row 2 is empty"), (" ", "such as '_'")):
        with pytest.raises(InputError, match=message):
            vectors.export(tmp_path / name, spaces=spaces)
    assert load(vectors.export(tmp_path / name, spaces="_")[0]).words == ["a", "_"]


INSERTS = st.binary(max_size=4) | st.sampled_from(
    [b" ", b"\n", b"\r", b"\t", b"\f", b"\xa0", b"\x1c", b"9" * 12, b"e99", b"nan", b"-", b"a b ", b"\xff" * 4]
)


@settings(max_examples=400)
@given(
    st.sampled_from([content for kind, content in FILES.items() if "gzip" not in kind]),
    st.lists(st.tuples(st.integers(0, 8) | st.integers(0, 500), st.integers(0, 12), INSERTS), max_size=4),
    st.none() | st.integers(0, 500),
    st.sampled_from([None, 1, 4]),
)
@pytest.mark.filterwarnings("error")
def test_corrupted_file_gives_valid_vectors_or_an_input_error(tmp_path_factory, content, edits, length, limit):
    for position, removed, inserted in edits:
        content = content[:position] + inserted + content[position + removed :]
    (path := tmp_path_factory.getbasetemp() / "damaged").write_bytes(content[:length])
    tracemalloc.start()
    try:
        vectors = file_reader.read_vector_file(path, limit, "utf-8", "strict")
        words, matrix = vectors.words, vectors.w_in
    except InputError as error:
        assert str(path) in str(error)
    else:
        assert len(set(words)) == len(matrix) > 0 and np.isfinite(matrix).all()
    finally:
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < 4 * file_reader.BLOCK_BYTES


def test_text_round_trips_at_every_magnitude(tmp_path):
    powers = np.concatenate([10.0 ** np.arange(-45, 39), 2.0 ** np.arange(-149, 128)]).astype("<f4").view("<u4")
    bits = np.concatenate([powers - 1, powers, powers + 1, np.random.default_rng(0).integers(0x7F800000, size=50_000)])
    matrix = bits.astype("<u4").view("<f4")[:, None] * np.float32([1, -1])
    assert load(Embeddings(range(len(matrix)), matrix).export(tmp_path / "v.txt")[0]).w_in.tobytes() == matrix.tobytes()


def test_text_omits_trailing_zeros(tmp_path):
    (path,) = Embeddings(["a"], [[0, -1, 0.5, 2**-10, 100, 0.1]]).export(tmp_path / "v.txt")
    assert path.read_text() == "1 6\na 0.0 -1.0 0.5 0.0009765625 1.0e+02 0.100000001\n"
