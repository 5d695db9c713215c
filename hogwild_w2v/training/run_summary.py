"""The log messages and the metadata that describe a run, before and after training."""

import logging

import msgspec
import numpy as np

from hogwild_w2v.config.schema import ResolvedConfig, parse_subword_lengths
from hogwild_w2v.config.yaml_file import dump_reproducible_yaml
from hogwild_w2v.corpus.corpus_store import Corpus, compute_vocabulary_checksum
from hogwild_w2v.corpus.vocabulary import Vocabulary
from hogwild_w2v.hogwild.metrics import compute_final_loss
from hogwild_w2v.sgns.training_setup import TrainingSetup
from hogwild_w2v.sgns.training_state import TrainingState
from hogwild_w2v.storage import file_names
from hogwild_w2v.storage.manifest import (
    CorpusMetadata,
    ModelMetadata,
    SubwordMetadata,
    TokenizerMetadata,
    TrainingMetadata,
    create_manifest,
)
from hogwild_w2v.storage.run_metadata import RunMetadata
from hogwild_w2v.system.filesystem import encode_json
from hogwild_w2v.system.host import describe_machine, describe_versions
from hogwild_w2v.text.phrase_table import PhraseTable
from hogwild_w2v.training.learning_check import find_learning_failure, suggest_remedy

log = logging.getLogger(__name__)


def log_run_summary(config: ResolvedConfig, corpus: Corpus, vocabulary: Vocabulary, setup: TrainingSetup) -> None:
    """Log the sizes of `corpus` and `vocabulary`, and the subsampling and workers of `config` and `setup`."""
    if config.corpus == ("demo",):
        log.info("The demo corpus is synthetic: seeded code plants its categories and relations.")
    if config.corpus_checksum and corpus.has_checksum_mismatch(config.corpus_checksum):
        log.warning("The corpus has changed since this config was saved, so the vectors will differ.")
    log.info(
        f"{corpus.token_count:,} tokens, {len(vocabulary.words):,} words. min_count {config.min_count} dropped "
        f"{_count_rare_types(config, corpus):,} of {len(corpus.words):,} types."
    )
    log.info(
        f"Subsampling at {config.subsample:g} keeps {setup.kept_fraction:.0%} of the tokens. "
        f"Engine {config.engine}, {setup.worker_count} worker{'s' * (setup.worker_count > 1)}"
        + (f" on each of {config.machines} machines." if config.is_distributed else ".")
    )
    if setup.worker_count != config.workers:
        log.warning(f"Using {setup.worker_count} of {config.workers} workers: more would collide on so few words.")


def create_run_metadata(
    config: ResolvedConfig,
    corpus: Corpus,
    vocabulary: Vocabulary,
    setup: TrainingSetup,
    stopwords: frozenset[str],
    phrases: PhraseTable,
) -> RunMetadata:
    """Describe a run that is about to train.

    Args:
        config: The settings to store in `config.yaml`.
        corpus: The corpus, with its phrases joined.
        vocabulary: The words selected from it.
        setup: Supplies the number of n-gram buckets in use.
        stopwords: Stored if not empty.
        phrases: Stored if it has any passes.

    Returns:
        The manifest of an unfinished run, and its attachments.
    """
    sizes = (corpus.token_count, corpus.line_count, len(corpus.words), _count_rare_types(config, corpus))
    manifest = create_manifest(
        corpus=CorpusMetadata(
            corpus.checksum,
            corpus.source_digests,
            config.corpus == ("demo",),
            *sizes,
            compute_vocabulary_checksum(corpus.directory),
        ),
        tokenizer=TokenizerMetadata(config.split),
        model=ModelMetadata(
            len(vocabulary.words), config.dim, config.architecture, config.objective, config.noise_exponent
        ),
        machine=describe_machine(),
        versions=describe_versions(config.engine == "numba"),
    )
    if config.subwords and setup.ngram_index:
        manifest.model.subwords = SubwordMetadata(
            *parse_subword_lengths(config.subwords), config.buckets, len(setup.ngram_index.buckets)
        )
    metadata = RunMetadata(manifest, {file_names.CONFIG: dump_reproducible_yaml(config)})
    if stopwords:
        metadata.attachments[file_names.STOPWORDS] = encode_json(sorted(stopwords))
    if phrases.passes:
        metadata.attachments[file_names.PHRASES] = encode_json(msgspec.to_builtins(phrases))
    return metadata


def finalize_run_metadata(
    metadata: RunMetadata, config: ResolvedConfig, state: TrainingState, w_in: np.ndarray, is_random_init: bool
) -> None:
    """Mark a run as finished, record its results, and log a warning if it learned nothing.

    Args:
        metadata: Updated in place.
        config: The run's settings.
        state: The run's totals and metrics.
        w_in: The trained word vectors.
        is_random_init: False if the run started from pretrained vectors.
    """
    failure = find_learning_failure(config, state, w_in, is_random_init)
    if failure:
        log.warning(f"Nothing was learned: {failure}. {suggest_remedy(config, state)}")
    manifest = metadata.manifest
    manifest.training = TrainingMetadata(
        engine=config.engine,
        worker_count=config.workers,
        epochs=config.epochs,
        token_count=state.tokens,
        kept_fraction=state.kept / state.tokens,
        words_per_second=state.tokens / max(state.seconds, 1e-6),
        final_loss=compute_final_loss(state),
        learned=not failure,
        learning_failure=failure,
    )
    manifest.seconds["training"], manifest.finished = state.seconds, True
    rows = [",".join(f"{value:.0f}" if value >= 1e5 else f"{value:.6g}" for value in row) for row in state.metrics]
    metadata.attachments[file_names.METRICS] = "\n".join([",".join(file_names.METRIC_COLUMNS), *rows, ""]).encode()


def _count_rare_types(config: ResolvedConfig, corpus: Corpus) -> int:
    return int(np.count_nonzero(corpus.counts < config.min_count))
