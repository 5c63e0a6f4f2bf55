"""`evaluate --cv`: training a model's settings on folds of the data, and scoring all the held-out predictions."""

import warnings
from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import replace
from itertools import chain
from statistics import mean, stdev
from typing import TYPE_CHECKING, Any

from structmargin.errors import InputWarning

from .command import Call
from .console import counted, note, table
from .data import located, read_labelled, reading_for, subset
from .plugin import Examples, Result

if TYPE_CHECKING:
    import numpy as np

    from structmargin.base.model import AnyModel


def cross_validate(call: Call, model: "AnyModel", n_folds: int) -> Result:
    """Each example is predicted once, by a model whose features and weights come from the other folds alone."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", r".*[ (]--\w", InputWarning)  # advice on options that only `train` has
        return _cross_validate(call, model, n_folds)


def _cross_validate(call: Call, model: "AnyModel", n_folds: int) -> Result:
    from .training import training_on

    plugin, options = call.plugin, call.values(call.plugin.evaluate_options)
    examples = _examples(call, model)
    params = {**model.params, "verbose": False, "warm_start": False}
    with training_on(examples, call):
        scoring = plugin.scoring_model(model, examples)
        folds = _folds(call, examples, n_folds, params["random_state"] or 0)
    predictions, by_fold = [], []
    for number, (kept, held) in enumerate(folds, 1):
        training, test = subset(plugin, examples, kept), subset(plugin, examples, held)
        with training_on(training, call):
            fitted = type(model)(params).fit(training.X, training.y, training.weights)
        with located(test):
            predictions.append(plugin.predict_held_out(fitted, test, training))
            values = plugin.score(scoring, test, predictions[-1], options).values
        by_fold.append({"n_examples": len(test), **{name: values.get(name) for name in plugin.metrics}})
        note(f"Fold {number} of {n_folds}: {counted(len(test), 'held-out example')}")
    everything = subset(plugin, examples, [at for _, held in folds for at in held])
    with located(everything):
        values, lines = plugin.score(scoring, everything, _joined(predictions), options)
    title = f"Cross-validation of the model's settings in {n_folds} folds. The scores pool all held-out predictions."
    spread = table(
        list(_spread(by_fold, list(plugin.metrics))), ("over the folds", "mean", "deviation", "least", "most")
    )
    return Result({"n_examples": len(examples), **values, "folds": by_fold}, [title, "", *lines, "", *spread])


def _examples(call: Call, model: "AnyModel") -> Examples:
    """The data as further training files would be read. A model from Python has only its columns to go by."""
    if model.reading:
        return read_labelled(call.plugin, call["data"], reading_for(call))
    examples = read_labelled(call.plugin, call["data"], reading_for(call), "evaluate", model)
    return replace(examples, y=call.plugin.truths(model, examples))


def _folds(call: Call, examples: Examples, n_folds: int, seed: int) -> "list[tuple[np.ndarray, np.ndarray]]":
    """Unlike `tune`, this holds out a class's only example too, since leaving it out would flatter the scores."""
    from structmargin.base.tuning import split

    strata: list[Hashable] | None = None
    if (classes := call.plugin.strata(examples)) is not None:
        strata = list(classes)
        counts = Counter(strata)
        lone = [label for label, n in counts.items() if n == 1]
        home = lone[0] if len(lone) > 1 else counts.most_common(1)[0][0]
        strata = [label if counts[label] > 1 else home for label in strata]
    return split(len(examples), n_folds, 0.0, seed, examples.groups, strata)


def _joined(parts: list[Any]) -> object:
    import numpy as np

    if all(isinstance(part, np.ndarray) and part.shape[1:] == parts[0].shape[1:] for part in parts):
        return np.concatenate(parts)
    return list(chain.from_iterable(parts))


def _spread(by_fold: list[dict[str, Any]], names: list[str]) -> Iterator[tuple[str, ...]]:
    for name in names:
        if None not in (scores := [fold[name] for fold in by_fold]):
            scores = list(map(float, scores))
            yield name, *(f"{figure:.4f}" for figure in (mean(scores), stdev(scores), min(scores), max(scores)))
