"""Learning to align from reference alignments."""

from typing import Any, Self

from structmargin.base.estimator import estimator
from structmargin.base.examples import checked_weights, paired

from .alignment import Alignment
from .base_estimator import AligningSVM
from .batch import items_of
from .frames import pairs_of, side_names
from .metrics import q_score


@estimator
class AlignmentCore(AligningSVM):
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

    C: float = 0.1
    mode: str = "global"
    gaps: str = "affine"
    end_gaps: bool = False
    context: bool = False
    loss: str = "pairs"

    _task_name = "alignment"

    def fit(self, X: object, y: object, sample_weight: object = None) -> Self:
        """Train, and certify the result. The names of a data frame's two columns are kept for `predict`."""
        super().fit(pairs_of(X, []), y, sample_weight)
        if names := side_names(X):
            self._model.reading["names"] = names
        return self

    def predict(self, X: object) -> list[Alignment]:
        """The best alignment of each pair. A data frame's columns are found by their names in training."""
        return super().predict(pairs_of(X, self._model.reading.get("names", [])))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Q: the share of trusted pairs recovered, averaged over the references that have any."""
        X, y = paired(X, y)
        references = items_of(y, "a list of alignments")
        return q_score(references, self.predict(X), checked_weights(sample_weight, len(references)))
