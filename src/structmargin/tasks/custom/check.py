"""check_structure: tries a user's structure with random weights, and explains what is wrong with it."""

import copy
import reprlib
from collections.abc import Callable, Iterable, Iterator
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from structmargin.base.examples import paired
from structmargin.engine.objective import Objective
from structmargin.errors import InputError

from . import structure as user
from .search import check_searches
from .structure import Pair, UserStructure

_OBJECTIVES = [Objective(1.0, *row) for row in product(("margin", "slack"), ("linear", "quadratic"))]
# The size of scores relative to losses, trial by trial. Some faults show only where one of the two dominates.
_WEIGHT_SCALES = (1.0, 0.3, 3.0, 0.05, 30.0)
_CHECKED_TRUTHS = 200  # examples whose true loss and Ψ are checked; that needs no search, so it is cheap
_KERNEL_OUTPUTS = 20  # outputs of each example in the Gram matrix, whose cost grows with the square of this

Faults = Iterator[tuple[str, str]]  # (kind, explanation); only the first fault of each kind is reported
Enumerator = Callable[[Any], Iterable[object]]


def check_structure(
    structure: object,
    X: object,
    y: object,
    *,
    outputs: Enumerator | None = None,
    n_examples: int = 5,
    n_trials: int = 20,
    random_state: int = 0,
) -> None:
    """Raise an `InputError` that lists what is wrong with a structure, or return None.

    Each search must do at least as well as every output that any search has returned, and as every output that can be
    listed; or, if it returns `Bounded`, its bound must. So without a list of outputs, passing is evidence, not proof.
    `complete` must do as well as every such output that agrees with the observed one, which is to say has no loss.

    Parameters
    ----------
    structure, X, y
        As for `StructuralSVM`. The check works on copies.
    outputs : callable or None, default None
        Gives all outputs of an input, for a check by brute force. The default is the structure's own `outputs`.
    n_examples : int, default 5
        How many of the examples to search, drawn at random.
    n_trials : int, default 20
        Random weight vectors for each, of several sizes and both signs, besides w = 0.
    random_state : int, default 0
    """
    structure, random = user.working_copy(structure), np.random.default_rng(random_state)
    X, y = paired(X, y)
    examples = list(zip(user.one_by_one(X), user.one_by_one(y), strict=True))
    if not examples or n_examples < 1 or n_trials < 1:
        raise InputError("check_structure needs at least one example and one trial")
    check_searches(structure, Objective(), True)
    user.is_latent(structure)
    if user.has(structure, "prepare"):
        structure.prepare(X, y)
    exact, kernelised = user.is_exact(structure), not user.has(structure, "joint_feature")
    outputs = outputs or (structure.outputs if user.has(structure, "outputs") else None)
    order = random.permutation(len(examples)).tolist()
    searched, features = set(order[:n_examples]), user.Features(structure)
    faults: dict[str, str] = {}
    pairs: list[Pair] = []
    for i in sorted(order[: max(n_examples, _CHECKED_TRUTHS)]):
        x, y_true = examples[i]
        with user.blaming(i):
            try:
                truth = user.first_truth(structure, x, y_true)
                if not kernelised:
                    features.kept(x, truth, y_true)
                if i not in searched:
                    continue
                if kernelised:
                    found = _kernel_faults(structure, x, y_true, pairs)
                else:
                    found = _Trials(features, x, y_true, exact).faults(outputs, n_trials, int(random.integers(2**32)))
                for kind, message in found:
                    faults.setdefault(kind, f"sample {i}: {message}")
            except user.Fault as fault:
                faults.setdefault(str(fault).rpartition("; ")[2], f"sample {i}: {fault}")
    if faults:
        raise InputError("\n- ".join([f"{type(structure).__name__} has faults:", *faults.values()]))


class _Output(NamedTuple):
    """An output, with its text, loss and Ψ as they were when it was returned."""

    y: object
    shown: str
    loss: float
    psi: user.Vector


class _Answer(NamedTuple):
    """The output that one of the structure's searches returned."""

    method: str
    objective: Objective | None  # None for argmax and complete
    place: int  # the output's index in `_Trials.rivals`
    bound: float | None  # on the score for argmax, and else on the violation


class _Trials:
    """Runs one example's searches under many weights, and compares each answer with every output seen so far."""

    def __init__(self, features: user.Features, x: object, y_true: object, exact: bool) -> None:
        self.features, self.structure, self.size, self.exact = features, features.structure, features.size, exact
        self.x, self.y_true = _copied(x), _copied(y_true)
        self.rivals: list[_Output] = []
        self.is_latent = user.is_latent(self.structure)
        self._add_rival(user.first_truth(self.structure, self.x, self.y_true))
        self.unit = 1.0  # the size of weights at which scores differ about as much as losses do

    def faults(self, outputs: Enumerator | None, n_trials: int, seed: int) -> Faults:
        structure, truth, probe = self.structure, self.rivals[0], next(self._weights(1, seed + 1))
        if self._changed(truth, probe):
            yield "repeat", "joint_feature or loss gives different results for the same arguments"
            return
        for y in user.outputs(outputs, self.x) if outputs else ():
            self._add_rival(y)
        n_listed = len(self.rivals) - 1
        for w in self._weights(2, seed + 1):
            self._search(w)
        spread, loss = np.ptp(self._scores(probe)), max(rival.loss for rival in self.rivals)
        self.unit = loss / spread if loss and spread else 1.0
        answers = [self._search(w) for w in self._weights(n_trials, seed)]
        if self._changed(truth, probe):
            yield "argument", "a method changed the input or the true output that it was given; work on a copy"
            return
        if any(self._changed(rival, probe) for rival in self.rivals[n_listed + 1 :]):
            yield "reuse", "an output changed after a search had returned it; return a new object each time"
        if n_listed > 1 and len({id(rival.y) for rival in self.rivals[1 : n_listed + 1]}) == 1:
            yield "listing", "outputs gives one object again and again; give a new one each time"
            return
        scores = np.array([self._scores(w) for w in self._weights(n_trials, seed)])
        losses = np.array([rival.loss for rival in self.rivals])
        if n_listed:
            yield from self._unlisted(scores, n_listed, [answer for trial in answers for answer in trial])
        if self.exact:
            for method in ("argmax", "loss_augmented_argmax", "most_violated"):
                tried = [
                    (a, row) for trial, row in zip(answers, scores, strict=True) for a in trial if a.method == method
                ]
                yield from self._shortfalls(tried, losses)
            yield from self._poor_completions(answers, scores, losses)
        elif user.has(structure, "argmax") and _always_lowest(scores, [trial[0].place for trial in answers]):
            yield "argmax", "argmax always returned the output with the lowest score; it must maximise"

    def _add_rival(self, y: object) -> int:
        loss, psi = user.loss(self.structure, self.y_true, y), self.features.kept(self.x, y, self.y_true)
        self.rivals.append(_Output(y, " ".join(reprlib.repr(y).split()), loss, psi))
        return len(self.rivals) - 1

    def _changed(self, output: _Output, probe: np.ndarray) -> bool:
        now = user.score(self.features(self.x, output.y, self.y_true), probe)
        then = user.score(output.psi, probe), output.loss
        return not np.allclose((now, user.loss(self.structure, self.y_true, output.y)), then, 1e-6, 1e-12)

    def _scores(self, w: np.ndarray) -> np.ndarray:
        return np.array([user.score(rival.psi, w) for rival in self.rivals])

    def _weights(self, count: int, seed: int) -> Iterator[np.ndarray]:
        """Random weights, and then 0. Every second vector is near the one before, so that their answers nearly tie."""
        random, bounded = np.random.default_rng(seed), user.nonnegative(self.structure, self.size)
        w = np.zeros(self.size)
        for trial in range(count):
            w = random.standard_normal(self.size) * 0.4 + w if trial % 2 else random.standard_normal(self.size)
            w[bounded] = np.abs(w[bounded])
            yield user.read_only(w * self.unit * _WEIGHT_SCALES[trial // 2 % len(_WEIGHT_SCALES)])
        yield user.read_only(np.zeros(self.size))

    def _search(self, w: np.ndarray) -> list[_Answer]:
        structure, answers = self.structure, []

        def note(method: str, objective: Objective | None, returned: object) -> None:
            y, bound = user.unwrapped(returned)
            if bound is not None and method == "loss_augmented_argmax":
                bound -= user.score(self.rivals[0].psi, w)
            answers.append(_Answer(method, objective, self._add_rival(y), bound))

        if user.has(structure, "argmax"):
            note("argmax", None, structure.argmax(self.x, w))
        if user.has(structure, "loss_augmented_argmax"):
            note("loss_augmented_argmax", Objective(), structure.loss_augmented_argmax(self.x, self.y_true, w))
        for objective in _OBJECTIVES if user.has(structure, "most_violated") else ():
            found = user.most_violated(structure, self.x, self.y_true, w, objective, self.rivals[0].y)
            note("most_violated", objective, found)
        if self.is_latent:
            note("complete", None, user.completion(structure, self.x, self.y_true, w))
        return answers

    def _unlisted(self, scores: np.ndarray, n_listed: int, answers: list[_Answer]) -> Faults:
        """Find answers that `outputs` does not list. Outputs need no `==`: equal scores count as equal outputs."""
        listed, noise = scores[:3, 1 : n_listed + 1], 1e-6 * np.abs(scores[:3]).max(axis=1, keepdims=True)

        def is_listed(place: int) -> bool:
            return bool((np.abs(listed - scores[:3, [place]]) <= noise).all(axis=0).any())

        if self.exact and not self.is_latent and not is_listed(0):  # a first completion may be a mean of outputs
            yield "outputs", f"outputs does not include the true output, {self.rivals[0].shown}"
        for method, _, place, _ in answers:
            if not is_listed(place) and self.rivals[place].y is not self.y_true:
                yield f"{method} unlisted", f"{method} returned {self.rivals[place].shown}, which outputs does not give"

    def _poor_completions(self, answers: list[list[_Answer]], scores: np.ndarray, losses: np.ndarray) -> Faults:
        """Report the first completion that scores below another output without loss."""
        for trial, row in zip(answers, scores, strict=True) if self.is_latent else ():
            place, best = trial[-1].place, int(np.where(losses == 0, row, -np.inf).argmax())
            if (shortfall := row[best] - row[place]) > 1e-6 * np.abs(row).max():
                said = f"complete returned {self.rivals[place].shown}, which is not the maximum"
                yield "complete", f"{said}: {self.rivals[best].shown} has no loss, and scores {shortfall:.4g} more"
                return

    def _shortfalls(self, tried: list[tuple[_Answer, np.ndarray]], losses: np.ndarray) -> Faults:
        """Report the first answer of a search that some rival beats by more than rounding explains."""
        for (method, objective, place, bound), row in tried:
            values = row if objective is None else objective.violation(losses, row[0] - row)
            best = int(values.argmax())
            # A search may leave out the truth: where nothing is violated, any answer does.
            reached = values[place] if bound is None else bound
            shortfall = values[best] - (reached if objective is None else max(reached, 0.0))
            scale = 1.0 if objective is None else objective.scale(losses.max())
            if shortfall > 1e-6 * (scale * np.abs(row).max() + (objective is not None) * np.abs(values).max()):
                goal = "score" if objective is None else "loss plus score"
                if objective is not None and method == "most_violated":
                    goal = f"violation (rescaling={objective.rescaling!r}, penalty={objective.penalty!r})"
                said = f"{method} returned {self.rivals[place].shown}, which is not the maximum"
                better = f"the {goal} of {self.rivals[best].shown} is higher by {shortfall:.4g}"
                if bound is None:
                    yield method, f"{said}: {better}. {_advice(tried)}"
                else:
                    yield method, f"{method} returned a bound that is too low: {better}"
                return


def _advice(tried: list[tuple[_Answer, np.ndarray]]) -> str:
    """A guess at the cause, from all of a search's answers."""
    scores, places = np.array([row for _, row in tried]), [answer.place for answer, _ in tried]
    if _always_lowest(scores, places):
        return "It always returned the lowest score: it must maximise."
    if any(answer.objective is not None for answer, _ in tried) and _always_lowest(-scores, places):
        return "It always returned the highest score: it leaves out the loss."
    return "Make it agree with joint_feature and loss, or set exact = False if it is approximate."


def _always_lowest(scores: np.ndarray, places: list[int]) -> bool:
    """Whether scores differ, and each trial's answer has its trial's lowest."""
    above = scores[np.arange(len(places)), places] - scores.min(axis=1)
    return bool(np.ptp(scores, axis=1).any() and (above <= 1e-9 * np.abs(scores).max(axis=1)).all())


def _copied(value: object) -> object:
    try:
        return copy.deepcopy(value)
    except (TypeError, copy.Error):
        return value


def _kernel_faults(structure: UserStructure, x: object, y_true: object, pairs: list[Pair]) -> Faults:
    """Add some of an example's pairs to `pairs`, and test their Gram matrix for symmetry and definiteness."""
    listed = user.outputs(structure.outputs, x)
    if min([user.loss(structure, y_true, y) for y in listed]) > 0 and user.is_exact(structure):
        yield "outputs", f"outputs does not include the true output, {reprlib.repr(y_true)}"
    del pairs[: -4 * _KERNEL_OUTPUTS]
    pairs += [(x, y) for y in [y_true, *listed[:: -(-len(listed) // _KERNEL_OUTPUTS)]]]
    gram = np.array([[user.kernel(structure, one, other) for other in pairs] for one in pairs])
    noise = 1e-6 * np.abs(gram).max()
    if np.abs(gram - gram.T).max() > noise:
        yield "symmetry", "joint_kernel is not symmetric"
    elif (least := np.linalg.eigvalsh(gram)[0]) < -noise * len(pairs):
        yield "positive", f"joint_kernel is not positive semi-definite: its Gram matrix has the eigenvalue {least:.4g}"
