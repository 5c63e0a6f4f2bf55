"""What makes the solvers converge on ill-conditioned problems, each part on its own."""

import re

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import load_breast_cancer, load_digits, load_wine
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import scale

from structmargin import MulticlassSVM, StructuralSVM
from structmargin.engine.dual import damping
from structmargin.engine.dual.state import Dual
from structmargin.engine.objective import Objective
from structmargin.engine.scoring.space import Space
from structmargin.engine.solvers import effort
from structmargin.engine.solvers.line_search import Margins, best_scale
from structmargin.engine.solvers.stored_qp import Constraints, solve_stored
from tests import qp
from tests.engine.problems import crowded, outputs, weights_of
from tests.tasks.custom import own_structures


@pytest.fixture
def coordinate_steps_only(monkeypatch):
    """As on a problem that is too large for the interior-point method."""
    monkeypatch.setattr(effort, "_LARGEST_SIDE", 0)


def digits():
    X, y = load_digits(return_X_y=True)
    return X[:600] / 16, y[:600]


def random_qp(seed, width):
    """Examples with 0 to 4 outputs, among them a repeated one and one with δΨ = 0."""
    rng = np.random.default_rng(seed)
    examples = [[(rng.uniform(0.5, 3), rng.normal(size=width)) for _ in range(count)] for count in (0, 1, 1, 2, 3, 4)]
    examples[3].append(examples[3][0])
    examples[4].append((0.7, np.zeros(width)))
    return examples, rng.uniform(0.5, 2, len(examples)), rng.normal(size=width)


@pytest.mark.parametrize(("rescaling", "penalty"), qp.FORMULATIONS)
@pytest.mark.parametrize("width", [1, 4, 60])
@pytest.mark.parametrize("C", [0.01, 100.0])
@pytest.mark.parametrize("bounded", [False, True])
def test_the_interior_point_method_against_an_independent_qp(rescaling, penalty, width, C, bounded):
    examples, weights, prior = random_qp(width, width)
    nonnegative = list(range(0, width, 2)) if bounded else []
    space, objective = Space([], width, prior, nonnegative), Objective(C, rescaling, penalty)
    pairs = [qp.constraints(example, rescaling, penalty) for example in examples if example]
    a, b = np.vstack([pair[0] for pair in pairs]), np.concatenate([pair[1] for pair in pairs])
    counts = np.array([len(example) for example in examples])
    constraints = Constraints(sparse.csr_array(a), b, counts, objective.capacity(weights), objective.softness(weights))
    beta, useful, w = solve_stored(space, constraints)
    optimum = qp.optimum(examples, C, rescaling, penalty, weights, prior, nonnegative)
    masses = np.bincount(np.repeat(np.arange(len(counts)), counts), beta, len(counts))
    free = space.clip(prior + beta @ a)
    dual = beta @ b + (prior @ prior - free @ free) / 2 - objective.dual_penalty(masses, weights)
    assert (beta >= 0).all() and (masses <= objective.capacity(weights) * (1 + 1e-12)).all() and useful[beta > 0].all()
    assert (w[nonnegative] >= 0).all()
    assert qp.primal(w, examples, C, rescaling, penalty, weights, prior) == pytest.approx(optimum, rel=1e-5)
    assert dual == pytest.approx(optimum, rel=1e-5)


@pytest.mark.parametrize("penalty", ["linear", "quadratic"])
@pytest.mark.parametrize("seed", range(4))
def test_no_scale_beats_the_line_search(seed, penalty):
    examples, weights, prior = random_qp(seed, 3)
    examples, weights = examples[1:], weights[1:]
    w = sum(example[0][1] for example in examples) / 3
    a, b = qp.constraints([output for example in examples for output in example], "margin", penalty)
    stored = Margins(b, a @ w, np.array([len(example) for example in examples]), weights)
    t, lowest, unscaled = best_scale(Objective(2.0, "margin", penalty), Space([], 3, prior), w, stored)

    def primal(t):
        return qp.primal(t * w, examples, 2.0, "margin", penalty, weights, prior)

    assert (lowest, unscaled) == pytest.approx((primal(t), primal(1)))
    assert lowest <= min(map(primal, np.linspace(0, 4, 401))) + 1e-8


@pytest.mark.parametrize(("load", "C"), [(digits, 100), (digits, 1e4), (lambda: load_wine(return_X_y=True), 1e4)])
def test_a_nearly_hard_margin_needs_no_exact_solve(coordinate_steps_only, load, C):
    X, y = load()
    model = MulticlassSVM(C=C).fit(X if X.max() <= 1 else scale(X), y)
    assert model.converged_ and model.n_iter_ <= 30


def test_the_safeguard_alone_keeps_the_dual_rising(coordinate_steps_only, monkeypatch):
    """Gaps priced at C call for ever more damping, under which the dual swings ever wider and stays at 37.0."""
    monkeypatch.setattr(Dual, "reprice", lambda self: None)
    assert MulticlassSVM(C=100, tol=0.001).fit(*digits()).dual_ > 37.25
    monkeypatch.setattr(damping, "_PATIENCE", 10**9)
    with pytest.warns(ConvergenceWarning):
        assert MulticlassSVM(C=100, tol=0.001, max_iter=200).fit(*digits()).dual_ < 37.25


def test_the_model_is_the_best_one_seen(coordinate_steps_only):
    X, y = load_wine(return_X_y=True)
    returned_to_an_earlier_one = False
    for max_iter in range(10, 40, 3):
        with pytest.warns(ConvergenceWarning):
            model = MulticlassSVM(C=100, max_iter=max_iter).fit(X, y)
        *earlier, last = [entry["primal"] for entry in model.history_ if entry["certified"]]
        assert model.primal_ == last <= min(earlier) * (1 + 1e-9)
        assert model.primal_ == pytest.approx(qp.primal(weights_of(model), outputs(X, y), 100))
        assert model.slacks_ == pytest.approx(qp.slacks(weights_of(model), outputs(X, y)), abs=1e-6)
        returned_to_an_earlier_one |= last == pytest.approx(min(earlier), rel=1e-9)
    assert returned_to_an_earlier_one


@pytest.mark.parametrize("solver", qp.SOLVERS)
def test_a_hard_margin_on_unscaled_features(solver):
    X, y = load_wine(return_X_y=True)
    qp.assert_brackets(MulticlassSVM(C=np.inf, solver=solver).fit(X, y), qp.optimum(outputs(X, y), np.inf), gap=0.01)


@pytest.mark.parametrize("solver", qp.SOLVERS)
def test_the_papers_stopping_rule_on_unscaled_features(solver):
    X, y = load_breast_cancer(return_X_y=True)
    model = MulticlassSVM(epsilon=0.01, solver=solver).fit(X, y)
    assert model.converged_ and model.primal_ - model.dual_ <= 0.01 * len(y)


@pytest.mark.parametrize("shape", [(200, 3), (30, 400)])
def test_a_column_of_unix_times(shape):
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=shape[0])
    X = np.column_stack([rng.normal(size=shape) + y[:, None], 1.7e9 + rng.uniform(0, 1e6, len(y))])
    model = MulticlassSVM().fit(X, y)
    assert model.converged_ and model.primal_ == pytest.approx(qp.primal(weights_of(model), outputs(X, y), 1), rel=1e-5)


def test_an_exact_solve_leaves_a_kernel_model_sparse():
    X, y = load_breast_cancer(return_X_y=True)
    model = MulticlassSVM(kernel="rbf", C=1e4).fit(X, y)
    assert model.converged_ and model.n_iter_ < 50 and len(model.support_) < 100


def test_a_huge_prior_gives_no_false_bound():
    X, y = own_structures.problem(0)
    examples = own_structures.all_outputs(X, y)
    prior = np.full(examples[0][0][1].size, 1e9)
    with pytest.warns(ConvergenceWarning):
        model = StructuralSVM(own_structures.Served(), prior=prior, tol=0, max_iter=20).fit(X, y)
    assert model.primal_ == pytest.approx(qp.primal(model.coef_, examples, 1, prior=prior), rel=1e-6)
    assert model.dual_ <= model.primal_


def advice(X, y, **params):
    with pytest.warns(ConvergenceWarning) as caught:
        MulticlassSVM(**params).fit(X, y)
    return str(caught[0].message).split(". ", 1)[1]


def test_the_advice_on_passes_is_enough(coordinate_steps_only):
    X, y = crowded()
    text = advice(X, y, C=10, tol=1e-4, max_iter=15)
    more = int(re.search(r"about (\d+) more passes", text)[1])
    needed = MulticlassSVM(C=10, tol=1e-4).fit(X, y).n_iter_ - 15
    assert needed / 3 <= more <= 3 * needed and "Standardise" not in text


def test_the_advice_fits_the_run(coordinate_steps_only):
    X, y = load_breast_cancer(return_X_y=True)
    assert advice(X, y, C=1e4, max_iter=2) == "Raise max_iter: the run had only begun."
    assert "Standardise the features: they reach 4,254" in advice(X, y, C=1e4, max_iter=300)
    assert "spreads differ" in advice(X / 200, y, C=1e8, max_iter=300)
    assert "A smaller C" in advice(scale(X), y, C=1e4, tol=1e-8, max_iter=300)
    assert "'dual_ascent' is faster" in advice(X[:100], y[:100], C=1e4, tol=1e-6, max_iter=10, solver="cutting_plane")


@pytest.mark.parametrize("solver", qp.SOLVERS)
def test_a_tolerance_finer_than_an_exact_solve_is_met(solver):
    X, y = crowded(n=40, width=3, k=3)
    assert MulticlassSVM(tol=1e-10, solver=solver).fit(X, y).converged_


@pytest.mark.parametrize(("solve_cost", "first_solve"), [(5e7, 3), (3e8, 3), (1e9, 12)])
def test_an_exact_solve_waits_for_more_evidence_if_it_outlasts_a_pass(solve_cost, first_solve):
    schedule, due = effort.ExactSolveSchedule(0.01), []
    for _ in range(first_solve):
        schedule.note(0.5)
        due.append(schedule.is_due(4e8, solve_cost))
    assert due == [False] * (first_solve - 1) + [True]
