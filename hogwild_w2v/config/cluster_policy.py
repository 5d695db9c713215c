"""Settings derived from the machine count. Both the training setup and the cluster backend need them."""

import math


def compute_min_sync_rounds(machine_count: int) -> int:
    """Return how often, at least, a run on `machine_count` machines merges their deltas."""
    return 0 if machine_count == 1 else round(14 * math.log2(machine_count))


def compute_rate_multiplier(machine_count: int) -> float:
    """Return the learning rate multiplier that compensates for damping the deltas of `machine_count` machines."""
    return 1 if machine_count == 1 else min(0.5 + math.log2(machine_count), 3)
