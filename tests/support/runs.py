"""Interrupting a run, and comparing the models of two runs."""

import pytest

from hogwild_w2v import train
from hogwild_w2v.hogwild import metrics

SMALL_SETTINGS = {"dim": 16, "epochs": 2, "workers": 1}


class CallbackInterrupt(Exception):
    """Raised by a progress callback to stop a run."""


def make_interrupting_callback(fraction):
    """Return a progress callback that raises CallbackInterrupt once `fraction` of the tokens are trained."""

    def interrupt_training(progress):
        if progress.phase == "training" and progress.done >= fraction * progress.total:
            raise CallbackInterrupt

    return interrupt_training


def create_unfinished_run(corpus, out, fraction=0.4, **settings):
    """Train on `corpus` until `fraction` of the tokens, and return the run directory `out` with its checkpoint."""
    with pytest.MonkeyPatch.context() as patch, pytest.raises(CallbackInterrupt):
        patch.setattr(metrics, "PROGRESS_INTERVAL_SECONDS", 0)
        train(corpus, out=out, progress=make_interrupting_callback(fraction), **SMALL_SETTINGS | settings)
    return out


def are_models_equal(first, second):
    """Return whether the Embeddings `first` and `second` have the same words and matrices."""
    return first.words == second.words and (first.w_in == second.w_in).all() and (first.w_out == second.w_out).all()
