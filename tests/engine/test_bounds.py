"""A search that misses the maximum, but bounds it, still gives a true certificate."""

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning

from structmargin import Bounded, InputError, StructuralSVM, check_structure
from tests import qp


class Blind:
    """Four classes. The searches never return the last, but their bounds cover it, plus `loose`."""

    def __init__(self, loose=0.0, seen=3):
        self.loose, self.seen = loose, seen

    def joint_feature(self, x, y):
        return np.outer(np.arange(4) == y, x).ravel()

    def loss(self, y_true, y):
        return float(y != y_true)

    def _answer(self, values):
        return Bounded(int(values[: self.seen].argmax()), values.max() + self.loose)

    def argmax(self, x, w):
        return self._answer(w.reshape(4, -1) @ x)

    def loss_augmented_argmax(self, x, y_true, w):
        return self._answer(w.reshape(4, -1) @ x + (np.arange(4) != y_true))

    def most_violated(self, x, y_true, w, objective):
        scores = w.reshape(4, -1) @ x
        return self._answer(objective.violation((np.arange(4) != y_true) * 1.0, scores[y_true] - scores))


def data(n=12):
    y = np.arange(n) % 3
    X = np.random.default_rng(0).normal(size=(n, 3)) / 3 + np.eye(3)[y]
    psi = Blind().joint_feature
    examples = [[(float(k != t), psi(x, t) - psi(x, k)) for k in range(4)] for x, t in zip(X, y, strict=True)]
    return list(X), y.tolist(), examples


@pytest.mark.parametrize("solver", qp.SOLVERS)
@pytest.mark.parametrize(("rescaling", "penalty"), qp.FORMULATIONS)
@pytest.mark.parametrize("epsilon", [None, 0.01])
def test_training_stops_when_the_search_finds_nothing_more(solver, rescaling, penalty, epsilon):
    X, y, examples = data()
    with pytest.warns(ConvergenceWarning, match="finds nothing more.*is the search's"):
        model = StructuralSVM(Blind(), rescaling=rescaling, penalty=penalty, solver=solver, epsilon=epsilon).fit(X, y)
    qp.assert_brackets(model, qp.optimum(examples, 1, rescaling, penalty), gap=1)
    assert model.primal_ == pytest.approx(qp.primal(model.coef_, examples, 1, rescaling, penalty))
    assert model.slacks_ == pytest.approx(qp.slacks(model.coef_, examples, rescaling, penalty))
    assert not model.converged_ and model.n_iter_ < 100 and model.gap_ - 0.02 < model.search_gap_ <= model.gap_
    assert model.predict(X) == y


def test_bounds_that_are_close_enough_converge():
    X, y, examples = data()
    model = StructuralSVM(Blind(loose=1e-3, seen=4)).fit(X, y)
    qp.assert_brackets(model, qp.optimum(examples, 1), gap=0.01)
    assert model.converged_ and 0 < model.search_gap_ < 0.01
    assert StructuralSVM(Blind(seen=4)).fit(X, y).search_gap_ == 0


def test_a_hard_margin_is_not_claimed_on_outputs_that_were_never_seen():
    X, y, _ = data()
    with pytest.warns(ConvergenceWarning, match="do not prove"):
        assert StructuralSVM(Blind(), C=np.inf).fit(X, y).primal_ == np.inf


def test_check_structure_tests_the_bound_and_not_the_output():
    X, y, _ = data()
    check_structure(Blind(), X, y, outputs=lambda x: range(4))
    with pytest.raises(InputError, match="loss_augmented_argmax returned a bound that is too low"):
        check_structure(Blind(loose=-0.1), X, y, outputs=lambda x: range(4))
    with pytest.raises(InputError, match="must be a finite number"):
        StructuralSVM(Blind(loose=np.nan)).fit(X, y)
