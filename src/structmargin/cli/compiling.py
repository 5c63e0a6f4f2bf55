"""Compiling in several processes: the `warmup` command, and help for a first run that has to compile."""

import logging
import os
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from importlib.util import find_spec
from typing import TYPE_CHECKING

import click

from structmargin import registry
from structmargin.errors import InputError

from .console import note, say
from .plugins import TASKS

if TYPE_CHECKING:  # `--help` imports this file, so what only compiling needs is imported where it is used.
    import subprocess

_ENGINE = [f"from structmargin.engine import warmup; warmup.{name}()" for name in ("coordinate_step", "the_rest")]
_CLUSTER = "from structmargin.distributed.vectors import warmup; warmup()"
_COORDINATE_STEP = "engine.dual.visit.visit"  # the kernel that takes longest to compile
_TRAINING_COMMANDS = ("train", "tune", "demo")


def _start(program: str, environment: Mapping[str, str], errors: int) -> "subprocess.Popen[str]":
    """Run Python code in a new process that imports what this one does. Numba compiles on one thread only."""
    import subprocess

    command = [sys.executable, "-P", "-c", f"import gc; gc.disable(); {program}"]  # Compiling leaves little garbage.
    environment = {**environment, "PYTHONPATH": os.pathsep.join(sys.path)}
    return subprocess.Popen(
        command, env=environment, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=errors, text=True
    )


@click.command(epilog=f"TASK is one of {', '.join(TASKS)}. Default: all.")
@click.argument("tasks", type=click.Choice(TASKS), nargs=-1, metavar="[TASK]...")
def warmup(tasks: tuple[str, ...]) -> None:
    """Compile now, so that no later run has to.

    The code suits every recent processor of this one's family, so an image that holds it can run on another host.
    """
    import subprocess
    from concurrent.futures import ThreadPoolExecutor

    from structmargin.native import cache, targets, threads

    if cache.writable_folder() is None:
        raise InputError(f"{cache.folders()[0]} cannot be written. Set NUMBA_CACHE_DIR to a folder that can.")
    programs = {"solvers": [*_ENGINE, *([_CLUSTER] if find_spec("distributed") else [])]}
    for task in tasks or TASKS:
        programs[task] = [f"from {registry.TASKS[task].package} import TASK; TASK.command().warmup()"]
    environment, start = targets.portable_environment(), time.perf_counter()
    processes: list[subprocess.Popen[str]] = []

    def run(program: str) -> None:
        processes.append(process := _start(program, environment, subprocess.PIPE))
        errors = process.communicate()[1]
        if process.returncode:
            raise InputError(f"compiling failed with status {process.returncode}. {errors.strip()}")

    pool = ThreadPoolExecutor(min(threads.count_workers(-1), 4))  # Each process takes half a gigabyte.
    try:
        jobs = {name: [pool.submit(run, program) for program in own] for name, own in programs.items()}
        for name, own in jobs.items():
            for job in own:
                job.result()
            say(f"{name}: ready after {time.perf_counter() - start:.1f} s")
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        for process in processes:
            process.kill()


class _FirstCompile(logging.Handler):
    """Says that compiling has begun, and lets a second process compile the solver while this one compiles the task."""

    def __init__(self, trains: bool, cleanup: ExitStack) -> None:
        super().__init__()
        self._cleanup, self._begun = cleanup, False
        self._wants_helper = trains

    def emit(self, record: logging.LogRecord) -> None:
        from structmargin.native import cache

        if not self._begun:
            self._begun, is_kept = True, cache.writable_folder() is not None
            later = "This happens once; later runs use the cache." if is_kept else "Set NUMBA_CACHE_DIR to keep it."
            note(f"Compiling for this machine. {later}")
            self.start_helper()

    def start_helper(self, only_if_new: bool = False) -> None:
        if not self._wants_helper:
            return
        import subprocess

        from structmargin.native import cache, threads

        if only_if_new and cache.holds(_COORDINATE_STEP):
            return
        if threads.count_workers(-1) > 1 and cache.writable_folder() is not None:
            self._wants_helper = False
            with suppress(OSError):  # This process compiles whatever the other does not.
                process = self._cleanup.enter_context(_start(_ENGINE[0], os.environ, subprocess.DEVNULL))
                self._cleanup.callback(process.kill)


@contextmanager
def watching_compilation(arguments: Sequence[str]) -> Iterator[None]:
    """This listens to a log, since `--help` must not import Numba."""
    log = logging.getLogger("structmargin.native")
    trains = bool(arguments) and arguments[0] in _TRAINING_COMMANDS and not {"-h", "--help"} & set(arguments)
    with ExitStack() as cleanup:
        handler = _FirstCompile(trains, cleanup)
        cleanup.callback(log.setLevel, log.level)
        cleanup.callback(log.removeHandler, handler)
        log.setLevel(logging.INFO)
        log.addHandler(handler)
        if trains:  # On a new machine, the helper can already work while the data is read.
            handler.start_helper(only_if_new=True)
        yield
