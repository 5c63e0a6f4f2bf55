"""The `graph` task on the command line.

In JSON Lines an example is a graph. In a table it is a node, so that `tune` can hold out nodes of one large graph.
"""

import warnings
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import chain
from typing import TYPE_CHECKING, Any

import click

from structmargin.cli.console import counted, note, one_line, percent, table, to_json
from structmargin.cli.options import FILE, KIND_OPTIONS, SIMILAR_LABELS, TABLE_OPTIONS, choice, option
from structmargin.cli.plugin import Examples, Given, Options, Plugin, Reading, Result
from structmargin.cli.rows import ROW_PARAMETERS, in_a_line, is_integer, spellings, strongest, typed
from structmargin.errors import InputError, InputWarning
from structmargin.io.output import csv_line, listed

if TYPE_CHECKING:
    import numpy as np

    from .model import GraphModel

_CHUNK_NODES = 2**16


class GraphPlugin(Plugin["GraphModel"]):
    name = "graph"
    metrics = {"accuracy": True, "f1": True, "loss": False}  # noqa: RUF012

    parameter_options = (
        choice("--pairwise", "full", "symmetric", "potts", help="Which pairs of labels have weights. Default: full."),
        choice("--loss", "hamming", help="Every wrong node costs 1, which is the default; see --costs."),
        *(each for each in ROW_PARAMETERS if each.name != "whole_labels"),
    )
    schema_options = (
        *KIND_OPTIONS,
        option("--weight", metavar="COLUMN", help="The column or key with the weight of each node, or of a graph."),
        option("--edge-features", multiple=True, metavar="NAMES", help="The edges' columns, or none. Default: all."),
        option("--neighbours", type=click.Choice([4, 8]), help="Of a cell in a grid. Default: 4."),
        option("--directions", is_flag=True, help="Give each direction of a grid's edges its own weights."),
        SIMILAR_LABELS,
    )
    reading_options = (
        option("--edges", type=FILE, help="The edges, where DATA is a table with a row for each node."),
        option("--subgraph", is_flag=True, help="Leave out the edges to nodes that are not given."),
        option("--known", type=FILE, help="More nodes of the graph, whose labels predictions may rely on."),
        option("--id", metavar="COLUMN", help="The column by which edges name nodes. Default: detected."),
        option("--first-node", type=click.Choice([0, 1]), help="The first row's number, where edges name rows."),
        option("--nodes", multiple=True, metavar="KEYS", help="The keys of a JSON graph with the nodes' features."),
        option("--label", multiple=True, metavar="COLUMN", help="The column or key of the labels. Default: detected."),
        option("--ignore", multiple=True, metavar="COLUMN", help="Leave this column out. Repeatable."),
        *TABLE_OPTIONS,
    )
    predict_options = (
        option("--pin", is_flag=True, help="Keep the labels that DATA has, and predict the others given them."),
        option("--margins", is_flag=True, help="Also give each node's margin: how sure its label is."),
    )

    def read(self, path: str, reading: Reading, purpose: str, model: "GraphModel | None" = None) -> Iterator[Examples]:
        reading.update({key: list(reading[key]) for key in ("label", "ignore", "nodes") if key in reading})
        if "edges" in reading:
            return self._read_table(path, reading, purpose, model)
        for name in {"subgraph", "known"}.intersection(reading):
            raise click.UsageError(f"--{name} is for a table of nodes, with --edges")
        return self._read_json(path, reading, purpose)

    def _read_table(self, path: str, reading: Reading, purpose: str, model: "GraphModel | None") -> Iterator[Examples]:
        from structmargin.tables.formats.records import Records, read_records

        from .formats.node_tables import NodeTable

        columns, classes, schema = None, [], None
        if model is not None:
            names, schema = model.encoder.input_names, model.encoder.table.schema_ if model.encoder.table else None
            columns = model.n_features if names is None else list(names)
            classes = [{*map(str, model.labels.numbers), *spellings(model.labels.numbers)}]

        def records(path: str, purpose: str) -> list[Records]:
            return list(read_records(path, reading, purpose, columns, classes, schema))

        if parts := records(path, purpose):
            known = records(reading["known"], "evaluate") if "known" in reading and purpose != "train" else []
            if purpose == "train":
                reading.setdefault("label_names", list(parts[0].label_names))
            nodes = NodeTable.of(parts, known, reading, purpose == "train")
            yield Examples(nodes, nodes.labels[: len(nodes)], nodes.place)

    def _read_json(self, path: str, reading: Reading, purpose: str) -> Iterator[Examples]:
        from structmargin.cli.plugin import Lines
        from structmargin.io.source import sources

        from .formats.json_graphs import Item, read_graphs

        def examples(file: str, items: list[Item]) -> Examples:
            lines, graphs, truths, weights, names = map(list, zip(*items, strict=True))
            return Examples(graphs, truths, _GraphLines(Lines(file, lines)), weights, source=names)

        for source in sources(path, reading.get("encoding")):
            if source.is_workbook or source.head.lstrip()[:1] not in ("{", "[", ""):
                raise source.error(None, "this is not JSON. For a table of nodes, give the file of edges with --edges")
            items, size = [], 0
            for item in read_graphs(source, reading, purpose):
                items.append(item)
                if (size := size + len(item.graph.nodes)) >= _CHUNK_NODES:
                    yield examples(source.name, items)
                    items, size = [], 0
            if items:
                yield examples(source.name, items)

    def join(self, parts: list[Any]) -> object:
        return super().join(parts) if isinstance(parts[0], list) else type(parts[0]).join(parts)

    def strata(self, examples: Examples) -> Iterable[Hashable] | None:
        return None if isinstance(examples.X, list) else examples.y

    def review(self, examples: Examples, reading: Reading) -> None:
        """Settle the spelling and the type of the labels, and what the edges' file holds."""
        from structmargin.tables.formats.labels import one_spelling

        lists = _label_lists(examples)
        counts: dict[tuple[str, ...], int] = Counter((x.strip(),) for x in chain(*lists) if isinstance(x, str))
        usual = one_spelling(counts, reading.get("similar_labels"))
        is_table = not isinstance(examples.X, list)
        has_numbers = is_table or any(not isinstance(label, str) for label in chain(*lists))
        reading.setdefault("integer_labels", has_numbers and all(is_integer(label) for (label,) in counts))
        for labels in lists if counts else ():
            texts = {label: (label.strip(),) for label in labels if isinstance(label, str)}
            final = {label: typed(usual.get(key, key)[0], reading) for label, key in texts.items()}
            labels[:] = [final[label] if isinstance(label, str) else label for label in labels]
        if is_table:
            examples.X.labels, examples.place, _ = examples.y, examples.X.place, examples.X.whole

    def parameters(self, params: Given, reading: Options) -> Given:
        from structmargin.tables.features import TableFeatures
        from structmargin.tables.formats.costs import read_costs
        from structmargin.tables.formats.layout import KIND_OPTIONS as KINDS

        if "costs" in params:
            if "loss" in params:
                raise click.UsageError("Give only one of --loss and --costs")
            costs = read_costs(params.pop("costs"))
            params["loss"] = {tuple(typed(label, reading) for label in pair): cost for pair, cost in costs.items()}
        given: Given = {name: params.pop(name) for name in ("scale", "ngrams", "min_count") if name in params}
        if (layout := reading.get("layout")) is not None:
            if "label" not in reading:
                note(f"The label is the column {listed(reading['label_names'])}; --label chooses another.")
            kinds = layout["kinds"] | {reading["id_column"]: "identifier"}
            kinds = {name: kind for name, kind in kinds.items() if name in layout["features"]}
            given |= {"decimal": layout["decimal"], "date_order": layout["date_order"]}
        elif "edges" in reading:  # SVM-light rows are used as they are.
            return params
        else:
            roles = KINDS | {"identifier": "identifier", "ignore": "ignore"}
            kinds = {name: kind for role, kind in roles.items() for name in reading.get(role, ())}
            given |= {name: reading.get(name) for name in ("decimal", "date_order")}
        return params | {"features": TableFeatures(kinds=kinds or None, **given)}

    def _problem(self, model: "GraphModel", examples: Examples, pin: bool) -> tuple[list[Any], list[Any] | None]:
        """The graphs to decode, and their `allowed`."""
        if isinstance(examples.X, list):
            return examples.X, [_in_model_types(model, truth.labels) for truth in examples.y] if pin else None
        pins = _in_model_types(model, examples.X.labels)
        for row in () if pin else examples.X.chosen:
            pins[row] = None
        return [examples.X.whole], [[label if pin or label in model.labels.numbers else None for label in pins]]

    def _own(self, examples: Examples, values: "list[np.ndarray]") -> list[Any]:
        """For each example, its values: a flat list for a graph, and one for a node."""
        if isinstance(examples.X, list):
            return [each.ravel().tolist() for each in values]
        return values[0][examples.X.chosen].tolist()

    def predict(self, model: "GraphModel", examples: Examples) -> list[Any]:
        return self._own(examples, model.predict(*self._problem(model, examples, False)))

    def records(self, model: "GraphModel", examples: Examples, options: Options) -> Sequence[dict[str, Any]]:
        import numpy as np

        problem = self._problem(model, examples, options["pin"])
        found = {"prediction": self._own(examples, model.predict(*problem))}
        if options["margins"]:
            found["margin"] = self._own(examples, model.predict_margins(*problem))
        rows = [dict(zip(found, values, strict=True)) for values in zip(*found.values(), strict=True)]
        if not isinstance(examples.X, list):
            names = examples.X.whole.names
            return [{"id": names[node], **row} for node, row in zip(examples.X.chosen, rows, strict=True)]
        return [
            name | {key: np.array(values, object).reshape(graph.shape or -1).tolist() for key, values in row.items()}
            for graph, name, row in zip(examples.X, examples.source, rows, strict=True)
        ]

    def render(self, model: "GraphModel", examples: Examples, options: Options) -> str:
        import numpy as np

        records, suffix = self.records(model, examples, options), (options["output"] or "").lower().rpartition(".")[2]
        is_table, keys = not isinstance(examples.X, list), ["prediction", "margin"][: 1 + options["margins"]]
        if suffix in ("jsonl", "ndjson") or not (is_table or suffix in ("csv", "tsv")):
            return "".join(to_json(record) + "\n" for record in records)
        header, rows = ["id", *keys], [list(record.values()) for record in records]
        if not is_table:
            header, rows = ["graph", "node", *keys], []
            for number, (graph, record) in enumerate(zip(examples.X, records, strict=True), examples.offset):
                name = record.get("id", record.get("name", number))
                columns = [np.array(record[key], object).ravel() for key in keys]
                rows += [[name, *cells] for cells in zip(graph.names or range(len(columns[0])), *columns, strict=True)]
        for row in rows if options["margins"] else ():
            row[-1] = f"{row[-1]:.6g}"
        if suffix not in ("csv", "tsv"):
            return "".join("\t".join(map(one_line, row)) + "\n" for row in rows)
        return "".join(
            csv_line(row, "," if suffix == "csv" else "\t") for row in [header] * (not examples.offset) + rows
        )

    def truths(self, model: "GraphModel", examples: Examples) -> list[Any]:
        lists = [_in_model_types(model, labels) for labels in _label_lists(examples)]
        return lists if isinstance(examples.X, list) else lists[0]

    def score(self, model: "GraphModel", examples: Examples, predictions: list[Any], options: Options) -> Result:
        from structmargin.base.metrics import confusions, token_report, total_cost

        true = self.truths(model, examples)
        true, predicted = (true, predictions) if isinstance(examples.X, list) else ([true], [predictions])
        for number, labels in enumerate(true):
            for node in [node for node, label in enumerate(labels) if not isinstance(label, str | int | float)][:1]:
                raise InputError(f"{examples.place(number, node)}: {to_json(labels[node])} is not a label")
        report, wrong = token_report(true, predicted), confusions(true, predicted)
        if not report.n_true:
            raise InputError("the graphs have no nodes")
        if unknown := Counter(label for label in chain(*true) if label not in model.labels.numbers):
            message = f"{unknown.total():,} nodes count as mistakes, since the model lacks {listed(unknown)}"
            warnings.warn(message, InputWarning, stacklevel=1)
        names = ("precision", "recall", "f1")
        labels = {
            k: {**{name: getattr(s, name) for name in names}, "n_nodes": s.n_true} for k, s in report.labels.items()
        }
        values = {
            "loss": total_cost(wrong, model.costs(), model.labels.numbers) / len(examples),
            "accuracy": report.n_correct / report.n_true,
            "f1": sum(each["f1"] for each in labels.values()) / len(labels),
            "n_nodes": report.n_true,
        }
        rows = [(label, *(percent(each[name]) for name in names), each["n_nodes"]) for label, each in labels.items()]
        head = (
            f"{counted(report.n_true, 'node')} of {counted(len(true), 'graph')}: accuracy {percent(values['accuracy'])}"
        )
        lines = [f"{head}, mean F1 of labels {percent(values['f1'])}", "", *table(rows, ("label", *names, "nodes"))]
        mistakes = [{"true": a, "predicted": b, "n_nodes": count} for (a, b), count in wrong.items()]
        return Result({**values, "labels": labels, "confusions": mistakes}, lines)

    def inspect(self, model: "GraphModel", options: Options) -> Result:
        from structmargin.engine.scoring.scorers import KernelScorer

        classes, pairs = model.labels.classes.tolist(), model.strongest_pairs(options["top"])
        values: dict[str, Any] = {"classes": classes, "pairwise": model.params["pairwise"], "pairs": pairs}
        rows = [(pair["first"], pair["second"], pair["feature"], f"{pair['weight']:+.3g}") for pair in pairs]
        lines = table(rows, ("first end", "second end", "edge feature", "weight"), "<<<>")
        if isinstance(model.scorer, KernelScorer):
            n_support = len(model.scorer.support)
            return Result(
                values | {"n_support": n_support}, [*lines, "", f"The kernel keeps {counted(n_support, 'node')}."]
            )
        weights = dict(zip(classes, strongest(model, options), strict=True))  # type: ignore[arg-type]
        features = table(
            [(label, in_a_line(own)) for label, own in weights.items()], ("label", "strongest features"), "<<"
        )
        return Result(values | {"weights": weights}, [*lines, "", *features])

    def warmup(self) -> None:
        from .warmup import warm_up

        warm_up()


class _GraphLines:
    """The places of graphs on the lines of a file, and of their nodes."""

    def __init__(self, lines: Any) -> None:
        self._lines = lines

    def __call__(self, example: int, token: int | None = None) -> str:
        return self._lines(example) + ("" if token is None else f", node {token}")


def _label_lists(examples: Examples) -> list[list[Any]]:
    return [truth.labels for truth in examples.y] if isinstance(examples.X, list) else [examples.y]


def _in_model_types(model: "GraphModel", labels: list[Any] | None) -> Any:
    """A file's labels as the model has them: a text may spell a number or differ in case, and a number a text."""
    from structmargin.tables.formats.labels import known_spellings

    if labels is None:
        return None
    numbers = model.labels.numbers
    texts = {label: str(label).strip() for label in labels if isinstance(label, str | int) and label not in numbers}
    known = (
        known_spellings(texts.values(), numbers) | spellings(numbers) | {k: k for k in numbers if isinstance(k, str)}
    )
    final = {label: known.get(text, label) for label, text in texts.items()}
    return [final.get(label, label) if isinstance(label, str | int) else label for label in labels]


PLUGIN = GraphPlugin()
