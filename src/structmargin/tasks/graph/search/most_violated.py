"""The most violated labellings under any of the paper's objectives, where the loss is a sum over the nodes.

The violation Δ^q − Δ^p·margin rises with the loss Δ and with the score. A search with λ times the loss added to the
scores finds a labelling, and bounds λΔ − margin for all others. So a few such searches confine all labellings to a
polygon, whose most violated point is a bound. Where that leaves doubt and the graph allows, `by_loss` settles it.
"""

from typing import NamedTuple

import numpy as np

from structmargin.engine.objective import Objective
from structmargin.ragged import bounds_of

from . import by_loss
from .arrays import EdgeScores, total_scores
from .branching import Effort
from .labelling import arranged, best_labellings
from .plan import Plan

_ROUNDS = 6  # of searches, each with its own λ
_DENOMINATORS = range(1, 101)  # Losses are tried as multiples of the smallest divided by each.
_TINY = 1e-12


class Violations(NamedTuple):
    labels: np.ndarray  # for each node
    losses: np.ndarray  # for each graph
    margins: np.ndarray
    bounds: np.ndarray  # on the violation


class Scored(NamedTuple):
    """Some graphs of a plan, with their scores as `best_labellings` takes them."""

    plan: Plan
    nodes: np.ndarray
    edges: EdgeScores
    graphs: np.ndarray


def most_violated(
    scored: Scored,
    truth: np.ndarray,
    losses: np.ndarray,
    objective: Objective,
    exact: bool,
    *,
    effort: Effort,
    start: np.ndarray,
    messages: np.ndarray | None,
    n_jobs: int | None = None,
) -> Violations:
    """`losses` has the loss of each label at each node. The arguments by keyword are those of `best_labellings`."""
    plan, nodes, edges, graphs = scored
    batch, _, rows = arranged(*scored)
    sizes, everyone = plan.n_nodes[graphs], np.arange(len(truth))
    owners, true_scores = np.arange(len(graphs)).repeat(sizes), np.zeros(len(graphs))
    total_scores(batch, truth[rows], true_scores)

    def search(multipliers: np.ndarray) -> Violations:
        """Its bounds are on λΔ − margin."""
        shifted = nodes + (losses if objective.additive else multipliers[owners, None] * losses)
        found = best_labellings(
            plan, shifted, edges, graphs, effort=effort, start=start, messages=messages, n_jobs=n_jobs
        )
        loss = np.bincount(owners, losses[everyone, found.labels], len(graphs))
        return Violations(
            found.labels, loss, true_scores - found.scores + multipliers * loss, found.bounds - true_scores
        )

    if objective.additive:
        return search(np.ones(len(graphs)))
    largest = np.bincount(owners, losses.max(axis=1), len(graphs))
    best = Violations(truth.copy(), *np.zeros((3, len(graphs))))
    multipliers, tried, heights = np.maximum(largest, _TINY) ** (objective.powers[1] - objective.powers[0] - 1), [], []
    for _ in range(_ROUNDS):
        found = search(multipliers)
        better = objective.violation(found.losses, found.margins) > objective.violation(best.losses, best.margins)
        best.losses[better], best.margins[better] = found.losses[better], found.margins[better]
        np.copyto(best.labels, found.labels, where=better[owners])
        tried.append(multipliers)
        heights.append(found.bounds)
        best.bounds[:], multipliers = _peak(objective, np.column_stack(tried), np.column_stack(heights), largest)
        doubtful = best.bounds > objective.violation(best.losses, best.margins) + 1e-9
        if not doubtful.any():
            break
    starts, labels = bounds_of(sizes), truth[rows]
    for item in np.flatnonzero(doubtful & plan.exact[graphs] & exact).tolist():
        own = slice(starts[item], starts[item + 1])
        if (unit := _unit(losses[own])) is None:
            continue

        def violation(scores: np.ndarray, unit: float = unit, true_score: float = true_scores[item]) -> np.ndarray:
            return objective.violation(unit * np.arange(len(scores)), true_score - scores)

        whole = np.rint(losses[rows[own]] / unit).astype(np.int64)
        if by_loss.most_violated(batch, plan.buckets, item, whole, violation, labels[own]):
            best.labels[rows[own]], best.bounds[item] = labels[own], 0.0
    if exact:
        total_scores(batch, best.labels[rows], best.margins)
        best.margins[:] = true_scores - best.margins
        best.losses[:] = np.bincount(owners, losses[everyone, best.labels], len(graphs))
    return best._replace(bounds=np.maximum(best.bounds, objective.violation(best.losses, best.margins)))


def _peak(
    objective: Objective, slopes: np.ndarray, heights: np.ndarray, largest: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The highest violation where 0 ≤ Δ ≤ `largest` and λΔ − margin ≤ height for each λ, and the λ to try next.

    The maximum lies on the polygon's border: where two lines cross, where the violation peaks along one, or at the end.
    """
    p, q = objective.powers
    with np.errstate(divide="ignore", invalid="ignore"):
        crossings = (heights[:, :, None] - heights[:, None]) / (slopes[:, :, None] - slopes[:, None])
        peaks = (0.5 / slopes) ** 2 if p == 0 else p * (1 + heights) / ((p + 1) * slopes)
    places = np.column_stack([crossings.reshape(len(slopes), -1), peaks, largest])
    losses = np.clip(np.nan_to_num(places), 0, largest[:, None])
    margins = (slopes[:, None] * losses[:, :, None] - heights[:, None]).max(axis=2)
    violations = objective.violation(losses, margins)
    at = np.arange(len(slopes)), violations.argmax(axis=1)
    loss = np.maximum(losses[at], _TINY)
    tangent = (q * loss ** (q - p) - p * margins[at]) / loss
    return violations[at], np.clip(tangent, slopes[:, -1] / 100, slopes[:, -1] * 100)


def _unit(losses: np.ndarray) -> float | None:
    """A number of which every loss is a modest whole multiple, if there is one."""
    values = np.unique(losses[losses > 0])
    for denominator in _DENOMINATORS:
        multiples = values * (denominator / values[0])
        if multiples[-1] < 1e4 and np.abs(multiples - np.rint(multiples)).max() < 1e-11:
            return float(values[0] / denominator)
    return None
