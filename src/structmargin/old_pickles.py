"""Lets pickles of earlier releases open, though the classes that they name have moved or gained attributes.

A pickle names each class by its module. For a module that is gone, a finder supplies one whose classes turn their
instances into today's while they are unpickled.
"""

import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType

# The former module, a class in it, the module that has it now, and the attributes that keep its former behaviour.
_MOVED: dict[str, dict[str, tuple[str, dict[str, object]]]] = {
    "features.table": {"TableFeatures": ("tables.features", {"decimal": None, "date_order": None, "_identifiers": []})},
    "features.table_data": {"Table": ("tables.table", {"marks": {}, "date_order": ""})},
    "features.table_encoders": {
        "Number": ("tables.encoders", {"convention": None}),
        "Category": ("tables.encoders", {"spelling": "canonical"}),
        "Text": ("tables.encoders", {"spelling": "canonical"}),
    },
}


def _former_class(current: type, added: dict[str, object]) -> type:
    def set_state(self: object, state: dict[str, object]) -> None:
        object.__setattr__(self, "__class__", current)
        vars(self).update({**added, **state})

    return type(current.__name__, (current,), {"__setstate__": set_state})


class _FormerModules:
    """A finder and loader, asked only for the modules that no file provides."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        package, _, module = name.partition(".")
        return ModuleSpec(name, self) if package == __package__ and module in _MOVED else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        """Leave it to Python to make an empty module."""

    def exec_module(self, module: ModuleType) -> None:
        for name, (home, added) in _MOVED[module.__name__.partition(".")[2]].items():
            setattr(module, name, _former_class(getattr(import_module(f".{home}", __package__), name), added))


def install() -> None:
    sys.meta_path.append(_FormerModules())
