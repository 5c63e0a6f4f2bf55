"""The `structmargin` program: its commands, and how warnings, errors and signals end up on the terminal."""

import gc
import io
import os
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NoReturn

import click

from structmargin import __version__
from structmargin.errors import InputError

from . import compiling, demos, report, training, tuning, updating, using
from .console import note
from .interrupts import interrupts

_BROKEN_PIPE = 141  # as a shell reports SIGPIPE


class _Program(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


program = _Program(
    "structmargin",
    commands=[
        demos.demo,
        training.train,
        updating.update,
        using.predict,
        using.evaluate,
        using.inspect,
        tuning.tune,
        report.report,
        compiling.warmup,
    ],
    help="Train and use structural SVMs. Start with `structmargin demo`.",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)
click.version_option(__version__, message="%(prog)s %(version)s")(program)


class _Messages(io.FileIO):
    """Progress that cannot be written, as into `head` or a log on a full disk, is no reason to lose a run."""

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError:
            return len(data)


def run(arguments: Sequence[str]) -> int:
    """Run one command and give its exit status."""
    try:
        with (
            _tidy_warnings(),
            compiling.watching_compilation(arguments),
            program.make_context("structmargin", list(arguments)) as context,
        ):
            program.invoke(context)
        sys.stdout.flush()
    except click.exceptions.Exit as stop:
        return stop.exit_code
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return error.exit_code
    except click.UsageError as error:
        hint = f" See `{error.ctx.command_path} --help`." if error.ctx else ""
        message = error.format_message()
        return _fail(message + "." * (not message.endswith((".", "?", "?)"))) + hint, error.exit_code)
    except BrokenPipeError:
        return _BROKEN_PIPE
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}" if error.filename else error.strerror or str(error))
    except InputError as error:
        return _fail(str(error))
    except MemoryError as error:
        return _fail(f"out of memory. {error}")
    except KeyboardInterrupt as stop:
        return _interrupted(str(stop))
    except Exception:
        if interrupts.received is None:
            raise
        return _interrupted()  # an import or a compiler turned the interrupt into an error of its own
    return 0


def run_and_exit() -> NoReturn:
    # Imports make a million objects and no garbage; searching them again and again is a fifth of a short command.
    gc.set_threshold(200_000, 20, 100)
    interrupts.listen()
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        if stream is None:  # closed by the caller
            setattr(sys, name, open(os.devnull, "w"))  # noqa: SIM115
        elif isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    if not sys.stderr.isatty():
        raw = _Messages(sys.stderr.fileno(), "w", closefd=False)
        kept = sys.stderr  # owns the descriptor
        sys.stderr = io.TextIOWrapper(io.BufferedWriter(raw), kept.encoding, "backslashreplace", line_buffering=True)
    status = run(sys.argv[1:])
    try:
        sys.stdout.flush()
    except OSError:  # already reported; Python must not try again as it exits
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    gc.freeze()
    sys.exit(status)


def _fail(message: str, status: int = 1) -> int:
    with suppress(OSError):
        note(f"Error: {message}")
    return status


def _interrupted(outcome: str = "") -> int:
    with suppress(OSError):
        note(f"Interrupted. {outcome}".rstrip())
    return interrupts.status


@contextmanager
def _tidy_warnings() -> Iterator[None]:
    shown = set()

    def show(message: Warning | str, *_: object, **__: object) -> None:
        if str(message) not in shown:
            shown.add(str(message))
            note(f"Warning: {message}")

    with warnings.catch_warnings():
        warnings.simplefilter("always", UserWarning)
        warnings.showwarning = show
        yield
