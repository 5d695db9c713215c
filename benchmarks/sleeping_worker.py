"""A worker that sleeps for the duration of each shard batch, so that only the coordinator uses CPU."""

import os
import time
from multiprocessing.connection import Connection
from unittest.mock import patch

from hogwild_w2v.hogwild import worker

SPEED_VARIABLE = "SLEEPING_WORDS_PER_SECOND"


def _simulate_training(self: worker.Worker, shards: range) -> worker.ShardBatchReport:
    sharding = self.worker_config.sharding
    tokens = len(shards) * sharding.tokens // sharding.shards_per_epoch
    seconds = tokens / float(os.environ[SPEED_VARIABLE])
    time.sleep(seconds)
    self.token_counters[self.index] += tokens
    return worker.ShardBatchReport(tokens, tokens, 2.0, 1.0, seconds)


def serve(pipe: Connection) -> None:
    with patch.object(worker.Worker, "train", _simulate_training):
        worker.serve(pipe)
