"""Texts as features in a scikit-learn pipeline."""

import os
from collections.abc import Iterable
from typing import Any

import numpy as np

import hogwild_w2v
from hogwild_w2v.errors import InputError, require_extra
from hogwild_w2v.vectors.embeddings import Embeddings
from hogwild_w2v.vectors.text_embedding import Weighting, is_missing, validate_texts

require_extra("sklearn", "TextVectorizer", "sklearn")

from sklearn.base import BaseEstimator, TransformerMixin  # noqa: E402
from sklearn.utils.validation import check_is_fitted  # noqa: E402

_SETTINGS = ("dim", "window", "epochs", "min_count", "workers")


class TextVectorizer(TransformerMixin, BaseEstimator):
    """Turns raw texts or token lists into rows, as `Embeddings.embed` does.

    `fit` trains on its texts, unless `vectors` or their path is given. `settings` holds any other keywords of `train`.
    """

    def __init__(
        self,
        vectors: Embeddings | str | os.PathLike[str] | None = None,
        *,
        weighting: Weighting = "sif",
        dim: int | None = None,
        window: int | None = None,
        epochs: int | None = None,
        min_count: int | None = None,
        workers: int | None = None,
        settings: dict[str, Any] | None = None,
    ) -> None:
        self.vectors, self.weighting, self.settings = vectors, weighting, settings
        self.dim, self.window, self.epochs, self.min_count, self.workers = dim, window, epochs, min_count, workers

    def fit(self, X: Iterable[Any], y: object = None) -> TextVectorizer:
        """Train on the texts `X`, or load `vectors`, and return self. `y` is ignored."""
        settings = {name: value for name in _SETTINGS if (value := getattr(self, name)) is not None}
        settings |= self.settings or {}
        if self.vectors is None:
            texts = [text for text in _extract_texts(X) if not is_missing(text)]
            if texts and isinstance(texts[0], str) and not settings.keys() & {"tokenizer", "init_from", "config"}:
                settings = {"split": "prose"} | settings
            self.vectors_ = hogwild_w2v.train(iter(texts), **settings)  # A list of strings could be parsed as paths.
        elif settings:
            raise InputError(f"The given vectors are not trained again, so omit {', '.join(settings)}.")
        else:
            self.vectors_ = self.vectors if isinstance(self.vectors, Embeddings) else hogwild_w2v.load(self.vectors)
        return self

    def transform(self, X: Iterable[Any]) -> np.ndarray:
        """Return a matrix with one row for each text of `X`."""
        check_is_fitted(self)
        return self.vectors_.embed(_extract_texts(X), self.weighting)

    def fit_transform(self, X: Iterable[Any], y: object = None) -> np.ndarray:
        """Return `fit(X).transform(X)`, iterating over `X` only once. `y` is ignored."""
        # A generator can be read only once. A frame is passed on, because `set_output` takes the index from it.
        texts = X if hasattr(X, "shape") else list(_extract_texts(X))
        return self.fit(texts).transform(texts)

    def get_feature_names_out(self, input_features: object = None) -> np.ndarray:
        """Return a name for each output column. `input_features` is ignored."""
        check_is_fitted(self)
        return np.array([f"textvectorizer{index}" for index in range(self.vectors_.dim)], object)


def _extract_texts(X: Any) -> Iterable[Any]:
    """Return the texts of `X`. In a table, as `ColumnTransformer` passes, a row's text is its joined cells."""
    if len(getattr(X, "shape", ())) == 2 and (rows := np.asarray(X)).dtype.kind in "OU":
        return (
            ["\n".join(str(cell) for cell in row if not is_missing(cell)) for row in rows]
            if rows.shape[1] > 1
            else rows[:, 0]
        )
    return validate_texts(X)
