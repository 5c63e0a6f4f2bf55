"""Reaching a cluster, and checking that its workers run this release."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import dask
from distributed import Client, LocalCluster, get_client

from structmargin import __version__
from structmargin.errors import InputError

WAIT = 60.0  # seconds to wait for a worker where the cluster has none
_LOCAL = {
    # By Dask's default, malloc returns large blocks to the system at once, and every batch waits for new pages.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None,
    # These two feed a dashboard, and take a tenth of a core from two workers.
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "500ms",
    # This long after a worker's death (15 s by default), the cluster drops it for good if it is restarting just then.
    "distributed.deploy.lost-worker-timeout": "365d",
}


@contextmanager
def connect(scheduler: str | None = None, workers: int | None = None) -> Iterator[Client]:
    """A client of the scheduler at an address, or of new worker processes that listen on loopback only."""
    if scheduler:
        try:
            client = Client(scheduler, timeout=10, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"cannot reach a Dask scheduler at {scheduler}: {error}") from None
        with client:
            yield client
        return
    options = {"host": "127.0.0.1", "dashboard_address": None, "memory_limit": None, "silence_logs": logging.CRITICAL}
    # Without a dashboard the scheduler still serves HTTP, by default on every interface.
    http = {"dashboard_address": "127.0.0.1:0", "dashboard": False}
    with (
        dask.config.set(_LOCAL),
        LocalCluster(n_workers=workers, threads_per_worker=1, scheduler_kwargs=http, **options) as cluster,
        Client(cluster, set_as_default=False, direct_to_workers=True) as client,
    ):
        yield client


def current(client: Client | None) -> Client:
    if client is not None:
        return client
    try:
        return get_client()
    except ValueError:
        raise InputError("there is no Dask client: pass client=, or first create a dask.distributed.Client") from None


def checked_workers(client: Client) -> list[str]:
    """The workers' addresses, once there is one, and each is known to have this release of the package."""

    def version() -> str:  # defined here so that it travels whole, to workers that may lack this module
        import structmargin

        return structmargin.__version__

    try:
        client.wait_for_workers(1, timeout=WAIT)
    except TimeoutError:
        raise InputError(f"the cluster has had no worker for {WAIT:.0f} s; start one with `dask worker`") from None
    answers: dict[str, Any] = client.run(version, on_error="return")
    for address, answer in answers.items():
        if answer != __version__ and not isinstance(answer, OSError):  # that is a worker on its way out
            has = f"structmargin {answer}" if isinstance(answer, str) else f"no structmargin that imports ({answer!r})"
            raise InputError(f"the worker {address} has {has}, but this process has {__version__}; install the same")
    return sorted(address for address, answer in answers.items() if answer == __version__)
