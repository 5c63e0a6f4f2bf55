"""What a contender uses, inside its own process, to find its inputs and to measure itself."""

import hashlib
import json
import os
import pickle
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import structmargin

STRUCTMARGIN = (sys.executable, "-m", "structmargin")


@dataclass(frozen=True)
class Work:
    """The data folder, and a folder for files that outlive a run. `quick` asks for small stand-in inputs."""

    data: Path
    scratch: Path
    quick: bool = False
    source: str = field(default_factory=lambda: _source_digest())

    def cached(self, name: str, make: Callable[[], Any], ours: bool = False) -> Any:
        """Make a value once. With `ours`, make it again whenever the package's source has changed."""
        path, version = self.scratch / f"{name}.pickle", self.source if ours else ""
        if path.exists():
            with path.open("rb") as file:
                if pickle.load(file) == version:
                    return pickle.load(file)
        value, unfinished = make(), path.with_suffix(".part")
        with unfinished.open("wb") as file:
            pickle.dump(version, file)
            pickle.dump(value, file)
        unfinished.replace(path)
        return value


@dataclass
class Outcome:
    """One run. `timed` and `command` fill the first four fields, and the contender the rest."""

    wall: float = 0.0
    cpu: float = 0.0
    peak_mb: float = 0.0  # of the whole process, data included
    added_mb: float = 0.0  # the part of the peak that was not there at the start
    amount: float = 1.0  # the work done, for rows that have a `unit`
    score: float | None = None  # on the test split, in percent
    excess: float | None = None  # the share by which the objective is above its optimum
    note: str = ""  # the setting, and the quality reached
    curve: list[dict] = field(default_factory=list)  # "seconds", with "excess" over the optimum or a test "score"
    details: dict = field(default_factory=dict)


@contextmanager
def timed() -> Iterator[Outcome]:
    """Measure the block: `with timed() as outcome: ...`."""
    outcome = Outcome()
    Path("/proc/self/clear_refs").write_text("5")  # forget the peak so far
    resident = _megabytes("VmRSS")
    wall, cpu = time.perf_counter(), time.process_time()
    yield outcome
    outcome.wall, outcome.cpu = time.perf_counter() - wall, time.process_time() - cpu
    outcome.peak_mb = _megabytes("VmHWM")
    outcome.added_mb = outcome.peak_mb - resident


def command(*arguments: object, **environment: str) -> tuple[Outcome, str]:
    """Measure a whole program, with its start-up. Also returns what it printed."""
    stopwatch = [sys.executable, "-I", "-S", Path(__file__).with_name("stopwatch.py")]
    words = list(map(str, [*stopwatch, *arguments]))
    done = subprocess.run(words, capture_output=True, text=True, env=os.environ | environment)
    if done.returncode:
        raise RuntimeError(f"{' '.join(map(str, arguments))} failed: {done.stderr}")
    return Outcome(**json.loads(done.stderr.splitlines()[-1])), done.stdout


def _megabytes(name: str) -> float:
    return int(re.search(rf"{name}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024 / 1e6


def _source_digest() -> str:
    files = sorted(Path(structmargin.__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest()
