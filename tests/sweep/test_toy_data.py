"""With the default max_iter and tol, `MulticlassSVM` converges on scikit-learn's toy data, raw or scaled."""

from itertools import product

import pytest
from sklearn import datasets
from sklearn.preprocessing import scale

from structmargin import MulticlassSVM

SETTINGS = [*product(["dual_ascent"], [0.01, 1, 100, 1e4]), *product(["cutting_plane"], [0.01, 1, 100])]


@pytest.mark.parametrize(("solver", "C"), SETTINGS)
@pytest.mark.parametrize("form", ["raw", "scaled"])
@pytest.mark.parametrize("name", ["digits", "wine", "breast_cancer", "iris"])
def test_the_gap_reaches_one_percent(name, form, solver, C):
    X, y = (part[:600] for part in getattr(datasets, f"load_{name}")(return_X_y=True))
    if form == "scaled":
        X = X / 16 if name == "digits" else scale(X)
    model = MulticlassSVM(C=C, solver=solver).fit(X, y)
    assert model.converged_
    assert -1e-9 <= model.gap_ <= 0.01
