"""One example's QP step on its own, against an independent QP solver."""

import numpy as np
import pytest

from structmargin.engine.dual.smo import maximise
from structmargin.native.jit import no_alloc_kernel
from tests import qp


@no_alloc_kernel
def step(gram, stride, beta, gradient, unused, softness, accuracy):
    return maximise(gram, stride, beta, gradient, unused, softness, accuracy)


def working_set(seed, count):
    """Constraints of either sign. In a set of three or more, two are equal and one is 0."""
    rng = np.random.default_rng(seed)
    a, b = rng.normal(size=(count, 3)), rng.uniform(0.5, 3, count)
    if count >= 3:
        a[1], b[1], a[2] = a[0], b[0], 0
    return a, b, rng.normal(size=3)


@pytest.mark.parametrize("penalty", ["linear", "quadratic"])
@pytest.mark.parametrize("count", [1, 2, 3, 7])
@pytest.mark.parametrize("C", [0.01, 1.0, 50.0])
@pytest.mark.parametrize("seed", range(3))
def test_steps_raise_the_dual_to_the_optimum(penalty, count, C, seed):
    a, b, prior = working_set(seed, count)
    capacity, softness = (C, 0.0) if penalty == "linear" else (np.inf, 1 / C)
    stride = count + 2
    gram = np.pad(a @ a.T, (0, 2), constant_values=np.nan).ravel()

    def dual(beta):
        return beta @ (b - a @ prior) - np.sum((beta @ a) ** 2) / 2 - softness * beta.sum() ** 2 / 2

    def gradient_at(beta):
        return b - a @ (prior + beta @ a) - softness * beta.sum()

    beta = np.full(count, C / (2 * count))
    for _ in range(300):
        before, gradient = dual(beta), gradient_at(beta)
        step(gram, stride, beta, gradient, max(capacity - beta.sum(), 0.0), softness, 1e-6)
        assert dual(beta) >= before - 1e-10 and (beta >= 0).all() and beta.sum() <= capacity * (1 + 1e-12)
        assert gradient == pytest.approx(gradient_at(beta), abs=1e-9)
    losses = b if penalty == "linear" else b**2
    optimum = qp.optimum([list(zip(losses, a, strict=True))], C, "margin", penalty, prior=prior)
    assert dual(beta) == pytest.approx(optimum, rel=1e-6, abs=1e-8)


def test_no_step_is_taken_without_constraints_or_at_the_optimum():
    assert step(np.zeros(0), 0, np.zeros(0), np.zeros(0), 1.0, 0.0, 0.1) == 0
    beta = np.zeros(2)
    assert step(np.eye(2).ravel(), 2, beta, np.array([-1.0, 0.0]), 1.0, 0.0, 0.1) == 0 and not beta.any()
