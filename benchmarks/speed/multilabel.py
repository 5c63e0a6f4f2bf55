"""Sets of labels on `bibtex`, against one logistic regression for each label. Both have their default settings."""

from functools import partial

import structmargin
from benchmarks.datasets.multilabel import mulan

from .measure import Outcome, Work, timed
from .rows import Contender, Race


def train(work: Work, ours: bool) -> Outcome:
    from sklearn.linear_model import LogisticRegression
    from sklearn.metrics import f1_score
    from sklearn.multiclass import OneVsRestClassifier

    X, y, X_test, y_test = work.cached("bibtex", partial(mulan, work.data, "bibtex"))
    model = structmargin.MultiLabelSVM() if ours else OneVsRestClassifier(LogisticRegression())
    model.fit(X[:50], y[:50, y[:50].any(axis=0)])  # loads the compiled code
    step = 3 if work.quick else 1
    with timed() as outcome:
        model.fit(X[::step], y[::step])
    outcome.score = float(100 * f1_score(y_test, model.predict(X_test), average="samples"))
    outcome.note = f"mean F1 {outcome.score:.1f}"
    return outcome


_OURS, _PEER = (
    Contender("structmargin", partial(train, ours=True)),
    Contender("logistic regression", partial(train, ours=False)),
)
ROWS = [Race("bibtex", "`bibtex`, 159 labels, with default settings", _OURS, _PEER)]
