import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.svm import LinearSVC
from sklearn.utils.estimator_checks import parametrize_with_checks

from structmargin import InputError, MulticlassSVM, TableFeatures
from tests.engine.problems import TIGHT, classes

# LinearSVC is excused from the same two: they want equal decision values to 1e-7 from an iterative solver.
ITERATIVE = {
    f"check_sample_weight_equivalence_on_{layout}_data": "both fits are within the gap of one optimum, but not equal"
    for layout in ("dense", "sparse")
}


@parametrize_with_checks([MulticlassSVM(), MulticlassSVM(kernel="rbf")], expected_failed_checks=lambda _: ITERATIVE)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_linear_svc_is_excused_from_the_same_checks():
    generator = pytest.importorskip("sklearn.utils._test_common.instance_generator")
    assert ITERATIVE.keys() <= generator._get_expected_failed_checks(LinearSVC()).keys()


def test_a_weight_is_a_repetition():
    X, y, _, _ = classes(0)
    counts = np.arange(len(y)) % 3 + (np.arange(len(y)) < 4)
    weighted = MulticlassSVM(tol=1e-10).fit(X, y, counts)
    repeated = MulticlassSVM(tol=1e-10).fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert weighted.decision_function(X) == pytest.approx(repeated.decision_function(X), abs=1e-3)


@pytest.mark.parametrize("labels", [[-7, 40, 900], ["b", "a", ":"], [True, False, True], [3.0, -1.0, 8.0]])
def test_labels_come_back_as_given(labels):
    model = MulticlassSVM(C=100).fit(np.eye(3), labels)
    predicted = model.predict(np.eye(3)).tolist()
    assert predicted == labels and type(predicted[0]) is type(labels[0])
    assert model.classes_.tolist() == sorted(set(labels))


def test_arrays_sparse_matrices_and_frames_give_one_model():
    X, y, _, _ = classes(1)
    frame = pd.DataFrame(X, columns=list("abc"))
    models = [MulticlassSVM(**TIGHT).fit(rows, y) for rows in (X, sparse.coo_matrix(X))]
    models.append(MulticlassSVM(features=TableFeatures(scale=False), **TIGHT).fit(frame, y))
    assert [model.primal_ for model in models] == pytest.approx([models[0].primal_] * 3, rel=1e-4)
    assert np.array_equal(models[2].predict(frame[["c", "a", "b"]]), models[0].predict(X))
    assert models[0].decision_function(X) == pytest.approx(X @ models[0].coef_.T + models[0].intercept_)


def test_class_weights_and_costs_in_each_form():
    X, y, _, _ = classes(2)
    balanced = len(y) / (4 * np.bincount(y))
    primal = MulticlassSVM().fit(X, y, balanced[y]).primal_
    assert MulticlassSVM(class_weight="balanced").fit(X, y).primal_ == pytest.approx(primal)
    assert MulticlassSVM(class_weight=dict(enumerate(balanced))).fit(X, y).primal_ == pytest.approx(primal)
    matrix = 1 - np.eye(4)
    matrix[1, 3] = 5
    assert MulticlassSVM(loss={(1, 3): 5}).fit(X, y).primal_ == MulticlassSVM(loss=matrix).fit(X, y).primal_


@pytest.mark.parametrize(
    ("X", "y", "settings", "message"),
    [
        ([[1], [np.nan]], [0, 1], {}, "sample 1: feature 0 is NaN"),
        (sparse.csr_array([[0, np.inf], [1, 0]]), [0, 1], {}, "sample 0: feature 1 is infinite"),
        ([[1], [2]], [0, 1, 0], {}, "2 examples but y has 3"),
        ([[1], [2]], ["a", "a"], {}, "'a'"),
        ([[1, 2], [2]], [0, 1], {}, "rows of one length"),
        (np.zeros((0, 2)), [], {}, "no training examples"),
        ([[1], [2]], [0, 1], {"C": 0}, "C must be"),
        ([[1], [2]], [0, 1], {"C": float("nan")}, "C must be"),
        ([[1], [2]], [0, 1], {"rescaling": "loss"}, "rescaling must be"),
        ([[1], [2]], [0, 1], {"solver": "sgd"}, "solver must be"),
        ([[1], [2]], [0, 1], {"epsilon": 0}, "epsilon must be"),
        ([[1], [2]], [0, 1], {"n_jobs": 0}, "n_jobs must be"),
        ([[1], [2]], [0, 1], {"kernel": "sigmoid"}, "kernel must be"),
        ([[1], [2]], [0, 1], {"loss": {(0, 7): 2}}, "7"),
        ([[1], [2]], [0, 1], {"loss": [[0, -1], [1, 0]]}, "cost"),
        ([[1], [2]], [0, 1], {"class_weight": {7: 2}}, "7"),
    ],
)
def test_bad_input_names_the_place_and_the_cause(X, y, settings, message):
    with pytest.raises(InputError, match=message):
        MulticlassSVM(**settings).fit(X, y)


def test_an_error_counts_the_examples_of_weight_zero():
    with pytest.raises(InputError, match="sample 2"):
        MulticlassSVM().fit([[1], [2], [np.nan]], [0, 1, 0], [0, 1, 1])


def test_progress_goes_to_standard_error(capsys):
    model = MulticlassSVM(verbose=True).fit(np.eye(3), [0, 1, 2])
    out, err = capsys.readouterr()
    assert not out and err.split()[:4] == ["pass", "primal", "dual", "gap"]
    assert len(err.splitlines()) == 1 + len(model.history_)
