"""Sets of labels by listing them all. Nothing here uses the package."""

from itertools import product

import numpy as np

LOSSES = ["weighted_hamming", "hamming", "f1", "zero_one"]
MISS_COST = 2.5


def all_sets(k, fewest=0, most=None):
    sets = np.array(list(product((0, 1), repeat=k)))
    return sets[(fewest <= sets.sum(axis=1)) & (sets.sum(axis=1) <= (k if most is None else most))]


def losses(name, truth, sets):
    misses, extras, hits = (1 - sets) @ truth, sets @ (1 - truth), sets @ truth
    if name == "f1":
        sizes = truth.sum() + sets.sum(axis=1)
        return np.where(sizes == 0, 0.0, 1 - 2 * hits / np.maximum(sizes, 1))
    if name == "zero_one":
        return 1.0 * (misses + extras > 0)
    return (MISS_COST if name == "weighted_hamming" else 1.0) * misses + extras


def both(sets, pairs):
    first, second = np.reshape(pairs, (-1, 2)).astype(int).T
    return sets[..., first] * sets[..., second]


def totals(sets, scores, pairs, weights):
    return sets @ scores + both(sets, pairs) @ weights


def outputs(X, Y, pairs, loss, fewest=0, most=None):
    """The examples for `tests.qp`. The weights are each label's row with its intercept, and then the pairs."""
    sets, examples = all_sets(Y.shape[1], fewest, most), []
    for x, truth in zip(np.column_stack([X, np.ones(len(X))]), Y, strict=True):
        differences = np.hstack([np.kron(truth - sets, x), both(truth, pairs) - both(sets, pairs)])
        examples.append(list(zip(losses(loss, truth, sets), differences, strict=True)))
    return examples


def weights_of(model):
    return np.r_[np.column_stack([model.coef_, model.intercept_]).ravel(), list(model.pair_weights_.values())]
