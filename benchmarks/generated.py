"""Synthetic inputs in every supported format, each generated on first use."""

import gzip
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

import hogwild_w2v

LINE_TOKENS = 20
LINES_PER_FILE = 25
SMALL_VOCABULARY_SIZE = 50
QUERY_COUNT = 1000


class _TrainingInterrupted(Exception):
    pass


def _interrupt_training(progress: hogwild_w2v.Progress) -> None:
    if progress.phase == "training":
        raise _TrainingInterrupted


def _write_lines(name: str, lines: Any) -> None:
    Path(name).write_text("\n".join(lines) + "\n", "utf-8")


@dataclass(eq=False)
class Inputs:
    """Cyrillic words of 3 to 12 letters with Zipf frequencies. Files are written to the working directory."""

    tokens: int

    def _sample_zipf(self, id_count: int, *shape: int) -> np.ndarray:
        return (id_count ** np.random.default_rng(id_count).random(shape)).astype(np.int64) - 1

    @cached_property
    def vocabulary(self) -> np.ndarray:
        codes = np.random.default_rng(0).integers(ord("а"), ord("я"), (self.tokens // 20, 12), np.uint32)
        return np.array([word[: 3 + index % 10] for index, word in enumerate(codes.view("U12")[:, 0].tolist())], object)

    @cached_property
    def array(self) -> np.ndarray:
        ids = self._sample_zipf(len(self.vocabulary), self.tokens // LINE_TOKENS, LINE_TOKENS)
        ids[:, 1] = ids[:, 0] ^ 1  # so that there are phrases to find
        return ids

    @cached_property
    def id_lists(self) -> list[list[int]]:
        return self.array.tolist()

    @cached_property
    def token_lists(self) -> list[list[str]]:
        return self.vocabulary[self.array].tolist()

    @cached_property
    def lines(self) -> list[str]:
        return list(map(" ".join, self.token_lists))

    @cached_property
    def one_line(self) -> list[str]:
        return [" ".join(self.lines)]

    @cached_property
    def long_texts(self) -> list[str]:
        return [" ".join(self.lines[first::20]) for first in range(20)]

    @cached_property
    def events(self) -> Any:
        """A row for every ten tokens, in no order, with ten rows a user."""
        import pandas as pd

        rows, random = self.tokens // 10, np.random.default_rng(0)
        items = self.vocabulary[self._sample_zipf(max(rows // 100, 20), rows)]
        return pd.DataFrame({"item": items, "user": random.integers(rows // 10, size=rows), "time": range(rows)})

    @cached_property
    def edges(self) -> np.ndarray:
        """Twenty edges per node, mostly to hubs."""
        nodes = max(self.tokens // 800, 20)
        return np.column_stack([np.arange(20 * nodes) % nodes, self._sample_zipf(nodes, 20 * nodes)])

    @cached_property
    def network(self) -> Any:
        import networkx

        return networkx.Graph(self.edges.tolist())

    @cached_property
    def adjacency(self) -> Any:
        from scipy.sparse import coo_array

        return coo_array((np.ones(len(self.edges)), tuple(self.edges.T)), (self.edges.max() + 1,) * 2)

    @cached_property
    def questions(self) -> np.ndarray:
        return self.vocabulary[np.random.default_rng(0).integers(min(len(self.vocabulary), 30_000), size=(2000, 4))]

    @cached_property
    def v(self) -> hogwild_w2v.Embeddings:
        """Vectors that one query has warmed up."""
        (vectors := self._load_run("run")).most_similar(self.a)
        return vectors

    @cached_property
    def kv(self) -> hogwild_w2v.KeyedVectors:
        return hogwild_w2v.KeyedVectors.load(self.ensure_file("run"))

    @cached_property
    def model(self) -> hogwild_w2v.Word2Vec:
        return hogwild_w2v.Word2Vec(self.token_lists, epochs=1)

    @cached_property
    def many(self) -> list[str]:
        return self.v.words[:: max(1, len(self.v) // QUERY_COUNT)][:QUERY_COUNT]

    @cached_property
    def histories(self) -> list[list[str]]:
        return np.resize(self.events["item"].to_numpy(), (QUERY_COUNT, 10)).tolist()

    a = property(lambda self: self.vocabulary[0])
    b = property(lambda self: self.vocabulary[1])
    c = property(lambda self: self.vocabulary[2])
    fresh = property(lambda self: self._load_run("run"))
    shop_vectors = cached_property(lambda self: self._load_run("shop"))
    node_vectors = cached_property(lambda self: self._load_run("nodes"))
    subword_vectors = cached_property(lambda self: self._load_run("subword-run"))

    def _load_run(self, run: str) -> hogwild_w2v.Embeddings:
        return hogwild_w2v.load(self.ensure_file(run))

    def ensure_file(self, name: str) -> str:
        """Generate the file `name` if it is a known input that does not exist yet. Return `name`."""
        if name in (generators := self._get_generators()) and not Path(name).exists():
            generators[name](name)
        return name

    def _get_generators(self) -> dict[str, Callable[[str], object]]:
        def make_line_writer(get_lines: Callable[[], Any]) -> Callable[[str], None]:
            return lambda name: _write_lines(name, get_lines())

        def make_run_writer(corpus: str, **settings: Any) -> Callable[[str], object]:
            return lambda name: hogwild_w2v.train(self.ensure_file(corpus), out=name, epochs=1, cache=False, **settings)

        return {
            "text.txt": make_line_writer(lambda: self.lines),
            "text.gz": lambda name: Path(name).write_bytes(
                gzip.compress(Path(self.ensure_file("text.txt")).read_bytes(), 1)
            ),
            "prose.txt": make_line_writer(lambda: (f"{line.capitalize()}." for line in self.lines)),
            "baskets.csv": make_line_writer(lambda: map(",".join, self.token_lists)),
            "texts.csv": make_line_writer(lambda: ["text", *self.lines]),
            "few.txt": make_line_writer(
                lambda: map(" ".join, self.vocabulary[self.array % SMALL_VOCABULARY_SIZE].tolist())
            ),
            "documents": self._write_documents,
            "events.csv": lambda name: self.events.to_csv(name, index=False),
            "edges.txt": lambda name: np.savetxt(name, self.edges, "%d"),
            "labels.txt": make_line_writer(lambda: (f"{node} label{node % 7}" for node in range(self.edges.max() + 1))),
            "names.csv": make_line_writer(lambda: ["id,name", *(f"{word},{word.upper()}" for word in self.vocabulary)]),
            "analogies.txt": make_line_writer(lambda: map(" ".join, self.questions)),
            "pairs.txt": make_line_writer(lambda: (f"{a} {b} {len(c)}" for a, b, c, _ in self.questions)),
            "run": make_run_writer("text.txt", min_count=1),
            "phrase-run": make_run_writer("text.txt", phrases=1, phrase_threshold=1),
            "subword-run": make_run_writer("text.txt", subwords="3-6", buckets=len(self.vocabulary)),
            "shop": make_run_writer("events.csv", item="item", group="user", order="time"),
            "nodes": make_run_writer("edges.txt", graph=True, walks=2),
            "stopped": self._write_interrupted_run,
            "vectors.bin": lambda name: self.v.export(name),
            "vectors.txt": lambda name: self.v.export(name),
            "fasttext.bin": lambda name: self.subword_vectors.export(name, "fasttext"),
        }

    def _write_documents(self, name: str) -> None:
        Path(name).mkdir()
        for start in range(0, len(self.lines), LINES_PER_FILE):
            _write_lines(f"{name}/{start}.txt", self.lines[start : start + LINES_PER_FILE])

    def _write_interrupted_run(self, name: str) -> None:
        with suppress(_TrainingInterrupted):
            hogwild_w2v.train(self.ensure_file("text.txt"), out=name, epochs=1, progress=_interrupt_training)
