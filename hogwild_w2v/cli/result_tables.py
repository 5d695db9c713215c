"""Formatting of results as tables or JSON."""

import json
from collections.abc import Iterable
from typing import Any

from rich import box
from rich.table import Table
from rich.text import Text

from hogwild_w2v.cli.terminal import escape_control_characters


def print_json(content: object) -> None:
    """Print `content` to stdout as indented JSON."""
    print(json.dumps(content, indent=2))


def build_table(
    title: str | None, headers: list[str], rows: Iterable[Iterable[object]], text_column_count: int = 1
) -> Table:
    """Build a table whose text is escaped.

    Args:
        title: The title, if any.
        headers: The column headers. If all are empty, the header row is omitted.
        rows: The cells, which are converted with `str`.
        text_column_count: The number of leading columns that are left-aligned. The rest are right-aligned.

    Returns:
        The table, ready to print.
    """
    table = Table(box=box.SIMPLE_HEAD, show_header=any(headers), show_edge=False, pad_edge=False)
    if title:
        table.title, table.title_justify = Text(escape_control_characters(title), "bold"), "left"
        table.min_width = min(len(title), 78)
    for index, header in enumerate(headers):
        table.add_column(
            Text(escape_control_characters(header)),
            justify="left" if index < text_column_count else "right",
            overflow="fold",
        )
    for row in rows:
        table.add_row(*(Text(escape_control_characters(cell)) for cell in row))
    return table


def format_number(value: float | None, format_spec: str) -> str:
    """Return `value` formatted with `format_spec`, or "n/a" for None."""
    return "n/a" if value is None else format(value, format_spec)


def build_score_table(result: dict[str, Any]) -> Table:
    """Return a table of `result`, an analogy or word-pair result of `Embeddings.evaluate`."""
    title = f"{result['name']}, among the first {result['candidates']:,} words (cut-off {result['restrict_vocab']:,})"

    def format_coverage(section: dict[str, Any]) -> str:
        return f"{section['covered']:,} of {section['total']:,} ({section['covered'] / section['total']:.0%})"

    if result["kind"] == "pairs":
        subsets = {"all": result} | (
            {"in the vocabulary": result["in_vocabulary"]} if "in_vocabulary" in result else {}
        )
        rows = [
            [
                name,
                format_number(subset["spearman"], ".3f"),
                format_number(subset["pearson"], ".3f"),
                format_coverage(subset),
            ]
            for name, subset in subsets.items()
        ]
        return build_table(title, ["Pairs", "Spearman", "Pearson", "Covered"], rows)
    sections = [
        *result["sections"].items(),
        *((name, result[name]) for name in ("semantic", "syntactic")),
        ("total", result),
        *([("with unknown words", result["with_subwords"])] if "with_subwords" in result else []),
    ]
    rows = [
        [name, format_number(section["accuracy"], ".1%"), format_coverage(section)]
        for name, section in sections
        if section["total"]
    ]
    table = build_table(title, ["Section", "Accuracy", "Covered"], rows)
    for totals_row in table.rows[len(result["sections"]) :]:
        totals_row.style = "bold"
    return table
