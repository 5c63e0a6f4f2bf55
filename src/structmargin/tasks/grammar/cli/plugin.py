"""The `grammar` task on the command line."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import click

from structmargin.cli.console import note, one_line, percent, table
from structmargin.cli.options import COUNT, FILE, choice, option, switch
from structmargin.cli.plugin import Examples, Given, Options, Plugin, Reading, Result

if TYPE_CHECKING:
    from ..model import GrammarModel
    from ..trees import Tree


class _Siblings(click.ParamType):
    name = "siblings"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int | str:
        return value if value in ("auto", "all") else click.IntRange(min=0).convert(value, param, ctx)


class GrammarPlugin(Plugin["GrammarModel"]):
    name = "grammar"
    metrics = {"f1": True, "precision": True, "recall": True, "accuracy": True, "loss": False}  # noqa: RUF012

    parameter_options = (
        choice("--loss", "brackets", "f1", "zero_one", help="Spurious plus missed, 1 − F1, or any. Default: brackets."),
        choice("--features", "auto", "spans", "rules", help="Span features, or rules alone. Default: spans."),
        option("--parents", type=click.IntRange(min=0), metavar="N", help="Ancestors that a symbol keeps. Default: 0."),
        option(
            "--siblings",
            type=_Siblings(),
            metavar="N|all|auto",
            help="Children that binarising keeps in a symbol. Default: 0 with span features, else all.",
        ),
        switch("function-tags", "Keep labels such as NP-SBJ whole. Default: no."),
    )
    reading_options = (
        choice("--input", "tags", "words", help="Parse from the trees' tags, or tag the words first. Default: tags."),
        option("--max-length", type=COUNT, metavar="N", help="Keep the sentences of at most N words."),
        switch("header", "Whether the first line of CoNLL columns names them. Default: detected."),
        option(
            "--tokenizer",
            metavar="NAME",
            help="How raw text is cut: treebank, words, whitespace or pattern:REGEX. Default: as the trees' words are.",
        ),
    )
    predict_options = (
        option("--draw", is_flag=True, help="Draw each tree as an outline."),
        option("--k-best", type=COUNT, metavar="K", help="Give the K best trees, each with its score."),
        option("--allowed", type=FILE, help='A JSON line a sentence: {"pin": [["NP", 0, 2]], "bar": [[1, 3]]}.'),
        option("--rescore", is_flag=True, help="Give the score of each tree of DATA, and parse nothing."),
    )
    evaluate_options = (
        option("--evalb", is_flag=True, help="Score as EVALB does, which leaves failed parses out."),
        option("--evalb-parameters", type=FILE, help="A parameter file of EVALB. Default: as its COLLINS.prm."),
    )

    def read(
        self, path: str, reading: Reading, purpose: str, model: "GrammarModel | None" = None
    ) -> Iterator[Examples]:
        from .input import read_labelled, read_unlabelled

        if purpose == "predict":
            return read_unlabelled(path, reading, model)
        return read_labelled(path, reading, purpose, model)

    def parameters(self, params: Given, reading: Options) -> Given:
        return super().parameters(
            {**params, **{key: reading[key] for key in ("input", "tokenizer") if key in reading}}, reading
        )

    def finish(self, model: "GrammarModel", examples: Examples | None, options: Options, reading: Options) -> None:
        if model.params["verbose"]:
            note(_how_it_reads(model))

    def before_predicting(self, reading: Reading, options: Options) -> None:
        from .allowed import AllowedFile

        if options["rescore"]:
            if options["k_best"] or options["allowed"] or "max_length" in reading:
                raise click.UsageError("--rescore parses nothing, so it takes no --k-best, --allowed or --max-length")
            if reading.get("format", "penn") != "penn":
                raise click.UsageError("--rescore needs trees: --format penn")
            reading["rescore"] = True
        if options["allowed"]:
            reading["allowed"] = AllowedFile(options["allowed"])

    def after_predicting(self, reading: Reading) -> None:
        if "allowed" in reading:
            reading["allowed"].require_end()

    def records(self, model: "GrammarModel", examples: Examples, options: Options) -> Sequence[object]:
        from .output import records

        return records(model, examples, options)

    def render(self, model: "GrammarModel", examples: Examples, options: Options) -> str:
        from .output import render

        return render(model, examples, options)

    def score(self, model: "GrammarModel", examples: Examples, predictions: "list[Tree]", options: Options) -> Result:
        from ..metrics import bracket_scores
        from .input import read_evalb_parameters

        mode, path = "evalb" if options.get("evalb") else "all", options.get("evalb_parameters")
        scores = bracket_scores(examples.y, predictions, mode, read_evalb_parameters(path) if path else None)
        loss = sum(map(model.loss, examples.y, predictions)) / len(predictions)
        values = {
            "loss": loss,
            "precision": scores.precision,
            "recall": scores.recall,
            "f1": scores.f1,
            "accuracy": scores.exact_match,
            "tag_accuracy": scores.tag_accuracy,
            "n_unparsed": scores.n_unparsed,
            "n_left_out": len(predictions) - scores.n_sentences,
            "mode": mode,
        }
        rows = [
            ("sentences", f"{len(predictions):,}"),
            ("bracket precision", percent(scores.precision)),
            ("bracket recall", percent(scores.recall)),
            ("bracket F1", percent(scores.f1)),
            ("exact match", percent(scores.exact_match)),
            ("tag accuracy", percent(scores.tag_accuracy)),
            (f"mean loss ({model.params['loss']})", f"{loss:.4g}"),
            ("unparsed, " + ("left out (EVALB)" if mode == "evalb" else "counted"), f"{scores.n_unparsed:,}"),
        ]
        if mode == "evalb":
            rows.append(("punctuation differs, left out (EVALB)", f"{scores.n_errors:,}"))
        return Result(values, table(rows))

    def inspect(self, model: "GrammarModel", options: Options) -> Result:
        grammar, top = model.grammar, options["top"]
        rules = zip(grammar.rule_names(), model.weights.plain.tolist(), grammar.rule_counts(), strict=True)
        ranked = sorted(rules, key=lambda rule: -rule[1])
        lists = {"highest": ranked[:top], "lowest": ranked[top:][::-1][:top]}
        sizes = {"n_rules": grammar.n_rules, "n_symbols": len(grammar.symbols), "n_tags": len(grammar.tags)}
        extras = ["span features"] * bool(model.features) + ["a tagger"] * bool(model.tagger)
        lines = [
            "{n_rules:,} rules over {n_symbols:,} symbols, of which {n_tags:,} are tags".format(**sizes)
            + (f"; with {' and '.join(extras)}." if extras else "."),
            one_line(_how_it_reads(model)),
        ]
        values: dict[str, object] = {**sizes, "input": model.params["input"], "tokenizer": model.tokenizer.name}
        for name, chosen in lists.items():
            values[f"{name}_rules"] = [dict(zip(("rule", "weight", "count"), rule, strict=True)) for rule in chosen]
            rows = [(rule, f"{weight:+.4f}", f"{count:,}") for rule, weight, count in chosen]
            if rows:
                lines += ["", *table(rows, (f"{name.capitalize()} rules", "weight", "uses in training"))]
        return Result(values, lines)

    def warmup(self) -> None:
        from ..demo import warmup

        warmup()


def _how_it_reads(model: "GrammarModel") -> str:
    if model.params["input"] == "words":
        return f"The input is words, which the model tags. Tokenizer: {model.tokenizer}."
    return (
        "The input is words with their tags." if model.features else "The input is tags, with or without their words."
    )


PLUGIN = GrammarPlugin()
