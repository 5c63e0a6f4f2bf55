"""`update` and `train --init`."""

import json
import os
from pathlib import Path

import pandas as pd
import pytest

import structmargin as sm
from structmargin.engine.solvers.learner import Learner
from tests.cli.command_files import fruit, refusal, write
from tests.cli.commands import run

pytestmark = pytest.mark.usefixtures("in_empty_folder")
DATES = "label;note;colour;grams\n" + "".join(f"date;it is sticky, crate {n};brown;{60 + n},5\n" for n in range(8))


def graphs(*labels):
    items = (
        {"nodes": [[k == 0, k == 1, k == 2] * 1 for k in each], "edges": [[0, 1]], "labels": each} for each in labels
    )
    return "".join(json.dumps(item).replace("true", "1").replace("false", "0") + "\n" for item in items)


# For each task: a file's ending, old examples, new ones that have something new, and the score that must then be 1.
FILES = {
    "multiclass": ("svm", "1 1:1\n2 2:1\n", "3 3:1\n", "accuracy"),
    "taxonomy": (
        "csv",
        "text,label\nred shoe,a/x\nblue hat,a/y\nold car,b/z\n",
        "text,label\nbig bus,b/w\n",
        "accuracy",
    ),
    "multilabel": ("csv", "text,labels\nred shoe,a;b\nblue hat,b\nold car,c\n", "text,labels\nbig bus,c;d\n", "f1"),
    "sequence": ("conll", "Ann B-PER\nleft O\n\nBo B-PER\nLee I-PER\n", "in O\nOslo B-LOC\n", "accuracy"),
    "grammar": ("mrg", "(S (NP (N cats)) (VP (V nap)))\n", "(S (VP (V go) (ADVP (R now))))\n", "f1"),
    "graph": ("jsonl", graphs([0, 0], [1, 1], [0, 1]), graphs([2, 2]), "accuracy"),
    "alignment": ("fasta", ">a\nACGA-C\n>b\nAC-AGC\n", ">a\nATG\n>b\nA-G\n", "q"),
    "homology": (
        "csv",
        "query,candidate,label\nabca,abba,1\nabca,ccc,0\n",
        "query,candidate,label\ndda,ddb,1\ndda,aa,0\n",
        "accuracy",
    ),
    "search": ("csv", "sequence,family\nabcab,x\nabcb,x\ncbacc,y\ncbcc,y\n", "sequence,family\nddad,z\nddd,z\n", None),
}


@pytest.mark.parametrize("task", FILES)
def test_every_task(task):
    ending, old, new, metric = FILES[task]
    old, new = write(f"old.{ending}", old), write(f"new.{ending}", new)
    assert run("train", task, old, "-o", "model", "--json").json["converged"]
    done = run("update", "model", new, "-C", 100, "--hold", 1, "--json").json
    assert done["converged"] and done["n_updates"] == 1
    if metric:
        assert run("evaluate", "model", new, "--json").json[metric] == 1
    else:
        assert sm.load("model").predict(["ddd", "abcb"]).tolist() == ["z", "x"]
    assert run("report", "model", old, "-o", "page.html").status == 0
    assert "objective of update 1" in run("inspect", "model").out
    assert "n_updates" not in run("train", task, old, new, "--init", "model", "-o", "model", "--json").json


@pytest.mark.parametrize("from_python", [False, True])
def test_a_file_of_another_dialect_with_one_new_label(from_python):
    table = pd.read_csv(fruit())
    if from_python:
        sm.MulticlassSVM().fit(table.iloc[:, :3], table.label).save("model")
    else:
        assert run("train", "multiclass", "fruit.csv", "-o", "model").status == 0
    before = Path("model").read_bytes()
    done = run("update", "model", write("dates.csv", DATES), "-o", "next")
    assert "8 examples, 2 new features and the new label 'date'" in done.out
    assert Path("model").read_bytes() == before
    assert run("evaluate", "next", "fruit.csv", "dates.csv", "--json").json["accuracy"] == 1
    assert sm.load("next")._model.reading == sm.load("model")._model.reading


def test_labels_keep_their_type_and_spelling_and_weights_count():
    write("old.csv", "text,w,label\nred shoe,1,Cat\nblue hat,1,Dog\n")
    run("train", "multiclass", "old.csv", "--weight", "w", "-o", "model")
    assert run("update", "model", write("new.csv", "text,w,label\nbus,1,cat\ncar,0,Eel\n")).status == 0
    assert sm.load("model").classes_.tolist() == ["Cat", "Dog"]
    assert "differ only in case" in refusal(
        run("update", "model", write("two.csv", "text,w,label\na,1,Eel\nb,1,eel\n"))
    )


def test_the_model_is_as_it_was_after_a_fault_or_ctrl_c(monkeypatch):
    run("train", "multiclass", fruit(), "-o", "model")
    before, bad = (
        Path("model").read_bytes(),
        write("bad.csv", "grams,colour,note,label\n1,red,x,apple\nten,red,x,apple\n"),
    )
    assert refusal(run("update", "model", bad)).startswith("bad.csv, line 3: ")
    assert "is an input of the command" in refusal(run("update", "model", "fruit.csv", "-o", "fruit.csv"))

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(Learner, "sweep", interrupt)
    assert "Interrupted. model is as it was." in run("update", "model", "fruit.csv").err
    assert Path("model").read_bytes() == before and sorted(os.listdir()) == ["bad.csv", "fruit.csv", "model"]


def test_another_update_meanwhile_is_not_lost(monkeypatch):
    for name in ("model", "other"):
        run("train", "multiclass", fruit(), "-o", name)
    monkeypatch.setattr(Learner, "sweep", lambda _: os.path.exists("other") and os.replace("other", "model"))
    assert "another program has replaced" in refusal(run("update", "model", "fruit.csv"))


def test_a_calibration_is_dropped_or_renewed():
    run("train", "multiclass", fruit(), "-o", "model", "--calibrate", "fruit.csv")
    assert "probabilities are gone" in run("update", "model", "fruit.csv", "-o", "bare").err
    assert "Warning" not in run("update", "model", "fruit.csv", "--calibrate", "fruit.csv").err
    assert hasattr(sm.load("model"), "predict_proba") and not hasattr(sm.load("bare"), "predict_proba")
