"""The sequence tagger: features, a first-order chain, and the rules that its taggings follow."""

import copy
import math
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence, Sized
from contextlib import contextmanager
from functools import cached_property, partial
from itertools import chain, pairwise
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from structmargin.base.calibration import Calibration
from structmargin.base.examples import weighted_examples
from structmargin.base.explanation import Explanation
from structmargin.base.labels import Labels
from structmargin.base.latent import LatentModel, LatentParameters
from structmargin.base.metrics import as_taggings, resolved_pairs, token_report
from structmargin.base.parameters import Params, RowParameters, parameters
from structmargin.base.partial_labels import (
    MASK,
    OUTSIDE,
    AnyBut,
    Observed,
    all_known,
    is_mask,
    normalised,
    survey_labels,
)
from structmargin.engine.objective import Objective
from structmargin.engine.scoring.scorers import Scorer, Weights
from structmargin.errors import ExampleError, InputError
from structmargin.io.output import listed, quoted
from structmargin.io.tokenizers import Tokenizer, choose_tokenizer
from structmargin.limits import WEIGHT_BYTES
from structmargin.native.threads import Threads
from structmargin.parameters import require_choice, require_whole
from structmargin.ragged import locate, offsets_of
from structmargin.storage.checks import integers, require
from structmargin.storage.migrations import State

from .chunks import chunks, is_chunk_tagging, stray_labels
from .confidence import Span, SpanMargins, Token, regrets
from .explain import contributions
from .features.sequences import EncodedSequences, SequenceEncoder
from .features.tokens import ColumnFeatures, Sequences
from .fields import are_fields, count_runs, run_margins, runs_of
from .formats.documents import Document
from .packing import packed
from .predictor import SequencePredictor
from .rules import SCHEMES, Rules, Transitions, choose_scheme, count_transitions, mended_labels, openers
from .search.chain import Costs, Lattice, Sweep, split_links
from .search.ranking import k_best, max_marginals
from .short_path import decode_one
from .weights import ChainWeights, check_lengths, has_kernel, token_rows

if TYPE_CHECKING:
    from .carrying import SequenceCarrier
    from .problem import SequenceProblem

R = TypeVar("R")


class _Survey(NamedTuple):
    labels: np.ndarray
    transitions: Transitions
    runs: Counter[str]
    n_open: int  # sequences with a label that is not known
    n_masked: int  # the others that have the label −100
    excluded: set[AnyBut]  # the labels of unmarked text
    features: Any
    words: Counter[str]


@parameters
class SequenceParameters(RowParameters, LatentParameters):
    """The defaults. `SequenceSVM` describes each parameter."""

    C: float = 0.1
    loss: object = "hamming"
    features: object = None
    window: int = 0
    min_count: int = 1
    n_hash: int | None = None
    constraints: str | None = "auto"
    forbidden: Sequence[tuple[object, object]] = ()
    tokenizer: str = "auto"
    spans: str = "auto"


class SequenceModel(LatentModel[_Survey]):
    """The methods that predict are described at `SequenceSVM`."""

    name = "sequence"
    parameter_class = SequenceParameters
    predictor_class = SequencePredictor
    warm_up_passes = 8

    labels: Labels
    rules: Rules
    weights: ChainWeights
    tokenizer = Tokenizer()  # for raw text
    has_fields = False  # whether a run of equal plain labels is one entity of a raw text
    support = np.zeros((0, 2), np.int64)  # with a kernel, the (sequence, token) of each support row

    def __init__(self, params: Params) -> None:
        super().__init__(params)
        if isinstance(self.params.get("features"), ColumnFeatures):  # a later `set_params` must not reach this model
            self.params["features"] = copy.copy(self.params["features"])
        self.encoder = SequenceEncoder(self.params)
        self._adopt_tokenizer(Counter())
        self.calibrations: dict[str, Calibration] = {}  # of "tokens" and "spans"
        require_choice("spans", self.params.get("spans", "auto"), ("auto", "runs", "tokens"))
        loss, kernel = self.params.get("loss", "hamming"), self.params.get("kernel")
        if loss is None or (isinstance(loss, str) and loss not in ("hamming", "zero_one")):
            raise InputError(f"loss must be 'hamming', 'zero_one', or costs as a mapping or matrix, not {loss!r}")
        if isinstance(kernel, str) and kernel == "precomputed":
            raise InputError("kernel='precomputed' is for classes; give a sequence's kernel as a callable")

    def survey(self, X: object, y: object) -> _Survey:
        features, sequences = self.encoder.survey(X), Sequences(X)
        return _survey(_taggings(y, sequences.starts), features, self.encoder.count_words(sequences))

    def adopt(self, surveys: list[_Survey]) -> None:
        self.encoder.adopt([survey.features for survey in surveys])
        self._adopt_labels(surveys)
        self._adopt_tokenizer(sum((survey.words for survey in surveys), Counter()))

    def problem(self, X: object, y: object) -> "SequenceProblem":
        encoded = self.encoder.encode(X)
        return self._problem(encoded, _taggings(y, encoded.starts))

    def prepare(self, X: object, y: object) -> "SequenceProblem":
        encoded = self.encoder.fit_encode(X)
        taggings = _taggings(y, encoded.starts)
        self._adopt_labels([_survey(taggings, None, Counter())])
        self._adopt_tokenizer(self.encoder.count_words(Sequences(X)))
        return self._problem(encoded, taggings)

    def _adopt_tokenizer(self, words: Counter[str]) -> None:
        self.tokenizer = choose_tokenizer(words, self.params.get("tokenizer", "auto"))

    def _adopt_labels(self, surveys: list[_Survey]) -> None:
        labels, seen = [survey.labels for survey in surveys], sum((s.transitions for s in surveys), Transitions())
        self.n_latent = sum(survey.n_open for survey in surveys)
        if is_mask(Labels.merge(labels).classes.tolist()):
            labels = [some[some != MASK] for some in labels]
            self.n_latent += sum(survey.n_masked for survey in surveys)
        if excluded := {tag for survey in surveys for label in survey.excluded for tag in label.labels}:
            if not any(OUTSIDE in some.tolist() for some in labels) and not any(str(tag)[0] == "B" for tag in excluded):
                raise InputError(
                    "nothing is known not to be an entity, so the model would mark everything. Add rejected spans, or "
                    "if each file marks all entities of its own types, give --unmarked other-types"
                )
            labels.append(Labels.survey([OUTSIDE]))
        self.labels = Labels.merge(labels)
        self.labels.require_two()
        scheme = choose_scheme(self.params.get("constraints", "auto"), self.labels.classes.tolist(), seen)
        if more := mended_labels(scheme, seen) + openers(scheme, self.labels.classes.tolist() if self.n_latent else []):
            self.labels = Labels.merge([*labels, Labels.survey(more)])
        self._set_rules(scheme)
        spans, runs = self.params.get("spans", "auto"), sum((survey.runs for survey in surveys), Counter[str]())
        if not is_chunk_tagging(self.classes):
            self.has_fields = are_fields(self.classes, runs) if spans == "auto" else spans == "runs"
        elif spans != "auto":
            raise InputError(f"spans={spans!r} is for plain labels, and chunk tags mark their spans themselves")

    def _set_rules(self, scheme: str) -> None:
        classes = self.labels.classes.tolist()
        WEIGHT_BYTES.check(32 * len(classes) ** 2, f"the transitions between {len(classes):,} labels")
        self.rules = Rules(classes, scheme, self.params.get("forbidden"))

    def _problem(self, encoded: EncodedSequences, taggings: list[list[Hashable]]) -> "SequenceProblem":
        from structmargin.engine.scoring.space import Block, Space, input_block  # prediction needs no problem

        from .latent_problem import LatentSequenceProblem
        from .problem import SequenceProblem

        self._check_classes(taggings)
        k, has_edges = len(self.classes), encoded.edges is not None
        check_lengths(encoded.starts, k, has_edges)
        self._starts = encoded.starts
        observed = self._observed(encoded.starts, taggings)
        first, *others = token_rows(encoded, has_kernel(self.params))
        blocks = [input_block(first, k, self.params), *(Block(rows, k) for rows in others)]
        if encoded.edges is not None:
            blocks.append(Block(encoded.edges, k * k))
        space = Space(blocks, len(self.rules.barriers))
        if self.n_latent:
            rest = self.costs, self.rules.barriers, self.labels.numbers.get(OUTSIDE)
            return LatentSequenceProblem(space, has_edges, encoded.starts, observed, *rest)
        return SequenceProblem(space, has_edges, encoded.starts, observed.rows, k, self.costs, self.rules.barriers)

    def _check_classes(self, taggings: list[list[Hashable]]) -> None:
        """Refuse, at its first token, a label that is most likely not meant as a class."""
        causes: dict[object, str] = {}
        if self.params.get("constraints", "auto") == "auto":
            advice = "Correct it, or give --constraints none (constraints='none' in Python) to train without chunks"
            advice += ". If it marks an unknown label, give it to --unknown (None in Python)"
            for label in stray_labels(self.classes):
                causes[label] = f"most labels are chunk tags, but not {quoted(label)}. {advice}"
        for example, tags in enumerate(taggings if causes else ()):
            for token, tag in enumerate(tags):
                for label in causes.keys() & (tag if isinstance(tag, frozenset) else {tag}):
                    raise ExampleError(example, causes[label], token)

    def _observed(self, starts: np.ndarray, taggings: list[list[Hashable]], warn: bool = True) -> Observed:
        """The labels' codes, with the slips in chunk tags repaired."""
        with _locating(taggings):
            observed = Observed.of(self.labels, normalised(list(chain.from_iterable(taggings)), self.is_masked))
        repaired = self.rules.repair(starts, observed.known, warn)
        return observed._replace(rows=np.where(repaired < 0, observed.rows, repaired))

    @property
    def is_masked(self) -> bool:
        """Whether the label −100 is an unknown one, and not one of the model's classes."""
        return MASK not in self.labels.numbers

    def finish(self, weights: Weights) -> None:
        edges = weights.blocks[-1] if self.encoder.n_edge else None
        self.weights = ChainWeights(weights.blocks[: -1 if edges else None], edges, weights.plain)
        if has_kernel(self.params):
            self.support = np.column_stack(locate(self._starts, weights.blocks[0].support))

    def carrier(self, old: "SequenceModel") -> "SequenceCarrier":
        from .carrying import SequenceCarrier  # prediction needs no solver

        return SequenceCarrier(old, self)

    def to_state(self) -> State:
        return {
            "labels": self.labels.to_state(),
            "scheme": self.scheme,
            "tokenizer": self.tokenizer.to_state(),
            "has_fields": self.has_fields,
            "features": self.encoder.to_state(),
            "weights": self.weights.to_state(),
            "support": self.support,
            **self.rounds_to_state(),
            "calibrations": {name: calibration.to_state() for name, calibration in self.calibrations.items()},
        }

    def restore_for_prediction(self, state: State) -> None:
        self.restore(state, packed(state["features"], state["weights"], len(state["labels"])))

    def restore(self, state: State, first: Scorer | None = None) -> None:
        self.labels = Labels.from_state(state["labels"])
        require(state["scheme"] in SCHEMES, "the chunk scheme is unknown")
        self.encoder.restore(state["features"])
        self.weights = ChainWeights.from_state(state["weights"], self.encoder, len(self.labels), self.params, first)
        self._set_rules(state["scheme"])
        self.tokenizer = Tokenizer.from_state(state["tokenizer"]) if "tokenizer" in state else Tokenizer()
        self.has_fields = state.get("has_fields", False)
        require(type(self.has_fields) is bool, "it does not say what its spans are")
        self.restore_rounds(state)
        self.support = integers(state["support"], (None, 2), "the support", 2**62, dtype=np.int64)
        self.calibrations = {name: Calibration.from_state(each) for name, each in state["calibrations"].items()}

    @property
    def n_features(self) -> int:
        return self.encoder.n_sparse + self.encoder.n_dense

    @property
    def classes(self) -> list[Any]:
        return self.rules.classes

    @property
    def label_names(self) -> list[object]:
        return list(self.labels.numbers)

    @property
    def is_calibrated(self) -> bool:
        return bool(self.calibrations)

    @property
    def scheme(self) -> str:
        return self.rules.scheme

    @property
    def costs(self) -> np.ndarray | None:
        """Each token's loss by [true, predicted] label, or None for the 0/1 loss of whole taggings."""
        loss = self.params.get("loss", "hamming")
        if isinstance(loss, str):
            return 1 - np.eye(len(self.classes)) if loss == "hamming" else None
        return self.labels.cost_matrix(loss)

    @property
    def transitions(self) -> np.ndarray:
        return split_links(self.weights.links, len(self.classes))[0]

    @property
    def first(self) -> np.ndarray:
        return split_links(self.weights.links, len(self.classes))[1]

    @property
    def last(self) -> np.ndarray:
        return split_links(self.weights.links, len(self.classes))[2]

    def strongest(self, top: int) -> dict[Hashable, list[tuple[str, float]]]:
        """Each label's features with the highest positive weights. A kernel model has none."""
        if has_kernel(self.params):
            return {}
        scorers, strongest = self.weights.linear("listing weights"), {}
        for code, label in enumerate(self.classes):
            column = np.concatenate([scorer.matrix[:, code] for scorer in scorers])
            positive = np.flatnonzero(column > 0)
            best = positive[np.argsort(-column[positive], kind="stable")[:top]]
            strongest[label] = list(zip(self.encoder.feature_names(best), column[best].tolist(), strict=True))
        return strongest

    def _predict(self, X: object, allowed: object, read: Callable[[Sweep], list[R]]) -> list[R]:
        if allowed is None and (sweep := decode_one(X, self.encoder, self.weights, self.rules.barriers)):
            return read(sweep)
        return self._decode(self.encoder.encode(X), allowed, read)

    def _decode(self, encoded: EncodedSequences, allowed: Any, read: Callable[[Sweep], list[R]]) -> list[R]:
        """Decode in batches, and join what `read` makes of each: an item for each sequence."""
        n, rows = len(encoded.starts) - 1, token_rows(encoded, has_kernel(self.params))
        if allowed is not None:
            if isinstance(allowed, str | Mapping) or not isinstance(allowed, Sized) or len(allowed) != n:
                raise InputError(f"allowed must be a list with an entry for each of the {n:,} sequence(s)")
            allowed = list(allowed)  # type: ignore[call-overload]

        def work(batch: tuple[int, int]) -> list[R]:
            lattice = self.weights.lattice(rows, encoded, *batch, self.rules.barriers)
            if allowed is not None:
                for number, tokens in enumerate(_slices(lattice), batch[0]):
                    self.rules.pin(lattice.unary[tokens], allowed[number], number)
            sweep = Sweep(lattice)
            scores = sweep.decode()
            if scores.item(worst := int(scores.argmin())) == -math.inf:
                raise ExampleError(batch[0] + worst, "the constraints allow no tagging")
            return read(sweep)

        batches = self.weights.batches(encoded.starts)
        if len(batches) == 1:
            return work(batches[0])
        with Threads(self.params.get("n_jobs")) as threads:
            return list(chain.from_iterable(threads.map(work, batches)))

    def _named(self, codes: np.ndarray) -> list[Any]:
        return self.rules.objects.take(codes).tolist()

    def predict(self, X: object, allowed: object = None) -> list[list[Any]]:
        return self._predict(X, allowed, lambda sweep: _split(sweep, self._named(sweep.paths)))

    def tokenize(self, text: str) -> Document:
        return Document(text, tokenizer=self.tokenizer, runs=self.has_fields)

    def predict_kbest(self, X: object, k: int, allowed: object = None) -> list[list[tuple[list[Any], float]]]:
        require_whole("k", k)

        def read(sweep: Sweep) -> list[list[tuple[list[Any], float]]]:
            ranked = (k_best(sweep, sequence, int(k)) for sequence in range(len(sweep.lattice)))
            return [[(self._named(path), score) for path, score in found] for found in ranked]

        return self._predict(X, allowed, read)

    def max_marginals(self, X: object, allowed: object = None) -> list[np.ndarray]:
        return self._predict(X, allowed, lambda sweep: _split(sweep, max_marginals(sweep)))

    def predict_tokens(self, X: object, allowed: object = None) -> list[list[Token]]:
        def read(sweep: Sweep) -> list[list[Token]]:
            margins = regrets(max_marginals(sweep), sweep.paths).min(axis=1).tolist()
            return _split(sweep, list(map(Token, self._named(sweep.paths), margins, self._chances("tokens", margins))))

        return self._predict(X, allowed, read)

    def predict_spans(self, X: object, allowed: object = None) -> list[list[Span]]:
        find = self._span_margins

        def read(sweep: Sweep) -> list[list[Span]]:
            lost = regrets(max_marginals(sweep), sweep.paths)
            found = [find(sweep.paths[tokens], lost[tokens]) for tokens in _slices(sweep.lattice)]
            chances = iter(self._chances("spans", [span[3] for spans in found for span in spans]))
            return [[Span(*span, next(chances)) for span in spans] for spans in found]

        return self._predict(X, allowed, read)

    @cached_property
    def _span_margins(self) -> Callable[[np.ndarray, np.ndarray], list[tuple[Any, int, int, float]]]:
        return SpanMargins(self.classes) if is_chunk_tagging(self.classes) else partial(run_margins, self.classes)

    def score(self, X: object, y: Iterable[Sequence[Hashable]], sample_weight: ArrayLike | None = None) -> float:
        if sample_weight is None:
            return token_report(y, self.predict(X)).recall
        X, y, weights, _ = weighted_examples(X, y, sample_weight)
        reports = [token_report([truth], [guess]) for truth, guess in zip(y, self.predict(X), strict=True)]
        right, total = weights @ np.array([(report.n_correct, report.n_true) for report in reports])
        return float(right / total) if total else 0.0

    def _chances(self, kind: str, margins: list[float]) -> Sequence[float | None]:
        return self.calibrations[kind](margins) if kind in self.calibrations else [None] * len(margins)

    def calibrate(self, X: object, y: Iterable[Sequence[Hashable]]) -> None:
        tokens = self.predict_tokens(X)
        pairs = resolved_pairs(y, [[token.label for token in each] for each in tokens])
        found = zip(chain.from_iterable(truth for truth, _ in pairs), chain.from_iterable(tokens), strict=True)
        outcomes = {"tokens": [(token.margin, token.label == label) for label, token in found if label is not None]}
        if not any(right for _, right in outcomes["tokens"]):
            raise InputError(f"calibration needs tokens labelled as the model's are: {listed(self.classes)}")
        outcomes["spans"], spans_of = [], chunks if is_chunk_tagging(self.classes) else runs_of
        for (truth, guess), spans in zip(pairs, self.predict_spans(X), strict=True):
            true_spans = set(
                spans_of([own if own is not None else other for own, other in zip(truth, guess, strict=True)])
            )
            # Whether a span is right shows only if its tokens and both its neighbours have labels.
            judged = (span for span in spans if None not in truth[max(span.start - 1, 0) : span.end + 1])
            outcomes["spans"] += [(span.margin, span[:3] in true_spans) for span in judged]
        self.calibrations = {
            kind: Calibration.fit(*map(np.array, zip(*seen, strict=True))) for kind, seen in outcomes.items() if seen
        }

    def explain(self, x: object, position: int, top: int | None = 10) -> Explanation:
        self.weights.linear("explain")
        encoded = self.encoder.encode([x])
        length = int(encoded.starts[-1])
        if not isinstance(position, Integral) or not -length <= position < length:
            raise InputError(f"position {position!r} is not among the sequence's {length} token(s)")
        require_whole("top", top, 0, or_none=True)
        token = int(position) % length
        (sweep,) = self._decode(encoded, None, lambda sweep: [sweep])
        lost, label = regrets(max_marginals(sweep), sweep.paths)[token], self.classes[sweep.paths[token]]
        rival, margin = self.classes[lost.argmin()], float(lost.min())
        if margin == np.inf:
            return Explanation(label, None, margin, [])
        (other,) = self._decode(encoded, [{token: rival}], lambda sweep: [sweep.paths])
        terms = contributions(self.weights, self.encoder, encoded, token, (sweep.paths, other), margin, top)
        return Explanation(label, rival, margin, terms)

    def prune(
        self,
        max_weights: int | None,
        threshold: float = 0.0,
        X: object = None,
        y: object = None,
        sample_weight: ArrayLike | None = None,
    ) -> None:
        """Drop weak weights. The certificate is recomputed if the training data is given, and otherwise cleared."""
        from structmargin.engine.solvers.certificate import relative_gap  # prediction needs no solver

        require_whole("max_weights", max_weights, or_none=True)
        if not isinstance(threshold, Real) or not threshold >= 0:
            raise InputError(f"threshold must be a number of at least 0, not {threshold!r}")
        results, before = self.results, self.weights.count()
        recompute = (X is not None or y is not None) and not math.isnan(results["primal"]) and not self.n_latent
        recompute &= "n_updates" not in results
        if recompute and not math.isclose(self._certify(X, y, sample_weight)[0], results["primal"], rel_tol=1e-6):
            raise InputError("X, y and sample_weight must be those of training: they give another primal value")
        encoder, whole = copy.copy(self.encoder), copy.copy(self)
        self.weights, self.encoder = self.weights.pruned(encoder, max_weights, threshold), encoder
        self.carrier(whole).keep_curvatures()
        if self.weights.count() < before:
            cleared = math.nan, np.full(len(results["slacks"]), np.nan)
            primal, slacks = self._certify(X, y, sample_weight) if recompute else cleared
            gap = relative_gap(primal, results["dual"]) if recompute else math.nan
            converged = bool(gap <= self.params["tol"])
            self.results = self.results | {"primal": primal, "gap": gap, "slacks": slacks, "converged": converged}

    def _certify(self, X: object, y: object, sample_weight: ArrayLike | None) -> tuple[float, np.ndarray]:
        """The primal value of the weights held, and the slacks."""
        objective = Objective(*(self.params[name] for name in ("C", "rescaling", "penalty")))
        X, y, weights, kept = weighted_examples(X, y, sample_weight)
        slacks = np.zeros(len(kept))
        slacks[kept] = self.slacks(X, y, objective)
        return self.weights.squared_norm() / 2 + objective.primal_penalty(slacks[kept], weights), slacks

    def slacks(self, X: object, y: object, objective: Objective) -> np.ndarray:
        """Each example's slack under the weights held, by an exact search."""
        from .search.most_violated import most_violated

        encoded, costs = self.encoder.encode(X), self.costs
        truth = self._observed(encoded.starts, _taggings(y, encoded.starts), warn=False).known
        if (truth < 0).any():
            raise InputError("X and y must be those of training, in which every label was known")
        rows, slacks = token_rows(encoded, has_kernel(self.params)), np.zeros(len(encoded.starts) - 1)
        for first, last in self.weights.batches(encoded.starts):
            lattice = self.weights.lattice(rows, encoded, first, last, self.rules.barriers)
            own = truth[encoded.starts[first] : encoded.starts[last]]
            found = most_violated(lattice, own, None if costs is None else Costs(costs, own), objective)
            slacks[first:last] = np.maximum(found.violation, 0.0)
        return slacks


def _slices(lattice: Lattice) -> list[slice]:
    return [slice(lo, hi) for lo, hi in pairwise(lattice.starts.tolist())]


def _split(sweep: Sweep, per_token: Any) -> list[Any]:
    return [per_token[lo:hi] for lo, hi in pairwise(sweep.lattice.starts.tolist())]


def _taggings(y: Any, starts: np.ndarray) -> list[list[Hashable]]:
    """Each sequence's labels as a list, normalised, and checked to be as long as the sequence."""
    taggings, lengths = as_taggings(y), np.diff(starts).tolist()
    if len(taggings) != len(lengths):
        raise InputError(f"X has {len(lengths):,} sequence(s) but y has {len(taggings):,}")
    for number, (tags, length) in enumerate(zip(taggings, lengths, strict=True)):
        if len(tags) != length:
            raise ExampleError(number, f"has {length:,} token(s) but {len(tags):,} label(s)")
    if all_known(chain.from_iterable(taggings), masked=True):
        return taggings
    masked = any(
        isinstance(label, str) for label in chain.from_iterable(taggings)
    )  # among numbers, −100 may be a class
    return [normalised(tags, masked) for tags in taggings]


def _survey(taggings: list[list[Hashable]], features: Any, words: Counter[str]) -> _Survey:
    with _locating(taggings):
        labels = survey_labels(flat := list(chain.from_iterable(taggings)))
    is_whole = all_known(flat)
    whole = taggings if is_whole else list(filter(all_known, taggings))
    n_masked = sum(MASK in tags for tags in whole) if MASK in labels.tolist() else 0
    excluded = set() if is_whole else {label for label in flat if isinstance(label, AnyBut)}
    counts = count_transitions(taggings), count_runs(taggings), len(taggings) - len(whole), n_masked
    return _Survey(labels, *counts, excluded, features, words)


@contextmanager
def _locating(taggings: list[list[Hashable]]) -> Iterator[None]:
    """Name the sample and token of a fault in the taggings laid end to end."""
    try:
        yield
    except ExampleError as error:
        example, token = locate(offsets_of(taggings), error.example)
        raise ExampleError(example, error.cause, int(token)) from None
