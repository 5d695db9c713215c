"""Storing a `Word2Vec` as a model file, with its keywords and counters in `word2vec.json`."""

from copy import copy
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, Protocol

import msgspec
import numpy as np

from hogwild_w2v.compat.keyed_vectors import KeyedVectors, PathLike
from hogwild_w2v.compat.keywords import Word2VecParameters
from hogwild_w2v.errors import InputError
from hogwild_w2v.storage import file_names, integrity
from hogwild_w2v.system.filesystem import encode_json
from hogwild_w2v.vectors.saving import refuse_unloadable
from hogwild_w2v.vectors.validation import validate_path

_KEYWORDS = [field.name for field in fields(Word2VecParameters)]
_COUNTERS = (
    *("corpus_count", "corpus_total_words", "effective_min_count"),
    *("train_count", "total_train_time", "running_training_loss"),
)


class SerializableModel(Protocol):
    """What this module needs of a `Word2Vec`. The keywords and counters are accessed by name."""

    wv: KeyedVectors
    vector_size: int
    negative: int

    def require_output_weights(self) -> None: ...


class _ModelState(msgspec.Struct):
    keywords: dict[str, bool | int | float | str | None]
    tallies: dict[str, int | float]
    vectors_lockf: list[float]


def save_model(model: SerializableModel, path: PathLike, options: dict[str, Any]) -> None:
    """Write `model` to `path` with the `options` of `KeyedVectors.save`, or refuse it if `load` would."""
    model.require_output_weights()
    destination = validate_path(path, "fname_or_handle")
    keywords, tallies = (
        {name: _convert_to_json_value(getattr(model, name)) for name in names} for names in (_KEYWORDS, _COUNTERS)
    )
    content = encode_json(
        msgspec.to_builtins(_ModelState(keywords, tallies, np.asarray(model.wv.vectors_lockf).tolist()))
    )
    with refuse_unloadable(destination):
        _parse_state(destination, content)
        _check_shapes(model)
    wv = copy(model.wv)
    assert wv.run_metadata
    wv.run_metadata = replace(wv.run_metadata, attachments=wv.run_metadata.attachments | {file_names.WORD2VEC: content})
    wv.save(path, **options)


def load_model[M: SerializableModel](model_class: type[M], path: PathLike, mmap: str | None) -> M:
    """Return a `model_class` instance from the saved model `path`. `mmap` is as in `KeyedVectors.load`."""
    wv = KeyedVectors.load(path, mmap)
    if not wv.run_metadata or file_names.WORD2VEC not in wv.run_metadata.attachments or wv.counts is None:
        raise InputError(
            f"{path} was not written by Word2Vec.save. Open its vectors with KeyedVectors.load, "
            "or train them further with hogwild_w2v.train(..., init_from=...)."
        )
    state = _parse_state(Path(path), wv.run_metadata.attachments.pop(file_names.WORD2VEC))
    model = model_class(**_get_constructor_arguments(state))
    for name, value in state.tallies.items():
        setattr(model, name, value)
    model.wv, wv.vectors_lockf = wv, np.array(state.vectors_lockf, np.float32)
    return model


def _parse_state(run_directory: Path, content: bytes) -> _ModelState:
    """Parse the `content` of `word2vec.json`, and validate its keywords as the constructor would."""
    with integrity.translate_parse_errors(run_directory / file_names.WORD2VEC):
        state = integrity.decode_json(content, _ModelState)
        Word2VecParameters(**_get_constructor_arguments(state)).build_config()
        state.tallies = {name: state.tallies[name] for name in _COUNTERS}
        return state


def _get_constructor_arguments(state: _ModelState) -> dict[str, Any]:
    return {name: state.keywords[name] for name in _KEYWORDS}


def _check_shapes(model: SerializableModel) -> None:
    """`KeyedVectors.save` accepts vectors without counts or matching output weights, but a `Word2Vec` needs both."""
    wv, word_count = model.wv, len(model.wv)
    for name, array, expected_shape in (
        ("wv.vectors", wv.w_in, (word_count, model.vector_size)),
        ("wv.w_out", wv.w_out, (word_count - (not model.negative), model.vector_size)),
        ("wv.counts", wv.counts, (word_count,)),
    ):
        if (shape := np.asarray(array).shape) != expected_shape:
            raise InputError(
                f"{name} has shape {shape}, not {expected_shape}. To save the vectors alone, call model.wv.save."
            )


def _convert_to_json_value(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    return value if value is None or isinstance(value, int | float) else str(value)
