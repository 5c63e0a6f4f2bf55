"""The demo, which finds homologues among generated sequences, and the warm-up."""

import warnings

import numpy as np

from structmargin.cli.console import percent, say, table
from structmargin.tasks.alignment.aligner import Aligner
from structmargin.tasks.alignment.demo import GAPS, GUESS, RULE, best_pairs
from structmargin.tasks.alignment.generator import homology_examples
from structmargin.tasks.alignment.metrics import homologues_found

from .model import HomologyModel


def demo() -> None:
    random = np.random.default_rng(0)
    (X, y), (X_test, y_test) = homology_examples(40, random), homology_examples(200, random)
    say(f"Learning to find a homologue among 10 decoys, from {len(X)} generated examples with alignments.", RULE, "")
    model = HomologyModel.with_defaults(C=0.01, penalty="quadratic", verbose=True).fit(X, y)

    def accuracy(gap: float, inputs: list, labels: list) -> float:
        aligner = Aligner(gap_open=gap, mode="local")
        found = (aligner.align_pairs((native, other) for other in others) for native, others in inputs)
        scores = [np.array([alignment.score for alignment in some]) for some in found]
        return float(homologues_found([index for index, _ in labels], scores).mean())

    guess = accuracy(max(GAPS, key=lambda gap: accuracy(gap, X, y)), X_test, y_test)
    rows = [(GUESS, percent(guess)), ("learned", percent(model.score(X_test, y_test)))]
    say("", *table(rows, (f"Scores, on {len(X_test)} new sequences", "homologues found")), "", best_pairs(model))
    say("", "A new sequence and the candidate that the model picks:")
    say(str(model.align(X_test[:1])[0][model.predict(X_test[:1])[0]]))


def warmup() -> None:
    X, y = homology_examples(2, np.random.default_rng(0))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for solver in ("dual_ascent", "cutting_plane"):
            model = HomologyModel.with_defaults(max_iter=5, solver=solver).fit(X, y)
        model.predict(X)
        model.search([X[0][0]], X[0][1])
