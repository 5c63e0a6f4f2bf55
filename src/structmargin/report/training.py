"""The sections that every model has: its certificate and its settings."""

import math
from collections.abc import Sized
from typing import Any

from structmargin.base.model import AnyModel
from structmargin.io.output import counted

from .convergence import gap_curves, objective_curves
from .drawing.markup import shown, tag
from .page import Section, beside, note, picture, tiles

# These parameters affect how a run goes and not which model it gives, so the page leaves them out.
_RUN_PARAMETERS = ("n_jobs", "verbose", "warm_start", "checkpoint", "checkpoint_interval", "cache_size")


def certificate(model: AnyModel) -> Section:
    results, history = model.results, model.results["history"]
    proven = math.isfinite(results["primal"])
    figures = {
        "gap": _share(results["gap"]) if proven else "not proven",
        "primal": f"{results['primal']:,.6g}" if proven else "infinite" if results["primal"] > 0 else "not known",
        "dual": "not known" if math.isnan(results["dual"]) else f"{results['dual']:,.6g}",
        "passes": f"{results['n_iter']:,}",
        "constraints": f"{results['n_constraints']:,}",
    }
    if history:
        figures["solver's time"] = f"{history[-1]['seconds']:,.1f} s"
    sound = proven and results["converged"]
    latent = getattr(model, "n_latent", 0)
    parts = [
        tag("p", _verdict(results, bool(latent)), class_="verdict" if sound else "verdict doubtful"),
        tiles(figures),
    ]
    if latent:
        unit = getattr(model, "latent_unit", "example")
        chosen = f"Training chose the missing part of the output for {counted(latent, unit)}."
        parts.append(
            note(
                f"{chosen} The bounds hold for its last choice, and the plots show the rounds from the first choice on."
            )
        )
    if not history:
        return Section("Certificate", [*parts, note("No pass was completed, so there is nothing to plot.")])
    plots = beside(picture(objective_curves(history)), picture(gap_curves(history, model.params)))
    key = (
        "The primal is the objective of the weights, and the dual is a lower bound on the objective of any weights. "
        "Only a full pass with an exact search proves a primal; the other passes estimate it, often too low."
    )
    return Section("Certificate", [*parts, plots, note(key)])


def _share(share: float) -> str:
    return f"{share:.2%}" if share >= 1e-4 or not share else f"{100 * share:.1g}%"


def _verdict(results: dict[str, Any], is_latent: bool) -> str:
    passes, primal = counted(results["n_iter"], "pass"), results["primal"]
    ending = "Interrupted" if results["interrupted"] else "Converged" if results["converged"] else "Stopped early"
    if results.get("exhausted"):
        ending = "The search found nothing more"
    if math.isnan(results["dual"]):
        return f"Stopped after {passes}. No bound holds: the kernel is not positive semi-definite, or is too imprecise."
    lower_bound = f"The optimum is at least {results['dual']:,.6g}."
    if math.isfinite(primal):
        start = "With the last completions, the" if is_latent else "The"
        bounds = f"{start} lowest objective that any weights reach lies between {results['dual']:,.6g} and this model's"
        if share := results.get("search_gap"):
            loose = f"That is an upper bound, since the search was not exact, and {_share(share)} of gap is due to it."
            return f"{ending} after {passes}. {bounds} {primal:,.6g}. {loose}"
        return f"{ending} after {passes}. {bounds} {primal:,.6g}."
    if math.isinf(primal):
        return (
            f"{ending} after {passes}. These weights do not separate the examples, as a hard margin must. {lower_bound}"
        )
    if not results["interrupted"] and any(entry["certified"] for entry in results["history"][-1:]):
        return f"The weights were changed after training, as by pruning, so its proof no longer holds. {lower_bound}"
    cause = "no exact search has checked the last weights" if results["interrupted"] else "the search was not exact"
    return f"{ending} after {passes}. No gap is proven, because {cause}. {lower_bound}"


def settings(model: AnyModel) -> Section:
    params = {name: value for name, value in model.params.items() if name not in _RUN_PARAMETERS}
    items = (tag("li", tag("span", f"{name} = "), _setting(value)) for name, value in sorted(params.items()))
    return Section("Settings", [tag("ul", *items, class_="settings")])


def _setting(value: object) -> str:
    if value is None or isinstance(value, str | int | float):
        return shown(value)
    if getattr(value, "ndim", None) == 0:
        return str(value)
    if isinstance(value, Sized) and not type(value).__module__.startswith("structmargin"):
        return shown(value) if len(value) < 4 and len(str(value)) < 40 else f"({len(value):,} given)"
    return type(value).__name__
