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
LAPLACE_GAPS = (-0.05, -0.1, -0.2, -0.35, -0.5, -0.75, -1.0, -1.5, -2.0, -3.0, -5.0)
COLUMNS = (
    *("Examples", "The paper: generative", "The paper: SVM", "Generative", "SVM", "The SVM's lead"),
    *("SVM, C = 0.01/n", "Generative, tuned"),
)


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


def svm_error(X: list, y: list, test: tuple[list, list], C: float) -> float:
    return 100 * (1 - HomologySVM(C=C, penalty="quadratic", unknown="ignore").fit(X, y).score(*test))


def measure(n: int, draws: list[tuple[tuple, tuple]], tuned: tuple[float, float]) -> np.ndarray:
    """For each of our columns, a value for each draw, after training on n examples."""
    parts = [(X[:n], y[:n], test) for (X, y), test in draws]
    by_gap = np.array([[error(log_odds(X, y, 1.0, gap), *test) for X, y, test in parts] for gap in LAPLACE_GAPS])
    laplace = by_gap[
        by_gap.mean(axis=1).argmin()
    ]  # the paper, too, gives its baseline the gap that is best in the test
    on_sum, on_mean = (np.array([svm_error(*part, C) for part in parts]) for C in (0.01, 0.01 / n))
    best = [error(log_odds(X, y, *tuned), *test) for X, y, test in parts]
    return np.array([laplace, on_sum, laplace - on_sum, on_mean, best])


def crossover(leads: dict[int, float]) -> str:
    """Say at which sizes each method has the lower mean error."""
    ahead, behind = (", ".join(str(n) for n, lead in leads.items() if sign * lead > 0) or "no" for sign in (1, -1))
    return f"The SVM is ahead with {ahead} examples, and the generative model with {behind}."


def run(data: Path | None = None) -> str:
    """The data are generated, so `data` is not read."""
    random = np.random.default_rng(0)
    tuning, draws = (
        [(homology_examples(SIZES[-1], random), homology_examples(N_TEST, random)) for _ in range(count)]
        for count in (3, DRAWS)
    )
    lines, leads = [f"| {' | '.join(COLUMNS)} |", "| --- " * len(COLUMNS) + "|"], {}
    for n in SIZES:
        results = measure(n, draws, best_settings(n, tuning))
        cells = [f"{row.mean():.1f} ± {row.std():.1f}" for row in results]
        lines.append(f"| {' | '.join(map(str, [n, *PAPER.get(n, ('', '')), *cells]))} |")
        leads[n] = results[2].mean()
    notes = (
        f"Test errors in percent: mean ± standard deviation over {DRAWS} draws, each with {N_TEST} test examples. "
        f"{crossover(leads)} In the paper the SVM is ahead with 1, 4 and 10 examples, and behind with 80.",
        "The first generative model is the paper's: log-odds from Laplace estimates, with the gap score that does best "
        "on the test examples. The tuned one also chooses its pseudocount, for each size, on separate draws. The SVMs "
        "have the quadratic penalty, and are solved to a 1% gap.",
        "Two things are inferred. The first is that the paper's experiment puts its C = 0.01 on the sum of slacks, as "
        "the column SVM does. Its formulas put C on their mean, which is C = 0.01/n here. The second is the generator, "
        "which the paper does not give in full. Ours has 20 letters with frequencies 1:2:…:20, sequences of 50 "
        "letters, 10 random decoys in shuffled order, and a homologue made by 30 edits: 20% matches, 40% substitutions "
        "by the next letter, 20% insertions and 20% deletions.",
    )
    return "\n\n".join(["\n".join(lines), *notes])


if __name__ == "__main__":
    print(run(*map(Path, sys.argv[1:2])))
