"""`gensim.models.callbacks`."""

from typing import Any


class CallbackAny2Vec:
    """A base class for the `callbacks` of `Word2Vec` and `FastText`. Its methods do nothing."""

    def on_train_begin(self, model: Any) -> None:
        """Called with the `model` before its first epoch."""

    def on_epoch_begin(self, model: Any) -> None:
        """Called with the `model` before each epoch."""

    def on_epoch_end(self, model: Any) -> None:
        """Called with the `model` after each epoch."""

    def on_train_end(self, model: Any) -> None:
        """Called with the `model` after its last epoch."""
