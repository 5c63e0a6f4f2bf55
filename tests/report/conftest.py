from functools import cache

import pytest

from tests.cli.commands import run
from tests.report.pages import WRITERS


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """A function from a task and options to the paths of a model and of test data."""

    @cache
    def train(task, *options):
        folder = tmp_path_factory.mktemp(task)
        data, test = WRITERS[task](folder / "train", 0), WRITERS[task](folder / "test", 1)
        outcome = run("train", task, data, "-o", folder / "model.ssvm", "--n-jobs", 1, "--max-iter", 40, *options)
        assert outcome.status == 0, outcome.err
        return folder / "model.ssvm", test

    return train
