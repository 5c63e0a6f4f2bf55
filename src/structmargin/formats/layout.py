"""Which columns of a table are labels and which are features: chosen in training, and found again later."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

from ..errors import ModelFileError
from ..tables.table import find_columns, name_key
from .grid import Grid
from .numerals import looks_numeric
from .output import listed, quoted

LABEL_NAMES = ("label", "class")
_NUMBERS = re.compile(r"(-?[0-9]{1,9})(?:-([0-9]{1,9}))?")
Classes = Sequence[Collection[str]]  # the labels that a model knows, for each column that a label takes


class Choice(NamedTuple):
    """A grid's columns by role. A feature has its name from training, and None if a ragged chunk lacks it."""

    features: dict[str, int | None]
    labels: dict[str, int]


@dataclass
class Layout:
    """The training table's columns, in the order of its file. `asked` is how the user named the labels."""

    columns: list[str]
    features: list[str]
    labels: list[str] = field(default_factory=list)
    asked: list[str] = field(default_factory=list)
    named: bool = True
    is_text: bool = False  # a single feature that is not a number
    depth: int = 0  # of the shallowest class, if training read folders of texts

    def to_state(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_state(cls, state: Any) -> "Layout":
        try:
            layout = cls(**state)
            names = [*layout.columns, *layout.features, *layout.labels, *layout.asked]
            is_sound = all(isinstance(name, str) for name in names) and isinstance(layout.depth, int)
            is_sound &= all(isinstance(part, list) for part in (layout.columns, layout.features, layout.labels))
            if is_sound and layout.features and {*layout.features, *layout.labels} <= set(layout.columns):
                return layout
        except TypeError:
            pass
        raise ModelFileError("the model's record of its table's columns is damaged")

    @classmethod
    def of_features(cls, features: Sequence[str] | int) -> "Layout":
        """For a model that knows only the names, or the number, of its features."""
        names = _numbered(features) if isinstance(features, int) else list(map(str, features))
        is_named = not isinstance(features, int) and names != [str(at) for at in range(len(names))]
        return cls(names, names, named=is_named, is_text=len(names) == 1 and is_named)

    @classmethod
    def choose(cls, grid: Grid, reading: Mapping[str, Any]) -> "Layout":
        """From the first chunk of training data."""
        names, asked = column_names(grid), choices(reading.get("label"))
        ignored = {*_resolve(grid, choices(reading.get("ignore")), "--ignore"), *_unnamed(grid)}
        labels = _resolve(grid, asked, "--label") or _default_label(grid, ignored)
        features = [at for at in range(len(names)) if at not in ignored and at not in labels]
        if not features:
            cause = f"no column is left for features beside the label {listed(names[at] for at in labels)}"
            raise grid.source.error(None, f"{cause}. If the file was misread, see --format and --delimiter")
        is_text = len(features) == 1 and not _is_numeric(grid.columns[features[0]])
        is_named = grid.names is not None
        return cls(names, [names[at] for at in features], [names[at] for at in labels], asked, is_named, is_text)

    def find(self, grid: Grid, reading: Mapping[str, Any], need_labels: bool, classes: Classes = ()) -> Choice:
        """By name where both the training data and this file have names, else by position.

        A model that does not know its label's column finds it by its `classes`.
        """
        asked = choices(reading.get("label"))
        given = _resolve(grid, asked, "--label") if asked and asked != self.asked and need_labels else []
        names = column_names(grid)
        places = find_columns(self.features, names)
        if grid.names is None or (not self.named and None in places):
            names = self._by_position(grid, given)
            places = find_columns(self.features, names)
        absent = [name for name, at in zip(self.features, places, strict=True) if at is None]
        if absent and (not grid.is_ragged or len(absent) == len(places)):
            cause = (
                f"the model needs the column{'s' * (len(absent) > 1)} {listed(absent)}, but there are {listed(names)}"
            )
            raise grid.source.error(None, cause)
        labels = given or _holding(grid, places, classes) or self._labels(names, places)
        if need_labels and not labels:
            wanted = f" {listed(self.labels)}" if self.labels else ""
            raise grid.source.error(
                int(grid.place.lines[0]), f"the label{wanted} is missing; name its column with --label"
            )
        return Choice(dict(zip(self.features, places, strict=True)), {names[at]: at for at in labels})

    def grow(self, grid: Grid, reading: Mapping[str, Any]) -> None:
        """Take in the columns that a later chunk of training data brings."""
        names = grid.names or []
        known = {*find_columns(self.columns, names), *find_columns(choices(reading.get("ignore")), names)}
        new = [name for at, name in enumerate(names) if at not in known and name]
        if grid.is_ragged:
            self.columns, self.features = self.columns + new, self.features + new
        elif new and self.named:
            grid.source.warn(None, f"left out, because the first file lacks them: {listed(new)}")

    def _labels(self, names: list[str], features: list[int | None]) -> list[int]:
        found = find_columns(self.labels, names)
        if found and found[0] is not None:
            return [at for at in found if at is not None]
        taken = set(features)
        spare = [at for at in range(len(names)) if at not in taken]
        called = [at for at in spare if name_key(names[at]) in LABEL_NAMES]
        return called[:1] or (spare[-1:] if not self.labels or (self.depth and len(spare) == 1) else [])

    def _by_position(self, grid: Grid, labels: list[int]) -> list[str]:
        width, known = len(grid.columns), set(self.labels)
        if not labels and not self.labels and width == len(self.columns) + 1:
            labels = _default_label(grid, set())
        unlabelled = [name for name in self.columns if name not in known]
        for order in (unlabelled, self.features) if labels else (self.columns, unlabelled, self.features):
            if len(order) + len(labels) == width:
                names, rest = column_names(grid), iter(order)
                return [f"{names[at]} (label)" if at in labels else next(rest) for at in range(width)]
        needs = f"{len(self.features)} features" + (f" of {len(self.columns)} columns" if self.labels else "")
        raise grid.source.error(int(grid.place.lines[0]), f"the table has {width} columns, but the model has {needs}")


def choices(option: Any) -> list[str]:
    """The value of `--label` or `--ignore` as a list."""
    if option is None:
        return []
    return [str(item) for item in option] if isinstance(option, list | tuple) else [str(option)]


def _numbered(width: int) -> list[str]:
    return [f"column {at + 1}" for at in range(width)]


def column_names(grid: Grid) -> list[str]:
    numbered = _numbered(len(grid.columns))
    if grid.names is None:
        return numbered
    taken = set(grid.names)
    return [name or number + "?" * (number in taken) for name, number in zip(grid.names, numbered, strict=True)]


def _unnamed(grid: Grid) -> list[int]:
    """Columns with no name in the header that are empty, or that come first and number the rows."""
    unnamed = [at for at, name in enumerate(grid.names or []) if not name]
    found = [at for at in unnamed if not "".join(grid.columns[at]).strip()]
    if unnamed[:1] == [0] and found[:1] != [0] and len(set(grid.columns[0])) == len(grid):
        grid.source.warn(None, "the first column has no name and no repeats, so it is left out as an index")
        found.append(0)
    return found


def _resolve(grid: Grid, wanted: list[str], option: str) -> list[int]:
    """Columns by name, by number from 1 or from the end, by a range of numbers, or by a list of these."""
    names, found = column_names(grid), list[int]()
    for item in wanted:
        if (at := find_columns([item], names)[0]) is not None:
            found.append(at)
        elif "," in item:
            found += _resolve(grid, [part.strip() for part in item.split(",")], option)
        elif match := _NUMBERS.fullmatch(item):
            first, last = int(match[1]), int(match[2] or match[1])
            first, last = (first + len(names) + 1, last + len(names) + 1) if last < 0 else (first, last)
            if not 1 <= first <= last <= len(names):
                raise grid.source.error(None, f"{option} {item}: the columns are numbered from 1 to {len(names)}")
            found += range(first - 1, last)
        else:
            has = f"there are {listed(names, 12)}" if grid.names else "no header was found (see --header)"
            raise grid.source.error(None, f"{option}: no column is called {quoted(item)}; {has}")
    return list(dict.fromkeys(found))


def _holding(grid: Grid, features: list[int | None], classes: Classes) -> list[int]:
    """For each level, the last spare column of mostly known labels. One called `label` or `class` goes before that."""
    taken, found, names = set(features), list[int](), column_names(grid)
    for known in reversed(classes):
        fitting = [at for at, cells in enumerate(grid.columns) if at not in taken and _are_known(cells, known)]
        if fitting:
            found.insert(0, fitting[-1])
            taken.add(found[0])
        elif found:
            return []
    is_called = any(name_key(name) in LABEL_NAMES and at not in features for at, name in enumerate(names))
    return [] if is_called and len(found) == 1 else found


def _are_known(cells: Sequence[str], known: Collection[str]) -> bool:
    filled = [label for cell in cells if (label := cell.strip())]
    return 2 * sum(label in known for label in filled) > len(filled)


def _default_label(grid: Grid, ignored: set[int]) -> list[int]:
    if grid.label is not None:
        return [grid.label]
    usable = [at for at in range(len(grid.columns)) if at not in ignored]
    keys = [name_key(name) for name in column_names(grid)]
    if called := [at for name in LABEL_NAMES for at in usable if keys[at] == name]:
        return called[:1]
    if (
        len(usable) > 2
        and not _is_numeric(grid.columns[usable[0]])
        and all(_is_numeric(grid.columns[at]) for at in usable[1:])
    ):
        advice = f"If the label is the first, use --label {usable[0] + 1}"
        grid.source.warn(None, f"the last column is taken as the label, though only the first holds names. {advice}")
    return usable[-1:]


def _is_numeric(cells: Sequence[str]) -> bool:
    return any(map(looks_numeric, cells[:20]))
