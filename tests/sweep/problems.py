"""The numbered problems. A problem depends on its number alone."""

import numpy as np

from tests import qp
from tests.sweep.case import Case
from tests.sweep.row_tasks import graph, multiclass, sequence, structure, taxonomy
from tests.sweep.string_tasks import alignment, grammar, homology

IN_TURN = (multiclass, taxonomy, sequence, alignment, homology, grammar, structure)  # These share the first 700.
TASKS = {task.__name__: task for task in (*IN_TURN, graph)}
NUMBERS = range(800)
# Ten tiny problems and two large ones of each task, which cover every formulation and kernel. Graph 735
# needs the exact search in every pass.
QUICK = [*range(70), *range(112, 140, 2), *range(700, 710), 716, 735, 759]


def task_of(number):
    return IN_TURN[number % len(IN_TURN)].__name__ if number < 700 else "graph"


def problem(number):
    """Each task goes through the four formulations, and every fifth such round is large."""
    random, turn = np.random.default_rng(number), number // len(IN_TURN) if number < 700 else number - 700
    rescaling, penalty = qp.FORMULATIONS[turn % 4]
    large, separable, C = turn // 4 % 5 == 4, bool(random.random() < 0.5), 10.0 ** int(random.integers(-3, 5))
    solver = "cutting_plane" if random.random() < 0.2 and (C <= 100 or not large) else "dual_ascent"
    case = Case(random, turn, large, separable, {"C": C, "rescaling": rescaling, "penalty": penalty, "solver": solver})
    TASKS[task_of(number)](case)
    data = "separable" if separable else "noisy"
    case.notes[:0] = [task_of(number), f"n={len(case.y)}", data, f"{rescaling}/{penalty}", f"C={C:g}", solver]
    return case
