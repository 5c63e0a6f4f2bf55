"""`multiclass` from file to result."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_svmlight_file
from sklearn.metrics import precision_recall_fscore_support

from structmargin import MulticlassSVM, load
from tests.cli.command_files import FRUIT, fruit, noisy, refusal, write
from tests.cli.commands import run

pytestmark = pytest.mark.usefixtures("in_empty_folder")


def train(*arguments):
    return run("train", "multiclass", *arguments, "-o", "m", "--json")


def predictions(*arguments):
    return run("predict", "m", *arguments, "--json").json["predictions"]


@pytest.mark.parametrize(
    ("options", "params"),
    [
        ("-C 0.5 --no-fit-intercept", {"C": 0.5, "fit_intercept": False}),
        ("--rescaling slack --penalty quadratic", {"rescaling": "slack", "penalty": "quadratic"}),
        ("--solver cutting_plane --epsilon 0.1", {"solver": "cutting_plane", "epsilon": 0.1}),
        ("--tol 0.1 --random-state 3", {"tol": 0.1, "random_state": 3}),
        ("--kernel poly --degree 2 --gamma 0.1 --coef0 1", {"kernel": "poly", "degree": 2, "gamma": 0.1, "coef0": 1}),
        ("--class-weight 1=3 --class-weight 2=0.5", {"class_weight": {1: 3, 2: 0.5}}),
        ("--class-weight balanced", {"class_weight": "balanced"}),
        ("--costs costs.csv", {"loss": {(1, 2): 4.0}}),
    ],
)
def test_options_give_the_model_that_python_gives(options, params):
    write("costs.csv", "1,2,4\n")
    X, y = load_svmlight_file(noisy(n=50))
    result, expected = train("noisy.svm", *options.split()).json, MulticlassSVM(**params).fit(X, y.astype(int))
    assert (result["n_examples"], result["n_features"]) == (50, 6)
    assert (result["primal"], result["dual"]) == pytest.approx((expected.primal_, expected.dual_))
    assert predictions("noisy.svm") == load("m").predict(X).tolist() == expected.predict(X).tolist()
    assert params.items() <= load("m").get_params().items()


def test_a_table_gives_the_model_that_a_data_frame_gives():
    outcome = train(fruit())
    assert "The label is the column 'label'" in outcome.err
    frame = pd.read_csv("fruit.csv")
    expected = MulticlassSVM().fit(frame.drop(columns="label"), frame["label"])
    assert outcome.json["primal"] == pytest.approx(expected.primal_)
    assert load("m").predict(frame.drop(columns="label")).tolist() == frame["label"].tolist()


def test_predict_takes_columns_in_any_order_and_case_with_or_without_labels():
    train(fruit())
    write("new.csv", "NOTE;Extra;Colour;Grams\nit has a stone;x;red;9,5\nit is soft;y;yellow;108,0\n")
    assert run("predict", "m", "new.csv").out == "cherry\nbanana\n"
    assert predictions("fruit.csv") == [*FRUIT] * 10
    assert "label" in refusal(run("evaluate", "m", "new.csv"))
    assert "'grams'" in refusal(run("predict", "m", write("few.csv", "colour,note\nred,stone\n")))


def test_a_model_remembers_how_to_read():
    write("a.txt", "é|1|9\nè|-1|9\né|2|7\nè|-2|7\n".encode("mac-roman"))
    options = ["--label", 1, "--ignore", 3, "--delimiter", "|", "--no-header", "--encoding", "mac-roman"]
    assert train("a.txt", *options).json["n_features"] == 1
    assert run("evaluate", "m", "a.txt", "--encoding", "mac-roman", "--json").json["accuracy"] == 1
    assert run("evaluate", "m", write("b.txt", "é|1|9\n"), "--json").json["accuracy"] == 1


def test_table_options_reach_the_features():
    write("a.csv", "zip,note,label\n10,very good,a\n20,not good,b\n10,very good,a\n30,not very good,b\n")
    train("a.csv", "--categorical", "zip", "--text", "note", "--ngrams", 2, "--min-count", 2)
    names = set(load("m").features_.get_feature_names_out())
    assert names == {"zip=10", "note:good", "note:not", "note:very", "note:very good"}
    train("a.csv", "--ignore", "note", "--no-scale")
    assert load("m").features_.transform(pd.DataFrame({"zip": [20]})).sum() == 20
    assert "--ngrams is for tables" in refusal(train(noisy(), "--ngrams", 2))


def test_a_folder_of_texts():
    for n in range(3):
        write(f"mail/spam/{n}.txt", f"buy cheap pills {n}\nnow\n")
        write(f"mail/ham/{n}.txt", f"see you at lunch {n}\nnow\n")
    assert train(shutil.make_archive("mail", "gztar", ".", "mail")).json["n_examples"] == 6
    assert run("evaluate", "m", "mail", "--json").json["accuracy"] == 1
    write("new/a.txt", "cheap pills\n"), write("new/b.txt", "lunch?\n")
    assert run("predict", "m", "new").out == "new/a.txt\tspam\nnew/b.txt\tham\n"
    assert predictions("new")[1] == {"file": "new/b.txt", "prediction": "ham"}
    assert run("predict", "m", "-", "--format", "lines", stdin=b"pills\nlunch\n").out == "spam\nham\n"


@pytest.mark.parametrize(
    ("labels", "expected"),
    [("-7 40 900", [-7, 40, 900]), ("007 7 x", ["007", "7", "x"]), ("NA null :", ["NA", "null", ":"])],
)
def test_labels_come_back_as_written(labels, expected):
    rows = zip(("1,0,0", "0,1,0", "0,0,1"), labels.split(), strict=True)
    train(write("a.csv", "a,b,c,label\n" + "".join(f"{x},{y}\n" for x, y in rows)), "-C", 100)
    assert predictions("a.csv") == expected
    assert run("predict", "m", "a.csv").out.split() == labels.split()
    assert run("evaluate", "m", "a.csv", "--json").json["accuracy"] == 1


@pytest.mark.parametrize("labels", [[0, 1], [0.0, 1.0], [False, True], ["0", "1"]])
def test_a_model_from_python_serves_the_command_line(labels):
    MulticlassSVM(C=100).fit(np.eye(2), labels).save("m")
    for name in (write("a.csv", f"1,0,{labels[0]}\n0,1,{labels[1]}\n"), write("a.svm", "0 1:1\n1 2:1\n")):
        assert predictions(name) == labels
        assert run("evaluate", "m", name, "--json").json["accuracy"] == 1


def test_evaluate_agrees_with_scikit_learn():
    train(noisy(), "--costs", write("costs.csv", "1,2,4\n"))
    X, y = load_svmlight_file(noisy("test.svm", seed=1))
    predicted, scores = load("m").predict(X), run("evaluate", "m", "test.svm", "--json").json
    costs = np.where((y == 1) & (predicted == 2), 4, y != predicted)
    assert costs.max() == 4 and scores["loss"] == pytest.approx(costs.mean())
    assert (scores["n_examples"], scores["accuracy"]) == (120, pytest.approx(np.mean(y == predicted)))
    expected = precision_recall_fscore_support(y, predicted, average="macro")[:3]
    assert (scores["precision"], scores["recall"], scores["f1"]) == pytest.approx(expected)
    assert sum(pair["n_examples"] for pair in scores["confusions"]) == np.sum(y != predicted)
    assert f"accuracy {scores['accuracy']:.2%}" in run("evaluate", "m", "test.svm").out


def test_an_unseen_label_is_a_mistake_with_a_warning():
    train(fruit())
    outcome = run("evaluate", "m", write("b.csv", Path("fruit.csv").read_text().replace("cherry", "plum")), "--json")
    assert outcome.json["accuracy"] == pytest.approx(2 / 3) and "the model lacks 'plum'" in outcome.err


def test_k_best_above_the_number_of_classes():
    train(noisy())
    ranked, scores = (
        predictions("noisy.svm", "--k-best", 10),
        load("m").decision_function(load_svmlight_file("noisy.svm")[0]),
    )
    assert np.allclose([[each["score"] for each in row] for row in ranked], -np.sort(-scores))
    assert [row[0]["label"] for row in ranked] == predictions("noisy.svm")
    run("predict", "m", "noisy.svm", "--k-best", 2, "-o", "out.tsv")
    assert list(pd.read_csv("out.tsv", sep="\t")) == ["prediction_1", "score_1", "prediction_2", "score_2"]


def test_inspect_names_the_strongest_weights():
    train(fruit(), "--ignore", "grams", "--ignore", "note")
    weights = run("inspect", "m", "--top", 1, "--json").json["weights"]
    assert {label: list(found) for label, found in weights.items()} == {k: [f"colour={v[1]}"] for k, v in FRUIT.items()}
    train(noisy())
    assert run("inspect", "m", "--top", 1, "--json").json["weights"]["2"] == {"#2": load("m").coef_[1, 1]}
    train("noisy.svm", "--kernel", "rbf")
    assert run("inspect", "m", "--json").json["n_support"] == len(load("m").support_)


@pytest.mark.parametrize(
    ("name", "text", "parts"),
    [
        ("a.csv", "", ["a.csv", "empty"]),
        ("a.csv", "x,label\n1,a\n2,a\n", ["a.csv", "only one class, 'a'"]),
        ("a.csv", "x,label\n1,a\ninf,b\n2,b\n", ["a.csv, line 3", "inf"]),
        ("a.csv", "x,label\n1,a\n2,\n3,b\n", ["a.csv, line 3", "the label is missing"]),
        ("a.csv", "x,y,label\n1,2,a\n1,2,a\n1,2,3,b\n1,2,b\n", ["a.csv, line 4"]),
        ("a.svm", "1 1:1\n2 1:nan\n", ["a.svm, line 2", "nan"]),
        ("a.svm", "2 1:1\n1 3:1 99999999999999999999:1\n", ["a.svm, line 2", "99"]),
    ],
)
def test_bad_data_is_refused_with_its_place(name, text, parts):
    message = refusal(train(write(name, text)))
    assert all(part.lower() in message.lower() for part in parts), message
    assert not Path("m").exists()


def test_a_fault_in_a_later_file_names_that_file():
    write("more.csv", "grams,colour,note,label\n1,red,stone,cherry\ninf,red,stone,cherry\n")
    assert refusal(train(fruit(), "more.csv")).startswith("more.csv, line 3: ")


def test_tables_and_svm_light_files_do_not_mix():
    assert "cannot be mixed" in refusal(train(fruit(), noisy()))
    train("fruit.csv")
    for command in ("predict", "evaluate"):
        assert refusal(run(command, "m", "noisy.svm")).startswith("noisy.svm: this is an SVM-light file")
    assert "SVM-light" in refusal(run("tune", "multiclass", "fruit.csv", "--dev", "noisy.svm", "-o", "m"))


def test_the_model_does_not_depend_on_threads():
    weights = [train(noisy(n=600), "--n-jobs", n).json and load("m").coef_ for n in (1, 2)]
    assert np.array_equal(*weights)


def test_demo():
    outcome = run("demo", "multiclass")
    rows = {line[:30].strip(): line[30:].replace("%", "").split() for line in outcome.out.splitlines() if "%" in line}
    accuracy, eights, gap = np.array(list(rows.values()), float).T
    assert accuracy[2] > accuracy[0] > 85 and eights[1] > eights[0] and gap.max() <= 1
