"""The demo, which searches generated families, and the warm-up."""

import warnings

import numpy as np

from structmargin.cli.console import percent, say, table
from structmargin.tasks.alignment.generator import family_examples
from structmargin.tasks.homology.hits import COLUMNS

from .model import SearchModel


def demo() -> None:
    random = np.random.default_rng(0)
    (X, y), (X_test, y_test) = family_examples(30, random), family_examples(30, random)
    say(f"Learning to rank from {len(X)} generated sequences in 30 families, without alignments.")
    say("Within a family, a letter often turns into its partner: A and B, C and D, and so on.", "")
    model = SearchModel.with_defaults().fit(X, y)
    untrained = SearchModel.with_defaults(C=1e-9, max_rounds=1).fit(X, y)
    rows = [(name, percent(one.score(X_test, y_test))) for name, one in (("the prior", untrained), ("learned", model))]
    say("", *table(rows, ("Scores, on 30 new families", "mean average precision")))
    named = {f"{family}_{k % 4 + 1}": sequence for k, (sequence, family) in enumerate(zip(X_test, y_test, strict=True))}
    query = next(iter(named))
    (hits,) = model.search({query: named.pop(query)}, named, k=5)
    say(
        "", "The best hits of one of them, in BLAST's columns:", *table([str(hit).split("\t") for hit in hits], COLUMNS)
    )


def warmup() -> None:
    X, y = family_examples(2, np.random.default_rng(0))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for solver in ("dual_ascent", "cutting_plane"):
            SearchModel.with_defaults(max_iter=5, max_rounds=1, solver=solver).fit(X, y).search(X[:1])
