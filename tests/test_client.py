import pytest

from recall_tui import Client, RecallError, tokens
from tests.conftest import SAMPLES


def test_reference_example(tmp_path):
    log = (SAMPLES / "access.log").read_text()
    with Client(local_dir=tmp_path, agent=True) as client:
        with client.resume("log-reviewer", token_budget=2000, output_threshold=500) as agent:
            assert agent.context.fresh
            agent.record_turn("user", "Find the slow requests.")
            turn = agent.record_turn("tool", log, name="read_file")
            agent.update_working_state(goal="review the log")
    assert turn.output_ref == "out-2-1" and "out-2-1" in turn.content and len(turn.content) < 500
    with Client(local_dir=tmp_path, agent=True) as client:
        agent = client.resume("log-reviewer", token_budget=2000, output_threshold=500)
        briefing = agent.context.briefing
        assert "out-2-1" in briefing and "review the log" in briefing and log.splitlines()[1000] not in briefing
        assert agent.context.tokens == tokens.count(briefing) <= 2000
        assert agent.fetch_output("out-2-1").content == log


@pytest.mark.parametrize("text", ["", " \r\n", "\x00\x1b[31m", "\ufeffbom", "lone \ud800 surrogate " * 900])
def test_any_text_comes_back_unchanged(client, text):
    agent = client.resume("a", output_threshold=100)
    agent.record_turn("tool", text)
    assert agent.fetch_output("turn-1").content == text
    assert agent.refresh().briefing.encode()


def test_an_unknown_ref_names_the_known_ones(client):
    agent = client.resume("a", output_threshold=10)
    agent.record_turn("tool", "word " * 500)
    with pytest.raises(RecallError, match="out-1-1"):
        agent.fetch_output("out-9-1")
