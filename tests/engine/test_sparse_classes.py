"""Classes of sparse rows: the passes in single precision change the speed, and never the certificate."""

from itertools import count

import numpy as np
import pytest
from scipy import sparse

from structmargin import MulticlassSVM
from structmargin.engine.problem import Classes
from structmargin.engine.scoring.rows import SparseRows
from structmargin.engine.solvers.classes import learner
from structmargin.engine.solvers.classes import point as point_module
from structmargin.engine.solvers.classes.point import SinglePrecisionPoint
from structmargin.engine.solvers.classes.rows import GROUP, ranked
from tests import qp
from tests.engine.problems import TIGHT, classes, outputs, weights_of

pytestmark = pytest.mark.filterwarnings("ignore:Training stopped")


@pytest.fixture
def visits(monkeypatch):
    """Small problems count as large. Gives the number of examples in each call of the step."""
    monkeypatch.setattr(learner, "CACHED", 0)
    seen, visit = [], SinglePrecisionPoint.visit

    def noting(self, order):
        seen.append(len(order))
        visit(self, order)

    monkeypatch.setattr(SinglePrecisionPoint, "visit", noting)
    return seen


def problem(seed, k=4, n=24):
    """With ties, an empty row, values of either sign, features that one row has and features that none has."""
    X, y, costs, weights = classes(seed, n=n, width=7, k=k)
    X[:-1] *= np.random.default_rng(seed).random((n - 1, 7)) < 0.6
    X[-1] = X[0]
    return np.column_stack([X, np.eye(n)[:, 1:6] * [1, -2, 3, 0, 0.5]]), y, costs, weights


def words(n=400, k=6):
    random = np.random.default_rng(0)
    y = random.integers(k, size=n)
    rates = 4 * random.gamma(0.5, size=(k, 300)) / np.arange(1, 301)
    return sparse.csr_array(np.sqrt(random.poisson(rates[y])) / 4), y


@pytest.mark.parametrize("k", [2, 4, 9, 17])
@pytest.mark.parametrize("has_costs", [False, True])
@pytest.mark.parametrize("intercept", [False, True])
def test_the_certificate_brackets_the_optimum_of_a_qp_solver(visits, k, has_costs, intercept):
    X, y, costs, weights = problem(k, k)
    costs[0, 1] = 0.0
    loss = costs if has_costs else "zero_one"
    model = MulticlassSVM(C=2, loss=loss, fit_intercept=intercept, **TIGHT).fit(sparse.csr_array(X), y, weights)
    examples = outputs(X, y, costs if has_costs else None, intercept)
    optimum = qp.optimum(examples, 2, sample_weight=weights)
    assert visits
    qp.assert_brackets(model, optimum)
    flat = weights_of(model) if intercept else model.coef_.ravel()
    assert qp.primal(flat, examples, 2, sample_weight=weights) == pytest.approx(model.primal_, rel=1e-9)
    duals = [entry["dual"] for entry in model.history_]
    assert duals == sorted(duals)
    assert duals[-1] <= optimum * (1 + 1e-7)


@pytest.mark.parametrize("k", [2, 9])
@pytest.mark.parametrize("has_costs", [False, True])
@pytest.mark.parametrize("damping", [1.0, 3.0])
def test_the_steps_alone_reach_the_optimum(k, has_costs, damping):
    X, y, costs, weights = problem(k + 1, k)
    costs, rows = costs if has_costs else None, SparseRows.from_scipy(sparse.csr_array(X))
    point = SinglePrecisionPoint(rows, Classes(y, costs), weights / 4, np.zeros((len(y), k), np.float32))
    point.set_damping(np.where(np.arange(X.shape[1]) % 2, damping, 1.0))
    random = np.random.default_rng(0)
    for _ in range(400):
        point.recentre()
        point.visit(random.permutation(len(y)))
    optimum = qp.optimum(outputs(X, y, costs, intercept=False), 0.25, sample_weight=weights)
    assert point.dual_value() == pytest.approx(optimum, rel=1e-4)
    assert point.gaps.sum() + point.proximal_gap() < 1e-3 * optimum
    assert (point.masses <= weights / 4 * (1 + 1e-6)).all()


@pytest.mark.parametrize("binary", [False, True])
def test_ranked_rows_have_the_same_inner_products(binary):
    X = sparse.csr_array(problem(0)[0])
    rows = SparseRows(X.indptr, X.indices, np.zeros(0) if binary else X.data, X.shape[1])
    own, features = ranked(rows)
    end, original = own.indptr[-1], rows.to_scipy().toarray()
    shared = sparse.csr_array((own.values[:end], own.indices[:end], own.indptr)).toarray()
    assert np.allclose(shared @ shared.T + np.diag(own.unshared_squares), original @ original.T, atol=1e-5)
    counts = np.count_nonzero(original[:, features], axis=0).tolist()
    assert counts == sorted(counts, reverse=True)
    assert min(counts) > 1
    assert not (own.indptr % GROUP).any()


def test_one_search_proves_their_result_on_any_number_of_threads(visits):
    one, two = (MulticlassSVM(n_jobs=n_jobs).fit(*words()) for n_jobs in (1, 2))
    assert one.converged_
    assert [entry["certified"] for entry in one.history_] == [False] * (one.n_iter_ - 1) + [True]
    assert np.array_equal(one.coef_, two.coef_)


def test_the_display_marks_a_dual_in_single_precision_as_an_estimate(visits, capsys):
    model = MulticlassSVM(verbose=True).fit(*words())
    duals = [line.split()[2] for line in capsys.readouterr().err.splitlines()[1 : 1 + model.n_iter_]]
    assert visits
    assert [dual.startswith("~") for dual in duals] == [True] * (model.n_iter_ - 1) + [False]


@pytest.mark.parametrize(
    ("params", "scale"),
    [
        ({"penalty": "quadratic"}, 1),
        ({"rescaling": "slack", "loss": problem(0)[2]}, 1),
        ({"C": 1e-9}, 1),
        ({"C": 1e-15, "fit_intercept": False}, 1e7),
        ({"solver": "cutting_plane"}, 1),
    ],
)
def test_other_objectives_and_extreme_scales_stay_in_double_precision(visits, params, scale):
    X, y, _, _ = problem(0)
    assert MulticlassSVM(**params).fit(sparse.csr_array(X * scale), y).converged_
    assert not visits


@pytest.mark.parametrize("max_iter", [1, 2])
def test_a_run_that_stops_early_has_true_bounds(visits, max_iter):
    X, y, _, _ = problem(1)
    model = MulticlassSVM(max_iter=max_iter).fit(sparse.csr_array(X), y)
    assert model.n_iter_ == max_iter
    qp.assert_brackets(model, qp.optimum(outputs(X, y), 1), gap=1)


@pytest.mark.parametrize(
    ("owner", "name", "n_calls"),
    [
        (point_module, "visit", 9),
        (point_module, "visit", 13),
        (SinglePrecisionPoint, "dual_value", 2),
        (learner, "sets_of", 1),
        (learner.ClassLearner, "rebuild_weights", 1),
        (learner.ClassLearner, "search", 1),
    ],
)
def test_ctrl_c_keeps_the_work_so_far(visits, monkeypatch, owner, name, n_calls):
    X, y = words()
    whole, step, calls = MulticlassSVM().fit(X, y), getattr(owner, name), count(1)

    def interrupting(*arguments, **keywords):
        result = step(*arguments, **keywords)
        if next(calls) == n_calls:
            raise KeyboardInterrupt
        return result

    monkeypatch.setattr(owner, name, interrupting)
    model = MulticlassSVM()
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, y)
    assert 0 <= model.dual_ <= whole.primal_
    assert qp.primal(weights_of(model), outputs(X.toarray(), y), 1) < 1.3 * whole.primal_


def test_the_least_sample_weights_are_safe(visits):
    X, y = words()
    assert MulticlassSVM().fit(X, y, np.where(np.arange(len(y)) % 5, 1.0, 1e-320)).converged_
    assert visits


def test_a_checkpoint_of_those_passes_resumes_them(visits, monkeypatch, tmp_path):
    X, y = words()
    whole, dual_value = MulticlassSVM().fit(X, y), SinglePrecisionPoint.dual_value
    options = {"checkpoint": tmp_path / "state", "checkpoint_interval": 0}

    def killing(self):
        if sum(visits) > 4 * len(y):
            raise SystemExit
        return dual_value(self)

    visits.clear()
    with monkeypatch.context() as patch:
        patch.setattr(SinglePrecisionPoint, "dual_value", killing)
        with pytest.raises(SystemExit):
            MulticlassSVM(**options).fit(X, y)
    resumed = MulticlassSVM(**options).fit(X, y)
    assert resumed.converged_
    assert resumed.history_[0]["dual"] == whole.history_[0]["dual"]
    assert resumed.history_[2]["dual"] > whole.history_[0]["dual"]
    assert max(resumed.dual_, whole.dual_) <= min(resumed.primal_, whole.primal_)


def test_warm_starts_and_earlier_models_lead_to_the_same_optimum(visits):
    X, y = words()
    cold, warm = MulticlassSVM(C=1).fit(X, y), MulticlassSVM(C=0.7, warm_start=True).fit(X, y)
    guessed = MulticlassSVM(C=1).fit(X, y, init=warm)
    warm.set_params(C=1).fit(X, y)
    models = cold, warm, guessed
    assert max(model.dual_ for model in models) <= min(model.primal_ for model in models)
    assert all(model.converged_ for model in models)
    assert warm.history_[0]["gap"] < cold.history_[0]["gap"] / 2
    assert warm.fit(X, y).n_iter_ == 1
