"""The state of a user's structure: its attributes, their digests, and whether they can be saved or pickled."""

import pickle
import secrets
from types import CodeType, FunctionType
from typing import Any

import numpy as np

from structmargin.engine.problem import fingerprint
from structmargin.errors import InputError

from .structure import UserStructure

_UNPICKLABLE = (pickle.PicklingError, TypeError, AttributeError, ValueError)
_SCALARS = (type(None), bool, int, float, str, bytes)


def attributes(structure: object) -> dict[str, object]:
    """An object's own attributes, those in slots included."""
    names = (getattr(kind, "__slots__", ()) for kind in type(structure).__mro__)
    slots = (name for some in names for name in ([some] if isinstance(some, str) else some) if name[:2] != "__")
    own = {name: getattr(structure, name) for name in slots if hasattr(structure, name)}
    return {**own, **getattr(structure, "__dict__", {})}


def digest(value: object) -> str | None:
    """A hash of a value, or None if it cannot be pickled."""
    import joblib

    try:
        return str(joblib.hash(value))
    except _UNPICKLABLE:
        return None


def identity(value: object) -> str:
    """A digest of a value or a function. What cannot be pickled gets a random one, so no stale constraint is reused."""
    if isinstance(value, FunctionType):
        captured = [cell.cell_contents for cell in value.__closure__ or ()]
        data = [_code(item.__code__) if isinstance(item, FunctionType) else item for item in captured]
        return repr((_code(value.__code__), identity((value.__defaults__, value.__kwdefaults__, data))))
    return digest(value) or secrets.token_hex()


def structure_digest(structure: object) -> int:
    """A hash of a structure's attributes, and of the code and constants of its classes."""
    parts = [(name, identity(value)) for name, value in sorted(attributes(structure).items())]
    for kind in type(structure).__mro__[:-1]:
        for name, member in vars(kind).items():
            member = getattr(member, "__func__", member)
            if not name.startswith("__") and isinstance(member, FunctionType):
                parts.append((name, _code(member.__code__)))
            elif not name.startswith("__") and is_plain(member):
                parts.append((name, identity(member)))
    return fingerprint(parts)


def _code(code: object) -> str:
    if isinstance(code, CodeType):
        return repr((code.co_code, code.co_names, [_code(constant) for constant in code.co_consts]))
    return repr(sorted(map(repr, code)) if isinstance(code, frozenset) else code)


def prepare(structure: UserStructure, X: object, y: object, method: str = "prepare") -> dict[str, str | None]:
    """Run the structure's method. Returns the attributes that it set or changed, each with its digest before."""
    before = {name: (value, digest(value)) for name, value in attributes(structure).items()}
    getattr(structure, method)(X, y)
    changed: dict[str, str | None] = {}
    for name, value in attributes(structure).items():
        if name not in before:
            changed[name] = digest(getattr(type(structure), name, None))
        elif value is not before[name][0] or digest(value) != before[name][1]:
            changed[name] = before[name][1]
    return changed


def is_plain(value: Any) -> bool:
    """Whether a model file gives the value back as it is. It would turn a `Counter` into a dict, for example."""
    kind = type(value)
    if kind is np.ndarray:
        return value.dtype.kind in "biufUS" or (value.dtype == object and is_plain(value.ravel().tolist()))
    if kind is dict:
        return is_plain(list(value)) and is_plain(list(value.values()))
    if kind in (list, tuple, set):
        return all(type(item) in _SCALARS or is_plain(item) for item in value)
    return kind in _SCALARS or (isinstance(value, np.generic) and value.dtype.kind in "biufUS")


def numeric_settings(structure: object) -> dict[str, object]:
    own = attributes(structure)
    return {name: value for name, value in own.items() if name[0] != "_" and isinstance(value, int | float)}


def check_portable(*objects: object) -> None:
    """Refuse what joblib could not send to another process."""
    import joblib

    try:
        pickle.dumps(objects)
    except _UNPICKLABLE:
        try:
            pickle.dumps(joblib.wrap_non_picklable_objects(objects))
        except _UNPICKLABLE as error:
            raise InputError(
                f"n_jobs sends the structure and the examples to other processes, but they cannot be pickled: {error}. "
                "Use n_jobs=1, or leave that object out with __getstate__."
            ) from error
