"""gensim's restartable iterables of token lists, which read plain or compressed UTF-8 files."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import batched, chain, islice
from typing import IO, Any

from hogwild_w2v.compat.keyed_vectors import PathLike
from hogwild_w2v.compat.text_utilities import to_unicode
from hogwild_w2v.config.schema import Config
from hogwild_w2v.errors import InputError
from hogwild_w2v.progress import ignore_progress
from hogwild_w2v.readers.text_sources import CorpusSource, read_text_blocks
from hogwild_w2v.text.splitting import iter_lines
from hogwild_w2v.vectors.validation import validate_path

MAX_WORDS_IN_BATCH = 10_000


@dataclass(eq=False)
class LineSentence:
    """The first `limit` lines of `source`, a path or a seekable file, in pieces of `max_sentence_length` tokens."""

    source: PathLike | IO[Any]
    max_sentence_length: int = MAX_WORDS_IN_BATCH
    limit: int | None = None

    def __iter__(self) -> Iterator[list[str]]:
        source: Any = self.source
        if hasattr(source, "seek"):
            source.seek(0)
            lines: Iterable[str] = map(to_unicode, source)
        else:  # Only a line feed ends a line.
            lines = iter_lines(text.replace("\r", " ") for text in _read_blocks(source))
        for tokens in map(str.split, islice(lines, self.limit)):
            for start in range(0, len(tokens), self.max_sentence_length):
                yield tokens[start : start + self.max_sentence_length]


class PathLineSentences:
    """A `LineSentence` over each file of the directory `source` in name order, or over the file `source`."""

    def __init__(
        self, source: PathLike, max_sentence_length: int = MAX_WORDS_IN_BATCH, limit: int | None = None
    ) -> None:
        self.source, self.max_sentence_length, self.limit = source, max_sentence_length, limit
        if not (path := validate_path(source, "source")).exists():
            raise InputError(f"source must be a file or a directory, but {path} does not exist.")
        self.input_files = sorted(map(str, path.iterdir())) if path.is_dir() else [str(path)]

    def __iter__(self) -> Iterator[list[str]]:
        for path in self.input_files:
            yield from LineSentence(path, self.max_sentence_length, self.limit)


@dataclass(eq=False)
class Text8Corpus:
    """The tokens of the file `fname` in lists of `max_sentence_length`, regardless of line ends."""

    fname: PathLike
    max_sentence_length: int = MAX_WORDS_IN_BATCH

    def __iter__(self) -> Iterator[list[str]]:
        tokens = chain.from_iterable(map(str.split, _read_blocks(self.fname)))
        return map(list, batched(tokens, self.max_sentence_length, strict=False))


def _read_blocks(source: PathLike) -> Iterator[str]:
    path = validate_path(source, "source")
    path.stat()  # Scripts expect FileNotFoundError.
    return (text for _, text in read_text_blocks([CorpusSource(str(path), path)], Config(), ignore_progress))
