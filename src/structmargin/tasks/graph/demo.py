"""The demo, which restores generated pictures from noise."""

import numpy as np

from structmargin.cli.console import percent, say, table

from .graph import Graph
from .model import GraphModel

_SIDE, _MARKS = 16, ".o#"


def _picture(random: np.random.Generator) -> tuple[Graph, np.ndarray]:
    """A disc and a square. Each cell shows its label under heavy noise."""
    (rows, columns), labels = np.indices((_SIDE, _SIDE)), np.zeros((_SIDE, _SIDE), int)
    disc, square = random.integers(3, _SIDE - 3, (2, 2))
    labels[np.hypot(rows - disc[0], columns - disc[1]) < 5] = 1
    labels[np.maximum(abs(rows - square[0]), abs(columns - square[1])) < 4] = 2
    return Graph.grid(np.eye(3)[labels] + 0.8 * random.standard_normal((_SIDE, _SIDE, 3))), labels


def demo() -> None:
    random = np.random.default_rng(0)
    X, y = map(list, zip(*(_picture(random) for _ in range(60)), strict=True))
    say(f"Generating {_SIDE}×{_SIDE} pictures of a disc and a square under noise: 30 to train on and 30 to test.", "")
    bare = [Graph(graph.nodes, [], shape=graph.shape) for graph in X]
    rows, pictures = [], [y[30]]
    for name, graphs, params in (("cells alone", bare, {}), ("a grid", X, {"pairwise": "potts", "verbose": True})):
        model = GraphModel.with_defaults(**params).fit(graphs[:30], y[:30])
        rows.append((name, percent(model.score(graphs[30:], y[30:])), percent(model.results["gap"])))
        pictures.append(model.predict(graphs[30]))
    lines = [[" ".join(_MARKS[label] for label in picture[row]) for picture in pictures] for row in range(_SIDE)]
    say(
        "",
        *table(lines, ("the truth", "cells alone", "a grid"), "<<<"),
        "",
        *table(rows, ("model", "accuracy", "gap")),
        "",
    )
    say("No exact search is known for such grids, yet the gap is proven: the search bounds what it may have missed.")
    say("With your own data: structmargin train graph nodes.csv --edges edges.csv -o model.ssvm")
