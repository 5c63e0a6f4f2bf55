"""`tune`, and the splits and the search behind it."""

import math
from collections import Counter

import numpy as np
import pytest

from structmargin import InputError, load
from structmargin.base.tuning import grid_around, search, split
from tests.cli.command_files import fruit, noisy, refusal, write
from tests.cli.commands import run

pytestmark = pytest.mark.usefixtures("in_empty_folder")


def tune(*arguments, task="multiclass"):
    return run("tune", task, *arguments, "-o", "m", "--json")


def test_the_saved_model_is_the_one_that_train_gives_with_the_chosen_c():
    result = tune(noisy(), "--grid", "1,0.0001,0.01", "--cv", 3).json
    assert [(step["C"], len(step["scores"])) for step in result["path"]] == [(0.0001, 3), (0.01, 3), (1, 3)]
    assert (result["score"], result["C"]) in [(step["score"], step["C"]) for step in result["path"]]
    assert result["score"] == max(step["score"] for step in result["path"]) and result["n_examples"] == 120
    run("train", "multiclass", "noisy.svm", "-C", result["C"], "-o", "same")
    assert np.array_equal(load("m").coef_, load("same").coef_) and not load("m").warm_start


def test_scores_on_a_warm_path_are_those_of_separate_fits():
    options = [noisy(), "--tol", 1e-6, "--penalty", "quadratic"]
    for step in tune(*options, "--dev", noisy("dev.svm", seed=1), "--grid", "0.001,0.1", "--metric", "f1").json["path"]:
        run("train", "multiclass", *options, "-C", step["C"], "-o", "alone")
        assert step["score"] == pytest.approx(run("evaluate", "alone", "dev.svm", "--json").json["f1"])


def test_a_loss_is_minimised():
    rows = "".join(f"{x},{'a/a' if x < 2 else 'a/b' if x < 4 else 'c'}\n" for x in list(range(12)) * 3)
    result = tune(write("a.csv", "x,label\n" + rows), "--grid", "0.001,100", task="taxonomy").json
    assert (result["metric"], result["C"], result["score"]) == ("tree_loss", 100, 0)
    assert result["path"][0]["score"] > 0


def test_sequences_are_tuned_too():
    name = write("a.conll", "Ann B-PER\nleft O\n\nto O\nOslo B-LOC\n\n" * 5)
    result = tune(name, "--metric", "f1", "--grid", "1,10", "--held-out", 0.4, task="sequence")
    assert result.json["score"] == 1 and "on 4 held-out examples" in result.err
    plain = write("b.conll", "Ann N\nleft V\n\n" * 5)
    assert "no f1 score" in refusal(tune(plain, "--metric", "f1", task="sequence"))


def test_a_class_with_one_example_may_have_a_cost():
    write("a.csv", "x,label\n" + "0,a\n1,b\n" * 4 + "5,rare\n")
    assert tune("a.csv", "--cv", 2, "--grid", 1, "--costs", write("costs.csv", "rare,a,5\n")).json["n_examples"] == 9


def test_bad_requests():
    assert "only one of" in refusal(tune(fruit(), "--cv", 2, "--held-out", 0.5), 2)
    assert "'--grid'" in refusal(tune("fruit.csv", "--grid", "1,,2"), 2)
    assert "'--metric'" in refusal(tune("fruit.csv", "--metric", "q"), 2)
    assert "at least 31 examples, and there are 30" in refusal(tune("fruit.csv", "--cv", 31))
    assert "absent" in refusal(tune("fruit.csv", "--dev", "absent"))


@pytest.mark.parametrize(
    ("peak", "extend", "C", "n_steps", "direction"),
    [
        (1, True, 1, 7, 0),
        (1e-3, True, 1e-3, 11, 0),
        (100, True, 100, 9, 0),
        (1e-9, True, 3e-5, 13, -1),
        (100, False, 30, 7, 1),
    ],
)
def test_the_grid_grows_while_an_end_is_best(peak, extend, C, n_steps, direction):
    def judge(grid):
        assert list(grid) == sorted(grid)
        return [[abs(math.log(C / peak)) + fold for C in grid] for fold in range(2)]

    choice = search(grid_around(1), judge, False, extend)
    assert (choice.C, len(choice.path), choice.direction) == (C, n_steps, direction)


def test_a_tie_goes_to_the_smallest_c_and_ends_the_search():
    choice = search([1, 2, 3], lambda grid: [[0.1 + 0.2, 0.3, 0.3][::-1]], True, True)
    assert (choice.C, choice.direction, len(choice.path)) == (1, 0, 3)


def test_folds_are_disjoint_even_and_seeded():
    classes = np.array(["a"] * 20 + ["b"] * 10 + ["alone"])
    folds = split(31, 5, 0.2, 0, strata=classes)
    assert sorted(np.concatenate([held for _, held in folds])) == list(range(30))
    for kept, held in [*folds, *split(31, None, 0.2, 0, strata=classes)]:
        assert sorted([*kept, *held]) == list(range(31)) and Counter(classes[held]) == {"a": 4, "b": 2}
    again, other = (split(31, 5, 0.2, seed, strata=classes)[0][1].tolist() for seed in (0, 1))
    assert again == folds[0][1].tolist() != other


def test_groups_stay_together():
    groups = np.arange(40) % 7
    for kept, held in split(40, 3, 0.2, 0, groups):
        assert len(held) and not set(groups[kept]) & set(groups[held])
    with pytest.raises(InputError, match="at least 2 groups"):
        split(3, None, 0.2, 0, ["a"] * 3)


@pytest.mark.parametrize("share", [0.01, 0.99])
def test_neither_part_is_empty(share):
    assert [len(part) for part in split(2, None, share, 0, strata="ab")[0]] == [1, 1]
