"""The `recall-tui` command. Commands import what they need when they run, so that `--help` is quick."""

from __future__ import annotations

import os
import sys

from recall_tui.errors import RecallError


def main() -> None:
    from recall_tui.cli import quick
    from recall_tui.text import harmless

    try:
        if not quick.handled(sys.argv[1:]):
            from recall_tui.cli.commands import app

            app(prog_name="recall-tui")
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python would complain again at exit.
    except KeyboardInterrupt:
        sys.exit(130)
    except (RecallError, OSError) as error:
        sys.exit(f"recall-tui: {harmless(str(error))}")
