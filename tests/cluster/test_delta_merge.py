"""Merging the machines' deltas, without Ray."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hogwild_w2v.cluster.delta_merge import ModelReplica


def simulate_round(start, deltas):
    """Return each replica's weights after one round, and the number of merged rows."""
    replicas = [ModelReplica(start.copy(), start.shape[1], len(deltas), 1) for _ in deltas]
    for replica, delta in zip(replicas, deltas, strict=True):
        replica.weights += delta
    sent = [[replica.compute_deltas(owner) for replica in replicas] for owner in range(len(replicas))]
    by_owner = [replica.merge_deltas(per_machine) for replica, per_machine in zip(replicas, sent, strict=True)]
    for replica in replicas:
        replica.apply_deltas(by_owner)
    return [replica.weights for replica in replicas], sum(
        len(block.rows) for per_machine in by_owner for block in per_machine
    )


@settings(max_examples=10)
@given(machines=st.integers(2, 5), rows=st.integers(1, 100), seed=st.integers(0, 99))
def test_round_adds_the_damped_sum_to_every_replica(machines, rows, seed):
    random, dim = np.random.default_rng(seed), 4096  # so that there are several blocks
    start = random.random((rows, dim), np.float32)
    common_delta = random.standard_normal((rows, dim), np.float32) * random.integers(3, size=(rows, 1))
    touched = random.random((machines, rows, 1)) < 0.4
    deltas = ((common_delta + random.standard_normal((machines, rows, dim), np.float32)) * touched).astype(np.float32)
    sums = deltas.sum(axis=0)
    factors = np.minimum(1, (deltas**2).sum(axis=(0, 2)) / np.maximum((sums**2).sum(axis=1), 1e-9))
    (first, *others), merged_row_count = simulate_round(start, deltas)
    assert all(np.array_equal(first, other) for other in others)
    assert np.abs(first - start - sums * factors[:, None]).max() <= 0.01 * np.abs(deltas).max() * machines
    assert merged_row_count == touched.any(axis=0).sum()


@pytest.mark.filterwarnings("ignore:invalid value")
def test_nan_rows_propagate_through_the_merge():
    deltas = np.zeros((2, 3, 16), np.float32)
    deltas[1, 2, 5] = np.nan
    assert np.isnan(simulate_round(np.ones((3, 16), np.float32), deltas)[0][0][2]).any()
