import json
import re

import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recall_tui import tokens
from recall_tui.errors import RecallError, StoreError
from recall_tui.offload import Files, Source, recipes_for
from recall_tui.tools.extract import JQ_TOOLS, TOOLS
from recall_tui.tools.tool import ToolContext

EXTRACT, FETCH = JQ_TOOLS
ROWS = [{"id": n, "kind": "abc"[n % 3], "note": f"note number {n}"} for n in range(1, 121)]
NEXT = re.compile(r"\nNext page: same call with (.*)\Z")


class OneOutput:
    """A real source under the ref out-1-1, with the log in a list."""

    def __init__(self, folder, text):
        (folder / "data").write_bytes(text.encode())
        self.only = Source.from_file(folder / "data", Files(folder / "outputs", 3600))
        self.logged = []

    def source(self, ref):
        if ref != "out-1-1":
            raise RecallError(f"There is no output {ref}.")
        return self.only

    def log(self, query):
        self.logged.append(query)


@pytest.fixture
def rows(tmp_path):
    return OneOutput(tmp_path, json.dumps(ROWS))


def extract(outputs, limit=2000, /, **arguments):
    return EXTRACT.call({"file_path": "out-1-1", **arguments}, ToolContext(outputs, limit))


def follow(tool, outputs, arguments, limit):
    """Each page's heading and body, doing just what the pages say."""
    while True:
        page = tool.call(arguments, ToolContext(outputs, limit))
        assert not page.error, page.text
        assert tokens.count(page.text) <= limit
        heading, _, body = NEXT.sub("", page.text).partition("\n")
        assert tokens.count(page.text) - tokens.count(body) <= 45
        yield heading, body
        if not (onward := NEXT.search(page.text)):
            return
        arguments = arguments | dict(re.findall(r"(\w+)=(\d+)", onward[1]))


def test_schemas_are_valid_and_short():
    for tool in TOOLS:
        jsonschema.Draft202012Validator.check_schema(tool.parameters)
        assert tokens.count(json.dumps([tool.name, tool.description, tool.parameters])) < 220


def test_a_page_counts_all_matches_and_is_logged(rows):
    page = extract(rows, 200, query="select(.kind == $k)", params={"k": "a"})
    assert re.match(r"Results 1-\d+ of 40:\n", page.text)
    (entry,) = rows.logged
    assert (entry.author, entry.tool, entry.results, entry.params) == ("agent", "lro_extract", 40, {"k": "a"})
    assert entry.tokens == tokens.count(page.text)


texts = st.builds(lambda text, times: text * times, st.text(max_size=12), st.sampled_from([1, 5, 90]))


@settings(max_examples=15)
@given(st.lists(texts, min_size=1, max_size=5), st.integers(200, 400))
def test_following_the_pages_gives_every_result_once(tmp_path_factory, values, limit):
    outputs = OneOutput(tmp_path_factory.mktemp("pages"), json.dumps([{"v": value} for value in values]))
    stream = ""
    for heading, body in follow(EXTRACT, outputs, {"file_path": "out-1-1", "query": ".v"}, limit):
        cut = re.search(r"characters \d+-(\d+) of (\d+)", heading)
        stream += body if cut and cut[1] != cut[2] else body + "\n"
    assert [json.loads(line) for line in stream.split("\n")[:-1]] == values


@pytest.mark.parametrize("text", ["a line <|endoftext|>\r\n" * 300, "𝔘日本語" * 400, "x" + " " * 60_000, "short"])
def test_following_the_pages_gives_the_original_text(tmp_path, text):
    outputs = OneOutput(tmp_path, text)
    bodies = [body for _, body in follow(FETCH, outputs, {"ref": "out-1-1"}, 200)]
    assert "".join(bodies) == text
    assert len(outputs.logged) == len(bodies)


def test_every_recipe_runs_by_number(rows):
    for number, recipe in enumerate(recipes_for(rows.only), 1):
        as_strings = {name: v if isinstance(v, str) else json.dumps(v) for name, v in recipe.query.params.items()}
        page = extract(rows, recipe=str(number), params=json.dumps(as_strings))
        assert page.text.split("\n")[1] == next(rows.only.run(recipe.query))
        assert rows.logged[-1].params == recipe.query.params


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"query": ".id", "offset": "119", "recipe": None, "params": None, "mode": ""}, "120-120 of 120:\n120"),
        ({"query": ".id", "offset": 119.0, "recipe": 0, "params": "{}", "mode": "Records"}, "of 120:\n120"),
        ({"query": "select(.id == $n).id", "params": '{"$n": 7}'}, "of 1:\n7"),
        ({"query": "length"}, "of 1 (slurp mode):\n120"),
        ({"query": '[.[] | select(.kind == "a")] | length'}, "(slurp mode):\n40"),
        ({"query": "map(.id) | max"}, "(slurp mode):\n120"),
        ({"query": "length", "mode": "records"}, "of 120:\n3\n"),
        ({"query": ".[0].id", "mode": "document"}, "of 1:\n1"),
        ({"query": 'select(.knid == "a")'}, "0 results.\nno field `knid`; did you mean `kind`"),
        ({"query": "empty"}, "0 results.\nFields of the first record: id, kind, note"),
        ({"query": "select(.note=='note number 7').id", "recipe": 1}, "double quotes) (`recipe` was ignored):\n7"),
        ({"query": 'if .id == 2 then error("no") else .id end'}, "Warning: The filter failed on 1 of 120 records"),
    ],
)
def test_unambiguous_arguments_are_accepted(rows, arguments, expected):
    page = extract(rows, **arguments)
    assert expected in page.text and not page.error


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({}, "Give `recipe`"),
        ({"recipe": 11}, "Use 1 to 10"),
        ({"recipe": "first"}, "whole number"),
        ({"query": ".", "params": "k=1"}, "must be a JSON object"),
        ({"query": ".", "offset": -1}, "whole number"),
        ({"query": ".", "offset": 120}, "has 120 results"),
        ({"query": ".", "char": 999}, "Use char=0"),
        ({"query": ".", "mode": "all"}, "records, slurp, document"),
        ({"query": ".", "limit": 3}, "no argument `limit`"),
        ({"query": "jq -c '.id'"}, "only the jq filter"),
        ({"query": ".id ]"}, "line 1, column 5"),
        ({"query": "map(.id)", "mode": "records"}, 'mode="slurp"'),
    ],
)
def test_other_arguments_get_a_logged_error_that_says_what_to_do(rows, arguments, expected):
    page = extract(rows, 200, **arguments)
    assert page.error and expected in page.text
    assert expected in rows.logged[-1].error


def test_a_stray_param_is_ignored_unless_a_default_would_stand_in_for_it(rows):
    for number, recipe in enumerate(recipes_for(rows.only), 1):
        page = extract(rows, recipe=number, params={"nonesuch": 1})
        assert page.error == bool(recipe.query.params) and "param `nonesuch`" in page.text
        page = extract(rows, recipe=number, query="list them all", params={"nonesuch": 1, **recipe.query.params})
        assert not page.error and "`query`, param `nonesuch` were ignored" in page.text


def test_records_that_are_arrays_keep_records_mode(tmp_path):
    assert extract(OneOutput(tmp_path, "[1,2]\n[3,4]\n"), query=".[0]").text == "Results 1-2 of 2:\n1\n3"


junk = st.sampled_from([None, True, -1, 1, 2.5, "1", ".", "\ud800", "out-1-1", "語" * 900, [1], {"a": 1}, "error(.)"])


@given(st.sampled_from(TOOLS), st.dictionaries(st.sampled_from([*EXTRACT.parameters["properties"], "ref"]), junk))
def test_any_arguments_give_a_bounded_page(rows, tool, arguments):
    page = tool.call({"ref": "out-1-1"} | arguments, ToolContext(rows, 200))
    assert 0 < tokens.count(page.text.encode().decode()) <= 200


def test_a_failing_log_does_not_lose_the_page(rows):
    def refuse(_):
        raise StoreError("The disk is full.")

    rows.log = refuse
    assert extract(rows, query="length").text.endswith("\n120")
