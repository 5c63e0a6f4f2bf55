"""The estimator that learns scores to tell a homologue from decoys: section 5.4 of the paper."""

from numpy.typing import ArrayLike

from structmargin.base.latent import LatentResults
from structmargin.base.parameters import parameters
from structmargin.naming import public
from structmargin.tasks.alignment.estimator import AligningSVM

from .model import HomologyModel, HomologyParameters
from .predictor import HomologyPredictor


@public
@parameters
class HomologySVM(HomologyParameters, HomologyPredictor, AligningSVM[HomologyModel], LatentResults):
    """Learns scores under which a sequence's alignment to its homologue beats every local alignment to every decoy.

    An input is a sequence and its list of candidates. Its output is the homologue's index and its `Alignment`, or the
    index alone. Alignments that are not given are found by alternating between aligning and training; the certificate
    then holds for the last alignments only. `predict` gives indices, the first in a tie.

    Parameters
    ----------
    gaps : "linear" or "affine", default "linear"
        Whether a gap's first column has a score of its own.
    max_rounds : int, default 10
        The most alternations. They stop sooner when the alignments have settled.
    """

    _model_class = HomologyModel

    def score(self, X: object, y: object, sample_weight: ArrayLike | None = None) -> float:
        """The share of inputs whose homologue scores above every decoy. A tie is a miss."""
        return self._model.score(X, y, sample_weight)
