"""The conventions that networkx, Matrix Market and KONECT add to delimited text."""

import re
from collections.abc import Sequence

from hogwild_w2v.config.schema import Config
from hogwild_w2v.errors import InputError

_ATTRIBUTES = re.compile(r"\{(?:'.*)?\}$", re.MULTILINE)  # as networkx writes them
_WEIGHT_ATTRIBUTE = re.compile(r"\{.*'weight': (?:np\.\w+\()?([^,)}]+).*\}$", re.MULTILINE)
_COLON_AFTER_NODE = re.compile(r"^(\S+):(?=\s)", re.MULTILINE)
_MATRIX_HEADER = re.compile(r"(%%?MatrixMarket.*\n(?:[ \t]*(?:%.*)?\n)*+)[ \t]*(\d+[ \t]+\d+[ \t]+\d+)[ \t]*(?=\n)")
_MATRIX_SIZE_COMMENT = re.compile(r"% MatrixMarket size (\d+)\s+(\d+)")
_KONECT_BANNER = re.compile(r"%\s*(sym|asym|bip)\b")
# For each format that is not a list of edges: the pattern of its start, and the function that reads it.
_UNSUPPORTED_FORMATS = {
    "GML": (r"(?:(?:Creator|Version|#).*|\s)*+graph\s*\[", "networkx.read_gml(path, label='id')"),
    "XML": (r"\s*<(?:\?xml|graphml|gexf)\b", "networkx.read_graphml(path) or networkx.read_gexf(path)"),
    "Pajek": (r"(?i)(?:(?:%|\*network).*|\s)*+\*vertices\s+\d", "networkx.read_pajek(path)"),
    "DOT": (r"\s*(?:strict\s+)?(?:di)?graph\s+[^\s{]*\s*\{", "networkx.nx_pydot.read_dot(path)"),
    "a dense Matrix Market array": (r"%%?MatrixMarket\s+matrix\s+array", "scipy.io.mmread(path)"),
}


def rewrite_annotations(text: str, config: Config) -> str:
    """Reduce complete lines to nodes, weights and comments, preserving the line count.

    Args:
        text: A block of lines.
        config: Supplies `adjacency` and `legacy_edges`.

    Returns:
        The block, with networkx's attributes replaced by the weight, and Matrix Market's size line as a comment.

    Raises:
        InputError: `text` starts a document in a format that is not a list of edges.
    """
    for name, (pattern, read_call) in _UNSUPPORTED_FORMATS.items():
        if not config.legacy_edges and re.match(pattern, text):
            raise InputError(f"The graph is {name}, not an edge list. In Python, pass {read_call} to train().")
    if (header := _MATRIX_HEADER.match(text)) and (text.startswith("%%") or not config.legacy_edges):
        text = f"{header[1]}% MatrixMarket size {header[2]}{text[header.end() :]}"
    if "}" in text:
        text = _ATTRIBUTES.sub("", _WEIGHT_ATTRIBUTE.sub(r"\1", text))
    return _COLON_AFTER_NODE.sub(r"\1", text) if config.adjacency and ":" in text else text


def declares_columns(comments: Sequence[str]) -> bool:
    """Return whether the leading `comments` name a format whose columns are source, target, weight and then others."""
    return any(_KONECT_BANNER.match(line) or _MATRIX_SIZE_COMMENT.match(line) for line in comments)


def declares_bipartite(comments: Sequence[str]) -> bool:
    """Return whether the leading `comments` have KONECT's `bip`, or the size of a rectangular matrix."""
    return any(
        ((banner := _KONECT_BANNER.match(line)) and banner[1] == "bip")
        or ((size := _MATRIX_SIZE_COMMENT.match(line)) and size[1] != size[2])
        for line in comments
    )
