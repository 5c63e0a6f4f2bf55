"""Examples with a label or a set of labels each, from any format that holds them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from structmargin.engine.scoring.rows import SparseRows
from structmargin.errors import ExampleError, InputError
from structmargin.io.output import quoted
from structmargin.io.places import FilePlaces, LinePlaces
from structmargin.io.reading import Reading
from structmargin.io.sentences import nonempty
from structmargin.io.source import Inputs, Source, sources

from ..columns import choices
from ..rows import stack_rows, take_rows
from ..schema import Schema
from ..table import Table, objects
from .arff import arff_grids
from .arrow import arrow_grids, is_arrow
from .delimited import best_fit
from .detection import detect_format, later_format
from .fasttext import fasttext_grids
from .grid import Grid, batches
from .grid_parts import features_of, identifiers_of, labels_of, weights_of
from .header import delimited_grids, names_column
from .json_table import json_grids
from .label_column import Classes, PickLabel
from .label_lists import Written, split_labels
from .layout import KIND_OPTIONS, Choice, Layout
from .non_examples import examples_only
from .set_columns import later_columns, training_columns, with_lists, written_sets
from .sparse_arff import SparseColumns, holds_sparse_numbers, sparse_arff_grids
from .svmlight import read_svmlight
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
    sets: list[Written] | None = None  # in place of `labels`, where a row may have any number

    def __len__(self) -> int:
        return len(self.X)


def read_records(
    inputs: Inputs,
    reading: Reading,
    purpose: str = "train",
    features: Sequence[str] | int | None = None,
    classes: Classes | None = (),
    schema: Schema | None = None,
    pick_label: PickLabel | None = None,
    as_sets: bool = False,
    blank_labels: bool = False,
) -> Iterator[Records]:
    """Read for "train" or "evaluate", which need every label, or for "predict", which needs none.

    `reading` holds the reading options that were given. Training adds what later reads must know. `features` stands
    in for that where a model was not trained from a file: the names of its columns, or their number. `classes` are the
    model's labels, by which their column is told; with None, a line is never taken for a bare input. `schema` is what
    the model's features settled. With `as_sets`, a row has any number of labels, and sparse ARFF stays sparse.
    With `blank_labels`, a row's one label may be empty.
    """
    files = sources(inputs, reading.get("encoding"))
    layout = Layout.from_state(reading["layout"]) if "layout" in reading else None
    if layout is None and features is not None and (features if isinstance(features, int) else len(features)):
        layout = Layout.of_features(features)
    if layout is not None and schema is not None:
        layout = layout.narrowed(schema)
    reader = _Reader(reading, purpose, layout, classes, pick_label, as_sets, schema is not None)
    for records in reader.texts(files) if reader.are_texts(files) else reader.each(files):
        if purpose != "predict" and records.sets is None and not (blank_labels and records.labels is not None):
            _require_labels(records)
        yield records


def join_inputs(parts: Sequence[Any]) -> Any:
    """One X from those of several chunks."""
    if all(isinstance(part, Table) for part in parts):
        return Table.concat(parts)
    if any(isinstance(part, Table) for part in parts):
        raise InputError("tables and SVM-light files cannot be mixed in one run")
    return stack_rows(parts)


def take_inputs(X: Table | SparseRows, indices: Sequence[int] | np.ndarray) -> Table | SparseRows:
    """The chosen examples."""
    chosen = np.asarray(indices, np.int64)
    return X.take(chosen) if isinstance(X, Table) else take_rows(X, chosen)


@dataclass
class _Reader:
    reading: Reading
    purpose: str
    layout: Layout | None
    classes: Classes | None
    pick_label: PickLabel | None
    as_sets: bool
    has_schema: bool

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
        known = self.layout.columns if self.layout else ()
        if format == "table":
            classes = self.classes if self.purpose == "predict" else None
            grids = delimited_grids(file, self.reading, self.layout, classes)
        elif format == "jsonl":
            grids = json_grids(file, self.reading.get("sheet"), self.layout.features if self.layout else (), known)
        elif format == "parquet":
            grids = arrow_grids(file, known)
        elif format == "fasttext":
            needs_one_label = self.purpose != "predict" and not self.as_sets
            grids = fasttext_grids(file, needs_one_label, self.layout.features[0] if self.layout else "text")
        else:
            grids = sparse_arff_grids(file) if self._stays_sparse(file) else arff_grids(file)
        if self.purpose != "predict":
            grids = examples_only(grids, self.reading, self.purpose == "train")
        return self._each_grid(grids, format)

    def _stays_sparse(self, arff: Source) -> bool:
        """Whether the rows are taken as a matrix, like those of SVM-light, rather than as a table."""
        is_table = self.reading.get("tabular", self.has_schema or not self.reading.keys().isdisjoint(KIND_OPTIONS))
        return self.as_sets and not is_table and holds_sparse_numbers(arff, any_rows="tabular" in self.reading)

    def _svmlight(self, file: Source) -> Iterator[Records]:
        for chunk in read_svmlight(file, self.reading.get("zero_based")):
            is_single = self.purpose != "predict" and not self.as_sets
            if is_single and (several := next((each for each in chunk.labels if "," in each), "")):
                cause = f"the row has several labels ({quoted(several)}), which needs the `multilabel` task"
                raise InputError(f"{chunk.place(chunk.labels.index(several))}: {cause}")
            if self.purpose == "train":
                self.reading["zero_based"] = chunk.zero_based
            labels = objects(chunk.labels)[:, None] if any(chunk.labels) else None
            records = Records(chunk.rows, labels, chunk.place, "svmlight")
            if self.as_sets:
                records.sets = [split_labels(label, ",") for label in chunk.labels]
            yield records

    def _text_table(self, file: Source, texts: list[str]) -> Table:
        names = self.layout.features if self.layout else ["text"]
        if len(names) > 1:
            raise file.error(None, f"this is plain text, but the model needs a table of {len(names)} columns")
        return Table(names, [objects(texts)], {names[0]: "text"}, named=self.layout is not None and self.layout.named)

    def _each_grid(self, grids: Iterable[Grid], format: str) -> Iterator[Records]:
        totals, file_marks = Totals(), dict[str, str]()
        for grid in (piece for whole in grids for piece in totals.pieces(whole)):
            if self.as_sets:
                grid = with_lists(
                    grid, [*choices(self.reading.get("label")), *(self.layout.labels if self.layout else ())]
                )
            layout = self._layout_for(grid, format)
            choice = self._find(grid, layout, format)
            try:
                marks = file_marks if layout.marks is None else layout.marks
                if isinstance(grid.columns, SparseColumns):
                    X: Table | SparseRows = grid.columns.select(list(choice.features.values()))
                else:
                    X = features_of(grid, choice, layout, marks, self.reading, self.purpose == "train")
                weights = weights_of(grid, choice, layout) if layout.weight and self.purpose == "train" else None
            except ExampleError as error:
                raise InputError(f"{grid.place(error.example)}: {error.cause}") from None
            self._remember(layout)
            columns = zip(choice.features.values(), X.columns, strict=True) if isinstance(X, Table) else ()
            totals.add(len(grid), {at: cells for at, cells in columns if at is not None and cells.dtype != object})
            labels = labels_of(grid, choice) if choice.labels and not self.as_sets else None
            records = Records(X, labels, grid.place, format, tuple(choice.labels), grid.taxonomy, weights=weights)
            records.cells, records.names = (grid, choice.features), choice.names
            records.identifiers = identifiers_of(choice, layout) if self.purpose == "predict" else ()
            if self.as_sets and self.purpose != "predict":
                records.sets = written_sets(grid, choice, layout, self.reading, self.purpose == "train")
            yield records

    def _find(self, grid: Grid, layout: Layout, format: str) -> Choice:
        """A model that was trained in Python finds its labels' columns by the labels that it knows."""
        classes = self.classes if self.purpose == "evaluate" and "layout" not in self.reading else None
        reading = self.reading
        if self.as_sets and self.purpose != "predict" and reading.get("label", []) in ([], layout.asked):
            known = self.classes[0] if self.classes else ()
            reading = {**reading, "label": later_columns(grid, reading, layout, known, format == "arff")}
        return layout.find(grid, reading, self.purpose != "predict", classes or ())

    def _layout_for(self, grid: Grid, format: str) -> Layout:
        if self.layout is None:
            reading = self.reading
            if self.as_sets and not reading.get("label"):
                reading = {**reading, "label": training_columns(grid, reading, format == "arff")}
            self.reading.pop("label_file", None)  # a path on this machine, which the model must not keep
            layout = Layout.choose(grid, reading, self.pick_label)
            if isinstance(grid.columns, SparseColumns):  # No `TableFeatures` will leave the identifiers out.
                layout.features = [
                    name for name in layout.features if name not in layout.identifiers
                ] or layout.features
            for option in ("decimal", "date_order"):  # from now on the schema's, which a later file may contradict
                self.reading.pop(option, None)
            return layout
        if self.purpose == "train":
            self.layout.grow(grid, self.reading)
            if self.as_sets:
                self.layout.adopt_label_keys()
        return self.layout

    def _remember(self, layout: Layout) -> Layout:
        self.layout = layout
        if self.purpose == "train":
            self.reading["layout"] = layout.to_state()
        return layout


def _require_labels(records: Records) -> None:
    blank = [0] if records.labels is None else np.flatnonzero((records.labels == "").all(axis=1))
    if len(blank):
        column = f" in the column {quoted(records.label_names[0])}" if records.label_names else ""
        raise InputError(f"{records.place(int(blank[0]))}: the label is missing{column}")
