"""What a model file holds, and the checks of what is read from one."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

import numpy as np

from structmargin import registry
from structmargin.engine.curvature import check_curvatures
from structmargin.errors import InputError
from structmargin.storage import checks, codec, container
from structmargin.storage.atomic import Path
from structmargin.storage.migrations import State

from .parameters import Params

if TYPE_CHECKING:
    from .model import AnyModel

_NOT_SAVED = {"checkpoint": None}  # a path on the machine that trained the model


def save_model(model: "AnyModel", path: Path) -> None:
    state = {
        "task": model.name,
        "params": store_params({**model.params, **_NOT_SAVED}),
        "fitted": model.to_state(),
        "results": model.results,
        "reading": model.reading,
    }
    try:
        container.write(path, "model", state)
    except codec.NotStorable as error:
        raise InputError(f"cannot save the model: {error}") from None


def load_model(path: Path, for_prediction: bool = False, /, **objects: object) -> "AnyModel":
    """Open a model file. `objects` are the parameters that a file cannot hold, such as a function."""
    with container.reading(path, "model") as state:
        if not isinstance(state["task"], str) or state["task"] not in registry.TASKS:
            raise container.Refusal(f"the model is for the task {state['task']!r}, which this release does not know")
        model = registry.task(state["task"]).model()(restore_params(state["params"], objects))
        (model.restore_for_prediction if for_prediction else model.restore)(state["fitted"])
        checks.require(isinstance(state["reading"], dict), "it does not say how its input was read")
        model.results, model.reading = _checked_results(state["results"]), state["reading"]
        return model


def store_params(params: Params) -> dict[str, State]:
    """Sort parameters into plain values, the package's own objects, and the rest, which are passed again at `load`."""
    stored: dict[str, State] = {"plain": {}, "objects": {}, "external": {}}
    for name, value in params.items():
        kind = type(value)
        if name == "random_state" and isinstance(value, np.random.RandomState | np.random.Generator):
            value = None
        if kind.__module__ == "structmargin" and _public_class(kind.__name__) is kind:
            stored["objects"][name] = [kind.__name__, value._to_state()]
            continue
        try:
            codec.encode(object() if name == "structure" else value, [])  # even one that is a tuple has methods
            stored["plain"][name] = value
        except codec.NotStorable:
            stored["external"][name] = getattr(value, "__qualname__", kind.__qualname__)
    return stored


def restore_params(stored: dict[str, State], objects: dict[str, object]) -> Params:
    params = dict(stored["plain"])
    for name, (class_name, state) in stored["objects"].items():
        kind = _public_class(class_name)
        checks.require(kind is not None, f"its parameter {name} has the unknown class {class_name!r}")
        params[name] = kind._from_state(state)
    for name, description in stored["external"].items():
        if name not in objects:
            raise container.Refusal(
                f"the model was trained with your own {name} ({description}), which a file cannot hold. "
                f"Pass it again from Python: load(path, {name}=...)"
            )
    if unused := sorted(set(objects) - set(stored["external"])):
        raise container.Refusal(
            f"the model needs no {unused[0]} from you; it needs {list(stored['external']) or 'nothing'}"
        )
    return params | objects


def _public_class(name: str) -> Any:
    """The class that the package exports under this name, if a model file can hold its instances."""
    package = import_module("structmargin")
    kind = getattr(package, name) if name in package.__all__ else None
    return kind if hasattr(kind, "_from_state") else None


def _checked_results(results: State) -> State:
    kinds = {"primal": float, "dual": float, "gap": float, "converged": bool, "interrupted": bool}
    for name, kind in {**kinds, "n_iter": int, "n_constraints": int, "slacks": np.ndarray, "history": list}.items():
        checks.require(isinstance(results[name], kind), f"its result {name} is of the wrong type")
    checks.history(results["history"])
    checks.require(all(type(results.get(n, 0)) is int for n in ("n_updates", "n_seen")), "its updates are not counted")
    checks.require(type(results.get("hold", 1.0)) is float, "its hold is not a number")
    if "curvatures" in results:
        check_curvatures(results["curvatures"])
    return results
