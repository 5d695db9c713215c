"""The files that gensim's `save` writes: a pickle, which may be compressed, and its large arrays beside it."""

import math
import re
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np

from hogwild_w2v.errors import InputError
from hogwild_w2v.storage.array_files import map_array, read_array_header
from hogwild_w2v.storage.integrity import DamagedFileError, translate_parse_errors
from hogwild_w2v.system.filesystem import iter_decompressed_streams, translate_read_errors
from hogwild_w2v.system.host import check_available_memory, get_available_memory
from hogwild_w2v.vectors.formats.pickle_data import PickledObject, decode_array, parse_pickle

# A pickle may expand to this many bytes, plus a multiple of its size. Deflate's highest ratio is 1,032.
_BASE_MEMORY_BYTES, _MAX_EXPANSION_RATIO = 1 << 28, 2048

MODEL_CLASSES = {"gensim.models.word2vec.Word2Vec", "gensim.models.fasttext.FastText"}
VECTOR_CLASSES = {
    *(f"gensim.models.keyedvectors.{prefix}KeyedVectors" for prefix in ("", "Word2Vec", "FastText")),
    "gensim.models.fasttext.FastTextKeyedVectors",
}
PHRASE_CLASSES = {f"gensim.models.phrases.{name}" for name in ("Phrases", "FrozenPhrases", "Phraser")}
SCORERS = {"gensim.models.phrases.original_scorer": "default", "gensim.models.phrases.npmi_scorer": "npmi"}
_ALLOWED_NAMES = {
    *MODEL_CLASSES, *VECTOR_CLASSES, *PHRASE_CLASSES, *SCORERS,
    "gensim.models.keyedvectors.Vocab", "gensim.models.keyedvectors.CompatVocab",
    "gensim.models.word2vec.Word2VecVocab", "gensim.models.word2vec.Word2VecTrainables",
    "gensim.models.fasttext.FastTextVocab", "gensim.models.fasttext.FastTextTrainables",
    "gensim.utils.call_on_class_only", "builtins.hash", "__builtin__.hash",
    "numpy.random.__RandomState_ctor", "numpy.random._pickle.__randomstate_ctor",
    "numpy.random._pickle.__bit_generator_ctor", "numpy.random._mt19937.MT19937",
    "numpy.random.bit_generator.SeedSequence", "numpy.random.bit_generator.__pyx_unpickle_SeedSequence",
}  # fmt: skip


class SavedObject:
    """The attributes of a gensim object. Those that are stored in other files are read on demand.

    Args:
        value: The `PickledObject`.
        path: The pickle.
        attribute_path: The attribute names that lead to the object, each after a dot, such as `.wv`.
    """

    def __init__(self, value: Any, path: Path, attribute_path: str = "") -> None:
        if not (isinstance(value, PickledObject) and isinstance(value.state, dict)):
            raise ValueError(f"{attribute_path[1:] or 'its content'} is not a gensim object")
        self.class_name: str = value.name
        self.attributes: dict[Any, Any] = value.state
        self._path, self._attribute_path = path, attribute_path

    def get_child(self, name: str) -> SavedObject:
        """Return the object in the attribute `name`."""
        return SavedObject(self.attributes[name], self._path, f"{self._attribute_path}.{name}")

    def has_array(self, name: str) -> bool:
        """Return whether the array attribute `name` was saved."""
        return self.attributes.get(name) is not None or name in self.attributes.get("__numpys", ())

    def read_array(self, name: str) -> np.ndarray:
        """Return the array attribute `name`. It is memory-mapped if it has a `.npy` file."""
        if name not in self.attributes.get("__numpys", ()):
            return decode_array(self.attributes[name])
        is_compressed = self._path.suffix in (".gz", ".bz2")
        path = Path(f"{self._path}{self._attribute_path}.{name}.{'npz' if is_compressed else 'npy'}")
        if not path.is_file():
            raise InputError(f"{self._path} keeps its `{name}` in {path}, which is missing. Copy the files together.")
        with _translate_errors(path, "a damaged array file"), path.open("rb") as file:
            return _read_compressed_array(path, file) if is_compressed else map_array(file)


def is_pickle(path: Path) -> bool:
    """Return whether `path` is a regular file that holds a pickle of protocol 2 to 5, possibly compressed."""
    with translate_read_errors(path):
        if not path.is_file():
            return False
    with _open_stream(path) as stream:
        return bool(stream and re.fullmatch(rb"\x80[\x02-\x05]", stream.read(2)))


@contextmanager
def open_saved_object(path: Path) -> Iterator[SavedObject]:
    """Yield the object in the pickle `path`. Parsing errors, also those of the block, are raised as `InputError`."""
    with _translate_errors(path, "a pickle that cannot be read as a gensim model"):
        max_bytes = min(_BASE_MEMORY_BYTES + _MAX_EXPANSION_RATIO * path.stat().st_size, get_available_memory())
        with _open_stream(path) as stream:
            value = stream and parse_pickle(stream, _ALLOWED_NAMES, max_bytes)
        yield SavedObject(value, path)


@contextmanager
def _open_stream(path: Path) -> Iterator[IO[bytes] | None]:
    """Yield the decompressed content of `path`, or None for an empty archive."""
    with (
        translate_read_errors(path),
        path.open("rb") as file,
        closing(iter_decompressed_streams(file, str(path))) as members,
    ):
        yield next((stream for _, stream in members), None)


@contextmanager
def _translate_errors(path: Path, description: str) -> Iterator[None]:
    try:
        with translate_read_errors(path), translate_parse_errors(path):
            yield
    except DamagedFileError as error:
        raise InputError(f"{path} is {description}: {error.reason}.") from error


def _read_compressed_array(path: Path, file: IO[bytes]) -> np.ndarray:
    with zipfile.ZipFile(file) as archive, archive.open("val.npy") as member:
        shape, _, dtype = read_array_header(member)
        if (size := math.prod(shape) * dtype.itemsize) > _MAX_EXPANSION_RATIO * path.stat().st_size:
            raise ValueError(f"it is too small for the shape {shape}")
        check_available_memory(size, f"The array in {path}", "")
        member.seek(0)
        return np.lib.format.read_array(member, allow_pickle=False)
