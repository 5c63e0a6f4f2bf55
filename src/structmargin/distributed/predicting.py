"""`predict` on a cluster."""

from collections.abc import Iterable
from typing import Any

import dask
from distributed import Client, Future

from structmargin.errors import ExampleError

from .cluster import checked_workers, current
from .sources import is_remote, listed


def predict(model: Any, shards: Iterable[object], client: Client | None = None) -> list[Future]:
    """Predict on a Dask cluster, for inputs that are larger than one machine's memory.

    Each shard is an X, or a delayed object, a future or a function without arguments that gives one. Returns a future
    for each shard's predictions, which stay on the workers until they are gathered or written.
    """
    from sklearn.utils.validation import check_is_fitted

    check_is_fitted(model)
    sources, client = listed(shards), current(client)
    checked_workers(client)
    shared = dask.delayed(model, traverse=False)
    inputs = [source if is_remote(source) else dask.delayed(source, traverse=False) for source in sources]
    return client.compute([dask.delayed(_predict)(shared, number, X) for number, X in enumerate(inputs)])


def _predict(model: Any, number: int, X: object) -> object:
    try:
        return model.predict(X() if callable(X) else X)
    except ExampleError as error:
        error.shard = number
        raise
