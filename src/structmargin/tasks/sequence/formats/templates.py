"""CRF++ feature templates."""

import re
from os import PathLike
from typing import Any

import numpy as np

from structmargin.errors import InputError
from structmargin.io.source import source
from structmargin.naming import public
from structmargin.storage.checks import require

from ..features.attributes import Attributes
from ..features.columns import read_columns
from ..features.patterns import REACH, Pattern, Patterns
from ..features.tokens import ColumnFeatures

_MACRO = re.compile(r"%x\[(-?[0-9]{1,9}),([0-9]{1,9})\]")


@public
class Template(ColumnFeatures):
    """Features of a token's columns and its neighbours', in the language of CRF++.

    A `U` line gives a weight for each expanded string and label, and a `B` line one for each expanded string and
    label pair. `%x[row,column]` is a cell, with the row counted from the token. Plain transitions, a bare `B`, are
    part of every model.

    Parameters
    ----------
    text : str
        The template's lines. `Template.from_file` reads them from a file.
    name : str
        What to call the template in messages.
    """

    _rebuilt = ("_patterns", "_widest")

    def __init__(self, text: str, name: str = "the template") -> None:
        if not isinstance(text, str):
            raise InputError(f"Template takes the template's text, not {text!r}. Template.from_file takes a path.")
        self.text, self.name = text, name
        patterns: dict[str, list[Pattern]] = {"U": [], "B": []}
        self._widest = (0, 0)  # the number of columns read, and the line that reads the last
        for number, line in enumerate(re.split(r"\r\n?|\n", text.removeprefix("\ufeff")), 1):
            line = line.strip(" \t")
            if line and line != "B" and not line.startswith("#"):
                pattern = _parse(line, f"{name}, line {number}")
                patterns[line[0]].append(pattern)
                for _, column in pattern.cells:
                    if column >= self._widest[0]:
                        self._widest = (column + 1, number)
        if not any(patterns.values()):
            raise InputError(f"{name} defines no features: it needs a line such as U00:%x[0,0]")
        self._patterns = {kind: Patterns(own) for kind, own in patterns.items()}

    @classmethod
    def from_file(cls, path: str | PathLike[str], encoding: str | None = None) -> "Template":
        """Read a template from a file, which is UTF-8 unless `encoding` says otherwise."""
        return cls(source(path, encoding).text(), str(path))

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments, as in scikit-learn."""
        return {"text": self.text, "name": self.name}

    def _columns_read(self, available: int) -> int:
        needed, line = self._widest
        if needed > available:
            raise InputError(
                f"{self.name}, line {line}: reads column {needed - 1}, but tokens have {available} column(s), "
                "counted from 0 and without the label"
            )
        return needed

    def _extract(self, tokens: list[Any], starts: np.ndarray, n_columns: int) -> tuple[Attributes, Attributes | None]:
        columns = read_columns(tokens, self._widest[0], exact=False)
        edges = self._patterns["B"].expand(columns, starts, skip=1) if self._patterns["B"] else None
        return self._patterns["U"].expand(columns, starts), edges

    def _to_state(self) -> dict[str, Any]:
        return {"text": self.text}

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> "Template":
        require(isinstance(state.get("text"), str), "the template is not text")
        return cls(state["text"])

    def __repr__(self) -> str:
        return f"Template({self.text!r})"


def _parse(line: str, place: str) -> Pattern:
    if line[0] not in "UB":
        raise InputError(f"{place}: {line[:60]!r} starts with neither U, B nor #. (Template.from_file takes a path.)")
    parts = _MACRO.split(line)
    if any("%" in literal for literal in parts[::3]):
        raise InputError(f"{place}: {line[:60]!r} has a % that does not begin a macro such as %x[-1,0]")
    cells = tuple(zip(map(int, parts[1::3]), map(int, parts[2::3]), strict=True))
    for row, _ in cells:
        if abs(row) > REACH:
            raise InputError(f"{place}: row {row} is outside -{REACH} to {REACH}")
    return Pattern(tuple(parts[::3]), cells)
