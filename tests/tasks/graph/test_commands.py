"""The `graph` task on the command line."""

import json

import numpy as np
import pytest

from structmargin import Graph, GraphSVM, load, plots
from tests.cli.commands import run


def community(n=60):
    """Two groups that link mostly within. A node's own feature says little."""
    random = np.random.default_rng(0)
    sides = np.arange(n) % 2
    pairs = [(a, b) for a in range(n) for b in range(a) if random.random() < (0.2 if sides[a] == sides[b] else 0.01)]
    return (sides + random.normal(size=n)).round(2), pairs, np.array(["red", "blue"])[sides]


@pytest.fixture
def tables(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sizes, pairs, labels = community()
    rows = [f"n{k},{size},{label}" for k, (size, label) in enumerate(zip(sizes, labels, strict=True))]
    blanked = [*rows[:40], *(row.rpartition(",")[0] + "," for row in rows[40:])]
    for name, own in {"all": rows, "train": rows[:40], "test": rows[40:], "partly": blanked}.items():
        (tmp_path / f"{name}.csv").write_text("\n".join(["node,size,label", *own]) + "\n")
    (tmp_path / "edges.csv").write_text("source,target,weight\n" + "".join(f"n{a},n{b},1.5\n" for a, b in pairs))
    return tmp_path


def train(*arguments):
    return run("train", "graph", *arguments, "--pairwise", "potts", "-q", "-o", "model", "--json")


def test_a_table_of_nodes_with_known_and_pinned_labels(tables):
    assert train("train.csv", "--edges", "edges.csv", "--subgraph").json["searches"] == {"elimination": 2}
    assert load("model").features_.feature_names_in_.tolist() == ["size"]
    known = ["test.csv", "--edges", "edges.csv", "--known", "train.csv"]
    scores = run("evaluate", "model", *known, "--json").json
    assert scores["n_nodes"] == 20 and scores["accuracy"] >= 0.95
    lines = run("predict", "model", *known).out.splitlines()
    assert run("predict", "model", "partly.csv", "--edges", "edges.csv", "--pin").out.splitlines()[40:] == lines
    assert run("predict", "model", *known, "--margins", "-o", "out.csv").status == 0
    assert (tables / "out.csv").read_text().startswith("id,prediction,margin\nn40,red,")
    assert "--edges" in run("predict", "model", "test.csv").err  # The training edges are not remembered.
    assert "edges.csv, line 2: the edge leads to" in run("predict", "model", *known[:3]).err
    assert run("report", "model", *known, "-o", "page.html").status == 0


def test_labels_in_the_input_do_not_reach_predictions_unless_pinned(tables):
    train("all.csv", "--edges", "edges.csv")
    outputs = [run("predict", "model", name, "--edges", "edges.csv").out for name in ("all.csv", "partly.csv")]
    assert outputs[0] == outputs[1] != ""


def test_other_spellings_of_the_files_give_the_same_model(tables):
    sizes, pairs, labels = community()
    wanted = train("all.csv", "--edges", "edges.csv").json["primal"]
    (tables / "bare.csv").write_text("size,label\n" + "".join(f"{a},{b}\n" for a, b in zip(sizes, labels, strict=True)))
    rows = (f"{k},n{k},{size},{label}\n" for k, (size, label) in enumerate(zip(sizes, labels, strict=True)))
    (tables / "indexed.csv").write_text(",member,size,label\n" + "".join(rows))
    for nodes, text in [
        ("all.csv", "weight;To;From\n;;\n" + "".join(f"1,5;N{b};n{a}\n" for a, b in pairs)),
        ("all.csv", "# a comment\n" + "".join(f"n{a} n{b} 1.5\n" for a, b in pairs)),
        ("all.csv", "".join(json.dumps({"source": f"n{a}", "target": f"n{b}", "w": 1.5}) + "\n" for a, b in pairs)),
        ("all.csv", "Source,Target,Type,Label,Weight\n" + "".join(f"n{a},n{b},Undirected,,1.5\n" for a, b in pairs)),
        ("indexed.csv", "".join(f"n{a},n{b},1.5\n" for a, b in pairs)),
        ("bare.csv", "".join(f"{a}\t{b}\t1.5\n" for a, b in pairs)),
        ("bare.csv", "".join(f"{a + 1}.0,{b + 1}.0,1.5\n" for a, b in pairs)),
    ]:
        (tables / "other.txt").write_text(text)
        assert train(nodes, "--edges", "other.txt").json["primal"] == pytest.approx(wanted), text[:40]
    assert train("train.csv", "test.csv", "--edges", "edges.csv").json["primal"] == pytest.approx(wanted)


@pytest.mark.parametrize(
    ("nodes", "edges", "message"),
    [
        ("id,x,label\na,1,p\nb,2,q\n", "a,b\nb,b\n", "e.csv, line 2: the edge is a loop"),
        ("id,x,label\na,1,p\nb,2,q\n", "a,b\nb,c\n", "e.csv, line 2: the edge leads to 'c'"),
        ("id,x,label\na,1,p\nb,2,q\na,3,q\n", "a,b\n", "n.csv, line 4: the node 'a' is also at n.csv, line 2"),
        ("id,x,label\na,1,p\nb,2,q\n", "from,to,kind\na,b,cites\nb,a,quotes\n", "e.csv, line 2: .*--edge-features"),
        ("side,x,member\np,1,a\nq,2,b\np,3,c\n", "a,b\nb,c\n", "the values of 'member', .*--label"),
        ("x,label\n1.5,p\n2.5,q\n3.5,p\n4.5,q\n", "1,2\n2,3\n", "--first-node"),
    ],
)
def test_a_fault_in_a_table_names_its_line(tables, nodes, edges, message):
    (tables / "n.csv").write_text(nodes), (tables / "e.csv").write_text(edges)
    with pytest.raises(AssertionError, match=message):
        train("n.csv", "--edges", "e.csv").json  # noqa: B018


def test_tune_holds_out_nodes_of_one_graph(tables):
    found = run("tune", "graph", "all.csv", "--edges", "edges.csv", "--grid", "0.1,1", "-o", "model", "--json").json
    assert found["score"] >= 0.9 and len(found["path"]) == 2


def write(path, *items):
    path.write_text("".join(json.dumps(item) + "\n" for item in items))
    return path


def test_each_form_of_json_gives_the_model_that_python_does(tables):
    sizes, pairs, labels = (np.array(part).tolist() for part in community(20))
    wanted = GraphSVM(pairwise="potts").fit(Graph({"size": sizes}, pairs, [2] * len(pairs)), labels)
    linked = [{"source": f"n{a}", "target": f"n{b}", "weight": 2} for a, b in pairs]
    for item, options in [
        ({"nodes": sizes, "edges": pairs, "edge_features": [[2]] * len(pairs), "labels": labels}, []),
        (
            {"size": [[s] for s in sizes], "edges": [[*p, 2] for p in pairs], "side": labels},
            ["--nodes=size", "--label=side"],
        ),
        ({"nodes": [{"id": f"n{k}", "size": s, "label": labels[k]} for k, s in enumerate(sizes)], "links": linked}, []),
    ]:
        assert train(write(tables / "g.jsonl", item), *options).json["primal"] == pytest.approx(wanted.primal_)
        found = json.loads(run("predict", "model", "g.jsonl").out)["prediction"]
        assert found == wanted.predict(Graph({"size": sizes}, pairs, [2] * len(pairs))).tolist()


def test_lists_of_numbers_of_varying_length_are_sets_of_terms(tables):
    nodes = [{"id": k, "words": [[3], [1, 70], [3, 5, 8], [70]][k % 4], "label": k % 2} for k in range(8)]
    (tables / "e.txt").write_text("0 2\n")
    table = [write(tables / "n.jsonl", *nodes), "--edges", "e.txt"]
    for data in (table, [write(tables / "g.jsonl", {"nodes": nodes, "edges": [[0, 2]]})]):
        assert train(*data).status == 0 and run("evaluate", "model", *data, "--json").json["accuracy"] == 1
        assert sorted(load("model").features_.get_feature_names_out()) == [f"words:n{k}" for k in (1, 3, 5, 70, 8)]


def test_a_grid_comes_back_as_rows(tables):
    labels = [[0, 0, 1], [0, 1, 1]]
    write(tables / "g.jsonl", {"name": "first", "grid": labels, "labels": labels})
    assert train("g.jsonl", "--neighbours", "8", "--directions", "-C", "10").status == 0
    assert json.loads(run("predict", "model", "g.jsonl").out) == {"name": "first", "prediction": labels}
    assert load("model").edge_coef_.shape == (2, 2, 4)
    run("predict", "model", "g.jsonl", "-o", "out.csv")
    assert (tables / "out.csv").read_text().splitlines()[:4:3] == ["graph,node,prediction", "first,2,1"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"edges": [[0, 2]]}, "line 2: edge 0 leads to node 2"),
        ({"edges": [[1, 1]]}, "line 2: edge 0 is a loop"),
        ({"edges": [[0, 1, 1], [1, 0]]}, "line 2: in 'edges', edge 1 has 0 numbers, but edge 0 has 1"),
        ({"labels": [0]}, "line 2: the graph has 2 nodes, but 1 labels"),
        ({"labels": [0, 0.5]}, "line 2, node 1: Unknown label type"),
        ({"nodes": [[1, 2], [1]]}, "line 2: in 'nodes', node 1 has 1 numbers"),
        ({"nodes": [[1], [1]]}, "line 2: 'nodes' has 1 numbers for each node, where training had 2"),
    ],
)
def test_a_fault_in_json_names_its_line(tables, change, message):
    good = {"nodes": [[1, 2], [3, 4]], "edges": [[0, 1]], "labels": [0, 1]}
    assert message in train(write(tables / "g.jsonl", good, good | change)).err


def test_plots_mark_the_wrong_nodes():
    from matplotlib.figure import Figure

    from structmargin.report.drawing.colours import WRONG
    from structmargin.report.drawing.shapes import Dot
    from structmargin.tasks.graph.drawing import draw_graph

    sizes, pairs, labels = community(20)
    wrong = ["green", *labels[1:19], "green"]
    for graph in (Graph(sizes, pairs), Graph.grid(sizes.reshape(4, 5))):
        assert sum(dot.colour == WRONG for dot in draw_graph(graph, wrong, labels).all(Dot)) == 2 + 1  # and the key's
        assert "green" in [text.get_text() for text in plots.graph(graph, wrong, ax=Figure().subplots()).texts]
    model = GraphSVM().fit(Graph(sizes, pairs), labels)
    assert "first end" in [text.get_text() for text in plots.edge_weights(model, ax=Figure().subplots()).texts]
