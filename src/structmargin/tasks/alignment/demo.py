"""The demos and warm-ups of the two alignment tasks, on generated sequences."""

import warnings

import numpy as np

from structmargin.cli.console import percent, say, table
from structmargin.tasks.homology.estimator import HomologyCore

from .aligner import Aligner
from .estimator import AlignmentCore
from .generator import alignment_examples, homology_examples
from .metrics import homologues_found, q_score

_GAPS = (-0.25, -0.5, -1.0, -2.0, -4.0)
_RULE = "Most edits turn a letter into the next one of the alphabet, which no usual table of scores knows."
_GUESS = "+1 for a match, −1 otherwise, best gap score"


def alignment_demo() -> None:
    random = np.random.default_rng(0)
    (X, y), (X_test, y_test) = alignment_examples(100, random), alignment_examples(200, random)
    say(f"Learning to align from {len(X)} generated pairs of sequences, each an edited copy of the other.", _RULE, "")
    model = AlignmentCore(C=0.1, verbose=True).fit(X, y)
    guess = max((Aligner(gap_open=gap) for gap in _GAPS), key=lambda aligner: q_score(y, aligner.align_pairs(X)))
    rows = [
        (_GUESS, percent(q_score(y_test, guess.align_pairs(X_test)))),
        ("learned", percent(model.score(X_test, y_test))),
    ]
    say("", *table(rows, (f"Scores, on {len(X_test)} new pairs", "true pairs recovered")), "", _favourites(model))
    say("", "A new pair, aligned by the model:", str(model.predict(X_test[:1])[0]))


def homology_demo() -> None:
    random = np.random.default_rng(0)
    (X, y), (X_test, y_test) = homology_examples(40, random), homology_examples(200, random)
    say(f"Learning to find a homologue among 10 decoys, from {len(X)} generated examples with alignments.", _RULE, "")
    model = HomologyCore(C=0.01, penalty="quadratic", verbose=True).fit(X, y)

    def accuracy(gap: float, inputs: list, labels: list) -> float:
        aligner = Aligner(gap_open=gap, mode="local")
        found = (aligner.align_pairs((native, other) for other in others) for native, others in inputs)
        scores = [np.array([alignment.score for alignment in some]) for some in found]
        return float(homologues_found([index for index, _ in labels], scores).mean())

    guess = accuracy(max(_GAPS, key=lambda gap: accuracy(gap, X, y)), X_test, y_test)
    rows = [(_GUESS, percent(guess)), ("learned", percent(model.score(X_test, y_test)))]
    say("", *table(rows, (f"Scores, on {len(X_test)} new sequences", "homologues found")), "", _favourites(model))
    say("", "A new sequence and the candidate that the model picks:")
    say(str(model.align(X_test[:1])[0][model.predict(X_test[:1])[0]]))


def _favourites(model: AlignmentCore | HomologyCore) -> str:
    matrix = model.substitution_
    rows, columns = np.unravel_index(np.argsort(-matrix.values, axis=None)[:6], matrix.values.shape)
    pairs = (f"{matrix.symbols[i]}→{matrix.symbols[j]}" for i, j in zip(rows, columns, strict=True))
    return f"The pairs that it scores highest: {', '.join(pairs)}."


def alignment_warmup() -> None:
    X, y = alignment_examples(2, np.random.default_rng(0))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        AlignmentCore(max_iter=5, context=True).fit(X, y).predict(X)
        AlignmentCore(max_iter=1, context=True).fit([("MKW", "MW")], [("MKW", "M-W")])  # proteins have other context
        AlignmentCore(max_iter=5, rescaling="slack", solver="cutting_plane").fit(X, y)


def homology_warmup() -> None:
    X, y = homology_examples(2, np.random.default_rng(0))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for solver in ("dual_ascent", "cutting_plane"):
            HomologyCore(max_iter=5, solver=solver).fit(X, y).predict(X)
