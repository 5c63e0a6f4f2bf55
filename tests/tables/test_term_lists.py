"""JSON's and Parquet's lists of whole numbers whose length varies."""

import json
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from structmargin import load
from tests.cli.commands import run

pytestmark = pytest.mark.usefixtures("in_empty_folder")

WORDS = [[3], [1, 70], [8, 3, 5], [70, -2]]


def write(name, rows):
    if name.endswith(".parquet"):
        pq.write_table(pa.Table.from_pylist(rows), name)
    else:
        Path(name).write_text("".join(json.dumps(row) + "\n" for row in rows))
    return name


def train(task, *arguments):
    return run("train", task, *arguments, "-C", "10", "-q", "-o", "model", "--force")


@pytest.mark.parametrize("name", ["rows.jsonl", "rows.parquet"])
@pytest.mark.parametrize(
    ("task", "labels"), [("multiclass", [0, 1]), ("multilabel", [[4], [5, 6]]), ("taxonomy", ["a/b", "c"])]
)
def test_they_are_terms_whatever_the_other_rows_hold(name, task, labels):
    rows = [{"paper": {"words": WORDS[k % 4]}, "label": labels[k % 2]} for k in range(8)]
    assert train(task, write(name, rows)).status == 0
    assert set(load("model").features_.get_feature_names_out()) == {f"paper.words:n{k}" for k in (1, 3, 5, 70, 8, "_2")}
    for words, label in (([5, 3], labels[0]), ([70], labels[1])):
        alone = write(name, [{"paper": {"words": words}}])
        assert run("predict", "model", alone, "--json").json["predictions"] == [label]


def test_a_vector_with_one_short_row_stops_training_at_its_line():
    rows = [{"v": [k % 2, k % 5, 7][: 3 - (k == 250)], "label": k % 2} for k in range(260)]
    assert "line 251: 'v' has a list of another length" in train("multiclass", write("rows.jsonl", rows)).err
    assert train("multiclass", "rows.jsonl", "--text", "v").status == 0
    assert "v:n7" in load("model").features_.get_feature_names_out()
    rows[250]["v"].append(None)
    assert train("multiclass", write("rows.jsonl", rows)).status == 0
    assert load("model").features_.feature_names_in_.tolist() == ["v.0", "v.1", "v.2"]
