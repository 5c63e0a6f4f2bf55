"""A user's own structure."""

import warnings
from dataclasses import field
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from structmargin.base.examples import checked_weights, count, paired
from structmargin.base.latent import LatentModel, LatentParameters
from structmargin.base.parameters import Params, parameters
from structmargin.engine.problem import Problem
from structmargin.engine.scoring.scorers import Weights
from structmargin.errors import InputError, InputWarning
from structmargin.native.threads import count_workers
from structmargin.storage import checks
from structmargin.storage.container import Refusal
from structmargin.storage.migrations import State

from . import state as state_of
from . import structure as user

if TYPE_CHECKING:
    from .carrying import StructuralCarrier
    from .problem import KernelProblem


class Survey(NamedTuple):
    """A copy of the structure after its `prepare` on one shard."""

    structure: Any
    prepared: dict[str, str | None]
    first: list[tuple[object, object]]  # the shard's first example, which tells the dimension
    n_examples: int


@parameters
class StructuralParameters(LatentParameters):
    """The defaults. `StructuralSVM` describes each parameter."""

    structure: object = field(kw_only=False)
    prior: ArrayLike | None = None


class StructuralModel(LatentModel[Survey]):
    """Works on a copy of the structure. What `prepare` sets on that copy is saved with the weights."""

    name = "structural"
    parameter_class = StructuralParameters

    w: np.ndarray  # with a joint kernel, the support pairs' coefficients

    def __init__(self, params: Params, trained: object = None) -> None:
        super().__init__(params)
        self.structure: Any = user.working_copy(params["structure"]) if trained is None else trained
        self.kernelised = not user.has(self.structure, "joint_feature")
        self.size = 0
        self.prepared: dict[str, str | None] = {}  # the attributes that `prepare` set, with their digests before
        self.support_pairs: list[tuple[Any, Any]] = []
        self.support = np.zeros(0, np.int64)
        self._kernel_problem: KernelProblem | None = None

    @property
    def has_kernel(self) -> bool:
        return self.kernelised

    def survey(self, X: object, y: object) -> Survey:
        structure = user.working_copy(self.params["structure"])
        first = list(zip(user.one_by_one(X)[:1], user.one_by_one(y)[:1], strict=True))
        prepared = state_of.prepare(structure, X, y) if first and user.has(structure, "prepare") else {}
        return Survey(structure, prepared, first, count(y))

    def adopt(self, surveys: list[Survey]) -> None:
        surveys = [survey for survey in surveys if survey.first]
        self.structure = surveys[0].structure
        self.prepared = {name: before for survey in surveys for name, before in survey.prepared.items()}
        if len(surveys) > 1:
            self._merge([survey.structure for survey in surveys])
        self.n_latent = sum(survey.n_examples for survey in surveys) if user.is_latent(self.structure) else 0
        if not self.kernelised:
            features, (x, y) = user.Features(self.structure), surveys[0].first[0]
            with user.blaming(0):
                features(x, user.first_truth(self.structure, x, y), y)
            self.size = features.size

    def _merge(self, shards: list[object]) -> None:
        if user.has(self.structure, "merge"):
            self.structure = user.working_copy(self.structure)
            self.structure.merge(shards)
            return
        for name in self.prepared:
            if len({state_of.digest(getattr(shard, name, None)) for shard in shards}) > 1:
                raise InputError(
                    f"the structure's prepare set {name} differently on different shards. Add merge(shards), which "
                    "sets it from the list of prepared structures, or give the structure its sizes before training."
                )

    def problem(self, X: object, y: object, has_prior: bool = True) -> Problem:
        from .problem import FeatureProblem, KernelProblem, LatentFeatureProblem  # prediction needs no SciPy or Numba

        X, y = user.one_by_one(X), user.one_by_one(y)
        problem: Problem
        if self.kernelised:
            bounded = getattr(self.structure, "nonnegative", None)
            if self.params["prior"] is not None or (bounded is not None and np.size(bounded)):
                raise InputError("a prior and nonnegative weights need joint_feature; joint_kernel has no weights")
            problem = self._kernel_problem = KernelProblem(self.structure, X, y)
        else:
            kind = LatentFeatureProblem if self.n_latent else FeatureProblem
            problem = kind(self.structure, X, y, self.size, self.params["prior"] if has_prior else None)
        if self.n_latent or self.params["warm_start"] or self.params["checkpoint"] is not None:
            problem.fingerprints()  # before the searches can change the structure's caches and counters
        return problem

    def finish(self, weights: Weights) -> None:
        problem, self._kernel_problem = self._kernel_problem, None
        if problem is None:
            self.w = weights.plain
        else:
            scorer: Any = weights.blocks[0]
            self.w, self.support = scorer.coefficients[:, 0], problem.owners[scorer.support]
            self.support_pairs = [problem.pairs[row] for row in scorer.support]
        if not self.w.any():
            warnings.warn(
                "Every weight is 0, so all outputs tie. Either no search found an output with a loss, or the features "
                "do not tell outputs apart. Try check_structure.",
                InputWarning,
                stacklevel=5,
            )

    @cached_property
    def _features(self) -> user.Features:
        return user.Features(self.structure, len(self.w))

    def predict(self, X: object) -> list[object]:
        inputs = user.one_by_one(X)
        decode = partial(_predict, self._features, self.w, self.support_pairs if self.kernelised else None)
        if (workers := count_workers(self.params["n_jobs"])) == 1 or len(inputs) < 2:
            return decode(inputs, 0)
        import joblib

        from structmargin.engine.solvers.oracle import cut

        workers = min(workers, max(2, count_workers(-1)))  # n_jobs may come from a file that a larger machine wrote
        state_of.check_portable(self.structure, inputs[0])
        pieces = cut(np.arange(len(inputs)), -(-len(inputs) // (4 * workers)))
        calls: list[Any] = [(decode, (inputs[piece[0] : piece[-1] + 1], int(piece[0])), {}) for piece in pieces]
        return [y for some in joblib.Parallel(workers, max_nbytes=None)(calls) for y in some]

    def score(self, X: object, y: object, sample_weight: ArrayLike | None = None) -> float:
        X, y = paired(X, y)
        truths = user.one_by_one(y)
        weights, losses = checked_weights(sample_weight, len(truths)), []
        if not weights.any():
            raise InputError("there are no examples of positive weight to score")
        for number, pair in enumerate(zip(truths, self.predict(X), strict=True)):
            with user.blaming(number):
                losses.append(user.loss(self.structure, *pair))
        return 0.0 - float(np.average(losses, weights=weights))

    @property
    def n_features(self) -> int:
        return len(self.w)

    def carrier(self, old: "StructuralModel") -> "StructuralCarrier":
        from .carrying import StructuralCarrier  # prediction needs no solver

        return StructuralCarrier(old, self)

    def to_state(self) -> State:
        if not state_of.is_plain(self.support_pairs):
            raise InputError(
                "cannot save the model: with joint_kernel it holds some of your inputs and outputs, and a model file "
                "takes only numbers, strings, arrays, and lists, tuples, sets and dicts of them. Pickle the model."
            )
        values = {name: getattr(self.structure, name, None) for name in self.prepared}
        learned = {name: value for name, value in values.items() if state_of.is_plain(value)}
        given, now = map(state_of.numeric_settings, (self.params["structure"], self.structure))
        return {
            "w": self.w,
            "learned": learned,
            "unprepared": {name: before for name, before in self.prepared.items() if name not in learned},
            "settings": {name: value for name, value in given.items() if name not in values and now.get(name) == value},
            "pairs": self.support_pairs if self.kernelised else None,
            "support": self.support,
            **self.rounds_to_state(),
        }

    def to_pickle(self) -> State:
        """A pickle holds the trained structure itself, and support pairs of any type."""
        state = {"w": self.w, "pairs": self.support_pairs, "support": self.support}
        return {**state, "structure": self.structure, "prepared": self.prepared, **self.rounds_to_state()}

    @classmethod
    def from_pickle(cls, params: Params, state: State) -> Self:
        model = cls(params, state["structure"])
        model.w, model.support_pairs, model.support = state["w"], state["pairs"], state["support"]
        model.size, model.prepared = len(model.w), state["prepared"]
        model.restore_rounds(state)
        return model

    def restore(self, state: State) -> None:
        if self.kernelised != (state["pairs"] is not None):
            wanted = "joint_feature" if self.kernelised else "joint_kernel and no joint_feature"
            raise Refusal(f"the model was trained on a structure with {wanted}; pass the same structure")
        self.restore_rounds(state)
        self.w = checks.floats(state["w"], (None,), "the weights")
        self.size, self.support_pairs = len(self.w), [(x, y) for x, y in state["pairs"] or ()]
        self.support = checks.integers(state["support"], (len(self.support_pairs),), "the support", 2**62, 0, np.int64)
        checks.require(not self.kernelised or len(self.support) == self.size, "a support pair has no coefficient")
        for name, before in state["unprepared"].items():
            value = getattr(self.structure, name, None)
            if value is None or (before is not None and state_of.digest(value) == before):
                raise Refusal(
                    f"prepare set the structure's {name}, which a file cannot hold. Pass a structure that is prepared "
                    "on the training data, such as the fitted model's structure_."
                )
        for name, value in state["settings"].items():
            if (now := getattr(self.structure, name, None)) != value:
                message = f"The model was trained on a structure with {name}={value!r}, but this one has {now!r}."
                warnings.warn(message, InputWarning, stacklevel=4)
        for name, value in state["learned"].items():
            checks.require(not name.startswith("__"), f"it would set the structure's {name}")
            object.__setattr__(self.structure, name, value)
        self.prepared = {**dict.fromkeys(state["learned"]), **state["unprepared"]}


def _predict(
    features: user.Features, w: np.ndarray, support: list[Any] | None, inputs: list[object], first: int
) -> list[object]:
    """The best output of each input. `support` is a joint kernel's pairs, and `first` the first input's number."""
    w, structure = user.read_only(w), features.structure
    listed = user.has(structure, "outputs") and not features.takes_truth

    def score(x: object, y: object) -> float:
        if support is None:
            return user.score(features(x, y, None), w)
        return float(w @ [user.kernel(structure, (x, y), pair) for pair in support])

    predictions = []
    for number, x in enumerate(inputs, first):
        try:
            if listed:
                predictions.append(max(user.outputs(structure.outputs, x), key=partial(score, x)))
            else:
                predictions.append(user.unwrapped(structure.argmax(x, w))[0])
        except Exception as error:
            user.blame(error, number)
    return predictions
