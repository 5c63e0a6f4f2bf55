"""`load_predictor` predicts as the estimator does: alone, on many threads, and for one example as for a batch."""

import json
import pickle
import pickletools
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import structmargin as sm
from structmargin.base.examples import count, take
from structmargin.registry import TASKS
from tests import tiny
from tests.base import serving
from tests.stored.shared import FOLDER, STORED_MODELS, plain, task_module

ROWS = np.random.default_rng(0).normal(size=(14, 3))
CLASSES = list("abcabcabcabcab")
WORDS = ["red", "green", "blue"]
RECORDS = [
    {"size": size, "price": f"${k}.50", "day": f"2024-03-{k + 10}", "colour": WORDS[k % 3], "note": f"a b {k % 5} c"}
    for k, size in enumerate(ROWS[:, 0].tolist())
]


def tagger(tokens_of, **params):
    _, X, y = tiny.sequence()
    return sm.SequenceSVM(**params), [tokens_of(x) for x in X], y


def letters(words):
    return np.array([[len(word), word.istitle(), "e" in word] for word in words], float)


def with_context():
    _, X, y = tiny.alignment()
    return sm.AlignmentSVM(context=True), X, y


def with_rules():
    trees = [sm.Tree.from_string(tree) for tree in tiny.grammar()[2]]
    return sm.GrammarSVM(features="rules"), [tree.tags for tree in trees], trees


# Each gives an estimator and its training data, which are of plain Python, NumPy or SciPy.
MODELS = {
    "array": lambda: (sm.MulticlassSVM(), ROWS, CLASSES),
    "sparse": lambda: (sm.MulticlassSVM(), sparse.csr_array(ROWS), CLASSES),
    "records": lambda: (sm.MulticlassSVM(features=sm.TableFeatures(kinds={"note": "text"})), RECORDS, CLASSES),
    "texts": lambda: (sm.MulticlassSVM(), [f"{WORDS[k % 3]} thing {k % 4}" for k in range(14)], CLASSES),
    "rbf": lambda: (sm.MulticlassSVM(kernel="rbf"), ROWS, CLASSES),
    "functions": lambda: (sm.MulticlassSVM(features=serving.squares, kernel=serving.quadratic), ROWS, CLASSES),
    "taxonomy": tiny.taxonomy,
    "multilabel": tiny.multilabel,
    "words": tiny.sequence,
    "dicts": lambda: tagger(lambda words: [{"word": word, "size": len(word)} for word in words]),
    "template": lambda: tagger(lambda words: [[word] for word in words], features=sm.Template("U0:%x[0,0]\nB")),
    "kernel tagger": lambda: tagger(letters, kernel="poly"),
    "alignment": tiny.alignment,
    "context": with_context,
    "homology": tiny.homology,
    "search": tiny.search,
    "graph": tiny.graph,
    "parser": tiny.grammar,
    "rules": with_rules,
    "structure": lambda: (sm.StructuralSVM(serving.Signs()), ROWS.tolist(), [1, -1] * 7),
}
OBJECTS = {
    "functions": {"features": serving.squares, "kernel": serving.quadratic},
    "structure": {"structure": serving.Signs()},
}
# The methods that take a batch, with their further arguments.
METHODS = {
    "predict_proba": (),
    "predict_node_proba": (),
    "predict": (),
    "predict_kbest": (2,),
    "decision_function": (),
    "max_marginals": (),
    "predict_tokens": (),
    "predict_spans": (),
    "align": (),
}
every_model = pytest.mark.parametrize("name", MODELS)


def flat(result):
    """All that a result holds, as a flat list that `pytest.approx` can compare."""
    if isinstance(result, sm.Alignment):
        return [*result.gapped, result.score]
    if isinstance(result, sm.Document) or hasattr(result, "offsets"):
        return flat([result.words, result.offsets])
    if isinstance(result, sm.Tree):
        return [str(result)]
    if isinstance(result, list | tuple | np.ndarray):
        return ["[", *(value for item in result for value in flat(item)), "]"]
    return [result.item() if isinstance(result, np.generic) else result]


def singly(X):
    return [take(X, np.array([at])) for at in range(count(X))]


def calls_of(estimator, X):
    calls = [(name, (x, *more)) for name, more in METHODS.items() if hasattr(estimator, name) for x in [*singly(X), X]]
    if hasattr(estimator, "tokenize"):
        calls.append(("tokenize", ("Ann didn't leave.",)))
    if isinstance(estimator, sm.MulticlassSVM | sm.TaxonomySVM):
        calls.append(("explain", (singly(X)[0],)))
    elif hasattr(estimator, "explain") and estimator.kernel == "linear":
        calls.append(("explain", (X[0], 1)))
    return calls


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """For each model: its estimator, its inputs and its file."""
    folder, models = tmp_path_factory.mktemp("models"), {}
    for name, make in MODELS.items():
        estimator, X, y = make()
        estimator.set_params(tol=0.2).fit(X, y)
        if hasattr(estimator, "calibrate"):
            estimator.calibrate(X, y)
        estimator.save(folder / name)
        models[name] = estimator, X, folder / name
    return models


@pytest.fixture(scope="module")
def served(saved, tmp_path_factory):
    """Each model's results on each thread of a new process, and the modules that the process imported."""
    exchange = tmp_path_factory.mktemp("service") / "exchange"
    jobs = {name: (path, OBJECTS.get(name, {}), calls_of(model, X)) for name, (model, X, path) in saved.items()}
    exchange.write_bytes(pickle.dumps(jobs))
    subprocess.run([sys.executable, "-m", serving.__name__, exchange], cwd=Path(__file__).parents[2], check=True)
    return pickle.loads(exchange.read_bytes())


@every_model
def test_eight_threads_give_the_results_of_one_from_the_first_call(name, saved, served):
    estimator, X, _ = saved[name]
    expected = flat([getattr(estimator, method)(*arguments) for method, arguments in calls_of(estimator, X)])
    assert [flat(results) for results in served[0][name]] == [expected] * serving.N_THREADS


def test_no_model_imports_scikit_learn_or_pandas(saved, served):
    assert {estimator._model.name for estimator, _, _ in saved.values()} == TASKS.keys()
    assert {"sklearn", "pandas", "structmargin.engine.solvers.solve"}.isdisjoint(served[1])


@every_model
def test_one_example_gets_the_result_that_it_gets_in_a_batch(name, saved):
    _, X, path = saved[name]
    predictor = sm.load_predictor(path, **OBJECTS.get(name, {}))
    for method, more in METHODS.items():
        if call := getattr(predictor, method, None):
            # BLAS may round the product of one row otherwise than that of many.
            assert flat([call(x, *more)[0] for x in singly(X)]) == pytest.approx(flat(call(X, *more)), abs=1e-12)


@pytest.mark.parametrize("columns", [["size"], ["size", "count"], ["size", "count", "flag", "colour", "day"]])
def test_one_row_of_a_data_frame_gets_the_features_that_it_gets_in_a_batch(columns):
    frame = pd.DataFrame(RECORDS).assign(count=np.arange(14) % 4, flag=ROWS[:, 1] > 0)[columns]
    features = sm.TableFeatures().fit(frame)
    rows = [features.transform(row) for row in singly(frame[columns[::-1]])]
    assert (sparse.vstack(list(map(sparse.csr_array, rows))) != sparse.csr_array(features.transform(frame))).nnz == 0


@every_model
def test_a_predictor_has_the_prediction_methods_and_none_that_trains(name, saved):
    estimator, _, path = saved[name]
    predictor = sm.load_predictor(path, **OBJECTS.get(name, {}))
    shared = [*METHODS, "tokenize", "explain", "classes_", "n_features_in_", "feature_names_in_"]
    assert [hasattr(predictor, each) for each in shared] == [hasattr(estimator, each) for each in shared]
    assert flat(getattr(predictor, "classes_", [])) == flat(getattr(estimator, "classes_", []))
    assert not any(hasattr(predictor, each) for each in ("fit", "calibrate", "prune", "set_params"))


@every_model
def test_a_predictor_is_pickled_under_public_names(name, saved):
    estimator, X, path = saved[name]
    pickled = pickle.dumps(sm.load_predictor(path, **OBJECTS.get(name, {})))
    assert flat(pickle.loads(pickled).predict(X)) == flat(estimator.predict(X))
    assert not any(str(text).startswith("structmargin.") for _, text, _ in pickletools.genops(pickled))


@pytest.mark.parametrize(("task", "version"), STORED_MODELS)
def test_a_stored_model_predicts_what_it_did(task, version):
    folder, module = FOLDER / f"format-{version}", task_module(task)
    predictor = sm.load_predictor(folder / f"{task}.ssvm", **getattr(module, "OBJECTS", {}))
    expected = json.loads((folder / f"{task}.json").read_text())["predictions"]
    assert [plain(prediction) for prediction in predictor.predict(module.INPUTS)] == expected


def test_a_missing_structure_is_asked_for(saved):
    with pytest.raises(sm.ModelFileError, match=r"Pass it again from Python: .*structure=\.\.\."):
        sm.load_predictor(saved["structure"][2])
