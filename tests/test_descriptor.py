import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from recall_tui import tokens
from recall_tui.errors import RecallError
from recall_tui.offload import LEVELS, describe, descriptor_json
from tests.conftest import ROOT
from tests.test_offload import AWKWARD, DATA, SOURCE_CODE, make_source

MEMORIES = (ROOT / "sample_data" / "memories.json").read_text()
HARD = {
    "awkward": AWKWARD,
    "source": SOURCE_CODE,
    "wide": json.dumps([{f"key{i}": n for i in range(3_000)} for n in range(3)]),
    "dense": json.dumps([{"𒀀" * 9 + str(i): "𒀁" * 70 + f" word {n % 2}" for i in range(20)} for n in range(6)]),
    "deep": '{"a":' * 150 + "1" + "}" * 150,
    "controls": "# title\x1b[2J\n" + "\x00\ud800" * 5_000,
    "odd numbers": '[{"a":NaN},{"a":1e999},{"a":1},{"a":' + "9" * 400 + "}]",
}


@pytest.mark.parametrize("name", HARD)
@pytest.mark.parametrize("level", LEVELS)
def test_each_level_fits_hard_data(tmp_path, name, level):
    descriptor = describe(make_source(HARD[name], tmp_path), level=level, with_path=True)
    assert descriptor.level == level
    assert descriptor.tokens == tokens.count(descriptor.text) <= LEVELS[level]
    assert all(line.replace("\t", "").isprintable() and line[0] != "#" for line in descriptor.text.split("\n"))


@given(DATA.map(json.dumps) | st.text(), st.integers(30, 900), st.booleans())
def test_the_limit_holds_and_the_ref_appears_once(tmp_path, text, limit, with_path):
    descriptor = describe(make_source(text, tmp_path, tool="𒀀" * 99), limit=limit, with_path=with_path)
    assert tokens.count(descriptor.text) <= min(limit, LEVELS[descriptor.level])
    assert descriptor.text.count("out-2-1") == 1


def test_the_text_does_not_depend_on_the_store(tmp_path):
    first, cached, elsewhere = (describe(make_source(MEMORIES, tmp_path / name)) for name in "aab")
    assert first == cached == elsewhere
    assert not list(tmp_path.rglob("*.jsonl"))


def test_the_memory_descriptor_is_complete_and_small(tmp_path):
    source = make_source(MEMORIES, tmp_path)
    descriptor = describe(source, with_path=True)
    assert descriptor.tokens <= 690
    assert descriptor.text.count(str(source.path())) == 1
    assert all(part in descriptor.text for part in ("247 records", "\n10 Search", "lro_extract", "fetch_output"))
    assert describe(source, limit=400).level == "compact"


@pytest.mark.parametrize("level", LEVELS)
def test_notes_and_guidance_are_at_every_level(tmp_path, level):
    text = describe(make_source('{"a":1}\n{"a":2}\n{"a', tmp_path), level=level, how="Use jq.").text
    assert "line 3" in text
    assert text.endswith("Use jq.")
    assert "lro_extract" not in text


def test_the_json_form(tmp_path):
    source = make_source(MEMORIES, tmp_path)
    form = descriptor_json(source, "full")
    scores = [row["provenance"]["confidence"] for row in json.loads(MEMORIES)]
    assert (form["offloaded"], form["ref"], form["file_path"]) == (True, "out-2-1", str(source.path()))
    assert form["summary"]["score_range"] == [min(scores), max(scores)]
    assert (len(form["summary"]["top_namespaces"]), len(form["jq_recipes"])) == (5, 10)
    with pytest.raises(RecallError, match="full, compact, pointer"):
        descriptor_json(source, "huge")
