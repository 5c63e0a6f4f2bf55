"""Multiple-instance learning: a bag is positive if any of its instances is, and which one is hidden.

    python examples/multiple_instance.py elephant.csv.gz

This is MI-SVM of Andrews, Tsochantaridis and Hofmann (2002). The file has a line for each instance: its bag's label
(0 or 1), its bag's number, and its features. The program cross-validates in ten folds of bags. Each fold chooses C by
cross-validating its own training bags.
"""

import argparse

import numpy as np
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_score

from structmargin import StructuralSVM


class Bags:
    """An input has a row for each instance. The observed output is 0 or 1.

    A full output is (0, None), or (1, witness), where the witness is the row that makes the bag positive.
    """

    def joint_feature(self, x, y):
        label, witness = y
        return np.append(witness, 1) if label else np.zeros(x.shape[1] + 1)

    def loss(self, y_true, y):
        return float(y[0] != y_true)

    def complete(self, x, y, w):
        return (1, x[np.argmax(x @ w[:-1])]) if y else (0, None)

    def first_completion(self, x, y):
        return (1, x.mean(axis=0)) if y else (0, None)

    def argmax(self, x, w, bonus=0):
        positive = self.complete(x, 1, w)
        return positive if self.joint_feature(x, positive) @ w + bonus > 0 else (0, None)

    def loss_augmented_argmax(self, x, y_true, w):
        return self.argmax(x, w, bonus=-1 if y_true else 1)


def read_bags(path):
    rows = np.loadtxt(path, delimiter=",")
    bags = [rows[rows[:, 1] == number] for number in np.unique(rows[:, 1])]
    return [bag[:, 2:] for bag in bags], np.array([int(bag[:, 0].max()) for bag in bags])


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data")
    parser.add_argument("-C", type=float, nargs="+", default=[0.003, 0.01, 0.03, 0.1], help="the values to choose from")
    parser.add_argument("--folds", type=int, default=10)
    options = parser.parse_args(arguments)
    model = StructuralSVM(Bags(), C=options.C[0])
    if len(options.C) > 1:
        model = GridSearchCV(model, {"C": options.C}, cv=StratifiedKFold(3, shuffle=True, random_state=0))
    folds = StratifiedKFold(options.folds, shuffle=True, random_state=0)
    losses = -cross_val_score(model, *read_bags(options.data), cv=folds, error_score="raise")
    print(f"bags right {1 - losses.mean():.1%}")


if __name__ == "__main__":
    main()
