"""The keys of a bipartite graph's nodes. The side is a prefix of the key, so every vector file format preserves it."""

from typing import Literal

Side = Literal["source", "target"]

SIDES: tuple[Side, Side] = ("source", "target")


def format_node_key(side: Side, node: object) -> str:
    """Return the key of the id `node` on `side`, such as "target:296"."""
    return f"{side}:{node}"


def parse_side(key: object) -> Side | None:
    """Return the side in `key`, or None if it has no side prefix."""
    prefix, colon, _ = str(key).partition(":")
    return prefix if colon and prefix in SIDES else None  # type: ignore[return-value]
