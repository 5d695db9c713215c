"""`Embeddings`: words, their matrices and their metadata.

Its methods delegate to this package's functions. Modules that a similarity query does not need are imported late.
"""

# inspect.signature evaluates deferred annotations, and would raise NameError for the TYPE_CHECKING imports.
from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import msgspec
import numpy as np

from hogwild_w2v.errors import InputError, UnsupportedFeatureError
from hogwild_w2v.storage import file_names
from hogwild_w2v.storage.run_metadata import RunMetadata
from hogwild_w2v.text.node_sides import Side
from hogwild_w2v.text.tokenizer import Tokenizer
from hogwild_w2v.vectors import lookups, matrices, search, similarity
from hogwild_w2v.vectors.lazy_rows import LazyMatrix
from hogwild_w2v.vectors.similarity import Ranking, compute_cosines
from hogwild_w2v.vectors.validation import Term, Terms, Word, normalize_terms, validate_path
from hogwild_w2v.vectors.vector_data import MatrixName

if TYPE_CHECKING:
    from hogwild_w2v.vectors.evaluation_sets import EvaluationSet
    from hogwild_w2v.vectors.label_evaluation import Labels
    from hogwild_w2v.vectors.recommendation import Adjacency, History, Items, Recommendations, Recommender
    from hogwild_w2v.vectors.subwords import Subwords
    from hogwild_w2v.vectors.text_embedding import Text, Weighting

ExportFormat = Literal["binary", "text", "glove", "projector", "fasttext"]

DEFAULT_COMPARED_WORD_COUNT = 5000
DEFAULT_RESTRICT_VOCAB = 300_000  # gensim's default


class Embeddings:
    """Words with their vectors, most frequent first. Names and results follow gensim's `KeyedVectors`.

    An integer key is always an id, never a row index. `VectorData` describes the attributes.

    Args:
        words: The key of each row: all strings, or all integer ids.
        w_in: The input vectors, of shape [words, dim].
        w_out: The output vectors, if any.
        counts: Each word's corpus frequency, if known.
        run_metadata: The manifest and settings of the run that trained the vectors, if any.
        subwords: The character n-gram vectors, if any.
    """

    has_exact_keys: ClassVar[bool] = False
    composes_any_string: ClassVar[bool] = False

    def __init__(
        self,
        words: Sequence[Word],
        w_in: np.ndarray | LazyMatrix,
        w_out: np.ndarray | None = None,
        counts: np.ndarray | None = None,
        run_metadata: RunMetadata | None = None,
        subwords: Subwords | None = None,
    ) -> None:
        self.words: list[Any] = list(words)
        self.unverified_w_in = w_in if isinstance(w_in, LazyMatrix) else np.asanyarray(w_in, np.float32)
        if len(shape := self.unverified_w_in.shape) != 2 or shape[0] != len(self.words):
            raise InputError(f"{len(self.words):,} words need as many rows, not a matrix of shape {shape}.")
        self._w_out, self.counts, self.run_metadata, self.subwords = w_out, counts, run_metadata, subwords
        self.tree: np.ndarray | None = None
        self._w_nodes: np.ndarray | None = None
        self.tokenizer = run_metadata.create_tokenizer() if run_metadata else Tokenizer()
        self.scores: list[dict[str, Any]] = []
        self.source_file: Path | None = None  # the vector file that was loaded, which `export` must not replace
        self.clear_caches()

    def __repr__(self) -> str:
        return f"<Embeddings: {len(self):,} words, dim {self.dim}>"

    def __len__(self) -> int:
        return len(self.words)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.words)

    def __contains__(self, word: object) -> bool:
        return word in self.key_to_index

    def __getitem__(self, words: Word | Iterable[Word]) -> np.ndarray:
        """Return a copy of one word's vector, or a matrix for several. With subwords, `words` may be unknown."""
        return lookups.get_vectors(self, words)

    # Data

    @property
    def w_in(self) -> np.ndarray:
        """The input vectors. With subwords they are the composed vectors, n-grams included."""
        return matrices.get_w_in(self)

    @w_in.setter
    def w_in(self, matrix: np.ndarray) -> None:
        self.unverified_w_in = np.asanyarray(matrix, np.float32)
        self.clear_caches()

    @property
    def w_out(self) -> np.ndarray | None:
        """The output vectors, or None if the model has none."""
        matrices.verify_matrix(self, file_names.W_OUT)
        return self._w_out

    @w_out.setter
    def w_out(self, matrix: np.ndarray | None) -> None:
        self._w_out = matrix

    @property
    def w_nodes(self) -> np.ndarray | None:
        """The vectors of the tree's nodes with the objective sgns+hierarchical, and otherwise None."""
        matrices.verify_matrix(self, file_names.W_NODES)
        return self._w_nodes

    @w_nodes.setter
    def w_nodes(self, matrix: np.ndarray | None) -> None:
        self._w_nodes = matrix

    @property
    def dim(self) -> int:
        """The number of components in a vector."""
        return self.unverified_w_in.shape[1]

    @property
    def manifest(self) -> dict[str, Any]:
        """The run's manifest, or an empty dict for a vector file."""
        return msgspec.to_builtins(self.run_metadata.manifest) if self.run_metadata else {}

    @property
    def is_demo(self) -> bool:
        """Whether the vectors were trained on the demo corpus."""
        return bool(self.manifest.get("corpus", {}).get("demo"))

    @cached_property
    def key_to_index(self) -> dict[Any, int]:
        """The row index of each word."""
        return dict(zip(self.words, range(len(self.words)), strict=True))

    @cached_property
    def _recommender(self) -> Recommender:
        from hogwild_w2v.vectors.recommendation import Recommender

        return Recommender(self)

    def clear_caches(self) -> None:
        """Discard the norms, n-gram hashes and item popularities that queries have cached."""
        self.inverse_norm_cache: np.ndarray = np.empty(0, np.float32)
        self.ngram_hash_cache: np.ndarray | None = None
        with suppress(AttributeError):
            del self._recommender

    def get_matrix(self, which: MatrixName = "in") -> np.ndarray:
        """Return W_in, W_out or the sum of both, for `which` in, out or sum."""
        return matrices.select_matrix(self, which)

    def get_normed_vectors(self) -> np.ndarray:
        """Return a copy of W_in whose rows have unit length."""
        rows, inverse_norms = matrices.get_candidates(self, None)
        return rows * inverse_norms[:, None]

    def verify(self) -> None:
        """Read every stored matrix in full, and raise `InputError` if one does not match its checksum."""
        if self.run_metadata:
            self.run_metadata.verify_arrays()

    # Lookups

    def get_index(self, word: Any = None, default: int | None = None, *, key: Word | None = None) -> int:
        """Return the row index of `word` (or `key`) or of its normalized form, or else `default` if not None."""
        word = word if key is None else key
        return lookups.get_row_index(self, word) if default is None or self.has_index_for(word) else default

    def has_index_for(self, key: Word) -> bool:
        """Return whether `key`, or its normalized form, is in the vocabulary."""
        return lookups.find_row_index(self, key) is not None

    def get_vector(self, word: Any = None, norm: bool = False, *, key: Word | None = None) -> np.ndarray:
        """Return a copy of the vector of `word` (or `key`), with unit length if `norm` is set."""
        vector = self[word if key is None else key]
        return search.normalize_rows(vector) if norm else vector

    def tokenize(self, text: str) -> list[Any]:
        """Return the tokens of `text` under the corpus's tokenizer. They need not be in the vocabulary."""
        return lookups.tokenize_text(self, text)

    def parse_key(self, text: str) -> Word:
        """Return the key that `text` denotes: an integer if the vocabulary has integer ids."""
        return lookups.parse_key(self, text)

    def get_mean_vector(
        self,
        keys: Iterable[Term],
        weights: Iterable[float] | None = None,
        pre_normalize: bool = True,
        post_normalize: bool = False,
        ignore_missing: bool = True,
    ) -> np.ndarray:
        """Return the weighted mean of the vectors of `keys`.

        Args:
            keys: Words or vectors, or one string, which is tokenized as the corpus was.
            weights: One weight for each key. Default: equal weights.
            pre_normalize: Scale each word's vector to unit length first.
            post_normalize: Scale the result to unit length.
            ignore_missing: Skip words without a vector instead of raising `UnknownWordError`.
        """
        return similarity.compute_mean_vector(self, keys, weights, pre_normalize, post_normalize, ignore_missing)

    def embed(self, texts: Iterable[Text], weighting: Weighting = "sif") -> np.ndarray:
        """Return a row for each of `texts` (strings or token lists), with `weighting` sif or mean.

        A text without a known word gets a zero row.
        """
        from hogwild_w2v.vectors.text_embedding import TextEmbedder

        return TextEmbedder(self, weighting).embed_texts(texts)

    # Queries

    def most_similar(
        self,
        positive: Terms = None,
        negative: Terms = None,
        topn: int | None = 10,
        clip_start: int = 0,
        clip_end: int | None = None,
        restrict_vocab: int | None = None,
        indexer: Any = None,
        *,
        cosmul: bool = False,
        side: Side | None = None,
    ) -> Any:
        """Rank the words nearest to `positive` minus `negative`.

        Args:
            positive: Words, texts, vectors or (term, weight) pairs, or a mapping from terms to weights.
            negative: Terms to subtract, in the same forms.
            topn: The maximum length of the result, or None for every candidate's score.
            clip_start: The index of the first candidate row.
            clip_end: The index after the last candidate row.
            restrict_vocab: Use the first rows as candidates. It overrides `clip_start` and `clip_end`.
            indexer: Unsupported: the search is exact.
            cosmul: Score by 3CosMul instead of cosine.
            side: Rank only the "source" or the "target" nodes of a bipartite graph. The others score -inf.

        Returns:
            (word, score) pairs, best first, without the query's words. With `topn=None`, an array of scores.
        """
        if indexer is not None:
            raise UnsupportedFeatureError("indexer is not supported. Omit it for an exact search.")
        return similarity.find_most_similar(
            self, positive, negative, topn, clip_start, clip_end, restrict_vocab, cosmul, side
        )

    def analogy(
        self, a: Word, b: Word, c: Word, topn: int = 10, *, restrict_vocab: int | None = None, cosmul: bool = False
    ) -> Ranking:
        """Return the best completions of "`a` is to `b` as `c` is to". The options are those of `most_similar`."""
        return self.most_similar([b, c], [a], topn, restrict_vocab=restrict_vocab, cosmul=cosmul)

    def neighbours(
        self, words: Iterable[Word], topn: int = 10, *, restrict_vocab: int | None = None, side: Side | None = None
    ) -> list[Ranking]:
        """Return `most_similar` for each of `words`, with the same options, but batched and much faster."""
        return similarity.find_neighbor_rankings(self, words, topn, restrict_vocab, side)

    def get_side(self, node: Word) -> Side:
        """Return "source" or "target": the side of `node` in a bipartite graph."""
        return similarity.get_side(self, node)

    def similarity(self, w1: Word, w2: Word) -> float:
        """Return the cosine similarity of the single words `w1` and `w2`, from -1 to 1."""
        return similarity.compute_word_similarity(self, w1, w2)

    def n_similarity(self, ws1: Iterable[Word], ws2: Iterable[Word]) -> float:
        """Return the cosine between the mean vectors of `ws1` and `ws2`, which are texts or token lists."""
        first, second = (self.get_mean_vector(words, pre_normalize=False, post_normalize=True) for words in (ws1, ws2))
        return float(first @ second)

    def doesnt_match(self, words: Iterable[Word]) -> Any:
        """Return the one of `words` that is farthest from the mean of those that have a vector."""
        return similarity.find_outlier(self, words)

    def predict_output_word(
        self, context_words_list: Word | Iterable[Word], topn: int = 10, *, restrict_vocab: int | None = None
    ) -> Ranking:
        """Return the `topn` of the first `restrict_vocab` words by the softmax of W_out . mean W_in, as gensim does.

        The mean is over `context_words_list`. The score favours rare words, so `most_similar` recommends better.
        """
        return similarity.predict_output_words(self, context_words_list, topn, restrict_vocab)

    def context_probabilities(self, word: Word) -> np.ndarray:
        """Return P(context | `word`) for every context word, in row order."""
        return similarity.compute_context_probabilities(self, word)

    def recommend(
        self,
        history: History,
        topn: int = 10,
        *,
        candidates: Items | None = None,
        exclude: Items | None = None,
        include_seen: bool = False,
        exclude_neighbours: Adjacency | None = None,
    ) -> Ranking:
        """Rank the items that are likeliest to occur with `history`.

        Args:
            history: An item, a list of items whose latest is last, or a mapping from items to non-negative weights.
            topn: The maximum length of the result. The filters apply before it.
            candidates: The only items that may be recommended. Unknown ones are ignored.
            exclude: Items that are never recommended.
            include_seen: Whether the items of `history` may be recommended again. Its repeats then count.
            exclude_neighbours: A networkx graph, or a mapping from each node to its neighbours. The neighbours of the
                nodes in `history` are not recommended.

        Returns:
            (item, score) pairs, best first. A score is the item's fraction of the history's votes.

        Raises:
            UnknownWordError: No item of `history` is in the vocabulary.
        """
        item_filter = self._recommender.build_filter(candidates, exclude, include_seen, exclude_neighbours)
        return self._recommender.recommend_items(history, topn, item_filter)

    def recommend_many(
        self,
        histories: Iterable[History],
        topn: int = 10,
        *,
        candidates: Items | None = None,
        exclude: Items | None = None,
        include_seen: bool = False,
        exclude_neighbours: Adjacency | None = None,
    ) -> Iterator[Recommendations]:
        """Run `recommend` for each history, batched and in bounded memory.

        Args:
            histories: Any iterable of histories.
            topn: The maximum length of each list.
            candidates: As for `recommend`.
            exclude: As for `recommend`.
            include_seen: As for `recommend`.
            exclude_neighbours: As for `recommend`.

        Returns:
            A list for each history. One without a known item gets the most popular items, with `is_fallback` set.
            After the last list, a warning gives the number of those.
        """
        from hogwild_w2v.vectors.recommendation import report_fallbacks

        item_filter = self._recommender.build_filter(candidates, exclude, include_seen, exclude_neighbours)
        return report_fallbacks(self._recommender.recommend_many(histories, topn, item_filter))

    # Evaluation and comparison

    def evaluate(
        self,
        source: str | os.PathLike[str] | EvaluationSet,
        *,
        restrict_vocab: int = DEFAULT_RESTRICT_VOCAB,
        case_insensitive: bool = True,
    ) -> dict[str, Any]:
        """Return the accuracy or correlations on an evaluation set, and its coverage.

        Args:
            source: google, wordsim353, simlex999, demo, or a file of analogies or word pairs.
            restrict_vocab: Use only this many of the most frequent words.
            case_insensitive: Lowercase both the vocabulary and the set.
        """
        from hogwild_w2v.vectors.evaluation import evaluate_vectors
        from hogwild_w2v.vectors.evaluation_sets import load_evaluation_set

        return evaluate_vectors(self, load_evaluation_set(source), restrict_vocab, case_insensitive)

    def evaluate_labels(
        self, labels: Labels, *, train_share: float = 0.5, splits: int = 3, **table_settings: Any
    ) -> dict[str, Any]:
        """Return the micro- and macro-F1 of a classifier that predicts `labels` from the vectors.

        Args:
            labels: A file, a directory, a data frame, or a mapping from a word to its labels.
            train_share: The fraction of the labelled words to train on.
            splits: The number of random splits to average over.
            **table_settings: `delimiter`, `header`, `quoting` and `encoding`, as for `train`.
        """
        from hogwild_w2v.vectors.label_evaluation import score_labels

        return score_labels(self, labels, train_share=train_share, splits=splits, **table_settings)

    def align_to(self, other: Embeddings) -> Embeddings:
        """Return a copy, rotated so that the common words are as near as possible to their vectors in `other`."""
        from hogwild_w2v.vectors.comparison import compute_alignment

        rotation = compute_alignment(self, other)
        w_out = None if self.w_out is None else np.asarray(self.w_out) @ rotation
        subwords = self.subwords and replace(
            self.subwords, unverified_matrix=np.asarray(self.subwords.matrix) @ rotation
        )
        aligned = Embeddings(
            self.words, self.get_matrix() @ rotation, w_out, copy(self.counts), self.run_metadata, subwords
        )
        aligned.w_nodes = None if self.w_nodes is None else np.asarray(self.w_nodes) @ rotation
        aligned.tree, aligned.tokenizer = self.tree, self.tokenizer
        return aligned

    def compare(self, other: Embeddings, topn: int = 10, *, words: int = DEFAULT_COMPARED_WORD_COUNT) -> dict[str, Any]:
        """Compare the `topn` neighbours, here and in `other`, of the `words` most frequent common words.

        Returns:
            The mean neighbour overlap and aligned cosine, and in `moved` each word's, by ascending cosine.
        """
        from hogwild_w2v.vectors.comparison import compare_embeddings

        return compare_embeddings(self, other, topn, words)

    # Output

    def export(
        self,
        path: str | os.PathLike[str],
        format: ExportFormat | None = None,
        *,
        matrix: MatrixName = "in",
        spaces: str | None = None,
    ) -> list[Path]:
        """Write a vector file, by default in the format and compression that its name implies.

        Args:
            path: The output file. An existing one is replaced, and keeps its permissions.
            format: Overrides the format that the suffix of `path` implies.
            matrix: Which matrix to write: in, out or sum.
            spaces: Replaces whitespace inside words, which most formats cannot hold.

        Returns:
            The files written.

        Raises:
            InputError: An output is the file that the vectors were loaded from, or a file of a run directory.
        """
        from hogwild_w2v.vectors.saving import export_vectors

        return export_vectors(self, validate_path(path, "path"), format, matrix, spaces, self.source_file)

    def save(self, folder: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the run directory `folder` for `load`, `init_from` and every command. `overwrite` replaces a run."""
        from hogwild_w2v.vectors.saving import save_run

        save_run(self, validate_path(folder, "folder"), overwrite)

    # The rest of gensim's interface

    vectors = w_in
    vector_size = dim
    cosine_similarities = staticmethod(compute_cosines)

    @property
    def index_to_key(self) -> list[Any]:
        """gensim's name for `words`."""
        return self.words

    @property
    def expandos(self) -> dict[str, np.ndarray]:
        """The per-word attributes: `count`, if the counts are known."""
        return {} if self.counts is None else {"count": self.counts}

    def get_vecattr(self, key: Word, attr: str) -> int:
        """Return the attribute `attr` of the word `key`. Only `count` exists."""
        if attr not in self.expandos:
            raise UnsupportedFeatureError(
                f"These words have no {attr!r}. A run stores only 'count', and a vector file no attribute."
            )
        return int(self.expandos[attr][self.get_index(key)])

    def most_similar_cosmul(
        self, positive: Terms = None, negative: Terms = None, topn: int | None = 10, restrict_vocab: int | None = None
    ) -> Any:
        """Return `most_similar` for the same arguments, with `cosmul=True`."""
        return self.most_similar(positive, negative, topn, restrict_vocab=restrict_vocab, cosmul=True)

    def similar_by_vector(self, vector: Term, topn: int | None = 10, restrict_vocab: int | None = None) -> Any:
        """Return `most_similar` for one `vector`, with the same options."""
        return self.most_similar([vector], topn=topn, restrict_vocab=restrict_vocab)

    def similar_by_word(self, word: Word, topn: int | None = 10, restrict_vocab: int | None = None) -> Any:
        """Return `most_similar` for one `word`, with the same options."""
        return self.similar_by_vector(word, topn, restrict_vocab)

    def similar_by_key(self, key: Word, topn: int | None = 10, restrict_vocab: int | None = None) -> Any:
        """Return `most_similar` for one `key`, with the same options."""
        return self.similar_by_vector(key, topn, restrict_vocab)

    def most_similar_to_given(self, key1: Word, keys_list: Iterable[Word]) -> Any:
        """Return the key in `keys_list` that is most similar to `key1`."""
        if not (keys := normalize_terms(keys_list)):
            raise InputError("keys_list is empty. Give at least one word.")
        return keys[self.distances(key1, keys).argmin()]

    def distance(self, w1: Word, w2: Word) -> float:
        """Return the cosine distance between `w1` and `w2`."""
        first, second = search.normalize_rows(self[[w1, w2]].astype(np.float64))
        return float(1 - np.float32(first @ second))  # Rounded last, so that a word's distance to itself is exactly 0.

    def distances(self, word_or_vector: Term, other_words: Iterable[Word] = ()) -> np.ndarray:
        """Return the cosine distance from `word_or_vector` to each of `other_words`, by default to every word."""
        return similarity.compute_distances(self, word_or_vector, other_words)

    def closer_than(self, key1: Word, key2: Word) -> list[Any]:
        """Return the words that are closer to `key1` than `key2` is, in row order."""
        return similarity.find_closer_words(self, key1, key2)

    def rank(self, key1: Word, key2: Word) -> int:
        """Return the 1-based rank of `key2` among the neighbours of `key1`."""
        return len(self.closer_than(key1, key2)) + 1

    def rank_by_centrality(self, words: Iterable[Word], use_norm: bool = True) -> list[tuple[float, Any]]:
        """Return (centrality, word) for the known `words`, most central first. `use_norm` uses unit vectors."""
        return similarity.rank_by_centrality(self, words, use_norm)

    def relative_cosine_similarity(self, wa: Word, wb: Word, topn: int = 10) -> float:
        """Return the cosine of `wa` and `wb`, divided by the sum of the cosines of the `topn` neighbours of `wa`."""
        neighbors: Ranking = self.similar_by_word(wa, topn)
        if not neighbors:
            raise InputError(f"{wa!r} has no neighbours to compare with.")
        return self.similarity(wa, wb) / sum(cosine for _, cosine in neighbors)

    def evaluate_word_analogies(
        self,
        analogies: str | os.PathLike[str],
        restrict_vocab: int = DEFAULT_RESTRICT_VOCAB,
        case_insensitive: bool = True,
        dummy4unknown: bool = False,
        similarity_function: str = "most_similar",
    ) -> tuple[float, list[dict[str, Any]]]:
        """Return the accuracy on `analogies`, and each section's correct and incorrect questions.

        The options are those of `evaluate`. `dummy4unknown` counts a question with an unknown word as incorrect.
        """
        from hogwild_w2v.vectors.gensim_interop import build_analogy_report

        if similarity_function != "most_similar":
            raise UnsupportedFeatureError("similarity_function is not supported: analogies use most_similar.")
        return build_analogy_report(self, analogies, restrict_vocab, case_insensitive, dummy4unknown)

    def evaluate_word_pairs(
        self,
        pairs: str | os.PathLike[str],
        delimiter: str = "\t",
        encoding: str = "utf8",
        restrict_vocab: int = DEFAULT_RESTRICT_VOCAB,
        case_insensitive: bool = True,
        dummy4unknown: bool = False,
    ) -> tuple[Any, Any, float]:
        """Return Pearson's and Spearman's correlations on `pairs` with p-values, and the percentage not covered.

        The options are those of `evaluate`. `dummy4unknown` gives a pair with an unknown word the cosine 0.
        `delimiter` and `encoding` are only validated: the delimiter is detected, and the file must be UTF-8.
        """
        from hogwild_w2v.vectors.gensim_interop import build_word_pair_report, validate_word_pair_format

        validate_word_pair_format(delimiter, encoding)
        return build_word_pair_report(self, pairs, restrict_vocab, case_insensitive, dummy4unknown)

    def save_word2vec_format(
        self,
        fname: str | os.PathLike[str],
        *,
        binary: bool = False,
        write_header: bool = True,
        spaces: str | None = None,
    ) -> None:
        """Call `export` for `fname` and `spaces`, in the format that `binary` and `write_header` select."""
        if binary and not write_header:
            raise InputError("binary=True needs write_header=True: a binary file cannot be read without its header.")
        self.export(fname, "binary" if binary else "text" if write_header else "glove", spaces=spaces)

    def to_gensim(self) -> Any:
        """Return a copy of the words, vectors and counts as the `KeyedVectors` of the importable `gensim`."""
        from hogwild_w2v.vectors.gensim_interop import convert_to_gensim

        return convert_to_gensim(self)
