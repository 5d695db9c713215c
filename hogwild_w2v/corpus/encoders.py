"""Encoders from text, token lists and integer arrays to blocks of token ids."""

import operator
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from typing import Any, NamedTuple, Protocol

import msgspec
import numpy as np

from hogwild_w2v.config.schema import Config
from hogwild_w2v.corpus.input_errors import make_row_error
from hogwild_w2v.corpus.interner import Interner
from hogwild_w2v.corpus.item_trends import ItemTrends
from hogwild_w2v.corpus.token_keys import TokenKeyCodec
from hogwild_w2v.errors import InputError
from hogwild_w2v.system.host import get_available_cpu_count
from hogwild_w2v.system.thread_pool import map_with_prefetch
from hogwild_w2v.text.splitting import normalize_text

MAX_THREADS = 8  # The fraction of the work that holds the GIL prevents any speedup beyond this.
BLOCK_TOKENS = 1 << 16
MIN_BLOCK_CHARACTERS = 1 << 17  # A block has a fixed overhead, so small files are batched.
# Large blocks reduce thread contention but use more memory, so the block size grows with the input read.
_MAX_BLOCK_CHARACTERS, _BLOCK_GROWTH_DIVISOR = 1 << 21, 128

type ScanResult = tuple[np.ndarray, np.ndarray]  # a chunk's keys and line ends


class TokenBlock(NamedTuple):
    token_ids: np.ndarray  # int32: numbered in order of first appearance
    line_ends: np.ndarray  # sorted offsets in `token_ids`; an empty line repeats an offset


class TokenBlockSource(Protocol):
    """The input of `write_corpus`: blocks of token ids, and the word of each id."""

    blocks: Generator[TokenBlock]

    def get_words(self) -> list[Any]: ...


class BlockEncoder:
    """Scans chunks in parallel with bounded prefetch, and assigns token ids in input order.

    Args:
        chunks: The input, in any form that `scan_chunk` accepts.
        scan_chunk: Returns the keys and line ends of one chunk.
        decode_keys: Returns the words of an array of keys.
        thread_count: The number of scanning threads.
    """

    trends: ItemTrends | None = None  # A reader of timed events sets them before its first block.

    def __init__(
        self,
        chunks: Iterator[Any],
        scan_chunk: Callable[[Any], ScanResult],
        decode_keys: Callable[[np.ndarray], list[Any]],
        thread_count: int,
    ) -> None:
        self._scan_chunk, self._decode_keys = scan_chunk, decode_keys
        self.blocks = self._iter_blocks(chunks, thread_count)

    def get_words(self) -> list[Any]:
        """Return the word of each id assigned so far. Requires that the first block has been read."""
        return self._decode_keys(self._interner.keys)

    def _look_up_chunk(self, chunk: Any) -> tuple[np.ndarray, TokenBlock]:
        keys, line_ends = self._scan_chunk(chunk)
        return keys, TokenBlock(self._interner.find_ids(keys), line_ends)

    def _iter_blocks(self, chunks: Iterator[Any], thread_count: int) -> Generator[TokenBlock]:
        if (first := next(chunks, None)) is None:
            return
        keys, line_ends = self._scan_chunk(first)
        self._interner = Interner(keys.shape[1])
        block = TokenBlock(np.full(len(keys), -1, np.int32), line_ends)
        self._interner.assign_missing_ids(keys, block.token_ids)
        yield block
        with closing(map_with_prefetch(self._look_up_chunk, chunks, thread_count)) as results:
            for keys, block in results:
                self._interner.assign_missing_ids(keys, block.token_ids)
                yield block


def get_reader_thread_count(config: Config) -> int:
    """Return the thread count for corpus encoding: at most `config.workers`, the CPU count and MAX_THREADS."""
    return min(config.workers or MAX_THREADS, get_available_cpu_count(), MAX_THREADS)


def encode_text(texts: Iterable[str], split: str | None, thread_count: int) -> BlockEncoder:
    """Return an encoder of `texts` by the rule `split`, on `thread_count` threads. Chunks end between tokens."""
    codec = TokenKeyCodec()

    def iter_chunks() -> Iterator[str]:
        batch, size, total_size = [], 0, 0
        for text in texts:
            batch.append(text)
            if (size := size + len(text)) >= min(
                max(total_size // _BLOCK_GROWTH_DIVISOR, MIN_BLOCK_CHARACTERS), _MAX_BLOCK_CHARACTERS
            ):
                yield "".join(batch)
                batch, size, total_size = [], 0, total_size + size
        yield "".join(batch)

    def scan_chunk(text: str) -> ScanResult:
        data = normalize_text(text, split)
        characters = np.frombuffer(data, np.uint8)
        newline, is_separator = characters == ord("\n"), np.ones(len(data) + 2, bool)
        np.logical_or(characters == ord(" "), newline, out=is_separator[1:-1])
        edges = np.flatnonzero(is_separator[1:] != is_separator[:-1])
        starts, lengths = edges[::2].copy(), edges[1::2] - edges[::2]
        return codec.encode_tokens(data, starts, lengths), np.searchsorted(starts, np.flatnonzero(newline))

    return BlockEncoder(iter_chunks(), scan_chunk, codec.decode_keys, thread_count)


def encode_array(array: np.ndarray, thread_count: int, has_padding: bool = True) -> BlockEncoder:
    """Return an encoder of the rows of `array` on `thread_count` threads. `has_padding` drops negative entries."""
    if array.ndim in (1, 2) and array.dtype.kind == "f" and np.isnan(array).any():
        raise make_row_error(int(np.argwhere(np.isnan(array))[0, 0]), np.nan, "")
    if array.ndim != 2 or array.dtype.kind not in "iu":
        raise InputError(f"An array corpus must be 2-D and of integers, not {array.dtype} of shape {array.shape}.")

    def scan_chunk(rows: np.ndarray) -> ScanResult:
        present = (rows >= 0) | (not has_padding)
        line_ends = np.cumsum(present.sum(axis=1))
        keys = np.zeros((line_ends[-1], 2), np.uint64)
        keys[:, 0] = rows[present]
        return keys, line_ends

    step = max(1, BLOCK_TOKENS // max(array.shape[1], 1))
    chunks = (array[start : start + step] for start in range(0, len(array), step))
    return BlockEncoder(chunks, scan_chunk, lambda keys: keys[:, 0].astype(array.dtype).tolist(), thread_count)


def encode_token_lists(lines: Iterable[Any], thread_count: int, reject_padding: bool = True) -> BlockEncoder:
    """Return an encoder of `lines` on `thread_count` threads. Tokens are all strings or all integers, used as is.

    `reject_padding` makes the id -1 an error.
    """
    codec = TokenKeyCodec()
    token_type: type | None = None  # of the first token

    def iter_chunks() -> Iterator[tuple[bytes, np.ndarray]]:
        nonlocal token_type
        first_row = 0
        for tokens, line_ends in _batch_lines(lines):
            if tokens and not token_type:
                token_type = str if isinstance(tokens[0], str) else type(tokens[0])
            try:
                for part, ends in _split_batch(tokens, line_ends):
                    yield _serialize_tokens(part, token_type), ends
            except TypeError:
                raise _make_token_error(tokens, line_ends, first_row, token_type) from None
            first_row += len(line_ends)

    def scan_chunk(chunk: tuple[bytes, np.ndarray]) -> ScanResult:
        data, line_ends = chunk
        stops = np.flatnonzero(np.frombuffer(data, np.uint8) == 0)
        lengths = np.diff(stops, prepend=-1) - 1
        return codec.encode_tokens(data, stops - lengths, lengths), line_ends

    def decode_keys(keys: np.ndarray) -> list[Any]:
        words = codec.decode_keys(keys)
        if token_type is str:
            return words
        if reject_padding and "-1" in words:
            raise InputError("The token lists hold -1, which is padding only in a 2-D array. Pass the array.")
        return list(map(int, words))

    return BlockEncoder(iter_chunks(), scan_chunk, decode_keys, thread_count)


def _batch_lines(lines: Iterable[Any]) -> Iterator[tuple[list[Any], np.ndarray]]:
    """Yield batches of complete lines, as tokens and line ends."""
    tokens: list[Any] = []
    line_ends = []
    for row, line in enumerate(lines):
        if isinstance(line, str | bytes):
            raise make_row_error(row, line, f"mixes token lists with the text {line[:40]!r}")
        if isinstance(line, np.ndarray):
            line = line.tolist()
        try:
            tokens += line
        except TypeError:
            if isinstance(line, Iterable):
                raise  # from the caller's own generator
            raise make_row_error(row, line, f"holds {type(line).__name__} in place of a list of tokens") from None
        line_ends.append(len(tokens))
        if len(tokens) >= BLOCK_TOKENS:
            yield tokens, np.array(line_ends, np.intp)
            tokens, line_ends = [], []
    yield tokens, np.array(line_ends, np.intp)


def _split_batch(tokens: list[Any], line_ends: np.ndarray) -> Iterator[tuple[list[Any], np.ndarray]]:
    """Split a batch into bounded chunks, because a single line can contain the entire corpus."""
    step = 2 * BLOCK_TOKENS
    for start in range(0, len(tokens), step):
        yield tokens[start : start + step], line_ends[(line_ends > start) & (line_ends <= start + step)] - start


def _make_token_error(tokens: list[Any], line_ends: np.ndarray, first_row: int, token_type: type | None) -> InputError:
    def is_valid_token(token: Any) -> bool:
        try:
            return bool(_serialize_tokens([token], token_type))
        except TypeError:
            return False

    index = next(index for index, token in enumerate(tokens) if not is_valid_token(token))
    type_names = " and ".join(
        sorted({value_type.__name__ for value_type in (token_type, type(tokens[index])) if value_type})
    )
    row = first_row + int(np.searchsorted(line_ends, index, "right"))
    return make_row_error(
        row, tokens[index], f"must have all strings or all integers as tokens, but holds {type_names}"
    )


def _serialize_tokens(tokens: list[Any], token_type: type | None) -> bytes:
    """Return NUL-terminated tokens. Integer ids become text too: interning is several times as fast as a dict."""
    if token_type is not str:
        return msgspec.json.encode(list(map(operator.index, tokens)))[1:-1].replace(b",", b"\0") + b"\0"
    data = "\0".join(tokens).encode("utf-8", "surrogatepass") + b"\0"
    if len(data) - np.count_nonzero(np.frombuffer(data, np.uint8)) != len(tokens):  # far faster than bytes.count
        raise InputError("A token holds a NUL character, so it is not text. Was its file read in the wrong encoding?")
    return data
