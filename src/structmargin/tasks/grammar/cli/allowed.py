"""The file of `predict --allowed`: a JSON object for each sentence, with the brackets to pin and those to bar."""

from itertools import islice

from structmargin.cli.plugin import Lines
from structmargin.errors import InputError
from structmargin.io.jsonl import json_lines
from structmargin.io.source import source

Entry = dict[tuple[str | int, ...], bool]  # one sentence's part of the argument `allowed`

_FORM = 'write {"pin": [["NP", 0, 2]], "bar": [[1, 3]]} for each sentence, or {} for one without constraints'


class AllowedFile:
    """Is read in step with the sentences."""

    def __init__(self, path: str) -> None:
        self._source = source(path)
        self._values = json_lines(self._source)
        self._count = 0

    def take(self, count: int, place: Lines) -> list[Entry]:
        """The entries of the next sentences, which lie at `place`."""
        entries = [self._entry(line, value) for line, value in islice(self._values, count)]
        self._count += len(entries)
        if len(entries) < count:
            raise InputError(f"{place(len(entries))}: {self._source.name} has no entry for this sentence; {_FORM}")
        return entries

    def require_end(self) -> None:
        for line, _ in self._values:
            raise self._source.error(line, f"this entry has no sentence, since DATA has only {self._count:,}")

    def _entry(self, line: int, value: object) -> Entry:
        if value is None:
            return {}
        if not isinstance(value, dict) or not value.keys() <= {"pin", "bar"}:
            raise self._source.error(line, _FORM)
        entry: Entry = {}
        for name, brackets in value.items():
            if not isinstance(brackets, list) or not all(map(_is_bracket, brackets)):
                raise self._source.error(line, f'"{name}" must list brackets, each [start, end] or [label, start, end]')
            for bracket in map(tuple, brackets):
                if entry.setdefault(bracket, name == "pin") != (name == "pin"):
                    raise self._source.error(line, f"the bracket {bracket} is both pinned and barred")
        return entry


def _is_bracket(value: object) -> bool:
    return isinstance(value, list) and list(map(type, value)) in ([int, int], [str, int, int])
