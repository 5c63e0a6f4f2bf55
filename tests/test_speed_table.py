"""The speed benchmark's table, from made-up runs."""

from dataclasses import asdict

import pytest

from benchmarks.speed import report
from benchmarks.speed.measure import Outcome
from benchmarks.speed.rows import Contender, Growth, Race

OURS, PEER = Contender("ours", print), Contender("peer", print)


def runs(*seconds, **fields):
    return [asdict(Outcome(wall=each, cpu=each, **fields)) for each in seconds]


def cells(row, result):
    return report.markdown([row], {row.key: result}, "wall").splitlines()[-1].strip("| ").split(" | ")[1:]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, ["2 s (1–9)", "peer: 6 s (5–7)", "3×"]),
        ({"unit": "x"}, ["6 x/s (1.33–12)", "peer: 1 x/s (0.857–1.2)", "6×"]),
        ({"memory": True}, ["400 MB (400–400)", "peer: 100 MB (100–100)", "0.25×"]),
    ],
)
def test_a_race_compares_medians(options, expected):
    result = {"runs": [runs(1, 9, 2, amount=12, peak_mb=400), runs(7, 5, 6, amount=6, peak_mb=100)]}
    assert cells(Race("key", "title", OURS, PEER, **options), result) == [*expected, "400 / 100"]


def test_short_times_are_in_microseconds():
    result = {"runs": [runs(41e-6, 40e-6, 52e-6), runs(82e-6)]}
    assert cells(Race("key", "title", OURS, PEER), result)[:3] == ["41 µs (40–52)", "peer: 82 µs", "2×"]


def test_growth_compares_time_and_memory():
    result = {"runs": [runs(13, peak_mb=900, details=runs(1, peak_mb=100)[0])]}
    shown = cells(Growth("key", "title", OURS), result)
    assert (shown[3], shown[5]) == ("13×", "9×")


def test_a_row_without_runs_says_why():
    assert cells(Race("key", "title", OURS, PEER), {"problem": "skipped: no peer"}) == ["skipped: no peer"]
