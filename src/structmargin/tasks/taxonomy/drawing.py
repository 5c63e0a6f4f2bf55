"""A taxonomy as an outline in columns, with a bar for each node."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from structmargin.report.drawing.colours import FAINT, INK, MUTED, RIGHT, RULE, WRONG
from structmargin.report.drawing.markup import shown
from structmargin.report.drawing.shapes import Box, Dot, Drawing, Line, Text, text_width

from .hierarchy import ROOT
from .metrics import count_pairs

if TYPE_CHECKING:
    from .model import TaxonomyModel
    from .naming import Hierarchy

_MOST_ROWS, _PAGE, _SHORTEST_COLUMN = 800, 1060, 8
_ROW, _INDENT, _MOST_INDENTS, _BAR, _TOP = 17, 13, 12, 56, 34


class _Bar(NamedTuple):
    share: float | None  # None for no bar
    text: str
    rest: str = FAINT


class _Row(NamedTuple):
    node: int
    depth: int
    parent: int  # its row, or −1
    name: str


def draw_weights(task: TaxonomyModel) -> Drawing:
    """How much each node has learned: the norm of its own weights or, with a kernel, its support rows."""
    if hasattr(task.scorer, "matrix"):
        sizes, key = np.linalg.norm(task.scorer.matrix, axis=0), "the norm of each node's own weights"
        form = f".{max(0, 2 - math.floor(math.log10(sizes.max() or 1)))}f"
    else:
        sizes, key, form = np.count_nonzero(task.scorer.coefficients, axis=0), "each node's support rows", ","
    largest = sizes.max() or 1
    return _draw(task.hierarchy, [_Bar(size / largest, format(size, form)) for size in sizes.tolist()], f"Bars: {key}.")


def draw_accuracy(task: TaxonomyModel, y_true: Iterable[object], y_pred: Iterable[object]) -> Drawing:
    """For each node, how many of the examples at or below it are predicted at or below it."""
    hierarchy, pairs = count_pairs(task.hierarchy, y_true, y_pred)
    reached: Counter[int] = Counter()
    right: Counter[int] = Counter()
    for (true, predicted), count in pairs.items():
        above, found = hierarchy.taxonomy.lineage(true), hierarchy.taxonomy.lineage(predicted)
        reached.update(dict.fromkeys(above, int(count)))
        right.update(dict.fromkeys(above.keys() & found.keys(), int(count)))
    bars = [
        _Bar(right[node] / reached[node], f"{right[node]:,}/{reached[node]:,}", WRONG)
        if reached[node]
        else _Bar(None, "")
        for node in range(len(hierarchy.taxonomy))
    ]
    return _draw(
        hierarchy, bars, "Of the examples at or below a node, those predicted there (blue) and elsewhere (red)."
    )


def _draw(hierarchy: Hierarchy, bars: list[_Bar], key: str) -> Drawing:
    rows, hidden = _outline(hierarchy)
    key += f" {hidden:,} nodes are not drawn." if hidden else ""
    names = max(_indent(row) + text_width(row.name, 12.5) for row in rows) + 22
    width = names + _BAR + max(text_width(bars[row.node].text, 10) for row in rows) + 30
    starts = _column_starts(rows, max(1, min(int(_PAGE // width), len(rows) // _SHORTEST_COLUMN)))
    ends = [*starts[1:], len(rows)]
    height = _TOP + _ROW * max(end - start for start, end in zip(starts, ends, strict=True))
    drawing = Drawing("The taxonomy", max(width * len(starts), text_width(key, 11) + 8), height)
    drawing.add(Text(4, 10, key, "start", 11, MUTED))
    for column, (start, end) in enumerate(zip(starts, ends, strict=True)):
        left, dots = column * width + 8, []
        for at, row in enumerate(rows[start:end]):
            x, y, bar = left + _indent(row), _TOP + at * _ROW, bars[row.node]
            if row.parent >= 0:  # a parent in an earlier column is joined through the top edge
                stem, top = left + _indent(rows[row.parent]), _TOP + max(row.parent - start, -0.6) * _ROW
                drawing.add(Line([(stem, top), (stem, y), (x, y)]))
            inner = hierarchy.taxonomy.height[row.node] > 0
            dots.append(Dot(x, y, 3.0 if inner else 2.0, INK if inner else RULE))
            drawing.add(
                Text(x + 8, y, row.name, "start", colour=MUTED if bar.share is None else INK, bold=not row.depth)
            )
            if bar.share is not None:
                tip, at_bar = f"{shown(hierarchy.name(row.node), 200)}: {bar.text}", left + names
                drawing.add(
                    Box(at_bar, y - 4, _BAR, 8, bar.rest, tip),
                    Box(at_bar, y - 4, _BAR * bar.share, 8, RIGHT, tip),
                    Text(at_bar + _BAR + 5, y, bar.text, "start", 10, MUTED),
                )
        drawing.add(*dots)
    return drawing


def _indent(row: _Row) -> int:
    return _INDENT * min(row.depth, _MOST_INDENTS)


def _outline(hierarchy: Hierarchy) -> tuple[list[_Row], int]:
    """The rows of the highest nodes, and how many nodes are left out. A node's children stand under its first row."""
    taxonomy = hierarchy.taxonomy
    children: list[list[int]] = [[] for _ in taxonomy.keys]
    edges = [(parent, node) for node, parents in enumerate(taxonomy.parents) for parent in parents]
    for parent, node in edges[:_MOST_ROWS]:  # nodes are numbered from the top
        children[parent].append(node)
    n_children = Counter(parent for parent, _ in edges)
    rows: list[_Row] = []
    pending, drawn = [(node, 0, -1) for node in children[ROOT][::-1]], {ROOT}
    while pending:
        node, depth, parent = pending.pop()
        name = shown(taxonomy.keys[node][-1] if hierarchy.by_path else taxonomy.keys[node], 30)
        if node in drawn:
            name += " (again)"
        else:
            drawn.add(node)
            name += f" (+{more:,})" if (more := n_children[node] - len(children[node])) else ""
            pending += [(child, depth + 1, len(rows)) for child in children[node][::-1]]
        rows.append(_Row(node, depth, parent, name))
    return rows, len(taxonomy) - len(drawn)


def _column_starts(rows: list[_Row], n_columns: int) -> list[int]:
    """The first row of each column. Columns are about equally long, and break at a high node where they can."""
    length = len(rows) / n_columns
    leeway, starts = math.floor(min(length / 3, 8)), [0]
    for even in (round(column * length) for column in range(1, n_columns)):
        starts.append(min((rows[at].depth, abs(at - even), at) for at in range(even - leeway, even + leeway + 1))[2])
    return starts
