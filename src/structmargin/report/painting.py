"""A drawing's shapes as matplotlib's artists. Import this module only when matplotlib is known to be installed."""

from typing import Literal

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.collections import LineCollection, PatchCollection
from matplotlib.patches import Circle, Rectangle
from matplotlib.text import Text as Label

from .drawing.shapes import Box, Dot, Drawing, Line, Text

_ALIGNMENTS: dict[str, Literal["left", "center", "right"]] = {"start": "left", "middle": "center", "end": "right"}


def paint(drawing: Drawing, ax: Axes) -> None:
    """Boxes lie at the bottom, then lines, dots and text. Each kind but text is one collection, which draws fast."""
    ax.set(xlim=(0, drawing.width), ylim=(drawing.height, 0), aspect="equal")
    ax.set_axis_off()
    boxes, lines, dots = drawing.all(Box), drawing.all(Line), drawing.all(Dot)
    rectangles = [Rectangle((box.x, box.y), box.width, box.height) for box in boxes]
    ax.add_collection(PatchCollection(rectangles, facecolors=[box.colour for box in boxes], linewidths=0, zorder=1))
    strokes = LineCollection(
        [line.points for line in lines],
        colors=[line.colour for line in lines],
        linestyles=["dashed" if line.dashed else "solid" for line in lines] or "solid",
        zorder=2,
    )
    ax.add_collection(strokes)
    circles = [Circle((dot.x, dot.y), dot.radius) for dot in dots]
    ax.add_collection(PatchCollection(circles, facecolors=[dot.colour for dot in dots], linewidths=0, zorder=3))
    labels = [(_label(text, ax), text.size) for text in drawing.all(Text)]
    ax.add_artist(_Scaler(ax, labels, strokes, [line.width for line in lines]))


def _label(text: Text, ax: Axes) -> Label:
    x, y = (text.x + text.descent, text.y) if text.upright else (text.x, text.y + text.descent)
    return ax.text(
        x,
        y,
        text.text,
        horizontalalignment=_ALIGNMENTS[text.anchor],
        color=text.colour,
        weight="bold" if text.bold else "normal",
        rotation=90 if text.upright else 0,
        rotation_mode="anchor",
        parse_math=False,  # A $ in a label is a dollar sign.
        usetex=False,
        in_layout=False,
        clip_on=True,
        zorder=4,
    )


class _Scaler(Artist):
    """An invisible artist that keeps fonts and line widths in proportion to the drawing.

    matplotlib fixes those in points, yet a figure's layout or its user may resize the axes at any time.
    """

    zorder = 0  # It is drawn before the artists that it resizes.

    def __init__(self, ax: Axes, labels: list[tuple[Label, float]], strokes: LineCollection, widths: list[float]):
        super().__init__()
        self.ax, self.labels, self.strokes, self.widths = ax, labels, strokes, widths
        self.set_in_layout(False)

    def draw(self, renderer: RendererBase) -> None:
        left, right = self.ax.get_xlim()
        points_per_pixel = 72 * self.ax.bbox.width / self.ax.figure.dpi / abs(right - left)
        for label, size in self.labels:
            label.set_fontsize(size * points_per_pixel)
        self.strokes.set_linewidth([width * points_per_pixel for width in self.widths])
