"""Writing a fastText .bin model, a block of rows at a time."""

from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

import numpy as np

from hogwild_w2v.config.schema import make_config
from hogwild_w2v.system.filesystem import check_disk_space, translate_write_errors
from hogwild_w2v.vectors.formats import fasttext_layout as layout
from hogwild_w2v.vectors.formats.fasttext_layout import DICTIONARY_ENTRY, HEADER, MATRIX_HEADER, FastTextHeader
from hogwild_w2v.vectors.formats.file_writer import encode_words, open_compressed_output, resolve_export_paths
from hogwild_w2v.vectors.vector_data import VectorData

_BLOCK_FLOAT_COUNT = 1 << 18


def write_fasttext(path: Path, vectors: VectorData, spaces: str | None) -> list[Path]:
    """Write `vectors` to `path` as a fastText model, and return `[path]`. `spaces` is as for `encode_words`."""
    format, paths = resolve_export_paths(path, "fasttext")
    raw_words = encode_words(vectors.words, format, spaces)
    row_count = 2 * len(vectors) + (vectors.subwords.bucket_count if vectors.subwords else 0)
    with translate_write_errors(path):  # Even a compressed model is decompressed to disk when it is read.
        check_disk_space(
            path.parent, 4 * row_count * vectors.dim, "the fastText model", "It holds a row for every bucket."
        )
    with open_compressed_output(path) as file:
        _write_model(file, raw_words, vectors)
    return paths


def _write_model(file: BinaryIO, raw_words: list[bytes], vectors: VectorData) -> None:
    subwords, w_in, (word_count, dim) = vectors.subwords, vectors.get_matrix(), (len(vectors), vectors.dim)
    entries = np.zeros(word_count, DICTIONARY_ENTRY)
    # gensim drops a word whose count is 0.
    entries["count"] = 1 if vectors.counts is None else np.maximum(vectors.counts, 1)
    header = _build_header(vectors, int(entries["count"].sum()))
    file.write(HEADER.pack(*header))
    file.write(
        b"".join(map(b"\0".join, zip(raw_words, entries.view(f"V{DICTIONARY_ENTRY.itemsize}").tolist(), strict=True)))
    )

    def write_rows(row_count: int, get_rows: Callable[[slice], np.ndarray]) -> None:
        block_row_count = max(1, _BLOCK_FLOAT_COUNT // dim)
        for start in range(0, row_count, block_row_count):
            file.write(
                np.ascontiguousarray(get_rows(slice(start, min(start + block_row_count, row_count))), "<f4").data.cast(
                    "B"
                )
            )

    file.write(MATRIX_HEADER.pack(False, word_count + header.bucket_count, dim))
    if subwords:
        write_rows(word_count, lambda block: subwords.recover_word_rows(raw_words[block], w_in[block]))
        write_rows(
            subwords.bucket_count,
            lambda block: subwords.get_bucket_rows(np.arange(block.start, block.stop, dtype=np.int32)),
        )
    else:
        write_rows(word_count, w_in.__getitem__)
    # Without a usable W_out, write its initial value, zero. A tree's rows are unusable: fastText orders them otherwise.
    has_output_weights = (
        vectors.w_out is not None and vectors.manifest.get("model", {}).get("objective") != "hierarchical"
    )
    w_out = vectors.get_matrix("out") if has_output_weights else np.broadcast_to(np.float32(0), w_in.shape)
    file.write(MATRIX_HEADER.pack(False, word_count, dim))
    write_rows(word_count, w_out.__getitem__)


def _build_header(vectors: VectorData, token_count: int) -> FastTextHeader:
    """Return the header. Its training settings matter only to a program that continues training the model."""
    config = make_config(**vectors.run_metadata.parse_settings() if vectors.run_metadata else {})
    subwords = vectors.subwords
    min_length, max_length = subwords.ngram_lengths if subwords else (0, 0)
    return FastTextHeader(
        magic=layout.MAGIC,
        version=layout.VERSION,
        dim=vectors.dim,
        window=config.window,
        epochs=config.epochs or 5,
        min_count=min(config.min_count or 1, 2**31 - 1),
        negative_count=config.neg,
        word_ngrams=1,
        loss=layout.NEGATIVE_SAMPLING,
        model=layout.CBOW if config.architecture == "cbow" else layout.SKIP_GRAM,
        bucket_count=subwords.bucket_count if subwords else 0,
        min_ngram_length=min_length,
        max_ngram_length=max_length,
        lr_update_interval=100,
        subsample=config.subsample or 1.0,  # 1 disables it. At 0, fastText would drop every word.
        entry_count=len(vectors),
        word_count=len(vectors),
        label_count=0,
        token_count=token_count,
        prune_index_size=-1,
    )
