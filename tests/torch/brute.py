"""Slacks and best outputs from a list of all outputs, worked out without the package."""

import math

import pytest
import torch

FORMULATIONS = [
    {"rescaling": rescaling, "penalty": penalty}
    for rescaling in ("margin", "slack")
    for penalty in ("linear", "quadratic")
]
each_formulation = pytest.mark.parametrize("formulation", FORMULATIONS, ids=lambda each: "-".join(each.values()))


def slack(outputs, true_score, rescaling, penalty):
    """`outputs` has the (loss, score) of every output."""
    worst = 0.0
    for loss, score in outputs:
        offset = loss if penalty == "linear" else math.sqrt(loss)
        if score > -math.inf:
            worst = max(worst, offset + (offset if rescaling == "slack" else 1) * (score - true_score))
    return worst


def normal(random, *shape):
    return torch.from_numpy(random.standard_normal(shape))


def costs(random, n_labels):
    """Uneven costs, with one mistake that is free."""
    matrix = random.integers(1, 6, (n_labels, n_labels)) / 2
    matrix[range(n_labels), range(n_labels)] = matrix[0, 1] = 0
    return matrix


def assert_close(found, expected, tolerance=1e-9):
    assert found.tolist() == pytest.approx(list(expected), abs=tolerance)
