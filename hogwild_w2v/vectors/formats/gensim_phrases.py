"""Reading a `Phrases`, `FrozenPhrases` or `Phraser` that gensim 3.8 or 4 saved."""

from pathlib import Path
from typing import Any

import msgspec

from hogwild_w2v.errors import InputError
from hogwild_w2v.vectors.formats import gensim_pickle
from hogwild_w2v.vectors.formats.pickle_data import PickledName

_MAX_DELIMITER_LENGTH = 100  # Each key of gensim 3.8 gets copies of it.
_NUMERIC_ATTRIBUTES = ("min_count", "threshold", "max_vocab_size", "corpus_word_count")


def read_gensim_phrases[State](path: Path, schema: type[State]) -> State:
    """Read the phrase model that gensim's `save` wrote.

    Args:
        path: The pickle, which may be compressed.
        schema: A structure whose fields have the names of gensim 4's attributes. `scoring` is a scorer's name.

    Returns:
        The attributes, with `vocab` or else `phrasegrams`. gensim 3.8's bytes and tuples are converted to strings.

    Raises:
        InputError: The file is damaged, has a name that is not allowed, or holds no phrase model.
    """
    with gensim_pickle.open_saved_object(path) as saved:
        if saved.class_name not in gensim_pickle.PHRASE_CLASSES:
            raise InputError(f"{path} holds a {saved.class_name}, not a phrase model.")
        attributes = saved.attributes
        delimiter, scorer = _decode_text(attributes["delimiter"]), attributes["scoring"]
        if not 1 <= len(delimiter) <= _MAX_DELIMITER_LENGTH:
            raise ValueError(f"its delimiter does not have 1 to {_MAX_DELIMITER_LENGTH} characters")
        connectors = attributes["connector_words" if "connector_words" in attributes else "common_terms"]
        table_name = "phrasegrams" if "phrasegrams" in attributes else "vocab"
        state = {name: attributes[name] for name in _NUMERIC_ATTRIBUTES if name in attributes} | {
            "delimiter": delimiter,
            "scoring": gensim_pickle.SCORERS[scorer.name] if isinstance(scorer, PickledName) else scorer,
            "connector_words": sorted(map(_decode_text, _deduplicate_by_identity(connectors))),
            table_name: {
                delimiter.join(map(_decode_text, key)) if isinstance(key, tuple) else _decode_text(key): value
                for key, value in dict.items(attributes[table_name])
            },
        }
        return msgspec.convert(state, schema)


def _deduplicate_by_identity(values: Any) -> list[Any]:
    """A pickle can repeat a reference to a long string at no cost, and decoding would copy it each time."""
    return list({id(value): value for value in values}.values())


def _decode_text(value: Any) -> str:
    return value.decode() if isinstance(value, bytes) else msgspec.convert(value, str)
