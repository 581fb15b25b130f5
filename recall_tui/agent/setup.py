"""The agent with its usual tools."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from recall_tui.agent.chat import ChatModel
from recall_tui.agent.commands import shell_tool
from recall_tui.agent.loop import Agent, Attachments, add_prompt
from recall_tui.agent.preamble import SYSTEM_PROMPT, record_preamble
from recall_tui.agent.store_tools import extraction_tools, state_tools
from recall_tui.agent.tools import AgentTool
from recall_tui.agent.workspace import Workspace
from recall_tui.api.writer import SessionWriter
from recall_tui.window import Window


class _Undo(Exception):
    pass


def standard_tools(writer: SessionWriter, folder: Path, more: Sequence[AgentTool] = ()) -> list[AgentTool]:
    return [*Workspace(folder).tools(), shell_tool(folder), *extraction_tools(writer), *state_tools(writer), *more]


def standard_agent(writer: SessionWriter, model: ChatModel, folder: Path, more: Sequence[AgentTool] = ()) -> Agent:
    limits = writer.core.settings.agent
    return Agent(
        writer, model, standard_tools(writer, folder, more), max_steps=limits.max_steps, max_cost=limits.max_cost
    )


def next_window(writer: SessionWriter, tools: Sequence[AgentTool], prompt: str, attachments: Attachments) -> Window:
    """What the model would get if this were sent. It is really appended and then undone, so discard `writer`."""
    with suppress(_Undo), writer.store.db.transaction():
        add_prompt(writer, prompt, attachments)
        record_preamble(writer, SYSTEM_PROMPT, tools)
        window = writer.window()
        raise _Undo
    return window
