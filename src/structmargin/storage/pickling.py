"""Pickles that hold a public class and its model-file state, and nothing that depends on the package's layout."""

from typing import Any, ClassVar, Self

from structmargin import old_pickles

from .container import FORMAT
from .migrations import State, migrate_parameter

STORED = "_stored"  # the key under which a pickle's state holds the format version and the model-file state


class ShallowCopy:
    """Lets `copy.copy` share the attributes, where it would rebuild them from `__getstate__`."""

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin


class PicklesAsState(ShallowCopy):
    """For a public class that a model file stores as a parameter, through `_to_state` and `_from_state`.

    Attributes that are not listed in `_rebuilt` are pickled as they are, such as those of a user's subclass.
    """

    _rebuilt: ClassVar[tuple[str, ...]]  # the private attributes that `_from_state` sets

    def _to_state(self) -> State:
        raise NotImplementedError

    def __getstate__(self) -> State:
        attributes = {name: value for name, value in vars(self).items() if name not in self._rebuilt}
        return {**attributes, STORED: (FORMAT, self._to_state() if len(attributes) < len(vars(self)) else None)}

    def __setstate__(self, attributes: State) -> None:
        kind: Any = next(kind for kind in type(self).__mro__ if kind.__module__ == "structmargin")
        if STORED in attributes:
            attributes = dict(attributes)
            version, state = attributes.pop(STORED)
        else:
            version, (attributes, state) = 1, old_pickles.split_parameter(kind.__name__, attributes)
        if state is not None:
            vars(self).update(vars(kind._from_state(migrate_parameter(kind.__name__, state, version))))
        vars(self).update(attributes)
