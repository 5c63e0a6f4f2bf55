"""How an estimator or a predictor is pickled: as its public class, its parameters, and the state of its model file."""

from typing import TYPE_CHECKING

from structmargin import registry
from structmargin.storage.container import FORMAT
from structmargin.storage.migrations import State, migrate_pickled
from structmargin.storage.pickling import STORED, ShallowCopy

if TYPE_CHECKING:
    from structmargin.engine.solvers.checkpoint import WarmState

    from .model import AnyModel


class PicklesAsModel(ShallowCopy):
    """Unlike a file, a pickle also keeps the warm state, a user's own objects, and parameters set after `fit`."""

    def __getstate__(self) -> State:
        attributes = dict(vars(self))
        model, warm = attributes.pop("_fitted", None), attributes.pop("_warm_state", None)
        return {**attributes, STORED: (FORMAT, model and model_to_pickle(model), warm and vars(warm))}

    def __setstate__(self, attributes: State) -> None:
        vars(self).update(attributes)
        version, model, warm = vars(self).pop(STORED, (FORMAT, None, None))
        if model is not None:
            vars(self)["_fitted"] = model_from_pickle(version, model)
        if warm is not None:
            vars(self)["_warm_state"] = warm_state_from_pickle(warm)


def model_to_pickle(model: "AnyModel") -> State:
    state = {"task": model.name, "params": model.params, "fitted": model.to_pickle()}
    return {**state, "results": model.results, "reading": model.reading}


def model_from_pickle(version: int, state: State) -> "AnyModel":
    state = migrate_pickled(state, version)
    model = registry.task(state["task"]).model().from_pickle(state["params"], state["fitted"])
    model.results, model.reading = state["results"], state["reading"]
    return model


def warm_state_from_pickle(state: State) -> "WarmState":
    from structmargin.engine.solvers.checkpoint import WarmState  # prediction needs no solver

    return WarmState(**state)
