"""The driver's pool of workers: which holds which shards, calling them all, and replacing a lost one."""

import pickle
import uuid
import warnings
from collections import Counter
from concurrent.futures import wait
from contextlib import ExitStack, suppress
from typing import Any

import cloudpickle
from distributed import Client, Future

from structmargin.errors import InputError, InputWarning

from .calls import WorkerCall
from .cluster import checked_workers
from .messages import Message, Request, Update
from .sources import is_remote
from .worker_state import Lease, serve

_MAX_LOSSES = 4  # of one shard. One that keeps killing its worker, say for want of memory, must end the run.
_POLL = 0.25  # seconds between looks at whether the workers that are being waited for still live


class WorkerLost(Exception):
    """A step did not finish. The shards that remain are whole; `WorkerPool.rebuild_lost_shards` makes the others."""


class WorkerPool:
    def __init__(self, client: Client, sources: list[object]) -> None:
        self.client, self.sources = client, sources
        self.n_bytes = 0  # of all requests and replies
        self._key = f"structmargin-{uuid.uuid4().hex}-"  # and a worker's address, as workers may share a process
        self._leases: dict[str, WorkerCall] = {}
        self._homes: dict[int, str] = {}
        self._unready = set(range(len(sources)))
        self._updates: list[Update] = []
        self._standing: dict[str, bytes] = {}  # the arguments of the steps that a rebuilt shard must repeat, in order
        self._losses: Counter[int] = Counter()
        self._said: set[str] = set()

    def close(self) -> None:
        while self._leases:
            self._leases.popitem()[1].release()

    def tell(self, method: str, *arguments: object) -> None:
        """Queue a call of a `WorkerState` method, which goes with the next request."""
        self._updates.append(Update(method, arguments))

    def call(self, step: str, *arguments: object) -> dict[int, Any]:
        """Have every shard take a step. Returns the results by shard, in order, or raises `WorkerLost`."""
        updates, self._updates = self._updates, []
        return self._call(list(self._homes), step, arguments, updates)

    def call_with_retry(self, step: str, *arguments: object, standing: bool = False) -> dict[int, Any]:
        """Like `call`, for a step that may be repeated. A `standing` one is repeated for shards rebuilt later."""
        self.forget(step)
        while True:
            self.rebuild_lost_shards()
            with suppress(WorkerLost):
                results = self.call(step, *arguments)
                if standing:
                    self._standing[step] = cloudpickle.dumps(arguments)
                return results

    def forget(self, step: str) -> None:
        """Let rebuilt shards no longer repeat this standing step, or those after it."""
        steps = list(self._standing)
        for outdated in steps[steps.index(step) :] if step in steps else ():
            del self._standing[outdated]

    def rebuild_lost_shards(self) -> None:
        """Give a worker to each shard that lacks one, and bring it as far as the others were before training."""
        while numbers := sorted(self._unready):
            with suppress(WorkerLost):  # those whose workers live start again where they are, so no stale copy stays
                self._load(numbers)
                for step, arguments in self._standing.items():
                    self._call(numbers, step, pickle.loads(arguments), [])
                self._unready.clear()

    def _load(self, numbers: list[int]) -> None:
        while not (workers := checked_workers(self.client)):
            pass
        load = Counter(self._homes.values())
        fair = -(-len(self.sources) // len(workers))
        for number in sorted(set(numbers) - self._homes.keys()):
            source = self.sources[number]
            holders = self.client.who_has([source]).get(source.key, ()) if isinstance(source, Future) else ()
            home = min(workers, key=lambda worker: (worker not in holders or load[worker] >= fair, load[worker]))
            self._homes[number] = home
            load[home] += 1
        new = {self._homes[number] for number in numbers} - self._leases.keys()
        for home in new:
            self._leases[home] = WorkerCall(self.client, home, Lease, self._key + home, actor=True)
        self._wait([self._leases[home] for home in new])
        with ExitStack() as held:
            self._replies([self._deliver(number, held) for number in numbers])

    def _deliver(self, number: int, held: ExitStack) -> WorkerCall:
        home, source = self._homes[number], self.sources[number]
        if not is_remote(source):
            return self._serve(held, home, Request([], [number], "load", (source,)))
        if not isinstance(source, Future):
            source = self.client.compute(source, workers=[home], allow_other_workers=True)
            held.callback(source.release)
        elif source.cancelled():
            raise InputError(
                f"shard {number} was lost with its worker, and Dask cannot make it again. Give shards as delayed "
                "objects, functions or computed futures, not as scattered data."
            )
        return self._serve(held, home, Request([], [number], "load", ()), source)

    def _call(
        self, numbers: list[int], step: str, arguments: tuple[object, ...], updates: list[Update]
    ) -> dict[int, Any]:
        shares: dict[str, list[int]] = {}
        for number in sorted(numbers):
            shares.setdefault(self._homes[number], []).append(number)
        with ExitStack() as held:
            return self._replies(
                [self._serve(held, home, Request(updates, share, step, arguments)) for home, share in shares.items()]
            )

    def _serve(self, held: ExitStack, home: str, request: Request, *loaded: Future) -> WorkerCall:
        message = Message(request)
        self.n_bytes += message.n_bytes
        call = WorkerCall(self.client, home, serve, self._key + home, message, *loaded)
        held.callback(call.release)
        return call

    def _replies(self, calls: list[WorkerCall]) -> dict[int, Any]:
        results = {}
        for message in self._wait(calls):
            self.n_bytes += message.n_bytes
            reply = message.open()
            for text, about_input in reply.warnings:
                if text not in self._said:
                    self._said.add(text)
                    warnings.warn(text, InputWarning if about_input else UserWarning, stacklevel=2)
            if reply.error is not None:
                raise reply.error
            results.update(reply.results)
        return dict(sorted(results.items()))

    def _wait(self, calls: list[WorkerCall]) -> list[Any]:
        """Let every task end, on the workers that live, so that no step is still running when the next begins."""
        lost: set[str] = set()
        while wait([each.outcome for each in calls if each.home not in lost], timeout=_POLL).not_done:
            lost = self._leases.keys() - self.client.nthreads().keys()
        messages = [(each.home, each.outcome.result()) for each in calls if each.home not in lost]
        self._give_up(lost | {home for home, message in messages if message is None})
        return [message for _, message in messages if message is not None]

    def _give_up(self, workers: set[str]) -> None:
        if not workers:
            return
        for worker in workers & self._leases.keys():
            self._leases.pop(worker).release()
        for number in [number for number, home in self._homes.items() if home in workers]:
            del self._homes[number]
            self._unready.add(number)
            self._losses[number] += 1
            if self._losses[number] >= _MAX_LOSSES:
                raise InputError(
                    f"shard {number} has lost its worker {_MAX_LOSSES} times. It may need more memory than a worker "
                    "has, or crash the worker; see the workers' logs, or use smaller shards."
                )
        warnings.warn(f"Lost the worker {', '.join(sorted(workers))}; rebuilding its shards.", stacklevel=2)
        raise WorkerLost
