"""The demo, which learns to align generated sequences, and the warm-up."""

import warnings

import numpy as np

from structmargin.cli.console import percent, say, table

from .aligner import Aligner
from .generator import alignment_examples
from .metrics import q_score
from .model import AlignmentModel
from .scoring import AligningModel

GAPS = (-0.25, -0.5, -1.0, -2.0, -4.0)
RULE = "Most edits turn a letter into the next one of the alphabet, which no usual table of scores knows."
GUESS = "+1 for a match, −1 otherwise, best gap score"


def demo() -> None:
    random = np.random.default_rng(0)
    (X, y), (X_test, y_test) = alignment_examples(100, random), alignment_examples(200, random)
    say(f"Learning to align from {len(X)} generated pairs of sequences, each an edited copy of the other.", RULE, "")
    model = AlignmentModel.with_defaults(C=0.1, verbose=True).fit(X, y)
    guess = max((Aligner(gap_open=gap) for gap in GAPS), key=lambda aligner: q_score(y, aligner.align_pairs(X)))
    rows = [
        (GUESS, percent(q_score(y_test, guess.align_pairs(X_test)))),
        ("learned", percent(model.score(X_test, y_test))),
    ]
    say("", *table(rows, (f"Scores, on {len(X_test)} new pairs", "true pairs recovered")), "", best_pairs(model))
    say("", "A new pair, aligned by the model:", str(model.predict(X_test[:1])[0]))


def best_pairs(model: AligningModel) -> str:
    matrix = model.substitution
    rows, columns = np.unravel_index(np.argsort(-matrix.values, axis=None)[:6], matrix.values.shape)
    pairs = (f"{matrix.symbols[i]}→{matrix.symbols[j]}" for i, j in zip(rows, columns, strict=True))
    return f"The pairs that it scores highest: {', '.join(pairs)}."


def warmup() -> None:
    X, y = alignment_examples(2, np.random.default_rng(0))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        AlignmentModel.with_defaults(max_iter=5, context=True).fit(X, y).predict(X)
        # Proteins have other features of their context.
        AlignmentModel.with_defaults(max_iter=1, context=True).fit([("MKW", "MW")], [("MKW", "M-W")])
        AlignmentModel.with_defaults(max_iter=5, rescaling="slack", solver="cutting_plane").fit(X, y)
    Aligner().align("A" * 3200, "A" * 3200)  # So many cells are filled in 16-bit integers.
