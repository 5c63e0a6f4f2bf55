"""TaxonomySVM against definitions written with networkx, and against the independent QP."""

from itertools import product

import networkx as nx
import numpy as np
import pytest
from scipy import sparse

from structmargin import TaxonomySVM
from structmargin.engine.objective import Objective
from structmargin.metrics import taxonomy_scores
from structmargin.tasks.taxonomy.naming import Hierarchy
from structmargin.tasks.taxonomy.search import TaxonomySearch
from structmargin.tasks.taxonomy.settings import attribute_map, pair_costs
from tests import qp
from tests.tasks.taxonomy.brute import attributes, reference_loss

# A forest of uneven depth. `both` has two parents, `deep` is reached by two paths, and `lone` has no relatives.
LATTICE = nx.DiGraph([("A", "a1"), ("A", "mid"), ("mid", "deep"), ("A", "deep"), ("mid", "both"), ("B", "both")])
LATTICE.add_edge("B", "unseen")
LATTICE.add_node("lone")
LABELS = ["a1", "deep", "both", "lone", "mid", "both", "deep", "a1"]
CLASSES = ["a1", "both", "deep", "lone", "mid", "unseen"]
COSTS = {("a1", "deep"): 3.5, ("both", "lone"): 0.0, ("deep", "mid"): 0.25}


def outputs(rows, model):
    chosen = dict(zip(model.nodes_, model.node_weights_, strict=True))
    weights = chosen if model.node_weights == "auto" else model.node_weights or {}

    def joint(x, label):
        return np.outer(attributes(LATTICE, model.nodes_, label, weights, model.share_weights), x)

    return [
        [(reference_loss(LATTICE, model.loss, y, c), joint(x, y) - joint(x, c)) for c in CLASSES if c != y]
        for x, y in zip(rows, LABELS, strict=True)
    ]


def check(X, C=2.0, sample_weight=None, **params):
    model = TaxonomySVM(taxonomy=LATTICE, C=C, tol=1e-4, max_iter=5000, **params).fit(X, LABELS, sample_weight)
    dense = X.toarray() if sparse.issparse(X) else X
    examples = outputs(np.column_stack([dense - model.centre_, np.full(len(dense), model.intercept_scaling_)]), model)
    form = (C, model.rescaling, model.penalty, sample_weight)
    qp.assert_brackets(model, qp.optimum(examples, *form))
    w = np.column_stack([model.node_coef_, model.node_intercept_]).ravel()
    assert model.primal_ == pytest.approx(qp.primal(w, examples, *form))
    assert model.classes_.tolist() == CLASSES
    assert model.decision_function(X) == pytest.approx(dense @ model.coef_.T + model.intercept_)
    return model


@pytest.mark.parametrize("solver", qp.SOLVERS)
@pytest.mark.parametrize("loss", ["tree", "distance", "zero_one", COSTS], ids=str)
@pytest.mark.parametrize(("rescaling", "penalty"), qp.FORMULATIONS)
def test_the_optimum_on_a_lattice(rescaling, penalty, loss, solver):
    check(np.random.default_rng(0).normal(size=(8, 2)), rescaling=rescaling, penalty=penalty, loss=loss, solver=solver)


@pytest.mark.parametrize("node_weights", ["auto", None])
def test_the_certificate_is_for_the_weights_that_the_model_shows(node_weights):
    X = sparse.random_array((8, 9), density=0.3, random_state=1).tocsr()
    model = check(X, sample_weight=np.arange(1, 9) / 3, node_weights=node_weights)
    is_plain = [(model.node_weights_ == 1).all(), not model.centre_.any(), model.intercept_scaling_ == 1]
    assert is_plain == [node_weights is None] * 3


@pytest.mark.parametrize("share", [True, False])
def test_node_weights_and_sample_weights_on_sparse_rows(share):
    X = sparse.random_array((8, 4), density=0.6, random_state=1).tocsr()
    check(X, sample_weight=np.arange(1, 9) / 3, node_weights={"A": 0.3, "both": 2.0, "B": 0}, share_weights=share)


@pytest.mark.parametrize(("rescaling", "penalty"), qp.FORMULATIONS)
def test_hard_margin(rescaling, penalty):
    check(np.eye(8), C=np.inf, rescaling=rescaling, penalty=penalty)


@pytest.mark.parametrize(("rescaling", "penalty"), qp.FORMULATIONS)
def test_a_quadratic_kernel_equals_its_feature_map(rescaling, penalty):
    X = np.random.default_rng(2).normal(size=(8, 2))
    params = {"kernel": "poly", "degree": 2, "gamma": 1.0, "rescaling": rescaling, "penalty": penalty}
    model = TaxonomySVM(taxonomy=LATTICE, tol=1e-4, max_iter=5000, **params).fit(X, LABELS)
    mapped = np.array([np.outer(x, x).ravel() for x in X])
    rows = np.column_stack([mapped - mapped.mean(axis=0), np.full(8, model.intercept_scaling_)])
    qp.assert_brackets(model, qp.optimum(outputs(rows, model), 1.0, rescaling, penalty))
    scores, objective = model.decision_function(X), Objective(1.0, rescaling, penalty)
    losses = np.array([[reference_loss(LATTICE, "tree", y, c) for c in CLASSES] for y in LABELS], float)
    margins = scores[range(8), list(map(CLASSES.index, LABELS))][:, None] - scores
    assert model.slacks_ == pytest.approx(objective.violation(losses, margins).max(axis=1), abs=1e-9)
    expansion = (X @ X[model.support_].T) ** 2 @ model.dual_coef_.T + model.intercept_
    assert model.decision_function(X) == pytest.approx(expansion)


def test_a_cost_matrix_equals_its_mapping():
    X = np.random.default_rng(3).normal(size=(8, 2))
    matrix = [[reference_loss(LATTICE, COSTS, a, b) for b in CLASSES] for a in CLASSES]
    a, b = (TaxonomySVM(taxonomy=LATTICE, loss=loss).fit(X, LABELS) for loss in (COSTS, matrix))
    assert np.array_equal(a.coef_, b.coef_)


@pytest.mark.parametrize("seed", range(8))
def test_search_and_metrics_equal_brute_force_on_random_lattices(seed):
    rng = np.random.default_rng(seed)
    graph = nx.DiGraph()
    graph.add_nodes_from(range(n := int(rng.integers(2, 10))))
    graph.add_edges_from((a, b) for b in range(n) for a in range(b) if rng.random() < 0.35)
    weights = {node: float(rng.integers(3)) for node in graph}
    hierarchy = Hierarchy.build(graph, [], "/")
    keys, nodes = hierarchy.taxonomy.keys[1:], np.arange(1, n + 1, dtype=np.int32)
    marks, attribute = (
        np.array([attributes(graph, keys, key, weights) for key in keys]),
        attribute_map(hierarchy, weights, True),
    )
    own = rng.integers(-1, 2, (n, n + 1)).astype(float) * (seed > 0)  # many ties, and all tied for the first seed
    scores = attribute.class_scores(own.copy())
    assert scores[:, 1:] == pytest.approx(own[:, 1:] @ marks.T)
    for loss, metric in (("tree", "tree_loss"), ("distance", "distance")):
        losses = np.array([[reference_loss(graph, loss, a, b) for b in keys] for a in keys], float)
        for (i, a), (j, b) in product(enumerate(keys), repeat=2):
            assert getattr(taxonomy_scores([a], [b], taxonomy=graph), metric) == losses[i, j]
        search = TaxonomySearch(attribute, nodes, loss, pair_costs(hierarchy, nodes, loss))
        for objective in (Objective(1.0, *form) for form in qp.FORMULATIONS):
            violations = objective.violation(losses, scores[:, 1:].diagonal()[:, None] - scores[:, 1:])
            rows, found, found_losses = search.most_violated(scores, nodes, objective, 2)
            assert np.array_equal(found_losses, losses[rows, found - 1])
            for row, each in enumerate(violations):
                assert each[found[rows == row] - 1] == pytest.approx(np.sort(each[each > 0])[::-1][:2])
            start, parts, values = search.differences(nodes[rows], found)
            differences = sparse.csr_array((values, parts, start), shape=(len(rows), n + 1)).toarray()
            assert np.array_equal(differences[:, 1:], marks[rows] - marks[found - 1])
