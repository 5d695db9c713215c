"""`gensim.utils`."""

from collections.abc import Iterable
from typing import IO, Any

from hogwild_w2v.compat.gensim_vocabulary import RULE_DEFAULT, RULE_DISCARD, RULE_KEEP
from hogwild_w2v.compat.keyed_vectors import PathLike
from hogwild_w2v.compat.text_utilities import deaccent, simple_preprocess, to_unicode, to_utf8, tokenize

__all__ = [
    "RULE_DEFAULT",
    "RULE_DISCARD",
    "RULE_KEEP",
    "any2unicode",
    "any2utf8",
    "deaccent",
    "open",
    "save_as_line_sentence",
    "simple_preprocess",
    "to_unicode",
    "to_utf8",
    "tokenize",
]

any2unicode, any2utf8 = to_unicode, to_utf8


def open(uri: PathLike, mode: Any = "r", encoding: str = "utf-8", errors: str | None = None) -> IO[Any]:
    """Return the local file `uri`, plain or compressed. `mode`, `encoding` and `errors` are as in the builtin."""
    from xopen import xopen

    return xopen(uri, mode, threads=0, encoding=encoding, errors=errors)


def save_as_line_sentence(corpus: Iterable[Iterable[str]], filename: PathLike) -> None:
    """Write each token list of `corpus` to `filename` as one line, the format of `corpus_file`."""
    with open(filename, "wb") as file:
        file.writelines(to_utf8(" ".join(sentence) + "\n") for sentence in corpus)
