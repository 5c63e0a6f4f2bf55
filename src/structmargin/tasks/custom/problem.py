"""A user's structure as the solvers see it: through joint features, or through a joint kernel."""

import threading
from collections.abc import Callable
from functools import cached_property, partial
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from structmargin.engine.latent import Changes, LatentProblem
from structmargin.engine.objective import Objective
from structmargin.engine.problem import Candidates, Problem, fingerprint
from structmargin.engine.scoring.kernels import Kernel
from structmargin.engine.scoring.space import Block, Space
from structmargin.errors import InputError
from structmargin.native.blas import one_blas_thread

from . import structure as user
from .search import Example, Listing, check_searches, entries, precompute, search
from .state import check_portable, identity, structure_digest
from .structure import Pair, UserStructure

KEPT_BYTES = 2**28  # features and kernel values are cached up to this size, and beyond it computed when needed
_SYMMETRY_PAIRS = 16  # pairs on which a joint kernel's symmetry is tested, at the square of this many calls


class FeatureProblem(Problem):
    """A structure with `joint_feature`. Its weights are the space's plain vector."""

    def __init__(
        self, structure: UserStructure, X: list[object], y: list[object], size: int, prior: ArrayLike | None
    ) -> None:
        self.structure, self.n_examples, self.exact = structure, len(X), user.is_exact(structure)
        self.space = Space([], size, _prior(prior), user.nonnegative(structure, size))
        self._features = user.Features(structure, size)
        self._examples: list[Example] = []
        self._n_values = used = 0
        for number, (x, y_true) in enumerate(zip(X, y, strict=True)):
            try:
                truth = user.first_truth(structure, x, y_true)
                known = precompute(self._features, x, y_true, truth)
            except Exception as error:
                user.blame(error, number)
            if isinstance(known, Listing):
                values = known.differences.nnz + len(known.losses)
            else:
                values = len(known[0] if isinstance(known, tuple) else known)
            self._n_values += values
            used += values * (16 if isinstance(known, tuple) else 8)
            self._examples.append(Example(number, x, y_true, truth, known if used <= KEPT_BYTES else None))
        self._all_listed = user.has(structure, "outputs") and used <= KEPT_BYTES

    def check(self, objective: Objective, certify: bool) -> None:
        check_searches(self.structure, objective, certify)

    def search(self, examples: np.ndarray, w: np.ndarray, objective: Objective, exact: bool) -> Candidates:
        return search(self._features, [self._examples[i] for i in examples.tolist()], w, objective)

    def portable_search(self, examples: np.ndarray) -> Callable[[np.ndarray, Objective], Candidates] | None:
        if self._all_listed:  # the search no longer calls the structure, so it needs no other process
            return None
        if not len(examples):
            check_portable(self.structure, *((example.x, example.y_true) for example in self._examples[:1]))
        return partial(_search_in_worker, self._features, [self._examples[i] for i in examples.tolist()])

    def search_cost(self, objective: Objective) -> float:
        """Estimated nanoseconds for one example. Python code is slow to start, and slow for each feature value."""
        return 30_000.0 + (2 if self._all_listed else 100) * self._n_values / max(self.n_examples, 1)

    def fingerprints(self) -> np.ndarray:
        return self._fingerprints

    @cached_property
    def _fingerprints(self) -> np.ndarray:
        return np.array(list(map(self._fingerprint, self._examples)), np.uint64)

    @cached_property
    def _identities(self) -> list[tuple[int, str]]:
        """Computed only once, because a structure may keep caches that change as it is used."""
        shared = structure_digest(self.structure)
        return [(shared, identity((example.x, example.y_true))) for example in self._examples]

    def _fingerprint(self, example: Example) -> int:
        own = self._identities[example.number]
        return fingerprint(*own, *entries(self._features(example.x, example.truth, example.y_true)))


class LatentFeatureProblem(FeatureProblem, LatentProblem):
    """A structure with `complete`. A completion counts as changed if its Ψ has."""

    def complete(self, w: np.ndarray) -> Changes:
        before, w = self._fingerprints, user.read_only(w)
        self._fingerprints = before.copy()
        for number, example in enumerate(self._examples):
            with user.blaming(number):
                example = example._replace(truth=user.completion(self.structure, example.x, example.y_true, w))
                self._fingerprints[number] = self._fingerprint(example)
                if self._fingerprints[number] != before[number] and example.precomputed is not None:
                    known = precompute(self._features, example.x, example.y_true, example.truth)
                    example = example._replace(precomputed=known)
            self._examples[number] = example
        return Changes(self._fingerprints != before)


def _prior(prior: ArrayLike | None) -> np.ndarray | None:
    try:
        return None if prior is None else np.array(prior, np.float64)
    except (TypeError, ValueError):
        raise InputError(f"prior must be a vector of numbers or None, not {type(prior).__name__}") from None


def _search_in_worker(
    features: user.Features, examples: list[Example], w: np.ndarray, objective: Objective
) -> Candidates:
    with one_blas_thread():  # as in the solver's own process, so that sums round alike
        return search(features, examples, w, objective)


class KernelProblem(Problem):
    """A structure with `joint_kernel`.

    Every (input, output) pair is a row of one kernel block with a single part. A row holds only the pair's number, from
    which `_gram` calls the user's kernel. Each example's first pair is its truth.
    """

    def __init__(self, structure: UserStructure, X: list[object], y: list[object]) -> None:
        self.structure, self.n_examples, self.exact = structure, len(X), user.is_exact(structure)
        self.pairs: list[Pair] = []
        losses, starts = [], [0]
        for number, (x, y_true) in enumerate(zip(X, y, strict=True)):
            with user.blaming(number):
                user.check_truth(structure, y_true)
                self.pairs.append(truth := (x, y_true))
                losses.append(0.0)
                for output in user.outputs(structure.outputs, x):
                    if (loss := user.loss(structure, y_true, output)) or not self._same(truth, (x, output)):
                        self.pairs.append((x, output))
                        losses.append(loss)
            starts.append(len(self.pairs))
        n = len(losses)
        self.losses, self.starts = np.array(losses), np.array(starts)
        self.row_starts = self.starts
        self.owners = np.repeat(np.arange(len(X)), np.diff(starts))
        self._require_symmetry()
        self._cached_gram = np.full((min(n, KEPT_BYTES // (8 * max(n, 1))), n), np.nan)  # the Gram matrix's first rows
        self._rows: dict[int, int] = {}
        self._lock = threading.Lock()  # the solver's threads must not enter the structure's code together
        cache_bytes = 0 if len(self._cached_gram) == n else KEPT_BYTES
        self.space = Space(
            [Block(np.arange(n, dtype=np.float64)[:, None], 1, Kernel(self._gram, cache_bytes=cache_bytes))]
        )

    def _require_symmetry(self) -> None:
        """Training computes each value in one order only, so a few pairs are tried here in both."""
        chosen = np.sort(np.random.default_rng(0).permutation(len(self.pairs))[:_SYMMETRY_PAIRS])
        values = np.empty((len(chosen), len(chosen)))
        for row, i in zip(values, chosen, strict=True):
            with user.blaming(self.owners[i]):
                row[:] = [user.kernel(self.structure, self.pairs[i], self.pairs[j]) for j in chosen]
        if (asymmetry := np.abs(values - values.T).max()) > 1e-5 * np.abs(values).max():
            raise InputError(f"joint_kernel is not symmetric: swapping two pairs changes its value by {asymmetry:.3g}")

    def _same(self, one: Pair, other: Pair) -> bool:
        """Whether two pairs are one point in the kernel's space."""
        return len({user.kernel(self.structure, *both) for both in ((one, one), (one, other), (other, other))}) == 1

    def _gram(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        known, pairs, columns = self._cached_gram, self.pairs, right[:, 0].astype(np.int64)
        values = np.full((len(left), len(right)), np.nan)
        mirrored = columns < len(known)
        with self._lock:
            for row, i in zip(values, left[:, 0].astype(np.int64).tolist(), strict=True):
                if i < len(known):
                    row[:] = known[i, columns]
                else:
                    row[mirrored] = known[columns[mirrored], i]
                if not (missing := np.isnan(row)).any():
                    continue
                with user.blaming(self.owners[i]):
                    row[missing] = [user.kernel(self.structure, pairs[i], pairs[j]) for j in columns[missing].tolist()]
                known[columns[mirrored], i] = row[mirrored]
                if i < len(known):
                    known[i, columns] = row
        return values

    def _row_for(self, pair: int) -> int:
        """The row that stands for a pair. One that the kernel cannot tell from the truth takes the truth's row.

        Its δΨ is then exactly 0. Two rows would get huge coefficients that cancel, and leave their rounding errors.
        """
        if pair not in self._rows:
            truth = int(self.starts[self.owners[pair]])
            both = np.array([[truth], [pair]])
            self._rows[pair] = pair if np.ptp(self._gram(both, both)) else truth
        return self._rows[pair]

    def search(self, examples: np.ndarray, w: np.ndarray, objective: Objective, exact: bool) -> Candidates:
        scores, worst = self.space.kernel_views(w)[1][:, 0], []
        for first, stop in zip(self.starts[examples], self.starts[examples + 1], strict=True):
            violations = objective.violation(self.losses[first:stop], scores[first] - scores[first:stop])
            worst.append(first + violations.argmax())
        cells = np.zeros((len(examples), 2, 3), np.int32)
        cells[:, 0, 1], cells[:, 1, 1] = self.starts[examples], list(map(self._row_for, worst))
        start, signs = np.arange(0, 2 * len(examples) + 1, 2), np.tile([1.0, -1.0], len(examples))
        return Candidates(examples, self.losses[worst], start, cells.reshape(-1, 3), signs)

    def fingerprints(self) -> np.ndarray:
        return self._fingerprints

    @cached_property
    def _fingerprints(self) -> np.ndarray:
        shared, bounds = structure_digest(self.structure), pairwise(self.starts.tolist())
        return np.array(
            [fingerprint(shared, a, self.losses[a:b], identity(self.pairs[a:b])) for a, b in bounds], np.uint64
        )
