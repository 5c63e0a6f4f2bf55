"""The concave-convex procedure: complete the outputs, solve for those completions, and repeat.

With fixed completions the problem is convex, and its objective is an upper bound on the latent one. The two are equal
at the weights that chose the completions, so whatever lowers the one from there lowers the other.
"""

import math
import os
import sys
import time
from dataclasses import replace

import numpy as np

from structmargin.engine.scoring.scorers import Weights
from structmargin.engine.solvers.run import History
from structmargin.engine.solvers.solve import Solution
from structmargin.io.output import counted
from structmargin.storage import checks, container
from structmargin.storage.atomic import check_writable

from .trainer import Trainer

_LOOSEST = 0.1  # the gap at which a round ends while the objective still falls fast
_WEIGHT_ERROR = 0.2  # of the regulariser: the most that a loose round's duality gap may be
_WORTH_LOOSENING = 4  # times `tol`. A gap that is nearer to it saves less than the further round costs.


class Alternation:
    """Runs the rounds of one fit, and leaves the last round's solution with the trainer.

    The rounds have settled when one that was solved to `tol` changes no completion; or if it changes a share of
    at most `tol` of them, and lowers the objective by no more. A level objective alone may be a plateau.
    """

    def __init__(self, trainer: Trainer, n_latent: int, max_rounds: int, warm_up_passes: int) -> None:
        self.objectives: list[float] = []  # one for each round; NaN where it is not proven
        self.settled = False
        self._trainer, self._settings, self._max_rounds = trainer, trainer.settings, max_rounds
        self._n_latent, self._warm_up_passes = n_latent, warm_up_passes
        self._round = 0 if warm_up_passes else 1  # the one that is being solved
        self._history: History = []  # of all rounds
        self._n_iter = 0
        self._objective = math.inf  # of the weights that gave the completions in force, proven or not
        self._gain = 1.0  # the share by which the last round lowered that
        self._start = time.perf_counter()
        self._path = None if self._settings.checkpoint is None else f"{os.fspath(self._settings.checkpoint)}.rounds"

    def run(self) -> Weights:
        """Ctrl-C gives the weights so far, as it does in a single solve."""
        if self._path:
            check_writable(self._path)
        tol = self._solve()
        try:
            if not self._interrupted and self._resume():
                tol = self._solve()
            while not self._interrupted and self._complete(tol):
                self._save()
                tol = self._solve()
        except KeyboardInterrupt:
            self._solution.results.update(interrupted=True, converged=False)
        self.objectives += [math.nan] * (max(self._round, 1) - len(self.objectives))
        self._solution.results.update(history=self._history, n_iter=self._n_iter)
        if not self._settings.warm_start:
            self._solution.warm_state = None
        return self._solution.weights

    @property
    def _solution(self) -> Solution:
        return self._trainer.solution

    @property
    def _interrupted(self) -> bool:
        return bool(self._solution.results["interrupted"])

    @property
    def _time_left(self) -> float | None:
        limit = self._settings.max_time
        return None if limit is None else max(limit - (time.perf_counter() - self._start), 0.0)

    def _solve(self) -> float:
        """Solve one round, no more exactly than the last round's gain deserves. Returns the gap that was asked for."""
        tol = self._settings.tol
        self._say(f"Round {self._round}" if self._round else "Finding the first completions")
        if not self._round:
            return self._train(max(tol, _LOOSEST))
        if self._round >= self._max_rounds or self._settings.epsilon is not None:
            return self._train(tol)
        loose = self._train(self._loosened(min(self._gain / 2, _LOOSEST)))
        solution = self._solution
        primal, gap = solution.results["primal"], solution.results["gap"]
        if loose > tol and primal > (1 + tol) * self._objective:
            return self._train(tol)
        # ½‖w − w*‖² is at most the duality gap. So the completions mean little unless that is small beside ½‖w‖².
        enough = _WEIGHT_ERROR * solution.space.regulariser(solution.flat) / primal if primal > 0 else math.inf
        return self._train(self._loosened(enough)) if gap > max(enough, tol) and loose > tol else loose

    def _loosened(self, gap: float) -> float:
        return gap if gap >= _WORTH_LOOSENING * self._settings.tol else self._settings.tol

    def _train(self, tol: float) -> float:
        settings = replace(self._settings, tol=tol, max_time=self._time_left, warm_start=True)
        if not self._round:
            settings = replace(settings, epsilon=None, max_iter=min(settings.max_iter, self._warm_up_passes))
        self._trainer.train(settings)
        results = self._solution.results
        passes, seconds = (self._history[-1][name] if self._history else 0 for name in ("pass", "seconds"))
        self._n_iter += results["n_iter"]
        self._history += [
            entry | {"pass": passes + entry["pass"], "seconds": seconds + entry["seconds"], "round": self._round}
            for entry in results["history"]
        ]
        return tol

    def _complete(self, tol: float) -> bool:
        """End a round that was solved to the gap `tol`. Returns whether another should follow."""
        solution = self._solution
        n_changed, penalty, exact, _ = self._trainer.complete(solution.flat)
        before = self._objective if self._objective < math.inf else solution.results["primal"]
        self._objective = solution.space.regulariser(solution.flat) + penalty
        if self._round:
            self.objectives.append(self._objective if exact else math.nan)
            self._gain = 1 - self._objective / before if 0 < before < math.inf else float(before != 0)
            self._gain *= bool(n_changed)
            is_tight = tol <= self._settings.tol
            self.settled = is_tight and max(self._gain, n_changed / self._n_latent) <= self._settings.tol
            changed = counted(n_changed, "completion")
            self._say(f"Round {self._round} ends with the objective {self._objective:.6g}; {changed} changed")
            if self.settled or self._round >= self._max_rounds:
                return False
            if self._time_left == 0:
                solution.results["converged"] &= solution.results["gap"] <= self._settings.tol
                limit = f"max_time={self._settings.max_time}"
                solution.warnings = [f"Training stopped at {limit} in round {self._round}. Raise max_time."]
                return False
        self._round += 1
        return True

    def _say(self, line: str) -> None:
        if self._settings.verbose:
            print(line, file=sys.stderr, flush=True)

    # Each solve has a checkpoint of its own. A further file holds the weights that gave the present completions.

    def _save(self) -> None:
        if self._path:
            w = self._solution.flat
            used = np.flatnonzero(w)
            counts = {"round": self._round, "stage": self._trainer.stage, "n_iter": self._n_iter}
            state = {"used": used, "values": w[used], "objectives": np.array(self.objectives), "gain": self._gain}
            container.write(self._path, "checkpoint", {**counts, **state, "history": self._history}, compress=False)

    def _resume(self) -> bool:
        """After the first solve, go on to the round that an earlier run had reached, if there is one.

        The first solve's own checkpoint has vouched for the data and the settings. The file is of the same run if its
        history starts with the same pass, clock included.
        """
        if not (self._path and os.path.exists(self._path)):
            return False
        w = np.zeros_like(self._solution.flat)
        with container.reading(self._path, "checkpoint") as state:
            checks.history(history := state["history"])
            counts = state["round"], state["stage"], state["n_iter"]
            checks.require(all(type(count) is int and count > 0 for count in counts), "its rounds are not counted")
            if history[:1] != self._history[:1] or state["round"] > self._max_rounds:
                return False
            used = checks.integers(state["used"], (None,), "the weights' places", len(w), dtype=np.int64)
            w[used] = checks.floats(state["values"], used.shape, "the weights")
            objectives, self._gain = [float(value) for value in state["objectives"]], float(state["gain"])
            checks.require(len(objectives) == state["round"] - 1, "its rounds are not counted")
        self._objective = self._solution.space.regulariser(w) + self._trainer.complete(w).penalty
        self._round, self._trainer.stage, self._n_iter = counts
        self.objectives, self._history = objectives, history
        return True
