"""A drawing as a list of shapes, in pixels from the top left, and its SVG."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol, TypeVar

from structmargin.characters import cell_width

from .colours import INK, PAPER, RULE
from .markup import Markup, tag

FONT = "system-ui, 'Segoe UI', Helvetica, Arial, sans-serif"
_EMS = {**dict.fromkeys("iljI.,:;'|!/ ", 0.34), **dict.fromkeys("frt()[]-", 0.42), **dict.fromkeys("mwMW@%…", 1.0)}


def text_width(text: str, size: float = 12) -> float:
    """An estimate in pixels, on the generous side, since the reader's font is not known."""
    return size * sum(_EMS.get(c) or (0.73 if c.isupper() else (0, 0.63, 1.0)[cell_width(c)]) for c in text)


class Box(NamedTuple):
    x: float
    y: float
    width: float
    height: float
    colour: str
    tip: str | None = None  # the tooltip

    def svg(self) -> Markup:
        place = {"x": self.x, "y": self.y, "width": self.width, "height": self.height}
        return tag("rect", self.tip and tag("title", self.tip), **place, fill=self.colour)


class Line(NamedTuple):
    points: Sequence[tuple[float, float]]
    colour: str = RULE
    width: float = 1.0
    dashed: bool = False

    def svg(self) -> Markup:
        points = " ".join(f"{x:.1f},{y:.1f}" for x, y in self.points)
        stroke = {"stroke": self.colour, "stroke_width": self.width, "stroke_dasharray": "5 4" if self.dashed else None}
        return tag("polyline", points=points, fill="none", stroke_linejoin="round", **stroke)


class Dot(NamedTuple):
    x: float
    y: float
    radius: float
    colour: str

    def svg(self) -> Markup:
        return tag("circle", cx=self.x, cy=self.y, r=self.radius, fill=self.colour)


class Text(NamedTuple):
    """Printable text, centred vertically on `y`. Upright text is rotated to read from the bottom up."""

    x: float
    y: float
    text: str
    anchor: str = "middle"  # or "start" or "end"
    size: float = 12
    colour: str = INK
    bold: bool = False
    upright: bool = False

    @property
    def descent(self) -> float:
        """How far the baseline lies below the middle."""
        return 0.35 * self.size

    def svg(self) -> Markup:
        return tag(
            "text",
            self.text,
            x=self.x,
            y=self.y + self.descent,
            text_anchor=self.anchor,
            font_size=self.size,
            fill=self.colour,
            font_weight=600 if self.bold else None,
            transform=f"rotate(-90 {self.x:.2f} {self.y:.2f})" if self.upright else None,
            pointer_events="none" if self.size < 12 else None,  # a number must not block its cell's tooltip
        )


Shape = Box | Line | Dot | Text
_Kind = TypeVar("_Kind", Box, Line, Dot, Text)
Size = tuple[float, float]  # width and height


class Chart(Protocol):
    def drawing(self, room: Size | None = None) -> "Drawing":
        """The chart as shapes, at its natural size or adapted to the given room as far as it can be."""


@dataclass
class Drawing:
    """`title` is the alternative text of the picture."""

    title: str
    width: float
    height: float
    shapes: list[Shape] = field(default_factory=list)

    def add(self, *shapes: Shape) -> None:
        self.shapes += shapes

    def all(self, kind: type[_Kind]) -> list[_Kind]:
        return [shape for shape in self.shapes if isinstance(shape, kind)]

    def drawing(self, room: Size | None = None) -> "Drawing":
        """A finished drawing is a `Chart` whose layout is fixed."""
        return self

    def svg(self) -> Markup:
        """The SVG has a white background, so that it can be read in a dark notebook too."""
        width, height = round(self.width), round(self.height)
        return tag(
            "svg",
            *(shape.svg() for shape in [Box(0, 0, width, height, PAPER), *self.shapes]),
            xmlns="http://www.w3.org/2000/svg",
            width=width,
            height=height,
            viewBox=f"0 0 {width} {height}",
            font_family=FONT,
            role="img",
            aria_label=self.title,
        )
