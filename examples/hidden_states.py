"""A chain in which each label has several hidden sub-states, as in a latent-dynamic CRF.

    python examples/hidden_states.py

It generates the readings of a lift that goes up or down past three floors. No single reading shows the direction, so
a chain of the two labels cannot tell them apart. Sub-states learn the order of the floors.
"""

from itertools import groupby

import numpy as np

from structmargin import StructuralSVM


class HiddenStates:
    """An input has a row for each step. The observed output has a label from 0 for each, and a full one has a state.

    State s belongs to the label s // n_states.
    """

    def __init__(self, n_labels, n_states):
        self.n_states = n_states
        self.labels = np.arange(n_labels * n_states) // n_states  # of each state

    def joint_feature(self, x, y):
        states = np.eye(len(self.labels))[y]
        return np.append(states[:-1].T @ states[1:], x.T @ states)

    def loss(self, y_true, y):
        return np.count_nonzero(self.labels[y] != y_true)

    def argmax(self, x, w, bonus=0):
        k = len(self.labels)
        transitions, scores = w[: k * k].reshape(k, k), x @ w[k * k :].reshape(-1, k) + bonus
        for t in range(1, len(x)):
            scores[t] += (scores[t - 1][:, None] + transitions).max(axis=0)
        path = [scores[-1].argmax()]
        for row in scores[-2::-1]:
            path.append((row + transitions[:, path[-1]]).argmax())
        return np.array(path[::-1])

    def loss_augmented_argmax(self, x, y_true, w):
        return self.argmax(x, w, bonus=y_true[:, None] != self.labels)

    def complete(self, x, y, w):
        return self.argmax(x, w, bonus=np.where(y[:, None] == self.labels, 0, -np.inf))

    def first_completion(self, x, y):
        """Cut each run of one label into equal parts, a state for each."""
        lengths = [len(list(run)) for _, run in groupby(y)]
        return y * self.n_states + np.concatenate([np.arange(n) * self.n_states // n for n in lengths])


def rides(count, random):
    """Three rides in each sequence. A reading shows the floor, with noise, and the lift stays for 1 to 4 of them."""
    X, y = [], []
    for first in random.integers(2, size=count):
        directions, stays = (first + np.arange(3)) % 2, random.integers(1, 5, size=9)
        floors = np.concatenate([[2, 1, 0] if down else [0, 1, 2] for down in directions]).repeat(stays)
        X.append(random.normal(np.eye(3)[floors], 0.2))
        y.append(directions.repeat(3).repeat(stays))
    return X, y


def main(count=60):
    random = np.random.default_rng(0)
    training, (X, y) = rides(count, random), rides(200, random)
    for n_states in (1, 3):
        model = StructuralSVM(HiddenStates(2, n_states)).fit(*training)
        right = np.concatenate(model.predict(X)) // n_states == np.concatenate(y)
        print(f"{n_states} state(s) a label: steps right {right.mean():.1%} after {model.n_rounds_} round(s)")


if __name__ == "__main__":
    main()
