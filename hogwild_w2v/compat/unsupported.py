"""Errors for unsupported gensim features, and errors that must have gensim's exception types."""

from typing import Any

from hogwild_w2v.errors import InputError, UnsupportedFeatureError


class MissingVocabularyError(InputError, RuntimeError):
    """gensim raises a RuntimeError if a model has no vocabulary or no weights."""


class CorpusArgumentError(InputError, TypeError):
    """gensim raises a TypeError for an invalid `sentences` or `corpus_file` argument."""


def validate_default_arguments(**arguments: tuple[Any, Any]) -> None:
    """Raise `UnsupportedFeatureError` unless each of `arguments`, a (value, supported value) pair, is equal."""
    for name, (value, default) in arguments.items():
        if value != default:
            raise UnsupportedFeatureError(f"{name}={value!r:.60} is not supported. Omit it.")


def make_attribute_error(instance: object, name: str, hints: dict[str, str]) -> AttributeError:
    """Return the error for the missing attribute `name` of `instance`. `hints` covers the names that gensim has."""
    class_name = type(instance).__name__
    if name in hints:
        return AttributeError(f"gensim's {class_name}.{name} is not supported. {hints[name]}")
    return AttributeError(f"{class_name!r} object has no attribute {name!r}")
