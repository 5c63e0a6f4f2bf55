"""From a model file back to the estimator that was saved."""

import copy
import os
from typing import Any

from . import public
from .model import Model, load_model


def load(path: str | os.PathLike[str], **objects: Any) -> Any:
    """Open a model that `save` or the command line wrote. Loading runs no code from the file.

    A parameter that a file cannot hold is passed again by name: `load(path, structure=MyStructure())`,
    `load(path, features=my_function)` or `load(path, kernel=my_kernel)`.
    """
    return as_estimator(load_model(path, **objects))


def as_estimator(model: Model) -> Any:
    kind = getattr(public, f"{model.name.capitalize()}SVM")
    params = dict(model.task.params)
    if hasattr(params.get("features"), "set_params"):  # a nested `set_params` must not reach the fitted model
        params["features"] = copy.copy(params["features"])
    fitted = kind(**{name: params[name] for name in kind._get_param_names() if name in params})
    fitted._adopt(model)
    return fitted
