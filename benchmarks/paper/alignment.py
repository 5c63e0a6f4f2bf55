"""A reconstruction of the paper's alignment experiment (its section 5.4), whose generator the paper does not give."""

import sys
from pathlib import Path

import numpy as np

from structmargin import Aligner, HomologySVM, SubstitutionMatrix
from structmargin.tasks.alignment.generator import LETTERS, homology_examples
from structmargin.tasks.alignment.metrics import homologues_found

DRAWS, N_TEST = 10, 200
SIZES = (1, 2, 4, 10, 20, 40, 80)
PAPER = {1: (74.3, 47.0), 4: (28.0, 14.4), 10: (10.2, 7.1), 80: (1.9, 2.8)}  # test errors: generative, SVM
PSEUDOCOUNTS, GAPS = (0.01, 0.1, 1.0), (-0.25, -0.5, -1.0, -2.0, -3.0, -5.0)


def log_odds(X: list, y: list, pseudocount: float, gap: float) -> Aligner:
    """The generative model: log P(a, b) / (P(a) P(b)), from the alignments' pairs and all the sequences' letters."""
    joint = np.full((len(LETTERS),) * 2, pseudocount)
    for _, alignment in y:
        for i, j in alignment.pairs:
            joint[LETTERS.index(alignment.a[i]), LETTERS.index(alignment.b[j])] += 1
    text = "".join(native + "".join(candidates) for native, candidates in X)
    single = np.array([text.count(letter) + 1 for letter in LETTERS]) / (len(text) + len(LETTERS))
    matrix = SubstitutionMatrix(LETTERS, np.log(joint / joint.sum() / np.outer(single, single)))
    return Aligner(matrix, gap_open=gap, mode="local")


def error(aligner: Aligner, X: list, y: list) -> float:
    """In percent. A tie is an error."""
    found = aligner.align_pairs([(native, candidate) for native, candidates in X for candidate in candidates])
    scores = np.reshape([alignment.score for alignment in found], (len(X), -1))
    return 100 * (1 - homologues_found([index for index, _ in y], scores).mean())


def best_settings(n: int, draws: list[tuple[tuple, tuple]]) -> tuple[float, float]:
    """The generative model's pseudocount and gap score for n examples, from draws that are not used again."""
    grid = [(pseudocount, gap) for pseudocount in PSEUDOCOUNTS for gap in GAPS]
    return min(grid, key=lambda s: sum(error(log_odds(X[:n], y[:n], *s), *held) for (X, y), held in draws))


def measure(X: list, y: list, test: tuple[list, list], settings: tuple[float, float]) -> list[float]:
    """The generative model's test error, and then each SVM's with its constraints."""
    results = [error(log_odds(X, y, *settings), *test)]
    for C, epsilon in ((0.01 / len(X), 0.1), (0.01 / len(X), 0.001), (0.01, 0.1)):
        svm = HomologySVM(C=C, penalty="quadratic", epsilon=epsilon, solver="cutting_plane", unknown="ignore")
        results += [100 * (1 - svm.fit(X, y).score(*test)), svm.n_constraints_]
    return results


def run(data: Path | None = None) -> str:
    """The data are generated, so `data` is not read."""
    random = np.random.default_rng(0)
    tuning, draws = (
        [(homology_examples(SIZES[-1], random), homology_examples(N_TEST, random)) for _ in range(count)]
        for count in (3, DRAWS)
    )
    lines = [
        "| Examples | The paper: generative | The paper: SVM | Generative | SVM, C = 0.01/n, ε = 0.1 | Constraints "
        "| SVM, C = 0.01/n, ε = 0.001 | Constraints | SVM, C = 0.01, ε = 0.1 | Constraints |",
        "| --- " * 10 + "|",
    ]
    for n in SIZES:
        settings = best_settings(n, tuning)
        results = np.array([measure(X[:n], y[:n], test, settings) for (X, y), test in draws])
        cells = [f"{mean:.1f} ± {spread:.1f}" for mean, spread in zip(results.mean(0), results.std(0), strict=True)]
        lines.append(f"| {' | '.join(map(str, [n, *PAPER.get(n, ('', '')), *cells]))} |")
    note = (
        f"Test errors in percent: mean ± standard deviation over {DRAWS} draws, each with {N_TEST} test examples. This "
        "is a reconstruction, because the paper does not give its generator. Ours has 20 letters with frequencies "
        "1:2:…:20, sequences of 50 letters, 10 random decoys in shuffled order, and a homologue made by 30 edits: 20% "
        "matches, 40% substitutions by the next letter, 20% insertions and 20% deletions. Each SVM is Algorithm 1 with "
        "the quadratic penalty. The first has the paper's setting, as the paper's C multiplies the mean slack; the "
        "second solves the same problem more closely; the third applies the paper's C to the sum of slacks. The "
        "generative model scores log-odds, with a pseudocount and a gap score tuned for each size on separate draws."
    )
    return "\n".join([*lines, "", note])


if __name__ == "__main__":
    print(run(*map(Path, sys.argv[1:2])))
