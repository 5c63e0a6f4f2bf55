import numpy as np

from structmargin import Graph, GraphSVM

_RING = [(0, 1), (1, 2), (2, 3), (3, 4), (4, 0)]


def _graph(shift):
    sizes = (np.arange(5) * 3 + shift) % 7
    return Graph({"size": sizes, "kind": ["xy"[size % 2] for size in sizes]}, _RING, np.arange(10).reshape(5, 2) % 3)


INPUTS = [_graph(shift) for shift in (0, 4, 5)]


def train():
    X = [_graph(shift) for shift in range(4)]
    y = [[["low", "middle", "high"][size // 3] for size in graph.nodes["size"]] for graph in X]
    return GraphSVM(C=10, pairwise="symmetric").fit(X, y)
