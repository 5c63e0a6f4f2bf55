"""One small problem, choosing a subset of three labels, written with each set of methods that a structure may have."""

from itertools import product

import numpy as np
from scipy import sparse

from structmargin import Structure

SUBSETS = list(product((0, 1), repeat=3))
COSTS = np.array([0.3, 1.0, 2.5])


def problem(seed, n=7, width=2):
    rng = np.random.default_rng(seed)
    y = [SUBSETS[k] for k in rng.integers(8, size=n)]
    return rng.normal(size=(n, width)) + 0.4 * np.array(y)[:, :1], y


def psi(x, y):
    """Each label's signed input, and whether neighbouring labels agree."""
    return np.concatenate([np.outer(2 * np.array(y) - 1, x).ravel(), [y[0] == y[1], y[1] == y[2]]])


def delta(y_true, y):
    return float(COSTS @ np.not_equal(y_true, y))


def all_outputs(X, y, features=psi):
    """In the form that tests.qp takes."""
    pairs = zip(X, y, strict=True)
    return [[(delta(t, s), features(x, t) - features(x, s)) for s in SUBSETS] for x, t in pairs]


class Plain(Structure):
    def joint_feature(self, x, y):
        return psi(x, y)

    def loss(self, y_true, y):
        return delta(y_true, y)


class Listed(Plain):
    def outputs(self, x):
        yield from SUBSETS


class Decoded(Plain):
    def scores(self, x, w):
        labels = np.array(SUBSETS)
        return (2 * labels - 1) @ (w[:-2].reshape(3, -1) @ x) + (labels[:, 1:] == labels[:, :-1]) @ w[-2:]

    def losses(self, y_true):
        return np.not_equal(SUBSETS, y_true) @ COSTS

    def argmax(self, x, w):
        return SUBSETS[self.scores(x, w).argmax()]

    def loss_augmented_argmax(self, x, y_true, w):
        return SUBSETS[(self.scores(x, w) + self.losses(y_true)).argmax()]


class Served(Decoded):
    loss_augmented_argmax = None

    def most_violated(self, x, y_true, w, objective):
        scores = self.scores(x, w)
        return SUBSETS[objective.violation(self.losses(y_true), scores[SUBSETS.index(y_true)] - scores).argmax()]


class SparseServed(Served):
    def joint_feature(self, x, y):
        return sparse.csr_array(psi(x, y)[None])


class AwkwardError(Exception):
    def __init__(self, what, why):  # so it cannot be unpickled
        super().__init__(f"{what} {why}")


class Failing(Decoded):
    def __init__(self, x):
        self.x = x

    def scores(self, x, w):
        if x[0] == self.x[0]:
            raise AwkwardError("solver", "gave up")
        return super().scores(x, w)


class Squared:
    """The degree-2 kernel on Ψ, whose feature map is `squared_psi`."""

    def joint_kernel(self, x, y, x2, y2):
        return (psi(x, y) @ psi(x2, y2)) ** 2

    def loss(self, y_true, y):
        return delta(y_true, y)

    def outputs(self, x):
        return SUBSETS


def squared_psi(x, y):
    return np.outer(psi(x, y), psi(x, y)).ravel()


def variant(base, **members):
    """An instance of a subclass with other methods or attributes."""
    return type(base.__name__, (base,), members)()
