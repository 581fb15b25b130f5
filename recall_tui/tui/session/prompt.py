"""The prompt line, and the built-in agent behind it."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from recall_tui.api.core import Core
from recall_tui.api.writer import SessionWriter
from recall_tui.records import Session

if TYPE_CHECKING:
    from recall_tui.agent.demo import Demo
    from recall_tui.agent.loop import Agent


async def ask_agent(
    core: Core, session: Session, demo: Demo | None, prompt: str, on_text: Callable[[str], None]
) -> None:
    def start() -> Agent:
        from recall_tui.agent.models import connect
        from recall_tui.agent.setup import standard_agent

        model = demo.model() if demo else connect(core.settings.agent.model, core.settings.agent.base_url)
        writer = SessionWriter.open(core, session.id, core.agent_policy(session.id, model.name))
        return standard_agent(writer, model, demo.folder if demo else Path.cwd())

    agent = await asyncio.to_thread(start)
    agent.on_text = on_text
    try:
        await agent.run(prompt)
    finally:
        agent.writer.close()
