"""Runs a problem's search over many examples, on threads or in processes."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from structmargin.native.threads import Threads

from ..objective import Objective
from ..problem import Candidates, Problem

T = TypeVar("T")


def cut(items: np.ndarray, size: int) -> list[np.ndarray]:
    return [items[start : start + size] for start in range(0, len(items), size)]


class Oracle:
    """The work is cut by the problem's sizes alone, so the results do not depend on the number of threads."""

    def __init__(self, problem: Problem, objective: Objective, threads: Threads) -> None:
        self.problem, self.objective, self.threads = problem, objective, threads
        # A small data set still gets 16 updates of the weights in a pass.
        self.batch_size = min(problem.batch_size, max(16, problem.n_examples // 16))
        self._processes = None
        if threads.count > 1 and problem.portable_search(np.zeros(0, np.int64)) is not None:
            import joblib

            self._processes = joblib.Parallel(threads.count, batch_size=1, pre_dispatch="all", max_nbytes=None)

    def search(self, examples: np.ndarray, w: np.ndarray, exact: bool) -> Candidates:
        if self._processes is None and len(examples) <= self.problem.grain:
            return self.problem.search(examples, w, self.objective, exact)
        pieces: list[Candidates] = []
        self.stream(examples, w, exact, lambda _, found: found, pieces.extend)
        return Candidates.join(pieces)

    def stream(
        self,
        examples: np.ndarray,
        w: np.ndarray,
        exact: bool,
        then: Callable[[np.ndarray, Candidates], T],
        consume: Callable[[list[T]], None],
    ) -> None:
        """Search the examples piece by piece, and give each piece and its candidates to `then` while they are in cache.

        Its results go to `consume` as in `Threads.pipe`. That must not change `w`.
        """
        problem, objective = self.problem, self.objective
        if self._processes is None:
            pieces = _tapering(examples, problem.grain)
            work = lambda piece: then(piece, problem.search(piece, w, objective, exact))  # noqa: E731
            self.threads.pipe(work, pieces, consume, 1 + len(pieces) // 12)
            return
        pieces = cut(examples, min(problem.batch_size, max(1, -(-len(examples) // self.threads.count))))
        calls: list[object] = [(problem.portable_search(piece), (w, objective), {}) for piece in pieces]
        consume(list(map(then, pieces, self._processes(calls))))


def _tapering(examples: np.ndarray, grain: int) -> list[np.ndarray]:
    """Cut large pieces first, since each call has a fixed cost, and then small ones, so that threads end together."""
    pieces = []
    while len(examples):
        size = min(max(len(examples) // 6, grain), 4 * grain)
        pieces.append(examples[:size])
        examples = examples[size:]
    return pieces
