"""Scoring vectors on analogies and word pairs, as gensim does. Entries with a word that has no vector are skipped."""

import unicodedata
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from hogwild_w2v.vectors import lookups, matrices, search
from hogwild_w2v.vectors.evaluation_sets import AnalogySet, EvaluationSet, WordPairSet
from hogwild_w2v.vectors.vector_data import VectorData

type VectorLookup = Callable[
    [list[str]], tuple[np.ndarray, np.ndarray]
]  # maps words to their rows and a has-vector mask

_SCORES_PER_BATCH = 1 << 20


class EntryResults(NamedTuple):
    """Arrays with one value for each entry of an evaluation set."""

    values: np.ndarray  # a pair's cosine, or whether an analogy's answer was correct; 0 if not covered
    covered: np.ndarray
    in_vocabulary: np.ndarray


def evaluate_vectors(
    vectors: VectorData, entries: EvaluationSet, restrict_vocab: int, case_insensitive: bool
) -> dict[str, Any]:
    """Score the first `restrict_vocab` rows of `vectors` on `entries`, optionally `case_insensitive`.

    Returns:
        The result of `Embeddings.evaluate`. With subwords it also has `in_vocabulary`, and `with_subwords`, which
        covers out-of-vocabulary words too.
    """
    matrix, _ = matrices.get_candidates(vectors, restrict_vocab)
    words, lookup_oov = (
        vectors.words[: len(matrix)],
        partial(lookups.lookup_vectors, vectors) if vectors.subwords else None,
    )
    values, covered, in_vocabulary = evaluate_entries(words, matrix, entries, case_insensitive, lookup_oov)
    if isinstance(entries, WordPairSet):
        vocabulary_scores, subword_scores = (_score_pairs(entries, values, mask) for mask in (in_vocabulary, covered))
        result: dict[str, Any] = {"kind": "pairs", **subword_scores}
    else:
        vocabulary_scores, subword_scores = (
            _score_analogies(entries, values, mask) for mask in (in_vocabulary, covered)
        )
        result = {"kind": "analogies", **vocabulary_scores}  # the convention in published results
    return {
        "name": entries.name,
        **result,
        "coverage": result["covered"] / result["total"],
        "candidates": len(words),
        **({"in_vocabulary": vocabulary_scores, "with_subwords": subword_scores} if lookup_oov else {}),
        "restrict_vocab": restrict_vocab,
    }


def evaluate_entries(
    words: list[Any],
    matrix: np.ndarray,
    entries: EvaluationSet,
    case_insensitive: bool,
    lookup_oov: VectorLookup | None = None,
) -> EntryResults:
    """Return the result of each entry of an evaluation set.

    Args:
        words: The candidate words.
        matrix: Their vectors.
        entries: The analogies or word pairs.
        case_insensitive: Represent a word by its most frequent case variant, and accept any variant as an answer.
        lookup_oov: Provides the vectors of words outside `words`.
    """
    fold_case: Callable[[str], str] = _lowercase_word if case_insensitive else str
    folded_words = [fold_case(str(word)) for word in words]
    row_indices = dict(zip(reversed(folded_words), reversed(range(len(words))), strict=True))
    if isinstance(entries, WordPairSet):
        entry_words = [[fold_case(word) for word in pair[:2]] for pair in entries.pairs]
    else:
        entry_words = [
            list(map(fold_case, question)) for questions in entries.sections.values() for question in questions
        ]
    oov_words = sorted({word for entry in entry_words for word in entry} - row_indices.keys()) if lookup_oov else []
    oov_vectors, has_vector = lookup_oov(oov_words) if lookup_oov else (matrix[:0], np.zeros(0, bool))
    row_indices |= {oov_words[index]: len(words) + index for index in np.flatnonzero(has_vector).tolist()}
    rows = np.array([[row_indices.get(word, -1) for word in entry] for entry in entry_words])
    covered = rows.min(axis=1) >= 0
    in_vocabulary = covered & (rows.max(axis=1) < len(words))

    def get_unit_rows(indices: np.ndarray) -> np.ndarray:
        vectors, is_oov = matrix[np.minimum(indices, len(words) - 1)], indices >= len(words)
        vectors[is_oov] = oov_vectors[indices[is_oov] - len(words)]
        return search.normalize_rows(vectors)

    if isinstance(entries, WordPairSet):
        cosines = np.zeros(len(rows), np.float32)
        cosines[covered] = (get_unit_rows(rows[covered, 0]) * get_unit_rows(rows[covered, 1])).sum(axis=1)
        return EntryResults(cosines, covered, in_vocabulary)
    covered &= rows[:, 3] < len(words)  # Only a candidate can be found as the answer.
    is_correct = np.zeros(len(rows), bool)
    is_correct[covered] = _check_analogy_answers(
        matrix, get_unit_rows, rows[covered], np.array([row_indices[word] for word in folded_words])
    )
    return EntryResults(is_correct, covered, in_vocabulary)


def _lowercase_word(word: str) -> str:
    """`upper` and `casefold` would merge different words, such as Masse and Maße."""
    return unicodedata.normalize("NFC", word).replace("İ", "i").lower()


def _score_analogies(analogies: AnalogySet, is_correct: np.ndarray, covered: np.ndarray) -> dict[str, Any]:
    sections = np.array([name for name, questions in analogies.sections.items() for _ in questions], object)
    counters = {
        "correct": Counter(sections[covered & is_correct]),
        "covered": Counter(sections[covered]),
        "total": Counter(sections),
    }

    def summarize_sections(names: list[str]) -> dict[str, Any]:
        sums = {key: sum(counts[name] for name in names) for key, counts in counters.items()}
        return {"accuracy": sums["correct"] / sums["covered"] if sums["covered"] else None, **sums}

    names = list(analogies.sections)
    return {
        **summarize_sections(names),
        "semantic": summarize_sections([name for name in names if not name.lower().startswith("gram")]),
        "syntactic": summarize_sections([name for name in names if name.lower().startswith("gram")]),
        "sections": {name: summarize_sections([name]) for name in names},
    }


def _check_analogy_answers(
    matrix: np.ndarray,
    get_unit_rows: Callable[[np.ndarray], np.ndarray],
    questions: np.ndarray,
    canonical_rows: np.ndarray,
) -> np.ndarray:
    """Return whether each answer is nearer to b - a + c than every word outside its question.

    Most incorrect answers are outscored by a frequent word, so few questions scan the whole vocabulary.
    """
    a, b, c, answers = map(get_unit_rows, questions.T)
    queries = b - a + c
    answer_scores = (queries * answers).sum(axis=1)
    is_variant = canonical_rows != np.arange(len(matrix))
    for row in np.flatnonzero(is_variant & np.isin(canonical_rows, questions[:, 3])):
        matches = np.flatnonzero(questions[:, 3] == canonical_rows[row])
        answer_scores[matches] = np.maximum(
            answer_scores[matches], queries[matches] @ search.normalize_rows(matrix[row])
        )

    is_unbeaten, start = (questions[:, :3] != questions[:, 3:]).all(axis=1), 0
    while start < len(matrix) and (pending := np.flatnonzero(is_unbeaten)).size:
        stop = start + min(max(start, 32), 2048)
        candidates = search.normalize_rows(matrix[start:stop]).T
        for batch in np.array_split(pending, 1 + len(pending) * (stop - start) // _SCORES_PER_BATCH):
            higher_scores = np.flatnonzero(queries[batch] @ candidates >= answer_scores[batch, None])
            question, column = np.divmod(higher_scores, candidates.shape[1])
            is_outside_question = (canonical_rows[start + column, None] != questions[batch[question]]).all(axis=1)
            is_unbeaten[batch[question[is_outside_question]]] = False
        start = stop
    return is_unbeaten


def _score_pairs(pairs: WordPairSet, cosines: np.ndarray, covered: np.ndarray) -> dict[str, Any]:
    ratings, cosines = np.array([pair[2] for pair in pairs.pairs])[covered], cosines[covered]
    return {
        "spearman": _compute_correlation(_compute_ranks(ratings), _compute_ranks(cosines)),
        "pearson": _compute_correlation(ratings, cosines),
        "covered": len(ratings),
        "total": len(covered),
    }


def _compute_ranks(values: np.ndarray) -> np.ndarray:
    """Return the rank of each of `values`. Ties get their mean rank."""
    ordered = np.sort(values)
    return (np.searchsorted(ordered, values, "left") + np.searchsorted(ordered, values, "right")) / 2


def _compute_correlation(a: np.ndarray, b: np.ndarray) -> float | None:
    if len(a) < 2 or (a == a[0]).all() or (b == b[0]).all():
        return None
    return float(np.corrcoef(a / np.abs(a).max(), b)[0, 1])  # scaled, so that no rating's square is out of range


def get_primary_metric(result: dict[str, Any]) -> float | None:
    """Return the accuracy of an analogy `result`, or Spearman's correlation of a word pair `result`."""
    return result["accuracy" if result["kind"] == "analogies" else "spearman"]
