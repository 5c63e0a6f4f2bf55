"""A chart on matplotlib's axes. Each chart lays itself out, so this module needs no code for any kind of chart."""

from typing import TYPE_CHECKING

from .drawing.shapes import Chart, Drawing, Size

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_PIXELS_PER_INCH = 96  # as in CSS, which sizes the SVG


def plot(chart: Chart, ax: "Axes | None" = None) -> "Axes":
    """Fit the chart into the axes, or draw it on a new figure of its own size, and return the axes."""
    if ax is None:
        drawing = chart.drawing()
        ax = _new_axes(drawing)
    else:
        drawing = chart.drawing(_size(ax))
    from .painting import paint

    paint(drawing, ax)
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


def _size(ax: "Axes") -> Size:
    """The width and height of the axes, in the pixels of a drawing."""
    scale = _PIXELS_PER_INCH / ax.figure.dpi
    return ax.bbox.width * scale, ax.bbox.height * scale
