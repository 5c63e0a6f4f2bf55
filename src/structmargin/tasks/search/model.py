"""Learning local alignment scores under which a query's family ranks above all other sequences."""

import math
from collections import Counter
from functools import cached_property
from numbers import Real
from typing import TYPE_CHECKING, cast

import numpy as np
from numpy.typing import ArrayLike

from structmargin.base.examples import checked_weights, paired
from structmargin.base.labels import Labels
from structmargin.base.latent import LatentModel, LatentParameters
from structmargin.base.parameters import Params, parameters
from structmargin.engine.scoring.scorers import Weights
from structmargin.errors import InputError
from structmargin.native.threads import Threads
from structmargin.storage import checks
from structmargin.storage.migrations import State
from structmargin.tasks.alignment.aligner import Aligner
from structmargin.tasks.alignment.alphabet import Residues, Symbol, residues_of
from structmargin.tasks.alignment.batch import Batch, in_example, items_of
from structmargin.tasks.alignment.scoring import AligningModel, AligningParameters, Survey
from structmargin.tasks.alignment.search.arrays import Sequences
from structmargin.tasks.homology.database import LengthTerm, Ranker, codes_of, laid_out, search
from structmargin.tasks.homology.hits import Hit
from structmargin.tasks.homology.records import Record

from .metrics import mean_quality, ranking_quality
from .predictor import SearchPredictor
from .problem import LENGTH_SCALE, SearchProblem, Shortlist, shortlists_of, with_flanks

if TYPE_CHECKING:
    from .carrying import SearchCarrier

# Priors in half bits. The second is near the log-odds of DNA with 62% identity.
_FOR_PROTEINS = Aligner("BLOSUM62", gap_open=-10, gap_extend=-0.75)
_FOR_OTHERS = Aligner(match=2.6, mismatch=-2, gap_open=-8, gap_extend=-2)
_LENGTH_PRIOR = -0.25  # the weight of the logarithm of a subject's length, in margins


@parameters
class SearchParameters(AligningParameters, LatentParameters):
    """The defaults. `SearchSVM` describes each parameter."""

    C: float = 4.0
    symmetric: bool = True
    gaps: str = "affine"
    margin: float = 60.0
    flanks: float = 0.2
    max_rounds: int = 3


def sequences_of(X: object) -> list[Residues]:
    sequences = []
    for example, item in enumerate(items_of(X, "a list of sequences")):
        with in_example(example):
            is_row = isinstance(item, np.ndarray) and item.shape == (1,) and isinstance(item[0], str)
            sequences.append(residues_of(item[0] if is_row else item))  # a row of a data frame with one column
    return sequences


class SearchModel(AligningModel, LatentModel[Survey]):
    """It keeps the training sequences, which `predict` searches."""

    name = "search"
    parameter_class = SearchParameters
    predictor_class = SearchPredictor

    labels: Labels
    known: Sequences
    families: np.ndarray  # of the known sequences
    length_weight: float
    _shortlists: dict[int, Shortlist]

    def __init__(self, params: Params) -> None:
        super().__init__(params)
        if not isinstance(params["margin"], Real) or not 0 < float(params["margin"]) < math.inf:
            raise InputError(f"margin must be a positive number, not {params['margin']!r}")
        if not isinstance(params["flanks"], Real) or not 0 <= float(params["flanks"]) <= 1:
            raise InputError(f"flanks must be a share from 0 to 1, not {params['flanks']!r}")

    def check_cluster(self) -> None:
        raise InputError("the search task cannot be trained on a cluster: each query needs the other families")

    def _given(self, name: str) -> Aligner | None:
        given = super()._given(name)
        return (_FOR_PROTEINS if self.protein else _FOR_OTHERS) if given is None and name == "prior" else given

    def batch(self, X: object) -> Batch:
        """Each sequence with itself, which is the costliest pair that it can be the longer of."""
        return Batch([(sequence, sequence) for sequence in sequences_of(X)])

    def _encoded(self, X: object) -> Sequences:
        """One sequence for each example, though some may be equal."""
        batch = self.batch(X)
        distinct = self.encode(batch)
        return laid_out([codes_of(distinct, number) for number in batch.pairs[:, 0]])

    def prepare(self, X: object, y: object) -> SearchProblem:
        X, y = paired(sequences_of(X), y)
        self.labels = Labels(Labels.survey(y))
        self.families = self.labels.encode(y)
        if len(self.labels) < 2:
            raise InputError(
                f"all sequences are of one family, {self.labels.classes.tolist()[0]!r}, and ranking needs two or more. "
                "Give a file for each family, or a table with the columns sequence and family"
            )
        if np.bincount(self.families).max() < 2:
            raise InputError("no family has two sequences, so there is no homologue to learn from")
        counts = Counter[Symbol]()
        for sequence in X:
            counts.update(sequence)
        self.adopt([Survey(counts, 0)])
        self.known = self._encoded(X)
        margin = self.params["margin"]
        length = self._length._replace(weight=_LENGTH_PRIOR * margin)
        start = Ranker(self.alphabet, self.starting_scores(), length, n_jobs=self.params["n_jobs"])
        self._shortlists = shortlists_of(start, with_flanks(self.known, self.params["flanks"]), self.families, margin)
        return self._problem(start)

    def _problem(self, ranker: Ranker) -> SearchProblem:
        """The homologues are first aligned under `ranker`. Each query with a shortlist is an incomplete example."""
        self.n_latent, margin = len(self._shortlists), self.params["margin"]
        prior = np.append(cast(np.ndarray, self.prior_weights()), _LENGTH_PRIOR * margin / LENGTH_SCALE)
        sequences = with_flanks(self.known, self.params["flanks"])
        return SearchProblem(ranker, self.layout, sequences, self._shortlists, prior, margin)

    @cached_property
    def _length(self) -> LengthTerm:
        """The length term without its weight. Stored models depend on how it follows from their sequences."""
        return LengthTerm.for_lengths(0.0, np.diff(self.known.starts))

    def finish(self, weights: Weights) -> None:
        self.weights, self.length_weight = weights.plain[:-1].copy(), LENGTH_SCALE * float(weights.plain[-1])

    @property
    def ranker(self) -> Ranker:
        return Ranker.of(self, self._length._replace(weight=self.length_weight))

    @cached_property
    def _known_records(self) -> list[Record]:
        """The training sequences, each named after its family."""
        symbols, names = self.alphabet.symbols, list(map(str, self.labels.classes.tolist()))
        is_text = all(isinstance(symbol, str) and len(symbol) == 1 for symbol in symbols)
        records = []
        for number, family in enumerate(self.families.tolist()):
            residues = tuple(map(symbols.__getitem__, codes_of(self.known, number).tolist()))
            place = f"training sequence {number + 1}"
            records.append(Record(names[family], "".join(map(str, residues)) if is_text else residues, place))
        return records

    def search(
        self, queries: object, database: object = None, *, k: int = 25, max_evalue: float = 10.0
    ) -> list[list[Hit]]:
        return search(self.ranker, queries, self._known_records if database is None else database, k, max_evalue)

    def predict(self, X: object) -> np.ndarray:
        ranker, sequences, everyone = self.ranker, self._encoded(X), np.arange(len(self.families))

        def best(query: int) -> int:
            return int(ranker.best(codes_of(sequences, query), self.known, everyone, 1)[0][0])

        with Threads(ranker.n_jobs) as threads:
            return self.labels.decode(self.families[threads.map(best, range(len(sequences.starts) - 1))])

    def quality(self, X: object, y: object, n_queries: int | None = None) -> np.ndarray:
        """What `ranking_quality` gives for these sequences and families."""
        X, y = paired(sequences_of(X), y)
        return ranking_quality(self.ranker, self._encoded(X), Labels(Labels.survey(y)).encode(y), n_queries)

    def score(self, X: object, y: object, sample_weight: ArrayLike | None = None) -> float:
        quality = self.quality(X, y)
        return mean_quality(quality, checked_weights(sample_weight, len(quality)))[0]

    @property
    def label_names(self) -> list[object]:
        return list(self.labels.numbers)

    def carrier(self, old: "SearchModel") -> "SearchCarrier":
        from .carrying import SearchCarrier  # prediction needs no solver

        return SearchCarrier(old, self)

    def to_state(self) -> State:
        codes = self.known.codes.astype(np.min_scalar_type(len(self.alphabet)))
        known = {
            "codes": codes,
            "starts": self.known.starts,
            "families": self.families,
            "labels": self.labels.to_state(),
        }
        return {**super().to_state(), "length_weight": self.length_weight, **known, **self.rounds_to_state()}

    def restore(self, state: State) -> None:
        super().restore(state)
        checks.require(not self.context.size, "it has context")
        self.length_weight = float(checks.floats(np.array(state["length_weight"]), (), "length_weight").item())
        self.labels = Labels.from_state(state["labels"])
        codes = checks.integers(state["codes"], (None,), "codes", len(self.alphabet))
        self.known = Sequences(codes, checks.offsets(state["starts"], len(codes), "starts"), np.zeros((len(codes), 0)))
        self.families = checks.integers(state["families"], (len(self.known.starts) - 1,), "families", len(self.labels))
        checks.require(len(self.families), "it has no sequences")
        self.restore_rounds(state)

    @property
    def n_features(self) -> int:
        return self.layout.size + 1
