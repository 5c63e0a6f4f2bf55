"""The `multilabel` task on the command line."""

import warnings
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

import click

from structmargin.cli.classes import PROBABILITIES, CalibratingPlugin
from structmargin.cli.console import counted, percent, table
from structmargin.cli.data import located
from structmargin.cli.options import COUNT, POSITIVE, ROW_OPTIONS, choice, option, switch
from structmargin.cli.plugin import Examples, Given, Options, Reading, Result
from structmargin.cli.rows import KEEP, TABLE_PARAMETERS, RowPlugin, in_a_line, spellings, strongest, typed, warm_up
from structmargin.errors import InputError, InputWarning
from structmargin.io.output import listed

if TYPE_CHECKING:
    import numpy as np

    from structmargin.tables.formats.records import Records

    from .model import MultiLabelModel

_SIZE = {"type": click.IntRange(min=0), "metavar": "N"}
_SEPARATOR = option(
    "--label-separator",
    multiple=True,
    metavar="TEXT",
    help="Between the labels in a cell; also space or none. Repeatable. Default: detected.",
)
_LABEL = option(
    "--label",
    multiple=True,
    metavar="COLUMN",
    help="The column that lists the labels, or the 0/1 columns, such as 3-8. Default: detected.",
)
_LABEL_FILE = option(
    "--label-file",
    type=click.Path(exists=True, dir_okay=False, resolve_path=True),
    help="Mulan's XML file that names the labels. Default: the one beside an ARFF file.",
)


class MultiLabelPlugin(CalibratingPlugin["MultiLabelModel"]):
    name = "multilabel"
    reads_sets = True
    metrics = {  # noqa: RUF012
        "f1": True,
        "micro_f1": True,
        "macro_f1": True,
        "accuracy": True,
        "hamming_loss": False,
        "loss": False,
    }

    parameter_options = (
        choice("--loss", "weighted_hamming", "hamming", "f1", "zero_one", help="Default: weighted_hamming."),
        option("--miss-cost", type=POSITIVE, metavar="FLOAT", help="Of a missed label, in that loss. Default: 3."),
        choice("--pairs", "auto", "none", "tree", "full", help="The pairs with a weight. Default: all, to 14 labels."),
        option("--pair", nargs=2, multiple=True, metavar="LABEL LABEL", help="Give this pair a weight. Repeatable."),
        option("--min-labels", **_SIZE, help="The least size of a set. Default: 1 if no training set is empty."),
        option("--max-labels", **_SIZE, help="The greatest size of a set."),
        switch("normalize", "Put the features on one scale, with a total variance of 1. Default: yes."),
        *ROW_OPTIONS,
        *TABLE_PARAMETERS,
    )
    schema_options = (*RowPlugin.schema_options, _LABEL_FILE)
    reading_options = (_LABEL, _SEPARATOR, *(each for each in RowPlugin.reading_options if each.name != "label"))
    predict_options = (
        option("--k-best", type=COUNT, metavar="K", help="Give the K labels with the highest margins, not a set."),
        KEEP,
        PROBABILITIES,
    )

    def read(
        self, path: str, reading: Reading, purpose: str, model: "MultiLabelModel | None" = None
    ) -> Iterator[Examples]:
        """In training, the cells are split only in `review`, since all of them together show the separator."""
        from .formats import later_sets

        if "label_separator" in reading:
            reading["label_separator"] = list(reading["label_separator"])
        if model is not None and model.targets.is_matrix and model.classes.dtype.kind == "i":
            reading["n_unnamed_labels"] = len(model.classes)
        for examples in super().read(path, reading, purpose, model):
            if purpose == "evaluate" or (purpose == "train" and model is not None):
                with located(examples):
                    examples.y = later_sets(examples.y, reading)
            yield examples

    def labels_of(self, records: "Records", reading: Reading, purpose: str) -> list[object]:
        from structmargin.tables.formats.set_columns import flag_names

        if records.sets is None:  # texts in folders
            assert records.labels is not None
            return records.labels[:, 0].tolist()
        if len(records.label_names) == reading.get("n_unnamed_labels"):  # The model was trained on a bare matrix.
            numbers = {name: str(at) for at, name in enumerate(flag_names(records.label_names))}
            return [[numbers.get(name, name) for name in row] for row in records.sets]
        return list(records.sets)

    def known_labels(self, model: "MultiLabelModel") -> list[set[str]]:
        labels = model.targets.labels.numbers
        return [{*map(str, labels), *spellings(labels), *(("0", "1") if model.reading.get("label_flags") else ())}]

    def review(self, examples: Examples, reading: Reading) -> None:
        from .formats import training_sets

        examples.y = training_sets(examples.y, reading)

    def strata(self, examples: Examples) -> Iterable[Hashable]:
        """Each row's rarest label."""
        counts = Counter(label for row in examples.y for label in row)
        return [min(row, key=counts.__getitem__, default=None) for row in examples.y]

    def parameters(self, params: Given, reading: Options) -> Given:
        if "miss_cost" in params and params.get("loss", "weighted_hamming") != "weighted_hamming":
            raise click.UsageError("--miss-cost needs --loss weighted_hamming")
        if pairs := params.pop("pair", None):
            if "pairs" in params:
                raise click.UsageError("Give only one of --pairs and --pair")
            params["pairs"] = [tuple(typed(label, reading) for label in pair) for pair in pairs]
        return super().parameters(params, reading)

    def finish(self, model: "MultiLabelModel", examples: Examples | None, options: Options, reading: Options) -> None:
        import numpy as np

        if (
            reading.get("tabular") is False and "layout" in reading
        ):  # Sparse ARFF gives a matrix whose columns have names.
            model.encoder.columns = np.array(reading["layout"]["features"], object)
        super().finish(model, examples, options, reading)

    def predict(self, model: "MultiLabelModel", examples: Examples) -> list[list[object]]:
        return model.targets.as_lists(model.best_sets(examples.X))

    def choices(self, model: "MultiLabelModel", X: object, options: Options) -> "np.ndarray":
        from structmargin.tables.table import objects

        return objects(model.targets.as_lists(model.best_sets(X)))

    def ranking(self, model: "MultiLabelModel", X: object, options: Options) -> "tuple[np.ndarray, np.ndarray]":
        import numpy as np

        margins = model.decision_function(X)
        order = np.argsort(-margins, axis=1, kind="stable")[:, : options["k_best"]]
        return model.classes[order], np.take_along_axis(margins, order, axis=1)

    def prediction_columns(
        self, model: "MultiLabelModel", X: object, options: Options
    ) -> tuple[list[str], list[list[str]]]:
        """The set in one cell. A CSV file also gets the 0/1 columns that the training data had."""
        from structmargin.tables.formats.set_columns import flag_names

        from .formats import output_separator

        if options["k_best"]:
            return super().prediction_columns(model, X, options)
        separator, flags = output_separator(model.targets.labels.numbers, model.reading), []
        if model.reading.get("label_flags") and (options["output"] or "").lower().endswith((".csv", ".tsv")):
            flags = flag_names(model.reading["layout"]["labels"])
        sets = (dict.fromkeys(map(str, row)) for row in self.choices(model, X, options))
        return ["prediction", *flags], [[separator.join(row), *("01"[name in row] for name in flags)] for row in sets]

    def truths(self, model: "MultiLabelModel", examples: Examples) -> list[list[object]]:
        from .formats import as_known

        return as_known(examples.y, model.targets.labels.numbers)

    def score(
        self, model: "MultiLabelModel", examples: Examples, predictions: Sequence[list[object]], options: Options
    ) -> Result:
        from .metrics import set_scores

        truths, known = self.truths(model, examples), model.targets.labels.numbers
        if model.fewest and not any(truths):
            raise InputError(f"{examples.place(0, None)}: no row has a label, so there is nothing to score")
        if unknown := Counter(label for row in truths for label in row if label not in known):
            message = f"the model lacks {listed(unknown)}, which makes {counted(unknown.total(), 'missed label')}"
            warnings.warn(message, InputWarning, stacklevel=1)
        figures, report = set_scores(truths, predictions, known, model.goal)
        shares = ("precision", "recall", "f1")
        by_label = {
            label: {**{key: getattr(s, key) for key in shares}, "n_examples": s.n_true}
            for label, s in report.labels.items()
        }
        rows = [(label, *(percent(s[key]) for key in shares), s["n_examples"]) for label, s in by_label.items()]
        pooled = ("(all)", *(percent(getattr(report, key)) for key in shares), report.n_true)
        shown = {name: percent(share) for name, share in figures.items()}
        lines = [
            f"{counted(len(truths), 'example')}: mean F1 {shown['f1']}, whole sets right {shown['accuracy']}, "
            f"mean loss {figures['loss']:.4f}",
            f"Micro F1 {shown['micro_f1']}, macro F1 {shown['macro_f1']}, Hamming loss {shown['hamming_loss']}",
            "",
            *table([*rows, pooled], ("label", *shares, "examples")),
        ]
        return Result({**figures, "labels": by_label}, lines)

    def inspect(self, model: "MultiLabelModel", options: Options) -> Result:
        import numpy as np

        from structmargin.engine.scoring.scorers import KernelScorer

        labels, order = model.classes.tolist(), np.argsort(-np.abs(model.pair_weights), kind="stable")[: options["top"]]
        pairs = [{"labels": model.classes[model.pairs[at]].tolist(), "weight": model.pair_weights[at]} for at in order]
        values = {"classes": labels, "min_labels": model.fewest, "max_labels": model.most}
        values |= {"n_pairs": len(model.pairs), "pairs": pairs}
        about = f"A set has {model.fewest} to {model.most} of {len(labels)} labels"
        lines = [f"{about}, and there are weights for {counted(len(model.pairs), 'pair')}."]
        if separators := model.reading.get("label_separator"):
            lines.append(f"In a cell, labels are separated by {listed(separators)}.")
        if isinstance(model.scorer, KernelScorer):
            values["n_support"] = len(model.scorer.support)
            lines.append(f"The model keeps {counted(len(model.scorer.support), 'support row')}.")
        else:
            values["weights"] = weights = dict(zip(labels, strongest(model, options), strict=True))
            rows = [(label, in_a_line(features)) for label, features in weights.items()]
            lines += ["", *table(rows, ("label", "strongest features"), "<<")]
        if pairs:
            heaviest = [(*pair["labels"], f"{pair['weight']:+.3g}") for pair in pairs]
            lines += ["", *table(heaviest, ("label", "with", "weight"), "<<")]
        return Result(values, lines)

    def warmup(self) -> None:
        import numpy as np

        from .model import MultiLabelModel

        warm_up(MultiLabelModel, [["a"], ["a", "b"], ["c"]])
        X, y = np.eye(3), np.arange(3 * 12).reshape(3, 12) % 5 == 0
        for pairs in ("none", "tree"):
            MultiLabelModel.with_defaults(pairs=pairs, loss="f1").fit(X, y).decision_function(X)


PLUGIN = MultiLabelPlugin()
