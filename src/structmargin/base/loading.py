"""From a model file back to the estimator that was saved, or to its predictor."""

import copy
import os
from typing import Any

from structmargin import registry
from structmargin.native.garbage import collection_paused

from .model_file import load_model


def load(path: str | os.PathLike[str], **objects: object) -> Any:
    """Open a model that `save` or the command line wrote. Loading runs no code from the file.

    A parameter that a file cannot hold is passed again by name: `load(path, structure=MyStructure())`,
    `load(path, features=my_function)` or `load(path, kernel=my_kernel)`.
    """
    model = load_model(path, **objects)
    kind, params = registry.task(model.name).estimator(), dict(model.params)
    if hasattr(params.get("features"), "set_params"):  # a nested `set_params` must not reach the fitted model
        params["features"] = copy.copy(params["features"])
    estimator = kind(**{name: params[name] for name in kind._get_param_names() if name in params})
    estimator._fitted = model
    return estimator


def load_predictor(path: str | os.PathLike[str], **objects: object) -> Any:
    """Open a model for prediction alone. `objects` are as for `load`.

    The result has the prediction methods of the saved estimator, and no `fit`. It imports neither scikit-learn nor
    pandas, so a process starts sooner and takes less memory. Threads may share it.
    """
    with collection_paused():  # Searching the objects that the imports make would take a sixth of the time.
        model = load_model(path, True, **objects)
    return model.predictor_class._of(model)
