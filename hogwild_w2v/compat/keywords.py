"""gensim's constructor keywords, and their translation into a `Config`."""

import re
import secrets
from dataclasses import dataclass
from numbers import Real
from typing import Any

from hogwild_w2v.compat.unsupported import validate_default_arguments
from hogwild_w2v.config.schema import Config, get_setting_fields, make_config
from hogwild_w2v.errors import InputError
from hogwild_w2v.system.host import get_available_cpu_count
from hogwild_w2v.training import resolution

_SETTING_TO_KEYWORD = {
    name: keyword for name, field in get_setting_fields().items() if (keyword := field.properties.gensim_keyword)
}
_SAMPLE_COUNT_FACTOR = (3 + 5**0.5) / 2  # word2vec's rule starts to drop a word at this multiple of its threshold


@dataclass(eq=False, repr=False)
class Word2VecParameters:
    """The keywords that a model keeps as attributes. A script may change them between calls."""

    vector_size: int
    alpha: float
    window: int
    min_count: int
    max_vocab_size: int | None
    sample: float
    seed: int | None
    workers: int
    min_alpha: float
    sg: int
    hs: int
    negative: int
    ns_exponent: float
    cbow_mean: int
    epochs: int
    null_word: int
    sorted_vocab: int
    batch_words: int
    compute_loss: bool
    comment: str | None
    max_final_vocab: int | None
    shrink_windows: bool

    def build_config(self, token_count: int = 0, seed_offset: int = 0) -> Config:
        """Return the equivalent `Config` for a vocabulary of `token_count` tokens. `seed_offset` varies the seed."""
        self._validate_supported()
        settings: dict[str, Any] = {name: getattr(self, keyword) for name, keyword in _SETTING_TO_KEYWORD.items()}
        settings["subsample"] = self.compute_subsample_threshold(token_count)
        if isinstance(self.alpha, Real) and isinstance(self.min_alpha, Real) and self.alpha < self.min_alpha:
            settings["min_lr"] = self.alpha  # gensim accepts this, and scripts that decay `alpha` rely on it.
        settings |= self.get_subword_settings()
        if self.hs and self.negative:
            settings["objective"] = "sgns+hierarchical"
        elif self.hs:
            settings |= {"objective": "hierarchical", "neg": Config().neg}
        try:
            config = make_config(
                **settings,
                corpus=(),
                split="whitespace",
                optimizer="sgd",
                min_count=self.min_count,
                architecture="skipgram" if self.sg else "cbow",
                window_shape="weighted" if self.shrink_windows else "fixed",
                seed=secrets.randbits(32) if self.seed is None else self.seed,
            )
        except InputError as error:
            raise InputError(
                re.sub(r"\w+", lambda word: _SETTING_TO_KEYWORD.get(word[0], word[0]), str(error))
            ) from None
        workers = min(config.workers or get_available_cpu_count(), get_available_cpu_count())
        return resolution.resolve_static_settings(
            make_config(config, workers=workers, seed=config.seed + (seed_offset << 32))
        )

    def compute_subsample_threshold(self, token_count: int) -> float:
        """Return `sample` as a fraction of `token_count`. As in gensim, a value of 1 or more is an absolute count."""
        if isinstance(self.sample, Real) and self.sample >= 1:
            return min(int(self.sample * _SAMPLE_COUNT_FACTOR) / max(token_count, 1), 1)
        return self.sample or 0

    def get_subword_settings(self) -> dict[str, Any]:
        """Return the `Config` settings that a model with character n-grams overrides."""
        return {}

    def _validate_supported(self) -> None:
        """Raise an error for a combination of keywords that cannot be trained."""
        if not self.hs and not self.negative:
            raise InputError("With hs=0 and negative=0 nothing would be trained. Set one of them.")
        validate_default_arguments(null_word=(self.null_word, 0), cbow_mean=(1 if self.sg else self.cbow_mean, 1))
