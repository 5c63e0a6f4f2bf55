"""A short run of every estimator. Release 0.1.0 ran this file to write their checkpoints to `ARCHIVE`."""

import tarfile
import tempfile
import warnings
from pathlib import Path

import pandas as pd
from scipy import sparse

import structmargin as sm
from tests.stored import alignment, homology, sequence, structural
from tests.stored.pickles import (
    CLASSES,
    FRAMES,
    PAIRS,
    PATHS,
    ROWS,
    STATES,
    TABLE,
    TAGGED,
    TAGS,
    TREES,
    WORDS,
    KernelStructure,
    Output,
)

ARCHIVE = Path(__file__).parent / "format-1" / "checkpoints.tar.xz"
EXPORT = TABLE.assign(
    id=range(12), note=["C++ 👍", "paid $5", "plain"] * 4, day=[f"2024-01-{n + 10}" for n in range(12)]
)
TOKENS = [[token[:2] for token in sentence] for sentence in TAGGED]

RUNS = {
    "multiclass": (sm.MulticlassSVM(), ROWS, CLASSES),
    "sparse": (sm.MulticlassSVM(rescaling="slack", penalty="quadratic"), sparse.csr_array(ROWS), CLASSES),
    "cutting-plane": (sm.MulticlassSVM(solver="cutting_plane"), ROWS, CLASSES),
    "rbf": (sm.MulticlassSVM(kernel="rbf"), ROWS / 3 + 0.1, CLASSES),
    "poly": (sm.MulticlassSVM(kernel="poly"), sparse.csr_array(ROWS / 3), CLASSES),
    "table": (sm.MulticlassSVM(), TABLE, CLASSES),
    "export": (sm.MulticlassSVM(), EXPORT, CLASSES),
    "number-frame": (sm.MulticlassSVM(), pd.DataFrame(ROWS, columns=list("abc")), CLASSES),
    "taxonomy": (sm.TaxonomySVM(separator=">"), ROWS, PATHS),
    "taxonomy-export": (sm.TaxonomySVM(separator=">"), EXPORT, PATHS),
    "inner-labels": (sm.TaxonomySVM(rescaling="slack", penalty="quadratic"), EXPORT, ["a", "a/x/p", "a/y", "b/z"] * 3),
    "text": (sm.SequenceSVM(features="text"), WORDS, TAGS),
    "template": (sm.SequenceSVM(features=sm.Template(sequence.TEMPLATE)), TOKENS, TAGS),
    "frames": (sm.SequenceSVM(kernel="rbf"), FRAMES, STATES),
    "token-tables": (sm.SequenceSVM(), [EXPORT[:4], EXPORT[4:8], EXPORT[8:]], STATES),
    "alignment": (sm.AlignmentSVM(prior="BLOSUM62"), PAIRS, alignment.ROWS),
    "homology": (sm.HomologySVM(C=10), homology.X, [0, 2, 0, 1]),
    "parser": (sm.GrammarSVM(C=1, input="words"), [tree.words for tree in TREES], TREES),
    "structure": (sm.StructuralSVM(structural.Tags()), structural.TEXTS, structural.TAGS),
    "joint-kernel": (sm.StructuralSVM(KernelStructure()), ROWS, list(map(Output, "abc" * 4))),
    "shards": (sm.MulticlassSVM(), ROWS, CLASSES),
    "table-shards": (sm.MulticlassSVM(), EXPORT, CLASSES),
}


def train(name, checkpoint, tol):
    model, X, y = RUNS[name]
    model = type(model)(**{**model.get_params(deep=False), "checkpoint": checkpoint, "tol": tol})
    if not name.endswith("shards"):
        return model.fit(X, y)
    from distributed import Client

    from structmargin import distributed

    options = {"n_workers": 1, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with Client(processes=False, protocol="tcp", set_as_default=False, **options) as client:
        return distributed.fit(model, [(X[:6], y[:6]), (X[6:], y[6:])], client)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder, tarfile.open(ARCHIVE, "x:xz") as archive:
        for name in RUNS:
            train(
                name, Path(folder) / name, tol=1e-8 if name == "homology" else 0.05
            )  # Its alignments depend on the weights.
        for path in sorted(Path(folder).iterdir()):
            archive.add(path, path.name)
