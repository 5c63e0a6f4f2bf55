"""A taxonomy's losses and class attributes, worked out with networkx."""

import networkx as nx
import numpy as np


def reference_loss(graph, loss, a, b):
    if a == b or not isinstance(loss, str) or loss == "zero_one":
        return 0 if a == b else 1 if loss == "zero_one" else loss.get((a, b), 1)
    graph = nx.DiGraph(graph)
    graph.add_edges_from([("root", node) for node, parents in graph.in_degree if not parents])
    common = (nx.ancestors(graph, a) | {a}) & (nx.ancestors(graph, b) | {b})
    if loss == "tree":
        return min(nx.dag_longest_path_length(graph.subgraph(nx.descendants(graph, z) | {z})) for z in common)
    return min(nx.shortest_path_length(graph, z, a) + nx.shortest_path_length(graph, z, b) for z in common)


def attributes(graph, nodes, label, weights, share=True):
    marked = {label} | (nx.ancestors(graph, label) if share else set())
    return np.array([weights.get(node, 1.0) * (node in marked) for node in nodes])
