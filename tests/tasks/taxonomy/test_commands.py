"""`taxonomy` from file to result."""

import json
import tracemalloc
from pathlib import Path

import pytest

from structmargin import TaxonomySVM, load
from tests.cli.command_files import refusal, write
from tests.cli.commands import run

pytestmark = pytest.mark.usefixtures("in_empty_folder")
TITLES = ["his leather boots", "his wool hat", "her silk dress", "her high heels", "his gift card"]
PATHS = ["men/shoes", "men/hats", "women/dresses", "women/shoes", "men"]
LEVELS = [[*path.split("/"), ""][:2] for path in PATHS]


def table(name, header, labels):
    return write(name, header + "\n" + "".join(f"{title},{y}\n" for title, y in zip(TITLES, labels, strict=True)))


def train(*arguments):
    return run("train", "taxonomy", *arguments, "-o", "m", "-C", 10, "--json")


def predictions(*arguments):
    return run("predict", "m", *arguments, "--json").json["predictions"]


@pytest.fixture
def shop():
    assert train(table("shop.csv", "title,label", PATHS)).status == 0
    return "shop.csv"


def test_every_form_of_label_gives_the_same_model():
    def lines(labels):
        return "".join(json.dumps({"title": x, "label": y}) + "\n" for x, y in zip(TITLES, labels, strict=True))

    levels = table("levels.csv", "title,top,below", map(",".join, LEVELS))
    forms = [
        ([table("paths.csv", "title,label", PATHS)], PATHS),
        (
            [table("arrows.csv", "title,label", arrows := [p.replace("/", " > ") for p in PATHS]), "--separator", ">"],
            arrows,
        ),
        ([levels, "--label", "top", "--label", "below"], LEVELS),
        ([levels, "--label", "2,3"], LEVELS),
        ([write("paths.jsonl", lines(PATHS))], PATHS),
        ([write("lists.jsonl", lines(path.split("/") for path in PATHS))], LEVELS),
    ]
    expected = TaxonomySVM(C=10).fit(TITLES, PATHS).primal_
    for arguments, labels in forms:
        assert train(*arguments).json["primal"] == pytest.approx(expected)
        assert predictions(arguments[0]) == labels
        assert run("evaluate", "m", arguments[0], "--json").json["tree_loss"] == 0


def test_level_columns_stay_columns_in_csv():
    train(table("a.csv", "title,top,below", map(",".join, LEVELS)), "--label", "top,below")
    run("predict", "m", "a.csv", "-o", "out.csv")
    assert Path("out.csv").read_text().split() == ["level_1,level_2", *map(",".join, LEVELS)]


def test_nested_folders_are_paths():
    for title, path in zip(TITLES[:4], PATHS, strict=False):
        write(f"shop/{path}/1.txt", title)
    train("shop")
    assert load("m").classes_.tolist() == sorted(PATHS[:4])


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("pairs.tsv", "men\tshoes\nwomen\tshoes\nmen\thats\nwomen\tdresses\nwomen\tskirts\n"),
        ("tree.json", '{"men": ["shoes", "hats"], "women": ["shoes", "dresses", "skirts"]}'),
    ],
)
def test_a_declared_lattice(name, text):
    labels = [path.rpartition("/")[2] for path in PATHS]
    train(table("a.csv", "title,label", labels), "--taxonomy", write(name, text))
    Path(name).unlink()
    assert predictions("a.csv") == labels
    nodes = {node["node"]: node for node in run("inspect", "m", "--json").json["nodes"]}
    assert nodes["shoes"]["parents"] == ["men", "women"]
    assert [name for name in nodes if not nodes[name]["is_class"]] == ["women"]
    assert "(as above)" in run("inspect", "m").out


def test_clus_arff_declares_its_taxonomy():
    head = (
        "@RELATION r\n@ATTRIBUTE a numeric\n@ATTRIBUTE b numeric\n@ATTRIBUTE class hierarchical 01,01/1,01/2,02,02/1\n"
    )
    train(write("a.arff", head + "@DATA\n1,0,01@01/1\n0,1,02@02/1\n-1,-1,01\n"))
    assert load("m").classes_.tolist() == ["01", "01/1", "01/2", "02/1"]
    assert predictions("a.arff") == ["01/1", "02/1", "01"]
    scores = run("evaluate", "m", write("b.arff", head + "@DATA\n1,0,01/2\n"), "--json").json
    assert (scores["accuracy"], scores["tree_loss"]) == (0, 1)


@pytest.mark.parametrize(
    ("options", "params"),
    [
        ("--no-share-weights --loss zero_one", {"share_weights": False, "loss": "zero_one"}),
        ("--loss distance --rescaling slack", {"loss": "distance", "rescaling": "slack"}),
        ("--node-weights 0.5,2", {"node_weights": [0.5, 2]}),
        ("--node-weights men=0.5 --node-weights women/shoes=2", {"node_weights": {"men": 0.5, "women/shoes": 2}}),
        ("--costs costs.csv", {"loss": {("men/hats", "men"): 3}}),
        ("--kernel rbf --gamma 1", {"kernel": "rbf", "gamma": 1}),
    ],
)
def test_options_give_the_model_that_python_gives(shop, options, params):
    write("costs.csv", "men/hats,men,3\n")
    expected = TaxonomySVM(C=10, **params).fit(TITLES, PATHS)
    assert train(shop, *options.split()).json["primal"] == pytest.approx(expected.primal_)
    assert "women" in run("inspect", "m").out


def test_evaluate(shop):
    # Against the predictions, which are PATHS: right, a sibling, another department, right, an unseen child.
    write("b.csv", Path(shop).read_text().replace("men/hats", "men/shoes").replace("women/dresses", "men/hats"))
    write("b.csv", Path("b.csv").read_text().replace("card,men", "card,men/cards"))
    scores = run("evaluate", "m", "b.csv", "--json").json
    assert scores.pop("level_accuracy") == pytest.approx([4 / 5, 2 / 5])
    shares = {"accuracy": 2 / 5, "precision": 6 / 9, "recall": 6 / 10, "f1": 12 / 19}
    assert scores == pytest.approx({"n_examples": 5, "loss": 4 / 5, "tree_loss": 4 / 5, "distance": 7 / 5, **shares})


def test_k_best_within_and_backing_off(shop):
    ranked = predictions(shop, "--k-best", 9, "--within", "women")
    assert all(sorted(each["label"] for each in row) == ["women/dresses", "women/shoes"] for row in ranked)
    assert predictions(shop, "--within", "women") == [row[0]["label"] for row in ranked]
    vague = write("b.csv", "title\nher dress heels\nher silk dress\n")
    assert predictions(vague, "--min-margin", 0.5) == ["women", "women/dresses"]
    assert predictions(vague, "--min-margin", 100) == [None, None]
    assert run("predict", "m", vague, "--min-margin", 100).out == "\n\n"
    assert refusal(run("predict", "m", shop, "--within", "kids")) == "--within: the taxonomy has no node 'kids'"
    assert "only one of" in refusal(run("predict", "m", shop, "--k-best", 2, "--min-margin", 1), 2)
    assert "best of all classes" in refusal(run("predict", "m", shop, "--explain", 2, "--within", "men"), 2)


def test_inspect_draws_the_tree(shop):
    lines = run("inspect", "m", "--top", 3).out.split("\n\n")[1].splitlines()[1:]
    assert [line[:11].rstrip() for line in lines] == ["men", "├─ hats", "└─ shoes", "women", "├─ dresses", "└─ shoes"]
    assert "title:his +" in lines[0] and "title:her +" in lines[3]


def test_inspect_shows_the_weights_of_the_nodes(shop):
    shown = {node["node"]: node["node_weight"] for node in run("inspect", "m", "--json").json["nodes"]}
    assert shown == dict(zip(load("m").nodes_, load("m").node_weights_, strict=True)) and shown["men/hats"] != 1
    assert "chosen from the training data" in run("inspect", "m").out
    train(shop, "--node-weights", "plain")
    assert {node["node_weight"] for node in run("inspect", "m", "--json").json["nodes"]} == {1}


def test_faults_are_named(shop, monkeypatch):
    cycle = write("cycle.csv", "a,b\nb,c\nc,a\n")
    assert refusal(train(shop, "--taxonomy", cycle)) == "cycle.csv: the taxonomy has a cycle: 'a' → 'b' → 'c' → 'a'"
    lacking = write("paths.txt", "men/shoes\nmen/hats\nwomen/shoes\n")
    assert refusal(train(shop, "--taxonomy", lacking)) == "shop.csv, line 4: the taxonomy has no node 'women/dresses'"
    assert refusal(train(table("a.csv", "title,label", [*PATHS[:4], "/"]))) == "a.csv, line 6: the path '/' is empty"
    assert "a.csv, line 2: the path 'a//b' has an empty level" in refusal(
        train(table("a.csv", "x,label", ["a//b", *PATHS[1:]]))
    )
    assert "has 3 values, but the taxonomy has 2 levels" in refusal(train(shop, "--node-weights", "1,1,1"))
    assert "--node-weights" in refusal(train(shop, "--node-weights", "1,much"), 2)
    monkeypatch.setenv("STRUCTMARGIN_MAX_WEIGHT_BYTES", "100")
    assert "above the limit of 100. Set STRUCTMARGIN_MAX_WEIGHT_BYTES" in refusal(train(shop))


def test_demo():
    lines = run("demo", "taxonomy").out.splitlines()
    flat, shared = (float(line.split()[-1]) for line in lines if line.startswith(("flat", "shared")))
    assert shared < flat
    depths = [line.count("/") for line in lines if line.startswith(("suede", "navy"))]
    assert depths[0] == 2 and max(depths[1:]) < 2


def test_a_path_past_the_limit_is_refused_without_a_copy_of_each_prefix(monkeypatch):
    monkeypatch.setenv("STRUCTMARGIN_MAX_TREE_DEPTH", "100")
    path = write("deep.csv", f"x,label\n1,b\n2,{'a/' * 20_000}a\n")  # Its prefixes would take 1.6 GB.
    tracemalloc.start()
    message, peak = refusal(train(path)), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert "STRUCTMARGIN_MAX_TREE_DEPTH" in message
    assert peak < 2**29
