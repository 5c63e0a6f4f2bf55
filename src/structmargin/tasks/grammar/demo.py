"""The demo, which learns where a prepositional phrase belongs from a small built-in treebank, and the warm-up."""

import warnings
from importlib.resources import files
from itertools import zip_longest

from structmargin.cli.console import percent, say, table
from structmargin.io.source import Source

from .formats import read_treebank
from .metrics import bracket_scores
from .model import GrammarModel
from .search.fixed_point import Plan
from .trees import Tree

_N_TEST = 12  # the treebank's last trees
_MODELS = {"rules alone, as in the paper": "rules", "rules and span features": "spans"}


def _treebank() -> list[Tree]:
    return read_treebank(Source.from_text(files(__package__).joinpath("demo.mrg").read_text("utf-8")))


def demo() -> None:
    trees = _treebank()
    train, test = trees[:-_N_TEST], trees[-_N_TEST:]
    X, X_test = ([tree.tagged() for tree in part] for part in (train, test))
    say(
        f"Learning to parse from {len(train)} made-up, model-labelled sentences about a kitchen. Their tags do not",
        'tell whether "with a fork" goes with the verb or with the noun; their words do.',
        "",
    )
    models = [
        GrammarModel.with_defaults(C=1, features=kind, verbose=kind == "spans").fit(X, train)
        for kind in _MODELS.values()
    ]
    results = models[1].results
    parses = [model.predict(X_test) for model in models]
    scores = [bracket_scores(test, some) for some in parses]
    rows = [(name, percent(s.f1), f"{s.n_exact} of {len(test)}") for name, s in zip(_MODELS, scores, strict=True)]
    say(
        "",
        f"The parser is within {percent(results['gap'])} of the optimum, after {results['n_iter']} passes.",
        "",
        *table(rows, ("New sentences, parsed by", "bracket F1", "trees right")),
        "",
        "Two of them, which have the same tags, as the model with span features parses them:",
        "",
        *table(zip_longest(*(tree.draw().split("\n") for tree in parses[1][:2]), fillvalue=""), align="<<"),
    )


def warmup() -> None:
    trees = _treebank()[:4]
    words, pairs = [tree.words for tree in trees], [tree.tagged() for tree in trees]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        GrammarModel.with_defaults(input="words", max_iter=5).fit(words, trees).predict(words)
        model = GrammarModel.with_defaults(loss="zero_one", solver="cutting_plane", max_iter=5).fit(pairs, trees)
        model.grammar.plan = Plan.of(model.grammar.tables)  # which only larger grammars get
        model.predict(pairs)
        GrammarModel.with_defaults(loss="f1", features="rules", max_iter=5).fit(pairs, trees).predict_kbest(pairs, 2)
