"""Recovering the text of counted candidates, which the counts identify only by their hashes."""

import numpy as np

from hogwild_w2v.corpus.phrases.candidates import CandidateScanner
from hogwild_w2v.corpus.phrases.counting import CandidateCounts


def spell_candidates(
    words: list[str], scanner: CandidateScanner, counts: CandidateCounts, delimiter: str
) -> dict[str, int]:
    """Return the count of every word that is no connector, and of every candidate in `counts`.

    Args:
        words: The word of each token id.
        scanner: The scanner that `counts` was made with.
        counts: The candidates to spell.
        delimiter: Joins the tokens of a candidate.
    """
    word_array = np.array(words, object)
    spelled = dict(
        zip(word_array[scanner.is_word], counts.word_counts[scanner.is_word].astype(int).tolist(), strict=True)
    )
    # One lookup of a key's prefix rejects most keys that are infrequent or already spelled.
    prefix_bits = len(counts.keys).bit_length() + 2
    shift, is_pending = np.uint64(64 - prefix_bits), np.ones(len(counts.keys), bool)
    pending_counts = np.bincount((counts.keys >> shift).view(np.int64), minlength=1 << prefix_bits).astype(np.int8)
    for spans in map(scanner.scan_block, scanner.block_ranges):
        indices = np.flatnonzero(pending_counts.take((spans.keys >> shift).view(np.int64)))
        keys, first_indices = np.unique(spans.keys[indices], return_index=True)
        entries = np.searchsorted(counts.keys[:-1], keys)
        is_new = (counts.keys[entries] == keys) & is_pending[entries]
        indices, entries = indices[first_indices[is_new]], entries[is_new]
        is_pending[entries] = False
        np.subtract.at(pending_counts, (keys[is_new] >> shift).view(np.int64), np.int8(1))
        starts = spans.first_positions[indices]
        sizes = spans.last_positions[indices] - starts + 1
        for size in np.unique(sizes).tolist():
            group = sizes == size
            columns = word_array[spans.token_ids[np.arange(size)[:, None] + starts[group]]].tolist()
            texts = map(delimiter.join, zip(*columns, strict=True))
            spelled.update(zip(texts, counts.counts[entries[group]].tolist(), strict=True))
    return spelled
