"""With NUMBA_DISABLE_JIT=1 the kernels run as Python, and every task gives the results of compiled code."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse

from structmargin import AlignmentSVM, GrammarSVM, MulticlassSVM, SequenceSVM, Tree
from structmargin.tasks.grammar.search.fixed_point import Plan
from tests.stored import alignment, grammar
from tests.stored.shared import plain, task_module

TASKS = [
    "multiclass",
    "taxonomy",
    "multilabel",
    "sequence",
    "alignment",
    "homology",
    "search",
    "grammar",
    "graph",
    "structural",
]


def fitted_models():
    """A name, a model and inputs for each task, and for the settings that have kernels of their own."""
    for name in TASKS:
        yield name, task_module(name).train(), task_module(name).INPUTS
    X, y = np.random.default_rng(0).normal(size=(18, 9)) + 8 * np.eye(9)[np.arange(18) % 9], np.arange(18) % 9
    yield "sparse rows", MulticlassSVM(C=0.1).fit(sparse.csr_array(X), y), sparse.csr_array(X)
    yield "kernel", MulticlassSVM(C=0.1, kernel="rbf", solver="cutting_plane").fit(X, y), X
    words, tags = [["Ann", "Lee", "left"], ["Oslo", "greets", "Ann"]], [["B-P", "I-P", "O"], ["B-L", "O", "B-P"]]
    tagger = SequenceSVM(C=0.1, n_hash=256, rescaling="slack", penalty="quadratic")
    yield "slack rescaling", tagger.fit(words, tags), words
    dicts = [[{"word": word, "length": len(word)} for word in sentence] for sentence in words]
    yield "feature dicts", SequenceSVM(C=0.1).fit(dicts, tags), dicts
    pairs = [tuple(row.replace("-", "") for row in rows) for rows in alignment.ROWS]
    yield "alignment, slack", AlignmentSVM(rescaling="slack").fit(pairs, alignment.ROWS), pairs
    tagged = [Tree.from_string(tree).tags for tree in grammar.TREES]
    parser = GrammarSVM().fit([Tree.from_string(tree).tagged() for tree in grammar.TREES], grammar.TREES)
    parser._model.grammar.plan = Plan.of(parser._model.grammar.tables)
    yield "parsing in integers", parser, [Tree.from_string(tree).tagged() for tree in grammar.TREES]
    yield "zero-one loss", GrammarSVM(features="rules", loss="zero_one").fit(tagged, grammar.TREES), tagged
    for rescaling in ("margin", "slack"):
        yield (
            f"rules, {rescaling}",
            GrammarSVM(features="rules", rescaling=rescaling).fit(tagged, grammar.TREES),
            tagged,
        )


def results():
    return {
        name: {"predictions": list(map(plain, model.predict(X))), "primal": model.primal_, "dual": model.dual_}
        for name, model, X in fitted_models()
    }


@pytest.mark.slow
def test_every_task_trains_and_predicts_as_it_does_compiled():
    program = (
        "import json, tests.native.test_debug_mode as cases, numba.core.event as event\n"
        "with event.install_recorder('numba:compiler_lock') as compiled: print(json.dumps(cases.results()))\n"
        "assert not compiled.buffer"
    )
    command, settings = [sys.executable, "-W", "error::RuntimeWarning", "-c", program], {"NUMBA_DISABLE_JIT": "1"}
    found = json.loads(subprocess.check_output(command, env=os.environ | settings, cwd=Path(__file__).parents[2]))
    for name, expected in results().items():
        assert found[name]["predictions"] == expected["predictions"], name
        # Sums round differently, so the solver may take other steps. Both runs must bracket the same optimum.
        assert max(found[name]["dual"], expected["dual"]) <= min(found[name]["primal"], expected["primal"]) + 1e-9, name
        assert found[name]["primal"] == pytest.approx(expected["primal"], rel=0.011), name
