"""Why a prediction beat its closest rival."""

from typing import Any, NamedTuple

from structmargin.naming import public


@public
class Explanation(NamedTuple):
    """A row's or a token's label against its closest rival, which is None where no other label is allowed.

    `features` holds (name, contribution) pairs, the largest first. A positive one speaks for `label`, and they add up
    to `margin`. The names in brackets are not features: "(intercept)", and "(other features)" for those that are not
    listed; for a token also "(transitions)", and "(other tokens)" where the rival's tagging differs elsewhere too.
    """

    label: Any
    rival: Any
    margin: float
    features: list[tuple[str, float]]
