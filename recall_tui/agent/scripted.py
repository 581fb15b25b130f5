"""A model whose replies come from a function of the request. It is not a language model, and is named to say so."""

from __future__ import annotations

import asyncio
import json
import re
from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic_ai import messages as ai
from pydantic_ai.models.function import AgentInfo, DeltaToolCall, DeltaToolCalls, FunctionModel

from recall_tui.agent.chat import ChatModel

NAME = "scripted"


@dataclass(frozen=True)
class Seen:
    """What a script may base its reply on. All of it is read from the request."""

    prompt: str  # The latest message from the user.
    results: tuple[str, ...]  # The tool results since then.
    notes: str  # The working state and the like, newest first.
    everything: str


@dataclass(frozen=True)
class Use:
    tool: str
    arguments: dict[str, Any]


Script = Callable[[Seen], Sequence[str | Use]]


def scripted_model(script: Script, pause: float = 0) -> ChatModel:
    async def stream(messages: list[ai.ModelMessage], _: AgentInfo) -> AsyncIterator[str | DeltaToolCalls]:
        await asyncio.sleep(pause)
        for index, step in enumerate(script(_seen(messages)), 1):
            if isinstance(step, Use):
                yield {index: DeltaToolCall(step.tool, json.dumps(step.arguments))}
                continue
            for word in re.findall(r"\s*\S+", step):
                await asyncio.sleep(pause / 60)
                yield word

    return ChatModel(NAME, FunctionModel(stream_function=stream, model_name=NAME), scripted=True)


def _seen(messages: list[ai.ModelMessage]) -> Seen:
    prompt, notes = "", ""
    results: list[str] = []
    texts = []
    for part in (part for message in messages if isinstance(message, ai.ModelRequest) for part in message.parts):
        content = getattr(part, "content", "")
        text = content if isinstance(content, str) else "".join(item for item in content if isinstance(item, str))
        texts.append(text)
        if isinstance(part, ai.ToolReturnPart):
            results.append(text)
        elif isinstance(part, ai.UserPromptPart) and text.startswith("## "):
            notes = f"{text}\n{notes}"
        elif isinstance(part, ai.UserPromptPart) and text:
            prompt, results = text, []
    return Seen(prompt, tuple(results), notes, "\n".join(texts))
