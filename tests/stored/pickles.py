"""Public objects of every kind, and what can be seen of each, to compare before and after pickling.

Release 0.1.0 ran this file to write `FOLDER`, so it uses only what that release documents.
"""

import json
import lzma
import pickle
import threading
import warnings
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.metrics import make_scorer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import structmargin as sm
from structmargin import metrics
from tests.stored import alignment, grammar, homology, multiclass, sequence, structural, taxonomy

FOLDER = Path(__file__).parent / "format-1" / "pickles"
ROWS, CLASSES = (np.arange(36).reshape(12, 3) * 7 % 11) / 4, np.arange(12) % 3
PATHS = [("a>x", "a>y", "b>z")[label] for label in CLASSES]
TABLE = pd.DataFrame({"size": ROWS[:, 0], "kind": list("abca") * 3, "note": ["red fox", "big red hen", "old hen"] * 4})
TAGGED = [[token.split("/") for token in line.split()] for line in sequence.TAGGED]
WORDS, TAGS = ([[token[column] for token in sentence] for sentence in TAGGED] for column in (0, 2))
FRAMES, STATES = np.split(ROWS, 3), [labels.tolist() for labels in np.split(CLASSES, 3)]
TREES = [sm.Tree.from_string(tree) for tree in grammar.TREES]
PAIRS = [tuple(row.replace("-", "") for row in pair) for pair in alignment.ROWS]


def doubled(X):
    return np.asarray(X) * 2


def square_kernel(A, B):
    return (A @ B.T + 1) ** 2


def word_features(words):
    return [{"word": word, "length": len(word) / 5} for word in words]


class Output:
    """An output that no model file can hold."""

    def __init__(self, label):
        self.label = label


class KernelStructure(sm.Structure):
    def prepare(self, X, y):
        self.seen = [Output(label) for label in sorted({output.label for output in y})]

    def outputs(self, x):
        return self.seen

    def loss(self, y_true, y):
        return float(y_true.label != y.label)

    def joint_kernel(self, x, y, x2, y2):
        return float(y.label == y2.label) * (x @ x2 + 1)


class OwnSVM(sm.MulticlassSVM):
    def __init__(self, C=1.0, note="mine"):
        super().__init__(C=C)
        self.note = note


class LockedSVM(sm.MulticlassSVM):
    """Leaves an attribute out of its pickle, in the way that Python's manual shows."""

    def __getstate__(self):
        return {name: value for name, value in vars(self).items() if name != "lock"}

    def __setstate__(self, state):
        vars(self).update(state, lock=threading.Lock())


class OwnFeatures(sm.TableFeatures):
    def __init__(self, note="mine"):
        super().__init__(ngrams=2)
        self.note = note


def _error(call):
    try:
        call()
    except sm.InputError as error:
        return error
    raise AssertionError("nothing was refused")


def _document():
    document = sm.Document("Ann left New York.", {"id": 3}, 7)
    document.mark([(0, 3, "PER"), (9, 17, "LOC")])
    return document


def _tagger_results():
    model = sequence.train()
    x = sequence.INPUTS[0]
    return [model.predict_tokens([x]), model.predict_spans([x]), model.explain(x, 0)]


def _unfitted():
    return [
        sm.MulticlassSVM(C=3, features=sm.TableFeatures(kinds={0: "text"})),
        sm.TaxonomySVM(separator=">"),
        sm.SequenceSVM(features=sm.TextFeatures(window=1)),
        sm.AlignmentSVM(start=sm.Aligner("BLOSUM62", gap_open=-11)),
        sm.HomologySVM(max_rounds=2),
        sm.GrammarSVM(parents=1),
        sm.StructuralSVM(structural.Tags()),
    ]


_NAMES = {"people": ["Ann Lee", "Bo"]}
# For each name: how to make the object, and the inputs on which it is tried.
CASES = {
    "multiclass": (multiclass.train, multiclass.INPUTS),
    "rbf": (lambda: sm.MulticlassSVM(kernel="rbf").fit(ROWS, CLASSES, [0] + [1] * 11), ROWS),
    "sparse-poly": (lambda: sm.MulticlassSVM(kernel="poly").fit(sparse.csr_array(ROWS), CLASSES), ROWS),
    "precomputed": (lambda: sm.MulticlassSVM(kernel="precomputed").fit(ROWS @ ROWS.T, CLASSES), ROWS @ ROWS.T),
    "functions": (lambda: sm.MulticlassSVM(features=doubled, kernel=square_kernel).fit(ROWS, CLASSES), ROWS),
    "changed": (lambda: sm.MulticlassSVM().fit(ROWS, CLASSES > 0).set_params(C=5, kernel="rbf"), ROWS),
    "warm": (lambda: sm.MulticlassSVM(warm_start=True, tol=1e-4).fit(ROWS, CLASSES), ROWS),
    "subclass": (lambda: OwnSVM(C=2, note="kept").fit(ROWS, CLASSES), ROWS),
    "own-state": (lambda: LockedSVM().fit(ROWS, CLASSES), ROWS),
    "pipeline": (lambda: make_pipeline(sm.TableFeatures(), sm.MulticlassSVM()).fit(TABLE, CLASSES), TABLE),
    "search": (
        lambda: GridSearchCV(sm.SequenceSVM(), {"C": [0.1, 1]}, cv=2, scoring=make_scorer(metrics.chunk_f1)).fit(
            WORDS, TAGS
        ),
        WORDS,
    ),
    "taxonomy": (taxonomy.train, taxonomy.INPUTS),
    "arrows": (lambda: sm.TaxonomySVM(separator=">", kernel="rbf", loss="distance").fit(ROWS, PATHS), ROWS),
    "arrows-in-names": (lambda: sm.TaxonomySVM().fit(ROWS, PATHS), ROWS),
    "template": (sequence.train, sequence.INPUTS),
    "text": (lambda: sm.SequenceSVM(features=sm.TextFeatures(window=1, gazetteers=_NAMES)).fit(WORDS, TAGS), WORDS),
    "pruned": (lambda: sm.SequenceSVM(features="text").fit(WORDS, TAGS).prune(40), WORDS),
    "hashed": (lambda: sm.SequenceSVM(features=word_features, n_hash=64).fit(WORDS, TAGS).prune(12), WORDS),
    "frames": (lambda: sm.SequenceSVM(kernel="rbf").fit(FRAMES, STATES), FRAMES),
    "token-tables": (lambda: sm.SequenceSVM().fit([TABLE[:4], TABLE[4:8], TABLE[8:]], STATES), [TABLE[2:9]]),
    "alignment": (alignment.train, alignment.INPUTS),
    "local": (lambda: sm.AlignmentSVM(mode="local", start=sm.Aligner(match=2)).fit(PAIRS, alignment.ROWS), PAIRS),
    "homology": (homology.train, homology.INPUTS),
    "parser": (grammar.train, grammar.INPUTS),
    "rules": (
        lambda: sm.GrammarSVM(features="rules", parents=1).fit([tree.tagged() for tree in TREES], TREES),
        [tree.tagged() for tree in TREES],
    ),
    "structure": (structural.train, structural.INPUTS),
    "joint-kernel": (lambda: sm.StructuralSVM(KernelStructure()).fit(ROWS, list(map(Output, "abc" * 4))), ROWS),
    "unfitted": (_unfitted, None),
    "table-features": (lambda: sm.TableFeatures(ngrams=2).fit(TABLE), TABLE),
    "own-features": (lambda: OwnFeatures("kept").fit(TABLE), TABLE),
    "text-features": (lambda: sm.TextFeatures(window=0, affixes=1, gazetteers=_NAMES), WORDS[:1]),
    "template-alone": (lambda: sm.Template(sequence.TEMPLATE, "mine"), sequence.INPUTS[:1]),
    "aligners": (lambda: [sm.Aligner(sm.SubstitutionMatrix("AC", [[2, -1], [-1, 3]]), mode="local")], None),
    "alignments": (
        lambda: [sm.Aligner().align("ACGT", "AGT"), sm.Alignment.from_gapped("Ac-T", "AcGT", "upper")],
        None,
    ),
    "values": (
        lambda: [TREES, _document(), sm.Tagging(["a", "b"], ["X", "Y"], ["X", "O"]), sm.Profile("AC", np.eye(2))],
        None,
    ),
    "results": (lambda: [_tagger_results(), _document().entities(_document().tags)], None),
    "scores": (
        lambda: [
            metrics.chunk_report(TAGS, TAGS),
            metrics.token_report(TAGS, TAGS),
            metrics.bracket_scores(TREES, TREES),
            metrics.taxonomy_scores(["a/x", "b/z"], ["a/y", "b/z"]),
            metrics.EvalbParameters.from_text("DELETE_LABEL ."),
        ],
        None,
    ),
    "errors": (
        lambda: [
            sm.LimitError("too long"),
            sm.ModelFileError("cut short"),
            sm.InputWarning("guessed"),
            _error(lambda: sm.Tree.from_string("(S")),
            _error(lambda: sm.SequenceSVM().fit([["a", "b"]], [["X"]])),
        ],
        None,
    ),
    "names": (lambda: [sm.Structure(), sm.Tree, sm.MulticlassSVM, sm.load, sm.read_treebank, metrics.q_score], None),
}
IN_JOBLIB = ("rbf", "warm", "pipeline", "taxonomy", "template", "local", "homology", "rules", "joint-kernel", "values")

_ATTRIBUTES = """C kernel separator features start parents max_rounds note primal_ dual_ slacks_ history_ classes_ coef_
intercept_ support_ dual_coef_ n_features_in_ feature_names_in_ kinds_ nodes_ node_coef_ transitions_ edge_coef_
constraints_ gap_scores_ n_rounds_ settled_ best_params_ best_score_ window affixes text name ngrams kinds matrix mode
gap_open symbols values pairs trusted local words tags offsets record line labels true sequence rows phrases wrapper
f1 deleted label exact"""


def seen(value, X=None):
    """What users can see of an object, as JSON. Large arrays are summed up."""
    if isinstance(value, np.ndarray) and value.dtype.kind == "f" and value.size > 12:
        return [list(value.shape), seen(value.ravel() @ np.cos(np.arange(value.size)))]
    if isinstance(value, np.ndarray | np.generic) or sparse.issparse(value):
        return seen(value.toarray() if sparse.issparse(value) else value.tolist())
    if isinstance(value, float):
        return f"{round(value, 9) + 0.0:.7g}"
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, list | tuple | frozenset | set):
        items = [seen(item) for item in (sorted(value) if isinstance(value, frozenset | set) else value)]
        return [type(value).__name__, *items] if hasattr(value, "_fields") else items
    if isinstance(value, dict):
        return {str(key): seen(item) for key, item in value.items()}
    if hasattr(value, "__name__"):
        return value.__name__
    if isinstance(value, Exception):
        return [type(value).__name__, str(value)]
    found = {name: getattr(value, name) for name in _ATTRIBUTES.split() if hasattr(value, name)}
    if "history_" in found:
        found["history_"] = [entry["seconds"] for entry in found["history_"][-1:]]
    for name in ("predict", "decision_function", "predict_tokens", "transform"):
        if X is not None and hasattr(value, name):
            found[name] = getattr(value, name)(X)
    if isinstance(value, sm.Aligner):
        found["align"] = value.align("CACA", "ACC")
    if isinstance(value, sm.Alignment):
        found["score"] = value.score
    return {"class": type(value).__name__, **seen(found)}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    FOLDER.mkdir()
    objects = {name: make() for name, (make, _) in CASES.items()}
    # They are used before they are pickled, so that they hold whatever they cache.
    expected = {name: seen(objects[name], X) for name, (_, X) in CASES.items()}
    pickles = {name: pickle.dumps(each) for name, each in objects.items()}
    (FOLDER / "each.pickle.xz").write_bytes(lzma.compress(pickle.dumps(pickles)))
    joblib.dump({name: objects[name] for name in IN_JOBLIB}, FOLDER / "some.joblib", compress=("xz", 9))
    (FOLDER / "expected.json.xz").write_bytes(lzma.compress(json.dumps(expected).encode()))
