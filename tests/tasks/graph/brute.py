"""Ψ and all labellings of small graphs, written without the package."""

import itertools

import numpy as np


def psi(graph, y, pairwise, n_labels=3):
    nodes = np.column_stack([graph.nodes, np.ones(len(y))]).T @ np.eye(n_labels)[y]
    features = np.ones((len(graph.edges), 1)) if graph.edge_features is None else graph.edge_features
    pairs = np.zeros((features.shape[1], n_labels, n_labels))
    for (u, v), f in zip(graph.edges, features, strict=True):
        a, b = sorted((y[u], y[v])) if pairwise == "symmetric" else (y[u], y[v])
        pairs[:, a, b] += f
    return np.r_[np.trace(pairs, axis1=1, axis2=2) if pairwise == "potts" else pairs.ravel(), nodes.ravel()]


def all_outputs(X, y, pairwise, n_labels=3, costs=None, weights=None):
    costs, examples = 1 - np.eye(n_labels) if costs is None else costs, []
    for k, (graph, true) in enumerate(zip(X, y, strict=True)):
        labellings = np.array(list(itertools.product(range(n_labels), repeat=len(true))))
        losses = costs[true, labellings] @ (np.ones(len(true)) if weights is None else weights[k])
        truth = psi(graph, true, pairwise, n_labels)
        examples.append(
            [(loss, truth - psi(graph, z, pairwise, n_labels)) for loss, z in zip(losses, labellings, strict=True)]
        )
    return examples


def weights_of(model):
    pairs = model.edge_coef_.transpose(2, 0, 1)
    pairs = {"full": pairs, "symmetric": np.triu(pairs), "potts": pairs[:, 0, 0]}[model.pairwise]
    return np.r_[pairs.ravel(), np.column_stack([model.coef_, model.intercept_]).T.ravel()]
