"""gensim's `Word2Vec` class, implemented with training sessions."""

import logging
import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import fields
from itertools import batched
from typing import Any, Self

import numpy as np

from hogwild_w2v.compat import gensim_vocabulary, serialization
from hogwild_w2v.compat.gensim_vocabulary import TrimRule
from hogwild_w2v.compat.in_place_training import train_in_place
from hogwild_w2v.compat.keyed_vectors import KeyedVectors, PathLike
from hogwild_w2v.compat.keywords import Word2VecParameters
from hogwild_w2v.compat.sentences import CorpusFile, GensimCorpusSource, Sentences
from hogwild_w2v.compat.unsupported import MissingVocabularyError, make_attribute_error
from hogwild_w2v.config.schema import Config
from hogwild_w2v.corpus.corpus_store import Corpus
from hogwild_w2v.errors import InputError, UnsupportedFeatureError
from hogwild_w2v.training.session import TrainingSession
from hogwild_w2v.vectors.matrices import get_node_outputs, get_word_outputs
from hogwild_w2v.vectors.similarity import Ranking
from hogwild_w2v.vectors.validation import Word, normalize_terms

log = logging.getLogger(__name__)

_ATTRIBUTE_HINTS = {
    **dict.fromkeys(("scan_vocab", "prepare_vocab", "prepare_weights", "init_weights"), "Use build_vocab."),
    "score": "Sentences cannot be scored. wv.context_probabilities gives the probabilities of a word's contexts.",
    "estimate_memory": "A model takes 8 bytes x words x vector_size, and three times that while it trains.",
    "syn1": "Only a model with hs=1 and a vocabulary has it.",
    "syn1neg": "Only a model with negative sampling and a vocabulary has it.",
}
_KEYWORDS_FIXED_DURING_TRAINING = ("alpha", "min_alpha", "window", "shrink_windows", "sg", "hs", "negative", "epochs")
_SENTENCES_PER_JOB = 100


class Word2Vec(Word2VecParameters):
    """Takes gensim 4's keywords, with their meanings and defaults. `docs/gensim.md` lists the differences."""

    def __init__(
        self,
        sentences: Sentences = None,
        corpus_file: CorpusFile = None,
        vector_size: int = 100,
        alpha: float = 0.025,
        window: int = 5,
        min_count: int = 5,
        max_vocab_size: int | None = None,
        sample: float = 1e-3,
        seed: int | None = 1,
        workers: int = 3,
        min_alpha: float = 0.0001,
        sg: int = 0,
        hs: int = 0,
        negative: int = 5,
        ns_exponent: float = 0.75,
        cbow_mean: int = 1,
        hashfxn: Any = hash,  # unused, as in gensim 4
        epochs: int = 5,
        null_word: int = 0,
        trim_rule: TrimRule | None = None,
        sorted_vocab: int = 1,
        batch_words: int = 10_000,
        compute_loss: bool = False,
        callbacks: Iterable[Any] = (),
        comment: str | None = None,
        max_final_vocab: int | None = None,
        shrink_windows: bool = True,
    ) -> None:
        arguments = locals()
        super().__init__(**{field.name: arguments[field.name] for field in fields(Word2VecParameters)})
        config = self.build_config()
        self.wv = self.create_keyed_vectors()
        self.corpus_count = self.corpus_total_words = self.train_count = 0
        self.effective_min_count = min_count
        self.running_training_loss = self.total_train_time = 0.0
        self.raw_vocab: dict[Any, int] = {}
        if sentences is not None and self._has_job_override():
            self.build_vocab(sentences, corpus_file, trim_rule=trim_rule)
            self.train(
                sentences,
                total_examples=self.corpus_count,
                epochs=epochs,
                compute_loss=compute_loss,
                callbacks=callbacks,
            )
        elif sentences is not None or corpus_file is not None:
            source = GensimCorpusSource(sentences, corpus_file)
            with TrainingSession(config=config) as session:
                corpus = session.attach_corpus(source.open(config))
                self._build_vocabulary_from_corpus(source, corpus, trim_rule)
                self._train(corpus, session, callbacks)
        elif callbacks or trim_rule:
            log.warning("Without a corpus, callbacks and trim_rule are not kept. Pass them to train and build_vocab.")

    def __repr__(self) -> str:
        return f"{type(self).__name__}<vocab={len(self.wv)}, vector_size={self.wv.vector_size}, alpha={self.alpha}>"

    def __getattr__(self, name: str) -> Any:
        raise make_attribute_error(self, name, _ATTRIBUTE_HINTS)

    def build_vocab(
        self,
        corpus_iterable: Sentences = None,
        corpus_file: CorpusFile = None,
        update: bool = False,
        progress_per: int = 10_000,
        keep_raw_vocab: bool = False,
        trim_rule: TrimRule | None = None,
        *,
        min_count: int | None = None,
        sample: float | None = None,
    ) -> None:
        """Build the vocabulary from a corpus, and initialize the vectors.

        Args:
            corpus_iterable: Token lists.
            corpus_file: A text file, instead of `corpus_iterable`.
            update: Keep the model, add to its counts, and append the new words.
            progress_per: Ignored.
            keep_raw_vocab: Keep the counts of all words in `raw_vocab`.
            trim_rule: Overrides `min_count` for each word.
            min_count: Overrides the attribute for this call.
            sample: Replaces the attribute.
        """
        source = GensimCorpusSource(corpus_iterable, corpus_file)
        self.sample = self.sample if sample is None else sample
        with source.open(self.build_config()) as corpus:
            self._build_vocabulary_from_corpus(source, corpus, trim_rule, update, min_count)
            self.raw_vocab = dict(zip(corpus.words, corpus.counts.tolist(), strict=True)) if keep_raw_vocab else {}

    def build_vocab_from_freq(
        self,
        word_freq: Mapping[Any, int],
        keep_raw_vocab: bool = False,
        corpus_count: int | None = None,
        trim_rule: TrimRule | None = None,
        update: bool = False,
    ) -> None:
        """Run `build_vocab`, with the same options, on the counts `word_freq` of `corpus_count` sentences."""
        self._build_vocabulary(list(word_freq), np.array(list(word_freq.values()), np.int64), trim_rule, update)
        self.corpus_count, self.raw_vocab = corpus_count or 0, dict(word_freq) if keep_raw_vocab else {}

    def reset_from(self, other_model: Word2Vec) -> None:
        """Copy the vocabulary of `other_model`, with untrained vectors."""
        words, counts = other_model.wv.index_to_key, other_model.wv.expandos["count"]
        self.wv, self.corpus_count = self.create_keyed_vectors(), other_model.corpus_count
        gensim_vocabulary.initialize_keyed_vectors(self.wv, words, counts, self)

    def train(
        self,
        corpus_iterable: Sentences = None,
        corpus_file: CorpusFile = None,
        total_examples: int | None = None,
        total_words: int | None = None,
        epochs: int | None = None,
        start_alpha: float | None = None,
        end_alpha: float | None = None,
        word_count: int = 0,
        queue_factor: int = 2,
        report_delay: float = 1.0,
        compute_loss: bool = False,
        callbacks: Iterable[Any] = (),
    ) -> tuple[int, int]:
        """Continue training the vocabulary's vectors. `word_count`, `queue_factor` and `report_delay` are ignored.

        Args:
            corpus_iterable: Token lists.
            corpus_file: A text file, instead of `corpus_iterable`.
            total_examples: The sentence count. As in gensim, this or `total_words` is required.
            total_words: The token count.
            epochs: The number of passes. Required.
            start_alpha: Replaces `alpha`.
            end_alpha: Replaces `min_alpha`.
            compute_loss: Only stored: the loss is always estimated.
            callbacks: Objects with gensim's `on_train_*` and `on_epoch_*` methods.

        Returns:
            The number of tokens trained on, and the number read.
        """
        if epochs is None or (total_examples is None and total_words is None):
            raise InputError("As in gensim, give epochs, and total_examples or total_words.")
        source = GensimCorpusSource(corpus_iterable, corpus_file)
        if corpus_iterable is not None and self._has_job_override():
            source = GensimCorpusSource(self._iter_job_sentences(corpus_iterable), None)
        self.require_output_weights()
        self.alpha, self.min_alpha = start_alpha or self.alpha, end_alpha or self.min_alpha
        self.epochs, self.compute_loss = epochs, compute_loss
        config = self.build_config()
        with TrainingSession(config=config) as session:
            corpus = session.attach_corpus(source.open(config))
            declared_size, actual_size = (
                (total_examples, source.get_sentence_count(corpus))
                if total_examples
                else (total_words, corpus.token_count)
            )
            if declared_size != actual_size and corpus_file is None:
                log.warning(
                    f"The corpus's size is {actual_size:,}, not {declared_size}. "
                    "alpha decays to min_alpha over the actual size."
                )
            return self._train(corpus, session, callbacks), corpus.token_count * epochs

    def get_latest_training_loss(self) -> float:
        """Return the loss summed over the latest `train` call so far. It is estimated from a sample, at no cost."""
        return self.running_training_loss

    def predict_output_word(self, context_words_list: Iterable[Word], topn: int = 10) -> Ranking | None:
        """Return the `topn` likeliest centre words for `context_words_list`, or None if none of it is known."""
        self.require_output_weights()
        known_words = [word for word in normalize_terms(context_words_list) if word in self.wv]
        return self.wv.predict_output_word(known_words, topn) if known_words else None

    def init_sims(self, replace: bool = False) -> None:
        """Call `wv.init_sims(replace)`."""
        self.wv.init_sims(replace)

    @property
    def layer1_size(self) -> int:
        """gensim's other name for `vector_size`."""
        return self.vector_size

    @property
    def syn1neg(self) -> np.ndarray:
        if (outputs := get_word_outputs(self.wv)) is None:
            raise AttributeError
        return outputs

    @syn1neg.setter
    def syn1neg(self, matrix: np.ndarray) -> None:
        self.wv.replace_matrices(self.wv.w_in, matrix)

    @property
    def syn1(self) -> np.ndarray:
        """A read-only copy of the tree's nodes, with the unused last row that gensim has."""
        if (outputs := get_node_outputs(self.wv)) is None:
            raise AttributeError
        nodes = np.pad(outputs, ((0, 1), (0, 0)))
        nodes.flags.writeable = False
        return nodes

    def save(self, fname_or_handle: PathLike, **options: Any) -> None:
        """Write the model file `fname_or_handle`, with the keywords. `options` are those of `KeyedVectors.save`."""
        serialization.save_model(self, fname_or_handle, options)

    @classmethod
    def load(cls, fname: PathLike, mmap: str | None = None) -> Self:
        """Return the model that `save` wrote to `fname`. `mmap` is as in `KeyedVectors.load`."""
        return serialization.load_model(cls, fname, mmap)

    def create_keyed_vectors(self) -> KeyedVectors:
        """Return an empty `wv` for this class of model."""
        return KeyedVectors(self.vector_size)

    def _build_vocabulary_from_corpus(
        self,
        source: GensimCorpusSource,
        corpus: Corpus,
        trim_rule: TrimRule | None,
        update: bool = False,
        min_count: int | None = None,
    ) -> None:
        gensim_vocabulary.validate_max_vocab_size(len(corpus.words), self.max_vocab_size)
        self._build_vocabulary(corpus.words, corpus.counts, trim_rule, update, min_count)
        self.corpus_count, self.corpus_total_words = source.get_sentence_count(corpus), corpus.token_count

    def _build_vocabulary(
        self,
        words: list[Any],
        counts: np.ndarray,
        trim_rule: TrimRule | None,
        update: bool,
        min_count: int | None = None,
    ) -> None:
        if update:
            self.require_output_weights()
        self.effective_min_count = min_count = gensim_vocabulary.compute_effective_min_count(
            counts, self.min_count if min_count is None else min_count, self.max_final_vocab
        )
        selected_indices = gensim_vocabulary.select_word_indices(
            words, counts, min_count, trim_rule, bool(self.sorted_vocab) and not update
        )
        if update:
            gensim_vocabulary.update_vocabulary(
                self.wv, words, counts, selected_indices, self.build_config(seed_offset=len(self.wv))
            )
        elif len(selected_indices):
            selected_words = [words[index] for index in selected_indices.tolist()]
            gensim_vocabulary.initialize_keyed_vectors(self.wv, selected_words, counts[selected_indices], self)
        else:
            raise MissingVocabularyError(
                f"None of the {len(words):,} words is kept with min_count={min_count}. Lower min_count."
            )

    def _has_job_override(self) -> bool:
        return type(self)._do_train_job is not Word2Vec._do_train_job

    def _do_train_job(self, sentences: Iterable[Any], alpha: float, inits: list[Any]) -> tuple[int, int]:
        """Append `sentences` to `inits` for training. Subclasses override this gensim hook to rewrite each batch."""
        inits += (sentences := list(sentences))
        token_count = sum(map(len, sentences))
        return token_count, token_count

    def _iter_job_sentences(self, sentences: Iterable[Any]) -> Iterator[Any]:
        for batch in batched(sentences, _SENTENCES_PER_JOB, strict=False):
            rewritten_sentences: list[Any] = []
            self._do_train_job(list(batch), self.alpha, rewritten_sentences)
            yield from rewritten_sentences

    def _train(self, corpus: Corpus, session: TrainingSession, callbacks: Iterable[Any]) -> int:
        callbacks, start_time = list(callbacks or ()), time.perf_counter()

        def invoke_callbacks(event: str) -> None:
            for callback in callbacks:
                getattr(callback, event)(self)

        def finish_epoch(epoch: int, loss: float) -> None:
            self.running_training_loss += loss
            invoke_callbacks("on_epoch_end")
            if epoch != config.epochs:
                invoke_callbacks("on_epoch_begin")
                if changed_keywords := [
                    name for name, value in initial_keywords.items() if getattr(self, name) != value
                ]:
                    raise UnsupportedFeatureError(
                        f"A callback changed {changed_keywords[0]}, which is not supported. "
                        "Call train for one epoch at a time."
                    )

        self.running_training_loss = 0.0
        invoke_callbacks("on_train_begin")
        invoke_callbacks("on_epoch_begin")
        initial_keywords = {name: getattr(self, name) for name in _KEYWORDS_FIXED_DURING_TRAINING}
        config: Config = self.build_config(self.wv.expandos["count"].sum(), self.train_count)
        trained_token_count = train_in_place(self.wv, corpus, config, session, finish_epoch, bool(callbacks))
        self.train_count += 1
        self.total_train_time += time.perf_counter() - start_time
        invoke_callbacks("on_train_end")
        return trained_token_count

    def require_output_weights(self) -> None:
        """Raise `MissingVocabularyError` unless the model has a vocabulary and the output weights for its keywords."""
        if not isinstance(self.wv, KeyedVectors) or self.wv.w_out is None:
            raise MissingVocabularyError("The model has no vocabulary with output weights yet. Call build_vocab first.")
        if bool(self.hs) != (self.wv.tree is not None):
            raise MissingVocabularyError("hs has changed since the vocabulary was built. Call build_vocab again.")
        if self.hs and bool(self.negative) != (self.wv.w_nodes is not None):
            raise MissingVocabularyError("negative has changed since the vocabulary was built. Call build_vocab again.")
