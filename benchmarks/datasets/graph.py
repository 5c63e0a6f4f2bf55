"""Graphs with a label for each node."""

import gzip
import json
from pathlib import Path

import numpy as np
from scipy import ndimage, sparse

from structmargin import Graph

COLOURS = np.array([[0, 0, 255], [255, 0, 0], [0, 255, 0], [0, 255, 255], [255, 255, 0]])


def _lines(path: Path) -> list[dict]:
    with gzip.open(path, "rt") as file:
        return [json.loads(line) for line in file]


def snakes(data: Path, split: str) -> tuple[list[Graph], list[np.ndarray]]:
    """A node has the colours of its 3 × 3 window, one-hot. An edge has both ends' features, by direction."""
    X, y = [], []
    for item in _lines(data / "snakes" / f"{split}.jsonl.gz"):
        colours = np.pad((np.array(item["rgb"])[:, :, None] == COLOURS).all(axis=3).argmax(axis=2), 1)
        windows = np.lib.stride_tricks.sliding_window_view(np.eye(5)[colours], (3, 3), (0, 1))
        grid = Graph.grid(windows.reshape(*windows.shape[:2], 45), directions=True)
        both = grid.nodes[grid.edges].reshape(-1, 1, 90) * grid.edge_features[:, :, None]
        X.append(Graph(grid.nodes, grid.edges, sparse.csr_array(both.reshape(-1, 180)), shape=grid.shape))
        y.append(np.ravel(item["labels"]))
    return X, y


def horses(data: Path, split: str, features: str = "shaped") -> tuple[list[Graph], list[np.ndarray]]:
    """With "raw", the file's unscaled integers as they are, and the boundary's length on each edge.

    Else the nodes' features lie near 0 to 1 and have squares of position and colour, and each edge has a constant, its
    boundary's length and the likeness of its ends' colours.
    """
    X, y = [], []
    for item in _lines(data / "weizmann-horses" / f"{split}.jsonl.gz"):
        centre, mean, spread, gradient = (np.array(item[key]) for key in ("centre", "rgb_mean", "rgb_std", "gradient"))
        edges, length = np.array(item["edges"])[:, :2], np.array(item["edges"])[:, 2]
        y.append(np.array(item["labels"]))
        if features == "raw":
            X.append(Graph(np.hstack([centre, mean, spread, gradient]), edges, length))
            continue
        place, colour = 2 * centre / [item["height"], item["width"]] - 1, mean / 255
        border = np.abs(place).max(axis=1) > 0.85
        relative = (colour - colour[border].mean(axis=0)) / (colour.std(axis=0) + 0.02)
        chroma = 5 * (colour - colour.mean(axis=1, keepdims=True))
        nodes = [place, place**2, colour, chroma, chroma**2, np.abs(relative), spread / 30, np.log1p(gradient) / 2]
        likeness = np.exp(-10 * np.linalg.norm(colour[edges[:, 0]] - colour[edges[:, 1]], axis=1))
        weights = np.column_stack([np.ones(len(edges)), length / length.mean(), likeness])
        X.append(Graph(np.hstack(nodes), edges, weights))
    return X, y


def cora(data: Path) -> tuple[sparse.csr_array, np.ndarray, np.ndarray, np.ndarray]:
    """Rows of unit length, the edges, the labels, and each node's split."""
    items = _lines(data / "cora-graph" / "nodes.jsonl.gz")
    rows = np.zeros((len(items), 1433))
    for item in items:
        rows[item["id"], item["words"]] = len(item["words"]) ** -0.5
    with gzip.open(data / "cora-graph" / "edges.tsv.gz", "rt") as file:
        edges = np.array([line.split() for line in file if line[0].isdigit()], int)
    return sparse.csr_array(rows), edges, *(np.array([item[key] for item in items]) for key in ("label", "split"))


def subgraph(rows: sparse.csr_array, edges: np.ndarray, kept: np.ndarray) -> Graph:
    return Graph(rows[kept], (np.cumsum(kept) - 1)[edges[kept[edges].all(axis=1)]])


def regions(side: int, seed: int, n_labels: int = 5) -> tuple[Graph, np.ndarray]:
    """A generated grid of smooth regions. Each cell shows its label one-hot, under noise of standard deviation 1."""
    random = np.random.default_rng(seed)
    labels = ndimage.gaussian_filter(random.standard_normal((side, side, n_labels)), (6, 6, 0)).argmax(axis=2)
    return Graph.grid(np.eye(n_labels)[labels] + random.standard_normal((side, side, n_labels))), labels
