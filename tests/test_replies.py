import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from recall_tui.records import Kind, Usage
from recall_tui.wire.replies import read_reply
from tests.exchanges import PATHS, reply, sse

pytestmark = pytest.mark.parametrize("protocol", PATHS)

TEXT = "Voilà: 🙂\u2028data: {\n\n[DONE]"
ARGUMENTS = '{"path": "né.txt", "lines": 1234}'
FIELDS = "type message usage index delta text choices response output item candidates content parts tool_calls function"
TYPES = "message message_start content_block_start content_block_delta message_delta text tool_use response.completed"
JUNK = st.recursive(
    st.none() | st.integers(-1, 2) | st.sampled_from(TYPES.split()),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(FIELDS.split()), inner, max_size=4),
)


def pieces(text):
    places = st.lists(st.integers(0, len(text)), max_size=6).map(sorted)
    return places.map(lambda cuts: [text[a:b] for a, b in zip([0, *cuts], [*cuts, None], strict=True)])


def said(found):
    return [(each.kind, each.name, each.content) for each in found.drafts]


@given(text=pieces(TEXT), arguments=pieces(ARGUMENTS), newline=st.sampled_from(["\n", "\r\n", "\r"]))
def test_a_stream_split_anywhere_reads_like_the_whole_reply(protocol, text, arguments, newline):
    whole, events = reply(protocol, text, 1234, 567, arguments=arguments)
    for body in (json.dumps(whole, indent=1).encode(), b": hello\n\n" + sse(events, newline) + b"data: [DONE]\n\n"):
        found = read_reply(protocol, body)
        assert said(found) == [(Kind.MESSAGE, "", TEXT), (Kind.TOOL_CALL, "look", ARGUMENTS)]
        assert (found.id, found.usage, found.finished, found.failed) == ("r1", Usage(1234, output=567), True, False)


def test_a_reply_cut_at_any_byte_has_only_the_usage_that_was_reported(protocol):
    whole, events = reply(protocol, [TEXT[:8], TEXT[8:]], 1234, 567, arguments=[ARGUMENTS[:9], ARGUMENTS[9:]])
    early = {"anthropic": Usage(1234, output=1), "gemini": Usage(1234)}.get(protocol)
    for body in (sse(events), json.dumps(whole).encode(), json.dumps(events).encode()):
        for length in range(len(body)):
            found = read_reply(protocol, body[:length])
            assert found.usage in (None, early) or (found.usage == Usage(1234, output=567) and b"567" in body[:length])
            assert all(TEXT.startswith(each.content) for each in found.drafts if each.kind == Kind.MESSAGE)
            assert not found.finished or len(found.drafts) == 2


@given(junk=st.lists(JUNK, max_size=4), place=st.integers(0, 8), noise=st.binary(max_size=20))
def test_events_of_any_shape_raise_nothing(protocol, junk, place, noise):
    events = reply(protocol, ["a", "b"], arguments=["{}"])[1]
    read_reply(protocol, sse([*events[:place], *junk, *events[place:]]) + noise)
    assert read_reply(protocol, noise + sse(junk)).usage is None


def test_an_error_inside_a_stream_is_a_failure(protocol):
    events = reply(protocol, ["a"])[1]
    assert read_reply(protocol, sse([events[0], {"type": "error", "error": {"message": "Overloaded"}}])).failed
