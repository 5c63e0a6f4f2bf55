"""Charts of lines."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import numpy as np

from .colours import FAINT, MUTED
from .shapes import Dot, Drawing, Line, Size, Text, text_width

_LEAST_SIZE = (300, 200)  # the pixels in which the ticks' labels still stand apart


class Series(NamedTuple):
    """A point that is not finite breaks the line. The kind is "solid", "dashed", "dots" or "band", a broad line."""

    name: str
    x: np.ndarray
    y: np.ndarray
    colour: str
    kind: str = "solid"

    @property
    def width(self) -> float:
        return {"band": 6.0, "dashed": 1.2}.get(self.kind, 1.8)


class Axis(NamedTuple):
    """From `low`, at the left or the bottom, to `high`."""

    title: str
    low: float
    high: float
    ticks: list[tuple[float, str]]
    log: bool = False

    @classmethod
    def linear(cls, title: str, low: float, high: float, whole: bool = False) -> "Axis":
        """An axis with round ticks. It ends at ticks, or exactly at `low` and `high` if it counts `whole` numbers."""
        if high - low <= 1e-9 * abs(high):
            low, high = (low, low + 1) if whole or not high else (low - abs(low) / 10, high + abs(high) / 10)
        power = 10.0 ** math.floor(math.log10((high - low) / 6))
        step = max(next(power * k for k in (1, 2, 5, 10) if high - low <= 6 * power * k), whole)
        first, last = math.floor(low / step), math.ceil(high / step)
        values = [k * step for k in range(first, last + 1) if not whole or low <= k * step <= high]
        ends = (low, high) if whole else (values[0], values[-1])
        return cls(title, *ends, [(value, f"{value:,.12g}") for value in values])

    @classmethod
    def logarithmic(cls, title: str, low: float, high: float, label: Callable[[float], str]) -> "Axis":
        """An axis that extends two positive numbers to the nearest powers of ten."""
        first = math.floor(math.log10(low))
        last = max(math.ceil(math.log10(high)), first + 1)
        powers = range(last, first - 1, -math.ceil((last - first) / 7))
        return cls(title, 10.0**first, 10.0**last, [(10.0**k, label(10.0**k)) for k in reversed(powers)], log=True)

    def share(self, values: object) -> np.ndarray:
        """The positions of the values along the axis, from 0 to 1."""
        scale = np.log10 if self.log else np.asarray
        return (scale(np.asarray(values, float)) - scale(self.low)) / (scale(self.high) - scale(self.low))


@dataclass
class Curves:
    title: str
    x: Axis
    y: Axis
    series: list[Series]
    size: Size = (500, 300)

    def drawing(self, room: Size | None = None) -> Drawing:
        """The chart takes the proportions of the room, but is never smaller than its labels need."""
        width, height = room or self.size
        legend_width = sum(_legend_width(series) for series in self.series)
        left = 34 + max(text_width(text, 11) for _, text in self.y.ticks)
        enlargement = max(1.0, max(left + legend_width, _LEAST_SIZE[0]) / width, _LEAST_SIZE[1] / height)
        drawing = Drawing(self.title, width * enlargement, height * enlargement)
        right, top, bottom = drawing.width - 18, 36, drawing.height - 44

        def across(values: object) -> list[float]:
            return (left + self.x.share(values) * (right - left)).tolist()

        def down(values: object) -> list[float]:
            return (bottom + self.y.share(values) * (top - bottom)).tolist()

        for (_, text), x in zip(self.x.ticks, across([value for value, _ in self.x.ticks]), strict=True):
            drawing.add(Line([(x, top), (x, bottom)], FAINT), Text(x, bottom + 13, text, size=11, colour=MUTED))
        for (_, text), y in zip(self.y.ticks, down([value for value, _ in self.y.ticks]), strict=True):
            drawing.add(Line([(left, y), (right, y)], FAINT), Text(left - 7, y, text, "end", 11, MUTED))
        drawing.add(
            Line([(left, top), (left, bottom), (right, bottom)]),
            Text((left + right) / 2, bottom + 32, self.x.title, colour=MUTED),
            Text(10, (top + bottom) / 2, self.y.title, colour=MUTED, upright=True),
        )
        x = left
        for series in self.series:
            _trace(drawing, series, list(zip(across(series.x), down(series.y), strict=True)))
            _trace(drawing, series, [(x + 10, 14)] if series.kind == "dots" else [(x, 14), (x + 16, 14)])
            drawing.add(Text(x + 21, 14, series.name, "start", 11))
            x += _legend_width(series)
        return drawing


def _legend_width(series: Series) -> float:
    return 31 + text_width(series.name, 11)


def _trace(drawing: Drawing, series: Series, points: list[tuple[float, float]]) -> None:
    for finite, group in groupby(points, lambda point: math.isfinite(point[0] + point[1])):
        run = list(group) if finite else []
        if series.kind == "dots" or len(run) < 2:
            radius = max(series.width / 2, 3.5 if series.kind == "dots" and len(points) < 40 else 2.0)
            drawing.add(*(Dot(x, y, radius, series.colour) for x, y in run))
        else:
            drawing.add(Line(run, series.colour, series.width, series.kind == "dashed"))
