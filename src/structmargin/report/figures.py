"""The package's pictures on matplotlib's axes."""

from dataclasses import replace
from functools import singledispatch
from typing import Any

import numpy as np

from .drawing.colours import FAINT, diverging, text_on
from .drawing.curves import Curves
from .drawing.heatmap import BARRED, Heatmap
from .drawing.shapes import Box, Dot, Drawing, Line

_INCH, _POINT = 96, 4 / 3  # in the pixels of a drawing
_LITERAL = {"parse_math": False, "usetex": False}  # a $ in a label is a dollar
_SIDES = {"start": "left", "middle": "center", "end": "right"}


def _axes(ax: Any, width: float, height: float, layout: str | None = "constrained") -> Any:
    if ax is not None:
        return ax
    try:
        from matplotlib import pyplot
    except ImportError:
        raise ImportError(
            "structmargin.plots needs matplotlib: run `pip install matplotlib`, or install structmargin with its extra "
            "`plots`. The command `structmargin report` draws the same pictures without it."
        ) from None
    figure = pyplot.figure(figsize=(width / _INCH, height / _INCH), layout=layout)
    return figure.add_subplot() if layout else figure.add_axes((0, 0, 1, 1))


def _room(ax: Any) -> np.ndarray:
    """The width and height of some axes, in the pixels of a drawing."""
    return ax.bbox.size / ax.figure.dpi * _INCH


@singledispatch
def plot(picture: Any, ax: Any = None) -> Any:
    """Draw on the axes, or on a new figure of the picture's own size, and return the axes."""
    raise TypeError(f"{type(picture).__name__} is not a picture")


@plot.register
def _curves(curves: Curves, ax: Any = None) -> Any:
    ax = _axes(ax, 1.2 * curves.size[0], 1.2 * curves.size[1])
    for series in curves.series:
        dots = series.kind == "dots" or len(series.x) == 1
        style = "o" if dots else "--" if series.kind == "dashed" else "-"
        looks = {"color": series.colour, "linewidth": series.width / _POINT, "markersize": 4, "solid_capstyle": "butt"}
        ax.plot(series.x, series.y, style, label=series.name, clip_on=not dots, **looks)
    for name, axis in (("x", curves.x), ("y", curves.y)):
        ax.set(**{f"{name}scale": "log" if axis.log else "linear", f"{name}label": axis.title})
        getattr(ax, f"set_{name}ticks")(*zip(*axis.ticks, strict=True))
        ax.set(**{f"{name}lim": (axis.low, axis.high)})
    ax.minorticks_off()
    ax.grid(color=FAINT)
    ax.set_axisbelow(True)
    if curves.series:
        ax.legend(frameon=False)
    return ax


@plot.register
def _heatmap(heatmap: Heatmap, ax: Any = None) -> Any:
    if ax is None:
        own = heatmap.drawing()
        ax = _axes(None, own.width + 30, own.height + 40)
    else:
        heatmap = replace(heatmap, room=0.8 * _room(ax).min())
    from matplotlib.colors import LinearSegmentedColormap

    colours = LinearSegmentedColormap.from_list("signed", [diverging(shade) for shade in (-1, 0, 1)], 255)
    image = ax.imshow(heatmap.shades, cmap=colours.with_extremes(bad=BARRED), vmin=-1, vmax=1, interpolation="nearest")
    rows, columns, upright = heatmap.names()
    font = {"fontsize": heatmap.label_size / _POINT, **_LITERAL}
    ax.set_xticks(range(len(columns)), columns, rotation=90 * upright, **font)
    ax.set_yticks(range(len(rows)), rows, **font)
    ax.set(ylabel=heatmap.axes[0], xlabel=heatmap.axes[1])
    ax.tick_params(length=0)
    numbers, size = heatmap.numbers()
    for (row, column), text in numbers.items():
        looks = {"fontsize": size / _POINT, "color": text_on(heatmap.shades[row, column])}
        ax.text(column, row, text, ha="center", va="center_baseline", in_layout=False, **looks)
    pad = 0.03 if ax.figure.get_constrained_layout() else 0.2  # which otherwise must clear the labels
    key = ax.figure.colorbar(image, ax=ax, location="bottom", fraction=0.04, aspect=30, pad=pad)
    key.set_ticks([shade for shade, _ in heatmap.ticks], labels=[text for _, text in heatmap.ticks], fontsize=8)
    key.set_label(heatmap.key, fontsize=8)
    return ax


@plot.register
def _drawing(drawing: Drawing, ax: Any = None) -> Any:
    ax = _axes(ax, drawing.width, drawing.height, layout=None)
    from matplotlib.collections import LineCollection, PatchCollection
    from matplotlib.patches import Circle, Rectangle

    points = (_room(ax) / (drawing.width, drawing.height)).min() / _POINT  # for each pixel
    ax.set(xlim=(0, drawing.width), ylim=(drawing.height, 0), aspect="equal")
    ax.set_axis_off()
    lines: list[Line] = []
    patches: list[Any] = []
    for shape in drawing.shapes:
        if isinstance(shape, Line):
            lines.append(shape)
        elif isinstance(shape, Box):
            patches.append(Rectangle((shape.x, shape.y), shape.width, shape.height, facecolor=shape.colour, lw=0))
        elif isinstance(shape, Dot):
            patches.append(Circle((shape.x, shape.y), shape.radius, facecolor=shape.colour, lw=0))
        else:
            font = {"size": shape.size * points, "color": shape.colour, "weight": "bold" if shape.bold else "normal"}
            ax.text(shape.x, shape.y + 0.35 * shape.size, shape.text, ha=_SIDES[shape.anchor], **font, **_LITERAL)
    looks = {"colors": [line.colour for line in lines], "linewidths": [line.width * points for line in lines]}
    ax.add_collection(LineCollection([line.points for line in lines], zorder=1, **looks))
    ax.add_collection(PatchCollection(patches, match_original=True, zorder=2))
    return ax
