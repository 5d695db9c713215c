"""The interface of all corpus readers."""

import os
from abc import abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar, Protocol, runtime_checkable

from hogwild_w2v.config.schema import Config
from hogwild_w2v.config.setting_fields import FileKind
from hogwild_w2v.corpus.encoders import BlockEncoder


@dataclass(frozen=True)
class CorpusDefaults:
    """Default settings for one kind of corpus, and the parameters of the automatic epoch count."""

    settings: dict[str, Any] = field(default_factory=dict)
    min_epochs: int = 5
    max_epochs: int = 100
    target_tokens_per_word: int = 700  # mean kept tokens per word over all epochs, as in five epochs of text8
    max_total_tokens: int = 25_000_000  # Epochs above `min_epochs` are added only up to this total.


@runtime_checkable
class CorpusReader(Protocol):
    """Encodes one kind of input. Readers subclass this protocol for its default implementations."""

    default_min_count: ClassVar[int] = 5
    file_kind: ClassVar[FileKind] = "text"  # selects the settings in the cache key of file input
    paths: tuple[str | os.PathLike[str], ...] = ()  # the value for `config.corpus`; empty for in-memory input

    @classmethod
    def accepts_input(cls, corpus: Any, config: Config | None) -> bool:
        """Return whether the registry should select this reader for `corpus`. `config` is None until it is built."""
        return False

    @classmethod
    def from_input(cls, corpus: Any) -> CorpusReader:
        """Return a reader of `corpus`, which `accepts_input` has accepted."""
        return cls(corpus)  # type: ignore[call-arg]

    @property
    @abstractmethod
    def kind(self) -> str:
        """One of "paths", "lines", "token lists", "table", "graph" and "array"."""

    @property
    def implied_settings(self) -> dict[str, Any]:
        """The settings that follow from the input's type, unless the user sets them."""
        return {}

    def get_defaults(self, config: Config) -> CorpusDefaults:
        """Return the defaults for training on this input with `config`."""
        return CorpusDefaults()

    @abstractmethod
    def encode_corpus(self, config: Config) -> BlockEncoder:
        """Return an encoder that yields the input as blocks of token ids, parsed according to `config`."""

    def emit_warnings(self, config: Config) -> None:
        """Run the format checks of `encode_corpus` for `config` when the input is not encoded, as on a cache hit."""
        return


class InMemoryReader(CorpusReader):
    """A reader whose input `config.corpus` does not identify, so it is neither cached nor read again on resume."""
