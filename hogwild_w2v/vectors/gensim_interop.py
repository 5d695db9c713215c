"""Evaluation results in gensim's return formats, and conversion to gensim's own class."""

import codecs
import os
from itertools import compress
from typing import Any

import numpy as np

from hogwild_w2v.errors import HogwildError, InputError, UnsupportedFeatureError, require_extra
from hogwild_w2v.vectors.evaluation import evaluate_entries
from hogwild_w2v.vectors.evaluation_sets import AnalogySet, WordPairSet, load_evaluation_set
from hogwild_w2v.vectors.matrices import get_candidates
from hogwild_w2v.vectors.vector_data import VectorData


def build_analogy_report(
    vectors: VectorData, source: str | os.PathLike[str], restrict_vocab: int, fold_case: bool, count_unknown: bool
) -> tuple[float, list[dict[str, Any]]]:
    """Return the result of `Embeddings.evaluate_word_analogies`, which describes the parameters."""
    candidates, _ = get_candidates(vectors, restrict_vocab)
    if not isinstance(analogies := load_evaluation_set(source), AnalogySet):
        raise InputError(f"{source} holds word pairs, not analogies. Use evaluate_word_pairs.")
    is_correct, covered, _ = evaluate_entries(vectors.words[: len(candidates)], candidates, analogies, fold_case)
    is_incorrect = ~is_correct & (covered | bool(count_unknown))
    all_questions = [
        tuple(map(str.upper, question)) if fold_case else question
        for questions in analogies.sections.values()
        for question in questions
    ]

    def build_section(name: str, span: slice) -> dict[str, Any]:
        correct, incorrect = (list(compress(all_questions[span], mask[span])) for mask in (is_correct, is_incorrect))
        return {"section": name, "correct": correct, "incorrect": incorrect}

    sections, stop = [], 0
    for name, questions in analogies.sections.items():
        start, stop = stop, stop + len(questions)
        sections.append(build_section(name, slice(start, stop)))
    accuracy = float(is_correct.sum() / max((is_correct | is_incorrect).sum(), 1))
    return accuracy, [*sections, build_section("Total accuracy", slice(None))]


def validate_word_pair_format(delimiter: str, encoding: str) -> None:
    """Raise `UnsupportedFeatureError` for a `delimiter` or `encoding` that the word pair parser cannot read."""
    if delimiter not in tuple("\t;,| ") or codecs.lookup(encoding).name not in ("utf-8", "utf-8-sig", "ascii"):
        raise UnsupportedFeatureError(
            f"delimiter={delimiter!r} with encoding={encoding!r} is not supported. "
            "Word pairs are read as UTF-8, delimited by tabs, spaces, commas, semicolons or bars."
        )


def build_word_pair_report(
    vectors: VectorData, source: str | os.PathLike[str], restrict_vocab: int, fold_case: bool, count_unknown: bool
) -> tuple[Any, Any, float]:
    """Return the result of `Embeddings.evaluate_word_pairs`, which describes the parameters."""
    candidates, _ = get_candidates(vectors, restrict_vocab)
    require_extra("gensim", "evaluate_word_pairs, unlike evaluate,", "scipy")
    from scipy import stats

    if not isinstance(pairs := load_evaluation_set(source), WordPairSet):
        raise InputError(f"{source} holds analogies, not word pairs. Use evaluate_word_analogies.")
    cosines, covered, _ = evaluate_entries(vectors.words[: len(candidates)], candidates, pairs, fold_case)
    if (is_scored := covered | bool(count_unknown)).sum() < 2:
        raise InputError(f"A correlation needs two pairs, and the vocabulary covers {covered.sum()} of {source}.")
    columns = np.array([rating for _, _, rating in pairs.pairs])[is_scored], cosines[is_scored]
    return stats.pearsonr(*columns), stats.spearmanr(*columns), float(100 * (~covered).mean())


def convert_to_gensim(vectors: VectorData) -> Any:
    """Return a copy of `vectors` as gensim's `KeyedVectors`. Raise `HogwildError` if gensim cannot be imported."""
    try:
        from gensim.models import KeyedVectors
    except ImportError as error:
        raise HogwildError(
            "to_gensim needs an importable gensim. Call hogwild_w2v.gensim.register_as_gensim() first, "
            "or use KeyedVectors.from_embeddings."
        ) from error

    vectors.verify()
    converted = KeyedVectors(vectors.dim)
    converted.add_vectors(vectors.words, vectors.w_in)
    if vectors.counts is not None:
        for word, count in zip(vectors.words, vectors.counts.tolist(), strict=True):
            converted.set_vecattr(word, "count", count)
    return converted
