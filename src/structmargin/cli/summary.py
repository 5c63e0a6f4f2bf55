"""What every model says of its training."""

import math
from typing import TYPE_CHECKING, Any

from structmargin.tables.schema import Schema

from .console import counted, one_line, percent

if TYPE_CHECKING:
    from structmargin.base.latent import LatentModel
    from structmargin.base.model import AnyModel

_RESULTS = ("primal", "dual", "gap", "converged", "n_iter", "n_constraints")
_OF_SEARCHES = ("searches", "search_gap", "exhausted")  # only where a task has several searches, or one gave bounds
_OF_UPDATES = ("n_updates", "hold")
_SETTINGS = ("C", "rescaling", "penalty", "loss", "solver", "kernel", "pairwise")


def summarise(model: "AnyModel") -> dict[str, Any]:
    """The task, the main settings and the certificate of a model."""
    params = model.params
    settings = {name: params[name] for name in _SETTINGS if name in params}
    if not isinstance(settings.get("loss", ""), str):
        settings["loss"] = "costs"
    results = {name: model.results[name] for name in _RESULTS}
    results |= {name: model.results[name] for name in (*_OF_SEARCHES, *_OF_UPDATES) if name in model.results}
    return {"task": model.name, "settings": settings, "n_features": model.n_features, **results, **_schema(model)}


def _schema(model: "AnyModel") -> dict[str, dict[str, dict[str, str]]]:
    """How the model reads a table, if it reads one."""
    from structmargin.tables.formats.layout import Layout

    table = getattr(getattr(model, "encoder", None), "table", None)
    schema = table.schema_ if table else None
    if "layout" in model.reading:
        schema = Layout.from_state(model.reading["layout"]).schema(schema)
    if schema is None:
        return {}
    tokens = model.reading.get("tokens", {}) if model.name == "sequence" else {}
    columns = schema.columns | tokens.get("unused", {}) | dict.fromkeys(tokens.get("keys", ()), "sequence")
    return {"schema": {"columns": columns, "conventions": schema.conventions}}


def describe_rounds(model: "LatentModel[Any]", example: str) -> list[str]:
    """A line for a model that was trained on unknown labels. `example` is the task's word for one."""
    if not model.n_latent:
        return []
    state = "settled" if model.settled else "had not settled"
    return [
        f"Unknown labels in {counted(model.n_latent, example)} were completed, and {state} after round "
        f"{model.n_rounds}. The gap holds for the last completions only."
    ]


def describe(summary: dict[str, Any]) -> list[str]:
    settings = ", ".join(f"{name}={value}" for name, value in summary["settings"].items())
    ending = "Converged" if summary["converged"] else "Stopped early"
    if summary.get("exhausted"):
        ending = "The search found nothing more"
    if math.isnan(summary["dual"]):
        ending, proof = "Stopped", "no bound holds for this kernel's values"
    elif math.isnan(summary["primal"]):
        proof = f"no gap is certified, and the optimum is at least {summary['dual']:.6g}"
    elif math.isinf(summary["primal"]):
        proof = f"the hard margin is not met, and the optimum, if there is one, is at least {summary['dual']:.6g}"
    else:
        proof = (
            f"the optimum lies in [{summary['dual']:.6g}, {summary['primal']:.6g}], a gap of {percent(summary['gap'])}"
        )
        if share := summary.get("search_gap"):
            proof += f", of which {percent(share)} is the search's"
    searches = ", ".join(f"{name} ({counted(n, 'part')})" for name, n in summary.get("searches", {}).items())
    work = f"{counted(summary['n_iter'], 'pass')} with {counted(summary['n_constraints'], 'constraint')}"
    return [
        one_line(f"{summary['task'].capitalize()} model with {counted(summary['n_features'], 'feature')}: {settings}"),
        f"{ending} after {work}; {proof}.",
        *(
            [f"That is for the objective of update {n}, not for all the data."]
            if (n := summary.get("n_updates"))
            else []
        ),
        *([one_line(f"Searched by {searches}.")] if searches else []),
        *(f"  {one_line(line)}" for line in Schema(**summary.get("schema", {"columns": {}})).lines()),
    ]
