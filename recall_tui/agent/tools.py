"""What a tool is, and the tools that read outputs."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Any

from recall_tui import extract
from recall_tui.api.memory_views import memory_records
from recall_tui.api.model_tools import page_limit
from recall_tui.api.refs import ModelOutputs
from recall_tui.api.writer import SessionWriter
from recall_tui.text import compact_json

Arguments = Mapping[str, Any]


@dataclass(frozen=True)
class ToolResult:
    text: str
    error: bool = False
    page: bool = False  # Already bounded, so never offloaded.
    original: bytes | None = None


@dataclass(frozen=True)
class AgentTool:
    name: str
    description: str
    parameters: dict[str, Any]
    run: Callable[[Arguments], Awaitable[ToolResult]]


def schema(required: Mapping[str, str], optional: Mapping[str, str] | None = None) -> dict[str, Any]:
    """A JSON Schema from argument names and their types."""
    properties = {name: {"type": kind} for name, kind in {**required, **(optional or {})}.items()}
    return {"type": "object", "properties": properties, "required": list(required)}


def memory_tools(writer: SessionWriter) -> list[AgentTool]:
    async def recall_memories(arguments: Arguments) -> ToolResult:
        query, namespace, tag = (str(arguments.get(name) or "") for name in ("query", "namespace", "tag"))
        records = await asyncio.to_thread(memory_records, writer.store, query, namespace, tag)
        return ToolResult(compact_json(records))

    filters = schema({}, {"query": "string", "namespace": "string", "tag": "string"})
    return [AgentTool("recall_memories", "List stored memories, most relevant first.", filters, recall_memories)]


def extraction_tools(writer: SessionWriter) -> list[AgentTool]:
    outputs = ModelOutputs(writer.core, writer.session)

    def adapt(tool: extract.Tool) -> AgentTool:
        async def run(arguments: Arguments) -> ToolResult:
            page = await asyncio.to_thread(tool.run, outputs, arguments, page_limit(writer.policy))
            return ToolResult(page.text, page.error, page=True)

        return AgentTool(tool.name, tool.description, tool.parameters, run)

    return [adapt(tool) for tool in extract.TOOLS]
