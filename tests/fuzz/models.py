"""Fuzz the loader of model files, and predict with whatever it lets through.

python -m tests.fuzz.models FOLDER -max_total_time=120 -max_len=32

With NUMBA_BOUNDSCHECK=1 and a NUMBA_CACHE_DIR of its own, an index that escapes the checks is a finding too.
"""

import sys
import warnings
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from structmargin import load
from structmargin.errors import InputError
from structmargin.registry import TASKS
from tests.fuzz.engine import fuzz, noting_failures
from tests.fuzz.forgery import forge, reseal

STORED = sorted(TASKS)


def original(folder, name):
    if not (path := folder / f"{name}.ssvm").exists():
        folder.mkdir(parents=True, exist_ok=True)
        import_module(f"tests.stored.{name}").train().save(path)
    return path


def use(path, name):
    """Load and predict: True for a result, False for a clear error."""
    stored = import_module(f"tests.stored.{name}")
    with warnings.catch_warnings(), suppress(InputError):
        warnings.simplefilter("ignore")
        load(path, **getattr(stored, "OBJECTS", {})).predict(stored.INPUTS)
        return True
    return False


def check(data):
    numbers = iter(data)

    def choose(n):
        return (next(numbers, 0) + 256 * (next(numbers, 0) if n > 256 else 0)) % n

    folder, name = Path(sys.argv[1]), STORED[choose(len(STORED))]
    path = folder / "forged"
    if choose(8):
        place = forge(original(folder, name), path, choose)
    else:
        content, place = bytearray(original(folder, name).read_bytes()), choose(512)
        content[place] = choose(256)
        path.write_bytes(reseal(bytes(content)))
    try:
        use(path, name)
    except Exception as error:
        error.add_note(f"{name}, changed at {place}")
        raise


if __name__ == "__main__":
    for name in STORED:
        assert use(original(Path(sys.argv[1]), name), name), name
    seeds = [bytes([at, kind, *range(7, 20)]) for at in range(len(STORED)) for kind in (0, 1)]
    fuzz(noting_failures(check), seeds, ["storage", "tasks", "features", "scoring", "structures", "estimators"])
