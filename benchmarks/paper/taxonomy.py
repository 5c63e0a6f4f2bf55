"""The paper's taxonomy experiment (its section 5.2), on CLINC150's intents in place of its patents."""

import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.datasets.taxonomy import Splits, clinc150
from structmargin import TaxonomySVM
from structmargin.base.tuning import Choice, search
from structmargin.metrics import taxonomy_scores

DRAWS, TUNING_DRAWS = 10, 3
GRID = (1, 3, 10)
VARIANTS = {
    "flat, 0/1": {"share_weights": False, "loss": "zero_one"},
    "taxonomy, 0/1": {"node_weights": None, "loss": "zero_one"},
    "flat, tree loss": {"share_weights": False, "loss": "tree"},
    "taxonomy, tree loss": {"node_weights": None, "loss": "tree"},
    "chosen node weights, tree loss": {},
}
PAPER = {(4, "flat, 0/1"): "1.36", (4, "taxonomy, tree loss"): "1.21 (−11.0%)"}


def measure(model, splits: Splits, part: tuple) -> tuple[float, float]:
    """Accuracy and tree loss."""
    scores = taxonomy_scores(part[1], model.predict(part[0]), taxonomy=splits.taxonomy)
    return scores.accuracy, scores.tree_loss


def tuned(make, grid: Sequence[float], draws: list[Splits]) -> tuple[Choice, np.ndarray]:
    """The C with the least tree loss on `dev` in the first draws, and its test (accuracy, tree loss) in each draw.

    The grid grows while one of its ends is best.
    """

    def judge(values: Sequence[float]) -> list[list[float]]:
        return [[measure(make(C=C).fit(*d.train), d, d.dev)[1] for C in values] for d in draws[:TUNING_DRAWS]]

    choice = search(grid, judge, higher_is_better=False, extend=True)
    return choice, np.array([measure(make(C=choice.C).fit(*d.final), d, d.test) for d in draws])


def cells(scores: np.ndarray) -> str:
    """Accuracy and tree loss as two cells of a table, with their standard deviation over draws."""
    (accuracy, loss), spread = scores.mean(axis=0), scores.std(axis=0)
    if len(scores) == 1:
        return f"{100 * accuracy:.1f} | {loss:.3f}"
    return f"{100 * accuracy:.1f} ± {100 * spread[0]:.1f} | {loss:.3f} ± {spread[1]:.3f}"


def run(data: Path) -> str:
    lines = [
        "| Examples | Features, loss | C | Accuracy, % | Tree loss | Against flat 0/1 | The paper's tree loss |",
        "| --- | --- | --- | --- | --- | --- | --- |",
    ]
    for per_class in (4, 2):
        draws = [clinc150(data, per_class, seed) for seed in range(DRAWS)]
        flat = None
        for name, variant in VARIANTS.items():
            best, scores = tuned(partial(TaxonomySVM, **variant), GRID, draws)
            flat = flat or scores[:, 1].mean()
            change, paper = scores[:, 1].mean() / flat - 1, PAPER.get((per_class, name), "")
            lines.append(f"| {per_class} | {name} | {best.C:g} | {cells(scores)} | {change:+.1%} | {paper} |")
    note = (
        f"Mean ± standard deviation over {DRAWS} draws; each variant's C is chosen on the validation split. The paper "
        "classifies patents in a deeper tree; CLINC150 has 150 intents in 10 domains, so only the relative "
        "changes are comparable. The rows called taxonomy have the paper's plain Λ. Chosen node weights are the "
        "default of `TaxonomySVM`, and are not in the paper."
    )
    return "\n".join([*lines, "", note])


if __name__ == "__main__":
    print(run(Path(sys.argv[1])))
