"""The `multiclass` task on the command line."""

from collections import Counter
from typing import TYPE_CHECKING

import click

from structmargin.cli.classes import FINDINGS, ClassPlugin
from structmargin.cli.console import counted, percent, table
from structmargin.cli.options import choice, option
from structmargin.cli.plugin import Examples, Given, Options, Reading, Result
from structmargin.cli.rows import (
    K_BEST,
    KEEP,
    ROW_PARAMETERS,
    in_a_line,
    is_integer,
    numbered,
    spellings,
    strongest,
    typed,
    warm_up,
)
from structmargin.errors import InputError
from structmargin.io.output import listed

if TYPE_CHECKING:
    import numpy as np

    from structmargin.tables.formats.records import Records

    from .model import MulticlassModel


class MulticlassPlugin(ClassPlugin["MulticlassModel"]):
    name = "multiclass"
    metrics = {"accuracy": True, "f1": True, "loss": False}  # noqa: RUF012

    parameter_options = (
        choice("--loss", "zero_one", help="Every mistake costs 1, which is the default; see --costs."),
        option("--class-weight", multiple=True, metavar="balanced|LABEL=WEIGHT", help="Weigh classes. Repeatable."),
        *ROW_PARAMETERS,
    )
    predict_options = (K_BEST, KEEP, *FINDINGS)

    def labels_of(self, records: "Records", reading: Reading, purpose: str) -> list[object]:
        assert records.labels is not None
        if records.labels.shape[1] != 1:
            cause = f"multiclass takes one label a row, but there are more in {listed(records.label_names)}"
            raise InputError(f"{cause}. Levels are the `taxonomy` task, and sets the `multilabel` task")
        return records.labels[:, 0].tolist()

    def known_labels(self, model: "MulticlassModel") -> list[set[str]]:
        return [{*map(str, model.labels.numbers), *spellings(model.labels.numbers)}]

    def review(self, examples: Examples, reading: Reading) -> None:
        from structmargin.tables.formats.labels import one_spelling

        super().review(examples, reading)
        counts: dict[tuple[str, ...], int] = {(label,): n for label, n in Counter(examples.y).items()}
        if usual := one_spelling(counts, reading.get("similar_labels")):
            examples.y = [usual.get((label,), (label,))[0] for label in examples.y]
        if reading.setdefault("integer_labels", all(map(is_integer, set(examples.y)))):
            examples.y = [typed(label, reading) for label in examples.y]

    def new_truths(self, model: "MulticlassModel", examples: Examples, reading: Options) -> list[object]:
        """Labels are told apart as in training, so `a` may be a new class beside `A`."""
        from structmargin.tables.formats.labels import one_spelling

        choice, truths = reading.get("similar_labels"), self.truths(model, examples)
        truths = [
            text
            if isinstance(label, str) and (choice == "keep" or (len(text) == 1 and len(model.labels) > 2))
            else label
            for text, label in zip(examples.y, truths, strict=True)
        ]
        new = Counter((label,) for label in truths if isinstance(label, str) and label not in model.labels.numbers)
        usual = {old[0]: spelling[0] for old, spelling in one_spelling(dict(new.items()), choice).items()}
        return [usual.get(label, label) if isinstance(label, str) else label for label in truths]

    def parameters(self, params: Given, reading: Options) -> Given:
        if (weights := params.get("class_weight")) == ("balanced",):
            params["class_weight"] = "balanced"
        elif weights:
            if "balanced" in weights:
                raise click.UsageError("--class-weight is either balanced or a weight for each label")
            params["class_weight"] = {typed(k, reading): w for k, w in numbered(weights, "--class-weight").items()}
        return super().parameters(params, reading)

    def ranking(self, model: "MulticlassModel", X: object, options: Options) -> "tuple[np.ndarray, np.ndarray]":
        return model.k_best(X, options["k_best"])

    def truths(self, model: "MulticlassModel", examples: Examples) -> list[object]:
        """The file's labels in the model's own type, so that they compare with predictions.

        A label that the model lacks counts as the only one of its labels that it is another spelling of.
        """
        from structmargin.tables.formats.labels import known_spellings

        texts = {label for label in examples.y if isinstance(label, str)}  # `tune` holds out labels that have types
        known = known_spellings(texts, model.labels.numbers) | spellings(model.labels.numbers)
        if model.labels.classes.dtype.kind in "iu":
            known = {text: int(text) for text in texts if is_integer(text)} | known
        return [known.get(label, label) for label in examples.y]

    def score(
        self, model: "MulticlassModel", examples: Examples, predictions: "np.ndarray", options: Options
    ) -> Result:
        import warnings

        from structmargin.base.metrics import confusions, token_report, total_cost
        from structmargin.errors import InputWarning

        true, predicted, n = [self.truths(model, examples)], [predictions.tolist()], len(examples)
        report, wrong = token_report(true, predicted), confusions(true, predicted)
        if unknown := Counter(label for label in true[0] if label not in model.labels.numbers):
            message = f"{unknown.total():,} examples count as mistakes, since the model lacks {listed(unknown)}"
            warnings.warn(message, InputWarning, stacklevel=1)
        by_label = {
            label: {"precision": s.precision, "recall": s.recall, "f1": s.f1, "n_examples": s.n_true}
            for label, s in report.labels.items()
        }
        means = {key: sum(s[key] for s in by_label.values()) / len(by_label) for key in ("precision", "recall", "f1")}
        cost = total_cost(wrong, model.costs(), model.labels.numbers)
        values = {"loss": cost / n, "accuracy": report.n_correct / n, **means}
        rows = [(label, *(percent(s[key]) for key in means), s["n_examples"]) for label, s in by_label.items()]
        lines = [
            f"{counted(n, 'example')}: accuracy {percent(values['accuracy'])}, mean loss {values['loss']:.4f}",
            "",
            *table([*rows, ("(mean)", *map(percent, means.values()), "")], ("class", *means, "examples")),
        ]
        if wrong:
            worst = [(*pair, count) for pair, count in wrong.items()][:10]
            lines += ["", *table(worst, ("true", "predicted", "examples"), align="<<")]
        mistakes = [{"true": a, "predicted": b, "n_examples": count} for (a, b), count in wrong.items()]
        return Result({**values, "labels": by_label, "confusions": mistakes}, lines)

    def inspect(self, model: "MulticlassModel", options: Options) -> Result:
        from structmargin.engine.scoring.scorers import KernelScorer

        classes = model.labels.classes.tolist()
        if isinstance(model.scorer, KernelScorer):
            counts = dict(zip(classes, (model.scorer.coefficients > 0).sum(axis=0).tolist(), strict=True))
            lines = table(counts.items(), ("class", "support rows"))
            return Result({"classes": classes, "n_support": len(model.scorer.support), "support": counts}, lines)
        weights = dict(zip(classes, strongest(model, options), strict=True))
        rows = [(label, in_a_line(features)) for label, features in weights.items()]
        return Result({"classes": classes, "weights": weights}, table(rows, ("class", "strongest features"), "<<"))

    def warmup(self) -> None:
        from scipy import sparse

        from structmargin.engine.scoring.sparse import CACHED

        from .model import MulticlassModel

        warm_up(MulticlassModel, ["a", "b", "c"])
        MulticlassModel.with_defaults().fit(sparse.eye_array(3, CACHED, format="csr"), ["a", "b", "c"])


PLUGIN = MulticlassPlugin()
