"""The options of the `graph` task, and the steps that it gives to the commands.

In JSON Lines an example is a graph. In a table it is a node, so that `tune` can hold out nodes of one large graph.
"""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import click

from structmargin.cli.console import counted, note, table
from structmargin.cli.costs import take_costs
from structmargin.cli.options import (
    FILE,
    KIND_OPTIONS,
    MAX_ROUNDS,
    SIMILAR_LABELS,
    TABLE_OPTIONS,
    UNKNOWN_LABELS,
    choice,
    option,
    switch,
)
from structmargin.cli.plugin import Examples, Given, Options, Plugin, Reading, Result
from structmargin.cli.rows import ROW_PARAMETERS, in_a_line, strongest, typed
from structmargin.io.output import listed

if TYPE_CHECKING:
    from ..model import GraphModel


class GraphPlugin(Plugin["GraphModel"]):
    name = "graph"
    metrics = {"accuracy": True, "f1": True, "loss": False}  # noqa: RUF012

    parameter_options = (
        choice("--pairwise", "full", "symmetric", "potts", help="Which pairs of labels have weights. Default: full."),
        choice("--loss", "hamming", help="Every wrong node costs 1, which is the default; see --costs."),
        *(each for each in ROW_PARAMETERS if each.name != "whole_labels"),
        MAX_ROUNDS,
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
        *UNKNOWN_LABELS,
        *TABLE_OPTIONS,
    )
    predict_options = (
        switch("pin", "Keep DATA's labels, and predict the rest. Default: where both it and training lack some."),
        option("--margins", is_flag=True, help="Also give each node's margin: how sure its label is."),
    )

    def read(self, path: str, reading: Reading, purpose: str, model: "GraphModel | None" = None) -> Iterator[Examples]:
        from .reading import read_json, read_table

        reading.update({key: list(reading[key]) for key in ("label", "ignore", "nodes", "unknown") if key in reading})
        if "edges" in reading:
            return read_table(path, reading, purpose, model)
        for name in {"subgraph", "known"}.intersection(reading):
            raise click.UsageError(f"--{name} is for a table of nodes, with --edges")
        return read_json(path, reading, purpose, model)

    def join(self, parts: list[Any]) -> object:
        return super().join(parts) if isinstance(parts[0], list) else type(parts[0]).join(parts)

    def strata(self, examples: Examples) -> Iterable[Hashable] | None:
        return None if isinstance(examples.X, list) else examples.y

    def review(self, examples: Examples, reading: Reading) -> None:
        from .reading import review

        review(examples, reading)

    def parameters(self, params: Given, reading: Options) -> Given:
        from structmargin.tables.features import TableFeatures
        from structmargin.tables.formats.layout import KIND_OPTIONS as KINDS

        from ..formats.json_graphs import edge_columns

        take_costs(params, lambda text: typed(text, reading))
        given: Given = {name: params.pop(name) for name in ("scale", "ngrams", "min_count") if name in params}
        if "edge_features" in reading and (columns := edge_columns(dict(reading))):
            note(f"The edges have the features {listed(columns)}; --edge-features chooses others, or `none`.")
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

    def finish(self, model: "GraphModel", examples: Examples | None, options: Options, reading: Options) -> None:
        from structmargin.cli.summary import describe_rounds

        for line in describe_rounds(model, "node"):
            note(line)

    def predict(self, model: "GraphModel", examples: Examples) -> list[Any]:
        from .output import predict

        return predict(model, examples)

    def records(self, model: "GraphModel", examples: Examples, options: Options) -> Sequence[object]:
        from .output import records

        return records(model, examples, options)

    def render(self, model: "GraphModel", examples: Examples, options: Options) -> str:
        from .output import render

        return render(model, examples, options)

    def new_truths(self, model: "GraphModel", examples: Examples, reading: Options) -> Any:
        from .reading import settle_new_labels

        settle_new_labels(model, examples)
        return examples.y

    def truths(self, model: "GraphModel", examples: Examples) -> list[Any]:
        from .scores import truths

        return truths(model, examples)

    def score(self, model: "GraphModel", examples: Examples, predictions: list[Any], options: Options) -> Result:
        from .scores import score

        return score(model, examples, predictions)

    def inspect(self, model: "GraphModel", options: Options) -> Result:
        from structmargin.cli.summary import describe_rounds
        from structmargin.engine.scoring.scorers import KernelScorer

        classes, pairs = model.labels.classes.tolist(), model.strongest_pairs(options["top"])
        values: dict[str, Any] = {"classes": classes, "pairwise": model.params["pairwise"], "pairs": pairs}
        rows = [(pair["first"], pair["second"], pair["feature"], f"{pair['weight']:+.3g}") for pair in pairs]
        lines = describe_rounds(model, "node") + table(
            rows, ("first end", "second end", "edge feature", "weight"), "<<<>"
        )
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
        from ..warmup import warm_up

        warm_up()


PLUGIN = GraphPlugin()
