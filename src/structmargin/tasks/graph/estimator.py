"""The estimator that gives a label to each node of a graph."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from structmargin.base.estimator import BaseSVM
from structmargin.base.latent import LatentResults
from structmargin.base.parameters import parameters
from structmargin.engine.scoring.scorers import KernelScorer, LinearScorer
from structmargin.naming import public
from structmargin.tables.features import TableFeatures

from .model import GraphModel, GraphParameters
from .predictor import GraphPredictor


@public
@parameters
class GraphSVM(GraphParameters, GraphPredictor, BaseSVM[GraphModel], LatentResults):
    """Labels the nodes of graphs: Ψ sums xᵥ ⊗ e(yᵥ) over the nodes, and f ⊗ e(yᵤ, yᵥ) over edges with features f.

    One x is a `Graph`, or a tuple (nodes, edges) or (nodes, edges, edge_features). One y has a label for each node.
    `None` is an unknown label, and a set is a choice of labels.
    X and y are lists of those, or one of each. A kernel applies to the nodes' rows; edges stay linear. The solver's and
    the kernel's parameters are shared by all estimators.

    The search is exact on forests, at small treewidth, and for two labels with "potts". Elsewhere it also gives an
    upper bound, so the certificate holds on any graph, though its gap may not close.

    Parameters
    ----------
    C : float, default 0.1
        The price of the sum of slacks.
    pairwise : "full", "symmetric" or "potts", default "full"
        Each edge feature has a weight for each ordered pair of labels; for each unordered pair; or one weight, which
        counts where the labels are equal. With "potts", those features and weights are never negative.
    loss : "hamming", mapping or matrix, default "hamming"
        The number of wrong nodes; or a cost for each node, as {(true, predicted): cost} where other mistakes cost 1,
        or as a matrix in the order of `classes_`.
    features : TableFeatures, function or None, default None
        How the nodes become a matrix. None takes a matrix as it is, and uses `TableFeatures()` for a table or texts.
    max_rounds : int, default 10
        Where labels are unknown, the most rounds of completing them and training.

    Notes
    -----
    The methods that predict take `allowed`, with an entry for each graph: None, a dict from nodes to a label or a
    collection of labels, or a list with such a value or None for each node.
    """

    _model_class = GraphModel

    def fit(
        self,
        X: object,
        y: object,
        sample_weight: ArrayLike | None = None,
        node_weight: object = None,
        *,
        init: object = None,
    ) -> Self:
        """Train, and certify the result. `node_weight` has the form of y, and multiplies each node's loss.

        Ctrl-C leaves the estimator fitted with the work so far, and is then raised again.
        """
        if node_weight is not None:
            X, y = self._new_model().with_node_weights(X, y, node_weight)
        return super().fit(X, y, sample_weight, init=init)

    def update(
        self,
        X: object,
        y: object,
        sample_weight: ArrayLike | None = None,
        node_weight: object = None,
        *,
        hold: float | str = "auto",
    ) -> Self:
        """Learn from new graphs alone, regularising towards the present weights. `node_weight` is as for `fit`."""
        if node_weight is not None:
            X, y = self._model.with_node_weights(X, y, node_weight)
        return super().update(X, y, sample_weight, hold=hold)

    def score(self, X: object, y: object, sample_weight: ArrayLike | None = None) -> float:
        """The share of nodes labelled right, leaving unknown ones out. A graph's weight goes to each of its nodes."""
        return self._model.score(X, y, sample_weight)

    @property
    def searches_(self) -> dict[str, int]:
        """For each search that training used, on how many connected components."""
        return dict(self._model.results["searches"])

    @property
    def features_(self) -> TableFeatures | None:
        """The fitted `TableFeatures`, or None where the nodes were a matrix."""
        return self._model.encoder.table

    @property
    def coef_(self) -> np.ndarray:
        """The nodes' weights as (labels, features). Linear kernel only."""
        if not isinstance(scorer := self._model.scorer, LinearScorer):
            raise AttributeError("coef_ exists only without a kernel")
        return scorer.matrix.T

    @property
    def intercept_(self) -> np.ndarray:
        """Each label's constant score at every node."""
        if isinstance(scorer := self._model.scorer, KernelScorer):
            return scorer.kernel.constant * scorer.coefficients.sum(axis=0)
        return np.zeros(scorer.n_parts) if scorer.intercept is None else scorer.intercept

    @property
    def edge_coef_(self) -> np.ndarray:
        """The edges' weights as (first end's label, second end's label, features), whatever `pairwise` is."""
        return self._model.pairwise.tables(self._model.edge_scorer.matrix).transpose(1, 2, 0)

    @property
    def support_(self) -> np.ndarray:
        """With a kernel, the (graph, node) in the training data of each row that the model keeps."""
        self._kernel_scorer("support_")
        graphs, nodes = self._model.support.T
        return np.column_stack([self._model.original_positions(graphs), nodes])

    @property
    def dual_coef_(self) -> np.ndarray:
        """With a kernel, the coefficients as (labels, support rows)."""
        return self._kernel_scorer("dual_coef_").coefficients.T

    def _kernel_scorer(self, name: str) -> KernelScorer:
        if not isinstance(scorer := self._model.scorer, KernelScorer):
            raise AttributeError(f"{name} exists only with a kernel")
        return scorer
