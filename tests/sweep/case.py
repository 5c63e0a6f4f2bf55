"""One problem of the sweep, and the random choices that all tasks share."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np


@dataclass
class Case:
    """A task's generator receives the first five fields and fills in the rest."""

    random: np.random.Generator
    turn: int  # how many problems of this task come before this one
    large: bool
    separable: bool
    params: dict
    notes: list = field(default_factory=list)
    model: object = None
    X: object = None
    y: object = None
    sample_weight: object = None
    outputs: Callable | None = None  # gives the examples, and any prior or bounds, as keywords of `Reference`
    weights: Callable | None = None  # gives the fitted weights in the coordinates of `outputs`, once that has run
    largest_kernel_value: float = 0.0

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def chance(self, probability, note=None):
        happens = bool(self.random.random() < probability)
        if happens and note:
            self.notes.append(note)
        return happens

    def option(self, name, *choices):
        """Choose a value for one of the estimator's parameters."""
        self.params[name] = value = self.pick(*choices)
        self.notes.append(f"{name}={value if isinstance(value, str | int) else 'costs'}")
        return value

    def count(self, tiny, large):
        """A whole number from the inclusive range that suits this problem's size."""
        return int(self.random.integers(*(large if self.large else tiny), endpoint=True))

    def costs(self, n_labels):
        return self.random.choice([0.25, 0.5, 1.0, 1.7, 4.0], (n_labels, n_labels)) * (1 - np.eye(n_labels))

    def labels(self, n, n_labels):
        """Random labels among which every label occurs."""
        return self.random.permutation(np.r_[np.arange(n_labels), self.random.integers(n_labels, size=n - n_labels)])

    def clusters(self, labels, width):
        """A row near its label's centre: nearer than to any other centre if the problem is separable."""
        centres = self.random.normal(size=(labels.max() + 1, width))
        noise = self.random.normal(size=(len(labels), width))
        if not self.separable:
            return centres[labels] + 1.5 * noise
        distances = np.linalg.norm(centres[:, None] - centres, axis=2)
        return centres[labels] + noise * 0.45 * distances[distances > 0].min() / np.linalg.norm(noise, axis=1).max()

    def scaled(self, rows, offsets=(100, 1000), degree=1):
        """Rescale rows of size about 1, so that their products of this degree have sizes from 1e-3 to 1e3.

        The scale is the same for all columns, or differs by column, or comes with an offset of one of `offsets` times
        the scale.
        """
        kind, scale = self.pick("uniform", "uniform", "mixed", "offset"), 10.0 ** self.random.integers(-3, 4)
        if kind == "mixed":
            self.notes.append("scale=mixed")
            return rows * self.random.permutation(np.logspace(-3, 3, rows.shape[1])) ** (1 / degree)
        offset = self.pick(*offsets) if kind == "offset" else 0
        self.notes.append(f"scale={scale:g}" + (f" offset={offset:g}×scale" if offset else ""))
        return (rows + offset) * scale ** (1 / degree)

    def finish(self, model, X, y):
        self.model, self.X, self.y = model, X, y
        if self.chance(0.3, "weighted"):
            self.sample_weight = 10 ** self.random.uniform(-1, 1, len(y))
