"""The `record` command."""

from __future__ import annotations

from contextlib import suppress
from typing import Annotated

import typer

from recall_tui.cli.common import Store, settings, warn


def record(
    ctx: typer.Context,
    command: Annotated[list[str] | None, typer.Argument(metavar="[-- COMMAND...]")] = None,
    upstream: Annotated[
        str | None, typer.Option(metavar="URL", help="The model's address. The default is the one that COMMAND has.")
    ] = None,
    listen: Annotated[
        int | None, typer.Option(metavar="PORT", min=0, max=65535, help="Serve a program that is started apart.")
    ] = None,
    store: Store = None,
) -> None:
    """Record what a program sends to its model, through a proxy on loopback."""
    import asyncio

    from recall_tui.capture.serving import record_command, record_port

    if command and (listen is None or upstream):
        raise typer.Exit(asyncio.run(record_command(settings(ctx), command, upstream, listen or 0, _say)))
    if listen is None or not upstream:
        raise typer.BadParameter("give a command after --, or both --listen and --upstream.")
    asyncio.run(record_port(settings(ctx), upstream, listen, _say))


def _say(note: str) -> None:
    with suppress(OSError):  # The terminal may be gone.
        warn(f"recall-tui: {note}")
