"""Pictures of a labelled grid or graph, and of the weights of label pairs."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from itertools import cycle, groupby
from typing import TYPE_CHECKING

import numpy as np

from structmargin.base.partial_labels import MASK, is_known, normalised, resolved
from structmargin.errors import InputError
from structmargin.report.drawing.colours import MUTED, RULE, WRONG
from structmargin.report.drawing.heatmap import Heatmap
from structmargin.report.drawing.markup import shown
from structmargin.report.drawing.shapes import Box, Dot, Drawing, Line, Text, text_width

from .inputs import Graphs

if TYPE_CHECKING:
    from .model import GraphModel

_SIDE, _MARGIN, _LINE = 420, 12, 18  # pixels
_MOST_CELLS = 140  # along a grid's side. A larger one is shown by every second or third cell, and so on.
_MOST_NODES, _MOST_EDGES, _MOST_LABELS = 500, 3000, 20
_LAYOUT_STEPS = 40
# Colour alone tells the labels apart here, so these differ more than those behind text. None is near that of mistakes.
_COLOURS = [
    "#dde2e8",
    "#5da9e9",
    "#f2c14e",
    "#5fbf7a",
    "#b48ede",
    "#f4a6c6",
    "#3fc1c0",
    "#b9a178",
    "#c3dc5a",
    "#8794a6",
    "#b5dcf7",
]


def edge_map(model: GraphModel, feature: int) -> Heatmap:
    """The weight that one edge feature has for each pair of labels."""
    matrix, classes = model.edge_scorer.matrix, model.labels.classes.tolist()
    if not isinstance(feature, int | np.integer) or not 0 <= feature < len(matrix):
        raise InputError(f"feature must be a number from 0 to {len(matrix) - 1}, not {feature!r}")
    values = model.pairwise.tables(matrix[feature : feature + 1])[0]
    return Heatmap.of_weights("Label pairs", classes, classes, ("first end", "second end"), values)


def draw_graph(
    x: object, labels: object, truth: object = None, positions: object = None, order: Sequence[Hashable] = ()
) -> Drawing:
    """Nodes in their labels' colours, with a mark where `truth` has another. `order` fixes the labels' colours."""
    graphs = Graphs([x], as_given=True)
    given = normalised(graphs.flattened(0, labels, "labels").tolist())
    names = [str(label) if is_known(label) else "(unknown)" for label in given]
    true = given if truth is None else graphs.flattened(0, truth, "true labels").tolist()
    scored = map(resolved, normalised(true, masked=MASK not in given), given)
    wrong = np.array([t not in (None, g) and str(t) != str(g) for t, g in zip(scored, given, strict=True)], bool)
    wrong &= truth is not None
    if not names:
        raise InputError("the graph has no nodes to draw")
    in_order = sorted(set(names), key=lambda name: (len(name) if name.isdigit() else 0, name))
    colours = dict(zip(dict.fromkeys([*map(str, order), *in_order]), cycle(_COLOURS), strict=False))
    shape = graphs.graphs[0].shape
    if shape is not None and positions is None:
        drawing = _grid(np.array(names, object).reshape(shape), wrong.reshape(shape), colours)
    else:
        drawing = _network(graphs.ends, names, wrong, colours, positions)
    used = set(names)
    _add_key(drawing, {name: colour for name, colour in colours.items() if name in used}, bool(wrong.any()))
    return drawing


def _grid(names: np.ndarray, wrong: np.ndarray, colours: dict[str, str]) -> Drawing:
    step = -(-max(names.shape) // _MOST_CELLS)
    names, wrong = names[::step, ::step], wrong[::step, ::step]
    size = min(_SIDE // max(names.shape), 30)
    drawing = Drawing("A labelled grid", names.shape[1] * size + 2 * _MARGIN, names.shape[0] * size + 2 * _MARGIN)
    for row, cells in enumerate(names):
        x, y = float(_MARGIN), float(_MARGIN + row * size)
        for name, run in groupby(cells):
            drawing.add(Box(x, y, width := size * len(list(run)), size, colours[name], shown(name)))
            x += width
    has_text = size >= 20 and all(text_width(name, 11) < size - 4 for name in set(names.flat))
    for row, column in np.argwhere(wrong | has_text).tolist():
        x, y = _MARGIN + (column + 0.5) * size, _MARGIN + (row + 0.5) * size
        if has_text:
            drawing.add(Text(x, y, shown(names[row, column]), size=11))
            x, y = x + 0.33 * size, y - 0.33 * size
        if wrong[row, column]:
            drawing.add(Dot(x, y, min(0.35 * size, 3.5), WRONG))
    return drawing


def _network(
    ends: np.ndarray, names: list[str], wrong: np.ndarray, colours: dict[str, str], positions: object
) -> Drawing:
    if positions is None:
        kept, points = _layout(ends, len(names), int(wrong.argmax()))
    else:
        kept, points = np.arange(len(names)), np.array(positions, np.float64)
        if points.shape != (len(names), 2) or not np.isfinite(points).all():
            raise InputError(f"positions must be finite and of the shape {(len(names), 2)}, not {points.shape}")
        points[:, 1] *= -1
    side, radius = min(_SIDE, 60 * len(kept) ** 0.5), float(np.clip(110 / len(kept) ** 0.5, 2, 9))
    points = 2 * _MARGIN + (points - points.min(axis=0)) * side / (np.ptp(points, axis=0).max() or 1)
    width, height = (points.max(axis=0) + 2 * _MARGIN).tolist()
    drawing, numbers = Drawing("A labelled graph", width, height), np.full(len(names), -1)
    numbers[kept] = np.arange(len(kept))
    for a, b in points[numbers[ends[(numbers[ends] >= 0).all(axis=1)][:_MOST_EDGES]]].tolist():
        drawing.add(Line([tuple(a), tuple(b)], RULE, 0.6))
    for node, (x, y) in zip(kept.tolist(), points.tolist(), strict=True):
        ring = Dot(x, y, radius + 2, WRONG) if wrong[node] else Dot(x, y, radius + 0.6, MUTED)
        drawing.add(ring, Dot(x, y, radius, colours[names[node]]))
    if len(kept) < len(names):
        drawing.add(Text(_MARGIN, height, f"{len(kept):,} of {len(names):,} nodes", "start", colour=MUTED))
        drawing.height += _LINE
    return drawing


def _layout(ends: np.ndarray, n_nodes: int, centre: int) -> tuple[np.ndarray, np.ndarray]:
    """The nodes nearest to one, and points for them whose distances are like theirs, by stress majorisation."""
    from scipy import sparse
    from scipy.sparse.csgraph import dijkstra

    joined = sparse.csr_array((np.ones(len(ends)), tuple(ends.T.astype(np.int32))), shape=(n_nodes, n_nodes))
    kept = np.argsort(dijkstra(joined, False, centre, unweighted=True), kind="stable")[:_MOST_NODES]
    hops = dijkstra(joined[kept][:, kept], False, unweighted=True)
    hops[np.isinf(hops)] = 0.6 * hops[np.isfinite(hops)].max() + 2
    squares = hops**2 - (hops**2).mean(axis=0)
    values, vectors = np.linalg.eigh((squares.mean(axis=1, keepdims=True) - squares) / 2)
    points = 0.05 * np.random.default_rng(0).standard_normal((len(kept), 2))  # which parts nodes that look alike
    if len(kept) < 2:
        return kept, points
    points += vectors[:, :-3:-1] * np.sqrt(np.abs(values[:-3:-1]))
    weights = (hops > 0) / np.maximum(hops, 1) ** 2
    for _ in range(_LAYOUT_STEPS):
        apart = np.hypot(*(points.T[:, :, None] - points.T[:, None]))
        pulls = weights * hops / np.maximum(apart, 1e-9)
        moved = ((weights - pulls) @ points + pulls.sum(axis=1, keepdims=True) * points) / weights.sum(axis=1)[:, None]
        points += 0.9 * (moved - points)
    return kept, points


def _add_key(drawing: Drawing, colours: dict[str, str], has_mistakes: bool) -> None:
    x, y, texts = drawing.width, _MARGIN + _LINE / 2, [shown(name, 24) for name in colours][:_MOST_LABELS]
    for text, colour in zip(texts, colours.values(), strict=False):
        drawing.add(Box(x, y - 6, 12, 12, colour), Text(x + 18, y, text, "start"))
        y += _LINE
    if has_mistakes:
        drawing.add(Dot(x + 6, y, 4, WRONG), Text(x + 18, y, "wrong", "start", colour=WRONG))
    drawing.width += 18 + max(map(text_width, [*texts, "wrong"])) + _MARGIN
    drawing.height = max(drawing.height, y + _LINE)
