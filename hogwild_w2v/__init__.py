"""A fast word2vec trainer for CPUs: vectors for words, items and graph nodes."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from hogwild_w2v.errors import HogwildError
from hogwild_w2v.version import __version__

if TYPE_CHECKING:
    from hogwild_w2v.analysis.holdout import holdout
    from hogwild_w2v.analysis.walk_export import write_walks
    from hogwild_w2v.api import resume, train
    from hogwild_w2v.compat.keyed_vectors import KeyedVectors
    from hogwild_w2v.compat.word2vec import Word2Vec
    from hogwild_w2v.config.schema import Config
    from hogwild_w2v.progress import Progress
    from hogwild_w2v.vectors import Embeddings, load

__all__ = [
    "Config",
    "Embeddings",
    "HogwildError",
    "KeyedVectors",
    "Progress",
    "Word2Vec",
    "__version__",
    "holdout",
    "load",
    "resume",
    "train",
    "write_walks",
]

# Imported on first use: a query must not import the trainer, nor a worker the query code.
_EXPORT_MODULES = {
    "Config": "config.schema",
    "Embeddings": "vectors",
    "KeyedVectors": "compat.keyed_vectors",
    "Progress": "progress",
    "Word2Vec": "compat.word2vec",
    "holdout": "analysis.holdout",
    "load": "vectors",
    "resume": "api",
    "train": "api",
    "write_walks": "analysis.walk_export",
}


def __getattr__(name: str) -> Any:
    if name not in _EXPORT_MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_EXPORT_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
