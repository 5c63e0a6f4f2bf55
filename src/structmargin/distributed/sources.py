"""The forms in which a user gives shards."""

import dask
from distributed import Future

from structmargin.errors import InputError


def listed(shards: object) -> list[object]:
    """Each shard as a value, a function that gives it, a future or a delayed object."""
    if isinstance(shards, str | bytes | dict) or not hasattr(shards, "__iter__") or dask.is_dask_collection(shards):
        raise InputError(f"shards must be a list with an item for each shard, not {type(shards).__name__}")
    sources = [dask.delayed(_together)(*shard) if _has_remote_part(shard) else shard for shard in shards]
    if not sources:
        raise InputError("there are no shards")
    return sources


def is_remote(source: object) -> bool:
    return isinstance(source, Future) or dask.is_dask_collection(source)


def _has_remote_part(shard: object) -> bool:
    return isinstance(shard, tuple) and any(map(is_remote, shard))


def _together(*parts: object) -> tuple[object, ...]:
    return parts
