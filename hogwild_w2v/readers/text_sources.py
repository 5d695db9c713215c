"""Resolution of corpus names to sources, and decoding and tokenization of their text in blocks."""

import codecs
import io
import logging
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property
from itertools import filterfalse
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import xxhash

from hogwild_w2v.config.limits import MAX_TOKEN_BYTES
from hogwild_w2v.config.schema import STANDARD_INPUT, Config
from hogwild_w2v.config.setting_fields import NAMED_CORPORA
from hogwild_w2v.corpus import demo_corpus
from hogwild_w2v.corpus.encoders import BlockEncoder, encode_text, encode_token_lists, get_reader_thread_count
from hogwild_w2v.corpus.input_errors import make_row_error, make_unselected_columns_error
from hogwild_w2v.errors import EncodingError, InputError
from hogwild_w2v.progress import Progress, ProgressCallback, ignore_progress
from hogwild_w2v.readers.export_detection import find_vector_files, is_run_directory
from hogwild_w2v.system.downloads import DownloadSpec, fetch_download
from hogwild_w2v.system.filesystem import (
    compute_file_digest,
    is_hidden,
    iter_decompressed_streams,
    translate_read_errors,
)
from hogwild_w2v.text.markup import MARKUP_PRESERVING_SPLITS, strip_markup
from hogwild_w2v.text.splitting import BYTE_ORDER_MARK, DELIMITERS, normalize_text, parse_delimited_lines

log = logging.getLogger(__name__)

BLOCK_BYTES = 1 << 19
PARQUET_MAGIC = b"PAR1\x15"  # and the first byte of a page or, in an empty table, of the footer
_IN_MEMORY_NAME = "The corpus"
TEXT8 = DownloadSpec(
    "text8",
    "6e890197040d37d85beb962ae1f041ff1d9a9ca8d20c7d99c85027eebf51dca7",
    (
        "http://mattmahoney.net/dc/text8.zip",
        "https://github.com/piskvorky/gensim-data/releases/download/text8/text8.gz",
    ),
    "Give a local copy with --corpus FILE, name a mirror with --mirror URL, or try --corpus demo.",
)


@dataclass(frozen=True)
class CorpusSource:
    """A file, in-memory bytes or standard input, with its `name` for messages."""

    name: str
    content: Path | bytes | None  # None is standard input

    @cached_property
    def is_rereadable(self) -> bool:
        """Whether the source can be read more than once. False for a pipe."""
        return isinstance(self.content, bytes) or (self.content is not None and self.content.is_file())

    @cached_property
    def size_bytes(self) -> int:
        """The stored size, before decompression. 0 for standard input."""
        return self.content.stat().st_size if isinstance(self.content, Path) else len(self.content or b"")

    @property
    def path(self) -> Path | None:
        """The file that is read, which for standard input may be a redirected one. None for text in memory."""
        return None if isinstance(self.content, bytes) else self.content or Path("/dev/stdin")

    def open(self) -> BinaryIO | nullcontext[BinaryIO]:
        """Return a context manager for the binary content. It leaves standard input open."""
        if self.content is None:
            is_null_device = getattr(sys.stdin, "name", None) == os.devnull  # replaces a closed stdin in the CLI
            if is_null_device or not hasattr(sys.stdin, "buffer") or sys.stdin.closed:
                raise InputError("The corpus - is standard input, which is closed. Pipe text in, or name a file.")
            return nullcontext(sys.stdin.buffer)
        if isinstance(self.content, bytes):
            return io.BufferedReader(io.BytesIO(self.content))  # Format detection needs `peek`.
        return self.content.open("rb")

    def compute_digest(self) -> str:
        """Return the hexadecimal hash of the content."""
        if not isinstance(self.content, Path):
            return xxhash.xxh3_128_hexdigest(self.content or b"")
        with translate_read_errors(self.name):
            return compute_file_digest(self.content)

    def get_size_and_mtime(self) -> tuple[int, int] | None:
        """Return the file's size and modification time in nanoseconds, or None if the source is not a file."""
        status = self.content.stat() if isinstance(self.content, Path) else None
        return status and (status.st_size, status.st_mtime_ns)


def find_sources(config: Config, progress_callback: ProgressCallback) -> list[CorpusSource]:
    """Resolve the corpus names, expanding directories and downloading text8 if necessary.

    Args:
        config: Supplies `corpus` and `mirror`.
        progress_callback: Receives download progress.

    Returns:
        The sources in reading order.

    Raises:
        InputError: `config.corpus` is empty, or names a missing path or a directory without corpus files.
    """
    if not config.corpus:
        raise InputError("No corpus is named. Give one with --corpus.")
    if any("\n" in name for name in config.corpus):
        raise InputError("A string corpus is a path. To train on text in memory, give its lines as a list.")
    # Unlike `Path`, `os.path` takes any string without raising.
    paths = {name: Path(os.path.expanduser(name)) for name in config.corpus}  # noqa: PTH111
    files = (name for name in paths if name not in (STANDARD_INPUT, *NAMED_CORPORA))
    if missing := [name for name in files if not os.path.exists(paths[name])]:  # noqa: PTH110
        raise InputError(
            f"The corpus {_format_list(missing)} {'do' if missing[1:] else 'does'} not exist. "
            "Give a file, a directory, -, text8 or demo."
        )
    sources = []
    for name in config.corpus:
        path = paths[name]
        if name == STANDARD_INPUT:
            sources.append(CorpusSource("standard input", None))
        elif name == "demo":
            sources.append(CorpusSource(name, demo_corpus.generate_text().encode()))
        elif name == "text8":
            sources.append(CorpusSource(name, fetch_download(TEXT8, progress_callback, config.mirror)))
        elif path.is_dir():
            sources += [CorpusSource(str(file), file) for file in _list_corpus_files(path.resolve())]
        else:
            sources.append(CorpusSource(str(path.resolve()) if path.is_file() else name, path))
    return sources


def _format_list(items: list[Any]) -> str:
    return ", ".join(map(str, items[:10])) + (f" and {len(items) - 10:,} more" if items[10:] else "")


def _list_corpus_files(directory: Path) -> list[Path]:
    """List files recursively in a platform-independent order, excluding hidden files, runs and exported vectors."""

    def raise_read_error(error: OSError) -> None:
        raise InputError(f"Cannot read {error.filename}: {error.strerror}")

    files, visited = [], set()
    for parent, subdirectories, entries in os.walk(directory, onerror=raise_read_error, followlinks=True):
        resolved_path = Path(parent).resolve()
        is_excluded = resolved_path in visited or is_run_directory(entries)
        visited.add(resolved_path)  # Symbolic links can form a cycle.
        subdirectories[:] = sorted(name for name in subdirectories if not is_excluded and not is_hidden(name))
        files += [Path(parent, name) for name in entries if not is_excluded and not is_hidden(name)]
    files.sort(key=lambda file: file.parts)
    if exports := find_vector_files(files):
        log.warning(f"Left out of the corpus, because they are vectors and not text: {_format_list(exports)}")
        files = list(filterfalse(set(exports).__contains__, files))
    if not files:
        raise InputError(
            f"The directory {directory} holds no files to train on. Hidden files, runs and vectors do not count."
        )
    return files


def get_total_bytes(sources: Sequence[CorpusSource]) -> int | None:
    """Return the combined size of `sources`, or None if one is a pipe."""
    return sum(source.size_bytes for source in sources) if all(source.is_rereadable for source in sources) else None


def read_text_blocks(
    sources: Sequence[CorpusSource], config: Config, progress_callback: ProgressCallback
) -> Iterator[tuple[str, str]]:
    """Decompress and decode sources.

    Args:
        sources: The sources to read, in order.
        config: Supplies `encoding`, `encoding_errors` and `split`.
        progress_callback: Called for each block.

    Yields:
        (document name, text) pairs. Each document ends with a newline.
    """
    total_bytes = get_total_bytes(sources)
    completed_bytes = character_count = 0
    for source in sources:
        with translate_read_errors(source.name), source.open() as file:
            for name, stream in iter_decompressed_streams(file, source.name):
                for text in _align_to_token_boundaries(decode_stream(stream, name, config), name, config.split):
                    character_count += len(text)
                    progress_callback(
                        Progress(
                            "reading", completed_bytes + file.tell() if total_bytes else character_count, total_bytes
                        )
                    )
                    yield name, text
        completed_bytes += source.size_bytes if total_bytes else 0


def iter_line_blocks(lines: Iterable[Any], split: str | None) -> Iterator[tuple[str, str]]:
    """Return in-memory `lines` as blocks like those of `read_text_blocks`, with boundaries that suit `split`."""
    return ((_IN_MEMORY_NAME, text) for text in _align_to_token_boundaries(_batch_lines(lines), _IN_MEMORY_NAME, split))


def _batch_lines(lines: Iterable[Any]) -> Iterator[str]:
    """Join short lines and slice long ones into blocks of at most `BLOCK_BYTES` characters."""
    remaining, line_number = iter(lines), 1
    while True:
        batch: list[str] = []
        character_count = 0
        for line in remaining:
            if not isinstance(line, str):
                raise make_row_error(
                    line_number - 1 + len(batch), line, f"mixes lines of text with {type(line).__name__} values"
                )
            batch.append(line)
            if (character_count := character_count + len(line) + 1) > BLOCK_BYTES:
                break
        if not batch:
            return
        text = _sanitize_text("\n".join([*batch, ""]), _IN_MEMORY_NAME, line_number)
        yield from (text[start : start + BLOCK_BYTES] for start in range(0, len(text), BLOCK_BYTES))
        line_number += len(batch)


def decode_stream(stream: BinaryIO, name: str, config: Config) -> Iterator[str]:
    """Decode a binary stream incrementally.

    Args:
        stream: The decompressed content.
        name: The document name, for messages.
        config: Supplies `encoding` and `encoding_errors`.

    Yields:
        Text without byte-order marks, split at arbitrary characters.

    Raises:
        InputError: The content is Parquet, contains NUL, or is invalid in the encoding.
    """
    decoder = codecs.getincrementaldecoder(config.encoding)(config.encoding_errors)
    line_number = 1
    while True:
        raw_bytes = stream.read(BLOCK_BYTES)
        if raw_bytes.startswith(PARQUET_MAGIC):
            raise make_unselected_columns_error(name, [])
        try:
            text = decoder.decode(raw_bytes, final=not raw_bytes)
        except UnicodeError as error:
            location = ""
            if isinstance(error, UnicodeDecodeError):
                line_number += error.object.count(b"\n", 0, error.start)
                location = f", at {error.object[max(error.start - 12, 0) : error.end + 12]!r}"
            raise EncodingError(
                f"{name} is not {config.encoding} on line {line_number}{location}. Name its encoding, such as "
                "--encoding latin-1 or --encoding utf-16, or skip bad bytes with --encoding-errors ignore. "
                "Documents and tar archives must be unpacked to plain text first."
            ) from None
        yield _sanitize_text(text, name, line_number)
        if not raw_bytes:
            return
        line_number += int(np.count_nonzero(np.frombuffer(raw_bytes, np.uint8) == ord("\n")))


def _sanitize_text(text: str, name: str, line_number: int) -> str:
    """Reject NUL characters and remove byte-order marks. `text` starts on `line_number` of document `name`."""
    if "\0" in text:
        line_number += text.count("\n", 0, text.index("\0"))
        raise EncodingError(
            f"{name} holds a NUL byte on line {line_number}. It is a binary file or tar archive, or UTF-16 without a "
            "byte-order mark, which needs --encoding utf-16-le."
        )
    return text.replace(BYTE_ORDER_MARK, "")


def _align_to_token_boundaries(texts: Iterator[str], name: str, split: str | None) -> Iterator[str]:
    """Move the boundaries of `texts` to whitespace, or to line ends if `split` allows spaces in items."""
    pending = next(texts)
    for text in texts:
        if not text:
            continue
        if split in DELIMITERS:
            boundary = max(pending.rfind("\n"), pending.rfind("\r")) + 1
        else:
            boundary = len(pending) - (0 if pending[-1:].isspace() or not pending else len(pending.rsplit(None, 1)[-1]))
        if len(pending) - boundary > MAX_TOKEN_BYTES:
            raise InputError(f"{name} holds a token or basket longer than the limit of {MAX_TOKEN_BYTES:,} bytes.")
        yield pending[:boundary]
        pending = pending[boundary:] + text
    yield pending + "\n"


def encode_text_blocks(blocks: Iterator[tuple[str, str]], config: Config) -> BlockEncoder:
    """Return an encoder of the (document name, text) `blocks`, tokenized by `config.split`."""
    if config.split in DELIMITERS:
        return encode_token_lists(parse_delimited_lines(blocks, config.split), get_reader_thread_count(config))
    texts = (text for _, text in blocks)
    return encode_text(
        texts if config.split in MARKUP_PRESERVING_SPLITS else strip_markup(texts),
        config.split,
        get_reader_thread_count(config),
    )


def read_stopwords(config: Config) -> frozenset[str]:
    """Return the words in the file `config.stopwords`, split by `config.split` and also at commas."""
    if config.stopwords is None:
        return frozenset()
    source = CorpusSource(config.stopwords, Path(config.stopwords).expanduser())
    blocks = read_text_blocks([source], config, ignore_progress)
    if config.split in DELIMITERS:
        return frozenset(item for row in parse_delimited_lines(blocks, config.split) for item in row)
    text = normalize_text("".join(text for _, text in blocks), config.split).decode("utf-8", "surrogatepass")
    return frozenset([*text.split(), *text.replace(",", " ").split()])
