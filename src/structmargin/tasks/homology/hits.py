"""A hit of a database search, and its row in BLAST's tabular form."""

from dataclasses import dataclass

from structmargin.io.output import csv_line
from structmargin.naming import public
from structmargin.tasks.alignment.alignment import Alignment

# The columns of BLAST's `-outfmt 6`.
COLUMNS = (
    *("qseqid", "sseqid", "pident", "length", "mismatch", "gapopen"),
    *("qstart", "qend", "sstart", "send", "evalue", "bitscore"),
)
_DIGITS = {"pident": ".3f", "evalue": ".3g", "bitscore": ".1f"}


@public
@dataclass(frozen=True)
class Hit:
    """A database sequence, the subject, that a query aligns to. `str` gives its line in BLAST's tabular form."""

    query: str  # the query's name, or its position from 1
    subject: str
    index: int  # the subject's position in the database, from 0
    score: float  # which ranks the hits: the alignment's score, less what the model takes off for the subject's length
    evalue: float  # an estimate of how many unrelated sequences in a database like this one score as high
    bits: float  # such that evalue = the query's length × the database's residues × 2^−bits
    alignment: Alignment  # of the query, `a`, and the subject, `b`

    def to_dict(self) -> dict[str, object]:
        """The values of BLAST's columns, and then `score` and `cigar`. Positions count from 1 and include the end."""
        alignment, cigar = self.alignment, self.alignment.cigar
        (query_start, query_end), (start, end) = alignment.coordinates
        length, identities = len(alignment._steps), alignment.identities
        values = (
            *(self.query, self.subject, 100 * identities / length, length, len(alignment.pairs) - identities),
            *(cigar.count("I") + cigar.count("D"), query_start + 1, query_end, start + 1, end, self.evalue, self.bits),
        )
        return {**dict(zip(COLUMNS, values, strict=True)), "score": self.score, "cigar": cigar}

    def _cells(self) -> list[str]:
        values = self.to_dict()
        return [format(values[name], _DIGITS.get(name, "")) for name in COLUMNS]

    def __str__(self) -> str:
        """Nothing is quoted, as in BLAST's output, so white space within a name becomes one space."""
        return "\t".join(" ".join(cell.split()) for cell in self._cells())


def csv_table(hits: list[Hit], header: bool) -> str:
    """The same columns for a spreadsheet."""
    return csv_line(COLUMNS) * header + "".join(csv_line(hit._cells()) for hit in hits)
