"""Training on homologues. What it shares with training on alignments is tested with that task."""

import pickle
from itertools import product

import numpy as np
import pytest
from sklearn.base import clone

from structmargin import (
    Aligner,
    Alignment,
    HomologySVM,
)
from structmargin.tasks.alignment.generator import homology_examples
from tests import qp
from tests.tasks.alignment import brute
from tests.tasks.alignment.outputs import decoy_outputs
from tests.tasks.alignment.problems import TIGHT, assert_exact, examples_for, tiny


def tiny_homology(seed):
    random = np.random.default_rng(seed)
    X, y = [], []
    for truth in tiny(seed)[1]:
        candidates = [brute.word(random, size, "ABC") for size in random.integers(0, 4, random.integers(0, 4))]
        candidates.insert(index := int(random.integers(len(candidates) + 1)), truth.b)
        X.append((truth.a, candidates))
        y.append((index, Alignment(truth.a, truth.b, truth.pairs, local=True)))
    return X, y


@pytest.mark.parametrize(("rescaling", "penalty"), qp.FORMULATIONS)
@pytest.mark.parametrize(("gaps", "solver"), list(product(["linear", "affine"], qp.SOLVERS)))
def test_homology_brackets_the_optimum(rescaling, penalty, gaps, solver):
    X, y = tiny_homology(len(penalty))
    model = HomologySVM(C=2, rescaling=rescaling, penalty=penalty, gaps=gaps, solver=solver, **TIGHT).fit(X, y)
    assert_exact(model, *decoy_outputs(model, X, y))
    assert model.n_rounds_ == 1


def test_homology_with_a_hard_margin():
    X, y = [("ABC", ["CA", "BCD"]), ("CAB", ["DC", "AA"])], [(1, ("ABC", "BCD")), (0, ("CAB", "D-C"))]
    model = HomologySVM(C=np.inf, **TIGHT).fit(X, y)
    placed = [(index, Alignment.from_gapped(*rows)) for index, rows in y]
    qp.assert_brackets(model, qp.optimum(decoy_outputs(model, X, placed)[1], np.inf))


def test_latent_alignments_settle_and_are_what_is_certified():
    X, y = [("ABCA", ["CC", "ABDA", "BA"]), ("CABD", ["CBD", "DA"]), ("BCB", ["AA", "BDB"])], [1, 0, 1]
    model = HomologySVM(start=Aligner(mismatch=-3, gap_open=-3), **TIGHT).fit(X, y)
    assert model.settled_
    assert model.n_rounds_ > 1
    found = [(index, some[index]) for index, some in zip(y, model.align(X), strict=True)]
    assert_exact(model, *decoy_outputs(model, X, found))
    first = clone(model).set_params(max_rounds=1).fit(X, y)
    assert not first.settled_
    assert model.primal_ < first.primal_


def test_the_papers_task_has_401_weights_and_a_tie_is_a_miss():
    random = np.random.default_rng(0)
    model = HomologySVM(C=0.01, penalty="quadratic").fit(*homology_examples(30, random))
    X, y = homology_examples(60, random)
    assert model._model.n_features == 401
    assert model.score(X, y) == np.mean(model.predict(X) == [index for index, _ in y]) > 0.8
    tied = [(X[0][0], [X[0][1][0]] * 2)]
    assert (model.predict(tied).tolist(), model.score(tied, [0])) == ([0], 0)


def test_shards_find_the_same_missing_alignments():
    X, y = examples_for(HomologySVM, 6)
    y = [label if k % 2 else label[0] for k, label in enumerate(y)]
    task = HomologySVM(C=0.01, max_rounds=2).fit(X, y)._model
    fresh = HomologySVM()._new_model()
    fresh.adopt([fresh.survey(X[:1], y[:1]), fresh.survey(X[1:], y[1:])])
    assert fresh.n_latent == 3
    copy = pickle.loads(pickle.dumps(fresh))
    whole, parts = fresh.problem(X, y), [copy.problem(X[part], y[part]) for part in (slice(1), slice(1, 6))]
    changed = whole.complete(task.weights).examples
    assert changed[::2].any() and not changed[1::2].any()
    assert np.array_equal(np.concatenate([part.complete(task.weights).examples for part in parts]), changed)
    assert np.array_equal(np.concatenate([part.fingerprints() for part in parts]), whole.fingerprints())
