"""gensim's `FastText` class, and its functions for fastText's .bin files."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np

from hogwild_w2v.compat.fasttext_vectors import FastTextKeyedVectors, build_subword_settings
from hogwild_w2v.compat.gensim_vocabulary import TrimRule, initialize_keyed_vectors
from hogwild_w2v.compat.keyed_vectors import PathLike
from hogwild_w2v.compat.sentences import CorpusFile, Sentences
from hogwild_w2v.compat.unsupported import validate_default_arguments
from hogwild_w2v.compat.word2vec import Word2Vec
from hogwild_w2v.config.schema import Config, make_config
from hogwild_w2v.errors import UnsupportedFeatureError
from hogwild_w2v.training.resolution import get_default_lr
from hogwild_w2v.vectors import load
from hogwild_w2v.vectors.formats import fasttext_layout as layout
from hogwild_w2v.vectors.formats.fasttext_reader import read_fasttext_header
from hogwild_w2v.vectors.validation import validate_integer, validate_path


class FastText(Word2Vec):
    """`Word2Vec` with n-grams of `min_n` to `max_n` characters, hashed into `bucket` buckets."""

    wv: FastTextKeyedVectors

    def __init__(
        self,
        sentences: Sentences = None,
        corpus_file: CorpusFile = None,
        sg: int = 0,
        hs: int = 0,
        vector_size: int = 100,
        alpha: float = 0.025,
        window: int = 5,
        min_count: int = 5,
        max_vocab_size: int | None = None,
        word_ngrams: int = 1,
        sample: float = 1e-3,
        seed: int | None = 1,
        workers: int = 3,
        min_alpha: float = 0.0001,
        negative: int = 5,
        ns_exponent: float = 0.75,
        cbow_mean: int = 1,
        hashfxn: Any = hash,
        epochs: int = 5,
        null_word: int = 0,
        min_n: int = 3,
        max_n: int = 6,
        sorted_vocab: int = 1,
        bucket: int = 2_000_000,
        trim_rule: TrimRule | None = None,
        batch_words: int = 10_000,
        callbacks: Iterable[Any] = (),
        max_final_vocab: int | None = None,
        shrink_windows: bool = True,
        *,
        compute_loss: bool = False,
        comment: str | None = None,
    ) -> None:
        arguments = {name: value for name, value in locals().items() if name not in ("self", "__class__")}
        self.word_ngrams = arguments.pop("word_ngrams")
        validate_default_arguments(word_ngrams=(word_ngrams, 1))
        min_n, max_n, bucket = (validate_integer(arguments.pop(name), name) for name in ("min_n", "max_n", "bucket"))
        self.wv = FastTextKeyedVectors(vector_size, min_n, max_n, bucket)
        super().__init__(**arguments)

    def create_keyed_vectors(self) -> FastTextKeyedVectors:
        """Return an empty `wv` with the n-gram settings of the current one."""
        return FastTextKeyedVectors(self.vector_size, self.wv.min_n, self.wv.max_n, self.wv.bucket)

    def get_subword_settings(self) -> dict[str, Any]:
        """Return the `Config` settings for the n-grams of `wv`."""
        return build_subword_settings(self.wv.min_n, self.wv.max_n, self.wv.bucket)

    def build_config(self, token_count: int = 0, seed_offset: int = 0) -> Config:
        """Return `Word2Vec.build_config(token_count, seed_offset)`, with `alpha` converted to a subword learning rate.

        A word keeps only a fraction of a round's update, so `alpha` is scaled as `train` scales its default rate for
        subwords, up to that default.
        """
        config = super().build_config(token_count, seed_offset)
        subword_lr, word_lr = get_default_lr(config), get_default_lr(make_config(architecture=config.architecture))
        alpha = float(self.alpha)
        return make_config(config, lr=max(alpha, subword_lr * min(alpha / word_lr, 1))) if config.subwords else config

    @classmethod
    def load(cls, fname: PathLike, mmap: str | None = None) -> Self:
        """Return the model that `save` wrote to `fname`. `mmap` is as in `KeyedVectors.load`."""
        model = super().load(fname, mmap)
        lock_factors, model.wv = model.wv.vectors_lockf, FastTextKeyedVectors.from_embeddings(model.wv)
        model.wv.vectors_lockf = lock_factors
        return model


def load_facebook_vectors(path: PathLike, encoding: str = "utf-8") -> FastTextKeyedVectors:
    """Return the vectors of the fastText model at `path`, memory-mapped. Its words are decoded with `encoding`."""
    read_fasttext_header(validate_path(path, "path"))  # Rejects the other formats that `load` reads.
    return FastTextKeyedVectors.from_embeddings(load(path, encoding=encoding, encoding_errors="backslashreplace"))


def load_facebook_model(path: PathLike, encoding: str = "utf-8") -> FastText:
    """Return the fastText model at `path` for further training. Its words are decoded with `encoding`.

    The output weights of a hierarchical softmax restart from zero, because fastText builds another tree.
    """
    header = read_fasttext_header(validate_path(path, "path"))
    if header.model == layout.SUPERVISED:
        raise UnsupportedFeatureError(f"{path} is a classifier, which cannot be trained. Use load_facebook_vectors.")
    source = load_facebook_vectors(path, encoding)
    model = FastText(
        sg=int(header.model == layout.SKIP_GRAM),
        hs=int(source.w_out is None),
        negative=0 if source.w_out is None else header.negative_count,
        vector_size=header.dim,
        window=header.window,
        epochs=header.epochs,
        min_count=header.min_count,
        sample=header.subsample if header.subsample < 1 else 0,
        min_n=source.min_n,
        max_n=source.max_n,
        bucket=source.bucket,
    )
    initialize_keyed_vectors(model.wv, source.words, source.expandos["count"], model)
    model.wv.replace_matrices(source.w_in, model.wv.w_out if source.w_out is None else np.array(source.w_out))
    model.wv.subwords, model.corpus_total_words = source.subwords, header.token_count
    return model


def save_facebook_model(
    model: FastText, path: PathLike, encoding: str = "utf-8", lr_update_rate: int = 100, word_ngrams: int = 1
) -> None:
    """Write `model` to `path` as a fastText .bin file. The other parameters must keep their defaults."""
    validate_default_arguments(
        encoding=(encoding.lower().replace("-", ""), "utf8"),
        lr_update_rate=(lr_update_rate, 100),
        word_ngrams=(word_ngrams, 1),
    )
    model.require_output_weights()
    model.wv.export(path, "fasttext")
