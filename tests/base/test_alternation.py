"""The rounds of completing and solving: what they keep, and how they stop and resume."""

import os

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning

from structmargin import InputError, SequenceSVM, load
from structmargin.base.trainer import LocalTrainer
from structmargin.engine.dual.working_sets import FlatSets
from structmargin.engine.latent import Changes, _still_true
from structmargin.engine.solvers.run import Run

TIGHT = {"tol": 1e-3}


def chains(seed=0, n=40, kept=0.4):
    random = np.random.default_rng(seed)
    states = [np.repeat(random.integers(3, size=4), 3) for _ in range(n)]
    X = [random.normal(np.eye(3)[each], 0.8) for each in states]
    return X, [[state if random.random() < kept else None for state in each.tolist()] for each in states]


def test_early_rounds_are_loose_and_late_ones_start_from_the_constraints_before():
    model = SequenceSVM(**TIGHT).fit(*chains())
    rounds = [[entry for entry in model.history_ if entry["round"] == r] for r in range(1, model.n_rounds_ + 1)]
    assert model.settled_ and model.converged_ and model.n_rounds_ > 2
    assert rounds[0][-1]["gap"] > 2e-3 and rounds[-1][-1]["gap"] == model.gap_ <= 1e-3
    assert rounds[-1][0]["dual"] > 0.9 * model.dual_ > model.history_[0]["dual"]
    assert [entry["pass"] for entry in model.history_] == list(range(1, model.n_iter_ + 1))


def test_only_the_constraints_at_changed_rows_are_dropped():
    cells = np.array([[0, 0, 1], [0, 1, 1], [-1, 0, 1], [0, 2, 0]], np.int32)
    sets = FlatSets(
        np.array([2, 1]),
        np.array([3, 1]),
        cells,
        np.arange(3.0),
        np.array([0, 2, 3, 4]),
        np.array([0, 2, 1, 3]),
        np.ones(4),
    )
    state = sets.to_state(np.array([5.0, 6.0, 7.0]), np.ones(3, bool))
    first = np.array([True, False])
    assert _still_true(state, Changes(first))["beta"].tolist() == [7]
    assert _still_true(state, Changes(first, np.array([False, True, False])))["beta"].tolist() == [5, 7]
    assert _still_true(state, Changes(first, np.array([True, False, False])))["beta"].tolist() == [6, 7]


def interrupt(monkeypatch, owner, method, occurrence):
    original, calls = getattr(owner, method), iter(range(1, 10**6))

    def interrupting(*arguments):
        if next(calls) == occurrence:
            raise KeyboardInterrupt
        return original(*arguments)

    monkeypatch.setattr(owner, method, interrupting)


@pytest.mark.parametrize(("owner", "method", "occurrence"), [(Run, "record", 2), (LocalTrainer, "complete", 3)])
def test_ctrl_c_in_or_between_rounds_leaves_a_model(monkeypatch, tmp_path, owner, method, occurrence):
    X, y = chains()
    interrupt(monkeypatch, owner, method, occurrence)
    model = SequenceSVM(**TIGHT)
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, y)
    assert model.interrupted_ and not model.settled_ and not model.converged_ and model.score(X, y) > 0.6
    model.save(tmp_path / "m")
    assert load(tmp_path / "m").n_rounds_ == len(model.objectives_) == occurrence - 1


def test_a_checkpoint_resumes_in_the_round_that_was_reached(monkeypatch, tmp_path, capsys):
    (X, y), path = chains(), tmp_path / "run"
    whole = SequenceSVM(**TIGHT).fit(X, y)
    model = SequenceSVM(checkpoint=path, verbose=True, **TIGHT)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        interrupt(patch, LocalTrainer, "complete", 4)
        model.fit(X, y)
    history = model.history_
    capsys.readouterr()
    model.fit(X, y)
    progress = capsys.readouterr().err
    assert "Round 3 ends" in progress and "Round 2" not in progress and model.history_[: len(history)] == history
    assert model.objectives_[:2] == whole.objectives_[:2] and model.settled_
    assert model.objectives_[-1] == pytest.approx(whole.objectives_[-1], rel=0.01)
    with pytest.raises(InputError, match="from a run with other C"):
        model.set_params(C=1).fit(X, y)
    os.remove(path)  # as that message says
    assert model.fit(X, y).objectives_ == SequenceSVM(C=1, **TIGHT).fit(X, y).objectives_


def test_the_limits_of_rounds_and_time():
    X, y = chains()
    one = SequenceSVM(max_rounds=1, **TIGHT).fit(X, y)
    assert (one.n_rounds_, one.settled_, one.converged_) == (1, False, True) and one.gap_ <= 1e-3
    with pytest.warns(ConvergenceWarning, match="max_time=0 in round 1"):
        hurried = SequenceSVM(max_time=0).fit(X, y)
    assert not hurried.settled_ and not hurried.converged_ and hurried.dual_ <= hurried.primal_
    assert np.isnan(SequenceSVM(certify=False).fit(X, y).objectives_).all()


def test_the_model_does_not_depend_on_the_threads():
    X, y = chains(n=300)
    assert np.array_equal(SequenceSVM().fit(X, y).coef_, SequenceSVM(n_jobs=2).fit(X, y).coef_)
