"""What the tasks that learn alignment scores share on the command line."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import TYPE_CHECKING, TypeVar

import click

from structmargin.cli.console import note, one_line, table
from structmargin.cli.options import FORCE, POSITIVE, choice, option, switch
from structmargin.cli.plugin import Examples, Given, Options, Plugin, Reading, Result

if TYPE_CHECKING:
    from ..scoring import AligningModel

T = TypeVar("T")
M = TypeVar("M", bound="AligningModel")
_CHUNK = 2048
_MATRIX = {"type": click.Path(), "metavar": "MATRIX"}

GIVEN_SCORE_OPTIONS = (
    option("--start", **_MATRIX, help="BLOSUM62 or an NCBI matrix file: the scores for the first alignments."),
    option("--prior", **_MATRIX, help="Regularise towards these scores instead of the default."),
    option("--gap-open", type=float, help="With --start or --prior: a gap's first column, such as -11."),
    option("--gap-extend", type=float, help="With --start or --prior: each further column, such as -1."),
    switch("ignore-case", "Take a letter in either case as one symbol. Default: yes."),
    choice("--unknown", "warn", "ignore", "error", help="A symbol not seen in training scores 0. Default: warn."),
)
SCORE_OPTIONS = (switch("symmetric", "Give x against y and y against x one weight. Default: no."), *GIVEN_SCORE_OPTIONS)
DIALECT_OPTIONS = (
    switch("header", "Whether a table's first row names its columns. Default: if it has the usual names."),
    option("--delimiter", metavar="CHARACTER", help="Between a table's cells. Default: detected."),
    option("--sheet", metavar="NAME", help="The sheet of a workbook."),
)
TOKENS = switch("tokens", "A table's cells are tokens between spaces, not characters. Default: no.")
PAIR_READING_OPTIONS = (
    choice("--trust", "upper", "all", help="Which pairs of a biological file count. Default: those in upper case."),
    option("--columns", metavar="COLUMN,...", help="A table's columns, by name or by number from 1."),
    *DIALECT_OPTIONS,
    option("--gap", metavar="CHARACTER", help="The gap in a table's aligned cells. Default: -."),
    TOKENS,
)
KEEP = option("--keep", multiple=True, metavar="COLUMNS", help="Copy these columns of a table to the output.")


@dataclass(frozen=True)
class Places:
    texts: Sequence[str]

    def __call__(self, example: int, token: int | None = None) -> str:
        return self.texts[example]


def chunks(items: Iterable[T], reading: Options, purpose: str) -> Iterator[list[T]]:
    if len(reading.get("gap", "-")) != 1:
        raise click.UsageError("--gap must be one character")
    return in_pieces(items, purpose)


def in_pieces(items: Iterable[T], purpose: str) -> Iterator[list[T]]:
    """Labelled input is needed whole; other input comes in pieces."""
    items = iter(items)
    while chunk := list(islice(items, _CHUNK if purpose == "predict" else None)):
        yield chunk


def is_csv(options: Options) -> bool:
    return str(options.get("output")).lower().endswith(".csv")


def with_kept(kept: Mapping[str, str], record: Mapping[str, object]) -> dict[str, object]:
    """A row of output after the input's cells. An input column that has an output column's name gets a prefix."""
    return {**{f"input_{name}" if name in record else name: cell for name, cell in kept.items()}, **record}


class AligningPlugin(Plugin[M]):
    schema_options = (option("--weight", metavar="COLUMN", help="A table's column of sample weights."),)
    inspect_options = (
        option("--matrix", is_flag=True, help="Show the whole substitution matrix."),
        option("--export", metavar="FILE", help="Write the scores as an NCBI matrix, with the gaps in its comments."),
        option("--integers", is_flag=True, help="With --export: scale all scores, and round them to integers."),
        option(
            "--factor",
            type=POSITIVE,
            help="With --export: multiply scores by this. Default: 1, or for integers up to ±100.",
        ),
        FORCE,
    )

    def review(self, examples: Examples, reading: Reading) -> None:
        reading.pop("header", None)  # later files have one if it holds the same names, or the usual ones

    def finish(self, model: M, examples: Examples | None, options: Options, reading: Options) -> None:
        for line in self._how_it_reads(reading) * model.params["verbose"]:
            note(line)

    def _how_it_reads(self, reading: Options) -> list[str]:
        """What training decided. A model from Python has read no file."""
        from structmargin.io.output import listed

        from ..formats.pair_tables import TABLES

        formats, names = reading.get("formats"), reading.get("names")
        formats, lines = formats if isinstance(formats, list) else [], []
        if names or any(format in TABLES for format in formats):
            columns = listed(names) if isinstance(names, list) else reading.get("columns", "in their order")
            weights = f", with weights from {listed([reading['weight']])}" if "weight" in reading else ""
            symbols = "tokens between spaces" if reading.get("tokens") else "characters"
            gap = listed([reading.get("gap", "-")])
            lines.append(f"Tables: the columns {columns}{weights}. Symbols are {symbols}, and the gap is {gap}.")
        if others := [str(format) for format in formats if format not in TABLES]:
            pairing = f"The pairing is {reading.get('pairing', 'all')}. " * (self.name == "alignment")
            trusted = "Both cases are" if reading.get("trust") == "all" else "Upper case is"
            lines.append(f"Read as {', '.join(others)}. {pairing}{trusted} trusted.")
        return list(map(one_line, lines))

    def before_predicting(self, reading: Reading, options: Options) -> None:
        reading.pop("identifier", None)
        reading["keep"] = [name.strip() for names in options["keep"] for name in names.split(",")]
        reading["keep_identifier"] = str(options["output"]).lower().endswith((".csv", ".tsv"))

    def parameters(self, params: Given, reading: Options) -> Given:
        from ..aligner import aligner_of
        from ..formats.matrices import read_matrix

        params = dict(params)
        gaps = {name: params.pop(name) for name in ("gap_open", "gap_extend") if name in params}
        given = [name for name in ("start", "prior") if name in params]
        if gaps and not given:
            raise click.UsageError("--gap-open and --gap-extend belong to --start or --prior; a model learns its own")
        if paying := [f"--{name.replace('_', '-')}" for name, score in gaps.items() if score > 0]:
            note(f"Warning: a positive {' or '.join(paying)} rewards gaps. Scores are added, so a cost is negative")
        for name in given:
            aligner = aligner_of("BLOSUM62") if params[name].upper() == "BLOSUM62" else read_matrix(params[name])
            params[name] = replace(aligner, **gaps)
        return super().parameters(params, reading)

    def inspect(self, model: M, options: Options) -> Result:
        import numpy as np

        from ..formats.matrices import write_matrix

        if options.get("export"):
            write_matrix(model.aligner, options["export"], integers=options["integers"], factor=options["factor"])
        elif options.get("integers") or options.get("factor"):
            raise click.UsageError("--integers and --factor belong to --export")
        matrix, top = model.substitution, options["top"]
        context = dict(sorted(model.context_weights.items(), key=lambda item: -abs(item[1]))[:top])
        lines = table((name.replace("_", " "), f"{score:.4g}") for name, score in model.gap_scores.items())
        pairs = np.triu(np.ones(matrix.values.shape, bool)) | (not model.params["symmetric"])
        cells = np.argwhere(pairs & model.trained_pairs)
        cells = cells[np.argsort(-matrix.values[tuple(cells.T)], kind="stable")]
        for title, some in (("Highest", cells[:top]), ("Lowest", cells[::-1][:top])):
            rows = [
                (f"{matrix.symbols[i]!r} with {matrix.symbols[j]!r}", f"{matrix.values[i, j]:.4g}") for i, j in some
            ]
            lines += ["", *table(rows, (f"{title} pairs", "score"))] if rows else []
        if n_untrained := int(pairs.sum()) - len(cells):
            lines += [
                "",
                f"Left out: {n_untrained:,} of {pairs.sum():,} pairs, unseen or unchanged in training.",
            ]
        if context:
            lines += ["", *table([(name, f"{weight:.4g}") for name, weight in context.items()], ("Context", "weight"))]
        if options.get("matrix"):
            lines += ["", *str(matrix).split("\n")]
        heading = [*self._how_it_reads(options["reading"]), f"{model.mode} alignment"]
        values = {"symbols": list(matrix.symbols), "substitution": matrix.values, **model.gap_scores}
        return Result({"mode": model.mode, **values, "context": context}, [*heading, *lines])
