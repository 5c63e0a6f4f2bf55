"""The columns by which predictions for rows are joined back to their input."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from structmargin.errors import InputError
from structmargin.io.places import FilePlaces
from structmargin.tables.columns import find_columns
from structmargin.tables.formats.records import Records
from structmargin.tables.table import Table


@dataclass
class Keys:
    """A chunk of input. The first one of a run settles the identifiers, since it writes the header."""

    records: Records
    identifiers: list[str]
    is_first: bool

    @classmethod
    def of(cls, records: Records, reading: dict[str, Any]) -> "Keys":
        is_first = "output_identifiers" not in reading
        return cls(records, reading.setdefault("output_identifiers", list(records.identifiers)), is_first)

    def columns(self, keep: Sequence[str], with_identifiers: bool) -> dict[str, Sequence[str]]:
        """The cells as they were typed. Where each example is a file, its name is always among them."""
        records, place = self.records, self.records.place
        found: dict[str, Sequence[str]] = {"file": place.files} if isinstance(place, FilePlaces) else {}
        for name in self.identifiers if with_identifiers else ():
            found[name] = self._called(name) or [""] * len(records)
        for item in keep:
            for name in [item] if self._called(item) else item.split(","):
                found.update(self._kept(name.strip()))
        return found

    def _called(self, name: str) -> Sequence[str] | None:
        if self.records.cells is not None:
            names, columns = self.records.names, self.records.cells[0].columns
        elif isinstance(table := self.records.X, Table):
            names, columns = table.names, [column.tolist() for column in table.columns]
        else:
            return None
        return None if (at := find_columns([name], names)[0]) is None else columns[at]

    def _kept(self, item: str) -> dict[str, Sequence[str]]:
        if cells := self._called(item):
            at = find_columns([item], self.records.names)[0]
            return {item if at is None else self.records.names[at]: cells}
        if self.records.cells is None:
            raise InputError(f"--keep: {self.records.place(0)} has no column {item!r}")
        grid = self.records.cells[0]
        if grid.is_ragged and not self.is_first and not item[-1:].isdigit():  # these objects lack the key
            return {item: [""] * len(grid)}
        return {self.records.names[at]: grid.columns[at] for at in grid.resolve([item], "--keep")}
