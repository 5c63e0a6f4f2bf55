"""The `sequence` task on the command line."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from structmargin.cli.console import note
from structmargin.cli.costs import take_costs
from structmargin.cli.options import (
    COUNT,
    FILE,
    KIND_OPTIONS,
    MAX_ROUNDS,
    ROW_OPTIONS,
    SIMILAR_LABELS,
    TABLE_OPTIONS,
    UNKNOWN_LABELS,
    choice,
    option,
    switch,
)
from structmargin.cli.plugin import Examples, Given, Options, Plugin, Reading, Result
from structmargin.errors import InputError

if TYPE_CHECKING:
    from ..model import SequenceModel
    from .schema import SequenceSchema

_TEXT_OPTIONS = {"window": "--window", "affixes": "--affixes", "gazetteers": "--gazetteer"}
_END = "-"  # in --forbidden, the start or the end of a sequence


class SequencePlugin(Plugin["SequenceModel"]):
    name = "sequence"
    metrics = {"accuracy": True, "f1": True, "precision": True, "recall": True, "loss": False}  # noqa: RUF012

    parameter_options = (
        choice("--loss", "hamming", "zero_one", help="Wrong tokens, or wrong sequences. Default: hamming."),
        option("--costs", type=FILE, help="The cost of each pair of true and predicted labels, in place of --loss."),
        option("--template", type=FILE, help="A CRF++ template, in place of the built-in text features."),
        option("--window", type=int, metavar="N", help="Neighbours seen on each side. Default: 2 for words, else 0."),
        option("--affixes", type=int, metavar="N", help="The longest prefix and suffix. Default: 5."),
        option("--gazetteer", "gazetteers", type=FILE, multiple=True, help="Known names, one a line. Repeatable."),
        option("--min-count", type=COUNT, metavar="N", help="Drop features that occur fewer times. Default: 1."),
        option("--n-hash", type=COUNT, metavar="N", help="Hash features into this many buckets, to bound memory."),
        switch("scale", "Standardise a table's numbers. Default: yes."),
        choice("--constraints", "auto", "bio", "iob1", "bioes", "none", help="Legal chunk tags. Default: auto."),
        option(
            "--forbidden",
            nargs=2,
            multiple=True,
            metavar="LABEL NEXT",
            help=f"Never let NEXT follow LABEL; {_END} is the start or end. Repeatable.",
        ),
        choice("--spans", "auto", "runs", "tokens", help="With plain labels, a raw text's spans. Default: auto."),
        MAX_ROUNDS,
        *ROW_OPTIONS,
    )
    schema_options = (
        *KIND_OPTIONS,
        SIMILAR_LABELS,
        option("--weight", metavar="COLUMN", help="In a table, the column that holds each sequence's weight."),
    )
    reading_options = (
        option("--label", metavar="COLUMN", help="The label's column: a number from 1, or a name. Default: detected."),
        option("--label-names", metavar="NAME,...", help="The names of the labels 0, 1 and so on."),
        *UNKNOWN_LABELS,
        choice(
            "--unmarked", "outside", "unknown", "other-types", help="Text beside an export's spans. Default: outside."
        ),
        option("--columns", metavar="COLUMN,...", help="The input columns, the word's first. Default: all others."),
        option("--sequence", metavar="COLUMN,...", help="In a table, the columns that name each row's sequence."),
        switch(
            "interleaved", "Whether rows with the same name are one sequence even if others part them. Default: yes."
        ),
        option("--ignore", multiple=True, metavar="COLUMN", help="In a table, a column to leave out. Repeatable."),
        option(
            "--tokenizer",
            metavar="NAME",
            help="Cuts raw text: words, whitespace, treebank or pattern:REGEX. Default: as the training data is cut.",
        ),
        choice("--offsets", "code-points", "utf-16", "utf-8", help="What entities' offsets count. Default: detected."),
        option("--max-length", type=COUNT, metavar="N", help="Train on the sequences of at most N tokens."),
        *TABLE_OPTIONS,
    )
    finishing_options = (
        option("--max-weights", type=COUNT, metavar="N", help="Keep only the N largest feature weights."),
        option("--calibrate", type=FILE, help="Held-out labelled data, on which to turn margins into probabilities."),
    )
    predict_options = (
        option("--keep", multiple=True, metavar="COLUMNS", help="Write only these columns or keys, and identifiers."),
        option("--margins", is_flag=True, help="Add each prediction's margin, and probability if calibrated."),
        option("--k-best", type=COUNT, metavar="K", help="Add the runners-up, to K taggings in all."),
        option("--explain", type=COUNT, metavar="N", help="Add the N features that did most for each label."),
    )
    evaluate_options = (
        option("--strict", is_flag=True, help="Drop ill-formed chunks, such as one that opens with I-."),
    )

    def read(
        self, path: str, reading: Reading, purpose: str, model: "SequenceModel | None" = None
    ) -> Iterator[Examples]:
        from .input import read

        return read(path, reading, purpose, model)

    def review(self, examples: Examples, reading: Reading) -> None:
        from structmargin.cli.unknown_labels import describe_unknown

        from .labels import in_one_spelling

        examples.y = in_one_spelling(examples.y, reading.get("similar_labels"))
        for line in describe_unknown(Counter(chain.from_iterable(examples.y)), "token"):
            note(line)

    def new_truths(self, model: "SequenceModel", examples: Examples, reading: Options) -> Any:
        self.review(examples, dict(reading))
        return examples.y

    def remembers_training(self, reading: Options) -> bool:
        return "tokens" in reading

    def parameters(self, params: Given, reading: Options) -> Given:
        from .schema import SequenceSchema

        params = {name: value for name, value in params.items() if value != ()}
        schema = SequenceSchema.from_state(reading["tokens"])
        if "template" in params and schema.columns and (unused := schema.columns.numbers + schema.columns.tags):
            cause = f"column {unused[0] + 1} is left out, so the template's column numbers may not mean what they did"
            raise InputError(f"{cause}. Give --columns, with the columns that the template counts from 0")
        params["tokenizer"] = schema.tokenizer
        params["features"] = _features(params, schema, reading)
        take_costs(params, lambda text: _label(text, schema))
        if "forbidden" in params:
            params["forbidden"] = [
                tuple(None if tag == _END else _label(tag, schema) for tag in pair) for pair in params["forbidden"]
            ]
        return super().parameters(params, reading)

    def finish(self, model: "SequenceModel", examples: Examples | None, options: Options, reading: Options) -> None:
        from structmargin.cli.data import located, read_labelled
        from structmargin.cli.summary import describe_rounds

        from .schema import SequenceSchema
        from .scores import describe_tokenizer

        schema = SequenceSchema.from_state(reading.get("tokens", {}))
        if schema.words:  # so that Python finds the same columns in a data frame
            unused = (schema.words, *schema.keys, *schema.unused)
            others = [name for name in reading["layout"]["features"] if name not in unused]
            model.encoder.name_columns([schema.words, *others])
        for line in [*describe_tokenizer(model, schema), *describe_rounds(model, "sequence")]:
            note(line)
        if options["max_weights"]:
            data = {"X": examples.X, "y": examples.y} if examples and examples.weights is None else {}
            model.prune(max_weights=options["max_weights"], **data)
        if options["calibrate"]:
            held = read_labelled(self, [options["calibrate"]], dict(reading), "evaluate", model)
            with located(held):
                model.calibrate(held.X, held.y)

    def render(self, model: "SequenceModel", examples: Examples, options: Options) -> str:
        from .output import render

        return render(model, examples, options)

    def records(self, model: "SequenceModel", examples: Examples, options: Options) -> Sequence[object]:
        from .output import records

        return records(model, examples, options)

    def score(self, model: "SequenceModel", examples: Examples, predictions: Any, options: Options) -> Result:
        from .scores import score

        return score(model, examples.y, predictions, bool(options.get("strict")))

    def inspect(self, model: "SequenceModel", options: Options) -> Result:
        from .schema import SequenceSchema
        from .scores import strongest

        return strongest(model, options["top"], SequenceSchema.from_state(options["reading"].get("tokens", {})))

    def warmup(self) -> None:
        from ..demo import warmup

        warmup()


def _label(text: str, schema: "SequenceSchema") -> str | int:
    """A label that an option names, in the type of the training labels."""
    return int(text) if schema.integer_labels and text.removeprefix("-").isdecimal() else text


def _features(params: Given, schema: "SequenceSchema", reading: Options) -> object:
    """Take the options that describe features out of `params`."""
    import structmargin
    from structmargin.io.source import source

    form = "table of words" if schema.words else schema.format
    kept = ("window",) if form in ("table", "svmlight") else ()  # for rows of numbers it is the model's own parameter
    text = {name: params.pop(name) for name in _TEXT_OPTIONS if name in params and name not in kept}
    template, scale = params.pop("template", None), params.pop("scale", None)
    given = ["--template"] * bool(template) + [_TEXT_OPTIONS[name] for name in text]
    if scale is not None and form != "table":
        raise InputError(f"--scale and --no-scale are for tables, and the data's format is {form}")
    if form in ("table", "crfsuite", "svmlight"):
        if given:
            raise InputError(f"{given[0]} is for words and columns, and the data's format is {form}")
        if form != "table":
            return None
        layout = reading["layout"]
        kinds = {name: kind for name, kind in layout["kinds"].items() if name in {*layout["features"]} - {*schema.keys}}
        stated = {name: layout[name] for name in ("decimal", "date_order")}
        min_count = params.pop("min_count", 1)
        return structmargin.TableFeatures(scale=scale is not False, kinds=kinds or None, min_count=min_count, **stated)
    if template:
        if text:
            raise click.UsageError(f"{given[1]} is for the built-in features, which --template replaces")
        return structmargin.Template.from_file(template)
    if "gazetteers" in text:
        lists: dict[str, list[str]] = {}
        for path in text["gazetteers"]:
            if not (phrases := [line for _, line in source(path).lines() if line.strip()]):
                raise InputError(f"{path}: the gazetteer is empty")
            lists.setdefault(Path(path).name.partition(".")[0], []).extend(phrases)
        text["gazetteers"] = lists
    return structmargin.TextFeatures(**text)


PLUGIN = SequencePlugin()
