"""OpenTelemetry traces, in the GenAI or OpenInference conventions. Each trace with a model call is a session."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace

from recall_tui.importers.conversation import Conversation
from recall_tui.importers.logfile import LogFile
from recall_tui.importers.otel.spans import Span, messages, spans_of
from recall_tui.records import Draft, Flag, Kind, Usage
from recall_tui.session.target import LogTarget
from recall_tui.wire import openai_chat
from recall_tui.wire.content import arguments, content_draft, inclusive_usage
from recall_tui.wire.shapes import as_id, string

NAME = "otel"
LABEL = "OpenTelemetry"


def detect(file: LogFile) -> bool:
    return file.mentions('"resourceSpans"', '"batches"', '"spanID"') and bool(_traces(file))


def read(file: LogFile, target: LogTarget) -> None:
    for index, (trace_id, spans) in enumerate(_traces(file).items()):
        trace = _Trace(Conversation(target.open(as_id(trace_id), thread=str(index or ""))), spans)
        for span in spans:
            with trace.talk.item(f"span {span.id}"):
                (trace.tool if _is_tool(span) else trace.model_call)(span)


def _traces(file: LogFile) -> dict[str, list[Span]]:
    """Group each trace's tool spans and innermost model spans, by start time. Wrappers repeat their child's usage."""
    spans = {(span.trace, span.id): span for export in file.objects for span in spans_of(export)}
    wrappers = set()
    for span in filter(_usage, spans.values()):
        while (span.trace, span.parent) not in wrappers and (parent := spans.get((span.trace, span.parent))):
            wrappers.add((parent.trace, (span := parent).id))
    traces: dict[str, list[Span]] = {}
    for key, span in sorted(spans.items(), key=lambda pair: pair[1].start_ns):
        is_model = _usage(span) or span.attributes.get("openinference.span.kind") == "LLM"
        if _is_tool(span) or (is_model and key not in wrappers):
            traces.setdefault(span.trace, []).append(span)
    return traces


def _is_tool(span: Span) -> bool:
    return (
        string(span.first("openinference.span.kind")) == "TOOL"
        or string(span.first("gen_ai.operation.name")) == "execute_tool"
    )


def _usage(span: Span) -> Usage | None:
    prompt = span.count("llm.token_count.prompt", "gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens")
    output = span.count("llm.token_count.completion", "gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens")
    cached = span.count(
        "llm.token_count.prompt_details.cache_read",
        "gen_ai.usage.cache_read_input_tokens",
        "gen_ai.usage.cache_read.input_tokens",
    )
    written = span.count("llm.token_count.prompt_details.cache_write", "gen_ai.usage.cache_creation_input_tokens")
    return inclusive_usage(prompt, cached, output, written) if prompt else None


class _Trace:
    """Writes a trace's spans. Each model span lists its whole prompt, so a message is stored only when first seen.

    Tool spans are what stats count. Calls and results that appear only in messages are context, marked as echoes.
    """

    def __init__(self, talk: Conversation, spans: list[Span]) -> None:
        self.talk = talk
        self._executed = {_call_id(span) for span in spans if _is_tool(span)} - {""}
        self._seqs: dict[tuple[object, int], int] = {}

    def model_call(self, span: Span) -> None:
        prompt, reply = (
            [draft for message in messages(span, reply=side) for draft in openai_chat.drafts(message, span.at)]
            for side in (False, True)
        )
        self.talk.restart()
        seen: Counter[object] = Counter()
        for draft in prompt:
            key = (_identity(draft), seen[_identity(draft)])
            seen[key[0]] += 1
            if key in self._seqs:
                self.talk.include(self._seqs[key])
            else:
                self._seqs[key] = self.talk.add(replace(draft, flags=Flag.ECHO), produced=False)
        model = string(span.first("gen_ai.response.model", "llm.model_name", "gen_ai.request.model"))
        note = "" if prompt else "the trace does not capture this prompt"
        self.talk.begin_call(span.id, model, _usage(span), span.at, note=note)
        for draft in reply:
            echo = draft.kind == Kind.TOOL_CALL and draft.tool_call_id not in self._executed
            seq = self.talk.add(replace(draft, flags=Flag.ECHO) if echo else draft)
            self._seqs[_identity(draft), seen[_identity(draft)]] = seq

    def tool(self, span: Span) -> None:
        given = span.first("gen_ai.tool.call.arguments", "gcp.vertex.agent.tool_call_args", "input.value")
        name = string(span.first("gen_ai.tool.name", "tool.name")) or span.name
        call = Draft("assistant", Kind.TOOL_CALL, arguments(given), name, _call_id(span), at=span.at)
        if not call.tool_call_id or (_identity(call), 0) not in self._seqs:
            self.talk.add(call)
        if (
            result := span.first("output.value", "gen_ai.tool.call.result", "gcp.vertex.agent.tool_response")
        ) is not None:
            draft = content_draft(
                "tool", Kind.TOOL_RESULT, result, name=name, tool_call_id=call.tool_call_id, at=span.at
            )
            self._seqs[_identity(draft), 0] = self.talk.add(draft)


def _call_id(span: Span) -> str:
    return string(span.first("gen_ai.tool.call.id", "tool.id"))


def _identity(draft: Draft) -> object:
    """Key a turn across prompts. A call goes by its id, as its arguments may be respaced when sent back."""
    return (
        draft.role,
        draft.kind,
        draft.tool_call_id,
        "" if draft.kind == Kind.TOOL_CALL and draft.tool_call_id else draft.content,
    )
