"""The `taxonomy` task on the command line."""

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from structmargin.cli.classes import FINDINGS, ClassPlugin
from structmargin.cli.console import note, percent, table
from structmargin.cli.options import AMOUNT, FILE, choice, option, switch
from structmargin.cli.plugin import Examples, Given, Options, Reading, Result
from structmargin.cli.rows import (
    K_BEST,
    KEEP,
    ROW_PARAMETERS,
    in_a_line,
    numbered,
    spellings,
    strongest,
    warm_up,
)
from structmargin.errors import InputError

if TYPE_CHECKING:
    import numpy as np

    from structmargin.tables.formats.grid import Grid
    from structmargin.tables.formats.records import Records

    from .model import TaxonomyModel
    from .naming import Hierarchy


class TaxonomyPlugin(ClassPlugin["TaxonomyModel"]):
    name = "taxonomy"
    metrics = {"tree_loss": False, "accuracy": True, "f1": True, "distance": False, "loss": False}  # noqa: RUF012

    parameter_options = (
        option("--taxonomy", type=FILE, help="Parent-child pairs, paths or JSON. Default: the paths in the labels."),
        option(
            "--separator",
            metavar="TEXT",
            help="Between the steps of a path. Default: the one that they show, such as / or >.",
        ),
        choice("--loss", "tree", "distance", "zero_one", help="What a mistake costs. Default: tree."),
        option(
            "--node-weights",
            multiple=True,
            metavar="auto|plain|W,W,...|NODE=W",
            help="Each node's share in the scores: chosen from the data (the default), all 1, by level, or by node.",
        ),
        switch("share-weights", "Let classes use their ancestors' weights. Default: yes."),
        *ROW_PARAMETERS,
    )
    predict_options = (
        K_BEST,
        KEEP,
        option("--within", metavar="NODE", help="Choose among this node and the classes below it."),
        option(
            "--min-margin",
            type=AMOUNT,
            default=0.0,
            metavar="FLOAT",
            help="Back off to the common ancestor of the classes that are less than this behind the best.",
        ),
        *FINDINGS,
    )

    def labels_of(self, records: "Records", reading: Reading, purpose: str) -> list[object]:
        assert records.labels is not None
        if purpose == "train" and records.taxonomy is not None:
            reading["declared"] = list(dict.fromkeys([*reading.get("declared", ()), *records.taxonomy]))
        return [row[0] if len(row) == 1 else tuple(row) for row in records.labels.tolist()]

    def label_column(self, grid: "Grid", usable: list[int], reading: Options) -> int | None:
        from .formats.path_column import path_column

        paths = path_column(grid, usable)
        return super().label_column(grid, usable, reading) if paths is None else paths

    def known_labels(self, model: "TaxonomyModel") -> list[set[str]]:
        levels = model.decode(model.class_nodes).reshape(len(model.class_nodes), -1).T
        return [{*map(str, level), *_spellings(model)} for level in levels.tolist()]

    def review(self, examples: Examples, reading: Reading) -> None:
        from structmargin.tables.formats.labels import one_spelling

        from .separators import find_separator

        super().review(examples, reading)
        if any(isinstance(label, tuple) for label in examples.y):  # lists in JSON, which may be short for a whole chunk
            examples.y = [label if isinstance(label, tuple) else (label,) for label in examples.y]
        counts = Counter(examples.y)
        try:
            mark = find_separator(counts)
        except InputError:  # `--separator` must settle it, and either mark will do for comparing the labels
            mark = "/"
        steps = {label: tuple(label.split(mark)) if isinstance(label, str) else label for label in counts}
        if usual := one_spelling({steps[label]: n for label, n in counts.items()}, reading.get("similar_labels")):
            found = {old: usual.get(path, path) for old, path in steps.items()}
            examples.y = [mark.join(found[old]) if isinstance(old, str) else found[old] for old in examples.y]

    def new_truths(self, model: "TaxonomyModel", examples: Examples, reading: Options) -> list[object]:
        labels = self.truths(model, examples)
        has_levels = model.node_labels.ndim > 1
        return [(label,) if has_levels and not isinstance(label, tuple) else label for label in labels]

    def parameters(self, params: Given, reading: Options) -> Given:
        if "taxonomy" in params:
            from .formats.hierarchy_files import read_taxonomy

            params["taxonomy"] = read_taxonomy(params["taxonomy"], params.get("separator"))
        elif "declared" in reading:
            params["taxonomy"] = reading["declared"]
        if "node_weights" in params:
            params["node_weights"] = _node_weights(params["node_weights"])
        return super().parameters(params, reading)

    def finish(self, model: "TaxonomyModel", examples: Examples | None, options: Options, reading: Options) -> None:
        if model.params["separator"] is None and model.hierarchy.separator != "/":
            note(f"The paths are split at {model.hierarchy.separator!r}; --separator chooses another mark.")
        super().finish(model, examples, options, reading)

    def probabilities(self, model: "TaxonomyModel", X: object) -> tuple[list[str], list[list[float]]]:
        names = [str(model.hierarchy.name(node)) for node in range(1, len(model.hierarchy.taxonomy))]
        return names, model.predict_node_proba(X).tolist()

    def before_predicting(self, reading: Reading, options: Options) -> None:
        if (options["margins"] or options["explain"]) and (options["within"] or options["min_margin"]):
            cause = "--margins and --explain are about the best of all classes"
            raise click.UsageError(f"{cause}, so they do not go with --within or --min-margin")
        super().before_predicting(reading, options)

    def choices(self, model: "TaxonomyModel", X: object, options: Options) -> "np.ndarray":
        return model.predict(X, within=_within(model, options), min_margin=options["min_margin"])

    def ranking(self, model: "TaxonomyModel", X: object, options: Options) -> "tuple[np.ndarray, np.ndarray]":
        if options["min_margin"]:
            raise click.UsageError("Give only one of --k-best and --min-margin")
        nodes, scores = model.k_best(X, options["k_best"], _within(model, options))
        return model.decode(nodes), scores

    def truths(self, model: "TaxonomyModel", examples: Examples) -> list[Any]:
        """The file's labels in the model's own type."""
        from structmargin.tables.formats.labels import known_spellings

        texts = {step for label in set(examples.y) for step in (label if isinstance(label, tuple) else [label])}
        names = {name for name in model.decode(model.class_nodes).ravel().tolist() if isinstance(name, str)}
        known = known_spellings(texts, names) | _spellings(model)
        return [tuple(known.get(s, s) for s in y) if isinstance(y, tuple) else known.get(y, y) for y in examples.y]

    def score(self, model: "TaxonomyModel", examples: Examples, predictions: "np.ndarray", options: Options) -> Result:
        from .metrics import scores_in

        truths = self.truths(model, examples)
        scores, loss = scores_in(model.hierarchy, truths, predictions), model.mean_loss(truths, predictions)
        rows = [
            ("examples", f"{len(examples):,}"),
            ("tree loss", f"{scores.tree_loss:.4f}"),
            ("distance in edges", f"{scores.distance:.4f}"),
            ("the model's own loss", f"{loss:.4f}"),
            ("accuracy", percent(scores.accuracy)),
            *((f"  at level {level}", percent(share)) for level, share in enumerate(scores.level_accuracy, 1)),
            ("hierarchical precision", percent(scores.precision)),
            ("hierarchical recall", percent(scores.recall)),
            ("hierarchical F1", percent(scores.f1)),
        ]
        return Result({"loss": loss, **scores._asdict()}, table(rows))

    def inspect(self, model: "TaxonomyModel", options: Options) -> Result:
        from structmargin.engine.scoring.scorers import KernelScorer

        hierarchy, linear = model.hierarchy, not model.has_kernel
        taxonomy, classes = hierarchy.taxonomy, set(model.class_nodes.tolist())
        scale = model.attributes.scale
        weights = strongest(model, options) if linear else [{}] * len(taxonomy)
        nodes = [
            {
                "node": hierarchy.name(node),
                "parents": [hierarchy.name(parent) for parent in taxonomy.parents[node] if parent],
                "is_class": node in classes,
                "node_weight": float(scale[node]),
                "weights": weights[node],
            }
            for node in range(1, len(taxonomy))
        ]
        rows = [
            (branch, f"{scale[node]:g}", "(as above)" if again else in_a_line(weights[node]))
            for node, branch, again in _outline(hierarchy)
        ]
        support = {"n_support": len(model.scorer.support)} if isinstance(model.scorer, KernelScorer) else {}
        title = "strongest features" if linear else f"(a kernel model, with {support['n_support']:,} support rows)"
        lines = table(rows, ("node", "weight", title), "<><")
        if model.chooses_weights:
            lines += ["", "The nodes' weights were chosen from the training data; --node-weights plain sets all to 1."]
        values = {"nodes": nodes, "separator": hierarchy.separator, "intercept_scaling": model.intercept.constant}
        return Result({**values, **support}, lines)

    def warmup(self) -> None:
        from .model import TaxonomyModel

        warm_up(TaxonomyModel, ["a/a", "a/b", "c"])


def _node_weights(texts: tuple[str, ...]) -> str | dict[str, float] | list[float] | None:
    if texts in (("auto",), ("plain",)):
        return "auto" if texts == ("auto",) else None
    if any("=" in text for text in texts):
        return numbered(texts, "--node-weights")
    try:
        return [float(word) for text in texts for word in text.split(",")]
    except ValueError:
        forms = "auto or plain alone, numbers, or a node, = and a number"
        raise click.UsageError(f"--node-weights takes {forms}, not {texts[-1]!r}") from None


def _spellings(model: "TaxonomyModel") -> dict[str, int | float]:
    return spellings(key[-1] if isinstance(key, tuple) else key for key in model.hierarchy.taxonomy.keys)


def _within(model: "TaxonomyModel", options: Options) -> object:
    """The node that `inspect --json` gives this name, which serves levels that hold the separator too."""
    text, hierarchy = options["within"], model.hierarchy
    if text is None:
        return None
    keys = (key for node, key in enumerate(hierarchy.taxonomy.keys) if node and str(hierarchy.name(node)) == text)
    try:
        return hierarchy.taxonomy.keys[hierarchy.node(next(keys, text))]
    except InputError as error:
        raise InputError(f"--within: {error}") from None


def _outline(hierarchy: "Hierarchy") -> Iterator[tuple[int, str, bool]]:
    """Each node, its line of the drawn tree, and whether it was already drawn under another parent."""
    taxonomy = hierarchy.taxonomy
    children: list[list[int]] = [[] for _ in taxonomy.keys]
    for node, parents in enumerate(taxonomy.parents):
        for parent in parents:
            children[parent].append(node)
    stack, drawn = [(node, "", "") for node in reversed(children[0])], set()
    while stack:
        node, branch, indent = stack.pop()
        key = taxonomy.keys[node]
        yield node, f"{branch}{key[-1] if hierarchy.by_path else key}", node in drawn
        if node not in drawn:
            drawn.add(node)
            for rank, child in enumerate(reversed(children[node])):
                stack.append((child, indent + ("├─ " if rank else "└─ "), indent + ("│  " if rank else "   ")))


PLUGIN = TaxonomyPlugin()
