"""What the losses share: the formulation, and the way from a most violated output to its slack."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import ClassVar

import numpy as np
from torch import Tensor, nn

from structmargin.engine.objective import Objective
from structmargin.errors import ExampleError, InputError, LimitError
from structmargin.parameters import require_choice, require_flag

from .tensors import Scores, Terms


class StructuredLoss(nn.Module):
    """A module whose value for an example is the slack ξ = max(0, b − <w, a>) of its most violated output."""

    _reductions: ClassVar[tuple[str, ...]] = ("mean", "sum", "none")

    def __init__(self, loss: object, rescaling: str, penalty: str, reduction: str, exact: bool = True) -> None:
        super().__init__()
        self._objective = Objective(1.0, rescaling, penalty)
        require_choice("reduction", reduction, self._reductions)
        require_flag("exact", exact)
        self._loss_name, self.reduction, self._exact = (
            loss if isinstance(loss, str) else "costs",
            reduction,
            bool(exact),
        )

    @property
    def rescaling(self) -> str:
        return self._objective.rescaling

    @property
    def penalty(self) -> str:
        return self._objective.penalty

    def extra_repr(self) -> str:
        return f"loss={self._loss_name!r}, rescaling={self.rescaling!r}, penalty={self.penalty!r}"

    def _slacks(self, scores: Scores, gain: Terms, losses: np.ndarray) -> Tensor:
        """The reduced slacks of outputs with these losses. `gain` is each one's score minus the truth's."""
        gains = np.bincount(gain.example, scores.values[gain.place] * gain.weight, len(losses))
        violated = self._objective.violation(losses, -gains) > 0
        kept = Terms(*(column[violated[gain.example]] for column in gain))
        return self._violations(scores, kept, np.where(violated, losses, 0.0))

    def _violations(self, scores: Scores, gain: Terms, losses: np.ndarray, n_tokens: int = 0) -> Tensor:
        """The same, where each example that has terms or a loss is known to be violated."""
        if self.reduction not in self._reductions:
            require_choice("reduction", self.reduction, self._reductions)
        weights, offsets = gain.weight, self._objective.offset(losses)
        if self.rescaling == "slack":
            weights = weights * self._objective.scale(losses)[gain.example]
        if self.reduction == "none":
            return scores.total(Terms(gain.example, gain.place, weights), offsets).clamp(min=0)
        count = max({"sum": 1, "mean": len(losses), "token_mean": n_tokens}[self.reduction], 1)
        return scores.grand_total(Terms(gain.example, gain.place, weights * (1 / count)), float(offsets.sum()) / count)


@contextmanager
def blaming(example: int) -> Iterator[None]:
    """Name the example in any error about input that the block raises."""
    try:
        yield
    except LimitError as error:
        raise LimitError(f"sample {example}: {error}") from None
    except InputError as error:
        raise ExampleError(example, str(error)) from None
