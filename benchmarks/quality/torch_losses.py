"""Small networks under `TaxonomyLoss`, `SpanTreeLoss`, `AlignmentLoss` and `GraphLoss`, and under cross-entropy.

Usage: python -m benchmarks.quality.torch_losses DATA [taxonomy] [trees] [alignment] [graph]

Both losses get the same network, seeds and epochs. Each gets the learning rate that is best on the development set.
Cross-entropy's scores are decoded by the same search, with the decoding settings that are best there too.
"""

import sys
from collections import Counter
from itertools import product
from pathlib import Path
from statistics import mean

import numpy as np
import torch
from torch import nn
from torch.nn.functional import cross_entropy, softplus
from torch.nn.utils.rnn import pad_sequence

from benchmarks.datasets.alignment import prefab4
from benchmarks.datasets.grammar import ptb_sample
from benchmarks.datasets.graph import horses
from benchmarks.datasets.taxonomy import clus
from structmargin.torch import AlignmentLoss, GraphLoss, SpanTreeLoss, TaxonomyLoss

RATES, SEEDS = (0.003, 0.01, 0.03), (0, 1, 2)
MARGIN, PER_PART = "margin", "cross-entropy"


def perceptron(n_in: int, hidden: int, n_out: int) -> nn.Module:
    return nn.Sequential(nn.Linear(n_in, hidden), nn.ReLU(), nn.Dropout(0.1), nn.Linear(hidden, n_out))


class Taxonomies:
    """Cross-entropy is a softmax over the children of each node on the true path, whose logarithms add up."""

    title, epochs, batch_size, settings = "`imclef07a`: tree loss", 20, 128, (None,)

    def __init__(self, data: Path) -> None:
        splits = clus(data, "imclef07a")
        self.loss = TaxonomyLoss(splits.taxonomy, classes=sorted(set(splits.final[1])))
        self.parts = [
            list(zip(torch.tensor(X, dtype=torch.float32), self.loss.encode(y), strict=True))
            for X, y in (splits.train, splits.dev, splits.test)
        ]
        self.lineages = self.loss.class_scores(torch.eye(self.loss.n_nodes)).T
        parents = np.array([node.rpartition("/")[0] for node in self.loss.nodes])
        self.siblings = torch.tensor(parents[:, None] == parents).float()

    def network(self) -> nn.Module:
        return perceptron(80, 256, self.loss.n_nodes)

    def scores(self, network, examples, method):
        X, y = map(torch.stack, zip(*examples, strict=True))
        scores = network(X)
        if method == PER_PART:
            scores = scores.double() - (scores.double().exp() @ self.siblings.double()).log()
        return scores, y

    def objective(self, network, examples, method):
        scores, y = self.scores(network, examples, method)
        return self.loss(scores, y) if method == MARGIN else -(scores * self.lineages[y]).sum(dim=1).mean()

    def error(self, network, examples, method, setting):
        scores, y = self.scores(network, examples, method)
        return 3 - (self.lineages[self.loss.decode(scores)] * self.lineages[y]).sum(dim=1).mean().item()


class SpanNetwork(nn.Module):
    """An LSTM over words and tags. A span's features are the difference between its two boundaries' states."""

    def __init__(self, n_words: int, n_tags: int, n_labels: int) -> None:
        super().__init__()
        self.words, self.tags, self.dropout = nn.Embedding(n_words, 16), nn.Embedding(n_tags, 32), nn.Dropout(0.2)
        self.lstm, self.project = nn.LSTM(48, 64, batch_first=True, bidirectional=True), nn.Linear(128, 64, bias=False)
        self.label = nn.Sequential(nn.LayerNorm(64), nn.ReLU(), nn.Linear(64, n_labels))

    def forward(self, words, tags):
        states = self.lstm(self.dropout(torch.cat([self.words(words), self.tags(tags)], dim=2)))[0]
        boundaries = self.project(self.dropout(torch.cat([states[:, :-1, :64], states[:, 1:, 64:]], dim=2)))
        return self.label(boundaries[:, None] - boundaries[:, :, None])


class Trees:
    """Cross-entropy is a softmax over each span's labels and "no phrase". The setting is added to every phrase."""

    title, epochs, batch_size = "`ptb-sample`, up to 20 words: wrong and missed spans in a sentence", 12, 16
    settings, loss = (-1, -0.5, 0, 0.5, 1), SpanTreeLoss()

    def __init__(self, data: Path) -> None:
        trees = [ptb_sample(data, part, 20) for part in ("train", "dev", "test")]
        counts = Counter(word for tree in trees[0] for word in tree.words)
        self.words = {word: n for n, word in enumerate(sorted(w for w in counts if counts[w] > 4), 1)}
        self.tags = {tag: n for n, tag in enumerate(sorted({tag for tree in trees[0] for tag in tree.tags}), 1)}
        # A unary chain is one label. Rare ones share the label 0.
        counts = Counter(name for tree in trees[0] for name in self.spans(tree).values())
        self.labels = {name: n for n, name in enumerate(sorted(name for name in counts if counts[name] > 4), 1)}
        self.parts = [sorted(map(self.encode, own), key=lambda example: len(example[0])) for own in trees]

    @staticmethod
    def spans(tree) -> dict[tuple[int, int], tuple[str, ...]]:
        spans = {}
        for label, i, j in tree.phrases:
            spans[i, j] = (*spans.get((i, j), ()), label)
        return spans

    def encode(self, tree):
        words, tags = (
            [0, *(known.get(x, 0) for x in own), 0] for known, own in ((self.words, tree.words), (self.tags, tree.tags))
        )
        chart = torch.full((21, 21), -100)
        for span, name in self.spans(tree).items():
            chart[span] = self.labels.get(name, 0)
        return torch.tensor(words), torch.tensor(tags), chart

    def network(self) -> nn.Module:
        return SpanNetwork(len(self.words) + 1, len(self.tags) + 1, len(self.labels) + 1)

    def scores(self, network, examples):
        words, tags, charts = zip(*examples, strict=True)
        lengths = torch.tensor([len(own) - 2 for own in words])
        size = lengths.max() + 1
        return (
            network(pad_sequence(words, True), pad_sequence(tags, True)),
            torch.stack(charts)[:, :size, :size],
            lengths,
        )

    def objective(self, network, examples, method):
        scores, charts, lengths = self.scores(network, examples)
        if method == MARGIN:
            return self.loss(scores, charts, lengths)
        ends = torch.arange(scores.shape[2])
        spans = (ends[:, None] < ends) & (ends <= lengths[:, None, None])
        logits = nn.functional.pad(scores[spans], (1, 0))
        return cross_entropy(logits, charts[spans].clamp(min=-1) + 1, reduction="sum") / len(examples)

    def error(self, network, examples, method, setting):
        scores, charts, lengths = self.scores(network, examples)
        found = self.loss.decode(scores + (setting or 0), lengths)
        return ((found != charts) * ((found >= 0).int() + (charts >= 0))).sum().item() / len(examples)


class ResidueNetwork(nn.Module):
    """Two residues score the product of their vectors, which come from a window of seven."""

    def __init__(self) -> None:
        super().__init__()
        self.embed, self.gaps = (
            nn.Embedding(27, 16, padding_idx=0),
            nn.Parameter(torch.tensor([[-4, -0.4], [-1, -0.2]])),
        )
        self.context = nn.Sequential(nn.Conv1d(16, 32, 7, padding=3), nn.ReLU(), nn.Dropout(0.1), nn.Conv1d(32, 16, 1))

    def forward(self, a, b):
        a, b = (self.embed(own).mT for own in (a, b))
        a, b = (torch.cat([own, self.context(own)], dim=1) / 4 for own in (a, b))
        return a.mT @ b


class Alignments:
    """Cross-entropy is a softmax over each trusted residue's partners. The setting is the gap scores and an offset."""

    title, epochs, batch_size = "`prefab4`, up to 250 residues: share of trusted pairs missed", 10, 8
    settings = tuple(product((-6, -9, -13, -18), (-0.3, -0.6, -1.2), (0.6, 1.2, 2)))
    loss = AlignmentLoss()

    def __init__(self, data: Path) -> None:
        splits = prefab4(data)
        self.parts = [
            sorted(
                (y for y in splits[part][1] if max(len(y.a), len(y.b)) <= 250 and y.trusted.any()),
                key=lambda y: len(y.a),
            )
            for part in ("fit", "dev", "test")
        ]
        self.network = ResidueNetwork

    def scores(self, network, examples, method):
        a, b = (
            pad_sequence([torch.tensor(list(s.encode())) - 64 for s in own], True)
            for own in zip(*((y.a, y.b) for y in examples), strict=True)
        )
        scores, partners = network(a, b), torch.full(a.shape, -100)
        for own, y in zip(partners, examples, strict=True):
            i, j = torch.from_numpy(y.pairs[y.trusted]).T
            own[i] = j
        if method == PER_PART:  # log odds against a partner drawn at random
            present = b[:, None] > 0
            scores = scores.masked_fill(~present, -1e4).log_softmax(dim=2) + present.sum(dim=2, keepdim=True).log()
        return scores, partners

    def objective(self, network, examples, method):
        scores, partners = self.scores(network, examples, method)
        if method == MARGIN:
            return self.loss(scores, network.gaps[0], examples, end_gaps=network.gaps[1])
        return nn.functional.nll_loss(scores.mT, partners, reduction="sum") / len(examples)

    def error(self, network, examples, method, setting):
        scores, partners = self.scores(network, examples, method)
        gaps = network.gaps if method == MARGIN else torch.tensor(setting[:2]) * torch.tensor([[1], [0.5]])
        scores, lengths = scores + (setting[2] if setting else 0), [(len(y.a), len(y.b)) for y in examples]
        missed = (self.loss.decode(scores, gaps[0], lengths, end_gaps=gaps[1]) != partners) & (partners >= 0)
        return (missed.sum() / (partners >= 0).sum()).item()


class Graphs:
    """Cross-entropy is that of each node. The setting is a Potts score for all edges, times their ends' likeness."""

    title, epochs, batch_size = "`weizmann-horses`: share of nodes wrong", 30, 4
    settings, loss = (0, 1, 2, 4, 6, 9, 14, 20), GraphLoss(pairwise="potts")

    def __init__(self, data: Path) -> None:
        train, test = (
            [
                (
                    torch.tensor(x.nodes).float(),
                    torch.tensor(x.edges),
                    torch.tensor(x.edge_features).float(),
                    torch.tensor(y),
                )
                for x, y in zip(*horses(data, part), strict=True)
            ]
            for part in ("train", "test")
        )
        self.parts = [[each for n, each in enumerate(train) if n % 4], train[::4], test]

    def network(self) -> nn.Module:
        return nn.ModuleList([perceptron(self.parts[0][0][0].shape[1], 64, 2), perceptron(3, 8, 1)])

    def scores(self, network, examples):
        nodes, edges, features, labels = (pad_sequence(own, True, -1) for own in zip(*examples, strict=True))
        return network[0](nodes), edges, softplus(network[1](features)[..., 0] - 1), labels, features[..., 2]

    def objective(self, network, examples, method):
        nodes, edges, potts, labels, _ = self.scores(network, examples)
        if method == MARGIN:
            return self.loss(nodes, edges, potts, labels, labels >= 0)
        return cross_entropy(nodes[labels >= 0], labels[labels >= 0], reduction="sum") / len(examples)

    def error(self, network, examples, method, setting):
        nodes, edges, potts, labels, likeness = self.scores(network, examples)
        found = self.loss.decode(nodes, edges, potts if method == MARGIN else setting * likeness, labels >= 0)
        return (found != labels)[labels >= 0].double().mean().item()


TASKS = {"taxonomy": Taxonomies, "trees": Trees, "alignment": Alignments, "graph": Graphs}


def trained(task, method: str, rate: float, seed: int) -> nn.Module:
    """Sentences and proteins are sorted by length, so their batches are runs of the list. Others are drawn anew."""
    torch.manual_seed(seed)
    network, examples = task.network(), task.parts[0]
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
    steps = task.epochs * -(-len(examples) // task.batch_size)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, rate, total_steps=steps)
    for _ in range(task.epochs):
        order = torch.arange(len(examples)) if isinstance(task, Trees | Alignments) else torch.randperm(len(examples))
        batches = order.split(task.batch_size)
        for number in torch.randperm(len(batches)):
            optimiser.zero_grad()
            task.objective(network, [examples[n] for n in batches[number].tolist()], method).backward()
            optimiser.step()
            schedule.step()
    return network.eval()


def compare(task, method: str) -> str:
    error, (_, dev, test) = torch.no_grad()(task.error), task.parts
    networks = {rate: trained(task, method, rate, SEEDS[0]) for rate in RATES}
    choices = product(RATES, task.settings if method == PER_PART else [None])
    rate, setting = min(choices, key=lambda choice: error(networks[choice[0]], dev, method, choice[1]))
    finals = [networks[rate], *(trained(task, method, rate, seed) for seed in SEEDS[1:])]
    errors = [error(network, test, method, setting) for network in finals]
    print(f"{method}: rate {rate}, setting {setting}", file=sys.stderr)
    return f"{mean(errors):.3f} ({min(errors):.3f} to {max(errors):.3f})"


def main(data: Path, names: list[str]) -> None:
    torch.set_num_threads(1)
    print("| Data and test loss | Structured loss | Cross-entropy |", "| --- " * 3 + "|", sep="\n")
    for name in names or TASKS:
        task = TASKS[name](data)
        print(f"| {task.title} | {compare(task, MARGIN)} | {compare(task, PER_PART)} |", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
