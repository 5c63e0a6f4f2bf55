"""What travels between the driver and a worker."""

import pickle
from typing import Any, NamedTuple

import cloudpickle
import numpy as np
from distributed.protocol import dask_deserialize, dask_serialize

_APART = 2**16  # bytes; a smaller array is not worth a frame of its own


class Update(NamedTuple):
    """A call of a `WorkerState` method, which repeats on a worker what the driver has done."""

    method: str
    arguments: tuple[object, ...]


class Request(NamedTuple):
    updates: list[Update]  # what has happened since the last request
    numbers: list[int]  # the shards that are to take the step
    step: str  # a method of `Shard`, or "load"
    arguments: tuple[object, ...]


class Reply(NamedTuple):
    results: dict[int, Any]
    warnings: list[tuple[str, bool]]  # each one's text, and whether it is about the input
    error: Exception | None


class Message:
    """A pickle, which a scheduler passes on unread. Large arrays go beside it, so that no one on the way copies them.

    They must not change until it has arrived.
    """

    def __init__(self, content: Request | Reply) -> None:
        self._arrays: list[np.ndarray] = []
        self._pickle = cloudpickle.dumps(content, protocol=5, buffer_callback=self._keeps_inside)

    @property
    def n_bytes(self) -> int:
        return len(self._pickle) + sum(map(len, self._arrays))

    def _keeps_inside(self, buffer: pickle.PickleBuffer) -> bool:
        array = np.frombuffer(buffer.raw(), np.uint8)
        if len(array) >= _APART:
            self._arrays.append(array)
        return len(array) < _APART

    def open(self) -> Any:
        """The arrays are copies, since those from the network may be unaligned or read-only."""
        return pickle.loads(self._pickle, buffers=[array.copy().data for array in self._arrays])


# Dask's own way for a task's result is pickle's protocol 4, which would copy the arrays into the stream.
@dask_serialize.register(Message)
def _to_frames(message: Message) -> tuple[dict[str, int], list[Any]]:
    return {}, [message._pickle, *(array.data for array in message._arrays)]


@dask_deserialize.register(Message)
def _from_frames(header: dict[str, int], frames: list[Any]) -> Message:
    message = Message.__new__(Message)
    message._pickle = bytes(frames[0])
    message._arrays = [np.frombuffer(frame, np.uint8) for frame in frames[1:]]
    return message
