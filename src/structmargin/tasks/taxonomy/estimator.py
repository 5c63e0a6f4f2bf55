"""The estimator of classes in a taxonomy."""

import numpy as np
from numpy.typing import ArrayLike

from structmargin.base.estimator import SingleLabelSVM
from structmargin.base.parameters import parameters
from structmargin.engine.scoring.scorers import LinearScorer
from structmargin.naming import public

from .model import TaxonomyModel, TaxonomyParameters
from .predictor import TaxonomyPredictor


@public
@parameters
class TaxonomySVM(TaxonomyParameters, TaxonomyPredictor, SingleLabelSVM[TaxonomyModel]):
    """Classes that share weights along a taxonomy: Ψ(x, y) = x ⊗ Λ(y), where Λ marks y and its ancestors.

    X is an array, a sparse matrix, a data frame or a list of texts. A label is a path ("men/shoes"), a row with a
    column for each level and blanks below a shallow class, or a node of `taxonomy`. The solver's and the kernel's
    parameters are shared by all estimators.

    Parameters
    ----------
    taxonomy : pairs, mapping, directed graph, list of paths or None, default None
        (parent, child) pairs, a parent-to-children mapping, or a networkx graph from parents to children, in which a
        name is one node and may have several parents; or all the paths. None reads the tree off the labels.
    separator : str or None, default None
        Between the steps of a path. None takes the one that the paths show, such as "/" or ">"; see `separator_`.
    loss : "tree", "distance", "zero_one", mapping or matrix, default "tree"
        The least height of a common ancestor, the edges on the way through one, 1 for any mistake, or costs:
        `{(true, predicted): cost}`, where other mistakes cost 1, or a matrix in the order of `classes_`.
    node_weights : "auto", None, mapping or sequence, default "auto"
        Multiplies Λ. "auto" weighs each node by what its classes have in common in the training data, and ties the
        intercept to the mean row; see `node_weights_`. None is the paper's plain Λ, with 1 for every node. A mapping
        gives weights by node, where other nodes keep 1, and a sequence gives one for each level from the top.
    share_weights : bool, default True
        False gives each class its own weights alone, which are the paper's flat features.
    features : TableFeatures, function or None, default None
        How X becomes a matrix. None takes a matrix as it is, and uses `TableFeatures()` for a table or texts.
    whole_labels : bool, default False
        Take a label such as "a/b;a/c" as one path, where it would be refused as a list of other labels.
    """

    _model_class = TaxonomyModel

    def score(self, X: object, y: object, sample_weight: ArrayLike | None = None) -> float:
        """Minus the mean tree loss, whatever `loss` is."""
        return self._model.score(X, y, sample_weight)

    @property
    def node_weights_(self) -> np.ndarray:
        """The value in Λ of each of `nodes_`. The certificate is for these."""
        return self._model.attributes.scale[1:].copy()

    @property
    def centre_(self) -> np.ndarray:
        """What training subtracted from each row: zeros, unless `node_weights` is "auto" and the kernel linear."""
        centre, intercept = np.zeros(self._model.n_features), self._model.intercept
        centre[intercept.features] = intercept.means
        return centre

    @property
    def intercept_scaling_(self) -> float:
        """The value of the constant feature in training: 1, unless `node_weights="auto"` chose less."""
        return self._model.intercept.constant

    @property
    def node_coef_(self) -> np.ndarray:
        """Each node's own weights: a row for each of `nodes_` and a column for each feature."""
        return self._scorer(LinearScorer, "node_coef_").matrix.T[1:]

    @property
    def node_intercept_(self) -> np.ndarray:
        """Each node's own weight of the constant feature; with a kernel, the constant term of its own score."""
        model = self._model
        if isinstance(model.scorer, LinearScorer):
            return model.intercept.constant_weights(model.scorer)[1:]
        return super().intercept_[1:]

    @property
    def coef_(self) -> np.ndarray:
        """Each class's weights, summed over its ancestors: a row for each class and a column for each feature."""
        return self._by_class(super().coef_)

    @property
    def intercept_(self) -> np.ndarray:
        """Each class's score of a row of zeros; with a kernel, the constant term of its score."""
        return self._by_class(super().intercept_[:, None])[:, 0]

    @property
    def dual_coef_(self) -> np.ndarray:
        """With a kernel: the coefficients, a row for each class and a column for each support row."""
        return self._by_class(super().dual_coef_)

    def _by_class(self, by_node: np.ndarray) -> np.ndarray:
        return self._model.class_scores(by_node.T.copy()).T
