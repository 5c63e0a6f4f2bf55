"""What the two estimators that learn alignment scores share."""

import os
from typing import Any

from structmargin.base.estimator import BaseSVM, estimator

from .aligner import Aligner
from .formats.matrices import write_matrix
from .matrix import SubstitutionMatrix


@estimator
class AligningSVM(BaseSVM):
    """The further parameters of estimators that learn alignment scores.

    Parameters
    ----------
    symmetric : bool, default False
        Give x against y and y against x one weight.
    start : Aligner, matrix, "BLOSUM62" or None, default None
        The scores that complete partly trusted references and make the first search. A matrix alone gets a gap that
        opens for minus its highest score and extends for an eleventh of that. Default: `prior`; else BLOSUM62 for
        proteins; else 1 for a match and −1 for anything else.
    prior : Aligner, matrix, "BLOSUM62" or None, default None
        Regularise towards these scores instead of towards 0.
    ignore_case : bool, default True
        Whether a letter is the same symbol in either case. Tokens of several characters are never folded.
    unknown : "warn", "ignore" or "error", default "warn"
        A symbol that training did not see scores 0 against any residue, with or without a warning, or is an error.
    """

    symmetric: bool = False
    start: Any = None
    prior: Any = None
    ignore_case: bool = True
    unknown: str = "warn"

    @property
    def substitution_(self) -> SubstitutionMatrix:
        """The score of each pair of symbols. Context, where there is any, adds to it."""
        return self._task.substitution

    @property
    def gap_scores_(self) -> dict[str, float]:
        """`gap_open` and `gap_extend`, and with `end_gaps`, `end_gap_open` and `end_gap_extend`. Costs are negative."""
        return self._task.gap_scores

    @property
    def context_weights_(self) -> dict[str, float]:
        """The weights of context features and of profiles' rows, by name."""
        return self._task.context_weights

    def to_aligner(self) -> Aligner:
        """A model without context, as an `Aligner` that gives the same alignments."""
        return self._task.aligner

    def export_matrix(self, path: str | os.PathLike[str]) -> None:
        """Write a model without context as an NCBI matrix, with its mode and gap scores in the comments."""
        write_matrix(self.to_aligner(), path)
