"""The core of `StructuralSVM`."""

from dataclasses import field
from typing import Any

import numpy as np

from structmargin.base.estimator import BaseSVM, estimator
from structmargin.base.examples import checked_weights, paired
from structmargin.errors import InputError

from . import structure as user


@estimator
class StructuralCore(BaseSVM):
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
    """

    structure: Any = field(kw_only=False)
    prior: Any = None

    _task_name = "structural"

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Minus the mean loss of the predictions."""
        X, y = paired(X, y)
        truths = user.one_by_one(y)
        weights, losses = checked_weights(sample_weight, len(truths)), []
        if not weights.any():
            raise InputError("there are no examples of positive weight to score")
        for number, pair in enumerate(zip(truths, self.predict(X), strict=True)):
            with user.blaming(number):
                losses.append(user.loss(self.structure_, *pair))
        return 0.0 - float(np.average(losses, weights=weights))

    @property
    def structure_(self) -> Any:
        """The copy of the structure that was trained, after its `prepare`."""
        return self._task.structure

    def _of_kind(self, kernelised: bool, name: str) -> Any:
        if self._task.kernelised != kernelised:
            raise AttributeError(
                f"{name} exists only for a structure with joint_{'kernel' if kernelised else 'feature'}"
            )
        return self._task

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
        return self._original(self._of_kind(True, "support_").support)
