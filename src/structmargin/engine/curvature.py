"""How firmly the training examples hold each feature's weights. An update uses this in place of the examples."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from structmargin.storage import checks
from structmargin.storage.migrations import State

from .inheritance import NEW, Inheritance, Inherited, gathered
from .scoring.rows import SparseRows

if TYPE_CHECKING:  # It imports Numba, which some models do not need to predict.
    from .scoring.space import Block, Space

_NEGLIGIBLE = 0.1  # beside the regulariser's curvature of 1
_LARGEST = 1e30  # so that single precision holds it


class Curvatures(NamedTuple):
    """Estimates of the second derivative of the slack terms along the weights."""

    plain: float  # the root mean square over the plain weights that any constraint involves
    blocks: list[np.ndarray]  # for each feature, the constant one included, summed over its parts
    mass: float  # Σ β

    @classmethod
    def of(cls, space: "Space", totals: np.ndarray, mass: float) -> "Curvatures":
        """From `Dual.curvatures`."""
        plain, *blocks = np.split(space.given_order(totals), np.cumsum(space.given.widths)[:-1])
        mean = float(np.linalg.norm(np.minimum(plain, _LARGEST)) / np.sqrt(np.count_nonzero(plain) or 1))
        return cls(mean, blocks, mass)

    def flat(self, space: "Space") -> np.ndarray:
        """As `Dual.curvatures` gives them."""
        return np.concatenate([np.full(space.n_plain, self.plain), *self.blocks])

    def to_state(self) -> State:
        """Only the features that matter are listed, which in text are few."""
        blocks = []
        for values in self.blocks:
            kept = np.flatnonzero(values > _NEGLIGIBLE).astype(np.int32)
            blocks.append(
                {
                    "width": len(values),
                    "features": kept,
                    "values": np.minimum(values[kept], _LARGEST).astype(np.float32),
                }
            )
        return {"plain": self.plain, "blocks": blocks, "mass": self.mass}

    @classmethod
    def from_state(cls, state: State, widths: list[int]) -> "Curvatures | None":
        """None if the blocks no longer have these widths."""
        if [stored["width"] for stored in state["blocks"]] != widths:
            return None
        blocks = [np.zeros(width) for width in widths]
        for values, stored in zip(blocks, state["blocks"], strict=True):
            values[stored["features"]] = stored["values"]
        return cls(state["plain"], blocks, state["mass"])


def check_curvatures(state: State) -> None:
    for total in (state["plain"], state["mass"]):
        checks.require(type(total) is float and 0 <= total < np.inf, "its curvature is out of range")
    for stored in state["blocks"]:
        checks.require(type(stored["width"]) is int, "its curvatures are not counted")
        stored["features"] = checks.integers(stored["features"], (None,), "the curved features", stored["width"])
        values = stored["values"]
        fits = isinstance(values, np.ndarray) and (values.dtype, values.shape) == (np.float32, stored["features"].shape)
        checks.require(fits and ((values >= 0) & np.isfinite(values)).all(), "a curvature is out of range")


def inherited_curvatures(space: "Space", inheritance: Inheritance, results: State) -> Curvatures:
    """The curvatures of the earlier training, with those results, for the features of this space."""
    return stored_curvatures(inheritance, results) or _estimated(space, inheritance, results)


def stored_curvatures(inheritance: Inheritance, results: State) -> Curvatures | None:
    """None where those results have none for the earlier model's blocks."""
    widths = [each.scorer.n_features + (each.scorer.intercept is not None) for each in inheritance.blocks]
    earlier = Curvatures.from_state(results["curvatures"], widths) if "curvatures" in results else None
    if earlier is None:
        return None
    blocks = [
        gathered(values, np.r_[each.features, np.arange(each.scorer.n_features, len(values))])
        for values, each in zip(earlier.blocks, inheritance.blocks, strict=True)
    ]
    return Curvatures(earlier.plain, blocks, earlier.mass)


def _estimated(space: "Space", inheritance: Inheritance, results: State) -> Curvatures:
    """For a model that stores no curvatures, suppose that its examples had features like the new ones.

    Σ β b, the total pull of those examples, is the dual plus ½‖w‖². A mistake changes two parts.
    """
    squares = sum(float(np.vdot(each.scorer.matrix, each.scorer.matrix)) for each in inheritance.blocks)
    squares += float(inheritance.plain @ inheritance.plain)
    dual = results.get("dual")
    pull = max(dual + squares / 2, squares) if isinstance(dual, float) and np.isfinite(dual) else squares
    blocks = [
        2 * pull * _mean_squares(block, each) for block, each in zip(space.blocks, inheritance.blocks, strict=True)
    ]
    if not blocks or not space.n_plain:  # Each weight is about as large as its share of a margin.
        return Curvatures(pull / squares - 1 if squares and space.n_plain else 0.0, blocks, pull)
    return Curvatures(2 * pull / space.n_plain, blocks, pull)


def _mean_squares(block: "Block", inherited: Inherited) -> np.ndarray:
    """Of each feature that the earlier model knew. One row with a sparse feature does not show that it is common."""
    rows = block.rows
    if isinstance(rows, SparseRows):
        counts = np.bincount(rows.indices, minlength=rows.n_features)
        sums = np.bincount(rows.indices, rows.values**2, rows.n_features) if len(rows.values) else counts
        means = sums * (1 - 1 / np.maximum(counts, 1)) / max(len(rows), 1)
    else:
        means = np.einsum("ij,ij->j", rows, rows) / max(len(rows), 1)
    means[: len(inherited.features)][inherited.features == NEW] = 0.0
    means[len(inherited.features) :] = 1.0  # the constant
    return means
