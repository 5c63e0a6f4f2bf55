"""A drawing's shapes on matplotlib's axes. Each chart lays itself out, so this file knows no kind of chart."""

from typing import TYPE_CHECKING, Literal

from .drawing.shapes import Box, Chart, Dot, Drawing, Line, Text

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_PIXELS_PER_INCH, _POINTS_PER_PIXEL = 96, 0.75  # as in CSS, which sizes the SVG
_ALIGNMENTS: dict[str, Literal["left", "center", "right"]] = {"start": "left", "middle": "center", "end": "right"}


def plot(chart: Chart, ax: "Axes | None" = None) -> "Axes":
    """Fit the chart into the axes, or draw it on a new figure of its own size, and return the axes."""
    if ax is None:
        drawing = chart.drawing()
        ax = _new_axes(drawing)
    else:
        drawing = chart.drawing(_size(ax))
    width, height = _size(ax)
    _paint(drawing, ax, _POINTS_PER_PIXEL * min(width / drawing.width, height / drawing.height))
    return ax


def _new_axes(drawing: Drawing) -> "Axes":
    try:
        from matplotlib import pyplot
    except ImportError:
        raise ImportError(
            "structmargin.plots needs matplotlib: run `pip install matplotlib`, or install structmargin with its extra "
            "`plots`. The command `structmargin report` draws the same pictures without it."
        ) from None
    height = drawing.height + 32  # The strip above the axes leaves room for a title.
    figure = pyplot.figure(figsize=(drawing.width / _PIXELS_PER_INCH, height / _PIXELS_PER_INCH))
    return figure.add_axes((0, 0, 1, drawing.height / height))


def _size(ax: "Axes") -> tuple[float, float]:
    """The width and height of the axes, in the pixels of a drawing."""
    scale = _PIXELS_PER_INCH / ax.figure.dpi
    return ax.bbox.width * scale, ax.bbox.height * scale


def _paint(drawing: Drawing, ax: "Axes", points_per_pixel: float) -> None:
    """Boxes lie at the bottom, then lines, dots and text. Each kind but text is one collection, which draws fast."""
    from matplotlib.collections import LineCollection, PatchCollection
    from matplotlib.patches import Circle, Rectangle

    ax.set(xlim=(0, drawing.width), ylim=(drawing.height, 0), aspect="equal")
    ax.set_axis_off()
    boxes, lines, dots = drawing.all(Box), drawing.all(Line), drawing.all(Dot)
    rectangles = [Rectangle((box.x, box.y), box.width, box.height) for box in boxes]
    ax.add_collection(PatchCollection(rectangles, facecolors=[box.colour for box in boxes], linewidths=0, zorder=1))
    strokes = LineCollection(
        [line.points for line in lines],
        colors=[line.colour for line in lines],
        linewidths=[line.width * points_per_pixel for line in lines],
        linestyles=["dashed" if line.dashed else "solid" for line in lines] or "solid",
        zorder=2,
    )
    ax.add_collection(strokes)
    circles = [Circle((dot.x, dot.y), dot.radius) for dot in dots]
    ax.add_collection(PatchCollection(circles, facecolors=[dot.colour for dot in dots], linewidths=0, zorder=3))
    for text in drawing.all(Text):
        ax.text(
            *((text.x + text.descent, text.y) if text.upright else (text.x, text.y + text.descent)),
            text.text,
            horizontalalignment=_ALIGNMENTS[text.anchor],
            size=text.size * points_per_pixel,
            color=text.colour,
            weight="bold" if text.bold else "normal",
            rotation=90 if text.upright else 0,
            rotation_mode="anchor",
            parse_math=False,  # A $ in a label is a dollar sign.
            usetex=False,
            in_layout=False,
            zorder=4,
        )
