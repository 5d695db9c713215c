"""What all figures share: colours, label escaping, and saving."""

import colorsys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from hogwild_w2v.errors import InputError, require_extra
from hogwild_w2v.system.filesystem import atomic_write

# Dark enough to read as text on white.
BASE_COLORS = [
    "#1f6fb4", "#d9590b", "#2a8a2e", "#cf2530", "#8452b5", "#8c564b", "#d1409f",
    "#0e8f9e", "#8a8400", "#283593", "#00695c", "#880e4f", "#b07400", "#546e7a",
]  # fmt: skip
UNCATEGORIZED_COLOR = "#b4b9c0"
MAX_LABEL_LENGTH = 36


def make_palette(count: int) -> list[str]:
    """Return `count` distinct colours: `BASE_COLORS`, then hues that advance by the golden angle."""
    generated_colors = (
        _hls_to_hex(index * 0.382 % 1, (0.3, 0.42)[index % 2], 0.6) for index in range(len(BASE_COLORS), count)
    )
    return [*BASE_COLORS[:count], *generated_colors]


def to_dark_theme_color(color: str) -> str:
    """Return a variant of the hex `color` that is light enough for text on a dark background."""
    hue, lightness, saturation = colorsys.rgb_to_hls(*(channel / 255 for channel in bytes.fromhex(color[1:])))
    return _hls_to_hex(hue, 0.42 + 0.6 * lightness, min(saturation, 0.75))


def _hls_to_hex(hue: float, lightness: float, saturation: float) -> str:
    return "#" + bytes(round(255 * channel) for channel in colorsys.hls_to_rgb(hue, lightness, saturation)).hex()


def format_label(text: object) -> str:
    """Return `text`, truncated to `MAX_LABEL_LENGTH` and without the control characters that SVG forbids."""
    label = "".join(character if character.isprintable() else "\ufffd" for character in str(text))
    return label if len(label) <= MAX_LABEL_LENGTH else f"{label[: MAX_LABEL_LENGTH - 1]}…"


def get_image_format(path: Path) -> str:
    """Return `png` or `svg` from the suffix of `path`. Raise an error for any other, or if Matplotlib is missing."""
    require_extra("plot", "Drawing", "matplotlib")
    if path.suffix.lower() not in (".png", ".svg"):
        raise InputError(f"End the picture's name in .png or .svg, not {path.name}.")
    return path.suffix[1:].lower()


@contextmanager
def open_figure(path: Path, width: float, height: float) -> Iterator[Any]:
    """Yield a figure of `width` x `height` inches, and save it to `path` on exit. No window or pyplot state is used."""
    file_format = get_image_format(path)
    import matplotlib
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure

    style: Any = {
        "text.parse_math": False,  # `$x^$` is a token, not a formula
        "text.usetex": False,
        "svg.fonttype": "none",  # The viewer's fonts cover more scripts than Matplotlib's.
        "svg.hashsalt": "hogwild-w2v",
        "axes.spines.top": False,
        "axes.spines.right": False,
    }
    with matplotlib.rc_context(style), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(Glyph|Matplotlib currently does not support)")
        figure = Figure(figsize=(width, height), dpi=110, layout="constrained")
        FigureCanvasAgg(figure)
        yield figure
        with atomic_write(path) as file:
            figure.savefig(file, format=file_format, metadata={"Date": None} if file_format == "svg" else None)
