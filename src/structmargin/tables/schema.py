"""The reading of a table that training settled, as it is shown."""

from dataclasses import dataclass, field

from structmargin.io.output import listed
from structmargin.naming import public

_HEADINGS = {
    "label": "Label",
    "weight": "Weight",
    "sequence": "Sequence key",
    "number": "Numbers",
    "date": "Dates",
    "category": "Categories",
    "text": "Text",
    "identifier": "Left out as identifiers",
    "ignore": "Ignored",
}
_CONVENTIONS = {".": "decimal point", ",": "decimal comma", "day-first": "day first", "month-first": "month first"}


@public
@dataclass
class Schema:
    """What each column is, and how those of numbers and dates are written.

    A column is a feature of the kind "number", "date", "category" or "text", or has the role "label", "weight",
    "sequence", "identifier" or "ignore". A convention is ".", ",", "day-first" or "month-first". A model of format 1
    stored no conventions, so its schema is not complete.
    """

    columns: dict[str, str]
    conventions: dict[str, str] = field(default_factory=dict)
    is_complete: bool = True

    def named(self, role: str) -> list[str]:
        """The columns of one role or kind."""
        return [name for name, its in self.columns.items() if its == role]

    def lines(self) -> list[str]:
        groups: dict[str, list[str]] = {}
        for role, heading in _HEADINGS.items():
            for name in self.named(role):
                convention = f" ({_CONVENTIONS[self.conventions[name]]})" if name in self.conventions else ""
                groups.setdefault(heading + convention, []).append(name)
        return [f"{heading}: {listed(names)}" for heading, names in groups.items()]

    def __str__(self) -> str:
        return "\n".join(self.lines())
