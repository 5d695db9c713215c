"""Readers of in-memory sequences: lines of text, token lists, integer arrays and a custom tokenizer's output."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from typing import Any

import numpy as np

from hogwild_w2v.config.schema import Config
from hogwild_w2v.corpus.encoders import BlockEncoder, encode_array, encode_token_lists, get_reader_thread_count
from hogwild_w2v.errors import InputError
from hogwild_w2v.progress import ProgressCallback
from hogwild_w2v.readers.format_detection import validate_text_blocks
from hogwild_w2v.readers.protocol import CorpusReader, InMemoryReader
from hogwild_w2v.readers.text_sources import encode_text_blocks, find_sources, iter_line_blocks, read_text_blocks
from hogwild_w2v.text.tokenizer import CustomTokenizer, tokenize_lines


@dataclass
class IterableReader(InMemoryReader):
    """Reads lines of text or token lists. The first row is fetched lazily, so invalid settings consume no generator."""

    rows: Iterable[Any]

    @classmethod
    def accepts_input(cls, corpus: Any, config: Config | None) -> bool:
        """Return whether `corpus` is iterable."""
        return isinstance(corpus, Iterable)

    @cached_property
    def _peeked_rows(self) -> tuple[list[Any], Iterator[Any]]:
        iterator = iter(self.rows)
        return list(islice(iterator, 1)), iterator

    @cached_property
    def kind(self) -> str:
        """The type of the first row: "lines" or "token lists"."""
        first_row = next(iter(self._peeked_rows[0]), None)
        if isinstance(first_row, os.PathLike | bytes | Mapping):
            raise InputError(
                f"The corpus yields {type(first_row).__name__} values. "
                "Give lines of text, token lists, or a list of paths."
            )
        return "lines" if isinstance(first_row, str) else "token lists"

    def iter_rows(self) -> Iterator[Any]:
        """Return an iterator over the rows, including the one that `kind` has fetched."""
        return chain(*self._peeked_rows)

    def encode_corpus(self, config: Config) -> BlockEncoder:
        """Return an encoder of the rows. `config.split` applies only to lines of text."""
        rows = self.iter_rows()
        if self.kind == "lines":
            return encode_lines(rows, config)
        if config.split not in (None, "whitespace"):
            raise InputError(f"split={config.split!r} applies to text, but this corpus is already split into tokens.")
        return encode_token_lists(rows, get_reader_thread_count(config))


def encode_lines(lines: Iterable[Any], config: Config) -> BlockEncoder:
    """Return an encoder of in-memory `lines` of text, checked and tokenized by `config.split`."""
    return encode_text_blocks(validate_text_blocks(iter_line_blocks(lines, config.split), config.split), config)


@dataclass(frozen=True)
class ArrayReader(InMemoryReader):
    """Reads an integer array or tensor with one line per row."""

    array: np.ndarray
    kind = "array"
    default_min_count = 1  # Every node or item needs a vector.

    @classmethod
    def accepts_input(cls, corpus: Any, config: Config | None) -> bool:
        """Return whether `corpus` converts to a NumPy array."""
        return hasattr(corpus, "__array__")

    @classmethod
    def from_input(cls, corpus: Any) -> CorpusReader:
        """Return a reader of `corpus`: an `IterableReader` if it contains strings or objects."""
        if isinstance(corpus, np.ma.MaskedArray):
            raise InputError("A mask is not padding. Use array.filled(-1).")
        array = np.asarray(corpus)  # Iterating over a column or tensor would yield its library's scalar types.
        return IterableReader(array) if array.ndim and array.dtype.kind in "OUT" else cls(array)

    def encode_corpus(self, config: Config) -> BlockEncoder:
        """Return an encoder of the rows. `config` determines only the thread count."""
        return encode_array(self.array, get_reader_thread_count(config))


@dataclass
class CustomTokenizerReader(InMemoryReader):
    """Splits files or lines with the user's function. A function has no fingerprint, so this is in-memory input."""

    text_reader: CorpusReader
    tokenizer: CustomTokenizer
    progress_callback: ProgressCallback

    kind = "token lists"

    def encode_corpus(self, config: Config) -> BlockEncoder:
        """Return an encoder of the tokenized lines. `config.split` must be None."""
        if config.split:
            raise InputError("Give split or tokenizer, not both.")
        if self.text_reader.kind == "paths" and not (config.item or config.graph):
            blocks = read_text_blocks(find_sources(config, self.progress_callback), config, self.progress_callback)
        elif isinstance(self.text_reader, IterableReader) and self.text_reader.kind == "lines":
            blocks = iter_line_blocks(self.text_reader.iter_rows(), None)
        else:
            raise InputError("tokenizer applies to files and lines of text, but this corpus is already split.")
        return encode_token_lists(
            tokenize_lines((text for _, text in blocks), self.tokenizer), get_reader_thread_count(config)
        )
