"""The `alignment` task on the command line."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from structmargin.cli.console import percent, table
from structmargin.cli.options import COUNT, choice, option, switch
from structmargin.cli.plugin import Examples, Options, Reading, Result

from .shared import KEEP, PAIR_READING_OPTIONS, SCORE_OPTIONS, AligningPlugin, Places, chunks, is_csv, with_kept

if TYPE_CHECKING:
    from ..alignment import Alignment
    from ..model import AlignmentModel


class AlignmentPlugin(AligningPlugin["AlignmentModel"]):
    name = "alignment"
    metrics = {"q": True, "accuracy": True, "loss": False}  # noqa: RUF012

    parameter_options = (
        choice("--loss", "pairs", "q", "zero_one", help="Trusted pairs missed, their share, or any. Default: pairs."),
        choice("--mode", "global", "local", "semiglobal", help="Default: global."),
        choice("--gaps", "affine", "linear", help="Default: affine."),
        switch("end-gaps", "Learn separate scores for gaps at the ends. Default: no."),
        switch("context", "Let scores depend on the neighbouring residues. Default: no."),
        *SCORE_OPTIONS,
    )
    reading_options = (
        choice("--pairing", "all", "consecutive", "first", help="Which records of a file are paired. Default: all."),
        option("--max-pairs", type=COUNT, metavar="N", help="Train on at most N pairs of each multiple alignment."),
        *PAIR_READING_OPTIONS,
    )
    predict_options = (
        choice(
            "--output-format",
            *("table", "text", "fasta", "clustal", "stockholm"),
            help="Default: by the output's name, else a table.",
        ),
        KEEP,
    )

    def read(
        self, path: str, reading: Reading, purpose: str, model: "AlignmentModel | None" = None
    ) -> Iterator[Examples]:
        from ..formats.pairs import families, read_pairs

        labelled, weighted = purpose != "predict", purpose == "train" and "weight" in reading
        if model and (gap := reading.get("gap", "-")) in model.alphabet.symbols:
            raise click.UsageError(f"The model has {gap!r} as a symbol, so name another for gaps with --gap")
        if purpose != "train":
            reading.pop("max_pairs", None)
        for pairs in chunks(read_pairs(path, reading, purpose), reading, purpose):
            X, y, names, places, weights, kept = map(list, zip(*pairs, strict=True))
            groups = families(X) if purpose == "train" else None
            source = (names, reading.get("gap", "-"), kept)
            yield Examples(X, y if labelled else None, Places(places), weights if weighted else None, groups, source)

    def records(self, model: "AlignmentModel", examples: Examples, options: Options) -> list[dict[str, object]]:
        from ..formats.pairs import describe

        names, gap, kept = examples.source
        rows = zip(model.predict(examples.X), names, kept, strict=True)
        return [with_kept(cells, describe(found, own, gap)) for found, own, cells in rows]

    def render(self, model: "AlignmentModel", examples: Examples, options: Options) -> str:
        from ..formats.alignments import Row, format_by_name, write_group
        from ..formats.pairs import write_table

        format = options["output_format"] or format_by_name(options["output"] or "") or "table"
        if format == "table":
            return write_table(self.records(model, examples, options), examples.offset == 0, is_csv(options))
        if options["keep"]:
            raise click.UsageError(f"{format} has no room for the columns of --keep; use --output-format table")
        texts = []
        for found, names in zip(model.predict(examples.X), examples.source[0], strict=True):
            if format == "text":
                texts.append(f"{names[0]} with {names[1]}: {found}\n\n")
                continue
            if found.local:
                names = [f"{name}/{i + 1}-{j}" for name, (i, j) in zip(names, found.coordinates, strict=True)]
            rows = (row if isinstance(row, str) else " ".join(map(str, row)) for row in found.gapped)
            texts.append(write_group(map(Row, names, rows), format))
        return "".join(texts)

    def score(
        self, model: "AlignmentModel", examples: Examples, predictions: "list[Alignment]", options: Options
    ) -> Result:
        from ..metrics import alignment_loss, mean_q, missed_pairs

        missed, trusted = missed_pairs(examples.y, predictions)
        q, whole = mean_q(missed, trusted), float((missed[trusted > 0] == 0).mean())
        loss = float(alignment_loss(model.params["loss"], missed, trusted).mean())
        rows = [
            ("alignments", f"{len(examples):,}"),
            ("Q (trusted pairs recovered)", percent(q)),
            ("alignments with all of them", percent(whole)),
            (f"mean loss ({model.params['loss']})", f"{loss:.4g}"),
        ]
        if unscored := int((trusted == 0).sum()):
            rows.append(("references with no trusted pair, left out of Q", f"{unscored:,}"))
        return Result({"loss": loss, "q": q, "accuracy": whole, "n_unscored": unscored}, table(rows))

    def warmup(self) -> None:
        from ..demo import warmup

        warmup()


PLUGIN = AlignmentPlugin()
