"""check_structure passes sound structures and explains each kind of fault."""

import numpy as np
import pytest

from structmargin import InputError, check_structure
from tests.tasks.custom.own_structures import (
    SUBSETS,
    Decoded,
    Listed,
    Served,
    SparseServed,
    Squared,
    delta,
    problem,
    psi,
    variant,
)
from tests.tasks.custom.test_estimator import Opaque, opaque

X, Y = problem(0, n=20)


def wrong_only(self, x, y_true, w):
    values = self.scores(x, w) + self.losses(y_true)
    values[SUBSETS.index(y_true)] = -np.inf
    return SUBSETS[values.argmax()]


def greedy(self, x, w):
    return tuple((w[:-2].reshape(3, -1) @ x > 0).astype(int).tolist())


def bounded_scores(self, x, w):
    assert (w[6:] >= 0).all()
    return Decoded.scores(self, x, w)


@pytest.mark.parametrize("scale", [1e-4, 1, 1e6])
@pytest.mark.parametrize(
    "structure",
    [
        *(kind() for kind in (Decoded, Listed, Served, SparseServed, Squared)),
        variant(Decoded, outputs=Listed.outputs),
        variant(Decoded, loss_augmented_argmax=wrong_only),
        variant(Decoded, argmax=greedy, exact=False),
        variant(Decoded, scores=bounded_scores, nonnegative=[6, 7]),
        variant(Decoded, joint_feature=lambda self, x, y: psi(x, y).astype(np.float32)),
    ],
)
def test_a_sound_structure_passes(structure, scale):
    assert check_structure(structure, scale * X, Y, n_examples=2) is None


@pytest.mark.parametrize("kind", [Served, Listed, Squared])
def test_outputs_are_never_compared(kind):
    assert check_structure(opaque(kind()), list(map(Opaque, X)), list(map(Opaque, Y)), n_examples=1) is None


def augmented(weigh):
    return lambda self, x, y_true, w: SUBSETS[(self.scores(x, w) + weigh(self.losses(y_true))).argmax()]


def reusing(self, x, w):
    self.buffer[:] = Decoded.argmax(self, x, w)
    return self.buffer


def overwriting(self, x, y_true, w):
    y_true[:] = Decoded.loss_augmented_argmax(self, x, y_true, w)
    return y_true


def one_list(self, x):
    output = []
    for subset in SUBSETS:
        output[:] = subset
        yield output


NOISE = np.random.default_rng(0)
FAULTS = [
    (Decoded, {"argmax": greedy}, r"argmax returned \(.*\), which is not the maximum: the score of .* is higher by"),
    (Decoded, {"argmax": lambda self, x, w: Decoded.argmax(self, x, -w)}, "always returned the lowest score"),
    (Decoded, {"argmax": lambda self, x, w: Decoded.argmax(self, x, -w), "exact": False}, "it must maximise"),
    (Decoded, {"loss_augmented_argmax": augmented(lambda loss: 0)}, "loss_augmented_argmax .* leaves out the loss"),
    (Decoded, {"loss_augmented_argmax": augmented(lambda loss: -loss)}, "loss_augmented_argmax .* loss plus score"),
    (Decoded, {"loss_augmented_argmax": augmented(lambda loss: loss / 2)}, "Make it agree with joint_feature and loss"),
    (Decoded, {"joint_feature": lambda self, x, y: psi(x, y)[::-1]}, "(?s)argmax returned.*loss_augmented_argmax ret"),
    (
        Decoded,
        {"most_violated": lambda self, x, y_true, w, objective: self.loss_augmented_argmax(x, y_true, w)},
        r"most_violated returned .* violation \(rescaling='\w+', penalty='\w+'\)",
    ),
    (Decoded, {"loss": lambda self, a, b: delta(a, b) + 1}, r"loss\(y, y\) is 1; it must be 0 at the truth"),
    (Decoded, {"loss": lambda self, a, b: -delta(a, b)}, "loss returned -.*at least 0"),
    (Decoded, {"joint_feature": lambda self, x, y: psi(x, y)[: 8 - (x[0] == X[19, 0])]}, "sample 19: .* 7 features"),
    (Listed, {"joint_feature": lambda self, x, y: psi(x, y)[sum(y) :]}, "its dimension must not change"),
    (Decoded, {"joint_feature": lambda self, x, y: psi(x, y) * np.nan}, "NaN or infinite"),
    (Decoded, {"joint_feature": lambda self, x, y: psi(x, y) + NOISE.random(8)}, "different results for the same"),
    (Decoded, {"argmax": reusing, "buffer": []}, "an output changed after a search had returned it"),
    (Decoded, {"loss_augmented_argmax": overwriting}, "changed the input or the true output"),
    (Decoded, {"scores": lambda self, x, w: Decoded.scores(self, x, np.abs(w, out=w))}, "weights are read-only"),
    (Decoded, {"scores": lambda self, x, w: 1 / 0}, r"sample \d+: the structure's argmax raised ZeroDivisionError"),
    (Decoded, {"nonnegative": [99]}, "nonnegative must list indices below 8"),
    (Decoded, {"loss_augmented_argmax": None}, "needs loss_augmented_argmax"),
    (Listed, {"outputs": lambda self, x: SUBSETS[:2]}, "outputs does not include the true output"),
    (Listed, {"outputs": one_list}, "one object again and again"),
    (Decoded, {"outputs": lambda self, x: SUBSETS[1:]}, r"argmax returned \(0, 0, 0\), which outputs does not give"),
    (Squared, {"outputs": lambda self, x: SUBSETS[:2]}, "outputs does not include the true output"),
    (Squared, {"joint_kernel": lambda self, x, y, x2, y2: x[0] * x2[1]}, "not symmetric"),
    (Squared, {"joint_kernel": lambda self, x, y, x2, y2: delta(y, y2)}, "not positive semi-definite"),
]


@pytest.mark.parametrize(("kind", "members", "message"), FAULTS)
def test_a_fault_is_explained(kind, members, message):
    y = [list(labels) for labels in Y] if members.get("loss_augmented_argmax") is overwriting else Y
    with pytest.raises(InputError, match=message):
        check_structure(variant(kind, **members), X, y)
    assert list(map(tuple, y)) == Y  # the check works on copies


@pytest.mark.parametrize("scale", [1e-5, 1e5])
def test_a_misweighed_loss_is_found_at_any_scale_of_the_features(scale):
    structure = variant(
        Decoded,
        joint_feature=lambda self, x, y: scale * psi(x, y),
        scores=lambda self, x, w: scale * Decoded.scores(self, x, w),
        loss_augmented_argmax=augmented(lambda loss: loss / 2),
    )
    with pytest.raises(InputError, match="loss_augmented_argmax returned"):
        check_structure(structure, X, Y)


def test_given_outputs_show_what_no_search_ever_returns():
    def scores(self, x, w):
        return np.r_[-np.inf, Decoded.scores(self, x, w)[1:]]

    structure, y = variant(Decoded, scores=scores), [SUBSETS[3]] * len(X)
    assert check_structure(structure, X, y) is None
    with pytest.raises(InputError, match=r"the score of \(0, 0, 0\) is higher"):
        check_structure(structure, X, y, outputs=lambda x: SUBSETS)


def test_each_kind_of_fault_is_listed_once():
    with pytest.raises(InputError) as caught:
        check_structure(variant(Decoded, argmax=greedy, loss_augmented_argmax=augmented(lambda loss: 0)), X, Y)
    lines = str(caught.value).splitlines()
    assert len(lines) == 3 and lines[0] == "Decoded has faults:"


def test_no_examples():
    with pytest.raises(InputError, match="at least one example"):
        check_structure(Decoded(), [], [])
