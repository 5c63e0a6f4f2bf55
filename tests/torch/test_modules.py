"""What all five losses owe to PyTorch: gradients, float types, devices, compilation and saving."""

import copy
import io

import numpy as np
import pytest
import torch

import structmargin as sm
from structmargin.torch import AlignmentLoss, Chain, GraphLoss, SpanTreeLoss, TaxonomyLoss
from structmargin.torch.tensors import Scores, Terms
from tests.torch.brute import each_formulation

CHART = torch.full((2, 4, 4), -100)
CHART[0, 0, 3] = CHART[0, 1, 3] = CHART[1, 0, 1] = 1
EDGES = torch.tensor([(0, 1), (1, 2), (2, 0)])
# The module, the shapes of its scores, where they go among its arguments, and its labels.
CASES = {
    "chain": (lambda **options: Chain(3, **options), [(2, 3, 3)], lambda x: [x], [[0, -100, 2], [1, 1, 0]]),
    "taxonomy": (lambda **options: TaxonomyLoss(["a/b", "a/c", "d"], **options), [(2, 4)], lambda x: [x], [2, 0]),
    "trees": (SpanTreeLoss, [(2, 4, 4, 2)], lambda x: [x], CHART),
    "alignment": (AlignmentLoss, [(2, 3, 4), (2, 2)], lambda x, gaps: [x, gaps], [[0, -1, 3], [1, 2, -1]]),
    "graph": (GraphLoss, [(2, 3, 2), (2, 3, 2, 2)], lambda x, pairs: [x, EDGES, pairs], [[0, 1, 1], [1, -100, 0]]),
}


class Case:
    def __init__(self, name):
        self.make, shapes, self.arrange, labels = CASES[name]
        torch.manual_seed(1)
        self.scores, self.labels = [torch.randn(shape) for shape in shapes], torch.as_tensor(labels)

    def module(self, **options):
        module = self.make(**options)
        for parameter in module.parameters():
            torch.nn.init.normal_(parameter)
        return module

    def leaves(self, dtype=torch.float32):
        return [each.to(dtype, copy=True).requires_grad_() for each in self.scores]

    def value(self, module, scores):
        return module(*self.arrange(*scores), self.labels)


@pytest.fixture(params=CASES)
def case(request):
    return Case(request.param)


@each_formulation
def test_gradients_pass_gradcheck(case, formulation):
    module, count = case.module(reduction="none", **formulation).double(), len(case.scores)

    def value(*tensors):
        parameters = dict(zip(module.state_dict(), tensors[count:], strict=True))
        return torch.func.functional_call(module, parameters, (*case.arrange(*tensors[:count]), case.labels))

    tensors = *case.leaves(torch.float64), *module.parameters()
    assert value(*tensors).any() and torch.autograd.gradcheck(value, tensors)


def test_reductions(case):
    module = case.module(reduction="none")
    slacks = case.value(module, case.scores)
    for module.reduction, expected in (("sum", slacks.sum()), ("mean", slacks.mean())):
        torch.testing.assert_close(case.value(module, case.scores), expected)
    with pytest.raises(sm.InputError, match="reduction must be"):
        case.make(reduction="average")


def test_an_empty_batch_has_a_loss_of_zero_with_a_gradient(case):
    module, leaves = case.module(), case.leaves()
    arguments = case.arrange(*(each[:0] for each in leaves))
    value = module(*arguments, case.labels[:0])
    value.backward()
    assert value == 0 and not leaves[0].grad.any() and len(module.decode(*arguments)) == 0


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_half_precision_is_summed_in_float32(case, dtype):
    module, narrow = case.module(rescaling="slack").to(dtype), case.leaves(dtype)
    wide_module, wide = copy.deepcopy(module).float(), [each.detach().float().requires_grad_() for each in narrow]
    value, expected = case.value(module, narrow), case.value(wide_module, wide)
    (value + expected).backward()
    assert value.dtype == torch.float32 and value == expected > 0
    for ours, theirs in zip((*narrow, *module.parameters()), (*wide, *wide_module.parameters()), strict=True):
        assert torch.equal(ours.grad, theirs.grad.to(dtype))
    assert torch.equal(module.decode(*case.arrange(*narrow)), wide_module.decode(*case.arrange(*wide)))


def test_autocast_no_grad_and_inference_mode(case):
    module, layer = case.module(), torch.nn.Linear(*case.scores[0].shape[-1:] * 2)
    with torch.autocast("cpu", torch.bfloat16):
        scores = [layer(case.scores[0]), *case.scores[1:]]
        value = case.value(module, scores)
    value.backward()
    assert scores[0].dtype == torch.bfloat16 and value.dtype == torch.float32 and layer.weight.grad.any()
    for context in (torch.no_grad, torch.inference_mode):
        with context():
            again = case.value(module, scores)
        assert again == value and not again.requires_grad


def test_a_compiled_step_gives_the_same_results(case):
    module = case.module()

    def step(*scores):
        arguments = case.arrange(*(each.tanh() for each in scores))
        return 2 * module(*arguments, case.labels), module.decode(*arguments)

    torch.compiler.reset()
    results = []
    for function in (step, torch.compile(step, backend="aot_eager")):
        leaves = case.leaves()
        value, decoded = function(*leaves)
        results.append([value, decoded, *torch.autograd.grad(value, leaves)])
    torch.testing.assert_close(*results)


def test_a_module_survives_saving(case):
    module, fresh, whole, state = case.module(), case.make(), io.BytesIO(), io.BytesIO()
    expected = case.value(module, case.scores)
    torch.save(module, whole)
    torch.save(module.state_dict(), state)
    fresh.load_state_dict(torch.load(io.BytesIO(state.getvalue())))
    for other in (fresh, torch.load(io.BytesIO(whole.getvalue()), weights_only=False)):
        assert case.value(other, case.scores) == expected and repr(other) == repr(module)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_the_scores_may_have_any_layout_and_are_left_unchanged(case, dtype):
    module, scores, labels = case.module(), case.leaves(dtype), case.labels.clone()
    strided = [each.detach().mT.contiguous().mT for each in scores]
    assert case.value(module, strided) == case.value(module, scores)
    module.decode(*case.arrange(*scores))
    assert all(map(torch.equal, scores, case.leaves(dtype))) and torch.equal(labels, case.labels)


def test_results_follow_the_scores_and_not_the_default_device(case):
    module, scores = case.module(), case.leaves()
    with torch.device("meta"):
        value, decoded = case.value(module, scores), module.decode(*case.arrange(*scores))
    assert value == case.value(module, scores) and decoded.device.type == "cpu"


def test_terms_are_summed_on_the_device_of_the_scores():
    leaf = torch.zeros(2, 3, device="meta", dtype=torch.float16, requires_grad=True)
    scores = Scores(first=leaf, second=torch.zeros(4, device="meta"))
    total = scores.total(Terms(np.array([0, 1]), np.array([2, 7]), np.ones(2)), np.zeros(2))
    total.sum().backward()
    assert total.is_meta and total.dtype == torch.float32 and leaf.grad.is_meta and scores.integers(np.ones(1)).is_meta
