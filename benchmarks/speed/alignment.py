"""Aligning `prefab4` globally with traceback, against Biopython and parasail, and training the aligner on threads."""

from functools import partial

from structmargin import Aligner, AlignmentSVM

from . import machine
from .measure import Outcome, Work, timed
from .rows import Contender, Limit, Race

OPEN, EXTEND = 11, 1
OPERATIONS = 14  # a cell's 4 additions, 5 maxima and 5 comparisons; the running maximum's further steps are overhead


def _part(work: Work, name: str) -> tuple[list, list]:
    from benchmarks.datasets.alignment import prefab4

    X, y = work.cached("prefab4", partial(prefab4, work.data), ours=True)[name]
    return (X[:400], y[:400]) if work.quick else (X, y)


def _race(work: Work, align, per_cell: int = 1) -> Outcome:
    """`align` gives the pairs' scores, after finding an alignment for each. Equal notes show equal answers."""
    pairs = _part(work, "all")[0]
    align(pairs[:400])  # enough to load all the compiled code
    with timed() as outcome:
        scores = align(pairs)
    outcome.amount = per_cell * sum(len(a) * len(b) for a, b in pairs)
    outcome.note = f"scores sum to {sum(scores):,.0f}"
    return outcome


def ours(work: Work, extend: float = EXTEND, per_cell: int = 1) -> Outcome:
    aligner = Aligner("BLOSUM62", gap_open=-OPEN, gap_extend=-extend)
    return _race(work, lambda pairs: [found.score for found in aligner.align_pairs(pairs)], per_cell)


def biopython(work: Work, extend: float = EXTEND) -> Outcome:
    from Bio.Align import PairwiseAligner, substitution_matrices

    matrix = substitution_matrices.load("BLOSUM62")
    aligner = PairwiseAligner(substitution_matrix=matrix, open_gap_score=-OPEN, extend_gap_score=-extend)
    return _race(work, lambda pairs: [aligner.align(a, b)[0].score for a, b in pairs])


def parasail(work: Work) -> Outcome:
    from parasail import blosum62, nw_trace_scan_16

    def align(a: str, b: str) -> int:
        result = nw_trace_scan_16(a, b, OPEN, EXTEND, blosum62)
        result.get_cigar()
        return result.score

    return _race(work, lambda pairs: [align(a, b) for a, b in pairs])


def kernel(work: Work, extend: float) -> Outcome:
    from structmargin.tasks.alignment.search.dynamic_programming import best_alignments

    outcome = ours(work, extend, OPERATIONS)
    outcome.note = work.cached(f"code-fill-{extend}", partial(machine.vector_instructions, best_alignments), ours=True)
    return outcome


def training(work: Work, n_jobs: int, context: bool) -> Outcome:
    X, y = _part(work, "train")
    settings = {"C": 0.003 if context else 0.1, "tol": 0.1 if context else 0.01, "symmetric": True, "end_gaps": True}
    AlignmentSVM(**settings | {"tol": 0.9}).fit(X[:2], y[:2])  # loads the compiled code
    with timed() as outcome:
        model = AlignmentSVM(**settings, context=context, n_jobs=n_jobs).fit(X, y)
    outcome.note = f"{model.n_iter_} passes, primal {model.primal_:.6g}"
    return outcome


def _ours(run, **settings) -> Contender:
    return Contender("structmargin", partial(run, **settings), prepare=partial(run, **settings))


def _threads(key: str, title: str, context: bool) -> Race:
    two, one = (
        Contender(name, partial(training, n_jobs=n, context=context), cores=n)
        for n, name in ((2, "two threads"), (1, "one thread"))
    )
    return Race(key, f"Two threads against one, training {title}", two, one)


_WHOLE, _REAL, _TITLE = _ours(ours), 1.1, "Aligning `prefab4` with traceback"
ROWS = [
    Race("align-biopython", _TITLE, _WHOLE, Contender("Biopython", biopython, "Bio"), unit="cells"),
    Race("align-parasail", _TITLE, _WHOLE, Contender("parasail", parasail, "parasail"), unit="cells"),
    Race(
        "align-real",
        f"{_TITLE}, real scores (parasail has none)",
        _ours(ours, extend=_REAL),
        Contender("Biopython", partial(biopython, extend=_REAL), "Bio"),
        unit="cells",
    ),
    _threads("threads-aligner", "a matrix on `prefab4`", False),
    _threads("threads-aligner-context", "the aligner with context", True),
    *(
        Limit(
            f"kernel-align-{dtype}",
            f"Alignment in {dtype}",
            _ours(kernel, extend=extend),
            machine.VECTORS[dtype],
            "op",
            f"{OPERATIONS} operations a cell",
        )
        for dtype, extend in (("int16", EXTEND), ("float64", _REAL))
    ),
]
