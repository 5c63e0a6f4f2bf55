"""`train` on a Dask cluster. Workers read the files; this process sees only how they were read, and the model."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING

import click

from structmargin.base.model import AnyModel, raise_or_warn
from structmargin.errors import InputError

from .command import Call
from .data import read_chunks, read_labelled
from .plugin import AnyPlugin, Reading

if TYPE_CHECKING:
    from distributed import Client


@contextmanager
def connected(call: Call) -> Iterator["Client"]:
    if call["scheduler"] and call["workers"]:
        raise click.UsageError("Give only one of --scheduler and --workers", call.context)
    if "-" in call["data"]:
        raise click.UsageError("Workers cannot read standard input; give a file for each shard", call.context)
    try:
        from structmargin.distributed.cluster import connect
    except ImportError:
        raise InputError("training on a cluster needs Dask: install structmargin[dask]") from None

    with connect(scheduler=call["scheduler"], workers=call["workers"]) as client:
        yield client


def settle_reading(call: Call, reading: Reading, client: "Client") -> Reading:
    """Have a worker look at the start of the first file, so that all shards are read alike."""
    if "edges" in reading:  # a worker has its own current folder
        reading["edges"] = os.path.abspath(reading["edges"])
    return client.submit(_first_look, call.plugin, _paths(call)[0], reading, pure=False).result()


def fit_shards(call: Call, reading: Reading, model: AnyModel, client: "Client") -> None:
    from structmargin.distributed.training import train

    raise_or_warn(train(model, [partial(_shard, call.plugin, path, dict(reading)) for path in _paths(call)], client))


def _paths(call: Call) -> list[str]:
    return [os.path.abspath(path) for path in call["data"]]  # a worker has its own current folder


def _first_look(plugin: AnyPlugin, path: str, reading: Reading) -> Reading:
    plugin.review(next(read_chunks(plugin, [path], reading, "train")), reading)
    return reading


def _shard(plugin: AnyPlugin, path: str, reading: Reading) -> tuple[object, ...]:
    from structmargin.distributed.shard import Located

    examples = read_labelled(plugin, [path], dict(reading))
    return Located(examples.X, examples.y, examples.weights, examples.place)
