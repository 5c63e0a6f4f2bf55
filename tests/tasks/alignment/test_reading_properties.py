"""A record's prediction depends on that record alone: not on its company, its place or its file's format."""

import csv
import json
import random
from pathlib import Path

import pandas as pd
import pytest

from structmargin import AlignmentSVM, HomologySVM, load
from structmargin.tasks.alignment.cli import shared as aligning
from tests.cli.commands import run

pytestmark = pytest.mark.usefixtures("in_empty_folder")

TRAINING = {
    "alignment": "id,english,swedish,w\n1,phil-ip,f-ilpip,1\n2,ralph,ralf-,3\n3,carl,karl,0\n4,stephan,stef-an,0.5\n",
    "homology": "id,english,swedish,match,w\n1,carl,earl,0,9\n2,carl,karl,1,3\n3,phil,fil,1,0.5\n4,phil,pol,0,9\n",
}
WRITERS = {
    "a.csv": lambda frame, name: frame.to_csv(name, index=False),
    "b.csv": lambda frame, name: frame.iloc[:, ::-1].to_csv(name, index=False, sep=";", quoting=csv.QUOTE_ALL),
    "a.tsv": lambda frame, name: frame.to_csv(name, index=False, sep="\t"),
    "a.jsonl": lambda frame, name: frame.to_json(name, orient="records", lines=True),
    "a.xlsx": lambda frame, name: frame.to_excel(name, index=False),
    "a.parquet": lambda frame, name: frame.to_parquet(name),
}
each_task = pytest.mark.parametrize("task", TRAINING)


def train(task, path="train.csv", *options):
    Path("train.csv").write_text(TRAINING[task])
    outcome = run("train", task, path, "-o", "m", "--header", "--weight", "w", "--unknown", "ignore", *options)
    assert outcome.status == 0, outcome.err
    return outcome


def examples(task, seed):
    """The rows of each example: one pair, or a sequence with three candidates."""
    draw = random.Random(seed)

    def word():
        return "".join(draw.choices("acefhiklprsé7, ", k=draw.randint(1, 7))).strip() or "a"

    firsts = dict.fromkeys(word() for _ in range(9))
    size = 1 if task == "alignment" else 3
    return [[(f"r{n}{k}", first, word()) for k in range(size)] for n, first in enumerate(firsts)]


def frame_of(examples):
    return pd.DataFrame([row for rows in examples for row in rows], columns=["id", "english", "swedish"])


def predict(examples, name="a.csv"):
    WRITERS[name](frame_of(examples), name)
    found = run("predict", "m", name, "--json", "--keep", "id").json["predictions"]
    assert len(found) == len(examples)
    return [{key: value for key, value in row.items() if not key.startswith("name_")} for row in found]


@each_task
@pytest.mark.parametrize("seed", range(3))
def test_a_prediction_depends_on_its_record_alone(task, seed, monkeypatch):
    train(task)
    given = examples(task, seed)
    expected = predict(given)
    assert [predict([rows])[0] for rows in given] == expected
    some = random.Random(seed).sample(range(len(given)), len(given) - 2)
    assert predict([given[k] for k in some]) == [expected[k] for k in some]
    for name in WRITERS:
        assert predict(given, name) == expected, name
    for size in (1, 4):
        monkeypatch.setattr(aligning, "_CHUNK", size)
        assert predict(given) == expected
    if task == "alignment":
        for X in ([rows[0][1:] for rows in given], frame_of(given)[["english", "swedish"]]):
            assert [found.score for found in load("m").predict(X)] == [row["score"] for row in expected]
    else:
        best = load("m").predict([(rows[0][1], [row[2] for row in rows]) for rows in given])
        assert [rows[k][0] for rows, k in zip(given, best, strict=True)] == [row["id"] for row in expected]


@each_task
def test_weights_from_any_table_are_pythons_sample_weights(task):
    train(task)
    frame = pd.read_csv("train.csv")
    if task == "alignment":
        y = list(zip(frame.english, frame.swedish, strict=True))
        X = [(a.replace("-", ""), b.replace("-", "")) for a, b in y]
        estimator, weights = AlignmentSVM(), list(frame.w)
    else:
        X, y = [("carl", ["karl", "earl"]), ("phil", ["fil", "pol"])], [0, 0]
        estimator, weights = HomologySVM(), [3, 0.5]
    expected = estimator.fit(X, y, sample_weight=weights).primal_
    assert expected != estimator.fit(X, y).primal_
    for name in set(WRITERS) - {"b.csv"}:
        WRITERS[name](frame, name)
        train(task, name)
        assert load("m").primal_ == expected, name


@each_task
def test_the_reading_is_printed_and_stored(task):
    for text in (train(task).err, run("inspect", "m").out):
        assert "the columns 'english', 'swedish'" in text
        assert "weights from 'w'" in text


@each_task
def test_a_row_of_empty_cells_gets_an_output(task):
    train(task)
    for text in ("english,swedish\ncarl,karl\n,\nphil,\n", "carl,karl\n,\nphil,\n"):
        assert run("predict", "m", "-", "--json", stdin=text.encode()).json["n_examples"] == 3
    lines = "\n".join(map(json.dumps, [{"a": "carl", "b": "karl"}, {}, {"a": "phil", "b": None}]))
    assert run("predict", "m", "-", "--json", stdin=lines.encode()).json["n_examples"] == 3


@each_task
def test_a_table_of_predictions_can_be_joined_to_its_input(task):
    train(task)
    Path("new.csv").write_text("score,pair_id,english,swedish\n=1+1,007,carl,karl\n")
    assert run("predict", "m", "new.csv", "-o", "out.csv", "--keep", "score").status == 0
    (row,) = csv.DictReader(Path("out.csv").read_text().splitlines())
    assert (row["pair_id"], row["input_score"], float(row["score"]) > 0) == ("007", "'=1+1", True)
    assert "--keep: no column is called 'note'" in run("predict", "m", "new.csv", "--keep", "note").err
    assert "--keep names a column" in run("predict", "m", "-", "--keep", "id", stdin=b">a\nA\n>b\nA\n").err


@pytest.mark.parametrize("weight", ["-1", "", "nan", '"1,200"'])
def test_a_bad_weight_is_located(weight):
    Path("a.csv").write_text(f"a,b,w\nab,ab,1\nab,a-,{weight}\n")
    assert "a.csv, line 3: the weight" in run("train", "alignment", "a.csv", "--weight", "w", "-o", "m").err


@each_task
def test_titles_and_totals_are_no_records(task):
    train(task)
    text = "Names,,Values\nenglish,swedish,w\ncarl,karl,2\ntotal,totalt,1\nleft,right,1\nTotal,,4\n"
    outcome = run("predict", "m", "-", "--json", stdin=text.encode())
    assert outcome.json["n_examples"] == 3
    assert "line 6: left out, as a row of totals" in outcome.err
    assert run("predict", "m", "-", "--json", stdin=b"carl,karl\nleft,right\n").json["n_examples"] == 2
