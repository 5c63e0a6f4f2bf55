"""TaxonomySVM as its users meet it: the forms of labels and taxonomies, prediction, metrics and errors."""

import json
import pickle

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV

from structmargin import InputError, LimitError, ModelFileError, TaxonomySVM, load
from structmargin.metrics import taxonomy_scores, tree_loss
from structmargin.tasks.taxonomy.formats.hierarchy_files import read_taxonomy

PATHS = ["men/shoes", "women/shoes", "men/hats", "men", "gifts"]
X = np.eye(5)
PAIRS = [("pet", "cat"), ("pet", "dog"), ("tool", "saw")]


def fit(y=PATHS, **params):
    return TaxonomySVM(**{"C": 100, **params}).fit(np.eye(len(y)), y)


def test_paths_give_leaves_and_labelled_inner_nodes():
    model = fit()
    assert model.classes_.tolist() == sorted(PATHS)
    assert model.nodes_.tolist() == ["gifts", "men", "women", "men/hats", "men/shoes", "women/shoes"]
    assert model.predict(X).tolist() == PATHS
    assert model.predict(X[:0]).shape == (0,)
    assert model.score(X, PATHS) == 0
    assert model.score(X[:2], ["men/hats", "men/hats"], sample_weight=[3, 1]) == -(3 * 1 + 2) / 4


def test_the_same_name_under_two_parents_is_two_classes():
    tree = ["men/shoes", "women/shoes", "men/hats"]
    assert len(fit(tree).classes_) == 3
    assert taxonomy_scores(["men/shoes"], ["women/shoes"], taxonomy=tree).distance == 4
    assert taxonomy_scores(["men/shoes"], ["men/hats"], taxonomy=tree).distance == 2


@pytest.mark.parametrize(
    ("labels", "separator"),
    [
        (["/a/b", "/a/c/", "/d"], "/"),
        (["A & B > C/D", "A & B > E", "F"], ">"),
        ([-7, 40, 900], "/"),
        ([True, False], "/"),
    ],
)
def test_labels_come_back_as_given(labels, separator):
    predicted = fit(labels, separator=separator).predict(np.eye(len(labels))).tolist()
    assert predicted == labels
    assert list(map(type, predicted)) == list(map(type, labels))


@pytest.mark.parametrize("blank", ["", " ", None, np.nan, pd.NA])
@pytest.mark.parametrize("container", [list, pd.DataFrame])
def test_a_column_for_each_level(blank, container):
    rows = [[*path.split("/"), blank][:2] for path in PATHS]
    model = fit(container(rows))
    assert model.predict(X).tolist() == [[*path.split("/"), ""][:2] for path in PATHS]
    assert np.array_equal(model.coef_, fit().coef_)
    assert model.score(X, container(rows)) == 0


def test_levels_may_hold_the_separator_and_numbers():
    model = fit([("AC/DC", 1), ("AC/DC", 2), ("AC", "DC")])
    assert model.predict(np.eye(3), within=("AC/DC",)).tolist()[:2] == [["AC/DC", 1], ["AC/DC", 2]]


@pytest.mark.parametrize(
    "taxonomy",
    [
        PAIRS[::-1],
        np.array(PAIRS),
        pd.DataFrame(PAIRS),
        [(None, "pet"), *PAIRS],
        {"pet": {"dog", "cat"}, "tool": "saw"},
        {"pet": {"cat": {}, "dog": None}, "tool": [{"saw": []}]},
        nx.DiGraph(PAIRS),
    ],
)
def test_every_form_of_taxonomy_gives_the_same_model(taxonomy, tmp_path):
    labels = ["cat", "dog", "saw"]
    fit(labels, taxonomy=taxonomy).save(tmp_path / "m")
    assert np.array_equal(load(tmp_path / "m").coef_, fit(labels, taxonomy=PAIRS).coef_)


def test_a_class_without_examples_is_reached_through_its_ancestors():
    model = fit(["a/1", "a/2", "b/1"], taxonomy=["a/1", "a/2", "a/3", "b/1", "b/2"], fit_intercept=False)
    assert [label for label, _ in model.predict_kbest([[1, 1, 0]], 3)[0]][2] == "a/3"
    assert model.predict([[0, 0, -1]], within="b").tolist() == ["b/2"]


def test_k_best_within_and_backing_off():
    model = fit()
    scores, ranked = model.decision_function(X), model.predict_kbest(X, 10)
    for row, best in zip(scores, ranked, strict=True):
        assert dict(best) == dict(zip(model.classes_, row, strict=True))
        assert [score for _, score in best] == sorted(row, reverse=True)
    assert [best[0][0] for best in ranked] == PATHS
    assert set(model.predict(X, within="women")) == {"women/shoes"}
    assert {label for label, _ in model.predict_kbest(X, 9, within="men")[1]} == {"men", "men/hats", "men/shoes"}
    mixed = [X[0], (X[0] + X[2]) / 2, (X[1] + X[4]) / 2]
    assert model.predict(mixed, min_margin=0.5).tolist() == ["men/shoes", "men", None]
    assert model.predict(mixed, within="men", min_margin=np.inf).tolist() == ["men"] * 3


def test_weights_by_level_equal_weights_by_node():
    by_node = fit(node_weights={"men": 0.5, "women": 0.5, "gifts": 0.5})
    assert np.array_equal(fit(node_weights=[0.5, 1]).coef_, by_node.coef_)
    assert not np.allclose(by_node.coef_, fit().coef_)


def test_metrics():
    scores = taxonomy_scores(["a/b/c", "a/b/c", "a/d", "e"], ["a/b/c", "a/b", "e", None])
    assert scores.accuracy == 1 / 4
    assert scores.tree_loss == (0 + 1 + 3 + 3) / 4
    assert scores.level_accuracy == (2 / 4, 2 / 3, 1 / 2)
    assert (scores.precision, scores.recall, scores.f1) == (5 / 6, 5 / 9, 10 / 15)
    assert taxonomy_scores(["pet/cat"], ["tool/saw"])[-3:] == (0.0, 0.0, 0.0)
    assert taxonomy_scores(["cat"], ["saw"], taxonomy=[("all", "pet"), ("all", "tool"), *PAIRS])[-3:] == (0.0, 0.0, 0.0)
    assert tree_loss(["pet/cat"], ["pet/dog"]) == 1


def test_unseen_paths_are_scored_unless_the_taxonomy_is_declared():
    assert fit().score(X[:1], ["men/socks"]) == -1
    with pytest.raises(InputError, match="sample 0: the taxonomy has no node 'men/socks'"):
        fit(taxonomy=PATHS).score(X[:1], ["men/socks"])


@pytest.mark.parametrize(
    ("labels", "params", "message"),
    [
        (["a", "b"], {"taxonomy": [("top", "a"), ("a", "b"), ("b", "c"), ("c", "a")]}, "cycle: 'a' → 'b' → 'c' → 'a'"),
        (["a", "b"], {"taxonomy": {"a": ["a", "b"]}}, "cycle: 'a' → 'a'"),
        (["cat", "dog", "emu"], {"taxonomy": PAIRS}, "sample 2: the taxonomy has no node 'emu'"),
        (["a/b", ""], {}, "sample 1: the path '' is empty"),
        (["a/b", "/"], {}, "sample 1: the path '/' is empty"),
        (["a/b", None], {}, "sample 1: the path None is empty"),
        (["a//b", "c"], {}, "sample 0: the path 'a//b' has an empty level"),
        ([("a", "b"), ("", "c")], {}, "sample 1: .* has an empty level"),
        ([("a", "b"), "c"], {}, "mix rows of levels and single values"),
        (["a", 0.5], {}, "sample 1: 0.5 cannot name a class"),
        (["a/b", "a/b"], {}, "only one class, 'a/b'"),
        (PATHS, {"taxonomy": []}, "taxonomy is empty"),
        (PATHS, {"taxonomy": [("a", "b", "c")]}, r"not a \(parent, child\) pair"),
        (PATHS, {"taxonomy": nx.Graph(PAIRS)}, "must be directed"),
        (PATHS, {"separator": ""}, "separator must be"),
        (PATHS, {"loss": "hamming"}, "loss must be"),
        (PATHS, {"loss": {("men", "kids"): 2}}, "no node 'kids'"),
        (PATHS, {"loss": {("men", "gifts"): -1}}, "at least 0"),
        (PATHS, {"loss": {("men", "men"): 1}}, "must be 0"),
        (PATHS, {"node_weights": [1]}, "has 2 levels"),
        (PATHS, {"node_weights": {"men": np.nan}}, "finite"),
    ],
)
def test_errors_name_the_fault(labels, params, message):
    with pytest.raises(InputError, match=message):
        fit(labels, **params)


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_features_must_be_finite(value):
    bad = X.copy()
    bad[1, 2] = value
    for call in (lambda: TaxonomySVM().fit(bad, PATHS), lambda: fit().predict(bad)):
        with pytest.raises(InputError, match="sample 1: feature 2"):
            call()


def test_limits(monkeypatch):
    with pytest.raises(LimitError, match=r"weights in bytes is [\d,]+, above"):
        TaxonomySVM().fit(sparse.eye_array(200, 50_000_000, format="csr"), [f"{k % 7}/{k}" for k in range(200)])
    chain = [(k, k + 1) for k in range(3000)]
    assert fit([0, 3000], taxonomy=chain, loss="zero_one").predict(np.eye(2)).tolist() == [0, 3000]
    monkeypatch.setenv("STRUCTMARGIN_MAX_TREE_DEPTH", "100")
    for labels, taxonomy in (([0, 1], chain), (["a/" * 200, "b"], None)):
        with pytest.raises(LimitError, match="STRUCTMARGIN_MAX_TREE_DEPTH"):
            fit(labels, taxonomy=taxonomy)


def test_scikit_learn_conventions_and_threads():
    rng = np.random.default_rng(0)
    rows, y = np.tile(X, (60, 1)) + rng.normal(size=(300, 5)) / 3, PATHS * 60
    model = TaxonomySVM(C=3).fit(rows, y)
    assert repr(clone(model)) == "TaxonomySVM(C=3)"
    assert np.array_equal(pickle.loads(pickle.dumps(model)).predict(rows), model.predict(rows))
    for n_jobs in (2, 4):
        assert np.array_equal(TaxonomySVM(C=3, n_jobs=n_jobs).fit(rows, y).coef_, model.coef_)
    search = GridSearchCV(TaxonomySVM(), {"share_weights": [False, True]}, cv=2, n_jobs=2).fit(rows, y)
    assert -0.3 < search.best_score_ < 0


def test_shards_that_lack_classes_agree_with_one_process():
    whole, task = fit()._model, TaxonomySVM()._new_model()
    task.adopt([task.survey(X[3:], PATHS[3:]), task.survey(X[:1], PATHS[:1]), task.survey(X[1:3], PATHS[1:3])])
    assert task.hierarchy.taxonomy.keys == whole.hierarchy.taxonomy.keys
    assert task.problem(X[:1], PATHS[:1]).space.size == whole.problem(X, PATHS).space.size


def test_a_stored_tree_that_does_not_fit_the_weights_is_refused(tmp_path):
    model = fit()
    model._model._seen += ["more/classes", "and/more"]
    model.save(tmp_path / "m")
    with pytest.raises(ModelFileError, match="damaged"):
        load(tmp_path / "m")


@pytest.mark.parametrize(
    "text",
    [
        "pet cat\npet  dog\n\ntool saw",
        "# my tree\r\npet\tcat\r\npet\tdog\r\ntool\tsaw\r\n",
        '\ufeffParent,Child\npet,"cat"\npet, dog\ntool,saw\n',
        "child;parent\ncat;pet\ndog;pet\nsaw;tool\npet;\n",
        "sep=,\nid,name,parent,remarks,\n1,pet,,,\n2,cat,pet,purrs,\n,,,,\n3,dog,pet,,\n4,saw,tool,,\n",
        "name\tid\tparent_id\nPets\tpet\t\nCats\tcat\tpet\nDogs\tdog\tpet\nSaws\tsaw\ttool\n",
        '{"pet ": [" cat", "dog"], "tool": "saw "}',
        json.dumps(PAIRS),
        '{"pet": ["cat"], "tool": {"saw": {}}, "pet": "dog"}',
    ],
)
def test_taxonomy_files(text, tmp_path):
    (tmp_path / "tree").write_bytes(text.encode())
    taxonomy = read_taxonomy(tmp_path / "tree")
    assert [(parent, child) for parent in sorted(taxonomy) for child in taxonomy[parent]] == PAIRS


@pytest.mark.filterwarnings("ignore:.*as a title")
@pytest.mark.parametrize(
    "text",
    [
        "Our shelves\n\nHome > Pots, Pans\nHome > Rugs\n",
        'category\n"Home > Pots, Pans"\nHome > Rugs\n',
        "path;remarks\nHome > Pots, Pans;new\nHome > Rugs;\n",
        "# version 2\n1 - Home > Pots, Pans\n20 - Home > Rugs\n",
    ],
)
def test_files_of_paths_as_people_save_them(text, tmp_path):
    (tmp_path / "tree").write_text(text)
    assert read_taxonomy(tmp_path / "tree") == ["Home > Pots, Pans", "Home > Rugs"]


def test_a_first_pair_that_may_be_a_header_is_refused(tmp_path):
    (tmp_path / "tree").write_text("Aisle,Shelf\npet,cat\npet,dog\ntool,saw\n")
    with pytest.raises(InputError, match=r"line 1: 'Aisle', 'Shelf' may be a header.*parent and child"):
        read_taxonomy(tmp_path / "tree")


@pytest.mark.parametrize(
    ("paths", "separator"),
    [(["Home & Garden", "Home & Garden > Pots, Pans"], ">"), (["a/b", "c"], "/"), (["a b/c", "a b/d"], "/")],
)
def test_a_file_of_paths(paths, separator, tmp_path):
    (tmp_path / "tree").write_text("\n".join(paths))
    assert read_taxonomy(tmp_path / "tree", separator) == paths


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\na,c\nb,c,d\n", "tree, line 3: the row has 3 cells"),
        ("parent,child,note\na,b,x\na,,y\n", "tree, line 3: the column 'child' is empty"),
        ('{"a":\n[}', "tree, line 2: not valid JSON"),
        ("cat,pet\ndog,pet\nsaw,tool\n", "tree, line 1: only the second column repeats"),
        ("parent,child\npets,cat\nPets,dog\n", "tree: the parents 'Pets', 'pets' differ only in case"),
        ("a b\nb a\n", "tree: the taxonomy has a cycle"),
        ("", "tree: .*empty"),
        ("[" * 100_000, "nested too deeply"),
    ],
    ids=range(8),
)
def test_bad_taxonomy_files(text, message, tmp_path):
    (tmp_path / "tree").write_text(text)
    with pytest.raises(InputError, match=message):
        read_taxonomy(tmp_path / "tree")
