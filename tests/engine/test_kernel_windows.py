"""Training with a kernel: windows, single precision and the cache change the speed, and never the certificate."""

from itertools import product

import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics.pairwise import polynomial_kernel, rbf_kernel

from structmargin import MulticlassSVM, SequenceSVM
from structmargin.engine.objective import Objective
from structmargin.engine.scoring.expansion import Expansion
from structmargin.engine.scoring.kernels import Kernel, Points, gram
from structmargin.engine.scoring.rows import SparseRows
from structmargin.engine.solvers.kernel import learner, qp, windows
from structmargin.native.threads import Threads

RANDOM = np.random.default_rng(0)
Y = RANDOM.integers(6, size=600)
X = RANDOM.normal(size=(6, 5))[Y] + 0.6 * RANDOM.normal(size=(600, 5))
KERNELS = {
    "rbf": ({"kernel": "rbf", "gamma": 0.3}, lambda a, b: rbf_kernel(a, b, gamma=0.3)),
    "poly": ({"kernel": "poly", "gamma": 0.1, "coef0": 1}, lambda a, b: polynomial_kernel(a, b, gamma=0.1)),
}


@pytest.fixture
def as_if_large(monkeypatch):
    """Several windows in single precision. Gives the precision of each Gram matrix that they compute, and its bytes."""
    monkeypatch.setattr(learner, "_LEAST_SINGLE_ROWS", 0)
    monkeypatch.setattr(windows, "_LEAST_BYTES", 2**16)
    seen, among = [], Expansion.among

    def noting(self, rows, out=None):
        if out is not None:
            seen.append((out.dtype, out.nbytes))
        return among(self, rows, out)

    monkeypatch.setattr(Expansion, "among", noting)
    return seen


@pytest.mark.parametrize("name", KERNELS)
@pytest.mark.parametrize("stop", [{}, {"max_iter": 2}, {"tol": 1e-4}])
@pytest.mark.filterwarnings("ignore:Training stopped")
def test_single_precision_ends_with_bounds_in_double(as_if_large, name, stop):
    params, kernel = KERNELS[name]
    model = MulticlassSVM(**params, **stop, cache_size=0).fit(X, Y)
    assert np.float32 in [dtype for dtype, _ in as_if_large] and max(size for _, size in as_if_large) <= 2**16
    scores = (kernel(X, X[model.support_]) + 1) @ model.dual_coef_.T
    hinge = (scores + (np.arange(6) != Y[:, None])).max(axis=1) - scores[np.arange(len(Y)), Y]
    primal = np.vdot(model.dual_coef_.T, scores[model.support_]) / 2 + hinge.sum()
    assert model.primal_ == pytest.approx(primal, rel=1e-11)
    assert model.converged_ or "max_iter" in stop
    exact = MulticlassSVM(kernel="precomputed", tol=1e-5).fit(kernel(X, X), Y)
    assert max(entry["dual"] for entry in model.history_) <= exact.primal_ and exact.dual_ <= model.primal_


@pytest.mark.filterwarnings("ignore:Training stopped")
def test_single_precision_is_given_up_where_values_cancel(as_if_large):
    model = MulticlassSVM(kernel="poly", degree=2, gamma=1, cache_size=0, max_iter=2).fit(X[:260] + 300, Y[:260])
    assert model.dual_ > 0 and {dtype for dtype, _ in as_if_large} == {np.dtype(np.float64)}


def test_threads_do_not_change_a_model_of_several_windows(as_if_large, monkeypatch):
    monkeypatch.setattr("structmargin.engine.scoring.expansion._TILE_VALUES", 2**13)
    one, two = (MulticlassSVM(kernel="rbf", cache_size=0, n_jobs=n).fit(X, Y) for n in (1, 2))
    assert np.array_equal(one.dual_coef_, two.dual_coef_)


def test_far_too_much_damping_is_taken_back(monkeypatch):
    monkeypatch.setattr(qp, "_FIRST_DAMPING", 1e4)
    monkeypatch.setattr(windows, "_MOST_DAMPING", 1e4)
    monkeypatch.setattr(learner.KernelLearner, "exact_solve_cost", np.inf)
    assert MulticlassSVM(kernel="rbf", max_iter=20).fit(X, Y).converged_


@pytest.mark.parametrize("form", [np.asarray, lambda rows: SparseRows.from_scipy(sparse.csr_array(rows))])
@pytest.mark.parametrize(("kind", "degree"), [("rbf", 3), ("poly", 1), ("poly", 2), ("poly", 5)])
@pytest.mark.parametrize("cached_rows", [0, 200, 300])
def test_the_cache_gives_the_same_values(form, kind, degree, cached_rows):
    random = np.random.default_rng(1)
    rows = form(random.normal(size=(300, 80)) * (random.random((300, 80)) < 0.04))
    kernel = Kernel(kind, degree, 0.2, 0.5, 1.0, cached_rows * 3200, offsets=random.random(300))
    expansion, values = Expansion(kernel, rows), gram(kernel, Points.of(rows), Points.of(rows))
    for density in (0.1, 1.0, 0.1):  # Each new support evicts rows of the last.
        coefficients = np.zeros((300, 12))
        support, some = np.sort(random.permutation(300)[:170]), random.permutation(300)[:140]
        coefficients[support] = random.normal(size=(170, 12)) * (random.random((170, 12)) < density)
        expansion.keep_rows(support, coefficients, Threads())
        for chosen, expected in ((None, values), (some, values[some])):
            found = expansion.scores(chosen, support, coefficients[support], Threads())
            np.testing.assert_allclose(found, expected @ coefficients, rtol=1e-9, atol=1e-9)
        np.testing.assert_allclose(expansion.among(some), values[np.ix_(some, some)], rtol=1e-11, atol=1e-11)


@pytest.mark.parametrize("loss", ["hamming", "zero_one"])
def test_simple_taggings_are_the_violated_ones_with_one_error(loss):
    tags, random = [["B-x", "I-x", "O"], ["O"], ["O", "B-x"]], np.random.default_rng(2)
    rows = [random.normal(size=(len(own), 2)) for own in tags]
    problem = SequenceSVM(kernel="rbf", loss=loss)._new_model().prepare(rows, tags)
    w, k = random.normal(size=problem.space.size), problem.n_labels
    unary, links = problem.space.kernel_views(w)[1], problem.space.plain(w) + problem.barriers

    def score(tokens, path):
        return (
            unary[tokens, path].sum()
            + links[[k * k + path[0], *(k * path[:-1] + path[1:]), k * k + k + path[-1]]].sum()
        )

    expected = []
    for n in range(3):
        tokens = np.arange(problem.starts[n], problem.starts[n + 1])
        truth = problem.truth[tokens]
        for t, label in product(range(len(tokens)), range(k)):
            margin = score(tokens, truth) - score(tokens, np.where(tokens == tokens[t], label, truth))
            if label != truth[t] and margin < 1:
                expected.append((n, margin))
    found = problem.simple_outputs(np.arange(3), w, Objective())
    block, row, part = found.cells.T
    cell_scores = np.where(block < 0, links[part], unary[row, part % k])
    margins = np.add.reduceat(found.coefficients * cell_scores, found.start[:-1])
    assert np.isinf(links).any() and len(expected) > 2 and (found.loss == 1).all()
    np.testing.assert_allclose(sorted(zip(found.example, margins, strict=True)), sorted(expected))
