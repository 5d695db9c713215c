"""`Embeddings` that can be edited, saved and loaded as gensim's `KeyedVectors` can."""

import dataclasses
import os
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import Any, Self

import numpy as np

from hogwild_w2v.compat.row_buffers import RowBuffers
from hogwild_w2v.compat.unsupported import make_attribute_error, validate_default_arguments
from hogwild_w2v.errors import InputError
from hogwild_w2v.storage.output_paths import check_output_path
from hogwild_w2v.system.filesystem import translate_read_errors, write_bytes
from hogwild_w2v.text.splitting import BYTE_ORDER_MARK
from hogwild_w2v.vectors import Embeddings, load
from hogwild_w2v.vectors.formats.file_writer import encode_words
from hogwild_w2v.vectors.lookups import find_row_index, lookup_vectors
from hogwild_w2v.vectors.matrices import has_tree_only
from hogwild_w2v.vectors.saving import save_model_file
from hogwild_w2v.vectors.validation import (
    WORD_TYPES,
    Word,
    normalize_terms,
    validate_integer,
    validate_path,
    validate_positive_int,
)

type PathLike = str | os.PathLike[str]

_IGNORED_PICKLE_OPTIONS = {"separately", "sep_limit", "pickle_protocol"}
_ATTRIBUTE_HINTS = {
    "resize_vectors": "add_vector and add_vectors resize the matrix.",
    "allocate_vecattrs": "set_vecattr allocates an attribute.",
    "vocab": "Use key_to_index.",
    "index2word": "Use index_to_key.",
    "word_vec": "Use get_vector.",
    "words_closer_than": "Use closer_than.",
}


class KeyedVectors(Embeddings):
    """Editable vectors of `vector_size`. Keys match exactly; among string keys, an integer is a row index.

    `count` preallocates zero rows with the key None, which new keys fill first. `dtype` must be float32.
    """

    has_exact_keys = True
    vectors_lockf: np.ndarray

    def __init__(self, vector_size: int, count: int = 0, dtype: Any = np.float32) -> None:
        validate_default_arguments(dtype=(np.dtype(dtype), np.float32))
        dim = validate_positive_int(vector_size, "vector_size") or 0
        if validate_integer(count, "count") < 0:
            raise InputError(f"count must be at least 0, not {count}.")
        free_keys: list[Any] = [None] * count
        self.reset_data(Embeddings(free_keys, np.zeros((count, dim), np.float32), counts=np.zeros(count, np.int64)))
        self.key_to_index = {}

    def __repr__(self) -> str:
        return f"{type(self).__name__}<vector_size={self.dim}, {len(self)} keys>"

    def __getattr__(self, name: str) -> Any:
        raise make_attribute_error(self, name, _ATTRIBUTE_HINTS)

    def __contains__(self, word: object) -> bool:
        return self.has_index_for(word)

    def has_index_for(self, key: object) -> bool:
        """Return whether `key` is in the vocabulary, or is a row index."""
        return key in self.key_to_index or (isinstance(key, WORD_TYPES) and find_row_index(self, key) is not None)

    @property
    def index_to_key(self) -> list[Any]:
        """The key of each row. Assigning it also rebuilds `key_to_index`."""
        return self.words

    @index_to_key.setter
    def index_to_key(self, keys: Iterable[Word]) -> None:
        self.words = keys.tolist() if isinstance(keys, np.ndarray) else list(keys)
        if self.counts is not None and len(self.counts) != len(self.words):
            self.counts = np.zeros(len(self.words), np.int64)
        vars(self).pop("key_to_index", None)
        self.clear_caches()

    def __setitem__(self, keys: Word | list[Word], weights: Any) -> None:
        self.add_vectors(keys, weights, replace=True)

    def add_vector(self, key: Word, vector: Any) -> int:
        """Append `key` with its `vector` in amortized O(1), unless it exists already, and return its row index."""
        self.add_vectors([key], vector)
        return self.key_to_index[key]

    def add_vectors(self, keys: Word | Iterable[Word], weights: Any, extras: Any = None, replace: bool = False) -> None:
        """Append new `keys` with their rows of `weights`. Existing keys keep their vectors unless `replace` is set."""
        validate_default_arguments(extras=(extras or None, None))
        keys, rows = normalize_terms(keys), np.atleast_2d(np.asarray(weights, np.float32))
        if rows.shape != (len(keys), self.dim) or not np.isfinite(rows).all():
            raise InputError(f"weights must be finite and of shape {(len(keys), self.dim)}, not {rows.shape}.")
        input_indices = dict(zip(keys, range(len(keys)), strict=True))
        if new_keys := [key for key in input_indices if key not in self.key_to_index]:
            self.append_words(new_keys, rows[[input_indices[key] for key in new_keys]])
        if replace:
            self._overwrite_rows([self.key_to_index[key] for key in input_indices], rows[list(input_indices.values())])

    def set_vecattr(self, key: Word, attr: str, val: int) -> None:
        """Set the attribute `attr` of `key` to `val`. Only `count` exists."""
        validate_default_arguments(attr=(attr, "count"))
        self.counts = np.zeros(len(self), np.int64) if self.counts is None else self.counts
        self.counts[self.get_index(key)] = val

    def vectors_for_all(
        self, keys: Iterable[Word], allow_inference: bool = True, copy_vecattrs: bool = False
    ) -> KeyedVectors:
        """Return a new instance with those `keys` that have a vector.

        `allow_inference` includes vectors composed from subwords, and `copy_vecattrs` copies the counts.
        """
        vectors, has_vector = lookup_vectors(self, unique_keys := list(dict.fromkeys(keys)))
        selected_indices = [
            index
            for index in np.flatnonzero(has_vector).tolist()
            if allow_inference or self.has_index_for(unique_keys[index])
        ]
        subset = KeyedVectors(self.dim)
        subset.add_vectors([unique_keys[index] for index in selected_indices], vectors[selected_indices])
        for key in filter(self.has_index_for, subset.words) if copy_vecattrs and self.expandos else ():
            subset.set_vecattr(key, "count", self.get_vecattr(key, "count"))
        return subset

    def sort_by_descending_frequency(self) -> None:
        """Reorder the rows by descending count. As in gensim, the later of two tied keys comes first."""
        if self.tree is not None:
            raise InputError("The rows of a model with hs=1 cannot be reordered. Build it with sorted_vocab=1.")
        if self.counts is None:
            return
        order = np.argsort(self.counts, kind="stable")[::-1]
        self.index_to_key, self.counts = [self.words[row] for row in order.tolist()], self.counts[order]
        self.vectors_lockf = self.vectors_lockf[order] if len(self.vectors_lockf) > 1 else self.vectors_lockf
        self.replace_matrices(self.w_in[order], None if self.w_out is None else self.w_out[order])

    def wmdistance(self, document1: Iterable[Word], document2: Iterable[Word], norm: bool = True) -> float:
        """Return the Word Mover's Distance of two token lists, or infinity if either has no token with a vector.

        `norm` scales the vectors to unit length first.
        """
        from hogwild_w2v.compat.word_movers_distance import compute_word_movers_distance

        return compute_word_movers_distance(self, document1, document2, norm)

    def align_to(self, other: Embeddings) -> KeyedVectors:
        """Return `Embeddings.align_to(other)` as `KeyedVectors`."""
        return self.from_embeddings(super().align_to(other))

    @property
    def norms(self) -> np.ndarray:
        """The L2 norm of each vector."""
        return np.linalg.norm(self.w_in, axis=1)

    @norms.setter
    def norms(self, _: np.ndarray | None) -> None:
        self.clear_caches()  # Scripts assign None after editing `vectors`.

    def fill_norms(self, force: bool = False) -> None:
        """Discard the cached norms, regardless of `force`. Call it after writing into `vectors`."""
        self.replace_matrices(self.w_in, self.w_out)

    def unit_normalize_all(self) -> None:
        """Scale every vector to unit length."""
        self.replace_matrices(self.get_normed_vectors(), self.w_out)

    def init_sims(self, replace: bool = False) -> None:
        """Call `unit_normalize_all` if `replace` is set, and otherwise `fill_norms`."""
        self.unit_normalize_all() if replace else self.fill_norms()

    def save(self, fname_or_handle: PathLike, *, overwrite: bool = True, **pickle_options: Any) -> None:  # type: ignore[override]
        """Write the model file `fname_or_handle`. `overwrite` replaces a file, or the run in a directory there."""
        validate_default_arguments(
            **{name: (pickle_options[name] or None, None) for name in pickle_options.keys() - _IGNORED_PICKLE_OPTIONS}
        )
        path = validate_path(fname_or_handle, "fname_or_handle")
        if not self.words:
            raise InputError("There are no words yet, so there is nothing to save.")
        save_model_file(self, path, overwrite)

    @classmethod
    def load(cls, fname: PathLike, mmap: str | None = None) -> Self:
        """Return the vectors in `fname`, of any format. With `mmap`, stored matrices are mapped read-only."""
        loaded = cls.from_embeddings(load(fname))
        if not mmap:  # Nothing stays mapped, because a script may then copy another file over `fname`.
            loaded.replace_matrices(np.array(loaded.w_in), None if loaded.w_out is None else np.array(loaded.w_out))
            loaded.w_nodes = None if loaded.w_nodes is None else np.array(loaded.w_nodes)
            loaded.tree = None if loaded.tree is None else np.array(loaded.tree)
            if subwords := loaded.subwords:
                buckets = None if subwords.used_buckets is None else np.array(subwords.used_buckets)
                loaded.subwords = dataclasses.replace(
                    subwords, used_buckets=buckets, unverified_matrix=np.array(subwords.matrix)
                )
        return loaded

    def save_word2vec_format(
        self,
        fname: PathLike,
        fvocab: PathLike | None = None,
        binary: bool = False,
        total_vec: int | None = None,
        write_header: bool = True,
        prefix: str = "",
        append: bool = False,
        sort_attr: str = "count",
        *,
        spaces: str | None = None,
    ) -> None:
        """Write the vectors to `fname` in row order, and the counts to `fvocab` if it is given.

        `binary`, `write_header` and `spaces` are as in `Embeddings`. The other parameters must keep their defaults.
        """
        validate_default_arguments(
            total_vec=(None if total_vec == len(self) else total_vec, None),
            prefix=(prefix, ""),
            append=(append, False),
            sort_attr=(sort_attr, "count"),
        )
        if free_row_count := self._count_free_rows():
            raise InputError(f"{free_row_count:,} of the {len(self):,} preallocated rows have no key yet.")
        if fvocab is not None:
            vector_path, vocabulary_path = validate_path(fname, "fname"), validate_path(fvocab, "fvocab")
            if vector_path.resolve() == vocabulary_path.resolve():
                raise InputError(f"fname and fvocab are the same file, {vector_path}. Choose two paths.")
            check_output_path(vector_path)
            check_output_path(vocabulary_path)
            counts = [self.get_vecattr(word, "count") for word in self.words]
            lines = zip(encode_words(self.words, "text", spaces), counts, strict=True)
            write_bytes(vocabulary_path, b"".join(b"%b %d\n" % line for line in lines))
        super().save_word2vec_format(fname, binary=binary, write_header=write_header, spaces=spaces)

    @classmethod
    def load_word2vec_format(
        cls,
        fname: PathLike,
        fvocab: PathLike | None = None,
        binary: bool = False,
        encoding: str = "utf8",
        unicode_errors: str = "strict",
        limit: int | None = None,
        datatype: Any = np.float32,
        no_header: bool = False,
    ) -> Self:
        """Return the first `limit` vectors of `fname`, with the counts in `fvocab` if it is given.

        Words are decoded with `encoding` and `unicode_errors`. `binary` and `no_header` are detected from the content.
        """
        validate_default_arguments(datatype=(np.dtype(datatype), np.float32))
        loaded = cls.from_embeddings(load(fname, limit=limit, encoding=encoding, encoding_errors=unicode_errors))
        if fvocab is not None:
            loaded.counts = _read_counts(validate_path(fvocab, "fvocab"), loaded.words, encoding, unicode_errors)
        return loaded

    def intersect_word2vec_format(
        self,
        fname: PathLike,
        lockf: float = 0.0,
        binary: bool = False,
        encoding: str = "utf8",
        unicode_errors: str = "strict",
    ) -> None:
        """Copy the vectors of the common words from `fname`, and set their `vectors_lockf` to `lockf` (0 freezes them).

        The other parameters are those of `load_word2vec_format`.
        """
        other = load(fname, encoding=encoding, encoding_errors=unicode_errors)
        if other.dim != self.dim:
            raise InputError(f"{fname} has vector_size {other.dim}, not {self.dim}.")
        rows = [row for row, word in enumerate(self.words) if word in other]
        self._overwrite_rows(rows, other[[self.words[row] for row in rows]])
        self.vectors_lockf = np.resize(self.vectors_lockf, len(self))
        self.vectors_lockf[rows] = lockf

    @classmethod
    def from_embeddings(cls, vectors: Embeddings) -> Self:
        """Return an instance that shares the matrices of `vectors`."""
        vectors.verify()  # The checksums no longer apply once the vectors are editable.
        keyed_vectors = cls.__new__(cls)
        keyed_vectors.reset_data(vectors)
        return keyed_vectors

    def reset_data(self, source: Embeddings) -> None:
        """Replace all data with that of `source`, whose matrices are shared, and unlock every word for training.

        `source_file` is not taken over: as in gensim, edited vectors may be saved over the file that they came from.
        """
        super().__init__(
            source.words, source.unverified_w_in, source.w_out, source.counts, source.run_metadata, source.subwords
        )
        self.tree, self.w_nodes = source.tree, source.w_nodes
        self.tokenizer, self.scores = source.tokenizer, source.scores
        self.vectors_lockf = np.ones(1, np.float32)  # 0 freezes a word's vector during training
        self._row_buffers = RowBuffers()
        vars(self).pop("key_to_index", None)

    def append_words(self, words: list[Any], rows: np.ndarray, weights: np.ndarray | None = None) -> None:
        """Append `words` with their `rows`, zero counts and zero outputs. `weights` shape their Huffman subtree."""
        is_string_values = {isinstance(word, str) for word in [*islice(self.key_to_index, 1), *words]}
        if len(is_string_values) > 1 or not all(isinstance(word, WORD_TYPES) for word in words):
            raise InputError("A model's keys must be all strings or all integers.")
        if free_row_count := min(self._count_free_rows(), len(words)):
            free_rows = list(range(len(self.key_to_index), len(self.key_to_index) + free_row_count))
            self._overwrite_rows(free_rows, rows[:free_row_count])
            for row, word in zip(free_rows, words, strict=False):
                self.words[row], self.key_to_index[word] = word, row
            words, rows = words[free_row_count:], rows[free_row_count:]
        old_word_count, w_out, append_rows = len(self), self.w_out, self._row_buffers.append_rows
        if w_out is not None and not has_tree_only(self):
            w_out = append_rows("w_out", w_out, np.zeros_like(rows))
        if w_out is not None and self.tree is not None and words:
            from hogwild_w2v.sgns.tree import extend_tree

            weights = np.ones(len(words)) if weights is None else weights
            self.tree = extend_tree(
                np.asarray(self.tree), np.arange(old_word_count), np.pad(weights, (old_word_count, 0))
            )
            node_padding = (1, len(words) - 1), (0, 0)  # The new root comes first.
            if self.w_nodes is None:
                w_out = np.pad(w_out, node_padding)
            else:
                self.w_nodes = np.pad(self.w_nodes, node_padding)
        if self.counts is not None:
            self.counts = append_rows("counts", self.counts, np.zeros(len(words), np.int64))
        if len(self.vectors_lockf) > 1:
            self.vectors_lockf = append_rows("vectors_lockf", self.vectors_lockf, np.ones(len(words), np.float32))
        self.key_to_index.update(zip(words, range(old_word_count, old_word_count + len(words)), strict=True))
        self.words += words
        self.replace_matrices(append_rows("w_in", self.w_in, rows), w_out)

    def _count_free_rows(self) -> int:
        return len(self.words) - len(self.key_to_index) if self.words and self.words[-1] is None else 0

    def _overwrite_rows(self, row_indices: list[int], rows: np.ndarray) -> None:
        w_in = np.require(self.w_in, requirements="W")
        w_in[row_indices] = rows
        self.replace_matrices(w_in, self.w_out)

    def replace_matrices(self, w_in: np.ndarray, w_out: np.ndarray | None) -> None:
        """Set both matrices, which also clears the query caches."""
        self.w_in, self.w_out = w_in, w_out


def _read_counts(path: Path, words: list[str], encoding: str, errors: str) -> np.ndarray:
    with translate_read_errors(path):
        lines = filter(None, map(bytes.split, path.read_bytes().splitlines()))
    try:
        counts = {word.decode(encoding, errors).removeprefix(BYTE_ORDER_MARK): int(count) for word, count in lines}
        return np.array([counts[word] for word in words], np.int64)
    except (ValueError, OverflowError) as error:
        raise InputError(f"Each line of {path} should hold a word and its count: {error}.") from None
    except KeyError as error:
        raise InputError(f"{path} has no count for {error}.") from None
