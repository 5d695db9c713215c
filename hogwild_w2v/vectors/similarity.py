"""Mean vectors, cosines, rankings and output probabilities. Results follow gensim's `KeyedVectors`."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from itertools import compress
from typing import Any

import numpy as np

from hogwild_w2v.errors import InputError
from hogwild_w2v.text.node_sides import SIDES, Side, format_node_key, parse_side
from hogwild_w2v.vectors import lookups, matrices, search
from hogwild_w2v.vectors.validation import (
    WORD_TYPES,
    Term,
    Terms,
    Word,
    check_weight,
    check_word,
    normalize_terms,
    validate_integer,
    validate_positive_int,
)
from hogwild_w2v.vectors.vector_data import VectorData

log = logging.getLogger(__name__)

type Ranking = list[tuple[Any, float]]

_TERM_BATCH_SIZE = 1 << 12
_RANKING_ENTRIES_PER_BATCH = 1 << 25  # held as arrays
_BYTES_PER_RANKING_ENTRY = 100  # held as a tuple


def compute_mean_vector(
    vectors: VectorData,
    keys: Iterable[Term],
    weights: Iterable[float] | None = None,
    pre_normalize: bool = True,
    post_normalize: bool = False,
    ignore_missing: bool = True,
) -> np.ndarray:
    """Return the weighted mean vector of `keys`. `Embeddings.get_mean_vector` describes the parameters."""
    terms = lookups.tokenize_term(vectors, keys) if isinstance(keys, str) else normalize_terms(keys)
    if weights is not None and not np.iterable(weights):
        raise InputError(f"weights must be a list with one number for each key, not {weights!r:.60}.")
    term_weights = [1.0] * len(terms) if weights is None else list(weights)
    if not terms or len(term_weights) != len(terms):
        raise InputError(
            f"Give at least one word, and one weight for each: got {len(terms)} keys and {len(term_weights)} weights."
        )
    if weights is not None:
        term_weights = list(map(check_weight, term_weights, terms, strict=True))
    vector_sum, weight_sum = np.zeros(vectors.dim, np.float32), 0.0
    for start in range(0, len(terms), _TERM_BATCH_SIZE):
        batch = slice(start, start + _TERM_BATCH_SIZE)
        rows, has_vector = lookups.lookup_term_vectors(vectors, terms[batch], pre_normalize, ignore_missing)
        batch_weights = np.array(term_weights[batch], np.float32) * has_vector
        vector_sum += batch_weights @ rows
        weight_sum += float(np.abs(batch_weights).sum())
    return search.normalize_rows(vector_sum) if post_normalize else vector_sum / np.float32(weight_sum or 1)


def compute_word_similarity(vectors: VectorData, w1: Word, w2: Word) -> float:
    """Return the cosine similarity of the words `w1` and `w2`."""
    hint = "n_similarity compares two lists of words, and distances compares one word with a list."
    check_word(w1, "w1", hint)
    check_word(w2, "w2", hint)
    first, second = (search.normalize_rows(lookups.get_vectors(vectors, word)) for word in (w1, w2))
    return float(first @ second)


def compute_cosines(vector_1: np.ndarray, vectors_all: np.ndarray) -> np.ndarray:
    """Return the cosine of `vector_1`, of shape [dim], with each row of `vectors_all`, of shape [rows, dim]."""
    try:
        vector, rows = np.asarray(vector_1, np.float32), np.asarray(vectors_all, np.float32)
    except (TypeError, ValueError) as error:
        raise InputError(f"vector_1 and vectors_all must be arrays of numbers: {error}") from None
    if vector.ndim != 1 or rows.shape[-1:] != vector.shape:
        raise InputError(
            f"vector_1 must have shape [dim] and vectors_all [rows, dim], not {vector.shape} and {rows.shape}."
        )
    return search.normalize_rows(rows) @ search.normalize_rows(vector)


def compute_distances(vectors: VectorData, term: Term, other_words: Iterable[Word] = ()) -> np.ndarray:
    """Return the cosine distance from `term` to each of `other_words`, or to every word if that is empty."""
    if not (words := normalize_terms(other_words)):
        return 1 - _score_candidates(vectors, [term], None, None)[0]
    queries, _ = lookups.lookup_term_vectors(vectors, normalize_terms([term]))
    return 1 - compute_cosines(queries[0], lookups.get_vectors(vectors, words))


def find_closer_words(vectors: VectorData, key1: Word, key2: Word) -> list[Any]:
    """Return the words that are closer to `key1` than `key2` is, in row order."""
    distances, query_row = compute_distances(vectors, key1), lookups.get_row_index(vectors, key1)
    closer_rows = np.flatnonzero(distances < distances[lookups.get_row_index(vectors, key2)])
    return [vectors.words[row] for row in closer_rows if row != query_row]


def find_most_similar(
    vectors: VectorData,
    positive: Terms,
    negative: Terms,
    topn: int | None,
    clip_start: int,
    clip_end: int | None,
    restrict_vocab: int | None,
    cosmul: bool,
    side: Side | None = None,
) -> Ranking | np.ndarray:
    """Return a ranking, or all scores if `topn` is None. `Embeddings.most_similar` describes the parameters."""
    if validate_integer(clip_start, "clip_start") < 0 or validate_integer(clip_end or 0, "clip_end") < 0:
        raise InputError(f"clip_start and clip_end are row indices, and cannot be negative: {clip_start}, {clip_end}.")
    start, stop = (clip_start, clip_end or None) if restrict_vocab is None else (0, restrict_vocab)
    scores, query_rows = _score_candidates(vectors, positive, negative, stop, cosmul)
    if side is not None:
        is_candidate = _get_side_mask(vectors, side)[: len(scores)]
        scores = np.where(is_candidate, scores, -np.inf)
    if topn is None:
        return scores[start:]
    ranking = _build_ranking(vectors, scores, topn, query_rows, start)
    return ranking if side is None else [entry for entry in ranking if entry[1] > -np.inf]


def get_side(vectors: VectorData, node: Word) -> Side:
    """Return the side of `node`. Raise `InputError` if `vectors` are not those of a bipartite graph."""
    if side := parse_side(vectors.words[lookups.get_row_index(vectors, node)]):
        return side
    raise InputError(f"{node!r:.60} has no side. Only the nodes of a graph trained with --bipartite have one.")


def _get_side_mask(vectors: VectorData, side: Side) -> np.ndarray:
    """Return whether each word of `vectors` is a node of `side`."""
    if side not in SIDES:
        raise InputError(f"side is source or target, not {side!r}.")
    get_side(vectors, vectors.words[0])
    prefix = format_node_key(side, "")
    return np.fromiter((word.startswith(prefix) for word in vectors.words), bool, len(vectors))


def find_outlier(vectors: VectorData, words: Iterable[Word]) -> Any:
    """Return the one of `words` that is farthest from their mean. Words without a vector are ignored."""
    words = normalize_terms(words)
    rows, has_vector = lookups.lookup_vectors(vectors, words)
    if not has_vector.any():
        raise lookups.make_unknown_word_error(vectors, words[0]) if words else InputError("Give at least one word.")
    if not has_vector.all():
        log.warning(f"Ignored, as not in the vocabulary: {', '.join(map(repr, compress(words, ~has_vector)))}.")
    unit_rows = search.normalize_rows(rows[has_vector])
    return min(zip((unit_rows @ unit_rows.mean(axis=0)).tolist(), compress(words, has_vector), strict=True))[1]


def rank_by_centrality(vectors: VectorData, words: Iterable[Word], normalize: bool) -> list[tuple[float, Any]]:
    """Return (dot product with the mean direction, word) for the known `words`, in descending order."""
    known_words = [word for word in normalize_terms(words) if lookups.find_row_index(vectors, word) is not None]
    mean = compute_mean_vector(vectors, known_words, pre_normalize=normalize, post_normalize=True)
    rows, _ = lookups.lookup_term_vectors(vectors, known_words, normalize)
    return sorted(zip((rows @ mean).tolist(), known_words, strict=True), reverse=True)


def find_neighbor_rankings(
    vectors: VectorData, words: Iterable[Word], topn: int, restrict_vocab: int | None, side: Side | None = None
) -> list[Ranking]:
    """Return the results of `iter_neighbor_rankings` as a list, or raise `InputError` if it would exceed memory."""
    from hogwild_w2v.system.host import check_available_memory

    words, topn = normalize_terms(words), max(validate_integer(topn, "topn"), 0)
    entry_count = len(words) * min(topn, validate_positive_int(restrict_vocab, "restrict_vocab") or topn, len(vectors))
    check_available_memory(
        _BYTES_PER_RANKING_ENTRY * entry_count,
        f"A result of {entry_count:,} neighbours",
        "Lower topn or pass fewer words.",
    )
    return list(iter_neighbor_rankings(vectors, words, topn, restrict_vocab, side))


def iter_neighbor_rankings(
    vectors: VectorData, words: list[Any], topn: int, restrict_vocab: int | None, side: Side | None = None
) -> Iterator[Ranking]:
    """Yield the `topn` neighbours of each of `words` on `side` among the first `restrict_vocab` rows, in batches."""
    candidates, _ = matrices.get_candidates(vectors, restrict_vocab)
    candidate_rows = np.arange(len(candidates))
    if side is not None:
        candidate_rows = candidate_rows[_get_side_mask(vectors, side)[: len(candidates)]]
        candidates = candidates[candidate_rows]
    batch_size = _RANKING_ENTRIES_PER_BATCH // (min(topn, len(candidates)) + 1) + 1
    for start in range(0, len(words), batch_size):
        batch = words[start : start + batch_size]
        is_whole_vocabulary = len(batch) == len(candidates) and batch == vectors.words
        queries = candidates if is_whole_vocabulary else lookups.get_vectors(vectors, batch)
        neighbor_rows, neighbor_cosines = search.find_nearest_neighbors(queries, candidates, topn + 1)
        for word, rows, cosines in zip(batch, candidate_rows[neighbor_rows], neighbor_cosines, strict=True):
            query_row = lookups.find_row_index(vectors, word)
            neighbors = zip(rows.tolist(), cosines.tolist(), strict=True)
            yield [(vectors.words[row], cosine) for row, cosine in neighbors if row != query_row][:topn]


def predict_output_words(
    vectors: VectorData, context: Word | Iterable[Word], topn: int, restrict_vocab: int | None
) -> Ranking:
    """Return the `topn` of the first `restrict_vocab` words by the softmax of W_out . mean W_in of `context`."""
    words = [token for word in normalize_terms(context) for token in lookups.tokenize_term(vectors, word)]
    has_known_word = bool(lookups.lookup_vectors(vectors, words)[1].any())
    hidden = compute_mean_vector(vectors, words, pre_normalize=False, ignore_missing=has_known_word)
    probabilities = search.compute_softmax(_compute_output_scores(vectors, hidden))
    candidate_count = validate_positive_int(restrict_vocab, "restrict_vocab")
    return _build_ranking(vectors, probabilities[:candidate_count], topn, set())


def compute_context_probabilities(vectors: VectorData, word: Word) -> np.ndarray:
    """Return P(context | `word`) for every context word, in row order."""
    check_word(word, "word", "predict_output_word takes a list of words.")
    scores, model = (
        _compute_output_scores(vectors, lookups.get_vectors(vectors, word)),
        vectors.manifest.get("model", {}),
    )
    has_negatives = model.get("objective") in ("sgns", "sgns+hierarchical")
    if has_negatives and vectors.counts is not None and "noise_exponent" in model:
        # Negative sampling learns the ratio of this probability to the noise distribution.
        scores = scores + model["noise_exponent"] * np.log(np.maximum(vectors.counts, 1e-30))
    return search.compute_softmax(scores)


def _compute_output_scores(vectors: VectorData, hidden: np.ndarray) -> np.ndarray:
    """Return each word's logit as the target of the input vector `hidden`."""
    output_scores = matrices.require_w_out(vectors) @ hidden
    if not matrices.has_tree_only(vectors):
        return output_scores
    from hogwild_w2v.sgns.tree import TreePaths

    return TreePaths.from_tree(np.asarray(vectors.tree)).compute_log_probabilities(output_scores)[: len(vectors)]


def _parse_weighted_terms(terms: Terms, sign: float) -> list[tuple[Any, float]]:
    """Return (term, weight) pairs. As in gensim, the weight of an explicit pair is not multiplied by `sign`."""
    if isinstance(terms, Mapping):
        return [(term, sign * check_weight(weight, term)) for term, weight in terms.items()]
    pairs = (
        term if isinstance(term, tuple | list) and len(term) == 2 else (term, sign) for term in normalize_terms(terms)
    )
    return [(term, check_weight(weight, term)) for term, weight in pairs]


def _score_candidates(
    vectors: VectorData, positive: Terms, negative: Terms, restrict_vocab: int | None, cosmul: bool = False
) -> tuple[np.ndarray, set[int | None]]:
    """Return every candidate's score, and the row indices of the query's words."""
    weighted_tokens = [
        (token, weight / len(tokens))
        for term, weight in (*_parse_weighted_terms(positive, 1.0), *_parse_weighted_terms(negative, -1.0))
        for tokens in [lookups.tokenize_term(vectors, term)]
        for token in tokens
    ]
    if not weighted_tokens:
        raise InputError("Give at least one word or vector.")
    terms, weights = zip(*weighted_tokens, strict=True)

    def compute_candidate_cosines(unit_vector: np.ndarray) -> np.ndarray:
        candidates, inverse_norms = matrices.get_candidates(vectors, restrict_vocab)
        cosines = candidates @ unit_vector
        cosines *= inverse_norms
        return cosines

    if cosmul:  # Levy and Goldberg 2014, equation 4
        numerator, denominator = np.float32(1), np.float32(1)
        for vector, weight in zip(lookups.lookup_term_vectors(vectors, terms)[0], weights, strict=True):
            factor = (1 + compute_candidate_cosines(vector)) / 2
            numerator, denominator = (
                (numerator * factor, denominator) if weight > 0 else (numerator, denominator * factor)
            )
        scores = np.asarray(numerator / (denominator + np.float32(1e-6)))
    else:
        query = compute_mean_vector(vectors, terms, weights, post_normalize=True, ignore_missing=False)
        scores = compute_candidate_cosines(query)
    return scores, {lookups.find_row_index(vectors, term) for term in terms if isinstance(term, WORD_TYPES)}


def _build_ranking(
    vectors: VectorData, scores: np.ndarray, topn: int, excluded_rows: set[int | None], first_row: int = 0
) -> Ranking:
    if not isinstance(topn, int | np.integer):
        raise InputError(f"topn is a whole number, not {topn!r}. To rank every word, use topn=len(vectors).")
    if topn <= 0:
        return []
    rows = (first_row + search.select_top_k(scores[first_row:], topn + len(excluded_rows))).tolist()
    return [(vectors.words[row], float(scores[row])) for row in rows if row not in excluded_rows][:topn]
