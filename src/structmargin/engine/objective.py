"""The objectives of the paper.

For an example and a wrong output, let δΨ = Ψ(truth) − Ψ(output) and let Δ be the loss. Every formulation is the
constraint ξ ≥ b − <w, a>, with ξ ≥ 0:

    rescaling  penalty     a        b
    margin     linear      δΨ       Δ
    slack      linear      Δ·δΨ     Δ
    margin     quadratic   δΨ       √Δ
    slack      quadratic   √Δ·δΨ    √Δ

With sample weights s, dual variables β ≥ 0, an example's mass B = Σ β, and w = Σ β a:

    penalty    primal                    dual
    linear     ½‖w‖² + C Σ s ξ           Σ β b − ½‖w‖², with B ≤ C s
    quadratic  ½‖w‖² + (C/2) Σ s ξ²      Σ β b − ½‖w‖² − Σ B² / (2 C s)
    C = inf    ½‖w‖², with every ξ = 0   Σ β b − ½‖w‖²
"""

import math
from dataclasses import dataclass
from numbers import Real
from typing import TypeVar

import numpy as np

from structmargin.errors import InputError

N = TypeVar("N", float, np.ndarray)


@dataclass(frozen=True)
class Objective:
    """One row of each table above."""

    C: float = 1.0
    rescaling: str = "margin"
    penalty: str = "linear"

    def __post_init__(self) -> None:
        if not isinstance(self.C, Real) or not self.C > 0:
            raise InputError(f"C must be a positive number or inf, not {self.C!r}")
        if self.rescaling not in ("margin", "slack"):
            raise InputError(f"rescaling must be 'margin' or 'slack', not {self.rescaling!r}")
        if self.penalty not in ("linear", "quadratic"):
            raise InputError(f"penalty must be 'linear' or 'quadratic', not {self.penalty!r}")

    @property
    def hard(self) -> bool:
        """Whether no slack is allowed."""
        return math.isinf(self.C)

    @property
    def additive(self) -> bool:
        """Whether the violation is Δ − margin, so that decoding with scores shifted by the loss maximises it."""
        return self.rescaling == "margin" and self.penalty == "linear"

    @property
    def powers(self) -> tuple[float, float]:
        """(p, q) such that a = Δᵖ·δΨ and b = Δ^q: the first table in the form that compiled oracles take."""
        q = 1.0 if self.penalty == "linear" else 0.5
        return (q if self.rescaling == "slack" else 0.0), q

    def scale(self, loss: N) -> N:
        """The factor from δΨ to a."""
        return loss ** self.powers[0]

    def offset(self, loss: N) -> N:
        """b."""
        return loss ** self.powers[1]

    def violation(self, loss: N, margin: N) -> N:
        """b − <w, a> for an output with this loss and margin <w, δΨ>. Takes numbers or arrays."""
        return self.offset(loss) - self.scale(loss) * margin

    def primal_penalty(self, slacks: np.ndarray, weights: np.ndarray) -> float:
        """What the slacks add to the primal."""
        if self.hard:
            return math.inf if slacks.any() else 0.0
        return float(self.C * np.sum(weights * (slacks if self.penalty == "linear" else slacks**2 / 2)))

    def dual_penalty(self, masses: np.ndarray, weights: np.ndarray) -> float:
        """What the examples' masses take from the dual."""
        return float(np.sum(masses**2 * self.softness(weights)) / 2)

    def capacity(self, weights: np.ndarray) -> np.ndarray:
        """The bound on each example's mass."""
        return self.C * weights if self.penalty == "linear" else np.full(len(weights), np.inf)

    def softness(self, weights: np.ndarray) -> np.ndarray:
        """The curvature that the penalty adds to the dual along each example's mass."""
        return 1 / (self.C * weights) if self.penalty == "quadratic" else np.zeros(len(weights))
