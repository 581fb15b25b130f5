import json
from contextlib import asynccontextmanager

import pytest

from recall_tui import RecallError
from recall_tui.agent.listener import Listener
from recall_tui.agent.models import connect
from recall_tui.agent.setup import standard_agent
from recall_tui.records import Kind, Usage
from recall_tui.session.agent_recorder import AgentRecorder
from recall_tui.session.recorded import recorded_window
from recall_tui.window import Form, Policy
from tests.conftest import SAMPLES
from tests.providers import KEY, Fail, Say

MODELS = [
    "openai:gpt-4o",
    "anthropic:claude-sonnet-5-5",
    "gemini:gemini-3-flash-preview",
    "ollama:qwen3",
    "openai-responses:gpt-6.1-sol",
]


class Notices(Listener, list):
    notice = list.append


@pytest.fixture(params=MODELS)
def agent(request, core, provider):
    @asynccontextmanager
    async def start(*script, **policy):
        provider.script = list(script)
        model = connect(request.param, provider.url)
        made = standard_agent(AgentRecorder.open(core, "s", Policy(**policy)), model, SAMPLES)
        made.listener = Notices()
        async with model.model:
            yield made
        made.recorder.close()

    return start


async def test_the_inspector_shows_what_the_server_received(core, provider, agent):
    reads = [("read_file", {"path": "memories.json"}), ("read_file", {"path": "access.log"})]
    page = [("read_lines", {"ref": "turn-1", "first": 1, "last": 1}), ("search_files", {"pattern": "mem-0003"})]
    steps = [Say("Reading.", reads, "Hm."), Say(calls=[("update_working_state", {"goal": "g"})]), Say(calls=page)]
    async with agent(*steps, Say("Done."), budget=5_000, step=300) as running:
        assert await running.run("Look around.") == "Done."
    async with agent(Say("Again."), budget=4_000, threshold=100, level="pointer") as running:
        await running.run("And now?")

    log, calls = core.log(running.recorder.session), core.store.calls.all(running.recorder.key)
    assert len(calls) == 5 and {call.usage for call in calls} == {Usage(400, 600, 0, 9)}
    for call, request in zip(calls, provider.requests, strict=True):
        window = recorded_window(log, call)
        shown = [
            json.loads(b.text) if b.turn and b.turn.kind == Kind.TOOL_CALL else b.text
            if b.turn or b.kind == "system" else f"{b.heading}\n{b.text}"
            for b in window.blocks if b.kind != "tools"
        ]  # fmt: skip
        assert request.texts == shown and request.key == KEY and window.tokens <= window.budget
        schemas = json.loads(next(block.text for block in window.blocks if block.kind == "tools"))
        sent = request.body["tools"][0].get("functionDeclarations") or request.body["tools"]
        assert [(t["name"], t["description"]) for t in schemas] == [
            (t.get("function", t)["name"], t.get("function", t)["description"]) for t in sent
        ]
    assert Form.STUB in {block.form for block in recorded_window(log, calls[3]).blocks}


@pytest.mark.parametrize("agent", MODELS[1:2], indirect=True)
@pytest.mark.parametrize("policy", [{}, {"budget": 16_000}, {"strategy": "offload"}])
async def test_reasoning_stays_valid_while_the_working_state_changes(provider, agent, policy):
    def step(n):
        read = ("read_lines", {"ref": "out-4-1", "first": n * 40, "last": n * 40 + 39})
        call = read if n % 5 else ("update_working_state", {"goal": "Read the log.", "progress": f"Step {n}."})
        return Say(calls=[("read_file", {"path": "access.log"}) if n == 1 else call], thinking=f"Thought {n}.")

    async with agent(*map(step, range(1, 30)), Say("Done."), **policy) as running:
        assert await running.run("Read the log.") == "Done."
    assert len(provider.requests) == 30 and not provider.faults
    reasoned = [f"Thought {n}." in request.texts for n, request in enumerate(provider.requests)]
    assert sum(reasoned) >= 24 and running.recorder.session.weight > 16_000
    for n, request in enumerate(provider.requests[5:], 5):
        states = [text for text in request.texts if str(text).startswith("## Working state")]
        assert states[-1].endswith(f"Step {n // 5 * 5}.")


@pytest.mark.parametrize("agent", MODELS[1:2], indirect=True)
async def test_the_cache_breakpoint_comes_before_the_working_state(provider, agent):
    async with agent(Say(calls=[("update_working_state", {"goal": "g"})], thinking="Hm."), Say("Done.")) as running:
        await running.run("Go.")
    _, reply, last = provider.requests[1].body["messages"]
    assert ["cache_control" in block for block in last["content"]] == [True, False]
    assert reply["content"][0]["type"] == "thinking"


@pytest.mark.parametrize("fault", [Fail(429, "1"), Fail(503), Say("Half a", [("shell", {"command": "x"})], cut=True)])
async def test_a_passing_fault_is_tried_again(provider, agent, fault):
    async with agent(fault, Say("Fine.")) as running:
        assert await running.run("Hi.") == "Fine."
    assert [turn.head for turn in running.recorder.log.turns()] == ["Hi.", "Fine."]
    assert len(provider.requests) == 2
    assert f"again in {getattr(fault, 'retry_after', '') or 0.5} s" in running.listener[0]


@pytest.mark.parametrize(
    ("fault", "requests", "message"),
    [
        (Fail(401), 1, "Check .*_API_KEY"),
        (Fail(429, "3600"), 1, "wait of 3600 s"),
        (Fail(500, "0"), 4, "HTTP 500"),
        (Fail(400, too_long=True), None, "Lower the budget"),
    ],
)
async def test_a_lasting_fault_is_explained_and_the_session_goes_on(provider, agent, fault, requests, message):
    async with agent(fault) as running:
        with pytest.raises(RecallError, match=message) as caught:
            await running.run("Hi.")
    assert len(provider.requests) <= 3 if requests is None else len(provider.requests) == requests
    assert KEY not in f"{caught.value}{running.listener}"
    async with agent(Say("Fine.")) as running:
        assert await running.run("") == "Fine."


async def test_a_window_that_is_too_long_is_made_smaller(core, agent):
    async with agent(Fail(400, too_long=True), Say("Fine.")) as running:
        assert await running.run("word " * 9000) == "Fine."
    refused, taken = (call.manifest.tokens for call in core.store.calls.all(running.recorder.key))
    assert taken < refused * 0.8


async def test_malformed_arguments_go_back_to_the_model(provider, agent):
    async with agent(Say(calls=[("read_file", '{"path": "a')]), Say("Sorry.")) as running:
        assert await running.run("Hi.") == "Sorry."
    assert provider.requests[1].texts[-1].startswith("Error: ")


@pytest.mark.parametrize(
    ("model", "url", "message"),
    [("", "", "No model is set"), ("gpt-4o", "", "provider:name"), ("openai:a", "localhost:1", "http://")],
)
def test_a_model_that_cannot_be_used(model, url, message):
    with pytest.raises(RecallError, match=message):
        connect(model, url)


def test_a_missing_key_is_named(monkeypatch):
    monkeypatch.delenv("ANTHROPIC_BASE_URL")
    with pytest.raises(RecallError, match="Set ANTHROPIC_API_KEY"):
        connect("anthropic:claude")
