"""Training on one machine: shared memory, worker processes, and the dispatch of shards to them."""
