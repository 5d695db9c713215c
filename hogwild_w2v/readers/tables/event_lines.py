"""Conversion of groups of items to training lines."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator

import numpy as np

from hogwild_w2v.config.limits import MAX_DISTINCT_TOKENS, MAX_HISTORY_LENGTH
from hogwild_w2v.config.schema import Config
from hogwild_w2v.errors import InputError
from hogwild_w2v.readers.tables.events import GroupBatch

log = logging.getLogger(__name__)

MAX_SHUFFLES = 16
TARGET_SHUFFLED_TOKENS = 8_000_000  # At this size, one shuffle yields enough pairs.
MIN_GROUP_SIZE_LIMIT = 500  # Groups up to this size are never truncated.
GROUP_SIZE_LIMIT_FACTOR = 10  # times the 90th percentile of the group sizes
_ITEM_BITS, _RANDOM_BITS = MAX_DISTINCT_TOKENS.bit_length(), 17  # The rest of 63 bits hold the group index.


def generate_training_lines(
    read_batches: Callable[[int], Iterator[GroupBatch]], item_count: int, config: Config
) -> Iterator[GroupBatch]:
    """Convert each history to one line, and each set to several lines in different random orders.

    A short window over shuffled lines samples all pairs of a set, and gives each item about the same weight regardless
    of the set's size.

    Args:
        read_batches: A function like `EventTable.iter_batches`. It is called twice.
        item_count: The number of distinct items.
        config: The column settings and `min_count`.

    Yields:
        Batches in which each group is a line.

    Raises:
        InputError: No group has two items.
    """

    def iter_multi_item_groups(max_events: int) -> Iterator[GroupBatch]:
        return (batch.filter_groups(batch.sizes > 1) for batch in read_batches(max_events))

    counts, size_counts = np.zeros(item_count, np.int64), Counter[int]()
    for batch in iter_multi_item_groups(MAX_HISTORY_LENGTH):
        np.add.at(counts, batch.items, 1)
        size_counts.update(
            dict(zip(*(array.tolist() for array in np.unique(batch.sizes, return_counts=True)), strict=True))
        )
    if not size_counts:
        raise InputError(
            f"No group of {config.group!r} holds two items of {config.item!r}, so there is nothing to learn. "
            "--group is the column that several rows share, such as an order or a user."
        )
    size_limit = _compute_group_size_limit(size_counts, config)
    if config.order is not None:
        log.info(f"{size_counts.total():,} histories of two events or more, with {counts.sum():,} events in all.")
        yield from iter_multi_item_groups(size_limit)
        return
    shuffle_count = int(np.clip(TARGET_SHUFFLED_TOKENS // counts.sum(), 1, MAX_SHUFFLES))
    log.info(
        f"{size_counts.total():,} sets of two items or more, with {counts.sum():,} in all. Shuffles: {shuffle_count}."
    )
    # The seed is fixed, so the cached corpus is valid for every `config.seed`.
    bit_generator, meets_min_count = np.random.SFC64(0), counts >= (config.min_count or 0)
    for batch in iter_multi_item_groups(size_limit):
        batch = _truncate_groups(_shuffle_groups(batch, bit_generator), size_limit)
        yield batch
        frequent_items = _filter_items(
            batch, meets_min_count[batch.items]
        )  # Repeats must not lift an item to min_count.
        yield from (_shuffle_groups(frequent_items, bit_generator) for _ in range(shuffle_count - 1))


def _compute_group_size_limit(size_counts: Counter[int], config: Config) -> int:
    """Return the maximum items per group, which keeps outliers such as bots or wholesalers from dominating."""
    sorted_sizes = sorted(size_counts)
    percentile_90 = sorted_sizes[
        np.searchsorted(np.cumsum([size_counts[size] for size in sorted_sizes]), 0.9 * size_counts.total())
    ]
    size_limit = min(max(MIN_GROUP_SIZE_LIMIT, GROUP_SIZE_LIMIT_FACTOR * percentile_90), MAX_HISTORY_LENGTH)
    if oversized_count := sum(
        count for size, count in size_counts.items() if size > size_limit or size == MAX_HISTORY_LENGTH
    ):
        retained_description = (
            f"{size_limit:,} random items" if config.order is None else f"latest {size_limit:,} events"
        )
        log.info(f"Groups far larger than the rest: {oversized_count:,}. Each gives only its {retained_description}.")
    return size_limit


def _shuffle_groups(groups: GroupBatch, bit_generator: np.random.BitGenerator) -> GroupBatch:
    """Shuffle each group with one sort of packed integers, which is much faster than an argsort."""
    keys = (np.arange(len(groups.sizes), dtype=np.int64) << _RANDOM_BITS).repeat(groups.sizes)
    keys |= bit_generator.random_raw(len(keys)).view(np.int64) & (2**_RANDOM_BITS - 1)
    keys <<= _ITEM_BITS
    keys |= groups.items
    keys.sort()
    return GroupBatch((keys & (2**_ITEM_BITS - 1)).astype(np.int32), groups.sizes)


def _truncate_groups(groups: GroupBatch, max_size: int) -> GroupBatch:
    if groups.sizes.max(initial=0) <= max_size:
        return groups
    starts = groups.sizes.cumsum() - groups.sizes
    return _filter_items(groups, np.arange(len(groups.items)) - starts.repeat(groups.sizes) < max_size)


def _filter_items(groups: GroupBatch, mask: np.ndarray) -> GroupBatch:
    """Return `groups` with only the items where `mask` is true."""
    return GroupBatch(groups.items[mask], np.diff(mask.cumsum()[groups.sizes.cumsum() - 1], prepend=0))
