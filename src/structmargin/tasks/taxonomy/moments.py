"""Weighted sums of the training rows, from which `sharing` chooses the nodes' weights."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from structmargin.engine.scoring.kernels import Kernel, Points, gram
from structmargin.engine.scoring.rows import Rows, SparseRows

from .intercept import KernelCentre

_KERNEL_ROWS = 1500  # the most rows whose Gram matrix is computed
_MOST_ANCHORS = 500  # the rows whose mean centres a kernel; a model keeps them


class Moments(NamedTuple):
    """The inner product of two classes' summed rows is `sums[a] @ paired[b]`. Both have a row for each node.

    Without a kernel, `paired` is None and stands for `sums`, and the moments of shards add up.
    """

    totals: np.ndarray  # the sample weight of each node's own examples
    sums: sparse.csr_array
    paired: sparse.csr_array | None
    squares: np.ndarray  # the weighted sum of each feature's squares; with a kernel, of k(x, x)
    n_nonzero: float  # the weighted number of the rows' values that are not 0
    kernel_variance: float = 0.0  # the variance along a typical direction of the kernel's feature space
    kernel_centre: KernelCentre | None = None


def linear_moments(rows: Rows, truths: np.ndarray, weights: np.ndarray, n_nodes: int) -> Moments:
    members = _members(truths, weights, n_nodes)
    with np.errstate(over="ignore", invalid="ignore"):
        if isinstance(rows, SparseRows):
            matrix = rows.to_scipy().copy()
            matrix.sum_duplicates()
            matrix.eliminate_zeros()
            sums, counts = members @ matrix, np.diff(matrix.indptr)
            squares = np.bincount(matrix.indices, np.repeat(weights, counts) * matrix.data**2, rows.n_features)
        else:
            sums, counts = sparse.csr_array(members @ rows), np.count_nonzero(rows, axis=1)
            squares = np.einsum("i,ij,ij->j", weights, rows, rows)
    return Moments(members.sum(axis=1), sums, None, squares, float(weights @ counts))


def kernel_moments(kernel: Kernel, rows: Rows, truths: np.ndarray, weights: np.ndarray, n_nodes: int) -> Moments:
    """The moments of a sample of the rows, which is spread evenly over the classes."""
    kernel, everything = replace(kernel, constant=0.0), Points.of(rows)
    chosen, anchors = _sample(truths, _KERNEL_ROWS), _sample(truths, _MOST_ANCHORS)
    points, weights, anchor_weights = everything[chosen], weights[chosen], weights[anchors]
    members, shares = _members(truths[chosen], weights, n_nodes), weights / weights.sum()
    with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
        centre = KernelCentre.of(kernel, everything, anchors, anchor_weights)
        values = gram(kernel, points, points)
        seen = np.unique(truths[chosen])
        paired = _members(seen, np.ones(len(seen)), n_nodes) @ sparse.csr_array(members[seen] @ values)
        squares, means = np.array([weights @ values.diagonal()]), values @ shares
        values -= means[:, None] + means - means @ shares
        spread = shares @ values.diagonal()
        np.fill_diagonal(values, 0.0)
        variance = shares @ values**2 @ shares / spread
    return Moments(members.sum(axis=1), members, paired, squares, 0.0, float(variance), centre)


def merged(shards: list[Moments]) -> Moments:
    total, *others = shards
    for other in others:
        squares, n_nonzero = total.squares + other.squares, total.n_nonzero + other.n_nonzero
        total = Moments(total.totals + other.totals, total.sums + other.sums, None, squares, n_nonzero)
    return total


def _sample(truths: np.ndarray, most: int) -> np.ndarray:
    size = min(len(truths), most)
    return np.argsort(truths, kind="stable")[np.arange(size) * len(truths) // size]


def _members(truths: np.ndarray, weights: np.ndarray, n_nodes: int) -> sparse.csr_array:
    """A row for each node, with the weights of its own examples."""
    return sparse.csr_array((weights, (truths, np.arange(len(truths)))), shape=(n_nodes, len(truths)))
