"""Selection of the reader for a corpus, in memory or in files."""

from hogwild_w2v.config.schema import Config
from hogwild_w2v.errors import InputError
from hogwild_w2v.readers.graph_reader import GraphObjectReader, GraphReader
from hogwild_w2v.readers.path_reader import PathReader
from hogwild_w2v.readers.protocol import CorpusDefaults, CorpusReader, InMemoryReader
from hogwild_w2v.readers.sequence_readers import ArrayReader, IterableReader
from hogwild_w2v.readers.table_reader import DataFrameReader, TableReader

__all__ = ["CorpusDefaults", "CorpusReader", "InMemoryReader", "get_corpus_defaults", "select_reader"]

# The first reader that accepts the input is selected.
READERS: tuple[type[CorpusReader], ...] = (
    # Selected by explicit settings. Each wraps the reader of the input's type.
    GraphReader,
    TableReader,
    # Selected by the input's type. A data frame also converts to an array, and nearly every input is iterable.
    PathReader,
    DataFrameReader,
    GraphObjectReader,
    ArrayReader,
    IterableReader,
)


def select_reader(corpus: object, config: Config | None = None) -> CorpusReader:
    """Select the reader for a corpus, without reading it.

    Args:
        corpus: The first argument of `train`, a reader, or None for the paths in `config.corpus`.
        config: The settings. Without them only the type of `corpus` decides: `train` builds its config from the
            `implied_settings` and `paths` of that reader.

    Returns:
        A reader. Only one selected with `config` applies the graph and column settings.

    Raises:
        InputError: `corpus` has an unsupported type.
    """
    if config is not None and not isinstance(corpus, CorpusReader):
        return select_reader(select_reader(corpus), config)
    for reader_class in READERS:
        if reader_class.accepts_input(corpus, config):
            return reader_class.from_input(corpus)
    if isinstance(corpus, CorpusReader):
        return corpus
    raise InputError(
        f"A corpus is paths, lines, token lists, a table, a graph or an array, not {type(corpus).__name__}."
    )


def get_corpus_defaults(config: Config) -> CorpusDefaults:
    """Return the defaults of the reader that `config` selects. They are the same for files and in-memory input."""
    return select_reader(None, config).get_defaults(config)
