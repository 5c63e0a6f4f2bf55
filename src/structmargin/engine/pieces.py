"""Problems whose large examples are cut into pieces, each of which the solver treats as an example.

The output is held to the truth at each cut. Where the loss and the score both add up over the pieces, any choice of an
output for each piece is an output of the whole example, with the sum of their violations. So a feasible dual point of
the pieces is one of the whole problem too, with the same value. The pieces' slacks add up to the example's as long as
its most violated output agrees with the truth at every cut, and a cut where it does not is removed.
"""

from abc import abstractmethod

import numpy as np

from structmargin.native.threads import Threads

from .objective import Objective
from .problem import Candidates, Problem


class PiecewiseProblem(Problem):
    """The examples here are the pieces, in order. They serve only margin rescaling with linear slacks and a finite C.

    When a cut is removed, the piece before it takes over the piece after it, which stays in its place, empty.
    """

    part_of: np.ndarray

    def __init__(self, whole: Problem, part_of: np.ndarray) -> None:
        self.whole, self.part_of, self.n_examples = whole, part_of, len(part_of)
        self.is_first = np.diff(part_of, prepend=-1) > 0  # of its example
        self.arrange(np.ones(self.n_examples, bool))

    def arrange(self, is_kept: np.ndarray) -> None:
        """Keep the cuts before these pieces, and no others. A subclass extends this to move its pieces' ends."""
        self.is_kept = is_kept | self.is_first

    @abstractmethod
    def sizes(self) -> np.ndarray:
        """For each piece, a number in proportion to the cost of searching it."""

    @abstractmethod
    def search_whole(self, w: np.ndarray, objective: Objective, threads: Threads) -> tuple[Candidates, np.ndarray]:
        """Find each whole example's most violated output. Also returns `is_kept`, less the cuts where that is wrong.

        The candidates are for the pieces that then remain, and have their margins. They include each piece's share of
        that output, which is the piece's most violated one.
        """
