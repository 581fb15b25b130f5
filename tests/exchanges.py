"""Scripted requests and replies in each provider's shape, as the proxy hands them over."""

import json

from recall_tui.capture.exchange import Exchange

START = 1_790_000_000.0
PATHS = {
    "anthropic": "/v1/messages?beta=true",
    "openai": "/v1/chat/completions",
    "openai-responses": "/v1/responses",
    "gemini": "/v1beta/models/gemini-2.5-pro:streamGenerateContent?alt=sse",
}
MODELS = {"anthropic": "claude-sonnet-4-5", "openai": "gpt-5", "openai-responses": "gpt-5", "gemini": "gemini-2.5-pro"}


def sse(events, newline="\n"):
    return "".join(f"data: {json.dumps(event, ensure_ascii=False)}{newline}{newline}" for event in events).encode()


def request(protocol, texts, system="Be brief.", tools=True):
    """A conversation in which the user speaks first, and the two then take turns."""
    roles = ("user", "model" if protocol == "gemini" else "assistant")
    messages = [{"role": roles[n % 2], "content": text} for n, text in enumerate(texts)]
    tool, schema = {"name": "look", "description": "Look at a file."}, {"type": "object"}
    if protocol == "gemini":
        contents = [{"role": each["role"], "parts": [{"text": each["content"]}]} for each in messages]
        body = {"contents": contents, "systemInstruction": {"parts": [{"text": system}]}}
        return body | ({"tools": [{"functionDeclarations": [tool]}]} if tools else {})
    body, offered = {
        "anthropic": ({"system": system, "messages": messages}, tool | {"input_schema": schema}),
        "openai": (
            {"messages": [{"role": "system", "content": system}, *messages]},
            {"type": "function", "function": tool},
        ),
        "openai-responses": ({"instructions": system, "input": messages}, tool | {"type": "function"}),
    }[protocol]
    return {"model": MODELS[protocol]} | ({"tools": [offered]} if tools else {}) | body


def reply(protocol, pieces, prompt=100, output=7, reply_id="r1", arguments=None):
    """Return a reply whole and as events. It says `pieces`, and calls `look` if there are pieces of `arguments`."""
    return _REPLIES[protocol](list(pieces), prompt, output, reply_id, list(arguments or ()))


def exchange(protocol, body, answer, at=0, *, headers=None, path=None, status=200, complete=True):
    return Exchange(
        method="POST",
        url=f"http://127.0.0.1:9{path or PATHS[protocol]}",
        request_headers=headers or {},
        request_body=body if isinstance(body, bytes) else json.dumps(body).encode(),
        status=status,
        response_headers={},
        response_body=answer,
        started=START + at,
        ended=START + at + 1,
        complete=complete,
    )


def turn(protocol, texts, said, at=0, *, prompt=None, system="Be brief.", tools=True, arguments=None, **more):
    """The exchange in which a conversation gets its next reply."""
    events = reply(protocol, [said], prompt or 100 + at, reply_id=f"r{at}", arguments=arguments)[1]
    return exchange(protocol, request(protocol, texts, system, tools), sse(events), at, **more)


def _anthropic(pieces, prompt, output, reply_id, arguments):
    start = {"type": "message", "id": reply_id, "role": "assistant", "model": MODELS["anthropic"], "content": []}
    blocks = [{"type": "text", "text": "".join(pieces)}]
    events = [
        {"type": "message_start", "message": start | {"usage": {"input_tokens": prompt, "output_tokens": 1}}},
        {"type": "ping"},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        *({"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": p}} for p in pieces),
    ]
    if arguments:
        call = {"type": "tool_use", "id": "call_1", "name": "look", "input": {}}
        blocks.append(call | {"input": json.loads("".join(arguments))})
        events.append({"type": "content_block_start", "index": 1, "content_block": call})
        deltas = ({"type": "input_json_delta", "partial_json": piece} for piece in arguments)
        events += [{"type": "content_block_delta", "index": 1, "delta": delta} for delta in deltas]
    events += [
        {"type": "message_delta", "usage": {"output_tokens": output, "input_tokens": None}},
        {"type": "message_stop"},
    ]
    return start | {"content": blocks, "usage": {"input_tokens": prompt, "output_tokens": output}}, events


def _chat(pieces, prompt, output, reply_id, arguments):
    start, usage = {"id": reply_id, "model": MODELS["openai"]}, {"prompt_tokens": prompt, "completion_tokens": output}
    message, deltas = {"role": "assistant", "content": "".join(pieces)}, [{"content": piece} for piece in pieces]
    if arguments:
        call = {"id": "call_1", "type": "function"}
        message["tool_calls"] = [call | {"function": {"name": "look", "arguments": "".join(arguments)}}]
        deltas.append({"tool_calls": [call | {"index": 0, "function": {"name": "look", "arguments": ""}}]})
        deltas += [{"tool_calls": [{"index": 0, "function": {"arguments": piece}}]} for piece in arguments]
    events = [start | {"choices": [{"index": 0, "delta": delta}], "usage": None} for delta in deltas]
    events += [start | {"choices": [{"delta": {}, "finish_reason": "stop"}]}, start | {"choices": [], "usage": usage}]
    return start | {"choices": [{"message": message, "finish_reason": "stop"}], "usage": usage}, events


def _response(pieces, prompt, output, reply_id, arguments):
    start = {"id": reply_id, "object": "response", "model": MODELS["openai-responses"], "error": None}
    message = {"type": "message", "role": "assistant", "content": []}
    items = [message | {"content": [{"type": "output_text", "text": "".join(pieces)}]}]
    events = [
        {"type": "response.created", "response": start},
        {"type": "response.output_item.added", "output_index": 0, "item": message},
        *({"type": "response.output_text.delta", "output_index": 0, "delta": piece} for piece in pieces),
        {"type": "response.output_item.done", "output_index": 0, "item": items[0]},
    ]
    if arguments:
        call = {"type": "function_call", "call_id": "call_1", "name": "look", "arguments": ""}
        items.append(call | {"arguments": "".join(arguments)})
        events.append({"type": "response.output_item.added", "output_index": 1, "item": call})
        events += [{"type": "response.function_call_arguments.delta", "output_index": 1, "delta": p} for p in arguments]
    whole = start | {"output": items, "usage": {"input_tokens": prompt, "output_tokens": output}}
    return whole, [*events, {"type": "response.completed", "response": whole}]


def _gemini(pieces, prompt, output, reply_id, arguments):
    def chunk(parts, **end):
        usage = {"promptTokenCount": prompt} | ({"candidatesTokenCount": output} if end else {})
        candidate = {"content": {"role": "model", "parts": parts}, **end}
        return {"responseId": reply_id, "candidates": [candidate], "usageMetadata": usage}

    calls = [{"functionCall": {"name": "look", "args": json.loads("".join(arguments))}}] if arguments else []
    events = [*(chunk([{"text": piece}]) for piece in pieces), chunk(calls, finishReason="STOP")]
    return chunk([{"text": "".join(pieces)}, *calls], finishReason="STOP"), events


_REPLIES = {"anthropic": _anthropic, "openai": _chat, "openai-responses": _response, "gemini": _gemini}
