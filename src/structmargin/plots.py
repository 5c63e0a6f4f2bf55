"""The report's pictures on matplotlib's axes. They need the extra `plots`.

Each function draws on `ax`, or else on a new figure, and returns the axes.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from .base.metrics import paired
from .errors import InputError
from .registry import TASKS
from .report.confusions import confusion_map
from .report.convergence import gap_curves, objective_curves
from .report.on_axes import plot
from .tasks.alignment.drawing.alignments import alignment_paths
from .tasks.alignment.drawing.matrices import substitution_map
from .tasks.alignment.matrix import matrix_of
from .tasks.alignment.references import alignment_of, reference_for
from .tasks.grammar.drawing import draw_tree
from .tasks.grammar.trees import as_tree
from .tasks.graph.drawing import draw_graph, edge_map
from .tasks.multilabel.drawing import pair_map
from .tasks.sequence.drawing import transition_map
from .tasks.taxonomy.drawing import draw_accuracy, draw_weights

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = [
    "alignment",
    "confusions",
    "convergence",
    "edge_weights",
    "graph",
    "label_pairs",
    "objective",
    "substitution",
    "taxonomy",
    "transitions",
    "tree",
]


def convergence(model: object, *, ax: Axes | None = None) -> Axes:
    """The relative gap at each pass of a fitted estimator: estimates as a line, and proven values as dots."""
    fitted = _fitted(model)
    return plot(gap_curves(fitted.results["history"], fitted.params), ax)


def objective(model: object, *, ax: Axes | None = None) -> Axes:
    """The primal and the dual at each pass of a fitted estimator."""
    return plot(objective_curves(_fitted(model).results["history"]), ax)


def confusions(y_true: Iterable[object], y_pred: Iterable[object], *, ax: Axes | None = None) -> Axes:
    """How often each true label gets each prediction, from a label for each example or a list for each sequence."""
    truths, predictions = _listed(y_true), _listed(y_pred)
    if len(truths) != len(predictions):
        raise InputError(f"there are {len(truths):,} true labels but {len(predictions):,} predicted ones")
    if not (truths and hasattr(truths[0], "__len__") and not isinstance(truths[0], str)):
        truths, predictions = [truths], [predictions]
    pairs = [pair for true, predicted in paired(truths, predictions) for pair in zip(true, predicted, strict=True)]
    if not pairs:
        raise InputError("there are no labels to compare")
    return plot(confusion_map(pairs), ax)


def taxonomy(
    model: object,
    y_true: Iterable[object] | None = None,
    y_pred: Iterable[object] | None = None,
    *,
    ax: Axes | None = None,
) -> Axes:
    """A `TaxonomySVM`'s tree, with the size of each node's weights or, given labels, the share that it gets right."""
    task = _fitted(model, "taxonomy")
    if y_true is None and y_pred is None:
        return plot(draw_weights(task), ax)
    if y_true is None or y_pred is None:
        raise InputError("give both y_true and y_pred, or neither")
    return plot(draw_accuracy(task, y_true, y_pred), ax)


def label_pairs(model: object, *, ax: Axes | None = None) -> Axes:
    """A `MultiLabelSVM`'s weight for each chosen pair of labels."""
    return plot(pair_map(_fitted(model, "multilabel")), ax)


def transitions(model: object, *, ax: Axes | None = None) -> Axes:
    """A `SequenceSVM`'s weight for each pair of neighbouring labels. Barred pairs are grey."""
    return plot(transition_map(_fitted(model, "sequence")), ax)


def substitution(model: object, *, ax: Axes | None = None) -> Axes:
    """The substitution scores of an estimator that learns them; or a `SubstitutionMatrix`, or "BLOSUM62"."""
    matrix = (
        _fitted(model, "alignment", "homology", "search").substitution if hasattr(model, "fit") else matrix_of(model)
    )
    return plot(substitution_map(matrix), ax)


def alignment(predicted: object, reference: object = None, *, ax: Axes | None = None) -> Axes:
    """An `Alignment`, or two gapped strings, as a path, drawn over the trusted pairs of a reference."""
    found = alignment_of(predicted)
    return plot(alignment_paths(found, None if reference is None else reference_for(reference, found.a, found.b)), ax)


def tree(tree: object, other: object = None, *, ax: Axes | None = None) -> Axes:
    """A `Tree`, `nltk.Tree` or bracketed string. The phrases and tags that `other` lacks are marked."""
    drawn, compared = as_tree(tree), None if other is None else as_tree(other)
    if compared is not None and len(compared.words) != len(drawn.words):
        cause = f"the trees have {len(drawn.words)} and {len(compared.words)} words"
        raise InputError(f"{cause}, so they cannot be compared; `Tree.cleaned()` drops empty elements")
    return plot(draw_tree(drawn, compared), ax)


def graph(
    graph: object, labels: object, truth: object = None, *, positions: object = None, ax: Axes | None = None
) -> Axes:
    """A `Graph` or grid in the colours of its labels, with a mark where `truth` differs. `positions` are (x, y)."""
    return plot(draw_graph(graph, labels, truth, positions), ax)


def edge_weights(model: object, feature: int = 0, *, ax: Axes | None = None) -> Axes:
    """A `GraphSVM`'s weight for each pair of labels at the ends of an edge, for one of the edges' features."""
    return plot(edge_map(_fitted(model, "graph"), feature), ax)


def _listed(y: Iterable[object]) -> list[Any]:
    """The labels, or the sequences of labels, of a list, an array or a data frame."""
    return np.asarray(y, object).tolist() if hasattr(y, "ndim") else list(y)


def _fitted(model: object, *tasks: str) -> Any:
    name = getattr(getattr(model, "_model_class", None), "name", None)
    if name is None or (tasks and name not in tasks):
        wanted = " or ".join(TASKS[task].estimator for task in tasks) or "estimator of structmargin"
        raise InputError(f"this plot is of a fitted {wanted}, not of {type(model).__name__}")
    return model._model  # type: ignore[attr-defined]
