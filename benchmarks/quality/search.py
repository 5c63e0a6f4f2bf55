"""Mean average precision of learned scores and of BLOSUM62, on protein families that training did not see.

Usage: python -m benchmarks.quality.search DATA [--dev]

The defaults of `SearchSVM` were chosen with --dev, which trains on one set's training families and scores the other's.
"""

import argparse
import time
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks.datasets.alignment import protein_families
from structmargin import Aligner, SearchSVM
from structmargin.tasks.alignment.alphabet import Alphabet
from structmargin.tasks.alignment.matrix import blosum62
from structmargin.tasks.homology.database import LengthTerm, Ranker, codes_of, laid_out
from structmargin.tasks.search.metrics import precisions, ranking_quality

SETS = {"homstrad-homfam": 10**9, "balifam": 10}  # the most sequences of a family
OPENS, EXTENSIONS = range(-2, -16, -1), (-0.125, -0.25, -0.5, -0.75, -1, -1.5, -2, -3)
LENGTH_WEIGHTS = range(0, -41, -2)
ALPHABET = Alphabet(blosum62().symbols)


def blosum(gap_open: float, gap_extend: float, length_weight: float, X: list) -> Ranker:
    """The length is treated as `SearchSVM` would treat it after training on X."""
    aligner = Aligner("BLOSUM62", gap_open=gap_open, gap_extend=gap_extend, mode="local")
    return Ranker(
        ALPHABET, aligner._scores(ALPHABET), LengthTerm.for_lengths(length_weight, np.array(list(map(len, X))))
    )


def tuned_blosum(X: list, y: np.ndarray) -> tuple[float, float, float]:
    """Climb the grid of gap scores from BLAST's, with the best length weight for each. Bounds stand in for scores."""
    sequences, everyone = laid_out([ALPHABET.encode([x]) for x in X]), np.arange(len(X))
    lengths, same = blosum(-12, -1, 0, X).length.features(sequences, everyone), y[:, None] == y

    @cache
    def quality(i: int, j: int) -> tuple[float, float]:
        ranker, scores = blosum(OPENS[i], EXTENSIONS[j], 0, X), np.zeros(same.shape)
        for k in everyone[1:]:
            scores[k, :k] = ranker.bounds(codes_of(sequences, k), sequences, everyone[:k]).clip(None, 1e4)
        scores += scores.T

        def mean_precision(weight: float) -> float:
            rows = enumerate(scores + weight * lengths)
            return np.mean([precisions(row[same[k] & (everyone != k)], row[~same[k]]).mean() for k, row in rows])

        return max((mean_precision(weight), weight) for weight in LENGTH_WEIGHTS)

    best, before = (OPENS.index(-12), EXTENSIONS.index(-1)), None
    while best != before:
        before = best
        near = [(best[0] + i, best[1] + j) for i in (0, -1, 1) for j in (0, -1, 1)]
        best = max(
            [at for at in near if 0 <= at[0] < len(OPENS) and 0 <= at[1] < len(EXTENSIONS)], key=lambda at: quality(*at)
        )
    return OPENS[best[0]], EXTENSIONS[best[1]], quality(*best)[1]


def average_precisions(ranker: Ranker, X: list, y: np.ndarray) -> np.ndarray:
    return 100 * ranking_quality(ranker, laid_out([ranker.alphabet.encode([x]) for x in X]), y)[:, 0]


def untrimmed(X: list, y: np.ndarray, others: list) -> tuple[list, np.ndarray]:
    """Each sequence between two random flanks of 50 residues on average, and 100 random decoys of 5 to 2,000."""
    random, pool = np.random.default_rng(0), np.array(list("".join(others)))

    def flank() -> str:
        return "".join(random.choice(pool, int(random.exponential(50))))

    decoys = ["".join(random.choice(pool, int(n))) for n in np.geomspace(5, 2000, 100)]
    return [*(flank() + x + flank() for x in X), *decoys], np.append(y, y.max() + 1 + np.arange(len(decoys)))


def gain(differences: np.ndarray, y: np.ndarray) -> str:
    """The mean, with its standard error when families are drawn anew."""
    sums, sizes = np.bincount(y, differences), np.bincount(y)
    draws = np.random.default_rng(0).integers(len(sums), size=(2000, len(sums)))
    return f"{differences.mean():+.1f} ± {(sums[draws].sum(axis=1) / sizes[draws].sum(axis=1)).std():.1f}"


def false_hits(model: SearchSVM, X: list, y: np.ndarray) -> str:
    """How many hits of other families a query has at each E-value."""
    found = model.search(X[::4], X, k=50)
    evalues = np.array(
        [hit.evalue for family, hits in zip(y[::4], found, strict=True) for hit in hits if y[hit.index] != family]
    )
    counts = ", ".join(f"{(evalues <= most).sum() / len(found):.2f} at E ≤ {most}" for most in (0.01, 0.1, 1, 10))
    return f"Hits in other families for each query: {counts}."


def main(data: Path, dev: bool) -> None:
    sets = {name: protein_families(data, name, most) for name, most in SETS.items()}
    print(
        "| Families | BLOSUM62, BLAST's gaps | BLOSUM62, tuned | SearchSVM | Gain | With flanks=0 |",
        "| --- " * 6 + "|",
        sep="\n",
    )
    notes = []
    for (name, parts), other in zip(sets.items(), reversed(sets), strict=True):
        (X, y), (X_test, y_test) = parts["train"], sets[other]["train"] if dev else parts["test"]
        start = time.process_time()
        model = SearchSVM(n_jobs=1).fit(X, y)
        seconds, tuned = time.process_time() - start, tuned_blosum(X, y)
        rankers = (
            blosum(-12, -1, 0, X),
            blosum(*tuned, X),
            model._model.ranker,
            SearchSVM(flanks=0).fit(X, y)._model.ranker,
        )
        for title, held in ((name, (X_test, y_test)), ("the same, untrimmed", untrimmed(X_test, y_test, X))):
            usual, peer, ours, bare = (average_precisions(ranker, *held)[: len(y_test)] for ranker in rankers)
            cells = [
                title,
                *(f"{own.mean():.1f}" for own in (usual, peer, ours)),
                gain(ours - peer, y_test),
                f"{bare.mean():.1f}",
            ]
            print(f"| {' | '.join(cells)} |", flush=True)
        sizes = (f"{len(own)} sequences in {own.max() + 1} families" for own in (y, y_test))
        notes.append(
            f"{name}: trained on {next(sizes)} in {seconds:.0f} CPU s, and scored on {next(sizes)}. BLOSUM62's tuned "
            f"gaps and length weight: {tuned}. {false_hits(model, X_test, y_test)}"
        )
    print("", *notes, sep="\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--dev", action="store_true")
    main(**vars(parser.parse_args()))
