"""Examples with one label each, from any format that holds them."""

from collections.abc import Iterable, Iterator, MutableMapping, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Any

import numpy as np

from ..errors import ExampleError, InputError
from ..scoring.rows import SparseRows
from ..tables.cells import Cells
from ..tables.encoders import read_values
from ..tables.identifiers import is_identifier_name
from ..tables.numbers import NUMBERS
from ..tables.rows import stack_rows, take_rows
from ..tables.schema import Schema
from ..tables.table import Table, find_columns, objects
from .arff import arff_grids
from .arrow import arrow_grids, is_arrow
from .delimited import best_fit
from .detection import detect_format, later_format
from .fasttext import fasttext_grids
from .grid import Grid, batches
from .header import delimited_grids, names_column
from .json_table import json_grids
from .layout import Choice, Classes, Layout, PickLabel, column_names
from .non_examples import examples_only
from .numerals import Numerals
from .output import quoted
from .places import FilePlaces, LinePlaces
from .sentences import nonempty
from .source import Inputs, Source, sources
from .svmlight import labelled_rows, read_svmlight
from .texts import folder_labels, read_texts
from .totals import Totals

FORMATS = (
    "svmlight",
    "libsvm",
    "table",
    "csv",
    "tsv",
    "xlsx",
    "jsonl",
    "arff",
    "parquet",
    "fasttext",
    "texts",
    "lines",
)
Reading = MutableMapping[str, Any]


@dataclass(eq=False)
class Records:
    """A chunk of examples. `labels` has a row of strings for each, a column per label column, and "" for a blank."""

    X: Table | SparseRows
    labels: np.ndarray | None
    place: LinePlaces | FilePlaces
    format: str
    label_names: tuple[str, ...] = ()
    taxonomy: list[str] | None = None
    cells: tuple[Grid, dict[str, int | None]] | None = None  # a table as it was typed, and where its features are
    names: Sequence[str] = ()  # of the columns in `cells`
    identifiers: Sequence[str] = ()  # those of `names` that name the rows
    weights: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.X)


def read_records(
    inputs: Inputs,
    reading: Reading,
    purpose: str = "train",
    features: Sequence[str] | int | None = None,
    classes: Classes = (),
    schema: Schema | None = None,
    pick_label: PickLabel | None = None,
) -> Iterator[Records]:
    """Read for "train" or "evaluate", which need every label, or for "predict", which needs none.

    `reading` holds the reading options that were given. Training adds what later reads must know. `features` stands
    in for that where a model was not trained from a file: the names of its columns, or their number; and `classes`
    tells its label's column. `schema` is what the model's features settled.
    """
    files = sources(inputs, reading.get("encoding"))
    layout = Layout.from_state(reading["layout"]) if "layout" in reading else None
    if layout is None and features is not None and (features if isinstance(features, int) else len(features)):
        layout = Layout.of_features(features)
    if layout is not None and schema is not None:
        layout = layout.narrowed(schema)
    reader = _Reader(reading, purpose, layout, classes, pick_label)
    for records in reader.texts(files) if reader.are_texts(files) else reader.each(files):
        if purpose != "predict":
            _require_labels(records)
        yield records


def join_inputs(parts: Sequence[Any]) -> Any:
    """One X from those of several chunks."""
    if all(isinstance(part, Table) for part in parts):
        return Table.concat(parts)
    if any(isinstance(part, Table) for part in parts):
        raise InputError("tables and SVM-light files cannot be mixed in one run")
    return stack_rows(parts)


def take_inputs(X: Table | SparseRows, indices: Any) -> Table | SparseRows:
    """The chosen examples."""
    chosen = np.asarray(indices, np.int64)
    return X.take(chosen) if isinstance(X, Table) else take_rows(X, chosen)


@dataclass
class _Reader:
    reading: Reading
    purpose: str
    layout: Layout | None
    classes: Classes
    pick_label: PickLabel | None

    def are_texts(self, files: list[Source]) -> bool:
        """Whether each file is one example, rather than a file of examples."""
        if (given := self.reading.get("format")) not in (None, "auto"):
            return given == "texts"
        first, from_folders = files[0], self.layout is not None and self.layout.depth > 0
        if (len(files) == 1 and not from_folders) or first.is_workbook or is_arrow(first):
            return False
        if not self._holds_prose(first):
            return False
        if len({file.parts[:-1] for file in files}) > 1:
            return True
        if self.layout is not None and self.layout.is_text:
            return not names_column(first, self.layout.features[0])
        fit = best_fit(first)
        return self.layout is None and bool(first.parts) and (fit.width < 2 or fit.share < 0.8)

    def _holds_prose(self, file: Source) -> bool:
        sample = Source.from_text(file.text(lenient=True).replace("\0", ""), file.name) if file.parts[1:] else file
        return detect_format(sample, ("svmlight", "jsonl", "arff", "fasttext", "table", "texts")) == "texts"

    def texts(self, files: list[Source]) -> Iterator[Records]:
        labels = [""] * len(files)
        if self.purpose != "predict":
            labels = folder_labels(files, max(1, self.layout.depth if self.layout else 1))
            if "" in labels:
                cause = "each text must be in a folder named after its class. If these are tables, use --format table"
                raise files[labels.index("")].error(None, cause)
        if self.layout is None:
            depth = 1 + min(label.count("/") for label in labels)
            self._remember(Layout(["text"], ["text"], named=False, is_text=True, depth=depth, marks={}))
        for span, texts in read_texts(files):
            place = FilePlaces([file.name for file in files[span]])
            found = None if self.purpose == "predict" else objects(labels[span])[:, None]
            yield Records(self._text_table(files[0], texts), found, place, "texts")

    def each(self, files: list[Source]) -> Iterator[Records]:
        for file in files:
            given = self.reading.get("format")
            format = detect_format(file, ("lines", "svmlight", "jsonl", "arff", "parquet", "fasttext", "table"), given)
            if given in (None, "auto"):
                is_text = self.layout is not None and self.layout.is_text
                format = later_format(file, format, self.reading.get("training_format"), is_text)
            if self.purpose == "train":
                self.reading.setdefault("training_format", format)
            yield from nonempty(file, self._read(file, format))

    def _read(self, file: Source, format: str) -> Iterator[Records]:
        if format == "svmlight":
            return self._svmlight(file)
        if format == "lines":
            chunks = batches(file, ((number, [line]) for number, line in file.lines()))
            return (Records(self._text_table(file, [row[0] for row in rows]), None, at, format) for at, rows in chunks)
        if format == "table":
            grids = delimited_grids(file, self.reading, self.layout, self.purpose != "predict")
        elif format == "jsonl":
            grids = json_grids(file, self.reading.get("sheet"), self.layout.features if self.layout else ())
        elif format == "parquet":
            grids = arrow_grids(file)
        elif format == "fasttext":
            grids = fasttext_grids(file, self.purpose != "predict", self.layout.features[0] if self.layout else "text")
        else:
            grids = arff_grids(file)
        if self.purpose != "predict":
            grids = examples_only(grids, self.reading, self.purpose == "train")
        return self._each_grid(grids, format)

    def _svmlight(self, file: Source) -> Iterator[Records]:
        chunks = read_svmlight(file, self.reading.get("zero_based"))
        for chunk in chunks if self.purpose == "predict" else labelled_rows(file, chunks, self.reading, self.purpose):
            if self.purpose == "train":
                self.reading["zero_based"] = chunk.zero_based
            labels = objects(chunk.labels)[:, None] if any(chunk.labels) else None
            yield Records(chunk.rows, labels, chunk.place, "svmlight")

    def _text_table(self, file: Source, texts: list[str]) -> Table:
        names = self.layout.features if self.layout else ["text"]
        if len(names) > 1:
            raise file.error(None, f"this is plain text, but the model needs a table of {len(names)} columns")
        return Table(names, [objects(texts)], {names[0]: "text"}, named=self.layout is not None and self.layout.named)

    def _each_grid(self, grids: Iterable[Grid], format: str) -> Iterator[Records]:
        totals, file_marks = Totals(), dict[str, str]()
        for grid in (piece for whole in grids for piece in totals.pieces(whole)):
            layout = self._layout_for(grid)
            choice = layout.find(grid, self.reading, self.purpose != "predict", self.classes)
            try:
                table = self._table(grid, choice, layout, file_marks if layout.marks is None else layout.marks)
                weights = _weights(grid, choice, layout) if layout.weight and self.purpose == "train" else None
            except ExampleError as error:
                raise InputError(f"{grid.place(error.example)}: {error.cause}") from None
            self._remember(layout)
            columns = zip(choice.features.values(), table.columns, strict=True)
            totals.add(len(grid), {at: cells for at, cells in columns if at is not None and cells.dtype != object})
            labels = _labels(grid, choice) if choice.labels else None
            records = Records(table, labels, grid.place, format, tuple(choice.labels), grid.taxonomy, weights=weights)
            records.cells, records.names = (grid, choice.features), choice.names
            records.identifiers = _identifiers(choice, layout) if self.purpose == "predict" else ()
            yield records

    def _layout_for(self, grid: Grid) -> Layout:
        if self.layout is None:
            layout = Layout.choose(grid, self.reading, self.pick_label)
            for option in ("decimal", "date_order"):  # from now on the schema's, which a later file may contradict
                self.reading.pop(option, None)
            return layout
        if self.purpose == "train":
            self.layout.grow(grid, self.reading)
        return self.layout

    def _numerals(self, grid: Grid, choice: Choice) -> Numerals:
        """The grid's, with `--decimal` and under the names that its columns had in training."""
        names = column_names(grid)
        native = (name for name, at in choice.features.items() if at is not None and names[at] in grid.numerals.native)
        return replace(
            grid.numerals, decimal=grid.numerals.decimal or self.reading.get("decimal"), native=frozenset(native)
        )

    def _table(self, grid: Grid, choice: Choice, layout: Layout, marks: dict[str, str]) -> Table:
        """Numbers become floats. All other cells stay as they were typed, for the features to read."""
        cells = {name: [""] * len(grid) if at is None else grid.columns[at] for name, at in choice.features.items()}
        kinds = {name: grid.kinds[at] for name, at in choice.features.items() if at in grid.kinds}
        kinds |= layout.kinds
        verbatim = {*layout.verbatim, *(name for name, kind in kinds.items() if kind != "number")}
        numeric = {name: column for name, column in cells.items() if name not in verbatim}
        floats = self._numerals(grid, choice).floats(
            numeric, marks, learn=self.purpose == "train" or layout.marks is None
        )
        if self.purpose == "train":
            layout.verbatim += [name for name in numeric if name not in floats]
        # A file that declares a column's type to be numbers does not say that it is no identifier.
        kinds = {name: kind for name, kind in kinds.items() if name not in floats or name in layout.kinds}
        columns = [floats[name] if name in floats else _shared(column) for name, column in cells.items()]
        stated = dict.fromkeys(numeric, grid.numerals.decimal) if grid.numerals.decimal else {}
        order = self.reading.get("date_order") or (layout.date_order if self.purpose == "train" else None)
        return Table(list(cells), columns, kinds, marks=stated | marks, date_order=order or "")

    def _remember(self, layout: Layout) -> Layout:
        self.layout = layout
        if self.purpose == "train":
            self.reading["layout"] = layout.to_state()
        return layout


def _shared(cells: Sequence[str]) -> np.ndarray:
    """The cells with one object for equal ones, which is what makes a column of categories small."""
    distinct: dict[str, str] = {}
    return objects(list(map(distinct.setdefault, cells, cells)))


def _weights(grid: Grid, choice: Choice, layout: Layout) -> np.ndarray:
    if (at := find_columns([layout.weight], choice.names)[0]) is None:
        raise ExampleError(0, f"the column {quoted(layout.weight)} of --weight is missing")
    name, marks = layout.weight, layout.marks if layout.marks is not None else {}
    floats = grid.numerals.floats({name: grid.columns[at]}, marks, learn=True)
    weights = read_values(Cells(name, floats.get(name, objects(grid.columns[at]))), NUMBERS, marks.get(name, ""))
    for row in np.flatnonzero(~(weights >= 0))[:1]:
        raise ExampleError(row, f"the weight {quoted(grid.columns[at][row])} is not a number of at least 0")
    return weights


def _identifiers(choice: Choice, layout: Layout) -> list[str]:
    """The model's identifiers, and any other column that is called like one and is neither feature nor label."""
    own, used = find_columns(layout.identifiers, choice.names), {*choice.features.values(), *choice.labels.values()}
    return [name for at, name in enumerate(choice.names) if at in own or (is_identifier_name(name) and at not in used)]


def _labels(grid: Grid, choice: Choice) -> np.ndarray:
    """The label columns without padding. A JSON list of texts gives a column for each of its places."""
    columns: list[Sequence[str]] = []
    for at in choice.labels.values():
        columns += zip_longest(*grid.lists[at], fillvalue="") if at in grid.lists else [grid.columns[at]]
    labels = np.empty((len(grid), len(columns)), object)
    for at, cells in enumerate(columns):
        bare = {cell: cell.strip() for cell in dict.fromkeys(cells)}
        if padded := [cell for cell, label in bare.items() if label and label != cell and label in bare]:
            cause = (
                f"the labels {quoted(padded[0])} and {quoted(bare[padded[0]])} differ only in spaces, and count as one"
            )
            grid.source.warn(int(grid.place.lines[cells.index(padded[0])]), cause)
        labels[:, at] = objects(list(map(bare.__getitem__, cells)))
    return labels


def _require_labels(records: Records) -> None:
    blank = [0] if records.labels is None else np.flatnonzero((records.labels == "").all(axis=1))
    if len(blank):
        column = f" in the column {quoted(records.label_names[0])}" if records.label_names else ""
        raise InputError(f"{records.place(int(blank[0]))}: the label is missing{column}")
