"""Readers of tables in files or data frames. The config names the columns to train on."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from hogwild_w2v.config.schema import Config
from hogwild_w2v.corpus.encoders import BlockEncoder, ScanResult, encode_token_lists, get_reader_thread_count
from hogwild_w2v.corpus.input_errors import make_unselected_columns_error
from hogwild_w2v.errors import InputError
from hogwild_w2v.progress import ProgressCallback
from hogwild_w2v.readers.path_reader import PathReader
from hogwild_w2v.readers.protocol import CorpusDefaults, CorpusReader, InMemoryReader
from hogwild_w2v.readers.sequence_readers import encode_lines
from hogwild_w2v.readers.tables.columns import iter_row_texts
from hogwild_w2v.readers.tables.event_lines import generate_training_lines
from hogwild_w2v.readers.tables.event_times import fit_item_trends
from hogwild_w2v.readers.tables.events import EventTable, GroupBatch, open_events
from hogwild_w2v.readers.tables.table_parts import TableSource
from hogwild_w2v.readers.tables.table_sources import iter_file_parts
from hogwild_w2v.readers.tables.typed_columns import get_column_labels, make_frame_part
from hogwild_w2v.readers.text_sources import CorpusSource

_SET_DEFAULTS = CorpusDefaults(
    {"window": 3, "subsample": 0, "min_count": 2, "epochs": 5}
)  # Small tables get more shuffles.
_HISTORY_DEFAULTS = CorpusDefaults(
    {"window": 10, "subsample": 0, "min_count": 2}, target_tokens_per_word=2000, max_epochs=30
)


def has_column_settings(config: Config) -> bool:
    """Return whether `config` names an item column or text columns."""
    return config.item is not None or bool(config.text)


@dataclass(frozen=True)
class TableReader(CorpusReader):
    """Reads the columns that the config names from the files or data frame of `input_reader`."""

    input_reader: CorpusReader
    kind = "table"
    file_kind = "table"

    @classmethod
    def accepts_input(cls, corpus: Any, config: Config | None) -> bool:
        """Return whether `config` names columns, unless `corpus` is a reader that already selects its columns."""
        if config is None or not has_column_settings(config):
            return False
        return isinstance(corpus, DataFrameReader) or corpus.kind != "table"

    def get_defaults(self, config: Config) -> CorpusDefaults:
        """Return the defaults for text, sets or histories, according to `config.item` and `config.order`."""
        if config.item is None:
            return CorpusDefaults()
        return _SET_DEFAULTS if config.order is None else _HISTORY_DEFAULTS

    def encode_corpus(self, config: Config) -> BlockEncoder:
        """Return an encoder of the `config.text` columns, or else of the `config.item` values of each group."""
        match self.input_reader:
            case PathReader(sources=sources, progress_callback=progress_callback):
                table = make_file_table(sources, config, progress_callback)
            case DataFrameReader() as reader:
                table = reader.table
            case reader:
                raise InputError(
                    f"item and text name columns, but this corpus is {reader.kind}. Give a frame or a file."
                )
        if config.text:
            rows = iter_row_texts(table, config, is_corpus=True)
            rows = chain([first_row := next(rows)], rows)
            if isinstance(first_row, str):
                return encode_lines(rows, config)
            return encode_token_lists(rows, get_reader_thread_count(config))
        return encode_events(open_events(table, config), config)


@dataclass(frozen=True)
class DataFrameReader(InMemoryReader):
    """Holds a pandas, Polars or Arrow table for `TableReader`."""

    frame: Any
    kind = "table"

    @classmethod
    def accepts_input(cls, corpus: Any, config: Config | None) -> bool:
        """Return whether the type of `corpus` has named columns."""
        return hasattr(type(corpus), "columns") or hasattr(type(corpus), "column_names")

    @property
    def table(self) -> TableSource:
        """The frame as a source for database queries."""
        return lambda database, request: iter([make_frame_part(database, self.frame)])

    def encode_corpus(self, config: Config) -> BlockEncoder:
        """Raise `InputError`: if `config` named columns, the registry would have selected `TableReader`."""
        raise make_unselected_columns_error(
            f"The {type(self.frame).__name__}",
            get_column_labels(self.frame),
            "In Python, these are keywords of train(). If each row is a walk, give frame.to_numpy().",
        )


def make_file_table(
    sources: Sequence[CorpusSource], config: Config, progress_callback: ProgressCallback
) -> TableSource:
    """Return `sources` as one table, decoded according to `config` and reporting to `progress_callback`."""
    return lambda database, request: iter_file_parts(database, sources, request, config, progress_callback)


def encode_events(events_context: AbstractContextManager[EventTable], config: Config) -> BlockEncoder:
    """Encode the groups of an event table as training lines.

    Args:
        events_context: Opens the table. It is entered when the first block is requested.
        config: The column settings, `min_count` and `workers`.

    Returns:
        An encoder whose words are the items, with their `trends` if the events have times.
    """
    items: list[Any] = []

    def generate_batches() -> Iterator[GroupBatch]:
        with events_context as events:
            items.extend(events.items)
            if events.time_axis:
                encoder.trends = fit_item_trends(events.database, events.items, config)
            yield from generate_training_lines(events.iter_batches, len(items), config)

    def scan_batch(lines: GroupBatch) -> ScanResult:
        keys = np.zeros((len(lines.items), 2), np.uint64)
        keys[:, 0] = lines.items
        return keys, lines.sizes.cumsum()

    encoder = BlockEncoder(
        generate_batches(),
        scan_batch,
        lambda keys: [items[key] for key in keys[:, 0].tolist()],
        get_reader_thread_count(config),
    )
    return encoder
