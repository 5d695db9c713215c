"""The explorer: one page that holds its data, script and style."""

import base64
import hashlib
import json
from pathlib import Path

from hogwild_w2v.plots.canvas import make_palette, to_dark_theme_color
from hogwild_w2v.plots.categories import WordSelection
from hogwild_w2v.plots.projection import Layout
from hogwild_w2v.system.filesystem import write_bytes
from hogwild_w2v.vectors.display_names import ItemNames

NEIGHBOR_COUNT = 10
_PAGE_DIRECTORY = Path(__file__).with_name("page")
# In execution order.
_SCRIPTS = ("data", "view", "labels", "drawing", "gestures", "matching", "panel", "search", "selection")


def write_explorer(names: ItemNames, selection: WordSelection, layout: Layout, title: str, path: Path) -> None:
    """Write the page. Its content depends only on the mapped words, so it reveals nothing about the others.

    Args:
        names: The vectors, and the display names of their words.
        selection: The mapped rows and their categories.
        layout: The coordinates of the mapped rows, and their neighbours among themselves.
        title: The heading of the page.
        path: The output file.
    """
    words = [names.vectors.words[row] for row in selection.row_indices.tolist()]
    has_display_names = any(word in names.display_names for word in words)
    palette = make_palette(len(selection.group_names))
    data = {
        "title": title,
        "words": list(map(str, words)),
        "names": list(map(names.get_display_name, words)) if has_display_names else None,
        "x": layout.points[:, 0].round(5).tolist(),
        "y": layout.points[:, 1].round(5).tolist(),
        "groups": selection.group_indices.tolist(),
        "groupNames": selection.group_names,
        "legendTitle": selection.legend_title,
        "clustered": selection.is_clustered,
        "colours": palette,
        "darkColours": list(map(to_dark_theme_color, palette)),
        "neighbours": layout.neighbor_indices[:, :NEIGHBOR_COUNT].tolist(),
        "cosines": layout.cosines[:, :NEIGHBOR_COUNT].astype(float).round(3).tolist(),
    }
    script = "\n".join(_read_page_file(f"{name}.js") for name in _SCRIPTS)
    substitutions = {
        "style": _read_page_file("style.css"),
        "script_hash": base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        "script": script,
        # The data goes in last, and without a `<`, so that no token can close its element or match a placeholder.
        "data": json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),
    }
    page = _read_page_file("page.html")
    for name, content in substitutions.items():
        page = page.replace("{{" + name + "}}", content)
    write_bytes(path, page.encode())


def _read_page_file(name: str) -> str:
    return (_PAGE_DIRECTORY / name).read_text("utf-8")
