"""Export of a graph's random walks to a file."""

import json
import os
from collections.abc import Callable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from hogwild_w2v.config.applicability import validate_applicability
from hogwild_w2v.config.requested_settings import ConfigSource, collect_requested_settings
from hogwild_w2v.config.schema import make_config
from hogwild_w2v.corpus.corpus_store import Corpus
from hogwild_w2v.corpus.encoders import BLOCK_TOKENS
from hogwild_w2v.errors import InputError
from hogwild_w2v.progress import ProgressCallback, ignore_progress
from hogwild_w2v.readers.corpus_loader import open_corpus
from hogwild_w2v.readers.registry import InMemoryReader, select_reader
from hogwild_w2v.readers.text_sources import find_sources
from hogwild_w2v.storage.output_paths import prepare_output_file
from hogwild_w2v.vectors.formats.file_writer import open_compressed_output
from hogwild_w2v.vectors.validation import validate_path


def write_walks(
    graph: Any,
    path: str | os.PathLike[str],
    *,
    config: ConfigSource = None,
    progress: ProgressCallback = ignore_progress,
    overwrite: bool = False,
    **settings: Any,
) -> int:
    """Write the walks that `train` would train on, one per line.

    Args:
        graph: Any graph input of `train`. None uses the corpus of `config`.
        path: The output file. Nodes are separated by spaces, unless the suffix is `.jsonl`, which gives
            `{"walk": [...]}` records. A further `.gz`, `.bz2` or `.xz` compresses it.
        config: A `Config` or the path of a YAML file.
        progress: Called with a `Progress` while the graph is read and the walks are generated.
        overwrite: Whether an existing file may be replaced.
        **settings: Fields of `Config`, which override `config`.

    Returns:
        The number of walks.

    Raises:
        InputError: The graph is invalid, `path` exists, or a node's name contains whitespace and `path` is not JSON.
    """
    reader, output_path = select_reader(graph), validate_path(path, "path")
    settings = reader.implied_settings | collect_requested_settings(config, **settings) | {"graph": True}
    walk_config = make_config(**settings | ({} if graph is None else {"corpus": reader.paths}))
    validate_applicability(walk_config, settings)
    sources = [] if isinstance(reader, InMemoryReader) else find_sources(walk_config, progress)
    prepare_output_file(output_path, overwrite, [source.path for source in sources])
    with open_corpus(walk_config, reader, progress) as corpus:
        tokens, format_walk = _select_format(corpus.words, output_path)
        with open_compressed_output(output_path) as file:
            for walks in _iter_walk_batches(corpus, np.array(tokens, object)):
                file.write("\n".join([*map(format_walk, walks), ""]).encode("utf-8", "replace"))
        return corpus.line_count


def _select_format(nodes: list[Any], path: Path) -> tuple[list[str], Callable[[list[str]], str]]:
    """Return the text of each of `nodes` in the format of `path`, and the function that joins them into a line."""
    if ".jsonl" in map(str.lower, path.suffixes[-2:]):
        return [json.dumps(node, ensure_ascii=False) for node in nodes], lambda walk: f'{{"walk":[{",".join(walk)}]}}'
    tokens = list(map(str, nodes))
    if (spaced_token := next((token for token in tokens if token.split() != [token]), None)) is not None:
        raise InputError(
            f"The node {spaced_token!r:.60} contains whitespace, which separates the nodes in {path.name}. "
            "Use --out walks.jsonl."
        )
    return tokens, " ".join


def _iter_walk_batches(corpus: Corpus, tokens: np.ndarray) -> Iterator[list[list[str]]]:
    stream, batch_size = corpus.stream, BLOCK_TOKENS // corpus.max_line_length + 1
    for first_line in range(0, corpus.line_count, batch_size):
        starts = stream.line_starts[first_line : first_line + batch_size + 1]
        nodes = tokens[stream.token_ids[starts[0] : starts[-1]]].tolist()
        yield [nodes[start:stop] for start, stop in pairwise((starts - starts[0]).tolist())]
