"""Reading one machine's partition: small chunks from all over the corpus, so that a sorted corpus trains well."""

import codecs
import io
import re
from collections.abc import Generator, Iterator
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from hogwild_w2v.config.limits import MAX_TOKEN_BYTES
from hogwild_w2v.config.schema import Config
from hogwild_w2v.corpus.corpus_store import truncate_blocks
from hogwild_w2v.corpus.encoders import TokenBlock
from hogwild_w2v.errors import InputError
from hogwild_w2v.progress import Progress, ProgressCallback, ignore_progress
from hogwild_w2v.readers import table_reader
from hogwild_w2v.readers.path_reader import PathReader
from hogwild_w2v.readers.registry import select_reader
from hogwild_w2v.readers.text_sources import CorpusSource, decode_stream, encode_text_blocks, read_text_blocks
from hogwild_w2v.system.filesystem import iter_decompressed_streams, translate_read_errors
from hogwild_w2v.text.splitting import DELIMITERS

CHUNK_BYTES_RANGE = (1 << 10, 1 << 20)  # (min, max)
MAX_UNSPLIT_LINE_BYTES = 1 << 16  # A longer line may be split between tokens.
_CHUNKS_PER_MACHINE = 64
_MAX_UNSPLIT_FRACTION = 1 / 8  # Of a partition's size. All machines read a larger unsplittable file.
_SPLITTABLE_ENCODINGS = ("utf-8", "ascii", "iso8859", "cp125")  # No multibyte character contains 0x20.
_CHUNK_MARKER = "qxzvhogwildpiecestartvzxq"  # A token that no `split` setting divides.


class ReadTask(NamedTuple):
    """A file or byte range for a machine to read."""

    index_in_corpus: int  # The position in corpus order.
    source: CorpusSource
    file_size: int  # As measured by the driver.
    span: tuple[int, int] | None = None  # A byte range, or None for the whole file.
    is_shared: bool = False  # Every machine reads it, and keeps its chunks in round-robin order.


def is_plain_text(config: Config) -> bool:
    """Return whether, under `config`, any range of lines can be read without the preceding ones."""
    return not (config.graph or table_reader.has_column_settings(config) or config.split in DELIMITERS or config.tokens)


def assign_read_tasks(sources: list[CorpusSource], config: Config, machine_count: int) -> list[list[ReadTask]]:
    """Divide a corpus into tasks, and assign each to the machine with the fewest bytes so far.

    Args:
        sources: The files of the corpus, in order.
        config: The settings that determine whether a file can be split.
        machine_count: The number of partitions.

    Returns:
        One list of tasks per machine.
    """
    partition_bytes = sum(source.size_bytes for source in sources) / machine_count
    chunk_bytes = int(np.clip(partition_bytes / _CHUNKS_PER_MACHINE, *CHUNK_BYTES_RANGE))
    tasks: list[list[ReadTask]] = [[] for _ in range(machine_count)]
    assigned_bytes, task_index = np.zeros(machine_count), 0
    for source in sources:
        size = source.size_bytes
        is_split = is_plain_text(config) and size > chunk_bytes and _is_splittable(source, config)
        is_shared = not is_plain_text(config) or (
            not is_split and size > max(chunk_bytes, partition_bytes * _MAX_UNSPLIT_FRACTION)
        )
        for span in (
            [(start, min(start + chunk_bytes, size)) for start in range(0, size, chunk_bytes)] if is_split else [None]
        ):
            for machine_index in range(machine_count) if is_shared else [int(assigned_bytes.argmin())]:
                tasks[machine_index].append(ReadTask(task_index, source, size, span, is_shared))
                assigned_bytes[machine_index] += span[1] - span[0] if span else size
            task_index += 1
    return tasks


def _is_splittable(source: CorpusSource, config: Config) -> bool:
    with translate_read_errors(source.name), source.open() as file, source.open() as raw_file:
        is_uncompressed = next(
            (stream.read(64) for _, stream in iter_decompressed_streams(file, source.name)), None
        ) == raw_file.read(64)
    return is_uncompressed and codecs.lookup(config.encoding).name.startswith(_SPLITTABLE_ENCODINGS)


class PartitionReader:
    """One machine's chunks, concatenated for `write_corpus`. The per-chunk lists fill as `blocks` is consumed.

    Args:
        tasks: This machine's result of `assign_read_tasks`.
        config: The reading settings.
        machine_index: This machine's index.
        machine_count: The number of machines.
        progress_callback: Receives the number of bytes read.
    """

    def __init__(
        self,
        tasks: list[ReadTask],
        config: Config,
        machine_index: int,
        machine_count: int,
        progress_callback: ProgressCallback,
    ) -> None:
        self.tasks, self.config, self.progress_callback = tasks, config, progress_callback
        self.machine_index, self.machine_count = machine_index, machine_count
        self.chunk_sort_keys: list[int] = []  # They sort the chunks of all machines into corpus order.
        self.chunk_offsets: list[int] = []  # In the local token stream.
        self.is_line_continued: list[bool] = []  # Whether a chunk's last line continues in the corpus's next chunk.
        self.is_text = is_plain_text(config)
        if self.is_text:
            self.encoded = encode_text_blocks(self._iter_marked_texts(), config)
        else:
            path_reader = PathReader(sources=[task.source for task in tasks], progress_callback=progress_callback)
            self.encoded = select_reader(path_reader, config).encode_corpus(config)
        self.blocks = self._iter_unmarked_blocks() if self.is_text else self._iter_striped_blocks()

    def get_words(self) -> list[Any]:
        """Return the word of each local token id, without the chunk marker."""
        return self.encoded.get_words()[self.is_text :]

    def _iter_marked_texts(self) -> Iterator[tuple[str, str]]:
        """Yield (file name, text) per chunk. The encoder batches texts, so a marker token starts each chunk."""
        sizes = [task.span[1] - task.span[0] if task.span else task.file_size for task in self.tasks]
        done_bytes, total_bytes = 0, sum(sizes)
        for task, size in zip(self.tasks, sizes, strict=True):
            for chunk_index, text in enumerate(self._iter_chunk_texts(task, done_bytes, total_bytes)):
                if (
                    not task.is_shared
                    or (task.index_in_corpus + chunk_index) % self.machine_count == self.machine_index
                ):
                    self.chunk_sort_keys.append(task.index_in_corpus << 32 | chunk_index)
                    self.is_line_continued.append(not text.endswith(("\n", "\r")))
                    yield task.source.name, f"{_CHUNK_MARKER}\n{text}\n"
            self.progress_callback(Progress("reading", done_bytes := done_bytes + size, total_bytes))

    def _iter_chunk_texts(self, task: ReadTask, done_bytes: int, total_bytes: int) -> Iterator[str]:
        """Yield the chunks of `task`. Each starts at the start of a line, or with a space."""
        if task.span:
            with translate_read_errors(task.source.name), task.source.open() as file:
                start, stop = (_find_split_offset(file, offset, task) for offset in task.span)
                file.seek(start)
                raw = io.BytesIO(file.read(stop - start))
            name = f"{task.source.name}, counted from byte {start:,}," if start else task.source.name
            yield "".join(decode_stream(raw, name, self.config)) + "\n" * (stop == task.file_size)
            return

        def report_file_progress(progress: Progress) -> None:
            self.progress_callback(Progress("reading", done_bytes + progress.done, total_bytes))

        remainder = ""
        for _, text in read_text_blocks(
            [task.source], self.config, report_file_progress if task.is_shared else ignore_progress
        ):
            text = remainder + text
            split_index = max(text.rfind("\n"), text.rfind("\r")) + 1
            remainder = text[split_index:] if split_index else " "
            yield text[:split_index] or text

    def _iter_unmarked_blocks(self) -> Generator[TokenBlock]:
        """Record the markers' offsets and remove them. The marker is the first token, so its id is 0."""
        kept_count = 0
        for token_ids, line_ends in self.encoded.blocks:
            marker_indices = np.flatnonzero(token_ids == 0)
            self.chunk_offsets += (kept_count + marker_indices - np.arange(len(marker_indices))).tolist()
            kept_count += len(token_ids) - len(marker_indices)
            yield TokenBlock(
                np.delete(token_ids, marker_indices) - 1, line_ends - np.searchsorted(marker_indices, line_ends)
            )

    def _iter_striped_blocks(self) -> Generator[TokenBlock]:
        """Read all lines, and keep this machine's stripes of them.

        Stripes widen with the offset, so that a small corpus has enough of them and a large one not too many.
        """
        seen_count = kept_count = stripe = 0
        for token_ids, line_ends in truncate_blocks(self.encoded.blocks, self.config.tokens):
            lengths = np.diff(line_ends, prepend=0, append=len(token_ids))  # The last line is still open.
            stripes = np.append(stripe, np.sqrt(seen_count + line_ends).astype(np.int64) // 2)
            is_local = stripes % self.machine_count == self.machine_index
            stops = np.cumsum(lengths[is_local])
            for sort_key, line in zip(*np.unique(stripes[is_local], return_index=True), strict=True):
                if self.chunk_sort_keys[-1:] != [sort_key]:
                    self.chunk_sort_keys.append(int(sort_key))
                    self.chunk_offsets.append(kept_count + (int(stops[line - 1]) if line else 0))
                    self.is_line_continued.append(False)
            local_token_ids = token_ids[is_local.repeat(lengths)]
            seen_count, kept_count, stripe = seen_count + len(token_ids), kept_count + len(local_token_ids), stripes[-1]
            yield TokenBlock(local_token_ids, stops[: np.count_nonzero(is_local[:-1])])


def _find_split_offset(file: BinaryIO, offset: int, task: ReadTask) -> int:
    """Return the chunk boundary at or after `offset`: after a nearby line end, or else at whitespace."""
    if offset in (0, task.file_size):
        return offset
    file.seek(offset)
    lookahead = file.readline(MAX_UNSPLIT_LINE_BYTES)
    if line_end := re.search(rb"[\r\n]", lookahead):
        return offset + line_end.end()
    if b" " not in lookahead:
        lookahead += file.read(MAX_TOKEN_BYTES)
    if whitespace := re.search(rb"[ \t\r\n]", lookahead):
        return offset + whitespace.start()
    if offset + len(lookahead) < task.file_size:
        raise InputError(f"{task.source.name} contains a token longer than the limit of {MAX_TOKEN_BYTES:,} bytes.")
    return task.file_size
