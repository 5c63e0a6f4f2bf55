"""`evaluate --cv`."""

import numpy as np
import pandas as pd
import pytest

from structmargin import MulticlassSVM
from structmargin.base.tuning import split
from tests.cli.command_files import refusal, write
from tests.cli.commands import run

pytestmark = pytest.mark.usefixtures("in_empty_folder")
RNG = np.random.default_rng(0)
CODES = np.arange(60) % 3
FRAME = pd.DataFrame(RNG.normal(size=(60, 3)) + np.eye(3)[CODES], columns=list("pqr"))


def test_the_scores_are_those_of_models_trained_on_the_other_folds():
    weights = 1 + 9 * (CODES == 1)
    write("rows.csv", FRAME.assign(w=weights, label=CODES).to_csv(index=False))
    run("train", "multiclass", "rows.csv", "-C", 0.1, "--weight", "w", "-o", "m")
    found, right = run("evaluate", "m", "rows.csv", "--cv", 4, "--json").json, []
    for kept, held in split(60, 4, 0, 0, strata=CODES):
        model = MulticlassSVM(C=0.1).fit(FRAME.iloc[kept], CODES[kept], weights[kept])
        right.append(model.score(FRAME.iloc[held], CODES[held]))
    assert [fold["accuracy"] for fold in found["folds"]] == pytest.approx(right)
    assert found["accuracy"] == pytest.approx(np.mean(right))
    assert found.keys() == {*run("evaluate", "m", "rows.csv", "--json").json, "folds"}
    assert "at least 61 examples" in refusal(run("evaluate", "m", "rows.csv", "--cv", 61))


def test_a_model_from_python_is_judged_on_its_own_columns_and_on_other_classes():
    MulticlassSVM().fit(FRAME[CODES < 2], CODES[CODES < 2]).save("m")
    write("rows.csv", FRAME.assign(label=CODES).to_csv(index=False))
    result = run("evaluate", "m", "rows.csv", "--cv", 3, "--json")
    assert result.json["labels"]["2"]["recall"] > 0.3 and "lacks" not in result.err


@pytest.mark.parametrize("n_lone", [1, 2])
def test_a_class_of_one_example_is_held_out_too(n_lone):
    lines = ["wool hat,men,hats,", "silk dress,women,dresses,"] * 4 + ["rain boots,men,shoes,boots", "tie,men,ties,"]
    write("rows.csv", "\n".join(["text,a,b,c", *lines[: 8 + n_lone]]))
    run("train", "taxonomy", "rows.csv", "--label", "a,b,c", "-o", "m")
    found = run("evaluate", "m", "rows.csv", "--cv", 2, "--json").json
    assert sum(fold["n_examples"] for fold in found["folds"]) == 8 + n_lone
    assert found["accuracy"] == pytest.approx(8 / (8 + n_lone))


@pytest.mark.parametrize(
    ("task", "name", "content", "metric"),
    [
        ("sequence", "a.conll", "Ann B-PER\nran O\n\nto O\nRome B-LOC\n\n" * 4, "accuracy"),
        ("grammar", "a.mrg", "(S (NP (N dogs)) (VP (V bark)))\n(S (VP (V see) (NP (N cats))))\n" * 4, "f1"),
    ],
)
def test_other_tasks(task, name, content, metric):
    run("train", task, write(name, content), "-C", 10, "-o", "m")
    found = run("evaluate", "m", name, "--cv", 4, "--json").json
    assert (found["n_examples"], found[metric], len(found["folds"])) == (8, 1, 4)
