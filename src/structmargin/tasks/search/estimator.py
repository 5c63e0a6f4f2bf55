"""The estimator that learns, from families of sequences, the scores for searching a database."""

from numpy.typing import ArrayLike

from structmargin.base.latent import LatentResults
from structmargin.base.parameters import parameters
from structmargin.naming import public
from structmargin.tasks.alignment.estimator import AligningSVM

from .model import SearchModel, SearchParameters
from .predictor import SearchPredictor


@public
@parameters
class SearchSVM(SearchParameters, SearchPredictor, AligningSVM[SearchModel], LatentResults):
    """Learns local alignment scores under which a query's homologues rank above unrelated sequences.

    An input is a sequence, and its output is its family. The scores serve for families that training never saw. They
    are regularised towards `prior`, by default BLOSUM62 for proteins. Training alternates with aligning the homologues,
    and the certificate holds for the last alignments only. The model keeps the training sequences.

    Parameters
    ----------
    C : float, default 4
        The price of the sum of slacks.
    symmetric : bool, default True
        Give x against y and y against x one weight.
    gaps : "affine" or "linear", default "affine"
        Whether a gap's first column has a score of its own.
    margin : float, default 60
        The lead that a homologue should have over a decoy, in the units of the prior: half bits by default.
    flanks : float, default 0.2
        The share of the sequences that training puts between random residues, as a domain lies within a protein.
    max_rounds : int, default 3
        The most alternations. They stop sooner when the alignments have settled.
    """

    _model_class = SearchModel

    @property
    def length_weight_(self) -> float:
        """A hit scores its alignment plus this times ln(the subject's length). Very short subjects count as longer."""
        return self._model.length_weight

    def score(self, X: object, y: object, sample_weight: ArrayLike | None = None) -> float:
        """Mean average precision, when each sequence of X is searched for among the others. Its family may be new."""
        return self._model.score(X, y, sample_weight)
