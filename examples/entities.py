"""Fine-tune a small Hugging Face encoder to find named entities, under a `Chain`.

    pip install torch transformers
    python examples/entities.py TRAIN TEST --sentences 2000

The files are CoNLL columns, with the word first and a BIO tag last. The default encoder is all-MiniLM-L6-v2 (English,
90 MB), downloaded on first use. A word's first piece carries its label. The other pieces have -100, so the chain steps
over them from word to word.
"""

import argparse
import gzip
from itertools import groupby

import torch
from transformers import AutoModelForTokenClassification, AutoTokenizer

from structmargin.metrics import chunk_report
from structmargin.torch import Chain


def read_conll(path):
    """Each sentence's words and tags. A chunk that opens with I is given its B, since the chain would refuse it."""
    with (gzip.open if path.endswith(".gz") else open)(path, "rt", encoding="utf-8-sig") as file:
        blocks = [list(rows) for filled, rows in groupby(map(str.split, file), bool) if filled]
    sentences = []
    for rows in blocks:
        tags = [row[-1] for row in rows]
        for at, (before, tag) in enumerate(zip(["O", *tags], tags, strict=False)):
            if tag.startswith("I-") and before[2:] != tag[2:]:
                tags[at] = "B" + tag[1:]
        if rows[0][0] != "-DOCSTART-":
            sentences.append(([row[0] for row in rows], tags))
    return sentences


class Tagger(torch.nn.Module):
    def __init__(self, encoder, tags):
        super().__init__()
        self.tokenizer = AutoTokenizer.from_pretrained(encoder, add_prefix_space=True)
        self.encoder = AutoModelForTokenClassification.from_pretrained(encoder, num_labels=len(tags))
        self.chain = Chain(tags)  # The names are BIO tags, so illegal transitions are barred.

    def scores(self, sentences):
        """The scores of all pieces, and for each piece the number of the word that it opens, or -1."""
        inputs = self.tokenizer(sentences, is_split_into_words=True, padding=True, truncation=True, return_tensors="pt")
        words = torch.tensor([[-1 if w is None else w for w in inputs.word_ids(n)] for n in range(len(sentences))])
        words[:, 1:][words[:, 1:] == words[:, :-1]] = -1
        return self.encoder(**inputs.to(self.encoder.device)).logits, words

    def forward(self, sentences, taggings):
        emissions, words = self.scores(sentences)
        number = self.chain.classes.index
        labels = [
            [number(tags[w]) if w >= 0 else -100 for w in row]
            for tags, row in zip(taggings, words.tolist(), strict=True)
        ]
        return self.chain(emissions, labels)

    @torch.no_grad()
    def predict(self, sentences):
        """A word that the tokenizer cut off or dropped is tagged O."""
        emissions, words = self.scores(sentences)
        taggings, labels = (
            [["O"] * len(sentence) for sentence in sentences],
            self.chain.decode(emissions, words >= 0).tolist(),
        )
        for n, piece in (words >= 0).nonzero().tolist():
            taggings[n][words[n, piece]] = self.chain.classes[labels[n][piece]]
        return taggings


def batches(examples, size=16):
    """The sentences and the taggings of each batch. Sentences of similar length go together, which saves padding."""
    ordered = sorted(examples, key=lambda example: len(example[0]))
    return [list(map(list, zip(*ordered[at : at + size], strict=True))) for at in range(0, len(ordered), size)]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("train")
    parser.add_argument("test")
    parser.add_argument("--encoder", default="sentence-transformers/all-MiniLM-L6-v2")
    parser.add_argument("--sentences", type=int, help="use only so many of each file")
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--rate", type=float, default=2e-4, help="the encoder's learning rate")
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    arguments = parser.parse_args()
    torch.manual_seed(0)
    train, test = (read_conll(path)[: arguments.sentences] for path in (arguments.train, arguments.test))
    tagger = Tagger(arguments.encoder, sorted({tag for _, tags in train for tag in tags})).to(arguments.device)
    # The transitions start from zero, so they need larger steps than the encoder's trained weights.
    groups = [{"params": tagger.encoder.parameters()}, {"params": tagger.chain.parameters(), "lr": 0.01}]
    optimiser, train = torch.optim.AdamW(groups, arguments.rate, fused=True), batches(train)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1.0, 0.0, arguments.epochs * len(train))
    tagger.train()
    for epoch in range(1, arguments.epochs + 1):
        total = 0.0
        for number in torch.randperm(len(train)):
            loss = tagger(*train[number])
            optimiser.zero_grad()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(tagger.parameters(), 1.0)
            optimiser.step()
            schedule.step()
            total += loss.item()
        print(f"epoch {epoch}: mean slack {total / len(train):.2f}", flush=True)
    tagger.eval()
    truths, predictions = [], []
    for sentences, taggings in batches(test):
        truths += taggings
        predictions += tagger.predict(sentences)
    print(chunk_report(truths, predictions))


if __name__ == "__main__":
    main()
