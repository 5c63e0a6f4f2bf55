"""What a worker keeps for one run: its shards, and a copy of the shared weights."""

import gc
import pickle
import traceback
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock
from typing import Any

import cloudpickle
import numpy as np
from distributed import get_worker

from structmargin.engine.dual.iterate import Iterate
from structmargin.engine.scoring.space import Space
from structmargin.errors import InputError, InputWarning
from structmargin.native.blas import one_blas_thread
from structmargin.native.threads import Threads

from .messages import Message, Reply, Request
from .shard import Shard

_states: dict[str, "WorkerState"] = {}
_SERVING = Lock()  # a process has one state of warnings, even where several workers or runs share it
_ONE_AT_A_TIME = (
    "validate",
    "weigh",
    "survey",
    "pose",
    "complete",
)  # the shards share these steps' arguments, which may change


class Lease:
    """Keeps a state on its worker. It is a Dask actor: never moved or spilled, and freed however the driver leaves."""

    def __init__(self, key: str) -> None:
        self._key, self._state = key, WorkerState()
        _states[key] = self._state

    def __del__(self) -> None:
        if _states.get(self._key) is self._state:  # a worker that was given up may have been leased again
            del _states[self._key]
        failed = self._state.failed
        del self._state
        if failed:  # the error's traceback holds shards in a cycle, which an idle worker would never collect
            gc.collect()


class WorkerState:
    def __init__(self) -> None:
        self.failed = False
        self.shards: dict[int, Shard] = {}
        self.shared: Iterate  # set by `share`
        self._spares: list[Iterate] = []
        self._following: set[int] = set()  # the spares that have taken the shared weights in this request
        self._step_scales = np.zeros(0)

    def share(self, start: Iterate | Space) -> None:
        self.shared, self._spares = Iterate(start) if isinstance(start, Space) else start, []
        self._step_scales = np.zeros(0)

    def change(self, method: str, *arguments: object) -> None:
        """Do to the shared weights what the driver did to its own."""
        getattr(self.shared, method)(*arguments)

    def set_damping(self, features: np.ndarray, damping: np.ndarray, overlap: float) -> None:
        """All shards change a common feature at the same time, so each expects `overlap` times its own change."""
        everything = np.ones(sum(self.shared.space.widths))
        everything[features] = damping
        self.shared.set_damping(everything)
        self._step_scales = np.minimum(overlap * self.shared.step_scales, 1.0)

    def commit(self, steps: dict[int, float]) -> None:
        for number in self.shards.keys() & steps.keys():
            self.shards[number].commit(steps[number])

    def answer(self, request: Request, loaded: tuple[object, ...]) -> dict[int, Any]:
        self._following.clear()
        for method, arguments in request.updates:
            getattr(self, method)(*arguments)
        if request.step == "load":
            (number,), (content,) = request.numbers, loaded or request.arguments
            self.shards[number] = Shard(number, content() if callable(content) else content)
            return {}
        shards = [self.shards[n] for n in request.numbers if not self.shards[n].idle or request.step == "weigh"]
        with Threads(1 if request.step in _ONE_AT_A_TIME else get_worker().state.nthreads) as threads:
            results = threads.map(lambda shard: self._take(shard, request.step, request.arguments), shards)
        return {shard.number: result for shard, result in zip(shards, results, strict=True)}

    def _take(self, shard: Shard, step: str, arguments: tuple[object, ...]) -> Any:
        if step in ("propose", "read"):
            arguments = (self.shared, self._step_scales, *arguments) if step == "propose" else (self.shared, *arguments)
        with shard.blamed():
            if step not in ("start", "report", "propose"):
                return getattr(shard, step)(*arguments)
            with self._spare(shard) as spare:
                if step == "propose" and id(spare) not in self._following:
                    spare.copy_weights(self.shared)
                    self._following.add(id(spare))
                return getattr(shard, step)(spare, *arguments)

    @contextmanager
    def _spare(self, shard: Shard) -> Iterator[Iterate]:
        """Weights to work on. There are as many as shards have run at once."""
        try:
            spare = self._spares.pop()
        except IndexError:
            spare = Iterate(shard.problem.space)
        yield spare
        self._spares.append(spare)


def serve(key: str, request: Message, *loaded: object) -> Message | None:
    """The task behind every step. None says that this worker has restarted and lost its state."""
    if (state := _states.get(key)) is None:
        return None
    results, error = {}, None
    with _SERVING, warnings.catch_warnings(record=True) as caught, one_blas_thread():
        warnings.simplefilter("always", UserWarning)
        try:
            results = state.answer(request.open(), loaded)
        except Exception as fault:
            state.failed, error = True, _for_the_driver(fault)
    said = [
        (str(each.message), issubclass(each.category, InputWarning))
        for each in caught
        if issubclass(each.category, UserWarning)
    ]
    return Message(Reply(results, said, error))


def _for_the_driver(error: Exception) -> Exception:
    """A pickle drops the traceback and the cause, which show where a user's own code failed, so they go in a note."""
    origin = error.__cause__ if isinstance(error, InputError) else error
    try:
        pickle.loads(cloudpickle.dumps(error))
    except Exception:
        error = RuntimeError(f"{type(error).__name__}: {error}")
    if origin is not None:
        error.add_note("".join(["On the worker:\n", *traceback.format_exception(origin)]))
    return error
