"""Vocabulary selection by gensim's rules, so that a script finds the same words in the same rows."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from hogwild_w2v.compat.keyed_vectors import KeyedVectors
from hogwild_w2v.compat.keywords import Word2VecParameters
from hogwild_w2v.config.schema import Config, parse_subword_lengths
from hogwild_w2v.config.yaml_file import dump_reproducible_yaml
from hogwild_w2v.errors import UnsupportedFeatureError
from hogwild_w2v.sgns.model import Model
from hogwild_w2v.sgns.sampling import compute_keep_probabilities
from hogwild_w2v.sgns.tree import build_huffman_tree
from hogwild_w2v.storage.file_names import CONFIG
from hogwild_w2v.storage.manifest import ModelMetadata, TokenizerMetadata, create_manifest
from hogwild_w2v.storage.run_metadata import RunMetadata
from hogwild_w2v.vectors import Embeddings
from hogwild_w2v.vectors.subwords import Subwords

type TrimRule = Callable[[Any, int, int], int | None]  # (word, count, min_count) -> rule

RULE_DEFAULT, RULE_DISCARD, RULE_KEEP = range(3)


def validate_max_vocab_size(distinct_word_count: int, max_vocab_size: int | None) -> None:
    """Raise `UnsupportedFeatureError` if `distinct_word_count` exceeds `max_vocab_size`, where gensim would prune."""
    if max_vocab_size and distinct_word_count > max_vocab_size:
        raise UnsupportedFeatureError(
            f"max_vocab_size={max_vocab_size} would prune the {distinct_word_count:,} distinct words during counting, "
            "which is not supported. Use max_final_vocab."
        )


def compute_effective_min_count(counts: np.ndarray, min_count: int, max_final_vocab: int | None) -> int:
    """Return `min_count`, raised until at most `max_final_vocab` of `counts` reach it. Ties are dropped together."""
    if max_final_vocab is None or max_final_vocab >= len(counts):
        return min_count
    return max(min_count, int(np.sort(counts)[-max_final_vocab - 1]) + 1)


def select_word_indices(
    words: Sequence[Any], counts: np.ndarray, min_count: int, trim_rule: TrimRule | None, sort_by_count: bool
) -> np.ndarray:
    """Return the indices of the `words` whose `counts` reach `min_count`, unless `trim_rule` decides otherwise.

    With `sort_by_count` they are in descending order of count, and the later of two tied words comes first.
    """
    is_selected = counts >= min_count
    if trim_rule is not None:
        for index, (word, count) in enumerate(zip(words, counts.tolist(), strict=True)):
            if (rule := trim_rule(word, count, min_count)) in (RULE_DISCARD, RULE_KEEP):
                is_selected[index] = rule == RULE_KEEP
    selected_indices = np.flatnonzero(is_selected)
    return (
        selected_indices[np.argsort(counts[selected_indices], kind="stable")[::-1]]
        if sort_by_count
        else selected_indices
    )


def initialize_keyed_vectors(
    wv: KeyedVectors, words: list[Any], counts: np.ndarray, parameters: Word2VecParameters
) -> None:
    """Reset `wv` to an untrained model of `words` and `counts` under `parameters`, in place: a script may hold it."""
    token_count = int(counts.sum())
    config, subsample = parameters.build_config(token_count), parameters.compute_subsample_threshold(token_count)
    untrained = Embeddings(words, _create_initial_vectors(len(words), config), counts=np.array(counts))
    untrained.w_out = np.zeros((config.model_kind.count_output_rows(len(words)), config.dim), np.float32)
    if config.model_kind.is_combined:
        untrained.w_nodes = np.zeros((len(words) - 1, config.dim), np.float32)
    if config.model_kind.has_tree:
        subsampled_counts = counts * compute_keep_probabilities(counts, subsample, config.subsample_rule)
        untrained.tree = build_huffman_tree(np.maximum(subsampled_counts, 1))
    if config.subwords:
        untrained.subwords = Subwords.create_untrained(
            parse_subword_lengths(config.subwords), config.buckets, config.dim
        )
    model_metadata = ModelMetadata(len(words), config.dim, config.architecture, config.objective, config.noise_exponent)
    untrained.run_metadata = RunMetadata(
        create_manifest(tokenizer=TokenizerMetadata(), model=model_metadata), {CONFIG: dump_reproducible_yaml(config)}
    )
    wv.reset_data(untrained)


def update_vocabulary(
    wv: KeyedVectors, words: list[Any], counts: np.ndarray, selected_indices: np.ndarray, config: Config
) -> None:
    """Append the new `words` at `selected_indices` to `wv`, initialized under `config`, and add `counts` to its own."""
    if new_indices := [index for index in selected_indices.tolist() if words[index] not in wv.key_to_index]:
        new_words, vectors = [words[index] for index in new_indices], _create_initial_vectors(len(new_indices), config)
        if wv.subwords:
            vectors += wv.subwords.compose_vectors(new_words)
        wv.append_words(new_words, vectors, np.maximum(counts[new_indices], 1))
    rows = np.array([wv.key_to_index.get(word, -1) for word in words], np.intp)
    wv.expandos["count"][rows[rows >= 0]] += counts[rows >= 0]


def _create_initial_vectors(count: int, config: Config) -> np.ndarray:
    model = Model(np.empty((2 * count, config.dim), np.float32), np.empty(0), config.dim)
    model.initialize_weights(config.seed)
    return model.w_in
