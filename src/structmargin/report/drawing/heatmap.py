"""Square matrices as coloured cells."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from .colours import FAINT, MUTED, diverging, text_on
from .markup import shown
from .shapes import Box, Drawing, Line, Size, Text, text_width

_BARRED = "#d5d9df"
_MOST_WEIGHTS = 64  # the most rows in a map of weights, which needs a shape for every cell
_KEY_WIDTH, _KEY_STEPS = 280, 56


@dataclass
class Heatmap:
    """`shades` lie between −1 and 1, or are NaN where a cell cannot occur. `text(row, column)` is a cell's number."""

    title: str
    rows: Sequence[object]
    columns: Sequence[object]
    axes: tuple[str, str]  # what the rows are, and the columns
    shades: np.ndarray
    text: Callable[[int, int], str]
    key: str
    ticks: list[tuple[float, str]]
    unit: str = ""  # follows the number in a tooltip
    max_side: float = 1080  # of the grid, in pixels

    @classmethod
    def of_weights(
        cls, title: str, rows: Sequence[object], columns: Sequence[object], axes: tuple[str, str], values: np.ndarray
    ) -> "Heatmap":
        """A map of signed weights. A large matrix keeps only the labels with the heaviest rows and columns."""
        sizes = np.abs(np.nan_to_num(values))
        kept = np.sort(np.argsort(-sizes.sum(axis=0) - sizes.sum(axis=1), kind="stable")[:_MOST_WEIGHTS])
        limit = float(sizes[np.ix_(kept, kept)].max(initial=0)) or 1.0
        unit = 1.0 if 1 <= limit < 1000 else 10.0 ** math.floor(math.log10(limit))  # so that numbers are short
        values, limit, times = values[np.ix_(kept, kept)] / unit, limit / unit, f" × {unit:g}" * (unit != 1)
        digits = int(limit < 10 and not np.array_equal(values, values.round(), equal_nan=True))
        key = "weight" if unit == 1 else f"weight, in units of {unit:g}"
        if len(kept) < len(rows):
            key += f", for the {len(kept)} heaviest of {len(rows):,} rows and columns"

        def text(row: int, column: int) -> str:
            return "" if np.isnan(values[row, column]) else f"{values[row, column]:z.{digits}f}"

        ticks = [(shade, f"{shade * limit:.3g}") for shade in (-1.0, 0.0, 1.0)]
        rows, columns = ([labels[k] for k in kept] for labels in (rows, columns))
        return cls(title, rows, columns, axes, values / limit, text, key, ticks, times)

    @property
    def cell(self) -> float:
        """The side of a cell, in pixels."""
        size = max(len(self.rows), 1)
        return min(44.0 if size <= 12 else 32.0, max(9, 900 // size), self.max_side / size)

    @property
    def label_size(self) -> float:
        return min(12.0, 0.9 * self.cell)

    def _names(self) -> tuple[list[str], list[str], bool]:
        """The labels of the rows and the columns as they are shown, and whether the latter stand upright."""
        rows, columns = ([shown(label, 28) for label in labels] for labels in (self.rows, self.columns))
        return rows, columns, any(name[1:] and text_width(name, self.label_size) > self.cell - 2 for name in columns)

    def _numbers(self) -> tuple[dict[tuple[int, ...], str], float]:
        """The numbers by row and column, unless they would be too small to read, and the size of their font."""
        places = np.ndindex(self.shades.shape) if self.cell >= 18 else ()
        texts = {place: text for place in places if (text := self.text(*place))}
        size = min(11.0, (self.cell - 4) / max((text_width(text, 1) for text in texts.values()), default=1))
        return texts if size >= 6 else {}, size

    def drawing(self, room: Size | None = None) -> Drawing:
        if room is not None:  # The grid gets most of the room, and the labels and the key get the rest.
            return replace(self, max_side=0.8 * min(room)).drawing()
        (rows, columns, upright), cell, size = self._names(), self.cell, self.label_size
        side = cell * len(rows)
        left = 30 + max((text_width(name, size) for name in rows), default=0)
        top = 30 + (max(text_width(name, size) for name in columns) if upright else size)
        width = left + max(side, _KEY_WIDTH + 24, text_width(self.key, 11)) + 8
        drawing = Drawing(self.title, width, top + side + 72)
        drawing.add(
            Text(10, top + side / 2, self.axes[0], colour=MUTED, upright=True),
            Text(left + side / 2, 10, self.axes[1], colour=MUTED),
        )
        for row, column in np.argwhere(self.shades != 0).tolist():
            shade = self.shades[row, column]
            colour, text = (
                (_BARRED, "barred") if np.isnan(shade) else (diverging(shade), self.text(row, column) + self.unit)
            )
            tip = f"{self.axes[0]} {shown(self.rows[row])}, {self.axes[1]} {shown(self.columns[column])}: {text}"
            drawing.add(Box(left + column * cell, top + row * cell, cell, cell, colour, tip))
        for at in [*range(0, len(rows), 1 if cell >= 18 else 5), len(rows)]:
            x, y = left + at * cell, top + at * cell
            drawing.add(Line([(x, top), (x, top + side)], FAINT), Line([(left, y), (left + side, y)], FAINT))
        for at, (name, heading) in enumerate(zip(rows, columns, strict=True)):
            x, y = left + (at + 0.5) * cell, top + (at + 0.5) * cell
            above = Text(x, top - 5, heading, "start", size, upright=True) if upright else Text(x, top - 10, heading)
            drawing.add(Text(left - 6, y, name, "end", size), above._replace(size=size))
        numbers, font = self._numbers()
        for (row, column), text in numbers.items():
            x, y = left + (column + 0.5) * cell, top + (row + 0.5) * cell
            drawing.add(Text(x, y, text, size=font, colour=text_on(self.shades[row, column])))
        self._draw_key(drawing, left, top + side + 18)
        return drawing

    def _draw_key(self, drawing: Drawing, left: float, top: float) -> None:
        step = _KEY_WIDTH / _KEY_STEPS
        drawing.add(Text(left, top, self.key, "start", 11, MUTED))
        for k, shade in enumerate(np.linspace(-1, 1, _KEY_STEPS).tolist()):
            drawing.add(Box(left + k * step, top + 12, step + 0.5, 10, diverging(shade)))
        for shade, text in self.ticks:
            drawing.add(Text(left + (shade + 1) / 2 * _KEY_WIDTH, top + 33, text, size=11, colour=MUTED))
