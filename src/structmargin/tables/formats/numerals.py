"""A file's columns of numbers become floats as they are read, which takes a fraction of the memory of their text."""

import re
from collections.abc import Mapping, MutableMapping, Sequence
from dataclasses import dataclass

import numpy as np

from structmargin.errors import InputError

from ..notation import NO_VALUE, Parsed, only
from ..numbers import NUMBERS, first_ambiguous, looks_numeric, read_numbers
from ..table import EXACT_BELOW, is_short

_PADDED_CODE = re.compile(r" 0[0-9]+ ")
_SAMPLE = 200
Columns = Mapping[str, Sequence[str]]


@dataclass(frozen=True)
class Numerals:
    """How one file writes numbers. `decimal` is the mark that an option or the format states for it.

    `native` names the columns that the file stores as numbers, not as text. Their cells have a decimal point.
    """

    decimal: str | None = None
    has_semicolons: bool = False
    native: frozenset[str] = frozenset()

    def __post_init__(self) -> None:
        if self.decimal not in (None, *NUMBERS.conventions):
            raise InputError(f"the decimal mark is '.' or ',', not {self.decimal!r}")

    def floats(self, columns: Columns, marks: MutableMapping[str, str], learn: bool) -> dict[str, np.ndarray]:
        """The columns whose cells are all numbers with a sure reading, or missing.

        `marks` has the decimal marks that are settled. With `learn`, it gains those that these cells show.
        """
        parsed = {
            name: read_numbers(cells, "." if name in self.native else self.decimal or marks.get(name, ""))
            for name, cells in columns.items()
            if all(cell.strip() in NO_VALUE or looks_numeric(cell) for cell in cells[:1])
        }
        parsed = {name: numbers for name, numbers in parsed.items() if not len(numbers.others)}
        values = {name: parsed.pop(name).values for name in self.native & parsed.keys()}
        if self.decimal and learn:
            marks.update({name: self.decimal for name in parsed if name not in marks})
        elif not self.decimal:
            NUMBERS.refuse_other_dialect((n, columns[n], each.shown, marks.get(n, "")) for n, each in parsed.items())
            self._settle(columns, parsed, marks, learn)
        values |= {name: numbers.values for name, numbers in parsed.items()}
        return {name: column for name, column in values.items() if _is_faithful(columns[name], column)}

    def _settle(
        self, columns: Columns, parsed: dict[str, Parsed], marks: MutableMapping[str, str], learn: bool
    ) -> None:
        """Read each column that has no mark yet by the one that can be told, or else drop it from `parsed`."""
        shown_by_file = set(marks.values()).union(*(numbers.shown for numbers in parsed.values()))
        for name in [name for name in parsed if name not in marks]:
            cells, shown = columns[name], parsed[name].shown
            if learn and only(shown):
                marks[name] = only(shown)
                if marks[name] == "." and "," not in "".join(cells):
                    continue
            if (row := first_ambiguous(cells)) is None:
                continue
            if learn and (mark := only(shown or shown_by_file)):
                marks[name] = mark
            elif self.has_semicolons and "," in cells[row] and "." not in shown_by_file:
                mark = ","
                marks.update({name: mark} if learn else {})
            elif self.has_semicolons and not shown_by_file and (not learn or any(map(str.isdigit, cells))):
                raise NUMBERS.doubt(row, name, cells[row])
            else:
                del parsed[name]
                continue
            parsed[name] = read_numbers(cells, mark)


def _is_faithful(cells: Sequence[str], values: np.ndarray) -> bool:
    """Whether floats keep all that tells the cells apart, which they do not for codes such as `007`."""
    large = np.flatnonzero(np.abs(values) >= EXACT_BELOW).tolist()
    is_padded = _PADDED_CODE.search(" ".join(["", *cells[:_SAMPLE], ""]))
    return not is_padded and all(is_short(cells[row].strip()) for row in large)
