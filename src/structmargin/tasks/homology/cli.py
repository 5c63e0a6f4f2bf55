"""The `homology` task on the command line."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from structmargin.cli.console import note, percent, table
from structmargin.cli.options import COUNT, choice, option
from structmargin.cli.plugin import Examples, Options, Reading, Result
from structmargin.tasks.alignment.cli.shared import (
    KEEP,
    PAIR_READING_OPTIONS,
    SCORE_OPTIONS,
    AligningPlugin,
    Places,
    chunks,
    is_csv,
    with_kept,
)

from .search_cli import DATABASE_OPTIONS, SearchingPlugin, found_hits, hit_table, read_records

if TYPE_CHECKING:
    import numpy as np

    from .model import HomologyModel


class HomologyPlugin(SearchingPlugin["HomologyModel"]):
    name = "homology"
    metrics = {"accuracy": True, "loss": False}  # noqa: RUF012

    parameter_options = (
        choice("--gaps", "linear", "affine", help="Default: linear."),
        option("--max-rounds", type=COUNT, metavar="N", help="Alternations where alignments are lacking. Default: 10."),
        *SCORE_OPTIONS,
    )
    reading_options = PAIR_READING_OPTIONS
    predict_options = (
        option("--k-best", type=COUNT, metavar="K", help="List the K best candidates. Default: 1, or 25 hits."),
        *DATABASE_OPTIONS,
        KEEP,
    )

    def read(
        self, path: str, reading: Reading, purpose: str, model: "HomologyModel | None" = None
    ) -> Iterator[Examples]:
        from .formats import read_queries

        if purpose == "predict" and "database" in reading:
            yield from read_records(path, reading, purpose)
            return
        labelled, weighted = purpose != "predict", purpose == "train" and "weight" in reading
        for queries in chunks(read_queries(path, reading, purpose), reading, purpose):
            sequences, candidates, y, names, places, weights, kept = map(list, zip(*queries, strict=True))
            X, source = list(zip(sequences, candidates, strict=True)), (names, reading.get("gap", "-"), kept)
            yield Examples(X, y if labelled else None, Places(places), weights if weighted else None, sequences, source)

    def finish(self, model: "HomologyModel", examples: Examples | None, options: Options, reading: Options) -> None:
        super().finish(model, examples, options, reading)
        for line in _latent(model):
            note(line)

    def before_predicting(self, reading: Reading, options: Options) -> None:
        if not options["database"]:
            if options["max_evalue"]:
                raise click.UsageError("--max-evalue needs --database")
            AligningPlugin.before_predicting(self, reading, options)
        elif options["keep"]:
            raise click.UsageError("a table of hits has no room for the columns of --keep")
        else:
            reading["verbatim"] = True  # a name keeps its spaces and hyphens, as it did in training
        super().before_predicting(reading, options)

    def predict(self, model: "HomologyModel", examples: Examples) -> "list[np.ndarray]":
        return model.decision_function(examples.X)

    def records(self, model: "HomologyModel", examples: Examples, options: Options) -> list[dict[str, object]]:
        from structmargin.tasks.alignment.formats.pairs import describe

        if options.get("database"):
            return [hit.to_dict() for hit in found_hits(model, examples, options)]
        records, (names, gap, kept) = [], examples.source
        for found, (own, *others), cells in zip(model.align(examples.X), names, kept, strict=True):
            scores = [alignment.score or 0.0 for alignment in found]
            order = sorted(range(len(found)), key=scores.__getitem__, reverse=True)
            rival = scores[order[1]] if len(order) > 1 else 0.0
            for rank, k in enumerate(order[: options["k_best"] or 1]):
                margin = scores[k] - (scores[order[0]] if rank else rival)
                row = describe(found[k], (own, others[k]), gap)
                row = {"query": row.pop("name_a"), "candidate": row.pop("name_b"), "margin": margin, **row}
                records.append(with_kept(cells[k] if cells else {}, row))
        return records

    def render(self, model: "HomologyModel", examples: Examples, options: Options) -> str:
        from structmargin.tasks.alignment.formats.pairs import write_table

        if options.get("database"):
            return hit_table(model, examples, options)
        return write_table(self.records(model, examples, options), examples.offset == 0, is_csv(options))

    def score(
        self, model: "HomologyModel", examples: Examples, predictions: "list[np.ndarray]", options: Options
    ) -> Result:
        from structmargin.tasks.alignment.metrics import homologues_found

        accuracy = float(homologues_found([index for index, _ in examples.y], predictions).mean())
        lines = table(
            [
                ("examples", f"{len(examples):,}"),
                ("accuracy (the homologue scores above every decoy)", percent(accuracy)),
            ]
        )
        return Result({"loss": 1 - accuracy, "accuracy": accuracy}, lines)

    def inspect(self, model: "HomologyModel", options: Options) -> Result:
        values, lines = super().inspect(model, options)
        return Result({**values, "n_rounds": model.n_rounds, "settled": model.settled}, [*_latent(model), *lines])

    def warmup(self) -> None:
        from .demo import warmup

        warmup()


def _latent(model: "HomologyModel") -> list[str]:
    if not model.n_latent:
        return []
    state = "settled" if model.settled else "had not settled"
    missing = "1 alignment was" if model.n_latent == 1 else f"{model.n_latent:,} alignments were"
    return [
        f"{missing} not given, and {state} after round {model.n_rounds} of aligning and "
        "training. The gap holds for the last alignments only."
    ]


PLUGIN = HomologyPlugin()
