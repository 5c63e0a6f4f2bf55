"""SequenceSVM's certificate against an independent QP over all taggings."""

from itertools import pairwise, product

import numpy as np
import pytest
from scipy import sparse

from structmargin import InputError, LimitError, SequenceSVM, StructuralSVM, Template
from tests import qp
from tests.tasks.sequence.brute import K, enumerate_outputs, flat_weights, joint_feature, loss_of

COSTS = np.array([[0, 0.3, 2.5], [1.7, 0, 0], [0.9, 1.2, 0]])
LOSSES = {"hamming": "hamming", "zero_one": "zero_one", "costs": COSTS}
TIGHT = {"tol": 1e-5, "max_iter": 5000}


def problem(seed, width=2):
    rng = np.random.default_rng(seed)
    y = [[0, 1, 2], *(rng.integers(0, K, length).tolist() for length in (1, 2, 0, 4, 3))]
    return [rng.normal(size=(len(tags), width)) + 0.5 * np.array(tags)[:, None] for tags in y], y


@pytest.mark.parametrize("solver", qp.SOLVERS)
@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize(("rescaling", "penalty"), qp.FORMULATIONS)
@pytest.mark.parametrize("seed", [0, 1])
def test_every_formulation_brackets_the_optimum(seed, rescaling, penalty, loss, solver):
    X, y = problem(seed)
    weights = np.array([1, 2, 0.5, 1, 1, 0]) if seed else None
    settings = {"C": 0.7, "rescaling": rescaling, "penalty": penalty}
    model = SequenceSVM(loss=LOSSES[loss], solver=solver, **settings, **TIGHT).fit(X, y, weights)
    outputs = enumerate_outputs(X, y, LOSSES[loss])
    qp.assert_brackets(model, qp.optimum(outputs, sample_weight=weights, **settings))
    assert model.primal_ == pytest.approx(qp.primal(flat_weights(model), outputs, sample_weight=weights, **settings))


@pytest.mark.parametrize("solver", qp.SOLVERS)
@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize(("rescaling", "penalty"), qp.FORMULATIONS)
def test_hard_margin(rescaling, penalty, loss, solver):
    X, y = problem(2, width=20)
    loss = COSTS + 0.1 * (1 - np.eye(K)) if loss == "costs" else loss  # a free mistake need not be separated
    model = SequenceSVM(C=np.inf, rescaling=rescaling, penalty=penalty, loss=loss, solver=solver, **TIGHT)
    outputs = enumerate_outputs(X, y, model.loss)
    qp.assert_brackets(model.fit(X, y), qp.optimum(outputs, np.inf, rescaling, penalty))
    assert model.predict(X) == y


class Chain:
    """The same model in plain Python, with its own Viterbi."""

    def joint_feature(self, x, y):
        return joint_feature(x, y)

    def loss(self, y_true, y):
        return loss_of("hamming", y_true, y)

    def argmax(self, x, w, bonus=0.0):
        emissions, pairs, first, last = np.split(w, [-K * K - 2 * K, -2 * K, -K])
        scores = np.column_stack([x, np.ones(len(x))]) @ emissions.reshape(K, -1).T + bonus
        if not len(x):
            return []
        best = [(first[j] + scores[0, j], [j]) for j in range(K)]
        for row in scores[1:]:
            best = [max((s + pairs[path[-1] * K + j] + row[j], [*path, j]) for s, path in best) for j in range(K)]
        return max((s + last[path[-1]], path) for s, path in best)[1]

    def loss_augmented_argmax(self, x, y_true, w):
        return self.argmax(x, w, 1 - np.eye(K)[y_true])


def test_a_plain_python_chain_reaches_the_same_optimum():
    X, y = problem(3)
    optimum = qp.optimum(enumerate_outputs(X, y), 1.0)
    own, compiled = StructuralSVM(Chain(), tol=1e-6).fit(X, y), SequenceSVM(C=1, tol=1e-6).fit(X, y)
    qp.assert_brackets(own, optimum)
    qp.assert_brackets(compiled, optimum)
    np.testing.assert_allclose(own.coef_, flat_weights(compiled), atol=0.02)


@pytest.mark.parametrize("solver", qp.SOLVERS)
@pytest.mark.parametrize(("rescaling", "penalty"), qp.FORMULATIONS)
def test_a_degree_2_kernel_equals_its_feature_map(rescaling, penalty, solver):
    X, y = problem(4)
    settings = {"C": 0.5, "rescaling": rescaling, "penalty": penalty}

    def lifted(x):
        rows = np.column_stack([x, np.ones(len(x))])
        return np.einsum("ti,tj->tij", rows, rows).reshape(len(x), 9)

    optimum = qp.optimum(enumerate_outputs([lifted(x) for x in X], y), **settings)
    model = SequenceSVM(kernel="poly", degree=2, gamma=1, coef0=1, solver=solver, **settings, **TIGHT).fit(X, y)
    qp.assert_brackets(model, optimum)
    explicit = SequenceSVM(**settings, **TIGHT).fit([lifted(x) for x in X], y)
    np.testing.assert_allclose(model.max_marginals(X)[4], explicit.max_marginals([lifted(X[4])])[0], atol=0.1)


def test_support_rows_are_named_by_sequence_and_token():
    X, y = problem(5)
    model = SequenceSVM(C=1, kernel=lambda a, b: a @ b.T, fit_intercept=False, **TIGHT).fit(X, y, [1, 0, 1, 1, 1, 1])
    linear = SequenceSVM(C=1, fit_intercept=False, **TIGHT).fit(X, y, [1, 0, 1, 1, 1, 1])
    rows = np.array([X[sequence][token] for sequence, token in model.support_])
    np.testing.assert_allclose(model.dual_coef_ @ rows, linear.coef_, atol=0.03)
    assert not hasattr(model, "coef_")
    assert not hasattr(linear, "support_")


@pytest.mark.parametrize("kernel", [{}, {"kernel": "poly", "degree": 1, "gamma": 1}])
def test_dense_sparse_named_and_mixed_rows_are_the_same_problem(kernel):
    X, y = problem(6, width=4)
    optimum = qp.optimum(enumerate_outputs(X, y), 1.0, "slack")
    named = [[dict(zip("abcd", row, strict=True)) for row in x] for x in X]
    mixed = [([{"a": row[0], "b": row[1]} for row in x], x[:, 2:]) for x in X]
    for inputs in ([sparse.csr_array(x) for x in X], named, mixed):
        model = SequenceSVM(C=1, rescaling="slack", **kernel, **TIGHT).fit(inputs, y)
        qp.assert_brackets(model, optimum)
        expected = SequenceSVM(C=1, rescaling="slack", **TIGHT).fit(X, y).max_marginals(X)[4]
        np.testing.assert_allclose(model.max_marginals(inputs)[4], expected, atol=0.1)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize(("rescaling", "penalty"), qp.FORMULATIONS)
def test_training_sees_only_the_allowed_taggings(rescaling, penalty, loss):
    names = ["B-X", "I-X", "O"]
    y = [[0, 1, 2], [2], [2, 0], [], [0, 1, 1, 2], [2, 0, 1]]
    X = problem(7)[0]

    def legal(tags):
        return not {("start", 1), (2, 1), (0, 0)} & set(pairwise(["start", *tags]))

    model = SequenceSVM(
        C=1, rescaling=rescaling, penalty=penalty, loss=LOSSES[loss], forbidden=[("B-X", "B-X")], **TIGHT
    )
    model.fit(X, [[names[code] for code in tags] for tags in y])
    qp.assert_brackets(model, qp.optimum(enumerate_outputs(X, y, LOSSES[loss], legal=legal), 1.0, rescaling, penalty))


@pytest.mark.parametrize(("rescaling", "penalty"), qp.FORMULATIONS)
def test_feature_dependent_transitions(rescaling, penalty):
    y, rng = problem(8)[1], np.random.default_rng(8)
    words = [rng.integers(0, 2, len(tags)) for tags in y]

    def psi(x, tags):
        edges = np.zeros((2, K, K))
        np.add.at(edges, (x[1:], np.array(tags[:-1], int), np.array(tags[1:], int)), 1)
        return np.concatenate([joint_feature(np.eye(2)[x], tags), edges.ravel()])

    model = SequenceSVM(
        C=1, features=Template("U:%x[0,0]\nB\nB1:%x[0,0]"), rescaling=rescaling, penalty=penalty, **TIGHT
    )
    model.fit([[[str(word)] for word in x] for x in words], y)
    outputs = enumerate_outputs(words, y, psi=psi)
    qp.assert_brackets(model, qp.optimum(outputs, 1.0, rescaling, penalty))
    coef, edges = model.coef_[:, np.argsort(model.feature_names_)], model.edge_coef_[..., np.argsort(model.edge_names_)]
    links = flat_weights(model)[-K * K - 2 * K :]
    w = np.concatenate([np.column_stack([coef, model.intercept_]).ravel(), links, edges.transpose(2, 0, 1).ravel()])
    assert model.primal_ == pytest.approx(qp.primal(w, outputs, 1.0, rescaling, penalty))


@pytest.mark.parametrize(("rescaling", "penalty"), qp.FORMULATIONS)
def test_the_slacks_are_exact_and_bound_the_training_loss(rescaling, penalty):
    X, y = problem(9)
    model = SequenceSVM(C=0.05, rescaling=rescaling, penalty=penalty).fit(X, y)
    expected = qp.slacks(flat_weights(model), enumerate_outputs(X, y), rescaling, penalty)
    np.testing.assert_allclose(model.slacks_, expected, atol=1e-9)
    losses = np.array([loss_of("hamming", *pair) for pair in zip(y, model.predict(X), strict=True)])
    assert losses.any()
    assert (losses <= model.slacks_ ** (1 if penalty == "linear" else 2) + 1e-9).all()


@pytest.mark.parametrize(("rescaling", "penalty"), qp.FORMULATIONS)
def test_pruning_recomputes_or_clears_the_certificate(rescaling, penalty):
    X, y = problem(10, width=5)
    rows, weights = [sparse.csr_array(x) for x in X], [1, 2, 1, 1, 0.5, 1]
    model = SequenceSVM(C=1, rescaling=rescaling, penalty=penalty, tol=1e-4).fit(rows, y, weights)
    primal, dual, full = model.primal_, model.dual_, model.coef_.copy()
    assert model.prune().primal_ == primal
    with pytest.raises(InputError, match="must be those of training"):
        model.prune(4, X=rows, y=y)
    model.prune(4, X=rows, y=y, sample_weight=weights)
    assert sorted(np.abs(model.coef_[model.coef_ != 0])) == sorted(np.abs(full).ravel())[-4:]
    kept = [int(name[1:]) for name in model.feature_names_]
    outputs = enumerate_outputs([x[:, kept] for x in X], y)
    assert model.primal_ == pytest.approx(qp.primal(flat_weights(model), outputs, 1.0, rescaling, penalty, weights))
    assert model.primal_ > primal
    assert (model.dual_, model.gap_, model.converged_) == (dual, pytest.approx(1 - dual / model.primal_), False)
    model.prune(threshold=np.inf)
    assert not model.coef_.any()
    assert np.isnan([model.primal_, model.gap_, *model.slacks_]).all()
    assert list(map(len, model.predict(rows))) == list(map(len, y))


def test_a_warm_start_survives_changed_labels_costs_and_rules():
    X, y = problem(11)
    model = SequenceSVM(C=1, warm_start=True, **TIGHT).fit(X[:5], y[:5])
    y[1] = [(y[1][0] + 1) % K]
    qp.assert_brackets(model.fit(X, y), qp.optimum(enumerate_outputs(X, y), 1.0))
    qp.assert_brackets(model.set_params(loss=COSTS).fit(X, y), qp.optimum(enumerate_outputs(X, y, COSTS), 1.0))
    unseen = min(set(product(range(K), repeat=2)) - {pair for tags in y for pair in pairwise(tags)})
    outputs = enumerate_outputs(X, y, COSTS, legal=lambda tags: unseen not in pairwise(tags))
    qp.assert_brackets(model.set_params(forbidden=[unseen]).fit(X, y), qp.optimum(outputs, 1.0))


def test_too_costly_an_exact_search_is_refused_unless_no_gap_is_claimed(monkeypatch):
    rng = np.random.default_rng(0)
    X, y = [rng.normal(size=(n, 2)) for n in (1, 400)], [[0], rng.integers(0, K, 400).tolist()]
    model = SequenceSVM(C=1e-6, rescaling="slack", loss=(1 + rng.random((K, K))) * (1 - np.eye(K)))
    monkeypatch.setenv("STRUCTMARGIN_MAX_SEARCH_BYTES", "80000")
    with pytest.raises(LimitError, match=r"sample 1: the exact search.*certify=False"):
        model.fit(X, y)
    assert np.isnan(model.set_params(certify=False).fit(X, y).gap_)
