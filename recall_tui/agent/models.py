"""From `provider:name` to a model."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from recall_tui.errors import RecallError

if TYPE_CHECKING:
    from recall_tui.agent.chat import ChatModel

HOW_TO_SET = (
    "No model is set. Pass --model provider:name, set RECALL_TUI_MODEL, or put model under [agent] in config.toml."
)


def connect(spec: str, base_url: str = "") -> ChatModel:
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    from recall_tui.agent.chat import ChatModel

    if not spec:
        raise RecallError(HOW_TO_SET)
    provider, _, name = spec.partition(":")
    if provider != "openai" or not name:
        raise RecallError(f"Cannot use the model {spec!r}. Write openai:NAME, with --base-url for another server.")
    key = os.environ.get("OPENAI_API_KEY")
    if not key and not base_url:
        raise RecallError(f"{spec} needs a key. Set OPENAI_API_KEY.")
    return ChatModel(spec, OpenAIChatModel(name, provider=OpenAIProvider(base_url or None, key or "none")))
