from structmargin.base.estimator import BaseSVM
from structmargin.base.parameters import parameters
from structmargin.naming import public

from .model import PickModel, PickParameters


@public
@parameters
class PickSVM(PickParameters, BaseSVM[PickModel]):
    """Picks one number from a list. One y is its position."""

    _model_class = PickModel
