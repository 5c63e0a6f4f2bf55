"""What every estimator owes to scikit-learn's tools and to the shared interface."""

import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline

from structmargin import InputError, load
from tests import tiny
from tests.stored.shared import plain

pytestmark = pytest.mark.parametrize("make", tiny.ALL)


def predictions(model, X):
    return [plain(prediction) for prediction in model.predict(X)]


def test_printing_cloning_pickling_and_saving(make, tmp_path):
    model, X, y = make()
    assert "C=3" in repr(pickle.loads(pickle.dumps(model.set_params(C=3))))
    expected = predictions(model.fit(X, y), X)
    assert clone(model).C == 3 and "C=3" in repr(model)
    with pytest.raises(NotFittedError):
        clone(model).predict(X)
    model.save(tmp_path / "model")
    objects = {"structure": model.structure} if make is tiny.structural else {}
    for other in (pickle.loads(pickle.dumps(model)), load(tmp_path / "model", **objects)):
        assert type(other) is type(model) and predictions(other, X) == expected
        assert (other.C, other.primal_, other.dual_, other.history_) == (3, model.primal_, model.dual_, model.history_)
        assert np.array_equal(other.slacks_, model.slacks_)
        assert clone(other).fit(X, y).primal_ == model.primal_


@pytest.mark.slow
def test_grid_search_in_processes(make):
    model, X, y = make()
    folds = KFold(2, shuffle=True, random_state=0)
    search = GridSearchCV(make_pipeline(model), {f"{type(model).__name__.lower()}__C": [0.1, 1]}, cv=folds, n_jobs=2)
    search.set_params(error_score="raise").fit(X, y)
    assert np.isfinite(search.best_score_) and search.best_estimator_[-1].gap_ <= 0.01


def test_the_model_does_not_depend_on_n_jobs(make):
    model, X, y = make()
    one, two = (clone(model).set_params(n_jobs=n_jobs).fit(X, y) for n_jobs in (1, 2))
    assert (one.primal_, one.dual_) == (two.primal_, two.dual_) and predictions(one, X) == predictions(two, X)


def test_unequal_lengths_and_bad_weights_are_refused(make):
    model, X, y = make()
    with pytest.raises(InputError, match="14 examples but y has 13"):
        model.fit(X, y[:-1])
    with pytest.raises(InputError, match="sample 3: the sample weight is -1"):
        model.fit(X, y, np.where(np.arange(14) == 3, -1, 1))


def test_a_mistyped_parameter_names_the_estimator(make):
    kind = type(make()[0])
    with pytest.raises(TypeError, match=f"^{kind.__name__}.*'c'"):
        kind(c=1)


def test_a_subclass_may_have_fewer_parameters_and_others(make):
    estimator, X, y = make()
    params = estimator.get_params(deep=False)

    class Narrow(type(estimator)):
        def __init__(self, note=""):
            super().__init__(**params)
            self.note = note

    assert clone(Narrow(note="a")).fit(X, y).primal_ == estimator.fit(X, y).primal_
