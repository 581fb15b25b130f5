"""`agent.window()` against a server that binds thinking to its prefix."""

import json
import tempfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from recall_tui import Client, RecallError, tokens
from tests.providers import BOUND, Anthropic, OpenAI, Say, unmarked


class Loop:
    """A program with its own loop. Each request goes through the server's checks."""

    def __init__(self, agent):
        self.agent, self.system, self.calls = agent, "Be brief.", 0

    def request(self):
        return {"system": self.system, "messages": self.agent.window("anthropic", setup=self.system, cache=True)}

    def step(self, words=5, calls=1):
        self.calls += 1
        server, body = Anthropic(), self.request()
        texts = server.read(body)
        say = Say(calls=[("look", {"n": n}) for n in range(calls)], thinking=f"Thought {self.calls}.")
        thought, *uses = server.whole(say, self.calls)["content"]
        self.agent.record_thinking(thought)
        for use in uses:
            self.agent.record_tool_call(use["name"], use["input"], use["id"])
        for use in uses:
            self.agent.record_turn("tool", "word " * words, tool_call_id=use["id"])
        return texts


@pytest.fixture
def loop(tmp_path):
    with Client(local_dir=tmp_path / "store", agent=True) as client, client.resume("a", token_budget=12_000) as agent:
        agent.record_turn("user", "Go.")
        yield Loop(agent)


def test_the_server_refuses_what_anthropic_does(loop):
    for _ in range(3):
        loop.step()
    body = loop.request()
    Anthropic().read(body)

    def without_thinking(index):
        messages = json.loads(json.dumps(body["messages"]))
        del messages[index]["content"][0]
        return body | {"messages": messages}

    Anthropic().read(without_thinking(1))
    edited = json.loads(json.dumps(body).replace("Go.", "Stop."))
    for changed in (body | {"system": "Other."}, body | {"tools": [{"name": "t"}]}, edited, without_thinking(3)):
        with pytest.raises(AssertionError, match=BOUND):
            Anthropic().read(changed)


def test_reasoning_stays_valid_through_ageing_and_changes_of_state(loop):
    reasoned = 0
    for n in range(30):
        if n % 5 == 0:
            loop.agent.update_working_state(progress=f"Step {n}.")
        reasoned += f"Thought {n}." in loop.step(words=800)
    assert 24 <= reasoned < 29


def test_notes_are_appended_when_they_change(loop):
    agent = loop.agent
    agent.set_pointer("branch", "git_ref", {"branch": "main"})
    agent.store_output("first", ref="one")
    before = loop.step()
    agent.remove_pointer("branch")
    agent.store_output("second", ref="two")
    after = loop.step()
    assert after[: len(before)] == before and "Thought 1." in after
    assert after[-2:] == ["## Outputs\n- two (1 tokens): second", "## Pointers (replaces the above)\nNone now."]
    assert loop.step()[len(after) :] == ["Thought 2.", {"n": 0}, "word " * 5]
    assert loop.request() == loop.request()
    assert "Pointers" not in agent.refresh().briefing and agent.context.briefing.count("## Outputs") == 1


def test_a_forgotten_memory_is_not_sent_again(loop):
    client = loop.agent.client
    loop.agent.update_working_state(goal="deploy")
    client.remember("deploy key", "location", "under the mat")
    assert "under the mat" in str(loop.step())
    client.forget("deploy key", "location", all=True)
    assert "under the mat" not in str(loop.step())


STEPS = st.one_of(
    st.tuples(st.just("step"), st.sampled_from([5, 300, 3000]), st.integers(1, 3)),
    st.tuples(st.sampled_from(["state", "output", "user", "system", "call", "result"]), st.integers(1, 200), st.none()),
)


@given(st.lists(STEPS, max_size=14), st.sampled_from([300, 1500, 64_000]))
def test_no_request_is_refused_or_over_its_budget(steps, budget):
    with (
        tempfile.TemporaryDirectory() as folder,
        Client(local_dir=folder, agent=True) as client,
        client.resume("a", token_budget=budget) as agent,
    ):
        loop, unanswered = Loop(agent), []
        agent.record_turn("user", "Go.")
        for index, (kind, size, calls) in enumerate([*steps, ("step", 5, 1)]):
            if kind == "step":
                assert sum(tokens.count(str(text)) for text in loop.step(size, calls)[1:]) <= budget
            elif kind == "state":
                agent.update_working_state(notes="note " * size)
            elif kind == "output":
                agent.store_output("data " * size)
            elif kind == "user":
                agent.record_turn("user", "more " * size)
            elif kind == "system":
                loop.system = f"Prompt {size}."
            elif kind == "call":
                unanswered.append(f"slow_{index}")
                agent.record_tool_call("slow", {"n": size}, unanswered[-1])
            elif unanswered:
                agent.record_turn("tool", "late", tool_call_id=unanswered.pop())


def test_errors_and_breakpoints(loop):
    agent = loop.agent
    agent.record_thinking({"type": "redacted_thinking", "data": "made before any window"})
    agent.record_tool_call("look", {}, "c1")
    agent.record_turn("tool", "No such file.", tool_call_id="c1", is_error=True)
    plain, cached = agent.window("anthropic"), agent.window("anthropic", cache=True)
    assert plain[-1]["content"][0]["is_error"] and "redacted" not in str(plain)
    assert plain == unmarked(cached) and str(cached).count("cache_control") == 2

    system = [{"role": "system", "content": "Be brief."}]
    marked = agent.window(cache=True)
    assert str(marked).count("prompt_cache_breakpoint") == 2
    assert OpenAI().read({"model": "gpt-5.6", "messages": system + marked}) == OpenAI().read(
        {"model": "gpt-4o", "messages": system + agent.window()}
    )
    agent.record_thinking(redacted := {"type": "redacted_thinking", "data": "opaque"})
    agent.record_turn("assistant", "It is missing.")
    assert agent.window("anthropic")[-1]["content"][0] == redacted


@pytest.mark.parametrize("block", ["text", None, {"type": "thinking", "thinking": "unsigned"}, {"type": "text"}])
def test_only_signed_thinking_is_recorded(loop, block):
    with pytest.raises(RecallError, match="with its signature"):
        loop.agent.record_thinking(block)
