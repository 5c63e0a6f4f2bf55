"""A chain's loss with its gradient, and decoding, against pytorch-crf: 32 sequences of 25 to 50 tokens, 22 labels."""

from collections.abc import Callable
from functools import partial

from .measure import Outcome, Work, timed
from .rows import Contender, Race

_BATCH, _TOKENS, _LABELS = 32, 50, 22
_BATCHES = 20  # different ones, taken in turn
_CALLS = {True: 4000, False: 100}  # ours and the peer's, which then take about as long


def _calls(is_ours: bool, job: str) -> list[Callable[[], object]]:
    """Scores are random, so that nearly every label of the most violated tagging is wrong, which is our worst case."""
    import torch
    from torchcrf import CRF

    from structmargin.torch import Chain

    torch.set_num_threads(1)
    torch.manual_seed(0)
    crf, chain = CRF(_LABELS, batch_first=True), Chain(_LABELS)
    chain.load_state_dict(crf.state_dict())
    module = chain if is_ours else crf

    def step(emissions: torch.Tensor, labels: torch.Tensor, mask: torch.Tensor) -> None:
        emissions.grad = None
        module.zero_grad()
        (chain(emissions, labels, mask) if is_ours else -crf(emissions, labels, mask, "mean")).backward()

    calls = []
    for _ in range(_BATCHES):
        emissions = torch.randn(_BATCH, _TOKENS, _LABELS, requires_grad=job == "loss")
        lengths = torch.randint(_TOKENS // 2, _TOKENS + 1, (_BATCH, 1))
        labels, mask = torch.randint(_LABELS, (_BATCH, _TOKENS)), torch.arange(_TOKENS) < lengths
        decode = torch.no_grad()(partial(module.decode, emissions, mask))
        calls.append(partial(step, emissions, labels, mask) if job == "loss" else decode)
    return calls


def run(is_ours: bool, job: str, work: Work) -> Outcome:
    calls, count = _calls(is_ours, job), _CALLS[is_ours] // (10 if work.quick else 1)
    for call in calls[:3]:
        call()
    with timed() as outcome:
        for number in range(count):
            calls[number % _BATCHES]()
    outcome.wall, outcome.cpu = outcome.wall / count, outcome.cpu / count
    return outcome


def _race(job: str, title: str) -> Race:
    ours = Contender("Chain", partial(run, True, job), needs="torch")
    return Race(f"torch-{job}", title, ours, Contender("pytorch-crf", partial(run, False, job), needs="torchcrf"))


ROWS = [
    _race("loss", "PyTorch: a chain's loss and gradient, 32 sequences of up to 50 tokens, 22 labels"),
    _race("decode", "PyTorch: decoding the same batch"),
]
