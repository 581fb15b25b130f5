"""The manual stays true: its examples run, and it names all that is public."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import typer

import recall_tui
from recall_tui.cli.commands import app
from tests.conftest import ROOT
from tests.providers import Say

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if EXAMPLE.search(page.read_text())], ids=lambda page: page.name
)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for example in EXAMPLE.findall(page.read_text()):
        exec(compile(example, str(page), "exec"), names)
    assert len(names) > 1


def test_every_public_name_is_documented():
    manual = "".join(page.read_text() for page in PAGES)
    methods = [name for kind in (recall_tui.Client, recall_tui.ResumedAgent) for name in dir(kind) if name[0] != "_"]
    assert [name for name in [*recall_tui.__all__, *methods] if not re.search(rf"\b{name}\b", manual)] == []


def test_shell_examples_run(tmp_path):
    (tmp_path / "sample_data").symlink_to(ROOT / "sample_data")
    (script,) = re.findall(r"^```bash\n(.*?)^```", (ROOT / "docs" / "cli.md").read_text(), re.DOTALL | re.MULTILINE)
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    assert subprocess.check_output(["bash", "-eo", "pipefail", "-c", script], cwd=tmp_path, env=environment)


def test_every_command_and_flag_is_documented():
    manual = (ROOT / "docs" / "cli.md").read_text()
    commands = typer.main.get_command(app).commands
    flags = {param.opts[0] for command in commands.values() for param in command.params if param.opts[0][0] == "-"}
    assert [name for name in commands if f"`{name}" not in manual] == []
    assert [flag for flag in flags if not re.search(rf"{flag}\b", manual)] == []


def test_links_lead_somewhere():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            linked = page.parent / target if target else page
            headings = [line.lstrip("# ").lower().replace(" ", "-") for line in linked.read_text().split("\n")]
            assert not anchor or anchor in headings, (page.name, target, anchor)


def test_the_loop_in_the_manual_works(client, provider):
    from openai import OpenAI

    names = {}
    exec(EXAMPLE.findall((ROOT / "docs" / "integrations.md").read_text())[-1], names)
    query = {"file_path": "out-4-1", "query": "select(.n == 4321).text"}
    provider.script = [Say(calls=[("count", {})]), Say(calls=[("lro_extract", query)]), Say("Done.")]
    agent, tools = client.resume("a"), [{"type": "function", "function": {"name": "count"}}]
    agent.record_turn("system", "Be brief.")
    numbers = "".join(f"line {n}\n" for n in range(1, 5000))
    assert names["answer"](OpenAI(base_url=provider.url), agent, "Go.", lambda *_: numbers, tools) == "Done."
    assert "line 4321" in provider.requests[-1].texts[-1]
