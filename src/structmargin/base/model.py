"""A trained model as it is saved and loaded, without scikit-learn."""

from dataclasses import dataclass, field
from importlib import import_module
from typing import Any

import numpy as np

from structmargin.errors import InputError
from structmargin.storage import checks, codec, container
from structmargin.storage.atomic import Path

from .task import Task

TASKS = ("multiclass", "taxonomy", "sequence", "alignment", "homology", "grammar", "structural")
_OF_THE_RUN = {"checkpoint": None}  # a path on the machine that trained, which a model does not carry


def task_class(name: str) -> type[Task]:
    folder = "custom" if name == "structural" else name
    return getattr(import_module(f"structmargin.tasks.{folder}.model"), f"{name.capitalize()}Task")


@dataclass
class Model:
    """A fitted task, the results of its training, and how the command line read its input."""

    name: str
    task: Task
    results: dict[str, Any]
    reading: dict[str, Any] = field(default_factory=dict)

    def save(self, path: Path) -> None:
        state = {
            "task": self.name,
            "params": store_params({**self.task.params, **_OF_THE_RUN}),
            "fitted": self.task.to_state(),
            "results": self.results,
            "reading": self.reading,
        }
        try:
            container.write(path, "model", state)
        except codec.NotStorable as error:
            raise InputError(f"cannot save the model: {error}") from None


def load_model(path: Path, **objects: Any) -> Model:
    """Open a model file. `objects` are the parameters that a file cannot hold, such as a function."""
    with container.reading(path, "model") as state:
        if state["task"] not in TASKS:
            raise container.Refusal(f"the model is for the task {state['task']!r}, which this release does not know")
        task = task_class(state["task"])(restore_params(state["params"], objects))
        task.restore(state["fitted"])
        checks.require(isinstance(state["reading"], dict), "it does not say how its input was read")
        return Model(state["task"], task, _checked_results(state["results"]), state["reading"])


def store_params(params: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """Sort parameters into plain values, the package's own objects, and the rest, which are passed again at `load`."""
    stored: dict[str, dict[str, Any]] = {"plain": {}, "objects": {}, "external": {}}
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


def restore_params(stored: dict[str, dict[str, Any]], objects: dict[str, Any]) -> dict[str, Any]:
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
    package = import_module("structmargin")
    kind = getattr(package, name) if name in package.__all__ else None
    return kind if hasattr(kind, "_from_state") else None


def _checked_results(results: dict[str, Any]) -> dict[str, Any]:
    kinds = {"primal": float, "dual": float, "gap": float, "converged": bool, "interrupted": bool}
    for name, kind in {**kinds, "n_iter": int, "n_constraints": int, "slacks": np.ndarray, "history": list}.items():
        checks.require(isinstance(results[name], kind), f"its result {name} is of the wrong type")
    checks.history(results["history"])
    return results
