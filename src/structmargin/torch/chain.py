"""A first-order chain of labels, with learned transitions."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence, Set
from functools import cached_property
from numbers import Integral
from typing import TYPE_CHECKING, Self

import numpy as np
import torch
from torch import Tensor, nn

from structmargin import limits
from structmargin.errors import ExampleError, InputError, LimitError
from structmargin.io.output import quoted
from structmargin.parameters import require_choice, require_whole
from structmargin.tasks.sequence.chunks import is_chunk_tagging, split_tag, stray_labels
from structmargin.tasks.sequence.confidence import regrets
from structmargin.tasks.sequence.rules import SCHEMES, Rules, choose_scheme, is_legal
from structmargin.tasks.sequence.search.chain import Costs, Lattice, Sweep
from structmargin.tasks.sequence.search.fronts import FrontsTooLarge
from structmargin.tasks.sequence.search.gains import gain_terms
from structmargin.tasks.sequence.search.incomplete import most_violated_zero_one
from structmargin.tasks.sequence.search.most_violated import most_violated
from structmargin.tasks.sequence.search.ranking import k_best, max_marginals
from structmargin.tasks.sequence.weights import check_lengths

from .labels import are_known, chosen, cost_matrix, labels_of, observed
from .loss import StructuredLoss
from .tensors import IGNORED, Scores, Terms, Values, are_ordinary, eager, mask_of, require_scores, searchable

if TYPE_CHECKING:
    from structmargin.tasks.sequence.predictor import SequencePredictor

_SMALL = 4096  # A sequence with up to so many scores is not worth checking against the limit on memory.


class Chain(StructuredLoss):
    """The structured hinge loss of taggings, whose score is the sum of their emissions and transitions.

    A token that the mask leaves out, or whose label is -100, is a hole: the tokens on its two sides are neighbours.

    Parameters
    ----------
    n_labels : int, or the labels' names as a list or as a mapping from their numbers
    loss : "hamming", "zero_one", mapping or matrix
        As for `SequenceSVM`. A mapping uses the labels' names.
    constraints : "auto", "bio", "iob1", "bioes" or "none"
        "auto" bars illegal transitions if the names are chunk tags: by BIOES if they mark ends, and else by BIO.
    forbidden : list of (previous, next) labels
        Further transitions to bar. None stands for the start or the end.
    unknown_index : int or None
        The label of a token that belongs to the chain but whose class is not known.
    reduction : "mean", "token_mean", "sum" or "none"
    exact : bool
        False saves time under slack rescaling or a quadratic penalty, and may then give less than the slack.
    """

    _reductions = ("mean", "token_mean", "sum", "none")

    def __init__(
        self,
        n_labels: int | Sequence[Hashable] | Mapping[int, Hashable],
        *,
        loss: object = "hamming",
        constraints: str = "auto",
        forbidden: Iterable[tuple[Hashable, Hashable]] = (),
        unknown_index: int | None = None,
        rescaling: str = "margin",
        penalty: str = "linear",
        reduction: str = "mean",
        exact: bool = True,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__(loss, rescaling, penalty, reduction, exact)
        self.classes = _names(n_labels)
        self.n_labels = k = len(self.classes)
        if unknown_index is not None and (
            not isinstance(unknown_index, Integral) or unknown_index == IGNORED or 0 <= unknown_index < k
        ):
            raise InputError(f"unknown_index must be a number that is neither a label nor -100, not {unknown_index!r}")
        if isinstance(loss, str):
            require_choice("loss", loss, ("hamming", "zero_one"))
        self.unknown_index, self._costs = unknown_index, cost_matrix(loss, self.classes)
        self._rules = Rules(self.classes, _scheme(constraints, self.classes), forbidden)
        self._has_barriers = bool(self._rules.barriers.any())
        # The names and shapes are those of pytorch-crf, so that its `state_dict` loads.
        self.transitions = nn.Parameter(torch.zeros(k, k, device=device, dtype=dtype))
        self.start_transitions = nn.Parameter(torch.zeros(k, device=device, dtype=dtype))
        self.end_transitions = nn.Parameter(torch.zeros(k, device=device, dtype=dtype))

    @classmethod
    def from_estimator(
        cls,
        estimator: "SequencePredictor",
        *,
        unknown_index: int | None = None,
        reduction: str = "mean",
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
    ) -> Self:
        """A chain with a trained `SequenceSVM`'s labels, transitions, constraints, loss and formulation."""
        from structmargin.tasks.sequence.predictor import SequencePredictor

        if not isinstance(estimator, SequencePredictor):
            raise InputError(f"from_estimator takes a trained SequenceSVM, not {type(estimator).__name__}")
        model = estimator._model
        if model.weights.edges is not None:
            raise InputError("this model's transitions depend on features (a template's B lines), and a Chain's cannot")
        chain = cls(
            model.classes,
            loss=model.params.get("loss", "hamming"),
            constraints=model.scheme,
            forbidden=model.params.get("forbidden", ()),
            unknown_index=unknown_index,
            rescaling=model.params["rescaling"],
            penalty=model.params["penalty"],
            reduction=reduction,
            device=device,
            dtype=dtype,
        )
        weights = {"transitions": model.transitions, "start_transitions": model.first, "end_transitions": model.last}
        chain.load_state_dict({name: torch.from_numpy(array.copy()) for name, array in weights.items()})
        return chain

    @property
    def constraints(self) -> str:
        """The chunk scheme in force."""
        return self._rules.scheme

    def reset_parameters(self) -> None:
        for parameter in self.parameters():
            nn.init.zeros_(parameter)

    def extra_repr(self) -> str:
        return f"{self.n_labels}, constraints={self.constraints!r}, {super().extra_repr()}"

    @eager
    def forward(self, emissions: Tensor, labels: Values, mask: Values | None = None) -> Tensor:
        """The slack of (batch, tokens, labels) scores.

        `labels` has a number for each token, or is booleans of the emissions' shape that mark each token's choice of
        labels. Where labels are not known, the truth is the best tagging that agrees with what is known.
        """
        shape = require_scores("emissions", emissions, "batch", "tokens", self.n_labels)
        given, counted = labels_of("labels", labels, shape), mask_of(mask, shape[:2])
        batch = _Batch(self, emissions, counted if given.dtype == bool else counted & (given != IGNORED))
        given, lattice, is_zero_one = chosen(given, batch.tokens), batch.lattice, self._loss_name == "zero_one"
        if is_complete := are_known(given, self.n_labels):
            truth = given.astype(np.int32)
            costs = Costs(self._costs, truth)
        else:
            seen = observed(given, self.n_labels, self.unknown_index, batch.blame)
            truth = batch.best(seen.barriers[seen.rows], "no legal tagging agrees with its labels").paths
            costs = Costs(seen.costs(self._costs), seen.rows)
        if self._has_barriers or not batch.is_ordinary:
            self._require_legal(batch, truth)
        if is_zero_one and not is_complete:
            found = most_violated_zero_one(lattice, truth, costs.matrix[costs.rows] > 0, self._objective)
        else:
            try:
                found = most_violated(lattice, truth, None if is_zero_one else costs, self._objective, self._exact)
            except FrontsTooLarge as error:
                limit = limits.SEARCH_BYTES
                raise LimitError(
                    f"sample {error.example}: the exact search needs more than {limit.value:,} bytes. "
                    f"Set {limit.variable} to raise the limit, or give exact=False"
                ) from None
        violated = found.violation > 0
        gain = gain_terms(lattice.starts, batch.tokens, truth, found.paths, violated, self.n_labels, batch.links_at)
        return self._violations(batch.scores, Terms(*gain), np.where(violated, found.loss, 0.0), len(truth))

    @eager
    def decode(self, emissions: Tensor, mask: Values | None = None, *, allowed: Values | None = None) -> Tensor:
        """The best taggings as (batch, tokens), with -100 where the mask is off.

        `allowed` pins labels: it has a number for each token, with -100 for a free one, or is booleans of the
        emissions' shape.
        """
        batch, sweep = self._decoded(emissions, mask, allowed)
        return batch.scores.integers(batch.padded(sweep.paths, IGNORED))

    @eager
    def decode_kbest(
        self, emissions: Tensor, k: int, mask: Values | None = None, *, allowed: Values | None = None
    ) -> tuple[Tensor, Tensor]:
        """The k best taggings as (batch, k, tokens), and their differentiable scores as (batch, k).

        Where a sequence has fewer, the rest are all -100 and score −inf.
        """
        require_whole("k", k)
        batch, sweep = self._decoded(emissions, mask, allowed)
        n, starts = len(batch.lattice), batch.lattice.starts
        paths, exists = np.zeros((k, len(batch.tokens)), np.int64), np.zeros((k, n), bool)
        for example in range(n):
            for rank, (path, _) in enumerate(k_best(sweep, example, int(k))):
                paths[rank, starts[example] : starts[example + 1]], exists[rank, example] = path, True
        owners = batch.part_owners()
        counted = exists[:, owners]
        places = np.stack([batch.parts(path) for path in paths])[counted]
        terms = Terms((owners * k + np.arange(k)[:, None])[counted], places, np.ones(len(places)))
        totals = batch.scores.total(terms, np.where(exists.T, 0.0, -np.inf).reshape(-1))
        labels = batch.padded(np.where(exists[:, batch.owners], paths, IGNORED).T, IGNORED)
        return batch.scores.integers(labels.transpose(0, 2, 1)), totals.reshape(n, k)

    @eager
    def max_marginals(self, emissions: Tensor, mask: Values | None = None, *, allowed: Values | None = None) -> Tensor:
        """The best score of a tagging that gives each token each label. It is 0 in a hole, and has no gradient."""
        batch, sweep = self._decoded(emissions, mask, allowed)
        return batch.scores.floats(batch.padded(max_marginals(sweep), 0.0))

    @eager
    def margins(self, emissions: Tensor, mask: Values | None = None, *, allowed: Values | None = None) -> Tensor:
        """How far the best score falls if a token must have another label. It is 0 in a hole, and has no gradient."""
        batch, sweep = self._decoded(emissions, mask, allowed)
        return batch.scores.floats(batch.padded(regrets(max_marginals(sweep), sweep.paths).min(axis=1), 0.0))

    def _decoded(self, emissions: Tensor, mask: Values | None, allowed: Values | None) -> tuple["_Batch", Sweep]:
        shape = require_scores("emissions", emissions, "batch", "tokens", self.n_labels)
        batch, barriers = _Batch(self, emissions, mask_of(mask, shape[:2])), None
        if allowed is not None:
            pins = chosen(labels_of("allowed", allowed, shape), batch.tokens)
            if pins.dtype != bool and self.unknown_index is not None:
                pins[pins == self.unknown_index] = IGNORED
            seen = observed(pins, self.n_labels, IGNORED, batch.blame)
            barriers = seen.barriers[seen.rows]
        return batch, batch.best(barriers, "the constraints allow no tagging")

    def _require_legal(self, batch: "_Batch", truth: np.ndarray) -> None:
        """Refuse a true tagging whose score is −inf."""
        everyone, n = np.arange(len(truth)), len(truth)
        for place in np.flatnonzero(np.isinf(batch.links[batch.link_numbers(truth)]))[:1].tolist():
            token = place if place < n else int(batch.lasts[place - n])
            before = None if place in batch.firsts else self.classes[truth[token - (place < n)]]
            after = self.classes[truth[token]] if place < n else None
            step = f"{'the start' if before is None else quoted(before)} followed by "
            step += "the end" if after is None else quoted(after)
            if is_legal(self.constraints, before, after):
                raise batch.blame(token, f"{step} is forbidden")
            raise batch.blame(token, f"{step} breaks the {self.constraints} scheme. Correct it, or set constraints")
        for token in np.flatnonzero(np.isinf(batch.lattice.unary[everyone, truth]))[:1].tolist():
            raise batch.blame(token, f"the true label {quoted(self.classes[truth[token]])} has a score of -inf")


class _Batch:
    """The tokens that count, laid end to end, and their scores."""

    def __init__(self, chain: Chain, emissions: Tensor, counted: np.ndarray) -> None:
        self.scores = Scores(
            emissions=emissions,
            transitions=chain.transitions,
            start_transitions=chain.start_transitions,
            end_transitions=chain.end_transitions,
        )
        self.shape, self.k = counted.shape, chain.n_labels
        self.tokens = counted.reshape(-1).nonzero()[0]  # their places in the padded batch
        starts = self.tokens.searchsorted(np.arange(len(counted) + 1) * counted.shape[1])
        if counted.shape[1] * self.k > _SMALL:
            check_lengths(starts, self.k, False)
        values, self.links_at = self.scores.values, self.scores.starts["transitions"]
        unary, links = values[: self.links_at].reshape(-1, self.k).take(self.tokens, axis=0), values[self.links_at :]
        self.is_ordinary = are_ordinary(unary) and are_ordinary(links)
        if not self.is_ordinary:
            unary, links = searchable(unary, self.blame), searchable(links, _blame_transitions)
        self.links = links + chain._rules.barriers
        self.lattice = Lattice.build(starts, unary.astype(np.float64, copy=False), self.links)

    @cached_property
    def owners(self) -> np.ndarray:
        """Each token's sequence."""
        return self.tokens // max(self.shape[1], 1)

    @cached_property
    def firsts(self) -> np.ndarray:
        """The first token of each sequence that has any."""
        return np.unique(self.lattice.starts)[:-1]

    @cached_property
    def lasts(self) -> np.ndarray:
        return np.unique(self.lattice.starts)[1:] - 1

    def blame(self, token: int, cause: str) -> ExampleError:
        example, position = divmod(int(self.tokens[token]), self.shape[1])
        return ExampleError(example, cause, position)

    def best(self, barriers: np.ndarray | None, cause: str) -> Sweep:
        """Decode with `barriers` added to the tokens' scores. A sequence left with no tagging is an error."""
        own = self.lattice
        sweep = Sweep(own if barriers is None else Lattice(own.starts, own.unary + barriers, own.pairs))
        for example in (sweep.decode() == -np.inf).nonzero()[0][:1]:
            raise ExampleError(example, cause)
        return sweep

    def link_numbers(self, path: np.ndarray) -> np.ndarray:
        """The transition into each token and then out of each sequence, in the layout of `split_links`."""
        k, n = self.k, len(path)
        numbers = np.empty(n + len(self.lasts), np.int64)
        numbers[1:n] = path[:-1] * k + path[1:]
        numbers[self.firsts] = k * k + path[self.firsts]
        numbers[n:] = k * k + k + path[self.lasts]
        return numbers

    def parts(self, path: np.ndarray) -> np.ndarray:
        """The places of the scores that the taggings add up."""
        return np.concatenate([self.tokens * self.k + path, self.links_at + self.link_numbers(path)])

    def part_owners(self) -> np.ndarray:
        return np.concatenate([self.owners, self.owners, self.owners[self.lasts]])

    def padded(self, values: np.ndarray, fill: float) -> np.ndarray:
        """Put each token's value or row of values back in its place in the batch."""
        whole = np.full((self.shape[0] * self.shape[1], *values.shape[1:]), fill)
        whole[self.tokens] = values
        return whole.reshape(*self.shape, *values.shape[1:])


def _blame_transitions(_: int, cause: str) -> InputError:
    return InputError(f"the chain's transitions: {cause}")


def _names(given: int | Sequence[Hashable] | Mapping[int, Hashable]) -> list[Hashable]:
    if isinstance(given, Mapping):
        if set(given) != set(range(len(given))):
            raise InputError("a mapping of labels must lead from the numbers 0, 1, 2... to their names")
        given = [given[number] for number in range(len(given))]
    if isinstance(given, str | Set) or not isinstance(given, Iterable):
        if not isinstance(given, Integral) or given < 1:
            raise InputError(f"n_labels must be a positive number or a list of names, not {given!r}")
        given = range(given)
    limits.WEIGHT_BYTES.check(32 * len(given) ** 2, f"the transitions between {len(given):,} labels")
    names = given.tolist() if isinstance(given, np.ndarray | Tensor) else list(given)
    if not names or len(set(names)) < len(names) or None in names:
        raise InputError("the labels' names must be distinct and not None, and there must be at least one")
    return names


def _scheme(constraints: str, names: list[Hashable]) -> str:
    """The estimator judges by the training labels. Here there are only the names."""
    require_choice("constraints", constraints, ("auto", *SCHEMES))
    if constraints != "auto":
        return choose_scheme(constraints, names, Counter())
    for name in stray_labels(names):
        raise InputError(f"most labels are chunk tags, but not {quoted(name)}. Correct it, or give constraints='none'")
    if not is_chunk_tagging(names):
        return "none"
    prefixes = {split_tag(name)[0] for name in names}
    return "none" if "B" not in prefixes else "bioes" if prefixes & {"E", "S"} else "bio"
