"""The agent with its usual tools."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from recall_tui.agent.chat import ChatModel
from recall_tui.agent.commands import shell_tool
from recall_tui.agent.loop import Agent, Attachments, add_prompt
from recall_tui.agent.preamble import SYSTEM_PROMPT, record_preamble
from recall_tui.agent.store_tools import state_tools
from recall_tui.agent.workspace import Workspace
from recall_tui.session.agent_recorder import AgentRecorder
from recall_tui.tools import extract
from recall_tui.tools.tool import Tool
from recall_tui.window import Window


class _Undo(Exception):
    pass


def standard_tools(recorder: AgentRecorder, folder: Path, more: Sequence[Tool] = ()) -> list[Tool]:
    return [*Workspace(folder).tools(), shell_tool(folder), *extract.TOOLS, *state_tools(recorder), *more]


def standard_agent(recorder: AgentRecorder, model: ChatModel, folder: Path, more: Sequence[Tool] = ()) -> Agent:
    limits = recorder.core.settings.agent
    return Agent(
        recorder, model, standard_tools(recorder, folder, more), max_steps=limits.max_steps, max_cost=limits.max_cost
    )


def next_window(recorder: AgentRecorder, tools: Sequence[Tool], prompt: str, attachments: Attachments) -> Window:
    """What the model would get if this were sent. It is really appended and then undone, so discard `writer`."""
    with suppress(_Undo), recorder.store.db.transaction():
        add_prompt(recorder, prompt, attachments)
        record_preamble(recorder, SYSTEM_PROMPT, tools)
        window = recorder.window()
        raise _Undo
    return window
