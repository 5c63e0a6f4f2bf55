"""The paper's guarantees."""

from itertools import product

import numpy as np
import pytest

from structmargin import MulticlassSVM, SequenceSVM
from structmargin.engine.solvers import solve
from tests import qp
from tests.engine.problems import classes, outputs, weights_of


@pytest.fixture
def learners(monkeypatch):
    """The solver's state of each fit, which a model does not keep."""
    seen, conclude = [], solve.conclude
    monkeypatch.setattr(
        solve, "conclude", lambda solver, steps, run: seen.append(steps) or conclude(solver, steps, run)
    )
    return seen


def chains(seed, n=8, k=3):
    rng = np.random.default_rng(seed)
    y = [[0, 1, 2], *(rng.integers(k, size=rng.integers(1, 5)).tolist() for _ in range(n - 1))]
    return [rng.normal(size=(len(labels), k)) + np.eye(k)[labels] for labels in y], y


def chain_psi(x, labels, k=3):
    """In the order of the solver's flat weights: transitions, first and last labels, then each label's weights."""
    unit = np.eye(k)[list(labels)]
    return np.concatenate([(unit[:-1].T @ unit[1:]).ravel(), unit[0], unit[-1], (unit.T @ x).ravel()])


def chain_outputs(X, y):
    return [
        [
            (np.not_equal(true, other).sum(), chain_psi(x, true) - chain_psi(x, other))
            for other in product(range(3), repeat=len(true))
        ]
        for x, true in zip(X, y, strict=True)
    ]


@pytest.mark.parametrize(("rescaling", "penalty"), qp.FORMULATIONS)
@pytest.mark.parametrize("solver", qp.SOLVERS)
@pytest.mark.parametrize("epsilon", [0.3, 0.01])
def test_no_output_is_violated_by_more_than_epsilon(learners, rescaling, penalty, solver, epsilon):
    X, y = chains(0)
    objective = {"C": 2.0, "rescaling": rescaling, "penalty": penalty}
    model = SequenceSVM(solver=solver, epsilon=epsilon, fit_intercept=False, **objective).fit(X, y)
    w, examples = learners[0].iterate.averaged, chain_outputs(X, y)
    assert model.converged_ and model.primal_ == pytest.approx(qp.primal(w, examples, **objective))
    stored = learners[0].dual.stored_slacks(w)
    assert (qp.slacks(w, examples, rescaling, penalty) <= stored + epsilon + 1e-9).all()
    stored_primal = w @ w / 2 + 2.0 * np.sum(stored if penalty == "linear" else stored**2 / 2)
    assert stored_primal == pytest.approx(model.dual_, rel=2e-5)  # the working sets' QP is solved


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("C", "epsilon"), [(0.02, 0.9), (0.2, 0.5), (2.0, 0.05)])
def test_theorem_1_bounds_the_constraints_of_algorithm_1(learners, seed, C, epsilon):
    """With the paper's C, which is n times ours: at most (C·Δ̄²·R̄² + n·Δ̄) / ε² constraints.

    That is the primal at w = 0 over the least gain of one constraint, which is checked too.
    """
    X, y = chains(seed)
    settings = {"rescaling": "slack", "penalty": "quadratic", "solver": "cutting_plane", "fit_intercept": False}
    model = SequenceSVM(C=C, epsilon=epsilon, **settings).fit(X, y)
    everything = [output for example in chain_outputs(X, y) for output in example]
    loss, squared_radius = max(loss for loss, _ in everything), max(psi @ psi for _, psi in everything)
    added, n = learners[0].dual.n_added, len(y)
    assert 0 < added == model.n_constraints_ <= (n * C * loss**2 * squared_radius + n * loss) / epsilon**2
    assert model.dual_ >= added * epsilon**2 / (2 * (loss * squared_radius + 1 / C))


@pytest.mark.parametrize(("rescaling", "penalty"), qp.FORMULATIONS)
@pytest.mark.parametrize("C", [0.01, 1.0])
def test_proposition_1_the_slacks_bound_the_training_loss(rescaling, penalty, C):
    power = 1 if penalty == "linear" else 2
    X, y, costs, _ = classes(4, n=30)
    model = MulticlassSVM(C=C, loss=costs, rescaling=rescaling, penalty=penalty).fit(X, y)
    losses = costs[y, model.predict(X)]
    assert losses.any() and (model.slacks_**power >= losses - 1e-9).all()
    assert model.slacks_ == pytest.approx(qp.slacks(weights_of(model), outputs(X, y, costs), rescaling, penalty))
    X, y = chains(4, n=30)
    model = SequenceSVM(C=C, rescaling=rescaling, penalty=penalty).fit(X, y)
    losses = np.array([np.not_equal(*pair).sum() for pair in zip(y, model.predict(X), strict=True)])
    assert losses.any() and (model.slacks_**power >= losses - 1e-9).all()
