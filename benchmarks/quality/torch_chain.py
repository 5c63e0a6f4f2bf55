"""`Chain` against pytorch-crf and per-letter cross-entropy on `ocr-letters`, under the example's network.

Usage: python -m benchmarks.quality.torch_chain DATA

Each loss gets the learning rate that is best on fold 1 after training on folds 2 to 9. It then trains on folds 1 to 9
with each seed, and is tested on fold 0.
"""

import sys
import time
from pathlib import Path
from statistics import mean

import torch
import torchcrf
from torch import nn
from torch.nn.utils.rnn import pad_sequence

from examples.ocr_letters import LetterNetwork, accuracy, read_words, train
from structmargin.torch import Chain

RATES, SEEDS = (0.003, 0.01, 0.03), (0, 1, 2)


class Likelihood(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.crf = torchcrf.CRF(26, batch_first=True)

    def forward(self, scores, labels, mask):
        return -self.crf(scores, labels.clamp(min=0), mask, reduction="mean")

    def decode(self, scores, mask):
        return pad_sequence(list(map(torch.tensor, self.crf.decode(scores, mask))), True, -100)


class PerLetter(nn.Module):
    def forward(self, scores, labels, mask):
        return nn.functional.cross_entropy(scores[mask], labels[mask], reduction="sum") / len(labels)

    def decode(self, scores, mask):
        return scores.argmax(dim=2)


HEADS = {"`Chain`": lambda: Chain(26), "pytorch-crf": Likelihood, "Cross-entropy of each letter": PerLetter}


def run(make_head, training, test, rate: float, seed: int) -> tuple[float, float]:
    """The accuracy in percent, and the CPU seconds of training."""
    head = make_head()
    torch.manual_seed(seed)
    network, start = LetterNetwork(), time.process_time()
    train(network, head, *training, rate=rate)
    seconds = time.process_time() - start
    return 100 * accuracy(network, head, *test), seconds


def main(data: Path) -> None:
    torch.set_num_threads(1)
    folds = range(2, 10), [1], range(1, 10), [0]
    fit, dev, training, test = (read_words(data / "ocr-letters/letter.data.gz", own) for own in folds)
    print("| Loss | On fold 1, by rate | Rate | Letters right | Seeds | CPU seconds |", "| --- " * 6 + "|", sep="\n")
    for name, make_head in HEADS.items():
        tried = {rate: run(make_head, fit, dev, rate, SEEDS[0])[0] for rate in RATES}
        rate = max(tried, key=tried.get)
        scores, seconds = zip(*(run(make_head, training, test, rate, seed) for seed in SEEDS), strict=True)
        by_rate, by_seed = (", ".join(f"{score:.2f}" for score in own) for own in (tried.values(), scores))
        print(f"| {name} | {by_rate} | {rate} | {mean(scores):.2f}% | {by_seed} | {mean(seconds):.0f} |", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
