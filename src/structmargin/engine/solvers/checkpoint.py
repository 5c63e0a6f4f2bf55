"""The solver's state between runs: in memory for a warm start, and in a file for a run that may be killed."""

import os
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from structmargin.errors import InputError
from structmargin.storage import checks, container
from structmargin.storage.atomic import check_writable
from structmargin.storage.migrations import State

from ..problem import fingerprint
from ..scoring.rows import SparseRows
from ..settings import Settings
from .learner import Learner
from .old_checkpoints import carried_over
from .run import History, Run


@dataclass(frozen=True)
class WarmState:
    """Working sets, with what decides whether they are still true of another problem."""

    sets: dict[str, np.ndarray]
    fingerprints: np.ndarray
    powers: tuple[float, float]
    shape: tuple[int, ...]
    C: float
    point: np.ndarray  # The averaged weights, or empty with a kernel. Pickles store the fields by these names.

    @classmethod
    def of(cls, learner: Learner) -> "WarmState":
        sets, objective = learner.stored_sets(), learner.objective
        point = learner.iterate.averaged.copy() if learner.space.kernel_block is None else np.zeros(0)
        return cls(sets, learner.problem.fingerprints(), objective.powers, _shape(learner), objective.C, point)

    def start(self, learner: Learner) -> None:
        """Keep the constraints of the examples that are still the same, and in the same place."""
        if self.powers != learner.objective.powers or self.shape != _shape(learner):
            return
        sets = learner.arranged_for(self.sets) if "cuts" in self.sets else self.sets
        now = learner.problem.fingerprints()
        keep, common = np.zeros(len(now), bool), min(len(now), len(self.fingerprints))
        keep[:common] = now[:common] == self.fingerprints[:common]
        ratio = learner.objective.C / self.C
        at_bounds = learner.objective.penalty == "linear" and 0 < ratio < np.inf  # Most masses are at their bound.
        learner.dual.load(sets, keep, ratio if at_bounds else 1.0)
        learner.rebuild_weights()
        learner.update_average()
        if keep.any() and len(self.point) == learner.space.size:  # These are the best weights known.
            learner.set_averaged(learner.space.clip(self.point.copy()))


def _shape(learner: Learner) -> tuple[int, ...]:
    return learner.space.n_plain, *(block.n_parts for block in learner.space.blocks)


_DATA = "data, features or loss"


class Checkpoint:
    """Writes the working sets and their β now and then. The weights are rebuilt from those, so they always agree."""

    def __init__(self, learner: Learner, settings: Settings, stage: int = 0, shard: int | None = None) -> None:
        assert settings.checkpoint is not None
        self.learner, self._stage = learner, stage
        self.path = os.fspath(settings.checkpoint) + (f".{stage}" if stage else "")
        self.path += "" if shard is None else f".shard{shard}"
        check_writable(self.path)
        objective = settings.objective
        self.identity = {
            "C": float(objective.C),
            "rescaling": objective.rescaling,
            "penalty": objective.penalty,
            "solver": settings.solver,
            _DATA: _data_digest(learner),
        }

    def resume(self) -> History | None:
        """Restore the working sets, if the file exists, and give the passes so far."""
        if not os.path.exists(self.path):
            return None
        with container.reading(self.path, "checkpoint") as state:
            if state.get("has_older_features") and state["identity"][_DATA] != self.identity[_DATA]:
                self._carry_over(state)
            changed = [name for name, value in self.identity.items() if state["identity"][name] != value]
            if not changed:
                n, sets = self.learner.dual.n_examples, self.learner.arranged_for(state["sets"])
                checks.require(len(sets["sizes"]) == n, "it has another number of examples")
                self.learner.dual.load(sets)
                self.learner.rebuild_weights()
                checks.history(state["history"])
        if changed and self._stage:  # The first stage has vouched for the run. This file is of other completions.
            return None
        if changed:
            raise InputError(
                f"{self.path}: this checkpoint is from a run with other {' and '.join(changed)}. "
                "Repeat that run to resume it, or delete the checkpoint to start afresh."
            )
        self.learner.update_average()
        return state["history"]

    def save(self, history: History) -> None:
        state = {"identity": self.identity, "sets": self.learner.stored_sets(), "history": history}
        container.write(self.path, "checkpoint", state, compress=False)

    def _carry_over(self, state: State) -> None:
        """Make the state fit today's features, if its constraints are true. Its history is of the former ones."""
        if sets := carried_over(state["sets"], self.learner.given, self.learner.objective):
            state.update(sets=sets, history=[], identity=state["identity"] | {_DATA: self.identity[_DATA]})


class Saver:
    """Decides when checkpoints are written, if any are asked for."""

    def __init__(self, settings: Settings, write: Callable[[History], object] | None) -> None:
        self._settings, self._write, self._saved_at = settings, write, 0.0

    def after_pass(self, run: Run) -> None:
        if run.seconds - self._saved_at >= self._settings.checkpoint_interval:
            self.save(run)

    def save(self, run: Run) -> None:
        if self._write:
            self._write(run.history)
            self._saved_at = run.seconds


def _data_digest(learner: Learner) -> str:
    space = learner.space
    parts: list[object] = [
        learner.given.fingerprints(),
        learner.given_weights,
        space.prior,
        space.floor,
        _shape(learner),
    ]
    for block in space.blocks:
        rows, kernel = block.rows, block.kernel
        parts += [rows.indptr, rows.indices, rows.values] if isinstance(rows, SparseRows) else [rows]
        if kernel:
            kind = kernel.kind if isinstance(kernel.kind, str) else getattr(kernel.kind, "__qualname__", "callable")
            parts.append((kind, kernel.degree, kernel.gamma, kernel.coef0, kernel.constant))
    return f"{fingerprint(*parts):016x}"
