"""Q of learned scores and of BLOSUM62, on proteins that training did not see.

Usage: python -m benchmarks.quality.alignment DATA [--dev] [--embeddings FILE.npz]
"""

import argparse
import time
from collections.abc import Callable
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np

from benchmarks.datasets.alignment import OTHERS, prefab4
from structmargin import Aligner, AlignmentSVM, Profile, read_alignments
from structmargin.tasks.alignment.metrics import missed_pairs, q_score

SHAPE = {"symmetric": True, "end_gaps": True, "unknown": "ignore"}
# Chosen with --dev, which trains on a part of the training pairs and scores the rest of them.
MODELS = {"learned matrix": {"C": 0.1}, "learned, with context": {"C": 0.05, "context": True}}
EMBEDDED = {"C": 0.05, "tol": 0.05}  # the only setting tried
COMPONENTS = 128
GAPS = {
    "gap_open": range(-6, -21, -1),
    "gap_extend": (-0.25, -0.5, -0.75, -1, -1.25, -1.5, -1.75, -2, -2.5),
    "end_gap_open": (0, -2, -4, -6, -8, -11, -14, -17, -20),
    "end_gap_extend": (0, -0.25, -0.5, -0.75, -1, -1.25, -1.5, -2),
}


def tuned_blosum62(X: list, y: list, start: dict[str, float]) -> Aligner:
    """Search a gap's two scores together, in turn for inner and end gaps, until no neighbour on the grid is better."""

    @cache
    def quality(**gaps: float) -> float:
        return q_score(y, Aligner("BLOSUM62", **gaps).align_pairs(X))

    def near(name: str) -> list[float]:
        at = list(GAPS[name]).index(best[name])
        return GAPS[name][max(at - 1, 0) : at + 2]

    best, before = start, None
    while best != before:
        before = best
        for names in filter(None, (list(start)[:2], list(start)[2:])):
            trials = (best | dict(zip(names, values, strict=True)) for values in product(*map(near, names)))
            best = max([best, *trials], key=lambda gaps: quality(**gaps))
    return Aligner("BLOSUM62", **best)


def embedder(path: Path, training: list) -> Callable[[list], list]:
    """Turns pairs into profiles: the embeddings' principal components in training, whitened, in rows of length 2."""
    with np.load(path) as stored:
        proteins = stored["proteins"].tolist()
        rows = dict(zip(proteins, np.split(stored["rows"], np.cumsum(list(map(len, proteins)))), strict=False))
    seen = np.concatenate([rows[p][::4] for p in sorted({p for pair in training for p in pair})], dtype=float)
    centre, (variances, axes) = seen.mean(axis=0), np.linalg.eigh(np.cov(seen.T))
    whitening = (axes / np.sqrt(np.abs(variances)))[:, -COMPONENTS:]

    @cache
    def profile(protein: str) -> Profile:
        reduced = (rows[protein] - centre) @ whitening
        return Profile(protein, 2 * reduced / np.linalg.norm(reduced, axis=1, keepdims=True))

    return lambda X: [tuple(map(profile, pair)) for pair in X]


def shares(y: list, found: list) -> np.ndarray:
    """Each alignment's Q, in percent."""
    missed, trusted = missed_pairs(y, found)
    return 100 - 100 * missed[trusted > 0] / trusted[trusted > 0]


def main(data: Path, dev: bool, embeddings: Path | None) -> None:
    parts = prefab4(data)
    (X, y), held = (parts["fit"], parts["dev"]) if dev else (parts["train"], parts["test"])
    others = {} if dev else {name: read_alignments(data / path) for name, path in OTHERS.items()}
    sizes = [f"{name} ({len(own[0]):,} pairs)" for name, own in {"prefab4": held, **others}.items()]
    print(f"Trained on {len(X):,} pairs. The gain is over the best BLOSUM62, with its standard error over pairs.\n")
    print(f"| Scores | {sizes[0]} | Gain | {' | '.join([*sizes[1:], 'Training, CPU seconds'])} |")
    print("| --- " * (len(sizes) + 3) + "|")
    usual = {"gap_open": -11, "gap_extend": -1}
    tuned = [tuned_blosum62(X, y, usual | ends) for ends in ({}, {"end_gap_open": -4, "end_gap_extend": -0.5})]
    baseline = shares(held[1], tuned[1].align_pairs(held[0]))

    def report(name: str, align: Callable[[list], list], seconds: str = "", everywhere: bool = True) -> None:
        own = shares(held[1], align(held[0]))
        gain = f"{(own - baseline).mean():+.1f} ± {(own - baseline).std() / np.sqrt(len(own)):.1f}"
        rest = [f"{shares(y, align(X)).mean():.1f}" if everywhere else "" for X, y in others.values()]
        print(f"| {' | '.join([name, f'{own.mean():.1f}', gain, *rest, seconds])} |", flush=True)

    def fitted(X: list, settings: dict) -> tuple[AlignmentSVM, str]:
        start = time.process_time()
        return AlignmentSVM(**SHAPE, **settings).fit(X, y), f"{time.process_time() - start:.0f}"

    for aligner in (Aligner("BLOSUM62", **usual), *tuned):
        gaps = (f"{getattr(aligner, name):g}" for name in GAPS if getattr(aligner, name) is not None)
        report(f"BLOSUM62, {'tuned ' * (aligner in tuned)}gaps {', '.join(gaps)}", aligner.align_pairs)
    AlignmentSVM(tol=0.9).fit(X[:2], y[:2])  # loads the compiled code
    for name, settings in MODELS.items():
        model, seconds = fitted(X, settings)
        report(name, model.predict, seconds)
    if embeddings:
        embed = embedder(embeddings, X)
        model, seconds = fitted(embed(X), EMBEDDED)
        report("learned, with ESM-2 embeddings", lambda X: model.predict(embed(X)), seconds, everywhere=False)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--dev", action="store_true")
    parser.add_argument("--embeddings", type=Path, help="from benchmarks.quality.protein_embeddings")
    main(**vars(parser.parse_args()))
