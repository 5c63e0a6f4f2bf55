"""Both solvers against an independent QP, and the certificate however training ends."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import LinearSVC

from structmargin import InputError, MulticlassSVM
from structmargin.engine.solvers.learner import Learner
from tests import qp
from tests.engine.problems import TIGHT, classes, crowded, outputs, separable, weights_of

every_formulation = pytest.mark.parametrize(("rescaling", "penalty"), qp.FORMULATIONS)
both_solvers = pytest.mark.parametrize("solver", qp.SOLVERS)


@every_formulation
@both_solvers
@pytest.mark.parametrize("costly", [False, True])
@pytest.mark.parametrize(("seed", "C", "layout"), [(0, 0.3, np.asarray), (1, 5.0, sparse.csr_array)])
def test_the_optimum_is_bracketed(rescaling, penalty, solver, costly, seed, C, layout):
    X, y, costs, weights = classes(seed)
    weights[5] = 0
    objective = {"C": C, "rescaling": rescaling, "penalty": penalty}
    model = MulticlassSVM(loss=costs if costly else "zero_one", solver=solver, **objective, **TIGHT)
    model.fit(layout(X), y, weights)
    examples = outputs(X, y, costs if costly else None)
    qp.assert_brackets(model, qp.optimum(examples, sample_weight=weights, **objective))
    assert model.primal_ == pytest.approx(qp.primal(weights_of(model), examples, sample_weight=weights, **objective))
    slacks = qp.slacks(weights_of(model), examples, rescaling, penalty) * (weights > 0)
    assert model.slacks_ == pytest.approx(slacks, abs=1e-9)


@every_formulation
@both_solvers
def test_a_hard_margin(rescaling, penalty, solver):
    X, y, costs = separable(0)
    objective = {"C": np.inf, "rescaling": rescaling, "penalty": penalty}
    model = MulticlassSVM(loss=costs, solver=solver, **objective, **TIGHT).fit(X, y)
    qp.assert_brackets(model, qp.optimum(outputs(X, y, costs), **objective))
    assert model.primal_ == pytest.approx(qp.primal(weights_of(model), outputs(X, y, costs), **objective))
    assert not model.slacks_.any()


@both_solvers
@pytest.mark.parametrize("X", [[[0.0], [1.0], [2.0]], [[1.0], [1.0], [2.0]]])
def test_no_separation_says_what_was_proved(solver, X):
    with pytest.warns(ConvergenceWarning, match="no margin above") as caught:
        model = MulticlassSVM(C=np.inf, solver=solver, max_iter=30).fit(X, ["a", "b", "a"])
    assert (model.primal_, model.converged_) == (np.inf, False)
    assert f"{1 / np.sqrt(2 * model.dual_):.3g}" in str(caught[0].message)


@every_formulation
@both_solvers
def test_a_degree_two_kernel_is_its_feature_map(rescaling, penalty, solver):
    X, y, costs, weights = classes(2)
    rows = np.column_stack([np.sqrt(0.5) * X, np.full(len(X), np.sqrt(2))])
    mapped = np.array([np.outer(row, row).ravel() for row in rows])
    settings = {"loss": costs, "rescaling": rescaling, "penalty": penalty, "solver": solver, **TIGHT}
    kernel = MulticlassSVM(kernel="poly", degree=2, gamma=0.5, coef0=2, **settings).fit(X, y, weights)
    explicit = MulticlassSVM(**settings).fit(mapped, y, weights)
    for model in (kernel, explicit):
        qp.assert_brackets(model, qp.optimum(outputs(mapped, y, costs), 1.0, rescaling, penalty, weights))
    assert kernel.decision_function(X) == pytest.approx(explicit.decision_function(mapped), abs=0.1)


@pytest.mark.parametrize("cache_size", [0, 0.5, 200])
def test_a_kernel_over_many_windows_has_a_true_primal(cache_size, monkeypatch):
    monkeypatch.setattr("structmargin.engine.solvers.kernel.windows._LEAST_BYTES", 2**17)
    X, y = crowded(n=400)
    model = MulticlassSVM(kernel="rbf", gamma=0.05, cache_size=cache_size).fit(X, y)
    coefficients, support = model.dual_coef_, model.support_
    scores = (rbf_kernel(X, X[support], gamma=0.05) + 1) @ coefficients.T
    hinge = (scores + (np.arange(5) != y[:, None])).max(axis=1) - scores[np.arange(len(y)), y]
    assert model.primal_ == pytest.approx(np.vdot(coefficients.T, scores[support]) / 2 + hinge.sum())
    assert model.gap_ <= 0.01 and len(support) < len(y)
    assert np.array_equal(model.support_vectors_, X[support])


def test_named_callable_and_precomputed_kernels_agree():
    X, y, _, _ = classes(3)
    named = MulticlassSVM(kernel="rbf", gamma=0.3, **TIGHT).fit(sparse.csr_array(X), y)
    given = MulticlassSVM(kernel=lambda A, B: rbf_kernel(A, B, gamma=0.3), **TIGHT).fit(X, y)
    table = MulticlassSVM(kernel="precomputed", **TIGHT).fit(rbf_kernel(X, gamma=0.3), y)
    assert named.primal_ == pytest.approx(given.primal_, rel=1e-4) == table.primal_
    expected = named.decision_function(X + 1)
    assert table.decision_function(rbf_kernel(X + 1, X, gamma=0.3)) == pytest.approx(expected, abs=0.03)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("limit", [{"max_iter": 1}, {"max_iter": 3}, {"max_iter": 6}, {"max_time": 0}])
def test_the_certificate_holds_when_training_is_cut_short(limit, layout):
    X, y = crowded(n=200)
    X[:, 0] *= 30
    with pytest.warns(ConvergenceWarning, match=f"Raise {next(iter(limit))}"):
        model = MulticlassSVM(C=3, tol=1e-9, **limit).fit(layout(X), y)
    qp.assert_brackets(model, qp.optimum(outputs(X, y), 3), gap=1)
    assert model.primal_ == pytest.approx(qp.primal(weights_of(model), outputs(X, y), 3))
    assert not model.converged_ and model.n_iter_ == limit.get("max_iter", 2)


def test_every_pass_has_a_true_dual_and_every_certified_one_a_true_primal():
    X, y = crowded(n=200)
    history = MulticlassSVM(C=10, tol=1e-4).fit(X, y).history_
    optimum = qp.optimum(outputs(X, y), 10)
    assert [entry["pass"] for entry in history] == list(range(1, len(history) + 1))
    assert max(entry["dual"] for entry in history) <= optimum * (1 + 1e-9)
    assert min(entry["primal"] for entry in history if entry["certified"]) >= optimum * (1 - 1e-9)


def test_unscaled_features_and_a_large_c_take_few_passes():
    X, y = crowded()
    assert MulticlassSVM(C=10).fit(X * np.logspace(-1, 1, X.shape[1]), y).n_iter_ < 60


def test_ctrl_c_keeps_the_work_and_claims_no_primal(monkeypatch):
    def interrupt(self):
        raise KeyboardInterrupt

    monkeypatch.setattr(Learner, "add_and_sweep", interrupt)
    X, y = crowded()
    model = MulticlassSVM(tol=1e-9)
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, y)
    assert model.interrupted_ and np.isnan(model.primal_) and np.isnan(model.gap_) and model.score(X, y) > 0.7


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_threads_do_not_change_the_model(kernel):
    X, y = crowded(n=1500)
    one, *others = (MulticlassSVM(kernel=kernel, n_jobs=n_jobs).fit(X, y) for n_jobs in (1, 2, 4))
    for other in others:
        assert np.array_equal(one.decision_function(X), other.decision_function(X)) and one.dual_ == other.dual_


def test_features_that_overflow_are_refused():
    with pytest.raises(InputError, match="scale them down"):
        MulticlassSVM().fit([[1e200, 1], [-1e200, 2], [3, 1e200]], [0, 1, 2])


def test_sector_has_the_optimum_of_crammer_and_singer(data):
    from benchmarks.datasets.multiclass import sector

    X, y, X_test, y_test = sector(data)
    model = MulticlassSVM(fit_intercept=False, tol=0.001).fit(X, y)
    assert model.dual_ <= 1487.85 and model.primal_ >= 1487.75 and model.gap_ <= 0.001
    assert model.score(X_test, y_test) >= 0.94


def test_liblinear_reaches_the_same_weights():
    X, y = crowded(n=150)
    theirs = LinearSVC(multi_class="crammer_singer", C=0.1, tol=1e-8, max_iter=10**6).fit(X, y)
    assert weights_of(MulticlassSVM(C=0.1, tol=1e-8).fit(X, y)) == pytest.approx(weights_of(theirs), abs=1e-3)
