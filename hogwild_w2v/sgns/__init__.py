"""The training update: a deterministic plan for each shard, and the engines that execute it."""
