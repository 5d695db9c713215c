"""The settings behind the flags, YAML files, Python API and run directory. Each is declared once, in `Config`."""

import codecs
import re
from collections.abc import Callable
from functools import cache, partial
from typing import Annotated, Any, Literal, Self

import msgspec
from msgspec import Meta

from hogwild_w2v.config import limits
from hogwild_w2v.config.model_kind import Architecture, ModelKind, Objective
from hogwild_w2v.config.setting_fields import ALL_FILE_KINDS, NAMED_CORPORA, Setting, SettingField, format_flag
from hogwild_w2v.errors import InputError

STANDARD_INPUT = "-"
DELIMITER_NAMES = {"comma": ",", "semicolon": ";", "tab": "\t", "space": " "}
SplitMode = Literal["whitespace", "prose", "comma", "semicolon", "tab", "prose-0.1", "prose-0.2"]


def _find_negative_sampling_conflict(config: Config) -> str | None:
    if config.model_kind.has_negatives:
        return None
    return f"--objective {config.objective}, which draws no negative samples"


def _find_window_conflict(config: Config) -> str | None:
    return "--window-shape line, where the window is the whole line" if config.window_shape == "line" else None


def _find_subsample_rule_conflict(config: Config) -> str | None:
    return "--subsample 0, which keeps every token" if config.subsample == 0 else None


def _find_batch_conflict(config: Config) -> str | None:
    return "the numba engine, which sizes its own steps. Add --engine numpy" if config.engine == "numba" else None


def _find_phrases_conflict(config: Config) -> str | None:
    flag = "--graph" if config.graph else "--item" if config.item else None
    return flag and f"{flag}: only the words of a text can be joined"


class _KeywordRecorder(msgspec.StructMeta):
    """Records the constructor's keywords outside the fields, since a Struct cannot override `__init__`."""

    def __call__(cls, *args: Any, **settings: Any) -> Any:
        instance = super().__call__(*args, **settings)
        vars(instance)["_keywords"] = frozenset(settings)
        return instance


# fmt: off
class Config(msgspec.Struct, frozen=True, kw_only=True, dict=True, metaclass=_KeywordRecorder):
    """The requested settings of a run. The run resolves those that are None, and records the resolved values.

    A field passed to the constructor is used even if it equals its default. The others read as the defaults for text,
    which the defaults of the input type or of `init_from` override. `copy.replace`, copying and pickling keep this
    distinction.
    """

    corpus: Annotated[tuple[str, ...], Setting(
        "Corpus", "text8, demo, a file, a directory, or - for standard input. Repeatable.", metavar="PATH",
        fixed_on_resume=False, is_input_path=True, reserved_names=(*NAMED_CORPORA, STANDARD_INPUT),
        gensim_aliases=("corpus_file", "sentences"),
    )] = ("text8",)
    tokens: Annotated[int, Meta(ge=1, le=limits.MAX_TOKENS), Setting(
        "Corpus", "Use only the first N tokens.", cache_key_for=ALL_FILE_KINDS,
    )] | None = None
    split: Annotated[SplitMode, Setting(
        "Corpus", "whitespace; prose (lower case, no punctuation); comma, semicolon or tab.",
        cache_key_for=ALL_FILE_KINDS, inherited=True,
    )] | None = None
    stopwords: Annotated[str, Setting(
        "Corpus", "A file of words to leave out.", metavar="FILE", fixed_on_resume=False, is_input_path=True,
    )] | None = None
    encoding: Annotated[str, Setting(
        "Corpus", "The files' text encoding.", cache_key_for=ALL_FILE_KINDS, inherited=True, parses_events=True,
    )] = "utf-8"
    encoding_errors: Annotated[str, Setting(
        "Corpus", "strict, replace or ignore.", cache_key_for=ALL_FILE_KINDS, inherited=True, parses_events=True,
    )] = "strict"
    min_count: Annotated[int, Meta(ge=0), Setting(
        "Corpus", "Drop words seen fewer times. Default for text: 5.", cache_key_for=("table",), inherited=True,
    )] | None = None
    max_vocab: Annotated[int, Meta(ge=1), Setting(
        "Corpus", "Keep only the N most frequent words.", inherited=True,
        gensim_keyword="max_final_vocab", gensim_aliases=("max_vocab_size",),
    )] | None = None
    cache: Annotated[bool, Setting(
        None, "Keep the encoded corpus for the next run.", fixed_on_resume=False,
    )] = True
    # Not saved: the URL may contain a password, and run directories get shared.
    mirror: Annotated[str, Setting(
        None, "A base URL that replaces the public download addresses.", fixed_on_resume=False, saved=False,
    )] | None = None
    corpus_checksum: Annotated[str, Setting(
        None, "Warn if the corpus has another checksum.", fixed_on_resume=False,
    )] | None = None

    phrases: Annotated[int, Meta(ge=0, le=4), Setting(
        "Phrases", "1 joins pairs such as new_york; 2, longer ones too.",
        inherited=True, find_conflict=_find_phrases_conflict,
    )] = 0
    phrase_score: Annotated[Literal["mikolov", "npmi"], Setting(
        "Phrases", "mikolov or npmi.", inherited=True, requires="phrases",
    )] = "mikolov"
    phrase_threshold: Annotated[float, Meta(ge=-1, le=1e12), Setting(
        "Phrases", "Raise it for fewer phrases. Default: 50, or 0.5 for npmi.",
        inherited=True, invalidated_by=("phrase_score",), requires="phrases",
    )] | None = None
    connectors: Annotated[tuple[str, ...], Setting(
        "Phrases", "A word that may stand inside one, such as of; or english. Repeatable.", metavar="WORD",
        inherited=True, requires="phrases",
    )] = ()

    item: Annotated[str, Setting(
        "Tables", "The column of products, songs or pages.", metavar="COLUMN",
        cache_key_for=("table",), selects_reader=True, parses_events=True,
    )] | None = None
    group: Annotated[str, Setting(
        "Tables", "The column of orders, users or sessions.", metavar="COLUMN",
        cache_key_for=("table",), requires="item", parses_events=True,
    )] | None = None
    order: Annotated[str, Setting(
        "Tables", "The column that orders a group, such as a time.", metavar="COLUMN",
        cache_key_for=("table",), requires="item", parses_events=True,
    )] | None = None
    time: Annotated[str, Setting(
        "Tables", "The column of event times, to favour current items. Default: --order, if it holds times.",
        metavar="COLUMN", cache_key_for=("table",), requires="item",
    )] | None = None
    half_life: Annotated[float, Meta(ge=1e-9, le=1e18), Setting(
        "Tables", "Days after which an event counts half. Default: fitted to the table.",
        cache_key_for=("table",), requires="item",
    )] | None = None
    trend: Annotated[float, Meta(ge=0, le=3), Setting(
        "Tables", "How much to favour current items; 0 is off. Default: fitted to the table.",
        cache_key_for=("table",), requires="item",
    )] | None = None
    text: Annotated[tuple[str, ...], Setting(
        "Tables", "A column of text. Repeatable.", metavar="COLUMN", cache_key_for=("table",), selects_reader=True,
    )] = ()
    delimiter: Annotated[str, Setting(
        "Tables", "The column separator, such as :: or tab or space. Default: detected.", metavar="TEXT",
        cache_key_for=("table", "graph"), parses_events=True,
    )] | None = None
    header: Annotated[bool, Setting(
        "Tables", "Whether the first row names the columns. Otherwise they are numbered from 1.",
        cache_key_for=("table", "graph"), parses_events=True,
    )] | None = None
    quoting: Annotated[Literal["double", "backslash", "none"], Setting(
        "Tables", 'How a quoted cell escapes a quote: double or backslash; none if quotes are plain characters.',
        cache_key_for=("table", "graph"), parses_events=True,
    )] | None = None
    date_order: Annotated[Literal["dmy", "mdy", "ymd"], Setting(
        "Tables", "dmy, mdy or ymd, for dates such as 01/02/03.", cache_key_for=("table",), requires="item",
        parses_events=True,
    )] | None = None
    legacy_tables: Annotated[bool, Setting(
        None, "Read quotes, JSON numbers and Parquet as 0.2.0 did. Set for its runs.", cache_key_for=("table",),
        parses_events=True,
    )] = False

    graph: Annotated[bool, Setting(
        "Graphs", "The corpus is an edge list: train on walks.", cache_key_for=("graph",), selects_reader=True,
    )] = False
    source: Annotated[str, Setting(
        "Graphs", "The column of each edge's first node.", metavar="COLUMN", cache_key_for=("graph",), requires="graph",
    )] | None = None
    target: Annotated[str, Setting(
        "Graphs", "The column of its second node.", metavar="COLUMN", cache_key_for=("graph",), requires="graph",
    )] | None = None
    weight: Annotated[str, Setting(
        "Graphs", "The column of its weight, or none.", metavar="COLUMN", cache_key_for=("graph",), requires="graph",
    )] | None = None
    bipartite: Annotated[bool, Setting(
        "Graphs", "Sources and targets are different kinds of node.", cache_key_for=("graph",), requires="graph",
    )] | None = None
    comments: Annotated[bool, Setting(
        None, "Whether a line such as #a,b is a comment or an edge.", cache_key_for=("graph",), requires="graph",
    )] | None = None
    legacy_edges: Annotated[bool, Setting(
        None, "Detect headers and weights as 0.2.0 did. Set for its runs.", cache_key_for=("graph",), requires="graph",
    )] = False
    adjacency: Annotated[bool, Setting(
        "Graphs", "Each line is a node and all its neighbours.", cache_key_for=("graph",), requires="graph",
    )] = False
    directed: Annotated[bool, Setting(
        "Graphs", "Edges lead one way.", cache_key_for=("graph",), requires="graph",
    )] = False
    walks: Annotated[int, Meta(ge=1, le=100_000), Setting(
        "Graphs", "Walks from each node.", cache_key_for=("graph",), requires="graph",
    )] = 10
    walk_length: Annotated[int, Meta(ge=2, le=100_000), Setting(
        "Graphs", "Nodes in a walk.", cache_key_for=("graph",), requires="graph",
    )] = 80
    p: Annotated[float, Meta(ge=1e-6, le=1e6), Setting(
        "Graphs", "node2vec's p: low values step back more.", cache_key_for=("graph",), requires="graph",
    )] = 1.0
    q: Annotated[float, Meta(ge=1e-6, le=1e6), Setting(
        "Graphs", "node2vec's q: low values explore farther.", cache_key_for=("graph",), requires="graph",
    )] = 1.0

    architecture: Annotated[Architecture, Setting(
        "Model", "skipgram or cbow.", inherited=True, gensim_aliases=("sg",),
    )] = "skipgram"
    dim: Annotated[int, Meta(ge=1, le=limits.MAX_DIM), Setting(
        "Model", "Length of a vector.", gensim_keyword="vector_size", gensim_aliases=("size",),
    )] = 100
    window: Annotated[int, Meta(ge=1, le=2**31), Setting(
        "Model", "Context words on each side.", default_depends_on_input=True,
        inherited=True, find_conflict=_find_window_conflict, gensim_keyword="window",
    )] = 5
    window_shape: Annotated[Literal["weighted", "fixed", "line"], Setting(
        "Model", "weighted by distance, fixed, or the whole line.", inherited=True, gensim_aliases=("shrink_windows",),
    )] = "weighted"
    neg: Annotated[int, Meta(ge=1, le=limits.MAX_NEGATIVES), Setting(
        "Model", "Negative samples per pair.", default_depends_on_input=True, inherited=True,
        invalidated_by=("objective",), find_conflict=_find_negative_sampling_conflict, gensim_keyword="negative",
    )] = 5
    tile_negatives: Annotated[int, Meta(ge=4, le=64, multiple_of=4), Setting(
        None, "Negative samples that 16 adjacent tokens share. Default: by the model.",
        find_conflict=_find_negative_sampling_conflict,
    )] | None = None
    noise_exponent: Annotated[float, Meta(ge=-10, le=10), Setting(
        "Model", "Draw negative samples by count^N.", inherited=True,
        invalidated_by=("objective",), find_conflict=_find_negative_sampling_conflict, gensim_keyword="ns_exponent",
    )] = 0.75
    subsample: Annotated[float, Meta(ge=0, le=1), Setting(
        "Model", "Subsample words above this frequency; 0 is off. Default: by the corpus.",
        inherited=True, gensim_keyword="sample",
    )] | None = None
    subsample_rule: Annotated[Literal["word2vec", "paper"], Setting(
        "Model", "word2vec or paper.", inherited=True, find_conflict=_find_subsample_rule_conflict,
    )] = "word2vec"
    objective: Annotated[Objective, Setting(
        "Model", "sgns (negative sampling), hierarchical, sgns+hierarchical or softmax.",
        inherited=True, gensim_aliases=("hs",),
    )] = "sgns"
    subwords: Annotated[str, Setting(
        "Model", "Lengths of character n-grams, such as 3-6.", metavar="N-N",
    )] | None = None
    buckets: Annotated[int, Meta(ge=1, le=limits.MAX_BUCKETS), Setting(
        None, "The number of hash buckets for n-grams.", requires="subwords",
    )] = 2_000_000

    epochs: Annotated[int, Meta(ge=1, le=limits.MAX_EPOCHS), Setting(
        "Training", "Passes. Default: 5, or more for a small corpus.",
        gensim_keyword="epochs", gensim_aliases=("iter",),
    )] | None = None
    optimizer: Annotated[Literal["rowwise", "sgd"], Setting(
        "Training", "rowwise (higher rates for rarer words) or sgd.", inherited=True,
    )] = "rowwise"
    lr: Annotated[float, Meta(gt=0, le=10), Setting(
        "Training", "The initial learning rate. Default: by the model.",
        inherited=True, invalidated_by=("architecture", "subwords", "objective"), gensim_keyword="alpha",
    )] | None = None
    min_lr: Annotated[float, Meta(ge=0, le=10), Setting(
        "Training", "The final learning rate.",
        inherited=True, invalidated_by=("lr", "architecture", "subwords", "objective"), gensim_keyword="min_alpha",
    )] = 0.0001
    batch: Annotated[int, Meta(ge=16, le=2**20), Setting(
        "Training", "Maximum tokens in a NumPy step.", fixed_on_resume=False, find_conflict=_find_batch_conflict,
    )] = 2048
    workers: Annotated[int, Meta(ge=1, le=limits.MAX_WORKERS), Setting(
        "Training", "Processes. Default: all cores for a large job.", fixed_on_resume=False, gensim_keyword="workers",
    )] | None = None
    machines: Annotated[int, Meta(ge=1, le=limits.MAX_MACHINES), Setting(
        "Training", "Train on N machines with Ray, each with --workers.", fixed_on_resume=False,
    )] | None = None
    ray_address: Annotated[str, Setting(
        "Training", "auto or HOST:PORT. Default: start Ray locally.", metavar="ADDRESS",
        fixed_on_resume=False, requires="machines",
    )] | None = None
    engine: Annotated[Literal["auto", "numpy", "numba"], Setting(
        "Training", "auto, numpy or numba.", fixed_on_resume=False,
    )] = "auto"
    seed: Annotated[int, Meta(ge=0), Setting(
        "Training", "Seed of every random choice.", cache_key_for=("graph",),
    )] = 1
    init_from: Annotated[str, Setting(
        "Training", "Train a finished run or a vector file further.", metavar="PATH",
        fixed_on_resume=False, is_input_path=True,
    )] | None = None

    # `out` and `overwrite` are not saved, so that repeating a run from its config.yaml cannot replace it.
    out: Annotated[str, Meta(min_length=1), Setting(
        "Output", "The run directory. Default: a new one in outputs/.", metavar="DIR",
        fixed_on_resume=False, saved=False,
    )] | None = None
    overwrite: Annotated[bool, Setting(
        "Output", "Replace a run in that directory.", fixed_on_resume=False, saved=False,
    )] = False
    checkpoint_seconds: Annotated[float, Meta(gt=0, le=1e9), Setting(
        "Output", "Seconds between checkpoints. Default: 60 or more.",
        excluded_commands=("scale",), fixed_on_resume=False,
    )] | None = None
    evaluate: Annotated[tuple[str, ...], Setting(
        "Output", "Score on google, wordsim353, simlex999 or a file.",
        fixed_on_resume=False, is_input_path=True, reserved_names=("google", "wordsim353", "simlex999", "demo"),
    )] = ()
    probes: Annotated[tuple[str, ...], Setting(
        "Output", "A word, or man:king::woman, to show.", metavar="WORD",
        excluded_commands=("scale", "holdout"), fixed_on_resume=False,
    )] = ()

    @property
    def model_kind(self) -> ModelKind:
        """The architecture and objective."""
        return ModelKind(self.architecture, self.objective)

    @property
    def is_distributed(self) -> bool:
        """Whether the run trains on several machines."""
        return (self.machines or 1) > 1

    def __replace__(self, /, **changes: Any) -> Self:
        return type(self)(**get_explicit_settings(self) | changes)

    def __copy__(self) -> Self:
        return type(self)(**get_explicit_settings(self))

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(type(self), **get_explicit_settings(self)), ()
# fmt: on


class ResolvedConfig(Config, frozen=True, kw_only=True):
    """The settings that training uses: a `Config` in which the fields below are required.

    They only narrow the types. Bounds and properties are declared in `Config`.
    """

    min_count: int
    subsample: float
    epochs: int
    lr: float
    workers: int
    engine: Literal["numpy", "numba"]

    def __post_init__(self) -> None:
        for name in ResolvedConfig.__annotations__:
            if getattr(self, name) == get_setting_fields()[name].default:
                raise ValueError(f"ResolvedConfig requires a resolved value for {name}, not {getattr(self, name)!r}.")

    @classmethod
    def from_config(cls, config: Config, /, **settings: Any) -> Self:
        """Return `config` overridden by `settings`, validated. Together they must set every required field."""
        return cls(**get_explicit_settings(make_config(config, **settings)))


@cache
def get_setting_fields() -> dict[str, SettingField]:
    """Return every field of `Config` by name, in declaration order."""
    return {field.name: SettingField.from_struct_field(field) for field in msgspec.structs.fields(Config)}


def select_settings(config: Config, predicate: Callable[[Setting], object]) -> dict[str, Any]:
    """Return, by name, the values in `config` of the settings whose properties satisfy `predicate`."""
    return {name: getattr(config, name) for name, field in get_setting_fields().items() if predicate(field.properties)}


def get_reader_flags(config: Config) -> list[str]:
    """Return the sorted flags set in `config` that select a reader other than plain text. A valid one has 0 or 1."""
    selectors = select_settings(config, lambda setting: setting.selects_reader)
    return sorted(format_flag(name) for name, value in selectors.items() if value)


def get_explicit_settings(config: Config) -> dict[str, Any]:
    """Return the fields that were passed to the constructor of `config`.

    Args:
        config: Any instance. msgspec's decoders and `msgspec.structs.replace` bypass the constructor, so for their
            results only the fields that differ from their defaults count as explicit.

    Returns:
        The values by field name.
    """
    keywords, defaults = vars(config).get("_keywords", ()), Config()
    values = msgspec.structs.asdict(config)
    return {name: value for name, value in values.items() if name in keywords or value != getattr(defaults, name)}


def make_config(base: Config | None = None, /, **settings: Any) -> Config:
    """Build a validated `Config`.

    Args:
        base: The config whose explicit settings are the starting point. None means the defaults.
        **settings: Values that override `base`. They may be strings, as from flags or YAML.

    Returns:
        The config, with every value converted to its field's type.

    Raises:
        InputError: A name is unknown, a value is invalid, or two settings conflict.
    """
    fields, values = get_setting_fields(), {}
    for name, value in (get_explicit_settings(base or Config()) | settings).items():
        if name not in fields:
            raise InputError(_describe_unknown_setting(name))
        values[name] = fields[name].convert_value(value)
    config = Config(**values)
    _validate_combinations(config)
    _validate_string_formats(config)
    return config


def parse_subword_lengths(text: str) -> tuple[int, int]:
    """Return the minimum and maximum n-gram length in `text`, a value of `subwords`, or raise InputError."""
    match = re.fullmatch(r"(\d{1,2})(?:-(\d{1,2}))?", text)
    if not match or not 1 <= int(match[1]) <= int(match[2] or match[1]) <= limits.MAX_NGRAM_LENGTH:
        raise InputError(
            f"Bad value {text!r} for subwords. Expected lengths such as 3-6, from 1 to {limits.MAX_NGRAM_LENGTH}."
        )
    return int(match[1]), int(match[2] or match[1])


def parse_delimiter(text: str) -> str:
    """Return the characters that `text`, a value of `delimiter`, denotes, or raise InputError."""
    delimiter = "\t" if text == "\\t" else DELIMITER_NAMES.get(text, text)
    if not re.fullmatch(r'[^\w"\r\n\0\ud800-\udfff]+', delimiter) or len(delimiter.encode()) > 4:
        raise InputError(
            f"Bad value {text!r} for delimiter. Expected {', '.join(DELIMITER_NAMES)}, or up to 4 bytes of punctuation."
        )
    return delimiter


def _describe_unknown_setting(name: str) -> str:
    import difflib

    fields = get_setting_fields()
    suggestions = [
        field.name
        for field in fields.values()
        if name in (field.properties.gensim_keyword, *field.properties.gensim_aliases)
    ] or difflib.get_close_matches(name, fields, 1)
    return f"Unknown setting {name!r}." + (f" Did you mean {suggestions[0]!r}?" if suggestions else "")


def _validate_combinations(config: Config) -> None:
    for name, field in get_setting_fields().items():
        required = field.properties.requires
        if required and not getattr(config, required) and getattr(config, name) != field.default:
            raise InputError(f"{field.flag} applies only with {format_flag(required)}.")
    if len(reader_flags := get_reader_flags(config)) > 1:
        raise InputError(f"{' and '.join(reader_flags)} are different ways to read the corpus. Give one of them.")
    for name in ("delimiter", "header", "quoting"):
        if getattr(config, name) is not None and not reader_flags:
            raise InputError(f"{format_flag(name)} applies to columns, which --item, --text or --graph selects.")
    if config.item is not None and config.group in (None, config.item):
        raise InputError("--item needs --group: another column, which identifies each row's order, user or session.")
    if config.item is not None and config.split not in (None, "whitespace"):
        raise InputError("--split applies to text. With --item, each cell is one item, and the delimiter is detected.")
    if (config.source is None) != (config.target is None):
        raise InputError("--source and --target name the two ends of an edge. Give both or neither.")
    if config.adjacency and config.weight is not None:
        raise InputError("--weight does not apply with --adjacency: an adjacency list has no weights.")
    if (step_count := config.walks * config.walk_length) > limits.MAX_STEPS_PER_NODE:
        raise InputError(
            f"--walks times --walk-length is {step_count:,}, past the limit of {limits.MAX_STEPS_PER_NODE:,} steps "
            "per node."
        )
    if config.lr and config.min_lr > config.lr:
        raise InputError(f"min_lr ({config.min_lr}) is above lr ({config.lr}). Lower min_lr.")
    if config.objective == "softmax" and config.engine == "numba":
        raise InputError("objective softmax requires engine numpy, not numba.")


def _validate_string_formats(config: Config) -> None:
    if config.ray_address is not None and not re.fullmatch(r"auto|[^/\s]+:\d+", config.ray_address):
        raise InputError(f"Bad value {config.ray_address!r} for ray_address. Expected auto or HOST:PORT.")
    if config.delimiter is not None:
        parse_delimiter(config.delimiter)
    if config.subwords is not None:
        parse_subword_lengths(config.subwords)
    lookups: dict[str, Callable[[str], object]] = {"encoding": "".encode, "encoding_errors": codecs.lookup_error}
    for name, look_up in lookups.items():
        try:
            look_up(getattr(config, name))
        except LookupError as error:
            raise InputError(f"Bad value for {name}: {error}.") from None
