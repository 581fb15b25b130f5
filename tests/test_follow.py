import shutil

from recall_tui.importers.discovery import find_logs
from tests.conftest import CASES
from tests.driving import running, screen_text, shows, until


def test_logs_are_found_in_the_usual_folders(home):
    places = {
        ".claude/projects/-work/a.jsonl": "01-split-usage.jsonl",
        ".codex/sessions/2026/03/01/rollout-b.jsonl": "07-codex-repeated-count.jsonl",
        ".gemini/tmp/abc/chats/session-c.jsonl": "08-gemini-log.jsonl",
        ".claude/projects/-work/a/subagents/agent-1.jsonl": "03-sidechain.jsonl",
    }
    for place, case in places.items():
        (home / place).parent.mkdir(parents=True)
        shutil.copy(CASES / case, home / place)
    found = {log.format: log.title for log in find_logs()}
    assert found == {"claude_code": "List the files.", "codex": "What day is it?", "gemini": "List the files."}


async def test_an_open_session_follows_growth_truncation_and_replacement(core, tmp_path):
    log, whole = tmp_path / "log.jsonl", (CASES / "05-rewind.jsonl").read_bytes()
    middle_of_a_line = whole.index(b"An embedded one")
    log.write_bytes(whole[:middle_of_a_line])
    async with running(core, path=log) as pilot:
        await shows(pilot, "ABANDONED answer")
        with log.open("ab") as file:
            file.write(whole[middle_of_a_line:])
        await shows(pilot, "SQLite.")
        assert not pilot.app.screen.snapshot.oddities

        log.write_bytes(b"\n".join(whole.split(b"\n")[:2]))
        await until(pilot, lambda: len(pilot.app.screen.snapshot.turns) == 2)

        shutil.copy(CASES / "04-parallel-siblings.jsonl", tmp_path / "new")
        (tmp_path / "new").replace(log)
        await shows(pilot, "Both read.")
        assert "Which kind?" not in screen_text(pilot)
