"""The agent with its usual tools."""

from __future__ import annotations

from pathlib import Path

from recall_tui.agent.chat import ChatModel
from recall_tui.agent.loop import Agent
from recall_tui.agent.tools import extraction_tools, memory_tools
from recall_tui.agent.workspace import Workspace
from recall_tui.api.writer import SessionWriter


def standard_agent(writer: SessionWriter, model: ChatModel, folder: Path) -> Agent:
    tools = Workspace(folder).tools() + extraction_tools(writer) + memory_tools(writer)
    return Agent(writer, model, tools, writer.core.settings.agent.max_steps)
