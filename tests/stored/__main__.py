"""Store a model of each estimator, and a checkpoint, for a format version that has none yet: `python -m tests.stored`.

Files that exist are never replaced: they are the guard of the promise that old files keep opening.
"""

import json

from structmargin.registry import TASKS
from structmargin.storage.container import FORMAT
from tests.stored.shared import FOLDER, checkpointed, summary, task_module

folder = FOLDER / f"format-{FORMAT}"
folder.mkdir(exist_ok=True)
for name in TASKS:
    if not (folder / f"{name}.ssvm").exists():
        model = task_module(name).train()
        model.save(folder / f"{name}.ssvm")
        (folder / f"{name}.json").write_text(json.dumps(summary(name, model), indent=1) + "\n")
if not (folder / "run.checkpoint").exists():
    checkpointed(folder / "run.checkpoint", tol=0.2)
