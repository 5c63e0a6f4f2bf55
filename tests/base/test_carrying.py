"""Carrying on from a trained model: `fit(init=...)` and `update`."""

import copy
import pickle
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import structmargin as sm
from structmargin.base.examples import take
from structmargin.engine.scoring import paged, renumbered
from structmargin.engine.solvers.learner import Learner
from tests import qp, tiny
from tests.stored.shared import FOLDER
from tests.tasks.sequence import brute

every_task = pytest.mark.parametrize("make", tiny.ALL)
TIGHT = {"tol": 1e-6, "max_iter": 5000}
IMMOVABLE = 1e12
pytestmark = pytest.mark.filterwarnings("ignore::structmargin.InputWarning")


def parts(X, y, cut=12):
    return [(take(X, chosen), take(y, chosen)) for chosen in np.split(np.arange(len(y)), [cut])]


def same(first, second):
    return all(
        np.array_equal(a, b) if isinstance(a, np.ndarray) else a == b for a, b in zip(first, second, strict=True)
    )


def blobs(n, seed, k=3, width=4):
    y = np.arange(n) % k
    return np.random.default_rng(seed).normal(size=(n, width)) + 2 * np.eye(k, width)[y], y


def flat(model, k=3, width=4):
    weights = np.zeros((k, width + 1))
    weights[: len(model.coef_), : model.coef_.shape[1]] = model.coef_
    weights[: len(model.coef_), -1] = model.intercept_
    return weights.ravel()


def outputs(X, y, k=3):
    marks, rows = np.eye(k), np.column_stack([X, np.ones(len(X))])
    return [[(float(c != t), np.outer(marks[t] - marks[c], x)) for c in range(k)] for x, t in zip(rows, y, strict=True)]


@every_task
def test_an_update_learns_what_is_new_and_survives_a_file(make, tmp_path):
    model, X, y = make()
    old, new = parts(X, y)
    before = copy.copy(model.fit(*old))
    stored = pickle.dumps(before)
    model.set_params(C=10.0).update(*new, hold=1)
    assert (model.n_updates_, before.n_updates_, len(model.slacks_)) == (1, 0, 2)
    assert model.converged_ and model.dual_ <= model.primal_
    assert pickle.dumps(before) == stored
    if make not in (tiny.alignment, tiny.homology, tiny.search):  # whose new examples are right as it is
        assert model.score(*new) > before.score(*new)
    objects = {"structure": model.structure} if make is tiny.structural else {}
    model.save(tmp_path / "model")
    loaded = sm.load(tmp_path / "model", **objects)
    assert same(loaded.predict(X), model.predict(X))
    assert loaded.update(*old).primal_ == pytest.approx(model.update(*old).primal_, rel=1e-6, abs=1e-9)
    assert loaded.n_updates_ == 2


@every_task
def test_growing_moves_no_old_score(make):
    model, X, y = make()
    old, new = parts(X, y)
    model.fit(*old)
    grown = copy.copy(model).update(*new, hold=IMMOVABLE)
    assert same(grown.predict(old[0]), model.predict(old[0]))
    if make in (tiny.alignment, tiny.structural):  # Elsewhere a new label may have brought new slacks.
        assert grown.update(*old, hold=IMMOVABLE).slacks_ == pytest.approx(model.slacks_, abs=1e-5)


@every_task
def test_init_reaches_the_optimum_of_a_new_fit(make):
    model, X, y = make()
    earlier = copy.copy(model).fit(*parts(X, y)[0])
    model.set_params(tol=1e-4)
    fresh, started = copy.copy(model).fit(X, y), model.fit(X, y, init=earlier)
    assert started.converged_ and started.n_updates_ == 0
    is_latent = make in (tiny.homology, tiny.search)
    assert started.primal_ == pytest.approx(fresh.primal_, rel=0.05 if is_latent else 2e-4)


@pytest.mark.parametrize(("formulation", "solver"), list(product(qp.FORMULATIONS, qp.SOLVERS)))
def test_an_update_brackets_the_qp(formulation, solver):
    """The batch has a new class and a new column, and lacks an old column."""
    rescaling, penalty = formulation
    X, y = blobs(12, 0, k=2, width=3)
    model = sm.MulticlassSVM(C=2.0, rescaling=rescaling, penalty=penalty, solver=solver, **TIGHT)
    prior, (X, y) = flat(model.fit(sparse.csr_array(X), y)), blobs(9, 1)
    X[:, 1], weights = 0.0, np.linspace(0, 2, 9)
    model.update(sparse.csr_array(X), y, weights, hold=4)
    arguments = outputs(X, y), 0.5, rescaling, penalty, weights, prior
    qp.assert_brackets(model, qp.optimum(*arguments))
    assert model.primal_ == pytest.approx(qp.primal(flat(model), *arguments))
    assert np.array_equal(flat(model)[1::5], prior[1::5])


def test_the_default_update_brackets_the_qp_of_the_manual():
    X, y = blobs(60, 0)
    model = sm.MulticlassSVM(**TIGHT).fit(X, y)
    prior, stored = flat(model), model._model.results["curvatures"]["blocks"][0]
    roots = np.tile(np.sqrt(1 + 0.125 * 60 / 15 * (4 + stored["values"].astype(float))), 3)
    X, y = blobs(15, 1)
    model.update(X, y)
    scaled = [[(loss, difference.ravel() / roots) for loss, difference in each] for each in outputs(X, y)]
    qp.assert_brackets(model, qp.optimum(scaled, 1.0, prior=prior * roots))
    assert model.primal_ == pytest.approx(qp.primal(flat(model) * roots, scaled, 1.0, prior=prior * roots))
    assert (model._model.results["curvatures"]["blocks"][0]["values"] > stored["values"]).all()


def test_a_tagger_with_a_new_label_brackets_the_qp():
    rng = np.random.default_rng(0)
    X, y = [rng.normal(size=(3, 2)) for _ in range(8)], [[0, 2, 2], [2, 0, 0]] * 2 + [[1, 0, 2], [2, 1, 1]] * 2
    model = sm.SequenceSVM(C=1.0, **TIGHT).fit(X[:4], y[:4])
    prior = brute.flat_weights(copy.copy(model).update(X[4:], y[4:], hold=IMMOVABLE))
    assert prior.reshape(-1, 3)[[0, 2], :2] == pytest.approx(model.coef_)
    assert prior[9:18].reshape(3, 3)[::2, ::2] == pytest.approx(model.transitions_)
    examples = brute.enumerate_outputs(X[4:], y[4:])
    model.update(X[4:], y[4:], hold=2)
    qp.assert_brackets(model, qp.optimum(examples, 0.5, prior=prior))
    assert model.primal_ == pytest.approx(qp.primal(brute.flat_weights(model), examples, 0.5, prior=prior))


def test_a_hard_margin_moves_the_weights_as_little_as_it_can():
    model = sm.MulticlassSVM(C=np.inf, **TIGHT).fit(np.eye(4)[:3], [0, 1, 2])
    prior, X = flat(model), np.array([[1.0, 1, 0, 1]])
    qp.assert_brackets(model.update(X, [2], hold=1), qp.optimum(outputs(X, [2]), np.inf, prior=prior))


def test_examples_that_teach_nothing_more_end_at_once():
    model, X = sm.MulticlassSVM(C=100, **TIGHT).fit(np.eye(4)[:3], [0, 1, 2]), [[1.0, 1, 0.3, 0.7]]
    for _ in range(4):
        assert model.update(X, [2]).converged_ and model.n_iter_ < 20


def test_init_brackets_the_qp_whatever_it_starts_from(tmp_path):
    X, y = blobs(30, 0)
    sm.MulticlassSVM(C=100).fit(-50 * X[:, :2], y).save(tmp_path / "wrong")
    model = sm.MulticlassSVM(**TIGHT).fit(X, y, init=tmp_path / "wrong")
    qp.assert_brackets(model, qp.optimum(outputs(X, y), 1.0))


def test_init_saves_passes():
    X, y = blobs(2200, 0, k=8, width=20)
    fresh = sm.MulticlassSVM(C=10).fit(X, y)  # A smaller C leaves too few passes to save one.
    started = sm.MulticlassSVM(C=10).fit(X, y, init=sm.MulticlassSVM(C=10).fit(X[:2000], y[:2000]))
    assert started.n_iter_ < fresh.n_iter_
    assert sm.MulticlassSVM(C=10).fit(X, y, init=fresh).n_iter_ < fresh.n_iter_


@pytest.mark.parametrize("layout", [paged, renumbered])
def test_a_tagger_with_growing_weights_carries_on(monkeypatch, layout):
    monkeypatch.setattr(layout, "FEWEST_WEIGHTS", 0)
    rng = np.random.default_rng(0)
    y = rng.integers(40, size=(24, 12)).tolist()
    X = [[[f"word {label}", f"noise {rng.integers(60)}"] for label in labels] for labels in y]
    fresh = sm.SequenceSVM(C=1.0, tol=0.1).fit(X, y)
    with pytest.warns(ConvergenceWarning):  # One pass cannot improve on the old weights, so they come back.
        assert sm.SequenceSVM(C=1.0, max_iter=1).fit(X, y, init=fresh).primal_ == pytest.approx(fresh.primal_)
    assert copy.copy(fresh).update(X, y, hold=IMMOVABLE).slacks_ == pytest.approx(fresh.slacks_, abs=1e-6)


def test_a_table_grows_and_keeps_its_reading():
    table = pd.DataFrame(
        {"colour": ["red", "green"] * 4, "note": ["a ripe one here", "not ripe at all"] * 4, "kg": np.arange(8.0) % 2}
    )
    model = sm.MulticlassSVM().fit(table, ["yes", "no"] * 4)
    more = pd.DataFrame({"kg": [40.0, None], "note": ["a plum", "ripe"], "colour": ["blue", "RED"], "other": [1, 2]})
    grown = copy.copy(model).update(more, ["no", "no"], hold=IMMOVABLE)
    added = set(grown.features_.get_feature_names_out()) - set(model.features_.get_feature_names_out())
    assert added == {"colour=blue", "note:plum"}
    assert grown.decision_function(table) == pytest.approx(model.decision_function(table))
    assert grown.features_.schema_ == model.features_.schema_


@pytest.mark.parametrize("has_curvatures", [True, False])
def test_lopsided_batches_and_many_small_ones_do_not_ruin_a_model(has_curvatures):
    (X, y), test = blobs(1600, 0, k=4), blobs(2000, 1, k=4)
    model = sm.MulticlassSVM().fit(X[:1200], y[:1200])
    if not has_curvatures:
        del model._model.results["curvatures"]
    floor, one_class = model.score(*test) - 0.015, (X[1200::4], y[1200::4])
    assert copy.copy(model).update(*one_class).score(*test) > floor
    assert copy.copy(model).update(*one_class, hold=1).score(*test) < floor - 0.1
    for row in range(1200, 1240):
        model.update(X[row : row + 1], y[row : row + 1])
    assert model.score(*test) > floor


def test_a_batch_of_a_new_label_alone():
    rng = np.random.default_rng(0)

    def texts(topic, n):
        return [f"please {' '.join(f'{topic}{k}' for k in rng.integers(12, size=2))} for me" for _ in range(n)]

    topics = ["bank", "cook", "drive"]
    model = sm.MulticlassSVM().fit([text for topic in topics for text in texts(topic, 40)], np.repeat(topics, 40))
    model.update(texts("art", 30), ["art"] * 30)
    assert all(model.score(texts(topic, 50), [topic] * 50) > 0.95 for topic in ["art", *topics])
    with pytest.raises(sm.InputError, match="of the kind 'art'"):
        model.update(["one"], [1])


@pytest.mark.parametrize("params", [{}, {"n_hash": 4096}, {"features": sm.Template("U0:%x[0,0]\nB1:%x[0,0]")}])
def test_a_tagger_learns_new_words_and_keeps_its_scheme(params):
    _, X, y = tiny.sequence()
    model = sm.SequenceSVM(C=1.0, **params).fit(X[:12], y[:12])
    pruned = copy.deepcopy(model).prune(30)
    assert pruned._model.results["curvatures"]["blocks"][0]["width"] == len(pruned.feature_names_) + 1
    regrown = copy.copy(pruned).update(X[:12], y[:12], hold=IMMOVABLE)
    assert sorted(regrown.feature_names_) == sorted(model.feature_names_)
    assert regrown.max_marginals(X)[0] == pytest.approx(pruned.max_marginals(X)[0], abs=1e-6)
    model.update([["Oslo"], ["Rome", "left"]] * 3, [["B-LOC"], ["B-LOC", None]] * 3)
    assert model.predict([["Oslo"], *X[:2]]) == [["B-LOC"], *y[:2]]
    assert model.constraints_ == "bio" and len(model.objectives_) == model.n_rounds_
    with pytest.raises(sm.InputError, match="follow the bio scheme, and 'S-LOC' does not"):
        model.update([["Oslo"]], [["S-LOC"]])


def test_a_tagger_of_tables_gains_categories():
    X = [pd.DataFrame({"kind": ["a", "b"], "size": [0.0, 1.0], "tone": ["x", "y"]})] * 3
    model = sm.SequenceSVM(window=1).fit(X, [["p", "q"]] * 3)
    more = [pd.DataFrame({"kind": ["c", "a"], "size": [5.0, 0.0], "tone": ["x", "x"]})]
    grown = copy.copy(model).update(more, [["p", "p"]], hold=IMMOVABLE)
    assert len(grown.feature_names_) == len(model.feature_names_) + 3
    assert grown.max_marginals(X)[0] == pytest.approx(model.max_marginals(X)[0], abs=1e-9)


def test_a_taxonomy_of_texts_keeps_its_scores():
    y = ["a/x", "a/y", "b/x", "b/y"] * 5
    table = {"note": [f"the {label[0]}0 and {label[2]}0" for label in y], "kg": [float(n % 3) for n in range(20)]}
    model = sm.TaxonomySVM().fit(table, y)
    grown = copy.copy(model).update({"note": ["the c0"], "kg": [1.0]}, ["a/c"], hold=IMMOVABLE)
    assert grown.decision_function(table)[:, 1:] == pytest.approx(model.decision_function(table))


def test_a_parser_keeps_the_scores_of_its_trees():
    model, X, y = tiny.grammar()
    grown = copy.copy(model.fit(X[:12], y[:12])).update(X[12:], y[12:], hold=IMMOVABLE)
    assert grown.score_trees(X[:3], y[:3]) == pytest.approx(model.score_trees(X[:3], y[:3]))


def test_graphs_with_edge_features_bracket_the_qp():
    rng, ends = np.random.default_rng(0), [(0, 1), (1, 2)]
    X = [(rng.normal(size=(3, 2)), ends, sparse.csr_array(rng.random((2, 3)) * [n < 6, 1, 1])) for n in range(10)]
    y = rng.integers(2, size=(10, 3)).tolist()

    def psi(x, labels):
        marks = np.eye(2)[list(labels)]
        pairs = np.eye(4)[[2 * labels[a] + labels[b] for a, b in ends]]
        return np.r_[(np.c_[x[0], np.ones(3)].T @ marks).ravel(), (x[2].T @ pairs).ravel()]

    def weights(model):
        return np.r_[model.coef_.T.ravel(), model.intercept_, model._model.edge_scorer.matrix.ravel()]

    model = sm.GraphSVM(C=1.0, **TIGHT).fit(X[:6], y[:6])
    prior, every = weights(model), list(product(range(2), repeat=3))
    examples = [[(np.not_equal(t, o).sum(), psi(x, t) - psi(x, o)) for o in every] for x, t in zip(X, y, strict=True)]
    assert copy.copy(model).update(X[6:], y[6:]).converged_
    qp.assert_brackets(model.update(X[6:], y[6:], hold=2), qp.optimum(examples[6:], 0.5, prior=prior))
    assert model.primal_ == pytest.approx(qp.primal(weights(model), examples[6:], 0.5, prior=prior))


def test_a_graph_with_unknown_labels():
    model, X, y = tiny.graph()
    model.fit(X[:12], y[:12]).set_params(C=10.0).update(X[12:], [["a", None, "c", "c"], ["c", "c", None, "b"]], hold=1)
    assert model.classes_.tolist() == ["a", "b", "c"] and model.score(X[12:], y[12:]) > 0.8


class Words:
    """Classes of words, whose weights are numbered in an order that a new word upsets."""

    def prepare(self, X, y):
        self.words = sorted(set(X))

    def outputs(self, x):
        return [0, 1]

    def loss(self, truth, y):
        return float(truth != y)

    def joint_feature(self, x, y):
        return np.array([(2 * y - 1.0) * (x == word) for word in self.words])


class NamedWords(Words):
    def grow(self, X, y):
        self.words = sorted({*self.words, *X})

    def weight_names(self):
        return self.words


def test_a_structure_may_grow_if_it_names_its_weights():
    model = sm.StructuralSVM(NamedWords()).fit(["b", "c"], [0, 1]).update(["a"], [1], hold=1)
    assert model.coef_ == pytest.approx([0.5, -0.5, 0.5], abs=0.01)
    with pytest.raises(sm.InputError, match="weight_names"):
        sm.StructuralSVM(Words()).fit(
            ["a", "b", "c"], [1, 0, 1], init=sm.StructuralSVM(Words()).fit(["b", "c"], [0, 1])
        )


def test_a_model_of_format_1():
    model = sm.load(FOLDER / "format-1/sequence.ssvm")
    label = model.classes_[0]
    model.set_params(C=10.0).update([[("Zzyzx", "NN")]] * 3, [[label]] * 3)
    assert model.converged_ and model.predict([[("Zzyzx", "NN")]]) == [[label]]


def test_a_stale_calibration_is_dropped():
    X, y = blobs(60, 0)
    model = sm.MulticlassSVM().fit(X, y).calibrate(*blobs(60, 1))
    with pytest.warns(sm.InputWarning, match="Calibrate again"):
        model.update(X[:5], y[:5])
    assert not hasattr(model, "predict_proba")


def test_a_failed_or_interrupted_update_changes_nothing(monkeypatch):
    model, X, y = tiny.multiclass()
    stored = pickle.dumps(model.fit(X[:12], y[:12]))
    with pytest.raises(sm.InputError, match="sample 1"):
        model.update(X[12:], ["c", None])

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(Learner, "sweep", interrupt)
    with pytest.raises(KeyboardInterrupt):
        model.update(X[12:], y[12:])
    assert pickle.dumps(model) == stored


def test_a_pipeline():
    X, y = blobs(90, 0)
    old = make_pipeline(StandardScaler(), sm.MulticlassSVM()).fit(X[:60], y[:60])
    new = make_pipeline(StandardScaler(), sm.MulticlassSVM()).fit(X, y, multiclasssvm__init=old)
    old[-1].update(old[:-1].transform(X[60:]), y[60:])
    assert min(old.score(X, y), new.score(X, y)) > 0.8


def test_refusals():
    X, y = blobs(12, 0)
    linear, kernel = sm.MulticlassSVM().fit(X, y), sm.MulticlassSVM(kernel="rbf").fit(X, y)
    for call, message in [
        (lambda: kernel.update(X, y), "a kernel cannot be updated"),
        (lambda: linear.fit(X, y, init=kernel), "init needs linear models"),
        (lambda: linear.update(X, y, hold=0), "hold must be"),
        (lambda: linear.update(X[:, :3], y), "X has 3 features"),
        (lambda: linear.update(X[:0], y[:0]), "no training examples"),
        (lambda: linear.fit(X, y, init=np.zeros(15)), "init must be a fitted estimator"),
        (lambda: sm.TaxonomySVM().fit(X, y, init=linear), "for the task multiclass, not taxonomy"),
        (lambda: sm.MulticlassSVM(solver="cutting_plane").fit(X, y, init=linear), "needs the solver dual_ascent"),
    ]:
        with pytest.raises(sm.InputError, match=message):
            call()
    with pytest.raises(NotFittedError):
        sm.MulticlassSVM().update(X, y)
