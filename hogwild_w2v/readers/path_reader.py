"""The reader of files, which also distinguishes a list of paths from a list of lines."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from hogwild_w2v.config.schema import STANDARD_INPUT, Config
from hogwild_w2v.config.setting_fields import NAMED_CORPORA
from hogwild_w2v.corpus.encoders import BlockEncoder
from hogwild_w2v.errors import InputError
from hogwild_w2v.progress import ProgressCallback, ignore_progress
from hogwild_w2v.readers.format_detection import validate_text_blocks
from hogwild_w2v.readers.protocol import CorpusReader
from hogwild_w2v.readers.text_sources import CorpusSource, encode_text_blocks, read_text_blocks

SAMPLE_ITEM_COUNT = 100
_SUFFIX = r"\.(?:txt|text|md|[ct]sv|jsonl?|parquet|edges|gz|bz2|xz|zst|zip)"
# One name with a data file suffix, or a single token that contains a slash.
_PATH_PATTERN = re.compile(rf"(?:(?!{_SUFFIX}[\s,;]).){{1,1000}}{_SUFFIX}|[^\s,;/\\]*[/\\][^\s,;]*", re.IGNORECASE)
_SEPARATOR = re.compile(r"[\s,;]")


@dataclass(frozen=True)
class PathReader(CorpusReader):
    """Reads files as text. `GraphReader` and `TableReader` wrap it to parse the same sources differently."""

    paths: tuple[str | os.PathLike[str], ...] = ()
    sources: Sequence[CorpusSource] = ()  # resolved from `config.corpus` before encoding
    progress_callback: ProgressCallback = ignore_progress
    resuming: bool = False  # skips the format checks, because a resumed run verifies the corpus checksum
    kind = "paths"

    @classmethod
    def accepts_input(cls, corpus: Any, config: Config | None) -> bool:
        """Return whether `corpus` is None, a path, or a list of paths as opposed to lines of text."""
        if isinstance(corpus, list | tuple):
            return _are_paths(corpus)
        return corpus is None or isinstance(corpus, str | os.PathLike)

    @classmethod
    def from_input(cls, corpus: Any) -> CorpusReader:
        """Return a reader of the paths in `corpus`, or of those in the config if it is None."""
        return cls((corpus,) if isinstance(corpus, str | os.PathLike) else tuple(corpus or ()))

    def encode_corpus(self, config: Config) -> BlockEncoder:
        """Return an encoder of the text of `sources`, split by `config.split`."""
        return encode_text_blocks(self._read_validated_blocks(config), config)

    def emit_warnings(self, config: Config) -> None:
        """Run the format checks for `config` on the first block."""
        next(self._read_validated_blocks(config), None)

    def read_blocks(self, config: Config) -> Iterator[tuple[str, str]]:
        """Return the (document name, text) blocks of `sources`, decoded according to `config`."""
        return read_text_blocks(self.sources, config, self.progress_callback)

    def _read_validated_blocks(self, config: Config) -> Iterator[tuple[str, str]]:
        blocks = self.read_blocks(config)
        return blocks if self.resuming else validate_text_blocks(blocks, config.split)


def _are_paths(items: Sequence[Any]) -> bool:
    """Return whether sampled `items` are paths. Raise if they include multi-token lines, but no more than paths."""
    sample = items[:: len(items) // SAMPLE_ITEM_COUNT + 1]
    if any(isinstance(item, os.PathLike) for item in sample):
        return True
    strings = [item for item in sample if isinstance(item, str) and item.strip(". /\r\n")]
    file_names = [item for item in strings if _is_file_name(item)]
    lines = [item for item in strings if item not in file_names and _SEPARATOR.search(item)]
    if not file_names or len(file_names) < len(lines):
        return False
    if lines:
        raise InputError(
            f"Is the corpus paths or lines of text? {file_names[0]!r} is a path, but {lines[0][:80]!r} does not exist. "
            "Correct the path, or pass iter(lines) to train on the strings themselves."
        )
    return True


def _is_file_name(item: str) -> bool:
    # Unlike `Path`, `os.path` takes any string without raising.
    exists = "\0" not in item and os.path.exists(os.path.expanduser(item))  # noqa: PTH110, PTH111
    return exists or item in (STANDARD_INPUT, *NAMED_CORPORA) or bool(_PATH_PATTERN.fullmatch(item))
