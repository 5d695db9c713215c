"""The interface through which this package's functions use an `Embeddings`, without importing that class."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Protocol, runtime_checkable

import numpy as np

from hogwild_w2v.storage.run_metadata import RunMetadata
from hogwild_w2v.text.tokenizer import Tokenizer
from hogwild_w2v.vectors.lazy_rows import LazyMatrix

if TYPE_CHECKING:
    from hogwild_w2v.vectors.subwords import Subwords

MatrixName = Literal["in", "out", "sum"]


@runtime_checkable
class VectorData(Protocol):
    """A vocabulary, in order of descending frequency, with its matrices and metadata."""

    has_exact_keys: ClassVar[bool]  # Keys are not tokenized, and among string keys an integer is a row index.
    composes_any_string: ClassVar[bool]  # With subwords, a string without a trained n-gram has a vector too.
    words: list[Any]
    counts: np.ndarray | None
    unverified_w_in: np.ndarray | LazyMatrix  # Read it through `matrices`, which verifies its checksum first.
    tree: np.ndarray | None  # Of hierarchical softmax. Its nodes' rows are W_nodes, or W_out if that is None.
    subwords: Subwords | None
    tokenizer: Tokenizer
    run_metadata: RunMetadata | None
    scores: list[dict[str, Any]]  # results on the evaluation sets that the `evaluate` setting named
    inverse_norm_cache: np.ndarray  # for the longest prefix of W_in that a query has ranked
    ngram_hash_cache: np.ndarray | None  # the hashes of the vocabulary's shortest n-grams

    @property
    def w_in(self) -> np.ndarray: ...
    @property
    def w_out(self) -> np.ndarray | None: ...
    @property
    def w_nodes(self) -> np.ndarray | None: ...
    @property
    def dim(self) -> int: ...
    @property
    def manifest(self) -> dict[str, Any]: ...
    @property
    def key_to_index(self) -> dict[Any, int]: ...
    def get_matrix(self, which: MatrixName = "in") -> np.ndarray: ...
    def verify(self) -> None: ...
    def __len__(self) -> int: ...
    def __iter__(self) -> Iterator[Any]: ...
    def __contains__(self, word: object) -> bool: ...
