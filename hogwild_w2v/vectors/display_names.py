"""Display names and categories of items from a user's table, so that results show titles instead of ids."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hogwild_w2v.corpus.input_errors import make_ambiguity_error
from hogwild_w2v.errors import EncodingError, InputError, MissingColumnError, UnknownWordError
from hogwild_w2v.text.node_sides import SIDES, Side, format_node_key, parse_side
from hogwild_w2v.vectors.embeddings import Embeddings

if TYPE_CHECKING:
    from hogwild_w2v.readers.tables.attributes import AttributeTable


@dataclass(frozen=True)
class ItemNames:
    """The display names and categories of the words of `vectors`. Without a table, a word is its own name."""

    vectors: Embeddings
    display_names: dict[Any, str] = field(default_factory=dict)  # by word
    categories: dict[Any, str] = field(default_factory=dict)
    # Adds the names of further words to `display_names`, if that holds only those of a query.
    load_names: Callable[[Iterable[Any]], None] = field(default=lambda words: None, compare=False)

    def get_display_name(self, word: object) -> str:
        """Return the name of `word`, or else `word` as a string."""
        return self.display_names.get(word) or str(word)

    def resolve_key(self, text: str) -> Any:
        """Return the key for `text`: an id in the vocabulary, or else the one item of that name, ignoring case."""
        key = self.vectors.parse_key(text)
        matches = (
            [] if not self.display_names or key in self.vectors else self._words_by_name.get(text.strip().lower(), [])
        )
        if len(matches) > 1:
            ids = ", ".join(map(str, matches[:10]))
            raise InputError(f"{len(matches):,} items are named {text!r}. Give the id of one, such as {ids}.")
        return matches[0] if matches else key

    def resolve_known_key(self, text: str) -> Any:
        """Return `resolve_key(text)`, but raise `UnknownWordError`, with similar names, for an unknown name."""
        key = self.resolve_key(text)
        if self.display_names and not self.vectors.subwords and key not in self.vectors:
            raise UnknownWordError(text, [*self.display_names.values(), *self.vectors.words])
        return key

    def resolve_display_name(self, text: str) -> str:
        """Return the name of the item that `text` denotes, or else `text`."""
        return self.display_names.get(self.resolve_key(text), text)

    def find_row_indices(self, text: str) -> list[int]:
        """Return the row indices of all words that the explorer's search finds for `text`."""
        words = self._words_by_name.get(text.strip().lower()) or [self.resolve_known_key(text)]
        return list(map(self.vectors.get_index, words))

    @cached_property
    def _words_by_name(self) -> dict[str, list[Any]]:
        words: dict[str, list[Any]] = {}
        for word in self.vectors.words:
            for name in {str(word).lower(), self.get_display_name(word).lower()}:
                words.setdefault(name, []).append(word)
        return words


@dataclass(frozen=True)
class NameTable:
    """The path and columns of an optional table of names."""

    path: Path | None = None
    id_column: str | None = None
    name_column: str | None = None
    colour_column: str | None = None
    dialect: dict[str, Any] = field(default_factory=dict)  # the given `delimiter`, `header` and `quoting`
    encoding: str | None = None
    fallback_encoding: str | None = None  # The vector file's, for a table that is not valid UTF-8.
    encoding_errors: str = "strict"
    side: Side | None = None  # the side of a bipartite graph that ids without a side prefix belong to

    def __post_init__(self) -> None:
        if self.path is None and (self.id_column or self.name_column or self.colour_column):
            raise InputError("A column is named, but no table. Give one with --names FILE.")
        if self.path and not self.path.expanduser().exists():
            raise InputError(f"The table of names {self.path} does not exist.")

    def read_names(self, vectors: Embeddings) -> ItemNames:
        """Return the table's names and categories for all words of `vectors`."""
        with self.open_names(vectors) as names:
            return names

    @contextmanager
    def open_names(self, vectors: Embeddings, query: Sequence[str] = ()) -> Iterator[ItemNames]:
        """Load the table.

        Args:
            vectors: The words to name.
            query: Ids or names. If all are found, only their names are fetched, which is faster in a large table.

        Yields:
            The names, whose `load_names` fetches others until the context exits.
        """
        if self.path is None:
            yield ItemNames(vectors)
            return
        is_numbered = self.dialect.get("header") is False
        id_columns = [self.id_column or "1"] if self.id_column or is_numbered else _get_default_id_columns(vectors)
        columns = [self.name_column or ("2" if is_numbered else "name"), *filter(None, [self.colour_column])]
        with ExitStack() as stack:
            attributes, has_names = None, True
            try:
                attributes, id_column = self._open_first_match(stack, self.path, vectors, id_columns, columns)
            except MissingColumnError as error:
                if self.colour_column and not self.name_column:  # A table may give colours alone.
                    columns, has_names = columns[1:], False
                    with suppress(MissingColumnError):
                        attributes, id_column = self._open_first_match(stack, self.path, vectors, id_columns, columns)
                if attributes is None:
                    advice = "Choose the ids with --id-column and the names with --name-column."
                    raise InputError(f"{error} {advice}") from None
            if side := self._find_side(attributes, vectors, id_column):
                attributes.add_id_prefix(format_node_key(side, ""))
            if query and not self.colour_column and (names := _read_query_names(attributes, vectors, query)):
                yield names
                return
            column_values = [_read_values(attributes, index, vectors.words) for index in range(len(columns))]
            for column, values in zip(columns, column_values, strict=True):
                if not values:
                    raise InputError(
                        f"No row of {self.path} has both a value in {column!r} and one of the vectors' ids in "
                        f"{id_column!r}. They look like {vectors.words[0]!r:.40}. Choose their column with --id-column."
                    )
            yield ItemNames(
                vectors, column_values[0] if has_names else {}, column_values[-1] if self.colour_column else {}
            )

    def _find_side(self, attributes: AttributeTable, vectors: Embeddings, id_column: str) -> Side | None:
        """Return the side whose prefix the ids in `id_column` lack, or None if they need no prefix."""
        if not parse_side(vectors.words[0]):
            if self.side:
                raise InputError("The vectors are not those of a bipartite graph. Omit --names-side.")
            return None
        if any(attributes.has_id_prefix(format_node_key(side, "")) for side in SIDES):
            return None
        if side := self.side or _get_side_columns(vectors).get(id_column.lower()):
            return side
        matching_sides = [
            side
            for side in SIDES
            if attributes.read_values(0, (key.partition(":")[2] for key in vectors.words if parse_side(key) == side))
        ]
        if len(matching_sides) > 1:
            raise make_ambiguity_error(
                f"The column {id_column!r} of {self.path}, whose ids occur on both sides of the graph,",
                {f"--names-side {side}": f"it holds the ids of {side} nodes" for side in SIDES},
            )
        return matching_sides[0] if matching_sides else None

    def _open_first_match(
        self, stack: ExitStack, path: Path, vectors: Embeddings, id_columns: list[str], columns: list[str]
    ) -> tuple[AttributeTable, str]:
        """Return `columns` keyed by the first of `id_columns` that the table has, and that column's name."""
        errors = []
        for id_column in id_columns:
            try:
                return self._open_columns(stack, path, vectors, id_column, columns), id_column
            except MissingColumnError as error:
                errors.append(error)
        raise errors[0]

    def _open_columns(
        self, stack: ExitStack, path: Path, vectors: Embeddings, id_column: str, columns: list[str]
    ) -> AttributeTable:
        from hogwild_w2v.config.schema import make_config
        from hogwild_w2v.progress import ignore_progress
        from hogwild_w2v.readers.table_reader import make_file_table
        from hogwild_w2v.readers.tables.attributes import open_attributes
        from hogwild_w2v.readers.text_sources import find_sources

        def open_with_encoding(encoding: str, errors: str) -> AttributeTable:
            settings = self.dialect | {"encoding": encoding, "encoding_errors": errors}
            config = make_config(corpus=path.expanduser().absolute(), text=columns, **settings)
            table = make_file_table(find_sources(config, ignore_progress), config, ignore_progress)
            return stack.enter_context(open_attributes(table, id_column, columns))

        if not self.encoding and self.fallback_encoding not in (None, "utf-8"):
            with suppress(EncodingError):  # The encoding may be meant for the vector file alone.
                return open_with_encoding("utf-8", "strict")
        try:
            return open_with_encoding(self.encoding or self.fallback_encoding or "utf-8", self.encoding_errors)
        except EncodingError as error:
            if vectors.run_metadata and not self.encoding:
                raise
            raise InputError(str(error).replace("-encoding ", "-names-encoding ")) from None


def _read_values(attributes: AttributeTable, column_index: int, words: Iterable[Any]) -> dict[Any, str]:
    words_by_id = {str(word): word for word in words}
    return {words_by_id[key]: text for key, text in attributes.read_values(column_index, words_by_id).items()}


def _read_query_names(attributes: AttributeTable, vectors: Embeddings, query: Sequence[str]) -> ItemNames | None:
    """Return the names that resolve `query`, or None if an entry is unknown, since suggestions need all names."""
    display_names: dict[Any, str] = {}

    def load_names(words: Iterable[Any]) -> None:
        display_names.update(_read_values(attributes, 0, words))

    def has_id(text: str) -> bool:
        return vectors.parse_key(text) in vectors

    ids = [key for text in query for key in ([text] if has_id(text) else attributes.find_candidate_ids(text))]
    load_names(map(vectors.parse_key, filter(has_id, ids)))
    names = ItemNames(vectors, display_names, load_names=load_names)
    return names if display_names and all(names.resolve_key(text) in vectors for text in query) else None


def _get_column_setting(vectors: Embeddings, setting: str) -> str | None:
    """Return the run's column for `setting`, unless that is a number, which applies only to the training table."""
    column = vectors.run_metadata and vectors.run_metadata.parse_settings().get(setting)
    return column if column and not column.isdigit() else None


def _get_side_columns(vectors: Embeddings) -> dict[str, Side]:
    """Return the side of the run's `target` and `source` columns, in that order, by lowercase column name."""
    return {column.lower(): side for side in reversed(SIDES) if (column := _get_column_setting(vectors, side))}


def _get_default_id_columns(vectors: Embeddings) -> list[str]:
    """Return the candidates for the id column, in order of preference."""
    if item_column := _get_column_setting(vectors, "item"):
        return [item_column]
    return [*_get_side_columns(vectors), "id"] if parse_side(vectors.words[0]) else ["id"]
