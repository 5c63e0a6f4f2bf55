"""`structmargin report`."""

import math
import re
import subprocess
import sys
import warnings
from collections import Counter

import numpy as np
import pytest

import structmargin
from structmargin import MulticlassSVM, SequenceSVM, TaxonomySVM
from structmargin.engine.solvers.run import Run
from tests.cli.commands import run
from tests.report.pages import AWKWARD, AWKWARD_SHOWN, WRITERS, parsed, report, text_of, texts, tiles, write_table

# The sections about the model, those that data adds, and a tile with its key in `evaluate --json`.
EXPECTED = {
    "multiclass": (["Strongest features"], ["Confusions"], ("accuracy", "accuracy")),
    "taxonomy": (["Taxonomy", "Strongest features"], ["Confusions"], ("hierarchical F1", "f1")),
    "multilabel": (["Label pairs", "Strongest features"], [], ("mean F1 of rows", "f1")),
    "sequence": (["Transitions", "Strongest features"], ["Confusions", "Tagged text"], ("chunk F1 (lenient)", "f1")),
    "alignment": (["Substitution matrix"], ["Alignments"], ("Q: trusted pairs recovered", "q")),
    "homology": (["Substitution matrix"], ["Alignments"], ("homologues found", "accuracy")),
    "search": (["Substitution matrix"], ["Hits"], ("mean average precision", "map")),
    "graph": (["Label pairs", "Strongest features"], ["Confusions", "Labelled graphs"], ("node accuracy", "accuracy")),
    "grammar": (["Rules"], ["Trees"], ("bracket F1", "f1")),
}


def findings(page):
    return texts(page["Worst mistakes"], "article/p/b")


def lines(page):
    return [int(re.search(r"line (\d+)", place)[1]) for place in texts(page["Worst mistakes"], "article/p[1]/span")]


def saved(model, folder):
    model.save(folder / "model.ssvm")
    return folder / "model.ssvm"


@pytest.mark.parametrize("task", WRITERS)
def test_a_model_alone(trained, task):
    model, _ = trained(task)
    page, fitted = report(model), structmargin.load(model)
    assert list(page) == ["Certificate", *EXPECTED[task][0], "Settings"]
    figures = tiles(page["Certificate"])
    assert float(figures["primal"].replace(",", "")) == pytest.approx(fitted.primal_, rel=1e-5)
    assert float(figures["dual"].replace(",", "")) == pytest.approx(fitted.dual_, rel=1e-5)
    assert len(page["Certificate"].findall(".//svg")) == 2
    assert "max_iter = 40" in texts(page["Settings"], ".//li")


@pytest.mark.parametrize("task", WRITERS)
def test_the_scores_are_those_of_evaluate(trained, task):
    own, added, (tile, key) = EXPECTED[task]
    page, scores = report(*trained(task), "--examples", 2), run("evaluate", *trained(task), "--json").json
    confusions, samples = [title for title in added if title == "Confusions"], [t for t in added if t != "Confusions"]
    assert list(page) == ["Scores", "Worst mistakes", *confusions, "Certificate", *samples, *own, "Settings"]
    assert 0 <= scores[key] < 1
    assert tiles(page["Scores"])[tile] == f"{scores[key]:.2%}"
    assert float(tiles(page["Scores"])["mean loss"]) == pytest.approx(scores["loss"], rel=1e-3)
    assert len(findings(page)) == 2


@pytest.mark.parametrize(
    ("task", "section", "text"),
    [
        ("multiclass", "Scores", AWKWARD_SHOWN),
        ("multiclass", "Confusions", AWKWARD_SHOWN),
        ("multiclass", "Worst mistakes", f"{AWKWARD_SHOWN} word"),
        ("taxonomy", "Taxonomy", "<i>$"),
        ("multilabel", "Label pairs", "<i>$"),
        ("multilabel", "Worst mistakes", "<i>$"),
        ("sequence", "Tagged text", AWKWARD_SHOWN),
        ("sequence", "Transitions", "B-<i>"),
        ("sequence", "Strongest features", "<script>"),
        ("alignment", "Alignments", "<"),
        ("homology", "Substitution matrix", "&"),
        ("graph", "Label pairs", "<script>"),
        ("graph", "Labelled graphs", "<script>"),
        ("grammar", "Trees", "<script>a"),
        ("grammar", "Scores", "<i>"),
    ],
)
def test_text_stays_text(trained, task, section, text):
    assert text in text_of(report(*trained(task))[section])


def test_a_files_name_stays_text(trained, tmp_path):
    model = tmp_path / "<img>&.ssvm"
    model.write_bytes(trained("multiclass")[0].read_bytes())
    assert run("report", model, "-o", tmp_path / "page.html").status == 0
    page = parsed((tmp_path / "page.html").read_text("utf-8"))
    assert page.findtext("head/title") == page.findtext(".//h1") == "<img>&.ssvm"
    assert {link.get("href")[1:] for link in page.iter("a")} == {section.get("id") for section in page.iter("section")}


@pytest.mark.parametrize("task", ["multiclass", "sequence", "grammar"])
def test_a_page_without_the_datas_words(trained, task):
    page = report(*trained(task), "--examples", 0, "--top", 0)
    assert "Wrong: " in text_of(page["Worst mistakes"])
    assert not re.search("word[012]|York|Ann", "".join(map(text_of, page.values())))


def test_mistakes_are_ranked_by_cost_and_then_by_margin(tmp_path):
    random = np.random.default_rng(0)
    y = random.integers(3, size=1500) * 10
    X = (y[:, None] / 30 + random.normal(size=(len(y), 2))).round(4)
    model = MulticlassSVM(loss={(0, 20): 1.5}, C=0.1, tol=0.1).fit(X[:200], y[:200])
    data = write_table(tmp_path / "test.csv", ("p", "q", "label"), zip(*X.T, y, strict=True))
    scores, predicted = model.decision_function(X), model.predict(X)
    margins = scores.max(axis=1) - scores[np.arange(len(y)), y // 10]
    wrong = sorted(np.flatnonzero(predicted != y), key=lambda k: ((y[k], predicted[k]) != (0, 20), -margins[k]))
    page = report(saved(model, tmp_path), data, "--examples", 400)
    assert lines(page) == [k + 2 for k in wrong[:400]]
    assert findings(page)[0] == "0 taken for 20" and findings(page)[-1] != findings(page)[0]
    assert f"Wrong: {len(wrong):,} of 1,500 examples." in text_of(page["Worst mistakes"])
    pairs = Counter(zip(y, predicted, strict=True))
    assert {*texts(page["Confusions"], ".//title")} == {f"true {a}, predicted {b}: {n}" for (a, b), n in pairs.items()}


def test_no_mistakes_and_a_class_that_the_model_lacks(tmp_path):
    model = saved(MulticlassSVM(C=100).fit(["cats purr", "dogs bark"], ["cat", "dog"]), tmp_path)
    rows = [("cats purr", "cat"), ("dogs bark", "dog"), ("dogs howl", "wolf")]
    page = report(model, write_table(tmp_path / "right.csv", ("text", "label"), rows[:2]))
    assert "makes no mistake" in text_of(page["Worst mistakes"])
    page = report(model, write_table(tmp_path / "wrong.csv", ("text", "label"), rows))
    assert findings(page) == ["wolf taken for dog"]
    assert "the model lacks the true class" in text_of(page["Worst mistakes"])


def test_a_taxonomy_counts_examples_at_every_node(tmp_path):
    labels = ["pet/cat", "pet/dog", "tool/saw"]
    model = saved(TaxonomySVM(C=100).fit(["purr", "bark", "blade"], labels), tmp_path)
    rows = [("purr", "pet/cat"), ("purr", "pet/dog"), ("bark", "pet/fish"), ("blade", "pet/cat"), ("blade", "tool/saw")]
    page = report(model, write_table(tmp_path / "test.csv", ("text", "label"), rows))
    bars = {"pet: 3/4", "pet/cat: 1/2", "pet/dog: 0/1", "pet/fish: 0/1", "tool: 1/1", "tool/saw: 1/1"}
    assert {*texts(page["Taxonomy"], ".//title")} == bars
    assert lines(page) == [5, 3, 4]
    assert findings(page)[0] == "pet/cat taken for tool/saw"
    assert "true pet, predicted pet: 3" in texts(page["Confusions"], ".//title")


def test_a_lattice_with_a_named_root(tmp_path):
    taxonomy = {"all": ["men", "women"], "men": ["boots", "ties"], "women": ["boots", "skirts"], "boots": ["tall"]}
    rows = [("a", 1, "tall"), ("b", 2, "ties"), ("c", 3, "skirts")]
    X = {"code": [row[0] for row in rows], "size": [row[1] for row in rows]}
    model = saved(TaxonomySVM(C=100, taxonomy=taxonomy).fit(X, [row[2] for row in rows]), tmp_path)
    page = report(model, write_table(tmp_path / "test.csv", ("code", "size", "label"), rows))
    names = texts(page["Taxonomy"], ".//text")
    assert [names.count(name) for name in ("boots", "boots (again)", "tall")] == [1, 1, 1]
    assert {"men", "women"} <= {*texts(page["Confusions"], ".//text")}


def test_taggings_are_ranked_by_their_wrong_tokens(trained):
    model, data = trained("sequence")
    sentences = [
        [line.split("\t") for line in block.split("\n") if line] for block in data.read_text("utf-8").split("\n\n")
    ]
    predicted = structmargin.load(model).predict([[word for word, _ in sentence] for sentence in sentences])
    pairs = zip(sentences, predicted, strict=True)
    errors = [sum(tag != guess for (_, tag), guess in zip(*pair, strict=True)) for pair in pairs]
    shown = [int(finding.split()[0]) for finding in findings(report(model, data, "--examples", 100))]
    assert shown == sorted(filter(None, errors), reverse=True)


def test_a_tasks_own_options_reach_the_scores(trained):
    assert "chunk F1 (strict)" in tiles(report(*trained("sequence"), "--strict")["Scores"])
    assert "leaves 1 sentence out" in text_of(report(*trained("grammar"), "--evalb")["Scores"])


def test_a_tagger_of_numbered_features_and_labels(tmp_path):
    model = SequenceSVM(C=10).fit([np.eye(2), np.eye(2)[::-1]], [[1, 2], [2, 1]])
    (tmp_path / "test.dat").write_text("1 qid:1 1:1\n2 qid:1 2:1\n1 qid:2 2:1\n1 qid:2 1:1\n")
    page = report(saved(model, tmp_path), tmp_path / "test.dat")
    assert (findings(page), lines(page)) == (["1 of 2 tokens wrong"], [3])
    assert "#2" in text_of(page["Worst mistakes"])


TOKENS = "sentence,word,size,label\n1,up,1,A\n1,down,2,B\n2,down,2,B\n2,up,1,{}\n"


@pytest.mark.parametrize(
    ("task", "suffix", "text", "labels", "options", "finding"),
    [
        ("multiclass", "svm", "1 1:1\n2 2:1\n{} 1:1 3:1\n", "12", [], "2 taken for 1"),
        (
            "taxonomy",
            "csv",
            "x,top,leaf\np,a,b\nq,c,\np,a,{}\n",
            "bd",
            ["--label=2", "--label=3"],
            "a/d taken for a/b",
        ),
        ("sequence", "csv", TOKENS, "AB", [], "1 of 2 tokens wrong"),
        ("sequence", "jsonl", '{{"text": "Ann sings", "spans": [[0, 3, "{}"]]}}\n', "AB", [], "1 of 2 tokens wrong"),
        ("alignment", "csv", "a,b\nx y z,{}\n", ["x - z", "x z -"], ["--tokens"], "1 of 2 trusted pairs missed"),
        ("alignment", "csv", "a,b\nMKWCD,{}\n", ["MK-CD", "MKC-D"], ["--mode=local", "--context"], "1 of 4 trusted"),
        ("grammar", "mrg", "(S ({} (D a) (N b)) (V c))\n", ["NP", "X"], ["--input=words"], "1 missed, 1 spurious"),
    ],
)
def test_other_forms_of_data(tmp_path, task, suffix, text, labels, options, finding):
    train, test = tmp_path / f"train.{suffix}", tmp_path / f"test.{suffix}"
    for path, label in zip((train, test), labels, strict=True):
        path.write_text(text.format(label))
    outcome = run("train", task, train, "-o", tmp_path / "model.ssvm", "-C", 10, "--n-jobs", 1, *options)
    assert outcome.status == 0, outcome.err
    (found,) = findings(report(tmp_path / "model.ssvm", test))
    assert found.startswith(finding)


def test_a_homologue_without_decoys(trained, tmp_path):
    page = report(trained("homology")[0], write_table(tmp_path / "a.csv", ("a", "b", "label"), [("DEF", "EFG", 1)]))
    assert texts(page["Alignments"], "article/p/b") == ["No decoy"] and page["Scores"].find(".//svg") is None


def test_a_chart_of_very_many_examples_is_a_sample(trained, tmp_path):
    page = report(trained("alignment")[0], write_table(tmp_path / "a.csv", ("a", "b"), [("DEF", "EFG")] * 4001))
    assert "1,334 of 4,001 examples" in text_of(page["Scores"])
    assert len(page["Scores"].findall(".//circle")) == 1334 + 1


def test_a_sentence_with_no_parse(trained):
    assert "No parse, in 2 words" in findings(report(*trained("grammar")))


def test_homology_says_that_it_chose_alignments(trained):
    assert "missing part of the output for 8 examples" in text_of(report(trained("homology")[0])["Certificate"])


@pytest.mark.parametrize(
    ("task", "section", "text"),
    [
        ("multiclass", "Support rows", "It keeps"),
        ("taxonomy", "Taxonomy", "support rows"),
        ("sequence", "Transitions", "(start)"),
    ],
)
def test_a_kernel_model(trained, task, section, text):
    model, data = trained(task, "--kernel", "rbf")
    page = report(model)
    assert text in text_of(page[section]) and "Strongest features" not in page
    assert findings(report(model, data))


WORDS, TAGS = [["a", "b", "a"], ["a", "b", "b"], ["a", "b", "a"]], [["X", "Y", "X"], ["Y", "Y", "X"], ["X", "X", "Y"]]


def certificate_of(model, folder):
    section = report(saved(model, folder))["Certificate"]
    return section.findtext("p"), section.find("p").get("class"), tiles(section), section.findall(".//svg")


def fitted(**params):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return SequenceSVM(**params).fit(WORDS, TAGS)


@pytest.mark.parametrize(
    ("params", "verdict", "proven", "sound"),
    [
        ({}, "Converged after", True, True),
        ({"epsilon": 0.1, "solver": "cutting_plane"}, "Converged after", True, True),
        ({"max_iter": 1, "tol": 1e-9}, "Stopped early after 1 pass.", True, False),
        ({"certify": False, "rescaling": "slack"}, "No gap is proven, because the search was not exact", False, False),
        ({"C": math.inf, "max_iter": 5}, "do not separate the examples", False, False),
    ],
)
def test_the_certificate_claims_only_what_was_proven(tmp_path, params, verdict, proven, sound):
    text, looks, figures, plots = certificate_of(fitted(**params), tmp_path)
    assert verdict in text and ("lies between" in text) == proven
    assert (figures["gap"] != "not proven", looks == "verdict", len(plots)) == (proven, sound, 2)


def test_a_pruned_model_loses_its_proof(tmp_path):
    text, _, figures, _ = certificate_of(fitted().prune(max_weights=1), tmp_path)
    assert "changed after training" in text and figures["gap"] == "not proven"


@pytest.mark.parametrize("passes", [0, 2])
def test_an_interrupted_model(tmp_path, monkeypatch, passes):
    record = Run.record

    def interrupting(self, *arguments, **more):
        if len(self.history) == passes:
            raise KeyboardInterrupt
        record(self, *arguments, **more)

    monkeypatch.setattr(Run, "record", interrupting)
    model = SequenceSVM(tol=1e-9)
    with pytest.raises(KeyboardInterrupt):
        model.fit(WORDS, TAGS)
    text, _, figures, plots = certificate_of(model, tmp_path)
    assert text.startswith(f"Interrupted after {passes} passes. No gap is proven")
    assert (figures["gap"], len(plots)) == ("not proven", 2 if passes else 0)


def test_the_page_needs_neither_matplotlib_nor_scikit_learn(trained, tmp_path):
    program = "import sys; sys.modules.update(matplotlib=None, sklearn=None); from structmargin.cli import main; main()"
    subprocess.run(
        [sys.executable, "-c", program, "report", *trained("sequence"), "-o", tmp_path / "a.html"], check=True
    )
    assert (tmp_path / "a.html").read_text("utf-8") == run("report", *trained("sequence"), "-o", "-").out


def test_a_failure_leaves_every_file_as_it_was(trained, tmp_path):
    model, data = trained("multiclass")
    page, unlabelled = tmp_path / "page.html", write_table(tmp_path / "new.csv", ("size", "remark"), [(1, AWKWARD)])
    page.write_text("earlier")
    before = [path.read_bytes() for path in (model, data, page)]
    for arguments, cause in [
        ([model, data], "--output"),
        ([model, "--force", "-o", model], "will not be overwritten"),
        ([model, data, "--force", "-o", data], "will not be overwritten"),
        ([model, tmp_path / "absent.csv", "--force", "-o", page], "absent.csv"),
        ([model, unlabelled, "--force", "-o", page], "new.csv"),
        ([model, "--force", "-o", tmp_path / "absent" / "page.html"], "absent"),
        ([data, "--force", "-o", page], "model"),
    ]:
        outcome = run("report", *arguments)
        assert outcome.status in (1, 2) and cause in outcome.err
    assert [path.read_bytes() for path in (model, data, page)] == before
