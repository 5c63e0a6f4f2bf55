"""What `predict` writes for the `grammar` task."""

import math
import warnings
from typing import TYPE_CHECKING

from structmargin.cli.plugin import Examples, Options
from structmargin.errors import InputWarning

from ..formats import write_trees
from ..parser import Ranking
from ..trees import Tree

if TYPE_CHECKING:
    from ..model import GrammarModel


def records(model: "GrammarModel", examples: Examples, options: Options) -> list[dict[str, object]]:
    if options["rescore"]:
        return [{"tree": str(tree), "score": score} for tree, score in _rescored(model, examples)]
    if not options["k_best"]:
        return [{"tree": str(tree), "parsed": tree.parsed} for tree in _parsed(model, examples)]
    return [
        {
            "tree": str(ranking[0][0]),
            "parsed": ranking[0][0].parsed,
            "k_best": [{"tree": str(tree), "score": score} for tree, score in ranking if tree.parsed],
        }
        for ranking in _ranked(model, examples, options["k_best"])
    ]


def render(model: "GrammarModel", examples: Examples, options: Options) -> str:
    """A tree on each line, after its score if one is asked for. A blank line ends a ranking or an outline."""

    def scored(trees: Ranking) -> str:
        if options["draw"]:
            return "".join([f"{score:z.4f}\n{tree.draw()}\n\n" for tree, score in trees])
        return "".join([f"{score:z.4f}\t{tree}\n" for tree, score in trees])

    if options["rescore"]:
        return scored(_rescored(model, examples))
    if options["k_best"]:
        return "".join([f"{scored(ranking)}\n" for ranking in _ranked(model, examples, options["k_best"])])
    trees = _parsed(model, examples)
    return "".join([f"{tree.draw()}\n\n" for tree in trees]) if options["draw"] else write_trees(trees)


def _parsed(model: "GrammarModel", examples: Examples) -> list[Tree]:
    trees = model.predict(examples.X, *examples.source)
    _warn_of_fallbacks(trees, examples)
    return trees


def _ranked(model: "GrammarModel", examples: Examples, k: int) -> list[Ranking]:
    """A sentence with no parse gets its fallback, with a score of −inf."""
    found = zip(model.predict_kbest(examples.X, k, *examples.source), examples.X, strict=True)
    rankings = [ranking or [(model.fallbacks([x])[0], -math.inf)] for ranking, x in found]
    _warn_of_fallbacks([ranking[0][0] for ranking in rankings], examples)
    return rankings


def _rescored(model: "GrammarModel", examples: Examples) -> Ranking:
    return list(zip(examples.y, model.score_trees(examples.X, examples.y).tolist(), strict=True))


def _warn_of_fallbacks(trees: list[Tree], examples: Examples) -> None:
    if failed := [number for number, tree in enumerate(trees) if not tree.parsed]:
        more = f", nor for {len(failed) - 1:,} more of these {len(trees):,} sentences" if len(failed) > 1 else ""
        place = examples.place(failed[0], None)
        warnings.warn(f"{place}: no parse{more}. A flat UNPARSED tree stands in", InputWarning, stacklevel=2)
