"""Tree loss beside flat and local classifiers, and the time and memory of a large taxonomy.

    python -m benchmarks.quality.taxonomy DATA [shapes cost defaults words characters diatoms imclef07a large]

Each method sees the same features, and gets its own C from development data.
"""

import cProfile
import pstats
import resource
import sys
import tempfile
import time
import warnings
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

from benchmarks.datasets.taxonomy import CLUS, SHAPES, Splits, clinc150, clus, generated
from benchmarks.paper.taxonomy import DRAWS, GRID, VARIANTS, cells, measure, tuned
from benchmarks.quality.files import structmargin
from structmargin import MulticlassSVM, TaxonomySVM, load
from structmargin.metrics import taxonomy_scores


class Local:
    """One of hiclass's classifiers, on paths."""

    def __init__(self, kind: str, local, C: float) -> None:
        import hiclass

        self.model = getattr(hiclass, f"LocalClassifierPer{kind}")(local_classifier=local(C=C))

    def fit(self, X, y) -> "Local":
        paths = [path.split("/") for path in y]
        depth = max(map(len, paths))
        self.model.fit(X, np.array([path + [""] * (depth - len(path)) for path in paths]))
        return self

    def predict(self, X) -> list[str]:
        return ["/".join(filter(None, row)) for row in self.model.predict(X)]


svc = partial(LinearSVC, tol=0.01, random_state=0)  # LIBLINEAR's own default; the tighter one only costs time
OURS = {"TaxonomySVM": TaxonomySVM, "TaxonomySVM, plain Λ": partial(TaxonomySVM, node_weights=None)}
PEERS = {
    "hiclass, LinearSVC per parent": partial(Local, "ParentNode", svc),
    "LinearSVC": svc,
    "hiclass, logistic per level": partial(Local, "Level", LogisticRegression),
    "hiclass, logistic per node": partial(Local, "Node", LogisticRegression),
}
# With diatoms' 350 classes and 371 dense features, one-against-rest takes minutes to tune.
JOINT_PEERS = {
    "hiclass, logistic per parent": partial(Local, "ParentNode", LogisticRegression),
    "LinearSVC, Crammer-Singer": partial(svc, multi_class="crammer_singer", tol=0.1),
}
FLAT = {"flat, 0/1 loss": partial(TaxonomySVM, **VARIANTS["flat, 0/1"])}


def compare(title: str, methods: dict, grid: tuple, draws: list[Splits]) -> None:
    print(f"\n{title}\n\n| Method | C | Dev tree loss | Accuracy, % | Tree loss | Against the first | CPU s in all |")
    print("| --- " * 7 + "|")
    first = None
    for name, make in methods.items():
        start = time.process_time()
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            choice, scores = tuned(make, [C * (10 if "logistic" in name else 1) for C in grid], draws)
        first = first or scores[:, 1].mean()
        change, seconds = scores[:, 1].mean() / first - 1, time.process_time() - start
        print(
            f"| {name} | {choice.C:g} | {choice.score:.3f} | {cells(scores)} | {change:+.1%} | {seconds:.0f} |",
            flush=True,
        )


def intents(data: Path, terms: str) -> None:
    methods = FLAT | OURS | PEERS
    if terms == "characters":  # ten times the features, on which the logistic peers take minutes
        methods = {name: make for name, make in methods.items() if "logistic" not in name}
    for per_class in (2, 4):
        draws = [clinc150(data, per_class, seed, terms) for seed in range(DRAWS)]
        compare(f"clinc150, tf-idf of {terms}, {per_class} examples a class, {DRAWS} draws", methods, GRID, draws)


def shapes(data: Path) -> None:
    """Default options on trees of several shapes, with 4 examples a class. No draw here served to choose the method."""
    methods = (MulticlassSVM, partial(TaxonomySVM, node_weights=None), TaxonomySVM)
    print("| Shape | tf-idf of | Flat | Plain Λ | Default |\n" + "| --- " * 5 + "|")
    for shape, terms in [("even", "words"), *product(SHAPES, ("pairs", "pairs, all queries"))]:
        draws = [clinc150(data, 4, 100 + seed, terms, shape) for seed in range(DRAWS)]
        flat, *others = (np.mean([measure(make().fit(*d.train), d, d.test)[1] for d in draws]) for make in methods)
        changes = " | ".join(f"{loss:.3f} ({loss / flat - 1:+.1%})" for loss in others)
        print(f"| {shape} | {terms} | {flat:.3f} | {changes} |", flush=True)


def images(data: Path, name: str) -> None:
    compare(name, OURS | (JOINT_PEERS if name == "diatoms" else PEERS), (0.01, 0.03, 0.1), [clus(data, name)])


def defaults(data: Path) -> None:
    """The Clus files on the command line, with no options."""
    with tempfile.TemporaryDirectory() as folder:
        for name, (train, test) in CLUS.items():
            start = time.process_time()
            fit = structmargin("train", "taxonomy", data / name / train, "-o", f"{folder}/model")
            seconds = time.process_time() - start
            scores = structmargin("evaluate", f"{folder}/model", data / name / test)
            print(
                f"{name}, default options: gap {fit['gap']:.2%} after {fit['n_iter']} passes and {seconds:.0f} CPU s; "
                f"accuracy {scores['accuracy']:.1%}, tree loss {scores['tree_loss']:.3f}"
            )


def cost(data: Path) -> None:
    """The time of a whole fit with and without the choice of node weights, and of that choice alone."""
    sets = {
        "clinc150, 15,000 queries": clinc150(data, 100, 0).train,
        "diatoms": clus(data, "diatoms").final,
        "generated, 50,000 rows and 216 leaves": generated(50_000, 0, branching=(6, 6, 6)),
    }
    for name, (X, y) in sets.items():
        TaxonomySVM().fit(X[::50], y[::50])  # so that loading the kernels is not timed
        seconds = []
        for node_weights in (None, "auto"):
            profile = cProfile.Profile(time.process_time)
            profile.runcall(TaxonomySVM(node_weights=node_weights).fit, X, y)
            calls = pstats.Stats(profile).get_stats_profile().func_profiles
            seconds += [calls[step].cumtime for step in ("learn", "_choose_weights") if step in calls]
        print("{}: plain Λ {:.2f} CPU s; default {:.2f}, of which the choice {:.2f}".format(name, *seconds), flush=True)


def large(data: Path) -> None:
    """10,000 leaves, 100,000 sparse rows and 10,000 features. Run it alone, since the peak is the process's."""
    (X, y), (X_test, y_test) = generated(100_000, seed=0), generated(2000, seed=1)
    start = time.process_time()
    model = TaxonomySVM(node_weights=None, verbose=True).fit(X, y)
    seconds, peak = time.process_time() - start, peak_gigabytes()
    print(f"large: gap {model.gap_:.2%} after {model.n_iter_} passes and {seconds:.0f} CPU s; peak {peak:.2f} GB")
    with tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder, "model"))
        del model
        scores = taxonomy_scores(y_test, load(path).predict(X_test), taxonomy=sorted(set(y)))
        print(
            f"saved ({path.stat().st_size / 1e6:.0f} MB) and loaded: accuracy {scores.accuracy:.1%}, "
            f"tree loss {scores.tree_loss:.3f}; peak {peak_gigabytes():.2f} GB"
        )


def peak_gigabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9


PARTS = {
    "large": large,
    "shapes": shapes,
    "cost": cost,
    "defaults": defaults,
    **{terms: partial(intents, terms=terms) for terms in ("words", "characters")},
    **{name: partial(images, name=name) for name in CLUS},
}

if __name__ == "__main__":
    for part in sys.argv[2:] or PARTS:
        PARTS[part](Path(sys.argv[1]))
