import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from recall_tui.offload.shapes import MAX_DEPTH, read_records

ROWS = [{"id": n, "note": f"a,b]\n\u2028{n}"} for n in range(5)]
JSONL = "\n".join(json.dumps(row, ensure_ascii=False) for row in ROWS)


def values(text):
    return [json.loads(line) for line in read_records(text).lines]


@pytest.mark.parametrize(
    "text",
    [
        JSONL,
        "\ufeff" + JSONL.replace("\n", "\r\n\r\n") + "\r\n",
        json.dumps(ROWS),
        "\ufeff \n" + json.dumps(ROWS, indent=2).replace("\n", "\r\n"),
        "\n".join(json.dumps(row, indent=2) for row in ROWS),
        "\n\ufeff".join(JSONL.split("\n")),
    ],
)
def test_files_as_people_save_them_give_the_clean_records(text):
    records = read_records(text)
    assert values(text) == ROWS
    assert records.notes == ()
    assert not any("\n" in line or "\r" in line for line in records.lines)


def test_a_title_and_a_half_written_line_are_skipped_by_number():
    text = f'Export\n\n{JSONL}\n{{"id": 5, "no'
    assert values(text) == ROWS
    assert read_records(text).notes == ("Skipped 2 lines of invalid JSON: line 1, 8.",)


@pytest.mark.parametrize("text", ['[{"a":1},\n{"a":2},\n{"a"', '[\n{"a":1},\n{"a":2}\n', '[{"a":1},]', '{"a":1,}'])
def test_broken_json_is_text_and_says_where(text):
    records = read_records(text)
    assert records.shape == "text"
    assert "invalid at line" in records.notes[0]


@pytest.mark.parametrize("text", ["[INFO] up\n[WARN] down", "1\n2\n3", "[1]\nfootnote", "[main]\nkey=1", "", "\n"])
def test_text_that_resembles_json_is_text(text):
    records = read_records(text)
    assert (records.shape, records.notes) == ("text", ())


def test_number_literals_are_kept():
    assert read_records('[9007199254740993, 1.10,\n {\n "a": 1e400}]').lines == [
        "9007199254740993",
        "1.10",
        '{"a": 1e400}',
    ]


def test_only_line_feeds_end_lines():
    assert values("a\u2028b\x0c\r\n\nc\x00\ud800\n") == [
        {"n": 1, "text": "a\u2028b\x0c"},
        {"n": 2, "text": ""},
        {"n": 3, "text": "c\x00\ufffd"},
    ]


@pytest.mark.parametrize(("depth", "shape"), [(MAX_DEPTH, "array"), (MAX_DEPTH + 1, "text"), (100_000, "text")])
def test_nesting_limit(depth, shape):
    records = read_records("[" * depth + "]" * depth)
    assert records.shape == shape
    assert any("deeper than 200" in note for note in records.notes) == (shape == "text")


def test_only_lone_surrogate_escapes_are_replaced():
    text = r'["\ud83d\ude00", "\\ud800", "\ud800"]'
    assert values(text) == ["😀", "\\ud800", "\ufffd"]
    assert "surrogate" in read_records(text).notes[0]


def test_a_records_file_reads_as_its_records():
    assert values('{"type":"lro_header","count":5}\n' + JSONL) == ROWS


@given(st.text('[]{}",:1a\\ \n\r'))
def test_any_text_gives_valid_lines(text):
    records = read_records(text)
    assert len(values(text)) == len(records.lines)
    assert not any("\n" in line for line in records.lines)
