"""A store that format 1 wrote, and all that was read from it then. Neither file may ever be regenerated."""

import json
import shutil
from dataclasses import asdict

import pytest

from recall_tui import Client
from recall_tui.analysis.replay import Replay
from recall_tui.config import load_settings
from recall_tui.records import Kind
from recall_tui.session.core import Core
from recall_tui.session.recorded import recorded_window
from recall_tui.session.refs import resolve
from tests.conftest import ROOT

FIXTURE = ROOT / "tests" / "format_1"
RECORD_KINDS = (
    *("action", "block", "compaction", "descriptor", "evaluation", "in_doubt", "ledger", "memories", "own_policy"),
    *("pointer", "policy", "preamble", "recipes", "sent", "skipped", "state", "subagent", "unknown"),
)


@pytest.fixture
def old(tmp_path):
    (tmp_path / "old").mkdir()
    shutil.copy(FIXTURE / "recall.db", tmp_path / "old")
    return tmp_path / "old"


def read_all(folder):
    with Core(load_settings(folder)) as core, Client(local_dir=folder) as client:
        store = core.store
        found = {"events": [record.data for record in store.records.events()]}
        found["memories"] = [asdict(belief) for belief in client.recall()]
        found["history"] = [asdict(e) for name in ("prefers_editor", "likes") for e in client.history("user", name)]
        for session in store.sessions.all():
            log, key, calls = core.log(session), session.key, store.calls.all(session.key)
            found[session.id] = {
                "session": asdict(session),
                "turns": [
                    [t.role, t.kind, t.name, t.ref, t.pair, t.call, t.flags, t.tokens, t.brief, t.at, log.text(t)]
                    for t in log.turns()
                ],
                "calls": [asdict(call) for call in calls],
                "windows": [[block.text for block in recorded_window(log, call).blocks] for call in calls],
                "outputs": {
                    o.ref: resolve(core, o.ref, session).original().decode("latin-1")
                    for o in store.outputs.newest_first(key)
                },
                "queries": [asdict(query) for query in store.queries.all(key)],
                "records": {
                    kind: data for kind in RECORD_KINDS if (data := [r.data for r in store.records.all(key, kind)])
                },
            }
    return json.loads(json.dumps(found))


def includes(now, then):
    """A later release may add fields."""
    if isinstance(then, dict):
        return all(includes(now[key], value) for key, value in then.items())
    return len(now) == len(then) and all(map(includes, now, then)) if isinstance(then, list) else now == then


def test_it_reads_back_in_full(old):
    then, now = json.loads((FIXTURE / "contents.json").read_text()), read_all(old)
    assert [name for name in then if not includes(now[name], then[name])] == []
    sessions = [each for each in then.values() if isinstance(each, dict)]
    assert {kind for each in sessions for kind in each["records"]} == set(RECORD_KINDS)
    assert {turn[1] for each in sessions for turn in each["turns"]} <= set(Kind)


def test_its_sessions_go_on(old):
    with Client(local_dir=old, agent=True) as client, Core(load_settings(old)) as core:
        agent = client.resume("api")
        assert agent.context.working_state.plan == ("list", "check") and agent.pending_actions()[0].status == "unknown"
        assert agent.query("out-4-1", "length", mode="slurp") == [60] and agent.search("sixty")[0].seq == 5
        assert agent.record_turn("user", "again", message_id="m1").seq == 2
        assert "Look again." in client.resume("fork").context.briefing
        for session in core.store.sessions.all():
            assert len(Replay(core, session).run(core.policy_at(session)).calls) == session.calls
