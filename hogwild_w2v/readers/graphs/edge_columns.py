"""The roles of an edge table's columns, and the errors for tables that have two readings."""

import re
import shlex
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hogwild_w2v.config.schema import Config
from hogwild_w2v.corpus.input_errors import make_ambiguity_error
from hogwild_w2v.errors import InputError
from hogwild_w2v.readers.graphs.graph import EdgeList, find_side_members
from hogwild_w2v.readers.graphs.graph_formats import declares_bipartite, declares_columns
from hogwild_w2v.readers.tables.header_rule import SOURCE_NAME, TARGET_NAME, find_named_column, has_endpoint_names
from hogwild_w2v.readers.tables.table_parts import TablePart

NO_WEIGHT = "none"
_WEIGHT_NAME = re.compile(r"(edge)?weights?|w|count|value|score|strength")
_RELATION_NAME = re.compile(r"predicate|relation|interaction|edge_?type", re.IGNORECASE)
_NAME_WORD = re.compile(r"[A-Z]?[^\W\d_A-Z]+|[A-Z]+(?![a-z])")
_ID_WORDS = frozenset({"id", "idx", "index", "no", "number", "key", "code"})
_DIRECTION_WORDS = frozenset({"from", "to", "source", "target", "src", "dst", "parent", "child", "sender", "receiver"})
_MIN_STEM_LENGTH = 3


@dataclass(frozen=True)
class EdgeColumns:
    """The zero-based column indices of one table part, and what is known about their meaning."""

    names: Sequence[str]
    source: int
    target: int
    weight: int | None
    has_header: bool
    is_inferred: bool  # Neither flags, a header nor a format's banner identify the columns.
    is_bipartite: bool  # by the format's banner

    def format_column(self, index: int) -> str:
        """Return the quoted name of the column at `index`, or else its number."""
        return repr(self.names[index][:80]) if self.has_header else f"column {index + 1}"

    def describe(self, has_weights: bool) -> str:
        """Return the roles for the summary line. `has_weights` is whether the weight column has any value."""
        weight = f"weight {self.format_column(self.weight)}" if has_weights and self.weight is not None else "no weight"
        roles = f"source {self.format_column(self.source)}, target {self.format_column(self.target)}, {weight}"
        unused = [
            self.format_column(index)
            for index, name in enumerate(self.names)
            if name and index not in (self.source, self.target, self.weight)
        ]
        return roles + (f"; not used: {', '.join(unused):.200}" if unused else "")


def get_requested_columns(config: Config) -> list[str]:
    """Return the column names or numbers in `config.source`, `config.target` and `config.weight`."""
    weight = None if config.weight == NO_WEIGHT else config.weight
    return [column for column in (config.source, config.target, weight) if column is not None]


def select_edge_columns(part: TablePart, config: Config) -> EdgeColumns:
    """Assign roles to the columns of a table part.

    Args:
        part: A file or data frame.
        config: `source`, `target` and `weight` override conventional names and positions.

    Returns:
        The roles.

    Raises:
        InputError: A column is missing or has two roles.
    """
    names, is_declared = part.columns, declares_columns(part.leading_comments)
    # pandas numbers the columns of a frame that was built without names.
    has_header = part.has_header and (config.source is not None or list(names) != list(map(str, range(len(names)))))
    source = target = weight = None
    if config.source is not None and config.target is not None:
        source, target = part.find_column(config.source), part.find_column(config.target)
    elif has_header:
        source, target = find_named_column(names, SOURCE_NAME), find_named_column(names, TARGET_NAME)
    if source is None or target is None:
        source = int(has_header and not names[0])  # pandas saves its index under an empty name.
        target = source + 1
        if part.has_header and target >= len(names):
            raise InputError(f"{part.name} has only the column {names[-1]!r:.80}, but an edge has two nodes.")
    if config.weight is not None:
        weight = None if config.weight == NO_WEIGHT else part.find_column(config.weight)
    elif has_header:
        weight = find_named_column(names, _WEIGHT_NAME)
        weight = None if weight in (source, target) else weight
    elif is_declared or config.source is None:
        weight = None if 2 in (source, target) or (part.has_header and len(names) < 3) else 2
    if len({source, target, weight}) < 3:
        raise InputError(f"--source, --target and --weight must be different columns of {part.name}.")
    is_inferred = not (has_header or is_declared or config.source or config.weight)
    is_bipartite = declares_bipartite(part.leading_comments) and not config.legacy_edges
    return EdgeColumns(names, source, target, weight, has_header, is_inferred, is_bipartite)


def validate_endpoint_choice(name: str, columns: EdgeColumns, is_text: Sequence[bool]) -> None:
    """Reject a table whose second node may be in either of two columns, as in (subject, predicate, object).

    Args:
        name: The table's name, for the message.
        columns: The default roles, under a header.
        is_text: Whether each column holds text, as opposed to numbers.

    Raises:
        InputError: The names do not identify the nodes.
    """
    names, first = columns.names[columns.source :], columns.source
    if len(names) < 3 or has_endpoint_names(columns.names) or _are_same_kind(*names[:2]):
        return
    if _RELATION_NAME.match(names[1]) or (all(is_text[first:]) and all(names)):
        raise make_ambiguity_error(
            f"The target column of {name}",
            {
                f"--source {shlex.quote(names[0])} --target {shlex.quote(target)}": f"it is {target!r:.80}"
                for target in (names[2], names[1])
            },
        )


def validate_first_rows(edges: EdgeList, first_rows: Sequence[tuple[str, tuple[str, ...]]]) -> None:
    """Reject files whose first row may be a header: two digit-free names that occur in no other row.

    Args:
        edges: The edges of all files, including those rows.
        first_rows: For each file without a header, the quoted location of its first row and the row's cells.

    Raises:
        InputError: Such a row exists.
    """
    row_counts = Counter(cells for _, cells in first_rows)
    candidates = {cells: location for location, cells in first_rows if is_header_like(cells) and len(cells) == 2}
    if not candidates or len(edges.endpoints) <= len(first_rows):
        return
    edge_counts = dict(zip(edges.nodes, np.bincount(edges.endpoints.ravel()).tolist(), strict=False))
    for cells, location in candidates.items():
        if all(edge_counts.get(cell) == row_counts[cells] for cell in cells):
            raise make_header_error(location)


def make_header_error(location: str) -> InputError:
    """Return the error for the first row, quoted in `location`, whose names occur in no other row."""
    return make_ambiguity_error(location, {"--header": "it names the columns", "--no-header": "its cells are nodes"})


def is_header_like(cells: Sequence[str]) -> bool:
    """Return whether `cells` are at least two distinct names without digits."""
    return 1 < len(cells) == len(set(cells)) and not any(map(str.isdigit, "".join(cells)))


def validate_node_kinds(edges: EdgeList, columns: EdgeColumns, name: str) -> None:
    """Reject a table `name` whose `columns`, such as userId and movieId, share a numeric id among `edges`."""
    if not columns.has_header or _are_same_kind(columns.names[columns.source], columns.names[columns.target]):
        return
    shared_nodes = (edges.nodes[index] for index in np.flatnonzero(find_side_members(edges).all(axis=0)))
    if (node := next((node for node in shared_nodes if str(node).isdigit()), None)) is not None:
        names = f"{columns.format_column(columns.source)} and {columns.format_column(columns.target)}"
        raise make_ambiguity_error(
            f"The id {node}, which occurs in both {names} of {name},",
            {"--bipartite": "the columns hold two kinds of node", "--no-bipartite": "it is the same node in both"},
        )


def _are_same_kind(source_name: str, target_name: str) -> bool:
    """Return whether the names denote two ends of an edge, as do u and v, from_user and to_user, citing and cited."""
    if find_named_column([source_name], SOURCE_NAME) == find_named_column([target_name], TARGET_NAME) == 0:
        return True
    source_words, target_words = (
        [word for word in map(str.lower, _NAME_WORD.findall(name)) if word not in _ID_WORDS]
        for name in (source_name, target_name)
    )
    stems = ["".join(source_words), "".join(target_words)]
    return (
        not set(source_words).isdisjoint(target_words)
        or not _DIRECTION_WORDS.isdisjoint([*source_words, *target_words])
        or stems[0][:_MIN_STEM_LENGTH] == stems[1][:_MIN_STEM_LENGTH]
        or max(map(len, stems)) <= 1
    )
