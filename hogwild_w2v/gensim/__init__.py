"""gensim 4's module paths for word vectors and phrases: `import hogwild_w2v.gensim as gensim`."""

import sys
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path
from typing import Any

from hogwild_w2v.errors import HogwildError
from hogwild_w2v.gensim import matutils, models, utils
from hogwild_w2v.gensim.placeholders import install_placeholders

__all__ = ["matutils", "models", "register_as_gensim", "utils"]
__version__ = "4.4.0"  # of the gensim interface, by which libraries choose their keywords


class _GensimDistribution(metadata.Distribution):
    def read_text(self, filename: str) -> str | None:
        return f"Metadata-Version: 2.1\nName: gensim\nVersion: {__version__}\n" if filename == "METADATA" else None

    def locate_file(self, path: Any) -> Path:
        return Path(__file__).parent.parent / path


class _GensimDistributionFinder(metadata.DistributionFinder):
    """Answers `importlib.metadata.version("gensim")`. It finds no modules, and is absent from package listings."""

    def find_spec(self, *_arguments: Any, **_keywords: Any) -> None:
        return None

    def find_distributions(self, context: Any = None) -> Iterator[metadata.Distribution]:
        if context and context.name == "gensim":
            yield _GensimDistribution()


def register_as_gensim() -> None:
    """Make `import gensim` return this package in the current process. Call it before importing gensim's users.

    Raises:
        HogwildError: Another `gensim` has been imported already.
    """
    if (registered := sys.modules.get("gensim")) is sys.modules[__name__]:
        return
    if registered is not None:
        raise HogwildError("Another gensim is already imported. Call register_as_gensim before `import gensim`.")
    for name, module in list(sys.modules.items()):
        if f"{name}.".startswith(f"{__name__}."):
            sys.modules["gensim" + name.removeprefix(__name__)] = module
    # Some libraries validate a model by searching for "gensim" in `str(type(model))`.
    models.Word2Vec.__module__ = models.word2vec.__name__
    models.KeyedVectors.__module__ = models.keyedvectors.__name__
    models.FastText.__module__ = models.fasttext.FastTextKeyedVectors.__module__ = models.fasttext.__name__
    sys.meta_path.insert(0, _GensimDistributionFinder())


install_placeholders(sys.modules[__name__])
