import numpy as np

from structmargin.engine.problem import PLAIN, Candidates, Problem, fingerprint
from structmargin.engine.scoring.space import Space


def joint_features(numbers):
    """A row for each output."""
    return np.column_stack([numbers, np.square(numbers)]).astype(float)


class PickProblem(Problem):
    """Every wrong pick has loss 1, so the most violated is the one with the highest score."""

    def __init__(self, X, y):
        self.space, self.n_examples = Space([], 2), len(y)
        rows = zip(map(joint_features, X), y, strict=True)
        self.differences = [np.delete(features[truth] - features, truth, axis=0) for features, truth in rows]

    def search(self, examples, w, objective, exact):
        worst = [self.differences[k][np.argmin(self.differences[k] @ w)] for k in examples]
        cells = np.array([(PLAIN, 0, 0), (PLAIN, 0, 1)] * len(worst), np.int32)
        return Candidates(examples, np.ones(len(worst)), np.arange(0, len(cells) + 1, 2), cells, np.ravel(worst))

    def fingerprints(self):
        return np.array([fingerprint(differences) for differences in self.differences], np.uint64)
