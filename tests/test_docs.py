"""The manual stays true: its examples run, and it names all that is public."""

import re

import pytest

import recall_tui
from tests.conftest import ROOT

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
