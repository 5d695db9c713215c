"""Partitioning a corpus among machines, without Ray."""

import gzip
from contextlib import ExitStack

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from hogwild_w2v.cluster import partition_reader
from hogwild_w2v.cluster.partitioning import GlobalCorpusIndex, PartitionSummary
from hogwild_w2v.config.schema import make_config
from hogwild_w2v.corpus import corpus_cache
from hogwild_w2v.corpus.corpus_store import write_corpus
from hogwild_w2v.errors import EmptyCorpusError
from hogwild_w2v.progress import ignore_progress
from hogwild_w2v.readers import text_sources
from hogwild_w2v.readers.corpus_loader import open_corpus
from hogwild_w2v.sgns.shards import Sharding


def get_shard_tokens(corpus, sharding, shard):
    bounds = zip(*sharding.compute_segment_bounds(shard, corpus.stream.line_starts), strict=True)
    token_ids = corpus.stream.token_ids
    return [corpus.words[number] for start, stop in bounds for number in token_ids[start:stop].tolist()]


def check_partitions(machines, **settings):
    """Assert that the partitions equal the single-machine corpus, shard by shard. Return their token counts."""
    config = make_config(cache=False, **settings)
    with ExitStack() as stack:
        single = stack.enter_context(open_corpus(config, None, ignore_progress))
        corpora, summaries = [], []
        for index, tasks in enumerate(
            partition_reader.assign_read_tasks(text_sources.find_sources(config, ignore_progress), config, machines)
        ):
            reader = partition_reader.PartitionReader(tasks, config, index, machines, ignore_progress)
            corpora.append(write_corpus(stack.enter_context(corpus_cache.open_scratch_directory()), reader, None, {}))
            summaries.append(PartitionSummary.from_corpus(corpora[-1], reader))
        global_index = GlobalCorpusIndex(summaries)
        assert (global_index.words, global_index.counts.tolist()) == (single.words, single.counts.tolist())
        assert (global_index.token_count, global_index.line_count, global_index.max_line_length) == (
            single.token_count,
            single.line_count,
            single.max_line_length,
        )
        sharding = Sharding(single.token_count, 8, -(-single.token_count // 24), 8, seed=1)
        shardings = [global_index.create_partition_sharding(index, sharding) for index in range(machines)]
        for shard in range(sharding.shards_per_epoch + 1):
            shard_tokens = [
                token
                for per_machine in zip(corpora, shardings, strict=True)
                for token in get_shard_tokens(*per_machine, shard)
            ]
            assert sorted(shard_tokens) == sorted(get_shard_tokens(single, sharding, shard))
        return [corpus.token_count for corpus in corpora]


@settings(max_examples=25)
@given(
    files=st.lists(
        st.tuples(
            st.lists(st.integers(0, 120), min_size=1, max_size=6), st.sampled_from(["\n", "\r\n"]), st.booleans()
        ),
        min_size=1,
        max_size=4,
    ),
    machines=st.integers(2, 4),
    seed=st.integers(0, 99),
)
def test_partitions_combine_to_the_single_machine_corpus(tmp_path_factory, files, machines, seed):
    directory, random = tmp_path_factory.mktemp("files"), np.random.default_rng(seed)
    for number, (lengths, line_end, is_compressed) in enumerate(files):
        text = line_end.join(" ".join(f"é{word}" for word in random.zipf(1.3, size) % 999) for size in [9, *lengths])
        (directory / f"{number}.txt").write_bytes(gzip.compress(text.encode()) if is_compressed else text.encode())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(partition_reader, "CHUNK_BYTES_RANGE", (30, 30))
        patch.setattr(partition_reader, "MAX_UNSPLIT_LINE_BYTES", 70)
        patch.setattr(text_sources, "BLOCK_BYTES", 100)
        try:
            check_partitions(machines, corpus=directory)
        except EmptyCorpusError:
            assume(False)


@pytest.mark.parametrize(
    "name, line, settings",
    [
        ("prose.txt", '<doc id="{0}">\nThe King, of {1}.\n</doc>\n', {"split": "prose"}),
        ("wide.txt", "a{0} b{1}\n", {"encoding": "latin-1", "tokens": 5001}),
        ("baskets.txt", '"a\n{0}",b {1},c\n', {"split": "comma"}),
        ("graph.edges", "{0} {1}\n", {"graph": True, "walks": 1, "walk_length": 5}),
        ("orders.csv", "{1},{0}\n", {"item": "item", "group": "order", "tokens": 9000}),
    ],
)
def test_each_input_format_is_partitioned_evenly(tmp_path, name, line, settings):
    lines = [line.format(number, number * 7 % 601) for number in range(3000)]
    (tmp_path / name).write_text("order,item\n" * ("item" in settings) + "".join(lines))
    sizes = check_partitions(3, corpus=tmp_path / name, **settings)
    assert max(sizes) < 1.25 * min(sizes)
