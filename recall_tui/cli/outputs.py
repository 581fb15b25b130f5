"""The commands that offload, query and read back one result."""

from __future__ import annotations

import sys
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from recall_tui.cli.common import AsJson, Level, Threshold, emit, emit_json, open_core, warn
from recall_tui.text import decode

Ref = Annotated[str, typer.Argument(metavar="REF", help="Such as SESSION/out-2-1 or SESSION/turn-7.")]


def offload(
    ctx: typer.Context,
    file: Annotated[str, typer.Argument(metavar="FILE", help="- is standard input.")],
    tool: Annotated[str, typer.Option(help="The tool that produced it.")] = "read_file",
    threshold: Threshold = None,
    level: Level = None,
    as_json: AsJson = False,
) -> None:
    """Print what a model would receive: the content, or its descriptor."""
    from recall_tui.api import offloading
    from recall_tui.store.blobs import MAX_BYTES, check_size

    core = open_core(ctx)
    with sys.stdin.buffer if file == "-" else Path(file).open("rb") as stream:
        data = stream.read(MAX_BYTES + 1)
    check_size(len(data), file)
    rules = core.settings.offload
    result = offloading.offload(
        core, decode(data), tool=tool, threshold=rules.threshold_for(tool), level=rules.level, original=data
    )
    if as_json:
        emit_json(result.json)
    else:
        emit(result.text, end="\n" if sys.stdout.isatty() and not result.text.endswith("\n") else "")


def query(
    ctx: typer.Context,
    target: Annotated[str, typer.Argument(metavar="REF|FILE")],
    jq: Annotated[str, typer.Argument(metavar="FILTER")],
    slurp: Annotated[bool, typer.Option("--slurp", "-s", help="Run once, on the array of all records.")] = False,
    document: Annotated[bool, typer.Option("--document", help="Run once, on the original JSON value.")] = False,
    raw: Annotated[bool, typer.Option("--raw", "-r", help="Print strings without quotes.")] = False,
) -> None:
    """Run a jq filter on each record of an output or a file."""
    from recall_tui import query as jq_runner
    from recall_tui.api.refs import resolve_ref_or_file

    if slurp and document:
        raise typer.BadParameter("give --slurp or --document, not both.")
    found = resolve_ref_or_file(open_core(ctx), target)
    wanted = jq_runner.Query(jq, "slurp" if slurp else "document" if document else "records")
    for note in found.source.notes:
        warn(note)
    with closing(found.source.run(wanted)) as results:
        for result in results:
            emit(jq_runner.raw(result) if raw else result)


def cat(ctx: typer.Context, ref: Ref) -> None:
    """Print an output or a turn, byte for byte."""
    from recall_tui.api.refs import resolve

    sys.stdout.buffer.write(resolve(open_core(ctx), ref).original())
