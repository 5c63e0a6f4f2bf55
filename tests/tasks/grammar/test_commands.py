"""The `grammar` task on the command line."""

import random
import subprocess
import sys
from pathlib import Path

import pytest

from structmargin import load
from structmargin.tasks.grammar.cli import input as grammar_input
from tests.cli.commands import run

TREES = [
    "(S (NP (D the) (N cat)) (VP (V eats) (NP (N fish))))",
    "(S (NP (N dogs)) (VP (V nap)))",
    "(S (NP (N dogs)) (VP (V chase) (NP (D the) (N cat))))",
]
BANK = "\n".join(TREES) + "\n"
NO_PARSE = "(S (VP (V nap)) (VP (V nap)))\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("bank.mrg").write_text(BANK)


def train(*options):
    return run("train", "grammar", "bank.mrg", "-o", "model", "-C", 1, "-q", "--json", *options).json


def predict(text, *options):
    return run("predict", "model", "-", *options, stdin=text.encode())


def evaluate(text, *options):
    return run("evaluate", "model", "-", "--json", *options, stdin=text.encode())


def test_options_reach_the_estimator():
    options = "--loss f1 --features rules --parents 1 --siblings 2 --function-tags"
    assert train(*options.split())["gap"] <= 0.01
    params = load("model").get_params()
    names = ("loss", "features", "parents", "siblings", "function_tags")
    assert [params[name] for name in names] == ["f1", "rules", 1, 2, True]


def test_each_format_gives_the_same_tree():
    train("--format", "penn")
    for text in (TREES[1], "dogs/N nap/V", "dogs\tN\r\nnap\tV\r\n"):
        assert predict(text).out == TREES[1] + "\n"
    assert predict(TREES[1], "--draw").out == "S\n├─ NP\n│  └─ N dogs\n└─ VP\n   └─ V nap\n\n"
    assert predict("").out == ""


def test_a_failed_parse_is_flagged_located_and_counted():
    train()
    outcome = predict(BANK + NO_PARSE, "--json")
    assert [record["parsed"] for record in outcome.json["predictions"]] == [True, True, True, False]
    assert "line 4: no parse" in outcome.err
    scores, lenient = evaluate(BANK + NO_PARSE).json, evaluate(BANK + NO_PARSE, "--evalb").json
    assert [scores[key] for key in ("n_examples", "precision", "recall", "loss", "accuracy")] == [
        4,
        1,
        11 / 14,
        0.75,
        0.75,
    ]
    assert (lenient["recall"], lenient["n_left_out"]) == (1, 1)


def test_evalb_parameters_are_read_from_a_file():
    train()
    Path("own.prm").write_text("LABELED 0\n")
    renamed = BANK.replace("NP", "DP")
    assert evaluate(renamed).json["f1"] < 1 == evaluate(renamed, "--evalb-parameters", "own.prm").json["f1"]
    Path("own.prm").write_text("\nLABELLED 0\n")
    assert "own.prm, line 2" in evaluate(BANK, "--evalb-parameters", "own.prm").err


def test_the_length_limit_of_training_is_not_remembered():
    assert train("--max-length", 2)["n_examples"] == 1
    assert evaluate(BANK).json["n_examples"] == 3
    train()
    assert evaluate(BANK, "--max-length", 2).json["n_examples"] == 1
    assert [line[:4] for line in predict(BANK, "--max-length", 2).out.splitlines()] == ["(UNP", "(S (", "(UNP"]
    assert "longer than --max-length 1" in evaluate(BANK, "--max-length", 1).err


def test_a_model_with_a_tagger_parses_plain_text():
    train("--input", "words")
    assert predict("dogs nap\nthe cat eats fish\n").out == f"{TREES[1]}\n{TREES[0]}\n"
    mistagged = TREES[1].replace("(V ", "(D ")
    assert predict(mistagged).out == TREES[1] + "\n"
    assert "(D nap)" in predict(mistagged, "--input", "tags").out
    assert evaluate(mistagged).json["tag_accuracy"] == 0.5


@pytest.mark.parametrize("features", ["spans", "rules"])
def test_plain_text_without_a_tagger_is_refused(features):
    train("--features", features)
    for outcome in (predict("dogs nap"), evaluate(BANK, "--input", "words")):
        assert (outcome.status, outcome.out) == (1, "")
        assert "--input words" in outcome.err
    assert (predict("N V").status == 0) == (features == "rules")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (BANK + "\n(S (NP (N cats))\n", "bank.mrg, line 5: the tree that starts here lacks"),
        (BANK + "(UNPARSED (N cats))\n", "bank.mrg, line 4: the tree is a parser's fallback"),
        ("dogs/N nap/V\n", "bank.mrg, line 1: 'dogs/N' stands outside any tree"),
        ("\n", "bank.mrg: there are no examples"),
    ],
)
def test_bad_training_data_is_located(text, message):
    Path("bank.mrg").write_text(text)
    outcome = run("train", "grammar", "bank.mrg", "-o", "model")
    assert (outcome.status, Path("model").exists()) == (1, False)
    assert message in outcome.err


def test_a_tree_of_empty_elements_is_left_out_of_training_with_a_warning():
    Path("bank.mrg").write_text(BANK + "(S (-NONE- *))\n")
    outcome = run("train", "grammar", "bank.mrg", "-o", "model", "--json")
    assert outcome.json["n_examples"] == 3
    assert "line 4: trees with no words" in outcome.err
    assert evaluate(BANK + "(S (-NONE- *))\n").json["f1"] == 1


def test_inspect_lists_rules_by_weight():
    Path("bank.mrg").write_text(BANK + "(S (N dogs) (VP (V nap)))\n")
    train()
    weights, listed = load("model").rule_weights_, run("inspect", "model", "--top", 2, "--json").json
    assert [rule["weight"] for rule in listed["highest_rules"]] == sorted(weights.values(), reverse=True)[:2]
    assert listed["lowest_rules"][0]["weight"] == min(weights.values()) < 0
    assert listed["highest_rules"][0]["rule"] in run("inspect", "model").out


def test_tune_picks_a_C():
    chosen = run("tune", "grammar", "bank.mrg", "--dev", "bank.mrg", "--grid", "0.1,1", "-o", "model", "--json").json
    assert (chosen["metric"], chosen["score"], load("model").C) == ("f1", 1, chosen["C"])


def test_predict_does_not_import_scikit_learn():
    train("--input", "words")
    code = "import sys; from structmargin.cli import app; app.run(sys.argv[1:]); assert 'sklearn' not in sys.modules"
    done = subprocess.run([sys.executable, "-c", code, "predict", "model", "bank.mrg"], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, BANK)


def test_the_demo_shows_that_words_help():
    outcome = run("demo", "grammar")
    rules, spans = (int(line.split()[-3]) for line in outcome.out.splitlines() if line.endswith(" of 12"))
    assert rules < spans


@pytest.mark.parametrize("seed", range(3))
def test_a_parse_depends_on_its_sentence_alone(seed, monkeypatch):
    train("--input", "words")
    draw, words = random.Random(seed), ["the", "cat", "eats", "fish", "dogs", "nap", "isn't", ",", "(so)", "a/b"]
    lines = [" ".join(draw.choices(words, k=draw.randint(1, 6))) for _ in range(12)]
    expected = predict("\n".join(lines)).out.splitlines()
    assert [predict(line).out.rstrip("\n") for line in lines] == expected
    some = draw.sample(range(12), 7)
    assert predict("\n".join(lines[k] for k in some)).out.splitlines() == [expected[k] for k in some]
    model = load("model")
    assert [str(tree) for tree in model.predict([model.tokenize(line).words for line in lines])] == expected
    for size in (1, 5):
        monkeypatch.setattr(grammar_input, "_CHUNK", size)
        assert predict("\n".join(lines)).out.splitlines() == expected


def test_the_k_best_trees_can_be_scored_again():
    Path("bank.mrg").write_text(BANK + "(S (NP (N dogs)) (VP (V eat)) (NP (N fish)))\n")
    train()
    text = "dogs/N eats/V fish/N\nthe/D the/D\n"
    outcome = predict(text, "--k-best", 2)
    ranking, fallback, end = outcome.out.split("\n\n")
    assert fallback == "-inf\t(UNPARSED (D the) (D the))" and end == "" and "line 2: no parse" in outcome.err
    first, second = predict(text, "--k-best", 2, "--json").json["predictions"]
    assert ranking.split("\n") == [f"{each['score']:.4f}\t{each['tree']}" for each in first["k_best"]]
    assert len(first["k_best"]) == 2 and first["tree"] == predict(text).out.split("\n")[0]
    assert second["k_best"] == [] and not second["parsed"]
    candidates = "".join(f"{each['tree']}\n" for each in first["k_best"]) + NO_PARSE
    assert predict(candidates, "--rescore").out == f"{ranking}\n-inf\t{NO_PARSE}"
    assert predict(candidates, "--rescore", "--json").json["predictions"][2]["score"] is None
    assert predict(text, "--k-best", 1, "--draw").out.startswith(f"{first['k_best'][0]['score']:.4f}\nS\n")
    assert "takes no --k-best" in predict(candidates, "--rescore", "--k-best", 2).err
    assert "line 1" in predict(text, "--rescore").err


def test_a_file_pins_and_bars_brackets(monkeypatch):
    monkeypatch.setattr(grammar_input, "_CHUNK", 2)
    Path("bank.mrg").write_text(BANK + "(S (NP (N dogs)) (VP (V eat)) (NP (N fish)))\n")
    train()
    Path("new.txt").write_text("dogs/N eats/V fish/N\n" * 2)
    entries = ['{"pin": [["VP", 1, 3]]}', '{"bar": [[1, 3]]}', '{"pin": [[1, 2]], "bar": []}', "{}"]

    def constrained(lines, *options):
        Path("allowed.jsonl").write_text("\ufeff" + "\r\n".join(lines), "utf-8")
        return run("predict", "model", "new.txt", "new.txt", "--allowed", "allowed.jsonl", *options)

    trees = constrained(entries).out.splitlines()
    assert ["(VP (V eats))" in tree for tree in trees[:3]] == [False, True, True] and len(trees) == 4
    ranked = constrained(entries, "--k-best", 5, "--json").json["predictions"]
    assert [len(each["k_best"]) for each in ranked] == [1, 1, 1, 2]
    for lines, message in [
        (entries[:3], "new.txt, line 2: allowed.jsonl has no entry"),
        ([*entries, "{}"], "allowed.jsonl, line 5: this entry has no sentence"),
        (["{}", '{"pin": [[0, 2], [1, 3]]}'], "new.txt, line 2: the pinned brackets (0, 2) and (1, 3) cross"),
        (["{}", '{"pin": [0, 2]}'], 'allowed.jsonl, line 2: "pin" must list brackets'),
        (["{}", '{"pins": []}'], "allowed.jsonl, line 2: write"),
        (['{"pin": [[0, 1]], "bar": [[0, 1]]}'], "line 1: the bracket (0, 1) is both pinned and barred"),
    ]:
        outcome = constrained(lines, "-o", "out.mrg")
        assert outcome.status and message in outcome.err and not Path("out.mrg").exists()
