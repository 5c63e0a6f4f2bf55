"""Proven bounds on the optimum of the QP in tests.qp, for problems too ill-conditioned to take a solver's word.

Clarabel only proposes weights and dual variables, from a rescaled problem. The bounds are their primal and dual values
in the original problem, in extended precision, so they hold whatever Clarabel did. Nothing here uses the package.
"""

from dataclasses import dataclass

import clarabel
import numpy as np
from scipy import sparse

from tests import qp

TARGET_GAP = 1e-7


@dataclass
class Bounds:
    lower: float
    upper: float
    mass: float = 0.0  # the sum of the dual variables that prove `lower`

    @property
    def gap(self):
        return (self.upper - self.lower) / self.upper if self.upper else 0.0


class Reference:
    """The constraints ξ[owner] ≥ b − a·w of all outputs, for a finite C. The arguments are those of `qp.optimum`."""

    def __init__(self, examples, C, rescaling, penalty, sample_weight=None, prior=None, nonnegative=()):
        weights = np.ones(len(examples)) if sample_weight is None else np.asarray(sample_weight, float)
        kept = [i for i, outputs in enumerate(examples) if len(outputs) and weights[i] > 0]
        tables = [np.column_stack(qp.constraints(examples[i], rescaling, penalty)) for i in kept]
        tables = [np.array(list({row.tobytes(): row for row in table}.values())) for table in tables]
        table = np.vstack(tables)
        self.a, self.b = table[:, :-1], table[:, -1]
        self.exact_a = sparse.csr_array(self.a).astype(np.longdouble)
        self.owner = np.repeat(np.arange(len(kept)), list(map(len, tables)))
        self.price, self.linear = C * weights[kept], penalty == "linear"
        self.prior = np.zeros(self.a.shape[1]) if prior is None else np.asarray(prior, float)
        self.nonnegative = list(nonnegative)

    def primal(self, w):
        w = np.asarray(w, np.longdouble)
        if (w[self.nonnegative] < 0).any():
            return np.inf
        slacks = np.zeros(len(self.price), np.longdouble)
        np.maximum.at(slacks, self.owner, self.b - self.exact_a @ w)
        return float(np.sum((w - self.prior) ** 2) / 2 + self.price @ (slacks if self.linear else slacks**2 / 2))

    def dual(self, beta):
        """The Lagrangian's least value at β, once β is made feasible."""
        beta, mass = np.maximum(beta, 0).astype(np.longdouble), np.zeros(len(self.price), np.longdouble)
        np.add.at(mass, self.owner, beta)
        if self.linear:
            beta *= (self.price / np.maximum(mass, self.price))[self.owner]
        pull = self.exact_a.T @ beta
        w = self._clipped(self.prior + pull)
        value = beta @ self.b - pull @ w + np.sum((w - self.prior) ** 2) / 2
        return float(value if self.linear else value - np.sum(mass**2 / self.price) / 2)

    def bounds(self):
        """Solve over a growing set of constraints, each time with the objective scaled by the last solution's."""
        w = self._clipped(self.prior)
        best = Bounds(0.0, self.primal(w))
        scale, attempts = best.upper, [(1.0, 0.0), (1.0, 1e-9), (1e-3, 1e-11), (1e3, 1e-9), (1e-5, 1e-8), (1.0, 1e-7)]
        chosen = self.a.any(axis=1) | (self.b > 0) if self.a.size < 60_000 else self._most_violated(w, False)
        for _ in range(60):
            if best.gap <= TARGET_GAP or not attempts:
                break
            factor, extra_margin = attempts[0]
            w, beta, value = self._solve(chosen, scale * factor, extra_margin)
            # At a large C, a violation of the size of the solver's tolerance is costly. Longer weights remove it.
            best.upper = min(best.upper, *(self.primal(w * (1 + step)) for step in (0, 1e-12, 1e-10, 1e-9, 1e-8, 1e-7)))
            if (dual := self.dual(beta)) > best.lower:
                best.lower, best.mass = dual, float(beta.sum())
            added, estimate = self._most_violated(w, chosen), min(max(value, scale * 1e-8), best.upper)
            if not added.any() and 0.1 < estimate / scale < 10:
                attempts.pop(0)
            chosen, scale = chosen | added, estimate
        return best

    def _clipped(self, w):
        w = w.copy()
        w[self.nonnegative] = np.maximum(w[self.nonnegative], 0)
        return w

    def _most_violated(self, w, chosen):
        """A mask of each example's few worst constraints among those that exceed its slack over the chosen ones."""
        violation, added = self.b - self.a @ w, np.zeros(len(self.b), bool)
        slacks = np.zeros(len(self.price))
        np.maximum.at(slacks, self.owner, np.where(chosen, violation, 0))
        for i, slack in enumerate(slacks):
            rows = np.flatnonzero((self.owner == i) & (violation > slack))
            added[rows[np.argsort(-violation[rows])[:10]]] = True
        return added

    def _solve(self, chosen, scale, extra_margin):
        """Weights, dual variables and the objective for the chosen constraints, where that objective is near `scale`.

        The unknowns are the slacks, and the coordinates of w − prior along the constraints' singular vectors. Each is
        scaled so that neither its curvature nor its coefficients exceed about 1.
        """
        a, n, n_bounds = self.a[chosen], len(self.price), len(self.nonnegative)
        bounded = (np.array(self.nonnegative, int)[:, None] == np.arange(a.shape[1])).astype(float)
        rows = np.vstack([a, bounded])
        _, singular, vectors = np.linalg.svd(rows, full_matrices=False)
        spanned = singular > 1e-15 * singular[0]
        lengths = 1 / np.sqrt(1 / scale + singular[spanned] ** 2 / len(rows))
        basis = vectors[spanned].T * lengths
        price = self.price / scale
        if self.linear:  # a dual variable is at most about the objective, so a higher price changes nothing
            unit, curvature, slope = np.ones(n), np.zeros(n), np.minimum(price, 1e5)
        else:
            unit = 1 / np.sqrt(np.maximum(price, 1))
            curvature, slope = price * unit**2, np.zeros(n)
        norms = np.linalg.norm(bounded @ basis, axis=1)
        slack_columns = sparse.diags(unit, format="csr")[self.owner[chosen]]
        left = sparse.bmat(
            [
                [sparse.csr_matrix(a @ basis), slack_columns],
                [sparse.csr_matrix(bounded @ basis / norms[:, None]), sparse.csr_matrix((n_bounds, n))],
                [None, sparse.identity(n)],
            ],
            format="csc",
        )
        margins = self.b[chosen] - a @ self.prior + extra_margin * a.any(axis=1)
        right = np.r_[margins, -self.prior[self.nonnegative] / norms, np.zeros(n)]
        settings = clarabel.DefaultSettings()
        settings.verbose, settings.max_threads = False, 1
        settings.tol_gap_abs = settings.tol_gap_rel = settings.tol_feas = 1e-12
        settings.static_regularization_constant = 1e-11
        quadratic = sparse.diags(np.r_[lengths**2 / scale, curvature], format="csc")
        linear, cones = np.r_[np.zeros(len(lengths)), slope], [clarabel.NonnegativeConeT(len(right))]
        solution = clarabel.DefaultSolver(quadratic, linear, -left, -right, cones, settings).solve()
        beta = np.zeros(len(self.b))
        beta[chosen] = scale * np.nan_to_num(solution.z[: len(a)])
        w = self._clipped(self.prior + basis @ np.nan_to_num(solution.x[: len(lengths)]))
        return w, beta, scale * np.nan_to_num(solution.obj_val, nan=1.0)
