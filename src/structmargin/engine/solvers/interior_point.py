"""A primal-dual interior-point method for the QP over the stored constraints.

Coordinate steps need more sweeps the worse a QP is conditioned. Newton steps do not, so this solves in a few dozen
iterations what unscaled features or a large C keep coordinate ascent from ever solving. Each iteration factorises a
dense matrix, whose side is the number of weights or of constraints, whichever is cheaper.

The constraints come in groups, one for each example. With margins z = A x, the QP and its dual are

    minimise  ½‖x‖² + Σ penalty(ξ)                    with  z + ξ ≥ b,  ξ ≥ 0
    maximise  β·b − ½‖Aᵀβ‖² − ½ Σ softness·B²         with  β ≥ 0,  B ≤ capacity,  B a group's sum of β

At the optimum x = Aᵀβ and ξ = softness·B + η, where η ≥ 0 is the multiplier of B ≤ capacity. The method is Mehrotra's
predictor-corrector. It keeps β, the surplus z + ξ − b, the unused capacity and η positive, and drives the products
β·surplus and unused·η to zero.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol, TypeAlias

import numpy as np
from scipy import sparse

from structmargin.native.jit import no_alloc_kernel

_MAX_ITERATIONS = 100  # Most problems take 15 to 40.
_MAX_IDLE = 8  # After so many iterations that improve neither bound, rounding has taken over.
_REFINEMENTS = 3  # Solves with one factor, each of which mends the rounding errors of the one before.
_TO_BOUNDARY = 0.995  # A step stops this far along the way to the nearest bound, so that the point stays interior.
_START_SCORE = (
    1e12  # Where margins come from β, no starting β may move one by more than this, or it has no digits left.
)
_DENSE_SPEEDUP = 50  # BLAS multiplies this many times faster than a sparse product, for each pair of entries.
_DENSE_ENTRIES = 2**21  # The most entries of a sparse matrix that are made dense at a time.

Matrix: TypeAlias = np.ndarray | sparse.csr_array
NewtonSolve = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]


@dataclass(frozen=True)
class Groups:
    """Runs of constraints that share a slack. No run is empty, and every capacity is finite."""

    counts: np.ndarray
    capacity: np.ndarray
    softness: np.ndarray

    @cached_property
    def starts(self) -> np.ndarray:
        return np.cumsum(self.counts) - self.counts

    @cached_property
    def owner(self) -> np.ndarray:
        """The group of each constraint."""
        return np.repeat(np.arange(len(self.counts)), self.counts)

    def sum(self, values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, self.starts)

    def slacks(self, violations: np.ndarray) -> np.ndarray:
        return np.maximum(np.maximum.reduceat(violations, self.starts), 0.0)

    def penalty(self, violations: np.ndarray) -> float:
        """What the slacks add to the primal: the highest B·ξ − ½ softness·B² within each capacity."""
        slacks = self.slacks(violations)
        free = np.divide(slacks, self.softness, out=self.capacity.copy(), where=self.softness > 0)
        masses = np.minimum(free, self.capacity)
        return float(masses @ (slacks - self.softness * masses / 2))


class System(Protocol):
    """A way to hold the primal vector x and to solve the Newton equations."""

    def start(self, beta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The x and the β to start from, given the largest β that is wanted."""

    def from_dual(self, beta: np.ndarray) -> np.ndarray:
        """Aᵀβ, in the form in which x is held."""

    def margins(self, x: np.ndarray) -> np.ndarray:
        """A x."""

    def squared_norm(self, x: np.ndarray) -> float:
        """‖x‖²."""

    def factorise(self, groups: Groups, ratios: np.ndarray, coupling: np.ndarray) -> NewtonSolve:
        """A function from (h, r) to the (Δx, Δβ) with A Δx + M Δβ = h and Δx = AᵀΔβ − r.

        M has 1 / `ratios` on its diagonal, and each group's `coupling` added to all entries of that group's block.
        """


class WeightSystem:
    """Holds x as weights, and eliminates Δβ: (I + Aᵀ M⁻¹ A) Δx = Aᵀ M⁻¹ h − r. It suits few weights."""

    def __init__(self, rows: sparse.csr_array) -> None:
        self._rows: Matrix = rows.toarray() if 4 * rows.nnz > rows.shape[0] * rows.shape[1] else rows
        self._columns = self._rows.T

    def start(self, beta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return np.zeros(self._rows.shape[1]), beta

    def from_dual(self, beta: np.ndarray) -> np.ndarray:
        return self._columns @ beta

    def margins(self, x: np.ndarray) -> np.ndarray:
        return self._rows @ x

    def squared_norm(self, x: np.ndarray) -> float:
        return float(x @ x)

    def factorise(self, groups: Groups, ratios: np.ndarray, coupling: np.ndarray) -> NewtonSolve:
        totals, owner, count = groups.sum(ratios), groups.owner, len(ratios)
        # M⁻¹ = LᵀL, where L takes a weighted mean of its group from each row. That keeps the matrix positive definite.
        shares = (1 - 1 / np.sqrt(1 + coupling * totals)) / totals
        averaging = sparse.csr_array((ratios * shares[owner], np.arange(count), np.append(groups.starts, count)))
        centred = self._rows - (averaging @ self._rows)[owner]
        matrix = column_products(centred * np.sqrt(ratios)[:, None])
        matrix.flat[:: len(matrix) + 1] += 1
        solve_weights = _cholesky_solver(matrix)

        def inverse(values: np.ndarray) -> np.ndarray:
            """M⁻¹ times values. The common part of each group is taken off in two steps, since it nearly cancels."""
            common = groups.sum(ratios * values) / (1 / coupling + totals)
            rest = values - common[owner]
            return ratios * (rest - ((groups.sum(ratios * rest) - common / coupling) / (1 / coupling + totals))[owner])

        def solve(target: np.ndarray, residual: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            d_x, d_beta = np.zeros_like(residual), inverse(target)
            for _ in range(_REFINEMENTS):
                more = solve_weights(self.from_dual(d_beta) - residual - d_x)
                d_x, d_beta = d_x + more, d_beta - inverse(self.margins(more))
            return d_x, d_beta

        return solve


class GramSystem:
    """Holds x = Aᵀβ as β itself, and solves (A Aᵀ + M) Δβ = h. It suits few constraints, and serves kernels."""

    def __init__(self, gram: np.ndarray) -> None:
        self._gram = gram

    def start(self, beta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        beta = np.minimum(beta, _START_SCORE / max(float(self._gram.diagonal().mean()), 1e-280))
        return beta, beta

    def from_dual(self, beta: np.ndarray) -> np.ndarray:
        return beta

    def margins(self, x: np.ndarray) -> np.ndarray:
        return self._gram @ x

    def squared_norm(self, x: np.ndarray) -> float:
        return float(x @ self._gram @ x)

    def factorise(self, groups: Groups, ratios: np.ndarray, coupling: np.ndarray) -> NewtonSolve:
        matrix = self._gram + (groups.owner[:, None] == groups.owner) * coupling[groups.owner]
        matrix.flat[:: len(matrix) + 1] += 1 / ratios
        solve_dual = _cholesky_solver(matrix)

        def solve(target: np.ndarray, residual: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            step = solve_dual(target)  # The residual is 0, since x follows β.
            return step, step

        return solve


def column_products(matrix: Matrix) -> np.ndarray:
    """`matrix.T @ matrix` as a dense matrix, by a sparse product or by BLAS, whichever takes less time."""
    if isinstance(matrix, np.ndarray):
        return matrix.T @ matrix
    rows, (count, width) = matrix.tocsr(), matrix.shape
    if _DENSE_SPEEDUP * np.sum(np.diff(rows.indptr).astype(float) ** 2) < count * width**2 / 2:
        return (rows.T @ rows).toarray()
    products, step = np.zeros((width, width)), max(1, _DENSE_ENTRIES // max(width, 1))
    for start in range(0, count, step):
        products += column_products(rows[start : start + step].toarray())
    return products


def _cholesky_solver(matrix: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """Rounding can make the matrix singular. Its diagonal then grows a little, which only shortens the Newton step."""
    for share in 10.0 ** np.arange(-15, 1):
        with suppress(np.linalg.LinAlgError):
            lower = np.linalg.cholesky(matrix)
            break
        matrix.flat[:: len(matrix) + 1] *= 1 + share
    else:
        raise np.linalg.LinAlgError("the Newton equations are not positive definite")

    def solve(target: np.ndarray) -> np.ndarray:
        solution = target.copy()
        _substitute(lower, solution)
        return solution

    return solve


@no_alloc_kernel
def _substitute(lower: np.ndarray, values: np.ndarray) -> None:
    """Solve L Lᵀ x = values in place. NumPy has no triangular solve, and SciPy's would load a second BLAS."""
    for i in range(len(values)):
        row, total = lower[i], 0.0
        for j in range(i):
            total += row[j] * values[j]
        values[i] = (values[i] - total) / row[i]
    for i in range(len(values) - 1, -1, -1):
        row = lower[i]
        values[i] = value = values[i] / row[i]
        for j in range(i):
            values[j] -= row[j] * value


class _Point(NamedTuple):
    """An iterate, or a step from one. All fields but `x` stay positive in an iterate."""

    x: np.ndarray
    beta: np.ndarray
    surplus: np.ndarray
    unused: np.ndarray
    eta: np.ndarray

    def moved(self, step: "_Point", length: float) -> "_Point":
        return _Point(*(value + length * change for value, change in zip(self, step, strict=True)))

    def longest(self, step: "_Point") -> float:
        """How much of a step can be taken before a variable reaches 0."""
        fastest = max(float((-change / value).max()) for value, change in zip(self[1:], step[1:], strict=True))
        return 1 / max(fastest, 1e-300)

    def complementarity(self) -> float:
        """The mean of the products that are 0 at the optimum."""
        return float(self.beta @ self.surplus + self.unused @ self.eta) / (len(self.beta) + len(self.eta))


class Solution(NamedTuple):
    """The best primal point and the best feasible dual point that the method met."""

    x: np.ndarray
    beta: np.ndarray


def primal_value(system: System, groups: Groups, offsets: np.ndarray, x: np.ndarray) -> float:
    return system.squared_norm(x) / 2 + groups.penalty(offsets - system.margins(x))


def dual_value(system: System, groups: Groups, offsets: np.ndarray, beta: np.ndarray) -> float:
    squares = system.squared_norm(system.from_dual(beta)) + groups.softness @ groups.sum(beta) ** 2
    return float(beta @ offsets - squares / 2)


def solve(system: System, groups: Groups, offsets: np.ndarray, tolerance: float) -> Solution:
    """Solve the QP to a relative gap, or as far as rounding allows. `offsets` is b."""
    point = _start(system, groups, offsets)
    best = Solution(np.zeros_like(point.x), np.zeros_like(point.beta))
    best_primal, best_dual, idle, smallest = groups.penalty(offsets), 0.0, 0, np.inf
    with np.errstate(all="ignore"), suppress(np.linalg.LinAlgError):  # A breakdown leaves the best points so far.
        for _ in range(_MAX_ITERATIONS):
            if best_primal - best_dual <= tolerance * best_primal or idle >= _MAX_IDLE:
                break
            point = _newton_step(system, groups, offsets, point, tolerance * best_dual / 10)
            beta = point.beta * np.minimum(groups.capacity / groups.sum(point.beta), 1.0)[groups.owner]
            primal, dual = primal_value(system, groups, offsets, point.x), dual_value(system, groups, offsets, beta)
            idle = 0 if primal - dual < smallest else idle + 1
            smallest = min(smallest, primal - dual)
            if primal < best_primal:
                best, best_primal = best._replace(x=point.x), primal
            if dual > best_dual:
                best, best_dual, idle = best._replace(beta=beta), dual, 0
    return best


def _start(system: System, groups: Groups, offsets: np.ndarray) -> _Point:
    """Large values of all variables, from which the method converges more surely than from small ones."""
    size = max(float(np.abs(offsets).max()), 1e-12)
    x, beta = system.start((groups.capacity / (groups.counts + 1))[groups.owner])
    unused = groups.capacity - groups.sum(beta)
    return _Point(x, beta, np.full(len(beta), size), unused, size * beta[groups.starts] / unused)


def _newton_step(system: System, groups: Groups, offsets: np.ndarray, point: _Point, least_gap: float) -> _Point:
    """The products are kept to a sum of `least_gap` or more. Smaller ones would make the equations inaccurate."""
    x, beta, surplus, unused, eta = point
    slacks = groups.softness * groups.sum(beta) + eta
    infeasibility = system.margins(x) + slacks[groups.owner] - offsets - surplus
    residual = x - system.from_dual(beta)
    solve_newton = system.factorise(groups, beta / surplus, groups.softness + eta / unused)

    def direction(of_constraints: np.ndarray, of_groups: np.ndarray) -> _Point:
        """The step that meets all linear equations and, to first order, changes the products by these amounts."""
        target = of_constraints / beta - (of_groups / unused)[groups.owner] - infeasibility
        d_x, d_beta = solve_newton(target, residual)
        d_mass = groups.sum(d_beta)
        return _Point(
            d_x, d_beta, (of_constraints - surplus * d_beta) / beta, -d_mass, (of_groups + eta * d_mass) / unused
        )

    predictor = direction(-beta * surplus, -unused * eta)
    now = point.complementarity()
    reached = point.moved(predictor, min(1.0, point.longest(predictor))).complementarity()
    aim = max(now * (reached / now) ** 3, least_gap / (len(beta) + len(eta)))
    corrector = direction(
        aim - beta * surplus - predictor.beta * predictor.surplus, aim - unused * eta - predictor.unused * predictor.eta
    )
    return point.moved(corrector, min(1.0, _TO_BOUNDARY * point.longest(corrector)))
