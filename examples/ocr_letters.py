"""Read handwritten words with a small convolutional network under a `Chain`.

    pip install torch
    python examples/ocr_letters.py letter.data.gz

The file is Taskar's OCR data set. The network sees one letter at a time, and the chain learns which letters follow
which. It trains on folds 1 to 9 and is tested on fold 0.
"""

import argparse
import gzip
from itertools import groupby

import torch
from torch import nn
from torch.nn.utils.rnn import pad_sequence

from structmargin.torch import Chain


class LetterNetwork(nn.Module):
    """From (words, letters, 16, 8) pixels to (words, letters, 26) scores. Padding is not computed."""

    def __init__(self, dropout=0.2):
        super().__init__()
        self.layers = nn.Sequential(
            *(nn.Conv2d(1, 32, (6, 4), stride=2, padding=(2, 1)), nn.ReLU()),
            *(nn.Conv2d(32, 64, 3, stride=2, padding=1), nn.ReLU(), nn.Flatten()),
            *(nn.Linear(512, 256), nn.BatchNorm1d(256), nn.ReLU(), nn.Dropout(dropout), nn.Linear(256, 26)),
        ).to(memory_format=torch.channels_last)

    def forward(self, pixels, mask):
        scores = self.layers(pixels[mask].unsqueeze(1))
        return scores.new_zeros(*mask.shape, 26).index_put((mask,), scores)


def read_words(path, folds):
    """The words of some folds: their pixels, and their labels from 0 to 25, padded with -100."""
    with gzip.open(path, "rt") as file:
        rows = [line.rstrip().split("\t", 6) for line in file]
    rows = [row for row in rows if int(row[5]) in folds]
    lengths = [len(list(letters)) for _, letters in groupby(row[3] for row in rows)]
    digits = torch.frombuffer(bytearray("".join(row[6][::2] for row in rows), "ascii"), dtype=torch.uint8)
    pixels = (digits - ord("0")).float().reshape(-1, 16, 8)
    labels = torch.tensor([ord(row[1]) - ord("a") for row in rows])
    return pad_sequence(pixels.split(lengths), True), pad_sequence(labels.split(lengths), True, -100)


def train(network, head, pixels, labels, epochs=10, rate=0.01, batch_size=64):
    """`head` is the chain, or any other module that takes scores, labels and a mask, and gives a loss."""
    groups = [{"params": network.parameters()}, {"params": head.parameters(), "weight_decay": 0}]
    optimiser = torch.optim.AdamW(groups, weight_decay=0.05, fused=True)
    steps = epochs * -(-len(labels) // batch_size)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, [rate, 10 * rate], total_steps=steps)
    network.train()
    for _ in range(epochs):
        for words in torch.randperm(len(labels)).split(batch_size):
            mask = labels[words] != -100
            loss = head(network(pixels[words], mask), labels[words], mask)
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            schedule.step()


@torch.no_grad()
def accuracy(network, head, pixels, labels):
    """The share of letters that are read right."""
    mask = labels != -100
    predicted = head.decode(network.eval()(pixels, mask), mask)
    return (predicted == labels)[mask].double().mean().item()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("file")
    parser.add_argument("--epochs", type=int, default=10)
    arguments = parser.parse_args()
    torch.manual_seed(0)
    network, chain = LetterNetwork(), Chain(26)
    train(network, chain, *read_words(arguments.file, range(1, 10)), arguments.epochs)
    print(f"{accuracy(network, chain, *read_words(arguments.file, [0])):.2%} of the test letters are right")


if __name__ == "__main__":
    main()
