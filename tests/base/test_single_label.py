"""Probabilities and explanations of MulticlassSVM and TaxonomySVM, in Python and on the command line."""

import csv
import pickle

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.calibration import CalibratedClassifierCV
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline

from structmargin import InputError, ModelFileError, MulticlassSVM, TaxonomySVM, load, load_predictor
from tests.cli.command_files import refusal, write
from tests.cli.commands import run

both = pytest.mark.parametrize("kind", [MulticlassSVM, TaxonomySVM])
LABELS = np.array(["a/x", "a/y", "b/x", "b/z", "c"])
CENTRES = np.random.default_rng(0).normal(size=(5, 4))


def blobs(n, seed):
    rng = np.random.default_rng(seed)
    codes = np.arange(n) % 5
    return CENTRES[codes] + rng.normal(size=(n, 4)), LABELS[codes]


@both
def test_probabilities_match_new_data(kind):
    model = kind(C=0.1).fit(*blobs(300, 1)).calibrate(*blobs(3000, 2))
    X, y = blobs(10_000, 3)
    found, predicted = model.predict_proba(X), model.predict(X)
    assert found.min() > 0 and found.sum(axis=1) == pytest.approx(1)
    assert np.array_equal(np.argsort(found), np.argsort(model.decision_function(X)))
    for part in np.array_split(np.argsort(found.max(axis=1)), 5):
        assert found[part].max(axis=1).mean() == pytest.approx(np.mean(predicted[part] == y[part]), abs=0.05)
    ideal = np.exp(X @ CENTRES.T - (CENTRES**2).sum(axis=1) / 2)
    assert log_loss(y, found) < log_loss(y, ideal / ideal.sum(axis=1, keepdims=True)) + 0.15


@both
def test_predict_proba_exists_only_while_the_model_is_calibrated(kind, tmp_path):
    (X, y), model = blobs(50, 1), kind()
    assert not hasattr(model, "predict_proba") and not hasattr(make_pipeline(model.fit(X, y)), "predict_proba")
    with pytest.raises(AttributeError, match="call calibrate"):
        model.predict_proba(X)
    expected = make_pipeline(model.calibrate(X, y)).predict_proba(X)
    model.save(tmp_path / "model")
    for other in (load(tmp_path / "model"), load_predictor(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert np.array_equal(other.predict_proba(X), expected)
    assert CalibratedClassifierCV(model, cv=2).fit(X, y).predict_proba(X).shape == (50, 5)
    assert not hasattr(model.fit(X, y), "predict_proba")


@both
def test_held_out_rows_without_a_mistake_give_no_certainty(kind):
    X, y = np.eye(2), ["a/x", "b/y"]
    found = kind().fit(X, y).calibrate(X, y).predict_proba(np.vstack([X, [0, 0]]))
    assert found.max(axis=1) == pytest.approx(0.75, abs=1e-3)


@both
def test_a_class_that_the_model_lacks_is_a_mistake_and_other_labels_are_refused(kind):
    (X, y), model = blobs(500, 2), kind().fit(*blobs(100, 1))
    known = model.calibrate(X, y).predict_proba(X).max(axis=1).mean()
    mixed = np.where(np.arange(500) % 3, y, "new")
    assert model.calibrate(X, mixed).predict_proba(X).max(axis=1).mean() < 0.8 * known
    for labels, cause in ((np.arange(500) % 5, "labelled as the model's are"), (y[:-1], "500 examples but y has 499")):
        with pytest.raises(InputError, match=cause):
            model.calibrate(X, labels)


def test_a_damaged_calibration_is_refused():
    model = MulticlassSVM().fit(*blobs(20, 1)).calibrate(*blobs(20, 2))._model
    state = model.to_state()
    state["calibration"]["sharpness"] = -1.0
    with pytest.raises(ModelFileError, match="sharpness"):
        model.restore(state)


def test_a_node_has_the_probability_of_the_classes_at_and_below_it():
    graph = nx.DiGraph([("A", "mid"), ("A", "deep"), ("mid", "deep"), ("mid", "both"), ("B", "both"), ("B", "unseen")])
    X, y = blobs(60, 1)[0], ["mid", "deep", "both"] * 20
    model = TaxonomySVM(taxonomy=graph).fit(X, y).calibrate(X, y)
    is_below = [[nx.has_path(graph, node, label) for node in model.nodes_] for label in model.classes_]
    assert model.predict_node_proba(X) == pytest.approx(model.predict_proba(X) @ is_below)


@both
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_an_explanation_adds_up_to_the_margin(kind, kernel):
    X, y = blobs(40, 1)
    model = kind(kernel=kernel).fit(X, y)
    [[(label, best), (rival, second)]] = model.predict_kbest(X[:1], 2)
    for x in (X[0], X[0].tolist(), X[:1], X[:1].tolist(), sparse.csr_array(X[:1]), pd.Series(X[0])):
        found = model.explain(x, top=2)
        assert found[:3] == (label, rival, pytest.approx(best - second)) and len(found.features) == 4
        assert sum(amount for _, amount in found.features) == pytest.approx(found.margin)
    if kernel == "linear":
        first, other = (model.coef_[LABELS.tolist().index(name)] for name in (label, rival))
        amounts = dict(model.explain(X[0], top=None).features)
        assert [amounts[f"#{k}"] for k in range(4)] == pytest.approx(X[0] * (first - other))
    with pytest.raises(InputError, match="one row, not 2"):
        model.explain(X[:2])


@both
def test_texts_and_tables_are_explained_by_name(kind):
    texts, y = ["red wool hat", "red leather boots", "blue silk dress"], ["men/hats", "men/shoes", "women/dresses"]
    model = kind(C=10).fit(texts, y)
    assert model.explain("a wool thing") == model.explain(["a wool thing"])
    assert "wool" in model.explain("a wool thing").features[0][0]
    frame = pd.DataFrame({"size": [1.0, 5.0, 9.0], "colour": ["red", "red", "blue"]})
    model.fit(frame, y)
    forms = (frame.iloc[2], frame.iloc[[2]], {"colour": "blue", "size": 9.0}, [9.0, "blue"])
    found = [model.explain(x) for x in forms]
    assert found == found[:1] * 4 and found[0].label == "women/dresses" and "size" in dict(found[0].features)


@pytest.mark.usefixtures("in_empty_folder")
@pytest.mark.parametrize("task", ["multiclass", "taxonomy"])
def test_the_command_line_gives_what_python_gives(task):
    for name, seed in (("train.csv", 1), ("held.csv", 2)):
        X, y = blobs(40, seed)
        write(name, (frame := pd.DataFrame(X, columns=list("pqrs"))).assign(label=y).to_csv(index=False))
    run("train", task, "train.csv", "-o", "bare")
    assert "--calibrate" in refusal(run("predict", "bare", "held.csv", "--probabilities"))
    run("train", task, "train.csv", "--calibrate", "held.csv", "-o", "m")
    model, options = load("bare").calibrate(frame, y), ("--margins", "--probabilities", "--explain", 2)
    names, expected = model.classes_, model.predict_proba(frame)
    best = expected[0].max()
    if task == "taxonomy":
        names, expected = model.nodes_, model.predict_node_proba(frame)
    first = run("predict", "m", "held.csv", *options, "--json").json["predictions"][0]
    explanation = model.explain(frame[:1], 2)
    assert first["probabilities"] == pytest.approx(dict(zip(names, expected[0], strict=True)))
    assert (first["probability"], first["margin"]) == pytest.approx((best, explanation.margin))
    assert (first["prediction"], first["explanation"]["rival"]) == explanation[:2]
    run("predict", "m", "held.csv", *options, "-o", "out.csv")
    with open("out.csv") as file:
        rows = list(csv.DictReader(file))
    assert [float(row["probability_c"]) for row in rows] == pytest.approx(expected[:, list(names).index("c")], 1e-4)
    assert rows[0]["rival"] == explanation.rival and explanation.features[0][0] in rows[0]["explanation"]
