"""An encoded corpus on disk: the token stream, and the word and count of each token id."""

import json
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import xxhash

from hogwild_w2v.config.limits import MAX_DISTINCT_TOKENS, MAX_TOKENS
from hogwild_w2v.corpus.encoders import BlockEncoder, TokenBlock, TokenBlockSource
from hogwild_w2v.corpus.item_trends import ItemTrends
from hogwild_w2v.corpus.token_stream import LINE_STARTS_FILE, TOKEN_IDS_FILE, TokenStream
from hogwild_w2v.errors import EmptyCorpusError, HogwildError, InputError
from hogwild_w2v.system.filesystem import compute_file_digest, encode_json
from hogwild_w2v.system.thread_pool import map_with_prefetch

WORDS_FILE = "words.json"
COUNTS_FILE = "counts.int64"
SUMMARY_FILE = "summary.json"
DATA_FILES = (TOKEN_IDS_FILE, LINE_STARTS_FILE, COUNTS_FILE, WORDS_FILE)
CORPUS_FILES = (*DATA_FILES, SUMMARY_FILE)
_BLOCK_LINES = 1 << 18


@dataclass(frozen=True)
class Corpus:
    directory: Path
    words: list[Any]  # indexed by token id
    counts: np.ndarray  # indexed by token id
    max_line_length: int
    checksum: str  # of the tokens and lines, independent of the source format
    source_digests: dict[str, str]  # each file's digest; empty if the corpus cannot be read again
    # The token and line counts of a corpus that is distributed over machines. `stream` is then only a sample, and
    # `checksum` is the vocabulary checksum, because no machine sees the tokens in order.
    distributed_size: tuple[int, int] | None = None
    trends: ItemTrends | None = None  # if the corpus is a table of timed events

    @property
    def stream(self) -> TokenStream:
        """A new mapping on each access, because Windows cannot remove a directory with mapped files."""
        return TokenStream.open(self.directory)

    @cached_property
    def token_count(self) -> int:
        return self.distributed_size[0] if self.distributed_size else len(self.stream.token_ids)

    @cached_property
    def line_count(self) -> int:
        return self.distributed_size[1] if self.distributed_size else len(self.stream.line_starts) - 1

    def has_checksum_mismatch(self, checksum: str) -> bool:
        """Return whether an earlier run's `checksum` differs. A distributed run stores a vocabulary checksum."""
        if self.distributed_size:  # A checksum of the token stream has another prefix, and cannot be compared.
            return checksum != self.checksum and checksum.partition(":")[0] == self.checksum.partition(":")[0]
        return checksum != self.checksum and checksum != compute_vocabulary_checksum(self.directory)


class _StreamWriter:
    """Writes blocks in order, and keeps their counts and digests."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.counts = np.zeros(0, np.int64)
        self.token_count = self.type_count = self.last_start = self.max_line_length = 0
        self.digests = {name: xxhash.xxh3_128() for name in (TOKEN_IDS_FILE, LINE_STARTS_FILE)}
        self._append_array(LINE_STARTS_FILE, np.zeros(1, "<i8"))

    def write_block(self, block: TokenBlock) -> None:
        token_ids, starts = block.token_ids, block.line_ends + self.token_count
        self.type_count = max(self.type_count, int(token_ids.max(initial=-1)) + 1)
        if self.type_count > MAX_DISTINCT_TOKENS or self.token_count > MAX_TOKENS:
            raise InputError(f"The corpus is past the limit of {MAX_DISTINCT_TOKENS:,} types or {MAX_TOKENS:,} tokens.")
        self._update_counts(token_ids)
        self._append_array(TOKEN_IDS_FILE, token_ids.astype("<i4", copy=False))
        lengths = np.diff(starts, prepend=self.last_start)
        self._append_array(LINE_STARTS_FILE, starts[lengths > 0].astype("<i8"))
        self.last_start += int(lengths.sum())
        self.max_line_length = max(self.max_line_length, int(lengths.max(initial=0)))
        self.token_count += len(token_ids)

    def _update_counts(self, token_ids: np.ndarray) -> None:
        if self.type_count > len(self.counts):
            self.counts = np.concatenate([self.counts, np.zeros(self.type_count, np.int64)])
        np.add.at(self.counts, token_ids, 1)

    def _append_array(self, name: str, array: np.ndarray) -> None:
        append_bytes(self.directory / name, array.data)
        self.digests[name].update(array.data)


def write_corpus(directory: Path, source: TokenBlockSource, limit: int | None, sources: dict[str, str]) -> Corpus:
    """Write an encoded corpus. Memory use is proportional to the number of distinct tokens.

    Args:
        directory: An existing directory without corpus files.
        source: The token blocks and their words.
        limit: The maximum token count, or None.
        sources: The digest of each source file.

    Returns:
        The stored corpus.

    Raises:
        EmptyCorpusError: `source` has no tokens.
    """
    writer = _StreamWriter(directory)
    with closing(source.blocks):
        for _ in map_with_prefetch(writer.write_block, truncate_blocks(source.blocks, limit), thread_count=1):
            pass
    if not writer.token_count:
        raise EmptyCorpusError("The corpus is empty: it holds 0 tokens. Check --corpus.")
    words, counts = source.get_words()[: writer.type_count], writer.counts[: writer.type_count]
    digests = [
        *(digest.hexdigest() for digest in writer.digests.values()),
        *write_words_and_counts(directory, words, counts),
    ]
    trends = source.trends if isinstance(source, BlockEncoder) else None
    corpus = Corpus(directory, words, counts, writer.max_line_length, _combine_digests(digests), sources, trends=trends)
    append_bytes(directory / SUMMARY_FILE, encode_json(_build_summary(writer.max_line_length, corpus.checksum, trends)))
    return corpus


def truncate_blocks(blocks: Iterator[TokenBlock], limit: int | None) -> Iterator[TokenBlock]:
    """Yield `blocks` up to a total of `limit` tokens, or all of them if `limit` is None."""
    for token_ids, line_ends in blocks:
        if limit is not None and len(token_ids) >= limit:
            yield TokenBlock(token_ids[:limit], np.append(line_ends[line_ends < limit], limit))
            return
        yield TokenBlock(token_ids, line_ends)
        limit = limit and limit - len(token_ids)


def write_words_and_counts(directory: Path, words: list[Any], counts: np.ndarray) -> list[str]:
    """Write `counts` and `words` to `directory`, and return the digests of the two files in that order."""
    contents = {COUNTS_FILE: counts.astype("<i8").tobytes(), WORDS_FILE: encode_json(words)}
    for name, content in contents.items():
        append_bytes(directory / name, content)
    return list(map(xxhash.xxh3_128_hexdigest, contents.values()))


def compute_vocabulary_checksum(directory: Path) -> str:
    """Return a checksum of the words and counts in `directory`, computable without the complete token stream."""
    return "census-" + _combine_digests([compute_file_digest(directory / name) for name in (COUNTS_FILE, WORDS_FILE)])


def append_bytes(path: Path, content: bytes | memoryview) -> None:
    """Append `content` to `path`. Only this write maps OSError, so errors of a user's generator propagate intact."""
    try:
        with path.open("ab") as file:
            file.write(content)
    except OSError as error:
        raise HogwildError(
            f"Cannot write the encoded corpus to {path.parent.parent}: {error.strerror or error}. "
            "Free some space, or set HOGWILD_W2V_CACHE to another directory."
        ) from error


def read_corpus(directory: Path, sources: dict[str, str]) -> Corpus:
    """Return the corpus in `directory`, with the digests `sources`. Raise OSError or ValueError if it is corrupt."""
    checksum = _combine_digests([compute_file_digest(directory / name) for name in DATA_FILES])
    starts = TokenStream.open(directory).line_starts
    blocks = (starts[first : first + _BLOCK_LINES + 1] for first in range(0, len(starts), _BLOCK_LINES))
    max_line_length = max(int(np.diff(block).max(initial=0)) for block in blocks)
    summary = msgspec.json.decode((directory / SUMMARY_FILE).read_bytes(), type=dict[str, Any])
    trends = msgspec.convert(summary.get("trends"), ItemTrends | None)
    if summary != _build_summary(max_line_length, checksum, trends):
        raise ValueError(f"its files do not match {SUMMARY_FILE}")
    words, counts = json.loads((directory / WORDS_FILE).read_bytes()), np.fromfile(directory / COUNTS_FILE, "<i8")
    return Corpus(directory, words, counts, max_line_length, checksum, sources, trends=trends)


def _build_summary(longest_line: int, checksum: str, trends: ItemTrends | None) -> dict[str, Any]:
    summary: dict[str, Any] = {"longest_line": longest_line, "checksum": checksum}
    if trends:
        summary["trends"] = msgspec.to_builtins(trends)
        summary["trends_checksum"] = xxhash.xxh3_128_hexdigest(msgspec.json.encode(trends))
    return summary


def _combine_digests(digests: list[str]) -> str:
    return f"xxh3:{xxhash.xxh3_128_hexdigest(''.join(digests).encode())}"
