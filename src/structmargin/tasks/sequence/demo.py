"""The demo, which reads dates composed from scikit-learn's handwritten digits, and the warm-up."""

import datetime
import warnings
from itertools import pairwise

import numpy as np

import structmargin
from structmargin.cli.console import percent, say, table

from .model import SequenceModel

_N_TRAIN, _N_TEST = 1500, 500
_FIRST_DAY, _N_DAYS = datetime.date(2020, 1, 1), 2192
_SMUDGE = 0.25  # the standard deviation of the noise on pixels that run from 0 to 1
_C = 0.1


def demo() -> None:
    from sklearn.datasets import load_digits

    digits, random = load_digits(), np.random.default_rng(0)
    images, half = digits.data / 16, len(digits.data) // 2
    X, y = _compose(images[:half], digits.target[:half], _N_TRAIN, random)
    X_test, y_test = _compose(images[half:], digits.target[half:], _N_TEST, random)
    say(
        "Reading handwritten dates such as 20241231. The dates are composed: each is a random day, spelt with smudged",
        f"images from scikit-learn's digits. The {_N_TRAIN:,} training and {_N_TEST} test dates share no image.",
        "",
        "Training a chain. The optimum lies between the dual and the primal, so the gap proves how near it is.",
    )
    chain = structmargin.SequenceSVM(C=_C, verbose=True).fit(X, y)
    single = structmargin.MulticlassSVM(C=_C).fit(np.concatenate(X), y.ravel())
    alone = single.predict(np.concatenate(X_test)).reshape(y_test.shape)
    together = np.array(chain.predict(X_test))
    readings = {"digit by digit (MulticlassSVM)": alone, "as a chain (SequenceSVM)": together}
    rows = [
        (name, percent((read == y_test).mean()), percent((read == y_test).all(axis=1).mean()))
        for name, read in readings.items()
    ]
    say(
        "",
        f"The chain is within {percent(chain.gap_)} of the optimum, after {chain.n_iter_} passes.",
        "",
        *table(rows, ("Test dates, read", "digits right", "dates right")),
    )
    for mended in np.flatnonzero((together == y_test).all(axis=1) & (alone != y_test).any(axis=1))[:1]:
        wrong, right = ("".join(map(str, read[mended])) for read in (alone, together))
        say("", *_draw(X_test[mended]), f"Digit by digit this reads {wrong}; the chain reads {right}, which is right.")


def _compose(
    images: np.ndarray, labels: np.ndarray, count: int, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Dates as (count, 8, 64) pixels and (count, 8) digits."""
    days = (_FIRST_DAY + datetime.timedelta(int(day)) for day in random.integers(_N_DAYS, size=count))
    y = np.array([list(map(int, f"{day:%Y%m%d}")) for day in days])
    X = random.normal(0, _SMUDGE, (*y.shape, images.shape[1]))
    for digit in range(10):
        X[y == digit] += random.choice(images[labels == digit], (y == digit).sum())
    return X.clip(0, 1), y


def _draw(images: np.ndarray) -> list[str]:
    shades = np.array(list("    .+##"))[np.minimum(images * 8, 7).astype(int)].reshape(-1, 8, 8)
    return ["  ".join("".join(image[row]) for image in shades).rstrip() for row in range(8)]


def warmup() -> None:
    from scipy import sparse

    from structmargin.engine.scoring.growing import FEWEST_WEIGHTS

    from .search.gains import gain_terms

    label = np.zeros(1, np.int32)
    gain_terms(np.arange(2), np.arange(1), label, label, np.ones(1, bool), 1, 1)  # Only `torch.Chain` calls it.
    words = [["Ann", "Lee", "sings"], ["in", "York"]]
    tags = [["B-PER", "I-PER", "O"], ["O", "B-LOC"]]
    rows = [np.eye(5)[start:end] for start, end in pairwise((0, 3, 5))]
    edges = structmargin.Template("U:%x[0,0]\nB:%x[0,0]")
    settings: list[tuple[list, dict]] = [
        (words, {}),
        (words, {"n_hash": 64}),
        (words, {"features": edges, "rescaling": "slack"}),
        ([[{"size": len(word) / 2} for word in sentence] for sentence in words], {"loss": "zero_one"}),
        (rows, {"loss": {("B-PER", "O"): 1.5}, "penalty": "quadratic"}),
        (rows, {"kernel": "rbf", "solver": "cutting_plane"}),
    ]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        # With this many labels and features, the search is pruned and the weights are in pages.
        SequenceModel.with_defaults(max_iter=2).fit([sparse.eye(48, 2**17, format="csr")], [list(range(48))])
        # With fewer labels, the features are renumbered, also those of a model to start from.
        wide = [sparse.eye(2, FEWEST_WEIGHTS // 2, format="csr")], [[0, 1]]
        SequenceModel.with_defaults(max_iter=2).fit(*wide, init=SequenceModel.with_defaults(max_iter=2).fit(*wide))
        for X, params in settings:
            model = SequenceModel.with_defaults(max_iter=20, **params).fit(X, tags)
            model.predict_kbest(X, 2)
            model.predict_spans(X)
            if X is words:
                model.predict([["Unseen", "words"]])  # unknown features are dropped by a kernel of their own
