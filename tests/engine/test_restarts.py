"""Warm starts and checkpoints."""

from itertools import count

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning

from structmargin import InputError, ModelFileError, MulticlassSVM
from structmargin.engine.dual import working_sets
from tests import qp
from tests.engine.problems import TIGHT, classes, crowded, outputs


@pytest.mark.parametrize(("rescaling", "penalty"), qp.FORMULATIONS)
@pytest.mark.parametrize("solver", qp.SOLVERS)
def test_a_path_of_c_up_and_down(rescaling, penalty, solver):
    X, y, costs, _ = classes(0)
    model = MulticlassSVM(loss=costs, rescaling=rescaling, penalty=penalty, solver=solver, warm_start=True, **TIGHT)
    for C in (0.1, 3.0, 0.03):
        qp.assert_brackets(model.set_params(C=C).fit(X, y), qp.optimum(outputs(X, y, costs), C, rescaling, penalty))


@pytest.mark.parametrize("kernel", [{}, {"kernel": "poly", "degree": 1, "gamma": 1.0}])
def test_whatever_changes_between_fits_the_certificate_is_true(kernel):
    X, y, costs, weights = classes(1, n=20)
    model = MulticlassSVM(warm_start=True, **kernel, **TIGHT)
    for rows, labels, sample_weight, settings in [
        (X[:12], y[:12], None, {}),
        (X, y, None, {}),
        (X[:15] * 2, y[:15], weights[:15], {}),
        (X, y[::-1], None, {}),
        (X[:, :2], y[::-1], None, {}),
        (X, y % 3, None, {}),
        (X, y, None, {"loss": costs}),
        (X, y, None, {"loss": costs, "rescaling": "slack"}),
    ]:
        model.set_params(**settings).fit(rows, labels, sample_weight)
        examples = outputs(rows, labels, settings.get("loss"))
        qp.assert_brackets(model, qp.optimum(examples, 1.0, model.rescaling, sample_weight=sample_weight))


def test_a_warm_start_saves_passes():
    X, y = crowded()
    model = MulticlassSVM(tol=1e-4, warm_start=True)
    cold = model.fit(X, y).n_iter_
    assert model.fit(X, y).n_iter_ <= 2 < cold


@pytest.mark.parametrize("settings", [{}, {"solver": "cutting_plane"}, {"kernel": "poly", "degree": 1, "gamma": 1.0}])
def test_a_checkpoint_carries_the_run_on(tmp_path, settings):
    X, y = crowded(n=60)
    model = MulticlassSVM(checkpoint=tmp_path / "state", **settings, **TIGHT)
    with pytest.warns(ConvergenceWarning):
        first = model.set_params(max_iter=2).fit(X, y).history_
    model.set_params(max_iter=5000).fit(X, y)
    assert model.history_[: len(first)] == first and model.history_[len(first)]["dual"] >= 0.99 * first[-1]["dual"]
    qp.assert_brackets(model, qp.optimum(outputs(X, y), 1.0))


def test_a_checkpoint_of_another_run_or_a_damaged_one_is_refused(tmp_path):
    X, y, _, weights = classes(0)
    path = tmp_path / "state"
    MulticlassSVM(checkpoint=path).fit(X, y)
    for settings, arguments, cause in [
        ({"C": 2}, (X, y), "other C"),
        ({"penalty": "quadratic"}, (X, y), "other penalty"),
        ({}, (X + 1e-9, y), "other data"),
        ({}, (X, y, weights), "other data"),
    ]:
        with pytest.raises(InputError, match=cause):
            MulticlassSVM(checkpoint=path, **settings).fit(*arguments)
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(ModelFileError, match="checkpoint is damaged"):
        MulticlassSVM(checkpoint=path).fit(X, y)


@pytest.mark.parametrize("n_calls", [1, 3])
def test_ctrl_c_while_the_working_sets_are_repacked_leaves_them_whole(monkeypatch, n_calls):
    repack, reserve, calls, states = working_sets.repack, working_sets.WorkingSets._reserve, count(1), []

    def interrupting(*arguments):
        repack(*arguments)
        if next(calls) == n_calls:
            raise KeyboardInterrupt

    def comparing(self, more):
        before = self.to_state()
        try:
            reserve(self, more)
        except KeyboardInterrupt:
            states.extend([before, self.to_state()])
            raise

    monkeypatch.setattr(working_sets, "_FIRST_SIZE", 64)
    monkeypatch.setattr(working_sets, "_headroom", lambda sizes, n_examples: sizes // 3)
    monkeypatch.setattr(working_sets, "repack", interrupting)
    monkeypatch.setattr(working_sets.WorkingSets, "_reserve", comparing)
    with pytest.raises(KeyboardInterrupt):
        MulticlassSVM().fit(*crowded())
    assert all(np.array_equal(states[0][name], states[1][name]) for name in states[0])
