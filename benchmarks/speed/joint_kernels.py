"""Training with a kernel, to a certified gap of 1%: classes against SVC, and a chain."""

from functools import partial

import structmargin
from benchmarks.datasets.multiclass import letter
from benchmarks.datasets.sequence import ocr_letters

from .measure import Outcome, Work, timed
from .rows import Contender, Race

CHAIN = {"kernel": "poly", "degree": 3, "gamma": 0.03, "coef0": 1, "C": 1.0}


def _trained(model, X, y, X_test, y_test) -> Outcome:
    with timed() as outcome:
        model.fit(X, y)
    outcome.score = 100 * model.score(X_test, y_test)
    outcome.note = f"accuracy {outcome.score:.1f}"
    if hasattr(model, "gap_"):
        if not model.converged_:
            raise RuntimeError(f"the gap is still {model.gap_:.2%}")
        outcome.note += f", {model.n_iter_} passes"
    return outcome


def classes(work: Work, ours: bool, n_rows: int, C: float) -> Outcome:
    from sklearn.svm import SVC

    X, y, X_test, y_test = work.cached("letter-rows", partial(letter, work.data))
    model = (structmargin.MulticlassSVM if ours else SVC)(kernel="rbf", gamma=0.125, C=C)
    model.fit(X[:100], y[:100])  # loads the compiled code
    n_rows //= 10 if work.quick else 1
    return _trained(model, X[:n_rows], y[:n_rows], X_test, y_test)


def chain(work: Work) -> Outcome:
    (X, y), test = ocr_letters(work.data, range(1, 10)), ocr_letters(work.data, [0])
    model = structmargin.SequenceSVM(**CHAIN).fit(X[:20], y[:20])  # loads the compiled code
    step = 50 if work.quick else 1
    return _trained(model, X[::step], y[::step], *test)


def _race(key: str, title: str, n_rows: int, C: float) -> Race:
    tools = ("structmargin", True), ("SVC", False)
    return Race(key, title, *(Contender(tool, partial(classes, ours=ours, n_rows=n_rows, C=C)) for tool, ours in tools))


ROWS = [
    _race("rbf-letter", "RBF classes on `letter`, 16,000 rows, C=10", 16_000, 10.0),
    _race("rbf-hard", "The same on 1,000 rows, C=10,000", 1_000, 1e4),
    Race("kernel-chain", "A cubic kernel chain on `ocr-letters`, folds 1–9", Contender("structmargin", chain), None),
]
