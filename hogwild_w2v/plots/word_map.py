"""The t-SNE map as a static image."""

import logging
from pathlib import Path
from typing import Any

import numpy as np

from hogwild_w2v.plots.canvas import UNCATEGORIZED_COLOR, format_label, make_palette, open_figure
from hogwild_w2v.plots.categories import MAX_GROUPS, NO_GROUP, WordSelection
from hogwild_w2v.vectors.display_names import ItemNames

log = logging.getLogger(__name__)

MAX_LABELS = 400
FONT_SIZE = 9
_DIRECTIONS = np.exp(2j * np.pi * np.array([0, 6, 3, 9, 1, 5, 7, 11, 2, 4, 8, 10]) / 12)
_DISTANCES = (5, 14, 26, 40, 56)  # pixels from a point to its label
_LABEL_BACKGROUND = {"facecolor": "white", "alpha": 0.7, "linewidth": 0, "pad": 0}  # keeps a label readable over dots


def draw_map(names: ItemNames, selection: WordSelection, points: np.ndarray, path: Path) -> None:
    """Draw a labelled scatter plot.

    Args:
        names: The vectors and their display names.
        selection: The mapped rows and their groups.
        points: Their coordinates in the unit square.
        path: The output image.
    """
    with open_figure(path, 13, 9) as figure:
        axes = figure.subplots()
        axes.set(xlim=(-0.07, 1.07), ylim=(-0.05, 1.05))
        axes.axis("off")
        axes.scatter(*points[selection.group_indices == NO_GROUP].T, s=7, color=UNCATEGORIZED_COLOR, linewidths=0)
        scatter_plots = [
            axes.scatter(*points[selection.group_indices == group].T, s=18, color=color, linewidths=0)
            for group, color in enumerate(make_palette(len(selection.group_names)))
        ]
        figure.legend(
            scatter_plots[:MAX_GROUPS],
            list(map(format_label, selection.group_names[:MAX_GROUPS])),
            loc="outside right upper",
            title=format_label(selection.legend_title),
            frameon=False,
            markerscale=1.6,
        )
        figure.draw_without_rendering()
        figure.set_layout_engine("none")  # Labels are placed in pixels, so nothing may move now.
        label_indices = np.argsort(selection.group_indices == NO_GROUP, kind="stable")[:MAX_LABELS]
        words = [
            format_label(names.get_display_name(names.vectors.words[row]))
            for row in selection.row_indices[label_indices]
        ]
        is_dense = np.mean(selection.group_indices != NO_GROUP) > 0.9
        _draw_labels(axes, words, points[label_indices], selection.group_indices[label_indices], is_dense)
        if path.suffix.lower() == ".png":
            _warn_of_missing_glyphs(words)


def _draw_labels(axes: Any, words: list[str], points: np.ndarray, groups: np.ndarray, is_dense: bool) -> None:
    """Draw each label at the nearest free position. Omit a label that has none, so that the others stay legible."""
    pixels, bounds = axes.transData.transform(points), axes.get_window_extent()
    occupied_boxes = np.column_stack([pixels, np.full_like(pixels, 3)])[groups != NO_GROUP]  # centres and half sizes
    palette = make_palette(groups.max() + 1)
    for word, point, pixel, group in zip(words, points, pixels, groups, strict=True):
        color = "#70757c" if group == NO_GROUP else palette[group]
        text = axes.text(*point, word, size=FONT_SIZE - (group == NO_GROUP), color=color, ha="center", va="center")
        half_size = text.get_window_extent().size / 2 + (5 if group == NO_GROUP else 1)
        distance_count = 1 if group == NO_GROUP else 2 if is_dense else len(_DISTANCES)
        distances = np.repeat(_DISTANCES[:distance_count], len(_DIRECTIONS))
        directions = np.resize(_DIRECTIONS, len(distances)).view(float).reshape(-1, 2)
        candidates = pixel + directions * (distances[:, None] + half_size)
        overlaps = (
            (np.abs(candidates[:, None] - occupied_boxes[:, :2]) < half_size + occupied_boxes[:, 2:])
            .all(axis=2)
            .any(axis=1)
        )
        free_indices = np.flatnonzero(
            ~overlaps
            & (candidates - half_size > bounds.min).all(axis=1)
            & (candidates + half_size < bounds.max).all(axis=1)
        )
        if not free_indices.size:
            text.remove()
            continue
        position, to_data = candidates[free_indices[0]], axes.transData.inverted().transform
        occupied_boxes = np.vstack([occupied_boxes, [*position, *half_size]])
        text.set(position=to_data(position), bbox=_LABEL_BACKGROUND)
        if distances[free_indices[0]] > _DISTANCES[0]:
            axes.plot(
                *np.transpose([point, to_data(position - directions[free_indices[0]] * half_size)]),
                color=color,
                lw=0.4,
                alpha=0.5,
            )


def _warn_of_missing_glyphs(words: list[str]) -> None:
    from matplotlib import font_manager

    font = font_manager.get_font(font_manager.findfont(font_manager.FontProperties()))
    if unrenderable_words := [
        word for word in words if not all(font.get_char_index(ord(character)) for character in word)
    ]:
        log.warning(
            f"The PNG's font lacks letters of {len(unrenderable_words)} labels, such as "
            f"{unrenderable_words[0]}. An .svg shows them."
        )
