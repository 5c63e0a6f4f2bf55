"""The quick part of the sweep, and checks on the sweep itself. `python -m tests.sweep` runs all of it."""

from itertools import product

import numpy as np
import pytest

from tests import qp
from tests.sweep.checking import certificate_faults, check, reference_of
from tests.sweep.problems import QUICK, TASKS, problem, task_of
from tests.sweep.reference import Reference
from tests.tasks.custom import own_structures


@pytest.mark.parametrize("number", QUICK, ids=lambda number: f"{number}-{task_of(number)}")
def test_the_fit_converges_and_brackets_the_optimum(number):
    case = problem(number)
    assert check(case).faults == [], " ".join(case.notes)


def test_the_quick_part_has_every_task_in_every_formulation():
    params = {number: problem(number).params for number in QUICK}
    found = {(task_of(number), (each["rescaling"], each["penalty"])) for number, each in params.items()}
    assert found == set(product(TASKS, qp.FORMULATIONS))


@pytest.mark.parametrize("form", qp.FORMULATIONS, ids="-".join)
def test_the_proven_bounds_agree_with_the_plain_qp(form):
    outputs = own_structures.all_outputs(*own_structures.problem(3))
    more = {"sample_weight": [1, 2, 0.5, 0, 1, 1, 3], "prior": np.linspace(-1, 0.6, 8), "nonnegative": [0, 1, 4, 6]}
    bounds = Reference(outputs, 0.7, *form, **more).bounds()
    assert [bounds.lower, bounds.upper] == pytest.approx([qp.optimum(outputs, 0.7, *form, **more)] * 2, rel=2e-7)


def test_the_proven_bounds_find_a_tiny_optimum():
    bounds = Reference([[(1, [1e4, 0])], [(1, [0, 1e4])]], 1e4, "margin", "linear").bounds()
    assert [bounds.lower / 1e-8, bounds.upper / 1e-8] == pytest.approx([1, 1], rel=2e-7)


@pytest.mark.parametrize(("dual", "primal", "n_faults"), [(0.999, 1.001, 0), (1.0001, 1.001, 1), (0.999, 0.9999, 1)])
def test_a_slightly_false_bound_is_caught(dual, primal, n_faults):
    case = problem(0)
    optimum, case.weights = reference_of(case).bounds().upper, None
    claims = {"dual_": dual * optimum, "primal_": primal * optimum}
    case.model = type("Claims", (), case.params | claims)
    assert len(list(certificate_faults(case))) == n_faults
