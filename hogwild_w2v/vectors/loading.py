"""Opening a run directory or a vector file."""

import logging
import os
from functools import partial
from typing import Any

import numpy as np

from hogwild_w2v.storage import file_names, run_reader
from hogwild_w2v.storage.manifest import Manifest
from hogwild_w2v.storage.run_metadata import RunMetadata
from hogwild_w2v.storage.snapshot import is_stored_run, open_snapshot
from hogwild_w2v.text.tokenizer import CustomTokenizer, Tokenizer, validate_tokenizer
from hogwild_w2v.vectors.embeddings import Embeddings
from hogwild_w2v.vectors.validation import validate_path, validate_positive_int

log = logging.getLogger(__name__)


def load(
    path: str | os.PathLike[str],
    *,
    limit: int | None = None,
    encoding: str = "utf-8",
    encoding_errors: str = "strict",
    tokenizer: CustomTokenizer | None = None,
) -> Embeddings:
    """Open a run directory, a model file or a fastText model, memory-mapped, or read a gensim, word2vec or GloVe file.

    Args:
        path: The run directory, or the file, which may be compressed.
        limit: Keep only this many of the first rows.
        encoding: The encoding of a vector file's words.
        encoding_errors: The error handler for decoding them.
        tokenizer: The custom tokenizer that the run was trained with, if any.

    Returns:
        The words and their vectors.
    """
    path, limit = validate_path(path, "path"), validate_positive_int(limit, "limit")
    custom_tokenizer = None if tokenizer is None else validate_tokenizer(tokenizer)
    if not is_stored_run(path):
        from hogwild_w2v.vectors.formats.file_reader import read_vector_file
        from hogwild_w2v.vectors.formats.gensim_pickle import is_pickle

        if is_pickle(path):
            from hogwild_w2v.vectors.formats.gensim_model import read_gensim_model

            return build_embeddings(*read_gensim_model(path), custom_tokenizer, limit)
        words, w_in, w_out, counts, subwords = read_vector_file(path, limit, encoding, encoding_errors)
        vectors = Embeddings(words, w_in, w_out, counts, subwords=subwords)
        vectors.tokenizer, vectors.source_file = Tokenizer(custom_tokenizer=custom_tokenizer), path.resolve()
        return vectors
    with open_snapshot(path) as snapshot:
        run_metadata, words, counts = run_reader.parse_model(snapshot)
        scores = run_reader.parse_scores(snapshot, run_metadata.manifest)
    vectors = build_embeddings(
        run_metadata, words, counts, dict(run_metadata.unverified_arrays), custom_tokenizer, limit
    )
    vectors.scores = scores
    warn_about_learning_failure(path, run_metadata.manifest)
    return vectors


def warn_about_learning_failure(path: os.PathLike[str], manifest: Manifest) -> None:
    """Log a warning if the manifest records that the run learned nothing.

    Args:
        path: The run directory, which the warning names.
        manifest: Its manifest.
    """
    if manifest.training and not manifest.training.learned:
        reason = manifest.training.learning_failure or "its manifest has learned: false"  # Format 2 has no reason.
        message = f"Nothing was learned in {path}: {reason}."
        log.warning(message if message.isprintable() else repr(message))  # The default handler escapes nothing.


def build_embeddings(
    run_metadata: RunMetadata,
    words: list[Any],
    counts: np.ndarray | None,
    arrays: dict[str, np.ndarray],
    tokenizer: CustomTokenizer | None,
    limit: int | None = None,
) -> Embeddings:
    """Assemble the components of a run into an `Embeddings`.

    Args:
        run_metadata: The run's manifest and attachments.
        words: The vocabulary, in row order.
        counts: Each word's frequency, if known.
        arrays: The matrices, by file name.
        tokenizer: The run's custom tokenizer, if any.
        limit: Keep only this many of the first rows.
    """
    subwords, w_out, tree = None, arrays.get(file_names.W_OUT), arrays.get(file_names.TREE)
    w_nodes = arrays.get(file_names.W_NODES)
    if subword_metadata := run_metadata.manifest.model.subwords:
        from hogwild_w2v.vectors.subwords import Subwords

        used_buckets = (
            None
            if subword_metadata.row_count == subword_metadata.bucket_count
            else np.asarray(arrays[file_names.BUCKETS])
        )
        verify_matrix = partial(run_metadata.verify_arrays, file_names.NGRAMS)
        subwords = Subwords(
            (subword_metadata.min_length, subword_metadata.max_length),
            subword_metadata.bucket_count,
            used_buckets,
            arrays[file_names.NGRAMS],
            verify_matrix,
        )
    if limit and limit < len(words):
        words, counts = words[:limit], None if counts is None else counts[:limit]
        if w_nodes is not None:  # A tree cannot be truncated, but the words' outputs can.
            w_nodes = tree = None
        w_out = w_out[:limit] if w_out is not None and tree is None else w_out
    vectors = Embeddings(words, arrays[file_names.W_IN][:limit], w_out, counts, run_metadata, subwords)
    vectors.tree, vectors.w_nodes, vectors.tokenizer = tree, w_nodes, run_metadata.create_tokenizer(tokenizer)
    return vectors
