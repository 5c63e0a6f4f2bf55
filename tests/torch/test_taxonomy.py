import math

import numpy as np
import pytest
import torch

import structmargin as sm
from structmargin.torch import TaxonomyLoss
from tests.torch.brute import assert_close, costs, each_formulation, normal, slack

# A lattice: "e" has two parents. Each class maps its ancestors, the root "" included, to the steps up to them.
PAIRS = [("a", "c"), ("a", "d"), ("c", "e"), ("b", "e"), ("b", "f")]
UP = {
    "f": {"f": 0, "b": 1, "": 2},
    "c": {"c": 0, "a": 1, "": 2},
    "e": {"e": 0, "c": 1, "b": 1, "a": 2, "": 2},
    "d": {"d": 0, "a": 1, "": 2},
}
HEIGHT = {"": 3, "a": 2, "b": 1, "c": 1, "d": 0, "e": 0, "f": 0}
PATHS = ["z/b", "z/a", "y/c/d", "y/c/e", "x"]


def loss_of(name, true, other):
    common = UP[true].keys() & UP[other].keys()
    if name == "distance":
        return min(UP[true][node] + UP[other][node] for node in common)
    return 0 if true == other else min(map(HEIGHT.get, common)) if name == "tree" else 1


@each_formulation
@pytest.mark.parametrize("name", ["tree", "distance", "zero_one", "costs"])
def test_slacks_and_decoding_equal_brute_force(formulation, name):
    random = np.random.default_rng(0)
    matrix = costs(random, 4) if name == "costs" else [[loss_of(name, a, b) for b in UP] for a in UP]
    loss = TaxonomyLoss(
        PAIRS, classes=list(UP), loss=matrix if name == "costs" else name, reduction="none", **formulation
    )
    scores, labels = 2 * normal(random, 40, 6), random.integers(4, size=40)
    scores[labels != 3, loss.nodes.index("d")] += torch.from_numpy(random.choice([0, -math.inf], sum(labels != 3)))
    totals = np.array(
        [[sum(row[loss.nodes.index(x)] for x in up if x) for up in UP.values()] for row in scores.tolist()]
    )
    expected = [
        slack(zip(matrix[y], row, strict=True), row[y], **formulation) for row, y in zip(totals, labels, strict=True)
    ]
    assert 3 < np.count_nonzero(expected) < 40
    assert_close(loss.class_scores(scores).flatten(), totals.ravel())
    assert loss.decode(scores).tolist() == totals.argmax(axis=1).tolist()
    scores[5], labels[5], expected[5] = math.nan, -100, 0
    assert_close(loss(scores, labels), expected)


@each_formulation
@pytest.mark.parametrize("name", ["tree", "distance", "zero_one", {("x", "z/a"): 4}], ids=str)
def test_a_layer_with_an_estimators_weights_gives_its_slacks(formulation, name):
    random = np.random.default_rng(1)
    y = [*PATHS, "y/c"] * 4
    X = random.standard_normal((24, 6)) + 2 * np.tile(np.eye(6), (4, 1))
    svm = sm.TaxonomySVM(loss=name, node_weights=None, tol=0.1, **formulation).fit(X, y)
    loss = TaxonomyLoss(svm.classes_, loss=name, reduction="none", **formulation)
    scores = torch.nn.functional.linear(*map(torch.tensor, (X, svm.node_coef_, svm.node_intercept_)))
    assert loss.nodes == svm.nodes_.tolist() and svm.slacks_.any()
    assert_close(loss(scores, loss.encode(y)), svm.slacks_)
    assert svm.classes_[loss.decode(scores)].tolist() == svm.predict(X).tolist()


def test_labels_follow_the_order_of_the_paths_or_else_the_sorted_leaves():
    assert TaxonomyLoss(PATHS).classes == PATHS and TaxonomyLoss(PATHS).encode(["x", "z/a"]).tolist() == [4, 1]
    assert TaxonomyLoss({"odd": [1, 11, 3], "even": [2, 0]}).classes == [0, 1, 2, 3, 11]


def test_faults_are_named():
    loss, scores = TaxonomyLoss(PATHS), torch.zeros(3, 8)
    with_nan, barred = scores.clone(), scores.clone()
    with_nan[2, 0], barred[1] = math.nan, -math.inf
    for call, message in [
        (lambda: TaxonomyLoss([*PATHS, "x"]), "'x' is listed twice"),
        (lambda: TaxonomyLoss(PATHS, classes=["x", "w"]), "classes, entry 1: the taxonomy has no node 'w'"),
        (lambda: loss.encode(["x", "y/c"]), "sample 1: the node 'y/c' is not a class"),
        (lambda: loss(scores[:, :5], [0, 0, 0]), r"shape \(batch, 8\), not \(3, 5\)"),
        (lambda: loss(scores, [0, 0]), "labels must have the shape"),
        (lambda: loss(scores, [0, 5, 0]), "sample 1: the label 5 is not among"),
        (lambda: loss(with_nan, [-100, 0, 0]), "sample 2: a score is NaN"),
        (lambda: loss(barred, [-100, 0, 0]), "sample 1: the true class 'z/b' has a score of -inf"),
        (lambda: loss.decode(barred), "sample 1: every class"),
    ]:
        with pytest.raises(sm.InputError, match=message):
            call()
