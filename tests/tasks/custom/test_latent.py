"""A user's structure with hidden outputs, and the two examples of that."""

import pickle
import re
from itertools import pairwise, product

import numpy as np
import pytest

from examples import hidden_states, multiple_instance
from structmargin import InputError, StructuralSVM, check_structure, load
from structmargin.base.trainer import LocalTrainer
from tests import qp

pytestmark = pytest.mark.filterwarnings("error")


def bags(n=12):
    """A positive bag has one instance that lies apart."""
    random = np.random.default_rng(0)
    X, y = list(random.normal(size=(n, 3, 2))), np.arange(n) % 2
    for x, label in zip(X, y, strict=True):
        x[random.integers(3), 0] += 4 * label
    return X, y


def every(x):
    return [(0, None), *((1, row) for row in x)]


class Listed(multiple_instance.Bags):
    def outputs(self, x):
        return every(x)


class Searched(multiple_instance.Bags):
    def most_violated(self, x, y_true, w, objective, completion):
        def violation(y):
            margin = w @ (self.joint_feature(x, completion) - self.joint_feature(x, y))
            return objective.violation(self.loss(y_true, y), margin)

        return max(every(x), key=violation)


@pytest.mark.parametrize(
    ("structure", "rescaling", "penalty"),
    [
        (multiple_instance.Bags(), "margin", "linear"),
        (Listed(), "slack", "linear"),
        (Searched(), "margin", "quadratic"),
    ],
)
def test_each_round_brackets_its_qp_and_reports_the_latent_objective(monkeypatch, structure, rescaling, penalty):
    (X, y), solves, solve = bags(), [], LocalTrainer._solve
    settings = {"C": 0.5, "rescaling": rescaling, "penalty": penalty}
    check_structure(structure, X, y, outputs=every)

    def recording(trainer, settings):
        solution = solve(trainer, settings)
        solves.append(([each.truth for each in trainer._problem._examples], solution.flat, dict(solution.results)))
        return solution

    def outputs(x, label, truth):
        psi = structure.joint_feature
        return [(structure.loss(label, other), psi(x, truth) - psi(x, other)) for other in every(x)]

    monkeypatch.setattr(LocalTrainer, "_solve", recording)
    model = StructuralSVM(structure, tol=1e-4, **settings).fit(X, y)
    assert model.settled_ and model.n_rounds_ > 1
    latent = []
    for truths, w, results in solves:
        posed = list(map(outputs, X, y, truths))
        assert results["dual"] - 1e-6 <= qp.optimum(posed, **settings) <= results["primal"] + 1e-6
        each = ([outputs(x, label, h) for h in every(x) if h[0] == label] for x, label in zip(X, y, strict=True))
        best = [some[qp.slacks(w, some, rescaling, penalty).argmin()] for some in each]
        latent.append(pytest.approx(qp.primal(w, best, **settings)))
    assert all(value in latent for value in model.objectives_) and model.objectives_[-1] == latent[-1]
    assert all(after <= before * (1 + 2e-4) for before, after in pairwise(model.objectives_))


def test_the_rounds_are_stored(tmp_path):
    model = StructuralSVM(Listed()).fit(*bags())
    model.save(tmp_path / "m")
    for copy in load(tmp_path / "m", structure=Listed()), pickle.loads(pickle.dumps(model)):
        assert (copy.n_rounds_, copy.settled_, copy.objectives_) == (model.n_rounds_, True, model.objectives_)
        assert copy.score(*bags()) == model.score(*bags()) > -0.2


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"complete": lambda self, x, y, w: (1, x[0]) if y else (0, None)}, "complete returned .* not the maximum"),
        ({"complete": lambda self, x, y, w: (1, x[0])}, "complete must agree with the observed output"),
        ({"first_completion": lambda self, x, y: (0, None)}, "first_completion must agree"),
        ({"first_completion": None}, "need both"),
    ],
)
def test_faulty_completions_are_named(members, message):
    structure = type("Faulty", (Listed,), members)()
    with pytest.raises(InputError, match=message):
        check_structure(structure, *bags())
    if "maximum" not in message:
        with pytest.raises(InputError, match=message):
            StructuralSVM(structure).fit(*bags())


def percentages(capsys):
    return list(map(float, re.findall(r"([\d.]+)%", capsys.readouterr().out)))


def test_the_multiple_instance_program(tmp_path, capsys):
    X, y = bags(40)
    np.savetxt(tmp_path / "a.csv", [[y[n], n, *row] for n, x in enumerate(X) for row in x], delimiter=",")
    multiple_instance.main([str(tmp_path / "a.csv"), "-C", "1", "--folds", "2"])
    assert percentages(capsys)[0] >= 85


def test_hidden_states(capsys):
    random = np.random.default_rng(0)
    X, y = list(random.normal(size=(4, 3, 2))), list(random.integers(2, size=(4, 3)))
    states = lambda x: np.array(list(product(range(4), repeat=len(x))))  # noqa: E731
    check_structure(hidden_states.HiddenStates(2, 2), X, y, outputs=states)
    hidden_states.main(count=20)
    plain, hidden = percentages(capsys)
    assert plain < 65 and hidden > 80
