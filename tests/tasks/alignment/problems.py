"""Small training problems, and the check of a model against their exact optimum."""

import numpy as np
import pytest

from structmargin import (
    Alignment,
    AlignmentSVM,
)
from structmargin.tasks.alignment.generator import alignment_examples, homology_examples
from tests import qp
from tests.tasks.alignment import brute

TIGHT = {"tol": 1e-5, "max_iter": 5000}


def tiny(seed, sizes=((3, 3), (4, 2), (2, 3), (1, 1), (0, 2), (3, 4))):
    random = np.random.default_rng(seed)
    X, y = [], []
    for m, n in sizes:
        a, b, count = brute.word(random, m, "AB"), brute.word(random, n, "AB"), min(m, n) - (m == n == 3)
        X.append((a, b))
        y.append(Alignment(a, b, np.column_stack([np.sort(random.choice(k, count, replace=False)) for k in (m, n)])))
    return X, y


def assert_exact(model, names, examples, **more):
    settings = (model.C, model.rescaling, model.penalty)
    qp.assert_brackets(model, qp.optimum(examples, *settings, **more))
    if not model.context_weights_:
        w = np.array([model.gap_scores_[key] if isinstance(key, str) else model.substitution_[key] for key in names])
        assert qp.primal(w, examples, *settings, **more) == pytest.approx(model.primal_, rel=1e-6)


def examples_for(kind, count=24):
    return (alignment_examples if kind is AlignmentSVM else homology_examples)(count, np.random.default_rng(5))
