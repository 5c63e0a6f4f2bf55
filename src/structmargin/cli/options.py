"""Options that several commands or tasks share. An option that is not given leaves the estimator's own default."""

import math
from typing import Any

import click


class _Option(click.Option):
    def get_help_extra(self, ctx: click.Context) -> Any:
        """Leave out ranges such as [x>=1], which an error states when it matters."""
        return {key: value for key, value in super().get_help_extra(ctx).items() if key != "range"}


class Number(click.FloatRange):
    """A range that NaN is not in."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        if math.isnan(click.FLOAT.convert(value, param, ctx)):
            self.fail(f"{value!r} is not a number", param, ctx)
        return super().convert(value, param, ctx)


def option(*names: str, **settings: Any) -> click.Option:
    return _Option(names, **settings)


def could_give(option: click.Option, value: Any) -> bool:
    """Whether a value that a model remembers is one that the option can have."""
    if option.multiple and not isinstance(value, list | tuple):
        return False
    for item in value if option.multiple else [value]:
        try:
            converted = option.type.convert(str(item), option, None)
        except click.BadParameter:
            return False
        if converted != item:
            return False
    return True


def choice(name: str, *values: str, help: str) -> click.Option:
    return option(name, type=click.Choice(values), help=help)


def switch(name: str, help: str) -> click.Option:
    """`--name` and `--no-name`."""
    return option(f"--{name}/--no-{name}", default=None, help=help)


def _not_zero(ctx: click.Context, param: click.Parameter, value: int) -> int:
    if value == 0:
        raise click.BadParameter("give a number of threads, or -1 for all cores")
    return value


class _Gamma(click.ParamType):
    name = "gamma"

    def convert(self, value: object, param: click.Parameter | None, ctx: click.Context | None) -> object:
        return value if value in ("scale", "auto") else POSITIVE.convert(value, param, ctx)


POSITIVE = Number(min=0, min_open=True)
AMOUNT = Number(min=0)
COUNT = click.IntRange(min=1)
FILE = click.Path(exists=True, dir_okay=False)

JSON = option("--json", "as_json", is_flag=True, help="Print the result as one JSON object.")
FORCE = option("--force", is_flag=True, help="Let the output replace a file of another kind.")
N_JOBS = option(
    "--n-jobs", type=int, default=-1, callback=_not_zero, metavar="N", help="Threads. Default: -1, all cores."
)
C = option("-C", "C", type=POSITIVE, metavar="FLOAT", help="Weight of the sum of slacks; inf for a hard margin.")

SOLVER_OPTIONS = [
    choice("--rescaling", "margin", "slack", help="What the loss rescales. Default: margin."),
    choice("--penalty", "linear", "quadratic", help="The penalty on slacks. Default: linear."),
    choice("--solver", "dual_ascent", "cutting_plane", help="Default: dual_ascent."),
    option("--tol", type=AMOUNT, metavar="FLOAT", help="Stop at this relative gap. Default: 0.01."),
    option("--epsilon", type=POSITIVE, metavar="FLOAT", help="Stop as the paper does, at this largest violation."),
    switch("certify", "Prove the gap by an exact search. Default: yes."),
    option("--max-iter", type=COUNT, metavar="N", help="The most passes of the oracle. Default: 1000."),
    option("--max-time", type=AMOUNT, metavar="SECONDS", help="Stop training after this long."),
    option("--random-state", type=click.IntRange(min=0), metavar="N", help="The seed. Default: 0."),
]

# For the `parameter_options` of tasks whose inputs are feature rows.
ROW_OPTIONS = [
    switch("fit-intercept", "Append a constant feature. Default: yes."),
    choice("--kernel", "linear", "poly", "rbf", help="Default: linear."),
    option("--degree", type=COUNT, metavar="N", help="Of the polynomial kernel. Default: 3."),
    option("--gamma", type=_Gamma(), metavar="FLOAT|scale|auto", help="Of either kernel. Default: scale."),
    option("--coef0", type=float, help="The polynomial kernel's constant. Default: 0."),
    option("--cache-size", type=POSITIVE, metavar="MB", help="Memory for kernel values. Default: 200."),
]

READING_OPTIONS = [
    option("--format", metavar="NAME", help="The format of DATA. Default: auto, which detects it."),
    option("--encoding", metavar="NAME", help="The encoding of DATA, such as latin-1. Default: utf-8."),
]

# For the `reading_options` of tasks that read tables and SVM-light files.
TABLE_OPTIONS = [
    option("--delimiter", metavar="CHARACTER", help="Between a table's cells. Default: detected."),
    switch("header", "Whether a table's first row names its columns. Default: detected."),
    choice("--decimal", ".", ",", help="The decimal mark in a table. Default: detected."),
    choice("--date-order", "day-first", "month-first", help="In dates such as 03/04/2024. Default: detected."),
    option("--sheet", metavar="NAME", help="The sheet of a workbook."),
    switch("zero-based", "Whether SVM-light indices start at 0. Default: detected."),
]

UNKNOWN_LABELS = (
    option("--unknown", multiple=True, metavar="TEXT", help="Marks an unknown label. Repeatable. Default: null."),
    option("--either", metavar="TEXT", help="Parts the labels of a choice, as | does in B-PER|B-ORG."),
)
MAX_ROUNDS = option("--max-rounds", type=COUNT, metavar="N", help="Rounds of completing unknown labels. Default: 10.")
SIMILAR_LABELS = choice("--similar-labels", "merge", "keep", help="Whether labels such as Cat and cat are one class.")

# For the `schema_options` of tasks that read tables.
KIND_OPTIONS = [
    option("--text", multiple=True, metavar="COLUMN", help="Read this column as text, by tf-idf. Repeatable."),
    option("--categorical", multiple=True, metavar="COLUMN", help="Read this column as categories. Repeatable."),
    option("--numeric", multiple=True, metavar="COLUMN", help="Read this column as numbers. Repeatable."),
    option("--date", multiple=True, metavar="COLUMN", help="Read this column as dates. Repeatable."),
    option("--identifier", multiple=True, metavar="COLUMN", help="This column only names the rows. Repeatable."),
]
