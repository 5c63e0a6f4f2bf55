"""A file from any release opens, whole, and predicts what it did."""

import json
import shutil

import pytest

from structmargin import load
from structmargin.storage import container
from structmargin.storage.container import FORMAT
from tests.stored.shared import FOLDER, STORED_MODELS, checkpointed, summary, task_module

every_format = pytest.mark.parametrize(
    "folder", [FOLDER / f"format-{n + 1}" for n in range(FORMAT)], ids=lambda p: p.name
)


@pytest.mark.parametrize(("name", "version"), STORED_MODELS)
def test_a_stored_model(name, version, tmp_path):
    folder = FOLDER / f"format-{version}"
    objects = getattr(task_module(name), "OBJECTS", {})
    expected = json.loads((folder / f"{name}.json").read_text())
    model = load(folder / f"{name}.ssvm", **objects)
    assert summary(name, model) == expected
    model.save(tmp_path / "again")
    assert summary(name, load(tmp_path / "again", **objects)) == expected


@every_format
def test_a_stored_checkpoint(folder, tmp_path):
    resumed = checkpointed(shutil.copy(folder / "run.checkpoint", tmp_path), tol=1e-6)
    fresh = checkpointed(None, tol=1e-6)
    assert resumed.primal_ == pytest.approx(fresh.primal_, rel=2e-6)
    with container.reading(folder / "run.checkpoint", "checkpoint") as state:
        history = state["history"]
    assert resumed.history_[: len(history)] == history
    assert resumed.history_[len(history)]["dual"] == pytest.approx(history[-1]["dual"])
