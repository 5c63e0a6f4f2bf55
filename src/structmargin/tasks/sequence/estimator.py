"""The estimator that gives a label to each token of a sequence."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from structmargin.base.estimator import BaseSVM
from structmargin.base.latent import LatentResults
from structmargin.base.parameters import parameters
from structmargin.naming import public

from .model import SequenceModel, SequenceParameters
from .predictor import SequencePredictor


@public
@parameters
class SequenceSVM(SequenceParameters, SequencePredictor, BaseSVM[SequenceModel], LatentResults):
    """A first-order chain: Ψ sums xₜ ⊗ e(yₜ), and counts the label pairs, the first label and the last.

    One x is a matrix with a row per token, a list of tokens (words, lists, or dicts of features), or a pair of tokens
    and their vectors. One y is a list of labels, where None is an unknown label and a set is a choice of labels.
    A kernel applies to the tokens' rows; transitions stay linear.
    The solver's and the kernel's parameters are shared by all estimators.

    Parameters
    ----------
    C : float, default 0.1
        The price of the sum of slacks. The default suits text features, and pixels between 0 and 1.
    loss : "hamming", "zero_one", mapping or matrix, default "hamming"
        The number of wrong tokens; 1 for any wrong tagging; or a cost for each token, as {(true, predicted): cost}
        where other mistakes cost 1, or as a matrix in the order of `classes_`.
    features : None, "text", TextFeatures, Template or callable, default None
        How tokens become rows. With None, a dict holds named features, a list holds attributes and a string is a word.
    window : int, default 0
        For rows of numbers and tables: how many neighbours on each side add their rows to a token's own.
    min_count : int, default 1
        Drop named features that occur less often.
    n_hash : int or None, default None
        Hash named features into this many buckets.
    constraints : "auto", "bio", "iob1", "bioes" or "none", default "auto"
        The chunk scheme whose illegal transitions are barred, in training and in prediction.
    forbidden : list of (previous, next) labels, default ()
        Further transitions to bar. None stands for the start or the end of the sequence.
    tokenizer : "auto", "words", "whitespace", "treebank" or "pattern:REGEX", default "auto"
        How `tokenize` and the command line cut raw text. "auto" takes the one that reproduces the training tokens.
    spans : "auto", "runs" or "tokens", default "auto"
        With plain labels, what an entity of a raw text is: a run of equal labels, as for the fields of an address, or
        a token, as for parts of speech. "auto" judges by the training labels.
    max_rounds : int, default 10
        Where labels are unknown, the most rounds of completing them and training.

    Notes
    -----
    The methods that predict take `allowed`, with an entry for each sequence: None, a dict from positions to a label or
    a collection of labels, or a list with such a value or None for each token.
    """

    _model_class = SequenceModel

    def calibrate(self, X: object, y: Iterable[Sequence[Hashable]]) -> Self:
        """Learn from held-out sequences how often a token or span with a given margin is right. `fit` forgets it."""
        self._model.calibrate(X, y)
        return self

    def score(self, X: object, y: Iterable[Sequence[Hashable]], sample_weight: ArrayLike | None = None) -> float:
        """The share of labelled tokens that are right. A sequence's weight goes to each of its tokens."""
        return self._model.score(X, y, sample_weight)

    def prune(
        self,
        max_weights: int | None = None,
        threshold: float = 0.0,
        *,
        X: object = None,
        y: object = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Shrink the model: of the named or sparse features' weights, keep the largest `max_weights` above `threshold`.

        Features that have no weight left are dropped. Given the training data, this recomputes the certificate.
        Without it, after an update, or if labels were unknown, `primal_`, `gap_` and `slacks_` become NaN, unless only
        zeros were dropped.
        """
        self._model.prune(max_weights, threshold, X, y, sample_weight)
        return self

    @property
    def constraints_(self) -> str:
        """The chunk scheme in force: "bio", "iob1", "bioes" or "none"."""
        return self._model.scheme

    @property
    def transitions_(self) -> np.ndarray:
        """The weight of each [previous, next] pair of labels. A barred pair's is 0 and is never used."""
        return self._model.transitions

    @property
    def first_(self) -> np.ndarray:
        """The weight of each label at the start of a sequence."""
        return self._model.first

    @property
    def last_(self) -> np.ndarray:
        """The weight of each label at the end of a sequence."""
        return self._model.last

    @property
    def coef_(self) -> np.ndarray:
        """The weights as (labels, features), in the order of `feature_names_`. Linear kernel only."""
        matrices = [scorer.matrix for scorer in self._scorers("coef_", kernel=False)]
        return (matrices[0] if len(matrices) == 1 else np.vstack(matrices)).T

    @property
    def intercept_(self) -> np.ndarray:
        """Each label's constant score at every token. Linear kernel only."""
        intercept = self._scorers("intercept_", kernel=False)[0].intercept
        return np.zeros(len(self.classes_)) if intercept is None else intercept

    @property
    def feature_names_(self) -> list[str]:
        """The names of the tokens' features: the named or sparse ones, and then the dense ones."""
        return self._model.encoder.feature_names(np.arange(self._model.n_features))

    @property
    def edge_coef_(self) -> np.ndarray:
        """The weights of feature-dependent transitions as (previous, next, features), in the order of `edge_names_`."""
        edges, k = self._model.weights.edges, len(self.classes_)
        return np.zeros((k, k, 0)) if edges is None else edges.matrix.T.reshape(k, k, -1)

    @property
    def edge_names_(self) -> list[str]:
        """The names of the features that a template's `B` lines give to transitions."""
        return self._model.encoder.edge_names(np.arange(self._model.encoder.n_edge))

    @property
    def support_(self) -> np.ndarray:
        """With a kernel, the (sequence, token) in the training data of each row that the model keeps."""
        self._scorers("support_", kernel=True)
        sequences, tokens = self._model.support.T
        return np.column_stack([self._model.original_positions(sequences), tokens])

    @property
    def dual_coef_(self) -> np.ndarray:
        """With a kernel, the coefficients as (labels, support rows)."""
        return self._scorers("dual_coef_", kernel=True)[0].coefficients.T

    def _scorers(self, name: str, kernel: bool) -> list[Any]:
        if self._model.has_kernel != kernel:
            raise AttributeError(f"{name} exists only with {'a kernel other than' if kernel else 'kernel'} 'linear'")
        return self._model.weights.unary
