"""Between the caller's tensors and the arrays that the searches take.

A search runs on a float64 copy of the scores, on the CPU, and names the scores that an output adds up. Those are then
summed from the tensors themselves, which gives the result its gradient, its device and its type.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar, cast

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from structmargin.errors import ExampleError, InputError

F = TypeVar("F", bound=Callable[..., object])
Values = Tensor | ArrayLike

IGNORED = -100  # PyTorch's label for a place that has none
_HUGE = 1e30  # Scores below minus this are masks, such as `finfo(dtype).min`. Sums of smaller ones cannot overflow.


def eager(function: F) -> F:
    """Keep `torch.compile` out of a function, since it cannot trace a search."""
    return cast(F, torch.compiler.disable(function))


class Terms(NamedTuple):
    """For each example, a weighted sum of scores. `place` counts through the tensors of a `Scores`."""

    example: np.ndarray
    place: np.ndarray
    weight: np.ndarray

    @classmethod
    def difference(cls, example: np.ndarray, added: np.ndarray, subtracted: np.ndarray) -> "Terms":
        """Of two outputs whose parts correspond one to one. Shared parts are left out, so they cost no digits."""
        differ = (added != subtracted).nonzero()[0]
        places, weights = np.empty(2 * len(differ), np.int64), np.ones(2 * len(differ))
        places[::2], places[1::2], weights[1::2] = added[differ], subtracted[differ], -1.0
        return cls(example[differ].repeat(2), places, weights)

    @classmethod
    def difference_of_lists(cls, added: Sequence[np.ndarray], subtracted: Sequence[np.ndarray]) -> "Terms":
        """Of any two outputs, given as each example's places."""
        lists, n = [*added, *subtracted], max(len(added), 1)
        owners = np.arange(len(lists)).repeat([len(each) for each in lists])
        keys = np.concatenate([np.zeros(0, np.int64), *lists]) * n + owners % n
        distinct, numbers = np.unique(keys, return_inverse=True)
        weights = np.bincount(numbers, np.where(owners < n, 1.0, -1.0), len(distinct))
        places, examples = np.divmod(distinct[weights != 0], n)
        return cls(examples, places, weights[weights != 0])


class Scores:
    """Tensors of scores, flattened and laid end to end. Half precision is widened, so that sums keep their digits."""

    def __init__(self, **tensors: Tensor) -> None:
        first, dtype, size = next(iter(tensors)), torch.float32, 0
        self.starts, self._tensors, self._values = dict[str, int](), tensors, cast(np.ndarray | None, None)
        for name, tensor in tensors.items():
            require_scores(name, tensor)
            if tensor.device != tensors[first].device:
                raise InputError(f"{first} is on {tensors[first].device} but {name} is on {tensor.device}")
            dtype = torch.float64 if tensor.dtype == torch.float64 else dtype
            self.starts[name], size = size, size + tensor.numel()
        pieces = [(tensor if tensor.dtype == dtype else tensor.to(dtype)).flatten() for tensor in tensors.values()]
        self.flat = pieces[0] if len(pieces) == 1 else torch.cat(pieces)

    @property
    def values(self) -> np.ndarray:
        """All the scores, on the CPU. They may share the caller's memory, so they are never to be changed."""
        if self._values is None:
            self._values = self.flat.numpy(force=True)
        return self._values

    def array(self, name: str) -> np.ndarray:
        """One tensor's part of `values`."""
        start, tensor = self.starts[name], self._tensors[name]
        return self.values[start : start + tensor.numel()].reshape(tensor.shape)

    def places(self, name: str) -> np.ndarray:
        """The place of each of a tensor's scores."""
        tensor = self._tensors[name]
        return self.starts[name] + np.arange(tensor.numel()).reshape(tensor.shape)

    def total(self, terms: Terms, constants: np.ndarray) -> Tensor:
        """Each example's constant plus its terms."""
        gathered = self.flat.index_select(0, self.integers(terms.place)) * self.floats(terms.weight)
        return self.floats(constants).index_add(0, self.integers(terms.example), gathered)

    def grand_total(self, terms: Terms, constant: float) -> Tensor:
        """A constant plus all terms, which takes fewer steps of autograd than `total`."""
        return self.flat.index_select(0, self.integers(terms.place)).dot(self.floats(terms.weight)) + constant

    def floats(self, array: np.ndarray) -> Tensor:
        """An array in the scores' type and on their device, which may have no float64."""
        narrowed = np.ascontiguousarray(array, np.float64 if self.flat.dtype == torch.float64 else np.float32)
        return self._moved(narrowed)

    def integers(self, array: np.ndarray) -> Tensor:
        return self._moved(np.ascontiguousarray(array, np.int64))

    def _moved(self, array: np.ndarray) -> Tensor:
        tensor = torch.from_numpy(array)
        return tensor if self.flat.is_cpu else tensor.to(self.flat.device)


def require_scores(name: str, tensor: object, *axes: str | int) -> tuple[int, ...]:
    """The shape of a tensor of floats. Each of the `axes`, if given, is a name or the size that it must have."""
    if not isinstance(tensor, Tensor) or not tensor.is_floating_point():
        found = tensor.dtype if isinstance(tensor, Tensor) else type(tensor).__name__
        raise InputError(f"{name} must be a tensor of floats, not {found}")
    shape = tuple(tensor.shape)
    if axes and (
        len(axes) != len(shape) or any(isinstance(a, int) and a != n for a, n in zip(axes, shape, strict=True))
    ):
        raise InputError(f"{name} must have the shape ({', '.join(map(str, axes))}), not {shape}")
    return shape


def are_ordinary(scores: np.ndarray) -> bool:
    """Whether no score is a mask, NaN or huge. `argmin` and `argmax` start far sooner than `min` and `max`."""
    return not scores.size or -_HUGE < scores.item(scores.argmin()) <= scores.item(scores.argmax()) < _HUGE


def searchable(scores: np.ndarray, blame: Callable[[int, str], InputError]) -> np.ndarray:
    """A float64 copy of scores, in which a mask is −inf. `blame` makes the error for a row with an unusable score."""
    copy = np.array(scores, np.float64, order="C")
    if not are_ordinary(scores):
        for place in np.argwhere(~(copy < _HUGE))[:1]:
            value = copy[tuple(place)]
            raise blame(int(place[0]), "a score is NaN" if np.isnan(value) else f"a score is too large: {value:g}")
        copy[copy <= -_HUGE] = -np.inf
    return copy


def array_of(name: str, given: Values) -> np.ndarray:
    """A tensor on any device, an array or nested lists, as an array."""
    if isinstance(given, Tensor):
        return (given.float() if given.dtype == torch.bfloat16 else given).numpy(force=True)
    try:
        return np.asarray(given)
    except ValueError:
        raise InputError(f"{name} must be a tensor, with its rows padded to one length") from None


def integers_of(name: str, given: Values, shape: tuple[int, ...] | None = None) -> np.ndarray:
    array = array_of(name, given)
    if array.dtype.kind not in "iu" and array.size:
        raise InputError(f"{name} must be integers, not {array.dtype}")
    if shape is not None:
        require_shape(name, array, shape)
    return array.astype(np.int64, copy=False)


def mask_of(given: Values | None, shape: tuple[int, ...]) -> np.ndarray:
    """Booleans, from those or from ones and zeros. Without a mask, everything counts."""
    if given is None:
        return np.ones(shape, bool)
    mask = array_of("mask", given)
    require_shape("mask", mask, shape)
    if mask.dtype != bool:
        for place in np.argwhere((mask != 0) & (mask != 1))[:1]:
            raise ExampleError(
                place[0], f"the mask must be 1 where a place counts and else 0, not {mask[tuple(place)]}"
            )
    return mask.astype(bool, copy=False)


def lengths_of(name: str, given: Values | None, batch: int, least: int, most: int) -> np.ndarray:
    """Each example's length, which by default is the most that the scores have room for."""
    lengths = np.full(batch, most) if given is None else integers_of(name, given, (batch,))
    for example in np.flatnonzero((lengths < least) | (lengths > most))[:1]:
        raise ExampleError(example, f"{name} has {lengths[example]}, and the scores allow {least} to {most}")
    return lengths


def require_shape(name: str, array: np.ndarray, shape: tuple[int, ...]) -> None:
    if array.shape != shape:
        raise InputError(f"{name} must have the shape {shape} to fit the scores, not {array.shape}")
