from structmargin.base.model import Model
from structmargin.base.parameters import Parameters, parameters
from structmargin.storage import checks

from .problem import PickProblem, joint_features


@parameters
class PickParameters(Parameters):
    C: float = 100.0


class PickModel(Model):
    name = "pick"
    parameter_class = PickParameters
    n_features = 2

    def prepare(self, X, y):
        return PickProblem(X, y)

    def finish(self, weights):
        self.w = weights.plain

    def predict(self, X):
        return [int((joint_features(numbers) @ self.w).argmax()) for numbers in X]

    def to_state(self):
        return {"w": self.w}

    def restore(self, state):
        self.w = checks.floats(state["w"], (2,), "the weights")
