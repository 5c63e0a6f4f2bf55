"""Margins, probabilities and explanations on the command line, for the tasks that classify rows."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from structmargin.errors import InputError

from .data import located, read_labelled
from .options import COUNT, FILE, option
from .plugin import Examples, Options
from .rows import RowPlugin, in_a_line

if TYPE_CHECKING:
    from structmargin.base.classifier import ClassifierModel
    from structmargin.base.single_label import SingleLabelModel

M = TypeVar("M", bound="ClassifierModel[Any]")
S = TypeVar("S", bound="SingleLabelModel[Any]")

PROBABILITIES = option("--probabilities", is_flag=True, help="Add each class's probability. Needs a calibrated model.")
FINDINGS = (
    option("--margins", is_flag=True, help="Add each prediction's margin, and probability if calibrated."),
    PROBABILITIES,
    option("--explain", type=COUNT, metavar="N", help="Add the runner-up, and the N features that decided most."),
)


class CalibratingPlugin(RowPlugin[M]):
    """A task whose models can be calibrated, and give probabilities."""

    finishing_options = (
        option("--calibrate", type=FILE, help="Held-out labelled data, on which to turn margins into probabilities."),
    )

    def probabilities(self, model: M, X: object) -> tuple[list[str], list[list[float]]]:
        """What `--probabilities` gives: the names, and each row's probabilities."""
        return list(map(str, model.classes.tolist())), model.predict_proba(X).tolist()

    def finish(self, model: M, examples: Examples | None, options: Options, reading: Options) -> None:
        if options["calibrate"]:
            held = read_labelled(self, [options["calibrate"]], dict(reading), "evaluate", model)
            with located(held):
                model.calibrate(held.X, self.truths(model, held))

    def scoring_model(self, model: M, examples: Examples) -> M:
        """The examples may have classes that the saved model lacks."""
        other = type(model)(model.params)
        other.adopt([other.survey(examples.X, examples.y)])
        return other

    def records(self, model: M, examples: Examples, options: Options) -> Sequence[object]:
        records = super().records(model, examples, options)
        if not (found := self._findings(model, examples.X, options)):
            return records
        with_keys = (each if isinstance(each, dict) else {"prediction": each} for each in records)
        renamed = (
            {f"input_{key}" if key in found else key: value for key, value in each.items()} for each in with_keys
        )
        return [each | dict(zip(found, row, strict=True)) for each, *row in zip(renamed, *found.values(), strict=True)]

    def _columns(self, model: M, X: object, options: Options) -> tuple[list[str], list[list[str]]]:
        header, rows = super()._columns(model, X, options)
        has_header = (options["output"] or "").lower().endswith((".csv", ".tsv"))
        for name, values in self._findings(model, X, options).items():
            if name == "probabilities":
                header += [f"probability_{label}" for label in values[0]]
                cells = [[("" if has_header else f"{k}=") + f"{p:.6g}" for k, p in each.items()] for each in values]
            elif name == "explanation":
                header += ["rival", "explanation"]
                cells = [[_in_a_cell(each["rival"]), in_a_line(dict(each["features"]))] for each in values]
            else:
                header.append(name)
                cells = [[f"{value:.6g}"] for value in values]
            rows = [row + more for row, more in zip(rows, cells, strict=True)]
        return header, rows

    def _findings(self, model: M, X: object, options: Options) -> dict[str, list[Any]]:
        """All that was asked for beside the predictions, each as a list with an item for each row."""
        if not options.get("probabilities"):
            return {}
        if not model.calibration:
            raise InputError("the model has no probabilities; train it with --calibrate FILE, on held-out data")
        names, rows = self.probabilities(model, X)
        return {"probabilities": [dict(zip(names, row, strict=True)) for row in rows]}


class ClassPlugin(CalibratingPlugin[S]):
    """A task that gives exactly one class to a row, and so has a margin and an explanation for it."""

    def _findings(self, model: S, X: object, options: Options) -> dict[str, list[Any]]:
        import numpy as np

        found: dict[str, list[Any]] = {}
        if options.get("margins"):
            scores = model.scores(X)
            found["margin"] = np.ptp(np.partition(scores, -2, axis=1)[:, -2:], axis=1).tolist()
            if model.calibration:
                found["probability"] = model.calibration(scores).max(axis=1).tolist()
        found |= super()._findings(model, X, options)
        if top := options.get("explain"):
            found["explanation"] = [each._asdict() for each in model.explain_rows(model.encoder.rows(X), top)]
        return found


def _in_a_cell(label: object) -> str:
    return " > ".join(str(step) for step in label if step != "") if isinstance(label, list) else str(label)
