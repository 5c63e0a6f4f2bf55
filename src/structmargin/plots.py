"""The report's pictures on matplotlib's axes, for which the extra `plots` is needed.

Each function draws on `ax`, or else on a new figure, and returns the axes.
"""

from typing import Any

import numpy as np

from .base.metrics import paired
from .errors import InputError
from .report.convergence import gap_curves, objective_curves
from .report.figures import plot
from .report.matrices import confusion_map, transition_map
from .tasks.alignment.drawing.alignments import alignment_paths
from .tasks.alignment.drawing.matrices import substitution_map
from .tasks.alignment.matrix import matrix_of
from .tasks.alignment.references import alignment_of, reference_for
from .tasks.grammar.drawing import draw_tree
from .tasks.grammar.trees import as_tree
from .tasks.taxonomy.drawing import draw_accuracy, draw_weights

__all__ = ["alignment", "confusions", "convergence", "objective", "substitution", "taxonomy", "transitions", "tree"]


def convergence(model: Any, *, ax: Any = None) -> Any:
    """The relative gap at each pass of a fitted estimator: estimates as a line, and proven values as dots."""
    fitted = _fitted(model)
    return plot(gap_curves(fitted.results["history"], fitted.task.params), ax)


def objective(model: Any, *, ax: Any = None) -> Any:
    """The primal and the dual at each pass of a fitted estimator."""
    return plot(objective_curves(_fitted(model).results["history"]), ax)


def confusions(y_true: Any, y_pred: Any, *, ax: Any = None) -> Any:
    """How often each true label gets each prediction, from a label for each example or a list for each sequence."""
    y_true, y_pred = (np.asarray(y, object).tolist() if hasattr(y, "ndim") else list(y) for y in (y_true, y_pred))
    if len(y_true) != len(y_pred):
        raise InputError(f"there are {len(y_true):,} true labels but {len(y_pred):,} predicted ones")
    if not (y_true and hasattr(y_true[0], "__len__") and not isinstance(y_true[0], str)):
        y_true, y_pred = [y_true], [y_pred]
    pairs = [pair for true, predicted in paired(y_true, y_pred) for pair in zip(true, predicted, strict=True)]
    if not pairs:
        raise InputError("there are no labels to compare")
    return plot(confusion_map(pairs), ax)


def taxonomy(model: Any, y_true: Any = None, y_pred: Any = None, *, ax: Any = None) -> Any:
    """A `TaxonomySVM`'s tree, with the size of each node's weights or, given labels, the share that it gets right."""
    task = _fitted(model, "taxonomy").task
    if (y_true is None) != (y_pred is None):
        raise InputError("give both y_true and y_pred, or neither")
    return plot(draw_weights(task) if y_true is None else draw_accuracy(task, y_true, y_pred), ax)


def transitions(model: Any, *, ax: Any = None) -> Any:
    """A `SequenceSVM`'s weight for each pair of neighbouring labels. Barred pairs are grey."""
    return plot(transition_map(_fitted(model, "sequence").task), ax)


def substitution(model: Any, *, ax: Any = None) -> Any:
    """The substitution scores of an `AlignmentSVM` or `HomologySVM`; or a `SubstitutionMatrix`, or "BLOSUM62"."""
    matrix = _fitted(model, "alignment", "homology").task.substitution if hasattr(model, "fit") else matrix_of(model)
    return plot(substitution_map(matrix), ax)


def alignment(predicted: Any, reference: Any = None, *, ax: Any = None) -> Any:
    """An `Alignment`, or two gapped strings, as a path; and beneath it the trusted pairs of a reference."""
    predicted = alignment_of(predicted)
    reference = None if reference is None else reference_for(reference, predicted.a, predicted.b)
    return plot(alignment_paths(predicted, reference), ax)


def tree(tree: Any, other: Any = None, *, ax: Any = None) -> Any:
    """A `Tree`, `nltk.Tree` or bracketed string. The phrases and tags that `other` lacks are marked."""
    tree, other = as_tree(tree), None if other is None else as_tree(other)
    if other is not None and len(other.words) != len(tree.words):
        cause = f"the trees have {len(tree.words)} and {len(other.words)} words"
        raise InputError(f"{cause}, so they cannot be compared; `Tree.cleaned()` drops empty elements")
    return plot(draw_tree(tree, other), ax)


def _fitted(model: Any, *tasks: str) -> Any:
    name = getattr(model, "_task_name", None)
    if name is None or (tasks and name not in tasks):
        wanted = " or ".join(f"{task.capitalize()}SVM" for task in tasks) or "estimator of structmargin"
        raise InputError(f"this plot is of a fitted {wanted}, not of {type(model).__name__}")
    return model._model
