"""Phrase detection passes over an encoded corpus."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

from hogwild_w2v.config.schema import Config
from hogwild_w2v.corpus import corpus_cache
from hogwild_w2v.corpus.corpus_store import Corpus, write_corpus
from hogwild_w2v.corpus.encoders import get_reader_thread_count
from hogwild_w2v.corpus.phrases.candidates import CandidateScanner
from hogwild_w2v.corpus.phrases.counting import count_candidates
from hogwild_w2v.corpus.phrases.joining import PhraseJoiner
from hogwild_w2v.corpus.phrases.scoring import PhraseScorer
from hogwild_w2v.errors import InputError
from hogwild_w2v.text.phrase_table import Phrase, PhraseTable
from hogwild_w2v.text.prose import PROSE_NORMALIZERS

log = logging.getLogger(__name__)

ENGLISH_CONNECTORS = (
    "a",
    "an",
    "and",
    "at",
    "by",
    "for",
    "from",
    "in",
    "of",
    "on",
    "or",
    "the",
    "to",
    "with",
    "without",
)


@contextmanager
def open_phrase_corpus(
    corpus: Corpus, config: Config, known_table: PhraseTable | None = None, *, detect_phrases: bool = True
) -> Iterator[tuple[Corpus, PhraseTable]]:
    """Join the phrases of a corpus into temporary files that are removed on exit.

    Args:
        corpus: The encoded corpus.
        config: The phrase settings.
        known_table: The phrases of an earlier run, which are always joined.
        detect_phrases: Whether to also detect new phrases, in `config.phrases` passes.

    Yields:
        The joined corpus, and the table of all its phrases.
    """
    known_table, detection_passes = known_table or PhraseTable(), config.phrases if detect_phrases else 0
    phrases = PhraseTable(_resolve_connectors(config) if detection_passes else known_table.connectors)
    if known_table.passes and phrases.connectors != known_table.connectors:
        raise InputError("The earlier model's phrases were found with other connectors. Omit --connectors.")
    with ExitStack() as stack:
        for pass_index in range(max(detection_passes, len(known_table.passes))):
            if not isinstance(corpus.words[0], str):
                raise InputError("--phrases joins words, but this corpus contains integer ids. Pass them as strings.")
            directory = stack.enter_context(corpus_cache.open_scratch_directory())
            known_phrases = known_table.passes[pass_index] if pass_index < len(known_table.passes) else []
            corpus, pass_phrases = _run_pass(
                corpus, config, phrases.connectors, known_phrases, pass_index < detection_passes, directory
            )
            phrases.passes.append(pass_phrases)
            if pass_index == 0 and not pass_phrases:
                log.warning("No phrase was found. Lower --phrase-threshold or --min-count.")
            elif pass_index < detection_passes:
                new_count = len(pass_phrases) - len(known_phrases)
                log.info(f"Pass {pass_index + 1} found {new_count:,} {'new ' * bool(known_phrases)}phrases.")
        yield corpus, phrases


def _run_pass(
    corpus: Corpus,
    config: Config,
    connectors: tuple[str, ...],
    known_phrases: list[Phrase],
    detect_phrases: bool,
    directory: Path,
) -> tuple[Corpus, list[Phrase]]:
    scanner, thread_count, scorer = CandidateScanner(corpus, connectors), get_reader_thread_count(config), None
    if detect_phrases:
        counts = count_candidates(corpus, scanner, config.min_count or 1, directory, thread_count)
        scorer = PhraseScorer(counts, config, corpus.token_count)
    joiner = PhraseJoiner(corpus.words, scanner, scorer, known_phrases, thread_count)
    # Keep the checksum of the input corpus, which a run stores and `resume` verifies.
    joined_corpus = write_corpus(directory, joiner, None, corpus.source_digests)
    return replace(joined_corpus, checksum=corpus.checksum), joiner.phrases


def _resolve_connectors(config: Config) -> tuple[str, ...]:
    words = {word for name in config.connectors for word in (ENGLISH_CONNECTORS if name == "english" else [name])}
    if config.split in PROSE_NORMALIZERS:
        words = set(PROSE_NORMALIZERS[config.split](" ".join(words)).split())
    return tuple(sorted(words))
