"""Carrying on from a model of a user's own structure."""

import numpy as np

from structmargin.base.carrying import Carrier
from structmargin.base.examples import count
from structmargin.engine.inheritance import Inheritance, gathered, positions, prefix
from structmargin.engine.problem import Problem
from structmargin.engine.scoring.space import Space
from structmargin.errors import InputError

from . import state as state_of
from . import structure as user
from .model import StructuralModel, Survey


class StructuralCarrier(Carrier[StructuralModel]):
    completes_first = True  # Hidden states mean what the old model has made of them.

    def inheritance(self, space: Space) -> Inheritance:
        """Weights are found by `weight_names`. Without those, they keep their places."""
        old, new = self.old, self.new
        if all(user.has(model.structure, "weight_names") for model in (old, new)):
            return Inheritance([], gathered(old.w, positions(_names(new), _names(old))))
        if new.size != old.size:
            raise InputError(
                f"the structure now has {new.size:,} weights, and the earlier model has {old.size:,}. Give it a method "
                "weight_names(), which returns a name for each, so that they can be matched"
            )
        return Inheritance([], gathered(old.w, prefix(new.size, old.size)))

    def prepare(self, X: object, y: object) -> Problem:
        """The structure's `prepare` would forget the old examples, so its `grow` is called instead, if it has one."""
        structure, prepared = user.working_copy(self.old.structure), self.old.prepared
        if user.has(structure, "grow"):
            if not user.has(structure, "weight_names"):
                raise InputError("a structure with grow needs weight_names() too, so that its weights can be matched")
            prepared = state_of.prepare(structure, X, y, "grow") | prepared
        first = list(zip(user.one_by_one(X)[:1], user.one_by_one(y)[:1], strict=True))
        self.new.adopt([Survey(structure, prepared, first, count(y))])
        return self.new.problem(X, y, has_prior=False)


def _names(model: StructuralModel) -> list[object]:
    names = np.ravel(given).tolist() if isinstance(given := model.structure.weight_names(), np.ndarray) else list(given)
    if len(set(names)) != len(names) or len(names) != model.size:
        raise InputError(f"weight_names must give {model.size:,} distinct names, and gave {len(set(names)):,}")
    return names
