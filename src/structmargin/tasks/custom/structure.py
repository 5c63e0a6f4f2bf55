"""A user's own structure, called with checks on everything that it returns."""

import copy
import inspect
import math
import reprlib
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import Any, NoReturn, Protocol, cast

import numpy as np

from structmargin import limits
from structmargin.base.examples import as_list
from structmargin.engine.objective import Objective
from structmargin.errors import ExampleError, InputError
from structmargin.naming import public
from structmargin.parameters import require_flag

Entries = tuple[np.ndarray, np.ndarray]  # a sparse vector's indices, which may repeat, and its values
Vector = np.ndarray | Entries
Pair = tuple[object, object]  # an input and an output

_METHODS = (
    "joint_feature",
    "joint_kernel",
    "loss",
    "argmax",
    "loss_augmented_argmax",
    "most_violated",
    "outputs",
    "complete",
    "first_completion",
)


@public
class Structure:
    """What `StructuralSVM` learns. Any object with these methods serves; deriving from this class is optional.

    Required:

    - `joint_feature(x, y)`: Ψ, as a 1-D array or a SciPy sparse row, always of the same length.
    - `loss(y_true, y)`: Δ, at least 0, and 0 for `y_true`.
    - `argmax(x, w)`: the output with the highest <w, Ψ>. The weights are read-only.
    - `loss_augmented_argmax(x, y_true, w)`: the output with the highest Δ + <w, Ψ>.

    Optional:

    - `prepare(X, y)`: runs once before training, to set vocabularies and sizes.
    - `merge(shards)`: on a cluster, sets the same from a list of copies that were each prepared on one shard.
    - `weight_names()`: a name for each weight, by which `init` and `update` find it again if the sizes change.
    - `grow(X, y)`: runs before an update, in place of `prepare`, to extend the vocabularies. It needs `weight_names`.
    - `outputs(x)`: all outputs. It replaces every search, in every formulation.
    - `most_violated(x, y_true, w, objective)`: the output with the highest `objective.violation(loss, margin)`, where
      the margin is <w, Ψ(x, y_true) − Ψ(x, y)>. It serves slack rescaling and the quadratic penalty.
    - `joint_feature(x, y, y_true)`: with a third parameter of this name, Ψ may depend on the truth, as in ranking.
    - `joint_kernel(x, y, x2, y2)`: in place of `joint_feature`, for a structure with `outputs`.

    Where the training outputs are incomplete, add both of these. `y_true` is then the observed output everywhere, and
    `most_violated` gets a fifth argument, the completion from which margins are measured.

    - `complete(x, y, w)`: the full output with the highest <w, Ψ> that agrees with the observed y. Its loss is 0.
    - `first_completion(x, y)`: the full output to start from.

    A search that may miss its maximum, but can bound it, returns `Bounded(output, bound)`. The certificate then holds.

    Attributes
    ----------
    exact : bool, default True
        False where the searches are approximate and give no bound. Then no gap is claimed.
    nonnegative : indices, a mask or a slice, default ()
        The weights that are held at 0 or above, in every call of a search too.
    """

    exact: bool = True
    nonnegative: Sequence[int] | np.ndarray | slice = ()


@public
@dataclass(frozen=True)
class Bounded:
    """What a search returns where it may have missed the maximum: its output, and a bound that no output exceeds.

    The bound is on what that search maximises: <w, Ψ> for `argmax`, Δ + <w, Ψ> for `loss_augmented_argmax`, and the
    violation for `most_violated`.
    """

    output: object
    bound: float


class UserStructure(Protocol):
    """The methods that a structure may have (see `Structure`). Most are optional, so ask `has` before a call."""

    joint_feature: Callable[..., object]  # with or without the parameter y_true
    most_violated: Callable[..., object]  # with or without the completion

    def joint_kernel(self, x: object, y: object, x2: object, y2: object, /) -> object: ...
    def loss(self, y_true: object, y: object, /) -> object: ...
    def argmax(self, x: object, w: np.ndarray, /) -> object: ...
    def loss_augmented_argmax(self, x: object, y_true: object, w: np.ndarray, /) -> object: ...
    def complete(self, x: object, y: object, w: np.ndarray, /) -> object: ...
    def first_completion(self, x: object, y: object, /) -> object: ...
    def outputs(self, x: object, /) -> Iterable[object]: ...
    def prepare(self, X: object, y: object, /) -> None: ...
    def merge(self, shards: list["UserStructure"], /) -> None: ...


class Fault(InputError):
    """A structure returned something that it must not."""


def unwrapped(answer: object) -> tuple[object, float | None]:
    """A search's output, and its bound if it gave one."""
    if not isinstance(answer, Bounded):
        return answer, None
    if not math.isfinite(bound := _real(answer.bound)):
        raise Fault(f"a search returned the bound {reprlib.repr(answer.bound)}; it must be a finite number")
    return answer.output, bound


def has(structure: object, method: str) -> bool:
    return callable(getattr(structure, method, None))


def working_copy(structure: object) -> UserStructure:
    """Check that a structure has the methods that prediction needs, and return a deep copy of it."""
    if isinstance(structure, type):
        raise InputError(f"structure must be an instance: pass {structure.__name__}(), not the class")
    name = f"the structure ({type(structure).__name__})"
    if not has(structure, "loss"):
        raise InputError(f"{name} needs the method loss(y_true, y)")
    if not has(structure, "joint_feature") and not (has(structure, "joint_kernel") and has(structure, "outputs")):
        raise InputError(f"{name} needs joint_feature(x, y), or both joint_kernel(x, y, x2, y2) and outputs(x)")
    if not has(structure, "argmax") and not has(structure, "outputs"):
        raise InputError(f"{name} needs argmax(x, w) or outputs(x)")
    checked = cast(UserStructure, structure)
    if not has(structure, "argmax") and takes_truth(checked):
        raise InputError(f"{name} needs argmax(x, w): its joint_feature takes y_true, which prediction lacks")
    try:
        return copy.deepcopy(checked)
    except (TypeError, copy.Error) as error:
        raise InputError(
            f"{name} cannot be copied: {error}. Open files and connections on first use, or give it __getstate__."
        ) from error


def is_latent(structure: object) -> bool:
    """Whether the structure completes its training outputs."""
    found = [method for method in ("complete", "first_completion") if has(structure, method)]
    if len(found) == 1:
        raise InputError(
            f"the structure has {found[0]}, but hidden outputs need both complete(x, y, w) and first_completion(x, y). "
            "Add the other, or rename this method if it does something else"
        )
    if found and not has(structure, "joint_feature"):
        raise InputError("complete needs joint_feature: with joint_kernel there are no weights to give it")
    return bool(found)


def first_truth(structure: UserStructure, x: object, y_true: object) -> object:
    """The full output that training starts from, checked to have no loss."""
    if has(structure, "first_completion"):
        return _agreeing(structure, "first_completion", y_true, structure.first_completion(x, y_true))
    check_truth(structure, y_true)
    return y_true


def completion(structure: UserStructure, x: object, y_true: object, w: np.ndarray) -> object:
    return _agreeing(structure, "complete", y_true, unwrapped(structure.complete(x, y_true, w))[0])


def _agreeing(structure: UserStructure, method: str, y_true: object, y: object) -> object:
    if (value := loss(structure, y_true, y)) != 0:
        shown = " ".join(reprlib.repr(y).split())
        raise Fault(f"{method} returned {shown}, whose loss is {value:g}; {method} must agree with the observed output")
    return y


def most_violated(
    structure: UserStructure, x: object, y_true: object, w: np.ndarray, objective: Objective, truth: object
) -> object:
    """Call the structure's search. `truth` is the full true output, which only a latent structure is given."""
    return structure.most_violated(x, y_true, w, objective, *[truth] * has(structure, "complete"))


def is_exact(structure: UserStructure) -> bool:
    exact = getattr(structure, "exact", True)
    require_flag("the structure's exact", exact)
    return bool(exact)


def nonnegative(structure: UserStructure, size: int) -> np.ndarray:
    chosen = getattr(structure, "nonnegative", ())
    try:
        return np.arange(size)[chosen if isinstance(chosen, slice) else list(() if chosen is None else chosen)]
    except (IndexError, TypeError):
        shown = reprlib.repr(chosen)
        raise Fault(f"the structure's nonnegative must list indices below {size}, not {shown}") from None


def one_by_one(items: Any) -> list[object]:
    """Split a collection of inputs or outputs into the single items that the structure's methods receive."""
    if isinstance(items, Mapping):
        raise InputError("the examples must be in a list, an array or a data frame, not in a mapping")
    return as_list(items.tocsr() if hasattr(items, "tocsr") else items)


@contextmanager
def blaming(example: int) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        blame(error, example)


def blame(error: Exception, example: int) -> NoReturn:
    """Raise an `ExampleError` for an error in an example. It can be pickled, which the user's own error may not."""
    if isinstance(error, Fault):
        raise ExampleError(example, str(error)) from None
    names = (frame.f_code.co_name for frame, _ in traceback.walk_tb(error.__traceback__) if "self" in frame.f_locals)
    method = next((f"'s {name}" for name in names if name in _METHODS), "")
    cause = f"the structure{method} raised {type(error).__name__}: {error}"
    if isinstance(error, ValueError) and "read-only" in str(error):
        cause += ". The weights are read-only, and so are their slices: work on a copy"
    raise ExampleError(example, cause) from error


def takes_truth(structure: UserStructure) -> bool:
    """Whether `joint_feature` requires a parameter called y_true."""
    try:
        parameter = inspect.signature(structure.joint_feature).parameters.get("y_true")
    except (AttributeError, TypeError, ValueError):
        return False
    return parameter is not None and parameter.default is parameter.empty


class Features:
    """A structure's Ψ in float64. Without a `size`, the first call sets it."""

    def __init__(self, structure: UserStructure, size: int = 0) -> None:
        self.structure, self.size, self.takes_truth = structure, size, takes_truth(structure)

    def __call__(self, x: object, y: object, y_true: object) -> Vector:
        """The result may be the structure's own buffer, so use it before the next call."""
        method = self.structure.joint_feature
        psi = method(x, y, y_true=y_true) if self.takes_truth else method(x, y)
        if type(psi) is np.ndarray and psi.shape == (self.size,) and psi.dtype == float and self.size:
            return psi
        vector, size = _vector(psi)
        if self.size not in (0, size):
            raise Fault(
                f"joint_feature returned {size} features here and {self.size} before; its dimension must not change"
            )
        self.size = size
        return vector

    def kept(self, x: object, y: object, y_true: object) -> Vector:
        """Ψ as a copy that is safe to keep, checked to be finite."""
        psi = self(x, y, y_true)
        check_finite(psi[1] if isinstance(psi, tuple) else psi)
        return psi if isinstance(psi, tuple) else psi.copy()


def _vector(psi: Any) -> tuple[Vector, int]:
    is_sparse = hasattr(psi, "tocoo")
    try:
        array = psi if is_sparse else np.asarray(psi)
        numeric = array.dtype.kind in "biuf"
    except ValueError:  # ragged
        numeric = False
    if not numeric:
        raise Fault(f"joint_feature returned {reprlib.repr(psi)}, not a 1-D array or a sparse row of real numbers")
    shape = array.shape
    if not shape or shape[:-1] not in ((), (1,)) or not shape[-1]:
        raise Fault(f"joint_feature returned shape {shape}; it must be a 1-D array or one sparse row, and not empty")
    if not is_sparse:
        return array.astype(np.float64).ravel(), shape[-1]
    row = psi if psi.format in ("csr", "coo") else psi.tocoo()
    indices = row.indices if row.format == "csr" else row.col
    if len(indices) and not 0 <= indices.min() <= indices.max() < shape[-1]:  # SciPy does not check a CSR row's
        raise Fault(f"joint_feature returned a sparse row with an index outside its {shape[-1]} columns")
    return (indices.astype(np.int32), row.data.astype(np.float64)), shape[-1]


def check_finite(values: np.ndarray | float) -> None:
    if not np.isfinite(values).all():
        raise Fault("joint_feature returned a value that is NaN or infinite")


def score(psi: Vector, w: np.ndarray) -> float:
    """<w, Ψ>."""
    value = float(w[psi[0]] @ psi[1] if isinstance(psi, tuple) else psi @ w)
    if not math.isfinite(value):
        check_finite(value)
    return value


def loss(structure: UserStructure, y_true: object, y: object) -> float:
    value = structure.loss(y_true, y)
    if 0 <= (number := _real(value)) < math.inf:
        return number
    raise Fault(f"loss returned {reprlib.repr(value)}; it must be a finite number of at least 0")


def kernel(structure: UserStructure, one: Pair, other: Pair) -> float:
    """The joint kernel between two (x, y) pairs."""
    value = structure.joint_kernel(*one, *other)
    if math.isfinite(number := _real(value)):
        return number
    raise Fault(f"joint_kernel returned {reprlib.repr(value)}; it must be a finite number")


def _real(value: Any) -> float:
    try:
        return math.nan if isinstance(value, str) else float(value)
    except (TypeError, ValueError):
        return math.nan


def check_truth(structure: UserStructure, y_true: object) -> None:
    if (value := loss(structure, y_true, y_true)) != 0:
        raise Fault(f"loss(y, y) is {value:g}; it must be 0 at the truth")


def outputs(enumerate_outputs: Callable[[object], Iterable[object]], x: object) -> list[object]:
    most = limits.OUTPUTS.value
    listed = list(islice(enumerate_outputs(x), most + 1))
    if not listed:
        raise Fault("outputs returned nothing")
    if len(listed) > most:
        raise Fault(
            f"outputs gave more than the limit of {most:,}. Write searches in its place, or set "
            f"{limits.OUTPUTS.variable} to raise the limit"
        )
    return listed


def read_only(w: np.ndarray) -> np.ndarray:
    view = w.view()
    view.flags.writeable = False
    return view
