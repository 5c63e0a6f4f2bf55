"""Running the command line inside the test's own process."""

import io
import json
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from unittest import mock

from structmargin.cli import app
from structmargin.cli.command import TaskCommand
from tests.cli.messages import absent_options


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)


def run(*arguments, stdin=b""):
    """Run a command. Whatever the test is about, it fails if a message names an option that the command lacks."""
    out, err = (io.TextIOWrapper(io.BytesIO(), encoding="utf-8", newline="", write_through=True) for _ in range(2))
    source = io.TextIOWrapper(io.BufferedReader(io.BytesIO(stdin)))
    spy = mock.patch.object(TaskCommand, "invoke", autospec=True, side_effect=TaskCommand.invoke)
    with redirect_stdout(out), redirect_stderr(err), mock.patch("sys.stdin", source), spy as invoked:
        status = app.run([str(argument) for argument in arguments])
    outcome = Outcome(status, out.buffer.getvalue().decode(), err.buffer.getvalue().decode())
    if invoked.called:
        command, context = invoked.call_args.args
        absent = absent_options(outcome.err, command.name, context.meta.get("task"))
        assert not absent, f"`{command.name}` has no option {absent}, which this message names: {outcome.err}"
    return outcome
