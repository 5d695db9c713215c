"""Loading of an encoded corpus: from its reader, from the cache, or from a run directory."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import xxhash

from hogwild_w2v.config.schema import Config, select_settings
from hogwild_w2v.config.setting_fields import FileKind
from hogwild_w2v.corpus import corpus_cache
from hogwild_w2v.corpus.corpus_store import CORPUS_FILES, Corpus, read_corpus, write_corpus
from hogwild_w2v.errors import InputError
from hogwild_w2v.progress import Progress, ProgressCallback
from hogwild_w2v.readers.graph_reader import GraphReader
from hogwild_w2v.readers.graphs.graph import EdgeList
from hogwild_w2v.readers.input_summary import log_input_summary, record_input_summaries
from hogwild_w2v.readers.path_reader import PathReader
from hogwild_w2v.readers.protocol import CorpusReader, InMemoryReader
from hogwild_w2v.readers.registry import select_reader
from hogwild_w2v.readers.tables.typed_columns import get_partition_values
from hogwild_w2v.readers.text_sources import CorpusSource, find_sources
from hogwild_w2v.system.host import raise_malloc_thresholds
from hogwild_w2v.version import __version__

_TOKENIZATION_REVISION = 2  # in the cache key; increment it when the same input and settings give other tokens

HASHED_BYTES_PER_TOKEN = 200  # Hashing this many bytes takes about as long as reading one token.


@contextmanager
def open_corpus(
    config: Config, reader: CorpusReader | None, progress_callback: ProgressCallback, *, resuming: bool = False
) -> Iterator[Corpus]:
    """Encode a corpus into a scratch directory, or load it from the cache.

    Args:
        config: The settings, which select the reader together with the input's type.
        reader: The reader of in-memory input. With None or a `PathReader`, the files in `config.corpus` are read.
        progress_callback: Receives reading progress.
        resuming: Whether to skip the text format checks. A resumed run verifies the corpus checksum instead.

    Yields:
        The encoded corpus, valid until the context exits.
    """
    raise_malloc_thresholds()
    with corpus_cache.open_scratch_directory() as directory:
        if isinstance(reader, InMemoryReader):
            progress_callback(Progress("reading", 0, None))
            yield write_corpus(directory, select_reader(reader, config).encode_corpus(config), config.tokens, {})
        else:
            sources = find_sources(config, progress_callback)
            path_reader = PathReader(sources=sources, progress_callback=progress_callback, resuming=resuming)
            yield _load_files(sources, select_reader(path_reader, config), config, directory)


@contextmanager
def open_saved_corpus(saved_directory: Path) -> Iterator[Corpus]:
    """Yield a scratch copy of the corpus in `saved_directory`, where an unfinished run saves in-memory input."""
    with corpus_cache.open_scratch_directory() as directory:
        try:
            for name in CORPUS_FILES:
                shutil.copyfile(saved_directory / name, directory / name)
            corpus = read_corpus(directory, {})
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot read the run's corpus in {saved_directory}: {error}") from error
        yield corpus


def load_edge_list(config: Config, reader: CorpusReader | None, progress_callback: ProgressCallback) -> EdgeList:
    """Return the edges of the graph that `open_corpus` would walk on. The arguments are as for that function."""
    if not isinstance(reader, InMemoryReader):
        reader = PathReader(sources=find_sources(config, progress_callback), progress_callback=progress_callback)
    if not isinstance(graph_reader := select_reader(reader, config), GraphReader):
        raise InputError(f"A corpus of kind {reader.kind} cannot be read as a graph.")
    return graph_reader.read_edges(config)


def _load_files(sources: list[CorpusSource], reader: CorpusReader, config: Config, directory: Path) -> Corpus:
    def encode_files(fingerprints: dict[str, str]) -> Corpus:
        return write_corpus(directory, reader.encode_corpus(config), config.tokens, fingerprints)

    if not all(source.is_rereadable for source in sources):
        return encode_files({})
    if config.tokens and sum(source.size_bytes for source in sources) >= HASHED_BYTES_PER_TOKEN * config.tokens:
        return encode_files({source.name: f"{source.size_bytes} bytes" for source in sources})
    file_stats = [source.get_size_and_mtime() for source in sources]
    digests = {source.name: source.compute_digest() for source in dict.fromkeys(sources)}
    if not config.cache:
        return encode_files(digests)
    fingerprints = [digests[source.name] for source in sources]
    if reader.file_kind != "text":  # Partition directories are columns, and the input summary names the file.
        fingerprints += [f"{get_partition_values(name)} {Path(name).name!r}" for name in digests]
    key = _compute_cache_key(fingerprints, config, reader.file_kind)
    if corpus := corpus_cache.load_corpus(key, directory, digests):
        reader.emit_warnings(config)
        if summary := corpus_cache.read_input_summary(key):
            log_input_summary(summary)
        return corpus
    with record_input_summaries() as summaries:
        corpus = encode_files(digests)
    if file_stats == [source.get_size_and_mtime() for source in sources]:  # Otherwise the digests are stale.
        corpus_cache.store_corpus(key, corpus, " ".join(summaries))
    return corpus


def _compute_cache_key(digests: list[str], config: Config, file_kind: FileKind) -> str:
    settings = select_settings(config, lambda setting: file_kind in setting.cache_key_for)
    return xxhash.xxh3_128_hexdigest(repr((digests, settings, __version__, _TOKENIZATION_REVISION)).encode())
