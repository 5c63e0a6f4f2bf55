import warnings
from itertools import product

import numpy as np
import pytest
from scipy import sparse

from structmargin import InputError, MultiLabelSVM
from structmargin.tasks.multilabel.search import sets as choosing
from tests import qp
from tests.tasks.multilabel import brute

PAIRS = ["none", "tree", "full", [(2, 0), (1, 3)], [(0, 1), (1, 2), (0, 2)]]
SIZES = [(0, None), (1, None), (0, 2), (2, 3)]


def data(seed, n=6, k=4):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n, 2))
    return X, (X @ random.normal(size=(2, k)) + random.normal(size=(n, k)) > 0.3).astype(int)


def certified(model, X, Y, gap=1e-3, sample_weight=None):
    model.set_params(miss_cost=brute.MISS_COST, normalize=False, tol=gap).fit(X, Y, sample_weight)
    rows = X.toarray() if sparse.issparse(X) else X
    examples = brute.outputs(rows, Y, list(model.pair_weights_), model.loss, model.min_labels, model.max_labels)
    problem = examples, model.C, model.rescaling, model.penalty, sample_weight
    qp.assert_brackets(model, qp.optimum(*problem), gap)
    return qp.primal(brute.weights_of(model), *problem)


@pytest.mark.parametrize(("rescaling", "penalty"), qp.FORMULATIONS)
@pytest.mark.parametrize("loss", brute.LOSSES)
def test_the_certificate_brackets_the_qp_over_all_sets(loss, rescaling, penalty, monkeypatch):
    monkeypatch.setattr(choosing, "_ALWAYS_LISTED", 0)  # so that trees get the searches of many labels
    for seed, (pairs, (fewest, most)) in enumerate(product(PAIRS, SIZES)):
        X, Y = data(seed)
        model = MultiLabelSVM(C=0.5, loss=loss, rescaling=rescaling, penalty=penalty, pairs=pairs)
        model.set_params(min_labels=fewest, max_labels=most, solver=qp.SOLVERS[seed == 9])
        primal = certified(model, sparse.csr_array(X) if seed % 3 else X, Y, 0.01, np.arange(6.0) if seed % 2 else None)
        assert model.primal_ == pytest.approx(primal)


def test_with_a_bound_the_certificate_still_brackets_the_qp(monkeypatch):
    monkeypatch.setattr(choosing, "MOST_LISTED", 0)
    for seed, (fewest, most) in enumerate(SIZES):
        model = MultiLabelSVM(C=2, pairs="full", min_labels=fewest, max_labels=most, tol=1e-3)
        X, Y = data(seed, k=6)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*search")
            model.set_params(miss_cost=brute.MISS_COST, normalize=False).fit(X, Y)
        examples = brute.outputs(X, Y, list(model.pair_weights_), model.loss, fewest, most)
        qp.assert_brackets(model, qp.optimum(examples, 2), gap=1e-3 if seed == 0 else 0.5)
        assert model.primal_ >= qp.primal(brute.weights_of(model), examples, 2) - 1e-9


@pytest.mark.parametrize("params", [{"loss": "f1"}, {"rescaling": "slack"}, {"penalty": "quadratic"}])
def test_what_has_neither_an_exact_search_nor_a_bound_is_refused(params):
    with pytest.raises(InputError, match="cycles among more than 20 labels"):
        MultiLabelSVM(pairs="full", **params).fit(*data(0, k=21))


def test_a_kernel_and_a_hard_margin_reach_the_optimum():
    X, Y = data(1)
    linear = MultiLabelSVM(C=1, min_labels=0)
    primal = certified(linear, X, Y)
    gram = MultiLabelSVM(**{**linear.get_params(), "kernel": "precomputed"}).fit(X @ X.T, Y)
    assert gram.dual_ <= primal and linear.dual_ <= gram.primal_ and gram.gap_ <= 1e-3
    hard = MultiLabelSVM(C=np.inf, min_labels=0)
    certified(hard, np.eye(6), Y)
    assert np.array_equal(hard.predict(np.eye(6)), Y)


def test_the_defaults_solve_the_problem_of_the_normalised_rows():
    X, Y = data(2)
    X = X * [1000, 0.01] + 50
    model = MultiLabelSVM(min_labels=0, miss_cost=brute.MISS_COST).fit(X, Y)
    rows = (X - X.mean(axis=0)) / X.std(axis=0) / np.sqrt(2)
    qp.assert_brackets(model, qp.optimum(brute.outputs(rows, Y, list(model.pair_weights_), model.loss), 3), 0.01)
