import pickle
from itertools import combinations

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn import metrics
from sklearn.datasets import make_multilabel_classification
from sklearn.model_selection import GridSearchCV

from structmargin import InputError, MultiLabelSVM, load, load_predictor
from structmargin.tasks.multilabel.metrics import set_scores

X, Y = make_multilabel_classification(90, 12, n_classes=4, random_state=0)
NAMES = ["d", "b", "c", "a"]
LISTS = [[name for name, bit in zip(NAMES, row, strict=True) if bit] for row in Y]


@pytest.fixture(scope="module")
def model():
    return MultiLabelSVM(tol=1e-6).fit(X, Y)


@pytest.mark.parametrize("kind", [np.asarray, lambda y: y > 0, lambda y: y / 1, sparse.csr_array, sparse.csr_matrix])
def test_a_matrix_comes_back_in_its_own_form(kind, model, tmp_path):
    MultiLabelSVM(tol=1e-6).fit(X, y := kind(Y)).save(tmp_path / "model")
    for predicted in (load(tmp_path / "model").predict(X), load_predictor(tmp_path / "model").predict(X)):
        assert type(predicted) is type(y) and predicted.dtype == y.dtype
        assert np.array_equal(sparse.csr_array(predicted).toarray(), model.predict(X))


@pytest.mark.parametrize("kind", [list, tuple, set, frozenset])
def test_collections_come_back_in_their_own_form(kind, model):
    fitted = MultiLabelSVM(tol=1e-6).fit(X, pd.Series(list(map(kind, LISTS)), index=range(90, 0, -1)))
    expected = [kind(sorted(np.array(NAMES)[row > 0].tolist())) for row in model.predict(X)]
    assert pickle.loads(pickle.dumps(fitted)).predict(X) == expected and kind() in expected
    assert fitted.classes_.tolist() == sorted(NAMES) and fitted.score(X, LISTS) == model.score(X, Y)
    assert fitted.predict(X[:0]) == []


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_frame_names_the_labels(frame, model):
    y = frame(dict(zip(NAMES, Y.T, strict=True)))
    fitted = MultiLabelSVM(tol=1e-6).fit(X, y)
    assert fitted.classes_.tolist() == NAMES and np.array_equal(fitted.predict(X), model.predict(X))
    assert fitted.score(X, y[sorted(NAMES)]) == fitted.score(X, LISTS) == model.score(X, Y.tolist())


def test_the_scores_are_those_of_scikit_learn(model):
    P, weights = model.predict(X), np.arange(90)
    by_rows = {"average": "samples", "zero_division": 1}
    assert model.score(X, Y, weights) == pytest.approx(metrics.f1_score(Y, P, sample_weight=weights, **by_rows))
    figures, _ = set_scores(*([np.flatnonzero(row).tolist() for row in y] for y in (Y, P)), range(4), model._model.goal)
    assert figures == pytest.approx(
        {
            "loss": (3 * (Y > P).sum() + (Y < P).sum()) / 90,
            "f1": metrics.f1_score(Y, P, **by_rows),
            "accuracy": metrics.accuracy_score(Y, P),
            "micro_f1": metrics.f1_score(Y, P, average="micro"),
            "macro_f1": metrics.f1_score(Y, P, average="macro"),
            "hamming_loss": metrics.hamming_loss(Y, P),
        }
    )
    search = GridSearchCV(MultiLabelSVM(), {"miss_cost": [0.01, 3]}, scoring="recall_micro", cv=2).fit(X, Y)
    assert search.best_params_ == {"miss_cost": 3}


def test_any_sparse_format_will_do(model):
    assert MultiLabelSVM(tol=1e-6).fit(X, sparse.dok_array(Y)).score(X, sparse.coo_array(Y)) == model.score(X, Y)


def test_a_label_that_the_model_lacks_is_a_missed_one():
    fitted = MultiLabelSVM(C=100).fit(np.eye(2), [["a"], ["a", "b"]])
    assert fitted.score(np.eye(2), [["a", "new"], ["b", "a", "a"]]) == pytest.approx((2 / 3 + 1) / 2)


def test_margins_have_the_sign_of_the_prediction_and_follow_from_the_weights(model):
    assert np.array_equal(model.decision_function(X) > 0, model.predict(X))
    for rows in (X, sparse.csr_array(X * (X > 5))):
        alone = MultiLabelSVM(pairs="none").fit(rows, Y)
        assert np.allclose(alone.decision_function(rows), rows @ alone.coef_.T + alone.intercept_)


def test_probabilities_are_calibrated(tmp_path):
    X, Y = make_multilabel_classification(3200, 12, n_classes=4, random_state=0)
    fitted = MultiLabelSVM().fit(X[:200], Y[:200])
    assert not hasattr(fitted, "predict_proba")
    fitted.calibrate(X[200:1700], Y[200:1700]).save(tmp_path / "model")
    p, truth = load_predictor(tmp_path / "model").predict_proba(X[1700:]).ravel(), Y[1700:].ravel()
    assert np.abs(np.bincount((5 * p).astype(int), p - truth)).sum() / len(p) < 0.02 and p.std() > 0.2


def test_the_defaults_ignore_the_units_and_the_container_of_a_matrix(model):
    units = 10.0 ** np.arange(-6, 6)
    for rows in (X * units + 1000 * units, sparse.csr_array(X)):
        assert np.allclose(
            MultiLabelSVM(tol=1e-6).fit(rows, Y).decision_function(rows), model.decision_function(X), atol=0.02
        )
    rare = X * (X > 5)
    assert MultiLabelSVM().fit(rare * units, Y).dual_ == pytest.approx(
        MultiLabelSVM().fit(sparse.csr_array(rare), Y).dual_, 0.01
    )


def test_the_length_of_a_bag_of_words_does_not_count():
    bags = sparse.random_array((90, 200), density=0.06, rng=0, format="csr")
    fitted = MultiLabelSVM().fit(bags, Y)
    assert np.allclose(fitted.decision_function(bags), fitted.decision_function(7 * bags.toarray()))


def test_sizes_bound_the_predictions():
    far = np.vstack([X, -5 * X])
    assert set(MultiLabelSVM(min_labels=2, max_labels=3).fit(X, Y).predict(far).sum(axis=1)) == {2, 3}
    has_label = Y.any(axis=1)
    assert MultiLabelSVM().fit(X[has_label], Y[has_label]).predict(far).any(axis=1).all()
    assert not MultiLabelSVM(min_labels=0).fit(X[has_label], Y[has_label]).predict(far).any(axis=1).all()


def test_the_tree_has_the_greatest_mutual_information():
    X, Y = make_multilabel_classification(60, 3, n_classes=5, random_state=2)
    information = {pair: metrics.mutual_info_score(*Y.T[list(pair)]) for pair in combinations(range(5), 2)}
    best = sparse.csgraph.minimum_spanning_tree(
        sparse.coo_array(([-v for v in information.values()], np.array(list(information)).T), (5, 5))
    )
    tree = MultiLabelSVM(pairs="tree").fit(X, Y).pair_weights_
    assert len(tree) == 4 and sum(map(information.get, tree)) == pytest.approx(-best.sum())


def test_a_warm_start_and_threads_change_nothing(model):
    X, Y = make_multilabel_classification(600, 5, n_classes=4, random_state=3)
    one, two = (MultiLabelSVM(n_jobs=n, warm_start=True).fit(X, Y) for n in (1, 2))
    assert np.array_equal(one.coef_, two.coef_) and one.pair_weights_ == two.pair_weights_
    cold = MultiLabelSVM(loss="f1").fit(X, Y[::-1])
    one.set_params(loss="f1").fit(X, Y[::-1])
    assert one.dual_ <= cold.primal_ and cold.dual_ <= one.primal_


@pytest.mark.parametrize(
    ("y", "params", "message"),
    [
        (["a", "b", "a"], {}, "sample 0: its labels must be a list or a set, not 'a'"),
        ([["a"], None, ["b"]], {}, "sample 1: its labels must be"),
        ([["a", "b"], [], ["b", None]], {}, "sample 2: Unknown label type"),
        (np.array([[0, 1], [2, 0], [1, 1]]), {}, "sample 1: column 0 of y holds 2"),
        (np.array([[0, 1], [1, 0], [1, np.nan]]), {}, "sample 2: column 1 of y holds nan"),
        (sparse.csr_array([[0, 1], [1, -1], [1, 1]]), {}, "sample 1: column 1 of y holds -1"),
        (pd.DataFrame({"a": [0, 1, 1], "b": ["no", "no", "yes"]}), {}, "sample 0: column 1 of y holds 'no'"),
        ([[], [], []], {}, "no labels"),
        ([["a"], ["b"]], {}, "3 examples but y has 2"),
        (np.eye(3), {"pairs": "chain"}, "pairs must be one of"),
        (np.eye(3), {"pairs": [(0, 3)]}, "names 3, which is not a training label"),
        (np.eye(3), {"pairs": [(1, 1)]}, "joins a label to itself"),
        (np.eye(3), {"pairs": (0, 1)}, "must be two labels"),
        (np.eye(3), {"min_labels": 4}, "only 3 labels"),
        (np.eye(3), {"min_labels": 2, "max_labels": 1}, "min_labels must be a whole number from 0 to 1"),
        (np.eye(3), {"loss": "jaccard"}, "loss must be one of"),
        (np.eye(3), {"miss_cost": 0}, "miss_cost must be a positive number"),
    ],
)
def test_faults_are_named(y, params, message):
    with pytest.raises(InputError, match=message):
        MultiLabelSVM(**params).fit(np.eye(3), y)


def test_giving_c_does_not_change_the_features(model):
    assert np.array_equal(MultiLabelSVM(C=3, tol=1e-6).fit(X, Y).coef_, model.coef_)
    plain, scaled = (MultiLabelSVM(C=0.5, tol=1e-6).fit(rows, Y) for rows in (X, 1000 * X))
    assert scaled.dual_ == pytest.approx(plain.dual_, 1e-4)
