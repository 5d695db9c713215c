"""Reading a corrupted file raises HogwildError or gives a valid result: the intact one if a checksum covers the file.

The environment variable DAMAGE_ROUNDS sets the number of corruptions per case.
"""

import bz2
import gzip
import io
import json
import lzma
import os
import shutil
import zipfile
from functools import partial
from itertools import product
from random import Random

import numpy as np
import pytest

from hogwild_w2v import HogwildError, Word2Vec, load, resume, train
from hogwild_w2v.cli.model_commands import run_info
from hogwild_w2v.storage.integrity import compute_array_checksum
from hogwild_w2v.training.initializers import build_config_and_initializer
from hogwild_w2v.vectors.label_evaluation import read_labels
from tests.support import damage
from tests.support.helpers import read_token_lines
from tests.support.paths import STORED

ROUND_COUNT = int(os.environ.get("DAMAGE_ROUNDS", 20))
SAMPLE_TEXT = "Ann left the port of New York, é1 é2 parks"


def export_sample(format, directory):
    vectors = load(STORED / "v2" / "finished-tree")
    return vectors.export(directory / "intact", format)[0].read_bytes()


def compress_zip(content):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr(zipfile.ZipInfo("member"), content, zipfile.ZIP_DEFLATED)
    return file.getvalue()


def check_vectors(path):
    vectors = load(path)
    assert np.isfinite(vectors.get_matrix()).all() and len(vectors.most_similar(vectors.words[0])) < len(vectors)
    assert vectors.embed([SAMPLE_TEXT]).shape == (1, vectors.dim)


def check_graph(path, **settings):
    assert read_token_lines(corpus=path, graph=True, walks=1, walk_length=4, q=2, workers=1, **settings)


def check_evaluation_set(path):
    assert load(STORED / "v1" / "finished").evaluate(path)["total"]


def check_labels(path):
    assert all(node and label for node, label in read_labels(path)[1])


COMPRESSORS = {".gz": partial(gzip.compress, mtime=0), ".bz2": bz2.compress, ".xz": lzma.compress, ".zip": compress_zip}
FILE_CASES = {
    **{format: (check_vectors, format) for format in ("binary", "text", "glove", "fasttext")},
    "edges": (check_graph, "# roads\na b\nb c 2.5\nc é {'weight': 3}\né a\nlone\n".encode()),
    "edge table": (
        partial(check_graph, directed=True),
        b'source,target,weight\r\na,"b, c",1\r\n"b, c",d,2\r\nd,a,.5\r\n',
    ),
    "matrix market": (check_graph, b"%%MatrixMarket matrix coordinate real general\n3 3 3\n1 2 1\n2 3 4\n3 1 2\n"),
    "adjacency": (partial(check_graph, adjacency=True), b"1: 2 3 4\n2: 3\n4:\n5 1 2\n"),
    "labels": (check_labels, b"node,label\n1,a\n2,b,c\n3,a\n"),
    "analogies": (check_evaluation_set, ": near\né1 é2 é3 é4\né1 é2 é3 x\n: gram\né9 é10 é11 é12\n".encode()),
    "pairs": (check_evaluation_set, "# title\nword1\tword2\tscore\né1\té2\t9.5\né1\té20\t1\né3\té4\t7\n".encode()),
}


def read_corrupted_file(kind, random, directory):
    read, content = FILE_CASES[kind]
    content = content if isinstance(content, bytes) else export_sample(content, directory)
    suffix = random.choice(list(COMPRESSORS)) if random.random() < 0.2 else ""
    (path := directory / f"damaged{suffix}").write_bytes(
        damage.corrupt_bytes(random, COMPRESSORS.get(suffix, bytes)(content))
    )
    read(path)


def get_model_results(vectors):
    """Return everything that queries of `vectors` depend on, in a form that `==` compares exactly."""
    arrays = (vectors.w_in, vectors.w_out, vectors.counts, vectors.tree, vectors.subwords and vectors.subwords.matrix)
    assert np.isfinite(vectors.w_in).all()
    return {
        "words": vectors.words,
        "arrays": [None if array is None else np.asarray(array).tobytes() for array in arrays],
        "neighbors": vectors.most_similar(vectors.words[0]),
        "tokens": vectors.tokenize(SAMPLE_TEXT),
        "embedding": vectors.embed([SAMPLE_TEXT]).tobytes(),
    }


def print_info(run_path):
    run_info(run_path, as_json=False)
    run_info(run_path, as_json=True)
    return get_model_results(load(run_path))


def prepare_init_from(run_path):
    return get_model_results(build_config_and_initializer({"init_from": run_path})[1].pretrained)


def save_copy(run_path):
    load(run_path).save(run_path.with_name("copy"), overwrite=True)
    return get_model_results(load(run_path.with_name("copy")))


def export_files(run_path):
    vectors = load(run_path)
    exports = [vectors.export(run_path.with_name("export"), name)[0].read_bytes() for name in ("text", "fasttext")]
    return get_model_results(vectors) | {"exports": exports}


def query_run(run_path):
    return get_model_results(load(run_path))


def query_word2vec(run_path):
    model = Word2Vec.load(run_path)
    prediction = model.predict_output_word(model.wv.index_to_key[:1])
    assert prediction
    return get_model_results(model.wv) | {"prediction": prediction, "attributes": (model.window, model.corpus_count)}


def resume_run(run_path):
    vectors = resume(run_path, corpus=run_path / "text.txt" if (run_path / "text.txt").exists() else None, workers=1)
    results = get_model_results(vectors)
    assert get_model_results(load(run_path)) == results
    return results


def fine_tune(run_path):
    lines = [["é1", "é2", "port", "new", "york", "fresh"]] * 20
    if not (run_path / "word2vec.json").exists():
        return get_model_results(train(lines, init_from=run_path, phrases=0, epochs=1, engine="numpy", workers=1))
    model = Word2Vec.load(run_path)
    assert model.train(lines, total_examples=20, epochs=1)[1] == 120
    return get_model_results(model.wv)


LOADING_CASES = [
    *product(
        ("v1/finished", "v2/finished", "v2/finished-tree", "v3/finished-tree"),
        (query_run, print_info, prepare_init_from, save_copy, export_files),
    ),
    *product(("v2/word2vec-class", "v3/word2vec-class"), [query_word2vec]),
]
TRAINING_CASES = [
    *product(("v1/unfinished", "v1/unfinished-prose", "v2/unfinished", "v2/unfinished-tree"), [resume_run]),
    *product(("v3/unfinished", "v3/with-pending-run"), [resume_run]),
    *product(("v1/finished", "v2/finished-tree", "v3/finished-tree", "v2/word2vec-class"), [fine_tune]),
]


def copy_sample(sample, directory):
    shutil.rmtree(directory / "run", ignore_errors=True)
    return shutil.copytree(STORED / sample, directory / "run")


def corrupt_run(run_path, random):
    """Corrupt or delete one file in `run_path`, and return its path."""
    paths = sorted(path for path in run_path.rglob("*") if path.is_file())
    # These two files have the most fields to validate.
    path = random.choices(paths, [8 if path.name in ("checkpoint.npz", "word2vec.json") else 1 for path in paths])[0]
    if random.random() < 0.97:
        path.write_bytes(damage.read_corrupted_bytes(random, path))
    else:
        path.unlink()
    return path


def is_covered_by_checksum(sample, path):
    """Return whether the format of `sample` guarantees that damage to its file `path` cannot change a result."""
    version = int(sample[1])
    if path.suffix == ".npy":
        return version >= 2
    # An unfinished run's config may be edited. A checkpoint has only CRCs, which `corrupt_checkpoint` recomputes.
    is_finished = "unfinished" not in sample and "pending" not in sample
    return version >= 3 and (is_finished or path.name == "vocab.json")


@pytest.mark.parametrize("kind", FILE_CASES)
def test_corrupted_file_is_valid_or_rejected(tmp_path, kind):
    error_count = 0
    for seed in range(ROUND_COUNT):
        try:
            read_corrupted_file(kind, Random(f"{kind} {seed}"), tmp_path)
        except HogwildError:
            error_count += 1
    assert error_count, "No corruption was detected."


@pytest.mark.parametrize(
    "sample, operation", [*LOADING_CASES, *(pytest.param(*case, marks=pytest.mark.slow) for case in TRAINING_CASES)]
)
def test_corrupted_run_is_rejected_or_gives_the_intact_results(tmp_path, sample, operation):
    expected, error_count = operation(copy_sample(sample, tmp_path)), 0
    for seed in range(ROUND_COUNT):
        run_path = copy_sample(sample, tmp_path)
        path = corrupt_run(run_path, Random(f"{sample} {operation.__name__} {seed}"))
        try:
            actual = operation(run_path)
        except HogwildError as error:
            assert "Worker" not in str(error), "It must be rejected before any training."
            error_count += 1
        else:
            if is_covered_by_checksum(sample, path):
                assert actual == expected, f"Seed {seed} corrupted {path.name}."
    assert error_count, "No corruption was detected."


@pytest.mark.parametrize("name, value", [("tree.npy", 10**6), ("buckets.npy", 64)])
def test_out_of_range_index_is_rejected_despite_a_valid_checksum(tmp_path, name, value):
    run_path = shutil.copytree(STORED / "v2" / "finished-tree", tmp_path / "run")
    array, manifest = np.load(run_path / name), json.loads((run_path / "manifest.json").read_bytes())
    array[-1] = value
    manifest["checksums"][name] = compute_array_checksum(array)
    np.save(run_path / name, array)
    (run_path / "manifest.json").write_text(json.dumps(manifest))
    with pytest.raises(HogwildError, match=name):
        load(run_path)


@pytest.mark.parametrize(
    "name, edit",
    [
        ("rows", lambda rows: rows - 2),
        ("rows", lambda rows: rows[::-1]),
        ("tree", lambda tree: tree + 1),
        ("buckets", lambda buckets: buckets[::-1]),
        ("w_in", lambda w_in: w_in[:1]),
        ("gains", lambda gains: gains * np.nan),
    ],
)
def test_inconsistent_checkpoint_is_rejected(tmp_path, name, edit):
    run_path = shutil.copytree(STORED / "v2" / "unfinished-tree", tmp_path / "run")
    arrays = dict(np.load(run_path / "checkpoint.npz"))
    np.savez(run_path / "checkpoint.npz", **arrays | {name: edit(arrays[name])})
    with pytest.raises(HogwildError, match=r"Delete .* to resume from the start"):
        resume(run_path, corpus=run_path / "text.txt")


def test_stale_resume_files_beside_a_finished_run_are_removed(tmp_path):
    run_path = shutil.copytree(STORED / "v2" / "unfinished", tmp_path / "run")
    shutil.copytree(STORED / "v2" / "finished", run_path, dirs_exist_ok=True)
    (run_path / "kept-corpus" / ".words.json.0a1b.partial").touch()
    with pytest.raises(HogwildError, match="finished already"):
        resume(run_path)
    assert (
        not (run_path / "checkpoint.npz").exists()
        and not (run_path / "kept-corpus").exists()
        and len(load(run_path)) == 36
    )
