"""What the alignment and homology tasks share: an alphabet, and weights that are alignment scores."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from importlib import import_module
from typing import ClassVar, NamedTuple

import numpy as np

from structmargin import limits
from structmargin.base.model import Model
from structmargin.base.parameters import Parameters, Params, parameters
from structmargin.engine.problem import PLAIN, Candidates, Problem, fingerprint
from structmargin.engine.scoring.scorers import Weights
from structmargin.engine.scoring.space import Space
from structmargin.errors import InputError
from structmargin.parameters import require_choice
from structmargin.storage import checks
from structmargin.storage.migrations import State

from .aligner import Aligner, aligner_of
from .alignment import Alignment
from .alphabet import Alphabet, Symbol, upper
from .batch import Batch
from .counts import Layout, differences
from .features import Context, is_protein
from .matrix import LARGEST_SCORE, SubstitutionMatrix
from .references import paths_of
from .search.arrays import END, EXTEND, INNER, OPEN, Paths, Scores, Sequences

_FOR_PROTEINS = Aligner("BLOSUM62", gap_open=-11, gap_extend=-1, end_gap_open=-5.5, end_gap_extend=-0.5)
_LONGEST_PRIOR = 2e5  # the objective has a rounding error of about 1e-16 times the square of this
_PAIRS_AT_ONCE = 1024  # in prediction with context, which keeps rows for them all


class Survey(NamedTuple):
    counts: Counter[Symbol]
    width: int  # of the rows that the user supplies
    n_latent: int = 0  # homologues without an alignment
    n_decoys: int = 0


def survey_of(batch: Batch) -> Survey:
    alphabet = Alphabet.sorted(batch.symbols())
    times = np.repeat(np.bincount(batch.pairs.ravel()), np.diff(batch.starts))
    counts = np.bincount(alphabet.encode(batch.residues), times, len(alphabet)).astype(int).tolist()
    width = next((rows.shape[1] for rows in batch.rows.values()), 0)
    return Survey(Counter(dict(zip(alphabet.symbols, counts, strict=True))), width)


@parameters
class AligningParameters(Parameters):
    """The further parameters of estimators that learn alignment scores.

    Parameters
    ----------
    symmetric : bool, default False
        Give x against y and y against x one weight.
    start : Aligner, matrix, "BLOSUM62" or None, default None
        The scores that complete partly trusted references and make the first search. A matrix alone gets a gap that
        opens for minus its highest score and extends for an eleventh of that. Default: `prior`; else BLOSUM62 for
        proteins; else 1 for a match and −1 for anything else.
    prior : Aligner, matrix, "BLOSUM62" or None, default None
        Regularise towards these scores instead of towards 0.
    ignore_case : bool, default True
        Whether a letter is the same symbol in either case. Tokens of several characters are never folded.
    unknown : "warn", "ignore" or "error", default "warn"
        A symbol that training did not see scores 0 against any residue, with or without a warning, or is an error.
    """

    symmetric: bool = False
    start: object = None
    prior: object = None
    ignore_case: bool = True
    unknown: str = "warn"


class AligningModel(Model[Survey]):
    """Learned scores for aligning two sequences."""

    alphabet: Alphabet
    context: Context
    protein: bool
    weights: np.ndarray
    choices: ClassVar[dict[str, tuple[str | bool, ...]]] = {
        "gaps": ("affine", "linear"),
        "symmetric": (False, True),
        "ignore_case": (False, True),
        "unknown": ("warn", "ignore", "error"),
    }

    def __init__(self, params: Params) -> None:
        super().__init__(params)
        for name, allowed in self.choices.items():
            require_choice(name, params[name], allowed)
        self.mode = self.params.get("mode", "local")
        self.local = self.mode == "local"
        for name in ("start", "prior"):
            if self.params[name] is not None and not isinstance(self.params[name], str):
                self.params[name] = aligner_of(self.params[name])  # which a model file can hold

    @abstractmethod
    def batch(self, X: object) -> Batch:
        """All the pairs of sequences in some inputs."""

    def survey(self, X: object, y: object) -> Survey:
        return survey_of(self.batch(X))

    def adopt(self, surveys: list[Survey]) -> None:
        counts: Counter[Symbol] = Counter()
        for survey in surveys:
            for symbol, n in survey.counts.items():
                counts[upper(symbol) if self.params["ignore_case"] else symbol] += n
        if not counts:
            raise InputError("all the training sequences are empty")
        self.protein = is_protein(counts)
        prior = self._given("prior")
        symbols = [*counts, *(prior.matrix.symbols if prior and prior.matrix else ())]
        self.alphabet = Alphabet.sorted(map(upper, symbols) if self.params["ignore_case"] else symbols)
        width = max(survey.width for survey in surveys)
        self.context = Context.choose(counts, self.protein, self.params.get("context", False), width)

    @cached_property
    def layout(self) -> Layout:
        size = len(self.alphabet)
        limits.WEIGHT_BYTES.check(48 * size**2, f"scoring each pair of {size:,} symbols")
        ends = "none" if self.mode == "semiglobal" else "own" if self.params.get("end_gaps") else "same"
        return Layout.build(size, self.context.terms, self.params["symmetric"], self.params["gaps"] == "affine", ends)

    def encode(self, batch: Batch) -> Sequences:
        batch.check_size(len(self.alphabet) + 1, self.context.size > 0)
        sequences = batch.encode(self.alphabet, self.params["unknown"])
        return self.context.describe(batch, sequences, self.alphabet, self.params["n_jobs"])

    def starting_scores(self) -> Scores:
        """What completes references, and gives latent alignments their first form."""
        aligner = self._given("start") or self._given("prior") or (_FOR_PROTEINS if self.protein else Aligner())
        scores = aligner._scores(self.alphabet)._replace(local=self.local)
        if self.mode == "semiglobal":
            scores.gaps[END] = 0.0
        return scores

    def start_weights(self, n_columns: int) -> np.ndarray | None:
        """The parameter `start` as weights for the first search, of alignments with up to so many columns."""
        aligner = self._given("start")
        return None if aligner is None else self.layout.nearest(aligner._scores(self.alphabet).capped(n_columns))

    def prior_weights(self) -> np.ndarray | None:
        if (aligner := self._given("prior")) is None:
            return None
        scores = aligner._scores(self.alphabet)
        weights = self.layout.nearest(scores)
        if np.linalg.norm(weights) > _LONGEST_PRIOR:
            largest = max(np.append(scores.table, scores.gaps), key=abs)
            raise InputError(
                f"the prior has a score of {largest:g}, which is too large to regularise towards: rounding would "
                "swamp the objective. Keep the prior's scores within ±1000, or give these as start (--start) instead"
            )
        return weights

    def _given(self, name: str) -> Aligner | None:
        return None if self.params[name] is None else aligner_of(self.params[name])

    def finish(self, weights: Weights) -> None:
        self.weights = weights.plain
        vars(self).pop("scores", None)  # of an earlier round

    @cached_property
    def scores(self) -> Scores:
        return self.layout.scores(self.weights, self.local)

    def align_batch(self, batch: Batch) -> list[Alignment]:
        """The best alignment of each pair."""
        scores, n_jobs = self.scores, self.params["n_jobs"]
        return [found for part in self._parts(batch) for found in part.align(scores, self.encode(part), n_jobs)]

    def _parts(self, batch: Batch) -> Iterator[Batch]:
        if self.context.size == 0 or len(batch) <= _PAIRS_AT_ONCE:
            yield batch
            return
        batch.check_size(len(self.alphabet) + 1, True)
        for start in range(0, len(batch), _PAIRS_AT_ONCE):
            yield batch.part(slice(start, start + _PAIRS_AT_ONCE))

    @property
    def substitution(self) -> SubstitutionMatrix:
        return SubstitutionMatrix(self.alphabet.symbols, self.scores.table[:-1, :-1])

    @property
    def trained_pairs(self) -> np.ndarray:
        """For each pair of symbols, whether training changed its score. An unseen pair keeps the prior's, or 0."""
        prior, indices = self.prior_weights(), self.layout.table[:-1, :-1]
        changes = np.abs(self.weights if prior is None else self.weights - prior)
        return changes[indices] > 1e-12 * np.abs(self.weights).max()

    @property
    def gap_scores(self) -> dict[str, float]:
        gaps = self.scores.gaps.tolist()
        inner = {"gap_open": gaps[INNER][OPEN], "gap_extend": gaps[INNER][EXTEND]}
        ends = {"end_gap_open": gaps[END][OPEN], "end_gap_extend": gaps[END][EXTEND]}
        return inner | ends if self.params.get("end_gaps") else inner

    @property
    def aligner(self) -> Aligner:
        if self.context.size:
            raise InputError("this model's scores depend on context, which a matrix cannot hold; train a plain one")
        return Aligner(self.substitution, mode=self.mode, **self.gap_scores)

    @property
    def context_weights(self) -> dict[str, float]:
        """The weights beyond the matrix and the gaps, by name."""
        names, layout = self.context.names, self.layout
        named = {layout.bilinear[i, j]: f"{names[i]} × {names[j]}" for i, j in np.argwhere(layout.bilinear >= 0)}
        for kind, side, column in np.argwhere(layout.gap_rows[::-1] >= 0):
            words = f"gap {('extension', 'opening')[kind]} {('after', 'before')[side]} {names[column]}"
            named[layout.gap_rows[::-1][kind, side, column]] = words
        return {name: float(self.weights[index]) for index, name in named.items()}

    def to_state(self) -> State:
        symbols, context = list(self.alphabet.symbols), self.context.to_state()
        return {"symbols": symbols, "protein": self.protein, "context": context, "weights": self.weights}

    def restore(self, state: State) -> None:
        self.alphabet, self.protein = Alphabet.from_state(state["symbols"]), bool(state["protein"])
        self.context, weights = (
            Context.from_state(state["context"]),
            checks.floats(state["weights"], (None,), "weights"),
        )
        checks.require(len(self.alphabet) ** 2 // 2 + self.context.size <= len(weights), "it has too few weights")
        self.weights = checks.floats(weights, (self.layout.size,), "weights")
        checks.require((np.abs(self.weights) < LARGEST_SCORE).all(), "a weight is too large")

    @property
    def n_features(self) -> int:
        return self.layout.size


class AligningProblem(Problem):
    """Examples that each have one true alignment. `true_pairs` names its two sequences."""

    def __init__(
        self, model: AligningModel, batch: Batch, sequences: Sequences, true_pairs: np.ndarray, truths: list[Alignment]
    ) -> None:
        self.batch, self.sequences, self.true_pairs, self.truths = batch, sequences, true_pairs, paths_of(truths)
        self.layout, self.local, self.n_examples = model.layout, model.local, len(truths)
        self.space = Space([], model.layout.size, model.prior_weights())
        if model.context.size:  # the search would load SciPy's BLAS only after training has limited the threads
            import_module("scipy.linalg.cython_blas")
        self._start = model.start_weights(max(1, int(batch.lengths.sum(axis=1).max(initial=0))))
        self._settings = (
            model.alphabet.symbols,
            model.context,
            model.mode,
            model.params.get("loss"),
            model.layout.size,
        )
        cells = float(batch.lengths.prod(axis=1).sum()) / max(self.n_examples, 1)
        self._cost = 3_000 + cells * (1 + model.context.size / 12) + model.layout.size / 16
        # Pieces of a millisecond or more keep the interpreter's share small.
        self.grain = next((grain for grain in (4, 8, 16, 32) if grain * self._cost >= 1e6), 64)

    def starting_weights(self) -> np.ndarray | None:
        return self._start

    def candidates(self, examples: np.ndarray, pairs: np.ndarray, outputs: Paths, losses: np.ndarray) -> Candidates:
        bounds, indices, values = self.differences(examples, pairs, outputs)
        cells = np.zeros((len(indices), 3), np.int32)
        cells[:, 0], cells[:, 2] = PLAIN, indices
        return Candidates(examples, losses, bounds, cells, values)

    def differences(
        self, examples: np.ndarray, pairs: np.ndarray, outputs: Paths
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        truths = self.truths.take(examples)
        return differences(self.layout, self.sequences, self.true_pairs[examples], truths, pairs, outputs)

    @abstractmethod
    def identity(self, example: int) -> tuple[np.ndarray, np.ndarray]:
        """The numbers of an example's sequences, and whatever else its constraints depend on."""

    def fingerprints(self) -> np.ndarray:
        codes, starts, _ = self.sequences
        settings = fingerprint(*self._settings, self.layout.gaps)
        of_sequences = [
            fingerprint(codes[starts[k] : starts[k + 1]], self.batch.rows.get(k)) for k in range(len(starts) - 1)
        ]
        prints = []
        for example in range(self.n_examples):
            numbers, more = self.identity(example)
            prints.append(fingerprint(settings, [of_sequences[k] for k in numbers], more, *self.truths.at(example)))
        return np.array(prints, np.uint64)
