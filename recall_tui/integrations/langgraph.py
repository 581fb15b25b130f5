"""The briefing for LangGraph and for LangChain's `create_agent`. It needs the `langgraph` extra."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain_core.tools import BaseTool, StructuredTool
from langchain_core.utils.function_calling import convert_to_openai_tool

from recall_tui.api.agent import ResumedAgent
from recall_tui.integrations.langchain_messages import Bridge
from recall_tui.records import Preamble
from recall_tui.text import compact_json
from recall_tui.tools import extract
from recall_tui.tools.tool import Tool

__all__ = ["RecallMiddleware", "extraction_tools", "post_model_hook", "pre_model_hook"]

Hook = Callable[[Any], dict[str, Any]]


def extraction_tools(agent: ResumedAgent) -> list[BaseTool]:
    def adapt(tool: Tool) -> BaseTool:
        def run(**arguments: Any) -> str:
            return agent.call_tool(tool.name, arguments)

        return StructuredTool(name=tool.name, description=tool.description, args_schema=tool.parameters, func=run)

    return [adapt(tool) for tool in extract.TOOLS]


def pre_model_hook(agent: ResumedAgent) -> Hook:
    """Records the graph's new messages, and gives the model the briefing in their place."""
    bridge = Bridge(agent)

    def brief(state: Any) -> dict[str, Any]:
        return {"llm_input_messages": bridge.briefing(_messages(state))}

    return brief


def post_model_hook(agent: ResumedAgent) -> Hook:
    """Records a reply at once. Without it, a run's last reply is recorded only when the graph next sees it."""
    bridge = Bridge(agent)

    def record(state: Any) -> dict[str, Any]:
        bridge.record(_messages(state))
        return {}

    return record


class RecallMiddleware(AgentMiddleware):
    """Both hooks and the tools. Here the budget also covers the system prompt and the tool schemas."""

    def __init__(self, agent: ResumedAgent) -> None:
        self.tools = extraction_tools(agent)
        self._bridge = Bridge(agent)

    def wrap_model_call(self, request: ModelRequest, handler: Callable[[ModelRequest], ModelResponse]) -> ModelResponse:
        return handler(self._briefed(request))

    async def awrap_model_call(
        self, request: ModelRequest, handler: Callable[[ModelRequest], Awaitable[ModelResponse]]
    ) -> ModelResponse:
        return await handler(await asyncio.to_thread(self._briefed, request))

    def after_model(self, state: Any, runtime: Any) -> None:
        self._bridge.record(state["messages"])

    def _briefed(self, request: ModelRequest) -> ModelRequest:
        system = request.system_message.text if request.system_message else ""
        tools = compact_json([convert_to_openai_tool(tool) for tool in request.tools])
        messages: Any = self._bridge.briefing(request.messages, Preamble(system, tools))
        return request.override(messages=messages)


def _messages(state: Any) -> Any:
    return state["messages"] if isinstance(state, Mapping) else state.messages
