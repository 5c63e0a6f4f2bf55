"""`predict --database`, which the `homology` and `search` tasks share."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple, Protocol, TypeVar

import click

from structmargin.cli.options import POSITIVE, option
from structmargin.cli.plugin import Examples, Options, Reading
from structmargin.tasks.alignment.cli.shared import AligningPlugin, Places, in_pieces, is_csv

if TYPE_CHECKING:
    from structmargin.tasks.alignment.scoring import AligningModel

    from .hits import Hit
    from .records import Record

M = TypeVar("M", bound="AligningModel")
DATABASE_OPTIONS = (
    option("--database", type=click.Path(), metavar="FASTA", help="Search this for each sequence, and list the hits."),
    option("--max-evalue", type=POSITIVE, metavar="E", help="List no hit above this E-value. Default: 10."),
)


class _Searcher(Protocol):
    def search(self, queries: object, database: object, *, k: int, max_evalue: float) -> "list[list[Hit]]": ...


class Queries(NamedTuple):
    """The `source` of examples that are single sequences."""

    records: "list[Record]"
    reading: Reading


class SearchingPlugin(AligningPlugin[M]):
    def before_predicting(self, reading: Reading, options: Options) -> None:
        """The database is opened here, once, because a pipe could not be opened again for later queries."""
        from structmargin.io.source import sources

        reading.pop("database", None)
        if options["database"] == "-":
            raise click.UsageError("--database takes a file; only the queries can come from standard input")
        if options["database"]:
            reading["database"] = sources(options["database"], reading.get("encoding"))


def read_records(path: str, reading: Reading, purpose: str) -> Iterator[Examples]:
    from .records import file_records

    labelled, weighted = purpose != "predict", purpose == "train" and "weight" in reading
    for records in in_pieces(file_records(path, reading, purpose), purpose):
        _, X, places, y, weights = map(list, zip(*records, strict=True))
        families = y if labelled else None
        yield Examples(X, families, Places(places), weights if weighted else None, families, Queries(records, reading))


def found_hits(model: _Searcher, examples: Examples, options: Options) -> "list[Hit]":
    from .records import file_records

    queries, reading = examples.source
    shared = {name: reading[name] for name in ("tokens", "verbatim") if name in reading}
    database = file_records(reading["database"], shared, "predict")
    found = model.search(queries, database, k=options["k_best"] or 25, max_evalue=options["max_evalue"] or 10.0)
    return [hit for hits in found for hit in hits]


def hit_table(model: _Searcher, examples: Examples, options: Options) -> str:
    """BLAST's tabular form, which has no header; or CSV with one, if the output's name asks for that."""
    from .hits import csv_table

    hits = found_hits(model, examples, options)
    return csv_table(hits, examples.offset == 0) if is_csv(options) else "".join(f"{hit}\n" for hit in hits)
