"""Kernel values keep their digits, and a gap is claimed only where the kernel can bear one."""

import warnings
from fractions import Fraction
from functools import partial

import numpy as np
import pytest
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import rbf_kernel, sigmoid_kernel

from structmargin import InputError, MulticlassSVM, SequenceSVM, StructuralSVM, TaxonomySVM, load
from structmargin.engine.scoring import distances, validity
from structmargin.engine.scoring.kernels import Kernel, Points, gram
from structmargin.engine.scoring.rows import SparseRows
from tests.cli.commands import run

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")

TIMES, PERIODS = np.linspace(0, 200, 200)[:, None], np.arange(200) // 50 % 2
X = np.random.default_rng(0).normal(size=(150, 4))
Y = (X[:, 0] * X[:, 1] + 0.3 * X[:, 2] > 0).astype(int)


def direct(left, right, gamma):
    with np.errstate(over="ignore"):
        return np.exp(-gamma * ((left[:, None] - right) ** 2).sum(axis=2))


def widened(rows):
    """As a sparse matrix, with enough empty columns that it is kept sparse."""
    return sparse.hstack([sparse.csr_array(rows), sparse.csr_array((len(rows), 200))], format="csr")


def far_rows(kind):
    random = np.random.default_rng(1)
    rows = random.normal(size=(90, 3))
    shifts = {
        "offset": 1.7e9,
        "one column": [1.7e12, 0, 0],
        "clusters": random.choice([-1e4, 0, 1e6, 1.7e9, 1e13], (90, 1)),
        "missing times": random.choice([0, 0, 1.7e9], (90, 1)) * [1, 0, 0],
        "overflow": random.choice([0, 1e200], (90, 1)) * [1, 0, 0],
    }
    return rows + shifts[kind]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", ["offset", "one column", "clusters", "missing times", "overflow"])
@pytest.mark.parametrize("layouts", ["dense dense", "sparse sparse", "dense sparse", "sparse dense"])
def test_rbf_values_equal_those_from_differences(kind, layouts):
    rows = far_rows(kind)
    matrix = widened(rows)
    points = {"dense": Points.of(matrix.toarray()), "sparse": Points.of(SparseRows.from_scipy(matrix))}
    assert sparse.issparse(points["sparse"].matrix)
    left, right = (points[name] for name in layouts.split())
    for some, others in ((slice(40), slice(20, 90)), (slice(3, 4), slice(90)), (slice(90), slice(1))):
        found = gram(Kernel("rbf", gamma=0.7), left[some], right[others])
        np.testing.assert_allclose(found, direct(rows[some], rows[others], 0.7), rtol=1e-10)


@pytest.mark.parametrize("offset", [0, 1.7e9])
def test_ordinary_and_merely_shifted_rows_need_only_blas(offset, monkeypatch):
    monkeypatch.setattr(distances, "_subtracted", None)
    rows = X + offset
    assert gram(Kernel("rbf", gamma=0.5), *[Points.of(rows)] * 2) == pytest.approx(direct(rows, rows, 0.5))


@pytest.mark.parametrize("offset", [0, 1e3, 1e6, 1.7e9, 1.7e15])
def test_the_scale_of_gamma_ignores_an_offset(offset):
    rows = offset + TIMES
    exact = [Fraction(value) for value in rows.ravel()]
    variance = sum(value**2 for value in exact) / 200 - (sum(exact) / 200) ** 2
    params = MulticlassSVM(kernel="rbf").get_params()
    assert Kernel.from_params(params, rows).gamma == pytest.approx(1 / variance, rel=1e-9)
    assert Kernel.from_params(params, np.full((7, 3), offset + 0.1)).gamma == 1


@pytest.mark.parametrize("form", [np.asarray, widened])
@pytest.mark.parametrize("shift", [1.7e9, 1.7e9 * (np.arange(200)[:, None] % 2)], ids=["offset", "clusters"])
def test_far_rows_give_the_true_optimum_and_scores(form, shift, tmp_path):
    rows, new = TIMES + shift, TIMES + shift + 0.25
    model = MulticlassSVM(kernel="rbf", gamma=3e-4).fit(form(rows), PERIODS)
    truth = MulticlassSVM(kernel="precomputed", tol=1e-3).fit(direct(rows, rows, 3e-4), PERIODS)
    assert model.converged_ and model.dual_ <= truth.primal_ and truth.dual_ <= model.primal_
    model.save(tmp_path / "model.ssvm")
    stored = load(tmp_path / "model.ssvm")
    expected = (direct(new, rows[model.support_], 3e-4) + 1) @ model.dual_coef_.T @ [-1, 1]
    assert stored.decision_function(form(new)) == pytest.approx(expected, abs=1e-9)
    alone = [stored.decision_function(form(new[[k]]))[0] for k in range(0, 200, 25)]
    assert alone == pytest.approx(expected[::25], abs=1e-9)


def test_unix_times_with_the_default_gamma():
    model = MulticlassSVM(kernel="rbf").fit(1.7e9 + TIMES, PERIODS)
    truth = MulticlassSVM(kernel="rbf", tol=1e-3).fit(TIMES, PERIODS)
    assert model.dual_ <= truth.primal_ and truth.dual_ <= model.primal_


def assert_no_bounds(model):
    assert np.isnan([model.primal_, model.dual_, model.gap_]).all() and not model.converged_
    assert not any(entry["certified"] for entry in model.history_)


@pytest.mark.parametrize("solver", ["dual_ascent", "cutting_plane"])
@pytest.mark.parametrize("gamma", [0.01, 0.25])
def test_a_sigmoid_kernel_trains_but_claims_no_gap(solver, gamma, tmp_path):
    kernel, y = partial(sigmoid_kernel, gamma=gamma), X[:, 0] > 0
    for given, rows in ((kernel, X), ("precomputed", kernel(X)), ("precomputed", kernel(X).round(5))):
        with pytest.warns(ConvergenceWarning, match="no gap is claimed.*not positive semi-definite"):
            model = MulticlassSVM(kernel=given, solver=solver, max_iter=30).fit(rows, y)
        assert_no_bounds(model)
        assert model.score(rows, y) > 0.7
    model.save(tmp_path / "model.ssvm")
    assert_no_bounds(load(tmp_path / "model.ssvm"))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_kernel_that_makes_training_diverge_is_named():
    with pytest.raises((InputError, ConvergenceWarning), match="not positive semi-definite"):
        MulticlassSVM(kernel=sigmoid_kernel, penalty="quadratic").fit(X, Y)


def test_the_commands_say_that_no_bound_holds(tmp_path):
    with pytest.warns(ConvergenceWarning):
        model = MulticlassSVM(kernel="precomputed", max_iter=3).fit(sigmoid_kernel(X), Y)
    model.save(path := tmp_path / "model.ssvm")
    assert "no bound holds" in run("inspect", path).out
    assert run("report", path, "-o", tmp_path / "page.html").status == 0
    assert "No bound holds" in (tmp_path / "page.html").read_text()


class Classes:
    def __init__(self, kernel):
        self.kernel = kernel

    def outputs(self, x):
        return [0, 1]

    def loss(self, y_true, y):
        return float(y != y_true)

    def joint_kernel(self, x, y, x2, y2):
        return (y == y2) * self.kernel(x, x2)


@pytest.mark.parametrize(
    ("model", "data"),
    [
        (SequenceSVM(kernel=sigmoid_kernel), (np.split(X, 30), np.split(Y, 30))),
        (TaxonomySVM(kernel=sigmoid_kernel), (X, np.array(["a/b", "a/c"])[Y])),
        (StructuralSVM(Classes(lambda a, b: np.tanh(a @ b + 1))), (X[:30], Y[:30])),
    ],
)
def test_every_estimator_tests_its_kernel(model, data):
    with pytest.warns(ConvergenceWarning, match="not positive semi-definite"):
        assert_no_bounds(model.set_params(max_iter=10).fit(*data))


def test_an_asymmetric_joint_kernel_is_refused():
    with pytest.raises(InputError, match="joint_kernel is not symmetric"):
        StructuralSVM(Classes(lambda a, b: a @ b + 0.1 * a[0])).fit(X[:30], Y[:30])


@pytest.mark.parametrize("group", [1024, 10])
def test_one_asymmetric_entry_is_found(group, monkeypatch):
    monkeypatch.setattr(validity, "_GROUP_ROWS", group)
    values = rbf_kernel(X)
    values[3, 140] += 0.01
    with pytest.warns(ConvergenceWarning, match="not symmetric.* 0.01"):
        assert_no_bounds(MulticlassSVM(kernel="precomputed").fit(values, Y))


def test_each_row_is_in_a_group_that_is_tested(monkeypatch):
    monkeypatch.setattr(validity, "_GROUP_ROWS", 40)
    for row in (0, 77, 149):
        values = rbf_kernel(X)
        values[row, row] = 0.01
        with pytest.warns(ConvergenceWarning, match="not positive semi-definite"):
            MulticlassSVM(kernel="precomputed").fit(values, Y)


ROUNDINGS = {
    "exact": lambda values: values,
    "float32": lambda values: values.astype(np.float32),
    "float16": lambda values: values.astype(np.float16),
    "3 decimals": lambda values: values.round(3),
    "4 decimals in float32": lambda values: values.round(4).astype(np.float32),
    "6 decimals": lambda values: values.round(6),
    "5 digits": np.vectorize(lambda value: float(f"{value:.5g}")),
}


@pytest.mark.parametrize("rounding", ROUNDINGS)
@pytest.mark.parametrize("values", [X @ X.T, rbf_kernel(X), rbf_kernel(X[np.arange(150) // 3]), np.zeros((150, 150))])
def test_singular_and_rounded_kernels_keep_their_bounds(rounding, values):
    model = MulticlassSVM(kernel="precomputed").fit(ROUNDINGS[rounding](values), Y)
    truth = MulticlassSVM(kernel="precomputed", tol=1e-3).fit(values, Y)
    assert model.converged_ and model.dual_ <= 1.002 * truth.primal_ and truth.dual_ <= 1.002 * model.primal_


def test_rounding_that_moves_the_objective_ends_the_claim():
    with pytest.warns(ConvergenceWarning, match="only up to the rounding of its values"):
        model = MulticlassSVM(kernel="precomputed", C=100, max_iter=50).fit(rbf_kernel(X, gamma=0.05).round(2), Y)
    assert_no_bounds(model)


def test_whole_numbers_are_not_taken_for_rounded_ones():
    near = (np.abs(TIMES - TIMES.T) < 10).astype(float)
    with pytest.warns(ConvergenceWarning, match="not positive semi-definite"):
        MulticlassSVM(kernel="precomputed", max_iter=20).fit(near, PERIODS)


def test_a_polynomial_whose_sums_cancel_bears_no_bound():
    """The coefficients of the optimum cancel the offset, so they are what a solver that converges arrives at."""
    coefficients, support = np.array([[1.0], [-2.0], [1.0]]), np.arange(3)
    for offset, holds in ((0, True), (1e4, False)):
        points = Points.of(offset + np.arange(3.0)[:, None])
        fault = validity.kernel_fault(Kernel("poly", degree=2), points, support, coefficients, allowed=0.02)
        assert fault is None if holds else "Centre and scale" in fault


@pytest.mark.parametrize("offset", [0, 1e2, 1e4, 1e6, 1e7, 1e8, 1.7e9])
@pytest.mark.parametrize("degree", [1, 2])
def test_polynomial_bounds_on_an_offset_are_true_or_not_claimed(offset, degree):
    rows, y = offset + X[:12, :2], Y[:12]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        model = MulticlassSVM(kernel="poly", degree=degree, gamma=1, max_iter=60).fit(rows, y)
    exact = np.vectorize(Fraction, otypes=[object])
    values, coefficients = (exact(rows) @ exact(rows[model.support_]).T) ** degree + 1, exact(model.dual_coef_.T)
    scores = values @ coefficients
    slacks = np.maximum(0, 1 - (scores[np.arange(12), y] - scores[np.arange(12), 1 - y]))
    primal = float((coefficients * scores[model.support_]).sum() / 2 + slacks.sum())
    assert np.isnan(model.gap_) or (model.primal_ == pytest.approx(primal, rel=0.01) and model.dual_ <= 1.01 * primal)
    assert offset or model.converged_
