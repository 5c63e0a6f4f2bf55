"""StructuralSVM's certificate against an independent QP over all outputs."""

import numpy as np
import pytest
from scipy import sparse

from structmargin import InputError, StructuralSVM
from structmargin.tasks.custom import problem as structural_problems
from tests import qp
from tests.tasks.custom.own_structures import (
    SUBSETS,
    Decoded,
    Listed,
    Served,
    SparseServed,
    Squared,
    all_outputs,
    problem,
    psi,
    squared_psi,
    variant,
)

pytestmark = pytest.mark.filterwarnings("error")
TIGHT = {"tol": 1e-5, "max_iter": 5000}
every_solver = pytest.mark.parametrize("solver", qp.SOLVERS)
every_formulation = pytest.mark.parametrize(
    "form", [{"rescaling": r, "penalty": p} for r, p in qp.FORMULATIONS], ids=lambda form: "-".join(form.values())
)


@every_solver
@every_formulation
@pytest.mark.parametrize(("seed", "kind"), list(enumerate([Listed, Served, SparseServed])))
def test_every_formulation_brackets_the_optimum(seed, kind, form, solver):
    X, y = problem(seed)
    weights, outputs = [1, 2, 0.5, 0, 1, 1, 3], all_outputs(X, y)
    model = StructuralSVM(kind(), C=0.7, solver=solver, **form, **TIGHT).fit(X, y, weights)
    qp.assert_brackets(model, qp.optimum(outputs, 0.7, sample_weight=weights, **form))
    assert model.primal_ == pytest.approx(qp.primal(model.coef_, outputs, 0.7, sample_weight=weights, **form))
    np.testing.assert_allclose(model.slacks_, qp.slacks(model.coef_, outputs, **form) * np.sign(weights), atol=1e-9)


@every_solver
@every_formulation
@pytest.mark.parametrize(("with_prior", "bounded"), [(True, []), (False, [0, 2, 3, 6, 7]), (True, [0, 1, 4, 6, 7])])
def test_a_prior_and_nonnegative_weights(with_prior, bounded, form, solver):
    X, y = problem(3)
    X = -X  # so that the best weights are mostly negative
    prior, outputs = np.linspace(-1, 0.6, 8) if with_prior else None, all_outputs(X, y)

    def most_violated(self, x, y_true, w, objective):
        assert (w[bounded] >= 0).all()  # what a graph cut relies on
        return Served.most_violated(self, x, y_true, w, objective)

    structure = variant(Served, nonnegative=bounded, most_violated=most_violated)
    model = StructuralSVM(structure, C=0.7, prior=prior, solver=solver, **form, **TIGHT).fit(X, y)
    optimum = qp.optimum(outputs, 0.7, prior=prior, nonnegative=bounded, **form)
    qp.assert_brackets(model, optimum)
    assert model.primal_ == pytest.approx(qp.primal(model.coef_, outputs, 0.7, prior=prior, **form))
    assert (model.coef_[bounded] >= 0).all()
    assert not bounded or optimum > 1.001 * qp.optimum(outputs, 0.7, prior=prior, **form)  # the bounds do bind


@every_solver
@every_formulation
@pytest.mark.parametrize("extras", [False, True])
def test_hard_margin(extras, form, solver):
    X, y = problem(4, n=4, width=12)
    prior, bounded = (np.linspace(-0.2, 0.2, 38), [0, 5, 20, 36, 37]) if extras else (None, [])
    structure = variant(Listed, nonnegative=bounded)
    model = StructuralSVM(structure, C=np.inf, prior=prior, solver=solver, **form, **TIGHT).fit(X, y)
    qp.assert_brackets(model, qp.optimum(all_outputs(X, y), np.inf, prior=prior, nonnegative=bounded, **form))
    assert model.predict(X) == y


@every_solver
@every_formulation
def test_a_joint_kernel_equals_its_feature_map(form, solver):
    X, y = problem(5, n=5)
    weights = [1, 0, 2, 1, 1]
    model = StructuralSVM(Squared(), C=0.02, solver=solver, **form, **TIGHT).fit(X, y, weights)
    outputs = all_outputs(X, y, squared_psi)
    qp.assert_brackets(model, qp.optimum(outputs, 0.02, sample_weight=weights, **form))
    w = model.dual_coef_ @ [squared_psi(*pair) for pair in model.support_pairs_]
    assert model.primal_ == pytest.approx(qp.primal(w, outputs, 0.02, sample_weight=weights, **form))
    for x, predicted in zip(X + 0.1, model.predict(X + 0.1), strict=True):
        assert w @ squared_psi(x, predicted) == pytest.approx(max(w @ squared_psi(x, s) for s in SUBSETS))
    np.testing.assert_array_equal(X[model.support_], [x for x, _ in model.support_pairs_])


def test_each_kernel_value_is_computed_about_once():
    calls = []
    structure = variant(Squared, joint_kernel=lambda self, *both: calls.append(1) or Squared.joint_kernel(self, *both))
    StructuralSVM(structure, **TIGHT).fit(*problem(5, n=5))
    assert len(calls) <= 40 * 41 // 2 + 3 * 5 + 16 * 16  # the last are the test of symmetry


@pytest.mark.parametrize("room", [0, 2000])
@pytest.mark.parametrize("kind", [Listed, Served, SparseServed, Squared])
def test_little_memory_gives_the_same_optimum(kind, room, monkeypatch):
    X, y = problem(6, n=4)
    roomy = StructuralSVM(kind(), C=0.1, tol=1e-4).fit(X, y)
    monkeypatch.setattr(structural_problems, "KEPT_BYTES", room)
    assert StructuralSVM(kind(), C=0.1, tol=1e-4).fit(X, y).primal_ == pytest.approx(roomy.primal_, 1e-9)


def split_in_two(vector):
    indices = np.tile(np.arange(len(vector)), 2)
    return sparse.coo_array((np.r_[vector + 1, -np.ones(len(vector))], (indices,)), shape=vector.shape)


BUFFER = np.zeros(8)


@pytest.mark.parametrize(
    "convert",
    [
        list,
        np.float32,
        sparse.csr_matrix,
        sparse.csr_array,
        sparse.csc_matrix,
        sparse.lil_matrix,
        split_in_two,
        lambda vector: vector[None],
        lambda vector: vector.astype(int),
        lambda vector: np.add(vector, 0, out=BUFFER),
        lambda vector: sparse.csr_array(vector[None]) if vector[-1] else vector,
    ],
)
@pytest.mark.parametrize("kind", [Decoded, Listed])
def test_any_kind_of_vector(kind, convert):
    X, y = problem(7)
    X = np.round(3 * X)
    model = StructuralSVM(variant(kind, joint_feature=lambda self, x, y: convert(psi(x, y))), C=0.1, **TIGHT).fit(X, y)
    qp.assert_brackets(model, qp.optimum(all_outputs(X, y), 0.1))


@every_formulation
@pytest.mark.parametrize("kind", [Served, Decoded])
def test_features_may_depend_on_the_truth(kind, form):
    def joint_feature(self, x, y, y_true):
        return psi(x, y) - psi(x, y_true)

    X, y = problem(7)
    structure = variant(kind, joint_feature=joint_feature, outputs=Listed.outputs if kind is Decoded else None)
    model = StructuralSVM(structure, warm_start=True, **form, **TIGHT).fit(X, y)
    qp.assert_brackets(model, qp.optimum(all_outputs(X, y), 1, **form))
    assert model.predict(X) == [kind().argmax(x, model.coef_) for x in X]
    with pytest.raises(InputError, match=r"needs argmax\(x, w\): its joint_feature takes y_true"):
        StructuralSVM(variant(Listed, joint_feature=joint_feature)).fit(X, y)


def test_unsigned_features_do_not_wrap_around():
    def features(x, y):
        return np.maximum(psi(x, y), 0)

    X, y = problem(7)
    X = np.round(3 * X)
    structure = variant(Listed, joint_feature=lambda self, x, y: features(x, y).astype(np.uint8))
    qp.assert_brackets(StructuralSVM(structure, **TIGHT).fit(X, y), qp.optimum(all_outputs(X, y, features), 1))


@every_solver
def test_epsilon_bounds_every_violation(solver):
    X, y = problem(8, n=12)
    model = StructuralSVM(Decoded(), epsilon=0.05, solver=solver).fit(X, y)
    qp.assert_brackets(model, qp.optimum(all_outputs(X, y), 1), gap=(12 * 0.05) / model.primal_ + 1e-4)


@pytest.mark.parametrize(("rescaling", "penalty"), qp.FORMULATIONS[1:])
@pytest.mark.parametrize("exact", [True, False])
def test_a_formulation_that_cannot_be_served_is_refused(exact, rescaling, penalty):
    model = StructuralSVM(variant(Decoded, exact=exact), rescaling=rescaling, penalty=penalty)
    with pytest.raises(InputError, match=r"Add most_violated\(x, y_true, w, objective\), or outputs\(x\)"):
        model.fit(*problem(0))


@every_solver
@every_formulation
def test_without_a_certificate_loss_augmented_argmax_comes_near_any_optimum(form, solver):
    X, y = problem(9, n=12)
    model = StructuralSVM(Decoded(), certify=False, tol=1e-3, solver=solver, **form).fit(X, y)
    optimum = qp.optimum(all_outputs(X, y), 1, **form)
    assert np.isnan([model.primal_, model.gap_]).all() and model.converged_
    assert 0.95 * optimum <= model.dual_ <= optimum + 1e-7
    assert qp.primal(model.coef_, all_outputs(X, y), 1, **form) <= 1.1 * optimum


@every_solver
@pytest.mark.parametrize(
    ("structure", "certify"),
    [(variant(Decoded, exact=False), True), (variant(Squared, exact=False), True), (Listed(), False)],
)
def test_no_gap_is_claimed_for_an_approximate_search(structure, certify, solver):
    X, y = problem(1, n=4)
    model = StructuralSVM(structure, C=0.1, certify=certify, solver=solver).fit(X, y)
    optimum = qp.optimum(all_outputs(X, y, squared_psi if isinstance(structure, Squared) else psi), 0.1)
    assert np.isnan([model.primal_, model.gap_]).all()
    assert 0.98 * optimum <= model.dual_ <= optimum + 1e-7
    assert not any(entry["certified"] for entry in model.history_)


@pytest.mark.parametrize("kind", [Decoded, Listed, Squared])
def test_a_warm_start_across_c_and_added_examples(kind):
    X, y = problem(10)
    features = squared_psi if kind is Squared else psi
    model = StructuralSVM(kind(), warm_start=True, **TIGHT)
    for n, C in ((5, 0.1), (5, 0.02), (7, 0.1)):
        model.set_params(C=C).fit(X[:n], y[:n])
        qp.assert_brackets(model, qp.optimum(all_outputs(X[:n], y[:n], features), C))


class Counting(Decoded):
    calls = 0

    def __init__(self, scale=1.0):
        self.scale, self.shaped = scale, lambda loss: loss

    def loss(self, y_true, y):
        return self.shaped(self.scale * super().loss(y_true, y))

    def losses(self, y_true):
        self.calls += 1
        return self.shaped(self.scale * super().losses(y_true))


def test_a_warm_start_keeps_constraints_although_the_structure_counts():
    X, y = problem(11, n=20)
    model = StructuralSVM(Counting(), warm_start=True, tol=1e-4).fit(X, y)
    first = model.history_[0]["dual"], model.dual_
    assert first[0] < 0.999 * first[1] and model.fit(X, y).history_[0]["dual"] >= first[1] - 1e-9


def test_a_warm_start_drops_constraints_when_the_loss_changes():
    X, y = problem(11)
    optimum = qp.optimum([[(loss / 4, d) for loss, d in outputs] for outputs in all_outputs(X, y)], 1)
    by_function = Counting()
    by_function.shaped = lambda loss: loss / 4
    by_code = variant(
        Counting,
        loss=lambda self, y_true, y: Decoded.loss(self, y_true, y) / 4,
        losses=lambda self, y_true: Decoded.losses(self, y_true) / 4,
    )
    for changed in (Counting(0.25), by_function, by_code):
        model = StructuralSVM(Counting(), warm_start=True, **TIGHT).fit(X, y)
        qp.assert_brackets(model.set_params(structure=changed).fit(X, y), optimum)


def test_a_checkpoint_resumes(tmp_path):
    X, y = problem(12, n=20)
    model = StructuralSVM(Counting(), checkpoint=tmp_path / "state", tol=1e-6, max_iter=2)
    with pytest.warns(Warning, match="max_iter=2"):
        early = model.fit(X, y).history_
    qp.assert_brackets(model.set_params(max_iter=1000).fit(X, y), qp.optimum(all_outputs(X, y), 1))
    assert model.history_[: len(early)] == early
