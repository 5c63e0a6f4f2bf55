"""What the command line of release 0.1.0 wrote gives the same output today."""

import json
import tarfile
from pathlib import Path

import pytest

from tests.stored.commands import ARCHIVE, MODELS, predictions, train


@pytest.fixture(autouse=True)
def stored_files(tmp_path, monkeypatch):
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("name", MODELS)
def test_a_model_predicts_what_it_did(name):
    assert predictions(name) == json.loads(Path("expected.json").read_text())[name]


@pytest.mark.parametrize("name", MODELS)
def test_the_same_command_resumes_its_checkpoint(name):
    steps = {"arrows-in-names": ["--separator", "/"], "words": ["--no-interleaved"]}  # as the changelog gives them
    assert train(name, "-o", "again.ssvm", *steps.get(name, []))["converged"]
