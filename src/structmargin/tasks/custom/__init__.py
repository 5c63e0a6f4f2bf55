"""A user's own structure."""

from __future__ import annotations

from typing import TYPE_CHECKING

from structmargin.registry import Task

if TYPE_CHECKING:
    from .estimator import StructuralSVM
    from .model import StructuralModel


def _model() -> type[StructuralModel]:
    from .model import StructuralModel

    return StructuralModel


def _estimator() -> type[StructuralSVM]:
    from .estimator import StructuralSVM

    return StructuralSVM


TASK = Task(_model, _estimator)
