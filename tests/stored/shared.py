from importlib import import_module
from pathlib import Path

import numpy as np

from structmargin import MulticlassSVM
from structmargin.registry import TASKS
from structmargin.storage.container import FORMAT

FOLDER = Path(__file__).parent
_OF_FORMAT_1 = ("multiclass", "taxonomy", "sequence", "alignment", "homology", "grammar", "structural")
# Each task, with each format that it has existed in.
STORED_MODELS = [(task, version) for task in TASKS for version in range(1 if task in _OF_FORMAT_1 else 2, FORMAT + 1)]


def task_module(name):
    return import_module(f"tests.stored.{name}")


def plain(prediction):
    if hasattr(prediction, "gapped"):
        return list(prediction.gapped)
    if isinstance(prediction, set | frozenset):
        return sorted(prediction)
    return prediction.item() if isinstance(prediction, np.generic) else str(prediction)


def summary(name, model):
    predictions = [plain(prediction) for prediction in model.predict(task_module(name).INPUTS)]
    return {"predictions": predictions, "primal": model.primal_, "dual": model.dual_, "C": model.C}


def checkpointed(path, tol):
    X = (np.arange(60).reshape(20, 3) * 7 % 11) / 4
    return MulticlassSVM(checkpoint=path, tol=tol).fit(X, np.arange(20) % 3)
