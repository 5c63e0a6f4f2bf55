"""Learning scores under which the best alignments reproduce reference alignments."""

from typing import TYPE_CHECKING, Any, ClassVar

from numpy.typing import ArrayLike

from structmargin.base.examples import checked_weights, paired
from structmargin.base.parameters import Params, parameters
from structmargin.errors import InputError

from .aligner import MODES
from .alignment import Alignment
from .batch import Batch, items_of
from .frames import pairs_of, side_names
from .metrics import LOSSES, q_score
from .predictor import AlignmentPredictor
from .problem import AlignmentProblem
from .scoring import AligningModel, AligningParameters, survey_of

if TYPE_CHECKING:
    from .carrying import AlignmentCarrier


@parameters
class AlignmentParameters(AligningParameters):
    """The defaults. `AlignmentSVM` describes each parameter."""

    C: float = 0.1
    mode: str = "global"
    gaps: str = "affine"
    end_gaps: bool = False
    context: bool = False
    loss: str = "pairs"


class AlignmentModel(AligningModel):
    name = "alignment"
    parameter_class = AlignmentParameters
    predictor_class = AlignmentPredictor

    choices: ClassVar[dict[str, tuple[str | bool, ...]]] = {
        **AligningModel.choices,
        "mode": MODES,
        "loss": LOSSES,
        "end_gaps": (False, True),
        "context": (False, True),
    }

    def __init__(self, params: Params) -> None:
        super().__init__(params)
        if params["end_gaps"] and self.mode != "global":
            raise InputError(f"end_gaps needs mode='global': in {self.mode} mode, gaps at the ends have no score")

    def validate(self, X: object, y: object) -> tuple[object, object]:
        """The names of a data frame's two columns are kept for `predict`."""
        if names := side_names(X):
            self.reading["names"] = names
        return pairs_of(X, []), y

    def batch(self, X: Any) -> Batch:
        return Batch(X)

    def problem(self, X: object, y: object) -> AlignmentProblem:
        X, y = paired(X, y)
        return AlignmentProblem(self, self.batch(X), items_of(y, "a list of alignments"))

    def prepare(self, X: object, y: object) -> AlignmentProblem:
        X, y = paired(X, y)
        batch = self.batch(X)
        self.adopt([survey_of(batch)])
        return AlignmentProblem(self, batch, items_of(y, "a list of alignments"))

    def carrier(self, old: "AlignmentModel") -> "AlignmentCarrier":
        from .carrying import AlignmentCarrier  # prediction needs no solver

        return AlignmentCarrier(old, self)

    def predict(self, X: object) -> list[Alignment]:
        return self.align_batch(self.batch(pairs_of(X, self.reading.get("names", []))))

    def score(self, X: object, y: object, sample_weight: ArrayLike | None = None) -> float:
        X, y = paired(X, y)
        references = items_of(y, "a list of alignments")
        return q_score(references, self.predict(X), checked_weights(sample_weight, len(references)))
