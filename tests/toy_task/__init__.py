"""A whole task outside the package: pick one number from a list, with Ψ(x, y) = (x[y], x[y]²)."""

from structmargin.registry import Task


def _model():
    from .model import PickModel

    return PickModel


def _estimator():
    from .estimator import PickSVM

    return PickSVM


def _command():
    from .cli import PickPlugin

    return PickPlugin()


TASK = Task(_model, _estimator, _command)
