"""Fit seeded problems of every kind with the default max_iter and tol, and check each certificate."""

import argparse
import sys
import time
from collections import Counter

import numpy as np

from tests.sweep.checking import Result, check
from tests.sweep.problems import NUMBERS, QUICK, TASKS, problem, task_of


def summary(name, results):
    passes = [result.passes for result in results]
    return (
        f"{name:<10} {len(results):4} problems, {sum(bool(result.faults) for result in results):3} failed, "
        f"{sum(result.compared for result in results):3} against the QP; passes: median {np.median(passes):g}, "
        f"most {max(passes)}, total {sum(passes)}; fitting {sum(result.seconds for result in results):.1f} s"
    )


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.sweep", description=__doc__)
    parser.add_argument("--only", type=int, nargs="+", metavar="N", help="run the problems with these numbers")
    parser.add_argument("--task", choices=TASKS, help="run this task's problems")
    parser.add_argument("--quick", action="store_true", help="run the problems that pytest runs")
    parser.add_argument("--max-time", type=float, metavar="SECONDS", help="stop each fit after this long")
    parser.add_argument("--verbose", action="store_true", help="print the problems that pass too")
    options = parser.parse_args()
    numbers = [n for n in options.only or (QUICK if options.quick else NUMBERS) if options.task in (None, task_of(n))]
    if not numbers:
        parser.error("none of these problems is of that task")
    results = {}
    for number in numbers:
        case = problem(number)
        case.model.set_params(max_time=options.max_time)
        try:
            result = check(case)
        except Exception as error:
            if len(numbers) == 1:
                raise
            result = Result([f"error: {error!r}"])
        results[number] = result
        if result.faults or options.verbose:
            figures = f"gap {result.gap:.2%}, {result.passes} passes, {result.seconds:.2f} s"
            print(f"{number:3} {' '.join(case.notes)} | {figures} | {'; '.join(result.faults) or 'ok'}", flush=True)
    for task in TASKS:
        if chosen := [result for number, result in results.items() if task_of(number) == task]:
            print(summary(task, chosen))
    print(summary("all", list(results.values())), f"of {time.process_time():.1f} CPU s")
    failed = [number for number, result in results.items() if result.faults]
    if failed:
        kinds = Counter(fault.split(":")[0] for result in results.values() for fault in result.faults)
        print(", ".join(f"{kind}: {count}" for kind, count in kinds.items()))
        print("Rerun the failures with --only", *failed)
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
