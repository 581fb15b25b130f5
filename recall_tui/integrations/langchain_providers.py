"""What each provider needs added to LangChain's messages: cache breakpoints, and for Gemini the mark of an error."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage

from recall_tui.integrations.langchain_drafts import usage
from recall_tui.text import compact_json
from recall_tui.wire.caching import rules_for

M = TypeVar("M", bound=BaseMessage)

_PROVIDERS = {"anthropic-chat": "anthropic", "openai-chat": "openai", "chat-google-generative-ai": "google_genai"}


@dataclass(frozen=True)
class TargetModel:
    """The model that a request is for, as far as we can tell."""

    provider: str = ""
    model: str = ""
    long_cache: bool = False  # The program caches for an hour, and a shorter entry may not come before such a one.

    @classmethod
    def of(cls, messages: Sequence[BaseMessage], model: Any = None) -> TargetModel:
        """Ask the model or, since a hook is not given it, go by the latest reply."""
        replies = [each for each in messages if isinstance(each, AIMessage) and each.response_metadata]
        long_cache = any(counts.cache_write_1h for counts in map(usage, replies) if counts)
        if model is not None:
            name = getattr(model, "model_name", None) or getattr(model, "model", "")
            return cls(_PROVIDERS.get(getattr(model, "_llm_type", ""), ""), str(name), long_cache)
        details = replies[-1].response_metadata if replies else {}
        return cls(details.get("model_provider", ""), str(details.get("model_name", "")), long_cache)

    @property
    def breakpoint(self) -> dict[str, Any]:
        """The fields that make a block the end of a cache entry."""
        if self.provider == "anthropic":
            return {"cache_control": {"type": "ephemeral", "ttl": "1h" if self.long_cache else "5m"}}
        if self.provider == "openai" and rules_for(self.model).at_breakpoints and "gpt" in self.model:
            return {"prompt_cache_breakpoint": {"mode": "explicit"}}
        return {}

    def adapted(self, message: BaseMessage) -> BaseMessage:
        if not isinstance(message, ToolMessage) or not isinstance(message.content, str):
            return message
        if self.provider == "google_genai" and message.status == "error":  # Its client ignores the status.
            return message.model_copy(update={"content": compact_json({"error": message.content})})
        if self.breakpoint:  # Only a block can be marked, and a result must keep its shape when the mark moves on.
            return message.model_copy(update={"content": _blocks(message)})
        return message

    def marked(self, message: M) -> M:
        blocks = _blocks(message)
        if not self.breakpoint or not message.content or isinstance(message, AIMessage):
            return message
        return message.model_copy(update={"content": [*blocks[:-1], blocks[-1] | self.breakpoint]})

    def is_marked(self, message: BaseMessage) -> bool:
        return any(block.keys() & self.breakpoint for block in _blocks(message))


def _blocks(message: BaseMessage) -> list[dict[str, Any]]:
    content = [message.content] if isinstance(message.content, str) else message.content
    return [{"type": "text", "text": block} if isinstance(block, str) else block for block in content]
