"""The hot kernels of scoring, tagging and solving, each against the rate that bounds it."""

import sys
from collections.abc import Callable
from functools import partial
from itertools import chain

import numpy as np

from structmargin.engine.dual.arrays import CELLS, INTEGERS
from structmargin.engine.dual.visit import visit
from structmargin.engine.scoring import sparse
from structmargin.engine.scoring.kernels import Kernel, Points, gram
from structmargin.tasks.sequence.search import chain as viterbi

from . import machine
from .machine import repeated
from .measure import Outcome, Work
from .rows import Contender, Limit

BATCH = 64  # sentences


def _noted(work: Work, outcome: Outcome, kernel: Callable) -> Outcome:
    outcome.note = work.cached(f"code-{kernel.__name__}", partial(machine.vector_instructions, kernel), ours=True)
    return outcome


def _chunking(work: Work):
    """The training problem of `conll2000`."""
    from benchmarks.datasets.sequence import chunking_template, conll2000
    from structmargin import SequenceSVM

    def pose():
        X, y = conll2000(work.data, "train")
        task = SequenceSVM(features=chunking_template(work.data))._new_model()
        return task.prepare(X[: 500 if work.quick else None], y[: 500 if work.quick else None])

    return work.cached("conll2000-problem", pose, ours=True)


def decoding(work: Work) -> Outcome:
    problem, random = _chunking(work), np.random.default_rng(0)
    starts, k = problem.starts[: BATCH + 1].copy(), problem.n_labels
    lattice = viterbi.Lattice.build(starts, random.normal(size=(starts[-1], k)), random.normal(size=k * k + 2 * k))
    return _noted(work, repeated(viterbi.Sweep(lattice).decode, 2 * k * k * int(starts[-1] - BATCH)), viterbi._decode)


def sparse_scores(work: Work) -> Outcome:
    problem = _chunking(work)
    space, tokens = problem.space, np.arange(problem.starts[-1])
    w, batches = np.ones(space.size), np.split(tokens, problem.starts[BATCH:-1:BATCH])
    moved = 8 * problem.n_labels * len(space.blocks[0].rows.indices)

    def score() -> None:
        for batch in batches:
            space.scores(w, 0, batch)

    return _noted(work, repeated(score, moved), sparse._multiply)


def visiting(work: Work) -> Outcome:
    """A sweep of the solver over the constraints of three passes."""
    from structmargin import SequenceSVM
    from structmargin.engine.settings import Settings
    from structmargin.engine.solvers.learner import Learner
    from structmargin.native.threads import Threads

    problem = _chunking(work)
    learner = Learner(problem, Settings.from_params(SequenceSVM().get_params()), np.ones(problem.n_examples), Threads())
    for _ in range(3):
        learner.online_pass()
    sets, rows = learner.dual.sets, problem.space.blocks[0].rows
    heads = sets.heads[: problem.n_examples, [INTEGERS, CELLS]]
    cells = sum(int((sets.arenas.integers[at : at + 3 * count : 3] >= 0).sum()) for at, count in heads)
    sweep = partial(learner.dual.visit, learner.random.permutation(problem.n_examples), accuracy=0.1)
    return _noted(work, repeated(sweep, cells * len(rows.indices) / len(rows)), visit)


def dense_scores(work: Work) -> Outcome:
    from structmargin.engine.scoring.space import Block, Space

    random = np.random.default_rng(0)
    space = Space([Block(random.random((47_000, 129)), 26)])
    w, batches = random.random(space.size), np.split(np.arange(47_000), 100)
    outcome = repeated(lambda: [space.scores(w, 0, batch) for batch in batches], 2 * 47_000 * 129 * 26)
    outcome.note = "BLAS"
    return outcome


def kernel_values(work: Work) -> Outcome:
    points = Points.of(np.random.default_rng(0).random((512, 128)))
    outcome = repeated(partial(gram, Kernel("rbf", gamma=0.05), points, points), 2 * 512 * 512 * 128)
    outcome.note = "BLAS, and NumPy's exponential"
    return outcome


def indexing(work: Work) -> Outcome:
    from structmargin.tasks.sequence.features.sequences import SequenceEncoder

    from .sequence import attributes

    X, _ = attributes(work, "test")
    encoder = SequenceEncoder({"features": None})
    encoder.fit_encode(X)
    outcome = repeated(partial(encoder.encode, X), sum(map(sys.getsizeof, chain.from_iterable(chain.from_iterable(X)))))
    outcome.note = "none; it hashes strings"
    return outcome


def _row(key: str, title: str, run: Callable, rate: Contender, unit: str, need: str) -> Limit:
    return Limit(f"kernel-{key}", title, Contender("structmargin", run, prepare=run), rate, unit, need)


ROWS = [
    _row("viterbi", "Viterbi, 22 labels", decoding, machine.VECTORS["float64"], "op", "2K² operations a token"),
    _row("sparse", "Scoring `conll2000`", sparse_scores, machine.CACHE, "B", "8K bytes of weights for each feature"),
    _row("visit", "Solving on stored constraints", visiting, machine.GATHERS, "reads", "a scattered weight a feature"),
    _row("dense", "Scoring 129 dense features", dense_scores, machine.PRODUCTS, "op", "2DK operations a row"),
    _row("rbf", "RBF values, 128 features", kernel_values, machine.PRODUCTS, "op", "2D operations a value"),
    _row("indexing", "Indexing attribute lists", indexing, machine.MEMORY, "B", "one read of each Python string"),
]
