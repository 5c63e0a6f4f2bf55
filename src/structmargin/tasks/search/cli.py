"""The `search` task on the command line."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from structmargin.cli.console import note, one_line, percent, table
from structmargin.cli.options import COUNT, POSITIVE, Number, choice, option, switch
from structmargin.cli.plugin import Examples, Options, Reading, Result
from structmargin.tasks.alignment.cli.shared import DIALECT_OPTIONS, GIVEN_SCORE_OPTIONS, TOKENS, is_csv
from structmargin.tasks.homology.search_cli import (
    DATABASE_OPTIONS,
    SearchingPlugin,
    found_hits,
    hit_table,
    read_records,
)

if TYPE_CHECKING:
    import numpy as np

    from .model import SearchModel

_FAMILY_COLUMNS = ("query", "prediction", "evalue", "pident")


class SearchPlugin(SearchingPlugin["SearchModel"]):
    name = "search"
    metrics = {"map": True, "accuracy": True, "loss": False}  # noqa: RUF012

    parameter_options = (
        option("--margin", type=POSITIVE, help="The lead that a homologue should have, in half bits. Default: 60."),
        option(
            "--flanks",
            type=Number(0, 1),
            metavar="SHARE",
            help="Sequences to train on within random residues. Default: 0.2.",
        ),
        choice("--gaps", "affine", "linear", help="Default: affine."),
        option("--max-rounds", type=COUNT, metavar="N", help="Alternations of aligning and training. Default: 3."),
        switch("symmetric", "Give x against y and y against x one weight. Default: yes."),
        *GIVEN_SCORE_OPTIONS,
    )
    reading_options = (
        option("--columns", metavar="COLUMN,...", help="A table's sequence and family, by name or by number from 1."),
        *DIALECT_OPTIONS,
        TOKENS,
    )
    predict_options = (
        *DATABASE_OPTIONS,
        option("--k-best", type=COUNT, metavar="K", help="With --database: list the K best hits. Default: 25."),
    )

    def read(self, path: str, reading: Reading, purpose: str, model: "SearchModel | None" = None) -> Iterator[Examples]:
        return read_records(path, reading, purpose)

    def finish(self, model: "SearchModel", examples: Examples | None, options: Options, reading: Options) -> None:
        super().finish(model, examples, options, reading)
        if model.params["verbose"]:
            note(_trained_on(model))

    def _how_it_reads(self, reading: Options) -> list[str]:
        from structmargin.io.output import listed

        names = reading.get("names")
        return (
            [one_line(f"Tables: the sequence and its family are in {listed(names)}.")]
            if isinstance(names, list)
            else []
        )

    def before_predicting(self, reading: Reading, options: Options) -> None:
        if options["k_best"] and not options["database"]:
            raise click.UsageError("--k-best needs --database")
        super().before_predicting(reading, options)

    def predict(self, model: "SearchModel", examples: Examples) -> "np.ndarray":
        """Not families, since those of the examples may be new: how well each example finds its own among the rest."""
        return model.quality(examples.X, examples.y)

    def predict_held_out(self, model: "SearchModel", held: Examples, kept: Examples) -> "np.ndarray":
        """The other families are decoys too. Among its own few families, a fold would have too easy a search."""
        return model.quality([*held.X, *kept.X], [*held.y, *kept.y], len(held))

    def records(self, model: "SearchModel", examples: Examples, options: Options) -> list[dict[str, object]]:
        """The hits in a database; or without one, the family of each query's best hit among the training sequences."""
        if options["database"]:
            return [hit.to_dict() for hit in found_hits(model, examples, options)]
        queries, rows = examples.source.records, []
        for query, hits in zip(queries, model.search(queries, k=1, max_evalue=float("inf")), strict=True):
            best: tuple[object, ...] = (None, None, None)
            if hits and hits[0].evalue <= (options["max_evalue"] or float("inf")):
                best = hits[0].subject, hits[0].evalue, 100 * hits[0].alignment.identity
            rows.append(dict(zip(_FAMILY_COLUMNS, (query.name, *best), strict=True)))
        return rows

    def render(self, model: "SearchModel", examples: Examples, options: Options) -> str:
        from structmargin.tasks.alignment.formats.pairs import write_table

        if options["database"]:
            return hit_table(model, examples, options)
        rows = self.records(model, examples, options)
        rows = [{name: "" if cell is None else cell for name, cell in row.items()} for row in rows]
        return write_table(rows, examples.offset == 0, is_csv(options))

    def score(self, model: "SearchModel", examples: Examples, predictions: "np.ndarray", options: Options) -> Result:
        import numpy as np

        from .metrics import mean_quality

        (precision, first), n_alone = mean_quality(predictions), int(np.isnan(predictions[:, 0]).sum())
        rows = [
            ("sequences, each searched for among the others", f"{len(examples):,}"),
            ("families", f"{len(set(examples.y)):,}"),
            ("mean average precision", percent(precision)),
            ("accuracy (the best hit is of the same family)", percent(first)),
        ]
        if n_alone:
            rows.append(("alone in their families, and so only decoys", f"{n_alone:,}"))
        return Result({"loss": 1 - precision, "map": precision, "accuracy": first, "n_unscored": n_alone}, table(rows))

    def inspect(self, model: "SearchModel", options: Options) -> Result:
        values, lines = super().inspect(model, options)
        own = {"length_weight": model.length_weight, "n_rounds": model.n_rounds, "settled": model.settled}
        length = f"A hit scores its alignment {model.length_weight:+.4g} × ln(the subject's length)."
        return Result({**values, **own}, [_trained_on(model), length, *lines])

    def warmup(self) -> None:
        from .demo import warmup

        warmup()


def _trained_on(model: "SearchModel") -> str:
    sizes = f"{len(model.families):,} sequences in {len(model.labels):,} families"
    if not model.n_latent:
        return f"{sizes}. The prior already ranks them by a wide margin, so its scores are kept."
    return (
        f"{sizes}; {model.n_latent:,} have a homologue that is hard to find. The gap holds for the alignments of round "
        f"{model.n_rounds}, the last of aligning and training."
    )


PLUGIN = SearchPlugin()
