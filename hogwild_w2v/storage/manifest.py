"""The schema of `manifest.json`. `docs/run-folder.md` describes each key; `field(name=...)` gives the stored name."""

from datetime import UTC, datetime
from typing import Annotated, Any

import msgspec
from msgspec import field

from hogwild_w2v.config.limits import MAX_NGRAM_LENGTH
from hogwild_w2v.config.model_kind import Architecture, ModelKind, Objective
from hogwild_w2v.config.schema import SplitMode
from hogwild_w2v.storage import file_names

FORMAT_VERSION = 3

NonNegativeInt = Annotated[int, msgspec.Meta(ge=0)]


class CorpusMetadata(msgspec.Struct):
    checksum: str
    sources: dict[str, str]
    demo: bool
    token_count: NonNegativeInt = field(name="tokens")
    line_count: NonNegativeInt = field(name="lines")
    type_count: NonNegativeInt = field(name="types")
    types_below_min_count: NonNegativeInt
    vocabulary_checksum: str | None = field(name="census", default=None)  # of the types and counts, not their order


class SubwordMetadata(msgspec.Struct):
    min_length: Annotated[int, msgspec.Meta(ge=0, le=MAX_NGRAM_LENGTH)] = field(name="shortest")
    max_length: Annotated[int, msgspec.Meta(ge=1, le=MAX_NGRAM_LENGTH)] = field(name="longest")
    bucket_count: Annotated[int, msgspec.Meta(ge=1, lt=2**31)] = field(name="buckets")
    row_count: NonNegativeInt = field(name="rows")  # the number of buckets in use

    def __post_init__(self) -> None:
        if self.min_length > self.max_length:
            raise ValueError(f"`shortest` ({self.min_length}) exceeds `longest` ({self.max_length})")


class ModelMetadata(msgspec.Struct, omit_defaults=True):
    word_count: NonNegativeInt = field(name="words")
    dim: NonNegativeInt
    architecture: Architecture | None = None
    objective: Objective | None = None  # None if there is no W_out
    noise_exponent: float | None = None
    subwords: SubwordMetadata | None = None

    def get_array_specs(self) -> dict[str, tuple[str, tuple[int, ...]]]:
        """Return the dtype and shape of each of the model's arrays, by file name."""
        arrays: dict[str, tuple[str, tuple[int, ...]]] = {file_names.W_IN: ("float32", (self.word_count, self.dim))}
        kind = ModelKind(objective=self.objective or "sgns")
        if self.objective:
            arrays[file_names.W_OUT] = "float32", (kind.count_output_rows(self.word_count), self.dim)
        if kind.is_combined:
            arrays[file_names.W_NODES] = "float32", (self.word_count - 1, self.dim)
        if kind.has_tree:
            arrays[file_names.TREE] = "int32", (2 * self.word_count - 1,)
        if self.subwords:
            arrays[file_names.NGRAMS] = "float32", (self.subwords.row_count, self.dim)
            arrays[file_names.BUCKETS] = "int32", (self.subwords.row_count,)
        return arrays


class TokenizerMetadata(msgspec.Struct):
    split: SplitMode | None = None
    is_custom: bool = field(name="own", default=False)  # A user's function split the text. It is never stored.


class TrainingMetadata(msgspec.Struct):
    engine: str
    worker_count: NonNegativeInt = field(name="workers")
    epochs: NonNegativeInt
    token_count: NonNegativeInt = field(name="tokens")
    kept_fraction: float = field(name="kept_share")  # of the tokens, after subsampling
    words_per_second: float
    final_loss: float | None
    learned: bool = True
    learning_failure: str | None = None  # why `learned` is false


class Manifest(msgspec.Struct, kw_only=True, omit_defaults=True):
    format_version: int
    finished: bool
    created: str
    generation: str = ""  # random, and new each time a run is written. Formats 1 and 2 have none.
    corpus: CorpusMetadata | None = None  # None for vectors from another tool
    tokenizer: TokenizerMetadata
    model: ModelMetadata
    machine: dict[str, Any] = {}
    versions: dict[str, str] = {}
    training: TrainingMetadata | None = None
    seconds: dict[str, float] = {}
    checksums: dict[str, str] = {}  # by file name. Format 2 has only the arrays', and format 1 has none.


def create_manifest(**sections: Any) -> Manifest:
    """Return an unfinished manifest of the current format and time, with the other fields from `sections`."""
    now = datetime.now(UTC).isoformat(timespec="seconds")
    return Manifest(format_version=FORMAT_VERSION, finished=False, created=now, **sections)
