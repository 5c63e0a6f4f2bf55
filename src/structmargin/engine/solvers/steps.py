"""What `dual_ascent` and the certificate need, from one process or from a cluster."""

from typing import NamedTuple, Protocol

import numpy as np

from ..objective import Objective
from .iterate import Iterate
from .line_search import Margins


class Status(NamedTuple):
    dual: float  # the best so far
    current: float
    n_constraints: int
    stuck: bool  # a hard margin has proved out of reach


class Measurement(NamedTuple):
    """What a search of every example found."""

    penalty: float  # what the slacks add to the primal
    stretch: float  # the highest b / <w, a>; inf where a wrong output scores as high as the truth


class Comparison(NamedTuple):
    """A search beside the stored constraints."""

    penalty: float  # of the most violated outputs, found or stored
    stored_penalty: float
    stored_slack: float  # the highest
    excess: float  # the most that an output is violated beyond its example's working-set slack
    suspect: int | None  # an example with a stored output that is more violated than any that the search found


class Steps(Protocol):
    objective: Objective
    iterate: Iterate
    exact: bool  # whether a full search proves the primal
    has_shortcut: bool  # whether a search that is not full is cheaper, and may miss the maximum

    @property
    def search_cost(self) -> float:
        """Roughly the nanoseconds that a search of all examples takes."""

    @property
    def exact_solve_cost(self) -> float:
        """Roughly the nanoseconds that `absorb_exactly` takes; infinite where it would need too much memory."""

    def status(self) -> Status:
        """Where the dual stands."""

    def explore(self) -> float:
        """Search and update example by example. Returns the sum of the gaps met on the way."""

    def measure(self, scale: float, full: bool, eager: bool = False) -> Measurement:
        """Search every example at `scale * iterate.point`. The next three steps use the last search at scale 1.

        With `eager`, `absorb` may begin on one thread while the others search. That leaves `point` as it is.
        """

    def compare(self, noise: float) -> Comparison:
        """Check the search against the stored constraints. Violations may differ by `noise` through rounding."""

    def absorb(self) -> None:
        """Update every example with the outputs that the search found."""

    def absorb_exactly(self) -> None:
        """Store those outputs, solve the working sets' QP exactly, and move `iterate.point` to its solution."""

    def stored_margins(self) -> Margins:
        """The stored constraints at `iterate.point`."""

    def move_point(self, weights: np.ndarray) -> None:
        """Replace `iterate.point`."""

    def slacks(self) -> np.ndarray:
        """Each example's slack."""

    def settle(self, tolerance: float) -> None:
        """Solve the working sets' QP to a relative gap, and move `iterate.point` to its solution."""
