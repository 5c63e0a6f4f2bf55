"""Gives a public class or function the module that users import it from."""

from typing import TypeVar

T = TypeVar("T")


def public(definition: T, module: str = "structmargin") -> T:
    """Make pickles name `definition` by its public module, so that they still open after its file has moved."""
    definition.__module__ = module
    return definition
