import time

import numpy as np
import pytest

from structmargin import MulticlassSVM, SequenceSVM
from structmargin.native.threads import Threads


def uneven(item):
    time.sleep(0.002 * (item % 7 == 0))
    return item


@pytest.mark.parametrize("n_jobs", [1, 2, 5])
@pytest.mark.parametrize("count", [0, 1, 50])
def test_a_pipe_consumes_everything_in_order_and_one_group_at_a_time(n_jobs, count):
    groups, inside = [], []

    def consume(group):
        inside.append(group)
        time.sleep(0.001)
        assert inside == [group]
        groups.append(inside.pop())

    with Threads(n_jobs) as threads:
        threads.pipe(uneven, range(count), consume, 3)
    assert [item for group in groups for item in group] == list(range(count))
    assert all(len(group) >= 3 for group in groups[:-1])


@pytest.mark.parametrize("n_jobs", [1, 3])
def test_an_error_in_the_consumer_is_raised_and_ends_the_consuming(n_jobs):
    calls = []

    def consume(group):
        calls.append(group)
        raise KeyError("full")

    with Threads(n_jobs) as threads, pytest.raises(KeyError, match="full"):
        threads.pipe(uneven, range(50), consume, 2)
    assert len(calls) == 1


def test_timing_does_not_change_a_model_that_has_many_pieces():
    random = np.random.default_rng(0)
    X = random.normal(size=(12_000, 6))
    y = (X @ random.normal(size=(6, 9)) + random.normal(size=(len(X), 9))).argmax(axis=1)
    for make, data in ((MulticlassSVM, (X, y)), (SequenceSVM, (np.split(X, 3000), np.split(y, 3000)))):
        one, many = (make(tol=0.002, n_jobs=n_jobs).fit(*data) for n_jobs in (1, 4))
        assert sum(entry["certified"] for entry in one.history_) > 1
        assert (one.primal_, one.dual_) == (many.primal_, many.dual_) and np.array_equal(one.slacks_, many.slacks_)
