"""Resolution of the settings that the user left unset. The run's `config.yaml` records the resolved values."""

import logging
from importlib.util import find_spec

import numpy as np

from hogwild_w2v.config.schema import Config, ResolvedConfig, make_config
from hogwild_w2v.corpus.corpus_store import Corpus
from hogwild_w2v.corpus.phrases.scoring import resolve_phrase_threshold
from hogwild_w2v.corpus.vocabulary import Vocabulary
from hogwild_w2v.errors import require_extra
from hogwild_w2v.readers.registry import CorpusReader, get_corpus_defaults
from hogwild_w2v.sgns.sampling import compute_keep_probabilities
from hogwild_w2v.system.host import get_available_cpu_count

log = logging.getLogger(__name__)

_DEFAULT_LR = {"skipgram": 0.025, "cbow": 0.05}
_DEFAULT_SUBWORD_LR = {"skipgram": 0.06, "cbow": 0.2}  # Higher, as a word keeps only a fraction of a round's update.
_FULL_CONTEXT_WEIGHT = 6  # the sum of a token's pair weights in running text
_SHORT_LINE_TOKENS = 10
_WORKER_STARTUP_SECONDS = 0.2
_SECONDS_PER_TOKEN = {"numba": 1e-7, "numpy": 3e-7}  # approximate, at _REFERENCE_COST
_REFERENCE_COST = 100 * 5 * 5  # dim * window * neg


def resolve_static_settings(config: Config, reader: CorpusReader | None = None) -> Config:
    """Resolve the settings that do not depend on the corpus's content, so that reading can use them.

    Args:
        config: The requested settings.
        reader: The corpus's reader, which supplies the default `min_count`. None means text files.

    Returns:
        `config` with `engine`, `min_count`, `lr` and, if it detects phrases, `phrase_threshold` set.
    """
    if config.engine == "numba":
        require_extra("fast", "The numba engine", "numba")
    engine = config.engine
    if engine == "auto":
        engine = "numba" if config.objective != "softmax" and find_spec("numba") else "numpy"
    if config.phrases:
        config = make_config(config, phrase_threshold=resolve_phrase_threshold(config))
    min_count = (reader or CorpusReader).default_min_count if config.min_count is None else config.min_count
    return make_config(config, engine=engine, min_count=min_count, lr=config.lr or get_default_lr(config))


def get_default_lr(config: Config) -> float:
    """Return the initial learning rate used if `lr` is unset, given the `architecture` and `subwords` of `config`."""
    return (_DEFAULT_SUBWORD_LR if config.subwords else _DEFAULT_LR)[config.architecture]


def resolve_corpus_settings(config: Config, corpus: Corpus, vocabulary: Vocabulary) -> ResolvedConfig:
    """Resolve `subsample`, `epochs` and `workers` from the corpus's statistics.

    Args:
        config: The result of `resolve_static_settings`.
        corpus: The encoded corpus.
        vocabulary: The words selected from it.

    Returns:
        The settings for training.
    """
    mean_line_length = corpus.token_count / corpus.line_count
    subsample, epochs, descriptions = config.subsample, config.epochs, []
    if subsample is None:
        subsample = compute_default_subsample(int(np.count_nonzero(vocabulary.corpus_counts)), mean_line_length)
        descriptions.append(f"subsample {subsample:g}")
    if epochs is None:
        # These counts include a pretrained model's, so a small new corpus gets no more epochs than the original had.
        epochs = compute_default_epochs(vocabulary.counts, subsample, config, mean_line_length)
        descriptions.insert(0, f"epochs {epochs:g}")
    if descriptions:
        log.info(f"Chosen for this corpus: {', '.join(descriptions)}.")
    workers = resolve_worker_count(config, corpus.token_count * epochs)
    return ResolvedConfig.from_config(config, subsample=subsample, epochs=epochs, workers=workers)


def resolve_worker_count(config: Config, total_tokens: float) -> int:
    """Choose the number of worker processes.

    Args:
        config: The settings, with `engine` resolved.
        total_tokens: The corpus's token count times the number of epochs.

    Returns:
        `config.workers` if set. Otherwise the largest count, up to the available CPUs, at which each worker's
        estimated training time exceeds its startup time.
    """
    relative_cost = max(config.dim * config.window * config.neg / _REFERENCE_COST, 1) ** 0.5
    seconds = total_tokens * _SECONDS_PER_TOKEN[config.engine] * relative_cost
    return config.workers or min(get_available_cpu_count(), max(1, int(seconds / _WORKER_STARTUP_SECONDS)))


def compute_default_subsample(word_count: int, mean_line_length: float) -> float:
    """Return the subsampling threshold for `word_count` distinct words in lines of `mean_line_length` tokens.

    It is at least the mean word frequency, so an average word is never dropped. It is higher for short lines, where a
    dropped token's pairs are lost; in a long line, the next token enters the window instead.
    """
    return max(1e-3 if mean_line_length < _SHORT_LINE_TOKENS else 1e-4, float(f"{1 / word_count:.2g}"))


def compute_default_epochs(counts: np.ndarray, subsample: float, config: Config, mean_line_length: float) -> int:
    """Choose enough epochs to train the average word as much as a large corpus would.

    Args:
        counts: Each word's count.
        subsample: The resolved subsampling threshold.
        config: The settings, which select the subsampling rule and the input type's targets.
        mean_line_length: Tokens per line.

    Returns:
        The epoch count, within the input type's limits.
    """
    token_count = counts.sum()
    kept_count = counts @ compute_keep_probabilities(counts, subsample, config.subsample_rule)
    context_weight = np.clip(mean_line_length * kept_count / token_count - 1, 1, _FULL_CONTEXT_WEIGHT)
    context_fraction = context_weight / _FULL_CONTEXT_WEIGHT
    defaults = get_corpus_defaults(config)
    target_epochs = defaults.target_tokens_per_word * np.count_nonzero(counts) / (kept_count * context_fraction)
    max_epochs = min(defaults.max_total_tokens / token_count, defaults.max_epochs)
    return max(defaults.min_epochs, round(min(target_epochs, max_epochs)))
