"""Models and pickles of format 1 keep the features that they were trained on, and so their scores."""

import json
import pickle

import numpy as np
import pytest
from sklearn.base import clone

from structmargin import TableFeatures, load
from tests.cli.commands import run
from tests.stored.tables import ESTIMATORS, FOLDER, LABELS, command_scores, frame, scores

pytestmark = pytest.mark.filterwarnings("ignore::structmargin.errors.InputWarning")
EXPECTED = json.loads((FOLDER / "scores.json").read_text())


def unpickled(name):
    return pickle.loads((FOLDER / f"{name}.pickle").read_bytes())


@pytest.mark.parametrize("name", ESTIMATORS)
def test_models_and_pickles_from_python(name, tmp_path):
    for model in (load(FOLDER / f"{name}.ssvm"), unpickled(name)):
        model.save(tmp_path / "again")
        for each in (model, load(tmp_path / "again"), pickle.loads(pickle.dumps(model))):
            assert np.allclose(scores(name, each), EXPECTED[name], rtol=0, atol=1e-12)


def test_a_model_from_the_command_line(tmp_path):
    load(FOLDER / "command.ssvm").save(tmp_path / "again")
    for path in (FOLDER / "command.ssvm", tmp_path / "again"):
        for found, expected in zip(command_scores(path, tmp_path), EXPECTED["command"], strict=True):
            assert found == [{**each, "score": pytest.approx(each["score"], abs=1e-12)} for each in expected]
    columns = run("inspect", FOLDER / "command.ssvm", "--json").json["schema"]["columns"]
    assert (columns["id"], columns["day"], columns["label"]) == ("number", "category", "label")


def test_an_old_pickle_holds_todays_classes_and_trains_anew():
    model = unpickled("fitted-features")
    assert type(model.features) is type(model.features_) is TableFeatures
    assert clone(model).fit(frame(), LABELS).features_.schema_.named("identifier") == ["row_id"]
