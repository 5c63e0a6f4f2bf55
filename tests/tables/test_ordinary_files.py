"""Everyday files train with no options, on the right label and with all their features, or stop for a true doubt."""

import unicodedata

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.datasets import load_iris, load_wine

from structmargin import AlignmentSVM, InputError, TableFeatures, load
from tests.cli.command_files import refusal, write
from tests.cli.commands import run

pytestmark = pytest.mark.usefixtures("in_empty_folder")
COMPOSED, DECOMPOSED = (unicodedata.normalize(form, "café") for form in ("NFC", "NFD"))


def file(text, name="a.csv"):
    return write(name, text.replace(" / ", "\n") + "\n")


def train(text, *options, task="multiclass"):
    return run("train", task, file(text), "-o", "m", "-C", 10, "--max-iter", 20, *options)


def classes():
    return load("m").classes_.tolist()


@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize("layout", ["last", "numbered", "first"])
@pytest.mark.parametrize("dataset", [load_iris, load_wine])
def test_the_label_of_a_classic_data_set(dataset, layout, header):
    data = dataset(as_frame=True)
    frame = data.frame[["target", *data.data.columns]] if layout == "first" else data.frame
    assert train(frame.to_csv(header=header, index=layout == "numbered")).status == 0
    assert classes() == [0, 1, 2] and len(load("m").features_.kinds_) == data.data.shape[1]


def test_letters_ahead_of_their_features(data):
    outcome = run("train", "multiclass", data / "letter/letter-recognition.data.gz", "-o", "m", "--max-iter", 1)
    assert "The label is the column 'column 1'" in outcome.err and len(classes()) == 26


@pytest.mark.parametrize(
    "text",
    [
        "a,1,2,3 / a,2,3,1 / b,3,1,2 / b,3,3,1",
        "a,hello there you / b,win cash now / a,see you soon / b,free prize here / a,ok then bye",
        "sentiment,review / a,a very good film / b,a bad film / a,nice one to see / b,awful one to see",
    ],
)
def test_classes_ahead_of_plain_features(text):
    assert train(text).status == 0 and classes() == ["a", "b"]


@pytest.mark.parametrize(
    "text",
    [
        "target,x,kind / 0,1,a / 0,2,b / 1,3,a / 1,4,b",
        "sex,age,price / " + " / ".join(f"{'fm'[n % 2]},{20 + n % 7},{1000 + 37 * n}" for n in range(16)),
        "sex,age,code / " + " / ".join(f"{'fm'[n % 2]},{20 + n % 7},250.{1 + n % 13}" for n in range(60)),
    ],
)
def test_a_label_in_doubt(text):
    assert "--label" in refusal(train(text, "-q"))


@pytest.mark.parametrize(
    ("text", "n_examples"),
    [
        ("outlook,windy,play / sunny,false,no / sunny,true,no / rainy,false,yes / rainy,true,yes", 4),
        ("tweet,mood / i love it,happy / i hate it,sad / so good,happy / so bad,sad", 4),
        ("the food 👍,pos / the food 👎,neg", 2),
    ],
)
def test_the_first_row_of_a_tiny_table(text, n_examples):
    assert train(text, "--json").json["n_examples"] == n_examples


def test_quantities_are_no_identifiers():
    table = {name: np.arange(1990, 2020) for name in ("year", "age", "lipid", "uric_acid", "bid")}
    table["price index"] = np.arange(30) ** 2
    assert list(TableFeatures().fit(table).kinds_) == list(table)


@pytest.mark.parametrize("name", ["new.csv", "new.tsv", "new.txt"])
def test_each_line_for_a_model_of_one_text_is_read_alone(name):
    train("text,label / red apple,a / green pear,b")
    texts = {
        "red apple,a": "red apple",
        "red, green pear": "red, green pear",
        "red,green pear": "red,green pear",
        "I paid 1,200 dollars": "I paid 1,200 dollars",
        '"red, ripe"': "red, ripe",
        '"Red" she said': '"Red" she said',
        "green pear\tb": "green pear",
        "one, two, three": "one, two, three",
    }

    def read(lines):
        return [
            row["text"]
            for row in run("predict", "m", file(lines, name), "--keep", "text", "--json").json["predictions"]
        ]

    assert read(" / ".join(texts)) == list(texts.values())
    for line, text in texts.items():
        assert read(line) == [text] and read(f"{line} / {line}") == [text, text]


def test_a_header_with_other_names_is_no_text():
    train("review,label / red apple,a / green pear,b")
    assert "needs the column 'review'" in refusal(run("predict", "m", file("id,tweet / 1,pear", "new.csv")))
    train("red apple,a / green pear,b / ripe apple,a")
    assert run("predict", "m", file("tweet,label / green pear,b", "new.csv")).out == "b\n"


def test_a_decimal_comma_is_no_delimiter_for_a_model_of_one_number():
    train("amount;label / 1,25;1 / 1,30;1 / 1,75;5 / 1,80;5")
    assert run("predict", "m", file("1,9 / 1,1", "new.csv")).out == "5\n1\n"


def test_unlabelled_svmlight_rows_in_a_file_of_their_own():
    paths = file("+1 1:1 / -1 2:1", "a.svm"), file("0 3:1", "b.svm")
    assert refusal(run("train", "multiclass", *paths, "-o", "m")).startswith("b.svm, line 1: beside +1 and -1")
    assert run("train", "multiclass", *paths[::-1], "-o", "m", "--format", "svmlight").status == 0
    assert classes() == [-1, 1]


@pytest.mark.parametrize("task", ["multiclass", "taxonomy", "sequence"])
@pytest.mark.parametrize(("usual", "other"), [("spam", "Spam"), ("a b", "ab"), ("1", "1.0"), ("ok", "ok.")])
def test_similar_labels(usual, other, task):
    text = f"sentence,x,label / s,1,{usual} / s,2,{usual} / t,3,{other} / t,9,rest"
    assert "--similar-labels merge" in train(text, task=task).err
    assert train(text, "--similar-labels", "keep", task=task).status == 0
    assert sorted(classes()) == sorted([usual, other, "rest"])
    assert train(text, "--similar-labels", "merge", task=task).status == 0
    assert sorted(classes()) == sorted([usual, "rest"])
    assert run("evaluate", "m", "a.csv", "--json").json["accuracy"] == 1


def test_similar_parents_in_paths():
    text = "x,label / 1,pets/cat / 2,pets/dog / 3,Pets/fish"
    assert "'Pets', 'pets' differ" in refusal(train(text, task="taxonomy"))
    assert train(text, "--similar-labels", "merge", task="taxonomy").status == 0 and "pets/fish" in classes()


def test_letter_case_may_tell_single_letters_and_codes_apart():
    assert train("x,label / 1,a / 2,A / 3,007 / 4,7 / 5,1.1 / 6,1.10").status == 0 and len(classes()) == 6
    assert "--similar-labels" in refusal(train("x,label / 1,y / 2,Y / 3,n"))


@pytest.mark.parametrize("task", ["multiclass", "taxonomy"])
def test_unicode_forms_are_one_name(task):
    text = f"x,label / 1,{COMPOSED} / 2,{COMPOSED} / 3,{DECOMPOSED} / 9,tea"
    options = ["--costs", file(f"{DECOMPOSED},tea,5", "costs.csv")]
    if task == "taxonomy":
        options += ["--taxonomy", file(f"parent,child / drink,{DECOMPOSED} / drink,tea", "tree.csv")]
    assert train(text, *options, task=task).status == 0 and len(classes()) == 2
    assert run("evaluate", "m", file(f"x,label / 9,{COMPOSED}"), "--json").json["loss"] == 5


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_pairs_in_a_frame_are_found_by_name(frame):
    columns = {"wrong": ["cafe", "tea"], "right": ["caffe", "te"]}
    AlignmentSVM().fit(frame(columns), [("caf-e", "caffe"), ("tea", "te-")]).save("m")
    model = load("m")
    expected = model.predict(list(zip(*columns.values(), strict=True)))
    assert model.predict(frame({"id": [1, 2], **dict(reversed(columns.items()))})) == expected
    assert model.predict(frame({"a": columns["wrong"], "b": columns["right"]})) == expected
    with pytest.raises(InputError, match="needs the columns 'wrong', 'right'"):
        model.predict(frame({"right": columns["right"], "other": columns["wrong"]}))
