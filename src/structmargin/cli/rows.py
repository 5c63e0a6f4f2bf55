"""What the tasks that classify rows share: their formats, their features and the layout of predictions."""

import warnings
from abc import abstractmethod
from collections.abc import Hashable, Iterable, Iterator, Sequence
from copy import copy
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

import click

from structmargin.errors import InputError, InputWarning
from structmargin.io.output import counted, csv_line, listed

from .console import note, one_line
from .costs import take_costs
from .data import name_of, subset
from .options import COUNT, FILE, KIND_OPTIONS, ROW_OPTIONS, SIMILAR_LABELS, TABLE_OPTIONS, option, switch
from .plugin import Examples, Given, Options, Plugin, Reading

if TYPE_CHECKING:
    import numpy as np

    from structmargin.base.classifier import ClassifierModel
    from structmargin.tables.features import TableFeatures
    from structmargin.tables.formats.grid import Grid
    from structmargin.tables.formats.records import Records

M = TypeVar("M", bound="ClassifierModel[Any]")
_WEIGHT = option("--weight", metavar="COLUMN", help="The column that holds each row's weight in training.")

TABLE_PARAMETERS = [
    switch("scale", "Standardise a table's numbers. Default: yes."),
    option("--ngrams", type=COUNT, metavar="N", help="The longest run of words that is a feature. Default: 1."),
    option("--min-count", type=COUNT, metavar="N", help="Drop terms and categories in fewer rows. Default: 1."),
]
ROW_PARAMETERS = [
    option("--costs", type=FILE, help="The cost of each pair of true and predicted labels, in place of --loss."),
    option("--whole-labels", is_flag=True, help="Take a label that lists several, such as a;b, as one class."),
    *ROW_OPTIONS,
    *TABLE_PARAMETERS,
]
K_BEST = option("--k-best", type=COUNT, metavar="K", help="Give the K best classes, each with its score.")
KEEP = option("--keep", multiple=True, metavar="COLUMNS", help="Write these columns beside the predictions.")


class RowPlugin(Plugin[M]):
    reads_sets = False  # whether a row may have any number of labels
    schema_options: Sequence[click.Option] = (*KIND_OPTIONS, _WEIGHT, SIMILAR_LABELS)
    reading_options: Sequence[click.Option] = (
        option(
            "--label",
            multiple=True,
            metavar="COLUMN",
            help="The label's column, by name or number from 1. Default: the one called label or class, else the last.",
        ),
        option("--ignore", multiple=True, metavar="COLUMN", help="Leave this column out. Repeatable."),
        *TABLE_OPTIONS,
    )

    @abstractmethod
    def labels_of(self, records: "Records", reading: Reading, purpose: str) -> list[object]:
        """The labels of a chunk of `formats.records.Records`."""

    @abstractmethod
    def known_labels(self, model: M) -> list[set[str]]:
        """How a file may write the model's labels: a set for each column that a label takes."""

    @abstractmethod
    def ranking(self, model: M, X: object, options: Options) -> "tuple[np.ndarray, np.ndarray]":
        """Each row's best labels and their scores, as arrays with `options["k_best"]` columns."""

    def label_column(self, grid: "Grid", usable: list[int], reading: Options) -> int | None:
        """The label among these columns of the first training chunk, where no option or name says."""
        from structmargin.tables.formats.label_column import class_column

        return class_column(grid, usable)

    def choices(self, model: M, X: object, options: Options) -> "np.ndarray":
        return model.predict(X)

    def read(self, path: str, reading: Reading, purpose: str, model: M | None = None) -> Iterator[Examples]:
        from structmargin.tables.formats.records import read_records

        from .row_keys import Keys

        reading.update({key: list(reading[key]) for key in ("label", "ignore") if key in reading})
        columns, classes, schema = None, [], None
        if model is not None:  # a model that was trained in Python remembers no layout
            names, schema = model.encoder.input_names, model.encoder.table.schema_ if model.encoder.table else None
            columns = model.n_features if names is None else list(names)
            classes = self.known_labels(model)
        pick_label = partial(self.label_column, reading=reading)
        for records in read_records(path, reading, purpose, columns, classes, schema, pick_label, self.reads_sets):
            if purpose == "train":
                _remember(records, reading, path)
            elif records.format == "svmlight" and (reading.get("tabular") if model is None else model.encoder.table):
                raise InputError(f"{name_of([path])}: this is an SVM-light file, but the model is for tables or texts")
            labels = None if purpose == "predict" else self.labels_of(records, reading, purpose)
            keys = Keys.of(records, reading) if purpose == "predict" else None
            examples = Examples(records.X, labels, records.place, records.weights, source=keys)
            is_later = purpose == "evaluate" or (purpose == "train" and model is not None)
            if is_later and records.format == "svmlight" and reading.get("zero_is_unlabelled"):
                self._drop_unlabelled(examples)
            yield examples

    def remembers_training(self, reading: Options) -> bool:
        return "tabular" in reading

    def review(self, examples: Examples, reading: Reading) -> None:
        from structmargin.tables.formats.label_column import LABEL_NAMES
        from structmargin.tables.formats.labels import refuse_lone_labels

        names = reading.get("label_names")
        if names and not reading.get("label") and names[0].casefold() not in LABEL_NAMES:
            refuse_lone_labels(examples.y, names[0])
        if not reading["tabular"] and set(examples.y) == {"1", "-1", "0"} and reading.get("format") != "libsvm":
            if reading.get("format") != "svmlight":
                cause = "beside +1 and -1, the label 0 may mark an unlabelled row or be a third class"
                advice = "Use --format svmlight to leave such rows out, or --format libsvm to learn the class"
                raise InputError(f"{examples.place(examples.y.index('0'), None)}: {cause}. {advice}")
            reading["zero_is_unlabelled"] = True
            self._drop_unlabelled(examples)

    def _drop_unlabelled(self, examples: Examples) -> None:
        """Leave out the rows that SVM-light marks as unlabelled, with the label 0."""
        kept = [at for at, label in enumerate(examples.y) if label != "0"]
        if len(kept) < len(examples):
            warnings.warn(f"{counted(len(examples) - len(kept), 'unlabelled row')} left out", InputWarning, 1)
            rest = subset(self, copy(examples), kept)
            examples.X, examples.y, examples.place = rest.X, rest.y, rest.place

    def join(self, parts: list[Any]) -> object:
        from structmargin.tables.formats.records import join_inputs

        return join_inputs(parts)

    def take(self, X: Any, indices: "np.ndarray") -> object:
        from structmargin.tables.formats.records import take_inputs

        return take_inputs(X, indices)

    def strata(self, examples: Examples) -> Iterable[Hashable]:
        return examples.y

    def parameters(self, params: Given, reading: Options) -> Given:
        take_costs(params, lambda text: typed(text, reading))
        if (names := reading["label_names"]) and "label" not in reading:
            start, end = ("labels are the columns", "others") if names[1:] else ("label is the column", "another")
            note(f"The {start} {listed(names)}; --label chooses {end}.")
        features = _table_features(params, reading)
        return super().parameters({**params, "features": features}, reading)

    def render(self, model: M, examples: Examples, options: Options) -> str:
        header, rows = self._columns(model, examples.X, options)
        suffix = (options["output"] or "").lower().rpartition(".")[2]
        if keys := examples.source.columns(options["keep"], with_identifiers=suffix in ("csv", "tsv")):
            header = [*(f"input_{name}" if name in header else name for name in keys), *header]
            rows = [[*cells, *row] for *cells, row in zip(*keys.values(), rows, strict=True)]
        if suffix not in ("csv", "tsv"):
            return "".join("\t".join(map(one_line, row)) + "\n" for row in rows)
        rows = rows if examples.offset else [header, *rows]
        return "".join(csv_line(row, "," if suffix == "csv" else "\t") for row in rows)

    def records(self, model: M, examples: Examples, options: Options) -> Sequence[object]:
        if options["k_best"]:
            rows = zip(*self.ranking(model, examples.X, options), strict=True)
            found = [[{"label": label, "score": score} for label, score in zip(*row, strict=True)] for row in rows]
        else:
            found = self.choices(model, examples.X, options).tolist()
        if keys := examples.source.columns(options["keep"], with_identifiers=False):
            names = [*("input_prediction" if name == "prediction" else name for name in keys), "prediction"]
            return [dict(zip(names, row, strict=True)) for row in zip(*keys.values(), found, strict=True)]
        return found

    def _columns(self, model: M, X: object, options: Options) -> tuple[list[str], list[list[str]]]:
        """The header and the cells that follow the input's columns."""
        return self.prediction_columns(model, X, options)

    def prediction_columns(self, model: M, X: object, options: Options) -> tuple[list[str], list[list[str]]]:
        """A header and cells. A label takes one cell, or one for each level."""
        import numpy as np

        ranked = bool(options["k_best"])
        labels, scores = self.ranking(model, X, options) if ranked else (self.choices(model, X, options)[:, None], None)
        cells = np.atleast_3d(labels).astype(object)
        cells[np.equal(cells, None)] = ""  # type: ignore[call-overload]
        names = ["prediction"] if labels.ndim == 2 else [f"level_{n + 1}" for n in range(cells.shape[2])]
        if ranked:
            cells = np.concatenate([cells, np.char.mod("%.6g", scores)[..., None]], axis=2)
            names = [f"{name}_{rank + 1}" for rank in range(cells.shape[1]) for name in [*names, "score"]]
        return names, cells.reshape(len(cells), -1).tolist()


def _remember(records: "Records", reading: Reading, path: str) -> None:
    from structmargin.tables.table import Table

    tabular = isinstance(records.X, Table)
    if reading.setdefault("tabular", tabular) != tabular:
        raise InputError(f"{path}: SVM-light files cannot be mixed with tables or texts, nor can sparse ARFF files")
    reading.setdefault("label_names", list(records.label_names))


def _table_features(params: Given, reading: Options) -> "TableFeatures | None":
    """Take the options that describe features out of `params`."""
    from structmargin.tables.features import TableFeatures

    given = {name: params.pop(name) for name in (str(each.name) for each in TABLE_PARAMETERS) if name in params}
    layout = reading.get("layout", {})
    if not reading["tabular"]:
        declared = [each.name for each in (*KIND_OPTIONS, _WEIGHT) if each.name in reading and not layout]
        rows = "these sparse rows are a matrix" if layout else "SVM-light rows are used as they are"
        if unused := [*(name for name in given if given[name] is not False), *declared]:
            raise InputError(f"--{unused[0].replace('_', '-')} is for tables; {rows}")
        return None
    if "weight" in reading and not layout["weight"]:
        raise InputError("--weight names a column of a table, and these are texts")
    kinds = {name: kind for name, kind in layout["kinds"].items() if name in layout["features"]}
    return TableFeatures(kinds=kinds or None, decimal=layout["decimal"], date_order=layout["date_order"], **given)


def typed(text: str, reading: Options) -> int | str:
    """A label from an option, as the training labels were read."""
    return int(text) if reading.get("integer_labels") and is_integer(text) else text


def is_integer(text: str) -> bool:
    """Whether the text is how Python writes some integer, so that nothing is lost by reading it as one."""
    return text.isascii() and text.removeprefix("-").isdigit() and len(text) < 19 and str(int(text)) == text


def spellings(labels: Iterable[object]) -> dict[str, int | float]:
    """How a file may write the labels of a model that are numbers or booleans."""
    found = {}
    for label in labels:
        if isinstance(label, int | float):
            text = str(label)
            found.update(dict.fromkeys([text, text.lower(), text.upper(), f"{label:.0f}", f"{label:.1f}"], label))
    return found


def numbered(pairs: Sequence[str], name: str) -> dict[str, float]:
    """Options of the form LABEL=NUMBER."""
    numbers = {}
    for pair in pairs:
        label, equals, number = pair.rpartition("=")
        try:
            numbers[label] = float(number if equals else "")
        except ValueError:
            raise click.UsageError(f"{name} takes a label, = and a number, not {pair!r}") from None
    return numbers


def strongest(model: "ClassifierModel[Any]", options: Options) -> list[dict[str, float]]:
    """For each part of a linear model, the features that speak most for it."""
    import numpy as np

    from structmargin.engine.scoring.scorers import LinearScorer

    names, first = model.encoder.feature_names, 0 if options["reading"].get("zero_based", True) else 1
    found = []
    assert isinstance(model.scorer, LinearScorer)
    for weights in model.scorer.matrix.T:
        positive = np.flatnonzero(weights > 0)
        best = positive[np.argsort(-weights[positive], kind="stable")[: options["top"]]]
        found.append({f"#{k + first}" if names is None else str(names[k]): float(weights[k]) for k in best})
    return found


def in_a_line(weights: dict[str, float]) -> str:
    return ", ".join(f"{name} {weight:+.3g}" for name, weight in weights.items())


def warm_up(kind: type[M], labels: Sequence[object]) -> None:
    """Run the kernels for dense rows, sparse rows, texts and SVM-light files."""
    import numpy as np
    from scipy import sparse

    from structmargin.io.source import Source
    from structmargin.tables.formats.records import read_records

    file = next(read_records(Source.from_text("1 1:1\n2 2:1\n3 3:1\n", "rows.svm"), {}, "train")).X
    for X in (np.eye(3), sparse.eye_array(3, format="csr"), ["one two", "two three", "three four"], file):
        for kernel in ("linear", "rbf"):
            kind.with_defaults(kernel=kernel).fit(X, labels).predict(X)
