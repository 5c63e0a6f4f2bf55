"""The steps that `dual_ascent` and the certificate are made of. One process or a cluster carries them out."""

from typing import NamedTuple, Protocol

import numpy as np

from structmargin.engine.dual.iterate import Iterate
from structmargin.engine.objective import Objective
from structmargin.engine.problem import Guess

from .line_search import Margins


class Status(NamedTuple):
    dual: float  # the highest value so far
    current_dual: float
    n_constraints: int
    unbounded: bool  # The dual of a hard margin has grown past all bounds, so the examples are not separable.


class SearchResult(NamedTuple):
    """What a search of every example found."""

    penalty: float  # what the slacks of the outputs found add to the primal
    proven_penalty: float  # the same with the search's bounds as the slacks, where it gave any
    feasible_scale: float  # the highest b / <w, a> of the outputs found; infinite if one scores as high as the truth


class Comparison(NamedTuple):
    """The outputs that a search found, beside the stored constraints."""

    penalty: float  # of the most violated outputs, found or stored
    stored_penalty: float  # of the stored constraints alone
    stored_slack: float  # the highest working-set slack
    excess: float  # the most that an output is violated beyond its example's working-set slack
    proven_penalty: float  # These two are `penalty` and `excess` by the search's bounds, where it gave any.
    proven_excess: float
    suspect: int | None  # an example with a stored output that is more violated than the search said any could be


class Steps(Protocol):
    objective: Objective
    iterate: Iterate
    exact: bool  # whether a full search proves the primal
    has_shortcut: bool  # whether there is a cheaper search than the full one, which may miss the maximum
    has_few_slacks: bool  # as in `Problem`
    guess: Guess | None  # the averaged weights at the start, if an earlier model gave them

    @property
    def search_cost(self) -> float:
        """Roughly the nanoseconds that a search of all examples takes."""

    @property
    def exact_solve_cost(self) -> float:
        """Roughly the nanoseconds that `add_and_solve` takes; infinite where it would need too much memory."""

    def status(self) -> Status:
        """Where the dual stands."""

    def online_pass(self) -> float:
        """Search and update a few examples at a time. Returns the sum of the gaps met on the way."""

    def search(self, scale: float, full: bool, pipelined: bool = False) -> SearchResult:
        """Search every example at `scale * iterate.averaged`. The next four steps use the last search at scale 1.

        If `pipelined`, one thread starts on `add_and_sweep` while the others search. That leaves the average as it is.
        """

    def compare(self, noise: float) -> Comparison:
        """Check the search against the stored constraints. Violations may differ by `noise` through rounding."""

    def add_and_sweep(self) -> None:
        """Store the outputs that the search found, and take coordinate steps on the working sets."""

    def add_and_solve(self) -> None:
        """Store those outputs, solve the working sets' QP exactly, and make its solution the averaged weights."""

    def slacks(self) -> np.ndarray:
        """Each example's slack, or the search's bound on it."""

    def solve_qp(self, tolerance: float) -> None:
        """Solve the working sets' QP to a relative gap, and make its solution the averaged weights."""

    def stored_margins(self) -> Margins:
        """The stored constraints at the averaged weights."""

    def set_averaged(self, weights: np.ndarray) -> None:
        """Replace the averaged weights."""
