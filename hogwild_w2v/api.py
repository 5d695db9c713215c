"""`train` and `resume`: argument validation, followed by a `TrainingSession`."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from hogwild_w2v.config.applicability import validate_applicability
from hogwild_w2v.config.requested_settings import ConfigSource, collect_requested_settings
from hogwild_w2v.config.schema import Config, make_config
from hogwild_w2v.errors import InputError
from hogwild_w2v.progress import ProgressCallback, ignore_progress
from hogwild_w2v.readers.registry import CorpusReader, InMemoryReader, select_reader
from hogwild_w2v.readers.sequence_readers import CustomTokenizerReader
from hogwild_w2v.text.tokenizer import CustomTokenizer, raise_missing_tokenizer, validate_tokenizer
from hogwild_w2v.training.backend import validate_distributed_run
from hogwild_w2v.training.initializers import Initializer, PretrainedInitializer, build_config_and_initializer
from hogwild_w2v.training.resolution import resolve_static_settings
from hogwild_w2v.training.session import EpochCallback, TrainingSession
from hogwild_w2v.vectors import Embeddings
from hogwild_w2v.vectors.evaluation_sets import EvaluationSet, load_evaluation_set

type PathLike = str | os.PathLike[str]
type CorpusInput = PathLike | Iterable[Any] | np.ndarray | None


def train(
    corpus: CorpusInput = None,
    *,
    config: ConfigSource = None,
    progress: ProgressCallback | None = None,
    tokenizer: CustomTokenizer | None = None,
    on_epoch: EpochCallback | None = None,
    **settings: Any,
) -> Embeddings:
    """Train vectors on a corpus.

    Args:
        corpus: Paths, lines of text, token lists, a 2-D integer array, a table or a graph. None uses `config`'s.
        config: A `Config` or the path of a YAML file.
        progress: Called with a `Progress` while the corpus is read and the model is trained and saved.
        tokenizer: A function from a line of text to its tokens.
        on_epoch: Called after each epoch with its number and a copy of the vectors.
        **settings: Fields of `Config`, which override `config`. A run directory is written only if `out` is set.

    Returns:
        The trained vectors.
    """
    reader, progress_callback = select_reader(corpus), _validate_progress_callback(progress)
    settings = (
        reader.implied_settings
        | collect_requested_settings(config, **settings)
        | ({} if corpus is None else {"corpus": reader.paths})
    )
    return train_from_settings(settings, reader, progress_callback, tokenizer, on_epoch)


def train_from_settings(
    settings: dict[str, Any],
    reader: CorpusReader,
    progress_callback: ProgressCallback,
    tokenizer: CustomTokenizer | None = None,
    on_epoch: EpochCallback | None = None,
) -> Embeddings:
    """Run `train` on the corpus of `reader` with the user's merged `settings`. The rest is as for `train`."""
    config, initializer = build_config_and_initializer(settings)
    config = resolve_static_settings(config, reader)
    validate_applicability(config, settings)
    if tokenizer is not None:
        reader = CustomTokenizerReader(reader, validate_tokenizer(tokenizer), progress_callback)
        config = make_config(config, split=settings.get("split"))
    elif not settings.get("split"):
        tokenizer = _get_inherited_tokenizer(initializer, reader)
        if tokenizer and not _is_pretokenized(reader):
            reader = CustomTokenizerReader(reader, tokenizer, progress_callback)
    validate_distributed_run(config, reader, initializer)
    evaluation_sets = load_evaluation_sets(config, progress_callback)
    with TrainingSession(
        config=config,
        initializer=initializer,
        progress_callback=progress_callback,
        output_directory=None if config.out is None else Path(config.out).expanduser(),
        custom_tokenizer=tokenizer,
        on_epoch=on_epoch,
    ) as session:
        # An inherited `split` does not apply to a pretokenized corpus, but is still recorded for queries.
        reading_config = make_config(config, split=settings.get("split")) if _is_pretokenized(reader) else config
        session.read_corpus(reader, reading_config)
        session.evaluate(vectors := session.train(), evaluation_sets)
        return vectors


def resume(
    folder: PathLike,
    *,
    corpus: CorpusInput = None,
    workers: int | None = None,
    machines: int | None = None,
    ray_address: str | None = None,
    progress: ProgressCallback | None = None,
) -> Embeddings:
    """Finish an unfinished run, from its checkpoint or, if it has none, from its start.

    Args:
        folder: The run directory.
        corpus: The current paths of the run's corpus, if it has moved.
        workers: Overrides the stored setting.
        machines: Overrides the stored setting.
        ray_address: Overrides the stored setting.
        progress: As for `train`.

    Returns:
        The trained vectors.
    """
    if not isinstance(folder, str | os.PathLike):
        raise InputError(f"folder must be the path of an unfinished run, not {type(folder).__name__}.")
    reader, progress_callback = select_reader(corpus), _validate_progress_callback(progress)
    if isinstance(reader, InMemoryReader):
        raise InputError(f"The corpus of resume must be a path or a list of paths, not {type(corpus).__name__}.")
    paths = None if corpus is None else reader.paths
    arguments = {"corpus": paths, "workers": workers, "machines": machines, "ray_address": ray_address}
    with TrainingSession.open_unfinished_run(
        run_directory=Path(folder).expanduser(),
        overrides={name: value for name, value in arguments.items() if value is not None},
        progress_callback=progress_callback,
    ) as session:
        evaluation_sets = load_evaluation_sets(session.config, progress_callback)
        validate_distributed_run(session.config, reader, session.initializer)
        session.reopen_corpus()
        session.evaluate(vectors := session.train(), evaluation_sets)
        return vectors


def load_evaluation_sets(config: Config, progress_callback: ProgressCallback) -> list[EvaluationSet]:
    """Return the sets of `config.evaluate`, or the demo corpus's own. Downloads report to `progress_callback`."""
    names = config.evaluate or (["demo"] if config.corpus == ("demo",) else [])
    return [load_evaluation_set(name, progress_callback, config.mirror) for name in names]


def _validate_progress_callback(progress: ProgressCallback | None) -> ProgressCallback:
    if progress and not callable(progress):
        raise InputError(f"progress is a function that takes a Progress, such as print, not {progress!r}.")
    return progress or ignore_progress


def _get_inherited_tokenizer(initializer: Initializer, reader: CorpusReader) -> CustomTokenizer | None:
    if not isinstance(initializer, PretrainedInitializer):
        return None
    tokenizer = initializer.pretrained.tokenizer.custom_tokenizer
    if tokenizer is raise_missing_tokenizer and not _is_pretokenized(reader):
        raise InputError(
            "The init_from model was trained with a custom tokenizer, which is not stored. Pass it again with "
            "train(..., tokenizer=...), or use --split whitespace if the new text has spaces between its words."
        )
    return tokenizer


def _is_pretokenized(reader: CorpusReader) -> bool:
    return reader.kind in ("token lists", "array")
