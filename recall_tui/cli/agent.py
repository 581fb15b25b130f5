"""The agent without the app."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from recall_tui.cli.common import BaseUrl, Budget, Model, Threshold, emit, open_core, warn


def run(
    ctx: typer.Context,
    prompt: str,
    session: Annotated[str | None, typer.Option(metavar="ID", help="Go on in this session, or start it.")] = None,
    model: Model = None,
    base_url: BaseUrl = None,
    budget: Budget = None,
    threshold: Threshold = None,
) -> None:
    """Give the built-in agent one prompt, and print its answer."""
    import asyncio

    from recall_tui.agent.models import connect
    from recall_tui.agent.setup import standard_agent
    from recall_tui.api import checks
    from recall_tui.api.writer import SessionWriter, new_session_id

    core = open_core(ctx)
    chat = connect(core.settings.agent.model, core.settings.agent.base_url)
    session_id = checks.name(session or new_session_id("agent"), "--session")
    writer = SessionWriter.open(core, session_id, core.agent_policy(session_id, chat.name))
    warn(f"session {writer.session.id}")
    agent = standard_agent(writer, chat, Path.cwd())
    agent.on_turn = lambda turn: warn(f"{turn.seq} {turn.label} {turn.name} {turn.tokens:,} tokens")
    emit(asyncio.run(agent.run(prompt)))
