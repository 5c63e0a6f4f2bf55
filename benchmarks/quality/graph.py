"""Accuracy, gaps and times on graphs, and the memory of a large grid.

    python -m benchmarks.quality.graph DATA [snakes horses cora cora-140 grid]

All models have the default C.
"""

import csv
import resource
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from benchmarks.datasets import graph as datasets
from benchmarks.quality.files import structmargin
from structmargin import Bounded, Graph, GraphSVM, StructuralSVM
from structmargin.tasks.graph.search.arrays import EdgeScores
from structmargin.tasks.graph.search.branching import Effort
from structmargin.tasks.graph.search.labelling import best_labellings
from structmargin.tasks.graph.search.plan import Plan


class Snakes:
    """The same model as a plain structure. It calls the same compiled search, on plans that were made beforehand."""

    K, EFFORT = 11, Effort(branches=2000, tolerance=0.003)

    def joint_feature(self, x, y):
        nodes, ends, features, _ = x
        pairs = np.eye(self.K**2)[y[ends[:, 0]] * self.K + y[ends[:, 1]]]
        return np.concatenate([(nodes.T @ np.eye(self.K)[y]).ravel(), (features.T @ pairs).ravel()])

    def loss(self, y_true, y):
        return float(np.sum(y_true != y))

    def _search(self, x, w, losses, start):
        nodes, _, features, plan = x
        unary, pairwise = np.split(w, [nodes.shape[1] * self.K])
        tables = EdgeScores.each((features @ pairwise.reshape(-1, self.K**2)).reshape(-1, self.K, self.K))
        scores = nodes @ unary.reshape(-1, self.K) + losses
        found = best_labellings(plan, scores, tables, effort=self.EFFORT, start=start)
        return Bounded(found.labels, found.bounds[0])

    def argmax(self, x, w):
        return self._search(x, w, 0, None)

    def loss_augmented_argmax(self, x, y_true, w):
        return self._search(x, w, y_true[:, None] != np.arange(self.K), y_true)

    @classmethod
    def inputs(cls, graphs: list[Graph]) -> list[tuple]:
        with_constant = (np.column_stack([g.nodes, np.ones(len(g.nodes))]) for g in graphs)
        return [
            (nodes, g.edges, g.edge_features, Plan.of(len(nodes), g.edges, cls.K))
            for nodes, g in zip(with_constant, graphs, strict=True)
        ]


def timed_fit(model, X, y) -> float:
    """CPU seconds, after a short fit that loads the kernels."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        limit = model.max_iter
        model.set_params(max_iter=2).fit(X[:2], y[:2]).set_params(max_iter=limit)
        start = time.process_time()
        model.fit(X, y)
    return time.process_time() - start


def row(name: str, model, seconds: float, predicted, y) -> None:
    accuracy = np.mean(np.concatenate(predicted) == np.concatenate(y))
    bounds = f"{model.dual_:,.2f} to {model.primal_:,.2f} | {model.gap_:.2%} | {model.search_gap_:.2%}"
    print(f"| {name} | {accuracy:.2%} | {bounds} | {model.n_iter_} | {seconds:.1f} |", flush=True)


def heading(title: str) -> None:
    print(f"\n{title}\n\n| Model | Test nodes right | Bounds | Gap | The search's | Passes | CPU s |\n{'| --- ' * 7}|")


def without_edges(graphs: list[Graph]) -> list[Graph]:
    return [Graph(graph.nodes, []) for graph in graphs]


def compare(X, y, X_test, y_test, kinds: tuple[str, ...], allowed=None, scored=slice(None)) -> None:
    for kind in (None, *kinds):
        model = GraphSVM(pairwise=kind or "potts")
        seconds = timed_fit(model, X if kind else without_edges(X), y)
        predicted = model.predict(X_test if kind else without_edges(X_test), allowed)
        row(kind or "nodes alone", model, seconds, [each[scored] for each in predicted], y_test)


def snakes(data: Path) -> None:
    heading("snakes")
    (X, y), (X_test, y_test) = (datasets.snakes(data, split) for split in ("train", "test"))
    compare(X, y, X_test, y_test, ("full",))
    plain = StructuralSVM(Snakes(), C=0.1)
    seconds = timed_fit(plain, Snakes.inputs(X), y)
    row("full, as a plain structure", plain, seconds, plain.predict(Snakes.inputs(X_test)), y_test)


def horses(data: Path) -> None:
    for features in ("shaped", "raw"):
        heading(f"weizmann-horses, {features} features")
        train, test = (datasets.horses(data, split, features) for split in ("train", "test"))
        compare(*train, *test, ("potts", "full"))


def cora(data: Path) -> None:
    """Trained on the subgraph without the test nodes, and decoded on the whole graph with the other labels pinned."""
    heading("cora-graph")
    rows, edges, labels, splits = datasets.cora(data)
    known = splits != "test"
    X, y, pins = [datasets.subgraph(rows, edges, known)], [labels[known]], np.where(known, labels, None)
    compare(X, y, [Graph(rows, edges)], [labels[~known]], ("potts", "symmetric", "full"), [pins], ~known)
    with tempfile.TemporaryDirectory() as folder:
        _write_cora(Path(folder), rows, edges, labels, known)
        shared = f"--edges {folder}/edges.csv"
        structmargin(*f"train graph {folder}/train.csv {shared} --subgraph --pairwise potts -o {folder}/model".split())
        scores = structmargin(*f"evaluate {folder}/model {folder}/test.csv {shared} --known {folder}/train.csv".split())
    print(f"\nFrom a table of nodes, with the words as a text, and a file of edges: {scores['accuracy']:.2%}")


def cora_140(data: Path) -> None:
    """Only the labels of the 140 training nodes are known, in training and as pins."""
    heading("cora-graph with 140 labels")
    rows, edges, labels, splits = datasets.cora(data)
    known, test, graph = splits == "train", splits == "test", Graph(rows, edges)
    pins = np.where(known, labels, None)
    for name, x, y in (("their subgraph", datasets.subgraph(rows, edges, known), labels[known]), ("all", graph, pins)):
        for kind in ("potts", "full"):
            model = GraphSVM(pairwise=kind)
            seconds = timed_fit(model, [x], [y])
            title = f"{kind}, trained on {name} in {model.n_rounds_} rounds"
            row(title, model, seconds, [model.predict(graph, pins)[test]], [labels[test]])


def _write_cora(folder: Path, rows: sparse.csr_array, edges: np.ndarray, labels: np.ndarray, known: np.ndarray) -> None:
    texts = [" ".join(f"word{word}" for word in words) for words in np.split(rows.indices, rows.indptr[1:-1])]
    nodes = [(f"paper{node}", text, label) for node, (text, label) in enumerate(zip(texts, labels, strict=True))]
    tables = {
        "train": [("id", "words", "label"), *(node for node, kept in zip(nodes, known, strict=True) if kept)],
        "test": [("id", "words", "label"), *(node for node, kept in zip(nodes, known, strict=True) if not kept)],
        "edges": [("source", "target"), *((f"paper{a}", f"paper{b}") for a, b in edges)],
    }
    for name, table in tables.items():
        with open(folder / f"{name}.csv", "w", newline="") as file:
            csv.writer(file).writerows(table)


def grid(_: Path) -> None:
    """A tenth of the cells, and then all. Run this part alone, since the peak is that of the process."""
    print("\n| Grid | Pairwise | Test cells right | Gap | The search's | Passes | Fit s (CPU s) | Predict s | GB |")
    print("| --- " * 9 + "|")
    timed_fit(GraphSVM(), *zip(datasets.regions(130, 0), strict=True))
    for side in (162, 512):
        for kind in ("potts", "full"):
            (x, y), (x_test, y_test) = datasets.regions(side, 0), datasets.regions(side, 1)
            start, cpu = time.perf_counter(), time.process_time()
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", ConvergenceWarning)
                model = GraphSVM(pairwise=kind, n_jobs=-1).fit(x, y)
            middle, cpu = time.perf_counter(), time.process_time() - cpu
            scores = f"{model.score(x_test, y_test):.2%} | {model.gap_:.2%} | {model.search_gap_:.2%} | {model.n_iter_}"
            times = f"{middle - start:.1f} ({cpu:.1f}) | {time.perf_counter() - middle:.2f}"
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
            print(f"| {side} × {side} | {kind} | {scores} | {times} | {peak:.2f} |", flush=True)


PARTS = {"grid": grid, "snakes": snakes, "horses": horses, "cora": cora, "cora-140": cora_140}

if __name__ == "__main__":
    for part in sys.argv[2:] or PARTS:
        PARTS[part](Path(sys.argv[1]))
