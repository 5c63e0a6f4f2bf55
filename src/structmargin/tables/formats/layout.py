"""Which columns of a table are labels and which are features: chosen in training, and found again later."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from structmargin.errors import ModelFileError
from structmargin.io.output import listed, quoted
from structmargin.io.reading import Reading

from ..cells import Cells
from ..columns import choices, find_columns, name_key, numbered_names
from ..dates import DATES
from ..identifiers import Uniqueness
from ..numbers import NUMBERS
from ..schema import Schema
from ..table import is_number, objects
from .grid import Grid
from .label_column import LABEL_NAMES, Classes, PickLabel, default_label, holds_numbers, label_by_classes

# The options that declare a column's kind, and what each declares.
KIND_OPTIONS = {"numeric": "number", "date": "date", "categorical": "category", "text": "text"}
_COLUMN_OPTIONS = ("label", "ignore", "weight", "identifier", *KIND_OPTIONS)


class Choice(NamedTuple):
    """A grid's columns by role. A feature has its name from training, and None if a ragged chunk lacks it."""

    features: dict[str, int | None]
    labels: dict[str, int]
    names: list[str]  # of all the grid's columns; those of training where it has no header


@dataclass
class Layout:
    """The training table's columns, in the order of its file. `asked` is how the user named the labels.

    Those `identifiers` that are also `features` look like identifiers so far, and later files may lack them. Whether
    they are left out is settled when all training rows are known. `marks` is None for a model of format 1, which takes
    the decimal marks from each file.
    """

    columns: list[str]
    features: list[str]
    labels: list[str] = field(default_factory=list)
    asked: list[str] = field(default_factory=list)
    named: bool = True
    is_text: bool = False  # a single feature that is not a number
    depth: int = 0  # of the shallowest class, if training read folders of texts
    weight: str = ""
    identifiers: list[str] = field(default_factory=list)
    kinds: dict[str, str] = field(default_factory=dict)  # as options declared them
    verbatim: list[str] = field(default_factory=list)  # the columns that must not become floats
    marks: dict[str, str] | None = None  # each column's decimal mark, where one is settled
    decimal: str | None = None  # these two as options stated them
    date_order: str | None = None

    def to_state(self) -> dict[str, Any]:
        return {name: value.copy() if isinstance(value, list | dict) else value for name, value in vars(self).items()}

    @classmethod
    def from_state(cls, state: Any) -> "Layout":
        try:
            if (layout := cls(**state))._is_sound():
                return cls(**layout.to_state())
        except (TypeError, AttributeError):
            pass
        raise ModelFileError("the model's record of its table's columns is damaged")

    def _is_sound(self) -> bool:
        lists = self.columns, self.features, self.labels, self.asked, self.identifiers, self.verbatim, [self.weight]
        return (
            all(isinstance(names, list) and all(isinstance(name, str) for name in names) for names in lists)
            and isinstance(self.depth, int)
            and bool(self.features)
            and {*self.features, *self.labels} <= set(self.columns)
            and set(self.kinds.values()) <= set(KIND_OPTIONS.values())
            and {self.decimal, *(self.marks or {}).values()} <= {None, *NUMBERS.conventions}
            and self.date_order in (None, *DATES.conventions)
        )

    @property
    def _left_out(self) -> list[str]:
        return [name for name in self.identifiers if name not in self.features]

    def narrowed(self, schema: Schema) -> "Layout":
        """For a model whose features were fitted: the columns that it uses, read as it settled."""
        features = [name for name in self.features if schema.columns.get(name) not in ("identifier", "ignore")]
        kinds = [schema.columns.get(name) for name in features]
        marks = {name: mark for name, mark in schema.conventions.items() if mark in NUMBERS.conventions}
        return replace(
            self,
            features=features,
            is_text=self.is_text if features == self.features else len(features) == 1 and kinds != ["number"],
            identifiers=[*self._left_out, *schema.named("identifier")],
            verbatim=[name for name, kind in zip(features, kinds, strict=True) if kind != "number"],
            marks=marks if schema.is_complete else None,
        )

    def schema(self, fitted: Schema | None) -> Schema:
        """Each column's role, with the kinds that the features settled."""
        roles = dict.fromkeys(self.columns, "ignore") | dict.fromkeys(self.labels, "label")
        roles |= dict.fromkeys(self._left_out, "identifier") | ({self.weight: "weight"} if self.weight else {})
        if fitted is None:
            return Schema({name: role for name, role in roles.items() if name not in self.features})
        return replace(fitted, columns=roles | fitted.columns)

    @classmethod
    def of_features(cls, features: Sequence[str] | int) -> "Layout":
        """For a model that knows only the names, or the number, of its features."""
        names = numbered_names(features) if isinstance(features, int) else list(map(str, features))
        is_named = not isinstance(features, int) and names != [str(at) for at in range(len(names))]
        return cls(names, names, named=is_named, is_text=len(names) == 1 and is_named, marks={})

    @classmethod
    def choose(cls, grid: Grid, reading: Reading, pick_label: PickLabel | None = None) -> "Layout":
        """From the first chunk of training data."""
        names, asked = grid.column_names, choices(reading.get("label"))
        given = {option: grid.resolve(reading.get(option), f"--{option}") for option in _COLUMN_OPTIONS}
        _require_one_role_each(grid, given)
        kinds = {names[at]: kind for option, kind in KIND_OPTIONS.items() for at in given[option]}
        unused = {*given["ignore"], *given["weight"], *_empty_and_unnamed(grid)}
        labels = given["label"] or default_label(grid, {*unused, *given["identifier"]}, pick_label)
        features = sorted(set(range(len(names))) - {*unused, *labels, *given["identifier"]})
        if not features:
            cause = f"no column is left for features beside the label {listed(names[at] for at in labels)}"
            raise grid.source.error(None, f"{cause}. If the file was misread, see --format and --delimiter")
        if _has_index(grid) and features[0] == 0 and len(features) > 1 and names[0] not in kinds:
            grid.source.warn(None, "the first column has no name and no repeats, so it is left out as an index")
            given["identifier"].append(features.pop(0))
        is_text = len(features) == 1 and not holds_numbers(grid.columns[features[0]])
        layout = cls(
            names, [names[at] for at in features], [names[at] for at in labels], asked, bool(grid.names), is_text
        )
        layout.weight, layout.kinds = "".join(names[at] for at in given["weight"]), kinds
        likely = [at for at in features if names[at] not in kinds and _names_rows(names[at], grid.columns[at])]
        layout.identifiers = [names[at] for at in sorted([*given["identifier"], *likely])]
        layout.verbatim = [name for name, kind in kinds.items() if kind != "number"]
        layout.decimal, layout.date_order = reading.get("decimal"), reading.get("date_order")
        layout.marks = dict.fromkeys(names, str(layout.decimal)) if layout.decimal else {}
        return layout

    def find(self, grid: Grid, reading: Reading, need_labels: bool, classes: Classes = ()) -> Choice:
        """By name where both the training data and this file have names, else by position.

        A model that does not know its label's column finds it by its `classes`.
        """
        asked = choices(reading.get("label"))
        given = grid.resolve(asked, "--label") if asked and asked != self.asked and need_labels else []
        names = grid.column_names
        places = find_columns(self.features, names)
        if grid.names is None or (not self.named and None in places):
            names = self._by_position(grid, given)
            places = find_columns(self.features, names)
        found = dict(zip(self.features, places, strict=True))
        needed = [name for name in self.features if name not in self.identifiers] or self.features
        absent = [name for name in needed if found[name] is None]
        if absent and (not grid.is_ragged or len(absent) == len(needed)):
            cause = (
                f"the model needs the column{'s' * (len(absent) > 1)} {listed(absent)}, but there are {listed(names)}"
            )
            raise grid.source.error(None, cause)
        labels = given or label_by_classes(grid, places, classes) or self._labels(names, places)
        if need_labels and not labels:
            wanted = f" {listed(self.labels)}" if self.labels else ""
            raise grid.source.error(
                int(grid.place.lines[0]), f"the label{wanted} is missing; name its column with --label"
            )
        return Choice(found, {names[at]: at for at in labels}, names)

    def grow(self, grid: Grid, reading: Reading) -> None:
        """Take in the columns that a later chunk of training data brings."""
        names = grid.names or []
        known = {*find_columns(self.columns, names), *find_columns(choices(reading.get("ignore")), names)}
        new = [name for at, name in enumerate(names) if at not in known and name]
        if grid.is_ragged:
            self.columns, self.features = self.columns + new, self.features + new
        elif new and self.named:
            grid.source.warn(None, f"left out, because the first file lacks them: {listed(new)}")

    def adopt_label_keys(self) -> None:
        """Where the labels are the keys of a JSON object, a key that a later chunk brought is one more label."""
        prefix = self.labels[0].partition(".")[0] + "." if self.labels else ""
        if len(self.labels) > 1 and all(name.startswith(prefix) for name in self.labels):
            self.labels = self.labels + [name for name in self.features if name.startswith(prefix)]
            self.features = [name for name in self.features if not name.startswith(prefix)]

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
            labels = default_label(grid, set(), None)
        unlabelled = [name for name in self.columns if name not in known]
        orders = [unlabelled, [name for name in unlabelled if name != self.weight], self.features]
        for order in orders if labels else [self.columns, *orders]:
            if len(order) + len(labels) == width:
                names, rest = grid.column_names, iter(order)
                return [f"{names[at]} (label)" if at in labels else next(rest) for at in range(width)]
        needs = f"{len(self.features)} features" + (f" of {len(self.columns)} columns" if self.labels else "")
        raise grid.source.error(int(grid.place.lines[0]), f"the table has {width} columns, but the model has {needs}")


def _empty_and_unnamed(grid: Grid) -> list[int]:
    return [at for at, name in enumerate(grid.names or []) if not name and not "".join(grid.columns[at]).strip()]


def _has_index(grid: Grid) -> bool:
    """Whether the first column has no name and no repeats, as data frames write their index."""
    return grid.names is not None and not grid.names[0] and len(set(grid.columns[0])) == len(grid)


def _names_rows(name: str, cells: Sequence[str]) -> bool:
    if len(cells) and is_number(cells[0]) and float(cells[0]) % 1:  # This rules out most columns of a wide table.
        return False
    return Uniqueness.of(Cells(name, objects(cells[:100]))).is_identifier(name)


def _require_one_role_each(grid: Grid, given: Mapping[str, list[int]]) -> None:
    if len(given["weight"]) > 1:
        raise grid.source.error(None, "--weight takes one column")
    options: dict[int, str] = {}
    for option, at in [(each, at) for each, places in given.items() for at in places]:
        if options.setdefault(at, option) != option and {options[at], option} != {"label", "categorical"}:
            cause = f"the column {quoted(grid.column_names[at])} is given to both --{options[at]} and --{option}"
            raise grid.source.error(None, cause)
