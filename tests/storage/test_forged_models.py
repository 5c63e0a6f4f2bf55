"""A model that was altered and given a right checksum predicts or is refused clearly."""

import random

import pytest

from tests.cli.commands import run
from tests.fuzz.forgery import forge
from tests.fuzz.models import STORED, original, use


@pytest.mark.parametrize("name", STORED)
def test_any_part_of_a_model(name, tmp_path):
    draw, model, outcomes = random.Random(name), original(tmp_path, name), set()
    for _ in range(100):
        print(forge(model, tmp_path / "forged", draw.randrange))
        outcomes.add(use(tmp_path / "forged", name))
    assert outcomes == {True, False}


@pytest.mark.parametrize(
    ("task", "text", "options"),
    [
        ("multiclass", "x;y;z\n1,5;2;a\n3;4;b\n", "--label z --ignore y --delimiter ; --decimal , --encoding utf-8"),
        ("multiclass", "1 1:1\n2 2:1\n", "--format svmlight"),
        ("taxonomy", "x,label\n1,a/b\n2,a/c\n", "--header"),
        ("sequence", "a N X\nb V Y\n", "--columns 1"),
        ("alignment", "a,b\nAC-D,ACED\n", "--columns a,b --gap -"),
        ("grammar", "(S (N a) (V b))\n(S (V b))\n", "--format penn"),
    ],
)
def test_what_a_model_remembers_of_its_input(task, text, options, save, tmp_path):
    path, model, forged = save(text), tmp_path / "model", tmp_path / "forged"
    assert run("train", task, path, "-o", model, "--n-jobs", 1, *options.split()).status == 0
    draw, statuses = random.Random(options), set()
    for _ in range(40):
        print(forge(model, forged, draw.randrange, "reading"))
        statuses.add(run(draw.choice(["predict", "evaluate"]), forged, path, "--n-jobs", 1).status)
    assert statuses == {0, 1}
