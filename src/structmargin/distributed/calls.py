"""A Dask task for one worker: sending it, fetching its result, and letting it go."""

import asyncio
from typing import Any

import dask
from distributed import Client, KilledWorker
from distributed.client import FutureCancelledError

_NO_ADVICE_TO_SCATTER = {"distributed.admin.large-graph-warning-threshold": "1PB"}  # a message is used only once


class WorkerCall:
    """`outcome` is a standard future for the task's result (True for an actor), or None if it was lost with its worker.

    It is to be polled in place of Dask's future. A timeout there cancels a transfer that is under way, so that a large
    reply never arrives, and leaves a reference cycle that keeps the task's memory on the worker.
    """

    def __init__(self, client: Client, home: str, *call: Any, actor: bool = False) -> None:
        self.home = home
        with dask.config.set(_NO_ADVICE_TO_SCATTER):
            self._task = client.submit(*call, workers=[home], allow_other_workers=False, pure=False, actor=actor)
        loop: Any = client.loop
        self.outcome = asyncio.run_coroutine_threadsafe(self._follow(actor), loop.asyncio_loop)

    async def _follow(self, actor: bool) -> Any:
        try:
            if not actor:
                return await self._task.result()
            return None if await self._task.exception() else True  # a handle to the actor would keep it alive
        except (KilledWorker, FutureCancelledError):
            return None

    def release(self) -> None:
        """Free the worker now, though a traceback may hold this object for long."""
        self._task.release()
