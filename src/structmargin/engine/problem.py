"""What a task gives to the solvers."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from .inheritance import Inheritance
from .objective import Objective
from .settings import Settings

if TYPE_CHECKING:  # It imports Numba, which some models do not need to predict.
    from .scoring.space import Space

PLAIN = -1  # the block number of a cell in the plain vector


class Bounds(NamedTuple):
    """For the examples whose search may have missed the maximum: no output's `objective.violation` is higher."""

    example: np.ndarray  # int64 (n,)
    violation: np.ndarray  # float64 (n,)


class Candidates(NamedTuple):
    """Wrong outputs, each as its loss and its δΨ = Ψ(truth) − Ψ(output) in factored form.

    A cell (block, row, part) with coefficient c stands for c times that input row, placed in that part's weights. A
    cell (PLAIN, 0, index) stands for c at that index of the plain vector. Cells may repeat and cancel. An example may
    have any number of candidates, side by side; none means that no violated output was found.
    """

    example: np.ndarray  # int64 (n,): whose output each is
    loss: np.ndarray  # float64 (n,)
    start: np.ndarray  # int64 (n + 1,): candidate k owns cells start[k]:start[k + 1]
    cells: np.ndarray  # int32 (n_cells, 3), C-contiguous
    coefficients: np.ndarray  # float64 (n_cells,)
    margin: np.ndarray | None = None  # <w, δΨ> under the weights searched, if the search has them anyway
    bounds: Bounds | None = None

    @classmethod
    def none(cls) -> "Candidates":
        return cls(np.zeros(0, np.int64), np.zeros(0), np.zeros(1, np.int64), np.zeros((0, 3), np.int32), np.zeros(0))

    def only(self, k: int) -> "Candidates":
        own = slice(self.start[k], self.start[k + 1])
        start = self.start[k : k + 2] - self.start[k]
        return Candidates(self.example[k : k + 1], self.loss[k : k + 1], start, self.cells[own], self.coefficients[own])

    @classmethod
    def join(cls, pieces: Sequence["Candidates"]) -> "Candidates":
        if len(pieces) < 2:
            return pieces[0] if pieces else cls.none()
        shifts = np.cumsum([0, *(len(piece.cells) for piece in pieces)])
        starts = [piece.start[:-1] + shift for piece, shift in zip(pieces, shifts, strict=False)]
        bounds = [piece.bounds for piece in pieces if piece.bounds is not None]
        return cls(
            np.concatenate([piece.example for piece in pieces]),
            np.concatenate([piece.loss for piece in pieces]),
            np.concatenate([*starts, shifts[-1:]]),
            np.concatenate([piece.cells for piece in pieces]),
            np.concatenate([piece.coefficients for piece in pieces]),
            bounds=Bounds(*map(np.concatenate, zip(*bounds, strict=True))) if bounds else None,
        )


class Guess(NamedTuple):
    """What an earlier model says of the optimum."""

    inheritance: Inheritance
    curvatures: np.ndarray  # as `Dual.curvatures` would give them there
    may_suffice: bool  # whether the examples may be the same, so that only a proof of these weights is missing


class Classes(NamedTuple):
    """The labels and loss of a problem whose outputs are the parts of its only block, with a row for each example."""

    truth: np.ndarray  # int64 (n,)
    costs: np.ndarray | None  # the loss of [true, predicted], or None for 0/1 loss


class Problem(ABC):
    """Training examples, the space of their weights, and the search for violated outputs."""

    space: "Space"
    n_examples: int
    exact = True  # False where even `search(exact=True)` can miss the maximum and give no bound on it
    has_few_slacks = False  # True where a few large examples make up the loss, so that a pass adds few constraints
    batch_size = 64  # examples searched between updates of the weights
    grain = 64  # examples in one call of `search`; threads share a batch in pieces of 1 to 4 times this
    row_starts: np.ndarray | None = None  # example i owns the kernel block's rows [i]:[i + 1]; None is a row each
    # Where the user's examples are split into parts whose slacks add up: for each example here, the user's.
    part_of: np.ndarray | None = None
    guess: Guess | None = None
    classes: Classes | None = None  # Such a problem has a faster coordinate step.

    @abstractmethod
    def search(self, examples: np.ndarray, w: np.ndarray, objective: Objective, exact: bool) -> Candidates:
        """Find violated outputs for some examples (int64) under the flat weights `w`, which `space` reads.

        With `exact`, an example's candidates include the output with the highest `objective.violation`, if that is
        positive, or else the example is among the candidates' `bounds`. Without it, any good outputs do. Threads call
        this at the same time, but never for the same example.
        """

    @abstractmethod
    def fingerprints(self) -> np.ndarray:
        """One uint64 per example, which stays the same only while its stored candidates stay true.

        It covers the truth, the loss, the numbering of rows and parts, and whatever the plain coefficients depend on,
        but not the rows' contents. Warm starts and checkpoints rely on it.
        """

    def simple_outputs(self, examples: np.ndarray, w: np.ndarray, objective: Objective) -> Candidates:
        """Violated outputs that differ from the truth in one place, where the most violated one would differ in many.

        A kernel's passes are costly, and with these as further constraints it needs far fewer.
        """
        return Candidates.none()

    def rebuild(self, stored: Candidates) -> Candidates | None:
        """For each stored candidate, of which only the cells of block 0 are given, the true one of the same output.

        Only checkpoints of format 1 need this, and only where the rows may come from a table. None refuses them.
        """
        return None

    def check(self, objective: Objective, certify: bool) -> None:  # noqa: B027
        """Raise InputError if this objective cannot be served, or if `certify` asks for too costly a search."""

    def rearranged(self, settings: Settings) -> "Problem":
        """An equivalent problem that one process solves faster. Its space may lay the weights out in another way."""
        return self

    def searches(self) -> dict[str, int]:
        """Where the task chooses among searches: for each one's name, how many examples it serves."""
        return {}

    def has_shortcut(self, objective: Objective) -> bool:
        """Whether `search(exact=False)` can miss the maximum under this objective."""
        return False

    def search_cost(self, objective: Objective) -> float:
        """Roughly the nanoseconds that one example's `search(exact=False)` takes, by counting and not by the clock.

        It sets how long the solver works on stored constraints between searches.
        """
        return 20_000.0

    def portable_search(self, examples: np.ndarray) -> "Callable[[np.ndarray, Objective], Candidates] | None":
        """Where `search` holds the interpreter lock: a small picklable call that does it in another process."""
        return None

    def starting_weights(self) -> np.ndarray | None:
        """Flat weights for the first pass of searches, where better ones than the prior are known."""
        return None


def fingerprint(*parts: object) -> int:
    """A 64-bit digest of arrays, bytes and values with a stable `repr`."""
    digest = hashlib.blake2b(digest_size=8)
    for part in parts:
        if isinstance(part, np.ndarray) and part.dtype != object:
            digest.update(repr((part.shape, part.dtype.str)).encode())
            digest.update(np.ascontiguousarray(part).reshape(-1).view(np.uint8).data)
        else:
            digest.update(repr(part.tolist() if isinstance(part, np.ndarray) else part).encode())
        digest.update(b"\0")
    return int.from_bytes(digest.digest(), "little")
