"""The estimator for a user's own structure."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from structmargin.base.estimator import BaseSVM
from structmargin.base.latent import LatentResults
from structmargin.base.parameters import parameters
from structmargin.naming import public

from .model import StructuralModel, StructuralParameters


@public
@parameters
class StructuralSVM(StructuralParameters, BaseSVM[StructuralModel], LatentResults):
    """A structural SVM for a structure of your own, in plain Python.

    Inputs and outputs may be anything: they are never hashed or compared. The solver's parameters are shared by all
    estimators; here `n_jobs` counts processes.

    Parameters
    ----------
    structure : object
        Has `joint_feature(x, y)`, `loss(y_true, y)`, `argmax(x, w)` and `loss_augmented_argmax(x, y_true, w)`;
        `Structure` lists what else it may have. Training works on a copy.
    prior : array or None, default None
        Weights w₀ to regularise towards: the regulariser becomes ½‖w − w₀‖².
    max_rounds : int, default 10
        For a structure with `complete`, the most rounds of completing the outputs and training.
    """

    _model_class = StructuralModel

    def score(self, X: object, y: object, sample_weight: ArrayLike | None = None) -> float:
        """Minus the mean loss of the predictions."""
        return self._model.score(X, y, sample_weight)

    @property
    def structure_(self) -> Any:
        """The copy of the structure that was trained, after its `prepare`."""
        return self._model.structure

    def _of_kind(self, kernelised: bool, name: str) -> StructuralModel:
        if self._model.kernelised != kernelised:
            raise AttributeError(
                f"{name} exists only for a structure with joint_{'kernel' if kernelised else 'feature'}"
            )
        return self._model

    @property
    def coef_(self) -> np.ndarray:
        """The weights, as one flat vector."""
        return self._of_kind(False, "coef_").w

    @property
    def support_pairs_(self) -> list[tuple[Any, Any]]:
        """With a joint kernel: the (x, y) pairs that the model keeps."""
        return self._of_kind(True, "support_pairs_").support_pairs

    @property
    def dual_coef_(self) -> np.ndarray:
        """With a joint kernel: the coefficient of each support pair."""
        return self._of_kind(True, "dual_coef_").w

    @property
    def support_(self) -> np.ndarray:
        """With a joint kernel: the training example of each support pair."""
        return self._model.original_positions(self._of_kind(True, "support_").support)
