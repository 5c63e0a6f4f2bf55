import math
from itertools import combinations, product

import numpy as np
import pytest
import torch

import structmargin as sm
from structmargin.torch import GraphLoss
from tests.torch.brute import assert_close, costs, each_formulation, normal, slack

SIZES = [4, 0, 1, 3, 4, 4, 4, 4]


def labellings(nodes, edges, tables):
    return {
        labels: sum(row[k] for row, k in zip(nodes, labels, strict=True))
        + sum(table[labels[u]][labels[v]] for (u, v), table in zip(edges, tables, strict=True))
        for labels in product(range(3), repeat=len(nodes))
    }


@each_formulation
@pytest.mark.parametrize("form", ["each", "shared", "potts"])
@pytest.mark.parametrize("given", ["labels", "unknown", "choices", "costs", "weights"])
def test_slacks_and_decoding_equal_brute_force(formulation, form, given):
    random, n = np.random.default_rng(len(form) + len(given)), len(SIZES)
    mask, labels = torch.arange(4) < torch.tensor(SIZES)[:, None], torch.from_numpy(random.integers(3, size=(n, 4)))
    marks = torch.eye(3, dtype=torch.bool)[labels]
    nodes = normal(random, n, 4, 3) + 2 * marks * (torch.arange(n) % 3)[:, None, None]
    nodes[~marks & torch.from_numpy(random.random(marks.shape) < 0.1)], nodes[~mask] = -math.inf, math.nan
    pairs = list(product(range(4), repeat=2))
    edges = torch.tensor([(u, v) if u != v else (-1, -1) for u, v in random.choice(pairs, n * 6)]).reshape(n, 6, 2)
    edge_scores = normal(random, *{"each": (n, 6, 3, 3), "shared": (3, 3), "potts": (n, 6)}[form])
    tables = edge_scores[..., None, None] * torch.eye(3) if form == "potts" else edge_scores.expand(n, 6, 3, 3)
    if given in ("unknown", "choices"):
        marks |= torch.from_numpy(random.random((n, 4, 1 if given == "unknown" else 3)) < 0.4)
        labels = marks if given == "choices" else labels.masked_fill(marks.all(dim=2), -100)
    matrix = costs(random, 3) if given == "costs" else 1 - np.eye(3)
    weights = random.integers(4, size=(n, 4)) / 2 if given == "weights" else np.ones((n, 4))
    expected, (best, pinned) = [], torch.full((2, n, 4), -100)
    for g, size in enumerate(SIZES):
        kept = ((edges[g] >= 0) & (edges[g] < size)).all(dim=1)
        scores = labellings(nodes[g, :size].tolist(), edges[g, kept].tolist(), tables[g, kept].tolist())
        charges = [weight * matrix[row].min(axis=0) for row, weight in zip(marks[g].numpy(), weights[g], strict=True)]
        truth = max((each for each in scores if marks[g].numpy()[range(size), each].all()), key=scores.get)
        outputs = [(sum(charges[v][k] for v, k in enumerate(each)), score) for each, score in scores.items()]
        expected.append(slack(outputs, scores[truth], **formulation))
        best[g, :size], pinned[g, :size] = torch.tensor(max(scores, key=scores.get)), torch.tensor(truth)
    loss = GraphLoss(pairwise="potts" if form == "potts" else "full", loss=matrix, reduction="none", **formulation)
    assert np.count_nonzero(expected) > 2
    assert_close(loss(nodes, edges, edge_scores, labels, mask, node_weight=weights), expected)
    assert torch.equal(loss.decode(nodes, edges, edge_scores, mask), best)
    assert torch.equal(loss.decode(nodes, edges, edge_scores, mask, allowed=labels), pinned)

    # The same graphs joined into one, with their nodes shuffled.
    order, listed = torch.from_numpy(random.permutation(4 * n)), (edges >= 0).all(dim=2)
    nodes, labels, mask, weights = (torch.as_tensor(x).flatten(0, 1)[order] for x in (nodes, labels, mask, weights))
    edges = order.argsort()[(edges + 4 * torch.arange(n)[:, None, None])[listed]]
    edge_scores = edge_scores if form == "shared" else edge_scores[listed]
    assert_close(loss(nodes, edges, edge_scores, labels, mask, batch=order // 4, node_weight=weights), expected)
    assert torch.equal(loss.decode(nodes, edges, edge_scores, mask, batch=order // 4), best.flatten()[order])


@pytest.mark.parametrize("sign", [1, -1], ids=["cut", "message passing"])
def test_a_dense_graph_gets_its_slack_or_a_lower_bound(sign):
    """With equal scores on all edges of a complete graph, only the number of each label matters to the edges."""
    random, n = np.random.default_rng(0), 40
    nodes, labels, potts = normal(random, n, 2), random.integers(2, size=n), sign * 0.03
    shifted = nodes.numpy() + 1 - np.eye(2)[labels]
    sums = shifted[:, 0].sum() + np.cumsum([0, *sorted(shifted[:, 1] - shifted[:, 0], reverse=True)])
    agreeing = potts * np.array([math.comb(k, 2) + math.comb(n - k, 2) for k in range(n + 1)])
    expected = (sums + agreeing).max() - nodes[range(n), labels].sum().item() - agreeing[labels.sum()]
    edges, potts = list(combinations(range(n), 2)), torch.tensor(potts, dtype=torch.float64)
    found = GraphLoss(pairwise="potts")(nodes, edges, potts, labels).item()
    assert (1 if sign > 0 else 0.97) * expected - 1e-9 <= found <= expected + 1e-9


@each_formulation
@pytest.mark.parametrize("pairwise", ["full", "symmetric", "potts"])
def test_a_layer_with_an_estimators_weights_gives_its_slacks(formulation, pairwise):
    random, edges = np.random.default_rng(1), np.array([(0, 1), (1, 2), (2, 0), (2, 3), (4, 5)])
    y, features = random.integers(3, size=(8, 6)), random.random((8, 5, 2))
    rows, options = random.standard_normal((8, 6, 3)) + 2 * np.eye(3)[y], {"loss": {(0, 2): 2.5}, **formulation}
    X = [sm.Graph(own, edges, each) for own, each in zip(rows, features, strict=True)]
    svm = sm.GraphSVM(C=1, pairwise=pairwise, tol=0.1, **options).fit(X, list(y))
    nodes = torch.nn.functional.linear(*map(torch.tensor, (rows, svm.coef_, svm.intercept_)))
    tables = torch.einsum("gef,abf->geab", torch.tensor(features), torch.tensor(svm.edge_coef_))
    loss = GraphLoss(reduction="none", **options)
    assert svm.slacks_.any()
    assert_close(loss(nodes, edges, tables, y), svm.slacks_)
    assert np.array_equal(loss.decode(nodes, edges, tables), svm.predict(X))


def test_faults_are_named():
    loss, nodes, table = GraphLoss(), torch.zeros(2, 3, 2), torch.zeros(2, 2)
    edges, labels = torch.tensor([(0, 1), (1, 2), (0, 2)]), torch.zeros(2, 3, dtype=torch.long)
    with_nan, barred, tables, wrong = nodes.clone(), nodes.clone(), torch.zeros(2, 3, 2, 2), labels.clone()
    with_nan[1, 2, 0], barred[1, 2], tables[1, 1, 0, 1], wrong[1, 1] = math.nan, -math.inf, math.nan, 2
    for call, message in [
        (lambda: loss(nodes[0, 0], edges, table, labels), "node_scores must have the shape"),
        (lambda: loss(nodes, edges.T, table, labels), "Transpose an edge_index"),
        (lambda: loss(nodes, edges, torch.zeros(3), labels), "give pairwise='potts'"),
        (lambda: loss(nodes, edges, tables[:, :2], labels), r"must have the shape \(2, 3, 2, 2\)"),
        (lambda: loss(nodes, [[(0, 1)], [(1, 3)]], table, labels), r"sample 1: the edge \(1, 3\) names a node"),
        (lambda: loss(nodes, [[(0, 1)], [(1, -1)]], table, labels), r"sample 1: the edge \(1, -1\) names a node"),
        (lambda: loss(nodes, [[(0, 1)], [(1, 1)]], table, labels), "sample 1: .* joins a node to itself"),
        (lambda: loss(nodes[0], edges, table, labels[0], batch=[1, 1, 0]), "sample 1: .* joins two graphs"),
        (lambda: loss(nodes, edges, table, wrong), "sample 1: node 1: the label 2 is not among"),
        (lambda: loss(with_nan, edges, table, labels), "sample 1: node 2: a score is NaN"),
        (lambda: loss(nodes, edges, tables, labels), "sample 1: an edge's score is NaN"),
        (lambda: loss(barred, edges, table, labels), "sample 1: node 2: the true label 0 has a score of -inf"),
        (lambda: loss.decode(barred, edges, table), "sample 1: node 2: every label"),
        (lambda: loss(nodes, edges, table, labels, node_weight=-wrong), "sample 1: node 1: its weight"),
    ]:
        with pytest.raises(sm.InputError, match=message):
            call()
