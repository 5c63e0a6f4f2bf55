"""A structure in plain Python on `pendigits`, against dlib with the same oracle."""

from functools import partial

import numpy as np

import structmargin

from .measure import Outcome, Work, timed
from .multiclass import OUR_TOLERANCES, WITHIN, C, accepted, judged, ladder, load
from .rows import Contender, Race

NAME, CLASSES = "pendigits", 10
EPSILONS = (0.03, 0.01, 0.005, 0.003, 0.002, 0.001, 0.0005, 0.0002)
CACHE_SIZES = (10, 3)


class Digits:
    def joint_feature(self, x, y):
        psi = np.zeros(CLASSES * len(x))
        psi[y * len(x) : (y + 1) * len(x)] = x
        return psi

    def loss(self, y_true, y):
        return float(y != y_true)

    def argmax(self, x, w):
        return int((w.reshape(CLASSES, -1) @ x).argmax())

    def loss_augmented_argmax(self, x, y_true, w):
        scores = w.reshape(CLASSES, -1) @ x
        scores[y_true] -= 1
        return int(scores.argmax())


class DlibProblem:
    """The same structure for dlib. Converting vectors is slow, so each Ψ and each w is converted only once."""

    def __init__(self, X: list, y: list, epsilon: float, cache_size: int) -> None:
        import dlib

        self.num_samples, self.num_dimensions = len(X), CLASSES * len(X[0])
        self.C, self.epsilon, self.max_cache_size = C * len(X), epsilon, cache_size
        self._X, self._y, self._structure, self._dlib = X, y, Digits(), dlib
        self._features: dict = {}
        self._norm = self._w = None

    def _feature(self, index: int, label: int):
        if (psi := self._features.get((index, label))) is None:
            psi = self._dlib.vector(self._structure.joint_feature(self._X[index], label).tolist())
            self._features[index, label] = psi
        return psi

    def get_truth_joint_feature_vector(self, index: int):
        return self._feature(index, self._y[index])

    def separation_oracle(self, index: int, w):
        if (norm := self._dlib.dot(w, w)) != self._norm:
            self._norm, self._w = norm, np.array(w)
        label = self._structure.loss_augmented_argmax(self._X[index], self._y[index], self._w)
        return self._structure.loss(self._y[index], label), self._feature(index, label)


def _examples(work: Work) -> tuple[list, list]:
    X, y, *_ = load(work, NAME)
    return list(X), y.tolist()


def _fit_ours(work: Work, tol: float) -> Outcome:
    (X, y), model = _examples(work), structmargin.StructuralSVM(Digits(), C=C, tol=tol)
    model.fit(X[:20], y[:20])  # loads the compiled code
    with timed() as outcome:
        model.fit(X, y)
    outcome.note = f"tol={tol}"
    return judged(work, NAME, outcome, model.coef_.reshape(CLASSES, -1))


def _fit_peer(work: Work, cache_size: int, epsilon: float) -> Outcome:
    import dlib

    X, y = _examples(work)
    with timed() as outcome:
        w = dlib.solve_structural_svm_problem(DlibProblem(X, y, epsilon, cache_size))
    outcome.note = f"epsilon={epsilon}, max_cache_size={cache_size}"
    return judged(work, NAME, outcome, np.array(w).reshape(CLASSES, -1))


def our_curve(work: Work) -> list[dict]:
    return work.cached(f"{NAME}-curve-ours", partial(ladder, partial(_fit_ours, work), OUR_TOLERANCES, 0.0), ours=True)


def peer_curve(work: Work) -> tuple[int, list[dict]]:
    """The cache size that gets near enough soonest, and its curve."""

    def search() -> tuple[int, list[dict]]:
        curves = {size: ladder(partial(_fit_peer, work, size), EPSILONS) for size in CACHE_SIZES}
        return min(curves.items(), key=lambda item: (item[1][-1]["excess"] > WITHIN, item[1][-1]["seconds"]))

    return work.cached(f"{NAME}-curve-peer", search)


def ours(work: Work) -> Outcome:
    return accepted(_fit_ours(work, WITHIN), our_curve(work))


def peer(work: Work) -> Outcome:
    size, curve = peer_curve(work)
    return accepted(_fit_peer(work, size, curve[-1]["tol"]), curve)


ROWS = [
    Race(
        NAME,
        f"A plain-Python structure on `{NAME}`, to within 1% of the optimum",
        Contender("structmargin", ours, prepare=our_curve),
        Contender("dlib", peer, needs="dlib", prepare=peer_curve),
    )
]
