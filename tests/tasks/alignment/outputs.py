"""Every output of tiny alignment and homology examples, in the form that tests.qp takes."""

from structmargin import Alignment
from tests.tasks.alignment import brute

SHAPE = ("mode", "gaps", "end_gaps", "symmetric")


def enumerated(model, y, trusted=None, rows=None):
    """Every output of every example, for the independent solver."""
    shape, examples = {name: getattr(model, name) for name in SHAPE}, []
    for k, truth in enumerate(y):
        a, b, local = truth.a, truth.b, model.mode == "local"
        path = brute.path_of(Alignment(a, b, truth.pairs, local=True) if local else truth)
        wanted = set(trusted[k] if trusted else brute.pairs_of(path))
        own = brute.counts(path, a, b, rows=rows and rows[k], **shape)
        examples.append([])
        for other in brute.every_path(len(a), len(b), local):
            missed = len(wanted - set(brute.pairs_of(other)))
            loss = {"pairs": missed, "q": missed / max(len(wanted), 1), "zero_one": min(missed, 1)}[model.loss]
            examples[-1].append((loss, own, brute.counts(other, a, b, rows=rows and rows[k], **shape)))
    return brute.dense(examples)


def decoy_outputs(model, X, y, rows=None):
    """`rows` holds, for each example, the profile of its sequence and a list of those of its candidates."""
    shape, examples = {"gaps": model.gaps, "symmetric": model.symmetric}, []
    for n, ((a, candidates), (index, truth)) in enumerate(zip(X, y, strict=True)):
        both = [rows and (rows[n][0], rows[n][1][k]) for k in range(len(candidates))]
        own = brute.counts(brute.path_of(truth), a, truth.b, rows=both[index], **shape)
        examples.append(
            [
                (1, own, brute.counts(path, a, b, rows=both[k], **shape))
                for k, b in enumerate(candidates)
                if k != index
                for path in brute.every_path(len(a), len(b), True)
            ]
        )
    return brute.dense(examples)
