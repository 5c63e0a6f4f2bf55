"""The estimator that learns to align from reference alignments, and what it shares with `HomologySVM`."""

import os
from typing import TypeVar

from numpy.typing import ArrayLike
from sklearn.utils import Tags

from structmargin.base.estimator import BaseSVM
from structmargin.base.parameters import parameters
from structmargin.naming import public

from .aligner import Aligner
from .formats.matrices import write_matrix
from .matrix import SubstitutionMatrix
from .model import AlignmentModel, AlignmentParameters
from .predictor import AlignmentPredictor
from .scoring import AligningModel

M = TypeVar("M", bound=AligningModel)


class AligningSVM(BaseSVM[M]):
    """What the estimators that learn alignment scores share. `AligningParameters` describes their parameters."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        return tags

    @property
    def substitution_(self) -> SubstitutionMatrix:
        """The score of each pair of symbols. Context, where there is any, adds to it."""
        return self._model.substitution

    @property
    def gap_scores_(self) -> dict[str, float]:
        """`gap_open` and `gap_extend`, and with `end_gaps`, `end_gap_open` and `end_gap_extend`. Costs are negative."""
        return self._model.gap_scores

    @property
    def context_weights_(self) -> dict[str, float]:
        """The weights of context features and of profiles' rows, by name."""
        return self._model.context_weights

    def to_aligner(self) -> Aligner:
        """A model without context, as an `Aligner` that gives the same alignments."""
        return self._model.aligner

    def export_matrix(
        self, path: str | os.PathLike[str], *, integers: bool = False, factor: float | None = None
    ) -> None:
        """Write a model without context as an NCBI matrix, with its mode and gap scores in the comments.

        All scores, the gaps' too, are multiplied by `factor`, and with `integers` then rounded. For integers the
        default factor makes the largest magnitude 100.
        """
        write_matrix(self.to_aligner(), path, integers=integers, factor=factor)


@public
@parameters
class AlignmentSVM(AlignmentParameters, AlignmentPredictor, AligningSVM[AlignmentModel]):
    """Learns substitution and gap scores under which the best alignments reproduce the references.

    An input is a pair of sequences, each a string, a list of tokens or a `Profile`. Its output is an `Alignment`; two
    gapped strings stand for one that is trusted throughout. A reference with untrusted pairs is completed once, to the
    best alignment through its trusted pairs under `start`, and the certificate is for the completed references.

    Parameters
    ----------
    C : float, default 0.1
        The price of the sum of slacks. `inf` asks for a hard margin.
    mode : "global", "local" or "semiglobal", default "global"
        Semi-global alignment is global with free gaps at the ends.
    gaps : "affine" or "linear", default "affine"
        Whether a gap's first column has a score of its own.
    end_gaps : bool, default False
        In global mode, learn separate scores for gaps before or after a whole sequence.
    context : bool, default False
        Let scores depend on the neighbouring residues, and for proteins on hydrophobic and other stretches.
    loss : "pairs", "q" or "zero_one", default "pairs"
        The number of trusted pairs missed, their share, or whether any is missed.
    """

    _model_class = AlignmentModel

    def score(self, X: object, y: object, sample_weight: ArrayLike | None = None) -> float:
        """Q: the share of trusted pairs recovered, averaged over the references that have any."""
        return self._model.score(X, y, sample_weight)
