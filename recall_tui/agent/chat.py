"""One model request: our window in, our turns out. pydantic-ai speaks the providers' protocols."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic_ai import messages as ai
from pydantic_ai.direct import model_request_stream
from pydantic_ai.exceptions import AgentRunError, UserError
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.tools import ToolDefinition

from recall_tui.agent.tools import AgentTool
from recall_tui.errors import RecallError
from recall_tui.records import Draft, Kind, Usage
from recall_tui.window import Window
from recall_tui.window.messages import Message, Part, to_messages

# What a provider needs back, unchanged, to accept its own earlier reasoning and calls.
_PROVIDER_FIELDS = ("id", "signature", "provider_name", "provider_details")


@dataclass(frozen=True)
class Reply:
    drafts: tuple[Draft, ...]
    usage: Usage | None
    id: str


@dataclass(frozen=True)
class ChatModel:
    name: str
    model: Model
    reports_usage: bool = True  # A scripted model has no provider, so it has no usage.

    async def reply(self, window: Window, tools: Sequence[AgentTool], on_text: Callable[[str], None]) -> Reply:
        definitions = [
            ToolDefinition(
                name=tool.name, description=tool.description, parameters_json_schema=tool.parameters, strict=False
            )
            for tool in tools
        ]
        try:
            async with model_request_stream(
                self.model,
                list(_provider_messages(to_messages(window))),
                model_request_parameters=ModelRequestParameters(function_tools=definitions),
                instrument=False,
            ) as stream:
                async for event in stream:
                    if isinstance(event, ai.PartStartEvent) and isinstance(event.part, ai.TextPart):
                        on_text(event.part.content)
                    elif isinstance(event, ai.PartDeltaEvent) and isinstance(event.delta, ai.TextPartDelta):
                        on_text(event.delta.content_delta)
            response = stream.get()
        except (AgentRunError, UserError) as error:
            raise RecallError(f"The request to {self.name} failed: {error}", code="transport_error") from error
        drafts = tuple(filter(None, map(_draft, response.parts)))
        return Reply(drafts, _usage(response) if self.reports_usage else None, response.provider_response_id or "")


def _provider_messages(messages: list[Message]) -> Iterator[ai.ModelMessage]:
    request: list[ai.ModelRequestPart] = []
    for message in messages:
        if message.role != "assistant":
            request += [_request_part(message.role, part) for part in message.parts]
            continue
        yield ai.ModelRequest(request)
        request = []
        yield ai.ModelResponse([_response_part(part) for part in message.parts])
    if request:
        yield ai.ModelRequest(request)


def _request_part(role: str, part: Part) -> ai.ModelRequestPart:
    if part.kind == "result":
        return ai.ToolReturnPart(part.name, part.text, part.id)
    return ai.SystemPromptPart(part.text) if role == "system" else ai.UserPromptPart(part.text)


def _response_part(part: Part) -> ai.ModelResponsePart:
    kept: dict[str, Any] = dict(part.turn.extra.get("provider", {})) if part.turn else {}
    if part.kind == "call":
        return ai.ToolCallPart(part.name, part.text, part.id, **kept)
    return ai.ThinkingPart(part.text, **kept) if part.kind == "reasoning" else ai.TextPart(part.text, **kept)


def _draft(part: ai.ModelResponsePart) -> Draft | None:
    kept = {name: value for name in _PROVIDER_FIELDS if (value := getattr(part, name, None))}
    extra = {"provider": kept} if kept else None
    if isinstance(part, ai.ToolCallPart):
        arguments = part.args if isinstance(part.args, str) else part.args_as_json_str()
        return Draft("assistant", Kind.TOOL_CALL, arguments or "{}", part.tool_name, part.tool_call_id, extra=extra)
    if isinstance(part, ai.ThinkingPart):
        return Draft("assistant", Kind.REASONING, part.content, extra=extra)
    if isinstance(part, ai.TextPart) and part.content:
        return Draft("assistant", Kind.MESSAGE, part.content, extra=extra)
    return None


def _usage(response: ai.ModelResponse) -> Usage | None:
    usage = response.usage
    if not usage.input_tokens:
        return None
    uncached = max(usage.input_tokens - usage.cache_read_tokens - usage.cache_write_tokens, 0)
    return Usage(
        uncached, usage.cache_read_tokens, usage.cache_write_tokens, usage.output_tokens, usage.cache_write_1h_tokens
    )
