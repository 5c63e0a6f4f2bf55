"""`GrammarSVM` against an independent QP, on shards, and through the shared estimator interface."""

import pickle
from functools import cache
from itertools import product

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV

from structmargin import GrammarSVM, InputError, Tree, load
from structmargin.engine.objective import Objective
from structmargin.tasks.grammar.model import GrammarModel
from tests import qp
from tests.tasks.grammar import brute

LOSSES = ("brackets", "f1", "zero_one")
TREES = list(
    map(
        Tree.from_string,
        [
            "(A (x p))",
            "(A (A (x q)))",
            "(A (x p) (y q))",
            "(B (x p) (y q))",
            "(A (B (x r) (y q)) (x p))",
            "(A (x r) (y q) (x q))",
            "(B (A (x p)) (B (y r) (x p)))",
            "(A (B (x q) (y p)) (B (y r) (x r)))",
        ],
    )
)
X = [tree.tagged() for tree in TREES]


@cache
def wrong_outputs(features):
    task = brute.prepared(TREES, features=features)[0]
    return [brute.wrong_outputs(task, tree) for tree in TREES]


@cache
def examples(features, loss):
    """For the QP, in the coordinates of an orthonormal basis of all δΨ, which is returned too."""
    wrong = wrong_outputs(features)
    every = sparse.vstack([differences for _, differences in wrong])
    values, vectors = np.linalg.eigh((every @ every.T).toarray())
    basis = every.T @ (vectors[:, values > 1e-8] / np.sqrt(values[values > 1e-8]))
    if features == "rules":
        basis = np.eye(every.shape[1])
    return basis, [
        [(brute.loss(loss, tree.phrases, other), row) for other, row in zip(others, differences @ basis, strict=True)]
        for tree, (others, differences) in zip(TREES, wrong, strict=True)
    ]


@pytest.mark.parametrize(("formulation", "loss"), list(product(qp.FORMULATIONS, LOSSES)))
@pytest.mark.parametrize(("features", "C"), [("rules", 1.0), ("spans", 0.02)])
def test_each_solver_brackets_the_optimum(features, C, formulation, loss):
    rescaling, penalty = formulation
    basis, outputs = examples(features, loss)
    optimum = qp.optimum(outputs, C, rescaling, penalty)
    for solver in qp.SOLVERS:
        settings = {"rescaling": rescaling, "penalty": penalty, "loss": loss, "solver": solver, "tol": 1e-4}
        model = GrammarSVM(C=C, features=features, **settings).fit(X, TREES)
        qp.assert_brackets(model, optimum)
        w = brute.flat_weights(model._model) @ basis
        assert model.primal_ == pytest.approx(qp.primal(w, outputs, C, rescaling, penalty), rel=1e-7)
        assert model.slacks_ == pytest.approx(qp.slacks(w, outputs, rescaling, penalty), abs=1e-7)


@pytest.mark.parametrize(("formulation", "loss"), list(product(qp.FORMULATIONS, LOSSES[:2])))
def test_the_shortcut_for_long_sentences_ends_with_a_true_certificate(formulation, loss, monkeypatch):
    monkeypatch.setattr("structmargin.tasks.grammar.problem._CHEAP_STEPS", 1)
    weights = np.arange(len(TREES)) % 3 + 0.5
    model = GrammarSVM(C=1, features="rules", loss=loss, rescaling=formulation[0], penalty=formulation[1], tol=1e-4)
    optimum = qp.optimum(examples("rules", loss)[1], 1, *formulation, weights)
    qp.assert_brackets(model.fit(X, TREES, weights), optimum)


def test_a_hard_margin_reproduces_the_training_trees():
    kept = [0, 1, 2, 4, 5, 6, 7, 3]
    trees = [
        Tree(tuple(f"{word}{'abcdefgh'[k]}" for word in TREES[k].words), TREES[k].tags, TREES[k].phrases) for k in kept
    ]
    inputs = [tree.tagged() for tree in trees]
    model = GrammarSVM(C=np.inf).fit(inputs, trees)
    assert model.converged_
    assert model.predict(inputs) == trees


def test_too_costly_an_exact_search_is_refused_unless_no_certificate_is_asked_for(monkeypatch):
    monkeypatch.setenv("STRUCTMARGIN_MAX_PARSE_STEPS", "10")
    with pytest.raises(InputError, match=r"too costly.*STRUCTMARGIN_MAX_PARSE_STEPS.*loss='brackets'.*certify=False"):
        GrammarSVM(loss="f1").fit(X, TREES)
    assert np.isnan(GrammarSVM(loss="f1", certify=False).fit(X, TREES).gap_)
    assert GrammarSVM().fit(X, TREES).gap_ <= 0.01


@pytest.mark.parametrize("features", ["rules", "spans"])
def test_shards_give_the_same_grammar_features_and_candidates_as_one(features):
    trees = [*TREES, Tree.from_string("(C (z s) (x p))")]
    whole, problem = brute.prepared(trees, features=features)
    task, parts = GrammarModel(whole.params), [(trees[:3], 0), (trees[3:], 3)]
    inputs = [([tree.tagged() for tree in part], part) for part, _ in parts]
    task.adopt(pickle.loads(pickle.dumps([task.survey(*shard) for shard in inputs[::-1]])))
    task = pickle.loads(pickle.dumps(task))
    assert task.grammar.rule_names() == whole.grammar.rule_names()
    w = np.random.default_rng(0).normal(size=problem.space.size)
    for shard, (part, first) in zip(inputs, parts, strict=True):
        own, numbers = task.problem(*shard), np.arange(len(part))
        assert own.space.offsets == problem.space.offsets
        found, expected = (p.search(e, w, Objective(), True) for p, e in ((own, numbers), (problem, numbers + first)))
        assert len(found.loss)
        np.testing.assert_array_equal(found.loss, expected.loss)
        np.testing.assert_array_equal(found.cells[:, [0, 2]], expected.cells[:, [0, 2]])


def test_a_survey_does_not_grow_with_more_of_the_same():
    task = GrammarModel(GrammarSVM().get_params())
    once, often = (len(pickle.dumps(task.survey(X * n, TREES * n))) for n in (1, 20))
    assert often < 1.1 * once


def test_the_model_does_not_depend_on_threads(monkeypatch):
    monkeypatch.setattr("structmargin.tasks.grammar.problem._CALL_NANOSECONDS", 1)
    monkeypatch.setattr("structmargin.tasks.grammar.parser._CALL_NANOSECONDS", 1)
    random = np.random.default_rng(0)
    trees = [brute.random_tree(random, n % 9 + 1) for n in range(40)]
    inputs = [tree.tagged() for tree in trees]
    first, *others = (GrammarSVM(n_jobs=n, tol=0.1).fit(inputs, trees) for n in (1, 2, 4))
    for other in others:
        np.testing.assert_array_equal(brute.flat_weights(other._model), brute.flat_weights(first._model))
        assert other.predict(inputs) == first.predict(inputs)


def test_a_warm_start_with_another_loss_or_other_trees_stays_true():
    model = GrammarSVM(C=1, features="rules", warm_start=True, tol=1e-4).fit(X[::-1], TREES[::-1])
    for loss in ("brackets", "f1"):
        qp.assert_brackets(model.set_params(loss=loss).fit(X, TREES), qp.optimum(examples("rules", loss)[1], 1))


@pytest.mark.parametrize("params", [{}, {"features": "rules", "parents": 1}, {"input": "words", "siblings": 1}])
def test_copies_predict_the_same(params, tmp_path):
    inputs = [tree.words for tree in TREES] if "input" in params else X
    model = GrammarSVM(C=3, **params)
    assert "C=3" in repr(pickle.loads(pickle.dumps(model)))
    model.fit(inputs, TREES).save(tmp_path / "model")
    assert clone(model).get_params() == model.get_params()
    assert not hasattr(clone(model), "gap_")
    for copy in (pickle.loads(pickle.dumps(model)), load(tmp_path / "model")):
        assert copy.predict(inputs) == model.predict(inputs)
        assert (copy.rule_weights_, copy.get_params()) == (model.rule_weights_, model.get_params())


def test_grid_search_takes_sentences_and_trees():
    search = GridSearchCV(GrammarSVM(), {"C": [1e-4, 1]}, cv=2, error_score="raise").fit(X * 2, TREES * 2)
    assert search.best_params_ == {"C": 1}


def test_sample_weights_in_the_score_repeat_sentences():
    model, weights = GrammarSVM(features="rules").fit(X, TREES), np.arange(len(TREES))
    repeated = [tree for tree, weight in zip(TREES, weights, strict=True) for _ in range(weight)]
    assert model.score(X, TREES, weights) == pytest.approx(model.score([t.tagged() for t in repeated], repeated))
    assert model.score(X, TREES, weights) != model.score(X, TREES)
