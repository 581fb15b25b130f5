"""The `recall-tui` command. Commands import what they need when they run, so that `--help` is quick."""

from __future__ import annotations

import os
import sys

from recall_tui.errors import RecallError

_INTERRUPTED = 130
_READER_LEFT = 141  # As for SIGPIPE. Not 0, or a check such as --max-peak would pass without being reached.
_OUT_OF_MEMORY = "recall-tui: Out of memory. Free some, or try a smaller input."

Ending = str | int | None  # What `sys.exit` takes: an error's message, or a code.


def main() -> None:
    ending: Ending = None
    try:
        _run()
    except BaseException as error:
        ending = _ending(error)
    # Flushed here, since at exit Python would report a failure in its own words.
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            if stream is sys.stderr and isinstance(ending, str):
                message, ending = ending, 1
                print(message, file=stream)
            if not stream.closed:
                stream.flush()
        except OSError as error:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
            ending = ending or _ending(error)
    sys.exit(ending)


def _run() -> None:
    from recall_tui.cli import quick

    if not quick.handled(sys.argv[1:]):
        from recall_tui.cli.commands import app

        app(prog_name="recall-tui")


def _ending(error: BaseException) -> Ending:
    """How the command ends after `error`. A fault of ours is raised again, for its traceback."""
    from recall_tui.text import harmless

    match error:
        case MemoryError():
            return _OUT_OF_MEMORY
        case BrokenPipeError() | SystemExit(__context__=BrokenPipeError()):  # Typer turns the one into the other.
            return _READER_LEFT
        case SystemExit():
            return error.code
        case KeyboardInterrupt():
            return _INTERRUPTED
        case RecallError() | OSError():
            return f"recall-tui: {harmless(str(error))}"
        case BaseExceptionGroup():  # From the tasks of an MCP connection.
            return _ending(error.exceptions[0])
    raise error
