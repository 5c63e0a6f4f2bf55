"""Every tagging of a short sequence with three labels, worked out without the package."""

from itertools import product

import numpy as np

K = 3


def joint_feature(x, tags, intercept=True):
    """Ψ as the manual defines it: emissions, pairs, the first label, the last label."""
    rows = np.column_stack([x, np.ones(len(x))]) if intercept else x
    marks = np.eye(K)[list(tags)]
    ends = [marks[:1].sum(axis=0), marks[-1:].sum(axis=0)]
    return np.concatenate([(marks.T @ rows).ravel(), (marks[:-1].T @ marks[1:]).ravel(), *ends])


def flat_weights(model):
    emissions = np.column_stack([model.coef_, model.intercept_])
    return np.concatenate([emissions.ravel(), model.transitions_.ravel(), model.first_, model.last_])


def loss_of(loss, truth, tags):
    if isinstance(loss, str):
        errors = sum(a != b for a, b in zip(truth, tags, strict=True))
        return errors if loss == "hamming" else min(errors, 1)
    return sum(loss[pair] for pair in zip(truth, tags, strict=True))


def enumerate_outputs(X, y, loss="hamming", psi=joint_feature, legal=lambda tags: True):
    return [
        [
            (loss_of(loss, truth, tags), psi(x, truth) - psi(x, tags))
            for tags in product(range(K), repeat=len(truth))
            if legal(tags)
        ]
        for x, truth in zip(X, y, strict=True)
    ]
