import json
from types import SimpleNamespace

import pytest

from recall_tui import tokens
from recall_tui.errors import QueryError
from recall_tui.offload import Files, Source
from recall_tui.query import Query
from recall_tui.tools.extract import NARROW_TOOLS, explain
from recall_tui.tools.tool import ToolContext

ROWS = [
    {"id": n, "state": ["Open", "Done"][n % 2], "tags": ["x", "É"][: n % 3], 'a "b".c': n or "n/a", "m": {"rank": -n}}
    for n in range(30)
]
RECORDS = json.dumps(ROWS)
LOG = "\n".join(["start", "f(x failed", "middle", "Failed again", "end", "a " * 2000 + "pin" + " b" * 2000 + "pin"])


def source_of(folder, text):
    (folder / "data").write_text(text)
    return Source.from_file(folder / "data", Files(folder / "outputs", 3600))


def call(folder, text, name, arguments, limit=2000):
    outputs = SimpleNamespace(source=lambda _: source_of(folder, text), log=lambda _: None)
    (tool,) = (tool for tool in NARROW_TOOLS if tool.name == name)
    return tool.call({"ref": "data", **arguments}, ToolContext(outputs, limit)).text


def explained(folder, text, mode="records"):
    source, query = source_of(folder, RECORDS), Query(text, mode)
    try:
        return "\n".join(explain(source, query, len(list(source.run(query)))))
    except QueryError as error:
        return "\n".join(explain(source, query, 0, error))


@pytest.mark.parametrize(
    ("text", "mode", "expected"),
    [
        (".stat", "records", "no field `stat`; did you mean `state`"),
        ("{id, rank}", "records", "did you mean `.m.rank`"),
        ('select(.id > 9 and .state == "open")', "records", "30 records → 20 after `.id > 9` → 0 after"),
        ('map(select(.state == "open")) | length', "slurp", 'has "Open", which is not "open"'),
        ('select(.id == "5")', "records", '"5" is a string, but `id` is integer'),
        ("select(.id > 99)", "records", "from 0 to 29"),
        ('select(.tags == "x")', "records", "is an array"),
        ("select(.id > 1 && .id < 5)", "records", "`and` or `or`"),
    ],
)
def test_explanations(tmp_path, text, mode, expected):
    assert expected in explained(tmp_path, text, mode)


@pytest.mark.parametrize(
    "text",
    ["{z: .id} | .z", ".z = 1", ".m | .rank", ".m[]", "select(.id < 3 or .id > 5 and .id < 9)", '"\\(.id) | .z"'],
)
def test_sound_filters_get_no_explanation(tmp_path, text):
    assert explained(tmp_path, text) == ""


@pytest.mark.parametrize(
    ("text", "name", "arguments", "expected"),
    [
        (RECORDS, "find_records", {"conditions": ["state = open", "id >= 20"]}, "15 after `state = open` → 5 after"),
        (RECORDS, "find_records", {"conditions": "state == 'OPEN' and id < 4"}, "Results 1-2 of 2:"),
        (RECORDS, "find_records", {"conditions": ['a "b".c > 27'], "fields": ["id"]}, '2:\n{"id":28}\n{"id":29}'),
        (RECORDS, "find_records", {"conditions": [{"field": "tags", "op": "=", "value": "é"}]}, "of 10:"),
        (RECORDS, "find_records", {"conditions": ["tags != x", "state contains PE"]}, "of 5:"),
        (RECORDS, "find_records", {"conditions": ["state = shut"]}, '"Open" (15), "Done" (15)'),
        (RECORDS, "find_records", {"conditions": ["stat = open"]}, "did you mean `state`"),
        (RECORDS, "count_by", {"field": "tags"}, '{"value":"x","count":20}\n{"value":"É","count":10}'),
        (RECORDS, "top_k", {"field": 'a "b".c', "k": 1}, 'of 1:\n{"id":29,'),
        (RECORDS, "top_k", {"field": "rank", "k": 1, "order": "asc", "fields": "id"}, '{"id":29,"m.rank":-29}'),
        (RECORDS, "read_lines", {"first": 30, "last": 99}, 'of 1:\n30: {"id":29,'),
        (RECORDS, "search_text", {"pattern": "n/a", "context": 2}, 'of 1:\n1: {"id":0,'),
        (LOG, "read_lines", {"first": 2, "last": 3}, "2: f(x failed\n3: middle"),
        (LOG, "search_text", {"pattern": "fail", "context": 1}, "2: f(x failed\n3- middle\n4: Failed again\n5- end"),
        (LOG, "search_text", {"pattern": "f(x", "context": 0}, "not a valid regular expression"),
        (LOG, "search_text", {"pattern": "pin", "context": 0}, "of 2:\n6: (characters 3900-4200 of 8006)"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_narrow_tools(tmp_path, text, name, arguments, expected):
    assert expected in call(tmp_path, text, name, arguments)


def test_pages_are_bounded_and_lead_on(tmp_path):
    page = call(tmp_path, RECORDS, "find_records", {"conditions": ["id >= 0"], "offset": 3}, 200)
    assert tokens.count(page) <= 200
    assert "jq: select(" in page and 'of 30:\n{"id":3,' in page and "Next page: same call with offset=" in page
