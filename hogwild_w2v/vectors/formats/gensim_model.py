"""Conversion of a `Word2Vec`, `FastText` or `KeyedVectors` that gensim 3.8 or 4 saved to the components of a run."""

from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from hogwild_w2v.config.limits import MAX_DIM
from hogwild_w2v.errors import InputError
from hogwild_w2v.sgns.tree import validate_tree
from hogwild_w2v.storage import file_names
from hogwild_w2v.storage.manifest import ModelMetadata, SubwordMetadata, TokenizerMetadata, create_manifest
from hogwild_w2v.storage.run_metadata import RunMetadata
from hogwild_w2v.system.filesystem import encode_json
from hogwild_w2v.text.ngrams import END_OF_LINE, compute_end_of_line_buckets
from hogwild_w2v.vectors.formats import gensim_pickle
from hogwild_w2v.vectors.formats.gensim_pickle import SavedObject
from hogwild_w2v.vectors.formats.pickle_data import PickledObject, decode_array, get_object_array_items
from hogwild_w2v.vectors.subwords import Subwords

_MAX_MEAN_PATH_LENGTH = 256  # A Huffman tree of positive 64-bit counts is at most 91 deep.
# gensim 3.8 lacks some of these, and so does a model that it converted from an earlier release.
_DEFAULT_ATTRIBUTES = {
    "shrink_windows": True, "comment": None, "max_final_vocab": None, "ns_exponent": 0.75, "compute_loss": False,
    "corpus_total_words": 0, "effective_min_count": 0, "running_training_loss": 0.0,
}  # fmt: skip


class _TrainingKeywords(msgspec.Struct):
    sg: bool | int
    hs: bool | int
    negative: int
    window: int
    ns_exponent: float
    sample: float | None


def read_gensim_model(path: Path) -> tuple[RunMetadata, list[Any], np.ndarray | None, dict[str, np.ndarray]]:
    """Read what gensim's `save` wrote.

    Args:
        path: The pickle, which may be compressed.

    Returns:
        The metadata, the words, their counts, and the arrays by their file names in a run.

    Raises:
        InputError: The file is damaged, has a name that is not allowed, or holds no word vectors.
    """
    with gensim_pickle.open_saved_object(path) as saved:
        if saved.class_name in gensim_pickle.PHRASE_CLASSES:
            raise InputError(f"{path} holds gensim's phrases, and no vectors. Open it with Phrases.load.")
        is_model = saved.class_name in gensim_pickle.MODEL_CLASSES
        if (wv := saved.get_child("wv") if is_model else saved).class_name not in gensim_pickle.VECTOR_CLASSES:
            raise ValueError(f"it holds a {wv.class_name}")
        if wv.has_array("syn0"):
            raise ValueError("it was saved by a release older than gensim 3.8")
        words = _get_words(wv)
        if not 1 <= (dim := msgspec.convert(wv.attributes["vector_size"], int)) <= MAX_DIM:
            raise ValueError(f"its vector_size is {dim:,}, not 1 to {MAX_DIM:,}")
        model = ModelMetadata(len(words), dim)
        metadata = RunMetadata(create_manifest(tokenizer=TokenizerMetadata(), model=model), directory=path.absolute())
        arrays, settings = _read_input_weights(wv, words, model), {"dim": dim}
        if is_model:
            # gensim 3.8 keeps part of the model in two helper objects.
            vocabulary, weights = (
                saved.get_child(name) if name in saved.attributes else saved for name in ("vocabulary", "trainables")
            )
            attributes = vocabulary.attributes | weights.attributes | saved.attributes
            attributes = _DEFAULT_ATTRIBUTES | {name: value for name, value in attributes.items() if value is not None}
            keywords = msgspec.convert({"sample": None} | attributes, _TrainingKeywords)
            arrays |= _read_output_weights(weights, wv, words, keywords, model)
            settings |= _convert_settings(keywords, model)
            metadata.attachments[file_names.WORD2VEC] = _encode_class_state(attributes, weights, wv)
        metadata.attachments[file_names.CONFIG] = "".join(f"{key}: {settings[key]}\n" for key in settings).encode()
        metadata.manifest.finished = True
        return metadata, words, _read_counts(wv, words), arrays


def _get_words(wv: SavedObject) -> list[Any]:
    words = msgspec.convert(wv.attributes["index_to_key" if "index_to_key" in wv.attributes else "index2word"], list)
    while words and words[-1] is None:  # rows that `KeyedVectors(count=...)` allocated, and that were not filled
        words.pop()
    if not words:
        raise ValueError("it has no words")
    if set(map(type, words)) not in ({str}, {int}):
        raise ValueError("its keys are not all strings or all integers")
    if isinstance(words[0], int):
        np.array(words, np.int64)  # Raises OverflowError.
    if len(set(words)) < len(words):
        raise ValueError("it repeats a key")
    return words


def _get_word_attributes(wv: SavedObject, words: list[Any], name: str) -> list[Any]:
    """Return the attribute `name` of each word, from gensim 3.8's `vocab` or an object array of gensim 4's."""
    if "expandos" in wv.attributes:
        return get_object_array_items(wv.attributes["expandos"][name])[: len(words)]
    entries = [wv.attributes["vocab"][word] for word in words]
    if set(map(type, entries)) != {PickledObject}:
        raise ValueError("its `vocab` holds other values than `Vocab` objects")
    return [entry.state[name] for entry in entries]


def _read_counts(wv: SavedObject, words: list[Any]) -> np.ndarray | None:
    if "expandos" not in wv.attributes:
        values = msgspec.convert(_get_word_attributes(wv, words, "count"), list[int | float | None])
        if None in values:
            return None
        counts = np.array(values, np.int64)
    elif "count" in wv.attributes["expandos"]:
        with np.errstate(invalid="raise"):
            counts = decode_array(wv.attributes["expandos"]["count"])[: len(words)].astype(np.int64)
    else:
        return None
    if counts.shape != (len(words),) or counts.min() < 0:
        raise ValueError(f"it should have {len(words):,} counts, none of them negative")
    return counts


def _read_matrix(owner: SavedObject, name: str, row_count: int, dim: int) -> np.ndarray:
    """Return the first `row_count` rows of the attribute `name`, as finite float32."""
    matrix = owner.read_array(name)
    if matrix.dtype.kind not in "fiu" or matrix.shape[1:] != (dim,) or len(matrix) < row_count:
        raise ValueError(f"`{name}` holds {matrix.dtype} of shape {matrix.shape}, not floats of {(row_count, dim)}")
    with np.errstate(over="ignore", invalid="ignore"):
        matrix = np.asanyarray(matrix[:row_count], np.float32, order="C")
    if not np.isfinite([matrix.min(initial=0), matrix.max(initial=0)]).all():
        raise ValueError(f"`{name}` holds NaN or infinity")
    return matrix


def _read_input_weights(wv: SavedObject, words: list[Any], model: ModelMetadata) -> dict[str, np.ndarray]:
    """Return W_in and any n-gram rows, by file name, and set `model.subwords`."""
    arrays, attributes, subwords = {}, wv.attributes, None
    if attributes.get("bucket") and (min_length := max(attributes["min_n"], 1)) <= attributes["max_n"]:
        if not attributes.get("compatible_hash"):
            raise ValueError("its n-grams were hashed with compatible_hash=False, which is not supported")
        sizes = {"buckets": attributes["bucket"], "rows": attributes["bucket"]}
        model.subwords = ngrams = msgspec.convert(
            {"shortest": min_length, "longest": attributes["max_n"], **sizes}, SubwordMetadata
        )
        arrays[file_names.NGRAMS] = matrix = _read_matrix(wv, "vectors_ngrams", ngrams.bucket_count, model.dim)
        subwords = Subwords((ngrams.min_length, ngrams.max_length), ngrams.bucket_count, None, matrix)
    if wv.has_array("vectors") or not wv.has_array("vectors_vocab"):
        return arrays | {file_names.W_IN: _read_matrix(wv, "vectors", len(words), model.dim)}
    word_rows = _read_matrix(wv, "vectors_vocab", len(words), model.dim)  # gensim 4 saves no composed vectors.
    w_in = _compose_vectors(subwords, words, word_rows) if subwords else word_rows
    return arrays | {file_names.W_IN: w_in}


@np.errstate(over="ignore", invalid="ignore")
def _compose_vectors(subwords: Subwords, words: list[Any], word_rows: np.ndarray) -> np.ndarray:
    vectors = subwords.compose_vectors(words, word_rows)
    if END_OF_LINE in words:  # Unlike fastText, gensim gives it n-grams.
        rows = subwords.get_bucket_rows(compute_end_of_line_buckets(subwords.ngram_lengths, subwords.bucket_count))
        index = words.index(END_OF_LINE)
        vectors[index] = np.vstack([word_rows[index], rows]).sum(axis=0) / (len(rows) + 1)
    if not np.isfinite(vectors).all():
        raise ValueError("the sum of a word's n-gram vectors overflows")
    return vectors


def _read_output_weights(
    weights: SavedObject, wv: SavedObject, words: list[Any], keywords: _TrainingKeywords, model: ModelMetadata
) -> dict[str, np.ndarray]:
    """Return the output weights and any tree, by file name, and set the kind of `model`."""
    model.architecture, arrays = "skipgram" if keywords.sg else "cbow", {}
    if keywords.negative and weights.has_array("syn1neg"):
        model.objective, model.noise_exponent = "sgns", keywords.ns_exponent
        arrays[file_names.W_OUT] = _read_matrix(weights, "syn1neg", len(words), model.dim)
    if keywords.hs and weights.has_array("syn1"):
        nodes = _read_matrix(weights, "syn1", len(words) - 1, model.dim)[::-1].copy()  # gensim's root is the last.
        model.objective = "sgns+hierarchical" if arrays else "hierarchical"
        arrays[file_names.W_NODES if arrays else file_names.W_OUT] = nodes
        arrays[file_names.TREE] = _convert_tree(wv, words)
    return arrays


def _convert_tree(wv: SavedObject, words: list[Any]) -> np.ndarray:
    """Return the tree in which each word has the path that gensim stores: its nodes in `point`, branches in `code`."""
    word_count = len(words)
    tree = np.full(2 * word_count - 1, -1, np.int32)
    if word_count == 1:
        return tree
    points, codes = (list(map(decode_array, _get_word_attributes(wv, words, name))) for name in ("point", "code"))
    lengths = np.array([path.size for path in points])
    if len(lengths) != word_count or lengths.tolist() != [path.size for path in codes] or not lengths.all():
        raise ValueError("`point` and `code` do not give each word a path")
    if lengths.mean() > _MAX_MEAN_PATH_LENGTH:
        raise ValueError(f"the mean length of its tree's paths exceeds {_MAX_MEAN_PATH_LENGTH}")
    nodes = word_count - 2 - np.concatenate(points, axis=None, dtype=np.int64)
    steps = 2 * nodes + (np.concatenate(codes, axis=None) == 0)  # gensim scores the odds of code 0.
    children = word_count + np.roll(nodes, -1)
    children[lengths.cumsum() - 1] = np.arange(word_count)
    tree[children] = steps
    validate_tree(tree, word_count)
    if not np.array_equal(tree[children], steps):
        raise ValueError("the paths in `point` and `code` contradict each other")
    return tree


def _convert_settings(keywords: _TrainingKeywords, model: ModelMetadata) -> dict[str, Any]:
    """Return the settings that `init_from` inherits."""
    settings: dict[str, Any] = {"architecture": model.architecture, "window": keywords.window}
    settings["objective"] = model.objective or "sgns"
    if model.noise_exponent is not None:
        settings |= {"neg": keywords.negative, "noise_exponent": model.noise_exponent}
    if (sample := keywords.sample or 0) < 1:  # A larger value is a count, which applies to one corpus only.
        settings["subsample"] = sample
    return settings


def _encode_class_state(attributes: dict[Any, Any], weights: SavedObject, wv: SavedObject) -> bytes:
    """Return the `word2vec.json` from which the classes' `load` takes the keywords and counters that it needs."""
    scalars = {"max_vocab_size": None, "seed": None, "sample": 0} | {
        name: value
        for name, value in attributes.items()
        if isinstance(name, str) and (value is None or isinstance(value, int | float) or name == "comment")
    }
    if not isinstance(scalars["comment"], str):
        scalars["comment"] = None
    scalars["null_word"] = 0  # The word that it adds is in the vocabulary already.
    tallies = {name: value for name, value in scalars.items() if type(value) in (int, float)}
    lock_factors = np.ones(1)
    for owner in (weights, wv):
        for name in filter(owner.has_array, ("vectors_lockf", "vectors_vocab_lockf")):
            if ((stored_factors := owner.read_array(name)) != 1).any() and stored_factors.ndim == 1:
                lock_factors = stored_factors
    return encode_json({"keywords": scalars, "tallies": tallies, "vectors_lockf": lock_factors.tolist()})
