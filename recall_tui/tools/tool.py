"""What a tool is."""

from __future__ import annotations

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, ParamSpec, TypeVar

from recall_tui.errors import RecallError
from recall_tui.text import compact_json

P = ParamSpec("P")
T = TypeVar("T")
Arguments = Mapping[str, Any]

_TYPES: dict[str, type] = {"string": str, "integer": int, "boolean": bool, "array": list}


@dataclass(frozen=True)
class ToolResult:
    text: str
    error: bool = False
    page: bool = False  # Already bounded, so never offloaded.
    original: bytes | None = None
    in_doubt: bool = False  # It gave no answer, so it may or may not have taken effect.


@dataclass(frozen=True)
class AgentTool:
    name: str
    description: str
    parameters: dict[str, Any]
    run: Callable[[Arguments], Awaitable[ToolResult]]
    permission: str = ""  # A tool that needs none changes nothing outside the store, so it is safe to run again.
    preview: Callable[[Arguments], str] = compact_json  # What the user is asked to allow.
    optional: bool = False  # It is left out when the budget is small.


def schemas(tools: Iterable[AgentTool]) -> str:
    return compact_json([{"name": t.name, "description": t.description, "parameters": t.parameters} for t in tools])


def function_tool(
    function: Callable[..., Any],
    description: str,
    required: Mapping[str, str],
    optional: Mapping[str, str] | None = None,
    *,
    permission: str = "",
    preview: Callable[..., str] | None = None,
) -> AgentTool:
    """A tool from a function that returns text or a ToolResult, and the JSON types of its arguments."""
    types = {**required, **(optional or {})}
    properties = {
        name: {"type": kind} | ({"items": {"type": "string"}} if kind == "array" else {})
        for name, kind in types.items()
    }

    def checked(arguments: Arguments) -> dict[str, Any]:
        given = {name: value for name, value in arguments.items() if value is not None}
        if required.keys() - given.keys() or not all(type(given[n]) is _TYPES.get(types.get(n, "")) for n in given):
            wanted = ", ".join(f"{name}{'' if name in required else '?'}: {kind}" for name, kind in types.items())
            raise RecallError(f"{function.__name__} takes {wanted}.")
        return given

    async def run(arguments: Arguments) -> ToolResult:
        if inspect.iscoroutinefunction(function):
            result = await function(**checked(arguments))
        else:
            result = await uninterrupted(function, **checked(arguments))
        return result if isinstance(result, ToolResult) else ToolResult(result)

    def show(arguments: Arguments) -> str:
        return preview(**checked(arguments)) if preview else compact_json(checked(arguments))

    parameters = {"type": "object", "properties": properties, "required": list(required)}
    return AgentTool(function.__name__, description, parameters, run, permission, show)


async def uninterrupted(function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Run in a thread. If cancelled, wait for it, so that it cannot write after the interruption was recorded."""
    work = asyncio.ensure_future(asyncio.to_thread(function, *args, **kwargs))
    try:
        return await asyncio.shield(work)
    except asyncio.CancelledError:
        await asyncio.gather(work, return_exceptions=True)
        raise
